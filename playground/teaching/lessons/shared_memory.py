"""Lesson 4: shared memory, barriers and banks."""

from math import ceil

import numpy as np

from playground.teaching.lessons import Shipped

EXERCISES = (
    Shipped(
        "ranks",
        inputs=lambda rng, n: {"scores": rng.integers(0, 101, (n, 64), dtype=np.int32)},
        ref=lambda scores: {
            "ranks": (scores[:, None, :] > scores[:, :, None]).sum(axis=2, dtype=np.int32)
        },
        sizes=range(1, 7),
        grid=lambda scores: len(scores),
        block=64,
        budget={"global_reads": 1, "global_writes": 1},
        hints=[
            "Each thread needs all 64 scores of its row, but may fetch only one. Let each put its "
            "own into `shared(64, i32)`.",
            "After a `barrier()`, loop over the shared array and count the scores above your own. "
            "Take your own from a variable or from the shared array, not from `scores` again.",
        ],
        solution="""\
def rank_scores(scores, ranks):
    tile = shared(64, i32)
    row, t = block_idx.x, thread_idx.x
    mine = scores[row, t]
    tile[t] = mine
    barrier()  # now the tile holds the whole row
    higher = 0
    for k in range(64):
        if tile[k] > mine:
            higher += 1
    ranks[row, t] = higher
""",
    ),
    Shipped(
        "nearest-stop",
        inputs=lambda rng, n, tiles: {
            "houses": rng.uniform(0, 1000, n).astype(np.float32),
            "stops": rng.uniform(0, 600, 64 * tiles).astype(np.float32),  # so some walks are long
        },
        ref=lambda houses, stops: {"walks": np.abs(houses[:, None] - stops).min(axis=1)},
        sizes=(range(1, 201), range(1, 4)),
        grid=lambda houses: ceil(houses.size / 64),
        block=64,
        budget={"global_reads": lambda stops: 1 + stops.size // 64, "global_writes": 1},
        hints=[
            "The race needs two trips of the outer loop. What does a quick thread do to `tile` "
            "while a slow one is still in the inner loop?",
            "One barrier says that the tile is full. Another must say that everyone has finished "
            "with it, before it is filled again.",
        ],
        solution="""\
def nearest_stop(houses, stops, walks):
    tile = shared(64, f32)
    i, t = global_idx.x, thread_idx.x
    here = houses[i] if i < houses.size else 0.0
    best = np.inf
    for start in range(0, stops.size, 64):
        tile[t] = stops[start + t]
        barrier()  # the tile is full
        for k in range(64):
            best = min(best, abs(tile[k] - here))
        barrier()  # everyone has finished with it
    if i < houses.size:
        walks[i] = best
""",
    ),
    Shipped(
        "week-totals",
        inputs=lambda rng, n: {"rain": rng.uniform(1, 10, n).astype(np.float32)},
        ref=lambda rain: {"totals": np.convolve(rain, np.ones(7, np.float32))[3:-3]},
        grid=lambda rain: ceil(rain.size / 64),
        block=64,
        budget={"global_reads": 4, "global_writes": 1},
        hints=[
            "The tile needs 64 + 6 elements. `tile[k]` holds day `block_idx.x * 64 - 3 + k`, or 0 "
            "if there is no such day.",
            "64 threads fill 70 places with `for k in range(t, 70, 64):`. The spare threads of the "
            "last block must help, and must reach the barrier.",
            "After the barrier, thread `t` adds `tile[t]` to `tile[t + 6]`, and stores the total "
            "if its day exists.",
        ],
        solution="""\
def week_totals(rain, totals):
    tile = shared(70, f32)  # 64 days, and a halo of 3 on each side
    i, t = global_idx.x, thread_idx.x
    first = block_idx.x * 64 - 3
    for k in range(t, 70, 64):
        day = first + k
        tile[k] = rain[day] if 0 <= day < rain.size else 0.0
    barrier()
    if i < totals.size:
        total = 0.0
        for k in range(7):
            total += tile[t + k]
        totals[i] = total
""",
    ),
    Shipped(
        "tiled-transpose",
        inputs=lambda rng, rows, cols: {"x": rng.uniform(1, 10, (rows, cols)).astype(np.float32)},
        ref=lambda x: {"y": x.T.copy()},
        sizes=(range(1, 101), range(1, 101)),
        grid=lambda x: (ceil(x.shape[1] / 32), ceil(x.shape[0] / 32)),
        block=(32, 8),
        budget={"sectors": 5, "bank_conflicts": 0, "global_reads": 4, "global_writes": 4},
        hints=[
            "Copy the block's square of `x` into a shared tile, row by row: "
            "`for k in range(ty, 32, 8):` gives each thread 4 rows, and `tx` is its column.",
            "In `y` the square starts at row `left` and column `top`. To write along the rows of "
            "`y`, read down the columns of the tile: `y[left + k, top + tx] = tile[tx, k]`.",
            "The load and the store need different guards, with a barrier between them. "
            "A tile of shape `(32, 33)` has no bank conflict.",
        ],
        solution="""\
def transpose(x, y):
    tile = shared((32, 33), f32)  # the spare column spreads each column over all the banks
    tx, ty = thread_idx.x, thread_idx.y
    top, left = block_idx.y * 32, block_idx.x * 32
    rows, cols = x.shape
    for k in range(ty, 32, 8):
        if top + k < rows and left + tx < cols:
            tile[k, tx] = x[top + k, left + tx]  # a warp reads along a row of x
    barrier()
    for k in range(ty, 32, 8):
        if left + k < cols and top + tx < rows:
            y[left + k, top + tx] = tile[tx, k]  # and writes along a row of y
""",
    ),
)
