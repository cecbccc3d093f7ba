"""`matmul` and `bmm`: their kernels, NumPy's rules, and the choice of a kernel for each shape.

Each kernel computes `c[n] = a[n] @ b[n]`. A long inner axis is cut into `parts`, and c then has a
matrix for each part of each product.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from playground.compiler.frontend.captures import element_type
from playground.devices import registry
from playground.devices.protocol import Kind
from playground.runtime.device_array import DeviceArray
from playground.tensors.operations import Work, filled, operation, tensors
from playground.tensors.ops.arguments import batch_shape, stack
from playground.tensors.ops.helpers import add_product, blocks, matrix, share, total_type
from playground.tensors.ops.library import LibraryKernel, library_kernel, op
from playground.tensors.ops.tiles import (
    DEPTH,
    deposit_across,
    deposit_down,
    fetch_across,
    fetch_down,
    fill,
    multiply,
    put,
    seat,
)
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
from playground.tensors.tensor import Tensor

Repeats = tuple[int, int]

_LONGEST_RUN = 8192  # terms that one thread adds in a row; its rounding error grows with them
_BUSY_BLOCKS = 128  # about as many as a large GPU has multiprocessors
_FULL_TILES = 16 << 10  # bytes, which are all the shared memory that some devices have
_TALLEST_BAND = 528  # rows of a that pass one panel on `cpu`, and stay in its second cache
_THIN = 4  # rows or columns, up to which a tile would be mostly padding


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


@library_kernel(
    block="256",
    grid="blocks(c.shape[2], 16 * COLUMNS), blocks(c.shape[1], 16 * ROWS), c.shape[0]",
    choices={"ROWS": (4, 8), "COLUMNS": (4, 8)},
)
def matmul_tiled(
    a: Array,
    b: Array,
    c: Array,
    parts: int = 1,
    repeats: Repeats = (1, 1),
    ROWS: Comptime[int] = 8,
    COLUMNS: Comptime[int] = 8,
    WIDTH: Comptime[int] = 1,
    SPARE: Comptime[int] = 0,
) -> None:
    """For GPUs: tiles in shared memory, and ROWS x COLUMNS totals in each thread's registers.

    A WIDTH of 4 moves four elements of b or c at once, and needs rows that hold whole fours.
    """
    assert ROWS in (4, 8) and COLUMNS in (4, 8), "ROWS and COLUMNS are 4 or 8"
    assert WIDTH in (1, 4) and b.shape[2] % WIDTH == 0, "WIDTH is 4 for whole fours, or else 1"
    wide, height, width = total_type(a), 16 * ROWS, 16 * COLUMNS
    # SPARE columns spread the stores to the tile of a over more banks.
    tile_a, tile_b = shared((DEPTH, height + SPARE), wide), shared((DEPTH, width), wide)
    next_a, next_b = local((ROWS // 4, 4), wide), local((COLUMNS // 4, 4), wide)
    totals = local((ROWS, COLUMNS), wide)
    fill(totals, 0)

    (ty, tx), top, side = seat(), block_idx.y * height, block_idx.x * width
    left, right, first, last = task(a, b, block_idx.z, parts, repeats)
    fetch_down(next_a, left, top, first, last)
    fetch_across(next_b, right, side, first, last, WIDTH)
    for start in range(first, last, DEPTH):
        deposit_down(tile_a, next_a)
        deposit_across(tile_b, next_b)
        barrier()
        # The next tiles travel from memory while these are multiplied.
        fetch_down(next_a, left, top, start + DEPTH, last)
        fetch_across(next_b, right, side, start + DEPTH, last, WIDTH)
        multiply(totals, tile_a, tile_b, ty, tx)
        barrier()
    put(c[block_idx.z], totals, top, side, WIDTH)


_KERNELS = matmul_tiled, matmul_lanes, matmul_dots, matmul_simple, add_parts


@op(*_KERNELS)
def matmul(a: Any, b: Any, dtype: DTypeLike | None = None) -> Tensor:
    """`a @ b`, with NumPy's rules for 1-D operands, batches and dtypes.

    A `dtype` converts both operands first, and is that of the result.

    >>> print(pg.ops.matmul([[1, 2], [3, 4]], [1, 1]))
    [3 7]
    >>> print(pg.ops.matmul(np.int8([100, 100]), np.int8([2, 1]), dtype=np.int32))
    300
    """
    left, right = tensors(a, b)
    if not (left.ndim and right.ndim):
        raise ValueError("matmul: an operand has no axes. To multiply by a number, write a * b")
    inner = right.shape[max(0, right.ndim - 2)]
    if left.shape[-1] != inner:
        raise ValueError(
            f"matmul: shapes {left.shape} and {right.shape} do not fit: "
            f"the first has {left.shape[-1]} columns and the second {inner} rows"
        )
    batch, dtype = batch_shape("matmul", left, right), _product_type(left, right, dtype)
    shape = (*batch, *left.shape[-2:-1], *right.shape[1:][-1:])
    if not (left.size and right.size):
        return filled(shape, 0, dtype, left)

    left, right = left.astype(dtype), right.astype(dtype)
    right = right.reshape(inner, 1) if right.ndim == 1 else right
    if math.prod(right.shape[:-2]) == 1:  # all of a's matrices are then rows of one product
        left, right = left.reshape(left.size // inner, inner), right.reshape(*right.shape[-2:])
        batch = ()
    left = left.reshape(1, inner) if left.ndim == 1 else left
    sizes = math.prod(batch), left.shape[-2], inner, right.shape[-1]
    by_dots = sizes[3] <= _THIN and inner >= 64
    left, left_repeat = stack(left, batch)
    right, right_repeat = stack(right.swapaxes(-1, -2) if by_dots else right, batch)

    def steps(work: Work, a: DeviceArray, b: DeviceArray) -> DeviceArray:
        count, rows, _, columns = sizes
        kernel, settings, run = (
            (matmul_dots, {}, _LONGEST_RUN) if by_dots else _plan(work.backend, dtype, *sizes)
        )
        parts = blocks(inner, run)
        unfinished = parts > 1 or kernel is matmul_lanes
        partial = np.dtype(np.float32) if unfinished and dtype == np.float16 else dtype
        c = work.empty((count * parts, rows, columns), partial)
        kernel.run(work, a, b, c, parts, (left_repeat, right_repeat), **settings)
        while parts > 1 or c.dtype != dtype:
            fewer = blocks(parts, 64)
            totals = work.empty((count, fewer, rows * columns), partial if fewer > 1 else dtype)
            add_parts.run(work, c.reshape(count, parts, rows * columns), totals)
            c, parts = totals, fewer
        return c

    return operation("matmul", [left, right], shape, dtype, steps)


@op(*_KERNELS)
def bmm(a: Any, b: Any) -> Tensor:
    """The products of two stacks of as many matrices: (n, i, k) and (n, k, j) give (n, i, j).

    >>> pg.ops.bmm(np.ones((5, 2, 3)), np.ones((5, 3, 4))).shape
    (5, 2, 4)
    """
    left, right = tensors(a, b)
    if left.ndim != 3 or right.ndim != 3 or left.shape[0] != right.shape[0]:
        raise ValueError(
            f"bmm: shapes {left.shape} and {right.shape} are not two stacks of as many matrices. "
            "matmul broadcasts"
        )
    return matmul(left, right)


def _product_type(a: Tensor, b: Tensor, wanted: DTypeLike | None) -> np.dtype[Any]:
    if wanted is None:
        return np.result_type(a.dtype, b.dtype)
    dtype = element_type(np.dtype(wanted), "the result", None).dtype
    for x in (a, b):
        if not np.can_cast(x.dtype, dtype, "same_kind"):
            raise TypeError(f"matmul: {x.dtype} does not convert to {dtype}. Use .astype() first.")
    return dtype


def _plan(
    backend: str, dtype: np.dtype[Any], count: int, rows: int, inner: int, columns: int
) -> tuple[LibraryKernel, dict[str, int], int]:
    """A kernel, its settings, and how much of the inner axis one of its threads may cover."""
    on_cpu = registry.kind(backend) is Kind.CPU
    if rows <= (1 if on_cpu else _THIN):
        # Short runs give a GPU enough threads, and let a CPU read few rows of b at a time.
        return matmul_simple, {}, 16 if on_cpu else 64 * rows
    if columns <= _THIN or (rows * columns <= 256 and not (on_cpu and inner >= 64)):
        return matmul_simple, {}, 256
    if on_cpu:
        return matmul_lanes, _lanes_settings(dtype, count, rows, columns), 8 * _LONGEST_RUN
    large = dtype.itemsize <= 4 and min(rows, columns) > 64
    large &= count * blocks(rows, 128) * blocks(columns, 128) >= 1.5 * _BUSY_BLOCKS
    side = 8 if large else 4
    tiles = count * blocks(rows, 16 * side) * blocks(columns, 16 * side)
    run = min(max(inner * tiles // _BUSY_BLOCKS, 512) if tiles < 64 else inner, _LONGEST_RUN)
    # On an H200, moving fours speeds the small tiles up by a tenth, and slows the large ones.
    width = 1 if large or columns % 4 else 4
    spare = 4 if registry.limits(backend).shared_bytes > _FULL_TILES else 0
    return matmul_tiled, {"ROWS": side, "COLUMNS": side, "WIDTH": width, "SPARE": spare}, run


def _lanes_settings(dtype: np.dtype[Any], count: int, rows: int, columns: int) -> dict[str, int]:
    # A sum takes two registers, or four if it has 64 bits. AVX-512 has 32, and AVX2 only 16.
    device = registry.host().hardware()
    down, across = 6, 2 if device.lanes >= 16 and dtype.itemsize <= 4 and columns > 32 else 1
    # Each band of rows packs the panels anew, so there are only as many as the threads need.
    wanted = blocks(8 * device.threads - 7, count * blocks(columns, 32 * across))
    bands = max(blocks(rows, _TALLEST_BAND), min(wanted, rows // 48))
    height = blocks(rows, bands * down) * down
    return {"height": height, "ROWS": down, "COLUMNS": across, "DEPTH": 256}
