"""Recognises a reference array whose rounding is that of adding many terms in order.

NumPy does so in `cumsum` and over any axis but the last, and then loses more than a good kernel.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.tools.comparison.rounding import EPS32, EPS64, MOST_FLOAT64
from playground.tools.comparison.tolerance import typical_magnitude

_LARGEST = 1e-5  # about the relative error of a million terms


def explains(expected: NDArray[Any], result: NDArray[Any]) -> bool:
    if expected.dtype != np.float32 or expected.size < 8:
        return False
    errors = expected.astype(np.float64) - result
    if not np.isfinite(errors).all():
        return False
    running = (_is_random_walk(errors, expected, axis) for axis in range(expected.ndim))
    return _is_scatter(errors, expected) or any(running)


def is_running_sum(expected: NDArray[Any], result: NDArray[Any]) -> bool:
    """For float64: a total that starts small, and whose error grows by a rounding a step."""
    errors, sizes = expected - result, np.abs(expected)
    for axis in range(expected.ndim if expected.size >= 8 else 0):
        largest = np.maximum.accumulate(sizes, axis=axis)
        grows = 8 * largest.take(0, axis).mean() <= largest.take(-1, axis).mean()
        steady = np.abs(np.diff(errors, axis=axis, prepend=0)) <= 4 * EPS64 * largest
        if grows and steady.all() and (np.abs(errors) <= MOST_FLOAT64 * largest).all():
            return True
    return False


def _is_random_walk(errors: NDArray[Any], expected: NDArray[Any], axis: int) -> bool:
    """A running sum starts small, and its error grows by one rounding at each step."""
    errors, sizes = np.moveaxis(errors, axis, -1), np.abs(np.moveaxis(expected, axis, -1))
    units = EPS32 * np.maximum.accumulate(sizes, axis=-1)
    reach = 4 + 2 * np.sqrt(np.arange(errors.shape[-1]))
    return bool(
        8 * units[..., 0].mean() <= units[..., -1].mean()
        and (np.abs(errors) <= reach * units).all()
        and (np.abs(np.diff(errors)) <= 4 * units[..., 1:]).all()
    )


def _is_scatter(errors: NDArray[Any], expected: NDArray[Any]) -> bool:
    """Separate sums have errors that are small, alike in size, unbiased and unrelated.

    A mistake has a place or a direction.
    """
    sizes = np.maximum(np.abs(expected), typical_magnitude(expected, 0.75))
    shares = (errors * np.sign(expected) / sizes).reshape(-1)
    spread, chance = math.sqrt(np.mean(shares**2)), min(4 / math.sqrt(shares.size), 0.85)
    return bool(
        spread <= _LARGEST
        and np.abs(shares).max() <= 12 * np.median(np.abs(shares))
        and abs(shares.mean()) <= chance * spread
        and np.mean(shares[1:] * shares[:-1]) <= chance * spread**2
    )
