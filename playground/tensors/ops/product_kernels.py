"""The kernels of `matmul`, but for the tiled one. Each gives `c[n] = a[n] @ b[n]`.

A long inner axis is cut into `parts`, and c then has a matrix for each part of each product.
"""

from __future__ import annotations

from playground.tensors.ops.arithmetic import add_product, blocks, matrix, share, total_type
from playground.tensors.ops.library import library_kernel
from playground.tensors.ops.vocabulary import (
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
    block="32",
    grid="blocks(c.shape[2], 32 * COLUMNS), blocks(c.shape[1], height), c.shape[0]",
    choices={"ROWS": (6, 8), "COLUMNS": (1, 2), "DEPTH": (128, 256)},
)
def matmul_lanes(
    a: Array,
    b: Array,
    c: Array,
    parts: int = 1,
    repeats: Repeats = (1, 1),
    height: int = 96,
    ROWS: Comptime[int] = 6,
    COLUMNS: Comptime[int] = 1,
    DEPTH: Comptime[int] = 128,
) -> None:
    """For CPUs: columns are SIMD lanes, and ROWS x COLUMNS sums fill the vector registers.

    A block packs a panel of b, and takes `height` rows of a past it. The panels' sums add up in c.
    """
    assert ROWS * COLUMNS <= 16, "the registers hold at most 16 sums"
    wide = total_type(a)
    panel = local((DEPTH, COLUMNS), wide)  # packed, it stays in a near cache
    left, right, first, last = task(a, b, block_idx.z, parts, repeats)
    side, bottom = 32 * COLUMNS * block_idx.x, min((block_idx.y + 1) * height, c.shape[1])
    for start in range(first, max(last, first + 1), DEPTH):
        depth = min(DEPTH, last - start)
        for k in range(depth):
            for j in unroll(range(COLUMNS)):
                column = side + 32 * j + thread_idx.x
                panel[k, j] = right[start + k, column] if column < c.shape[2] else 0
        for top in range(block_idx.y * height, bottom, ROWS):
            # Each panel's sum starts from zero, which also keeps rounding errors small.
            sums = vec(wide(0), width=16)
            for k in range(depth):
                for i in unroll(range(ROWS)):
                    down = wide(left[min(top + i, bottom - 1), start + k])
                    for j in unroll(range(COLUMNS)):
                        n = i * COLUMNS + j
                        sums[n] = add_product(sums[n], down, panel[k, j], a.dtype.kind)
            for i in unroll(range(ROWS)):
                for j in unroll(range(COLUMNS)):
                    column = side + 32 * j + thread_idx.x
                    if top + i < bottom and column < c.shape[2]:
                        at = block_idx.z, top + i, column
                        c[at] = sums[i * COLUMNS + j] + (wide(c[at]) if start > first else 0)


@library_kernel(over="totals.shape")
def add_parts(parts: Array, totals: Array) -> None:
    """Adds up runs of parts, so that the middle axis shrinks to that of the totals."""
    n, run, element = index()
    length = blocks(parts.shape[1], totals.shape[1])
    total = total_type(parts)(0)
    for part in range(run * length, min(run * length + length, parts.shape[1])):
        total += parts[n, part, element]
    totals[n, run, element] = total
