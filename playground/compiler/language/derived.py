"""Functions of NumPy and `math` that can be written with the others, in the kernel language.

Each has the name and the parameters of the one that it stands for, or the first few of them.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from playground.compiler.language import formulas


def logical_and(x1: Any, x2: Any, /) -> Any:
    return bool(x1) and bool(x2)


def logical_or(x1: Any, x2: Any, /) -> Any:
    return bool(x1) or bool(x2)


def logical_xor(x1: Any, x2: Any, /) -> Any:
    return bool(x1) != bool(x2)


def logical_not(x: Any, /) -> Any:
    return not x


def cbrt(x: Any, /) -> Any:
    return formulas.cbrt(x / 1)


def sinc(x: Any) -> Any:
    angle = math.pi * x
    return np.sin(angle) / angle if x != 0 else angle + 1


def heaviside(x1: Any, x2: Any, /) -> Any:
    return x2 if x1 == 0 else (np.sign(x1) + 1) / 2


def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    return a == b or (np.isfinite(b) and abs(a - b) <= atol + rtol * abs(b))


def nan_to_num(x: Any, *, nan: Any = 0) -> Any:
    if x.dtype.kind != "f":
        return x
    most = np.finfo(x.dtype).max
    return x.dtype(nan) if x != x else min(max(x, -most), most)


def gcd(a: Any, b: Any, /) -> Any:
    a, b = abs(a) | 0, abs(b) | 0  # which refuses floats
    while b != 0:
        a, b = b, a % b
    return a


def factorial(n: Any, /) -> Any:
    assert n >= 0, "a negative number has no factorial"
    return math.prod(range(2, n + 1))


def comb(n: Any, k: Any, /) -> Any:
    assert n >= 0 and k >= 0, "comb takes no negative numbers"
    ways = int(k <= n)
    for j in range(min(k, n - k)):
        ways = ways * (int(n) - j) // (j + 1)
    return ways


def diff(a: Any) -> Any:
    assert a.ndim == 1, "in a kernel, np.diff takes one row"
    return a[1:] != a[:-1] if a.dtype.kind == "b" else a[1:] - a[:-1]


def flip(m: Any) -> Any:
    assert m.ndim <= 2, "in a kernel, np.flip takes one or two axes"
    return m[::-1] if m.ndim == 1 else m[::-1, ::-1]


def full_like(a: Any, fill_value: Any) -> Any:
    return np.full(a.shape, fill_value, a.dtype)


def ptp(a: Any) -> Any:
    return np.max(a) - np.min(a)


def average(a: Any, *, weights: Any = None) -> Any:
    if weights is None:
        return np.mean(a)
    assert np.array(a).shape == np.array(weights).shape, "the weights need the shape of the values"
    total = np.sum(weights)
    assert total != 0, "the weights add up to zero"
    return np.sum(np.multiply(a, weights)) / total


def nansum(a: Any) -> Any:
    return np.sum(np.where(np.isnan(a), 0, a))


def nanmean(a: Any) -> Any:
    return nansum(a) / np.count_nonzero(np.logical_not(np.isnan(a)))


def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    return np.all(np.isclose(a, b, rtol, atol))


def vdot(a: Any, b: Any, /) -> Any:
    return np.sum(np.conjugate(a) * b) if a.ndim > 1 else np.dot(np.conjugate(a), b)


def polyval(p: Any, x: Any) -> Any:
    total = 0
    for coefficient in p:
        total = total * x + coefficient
    return total


def trace(a: Any) -> Any:
    rows, columns = a.shape
    return sum(a[k, k] for k in range(min(rows, columns)))


def _eliminated(a: Any, b: Any) -> Any:
    """Gauss's method with partial pivoting: a's upper triangle, b to match, and the sign."""
    n, columns = a.shape
    assert n == columns == len(b), "the matrix must be square, and as long as the right side"
    upper, right, sign = np.zeros_like(a / b[0]), np.zeros_like(b / a[0, 0]), 1
    upper[:], right[:] = a, b
    for k in range(n):
        pivot = k
        for row in range(k + 1, n):
            if abs(upper[row, k]) > abs(upper[pivot, k]):
                pivot = row
        if pivot != k:
            sign, right[k], right[pivot] = -sign, right[pivot], right[k]
            for j in range(n):
                upper[k, j], upper[pivot, j] = upper[pivot, j], upper[k, j]
        for row in range(k + 1, n if upper[k, k] != 0 else 0):
            factor = upper[row, k] / upper[k, k]
            right[row] -= factor * right[k]
            for j in range(k, n):
                upper[row, j] -= factor * upper[k, j]
    return upper, right, sign


def det(a: Any) -> Any:
    upper, _, sign = _eliminated(a, a[0])
    return sign * math.prod(upper[k, k] for k in range(len(upper)))


def solve(a: Any, b: Any) -> Any:
    assert np.array(b).ndim == 1, "in a kernel, the right side of solve is one row"
    upper, x, _ = _eliminated(a, np.array(b))
    found = np.zeros_like(x)
    for k in reversed(range(len(x))):
        assert upper[k, k] != 0, "the matrix is singular"
        found[k] = (x[k] - sum(upper[k, j] * found[j] for j in range(k + 1, len(x)))) / upper[k, k]
    return found


def inv(a: Any) -> Any:
    inverse = np.zeros_like(a / 1)
    for k in range(len(a)):
        unit = np.zeros_like(inverse[0])
        unit[k] = 1
        for row, item in enumerate(solve(a, unit)):
            inverse[row, k] = item
    return inverse


def _by_identity(module: object, *functions: Any) -> dict[int, Any]:
    return {id(getattr(module, function.__name__)): function for function in functions}


# These apply to each element of an array.
OF_NUMBERS = {
    **_by_identity(np, logical_and, logical_or, logical_xor, logical_not, cbrt, sinc, heaviside),
    **_by_identity(np, isclose, nan_to_num, gcd, formulas.fmin, formulas.fmax, formulas.logaddexp),
    **_by_identity(math, cbrt, gcd, factorial, comb),
}
OF_ARRAYS = {
    **_by_identity(np, diff, flip, full_like, ptp, average, nansum, nanmean, allclose, vdot),
    **_by_identity(np, polyval, trace),
    **_by_identity(np.linalg, det, solve, inv),
}
