"""Lesson 6: reductions by trees and by subgroups.

Sums are of positive numbers, so that nothing cancels and a single missing term shows.
"""

from math import ceil

import numpy as np

from playground.teaching.lessons import Shipped


def _readings(rng: np.random.Generator, rows: int, cols: int) -> dict[str, object]:
    """The second station is always far colder, which shows a maximum that starts too high."""
    ceilings = np.resize([-5, -85, -40], (rows, 1))
    return {"readings": rng.uniform(-90, ceilings, (rows, cols)).astype(np.float32)}


EXERCISES = (
    Shipped(
        "block-sums",
        inputs=lambda rng, n: {"x": rng.uniform(1, 10, n).astype(np.float32)},
        ref=lambda x: {"sums": np.add.reduceat(x, np.arange(0, x.size, 128))},
        grid=lambda sums: sums.size,
        block=128,
        budget={"global_reads": 1, "global_writes": 1, "shared_reads": 20, "bank_conflicts": 0},
        hints=[
            "Load a tile of 128, with 0 for the threads past the end of `x`, and wait at a "
            "barrier.",
            "Start with `stride = 64`, and halve it `while stride > 0`. On each trip the threads "
            "with `t < stride` add `tile[t + stride]` to `tile[t]`.",
            "The barrier goes inside the loop but outside the `if`. Afterwards thread 0 stores "
            "`tile[0]` in `sums[block_idx.x]`.",
        ],
        solution="""\
def block_sums(x, sums):
    tile = shared(128, f32)
    i, t = global_idx.x, thread_idx.x
    tile[t] = x[i] if i < x.size else 0.0  # 0 changes no sum
    barrier()
    stride = 64
    while stride > 0:
        if t < stride:
            tile[t] += tile[t + stride]
        barrier()  # the next step reads what this one wrote
        stride //= 2
    if t == 0:
        sums[block_idx.x] = tile[0]
""",
    ),
    Shipped(
        "dot-product",
        inputs=lambda rng, n: {
            "a": rng.uniform(1, 3, n).astype(np.float32),
            "b": rng.uniform(1, 3, n).astype(np.float32),
        },
        ref=lambda a, b: {"result": (a * b).sum(keepdims=True)},
        sizes=range(1, 2001),
        grid=4,
        block=64,
        budget={
            "global_reads": lambda a: 2 * ceil(a.size / 256) + 1,
            "total_global_writes": 8,
            "sectors": 5,
        },
        hints=[
            "First let each thread add up its own products in a variable, with a grid-stride loop.",
            "After the loop, `subgroup.sum` combines 32 of those totals. The launch has 8 "
            "subgroups.",
            "Every lane gets the sum, so only the one with `subgroup.lane == 0` should "
            "`atomic.add` it to `result`.",
        ],
        solution="""\
def dot_product(a, b, result):
    total = 0.0
    for i in range(global_idx.x, a.size, grid_dim.x * block_dim.x):
        total += a[i] * b[i]
    total = subgroup.sum(total)  # outside the `if`, so that all 32 lanes take part
    if subgroup.lane == 0:
        atomic.add(result, 0, total)
""",
    ),
    Shipped(
        "warmest",
        inputs=_readings,
        ref=lambda readings: {"warmest": readings.max(axis=1)},
        sizes=(range(1, 13), range(1, 201)),
        grid=lambda warmest: warmest.size,
        block=64,
        budget={
            "global_reads": lambda readings: ceil(readings.shape[1] / 64) + 2,
            "shared_reads": 20,
        },
        hints=[
            "Every reading is below zero. Which starting value changes no maximum?",
            "A block of 64 threads is two subgroups. `subgroup.max` gives each its own answer, and "
            "each has a lane 0.",
            "Let each lane 0 store its maximum in a `shared(2, f32)`, at `t // 32`. After a "
            "barrier, thread 0 stores the larger of the two.",
        ],
        solution="""\
def warmest_reading(readings, warmest):
    parts = shared(2, f32)  # one for each subgroup
    row, t = block_idx.x, thread_idx.x
    best = -np.inf  # loses to any reading
    for col in range(t, readings.shape[1], 64):
        best = max(best, readings[row, col])
    best = subgroup.max(best)
    if subgroup.lane == 0:
        parts[t // 32] = best
    barrier()
    if t == 0:
        warmest[row] = max(parts[0], parts[1])
""",
    ),
    Shipped(
        "row-shares",
        inputs=lambda rng, rows, cols: {"x": rng.uniform(1, 10, (rows, cols)).astype(np.float32)},
        ref=lambda x: {"shares": x / x.sum(axis=1, keepdims=True)},
        sizes=(range(1, 7), range(1, 501)),
        grid=lambda x: len(x),
        block=128,
        budget={
            "global_reads": lambda x: 2 * ceil(x.shape[1] / 128),
            "shared_reads": 30,
            "sectors": 5,
            "bank_conflicts": 0,
        },
        hints=[
            "Go over the row twice with `range(t, cols, 128)`: once to add it up, and once to "
            "divide.",
            "Between the two, every thread needs the block's total. After a tree's last barrier, "
            "any thread may read `tile[0]`.",
            "Or store each of the 4 subgroups' sums in a shared array, wait at a barrier, and let "
            "every thread add the four.",
        ],
        solution="""\
def row_shares(x, shares):
    parts = shared(4, f32)  # one for each subgroup
    row, t = block_idx.x, thread_idx.x
    cols = x.shape[1]
    total = 0.0
    for col in range(t, cols, 128):
        total += x[row, col]
    total = subgroup.sum(total)
    if subgroup.lane == 0:
        parts[t // 32] = total
    barrier()
    total = parts[0] + parts[1] + parts[2] + parts[3]  # every thread needs it
    for col in range(t, cols, 128):
        shares[row, col] = x[row, col] / total
""",
    ),
)
