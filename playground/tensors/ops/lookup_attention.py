"""`table_attention`: an approximation in which each score is one lookup by two byte codes.

k-means on the device turns each matrix's rows into codes for a palette of centres. Its kernels take
the rows transposed, as (matrices, d, rows), so that neighbouring threads read neighbouring
elements. They use no atomics, so a seed gives the same palette on every run.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from playground.runtime.device_array import DeviceArray
from playground.tensors.operations import Work, operation, tensors
from playground.tensors.ops.arguments import expanded, integer
from playground.tensors.ops.attention_kernels import GRID, merge_attention, softmax_times_values
from playground.tensors.ops.cosines import CosineTable, binned
from playground.tensors.ops.exact_attention import (
    checked_causal,
    checked_operands,
    checked_scale,
    columns_per_thread,
    in_parts,
)
from playground.tensors.ops.helpers import blocks
from playground.tensors.ops.library import library_kernel, op
from playground.tensors.ops.vocabulary import (
    Array,
    Comptime,
    Vector,
    barrier,
    block_idx,
    fma,
    global_idx,
    i32,
    index,
    isfinite,
    log,
    random,
    shared,
    sqrt,
    thread_idx,
    unroll,
    vec,
)
from playground.tensors.tensor import Tensor

# Loop trips for one thread in one launch. Longer launches can trip a driver's watchdog.
_MOST_TRIPS = 2**15


@library_kernel(block="256", grid="x.shape[0]")
def choose_centres(
    x: Array, centres: Array, nearest: Array, first: int, last: int, seed: int
) -> None:
    """k-means++: each centre is a row, drawn by its squared distance from the centres so far.

    A copy of a chosen row has distance zero, so no row is chosen twice while others remain. This
    launch chooses centres `first` to `last`, and `nearest` carries the distances to the next.
    """
    bids, bidders = shared(256, x.dtype), shared(256, i32)
    n, t = block_idx.x, thread_idx.x
    _, depth, rows = x.shape
    for centre in range(first, last):
        best, bidder = x.dtype(-1), 0
        for start in range(0, rows, 256):
            row = start + t
            if row < rows:
                distance = x.dtype(0)
                for d in range(depth):
                    gap = x[n, d, row] - (centres[n, centre - 1, d] if centre else 0)
                    distance = fma(gap, gap, distance)
                if centre > 1:
                    distance = min(distance, nearest[n, row])
                nearest[n, row] = distance
                # The highest of weight / exponential variate is a draw in proportion to weight.
                bid = distance / -log(max(random.uniform(seed, (centre, row)), 1e-9))
                if isfinite(distance) and bid > best:
                    best, bidder = bid, row
        bids[t], bidders[t] = best, bidder
        barrier()
        for level in range(8):
            half = 128 >> level
            if t < half and bids[t + half] > bids[t]:
                bids[t], bidders[t] = bids[t + half], bidders[t + half]
            barrier()
        for d in range(t, depth, 256):
            centres[n, centre, d] = x[n, d, bidders[0]]
        barrier()


@library_kernel(over="codes.shape")
def assign_codes(x: Array, centres: Array, codes: Array, nearest: Array) -> None:
    """Gives each row its nearest centre. A row with NaN or infinity is infinitely far from all."""
    n, row = index()
    _, size, depth = centres.shape
    best, code = x.dtype(math.inf), 0
    for first in range(0, size, 4):
        distances = vec(x.dtype(0), width=4)
        for d in range(depth):
            own = x[n, d, row]
            for j in unroll(range(4)):
                gap = own - centres[n, min(first + j, size - 1), d]
                distances[j] = fma(gap, gap, distances[j])
        for j in unroll(range(4)):
            if first + j < size and isfinite(distances[j]) and distances[j] < best:
                best, code = distances[j], first + j
    codes[n, row], nearest[n, row] = code, best


@library_kernel(over="centres.shape")
def move_centres(x: Array, codes: Array, nearest: Array, centres: Array, step: int = 1) -> None:
    """Moves each centre to the mean of its rows, among every `step`th. One with none stays."""
    n, centre, d = index()
    # Offsets from the centre are summed, so that equal rows leave it exactly where it is.
    here, offset, members = centres[n, centre, d], x.dtype(0), 0
    for row in range(0, x.shape[2], step):
        if codes[n, row] == centre and isfinite(nearest[n, row]):
            offset += x[n, d, row] - here
            members += 1
    centres[n, centre, d] = here + offset / max(members, 1)


class Palette(NamedTuple):
    centres: DeviceArray  # (matrices, size, d)
    codes: DeviceArray  # (matrices, rows)
    nearest: DeviceArray  # each row's squared distance from its centre


def cluster(work: Work, x: DeviceArray, size: int, iterations: int, seed: int) -> Palette:
    count, depth, rows = x.shape
    size = min(size, rows)
    centres = work.empty((count, size, depth), x.dtype)
    codes = work.empty((count, rows), np.dtype(np.uint8))
    nearest = work.empty((count, rows), x.dtype)
    at_once = max(1, _MOST_TRIPS // (blocks(rows, 256) * (depth + 4) + 16))
    for first in range(0, size, at_once):
        choose_centres.run(work, x, centres, nearest, first, min(first + at_once, size), seed)
    assign_codes.run(work, x, centres, codes, nearest)
    for _ in range(iterations):
        move_centres.run(work, x, codes, nearest, centres, blocks(rows, _MOST_TRIPS))
        assign_codes.run(work, x, centres, codes, nearest)
    return Palette(centres, codes, nearest)


@library_kernel(over="table.shape")
def score_centres(
    queries: Array,
    keys: Array,
    table: Array,
    scale: float,
    cosines: Array = None,
    reach: float = 1.0,
) -> None:
    """The score of every key centre with every query centre: a dot product, or a binned cosine."""
    n, key, query = index()
    total = table.dtype(0)
    for d in range(keys.shape[2]):
        a, b = queries[n, query, d], keys[n, key, d]
        total = fma(a, b, total) if cosines is None else fma(a - b, a - b, total)
    table[n, key, query] = scale * (
        total if cosines is None else table.dtype(binned(cosines, sqrt(total), reach))
    )


def looked_up(operands: Any, key: int, is_first: bool) -> Vector:
    table, query_code, key_codes, KEYS = operands
    scores = vec(table.dtype(0), width=KEYS)
    for j in unroll(range(KEYS)):
        scores[j] = table[key_codes[min(key + j, key_codes.shape[0] - 1)], query_code]
    return scores


@library_kernel(block="32, 8", grid=GRID, choices={"KEYS": (4, 8)})
def attend_by_table(
    query_codes: Array,
    key_codes: Array,
    table: Array,
    v: Array,
    out: Array,
    causal: bool = False,
    norms: Array = None,
    parts: int = 1,
    KEYS: Comptime[int] = 4,
    COLUMNS: Comptime[int] = 8,
    ALIGNED: Comptime[bool] = False,
) -> None:
    """`fused_attention` with table[key's code, query's code] in place of each dot product."""
    n = block_idx.z // parts
    code = query_codes[n, min(global_idx.x, out.shape[1] - 1)]
    operands = table[n], code, key_codes[n], KEYS
    softmax_times_values(
        looked_up, operands, v[n], out, norms, parts, causal, KEYS, COLUMNS, ALIGNED
    )


@library_kernel(over="y.shape")
def mark_uncoded(x: Array, nearest: Array, y: Array) -> None:
    """Copies x, with NaN for the rows that no centre is near. All 256 codes may be in use."""
    n, row, column = index()
    y[n, row, column] = x[n, row, column] if isfinite(nearest[n, row]) else math.nan


@op(
    attend_by_table,
    score_centres,
    choose_centres,
    assign_codes,
    move_centres,
    mark_uncoded,
    merge_attention,
)
def table_attention(
    q: Any,
    k: Any,
    v: Any,
    *,
    palette: int = 256,
    scale: float | None = None,
    causal: bool = False,
    iterations: int = 4,
    seed: int = 0,
    cosine: CosineTable | None = None,
) -> Tensor:
    """`attention`, with each row of q and of k replaced by the nearest of `palette` centres.

    It is exact if neither has more distinct rows than that, and can be far off otherwise. The
    centres come from `iterations` rounds of k-means. Given a `cosine_table`, a score is `scale`
    (by default 1) times its cosine for the distance between the two centres.

    >>> q = k = np.ones((2, 4))
    >>> pg.ops.table_attention(q, k, [[1.0], [3.0]], palette=2).tolist()
    [[2.0], [2.0]]
    """
    (q, k, v), shape = checked_operands("table_attention", q, k, v)
    size, rounds = integer("palette", palette), integer("iterations", iterations)
    seed = integer("seed", seed)
    if not 1 <= size <= 256:
        raise ValueError(f"table_attention: a code is one byte, so palette is 1 to 256, not {size}")
    if rounds < 0:
        raise ValueError(f"table_attention: iterations must be 0 or more, not {rounds}")
    if not 0 <= seed < 2**31:
        raise ValueError(f"table_attention: seed must be from 0 to 2**31 - 1, not {seed}")
    if not isinstance(cosine, CosineTable | None):
        raise TypeError("table_attention: cosine must be None or what ops.cosine_table returns")
    factor = checked_scale(scale, 1.0 if cosine else 1 / math.sqrt(max(q.shape[-1], 1)))
    masked, reach = checked_causal(causal), cosine.reach if cosine else 1.0

    count, wide = math.prod(shape[:-2]), np.result_type(v.dtype, np.float32)
    q, k, v = (expanded(x, shape[:-2]).reshape(count, *x.shape[-2:]) for x in (q, k, v))
    operands = [q.astype(wide).swapaxes(1, 2), k.astype(wide).swapaxes(1, 2), v]

    def steps(
        work: Work, q: DeviceArray, k: DeviceArray, v: DeviceArray, bins: DeviceArray | None = None
    ) -> DeviceArray:
        queries, keys = (cluster(work, x, size, rounds, seed) for x in (q, k))
        return attend(work, queries, keys, v, factor, masked, bins, reach)

    if cosine:
        operands = tensors(*operands, cosine.table)
    return operation("table_attention", operands, shape, v.dtype, steps)


def attend(
    work: Work,
    queries: Palette,
    keys: Palette,
    v: DeviceArray,
    scale: float,
    causal: bool,
    bins: DeviceArray | None = None,
    reach: float = 1.0,
) -> DeviceArray:
    """Computes attention from queries and keys that are already clustered."""
    count, size, _ = keys.centres.shape
    table = work.empty((count, size, queries.centres.shape[1]), keys.centres.dtype)
    score_centres.run(work, queries.centres, keys.centres, table, scale, bins, reach)
    values = work.empty(v.shape, v.dtype)
    mark_uncoded.run(work, v, keys.nearest, values)

    def launch(out: DeviceArray, norms: DeviceArray | None, parts: int) -> None:
        arguments = queries.codes, keys.codes, table, values, out, causal, norms, parts
        aligned = not work.on_cpu and v.shape[2] % 4 == 0
        attend_by_table.run(work, *arguments, COLUMNS=columns_per_thread(v), ALIGNED=aligned)

    out = in_parts(work, launch, (*queries.codes.shape, v.shape[2]), v)
    marked = work.empty(out.shape, out.dtype)
    mark_uncoded.run(work, out, queries.nearest, marked)
    return marked
