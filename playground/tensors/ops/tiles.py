"""Helpers for the GPU kernels that multiply tiles: `matmul`'s, `conv2d`'s and `attention`'s.

A block's 256 threads form a square of 16 x 16, and each keeps some rows and columns of the product
in its registers. A tile has a line for each of DEPTH steps of the inner axis, so that of the left
operand is transposed. Tiles travel in pieces of four elements, first to registers and then to
shared memory, which is read in fours only if it is always stored so.
"""

from __future__ import annotations

from playground.tensors.ops.helpers import load_as, store_any, total_type
from playground.tensors.ops.vocabulary import (
    Array,
    Number,
    load,
    local,
    store,
    thread_idx,
    unroll,
    vec,
)

DEPTH = 16


def seat() -> tuple[int, int]:
    """This thread's row and column in the block. Four neighbours form a square, to share reads."""
    return thread_idx.x // 32 * 2 + thread_idx.x % 2, thread_idx.x // 2 % 16


def own(thread: int, item: int) -> int:
    """The place of a thread's row or column. Its fours lie 64 apart, against bank conflicts."""
    return 4 * thread + (item // 4 * 64 + item % 4)


def place(piece: int, across: int) -> tuple[int, int]:
    """Where one of a thread's pieces lies, in a tile that is so many pieces across."""
    row, column = divmod(thread_idx.x, across)
    return row + piece * (256 // across), column


def fetch_down(held: Array, a: Array, top: int, start: int, last: int) -> None:
    """Reads this thread's pieces of the left operand, which run down its columns."""
    wide = total_type(a)
    for piece in unroll(range(len(held))):
        i, j = place(piece, DEPTH)
        for item in unroll(range(4)):
            # Repeating the last row is quicker than testing for it. Such totals are never stored.
            row, k = min(top + 4 * i + item, a.shape[0] - 1), start + j
            held[piece, item] = wide(a[row, k]) if k < last else 0


def fetch_across(
    held: Array, b: Array, side: int, start: int, last: int, WIDTH: int, apart: int = 1
) -> None:
    """Reads this thread's pieces of the right operand, from every `apart`th row."""
    wide = total_type(b)
    for piece in unroll(range(len(held))):
        i, j = place(piece, 16 * len(held))
        for item in unroll(range(0, 4, WIDTH)):
            k, column = start + apart * i, min(side + 4 * j + item, b.shape[1] - WIDTH)
            values = load_as(b, (k, column), wide, WIDTH) if k < last else wide(0)
            store_any(held, (piece, item), values, WIDTH)


def deposit_down(tile: Array, held: Array) -> None:
    for piece in unroll(range(len(held))):
        i, j = place(piece, DEPTH)
        store(tile, (j, 4 * i), load(held, (piece, 0), 4))


def deposit_across(tile: Array, held: Array) -> None:
    for piece in unroll(range(len(held))):
        i, j = place(piece, 16 * len(held))
        store(tile, (i, 4 * j), load(held, (piece, 0), 4))


def take(items: Array, line: Array, thread: int) -> None:
    """Copies a thread's items from one line of a tile to its registers."""
    for first in unroll(range(0, len(items), 4)):
        store(items, first, load(line, 4 * thread + 16 * first, 4))


def fill(totals: Array, value: Number) -> None:
    for i in unroll(range(len(totals))):
        store(totals, (i, 0), vec(totals.dtype(value), width=totals.shape[1]))


def multiply(totals: Array, left: Array, right: Array, ty: int, tx: int) -> None:
    """Adds this thread's share of the tiles' product to its totals."""
    down, across = local(totals.shape[0], totals.dtype), local(totals.shape[1], totals.dtype)
    # Drivers unroll all three loops, and fuse each product with its sum.
    for k in range(DEPTH):
        take(across, right[k], tx)
        take(down, left[k], ty)
        for i in range(len(down)):
            for j in range(len(across)):
                totals[i, j] += down[i] * across[j]


def put(c: Array, totals: Array, top: int, side: int, WIDTH: int) -> None:
    """Stores the totals that lie inside the matrix."""
    ty, tx = seat()
    for i in unroll(range(totals.shape[0])):
        for j in unroll(range(0, totals.shape[1], WIDTH)):
            row, column = top + own(ty, i), side + own(tx, j)
            if row < c.shape[0] and column < c.shape[1]:
                store_any(c, (row, column), load_as(totals, (i, j), totals.dtype, WIDTH), WIDTH)
