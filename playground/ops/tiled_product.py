"""The kernel of `matmul` for GPUs. Its 256 threads move tiles in pieces of WIDTH elements."""

from __future__ import annotations

from playground.ops.arithmetic import total_type
from playground.ops.library import library_kernel
from playground.ops.product_kernels import Repeats, task
from playground.ops.row_access import load_as, store_any
from playground.ops.vocabulary import (
    Array,
    Comptime,
    Vector,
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

Place = tuple[int, int]


def place(piece: int, columns: int, WIDTH: int) -> Place:
    """Where one of a thread's pieces lies in a tile with so many columns."""
    row, column = divmod(WIDTH * thread_idx.x, columns)
    return row + piece * (256 * WIDTH // columns), column


def fetch(held: Array, x: Array, corner: Place, end: Place, columns: int, WIDTH: int) -> None:
    """Reads this thread's pieces of a tile into its registers, with zeros from the end on."""
    wide = total_type(x)
    for piece in unroll(range(held.shape[0])):
        i, j = place(piece, columns, WIDTH)
        row, column = corner[0] + i, corner[1] + j
        inside = row < end[0] and column < end[1]
        values = load_as(x, (row, column), wide, WIDTH) if inside else wide(0)
        store_any(held, (piece, 0), values, WIDTH)


def own_items(line: Array, thread: int, COUNT: int) -> Vector:
    """They come in fours, 64 apart, so that neighbouring threads use other banks."""
    items = load(line, 4 * thread, 4)
    return vec(items, load(line, 4 * thread + 64, 4)) if COUNT == 8 else items


@library_kernel(
    block="256",
    grid="blocks(c.shape[2], 16 * COLUMNS), blocks(c.shape[1], 16 * ROWS), c.shape[0]",
    choices={"ROWS": (4, 8), "COLUMNS": (4, 8), "DEPTH": (16, 32)},
)
def matmul_tiled(
    a: Array,
    b: Array,
    c: Array,
    parts: int = 1,
    repeats: Repeats = (1, 1),
    ROWS: Comptime[int] = 8,
    COLUMNS: Comptime[int] = 8,
    DEPTH: Comptime[int] = 16,
    WIDTH: Comptime[int] = 1,
    SPARE: Comptime[int] = 0,
) -> None:
    """For GPUs: tiles in shared memory, and ROWS x COLUMNS totals in each thread's registers.

    A WIDTH of 4 moves four elements at once, and needs rows that are multiples of four long.
    """
    assert ROWS in (4, 8) and COLUMNS in (4, 8), "ROWS and COLUMNS are 4 or 8"
    assert DEPTH in (16, 32, 64) and WIDTH in (1, 4), "DEPTH is 16, 32 or 64, and WIDTH 1 or 4"
    assert a.shape[2] % WIDTH == 0 and b.shape[2] % WIDTH == 0, "rows must hold whole pieces"
    wide, height, width = total_type(a), 16 * ROWS, 16 * COLUMNS
    # The tile of a is transposed. SPARE columns spread the stores to it over more banks.
    tile_a, tile_b = shared((DEPTH, height + SPARE), wide), shared((DEPTH, width), wide)
    next_a = local((height * DEPTH // (256 * WIDTH), WIDTH), wide)
    next_b = local((DEPTH * width // (256 * WIDTH), WIDTH), wide)
    totals = local((ROWS, COLUMNS), wide)
    for i in unroll(range(ROWS)):
        store(totals, (i, 0), vec(wide(0), width=COLUMNS))

    # Four neighbouring threads form a square, so that each read of shared memory serves two.
    tx, ty = thread_idx.x // 2 % 16, thread_idx.x // 32 * 2 + thread_idx.x % 2
    top, side = block_idx.y * height, block_idx.x * width
    left, right, first, last = task(a, b, block_idx.z, parts, repeats)
    _, rows, columns = c.shape
    fetch(next_a, left, (top, first), (rows, last), DEPTH, WIDTH)
    fetch(next_b, right, (first, side), (last, columns), width, WIDTH)
    for start in range(first, last, DEPTH):
        for piece in unroll(range(len(next_a))):
            row, column = place(piece, DEPTH, WIDTH)
            for item in unroll(range(WIDTH)):
                tile_a[column + item, row] = next_a[piece, item]
        for piece in unroll(range(len(next_b))):
            values = load_as(next_b, (piece, 0), wide, WIDTH)
            store_any(tile_b, place(piece, width, WIDTH), values, WIDTH)
        barrier()
        # The next tiles travel from memory while these are multiplied.
        fetch(next_a, left, (top, start + DEPTH), (rows, last), DEPTH, WIDTH)
        fetch(next_b, right, (start + DEPTH, side), (last, columns), width, WIDTH)
        for quad in range(0, DEPTH, 4):
            for k in unroll(range(4)):
                down = own_items(tile_a[quad + k], ty, ROWS)
                across = own_items(tile_b[quad + k], tx, COLUMNS)
                for i in unroll(range(ROWS)):
                    for j in unroll(range(COLUMNS)):
                        totals[i, j] += down[i] * across[j]  # drivers fuse the two operations
        barrier()

    for i in unroll(range(ROWS)):
        for j in unroll(range(0, COLUMNS, WIDTH)):
            row = top + 4 * ty + (i // 4 * 64 + i % 4)
            column = side + 4 * tx + (j // 4 * 64 + j % 4)
            if row < rows and column < columns:
                values = load_as(totals, (i, j), wide, WIDTH)
                store_any(c, (block_idx.z, row, column), values, WIDTH)
