"""Lesson 3: neighbouring threads touch neighbouring elements."""

from math import ceil

import numpy as np

from playground.teaching.lessons import Shipped

EXERCISES = (
    Shipped(
        "shade-rows",
        inputs=lambda rng, n: {
            "image": rng.uniform(1, 10, (n, n)).astype(np.float32),
            "light": rng.uniform(0.1, 0.9, n).astype(np.float32),
        },
        ref=lambda image, light: {"shaded": image * light[:, None]},
        sizes=range(8, 71),
        grid=lambda light: ceil(light.size / 64),
        block=64,
        budget={"sectors": 5, "global_writes": lambda light: light.size},
        hints=[
            "On the first trip of the loop, which elements do threads 0, 1 and 2 read? Are they "
            "side by side in memory?",
            "Neighbours in memory differ in the last index, so give each thread a column.",
        ],
        solution="""\
def shade_rows(image, light, shaded):
    n = light.size
    col = global_idx.x  # on each trip, the warp lies along one row
    if col < n:
        for row in range(n):
            shaded[row, col] = image[row, col] * light[row]
""",
    ),
    Shipped(
        "add-offsets",
        inputs=lambda rng, rows, cols: {
            "x": rng.uniform(1, 10, (rows, cols)).astype(np.float32),
            "offsets": rng.uniform(10, 100, cols).astype(np.float32),
        },
        ref=lambda x, offsets: {"y": x + offsets},
        sizes=(range(1, 50), range(1, 41)),
        grid=lambda y: ceil(y.size / 64),
        block=64,
        budget={"sectors": 5, "global_writes": 1},
        hints=[
            "Number the elements in the order in which they lie in memory, and give thread `k` "
            "element `k`. With 10 columns, thread 23 gets row 2, column 3.",
            "The row is `k // cols` and the column is `k % cols`. Guard with `k < y.size`.",
        ],
        solution="""\
def add_offsets(x, offsets, y):
    k = global_idx.x
    cols = y.shape[1]
    if k < y.size:
        row, col = k // cols, k % cols  # the column changes fastest, as in memory
        y[row, col] = x[row, col] + offsets[col]
""",
    ),
    Shipped(
        "column-sums",
        inputs=lambda rng, rows, cols: {"x": rng.uniform(1, 10, (rows, cols)).astype(np.float32)},
        ref=lambda x: {"sums": x.sum(axis=0)},
        sizes=(range(1, 13), range(1, 301)),
        grid=1,
        block=64,
        budget={"sectors": 5, "global_writes": lambda sums: ceil(sums.size / 64)},
        hints=[
            "A thread has several columns to do. If they are next to each other, then at any one "
            "moment the threads of a warp are far apart.",
            "Choose the columns with a grid-stride loop: thread 0 takes 0, 64, 128 and so on.",
            "Inside it, set `total = 0.0`, add `x[row, col]` for each row, and store `total` once.",
        ],
        solution="""\
def column_sums(x, sums):
    rows, cols = x.shape
    for col in range(global_idx.x, cols, grid_dim.x * block_dim.x):
        total = 0.0
        for row in range(rows):
            total += x[row, col]  # the warp reads 32 neighbours in one row
        sums[col] = total
""",
    ),
    Shipped(
        "move-points",
        inputs=lambda rng, n: {
            "points": rng.uniform(1, 10, (n, 3)).astype(np.float32),
            "shift": rng.uniform(10, 100, 3).astype(np.float32),
        },
        ref=lambda points, shift: {"moved": points + shift},
        sizes=range(1, 501),
        grid=lambda points: ceil(len(points) / 64),
        block=64,
        budget={"sectors": 5, "global_writes": 3},
        hints=[
            "If thread `i` moves point `i`, neighbouring threads are 3 floats apart, and a request "
            "takes 12 sectors. A thread's three numbers need not belong to one point.",
            "Treat the array as one run of `points.size` numbers, and cover it with a grid-stride "
            "loop.",
            "Number `k` of that run is coordinate `k % 3` of point `k // 3`.",
        ],
        solution="""\
def move_points(points, shift, moved):
    # Threads share out the numbers in memory order, whichever points those belong to.
    for k in range(global_idx.x, points.size, grid_dim.x * block_dim.x):
        point, axis = k // 3, k % 3
        moved[point, axis] = points[point, axis] + shift[axis]
""",
    ),
)
