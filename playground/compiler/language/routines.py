"""NumPy's sorting, searching and running sums on one row, in the kernel language."""

from __future__ import annotations

from typing import Any

import numpy as np


def comes_before(a: Any, b: Any) -> Any:
    """NumPy's order, in which NaN is last."""
    return a < b or (b != b and a == a)


def sort(a: Any) -> Any:
    """By insertion, which suits the few elements that one thread has."""
    ordered = np.zeros_like(a)
    for k in range(len(a)):
        item, place = a[k], k
        while place > 0 and comes_before(item, ordered[place - 1]):
            ordered[place] = ordered[place - 1]
            place -= 1
        ordered[place] = item
    return ordered


def argsort(a: Any) -> Any:
    order = np.zeros(len(a), np.int64)
    for k in range(len(a)):
        place = k
        while place > 0 and comes_before(a[k], a[order[place - 1]]):
            order[place] = order[place - 1]
            place -= 1
        order[place] = k
    return order


def select(a: Any, rank: Any) -> Any:
    """The element that would have this index if they were sorted. It needs no memory."""
    found = a[0]
    for item in a:
        if sum(other < item for other in a) <= rank < sum(other <= item for other in a):
            found = item
    return found


def median(a: Any) -> Any:
    low, high = select(a, (len(a) - 1) // 2), select(a, len(a) // 2)
    for item in a:
        if item != item:
            low = item
    return np.mean((low, high)) if len(a) % 2 == 0 else np.mean((low,))


def searchsorted(v: Any, a: Any, right: Any) -> Any:
    low, high = 0, len(a)
    while low < high:
        middle = (low + high) // 2
        if not comes_before(v, a[middle]) if right else comes_before(a[middle], v):
            low = middle + 1
        else:
            high = middle
    return low


def interp(x: Any, xp: Any, fp: Any, left: Any, right: Any) -> Any:
    assert len(xp) == len(fp) > 0, "np.interp needs as many values as points, and at least one"
    if left is not None and x < xp[0]:
        return float(left)
    if right is not None and x > xp[-1]:
        return float(right)
    after = searchsorted(x, xp, True)
    j, k = max(after - 1, 0), min(after, len(xp) - 1)
    if x == x and (j == k or x == xp[j]):
        return float(fp[j])
    slope = (float(fp[k]) - float(fp[j])) / (float(xp[k]) - float(xp[j]))
    return slope * (x - float(xp[j])) + float(fp[j])


def _running_type(a: Any, widens: Any) -> Any:
    whole = np.uint64 if a.dtype.kind == "u" else np.int64
    return whole if widens and a.dtype.kind not in ("f", "c") else a.dtype


def accumulate(a: Any, combine: Any, widens: Any) -> Any:
    dtype = _running_type(a, widens)
    totals, total = np.zeros(len(a), dtype), dtype(0)
    for k in range(len(a)):
        total = dtype(combine(total, a[k]) if k > 0 else a[k])
        totals[k] = total
    return totals


def cumsum(a: Any) -> Any:
    return accumulate(a, np.add, True)


def cumprod(a: Any) -> Any:
    return accumulate(a, np.multiply, True)


def reduce(a: Any, combine: Any, widens: Any) -> Any:
    total = _running_type(a, widens)(a[0])
    for k in range(1, len(a)):
        total = combine(total, a[k])
    return total


def outer(a: Any, b: Any, combine: Any) -> Any:
    return combine(a[:, None], b)


def along_axis(function: Any, a: Any, axis: Any) -> Any:
    rows = a if axis == 1 else a.T
    results = np.zeros(a.shape, function(rows[0]).dtype)
    for k in range(len(rows)):
        results[(k, slice(None)) if axis == 1 else (slice(None), k)] = function(rows[k])
    return results


def sorted_by(a: Any, key: Any, reverse: Any) -> Any:
    """Equal items keep their order, in reverse too."""
    if key is None:
        return sort(a)[::-1] if reverse else sort(a)
    keys = np.array([key(item) for item in a])
    assert keys.ndim == 1, "in a kernel, a key must be a number"
    return a[::-1][argsort(keys[::-1])[::-1]] if reverse else a[argsort(keys)]


def index(items: Any, value: Any, /) -> Any:
    found = -1
    for k, item in enumerate(items):
        if found < 0 and item == value:
            found = k
    assert found >= 0, "the value is not among the items"
    return found


def count(items: Any, value: Any, /) -> Any:
    return sum((item == value for item in items), 0)
