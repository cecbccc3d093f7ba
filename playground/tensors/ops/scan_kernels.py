"""The two kernels behind `cumsum`.

A long axis is cut into parts, as by the kernel that reduces it. `totals` then has a column for each
part, which holds the sum of all elements up to that part's end.
"""

from playground.tensors.ops.library import library_kernel
from playground.tensors.ops.row_access import lane_start, load_as, part_length, store_any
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
