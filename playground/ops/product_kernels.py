"""The kernels of `matmul`, but for the tiled one. Each gives `c[n] = a[n] @ b[n]`.

A long inner axis is cut into `parts`, and c then has a matrix for each part of each product.
"""

from __future__ import annotations

from playground.ops.arithmetic import add_product, blocks, matrix, share, total_type
from playground.ops.library import library_kernel
from playground.ops.vocabulary import (
    Array,
    Comptime,
    barrier,
    block_idx,
    global_idx,
    index,
    local,
    shared,
    thread_idx,
    unroll,
    vec,
)

Repeats = tuple[int, int]


def task(a: Array, b: Array, n: int, parts: int, repeats: Repeats) -> tuple[Array, Array, int, int]:
    """The two matrices behind c[n], and its range of the inner axis."""
    left, right = matrix(a, n // parts, repeats[0]), matrix(b, n // parts, repeats[1])
    first, last = share(a.shape[2], n % parts, parts)
    return left, right, first, last


@library_kernel(over="c.shape")
def matmul_simple(a: Array, b: Array, c: Array, parts: int = 1, repeats: Repeats = (1, 1)) -> None:
    """A thread for each element: for small matrices, and for a few rows times a matrix."""
    n, row, column = index()
    left, right, first, last = task(a, b, n, parts, repeats)
    wide = total_type(a)
    total = wide(0)
    for k in range(first, last):
        total = add_product(total, wide(left[row, k]), wide(right[k, column]), a.dtype.kind)
    c[n, row, column] = total


@library_kernel(
    block="32, ROWS",
    grid="c.shape[2], blocks(c.shape[1], ROWS), c.shape[0]",
    choices={"ROWS": (1, 2, 4, 8)},
)
def matmul_dots(
    a: Array,
    b: Array,
    c: Array,
    parts: int = 1,
    repeats: Repeats = (1, 1),
    ROWS: Comptime[int] = 8,
) -> None:
    """32 threads share each long row: for a matrix times a few columns. c is a @ b.mT here."""
    wide = total_type(a)
    totals = shared((ROWS, 32), wide)
    lane, row, column = thread_idx.x, global_idx.y, block_idx.x
    left, right, first, last = task(a, b, block_idx.z, parts, repeats)
    total = wide(0)
    if row < c.shape[1]:
        # All lanes make the same trips, so that they need no masks, and then share the tail.
        tail = last - (last - first) % 128
        for start in range(first, tail, 128):
            for step in unroll(range(0, 128, 32)):
                k = start + step + lane
                total += wide(left[row, k]) * wide(right[column, k])
        for k in range(tail + lane, last, 32):
            total += wide(left[row, k]) * wide(right[column, k])
    totals[thread_idx.y, lane] = total
    barrier()
    if lane == 0 and row < c.shape[1]:
        for other in range(1, 32):
            total += totals[thread_idx.y, other]
        c[block_idx.z, row, column] = total


@library_kernel(
    block="32, GROUPS",
    over="c.shape[0], blocks(c.shape[1], ROWS), c.shape[2]",
    choices={"ROWS": (6, 8), "GROUPS": (8, 32), "DEPTH": (128, 256)},
)
def matmul_lanes(
    a: Array,
    b: Array,
    c: Array,
    parts: int = 1,
    repeats: Repeats = (1, 1),
    ROWS: Comptime[int] = 6,
    GROUPS: Comptime[int] = 8,
    DEPTH: Comptime[int] = 128,
) -> None:
    """For CPUs: columns are SIMD lanes, and ROWS totals in each fill the vector registers."""
    wide = total_type(a)
    panel = shared((DEPTH, 32), wide)  # of b, packed so that it stays in the nearest cache
    totals = local(ROWS, wide)
    for i in range(ROWS):
        totals[i] = 0

    top, column = global_idx.y * ROWS, global_idx.x
    left, right, first, last = task(a, b, block_idx.z, parts, repeats)
    _, rows, columns = c.shape
    for start in range(first, last, DEPTH):
        depth = min(DEPTH, last - start)
        for k in range(thread_idx.y, depth, GROUPS):
            panel[k, thread_idx.x] = right[start + k, column] if column < columns else 0
        barrier()
        if top < rows:
            # Each panel's sum starts from zero, which also keeps rounding errors small.
            sums = vec(wide(0), width=16)
            for k in range(depth):
                across = panel[k, thread_idx.x]
                for i in unroll(range(ROWS)):
                    down = wide(left[min(top + i, rows - 1), start + k])
                    sums[i] = add_product(sums[i], down, across, a.dtype.kind)
            for i in unroll(range(ROWS)):
                totals[i] += sums[i]
        barrier()

    for i in range(min(ROWS, rows - top)):
        if column < columns:
            c[block_idx.z, top + i, column] = totals[i]


@library_kernel(over="totals.shape")
def add_parts(parts: Array, totals: Array) -> None:
    """Adds up runs of parts, so that the middle axis shrinks to that of the totals."""
    n, run, element = index()
    length = blocks(parts.shape[1], totals.shape[1])
    total = total_type(parts)(0)
    for part in range(run * length, min(run * length + length, parts.shape[1])):
        total += parts[n, part, element]
    totals[n, run, element] = total
