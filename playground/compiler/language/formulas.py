"""NumPy's functions that the kernel language lacks, written in it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np


def power(x: Any, exponent: Any) -> Any:
    """For an exponent that all threads share. Like NumPy, it spares the usual ones a logarithm."""
    if exponent == 2:
        return x * x
    if exponent == 0.5:
        return np.sqrt(x)
    if exponent == 1:
        return x
    if exponent == -1:
        return 1 / x
    return x**exponent


def integer_fmod(a: Any, b: Any) -> Any:
    rest = a % b
    return rest - b if rest != 0 and (a < 0) != (b < 0) else rest


def integer_reciprocal(x: Any) -> Any:
    return x if x == 1 or (x + 1 == 0 and x < 0) else 0


def fmin(a: Any, b: Any) -> Any:
    return a if np.isnan(b) or a < b else b


def fmax(a: Any, b: Any) -> Any:
    return a if np.isnan(b) or a > b else b


def asinh(x: Any) -> Any:
    size = abs(x)
    near = np.log1p(size + size * size / (1 + np.sqrt(1 + size * size)))
    return np.copysign(near if size < 1e9 else np.log(size) + math.log(2), x)


def acosh(x: Any) -> Any:
    above = x - 1
    near = np.log1p(above + np.sqrt(above * (x + 1)))
    return math.nan if x < 1 else near if x < 1e9 else np.log(x) + math.log(2)


def atanh(x: Any) -> Any:
    size = abs(x)
    return np.copysign(np.log1p(2 * size / (1 - size)) / 2, x) if size <= 1 else math.nan


def cbrt(x: Any) -> Any:
    if x == 0 or not np.isfinite(x):
        return x
    root = np.copysign(np.exp2(np.log2(abs(x)) / 3), x)
    return root + (x / (root * root) - root) / 3  # a step of Newton's method


def logaddexp(a: Any, b: Any) -> Any:
    # Equal infinities have no difference.
    return a + math.log(2) if a == b else max(a, b) + np.log1p(np.exp(-abs(a - b)))


def compare_mixed(signed: Any, unsigned: Any) -> Any:
    """-1, 0 or 1, for an i64 and a u64, which no type holds both of."""
    if signed < 0 or np.uint64(signed) < unsigned:
        return -1
    return 1 if np.uint64(signed) > unsigned else 0


def round_to_digits(x: Any, digits: Any) -> Any:
    """A number that is too large to scale has no such digits to lose."""
    scale = x.dtype(1)
    for _ in range(min(abs(int(digits)), 400)):
        scale *= x.dtype(10)
    if digits >= 0:
        return np.rint(x * scale) / scale if np.isfinite(x * scale) else x
    return np.rint(x / scale) * scale if np.isfinite(scale) else x - x
