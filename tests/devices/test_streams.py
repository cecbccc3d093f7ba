"""The arrays for which `cpu` asks the cache ahead of its accesses."""

import re

import numpy as np
import pytest
from kernel_text import from_text

import playground as pg


def kernel(body):
    lines = "\n".join(f"    {line}" for line in body.split("\n"))
    return from_text(f"def kernel(x, y, n):\n    i, j = index()\n{lines}").on("cpu").over(40, 40)


def arguments():
    return np.arange(40 * 80, dtype=np.float32).reshape(40, 80), np.zeros((40, 40), np.float32), 40


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("y[i, j] = x[i, j]", set()),
        ("for k in range(j, n, 20):\n    y[i, k] = x[i, k] - x[i, k + 1]", {"x", "y"}),
        ("for k in range(n):\n    y[i, j] += " + "+".join(["x[i, k]"] * 5), set()),
        ("t = 0.0\nfor k in range(n):\n    at = j + k\n    t += x[i, at]\ny[i, j] = t", {"x"}),
        ("t = 0.0\nfor k in range(n):\n    row = k\n    t += x[row, j + k]\ny[i, j] = t", set()),
        ("t = 0.0\nfor k in range(n):\n    t += x[i, j] * k\ny[i, j] = t", set()),
        ("t = 0.0\nfor k in range(3):\n    t += x[i, j + k]\ny[i, j] = t", set()),
        ("for k in range(n):\n    y[i, j] += x.flat[k * n + j]", set()),
        ("for k in range(n):\n    y[i, j] += x.flat[i * n + k]", {"x"}),
        ("k = 0\nwhile x[i, j + k] < 0:\n    k += 1\ny[i, j] = k", set()),
    ],
)
def test_only_arrays_that_loops_walk_along_are_streamed(body, expected):
    text = kernel(body).source(*arguments())
    assert set(re.findall(r"(\w+) = streamed\(", text)) == expected


def test_a_streamed_array_is_still_checked():
    x, y, n = arguments()
    shifted = kernel("for k in range(n + 1):\n    y[i, j] += x[i, j + k]")
    shifted(x, y, n)
    np.testing.assert_array_equal(y, sum(x[:, k : k + 40] for k in range(n + 1)))
    with pytest.raises(pg.KernelError, match="80"):
        shifted(x, y, n + 1)
