"""Turns choices into branches where an arm must not be evaluated unless it is taken."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from playground.compiler.ir import build, walk
from playground.compiler.ir import nodes as ir
from playground.compiler.ir.types import Type
from playground.compiler.passes.jumps import break_unless

# Gives what stands for an expression, and may add statements that run before it.
Expand = Callable[[ir.Expression, list[ir.Statement]], ir.Expression]


def branch_guarded_loads(kernel: ir.Kernel, *, short_circuits: bool) -> ir.Kernel:
    """For targets that evaluate both arms.

    With `short_circuits` the target has a lazy `and` and `or`, and those stay as they are.
    """

    def is_guard(node: ir.Expression) -> bool:
        if not isinstance(node, ir.Choice):
            return False
        if short_circuits and (logic := build.as_logic(node)):
            return any(map(is_guard, walk.parts(logic[2])))
        return walk.loads_memory(node.then, node.otherwise)

    if not any(isinstance(node, ir.Choice) for node in walk.every_node(kernel)):
        return kernel
    return hoist(kernel, is_guard, lambda node, _: node)


def hoist(kernel: ir.Kernel, is_guard: Callable[[ir.Choice], bool], expand: Expand) -> ir.Kernel:
    """Expands every expression, from the leaves up. A choice that `is_guard` becomes a branch."""

    def lower(node: ir.Expression, before: list[ir.Statement]) -> ir.Expression:
        if isinstance(node, ir.Choice) and is_guard(node):
            chosen = ir.Variable("chosen", node.type)
            branch = _as_branch(chosen, node)
            if isinstance(node.otherwise, ir.Const):  # shorter: the constant as a first value
                before += visit(*branch.otherwise, replace(branch, otherwise=()))
            else:
                before += visit(branch)
            return build.read(chosen, node.span)
        operands = tuple(lower(part, before) for part in walk.operands(node))
        return expand(walk.with_operands(node, operands), before)

    def visit(*block: ir.Statement) -> ir.Block:
        new: list[ir.Statement] = []
        for node in block:
            if isinstance(node, ir.Assign) and isinstance(node.value, ir.Choice):
                node = _as_branch(node.variable, node.value) if is_guard(node.value) else node
            before: list[ir.Statement] = []
            node = walk.with_inputs(node, tuple(lower(part, before) for part in walk.inputs(node)))
            node = walk.map_blocks(node, lambda inner: visit(*inner))
            if isinstance(node, ir.While) and before:
                body = (*before, break_unless(node.condition), *node.body)
                new.append(ir.While(build.const(True, Type.BOOL, node.span), body, span=node.span))
            else:
                # Nothing may come between the elements of a vector's access.
                part = getattr(node.value if isinstance(node, ir.Assign) else node, "part", None)
                first = len(new) - (part.position if part else 0)
                new[first:first] = before
                new.append(node)
        return tuple(new)

    return replace(kernel, body=visit(*kernel.body))


def _as_branch(variable: ir.Variable, choice: ir.Choice) -> ir.If:
    then, otherwise = (
        (ir.Assign(variable, arm, span=choice.span),) for arm in (choice.then, choice.otherwise)
    )
    return ir.If(choice.condition, then, otherwise, span=choice.span)
