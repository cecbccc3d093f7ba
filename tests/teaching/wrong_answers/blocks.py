"""Wrong answers to lesson 2, each with a pattern for the reason that it fails."""

from playground.teaching.lessons.blocks import EXERCISES

RIGHT = {exercise.name: exercise.task.solution for exercise in EXERCISES}
GRID = "--grid (turned.shape[1] + 15) // 16, (turned.shape[0] + 7) // 8"

WRONG = {
    "blend": [
        (
            """\
%%kernel --exercise blend
def blend(a, b, weight, y):
    i = index()
    y[i] = (1 - weight) * a[i] + weight * b[i]
""",
            r"index\(\) finds the element and guards it for you",
        ),
        (
            """\
%%kernel --exercise blend
def blend(a, b, weight, y):
    i = global_idx.x
    y[i] = (1 - weight) * a[i] + weight * b[i]
""",
            "out of bounds",
        ),
        (
            """\
%%kernel --exercise blend
def blend(a, b, weight, y):
    i = thread_idx.x
    if i < y.size:
        y[i] = (1 - weight) * a[i] + weight * b[i]
""",
            "redundant write|never written",
        ),
    ],
    "scale-rows": [
        (RIGHT["scale-rows"].replace("global_idx.y, global_idx.x", "index()"), r"index\(\)"),
        (
            """\
%%kernel --exercise scale-rows
def scale_rows(x, factors, y):
    row, col = global_idx.y, global_idx.x
    rows, cols = y.shape
    if row < rows:
        y[row, col] = x[row, col] * factors[row]
""",
            "out of bounds",
        ),
        (
            """\
%%kernel --exercise scale-rows
def scale_rows(x, factors, y):
    row, col = global_idx.y, global_idx.x
    rows, cols = y.shape
    if row < rows and col < cols:
        y[row, col] = x[row, col] * factors[0]
""",
            "differ",
        ),
    ],
    "quarter-turn": [
        (RIGHT["quarter-turn"].replace(GRID, ""), "give it with --grid"),
        (RIGHT["quarter-turn"].replace(GRID, "--grid 10, 10"), "10 blocks along x, where 1 would"),
        (
            """\
%%kernel --exercise quarter-turn --grid (turned.shape[0] + 7) // 8, (turned.shape[1] + 15) // 16
def quarter_turn(image, turned):
    row, col = global_idx.y, global_idx.x
    rows, cols = turned.shape
    if row < rows and col < cols:
        turned[row, col] = image[col, rows - 1 - row]
""",
            "never written",
        ),
        (
            """\
%%kernel --exercise quarter-turn --grid (turned.shape[1] + 15) // 16, (turned.shape[0] + 7) // 8
def quarter_turn(image, turned):
    row, col = global_idx.y, global_idx.x
    rows, cols = turned.shape
    if row < rows and col < cols:
        turned[row, col] = image[col, row]
""",
            "differ",
        ),
    ],
    "small-grid": [
        (
            """\
%%kernel --exercise small-grid
def roots(x, y):
    row, col = global_idx.y, global_idx.x
    if row < y.shape[0] and col < y.shape[1]:
        y[row, col] = sqrt(x[row, col])
""",
            "never written",
        ),
        (
            """\
%%kernel --exercise small-grid
def roots(x, y):
    rows, cols = y.shape
    for row in range(global_idx.y, rows, grid_dim.y * block_dim.y):
        for col in range(global_idx.x, cols, block_dim.x):
            y[row, col] = sqrt(x[row, col])
""",
            "redundant write",
        ),
    ],
}
