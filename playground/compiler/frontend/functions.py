"""The language's functions that are more than one op."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module

import numpy as np

from playground.compiler.frontend import (
    algebra,
    closures,
    collectives,
    complexes,
    conversions,
    iterators,
    ordering,
    random,
    reductions,
    selections,
    structs,
    vectors,
)
from playground.compiler.frontend.conversions import Site
from playground.compiler.frontend.memory import allocate
from playground.compiler.frontend.printing import print_values
from playground.compiler.frontend.subscripts import shape_of
from playground.compiler.frontend.values import (
    NONE,
    AxesError,
    Complex,
    Range,
    Slice,
    Static,
    Value,
    describe,
    has_items,
    is_array,
)
from playground.compiler.ir import Type, build, nodes as ir
from playground.compiler.language import cuda_maths, formulas, special
from playground.compiler.lowering.arithmetic import round_to_integer
from playground.compiler.lowering.scalars import Traits, Weak, constant_of, convert


def _index(call: Site) -> Value:
    call.context.uses_index = True
    axes = range(call.context.index_rank)
    parts = tuple(call.context.coordinate(ir.Quantity.INDEX, axis, call.span) for axis in axes)
    return parts[0] if len(parts) == 1 else parts


def _barrier(for_subgroup: bool, call: Site) -> Value:
    call.context.barrier(call.span, for_subgroup=for_subgroup)
    return NONE


def _bitcast(call: Site, value: Value, dtype: Value) -> Value:
    scalar, type = conversions.as_scalar(value, call.span), call.dtype(dtype)
    if isinstance(scalar, int | Weak) and call.type_of(scalar).is_integer and type.bits == 32:
        # A Python int has no size of its own, so it gives its low bits.
        scalar = convert(scalar, Type.I32, call.span)
    source = call.context.natural(scalar, call.span)
    if source.type.bits != type.bits or Type.BOOL in (source.type, type):
        raise call.error(
            f"bitcast() needs numbers of one size, not {source.type} and {type}",
            f"To convert the value rather than its bits, write {type}(v).",
        )
    return build.bitcast(source, type, call.span)


def _clamp(call: Site, x: Value, low: Value, high: Value) -> Value:
    x = x if low == NONE else call.operate("maximum", x, low)
    return x if high == NONE else call.operate("minimum", x, high)


def _where(call: Site, condition: Value, a: Value, b: Value) -> Value:
    test = conversions.truth(condition, call.span)
    arms = (arm if isinstance(arm, Complex) else call.scalars([arm])[0] for arm in (a, b))
    first, second = map(call.context.hold_loads, arms)
    return conversions.choose(call.context, test, lambda: first, lambda: second, call.node)


def _slice(call: Site, first: Value, /, *rest: Value) -> Value:
    if len(rest) > 2:
        raise call.error("slice() takes a start, a stop and a step at most")
    bounds = (first, *rest, NONE)[:3] if rest else (NONE, first, NONE)
    return Slice(map(call.context.hold_loads, bounds))


def _len(call: Site, value: Value, /) -> Value:
    if isinstance(value, Range):
        return call.operate("maximum", iterators.length_of(call, value), 0)
    if isinstance(value, Static) and isinstance(value.thing, str):
        return len(value.thing)
    if has_items(value):
        conversions.refuse_methods(value, call.span, "len")
        return len(value)
    if is_array(value):
        return call.context.python_int(shape_of(value, call.span)[0])
    raise AxesError(f"{describe(value)} has no length", call.span)


def _int(call: Site, value: Value, /) -> Value:
    if isinstance(value, int | float) and abs(value) < 2**63:
        return int(value)
    if call.context.dialect.weak_numbers:
        return _whole("trunc", call, value)
    type = call.type_of(value)
    return convert(
        conversions.as_scalar(value, call.span), type if type.is_integer else Type.I64, call.span
    )


def _float(call: Site, value: Value, /) -> Value:
    if isinstance(value, Static) and isinstance(value.thing, str):
        try:
            return float(value.thing)
        except ValueError:
            raise call.error(f"{value.thing!r} is not a number") from None
    if isinstance(value, int | float):
        return float(value)
    context, type = call.context, call.type_of(value)
    weak = context.dialect.weak_numbers
    if type.is_float and (type.bits >= context.default_float.bits or not weak):
        return value
    is_data = type.is_integer and type.bits >= 32 and constant_of(value) is None
    if is_data and isinstance(value, ir.Node) and weak:
        single = build.cast(value, context.default_float)
        return Weak(single, Traits.WIDE | Traits.DOUBLE, partial(build.cast, value))
    return convert(conversions.as_scalar(value, call.span), context.default_float, call.span)


def _whole(op: str, call: Site, x: Value, /) -> Value:
    return round_to_integer(call.context, op, conversions.as_scalar(x, call.span), call.span)


def _round(call: Site, x: Value, /, ndigits: Value = NONE) -> Value:
    if ndigits == NONE:
        return _whole("rint", call, x)
    if not call.type_of(x).is_float:
        raise call.error("round(x, n) takes a float", "Convert it with float(...).")
    if call.context.dialect.numba_library:
        conversions.as_integer(call.context, ndigits, "n", call.span)
        return call.library(cuda_maths.round_to_digits, x, ndigits)
    if constant_of(conversions.as_integer(call.context, ndigits, "n", call.span)) is None:
        return call.library(
            formulas.round_to_digits, call.context.natural(call.scalars([x])[0], call.span), ndigits
        )
    digits = conversions.compile_time_integer(ndigits, "the number of digits", call.span)
    if abs(digits) > 30:
        raise call.error("round(x, n) takes n from -30 to 30")
    there, back = ("multiply", "divide") if digits >= 0 else ("divide", "multiply")
    scale = 10.0 ** abs(digits)
    return call.operate(back, call.operate("rint", call.operate(there, x, scale)), scale)


def _numpy_round(call: Site, a: Value, /, decimals: Value = 0) -> Value:
    if constant_of(decimals) == 0:
        return call.operate("rint", a)
    return _round(call, a, decimals)


def _numpy_clip(
    call: Site, a: Value, /, a_min: Value = NONE, a_max: Value = NONE, **named: Value
) -> Value:
    if named.keys() - {"min", "max"}:
        raise call.error(f"{call.title} takes an array and its two limits, and no other option")
    return _clamp(call, a, named.get("min", a_min), named.get("max", a_max))


def _divmod(call: Site, a: Value, b: Value, /) -> Value:
    left, right = map(call.context.reusable, call.scalars([a, b]))
    return call.operate("floor_divide", left, right), call.operate("modulo", left, right)


def _log(call: Site, x: Value, base: Value = NONE, /) -> Value:
    operate = partial(complexes.operate, call)
    logarithm = operate("log", x)
    return logarithm if base == NONE else operate("divide", logarithm, operate("log", base))


def _ord(call: Site, character: Value, /) -> Value:
    text = getattr(character, "thing", None)
    if not isinstance(text, str) or len(text) != 1:
        raise call.error("ord() takes one character, which is known at compile time")
    return ord(text)


def _special(function: Callable[..., object], call: Site, x: Value, /) -> Value:
    """A function of floats that is written in the language."""
    number = call.scalars([x])[0]
    if isinstance(number, int | float) and call.context.dialect.weak_numbers:
        with suppress(ValueError, OverflowError):
            return float(getattr(math, function.__name__)(number))
    own = call.type_of(number)
    type = own if own.is_float else call.context.default_float
    result = call.library(function, convert(number, type.widened, call.span))
    return convert(call.scalars([result])[0], type, call.span)


def _type_info(kind: str, call: Site, dtype: Value, /) -> Value:
    type = call.dtype(dtype)
    if not (type.is_float if kind == "finfo" else type.is_integer):
        raise call.error(f"np.{kind} does not describe {type}")
    described = type.dtype
    library = import_module("ml_dtypes") if type is Type.BF16 else np
    return Static(getattr(library, kind)(described), f"np.{kind}({type})")


# These take numbers, and so vectors too.
ON_NUMBERS: dict[str, Callable[..., Value]] = {
    "bitcast": _bitcast,
    "clamp": _clamp,
    "where": _where,
    "int": _int,
    "float": _float,
    "bool": lambda call, x, /: conversions.truth(x, call.span),
    "round": _round,
    "numpy_round": _numpy_round,
    "numpy_clip": _numpy_clip,
    "whole_floor": partial(_whole, "floor"),
    "whole_ceil": partial(_whole, "ceil"),
    "whole_trunc": partial(_whole, "trunc"),
    "log": _log,
    "float_pow": lambda call, x, y, /: call.operate("pow", _float(call, x), y),
    **random.ON_NUMBERS,
    **complexes.ON_NUMBERS,
    **{function.__name__: partial(_special, function) for function in special.FUNCTIONS},
    "square": lambda call, x, /: complexes.operate(call, "pow", x, 2),
    "radians": lambda call, x, /: call.operate("multiply", x, math.pi / 180),
    "degrees": lambda call, x, /: call.operate("multiply", x, 180 / math.pi),
}
FUNCTIONS: dict[str, Callable[..., Value]] = {
    **collectives.FUNCTIONS,
    **structs.FUNCTIONS,
    **vectors.FUNCTIONS,
    **algebra.FUNCTIONS,
    **iterators.FUNCTIONS,
    **ordering.FUNCTIONS,
    **reductions.FUNCTIONS,
    **selections.FUNCTIONS,
    **random.FUNCTIONS,
    "print": print_values,
    "index": _index,
    "shared": partial(allocate, ir.Space.SHARED),
    "local": partial(allocate, ir.Space.LOCAL),
    "barrier": partial(_barrier, False),
    "warp_barrier": partial(_barrier, True),
    "len": _len,
    "slice": _slice,
    "divmod": _divmod,
    "ord": _ord,
    "keep": closures.keep,
    "finfo": partial(_type_info, "finfo"),
    "iinfo": partial(_type_info, "iinfo"),
}
