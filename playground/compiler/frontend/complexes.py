"""Complex numbers, as pairs of floats. `language/complex_maths.py` has their longer functions."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numpy as np

from playground.compiler.frontend import values
from playground.compiler.frontend.conversions import Site, as_scalar, choose, truth
from playground.compiler.frontend.subscripts import element_of
from playground.compiler.frontend.values import Complex, Value
from playground.compiler.ir import Type, build, nodes as ir
from playground.compiler.language import complex_maths
from playground.compiler.lowering.arithmetic import promoted
from playground.compiler.lowering.scalars import (
    Scalar,
    ScalarKind,
    constant_of,
    convert,
    run_time_part,
)

_MOST_UNROLLED_POWER = 64
_SQUARABLE = 1e-15, 1e15  # magnitudes whose squares even float32 holds well


def make(call: Site, real: Value, imag: Value) -> Complex:
    context, parts = call.context, call.scalars([real, imag])
    kind = context.common_kind(parts, call.span)
    if not kind.type.is_float:
        kind = ScalarKind(context.default_float, kind.weak)
    kind = ScalarKind(kind.type.widened, kind.weak, kind.traits)
    return Complex(promoted(context, part, kind, call.span) for part in parts)


def as_complex(call: Site, value: Value) -> Complex:
    value = element_of(value, call.span)
    return value if isinstance(value, Complex) else make(call, value, 0.0)


def cast_to(dtype: np.dtype[Any], call: Site, value: Value, imag: Value = values.NONE, /) -> Value:
    number = as_complex(call, value) if imag == values.NONE else make(call, value, imag)
    type = Type(f"f{4 * dtype.itemsize}")
    return Complex(convert(part, type, call.span) for part in number.parts)


def operate(call: Site, op: str, *operands: Value) -> Value:
    """An op of the table, on real or complex numbers."""
    operands = tuple(element_of(operand, call.span) for operand in operands)
    if not any(isinstance(operand, Complex) for operand in operands):
        return call.operate(op, *operands)
    if op in _ON_PARTS:
        reused = op in ("multiply", "divide", "pow")
        held = values.map_leaves(operands, call.context.reusable) if reused else operands
        return _ON_PARTS[op](call, *cast(tuple[Value, ...], held))
    if function := complex_maths.FUNCTIONS.get(op):
        return _in_library(call, function, *operands)
    raise call.error(
        f"{op.replace('_', ' ')} is not defined for complex numbers here",
        "They have no order. Use .real, .imag or abs(...).",
    )


def _in_library(call: Site, function: object, *operands: Value) -> Value:
    """Its literals must not widen the result, as they would in Numba's dialect."""
    numbers = [as_complex(call, operand) for operand in operands]
    kind = call.context.common_kind(values.leaves(tuple(numbers)), call.span)
    result = call.library(function, *numbers)
    return (
        result
        if kind.weak
        else values.map_leaves(result, lambda n: convert(n, kind.type, call.span))
    )


def _add(op: str, call: Site, a: Value, b: Value) -> Value:
    if not isinstance(b, Complex):
        real, imag = as_complex(call, a)
        return make(call, call.operate(op, real, b), imag)
    if not isinstance(a, Complex) and op == "add":
        return _add(op, call, b, a)
    pairs = zip(as_complex(call, a), b, strict=True)
    return make(call, *(call.operate(op, *pair) for pair in pairs))


def _multiply(call: Site, a: Value, b: Value) -> Value:
    times = partial(call.operate, "multiply")
    if not (isinstance(a, Complex) and isinstance(b, Complex)):
        number, factor = (a, b) if isinstance(a, Complex) else (cast(Complex, b), a)
        return make(call, *(times(part, factor) for part in number))
    real = call.operate("subtract", times(a[0], b[0]), times(a[1], b[1]))
    if [*map(_expression, a)] == [*map(_expression, b)]:
        return make(call, real, times(times(a[0], 2), a[1]))
    return make(call, real, call.operate("add", times(a[0], b[1]), times(a[1], b[0])))


def _expression(part: Value) -> object:
    return run_time_part(cast(Scalar, part)) or part


def _divide(call: Site, a: Value, b: Value) -> Value:
    if isinstance(b, Complex):
        return _in_library(call, complex_maths.divide, a, b)
    return make(call, *(call.operate("divide", part, b) for part in as_complex(call, a)))


