"""Lesson 2: guards, blocks and 2-D grids."""

from math import ceil

import numpy as np

from playground.teaching.lessons import Shipped, own_grid, without_index

EXERCISES = (
    Shipped(
        "blend",
        inputs=lambda rng, n: {
            "a": rng.uniform(1, 10, n).astype(np.float32),
            "b": rng.uniform(1, 10, n).astype(np.float32),
            "weight": round(rng.uniform(0.1, 0.4), 2),
        },
        ref=lambda a, b, weight: {"y": (1 - weight) * a + weight * b},
        grid=lambda y: ceil(y.size / 64),
        block=64,
        budget={"global_writes": 1},
        hints=[
            "`thread_idx.x` starts again in every block. `global_idx.x` does not.",
            "Unless `n` is a multiple of 64, the last block has spare threads. "
            "Put the reads and the write under `if i < y.size:`.",
        ],
        solution="""\
def blend(a, b, weight, y):
    i = global_idx.x  # block_idx.x * block_dim.x + thread_idx.x
    if i < y.size:  # the last block may have spare threads
        y[i] = (1 - weight) * a[i] + weight * b[i]
""",
        rules=[without_index],
    ),
    Shipped(
        "scale-rows",
        inputs=lambda rng, rows, cols: {
            "x": rng.uniform(1, 10, (rows, cols)).astype(np.float32),
            "factors": rng.uniform(2, 5, rows).astype(np.float32),
        },
        ref=lambda x, factors: {"y": x * factors[:, None]},
        sizes=(range(1, 70), range(1, 70)),
        grid=lambda y: (ceil(y.shape[1] / 8), ceil(y.shape[0] / 8)),
        block=(8, 8),
        budget={"global_writes": 1},
        hints=[
            "The Results tab shows which elements were never written. Compare the array's shape "
            "with the grid in the Launch tab.",
            "The launch has enough threads along x for the columns, and along y for the rows. "
            "Which does the kernel take as its row?",
        ],
        solution="""\
def scale_rows(x, factors, y):
    row, col = global_idx.y, global_idx.x  # x runs along the last axis
    rows, cols = y.shape
    if row < rows and col < cols:
        y[row, col] = x[row, col] * factors[row]
""",
        rules=[without_index],
    ),
    Shipped(
        "quarter-turn",
        inputs=lambda rng, rows, cols: {
            "image": rng.uniform(1, 10, (rows, cols)).astype(np.float32)
        },
        ref=lambda image: {"turned": np.rot90(image).copy()},
        sizes=(range(2, 70), range(3, 70)),
        block=(16, 8),
        budget={"global_writes": 1},
        hints=[
            "Give each thread one element of `turned`, and guard both axes. In the example, "
            "`turned[0, 1]` is `image[1, 2]` and `turned[2, 0]` is `image[0, 0]`.",
            "Row 0 of `turned` is the last column of `image`, so "
            "`turned[row, col]` is `image[col, image.shape[1] - 1 - row]`.",
            "The grid is x first. It needs `(turned.shape[1] + 15) // 16` blocks for the columns, "
            "and the like for the rows, which come 8 to a block.",
        ],
        flags="--grid (turned.shape[1] + 15) // 16, (turned.shape[0] + 7) // 8",
        solution="""\
def quarter_turn(image, turned):
    row, col = global_idx.y, global_idx.x
    rows, cols = turned.shape
    if row < rows and col < cols:
        turned[row, col] = image[col, rows - 1 - row]
""",
        rules=[without_index, own_grid("turned")],
    ),
    Shipped(
        "small-grid",
        inputs=lambda rng, rows, cols: {"x": rng.uniform(1, 100, (rows, cols)).astype(np.float32)},
        ref=lambda x: {"y": np.sqrt(x)},
        sizes=(range(1, 70), range(1, 70)),
        grid=(2, 3),
        block=(8, 4),
        budget={"global_writes": lambda y: ceil(y.shape[0] / 12) * ceil(y.shape[1] / 16)},
        hints=[
            "Use two grid-stride loops, one inside the other: one for rows and one for columns.",
            "Each axis has its own stride. For the rows it is `grid_dim.y * block_dim.y`.",
            "The outer loop is `for row in range(global_idx.y, rows, grid_dim.y * block_dim.y):`.",
        ],
        solution="""\
def roots(x, y):
    rows, cols = y.shape
    # Each range stops at the array's edge, so it is its own guard.
    for row in range(global_idx.y, rows, grid_dim.y * block_dim.y):
        for col in range(global_idx.x, cols, grid_dim.x * block_dim.x):
            y[row, col] = sqrt(x[row, col])
""",
    ),
)
