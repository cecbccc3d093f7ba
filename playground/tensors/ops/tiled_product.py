"""The kernel of `matmul` for GPUs."""

from __future__ import annotations

from playground.tensors.ops.arithmetic import total_type
from playground.tensors.ops.library import library_kernel
from playground.tensors.ops.product_kernels import Repeats, task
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
from playground.tensors.ops.vocabulary import Array, Comptime, barrier, block_idx, local, shared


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
