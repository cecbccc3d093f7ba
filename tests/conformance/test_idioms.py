"""Ordinary Python in a kernel, against Python itself."""

import math

import numpy as np
import pytest
from as_numpy import agrees, normal
from kernel_text import from_body, from_text

import playground as pg

IDIOMS = {
    "enumerate": "for k, v in enumerate(x, 2):\n    y[i] += k * v * i",
    "zip": "for a, b, k in zip(x, x[3:], range(i, 99, 2)):\n    y[i] += a * b - k",
    "tuples": "for k, (f, v) in enumerate(zip((abs, sin), (x[i], 2.5))):\n    y[i] += f(v) * k",
    "reversed": "for k in reversed(range(1, 3 * i, 2)):\n    y[i] = y[i] / 2 + k",
    "reversed array": "for v in reversed(x):\n    y[i] = y[i] / 2 + v",
    "reversed unsigned": "for k in reversed(range(u32(i))):\n    y[i] = y[i] / 2 + k + 1",
    "reversed tuple": "for v in reversed((1, x[i], 3)):\n    y[i] = y[i] / 2 + v",
    "sum": "y[i] = sum(x[j] * k for j in range(i) if j != 2 for k in (1, 2) if x[j] > -k)",
    "sum with a start": "y[i] = sum((v * v for v in x), i) + sum([k for k in range(i)])",
    "sum of a range": "y[i] = sum(range(i)) + len(range(2, i)) + math.prod(v for v in x[:i])",
    "min": "y[i] = min(abs(v - x[i]) for k, v in enumerate(x) if k != i)",
    "max of tuples": "size, k = max((abs(x[k]), k) for k in range(i + 1))\ny[i] = size + k",
    "default": "y[i] = max((v for v in x[:i] if v > 0), default=-1)",
    "key": "y[i] = min(range(9), key=lambda k: abs(x[k] - i / 4)) + max(-2, 1, key=abs)",
    "any stops": "y[i] = any(x[k] > 0 for k in range(i, 999)) + 2 * all(v > -1 for v in x[:i])",
    "own names": "k = item = result = 5\ny[i] = sum(k + item for k in range(i)) + k + result",
    "nested": "y[i] = sum(max(x[j] * x[k] for k in range(j + 1)) for j in range(i))",
    "list": "w = [x[i + k] * 2 for k in range(3)]\ny[i] = w[i % 3] + sum(w) + len(w)",
    "list of lists": "w = [[j * k for k in range(3)] for j in (1, i)]\ny[i] = w[1][2] + w[0][1]",
    "unpacked generator": "a, b = (x[i + k] for k in range(4) if k % 2)\ny[i] = a - b",
    "nested function": "def at(k, edge=0.5):\n    return x[k] if 0 <= k < 4 else edge\n"
    "y[i] = at(i - 1) + at(i + 1, edge=i)",
    "late binding": "f = lambda: s\ns = 1\nfor k in range(i):\n    s += f() * k\ny[i] = f()",
    "early default": "s = i\nf = lambda v=s: v\ns = 9\ny[i] = f() + s",
    "deeper": "def f(a):\n    def g(b):\n        return a * b + i\n    return g(2) + g(a)\n"
    "y[i] = f(x[i])",
    "passed on": "def twice(f, v):\n    return f(f(v))\ny[i] = twice(lambda v: v * i + 1, x[i])",
    "stores": "def put(v):\n    y[i] += v\nfor k in range(3):\n    put(k)",
    "walrus": "if (v := x[i]) > 0 and (w := v * 2) > 1:\n    y[i] = w\nelse:\n    y[i] = v",
    "walrus in a while": "k = i\nwhile (k := k - 2) > 0:\n    y[i] += k\ny[i] += 10 * k",
    "walrus in order": "k = i\nfor _ in range(2):\n    y[i] += k + (k := k + 1) * 10 + k * 100",
    "walrus in an arm": "k = 1\nv = (k := 7) if i % 2 else 0\nk += (k := 2)\ny[i] = k + v",
    "ord": "y[i] = ord('a') + b'ACGT'[i % 4] + len('abc')",
    "round": "y[i] = round(x[i] * 100, i - 2)",
}


@pytest.mark.parametrize("body", IDIOMS.values(), ids=IDIOMS)
def test_idiom(backend, body):
    x = normal(24)
    x[8] = 1
    agrees(backend, body, 6, x=x, y=np.zeros(6, np.float32))


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("y[i] = [v for v in x[:i]][i]", "must be known at compile time"),
        ("y[i] = len([k for k in range(3) if k < i])", "depends on a condition"),
        ("y[i] = any((v := k) > 2 for k in range(3))", "cannot use :="),
        ("def f(k):\n    return f(k)\ny[i] = f(1)", "f calls itself"),
        ("def f():\n    return lambda: 1\ny[i] = f()()", "has returned"),
        ("s = 0\ndef f():\n    nonlocal s\nf()", "nonlocal"),
        ("def f(a, b):\n    return a\ny[i] = f(1)", "missing a required argument: 'b'"),
        ("y[i] = max(k for k in ())", "no items to choose from"),
        ("for v in reversed(zip(x, x)):\n    y[i] = 1", "Reverse each of its parts"),
        ("y[i] = ord('ab')", "one character"),
    ],
)
def test_refusals(body, words):
    with pytest.raises(pg.CompileError, match=words):
        from_body(body).on("sim").over(2)(normal(30), normal(2))


