"""Wrong answers to lesson 7, each with a pattern for the reason that it fails."""

WRONG = {
    "block-scan": [
        (
            """\
%%kernel --exercise block-scan
def block_scan(x, y):
    tile = shared(128, i32)
    t = thread_idx.x
    tile[t] = x[t] if t < x.size else 0
    barrier()
    distance = 1
    while distance < 128:
        before = tile[t - distance] if t >= distance else 0
        barrier()
        tile[t] += before
        distance *= 2
    if t < x.size:
        y[t] = tile[t]
""",
            "a race",
        ),
        (
            """\
%%kernel --exercise block-scan
def block_scan(x, y):
    tile = shared(128, i32)
    t = thread_idx.x
    tile[t] = x[t] if t < x.size else 0
    barrier()
    distance = 1
    while distance < 64:
        before = tile[t - distance] if t >= distance else 0
        barrier()
        tile[t] += before
        barrier()
        distance *= 2
    if t < x.size:
        y[t] = tile[t]
""",
            "differ",
        ),
        (
            """\
%%kernel --exercise block-scan
def block_scan(x, y):
    tile = shared(128, i32)
    t = thread_idx.x
    tile[t] = x[t] if t < x.size else 0
    barrier()
    if t < x.size:
        total = 0
        for k in range(t + 1):
            total += tile[k]
        y[t] = total
""",
            "over budget: .*shared reads",
        ),
    ],
    "word-starts": [
        (
            """\
%%kernel --exercise word-starts
def word_starts(lengths, starts):
    used = shared(1, i32)
    t = thread_idx.x
    if t == 0:
        used[0] = 0
    barrier()
    length = lengths[t] if t < lengths.size else 0
    total = subgroup.sum(length)
    before = atomic.add(used, 0, total) if subgroup.lane == 0 else 0
    start = subgroup.broadcast(before) + subgroup.prefix_sum(length, exclusive=True)
    if t < lengths.size:
        starts[t] = start
""",
            "atomic updates",
        ),
        (
            """\
%%kernel --exercise word-starts
def word_starts(lengths, starts):
    totals = shared(4, i32)
    t = thread_idx.x
    length = lengths[t] if t < lengths.size else 0
    start = subgroup.prefix_sum(length, exclusive=True)
    total = subgroup.sum(length)
    if subgroup.lane == 0:
        totals[t // 32] = total
    for earlier in range(t // 32):
        start += totals[earlier]
    if t < lengths.size:
        starts[t] = start
""",
            "a race",
        ),
        (
            """\
%%kernel --exercise word-starts
def word_starts(lengths, starts):
    totals = shared(4, i32)
    t = thread_idx.x
    length = lengths[t] if t < lengths.size else 0
    start = subgroup.prefix_sum(length, exclusive=True)
    total = subgroup.sum(length)
    if subgroup.lane == 0:
        totals[t // 32] = total
    barrier()
    for earlier in range(max(t // 32 - 1, 0), t // 32):
        start += totals[earlier]
    if t < lengths.size:
        starts[t] = start
""",
            "differ",
        ),
        (
            """\
%%kernel --exercise word-starts
def word_starts(lengths, starts):
    position = shared(1, i32)
    t = thread_idx.x
    if t == 0:
        position[0] = 0
    barrier()
    if t < lengths.size:
        starts[t] = atomic.add(position, 0, lengths[t])
""",
            "over budget: .*atomic update",
        ),
    ],
    "row-scans": [
        (
            """\
%%kernel --exercise row-scans
def row_scans(x, y):
    row, cols = block_idx.x, x.shape[1]
    carry = 0
    for start in range(0, cols, 32):
        col = start + subgroup.lane
        value = x[row, col] if col < cols else 0
        running = carry + subgroup.prefix_sum(value)
        if col < cols:
            y[row, col] = running
        carry = subgroup.sum(value)
""",
            "differ",
        ),
        (
            """\
%%kernel --exercise row-scans
def row_scans(x, y):
    row, cols = block_idx.x, x.shape[1]
    carry = 0
    for start in range(0, cols, 32):
        col = start + subgroup.lane
        value = x[row, col]
        running = carry + subgroup.prefix_sum(value)
        if col < cols:
            y[row, col] = running
        carry += subgroup.sum(value)
""",
            "out of bounds",
        ),
    ],
    "keep-positive": [
        (
            """\
%%kernel --exercise keep-positive
def keep_positive(x, kept):
    count = 0
    for start in range(0, x.size, 32):
        i = start + subgroup.lane
        value = x[i] if i < x.size else 0
        flag = 1 if value > 0 else 0
        place = count + subgroup.prefix_sum(flag)
        if flag == 1:
            kept[place] = value
        count += subgroup.sum(flag)
""",
            "out of bounds",
        ),
        (
            """\
%%kernel --exercise keep-positive
def keep_positive(x, kept):
    count = shared(1, i32)
    if thread_idx.x == 0:
        count[0] = 0
    barrier()
    for i in range(thread_idx.x, x.size, 32):
        value = x[i]
        if value > 0:
            kept[atomic.add(count, 0, 1)] = value
""",
            "over budget: .*shared write",
        ),
        (
            """\
%%kernel --exercise keep-positive
def keep_positive(x, kept):
    if thread_idx.x == 0:
        count = 0
        for i in range(x.size):
            if x[i] > 0:
                kept[count] = x[i]
                count += 1
""",
            "over budget: .*global reads",
        ),
    ],
}
