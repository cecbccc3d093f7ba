"""The kernel of `matmul` for GPUs. Its 256 threads move tiles in pieces of four elements."""

from __future__ import annotations

from playground.ops.arithmetic import total_type
from playground.ops.library import library_kernel
from playground.ops.product_kernels import Repeats, task
from playground.ops.row_access import load_as, store_any
from playground.ops.vocabulary import (
    Array,
    Comptime,
    barrier,
    block_idx,
    load,
    local,
    shared,
    store,
    thread_idx,
    unroll,
    vec,
)

DEPTH = 16  # of the inner axis, in one tile


def place(piece: int, across: int) -> tuple[int, int]:
    """Where one of a thread's pieces lies, in a tile that is so many pieces across."""
    row, column = divmod(thread_idx.x, across)
    return row + piece * (256 // across), column


def fetch_down(held: Array, a: Array, top: int, start: int, last: int) -> None:
    """Reads this thread's pieces of a's tile. They run down columns, for the tile is transposed."""
    wide = total_type(a)
    for piece in unroll(range(len(held))):
        i, j = place(piece, DEPTH)
        for item in unroll(range(4)):
            # Repeating the last row is quicker than testing for it. Such totals are never stored.
            row, k = min(top + 4 * i + item, a.shape[0] - 1), start + j
            held[piece, item] = wide(a[row, k]) if k < last else 0


def fetch_across(held: Array, b: Array, side: int, start: int, last: int, WIDTH: int) -> None:
    """The same for b's tile, whose pieces run along rows."""
    wide = total_type(b)
    for piece in unroll(range(len(held))):
        i, j = place(piece, 16 * len(held))
        for item in unroll(range(0, 4, WIDTH)):
            k, column = start + i, min(side + 4 * j + item, b.shape[1] - WIDTH)
            values = load_as(b, (k, column), wide, WIDTH) if k < last else wide(0)
            store_any(held, (piece, item), values, WIDTH)


def take(own: Array, line: Array, thread: int) -> None:
    """A thread's items come in fours, 64 apart, so that its neighbours use other banks."""
    for first in unroll(range(0, len(own), 4)):
        store(own, first, load(line, 4 * thread + 16 * first, 4))


@library_kernel(
    block="256",
    grid="blocks(c.shape[2], 16 * COLUMNS), blocks(c.shape[1], 16 * ROWS), c.shape[0]",
    choices={"ROWS": (4, 8, 16), "COLUMNS": (4, 8)},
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
    assert ROWS in (4, 8, 16) and COLUMNS in (4, 8), "ROWS is 4, 8 or 16, and COLUMNS 4 or 8"
    assert WIDTH in (1, 4) and b.shape[2] % WIDTH == 0, "WIDTH is 4 for whole fours, or else 1"
    wide, height, width = total_type(a), 16 * ROWS, 16 * COLUMNS
    # SPARE columns spread the stores to the tile of a over more banks.
    tile_a, tile_b = shared((DEPTH, height + SPARE), wide), shared((DEPTH, width), wide)
    next_a, next_b = local((ROWS // 4, 4), wide), local((COLUMNS // 4, 4), wide)
    down, across = local(ROWS, wide), local(COLUMNS, wide)
    totals = local((ROWS, COLUMNS), wide)
    for i in unroll(range(ROWS)):
        store(totals, (i, 0), vec(wide(0), width=COLUMNS))

    # Four neighbouring threads form a square, so that each read of shared memory serves two.
    tx, ty = thread_idx.x // 2 % 16, thread_idx.x // 32 * 2 + thread_idx.x % 2
    top, side = block_idx.y * height, block_idx.x * width
    left, right, first, last = task(a, b, block_idx.z, parts, repeats)
    fetch_down(next_a, left, top, first, last)
    fetch_across(next_b, right, side, first, last, WIDTH)
    for start in range(first, last, DEPTH):
        # Tiles that are only ever stored in whole fours are read in fours too, which is faster.
        for piece in unroll(range(len(next_a))):
            i, j = place(piece, DEPTH)
            store(tile_a, (j, 4 * i), load(next_a, (piece, 0), 4))
        for piece in unroll(range(len(next_b))):
            i, j = place(piece, width // 4)
            store(tile_b, (i, 4 * j), load(next_b, (piece, 0), 4))
        barrier()
        # The next tiles travel from memory while these are multiplied.
        fetch_down(next_a, left, top, start + DEPTH, last)
        fetch_across(next_b, right, side, start + DEPTH, last, WIDTH)
        for k in range(DEPTH):
            take(across, tile_b[k], tx)
            take(down, tile_a[k], ty)
            # Drivers unroll all three loops, and fuse the product with the sum.
            for i in range(ROWS):
                for j in range(COLUMNS):
                    totals[i, j] += down[i] * across[j]
        barrier()

    for i in unroll(range(ROWS)):
        for j in unroll(range(0, COLUMNS, WIDTH)):
            row = top + 4 * ty + (i // 4 * 64 + i % 4)
            column = side + 4 * tx + (j // 4 * 64 + j % 4)
            if row < c.shape[1] and column < c.shape[2]:
                values = load_as(totals, (i, j), wide, WIDTH)
                store_any(c, (block_idx.z, row, column), values, WIDTH)