def _power(call: Site, base: Value, exponent: Value) -> Value:
    count = constant_of(exponent)
    if count is not None and 0 < abs(count) <= _MOST_UNROLLED_POWER and count == int(count):
        result = base
        for bit in f"{abs(int(count)):b}"[1:]:
            result = operate(
                call, "multiply", *[values.map_leaves(result, call.context.reusable)] * 2
            )
            result = operate(call, "multiply", result, base) if bit == "1" else result
        return result if count > 0 else operate(call, "divide", 1.0, result)
    if not isinstance(exponent, Complex) and not call.type_of(exponent).is_float:
        return call.library(complex_maths.whole_power, base, exponent)
    return _in_library(call, complex_maths.power, base, exponent)


def _magnitude(call: Site, z: Complex) -> Value:
    size = call.operate("hypot", *z)
    call.context.magnitudes.update(run_time_part(size))
    return size


def compared_magnitude(call: Site, op: str, size: Value, bound: Value) -> Value | None:
    """`abs(z) < 2` with no square root. None for any other comparison."""
    parts = run_time_part(size) if values.is_scalar(size) else ()
    limit = constant_of(bound) or 0
    is_magnitude = (
        parts and parts[0] in call.context.magnitudes and op.startswith(("less", "greater"))
    )
    if not (
        is_magnitude and isinstance(parts[0], ir.Apply) and _SQUARABLE[0] < limit < _SQUARABLE[1]
    ):
        return None
    span, type = call.span, parts[0].type
    # The magnitude rounds to the limit from half a step on either side.
    step = np.spacing(type.dtype.type(limit)) * (0.5 if op in ("less_equal", "greater") else -0.5)
    square = (type.convert(limit) + float(step)) ** 2
    held = [call.context.reusable(part) for part in parts[0].operands]
    squares = (build.apply("multiply", part, part, span=span) for part in held)
    result = build.apply(op, build.apply("add", *squares, span=span), square, span=span)
    # An infinite part makes the magnitude infinite, even if the other is NaN.
    for part in held if op.startswith("greater") else ():
        result = build.apply("or", result, build.apply("isinf", part, span=span), span=span)
    return result


def _test(op: str, word: str, call: Site, *operands: Value) -> Value:
    columns = zip(*(as_complex(call, operand) for operand in operands), strict=True)
    first, second = (truth(call.operate(op, *parts), call.span) for parts in columns)
    return build.apply(word, first, second, span=call.span)


_ON_PARTS: dict[str, Callable[..., Value]] = {
    "add": partial(_add, "add"),
    "subtract": partial(_add, "subtract"),
    "multiply": _multiply,
    "divide": _divide,
    "pow": _power,
    "negative": lambda call, z: Complex(call.operate("negative", part) for part in z),
    "abs": _magnitude,
    **{op: partial(_test, op, "and") for op in ("equal", "isfinite")},
    **{op: partial(_test, op, "or") for op in ("not_equal", "isnan", "isinf")},
}


def _complex(call: Site, real: Value = 0.0, imag: Value = 0.0) -> Value:
    if isinstance(real, Complex) or isinstance(imag, Complex):
        turned = as_complex(call, imag)
        return operate(call, "add", real, Complex((call.operate("negative", turned[1]), turned[0])))
    return make(call, real, imag)


def _conjugate(call: Site, z: Value, /) -> Value:
    if isinstance(z, Complex):
        return Complex((z[0], call.operate("negative", z[1])))
    return as_scalar(z, call.span)


def _in_complex(op: str, call: Site, z: Value, /) -> Value:
    return operate(call, op, as_complex(call, z))


def _angle(call: Site, z: Value, /, deg: Value = 0) -> Value:
    angle = call.operate("atan2", *as_complex(call, z)[::-1])
    degrees = partial(call.operate, "multiply", angle, 180 / math.pi)
    return choose(call.context, truth(deg, call.span), degrees, lambda: angle, call.node)


ON_NUMBERS: dict[str, Callable[..., Value]] = {
    "complex": _complex,
    "real": lambda call, z, /: z[0] if isinstance(z, Complex) else as_scalar(z, call.span),
    "imag": lambda call, z, /: as_complex(call, z)[1],
    "conjugate": _conjugate,
    "angle": _angle,
    "cmath_rect": lambda call, r, phi, /: call.library(complex_maths.rect, r, phi),
    "cmath_polar": lambda call, z, /: call.library(complex_maths.polar, as_complex(call, z)),
    **{
        f"cmath_{op}": partial(_in_complex, op)
        for op in (*complex_maths.FUNCTIONS, "isnan", "isinf", "isfinite")
    },
}
