"""Turns the choices that guard a load into branches, for targets that evaluate both arms."""

from __future__ import annotations

from dataclasses import replace

from playground.ir import build, walk
from playground.ir import nodes as ir
from playground.ir.types import Type
from playground.passes.jumps import break_unless


def branch_guarded_loads(kernel: ir.Kernel, *, short_circuits: bool) -> ir.Kernel:
    """With `short_circuits` the target has a lazy `and` and `or`, and those stay as they are."""

    def is_guard(node: ir.Expression) -> bool:
        if not isinstance(node, ir.Choice):
            return False
        if short_circuits and (logic := build.as_logic(node)):
            return any(map(is_guard, walk.parts(logic[2])))
        return walk.loads_memory(node.then, node.otherwise)

    def lower(node: ir.Expression, before: list[ir.Statement]) -> ir.Expression:
        if isinstance(node, ir.Choice) and is_guard(node):
            chosen = ir.Variable("chosen", node.type)
            branch = _as_branch(chosen, node)
            if isinstance(node.otherwise, ir.Const):  # shorter: the constant as a first value
                before += visit(*branch.otherwise, replace(branch, otherwise=()))
            else:
                before += visit(branch)
            return build.read(chosen, node.span)
        return walk.with_operands(node, tuple(lower(part, before) for part in walk.operands(node)))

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
                new += [*before, node]
        return tuple(new)

    return replace(kernel, body=visit(*kernel.body))


def _as_branch(variable: ir.Variable, choice: ir.Choice) -> ir.If:
    then, otherwise = (
        (ir.Assign(variable, arm, span=choice.span),) for arm in (choice.then, choice.otherwise)
    )
    return ir.If(choice.condition, then, otherwise, span=choice.span)
