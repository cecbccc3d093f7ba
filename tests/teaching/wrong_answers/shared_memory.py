"""Wrong answers to lesson 4, each with a pattern for the reason that it fails."""

WRONG = {
    "ranks": [
        (
            """\
%%kernel --exercise ranks
def rank_scores(scores, ranks):
    tile = shared(64, i32)
    row, t = block_idx.x, thread_idx.x
    mine = scores[row, t]
    tile[t] = mine
    higher = 0
    for k in range(64):
        if tile[k] > mine:
            higher += 1
    ranks[row, t] = higher
""",
            "a race",
        ),
        (
            """\
%%kernel --exercise ranks
def rank_scores(scores, ranks):
    tile = shared(64, i32)
    row, t = block_idx.x, thread_idx.x
    mine = scores[row, t]
    tile[t] = mine
    barrier()
    higher = 0
    for k in range(64):
        if scores[row, k] > mine:
            higher += 1
    ranks[row, t] = higher
""",
            "over budget: .*global reads",
        ),
        (
            """\
%%kernel --exercise ranks
def rank_scores(scores, ranks):
    tile = shared(64, i32)
    row, t = block_idx.x, thread_idx.x
    mine = scores[row, t]
    tile[t] = mine
    barrier()
    higher = 0
    for k in range(64):
        if tile[k] >= mine and k != t:
            higher += 1
    ranks[row, t] = higher
""",
            "differ",
        ),
    ],
    "nearest-stop": [
        (
            """\
%%kernel --exercise nearest-stop
def nearest_stop(houses, stops, walks):
    tile = shared(64, f32)
    i, t = global_idx.x, thread_idx.x
    here = houses[i] if i < houses.size else 0.0
    best = 100.0
    for start in range(0, stops.size, 64):
        tile[t] = stops[start + t]
        barrier()
        for k in range(64):
            best = min(best, abs(tile[k] - here))
        barrier()
    if i < houses.size:
        walks[i] = best
""",
            "differ",
        ),
        (
            """\
%%kernel --exercise nearest-stop
def nearest_stop(houses, stops, walks):
    tile = shared(64, f32)
    i, t = global_idx.x, thread_idx.x
    here = houses[i] if i < houses.size else 0.0
    best = np.inf
    for start in range(0, stops.size, 64):
        tile[t] = stops[start + t]
        barrier()
        for k in range(64):
            best = min(best, abs(tile[k] - here))
    barrier()
    if i < houses.size:
        walks[i] = best
""",
            "a race",
        ),
        (
            """\
%%kernel --exercise nearest-stop
def nearest_stop(houses, stops, walks):
    i = global_idx.x
    if i < houses.size:
        here, best = houses[i], np.inf
        for k in range(stops.size):
            best = min(best, abs(stops[k] - here))
        walks[i] = best
""",
            "over budget: .*global reads",
        ),
    ],
    "week-totals": [
        (
            """\
%%kernel --exercise week-totals
def week_totals(rain, totals):
    tile = shared(70, f32)
    i, t = global_idx.x, thread_idx.x
    first = block_idx.x * 64 - 3
    for k in range(t, 70, 64):
        day = first + k
        tile[k] = rain[day] if 0 <= day < rain.size else 0.0
    if i < totals.size:
        total = 0.0
        for k in range(7):
            total += tile[t + k]
        totals[i] = total
""",
            "a race",
        ),
        (
            """\
%%kernel --exercise week-totals
def week_totals(rain, totals):
    tile = shared(70, f32)
    i, t = global_idx.x, thread_idx.x
    first = block_idx.x * 64 - 3
    for k in range(t, 64, 64):
        day = first + k
        tile[k] = rain[day] if 0 <= day < rain.size else 0.0
    barrier()
    if i < totals.size:
        total = 0.0
        for k in range(7):
            total += tile[t + k]
        totals[i] = total
""",
            "uninitialized read",
        ),
        (
            """\
%%kernel --exercise week-totals
def week_totals(rain, totals):
    i = global_idx.x
    if i < rain.size:
        total = 0.0
        for day in range(max(i - 3, 0), min(i + 4, rain.size)):
            total += rain[day]
        totals[i] = total
""",
            "over budget: .*global reads",
        ),
    ],
    "tiled-transpose": [
        (
            """\
%%kernel --exercise tiled-transpose
def transpose(x, y):
    tile = shared((32, 32), f32)
    tx, ty = thread_idx.x, thread_idx.y
    top, left = block_idx.y * 32, block_idx.x * 32
    rows, cols = x.shape
    for k in range(ty, 32, 8):
        if top + k < rows and left + tx < cols:
            tile[k, tx] = x[top + k, left + tx]
    barrier()
    for k in range(ty, 32, 8):
        if left + k < cols and top + tx < rows:
            y[left + k, top + tx] = tile[tx, k]
""",
            "over budget: .*bank conflict",
        ),
        (
            """\
%%kernel --exercise tiled-transpose
def transpose(x, y):
    tile = shared((32, 33), f32)
    tx, ty = thread_idx.x, thread_idx.y
    top, left = block_idx.y * 32, block_idx.x * 32
    rows, cols = x.shape
    for k in range(ty, 32, 8):
        if top + k < rows and left + tx < cols:
            tile[k, tx] = x[top + k, left + tx]
    for k in range(ty, 32, 8):
        if left + k < cols and top + tx < rows:
            y[left + k, top + tx] = tile[tx, k]
""",
            "a race",
        ),
        (
            """\
%%kernel --exercise tiled-transpose
def transpose(x, y):
    col = global_idx.x
    for k in range(thread_idx.y, 32, 8):
        row = block_idx.y * 32 + k
        if row < x.shape[0] and col < x.shape[1]:
            y[col, row] = x[row, col]
""",
            "over budget: .*sectors",
        ),
    ],
}
