"""Constructors of IR nodes, which fold constants. They convert nothing implicitly."""

from __future__ import annotations

import typing
from collections.abc import Sequence
from typing import TypeGuard

import numpy as np

from playground.compiler.diagnostics import Span
from playground.compiler.ir import nodes as ir
from playground.compiler.ir.nodes import Const, Expression, Overflow
from playground.compiler.ir.ops import OPS
from playground.compiler.ir.types import Number, Type

_OPPOSITES = {
    "equal": "not_equal",
    "not_equal": "equal",
    "less": "greater_equal",
    "greater_equal": "less",
    "greater": "less_equal",
    "less_equal": "greater",
}

NO_INTEGER = (
    "a float here is NaN, infinite, or too large for an integer of 64 bits",
    "Test or clamp it first. A cast such as i32(x) saturates, and floor(x) stays a float.",
)


def const(value: Number, type: Type, span: Span) -> Const:
    return _const(type.convert(value), value, type, span)


def _const(value: Number, intended: Number, type: Type, span: Span) -> Const:
    rounded = type.is_float and value != intended
    return Const(value, type, Type.F64.convert(intended) if rounded else None, span=span)


def read(variable: ir.Variable, span: Span) -> ir.Read:
    return ir.Read(variable, span=span)


def assign(variable: ir.Variable, value: Expression | Number, span: Span) -> ir.Assign:
    typed = value if isinstance(value, ir.Node) else const(value, variable.type, span)
    return ir.Assign(variable, typed, span=span)


def extent(array: ir.Array, axis: int, span: Span) -> Expression:
    if array.space is ir.Space.GLOBAL:
        return ir.Extent(array, axis, Type.I64, span=span)
    return const(array.shape[axis], Type.I64, span)


def apply(
    name: str,
    *given: Expression | Number,
    span: Span | None = None,
    overflow: Overflow = Overflow.WRAP,
) -> Expression:
    """Plain numbers take the type of the first operand, which also gives the default span."""
    first = typing.cast(Expression, given[0])
    op, type, span = OPS[name], first.type, span or first.span
    operands = tuple([o if isinstance(o, ir.Node) else const(o, type, span) for o in given])
    result = op.rule.result(type)
    constants = [operand for operand in operands if isinstance(operand, Const)]
    if len(constants) == len(operands):
        intended = value = op.evaluate(type, *(each.value for each in constants))
        if result.is_float:
            intended = op.evaluate(Type.F64, *(each.intended for each in constants))
        return _const(value, intended, result, span)
    return ir.Apply(name, operands, result, span=span, overflow=overflow)


def cast(value: Expression, type: Type, overflow: Overflow = Overflow.WRAP) -> Expression:
    if value.type is type:
        return value
    if isinstance(value, Const):
        return _const(type.convert(value.value), value.intended, type, value.span)
    match value:
        case ir.Choice(condition, Const(int(a)), Const(int(b))) if type.is_integer:
            if type.holds(a) and type.holds(b):
                return choice(
                    condition, cast(value.then, type), cast(value.otherwise, type), value.span
                )
    if type.is_integer and not value.type.is_float and type.includes(value.type):
        overflow = Overflow.WRAP
    return ir.Cast(value, type, span=value.span, overflow=overflow)


def bitcast(value: Expression, type: Type, span: Span) -> Expression:
    if value.type is type:
        return value
    if value.type.is_integer and type.is_integer:
        return cast(value, type)
    if isinstance(value, Const):
        bits = np.array(value.value, value.type.dtype).view(type.dtype)
        return Const(bits.item(), type, span=span)
    return ir.Bitcast(value, type, span=span)


def to_bits(value: Expression) -> Expression:
    """The value's bits, as the unsigned integer of its size."""
    type = value.type.unsigned
    return bitcast(value, type, value.span) if value.type.is_float else cast(value, type)


def from_bits(bits: Expression, type: Type) -> Expression:
    """The value that the low bits hold."""
    low = cast(bits, type.unsigned)
    return bitcast(low, type, bits.span) if type.is_float else cast(low, type)


def choice(
    condition: Expression, then: Expression, otherwise: Expression, span: Span
) -> Expression:
    if isinstance(condition, Const):
        return then if condition.value else otherwise
    if is_constant(then, True) and is_constant(otherwise, False) and then.type is Type.BOOL:
        return condition
    return ir.Choice(condition, then, otherwise, then.type, span=span)


def unravel(position: Expression, lengths: Sequence[Expression]) -> tuple[Expression, ...]:
    """Row-major indices. A position outside the shape gives an index outside it."""
    span, indices = position.span, []
    for length in reversed(lengths[1:]):
        indices.append(apply("modulo", position, length, span=span))
        position = apply("floor_divide", position, length, span=span)
    return position, *reversed(indices)


def ravel(axes: Sequence[tuple[Expression, Expression]]) -> Expression:
    """The row-major position, from each axis's index and length."""
    total = axes[0][0]
    for index, length in axes[1:]:
        row = apply("multiply", total, length, span=index.span)
        total = apply("add", row, index, span=index.span)
    return total


def both(left: Expression, right: Expression, span: Span) -> Expression:
    return choice(left, right, const(False, Type.BOOL, span), span)


def either(left: Expression, right: Expression, span: Span) -> Expression:
    return choice(left, const(True, Type.BOOL, span), right, span)


def combine(op: str, tests: list[Expression], span: Span) -> Expression:
    """The "and" or the "or" of the tests, as a balanced tree, so that it stays shallow."""
    if len(tests) <= 1:
        return tests[0] if tests else const(op == "and", Type.BOOL, span)
    half = len(tests) // 2
    join = both if op == "and" else either
    return join(combine(op, tests[:half], span), combine(op, tests[half:], span), span)


def negate(condition: Expression) -> Expression:
    match condition:
        case ir.Apply("invert", (inner,)):
            return inner
        case ir.Apply(op, (left, right)) if op in _OPPOSITES and left.type.is_integer:
            return apply(_OPPOSITES[op], left, right, span=condition.span)
    return apply("invert", condition, span=condition.span)


def is_constant(expression: Expression, value: Number) -> bool:
    return isinstance(expression, Const) and expression.value == value


def as_logic(expression: Expression) -> tuple[str, Expression, Expression] | None:
    """("and", a, b) or ("or", a, b) if the expression is a choice that means that."""
    if isinstance(expression, ir.Choice) and expression.type is Type.BOOL:
        if is_constant(expression.otherwise, False):
            return "and", expression.condition, expression.then
        if is_constant(expression.then, True):
            return "or", expression.condition, expression.otherwise
    return None


def does_not_fit(type: Type) -> tuple[str, str]:
    wider = "f64" if type.bits == 64 else "i64"
    return (
        f"a Python int here does not fit in {type}, the type that it meets",
        f"Cast the {type} value with {wider}(...), or write {type}(...) to let the int wrap.",
    )


def may_fault(node: ir.Node) -> TypeGuard[ir.Apply | ir.Cast]:
    return isinstance(node, ir.Apply | ir.Cast) and node.overflow is ir.Overflow.FAULT


def overflow_fault(node: ir.Apply | ir.Cast) -> ir.Fault:
    """The fault of a Python int that overflows, which is the same on every back end."""
    if isinstance(node, ir.Apply):
        message = "a Python int here does not fit in 64 bits"
        hint = (
            "For a hash, which is meant to wrap, start from a type such as u32(i) or u64(i).\n"
            "For a large quantity, use a float."
        )
    elif node.value.type.is_float:
        message, hint = NO_INTEGER
    else:
        message, hint = does_not_fit(node.type)
    return ir.Fault(message, hint, span=node.span)
