"""Lesson 12: softmax and attention, exact and by table."""

import numpy as np

from playground.teaching.lessons import Array, Shipped, no_exp_in_a_loop


def _scores(rng: np.random.Generator, rows: int, columns: int, *, cliffs: bool = True) -> Array:
    """Rows that overflow, underflow and do neither, in turn.

    With `cliffs`, half the scores of some rows are far below the rest, and the last score of
    others is far above, so that only the maximum of the whole row is safe to subtract.
    """
    scores: Array = rng.normal(np.resize([200, -200, 0], (rows, 1)), 2, (rows, columns))
    if cliffs:
        scores[1::2] -= 300 * rng.integers(0, 2, scores[1::2].shape)
        scores[1::2, 0] -= 300
        scores[4::6, -1] += 300
    return scores.astype(np.float32)


def _softmax(scores: Array) -> Array:
    weights: Array = np.exp(scores - scores.max(axis=1, keepdims=True))
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


def _queries_keys_values(
    rng: np.random.Generator, queries: int, keys: int, depth: int, columns: int
) -> dict[str, Array]:
    q, k = rng.standard_normal((queries, depth)), rng.standard_normal((keys, depth))
    # A part that all keys share moves a query's scores far from zero, and keeps them close.
    k[:, 0] = 20 + k[:, 0] / 20
    q[:, 0] += np.resize([20, -20, 0], queries)
    q[3::4] *= 100  # these queries' scores lie far apart too
    q[3::4, 0] = 0
    arrays = {"q": q, "k": k, "v": rng.standard_normal((keys, columns))}
    return {name: array.astype(np.float32) for name, array in arrays.items()}


def _attention(q: Array, k: Array, v: Array) -> dict[str, Array]:
    scores = q.astype(np.float64) @ k.T / np.sqrt(q.shape[1])
    return {"out": (_softmax(scores) @ v).astype(np.float32)}


def _coded(
    rng: np.random.Generator, queries: int, keys: int, centres: int, columns: int
) -> dict[str, Array]:
    return {
        "table": _scores(rng, 5, centres, cliffs=False),
        "q_codes": np.resize(rng.permutation(5), queries).astype(np.int32),
        "k_codes": rng.integers(0, centres, keys, dtype=np.int32),
        "v": rng.standard_normal((keys, columns), dtype=np.float32),
    }


