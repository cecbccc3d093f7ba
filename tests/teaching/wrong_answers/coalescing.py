"""Wrong answers to lesson 3, each with a pattern for the reason that it fails."""

WRONG = {
    "shade-rows": [
        (
            """\
%%kernel --exercise shade-rows
def shade_rows(image, light, shaded):
    n = light.size
    col = global_idx.x
    if col <= n:
        for row in range(n):
            shaded[row, col] = image[row, col] * light[row]
""",
            "out of bounds",
        ),
        (
            """\
%%kernel --exercise shade-rows
def shade_rows(image, light, shaded):
    n = light.size
    if global_idx.x == 0:
        for row in range(n):
            for col in range(n):
                shaded[row, col] = image[row, col] * light[row]
""",
            "over budget: .*global writes",
        ),
    ],
    "add-offsets": [
        (
            """\
%%kernel --exercise add-offsets
def add_offsets(x, offsets, y):
    k = global_idx.x
    rows = y.shape[0]
    if k < y.size:
        row, col = k % rows, k // rows
        y[row, col] = x[row, col] + offsets[col]
""",
            "over budget: .*sectors",
        ),
        (
            """\
%%kernel --exercise add-offsets
def add_offsets(x, offsets, y):
    k = global_idx.x
    cols = y.shape[1]
    if k <= y.size:
        row, col = k // cols, k % cols
        y[row, col] = x[row, col] + offsets[col]
""",
            "out of bounds",
        ),
    ],
    "column-sums": [
        (
            """\
%%kernel --exercise column-sums
def column_sums(x, sums):
    rows, cols = x.shape
    share = (cols + 63) // 64
    first = thread_idx.x * share
    for col in range(first, min(first + share, cols)):
        total = 0.0
        for row in range(rows):
            total += x[row, col]
        sums[col] = total
""",
            "over budget: .*sectors",
        ),
        (
            """\
%%kernel --exercise column-sums
def column_sums(x, sums):
    rows, cols = x.shape
    total = 0.0
    for col in range(global_idx.x, cols, grid_dim.x * block_dim.x):
        for row in range(rows):
            total += x[row, col]
        sums[col] = total
""",
            "differ",
        ),
    ],
    "move-points": [
        (
            """\
%%kernel --exercise move-points
def move_points(points, shift, moved):
    i = global_idx.x
    if i < points.shape[0]:
        for axis in range(3):
            moved[i, axis] = points[i, axis] + shift[axis]
""",
            "over budget: .*sectors",
        ),
        (
            """\
%%kernel --exercise move-points
def move_points(points, shift, moved):
    for k in range(global_idx.x, points.size, grid_dim.x * block_dim.x):
        point, axis = k // 3, k % 3
        moved[point, axis] = points[point, axis] + shift[global_idx.x % 3]
""",
            "differ",
        ),
    ],
}
