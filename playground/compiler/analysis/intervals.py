"""Interval arithmetic on integers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from playground.compiler.ir.types import Type

_Key = TypeVar("_Key")


class Interval(NamedTuple):
    """Both ends are included. `known` means that the ends owe nothing to loaded or carried data."""

    low: int
    high: int
    known: bool = True

    def union(self, other: Interval) -> Interval:
        low, high = min(self.low, other.low), max(self.high, other.high)
        return Interval(low, high, self.known and other.known)

    def within(self, low: int, high: int) -> Interval:
        """May be empty: `low` above `high`."""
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
