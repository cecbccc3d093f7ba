"""Works out beforehand every launch that a page's sliders can ask for.

An integer or a `Comptime` value can change the proofs, the text and the grid, so each combination
of those is compiled here as a call of its own. A free float changes only some uniforms.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from itertools import product
from typing import Any

from playground.compiler.diagnostics import KernelError
from playground.compiler.ir import LaunchValue, Number, nodes as ir, walk
from playground.runtime.call import Call
from playground.tools.comparison.arguments import changed, control, slider_stops
from playground.tools.export.launch import ExportedLaunch, scalars_behind

MOST_CALLS = 64
_MOST_VALUES = 16_384  # of one uniform, over all the calls


class Sliders:
    def __init__(self, exported: ExportedLaunch) -> None:
        self._exported, comptime = exported, exported.kernel.comptime_parameters
        found = (control(name, value, name in comptime) for name, value in exported.values.items())
        controls = [each for each in found if each and isinstance(each.value, int | float)]
        self.first: dict[str, Any] = {each.name: each.value for each in controls}
        self.stops: dict[str, list[Any]] = {
            name: [False, True]
            if isinstance(value, bool)
            else slider_stops(value, name in comptime)
            for name, value in self.first.items()
        }
        self.compiled: list[str] = []  # the sliders whose stops have calls of their own
        self.calls: list[Call | KernelError] = [exported.call]  # in row-major order of those
        # A float may matter to the proofs only in a branch that another `Comptime` value takes.
        while more := [name for name in self.free if not self._is_free(name)]:
            self.compiled += more
            self._thin(self.compiled, MOST_CALLS)
            self.calls = [*map(self._call, self._combinations(self.compiled))]
        for call in self._good_calls():
            for node in walk.every_node(call.plan.variant.kernel):
                if isinstance(node, ir.Parameter):
                    self._thin(self.behind(node, call), _MOST_VALUES // len(self.calls))

    @property
    def free(self) -> list[str]:
        return [name for name in self.stops if name not in self.compiled]

    def behind(self, node: LaunchValue, call: Call) -> list[str]:
        """The free sliders that move this value."""
        return [name for name in scalars_behind(node, call) if name in self.free]

    def values(self, node: ir.Parameter, call: Call) -> Iterator[Number]:
        """For each combination of the sliders behind it, in row-major order."""
        formula = call.typed.lowered.formulas.get(node.name)
        for changes in self._combinations(self.behind(node, call)):
            typed: dict[str, Any] = self._typed(changes)
            scalars = {**call.launch.scalars, **{name: float(v) for name, v in typed.items()}}
            yield node.type.convert(formula.compute(scalars) if formula else scalars[node.name])

    def _good_calls(self) -> list[Call]:
        return [call for call in self.calls if isinstance(call, Call)]

    def _is_free(self, name: str) -> bool:
        return all(self._exported.is_free(name, call) for call in self._good_calls())

    def _combinations(self, names: Collection[str]) -> Iterator[dict[str, Any]]:
        every = product(*(self.stops[name] for name in names))
        return (dict(zip(names, values, strict=True)) for values in every)

    def _typed(self, changes: dict[str, Any]) -> dict[str, object]:
        return changed({name: self._exported.values[name] for name in changes}, changes)

    def _call(self, changes: dict[str, Any]) -> Call | KernelError:
        try:
            return self._exported.call_with(self._typed(changes))
        except KernelError as error:
            return error

    def _thin(self, names: Collection[str], most: int) -> None:
        """Drops every other stop of the longest slider, until there are few enough combinations."""
        while math.prod(len(self.stops[name]) for name in names) > most:
            name = max(names, key=lambda each: len(self.stops[each]))
            self.stops[name] = self.stops[name][self.stops[name].index(self.first[name]) % 2 :: 2]
