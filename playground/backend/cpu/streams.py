"""Finds the global arrays that a kernel reads from start to end, so that it can look ahead."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from playground.ir import nodes as ir
from playground.ir import walk
from playground.passes.loops import is_short

_MOST_LOADS = 4  # more of one array, as in a stencil, would ask for the same memory many times


def streamed_arrays(kernel: ir.Kernel) -> set[ir.Array]:
    """Those whose few loads are each outside any loop, or move along a row with the innermost."""
    loads = [pair for pair in _loads(kernel.body, None) if pair[0].array.space is ir.Space.GLOBAL]
    counts = Counter(load.array for load, _ in loads)
    few = {array for array, count in counts.items() if count <= _MOST_LOADS and array.rank}
    return few - {load.array for load, loop in loads if load.array in few and _strays(load, loop)}


def _loads(
    block: ir.Block, loop: ir.For | ir.While | None
) -> Iterator[tuple[ir.Load, ir.For | ir.While | None]]:
    """Each with the innermost loop around it."""
    for node in block:
        inner = node if isinstance(node, ir.For | ir.While) else loop
        for part in walk.parts(*walk.inputs(node)):
            if isinstance(part, ir.Load):
                yield part, node if isinstance(node, ir.While) else loop
        for nested in walk.blocks(node):
            yield from _loads(nested, inner)


def _strays(load: ir.Load, loop: ir.For | ir.While | None) -> bool:
    if loop is None:
        return False
    if isinstance(loop, ir.While) or is_short(loop):
        return True
    moving, (*leading, last) = _following(loop), load.indices
    return bool(moving & walk.variables_read(*leading) or not moving & walk.variables_read(last))


def _following(loop: ir.For) -> set[ir.Variable]:
    """The counter, and the variables that the loop works out from it."""
    moving = {loop.counter}
    for node in walk.statements(loop.body):
        if isinstance(node, ir.Assign) and moving & walk.variables_read(node.value):
            moving.add(node.variable)
    return moving
