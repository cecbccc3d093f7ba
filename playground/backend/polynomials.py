"""Polynomials that stand in for float32 functions on small intervals, on every back end."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache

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
