"""Turns values into IR expressions of a wanted type."""

from __future__ import annotations

from collections.abc import Sequence

from playground.diagnostics import CompileError, Span
from playground.frontend.context import Context
from playground.frontend.promotion import common_kind, kind_of
from playground.frontend.signature import ScalarKind
from playground.frontend.values import (
    AxesError,
    Range,
    Scalar,
    Static,
    Value,
    View,
    Weak,
    constant_of,
    describe,
    is_scalar,
)
from playground.ir import build
from playground.ir import nodes as ir
from playground.ir.types import Type
from playground.language import Coordinates


def as_scalar(value: Value, span: Span) -> Scalar:
    if is_scalar(value):
        return value
    hint = ""
    match value:
        case View(array, indices) if value.rank == 0:
            return ir.Load(array, indices, span=span)
        case View(array):
            axes = ", ".join("ijklmnpq"[: array.rank])
            hint = f"A thread works on single elements. Index every axis: {array.name}[{axes}]."
        case tuple():
            hint = "Unpack it first, as in i, j = index(), or take one item with [0]."
        case Static(Coordinates() as coordinates):
            raise CompileError(f"{coordinates} has three parts", span, f"Write {coordinates}.x.")
        case Static(None):
            hint = "If this calls a helper, the helper needs a return statement."
        case Static(thing) if callable(thing):
            hint = "To call it, add parentheses."
        case Static(complex()):
            hint = "Keep the real and imaginary parts in two variables."
    error = AxesError if isinstance(value, View | tuple) else CompileError
    raise error(f"a number is needed here, not {describe(value)}", span, hint)


def convert(scalar: Scalar, type: Type, span: Span) -> ir.Expression:
    """An explicit cast."""
    if isinstance(scalar, int | float):
        return build.const(scalar, type, span)
    return scalar.retype(type) if isinstance(scalar, Weak) else build.cast(scalar, type)


def adopt(context: Context, scalar: Scalar, type: Type, span: Span) -> ir.Expression:
    """An implicit cast. As in NumPy, a Python int must fit the integer type that it meets."""
    if isinstance(scalar, int) and type.is_integer and not type.holds(scalar):
        raise CompileError(
            f"{scalar} does not fit in {type}, the type that it meets here",
            span,
            "Use a type that holds it, such as i64(...) or f64(...), or cast it to let it wrap.",
        )
    if isinstance(scalar, Weak) and type.is_signed and scalar.natural.type.is_unsigned:
        message = f"a Python int here is too large for {type}, the type that it meets"
        raise CompileError(message, span, "Cast the other value with u64(...) or f64(...).")
    if isinstance(scalar, Weak) and type.is_unsigned and scalar.natural.type.is_signed:
        natural = scalar.retype(Type.I64) if scalar.formula else scalar.natural
        outside = build.apply("less", natural, build.const(0, natural.type, span), span=span)
        if natural.type.bits > type.bits:
            highest = build.const(type.highest, natural.type, span)
            outside = build.either(
                outside, build.apply("greater", natural, highest, span=span), span
            )
        context.fault_if(
            outside,
            f"a Python int here does not fit in {type}, the type that it meets",
            f"Cast the {type} value with i64(...), or write {type}(...) to let the int wrap.",
            span,
        )
    return convert(scalar, type, span)


def meeting_kind(context: Context, scalars: Sequence[Scalar], span: Span) -> ScalarKind:
    kinds = (kind_of(scalar, context.default_float) for scalar in scalars)
    return common_kind(kinds, context.default_float, span)


def natural(context: Context, scalar: Scalar, span: Span) -> ir.Expression:
    """The scalar in the type that it has when it meets nothing."""
    if isinstance(scalar, Weak):
        return scalar.natural
    return adopt(context, scalar, kind_of(scalar, context.default_float).type, span)


def truth(value: Value, span: Span) -> ir.Expression:
    if isinstance(value, Static) and not callable(value.thing):
        if value.thing is None or isinstance(value.thing, str):
            return build.const(bool(value.thing), Type.BOOL, span)
    elif isinstance(value, tuple):
        return build.const(bool(value), Type.BOOL, span)
    return convert(as_scalar(value, span), Type.BOOL, span)


def as_integer(context: Context, value: Value, role: str, span: Span) -> Scalar:
    scalar = as_scalar(value, span)
    type = kind_of(scalar, context.default_float).type
    if not type.is_integer:
        raise CompileError(
            f"{role} must be an integer, not {'a bool' if type is Type.BOOL else 'a float'}",
            span,
            "Convert it with int(...)."
            + (" Note that / always gives a float; // divides integers." if type.is_float else ""),
        )
    return scalar


def as_index(context: Context, value: Value, span: Span) -> ir.Expression:
    """An i32. A wider index saturates, so that it cannot wrap back into the array."""
    scalar = as_integer(context, value, "an index", span)
    if isinstance(scalar, int):
        return build.const(max(Type.I32.lowest, min(Type.I32.highest, scalar)), Type.I32, span)
    index = natural(context, scalar, span)
    for op, end in (("minimum", Type.I32.highest), ("maximum", Type.I32.lowest)):
        if not Type.I32.includes(index.type) and index.type.holds(end):
            index = build.apply(op, index, build.const(end, index.type, span), span=span)
    return build.cast(index, Type.I32)


def compile_time_integer(value: Value, role: str, span: Span) -> int:
    number = constant_of(value)
    if isinstance(number, int) and not isinstance(number, bool):
        return number
    if number is not None or not is_scalar(value):
        raise CompileError(f"{role} must be an integer, not {describe(value)}", span)
    raise CompileError(
        f"{role} must be known at compile time",
        span,
        "Use a number, a global constant, or a parameter marked as in n: Comptime[int].\n"
        "Shapes, block_dim and plain parameters are known only at launch.",
    )


def compile_time_range(value: Range, span: Span) -> range:
    start, stop, step = (compile_time_integer(b, "an unrolled range", span) for b in value.bounds)
    return range(start, stop, step)
