"""Finds the global arrays that loops walk along, whose next elements are worth prefetching.

A kernel with no loop gains little: it is short enough for the processor to run ahead by itself.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from playground.compiler.ir import nodes as ir
from playground.compiler.ir import walk
from playground.compiler.passes.control_flow import Loop, is_short

_MOST_ACCESSES = 4  # more to one array, as in a stencil, would ask for the same memory many times


def streamed_arrays(kernel: ir.Kernel) -> set[ir.Array]:
    """Those that loops touch in a few places, each moving along a row with its innermost loop."""
    along: dict[ir.Array, list[bool]] = defaultdict(list)
    for access, loop in _in_loops(kernel.body, None):
        if access.array.space is ir.Space.GLOBAL:
            along[access.array].append(_moves_along_a_row(access, loop))
    return {array for array, each in along.items() if all(each) and len(each) <= _MOST_ACCESSES}


def _in_loops(block: ir.Block, loop: Loop | None) -> Iterator[tuple[ir.Access, Loop]]:
    for node in block:
        if loop:
            yield from ((n, loop) for n in walk.own_nodes(node) if isinstance(n, ir.Access))
        for nested in walk.blocks(node):
            yield from _in_loops(nested, node if isinstance(node, Loop) else loop)


def _moves_along_a_row(access: ir.Access, loop: Loop) -> bool:
    if isinstance(loop, ir.While) or is_short(loop) or not access.indices:
        return False
    moving = {loop.counter}
    for node in walk.statements(loop.body):
        if isinstance(node, ir.Assign) and moving & walk.variables_read(node.value):
            moving.add(node.variable)
    *leading, last = access.indices
    return bool(moving & walk.variables_read(last)) and not moving & walk.variables_read(*leading)
