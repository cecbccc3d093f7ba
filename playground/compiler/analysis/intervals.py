"""Interval arithmetic on integers, and the intervals that are invariants of loops."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from playground.compiler.ir import Type, nodes as ir
from playground.compiler.ir.ops import TRUNCATING

_Key = TypeVar("_Key")
_EXACT_ROUNDS = 2  # after these, an end that still moves jumps to its limit
_MOST_ROUNDS = 12  # after these, nothing is assumed


class Interval(NamedTuple):
    """Both ends are included. `known` means that they depend on no loaded or carried value."""

    low: int
    high: int
    known: bool = True

    def union(self, other: Interval) -> Interval:
        low, high = min(self.low, other.low), max(self.high, other.high)
        return Interval(low, high, self.known and other.known)

    def within(self, low: int, high: int) -> Interval:
        """The intersection. If it is empty, its `low` is above its `high`."""
        return Interval(max(self.low, low), min(self.high, high), self.known)

    def fits(self, type: Type) -> bool:
        return type.holds(self.low) and type.holds(self.high)


def anything(type: Type) -> Interval:
    return Interval(type.lowest, type.highest, known=False)


def joined(a: dict[_Key, Interval], b: dict[_Key, Interval]) -> dict[_Key, Interval]:
    return a | b | {key: a[key].union(b[key]) for key in a.keys() & b.keys() if a[key] != b[key]}


def unwrapped(op: str, type: Type, operands: Sequence[Interval]) -> Interval:
    """What an integer op gives before it wraps, so the result may not fit the type."""
    ends = _ends(op, type, operands[0], operands[-1])
    if not ends:
        return anything(type)
    return Interval(min(ends), max(ends), all(operand.known for operand in operands))


def _ends(op: str, type: Type, a: Interval, b: Interval) -> Sequence[int]:
    """Values among which are the lowest and the highest result, or none if they are unknown."""
    corners = [(x, y) for x in (a.low, a.high) for y in (b.low, b.high)]
    size = max(-a.low, a.high)
    match op:
        case "add":
            return a.low + b.low, a.high + b.high
        case "subtract":
            return a.low - b.high, a.high - b.low
        case "multiply":
            return [x * y for x, y in corners]
        case "negative":
            return -a.low, -a.high
        case "invert":
            return ~a.low, ~a.high
        case "abs":
            return max(0, a.low, -a.high), size
        case "sign":
            return -(a.low < 0), int(a.high > 0)
        case "minimum":
            return min(a.low, b.low), min(a.high, b.high)
        case "maximum":
            return max(a.low, b.low), max(a.high, b.high)
        case "truncate_divide" | "truncate_modulo" if a.low >= 0 and b.low >= 0:
            return _ends(TRUNCATING[op], type, a, b)
        case "truncate_divide":
            return -size, size
        case "truncate_modulo":
            most = min(size, max(-b.low, b.high, 1) - 1)
            return -most, most
        case "floor_divide" | "quotient" if b.low > 0:
            return [x // y for x, y in corners]
        case "floor_divide":
            return (0, a.low, a.high) if b.low == 0 else (-size, size)
        case "modulo" | "remainder" if b.low > 0:
            return 0, min(a.high, b.high - 1) if a.low >= 0 else b.high - 1
        case "modulo":
            return min(0, b.low + 1), max(0, b.high - 1)
        case "and" if a.low >= 0 or b.low >= 0:
            return 0, min(side.high for side in (a, b) if side.low >= 0)
        case "and" | "or" | "xor":
            top = 1 << max(a.high, b.high, ~a.low, ~b.low, 0).bit_length()
            return -top if min(a.low, b.low) < 0 else 0, top - 1
        case "from_end" if a.low >= 0:
            return a.low, a.high
        case "from_end" if a.low + b.low >= 0:
            return (0, a.high, b.high - 1) if a.high >= 0 else (a.low + b.low, a.high + b.high)
        case "from_end" if b.low >= 0:
            return a.low, max(a.high, b.high - 1)
        case "bit_count" | "bit_length":
            return 0, size.bit_length()
        case "pow":
            # Past this exponent any base of 2 or more overflows.
            top = max(1, size ** min(max(0, b.high), type.bits))
            return -top if a.low < 0 else int(a.low > 0), top
        case "shift_left":
            return [x << min(y, type.bits) if y >= 0 else 0 for x, y in corners] + _unshifted(a, b)
        case "shift_right":
            shifted = [x >> (y if 0 <= y < type.bits else type.bits) for x, y in corners]
            return shifted + _unshifted(a, b)
    return ()


def _unshifted(a: Interval, count: Interval) -> list[int]:
    """A negative count shifts everything out, so a count of 0 gives an extreme too."""
    return [a.low, a.high] if count.low < 0 <= count.high else []


Intervals = dict[ir.Variable, Interval]


@dataclass
class Trips:
    """What one round sees of one loop."""

    loop: ir.For | ir.While
    entry: Intervals  # the carried variables, before the loop
    most: int  # trips, each time it is entered
    assumed: Intervals = field(default_factory=dict)  # before every trip
    ends: Intervals = field(default_factory=dict)  # wherever a trip ends
    # What all the trips can add to a variable, or None if one does anything else to it.
    added: dict[ir.Variable, Interval | None] = field(default_factory=dict)

    def end(self, variables: Intervals) -> None:
        self.ends = joined(self.ends, variables)

    def count(self, variable: ir.Variable, change: Interval | None, times: int) -> None:
        so_far = self.added.get(variable, Interval(0, 0))
        if so_far and change:
            low, high = min(0, change.low) * times, max(0, change.high) * times
            self.added[variable] = Interval(so_far.low + low, so_far.high + high)
        else:
            self.added[variable] = None

    def total(self, variable: ir.Variable) -> Interval | None:
        """The interval of a variable that is only ever added to, as a count is."""
        first, added = self.entry[variable], self.added.get(variable)
        total = added and Interval(first.low + added.low, first.high + added.high, known=False)
        return total if total and total.fits(variable.type) else None

    def reached(self, variable: ir.Variable) -> Interval:
        """What the variable can hold before a trip, if the assumptions held for earlier ones."""
        first, total = self.entry[variable], self.total(variable)
        reached = first.union(self.ends.get(variable, first))
        return reached.within(total.low, total.high) if total else reached


class Invariants:
    """Finds the intervals of the integers that loops carry from trip to trip.

    Range analysis goes through the whole kernel in rounds, and through each loop once a round. It
    assumes an interval for each carried variable, and then checks that a trip keeps to it. The
    intervals grow until all of them hold, and then one more round may shrink them.
    """

    def __init__(self) -> None:
        self._round = 0
        self._shrunk = False
        self._assumed: dict[int, Intervals] = {}
        self._seen: list[Trips] = []

    def assume(self, trips: Trips) -> Intervals:
        earlier = self._assumed.get(id(trips.loop), {})
        for variable, first in trips.entry.items():
            given_up = self._round >= _MOST_ROUNDS
            guess = anything(variable.type) if given_up else earlier.get(variable, first)
            trips.assumed[variable] = first.union(guess)
        return trips.assumed

    def check(self, trips: Trips) -> None:
        self._seen.append(trips)

    def settle(self) -> bool:
        """Ends a round. Returns whether the assumed intervals hold and can shrink no further."""
        seen, self._seen = self._seen, []
        self._round += 1
        pairs = [(t.assumed[v], t.reached(v)) for t in seen for v in t.entry]
        if all(assumed.union(reached) == assumed for assumed, reached in pairs):
            if self._shrunk or all(assumed[:2] == reached[:2] for assumed, reached in pairs):
                return True
            self._shrunk = True
            self._assumed = {id(t.loop): {v: t.reached(v) for v in t.entry} for t in seen}
        else:
            self._assumed = {id(t.loop): {v: self._grown(t, v) for v in t.entry} for t in seen}
        return False

    def _grown(self, trips: Trips, variable: ir.Variable) -> Interval:
        assumed = trips.assumed[variable]
        grown = assumed.union(trips.reached(variable))
        if grown[:2] == assumed[:2]:
            return grown
        if total := trips.total(variable):
            return grown.union(total)
        if self._round <= _EXACT_ROUNDS:
            return grown
        if grown.high > assumed.high:
            grown = Interval(grown.low, variable.type.highest, known=False)
        if grown.low < assumed.low:
            # Zero keeps a halved stride known, so that a loop that it bounds needs no budget.
            lowest = Interval(variable.type.lowest, grown.high, known=False)
            grown = grown._replace(low=0) if grown.low >= 0 else lowest
        return grown
