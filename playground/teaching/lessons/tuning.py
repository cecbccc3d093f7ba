"""Lesson 10: compile-time parameters and tuning."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from playground.teaching.lessons import Array, Shipped


def _halves(rng: np.random.Generator, n: int) -> Array:
    """They add up exactly in any order, and a term that is lost or cut to an integer shows."""
    return rng.integers(2, 100, n).astype(np.float32) / 2


def _grid(y: Array, BLOCK: int, ITEMS: int) -> int:
    return -(-y.size // (BLOCK * ITEMS))


EXERCISES = (
    Shipped(
        "items-per-thread",
        inputs=lambda rng, n, block, items: {"x": _halves(rng, n), "BLOCK": block, "ITEMS": items},
        ref=lambda x: {"y": x * x},
        sizes=[(range(1, 701), 32, 3), (200, 64, 1), (777, 96, 2), (2500, 128, 8)],
        grid=_grid,
        block=lambda BLOCK: BLOCK,
        budget={
            "global_reads": lambda ITEMS: 2 * ITEMS,
            "global_writes": lambda ITEMS: ITEMS,
            "sectors": 4,
        },
        hints=[
            "A block's part of the array starts at `block_idx.x * BLOCK * ITEMS`.",
            "If each thread takes ITEMS neighbours, a warp's request is spread out. On trip `k`, "
            "let the block take the next BLOCK elements, one for each thread.",
            "On trip `k` the index is `start + k * BLOCK + thread_idx.x`. Guard each one.",
        ],
        solution="""\
def squares(x, y, BLOCK: Comptime[int], ITEMS: Comptime[int]):
    start = block_idx.x * BLOCK * ITEMS
    for k in unroll(range(ITEMS)):
        i = start + k * BLOCK + thread_idx.x  # on each trip, neighbours take neighbours
        if i < x.size:
            y[i] = x[i] ** 2
""",
    ),
    Shipped(
        "any-block-size",
        inputs=lambda rng, n, block: {"x": _halves(rng, n), "BLOCK": block},
        ref=lambda x, BLOCK: {"sums": np.add.reduceat(x, np.arange(0, x.size, BLOCK))},
        sizes=[(6, 6), (20, 7), (70, 32), (100, 33), (200, 96), (450, 200), (700, 256)],
        grid=lambda sums: sums.size,
        block=lambda BLOCK: BLOCK,
        budget={
            "global_reads": 1,
            "total_global_writes": lambda sums: sums.size,
            "shared_reads": 20,
        },
        hints=[
            "Follow BLOCK = 6 on paper. The first round leaves 3 live values. Which of them does "
            "the second round add?",
            "Half of an odd number rounds down, which drops the last live value. Round up "
            "instead: `half = (live + 1) // 2`.",
            "The middle value of an odd number then has no partner, and must stay as it is. The "
            "threads that add are those with `t + half < live`.",
        ],
        solution="""\
def block_totals(x, sums, BLOCK: Comptime[int]):
    values = shared(BLOCK, f32)
    t, i = thread_idx.x, global_idx.x
    values[t] = x[i] if i < x.size else 0
    barrier()
    live = BLOCK
    while live > 1:
        half = (live + 1) // 2  # rounded up, so that the odd one out stays live
        if t + half < live:
            values[t] += values[t + half]
        barrier()
        live = half
    if t == 0:
        sums[block_idx.x] = values[0]
""",
    ),
    Shipped(
        "tunable-window",
        inputs=lambda rng, n, block, items, width: {
            "x": _halves(rng, n + width - 1),
            "BLOCK": block,
            "ITEMS": items,
            "WIDTH": width,
        },
        ref=lambda x, WIDTH: {"y": sliding_window_view(x, WIDTH).sum(axis=1)},
        sizes=[
            (range(1, 301), 32, 2, 5),
            (100, 64, 1, 1),
            (75, 16, 1, 40),
            (500, 48, 3, 8),
            (1100, 128, 4, 9),
        ],
        grid=_grid,
        block=lambda BLOCK: BLOCK,
        budget={
            "global_reads": lambda BLOCK, ITEMS, WIDTH: ITEMS + -(-(WIDTH - 1) // BLOCK),
            "global_writes": lambda ITEMS: ITEMS,
        },
        hints=[
            "A block makes BLOCK * ITEMS results, and they need WIDTH - 1 more inputs than that. "
            "This is the length of the shared tile.",
            "The halo can be longer than the block, so load with a loop: "
            "`for cell in range(thread_idx.x, BLOCK * ITEMS + WIDTH - 1, BLOCK)`.",
            "After the barrier, item `k` of a thread is at `cell = k * BLOCK + thread_idx.x`. If "
            "`start + cell < y.size`, add up WIDTH cells from there.",
        ],
        solution="""\
def window_sums(x, y, BLOCK: Comptime[int], ITEMS: Comptime[int], WIDTH: Comptime[int]):
    tile = shared(BLOCK * ITEMS + WIDTH - 1, f32)
    start = block_idx.x * BLOCK * ITEMS
    # This loop assumes nothing about how the three parameters compare.
    for cell in range(thread_idx.x, tile.size, BLOCK):
        if start + cell < x.size:
            tile[cell] = x[start + cell]
    barrier()
    for k in range(ITEMS):
        cell = k * BLOCK + thread_idx.x
        if start + cell < y.size:
            total = 0
            for offset in unroll(range(WIDTH)):
                total += tile[cell + offset]
            y[start + cell] = total
""",
    ),
)
