"""Lesson 11: fusion and the roofline."""

import numpy as np

from playground.teaching.lessons import Array, Shipped


def _normal(rng: np.random.Generator, *shape: int) -> Array:
    return rng.standard_normal(shape, dtype=np.float32)


def _chain(x: Array, scale: Array, bias: Array) -> dict[str, Array]:
    h = x * scale + bias
    return {"y": x + h / (1 + np.exp(-h))}


def _normalised(x: Array, skip: Array, weight: Array) -> dict[str, Array]:
    h = x + skip
    return {"y": h / np.sqrt((h * h).mean(axis=1, keepdims=True) + 0.01) * weight}


EXERCISES = (
    Shipped(
        "fuse-chain",
        inputs=lambda rng, rows, columns: {
            "x": _normal(rng, rows, columns),
            "scale": _normal(rng, columns),
            "bias": _normal(rng, columns),
        },
        ref=_chain,
        sizes=(range(1, 41), range(1, 71)),
        over=lambda x: x.shape,
        budget={"global_reads": 3, "global_writes": 1},
        hints=[
            "Follow one element, `i, j = index()`, through the NumPy lines. Each array in "
            "between becomes a plain variable.",
            "`scale` and `bias` are broadcast down the rows, so their index is `j`. The element "
            "of `x` is needed twice: read it once, into a variable.",
        ],
        solution="""\
def layer(x, scale, bias, y):
    i, j = index()
    value = x[i, j]  # read once, used twice
    h = value * scale[j] + bias[j]
    gate = 1 / (1 + exp(-h))
    y[i, j] = value + h * gate
""",
    ),
    Shipped(
        "fuse-neighbours",
        inputs=lambda rng, n: {"x": _normal(rng, n + 1), "scratch": np.zeros(n + 1, np.float32)},
        ref=lambda x: {"y": np.diff(np.tanh(x)), "scratch": None},
        sizes=[range(1, 301), 200],
        over=lambda x: x.shape,
        block=64,
        budget={"global_reads": 3, "global_writes": 2},
        hints=[
            "Look at the two threads that the finding names. Are they in one block? Whom does "
            "`barrier()` wait for?",
            "Nothing within a launch can make a block wait for another. So a thread must not "
            "depend on what another block writes.",
            "Do without `scratch`. Each thread can work out both `tanh` values itself.",
        ],
        solution="""\
def steps(x, scratch, y):
    i = global_idx.x
    if i < y.size:
        # The next thread works out tanh(x[i + 1]) too. That costs less than a second launch.
        y[i] = tanh(x[i + 1]) - tanh(x[i])
""",
    ),
    Shipped(
        "fuse-norm",
        inputs=lambda rng, rows, columns: {
            "x": _normal(rng, rows, columns),
            "skip": _normal(rng, rows, columns),
            "weight": _normal(rng, columns),
        },
        ref=_normalised,
        sizes=(range(1, 10), range(1, 129)),
        grid=lambda x: x.shape[0],
        block=32,
        budget={"global_reads": 12, "global_writes": 4},
        hints=[
            "The row is `block_idx.x`. For `k in range(4)`, a thread's column is "
            "`thread_idx.x + 32 * k`, if the row is that long.",
            "Add up the squares of the thread's own values. `subgroup.sum` of that gives every "
            "thread the total of the row. Divide by the number of columns.",
            "Reading `x` and `skip` again would take 20 reads. Keep the four values of `h` in a "
            "`local(4, f32)` for the second loop.",
        ],
        solution="""\
def add_and_normalise(x, skip, weight, y):
    row, columns = block_idx.x, x.shape[1]
    h = local(4, f32)  # this thread's share of the row waits here, in registers
    squares = 0
    for k in unroll(range(4)):
        j = thread_idx.x + 32 * k
        if j < columns:
            h[k] = x[row, j] + skip[row, j]
            squares += h[k] ** 2
    size = sqrt(subgroup.sum(squares) / columns + 0.01)
    for k in unroll(range(4)):
        j = thread_idx.x + 32 * k
        if j < columns:
            y[row, j] = h[k] / size * weight[j]
""",
    ),
)
