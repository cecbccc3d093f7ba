"""Turns values into IR expressions of a wanted type."""

from __future__ import annotations

from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.frontend.alternatives import picked
from playground.compiler.frontend.classes import dataclass_option, refuse_methods
from playground.compiler.frontend.values import (
    Alternatives,
    AxesError,
    Formatted,
    Method,
    Range,
    Static,
    Struct,
    Value,
    Vector,
    View,
    describe,
    is_scalar,
)
from playground.compiler.ir import build
from playground.compiler.ir import nodes as ir
from playground.compiler.ir.types import Type
from playground.compiler.language import Coordinates
from playground.compiler.lowering.builder import Builder
from playground.compiler.lowering.scalars import Scalar, constant_of, convert


def as_scalar(value: Value, span: Span) -> Scalar:
    if is_scalar(value):
        return value
    hint = ""
    match value:
        case View(array, indices) if value.rank == 0:
            return ir.Load(array, indices, span=span)
        case Alternatives() if value.rank == 0:
            return picked(value, lambda view: ir.Load(view.array, view.indices, span=span), span)
        case View(array):
            axes = ", ".join("ijklmnpq"[: array.rank])
            hint = f"A thread works on single elements. Index every axis: {array.name}[{axes}]."
        case Vector():
            hint = "Take one item with [0], or fold them with sum(v), any(v) or all(v)."
            hint += "\nItem by item, write where(condition, a, b), and &, | and ~ for logic."
        case Method():
            hint = "To call it, add parentheses."
        case Struct() if value.names:
            hint = f"Take one of its fields, such as .{value.names[0]}."
        case Static(str()) | Formatted():
            hint = "Strings exist only at compile time, to compare or print. Use a number instead."
        case tuple():
            hint = "Unpack it first, as in i, j = index(), or take one item with [0]."
        case Static(Coordinates() as coordinates):
            raise CompileError(f"{coordinates} has three parts", span, f"Write {coordinates}.x.")
        case Static(None):
            hint = "If this calls a helper, the helper needs a return statement."
        case Static(thing) if callable(thing):
            hint = "To call it, add parentheses."
        case Static(complex()):
            hint = "Keep the real and imaginary parts in a NamedTuple, which may define + and *."
    error = AxesError if type(value) in (View, tuple) else CompileError
    raise error(f"a number is needed here, not {describe(value)}", span, hint)


def truth(value: Value, span: Span) -> ir.Expression:
    if isinstance(value, Static) and not callable(value.thing):
        if value.thing is None or isinstance(value.thing, str):
            return build.const(bool(value.thing), Type.BOOL, span)
    elif isinstance(value, tuple) and not isinstance(value, Vector | Method):
        refuse_methods(value, span, "bool", "len")
        is_object = dataclass_option(value, "eq") is not None
        return build.const(is_object or bool(value), Type.BOOL, span)
    return convert(as_scalar(value, span), Type.BOOL, span)


def as_integer(context: Builder, value: Value, role: str, span: Span) -> Scalar:
    return context.require_integer(as_scalar(value, span), role, span)


def as_index(context: Builder, value: Value, span: Span) -> ir.Expression:
    return context.as_index(as_scalar(value, span), span)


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
