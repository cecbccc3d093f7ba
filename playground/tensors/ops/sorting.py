"""`np.sort` on a GPU: a merge sort, in which each thread finds its own part of a merge."""

from __future__ import annotations

import numpy as np

from playground.runtime.device_array import DeviceArray
from playground.tensors.operations import Work, operation
from playground.tensors.ops.arguments import Split
from playground.tensors.ops.helpers import blocks
from playground.tensors.ops.library import library_kernel
from playground.tensors.ops.vocabulary import Array, Number, index, isnan
from playground.tensors.tensor import Tensor

FIRST_RUN = 32  # elements that are sorted by counting
SHARE = 8  # elements of a merge that one thread writes; it divides FIRST_RUN


def precedes(a: Number, b: Number) -> Number:
    """NaN comes last, as in NumPy."""
    if a.dtype.kind == "f":
        return not isnan(a) and (isnan(b) or a < b)
    return a < b


@library_kernel(over="x.shape")
def sort_runs(x: Array, y: Array) -> None:
    """Sorts each short run of a row: an element's place is the number that precede it."""
    row, i = index()
    start = i - i % FIRST_RUN
    place, own = start, x[row, i]
    for k in range(FIRST_RUN):
        if k < x.shape[1] - start:
            other = x[row, start + k]
            if precedes(other, own) or (start + k < i and not precedes(own, other)):
                place += 1
    y[row, place] = own


@library_kernel(over="x.shape[0], blocks(x.shape[1], SHARE)")
def merge_runs(x: Array, y: Array, length: int) -> None:
    """Merges pairs of sorted runs. A binary search finds where a thread's share starts in each."""
    row, share = index()
    n, at = x.shape[1], share * SHARE
    start = at // length // 2 * 2 * length
    middle = start + min(length, n - start)
    stop = middle + min(length, n - middle)
    left, limit = max(start, at - (stop - middle)), min(at, middle)
    while left < limit:
        probe = left + (limit - left) // 2
        if precedes(x[row, middle + (at - probe - 1)], x[row, probe]):
            limit = probe
        else:
            left = probe + 1
    right = middle + (at - left)
    for k in range(SHARE):
        if k < stop - at:
            if left == middle or (right < stop and precedes(x[row, right], x[row, left])):
                y[row, at + k] = x[row, right]
                right += 1
            else:
                y[row, at + k] = x[row, left]
                left += 1


def merge_sort(x: Tensor, axis: int) -> Tensor:
    """It is stable."""
    split = Split.of(x.shape, axis)
    rows = split.rows(x.astype({"b": np.uint8, "V": np.float32}.get(x.dtype.kind, x.dtype)))
    result = operation("sort", [rows], rows.shape, rows.dtype, _steps)
    return split.from_rows(result).astype(x.dtype)


def _steps(work: Work, x: DeviceArray) -> DeviceArray:
    sort_runs.run(work, x, runs := work.empty(x.shape, x.dtype))
    for level in range((blocks(x.shape[1], FIRST_RUN) - 1).bit_length()):
        merge_runs.run(work, runs, merged := work.empty(x.shape, x.dtype), FIRST_RUN << level)
        runs = merged
    return runs
