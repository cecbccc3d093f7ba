"""Whole-array arithmetic for the views, in bands so that temporaries stay small."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

BAND = 1 << 17  # elements; a band and its temporaries fit a core's cache


def bands(*arrays: NDArray[Any]) -> Iterator[tuple[NDArray[Any], ...]]:
    """Matching flat pieces of arrays that have one shape and any layouts."""
    flags: Any = ["external_loop", "buffered", "zerosize_ok"]
    for pieces in np.nditer(arrays, flags, buffersize=BAND):
        yield pieces if isinstance(pieces, tuple) else (pieces,)


def difference(values: NDArray[Any], expected: NDArray[Any]) -> NDArray[Any]:
    """The absolute error. It is exact for integers, and NaN or infinite where either side is."""
    common = np.result_type(values, expected)
    if common.kind in "biu":
        # Unsigned subtraction wraps to the true distance, which may not fit the signed type.
        larger, smaller = np.maximum(values, expected), np.minimum(values, expected)
        return np.asarray(larger.astype(np.uint64) - smaller.astype(np.uint64))
    with np.errstate(all="ignore"):
        error = np.subtract(values, expected, dtype=np.promote_types(common, np.float32))
    return np.asarray(np.abs(error, out=error))


def finite_range(values: NDArray[Any]) -> tuple[float, float] | None:
    """The least and greatest finite elements, if there are any."""
    if values.size == 0:
        return None
    low, high = float(values.min()), float(values.max())
    if math.isfinite(low) and math.isfinite(high):
        return low, high
    low, high = math.inf, -math.inf
    for (band,) in bands(values):
        finite = band[np.isfinite(band)]
        if finite.size:
            low, high = min(low, float(finite.min())), max(high, float(finite.max()))
    return (low, high) if low <= high else None


def pool(
    plane: NDArray[Any], steps: tuple[int, int], combine: np.ufunc, dtype: Any = None
) -> NDArray[Any]:
    """Combines each block of `steps` rows and columns. The last blocks may be smaller."""
    row_step, column_step = steps
    with np.errstate(all="ignore"):
        if row_step > 1:
            # Reducing whole rows is vectorised; `reduceat` along this axis is many times slower.
            whole = len(plane) // row_step * row_step
            blocks = plane[:whole].reshape(whole // row_step, row_step, *plane.shape[1:])
            parts = [combine.reduce(blocks, axis=1, dtype=dtype)]
            if whole < len(plane):
                parts.append(combine.reduce(plane[whole:], axis=0, dtype=dtype, keepdims=True))
            plane = np.concatenate(parts)
        if column_step > 1:
            starts = np.arange(0, plane.shape[1], column_step)
            plane = combine.reduceat(plane, starts, axis=1, dtype=dtype)
    return plane


def pool_mean(plane: NDArray[Any], steps: tuple[int, int]) -> NDArray[np.float64]:
    """The mean of each block, which is not finite if any of its elements is not."""
    heights, widths = (
        np.minimum(step, size - np.arange(0, size, step))
        for size, step in zip(plane.shape, steps, strict=False)
    )
    counts = np.outer(heights, widths)[:, :, None]
    return np.asarray(pool(plane, steps, np.add, np.float64) / counts)
