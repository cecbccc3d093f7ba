"""Lesson 7: scans, and what they are for."""

from math import ceil

import numpy as np

from playground.teaching.lessons import Shipped

EXERCISES = (
    Shipped(
        "block-scan",
        inputs=lambda rng, n: {"x": rng.integers(1, 100, n, dtype=np.int32)},
        ref=lambda x: {"y": np.cumsum(x, dtype=np.int32)},
        sizes=range(1, 129),
        grid=1,
        block=128,
        budget={"global_reads": 1, "global_writes": 1, "shared_reads": 20, "atomics": 0},
        hints=[
            "In one step, thread 5 reads `tile[4]` while thread 4 writes it. Does thread 5 get the "
            "old value or the new one?",
            "Split the step in two, as for the shift in lesson 5: all threads read, then all "
            "write.",
            "Read `tile[t - distance]` into a variable, wait at a barrier, add it to `tile[t]`, "
            "and wait again. Keep both barriers outside the `if`.",
        ],
        solution="""\
def block_scan(x, y):
    tile = shared(128, i32)
    t = thread_idx.x
    tile[t] = x[t] if t < x.size else 0
    barrier()
    distance = 1
    while distance < 128:
        before = tile[t - distance] if t >= distance else 0
        barrier()  # everyone has read the old values
        tile[t] += before
        barrier()  # everyone has written the new ones
        distance *= 2
    if t < x.size:
        y[t] = tile[t]
""",
    ),
    Shipped(
        "word-starts",
        inputs=lambda rng, n: {"lengths": rng.integers(1, 15, n, dtype=np.int32)},
        ref=lambda lengths: {"starts": np.cumsum(lengths, dtype=np.int32) - lengths},
        sizes=range(1, 129),
        grid=1,
        block=128,
        budget={
            "global_reads": 2,
            "global_writes": 1,
            "shared_reads": 6,
            "shared_writes": 2,
            "bank_conflicts": 0,
            "atomics": 0,
        },
        hints=[
            "`subgroup.prefix_sum(length, exclusive=True)` is right for the first 32 words. The "
            "others lack the totals of the subgroups before their own.",
            "Let one lane of each subgroup store `subgroup.sum(length)` in a `shared(4, i32)`, at "
            "`t // 32`. Spare threads take part, with a length of 0.",
            "After a barrier, add the totals in `range(t // 32)`.",
        ],
        solution="""\
def word_starts(lengths, starts):
    totals = shared(4, i32)  # one for each subgroup
    t = thread_idx.x
    length = lengths[t] if t < lengths.size else 0
    start = subgroup.prefix_sum(length, exclusive=True)
    total = subgroup.sum(length)
    if subgroup.lane == 0:
        totals[t // 32] = total
    barrier()
    for earlier in range(t // 32):
        start += totals[earlier]
    if t < lengths.size:
        starts[t] = start
""",
    ),
    Shipped(
        "row-scans",
        inputs=lambda rng, rows, cols: {"x": rng.integers(1, 100, (rows, cols), dtype=np.int32)},
        ref=lambda x: {"y": np.cumsum(x, axis=1, dtype=np.int32)},
        sizes=(range(1, 6), range(1, 301)),
        grid=lambda x: len(x),
        block=32,
        budget={
            "global_reads": lambda x: 2 * ceil(x.shape[1] / 32),
            "global_writes": lambda x: ceil(x.shape[1] / 32),
            "sectors": 5,
            "atomics": 0,
        },
        hints=[
            "Walk along the row with `for start in range(0, cols, 32):`. A lane's column is "
            "`start + subgroup.lane`, and its value is 0 if that is past the end.",
            "Keep a variable `carry` with the total of all earlier pieces. An element's result is "
            "`carry + subgroup.prefix_sum(value)`.",
            "At the end of each trip, every lane adds `subgroup.sum(value)` to its `carry`.",
        ],
        solution="""\
def row_scans(x, y):
    row, cols = block_idx.x, x.shape[1]
    carry = 0  # the total of the earlier pieces; every lane has the same
    for start in range(0, cols, 32):
        col = start + subgroup.lane
        value = x[row, col] if col < cols else 0
        running = carry + subgroup.prefix_sum(value)
        if col < cols:
            y[row, col] = running
        carry += subgroup.sum(value)
""",
    ),
    Shipped(
        "keep-positive",
        # The last element is positive, so that the output is never empty.
        inputs=lambda rng, n: {
            "x": np.append(rng.integers(-20, 21, n - 1), rng.integers(1, 21)).astype(np.int32)
        },
        ref=lambda x: {"kept": x[x > 0]},
        sizes=range(1, 501),
        grid=1,
        block=32,
        budget={
            "global_reads": lambda x: 2 * ceil(x.size / 32),
            "global_writes": lambda x: ceil(x.size / 32),
            "shared_writes": 0,
            "sectors": 5,
            "atomics": 0,
        },
        hints=[
            "An element's place in `kept` is the number of positive elements before it.",
            "Give each element a flag: 1 to keep it, and 0 to drop it. The places are the "
            "exclusive scan of the flags.",
            "Go through `x` in pieces of 32 with a carry, as in the last exercise. Scan the flags, "
            "and store only where the flag is 1.",
        ],
        solution="""\
def keep_positive(x, kept):
    count = 0  # how many the earlier pieces kept
    for start in range(0, x.size, 32):
        i = start + subgroup.lane
        value = x[i] if i < x.size else 0
        flag = 1 if value > 0 else 0
        place = count + subgroup.prefix_sum(flag, exclusive=True)
        if flag == 1:
            kept[place] = value
        count += subgroup.sum(flag)
""",
    ),
)
