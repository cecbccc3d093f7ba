"""Wrong answers to lesson 6, each with a pattern for the reason that it fails."""

from playground.teaching.lessons.reductions import EXERCISES

RIGHT = {exercise.name: exercise.task.solution for exercise in EXERCISES}

WRONG = {
    "block-sums": [
        (
            """\
%%kernel --exercise block-sums
def block_sums(x, sums):
    tile = shared(128, f32)
    i, t = global_idx.x, thread_idx.x
    tile[t] = x[i] if i < x.size else 0.0
    barrier()
    stride = 64
    while stride > 0:
        if t < stride:
            tile[t] += tile[t + stride]
        stride //= 2
    if t == 0:
        sums[block_idx.x] = tile[0]
""",
            "a race",
        ),
        (
            """\
%%kernel --exercise block-sums
def block_sums(x, sums):
    tile = shared(128, f32)
    i, t = global_idx.x, thread_idx.x
    tile[t] = x[i] if i < x.size else 0.0
    barrier()
    if t == 0:
        total = 0.0
        for k in range(128):
            total += tile[k]
        sums[block_idx.x] = total
""",
            "over budget: .*shared reads",
        ),
        (
            """\
%%kernel --exercise block-sums
def block_sums(x, sums):
    total = shared(1, f32)
    i, t = global_idx.x, thread_idx.x
    if t == 0:
        total[0] = 0
    barrier()
    if i < x.size:
        atomic.add(total, 0, x[i])
    barrier()
    if t == 0:
        sums[block_idx.x] = total[0]
""",
            "over budget: .*bank conflict",
        ),
    ],
    "dot-product": [
        (
            """\
%%kernel --exercise dot-product
def dot_product(a, b, result):
    total = 0.0
    for i in range(global_idx.x, a.size, grid_dim.x * block_dim.x):
        total += a[i] * b[i]
    atomic.add(result, 0, total)
""",
            "over budget: .*global writes in all",
        ),
        (
            """\
%%kernel --exercise dot-product
def dot_product(a, b, result):
    total = 0.0
    for i in range(global_idx.x, a.size, grid_dim.x * block_dim.x):
        total += a[i] * b[i]
    total = subgroup.sum(total)
    if thread_idx.x == 0:
        atomic.add(result, 0, total)
""",
            "differ",
        ),
        (
            """\
%%kernel --exercise dot-product
def dot_product(a, b, result):
    total = 0.0
    for i in range(global_idx.x, a.size, grid_dim.x * block_dim.x):
        total += a[i] * b[i]
    total = subgroup.sum(total)
    if subgroup.lane == 0:
        result[0] += total
""",
            "a race",
        ),
    ],
    "warmest": [
        (RIGHT["warmest"].replace("-np.inf", "-60.0"), "differ"),
        (
            """\
%%kernel --exercise warmest
def warmest_reading(readings, warmest):
    parts = shared(2, f32)
    row, t = block_idx.x, thread_idx.x
    best = 0.0
    for col in range(t, readings.shape[1], 64):
        best = max(best, readings[row, col])
    best = subgroup.max(best)
    if subgroup.lane == 0:
        parts[t // 32] = best
    barrier()
    if t == 0:
        warmest[row] = max(parts[0], parts[1])
""",
            "differ",
        ),
        (
            """\
%%kernel --exercise warmest
def warmest_reading(readings, warmest):
    row, t = block_idx.x, thread_idx.x
    best = -np.inf
    for col in range(t, readings.shape[1], 64):
        best = max(best, readings[row, col])
    best = subgroup.max(best)
    if t == 0:
        warmest[row] = best
""",
            "differ",
        ),
        (
            """\
%%kernel --exercise warmest
def warmest_reading(readings, warmest):
    parts = shared(2, f32)
    row, t = block_idx.x, thread_idx.x
    best = -np.inf
    for col in range(t, readings.shape[1], 64):
        best = max(best, readings[row, col])
    best = subgroup.max(best)
    if subgroup.lane == 0:
        parts[t // 32] = best
    if t == 0:
        warmest[row] = max(parts[0], parts[1])
""",
            "a race",
        ),
    ],
    "row-shares": [
        (
            """\
%%kernel --exercise row-shares
def row_shares(x, shares):
    parts = shared(4, f32)
    row, t = block_idx.x, thread_idx.x
    cols = x.shape[1]
    total = 0.0
    for col in range(t, cols, 128):
        total += x[row, col]
    total = subgroup.sum(total)
    if subgroup.lane == 0:
        parts[t // 32] = total
    total = parts[0] + parts[1] + parts[2] + parts[3]
    for col in range(t, cols, 128):
        shares[row, col] = x[row, col] / total
""",
            "a race",
        ),
        (
            """\
%%kernel --exercise row-shares
def row_shares(x, shares):
    row, cols = block_idx.x, x.shape[1]
    total = 0.0
    for col in range(cols):
        total += x[row, col]
    for col in range(thread_idx.x, cols, 128):
        shares[row, col] = x[row, col] / total
""",
            "over budget: .*global reads",
        ),
    ],
}
