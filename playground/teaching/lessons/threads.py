"""Lesson 1: one thread for each element."""

import numpy as np

from playground.teaching.lessons import Shipped

_SIZES = range(4, 1001)  # a failure on fewer elements shows no pattern to learn from

EXERCISES = (
    Shipped(
        "fahrenheit",
        inputs=lambda rng, n: {"celsius": rng.uniform(-10, 40, n).astype(np.float32)},
        ref=lambda celsius: {"fahrenheit": celsius * 1.8 + 32},
        sizes=_SIZES,
        over=lambda fahrenheit: fahrenheit.shape,
        budget={"global_writes": 1},
        hints=[
            "Write the body of the loop `for i in range(n)`, without the loop.",
            "Read `celsius[i]`, convert it, and assign the result to `fahrenheit[i]`.",
        ],
        solution="""\
def to_fahrenheit(celsius, fahrenheit):
    i = index()
    fahrenheit[i] = celsius[i] * 1.8 + 32
""",
    ),
    Shipped(
        "reverse",
        inputs=lambda rng, n: {"x": rng.uniform(1, 10, n).astype(np.float32)},
        ref=lambda x: {"y": x[::-1].copy()},
        sizes=_SIZES,
        over=lambda y: y.shape,
        budget={"global_writes": 1},
        hints=[
            "With 5 elements, thread 0 reads `x[4]` and thread 1 reads `x[3]`. What is the rule?",
            "The two indices always add up to the last index, which is `x.size - 1`.",
        ],
        solution="""\
def reverse(x, y):
    i = index()
    last = x.size - 1
    y[i] = x[last - i]
""",
    ),
    Shipped(
        "pair-means",
        inputs=lambda rng, n: {"x": rng.uniform(1, 10, 2 * n).astype(np.float32)},
        ref=lambda x: {"y": x.reshape(-1, 2).mean(axis=1)},
        sizes=_SIZES,
        over=lambda y: y.shape,
        budget={"global_writes": 1},
        hints=[
            "Thread 1 should read `x[2]` and `x[3]`. Which elements does it read?",
            "`i` counts the elements of `y`. Each step in `y` is two steps in `x`.",
        ],
        solution="""\
def pair_means(x, y):
    i = index()
    first = 2 * i  # each earlier thread has taken two samples
    y[i] = (x[first] + x[first + 1]) / 2
""",
    ),
    Shipped(
        "climbs",
        inputs=lambda rng, m, n: {
            "villages": rng.uniform(500, 1500, m).astype(np.float32),
            "huts": rng.uniform(800, 2000, n).astype(np.float32),
        },
        ref=lambda villages, huts: {"climbs": np.maximum(huts - villages[:, None], 0)},
        sizes=(range(2, 50), range(3, 50)),
        over=lambda climbs: climbs.shape,
        budget={"global_writes": 1},
        hints=[
            "The output has two axes, so start with `i, j = index()`.",
            "The row `i` picks a village, and the column `j` picks a hut.",
            "`max(difference, 0)` turns a negative difference into 0.",
        ],
        solution="""\
def climb_table(villages, huts, climbs):
    i, j = index()  # the row is a village, and the column a hut
    climbs[i, j] = max(huts[j] - villages[i], 0)
""",
    ),
)
