"""The kernel of `attention` for many queries on a GPU: two tiled products for each 64 keys."""

from __future__ import annotations

import math

from playground.tensors.ops.arithmetic import matrix, total_type
from playground.tensors.ops.library import library_kernel
from playground.tensors.ops.tiles import (
    DEPTH,
    deposit_across,
    deposit_down,
    fetch_across,
    fetch_down,
    fill,
    multiply,
    own,
    put,
    seat,
    take,
)
from playground.tensors.ops.vocabulary import (
    Array,
    Comptime,
    barrier,
    block_idx,
    exp,
    load,
    local,
    shared,
    store,
    unroll,
    vec,
)


def pool(values: Array, tile: Array, OP: str) -> None:
    """Replaces a value for each query by the "max" or "sum" over the 16 threads that have one."""
    (ty, tx), other = seat(), local(len(values), values.dtype)
    for first in unroll(range(0, len(values), 4)):
        store(tile, (tx, own(ty, first)), load(values, first, 4))
    barrier()
    take(values, tile[0], ty)
    for thread in range(1, 16):
        take(other, tile[thread], ty)
        for i in range(len(values)):
            values[i] = max(values[i], other[i]) if OP == "max" else values[i] + other[i]
    barrier()


def multiply_visible(totals: Array, weights: Array, values: Array, lead: int) -> None:
    """`multiply`, less the keys after a query: a weight of 0 would not keep their NaN away.

    The tiles' lines are every fourth key, and the first lies `lead` places after the first query.
    """
    ty, tx = seat()
    down, across = local(totals.shape[0], totals.dtype), local(totals.shape[1], totals.dtype)
    for k in range(DEPTH):
        take(across, values[k], tx)
        take(down, weights[k], ty)
        for i in range(len(down)):
            for j in range(len(across)):
                totals[i, j] += down[i] * across[j] if lead + 4 * k <= own(ty, i) else 0


@library_kernel(
    block="256",
    grid="blocks(out.shape[1], 16 * ROWS), blocks(out.shape[2], 16 * COLUMNS), out.shape[0]",
    choices={"ROWS": (4, 8)},
)
def tiled_attention(
    q: Array,
    k: Array,
    v: Array,
    out: Array,
    scale: float,
    repeats: tuple[int, int, int] = (1, 1, 1),
    CAUSAL: Comptime[bool] = False,
    ROWS: Comptime[int] = 4,
    COLUMNS: Comptime[int] = 4,
) -> None:
    """`fused_attention` for GPUs: a thread keeps ROWS queries' scores and sums in its registers."""
    assert ROWS in (4, 8) and COLUMNS in (4, 8), "ROWS and COLUMNS are 4 or 8"
    wide, batch = total_type(q), block_idx.z
    queries, keys = matrix(q, batch, repeats[0]), matrix(k, batch, repeats[1])
    values = matrix(v, batch, repeats[2])
    # The left tile holds queries and then weights, and the right one keys and then values.
    left, right = shared((DEPTH, 16 * ROWS + 4), wide), shared((DEPTH, 16 * COLUMNS + 4), wide)
    next_q, next_k = local((ROWS // 4, 4), wide), local((1, 4), wide)
    next_v, scores = local((COLUMNS // 4, 4), wide), local((ROWS, 4), wide)
    # The sums so far are of exp(score - peak). They shrink whenever the peak rises.
    sums, added = local((ROWS, COLUMNS), wide), local((ROWS, COLUMNS), wide)
    peaks, risen, totals = local(ROWS, wide), local(ROWS, wide), local(ROWS, wide)
    fill(sums, 0)
    for i in range(ROWS):
        peaks[i], totals[i] = -math.inf, 0

    # Under a causal mask the last queries have most to do, so they start first.
    top = (out.shape[1] - 1) // (16 * ROWS) * 16 * ROWS - block_idx.x * 16 * ROWS
    (ty, tx), side, depth = seat(), block_idx.y * 16 * COLUMNS, q.shape[2]
    last = min(len(keys), top + 16 * ROWS) if CAUSAL else len(keys)
    for start in range(0, last, 64):
        fill(scores, 0)
        for d in range(0, depth, DEPTH):
            fetch_down(next_q, queries, top, d, depth)
            fetch_down(next_k, keys, start, d, depth)
            deposit_down(left, next_q)
            deposit_down(right, next_k)
            barrier()
            multiply(scores, left, right, ty, tx)
            barrier()

        for i in range(ROWS):
            visible = min(last, top + own(ty, i) + 1) if CAUSAL else last
            risen[i] = peaks[i]
            for j in range(4):
                scores[i, j] = scores[i, j] * scale if start + 4 * tx + j < visible else -math.inf
                risen[i] = max(risen[i], scores[i, j])
        pool(risen, left, "max")
        for i in range(ROWS):
            base = 0 if risen[i] == -math.inf else risen[i]
            shrink = exp(peaks[i] - base)
            peaks[i], part = risen[i], wide(0)
            for j in range(4):
                scores[i, j] = exp(scores[i, j] - base)
                part += scores[i, j]
            totals[i] = totals[i] * shrink + part
            for j in range(COLUMNS):
                sums[i, j] *= shrink

        # Each thread has four keys' weights, and gives one key's to each of four tiles.
        fill(added, 0)
        for j in unroll(range(4)):
            fetch_across(next_v, values, side, start + j, last, WIDTH=1, apart=4)
            for i in unroll(range(0, ROWS, 4)):
                four = vec(scores[i, j], scores[i + 1, j], scores[i + 2, j], scores[i + 3, j])
                store(left, (tx, own(ty, i)), four)
            deposit_across(right, next_v)
            barrier()
            if CAUSAL and start >= top:
                multiply_visible(added, left, right, start + j - top)
            else:
                multiply(added, left, right, ty, tx)
            barrier()
        for i in range(ROWS):
            for j in range(COLUMNS):
                sums[i, j] += added[i, j]

    pool(totals, left, "sum")
    for i in range(ROWS):
        share = 1 / totals[i]  # a division costs a GPU twenty products
        for j in range(COLUMNS):
            sums[i, j] *= share
    put(out[batch], sums, top, side, WIDTH=1)
