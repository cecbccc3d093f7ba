"""Finds the intervals of the integers that loops carry from trip to trip.

Range analysis goes through the whole kernel in rounds, and through each loop once a round. It
assumes an interval for each carried variable, and then checks that the trip keeps to it. The
intervals grow until all of them hold, and then one more round may shrink them.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from playground.compiler.analysis.intervals import Interval, anything, joined
from playground.compiler.ir import nodes as ir

Intervals = dict[ir.Variable, Interval]

_EXACT_ROUNDS = 2  # after these, an end that still moves jumps to its limit
_MOST_ROUNDS = 12  # after these, nothing is assumed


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
        """Ends a round. Gives whether what it found is both true and as good as it will get."""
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
