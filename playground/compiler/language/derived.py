"""Functions of NumPy and `math` that can be written with the others, in the kernel language.

Each has the name and the parameters of the one that it stands for, or the first few of them.
"""

from __future__ import annotations

import math
from inspect import isfunction
from types import ModuleType
from typing import Any

import numpy as np

from playground.compiler.language import formulas, own, shapes, statistics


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


def nan_to_num(x: Any, *, nan: Any = 0, posinf: Any = None, neginf: Any = None) -> Any:
    dtype: Any = np.result_type(x)
    if dtype.kind != "f":
        return x
    most = np.finfo(dtype).max
    high, low = most if posinf is None else posinf, -most if neginf is None else neginf
    return dtype(nan if x != x else high if x > most else low if x < -most else x)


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


def lcm(a: Any, b: Any, /) -> Any:
    return abs(a // max(gcd(a, b), 1) * b)


def perm(n: Any, k: Any, /) -> Any:
    assert n >= 0 and k >= 0, "perm takes no negative numbers"
    return math.prod(range(int(n) - k + 1, n + 1)) if k <= n else 0


def isqrt(n: Any, /) -> Any:
    assert n >= 0, "a negative number has no square root"
    root = 0
    for bit in reversed(range((int(n).bit_length() + 1) // 2)):
        if (trial := root | 1 << bit) <= int(n) // trial:
            root = trial
    return root


def _math_isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    gap = abs(a - b)
    return a == b or (np.isfinite(gap) and gap <= max(rel_tol * max(abs(a), abs(b)), abs_tol))


def fmod(x1: Any, x2: Any, /) -> Any:
    rest = abs(x1) % abs(x2)
    return -rest if x1 < 0 else rest


def _math_fmod(x: Any, y: Any, /) -> Any:
    return fmod(x / 1, y)


def modf(x: Any, /) -> Any:
    whole = np.trunc(x / 1)
    return np.copysign(0.0 if np.isinf(x) else x - whole, x), whole


def ldexp(x: Any, i: Any, /) -> Any:
    """Each step is exact, where `exp2` may not be."""
    x, left = float(x), min(max(int(i | 0), -2200), 2200)
    while left != 0:
        step = min(max(left, -30), 30)
        x, left = x * (1 << step) if step > 0 else x / (1 << -step), left - step
    return x


def frexp(x: Any, /) -> Any:
    if x == 0 or not np.isfinite(x):
        return float(x), 0
    power = math.floor(np.log2(abs(float(x)))) + 1
    fraction = ldexp(x, -power)
    error = int(abs(fraction) >= 1) - int(abs(fraction) < 0.5)  # of the logarithm's rounding
    return ldexp(fraction, -error), power + error


def reciprocal(x: Any, /) -> Any:
    return formulas.integer_reciprocal(x) if np.result_type(x).kind in ("i", "u") else 1 / x


def signbit(x: Any, /) -> Any:
    return np.copysign(1.0, x) < 0


def fill(a: Any, value: Any) -> None:
    a[:] = value


def sort_in_place(a: Any) -> None:
    a[:] = np.sort(a)


def inner(a: Any, b: Any, /) -> Any:
    return np.dot(a, np.transpose(b))


def full_like(a: Any, fill_value: Any, dtype: Any = None) -> Any:
    return np.full(np.shape(a), fill_value, np.result_type(a) if dtype is None else dtype)


def vdot(a: Any, b: Any, /) -> Any:
    return np.sum(np.conjugate(a) * b) if np.ndim(a) > 1 else np.dot(np.conjugate(np.asarray(a)), b)


def polyval(p: Any, x: Any) -> Any:
    if np.ndim(x):
        x = np.asarray(x)
        return own.tabulate(x.shape, lambda at: polyval(p, x[at]))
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
    if np.ndim(b) == 2:
        columns = np.zeros_like(np.asarray(b) / np.asarray(a)[0, 0])
        for k in range(columns.shape[1]):
            columns[:, k] = solve(a, np.asarray(b)[:, k])
        return columns
    upper, x, _ = _eliminated(a, np.array(b))
    found = np.zeros_like(x)
    for k in reversed(range(len(x))):
        assert upper[k, k] != 0, "the matrix is singular"
        found[k] = (x[k] - sum(upper[k, j] * found[j] for j in range(k + 1, len(x)))) / upper[k, k]
    return found


def inv(a: Any) -> Any:
    return solve(a, np.eye(len(a), dtype=np.result_type(a)))


def cholesky(a: Any, /) -> Any:
    lower = np.zeros_like(np.asarray(a) / 1)
    assert len(lower) == len(lower[0]), "the matrix must be square"
    for row in range(len(lower)):
        for k in range(row + 1):
            rest = a[row, k] - sum(lower[row, j] * np.conjugate(lower[k, j]) for j in range(k))
            assert k < row or rest.real > 0, "the matrix is not positive definite"
            lower[row, k] = rest / lower[k, k] if k < row else np.sqrt(rest.real)
    return lower


def matrix_power(a: Any, n: Any) -> Any:
    assert n >= 0, "in a kernel, a matrix takes no negative power"
    square = np.array(a)
    result = np.eye(len(square), dtype=square.dtype)
    for bit in range(int(n).bit_length()):
        square = square @ square if bit else square.copy()
        if n >> bit & 1:
            result = result @ square
    return result


def _fourier(a: Any, k: Any, sign: Any) -> Any:
    n = len(a)
    return sum(a[j] * np.exp(sign * 2j * math.pi * (j * k % n) / n) for j in range(n))


def _transform(a: Any, count: Any, sign: Any) -> Any:
    """By the definition, in n² steps, which suits the few elements that one thread has."""
    assert np.ndim(a) == 1, "in a kernel, a Fourier transform takes one row"
    a = np.asarray(a)
    return own.tabulate(count, lambda at: _fourier(a, at[0], sign))


def fft(a: Any) -> Any:
    return _transform(a, len(a), -1)


def rfft(a: Any) -> Any:
    return _transform(a, len(a) // 2 + 1, -1)


def ifft(a: Any) -> Any:
    return _transform(a, len(a), 1) / len(a)


def fftfreq(n: Any, d: Any = 1.0) -> Any:
    return own.tabulate(n, lambda at: (at[0] - n * (at[0] >= (n + 1) // 2)) / (n * d))


def fftshift(x: Any) -> Any:
    assert np.ndim(x) == 1, "in a kernel, fftshift takes one row"
    return np.roll(x, len(x) // 2)


def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    if len(condlist) == 0:
        return default
    return np.where(condlist[0], choicelist[0], select(condlist[1:], choicelist[1:], default))


def _by_identity(module: object, *functions: Any) -> dict[int, Any]:
    return {id(getattr(module, f.__name__.removeprefix("_math_"))): f for f in functions}


def _public(module: ModuleType) -> list[Any]:
    return [f for name, f in vars(module).items() if isfunction(f) and hasattr(np, name)]


# These apply to each element of an array.
OF_NUMBERS = {
    **_by_identity(np, logical_and, logical_or, logical_xor, logical_not, cbrt, sinc, heaviside),
    **_by_identity(np, isclose, nan_to_num, gcd, formulas.fmin, formulas.fmax, formulas.logaddexp),
    **_by_identity(np, lcm, fmod, ldexp, modf, frexp, reciprocal, signbit),
    **_by_identity(math, cbrt, gcd, lcm, factorial, comb, perm, isqrt, modf, ldexp, frexp),
    **_by_identity(math, _math_isclose, _math_fmod),
}
OF_ARRAYS = {
    **_by_identity(np, *_public(shapes), *_public(statistics)),
    **_by_identity(np, full_like, vdot, inner, polyval, trace, select),
    **_by_identity(np.fft, fft, ifft, rfft, fftfreq, fftshift),
    **_by_identity(np.linalg, det, solve, inv, cholesky, matrix_power),
}
