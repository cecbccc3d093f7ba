"""Works out how many workgroups a shader needs, and describes the launch."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

from playground.compiler.diagnostics import LaunchError
from playground.compiler.ir import Triple
from playground.runtime.geometry import Shape, describe, grid_covering, triple
from playground.runtime.shaders.arguments import element_shape
from playground.runtime.shaders.interface import Interface, Slot
from playground.runtime.shaders.layouts import Constants
from playground.runtime.shaders.parser import Tokens, find

_MOST_ON_AN_AXIS = 65_535


@dataclass(frozen=True)
class Dispatch:
    over: Shape | None
    grid: Triple  # as asked for
    groups: Triple  # as dispatched, which differs if the shader numbers its workgroups
    text: str


def builtin_input(interface: Interface, builtin: str) -> tuple[str, ...] | None:
    """The entry point's parameter for it, and the member too if that is a struct."""
    for parameter in interface.entry.members:
        struct = interface.module.declarations.get(parameter.type[0].text)
        while struct and struct.keyword == "alias":
            struct = interface.module.declarations.get(struct.value[0].text)
        for path in [(parameter,), *((parameter, m) for m in (struct.members if struct else ()))]:
            if [item[0].text for item in path[-1].arguments("builtin")] == [builtin]:
                return tuple(step.name.text for step in path)
    return None


class WorkgroupInference:
    """Infers the number of workgroups from the arrays that a shader's threads index."""

    def __init__(self, interface: Interface) -> None:
        self._interface, body = interface, interface.entry.value
        inputs = (builtin_input(interface, n) for n in ("global_invocation_id", "workgroup_id"))
        own, group = (path[-1] if path else None for path in inputs)
        letters = [
            body[at + 2].text if body[at + 1].text == "." else None
            for at, token in enumerate(body)
            if token.text in (own, group)
        ]
        self._axes = max((1 + "xyzwrgba".find(c) % 4 for s in letters for c in s or ""), default=1)
        self._only_x = self._axes == 1 and None not in letters
        self._own_names = {own}  # and the variables that are computed from it
        for at, token in enumerate(body):
            if token.text in ("let", "var") and self._is_own(body[at + 2 : find(body, at, ";")]):
                self._own_names.add(body[at + 1].text)

    def _is_own(self, tokens: Tokens) -> bool:
        texts = {token.text for token in tokens}
        return "[" not in texts and bool(texts & self._own_names)

    def workgroup(self, constants: Constants) -> Triple:
        sizes = self._interface.entry.arguments("workgroup_size")
        return triple(tuple(constants.integer(size, 1) for size in sizes))

    def dispatch(
        self, shapes: Mapping[str, Shape], size: Triple, over: Shape | None, grid: Shape | None
    ) -> Dispatch:
        interface, reason = self._interface, ""
        if grid is None:
            covers = self._covers()
            flat = len(covers) == 1 if covers else self._only_x and size[1:] == (1, 1)
            if over is None:
                name, over = self._default(shapes, size)
                reason = f", to cover {name} by default"
            if len(over) > 3 and not flat:
                hint = "Cover the last axes, and loop over the others."
                raise LaunchError(
                    f"a launch covers at most 3 axes, not {over}", interface.span, hint
                )
            grid = grid_covering((math.prod(over),) if flat else over, covers or size)
        groups = grid = triple(grid)
        if interface.annotations.all("numbered") or not math.prod(grid):
            rows = -(-math.prod(grid) // _MOST_ON_AN_AXIS) or 1
            groups = -(-math.prod(grid) // rows), rows, 1
        for axis, count in zip("xyz", groups, strict=True):
            if count > _MOST_ON_AN_AXIS:
                raise LaunchError(
                    f"the launch needs {count:,} workgroups along {axis}; "
                    f"the limit is {_MOST_ON_AN_AXIS:,}",
                    interface.span,
                    "Use larger workgroups, or give a smaller --grid and let each thread loop, in "
                    "steps of\nnum_workgroups.x times the workgroup's size.",
                )
        rank = max([1, *(axis + 1 for axis in range(3) if (grid[axis], size[axis]) != (1, 1))])
        text = describe(grid[:rank], size[:rank], "workgroup") + reason
        return Dispatch(over, grid, groups, text)

    def _covers(self) -> Shape:
        if (annotation := self._interface.annotations.last("covers")) is None:
            return ()
        value = annotation.evaluate(self._interface.look_up, {})
        sizes = value if isinstance(value, tuple) else (value,)
        if not 1 <= len(sizes) <= 3 or not all(type(n) is int and n > 0 for n in sizes):
            raise LaunchError("covers takes 1 to 3 sizes of 1 or more", annotation.value)
        return sizes

    def _default(self, shapes: Mapping[str, Shape], size: Triple) -> tuple[str, Shape]:
        interface = self._interface
        arrays = [s for s in interface.slots if s.field.array_axes and s.used]
        arrays = [s for s in arrays if s.field.path[0].space[0] == "storage"]
        slot = min(arrays, key=self._rank, default=None)
        axes = max(self._axes, *(axis + 1 for axis in range(3) if size[axis] > 1), 1)
        shape = element_shape(slot, shapes[slot.name]) if slot else ()
        if slot and axes == 1:
            row = math.prod(n or 1 for n in slot.field.shape[1 : slot.field.array_axes])
            return slot.name, (math.prod(shape) // row,)
        if slot and len(shape) == axes:
            return slot.name, shape
        why = f"It has {axes} axes of threads, but {slot.name} has shape {shape}" if slot else ""
        raise LaunchError(
            f"it is not clear how many threads {interface.name} needs",
            interface.span,
            f"{why or 'It uses no array'}. Give the shape to cover with --over\n"
            "(in Python, .over(shape)), or the number of workgroups with --grid.",
        )

    def _rank(self, slot: Slot) -> tuple[bool, ...]:
        """Arrays that the thread's own number indexes come first, and then written ones."""
        entry, uses = self._interface.entry, self._interface.usage.uses
        steps = (
            s for u in uses if u.function is entry and u.touches(slot.field.names) for s in u.steps
        )
        own = any(self._is_own(step) for step in steps if not isinstance(step, str))
        # The bins of a histogram say nothing of its launch.
        return not own, slot.field.atomic, not slot.written
