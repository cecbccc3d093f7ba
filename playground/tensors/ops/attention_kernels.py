"""The kernels of attention. They use an online softmax, so a block holds one tile of scores.

In `fused_attention` a block has 32 queries along x, and 8 groups of threads along y. The groups
divide first a tile's keys, to score them, and then the columns of the values. `tiled_attention` is
for many queries on a GPU, and does two tiled products for each 64 keys.
"""

from __future__ import annotations

import math
from typing import Any

from playground.tensors.ops.helpers import matrix, share, total_type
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
    Vector,
    barrier,
    block_idx,
    exp,
    fma,
    global_idx,
    index,
    load,
    local,
    shared,
    store,
    thread_idx,
    unroll,
    vec,
    where,
)

GRID = "blocks(out.shape[1], 32), blocks(out.shape[2], 8 * COLUMNS), out.shape[0]"


def quad(x: Array, row: int, column: int, ALIGNED: bool) -> Vector:
    """x[row, column:column + 4]. Past the end of the row it repeats elements."""
    wide, last = total_type(x), x.shape[1] - 1
    if ALIGNED:
        return wide(load(x, (row, min(column, last - 3)), 4))
    items = vec(wide(0), width=4)
    for j in unroll(range(4)):
        items[j] = wide(x[row, min(column + j, last)])
    return items


def softmax_times_values(
    score: Any,
    operands: Any,
    values: Array,
    out: Array,
    norms: Array,
    parts: int,
    causal: bool,
    KEYS: int,
    COLUMNS: int,
    ALIGNED: bool,
) -> None:
    """`score(operands, key, is_first)` gives this thread's query's scores for KEYS keys."""
    wide, tx, group = total_type(out), thread_idx.x, thread_idx.y
    weights, by_group = shared((8 * KEYS, 32), wide), shared((8, 32), wide)
    query, column = global_idx.x, (8 * block_idx.y + group) * COLUMNS
    columns = min(COLUMNS, out.shape[2] - column)
    first, last = share(values.shape[0], block_idx.z % parts, parts)
    if causal:
        last = min(last, 32 * block_idx.x + 32)
    visible = min(last, query + 1) if causal else last

    # The sums so far are of exp(score - peak). They shrink whenever the peak rises.
    peak, total, sums = wide(-math.inf), wide(0), local(COLUMNS, wide)
    for c in range(COLUMNS):
        sums[c] = 0
    for start in range(first, last, 8 * KEYS):
        key = start + group * KEYS
        scores = score(operands, key, start == first)
        for j in unroll(range(KEYS)):
            scores[j] = scores[j] if key + j < visible else -math.inf
        by_group[group, tx] = max(scores)
        barrier()
        old = peak
        for other in range(8):
            peak = max(peak, by_group[other, tx])
        base = 0 if peak == -math.inf else peak
        shrink = exp(old - base)
        total *= shrink
        for j in unroll(range(KEYS)):
            weight = exp(scores[j] - base)
            weights[group * KEYS + j, tx] = weight
            total += weight
        barrier()
        count = min(8 * KEYS, last - start)
        common = max(0, min(count, 32 * block_idx.x - start)) if causal else count
        for c in range(0, columns, 4):
            added = vec(wide(0), width=4)
            for j in range(common):
                added = fma(weights[j, tx], quad(values, start + j, column + c, ALIGNED), added)
            # Some queries do not see these keys, and a weight of 0 would not keep a NaN away.
            for j in range(common, count):
                more = fma(weights[j, tx], quad(values, start + j, column + c, ALIGNED), added)
                added = where(start + j < visible, more, added)
            store(sums, c, load(sums, c, 4) * shrink + added)

    by_group[group, tx] = total
    barrier()
    total = wide(0)
    for other in range(8):
        total += by_group[other, tx]
    if query < out.shape[1]:
        for c in range(columns):
            out[block_idx.z, query, column + c] = sums[c] / total if norms is None else sums[c]
        if norms is not None and column == 0:
            store(norms, (block_idx.z, query, 0), vec(peak, total))


def dot_products(operands: Any, key: int, is_first: bool) -> Vector:
    queries, keys, scale, tile, KEYS, DEPTH, ALIGNED = operands
    wide, depth = total_type(queries), queries.shape[1]
    scores = vec(wide(0), width=KEYS)
    for start in range(0, depth, DEPTH):
        # A head that fits the tile is fetched once. The tile has a column for each query.
        if is_first or depth > DEPTH:
            barrier()
            for i in range(thread_idx.y, 32, 8):
                query = min(32 * block_idx.x + i, queries.shape[0] - 1)
                for d in range(thread_idx.x, DEPTH, 32):
                    tile[d, i] = wide(queries[query, start + d]) if start + d < depth else 0
            barrier()
        count = min(DEPTH, depth - start)
        for d in range(0, count, 4 if ALIGNED else 1):
            for j in unroll(range(KEYS)):
                row = keys[min(key + j, keys.shape[0] - 1)]
                items = load(row, start + d, 4) if ALIGNED else (row[start + d],)
                for e in unroll(range(len(items))):
                    scores[j] = fma(tile[d + e, thread_idx.x], wide(items[e]), scores[j])
    return scores * scale


@library_kernel(block="32, 8", grid=GRID, choices={"KEYS": (4, 8), "DEPTH": (32, 64, 128)})
def fused_attention(
    q: Array,
    k: Array,
    v: Array,
    out: Array,
    scale: float,
    causal: bool = False,
    norms: Array = None,
    parts: int = 1,
    repeats: tuple[int, int, int] = (1, 1, 1),
    KEYS: Comptime[int] = 4,
    DEPTH: Comptime[int] = 64,
    COLUMNS: Comptime[int] = 8,
    ALIGNED: Comptime[bool] = False,
) -> None:
    """out = softmax(scale * q @ k.mT) @ v, for stacks of matrices, with no scores in memory.

    ALIGNED promises that all rows are multiples of four long. With the keys cut into `parts`, out
    gets each part's sums undivided, and `norms` their peaks and totals.
    """
    batch, tile = block_idx.z // parts, shared((DEPTH, 33), total_type(q))
    queries, keys = matrix(q, batch, repeats[0]), matrix(k, batch, repeats[1])
    operands = queries, keys, scale, tile, KEYS, DEPTH, ALIGNED
    values = matrix(v, batch, repeats[2])
    softmax_times_values(
        dot_products, operands, values, out, norms, parts, causal, KEYS, COLUMNS, ALIGNED
    )


@library_kernel(over="out.shape")
def merge_attention(sums: Array, norms: Array, out: Array) -> None:
    """Joins the parts of a long run of keys, each weighted by how near its peak is to the top."""
    batch, query, column = index()
    parts = sums.shape[0] // out.shape[0]
    peak = sums.dtype(-math.inf)
    for part in range(batch * parts, batch * parts + parts):
        peak = max(peak, norms[part, query, 0])
    value, total = sums.dtype(0), sums.dtype(0)
    for part in range(batch * parts, batch * parts + parts):
        weight = exp(norms[part, query, 0] - peak)
        value += weight * sums[part, query, column]
        total += weight * norms[part, query, 1]
    out[batch, query, column] = value / total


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
