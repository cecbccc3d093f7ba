"""NumPy's statistics that can be written with its reductions, in the kernel language.

Each has the name and the parameters of the one that it stands for, or the first few of them.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from playground.compiler.language import own, routines


def _all(tests: Any) -> Any:
    return np.all(tests) if np.ndim(tests) else tests


def ptp(a: Any, axis: Any = None) -> Any:
    return np.max(a, axis) - np.min(a, axis)


def average(a: Any, axis: Any = None, weights: Any = None) -> Any:
    if weights is None:
        return np.mean(a, axis)
    if axis == 0 and np.ndim(a) == 2 and np.ndim(weights) == 1:
        return average(np.transpose(a), -1, weights)
    is_row = np.ndim(weights) == 1 and axis in (-1, np.ndim(a) - 1)
    wanted = np.shape(a)[-1:] if is_row else np.shape(a)
    assert np.shape(weights) == wanted, "the weights need the shape of the values, or of the axis"
    total = np.sum(weights, None if is_row else axis)
    assert _all(total != 0), "the weights add up to zero"
    return np.sum(np.multiply(a, weights), axis) / total


def _without_nan(a: Any, instead: Any) -> Any:
    a = np.asarray(a)
    return np.where(np.isnan(a), instead, a) if a.dtype.kind in ("f", "c") else a


def _count(a: Any, axis: Any, keepdims: Any) -> Any:
    return np.count_nonzero(np.equal(a, a), axis, keepdims=keepdims)


def nansum(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return np.sum(_without_nan(a, 0), axis, keepdims=keepdims)


def nanmean(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return nansum(a, axis, keepdims=keepdims) / _count(a, axis, keepdims)


def nanvar(a: Any, axis: Any = None, *, ddof: Any = 0) -> Any:
    deviations = np.subtract(a, nanmean(a, axis, keepdims=axis is not None))
    count = _count(a, axis, False) - ddof
    squares = np.where(np.isnan(a), 0, abs(deviations) ** 2)
    return np.where(count > 0, np.sum(squares, axis) / count, math.nan)


def nanstd(a: Any, axis: Any = None, *, ddof: Any = 0) -> Any:
    return np.sqrt(nanvar(a, axis, ddof=ddof))


def _unless_all_nan(a: Any, axis: Any, result: Any) -> Any:
    is_float = np.asarray(a).dtype.kind == "f"
    return np.where(_count(a, axis, False) > 0, result, math.nan) if is_float else result


def nanmax(a: Any, axis: Any = None) -> Any:
    return _unless_all_nan(a, axis, np.max(_without_nan(a, -math.inf), axis))


def nanmin(a: Any, axis: Any = None) -> Any:
    return _unless_all_nan(a, axis, np.min(_without_nan(a, math.inf), axis))


def nanargmax(a: Any, axis: Any = None) -> Any:
    assert _all(_count(a, axis, False) > 0), "all the elements are NaN"
    return np.argmax(_without_nan(a, -math.inf), axis)


def nanargmin(a: Any, axis: Any = None) -> Any:
    assert _all(_count(a, axis, False) > 0), "all the elements are NaN"
    return np.argmin(_without_nan(a, math.inf), axis)


def nanmedian(a: Any) -> Any:
    a = np.ravel(a)
    return np.median(a[a == a]) if _count(a, None, False) else math.nan


def quantile(a: Any, q: Any, axis: Any = None) -> Any:
    if axis is not None and np.ndim(a) > 1:
        assert np.ndim(a) == 2 and np.ndim(q) == 0, "in a kernel, axis= takes a matrix and one q"
        rows = np.swapaxes(a, axis, 1)
        return own.tabulate(len(rows), lambda at: quantile(rows[at[0]], q))
    if np.ndim(q):
        return own.tabulate(np.shape(q), lambda at: quantile(a, np.asarray(q)[at]))
    assert 0 <= q <= 1, "a quantile is from 0 to 1, and a percentile from 0 to 100"
    a = np.ravel(a)
    place = q * (len(a) - 1)
    below = int(place)
    low, high = routines.select(a, below) / 1, routines.select(a, min(below + 1, len(a) - 1)) / 1
    return math.nan if np.any(a != a) else low + (high - low) * (place - below)


def percentile(a: Any, q: Any, axis: Any = None) -> Any:
    return quantile(a, np.asarray(q) / 100, axis)


def cov(m: Any, y: Any = None, rowvar: Any = True, *, ddof: Any = 1) -> Any:
    if y is not None:
        assert np.ndim(m) == np.ndim(y) == 1, "in a kernel, two arguments are two rows"
        return cov(np.stack((m, y)), ddof=ddof)
    if np.ndim(m) == 1:
        return np.var(m, ddof=ddof)
    rows = np.asarray(m) if rowvar else np.transpose(m)
    centred = rows - np.mean(rows, 1, keepdims=True)
    return centred @ np.conjugate(centred).T / (rows.shape[1] - ddof)


def corrcoef(x: Any, y: Any = None, rowvar: Any = True) -> Any:
    covariance = cov(x, y, rowvar)
    deviations = np.sqrt(np.diag(covariance))
    return np.clip(covariance / deviations[:, None] / deviations, -1, 1)


def bincount(x: Any, /, weights: Any = None, minlength: Any = None) -> Any:
    if minlength is None:
        x = np.asarray(x)
        assert np.min(x) >= 0, "np.bincount takes no negative values"
        return own.tabulate(
            np.max(x) + 1,
            lambda at: np.sum(np.where(x == at[0], 1 if weights is None else weights, 0)),
        )
    counts = np.zeros(minlength, np.int64 if weights is None else float)
    for k, value in enumerate(np.asarray(x)):
        assert 0 <= value < minlength, "in a kernel, np.bincount takes values below minlength"
        counts[value] += 1 if weights is None else weights[k]
    return counts


def histogram(a: Any, bins: Any = 10, range: Any = None) -> Any:
    a = np.ravel(a)
    if np.ndim(bins):
        edges = np.asarray(bins)
    else:
        low, high = (np.min(a), np.max(a)) if range is None else range
        margin = 0.5 if low == high else 0.0
        edges = np.linspace(low - margin, high + margin, bins + 1)
    counts = np.zeros(len(edges) - 1, np.int64)
    for value in a:
        if edges[0] <= value <= edges[-1]:
            counts[min(np.searchsorted(edges, value, "right"), len(counts)) - 1] += 1
    return counts, edges


def digitize(x: Any, bins: Any, right: Any = False) -> Any:
    assert bins[0] <= bins[-1], "in a kernel, the bins must rise"
    return np.searchsorted(bins, x, "left") if right else np.searchsorted(bins, x, "right")


def unique(ar: Any, *, return_counts: Any = False) -> Any:
    if return_counts:
        found, row = unique(ar).copy(), np.sort(np.ravel(ar))
        return found, np.searchsorted(row, found, "right") - np.searchsorted(row, found)
    row = np.sort(np.ravel(ar))
    return row[
        own.tabulate(
            len(row), lambda at: at[0] == 0 or routines.comes_before(row[at[0] - 1], row[at[0]])
        )
    ]


def isin(element: Any, test_elements: Any) -> Any:
    if np.ndim(element):
        items = np.asarray(element)
        return own.tabulate(items.shape, lambda at: isin(items[at], test_elements))
    return np.any(np.asarray(test_elements) == element)


def array_equal(a1: Any, a2: Any) -> Any:
    return np.shape(a1) == np.shape(a2) and np.all(np.equal(a1, a2))


def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    return np.all(np.isclose(a, b, rtol, atol))


def trapezoid(y: Any, x: Any = None, dx: Any = 1.0) -> Any:
    y = np.asarray(y)
    return np.sum((dx if x is None else np.diff(x)) * (y[..., 1:] + y[..., :-1]) / 2, -1)


def gradient(f: Any, spacing: Any = 1, /) -> Any:
    assert np.ndim(f) == 1 and np.ndim(spacing) == 0, "in a kernel, it takes one row and one step"
    f, last = np.asarray(f), len(f) - 1
    assert last > 0, "a gradient needs two elements"
    return own.tabulate(
        len(f),
        lambda at: (
            (f[min(at[0] + 1, last)] - f[max(at[0] - 1, 0)]) / (spacing * (1 + (0 < at[0] < last)))
        ),
    )


def norm(x: Any, ord: Any, axis: Any, keepdims: Any) -> Any:
    """For any `ord` but the default."""
    sizes = abs(np.asarray(x)) / 1
    if sizes.ndim == 2 and axis is None:
        assert ord in (1, math.inf), 'in a kernel, a matrix has the norms 1, inf and "fro"'
        return np.max(np.sum(sizes, int(ord != 1), keepdims=True), keepdims=keepdims)
    assert np.ndim(axis) == 0 and (axis is not None or sizes.ndim == 1), "this norm takes one axis"
    if ord == math.inf:
        return np.max(sizes, axis, keepdims=keepdims)
    if ord == -math.inf:
        return np.min(sizes, axis, keepdims=keepdims)
    if ord == 0:
        return np.count_nonzero(sizes, axis, keepdims=keepdims) * sizes.dtype(1)
    total = np.sum(sizes if ord == 1 else sizes**ord, axis, keepdims=keepdims)
    return total if ord == 1 else np.sqrt(total) if ord == 2 else total ** (1 / ord)
