"""Moves parts of expressions out into statements: guarded loads, and tests for overflow."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import TypeGuard, TypeVar, cast

from playground.compiler.ir import Type, build, nodes as ir, walk
from playground.compiler.ir.build import apply, may_fault, overflow_fault
from playground.compiler.passes.control_flow import break_unless

# Gives what stands for an expression, and may add statements that run before it.
Expand = Callable[[ir.Expression, list[ir.Statement]], ir.Expression]
_Node = TypeVar("_Node", bound=ir.Node)


def branch_guarded_loads(kernel: ir.Kernel, *, short_circuits: bool) -> ir.Kernel:
    """Turns a choice with a load in an arm into a branch, for targets that evaluate both arms.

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
    return _hoist(kernel, is_guard, lambda node, _: node)


def hold_checked_indices(kernel: ir.Kernel) -> ir.Kernel:
    """Leaves no load in a checked access's index, for a target that writes that index twice."""

    def is_indirect(node: ir.Node) -> TypeGuard[ir.Access]:
        return isinstance(node, ir.Access) and node.checked and walk.loads_memory(*node.indices)

    def held(node: _Node, before: list[ir.Statement]) -> _Node:
        if not is_indirect(node):
            return node
        indices = [*node.indices]
        for axis, index in enumerate(indices):
            if walk.loads_memory(index):
                before.append(
                    ir.Assign(variable := ir.Variable("at", index.type), index, span=node.span)
                )
                indices[axis] = build.read(variable, index.span)
        return cast(_Node, replace(node, indices=tuple(indices)))

    def statement(_: ir.Statement, node: ir.Statement) -> ir.Block:
        before: list[ir.Statement] = []
        node = held(node, before)
        return (*before, node)

    if not any(map(is_indirect, walk.accesses(kernel))):
        return kernel
    kernel = _hoist(kernel, lambda c: any(map(is_indirect, walk.parts(c.then, c.otherwise))), held)
    return replace(kernel, body=walk.rewrite(kernel.body, statement=statement))


def _hoist(kernel: ir.Kernel, is_guard: Callable[[ir.Choice], bool], expand: Expand) -> ir.Kernel:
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


def spell_out_overflow(kernel: ir.Kernel) -> ir.Kernel:
    """Replaces each `Overflow.FAULT` mark by an `If` that tests for the overflow."""
    if not any(map(may_fault, walk.every_node(kernel))):
        return kernel
    return _hoist(kernel, lambda c: any(map(may_fault, walk.parts(c.then, c.otherwise))), _expand)


def _expand(node: ir.Expression, before: list[ir.Statement]) -> ir.Expression:
    if not may_fault(node):
        return node

    def held(value: ir.Expression, name: str) -> ir.Expression:
        if not (walk.operands(value) or walk.loads_memory(value)):
            return value
        before.append(ir.Assign(variable := ir.Variable(name, value.type), value, span=node.span))
        return build.read(variable, node.span)

    operands = tuple(held(operand, "operand") for operand in walk.operands(node))
    result = walk.with_operands(replace(node, overflow=ir.Overflow.WRAP), operands)
    if isinstance(node, ir.Cast):
        test = _outside(operands[0], node.type.lowest, node.type.highest)
    else:
        result = held(result, "result")
        test = _wrapped(node.op, operands, result)
    before.append(ir.If(test, (overflow_fault(node),), span=node.span))
    return result


def _outside(value: ir.Expression, low: int, high: int) -> ir.Expression:
    type = value.type
    if type.is_float:
        size = apply("abs", build.cast(value, type.widened))
        return build.negate(apply("less", size, 2.0**63))
    below = [apply("less", value, low)] if low > type.lowest else []
    above = [apply("greater", value, high)] if high < type.highest else []
    never = build.const(False, Type.BOOL, value.span)
    return reduce(partial(apply, "or"), below + above) if below or above else never


def _wrapped(op: str, operands: tuple[ir.Expression, ...], result: ir.Expression) -> ir.Expression:
    a, b, type = operands[0], operands[-1], result.type
    if op in ("add", "multiply") and isinstance(a, ir.Const):
        a, b = b, a
    match op, b:
        case "add" | "subtract", ir.Const(value=int(number)):
            step = number if op == "add" else -number
            return _outside(a, type.lowest - step, type.highest - step)
        case "multiply", ir.Const(value=int(factor)) if factor > 0:
            return _outside(a, -(-type.lowest // factor), type.highest // factor)
        case "add" | "subtract", _:
            # The result has moved from `a` in the wrong direction.
            wrong = apply("less" if op == "add" else "greater", result, a)
            return apply("xor", wrong, apply("less", b, 0)) if type.is_signed else wrong
        case "invert", _:  # of an unsigned number, so the result is negative
            return build.const(True, Type.BOOL, result.span)
        case "negative" | "abs", _:
            return apply("equal", a, type.lowest) if type.is_signed else apply("not_equal", a, 0)
        case "floor_divide", _:
            return apply("and", apply("equal", a, type.lowest), apply("equal", b, -1))
    # Wrapping moves a result by at least 2**64, which dwarfs the error of a float's estimate.
    x, y = build.cast(a, Type.F32), build.cast(b, Type.F32)
    if op == "shift_left":
        op, y = "multiply", apply("exp2", apply("minimum", y, 64))
    error = apply("subtract", apply(op, x, y), build.cast(result, Type.F32))
    return apply("greater", apply("abs", error), 0.75 * 2.0**64)
