"""Lesson 5: races, and the atomics and barriers that mend them."""

from math import ceil

import numpy as np

from playground.teaching.lessons import Shipped

EXERCISES = (
    Shipped(
        "histogram",
        inputs=lambda rng, n: {"ages": rng.integers(0, 100, n, dtype=np.int32)},
        ref=lambda ages: {"counts": np.bincount(ages // 10, minlength=10).astype(np.int32)},
        grid=lambda ages: ceil(ages.size / 64),
        block=64,
        budget={"global_reads": 3, "global_writes": 1},
        hints=[
            "A thread belongs to one age, not to one count. Its bin is `ages[i] // 10`.",
            "Many threads have the same bin, so `+= 1` is a race. Use `atomic.add(counts, bin, "
            "1)`, under a guard.",
        ],
        solution="""\
def histogram(ages, counts):
    i = global_idx.x
    if i < ages.size:
        atomic.add(counts, ages[i] // 10, 1)
""",
    ),
    Shipped(
        "best-scores",
        inputs=lambda rng, n: {
            "teams": rng.integers(0, 4, n, dtype=np.int32),
            "scores": rng.integers(1, 10_000, n, dtype=np.int32),
        },
        ref=lambda teams, scores: {
            "best": np.where(teams == np.arange(4)[:, None], scores, 0).max(axis=1)
        },
        grid=lambda scores: ceil(scores.size / 64),
        block=64,
        budget={"global_reads": 4, "global_writes": 1},
        hints=[
            "Two players of one team can both pass the test before either has stored a score. "
            "Then the lower score may be stored last.",
            "The test and the store must be one step, so both lines have to go. "
            "`atomic.max` does the two together.",
        ],
        solution="""\
def best_scores(teams, scores, best):
    i = global_idx.x
    if i < scores.size:
        atomic.max(best, teams[i], scores[i])  # compares and stores in one step
""",
    ),
    Shipped(
        "shift-in-place",
        inputs=lambda rng, n: {"x": rng.uniform(1, 10, n).astype(np.float32)},
        ref=lambda x: {"x": np.roll(x, -1)},
        sizes=range(2, 129),
        grid=1,
        block=128,
        budget={"global_reads": 1, "global_writes": 1},
        hints=[
            "Every thread must have read its new value before any thread writes. "
            "No atomic can promise that.",
            "Read into a variable, wait at a `barrier()`, then write. Guard the read and the write "
            "separately, so that all 128 threads reach the barrier.",
        ],
        solution="""\
def shift_in_place(x):
    t = thread_idx.x
    value = x[(t + 1) % x.size] if t < x.size else 0.0
    barrier()  # all the reads come before all the writes
    if t < x.size:
        x[t] = value
""",
    ),
    Shipped(
        "block-histogram",
        inputs=lambda rng, n: {"hours": rng.integers(0, 24, n, dtype=np.int32)},
        ref=lambda hours: {"counts": np.bincount(hours, minlength=24).astype(np.int32)},
        sizes=range(1, 2001),
        grid=lambda hours: ceil(hours.size / 128),
        block=128,
        budget={
            "global_reads": 3,
            "shared_reads": 4,
            "total_global_writes": lambda hours: 24 * ceil(hours.size / 128),
        },
        hints=[
            "There are three phases: clear a `shared(24, i32)`, count into it, and add it to "
            "`counts`. A barrier stands between each phase and the next.",
            "In the first and last phases, thread `t` looks after bin `t`, if `t < 24`. "
            "Even a thread with no visit of its own may have a bin.",
            "Both additions are atomic: threads race for the shared bins, and blocks for `counts`.",
        ],
        solution="""\
def block_histogram(hours, counts):
    bins = shared(24, i32)
    i, t = global_idx.x, thread_idx.x
    if t < 24:
        bins[t] = 0
    barrier()  # the bins are clear
    if i < hours.size:
        atomic.add(bins, hours[i], 1)
    barrier()  # the block has finished counting
    if t < 24:
        atomic.add(counts, t, bins[t])
""",
    ),
)
