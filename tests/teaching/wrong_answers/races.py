"""Wrong answers to lesson 5, each with a pattern for the reason that it fails."""

WRONG = {
    "histogram": [
        (
            """\
%%kernel --exercise histogram
def histogram(ages, counts):
    i = global_idx.x
    if i < ages.size:
        counts[ages[i] // 10] += 1
""",
            "a race",
        ),
        (
            """\
%%kernel --exercise histogram
def histogram(ages, counts):
    i = global_idx.x
    atomic.add(counts, ages[i] // 10, 1)
""",
            "out of bounds",
        ),
    ],
    "best-scores": [
        (
            """\
%%kernel --exercise best-scores
def best_scores(teams, scores, best):
    i = global_idx.x
    if i < scores.size:
        team, score = teams[i], scores[i]
        if score > best[team]:
            atomic.max(best, team, score)
""",
            "a race",
        ),
        (
            """\
%%kernel --exercise best-scores
def best_scores(teams, scores, best):
    i = global_idx.x
    if i < scores.size:
        atomic.add(best, teams[i], scores[i])
""",
            "differ",
        ),
    ],
    "shift-in-place": [
        (
            """\
%%kernel --exercise shift-in-place
def shift_in_place(x):
    t = thread_idx.x
    value = x[(t + 1) % x.size] if t < x.size else 0.0
    if t < x.size:
        x[t] = value
""",
            "a race",
        ),
        (
            """\
%%kernel --exercise shift-in-place
def shift_in_place(x):
    t = thread_idx.x
    if t < x.size:
        value = x[(t + 1) % x.size]
        barrier()
        x[t] = value
""",
            "divergent barrier",
        ),
    ],
    "block-histogram": [
        (
            """\
%%kernel --exercise block-histogram
def block_histogram(hours, counts):
    i = global_idx.x
    if i < hours.size:
        atomic.add(counts, hours[i], 1)
""",
            "over budget: .*global writes in all",
        ),
        (
            """\
%%kernel --exercise block-histogram
def block_histogram(hours, counts):
    bins = shared(24, i32)
    i, t = global_idx.x, thread_idx.x
    if i < hours.size:
        atomic.add(bins, hours[i], 1)
    barrier()
    if t < 24:
        atomic.add(counts, t, bins[t])
""",
            "uninitialized read",
        ),
        (
            """\
%%kernel --exercise block-histogram
def block_histogram(hours, counts):
    bins = shared(24, i32)
    i, t = global_idx.x, thread_idx.x
    if t < 24:
        bins[t] = 0
    barrier()
    if i < hours.size:
        atomic.add(bins, hours[i], 1)
    barrier()
    if t < 24:
        counts[t] += bins[t]
""",
            "a race",
        ),
    ],
}
