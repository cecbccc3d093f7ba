"""Turns values into IR expressions of a wanted type."""

from __future__ import annotations

from collections.abc import Sequence

from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.frontend.alternatives import picked
from playground.compiler.frontend.classes import dataclass_option, refuse_methods
from playground.compiler.frontend.context import Context
from playground.compiler.frontend.demand import relaxed
from playground.compiler.frontend.numba_types import firm
from playground.compiler.frontend.promotion import kind_of
from playground.compiler.frontend.python_numbers import host_value, require_fit
from playground.compiler.frontend.signature import ScalarKind
from playground.compiler.frontend.values import (
    Alternatives,
    AxesError,
    Formatted,
    Method,
    Range,
    Scalar,
    Static,
    Struct,
    Traits,
    Value,
    Vector,
    View,
    Weak,
    constant_of,
    describe,
    is_scalar,
)
from playground.compiler.ir import build
from playground.compiler.ir import nodes as ir
from playground.compiler.ir.overflow import does_not_fit
from playground.compiler.ir.types import Type
from playground.compiler.language import Coordinates

_FROM_HOST = (Type.U32, Type.I64, Type.U64)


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


def convert(scalar: Scalar, type: Type, span: Span) -> ir.Expression:
    """An explicit cast. It wraps, which `demand` sees from the cast's node, if there is one."""
    if isinstance(scalar, int | float):
        return build.const(scalar, type, span)
    if not isinstance(scalar, Weak):
        return build.cast(scalar, type)
    value = scalar.retype(type)
    return relaxed(value, exact=False) if type is Type.I64 else value


def adopt(context: Context, scalar: Scalar, type: Type, span: Span) -> ir.Expression:
    """An implicit cast. As in NumPy, a Python int must fit the integer type that it meets."""
    if context.numba and type.is_integer and type.bits == 64:
        return _with_its_sign(context, scalar, type, span)
    if context.numba or not type.is_integer or isinstance(scalar, ir.Node):
        return convert(scalar, type, span)
    if isinstance(scalar, Weak):
        return build.cast(_exactly(scalar.natural, type), type, ir.Overflow.FAULT)
    if isinstance(scalar, int) and not type.holds(scalar):
        raise CompileError(
            f"{scalar} does not fit in {type}, the type that it meets here",
            span,
            "Use a type that holds it, such as i64(...) or f64(...), or cast it to let it wrap.",
        )
    return convert(scalar, type, span)


def _exactly(integer: ir.Expression, type: Type) -> ir.Expression:
    """`1 << k` is worked out in the u64 that it meets, which holds the top bit too."""
    match integer, type:
        case ir.Apply("shift_left", (ir.Const(value), _) as operands, Type.I64), Type.U64 if (
            value > 0
        ):
            unsigned = (build.cast(operand, type) for operand in operands)
            return build.apply(
                "shift_left", *unsigned, span=integer.span, overflow=integer.overflow
            )
    return integer


def _with_its_sign(context: Context, scalar: Scalar, type: Type, span: Span) -> ir.Expression:
    """Where a uint64 and a signed integer share a variable, which Numba would make a float64."""
    source = kind_of(scalar, context.default_float).type
    if source is Type.U64 if type.is_signed else source.is_signed:
        scalar = context.reusable(scalar)
        signed = convert(scalar, Type.I64, span)
        context.fault_if(
            build.apply("less", signed, context.index(0, span), span=span),
            f"uint64 and int64 meet here as {type.dtype}, which does not hold this value",
            "Cast them all to one of the two, with uint64(...) or int64(...).",
            span,
        )
    return convert(scalar, type, span)


def adopt_chosen(context: Context, scalar: Scalar, type: Type, span: Span) -> ir.Expression:
    """`adopt`, for a type that the user chose.

    The host works out an expression of arguments such as `(1 << n) - 1`, whose steps may be longer
    than its value.
    """
    formula = scalar.formula if isinstance(scalar, Weak) and type in _FROM_HOST else None
    if not formula or isinstance(natural(context, scalar, span), ir.Parameter):
        return adopt(context, scalar, type, span)
    require_fit(context, formula, type, does_not_fit(type), span)
    return host_value(context, formula, type, span)


def meeting_kind(context: Context, scalars: Sequence[Scalar], span: Span) -> ScalarKind:
    kinds = (kind_of(scalar, context.default_float) for scalar in scalars)
    return context.webs.common_kind(kinds, span)


def natural(context: Context, scalar: Scalar, span: Span) -> ir.Expression:
    """The scalar in the type that it has when it meets nothing."""
    if isinstance(scalar, Weak):
        return scalar.natural
    kind = kind_of(scalar, context.default_float)
    return adopt(context, scalar, firm(kind) if context.numba else kind.type, span)


def truth(value: Value, span: Span) -> ir.Expression:
    if isinstance(value, Static) and not callable(value.thing):
        if value.thing is None or isinstance(value.thing, str):
            return build.const(bool(value.thing), Type.BOOL, span)
    elif isinstance(value, tuple) and not isinstance(value, Vector | Method):
        refuse_methods(value, span, "bool", "len")
        is_object = dataclass_option(value, "eq") is not None
        return build.const(is_object or bool(value), Type.BOOL, span)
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
    return saturate(context, as_integer(context, value, "an index", span), Type.I64, span)


def saturate(context: Context, integer: Scalar, type: Type, span: Span) -> ir.Expression:
    """A cast that stops at the ends of the type, so that no index wraps into its array."""
    if isinstance(integer, int):
        return build.const(max(type.lowest, min(type.highest, integer)), type, span)
    value = natural(context, integer, span)
    for op, end in (("minimum", type.highest), ("maximum", type.lowest)):
        if not type.includes(value.type) and value.type.holds(end):
            value = build.apply(op, value, build.const(end, value.type, span), span=span)
    return build.cast(value, type)


def as_element(context: Context, value: Value, type: Type, span: Span) -> ir.Expression:
    """The value as a store into an array of this type narrows it."""
    scalar = as_scalar(value, span)
    source = kind_of(scalar, context.default_float)
    if not (type.is_integer and source.type.is_integer):
        return convert(scalar, type, span)
    if isinstance(scalar, int):
        return convert(scalar, type, span) if context.numba else adopt(context, scalar, type, span)
    if isinstance(scalar, Weak) and scalar.formula and type.bits == 64:
        return adopt_chosen(context, scalar, type, span)
    integer = natural(context, scalar, span)
    if source.weak and isinstance(integer, ir.Cast) and integer.value.type.is_float:
        # Stored at once, `int(x)` saturates as `x` does.
        saturated = Type.I64 if type is Type.U32 else type.widened
        integer = build.cast(integer.value, saturated, ir.Overflow.WARN)
    # Unsigned types are for wrapping, but a Python int never wraps unseen.
    is_pythons = source.weak and Traits.WRAPS not in source.traits
    overflow = ir.Overflow.WARN if type.is_signed or is_pythons else ir.Overflow.WRAP
    return build.cast(_exactly(integer, type) if source.weak else integer, type, overflow)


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
