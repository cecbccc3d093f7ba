"""Spells out the tests of the Python ints that are not proven to fit, as statements."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce

from playground.compiler.ir import build, walk
from playground.compiler.ir import nodes as ir
from playground.compiler.ir.overflow import may_fault, overflow_fault
from playground.compiler.ir.types import Number, Type
from playground.compiler.passes.choices import hoist


def spell_out_overflow(kernel: ir.Kernel) -> ir.Kernel:
    """Leaves no `Overflow.FAULT`."""
    if not any(map(may_fault, walk.every_node(kernel))):
        return kernel
    return hoist(kernel, lambda c: any(map(may_fault, walk.parts(c.then, c.otherwise))), _expand)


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


def _apply(op: str, first: ir.Expression, *others: ir.Expression | Number) -> ir.Expression:
    span = first.span
    rest = (o if isinstance(o, ir.Node) else build.const(o, first.type, span) for o in others)
    return build.apply(op, first, *rest, span=span)


def _any(*tests: ir.Expression) -> ir.Expression:
    return reduce(lambda a, b: _apply("or", a, b), tests)


def _outside(value: ir.Expression, low: int, high: int) -> ir.Expression:
    type = value.type
    if type.is_float:
        size = _apply("abs", build.cast(value, type.widened))
        return build.negate(_apply("less", size, 2.0**63))
    below = [_apply("less", value, low)] if low > type.lowest else []
    above = [_apply("greater", value, high)] if high < type.highest else []
    return _any(*below, *above) if below or above else build.const(False, Type.BOOL, value.span)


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
            wrong = _apply("less" if op == "add" else "greater", result, a)
            return _apply("xor", wrong, _apply("less", b, 0)) if type.is_signed else wrong
        case "invert", _:  # of an unsigned number, so the result is negative
            return build.const(True, Type.BOOL, result.span)
        case "negative" | "abs", _:
            return _apply("equal", a, type.lowest) if type.is_signed else _apply("not_equal", a, 0)
        case "floor_divide", _:
            return _apply("and", _apply("equal", a, type.lowest), _apply("equal", b, -1))
    # Wrapping moves a result by at least 2**64, which dwarfs the error of a float's estimate.
    x, y = build.cast(a, Type.F32), build.cast(b, Type.F32)
    if op == "shift_left":
        op, y = "multiply", _apply("exp2", _apply("minimum", y, 64))
    error = _apply("subtract", _apply(op, x, y), build.cast(result, Type.F32))
    return _apply("greater", _apply("abs", error), 0.75 * 2.0**64)
