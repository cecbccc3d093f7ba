"""Turns a launch's scalar arguments into the values that its code takes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from playground.compiler.ir import Number, nodes as ir
from playground.devices.protocol import Job, Values
from playground.runtime.call import Call

_Range = tuple[int, int]  # inclusive
# A range that has had to grow is tried with these multiples of its length added, in turn.
_GROWTH = 16, 1, 1 / 16, 1 / 256


class ScalarBinding:
    """Its *sources* are the scalar arguments in order, and then the formulas of them.

    The proofs depend on the sources that the IR reads as integers. Each has a range in which they
    hold, which starts as the call's own value.
    """

    def __init__(self, call: Call, job: Job) -> None:
        self._typed, self._plan, self._launch = call.typed, call.plan, call.launch
        self._work, self._template = call.thread_work, list(job.values)
        self._names, formulas = call.scalar_names, call.typed.lowered.formulas
        self._formulas = {name: each for name, each in formulas.items() if name not in self._names}
        sources = {name: n for n, name in enumerate([*self._names, *self._formulas])}
        self._slots = [
            (slot, sources[node.name], node.type.convert)
            for slot, node in enumerate(job.code.values)
            if isinstance(node, ir.Parameter) and node.name in sources
        ]
        self._integers = {sources[node.name]: node.name for node in call.typed.integers}
        scalars: Mapping[str, Any] = call.launch.scalars
        self._ranges = {n: (scalars[name], scalars[name]) for n, name in self._integers.items()}
        self.may_warn = call.typed.precision.may_warn and bool(sources)
        self._last: tuple[list[Number], list[Number]] = [], []
        self._last_warnings: tuple[list[Number], tuple[str, ...]] = [], ()

    def values(self, numbers: list[Number]) -> Values | None:
        """None if an integer lies outside its range."""
        if self._formulas:
            numbers = self._with_formulas(numbers)
        for source, (low, high) in self._ranges.items():
            if not low <= numbers[source] <= high:
                return None
        values = self._template.copy()
        for slot, source, convert in self._slots:
            values[slot] = convert(numbers[source])
        return tuple(values)

    def _with_formulas(self, numbers: list[Number]) -> list[Number]:
        last, sources = self._last
        if numbers != last or 0 in numbers or not last:  # 0.0 equals -0.0
            named = dict(zip(self._names, numbers, strict=True))
            sources = [*numbers, *[formula.compute(named) for formula in self._formulas.values()]]
            self._last = numbers, sources
        return sources

    def warnings(self, numbers: list[Number]) -> tuple[str, ...]:
        """Where float32 is too coarse for these scalars."""
        last, found = self._last_warnings
        if numbers != last or not last:
            sources = zip(
                [*self._names, *self._formulas], self._with_formulas(numbers), strict=True
            )
            launch = replace(self._launch, scalars={**self._launch.scalars, **dict(sources)})
            self._last_warnings = numbers, (found := self._typed.precision.warnings(launch))
        return found

    def widen(self, other: ScalarBinding) -> bool:
        """Takes in the other's ranges if the proofs allow, and goes on as far as they do."""
        if other._plan is not self._plan:
            return False
        pairs = {source: (own, other._ranges[source]) for source, own in self._ranges.items()}
        hull = {source: (min(a[0], b[0]), max(a[1], b[1])) for source, (a, b) in pairs.items()}
        # A float that is cast to an integer keeps its one value.
        if any(a != b and type(a) is float for a, b in hull.values()) or not self._holds_in(hull):
            return False
        grown = (
            {source: _beyond(hull[source], old, growth) for source, (_, old) in pairs.items()}
            for growth in _GROWTH
        )
        self._ranges = next((each for each in grown if each == hull or self._holds_in(each)), hull)
        return True

    def _holds_in(self, ranges: dict[int, _Range]) -> bool:
        wide = {self._integers[n]: (low, high) for n, (low, high) in ranges.items() if low != high}
        work = self._typed.work_if_proven(self._plan, replace(self._launch, ranges=wide))
        # The estimate of a job's work decides its slices and its workers, so it must stay true.
        return work is not None and work <= 2 * self._work


def _beyond(hull: _Range, old: _Range, growth: float) -> _Range:
    """The hull, extended at the ends where it is beyond the old range."""
    low, high = hull
    extra = int((high - low) * growth) if low < high else 0
    return low - extra * (low < old[0]), high + extra * (high > old[1])
