"""Functions of complex numbers, in the kernel language. They have NumPy's branch cuts."""

from __future__ import annotations

import math
from typing import Any

from playground.compiler.language import own


def divide(a: Any, b: Any) -> Any:
    """Smith's method, in which nothing overflows on the way."""
    if abs(b.real) < abs(b.imag):
        a, b = complex(a.imag, -a.real), complex(b.imag, -b.real)
    ratio = b.imag / b.real if b.real != 0 else b.real
    size = b.real + b.imag * ratio
    return complex((a.real + a.imag * ratio) / size, (a.imag - a.real * ratio) / size)


def rect(size: Any, angle: Any) -> Any:
    return complex(size * own.cos(angle), size * own.sin(angle) if angle != 0 else angle)


def polar(z: Any) -> Any:
    return abs(z), own.atan2(z.imag, z.real)


def exp(z: Any) -> Any:
    return rect(own.exp(z.real), z.imag)


def exp2(z: Any) -> Any:
    return rect(own.exp2(z.real), z.imag * math.log(2))


def log(z: Any) -> Any:
    return complex(own.log(abs(z)), own.atan2(z.imag, z.real))


def log2(z: Any) -> Any:
    return log(z) / math.log(2)


def log10(z: Any) -> Any:
    return log(z) / math.log(10)


def sqrt(z: Any) -> Any:
    larger = own.sqrt(abs(z.real) / 2 + abs(z) / 2)
    smaller = abs(z.imag) / (2 * larger) if larger != 0 else larger
    if own.isinf(z.imag):
        larger, smaller = abs(z.imag), abs(z.imag)
    if z.real < 0:
        larger, smaller = smaller, larger
    return complex(larger, own.copysign(smaller, z.imag))


def power(base: Any, exponent: Any) -> Any:
    if base == 0 and (exponent == 0 or exponent.real > 0):
        return base + (exponent == 0)
    return exp(exponent * log(base))


def whole_power(base: Any, exponent: Any) -> Any:
    result, left = 1.0, abs(int(exponent))
    for _ in range(left.bit_length()):
        if left & 1:
            result *= base
        base, left = base * base, left >> 1
    return result if exponent >= 0 else 1 / result


def sinh(z: Any) -> Any:
    return complex(own.sinh(z.real) * own.cos(z.imag), own.cosh(z.real) * own.sin(z.imag))


def cosh(z: Any) -> Any:
    return complex(own.cosh(z.real) * own.cos(z.imag), own.sinh(z.real) * own.sin(z.imag))


def tanh(z: Any) -> Any:
    """Kahan's form. Past 22, the real part has rounded to one."""
    if abs(z.real) > 22:
        rest = 2 * own.sin(2 * z.imag) * own.exp(-2 * abs(z.real))
        return complex(own.copysign(1.0, z.real), rest)
    slope, rise = own.tan(z.imag), own.sinh(z.real)
    secant = 1 + slope * slope
    size = 1 + secant * rise * rise
    return complex(secant * own.sqrt(1 + rise * rise) * rise / size, slope / size)


def sin(z: Any) -> Any:
    turned = sinh(complex(-z.imag, z.real))
    return complex(turned.imag, -turned.real)


def cos(z: Any) -> Any:
    return cosh(complex(-z.imag, z.real))


def tan(z: Any) -> Any:
    turned = tanh(complex(-z.imag, z.real))
    return complex(turned.imag, -turned.real)


def sign(z: Any) -> Any:
    return z / abs(z) if z != 0 else z


FUNCTIONS = {
    function.__name__: function
    for function in (exp, exp2, log, log2, log10, sqrt, sinh, cosh, tanh, sin, cos, tan, sign)
}
