"""Pairs the rows of an output whose order is free with those that are expected.

Any pairing is sound, since the pairs are compared afterwards. A poor one could fail a right result.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.tools.comparison.matching import typical_magnitude

_Rows = NDArray[np.intp]
_DISTANCES = np.logspace(-7, -2, 11)  # within which rows pair, in each column's typical magnitude


def pairing(values: Sequence[NDArray[Any]], expected: Sequence[NDArray[Any]]) -> _Rows:
    """For each row of the values, an expected one. The arrays of a side hold parts of its rows."""
    count = len(values[0])
    columns = [
        column
        for pair in zip(values, expected, strict=True)
        if pair[0].size
        for column in np.concatenate(pair).reshape(2 * count, -1).T
    ]
    order = np.full(count, -1)
    own, theirs = _equal_rows(columns, count)
    order[own] = theirs
    own, theirs = np.flatnonzero(order < 0), count + np.setdiff1d(np.arange(count), theirs)
    if not own.size:
        return order

    # Rounding can swap two rows that tie in one direction, but they do not tie in the next.
    with np.errstate(all="ignore"):
        scaled = [c.astype(np.float64) / (typical_magnitude(c[count:], 0.75) or 1) for c in columns]
    points = np.nan_to_num(np.stack(scaled, axis=1), nan=1e9, posinf=2e9, neginf=-2e9)
    random = np.random.default_rng(0)
    for distance in _DISTANCES:
        direction = random.normal(size=len(columns))
        own, theirs = (rows[np.argsort(points[rows] @ direction)] for rows in (own, theirs))
        order[own] = theirs - count
        apart = (np.abs(points[own] - points[theirs]) > distance).any(axis=1)
        own, theirs = own[apart], theirs[apart]
    return order


def _equal_rows(columns: Sequence[NDArray[Any]], count: int) -> tuple[_Rows, _Rows]:
    """As many pairs of identical rows as there are. A column has one side, and then the other."""
    labels = np.zeros(2 * count, np.int64)
    for column in columns:
        ranks = np.unique(column, return_inverse=True)[1]
        labels = np.unique(labels * 2 * count + ranks, return_inverse=True)[1]
    keys = []
    for side in (labels[:count], labels[count:]):
        order, repeats = np.argsort(side, kind="stable"), np.empty(count, np.int64)
        repeats[order] = np.arange(count) - np.searchsorted(side[order], side[order])
        keys.append(side * count + repeats)
    _, own, theirs = np.intersect1d(keys[0], keys[1], assume_unique=True, return_indices=True)
    return own, theirs
