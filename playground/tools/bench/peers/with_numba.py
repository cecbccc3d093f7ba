"""The same loops in plain Numba, which is what our `cpu` back end is built on."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import Any

import numba
import numpy as np

from playground.tools.bench.cases import Array, Work, edited

_SIGMOID = """
def sigmoid(x, y):
    one = np.float32(1)
    for i in range(x.size):
        y[i] = one / (one + np.exp(-min(x[i], np.float32({limit}))))
    return y
"""


def _matmul(a: Array, b: Array, c: Array) -> Array:
    for i in numba.prange(c.shape[0]):
        for j in range(c.shape[1]):
            total = np.float32(0)
            for k in range(a.shape[1]):
                total += a[i, k] * b[k, j]
            c[i, j] = total
    return c


@cache
def _compiled(parallel: bool) -> Any:
    return numba.njit(parallel=parallel)(_matmul)


def prepare(name: str, arrays: list[Array], threads: int | None) -> Mapping[str, Work]:
    if threads == 1 and name == "edit":
        x, y = arrays[0], np.zeros_like(arrays[0])
        return {"Numba": Work(lambda: numba.njit(edited(_SIGMOID, np=np))(x, y))}
    if not threads or name != "naive_matmul":
        return {}
    a, b = arrays
    c = np.zeros((len(a), b.shape[1]), np.float32)
    return {"Numba": Work(lambda: _compiled(threads > 1)(a, b, c))}