EXERCISES = (
    Shipped(
        "softmax-rows",
        inputs=lambda rng, rows, columns: {"x": _scores(rng, rows, columns)},
        ref=lambda x: {"y": _softmax(x)},
        sizes=[(range(1, 8), range(1, 151)), (6, 5), (6, 100)],
        grid=lambda x: x.shape[0],
        block=32,
        budget={
            "global_reads": lambda x: 3 * -(-x.shape[1] // 32) + 1,
            "global_writes": lambda x: 2 * -(-x.shape[1] // 32),
        },
        hints=[
            "Write three loops, each `for j in range(thread_idx.x, columns, 32)`: one for the "
            "maximum, one for the sum and one to store.",
            "After the first loop, `subgroup.max` gives every thread the row's maximum. After "
            "the second, `subgroup.sum` gives the total.",
            "Start the maximum at `-np.inf`. A whole row can lie far below zero, and a thread "
            "with no column must not change the result.",
        ],
        solution="""\
def softmax_rows(x, y):
    row, columns = block_idx.x, x.shape[1]
    top = -np.inf
    for j in range(thread_idx.x, columns, 32):
        top = max(top, x[row, j])
    top = subgroup.max(top)

    total = 0
    for j in range(thread_idx.x, columns, 32):
        total += exp(x[row, j] - top)  # at most 1, so it cannot overflow
    total = subgroup.sum(total)

    for j in range(thread_idx.x, columns, 32):
        y[row, j] = exp(x[row, j] - top) / total
""",
    ),
    Shipped(
        "online-total",
        inputs=lambda rng, rows, columns: {"x": _scores(rng, rows, columns)},
        ref=lambda x: {
            "tops": x.max(axis=1),
            "totals": np.exp(x - x.max(axis=1, keepdims=True)).sum(axis=1),
        },
        sizes=[(range(1, 41), range(1, 31)), (12, 20)],
        over=lambda x: x.shape[0],
        budget={"global_reads": lambda x: x.shape[1]},
        hints=[
            "Follow the row `[1, 3]` on paper. By what should the total shrink when 3 arrives, "
            "and by what does it?",
            "`top` has already changed when the factor is worked out, so the factor is always "
            "`exp(0)`. It needs the old maximum and the new one.",
        ],
        solution="""\
def online_total(x, tops, totals):
    i = index()
    top = -np.inf
    total = 0
    for j in range(x.shape[1]):
        score = x[i, j]
        new_top = max(top, score)
        total = total * exp(top - new_top) + exp(score - new_top)
        top = new_top  # last, because the line above needs both
    tops[i] = top
    totals[i] = total
""",
    ),
    Shipped(
        "attention",
        inputs=_queries_keys_values,
        ref=_attention,
        sizes=[(range(1, 13), range(1, 21), 4, 3), (3, 2, 2, 1), (9, 33, 5, 7)],
        over=lambda out: out.shape,
        budget={"global_reads": lambda k: k.shape[0] * (2 * k.shape[1] + 1), "global_writes": 1},
        hints=[
            "Loop over the keys. For key `j`, an inner loop adds up `q[i, p] * k[j, p]`, and the "
            "score is that over `sqrt(depth)`.",
            "Keep `top` and `total` as in Debug 12.2, and a third variable: the sum of "
            "`exp(score - top) * v[j, column]`.",
            "When the maximum rises, both sums shrink by the same factor. At the end, store one "
            "over the other.",
        ],
        solution="""\
def attention(q, k, v, out):
    i, column = index()
    keys, depth = k.shape
    top = -np.inf
    total = 0  # of the weights so far
    mixed = 0  # of the weights times the values
    for j in range(keys):
        score = 0
        for p in range(depth):
            score += q[i, p] * k[j, p]
        score /= sqrt(depth)

        new_top = max(top, score)
        shrink, weight = exp(top - new_top), exp(score - new_top)
        total = total * shrink + weight
        mixed = mixed * shrink + weight * v[j, column]
        top = new_top
    out[i, column] = mixed / total
""",
    ),
    Shipped(
        "table-attention",
        inputs=_coded,
        ref=lambda table, q_codes, k_codes, v: {"out": _softmax(table[q_codes][:, k_codes]) @ v},
        sizes=[(range(1, 9), range(1, 41), range(1, 33), range(1, 33)), (7, 45, 20, 3)],
        grid=lambda q_codes: q_codes.size,
        block=32,
        budget={"global_reads": lambda k_codes: 2 * k_codes.size + 4, "global_writes": 1},
        hints=[
            "A thread has two jobs. First, thread `t` makes the weight of centre `t`, if there "
            "is one. Then it makes column `t` of the result, if there is one.",
            "Its score is `table[q_codes[i], t]`, or `-np.inf` if it has no centre. Store "
            "`exp(score - subgroup.max(score))` in a shared array, and wait at a barrier.",
            "The weight of key `j` is then `weights[k_codes[j]]`. Add up those weights, and "
            "those weights times `v[j, t]`, and divide.",
        ],
        solution="""\
def table_attention(table, q_codes, k_codes, v, out):
    weights = shared(32, f32)
    i, t = block_idx.x, thread_idx.x

    # One exp for each centre, however many keys there are.
    score = table[q_codes[i], t] if t < table.shape[1] else -np.inf
    weights[t] = exp(score - subgroup.max(score))
    barrier()

    if t < v.shape[1]:
        total = 0
        mixed = 0
        for j in range(k_codes.size):
            weight = weights[k_codes[j]]
            total += weight
            mixed += weight * v[j, t]
        out[i, t] = mixed / total
""",
        rules=[no_exp_in_a_loop],
    ),
)
