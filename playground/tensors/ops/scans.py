"""`cumsum` and its two kernels.

A long axis is cut into parts, as by the kernel that reduces it. `totals` then has a column for each
part, which holds the sum of all elements up to that part's end.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from playground.runtime.device_array import DeviceArray
from playground.tensors.operations import Work, operation
from playground.tensors.ops.arguments import Split, one_axis, operand, summand
from playground.tensors.ops.helpers import lane_start, load_as, part_length, store_any
from playground.tensors.ops.library import library_kernel, op
from playground.tensors.ops.reduction_kernels import (
    SHORT_ROW,
    column_parts,
    reduce_columns,
    reduce_rows,
    summarise_parts,
    working_type,
)
from playground.tensors.ops.vocabulary import (
    Array,
    Comptime,
    Number,
    block_idx,
    f32,
    global_idx,
    index,
    subgroup,
    unroll,
)
from playground.tensors.tensor import Tensor

# The most elements of a row that one subgroup goes through.
_GPU_PART = 2**13
_CPU_PART = 2**16


@library_kernel(
    block="32, ROWS",
    over="x.shape[0], 32 * (1 if totals is None else totals.shape[1])",
    choices={"ROWS": (1, 2, 4, 8)},
)
def scan_rows(
    x: Array,
    y: Array,
    totals: Array = None,
    TOTAL: Comptime[Number] = f32,
    ROWS: Comptime[int] = 2,
    WIDTH: Comptime[int] = 1,
) -> None:
    """Running sums along x (rows, n), with a subgroup for each part. WIDTH divides n."""
    row, part = global_idx.y, block_idx.x
    if row >= x.shape[0]:
        return
    length = part_length(x.shape[1], 1 if totals is None else totals.shape[1])
    start, stop = part * length, min((part + 1) * length, x.shape[1])
    earlier_parts = TOTAL(totals[row, part - 1] if totals is not None and part > 0 else 0)
    earlier_trips = TOTAL(0)
    for first in range(start, stop, 32 * WIDTH):
        i = first + lane_start(WIDTH)
        sums = load_as(x, (row, i), TOTAL, WIDTH) if i < stop else TOTAL(0)
        for k in unroll(range(1, WIDTH)):
            sums[k] += sums[k - 1]
        own = sums[-1] if WIDTH > 1 else sums
        earlier_lanes = subgroup.prefix_sum(own, exclusive=True)
        if i < stop:
            store_any(y, (row, i), sums + earlier_lanes + earlier_trips + earlier_parts, WIDTH)
        earlier_trips += subgroup.sum(own)


@library_kernel(over="x.shape[0] * (1 if totals is None else totals.shape[1]), x.shape[2]")
def scan_columns(x: Array, y: Array, totals: Array = None, TOTAL: Comptime[Number] = f32) -> None:
    """Running sums along the middle axis of x (outer, n, inner), with one thread for each part."""
    line, inner = index()
    n, parts = x.shape[1], 1 if totals is None else totals.shape[1]
    outer, part = divmod(line, parts)
    length, column = (n - 1) // parts + 1, outer * x.shape[2] + inner
    earlier_parts = TOTAL(totals[column, part - 1] if totals is not None and part > 0 else 0)
    total = TOTAL(0)
    for k in range(length):
        i = part * length + k
        if i < n:
            total += TOTAL(x[outer, i, inner])
            y[outer, i, inner] = earlier_parts + total


@op(scan_rows, scan_columns, reduce_rows, reduce_columns)
def cumsum(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: None = None
) -> Tensor:
    """The running sums along an axis, or through all the elements in row-major order.

    >>> print(pg.ops.cumsum([1, 2, 3]))
    [1 3 6]
    """
    x, result = summand(operand("cumsum", a, out), dtype)
    if axis is None or x.ndim == 0:
        x = x.reshape(x.size)
    split = Split.of(x.shape, one_axis(axis))
    _, n, inner = split.sizes
    view = split.rows(x) if inner == 1 and n > SHORT_ROW else split.columns(x)
    return operation(
        "cumsum", [view], x.shape, result, lambda work, x: _scan(work, x, result), fuses=True
    )


def _scan(work: Work, x: DeviceArray, dtype: np.dtype[Any]) -> DeviceArray:
    """Scans rows or columns, by the rank of x. A long axis first has its parts' sums scanned."""
    total, n, on_cpu = working_type(dtype), x.shape[1], work.on_cpu
    parts = column_parts(work, n) if x.ndim == 3 else -(-n // (_CPU_PART if on_cpu else _GPU_PART))
    totals = None
    if parts > 1:
        sums = work.empty((x.size // n, parts), np.dtype(total))
        summarise_parts(work, x, sums, "sum", total)
        totals = _scan(work, sums, sums.dtype)
    y = work.empty(x.shape, dtype)
    if x.ndim == 3:
        scan_columns.run(work, x, y, totals, TOTAL=total)
    else:
        scan_rows.run(work, x, y, totals, TOTAL=total, WIDTH=1 if on_cpu or n % 4 else 4)
    return y