def test_an_error_in_a_generator_points_into_it(backend):
    with pytest.raises(pg.BoundsError) as raised:
        from_body("y[i] = sum(x[k + 1] for k in range(30))").on(backend)(normal(30), normal(2))
    assert raised.value.span.text == "x[k + 1]"


REVERSE = """
def kernel(x, y):
    tx, ty, tz = thread_idx
    n = block_dim.x
    i = tx + block_dim.x * block_idx.x
    tile = shared(n + 1, x.dtype)
    tile[tx] = x[i] if i < x.size else 0
    barrier()
    if i < y.size:
        y[i] = tile[n - 1 - tx] + tile.size + ty + tz
"""


def test_shared_memory_follows_the_block_and_the_launch_follows_the_index(backend):
    kernel, x = from_text(REVERSE).on(backend), np.arange(512, dtype=np.int32)
    for size in (32, 64, None, 32):
        kernel.configured(block=size)(x, y := np.zeros_like(x))
        size = size or 256
        np.testing.assert_array_equal(y, x.reshape(-1, size)[:, ::-1].ravel() + size + 1)


def test_the_default_block_of_two_axes_sizes_shared_memory(backend):
    kernel = from_text("""
    def kernel(y):
        row, column = block_idx.y * block_dim.y + thread_idx.y, global_idx.x
        tile = shared((block_dim.y, block_dim.x), i32)
        if row < y.shape[0] and column < y.shape[1]:
            y[row, column] = tile.shape[0] * 1000 + tile.shape[1]
    """)
    kernel.on(backend)(y := np.zeros((40, 50), np.int32))
    assert (y == 16016).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["erfc", "lgamma", "asinh", "acosh", "atanh"])
def test_special_functions(backend, name, dtype):
    sizes = np.concatenate([np.geomspace(1e-6, 1e6, 300), np.linspace(0.01, 12, 700), [1, 2]])
    x = np.concatenate([sizes, -sizes[sizes < 30], [np.inf, np.nan]]).astype(dtype)

    def exact(value):
        try:
            return getattr(math, name)(value)
        except ValueError:
            is_pole = name == "lgamma" or (name == "atanh" and abs(value) == 1)
            return (value if name == "atanh" else 1) * math.inf if is_pole else math.nan

    from_body(f"y[i] = {name}(x[i])").on(backend)(x, y := np.zeros_like(x))
    expected = np.array([exact(value) for value in x.tolist()])
    rtol = 2e-5 if dtype is np.float32 else 1e-14
    # Near its zeros, Python's own lgamma has only an absolute accuracy.
    atol = np.where(((x < 0) | (dtype is np.float64)) & (name == "lgamma"), rtol / 4, 1e-37)
    assert np.isclose(y, expected, rtol, atol, equal_nan=True).all()


def test_random_integers_are_even_and_within_their_bounds(backend):
    body = "y[0, i] = random.integers(7, i, -2, 5)\ny[1, i] = random.integers(7, (i, 1), 5, n)"
    from_body(body, "y, n").on(backend).over(7000)(y := np.zeros((2, 7000), np.int64), 2**40)
    assert (abs(np.bincount(y[0] + 2) - 1000) < 130).all() and y[0].max() == 4
    assert y[1].min() >= 5 and y[1].max() < 2**40 and abs(y[1].mean() / 2**39 - 1) < 0.03
    from_body(body, "y, n").on("sim").over(7000)(on_sim := np.zeros_like(y), 2**40)
    np.testing.assert_array_equal(y, on_sim)
    with pytest.raises(pg.KernelError, match="low that is below its high"):
        from_body(body, "y, n").on(backend).over(1)(y, 5)


def test_a_stream_advances_itself_also_in_a_helper(backend):
    body = """
    def draw(source):
        return source.uniform()
    rng = random.stream(7, i)
    y[i, 0] = rng.uniform() - rng.uniform()
    for k in range(1, 3):
        y[i, k] = draw(rng) if i % 2 else rng.uniform(-1, 0)
    y[i, 3] = rng.normal() * rng.integers(3, 4)
    for k in range(4):
        x[i, k] = random.uniform(7, (i, k))
    """
    from_body(body).on(backend)(x := np.zeros((2000, 4), "f4"), y := np.zeros((2000, 4), "f4"))
    x[::2, 2:] -= 1
    np.testing.assert_array_equal(y[:, :3].T, [x[:, 0] - x[:, 1], x[:, 2], x[:, 3]])
    assert abs(y[:, 3].std() - 3) < 0.2
