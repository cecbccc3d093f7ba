"""Moves loads that are the same in every trip out of their loop, as for `pos[j] - pos[i]`.

LLVM does not, since it cannot tell that the array stays unchanged, or that a gather is safe there.
"""

from __future__ import annotations

from collections.abc import Iterator, Set
from dataclasses import replace
from functools import partial, reduce

from playground.compiler.analysis.access import arrays_written
from playground.compiler.ir import build, nodes as ir, walk

_SET = "variable", "counter"  # the attributes that name what a statement assigns
_MOST = 16  # for one loop, since each takes registers throughout it
_HARMLESS = ("add", "subtract", "multiply")  # anywhere, and whatever their operands


def hoist_invariant_loads(kernel: ir.Kernel) -> ir.Kernel:
    written = {array.storage for array in arrays_written(kernel)}

    def hoisted(_: ir.Statement, loop: ir.Statement) -> Iterator[ir.Statement]:
        if not isinstance(loop, ir.For | ir.While):
            yield loop
            return
        changing = {getattr(node, role, None) for node in walk.statements([loop]) for role in _SET}
        found = {
            replace(node, part=None): None
            for node in walk.nodes(loop.body)
            if isinstance(node, ir.Load) and node.array.storage not in written
            if _is_invariant(node, changing)
        }
        loads = list(found) if len(found) <= _MOST else []
        variables = {load: ir.Variable(load.array.name, load.type) for load in loads}

        def kept(_: ir.Expression, node: ir.Expression) -> ir.Expression:
            variable = (
                variables.get(replace(node, part=None)) if isinstance(node, ir.Load) else None
            )
            return build.read(variable, node.span) if variable else node

        yield from _read_once(variables)
        yield replace(loop, body=walk.rewrite(loop.body, kept)) if loads else loop

    has_loop = any(isinstance(node, ir.For | ir.While) for node in walk.every_node(kernel))
    return replace(kernel, body=walk.rewrite(kernel.body, None, hoisted)) if has_loop else kernel


def _is_invariant(load: ir.Load, changing: Set[object]) -> bool:
    """A checked load stays, to fault only if it is reached. One at constants is cheap already."""

    def is_fixed(node: ir.Expression) -> bool:
        if isinstance(node, ir.Read):
            return node.variable not in changing
        return node.op in _HARMLESS if isinstance(node, ir.Apply) else not walk.operands(node)

    parts = list(walk.parts(*load.indices))
    is_plain = load.array.space is ir.Space.GLOBAL and not load.checked
    varies = any(isinstance(part, ir.Read | ir.Builtin) for part in parts)
    return (
        is_plain and varies and not walk.loads_memory(*load.indices) and all(map(is_fixed, parts))
    )


def _read_once(variables: dict[ir.Load, ir.Variable]) -> Iterator[ir.Statement]:
    """What proved an index may be a guard in the loop, so out here each is tested."""
    for load, variable in variables.items():
        span, tests = load.span, []
        for axis, index in enumerate(load.indices):
            extent = ir.Extent(load.array, axis, index.type, span=span)
            tests += [build.apply("greater_equal", index, 0), build.apply("less", index, extent)]
        tests = [test for test in tests if not build.is_constant(test, True)]
        inside = reduce(partial(build.apply, "and", span=span), tests)
        yield build.assign(variable, 0, span)
        yield ir.If(inside, (ir.Assign(variable, load, span=span),), span=span)
