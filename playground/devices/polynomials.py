"""Polynomials that stand in for float functions on small intervals."""

from __future__ import annotations

import math
from collections.abc import Callable
from decimal import Context, Decimal, localcontext
from fractions import Fraction
from functools import cache
from itertools import count

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

# A function, the interval on which it is matched, and the degree. Where the variable is z, it is
# the square of the argument.
_FITS: dict[str, tuple[Callable[[float], float], float, float, int]] = {
    "exp": (lambda r: (math.expm1(r) - r) / r**2, -0.3466, 0.3467, 4),
    "log": (lambda z: 2 * (math.atanh(z**0.5) / z**0.5 - 1) / z, 0.0, 0.0295, 2),
    "sin": (lambda z: (math.sin(z**0.5) / z**0.5 - 1) / z, 0.0, 0.617, 2),
    "cos": (lambda z: (math.cos(z**0.5) - 1) / z, 0.0, 0.617, 3),
    "atan": (lambda z: (math.atan(z**0.5) / z**0.5 - 1) / z, 0.0, 1.0, 8),
    "sinh": (lambda z: (math.sinh(z**0.5) / z**0.5 - 1) / z, 0.0, 1.0, 3),
    "tanh": (lambda z: (math.tanh(z**0.5) / z**0.5 - 1) / z, 0.0, 0.391, 4),
    "erf": (lambda z: math.erf(z**0.5) / z**0.5 - 1, 0.0, 1.0, 6),
    "erfc": (lambda t: math.log(math.erfc(t + 1)), 0.0, 3.0, 9),
}


@cache
def coefficients(name: str) -> list[float]:
    """Lowest power first."""
    function, low, high, degree = _FITS[name]
    fit = Chebyshev.interpolate(np.vectorize(function), degree, domain=[low, high])
    return [float(c) for c in fit.convert(kind=Polynomial).coef]


def _series(x: Decimal, divisor: Callable[[int], int]) -> Decimal:
    """The sum of x^n / divisor(n), from n = 0."""
    total, power = Decimal(0), Decimal(1)
    for n in count():
        if total == (total := total + power / divisor(n)):
            break
        power *= x
    return total


def _sine(z: Decimal) -> Decimal:
    return -_series(-z, lambda n: math.factorial(2 * n + 3))


def _cosine(z: Decimal) -> Decimal:
    return -_series(-z, lambda n: math.factorial(2 * n + 2))


def _tangent(z: Decimal) -> Decimal:
    return (_sine(z) - _cosine(z)) / (1 + z * _cosine(z))


def _arctangent(z: Decimal) -> Decimal:
    return -_series(-z, lambda n: 2 * n + 3)


def _erf_over_x(z: Decimal) -> Decimal:
    pi = Decimal(12).sqrt() * (1 + _arctangent(1 / Decimal(3)) / 3)  # 6 atan(1 / sqrt(3))
    return 2 / pi.sqrt() * _series(-z, lambda n: math.factorial(n) * (2 * n + 1))


def _scaled_erfc(t: Decimal) -> Decimal:
    x = 3 * (1 + t) / (1 - t)
    return (1 - x * _erf_over_x(x * x)) * (x * x).exp()


# The same for float64, where z is again the square of x. The variable, the coefficients and the
# partial sums of Horner's rule all lie between -1 and 1, so that fixed point can hold them.
FLOAT64_FITS: dict[str, tuple[Callable[[Decimal], Decimal], float, float, int]] = {
    # (exp(x) - 1 - x) / x^2
    "exp": (lambda x: _series(x, lambda n: math.factorial(n + 2)), -0.348, 0.349, 10),
    # (2 atanh(x / 2) / x - 1) / z
    "log": (lambda z: -_arctangent(-z / 4) / 4, 0.0, 0.0065, 4),
    # (f(x) / x - 1) / z, but (cos(x) - 1) / z
    "sin": (_sine, 0.0, 0.617, 6),
    "cos": (_cosine, 0.0, 0.617, 6),
    "tan": (_tangent, 0.0, 0.617, 14),
    "tanh": (lambda z: -_tangent(-z), 0.0, 0.391, 11),
    "atan": (_arctangent, 0.0, 0.25, 12),
    # erf(x) / x - 1
    "erf": (lambda z: _erf_over_x(z) - 1, 0.0, 1.0, 12),
    # erfc(x) exp(z), of t = (x - 3) / (x + 3)
    "erfc": (_scaled_erfc, -0.5, 0.334, 15),
}


@cache
def float64_coefficients(name: str) -> list[Fraction]:
    """Lowest power first. It interpolates at Chebyshev's nodes, by divided differences."""
    function, low, high, degree = FLOAT64_FITS[name]
    angles = (math.pi * (n + 0.5) / (degree + 1) for n in range(degree + 1))
    # Rounded, the nodes do not depend on the last bits of this machine's cosine.
    nodes = [Decimal(f"{low + (high - low) * (1 + math.cos(a)) / 2:.6e}") for a in angles]
    with localcontext(Context(prec=80)):
        table = [function(node) for node in nodes]
        for order in range(1, degree + 1):
            for n in range(degree, order - 1, -1):
                table[n] = (table[n] - table[n - 1]) / (nodes[n] - nodes[n - order])
        for first in reversed(range(degree)):  # from Newton's form to powers of the variable
            for n in range(first, degree):
                table[n] -= nodes[first] * table[n + 1]
    return [Fraction(coefficient) for coefficient in table]
