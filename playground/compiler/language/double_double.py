"""Numbers of about 106 bits, as a float64 and what its rounding left out (Dekker, 1971)."""

from __future__ import annotations

from typing import Any

from playground.compiler.language.cuda import own

_HIGH_HALF = -(1 << 27)  # keeps 26 bits of a significand, so that products of halves are exact


def _rounded(x: Any) -> Any:
    """`x`, in a form that keeps a GPU's compiler from fusing or cancelling its rounding away."""
    return own.where(own.isnan(x), 0.0, x)


def _halves(x: Any) -> Any:
    high = own.bitcast(own.bitcast(x, own.i64) + (1 << 26) & _HIGH_HALF, own.f64)
    return high, x - high


def _normalised(high: Any, low: Any) -> Any:
    total = _rounded(high + low)
    return total, low - _rounded(total - high)


def exact_product(a: Any, b: Any) -> Any:
    product, (a1, a2), (b1, b2) = _rounded(a * b), _halves(a), _halves(b)
    return product, a1 * b1 - product + a1 * b2 + a2 * b1 + a2 * b2


def times(pair: Any, factor: Any) -> Any:
    high, low = exact_product(pair[0], factor)
    return _normalised(high, low + pair[1] * factor)


def plus(a: Any, b: Any) -> Any:
    total = _rounded(a[0] + b[0])
    part = _rounded(total - a[0])
    lost = (a[0] - _rounded(total - part)) + (b[0] - part)
    return _normalised(total, lost + (a[1] + b[1]))


def quotient(a: Any, b: Any) -> Any:
    first = a[0] / b[0]
    high, low = exact_product(first, b[0])
    return _normalised(first, ((a[0] - high - low) + (a[1] - first * b[1])) / b[0])
