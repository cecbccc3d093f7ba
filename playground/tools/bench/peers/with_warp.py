"""Warp on the CPU, where it has one thread and no bounds checks.

It reads annotations as it compiles, so they cannot be postponed here.
"""

import importlib
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from playground.tools.bench.cases import Array, Work

wp: Any = importlib.import_module("warp")
Line: Any = wp.array(dtype=float)
Matrix: Any = wp.array2d(dtype=float)


def _sigmoid(x: Line, y: Line) -> None:
    i = wp.tid()
    y[i] = 1.0 / (1.0 + wp.exp(-x[i]))


def _naive_matmul(a: Matrix, b: Matrix, c: Matrix) -> None:
    i, j = wp.tid()
    total = float(0)  # a bare literal would be a constant to Warp
    for k in range(a.shape[1]):
        total += a[i, k] * b[k, j]
    c[i, j] = total


def _blur(x: Matrix, y: Matrix) -> None:
    i, j = wp.tid()
    total = float(0)
    for di in range(-2, 3):
        for dj in range(-2, 3):
            total += x[wp.clamp(i + di, 0, x.shape[0] - 1), wp.clamp(j + dj, 0, x.shape[1] - 1)]
    y[i, j] = total / 25.0


_KERNELS = {f.__name__[1:]: wp.kernel(f) for f in (_sigmoid, _naive_matmul, _blur)}


def prepare(name: str, arrays: list[Array], threads: int | None) -> Mapping[str, Work]:
    if threads != 1 or name not in _KERNELS:
        return {}
    out = np.zeros((*arrays[0].shape[:-1], arrays[-1].shape[-1]), np.float32)
    shaped = [array.reshape(-1) if name == "sigmoid" else array for array in (*arrays, out)]
    given = [wp.array(array, dtype=float, device="cpu", copy=False) for array in shaped]
    launch = partial(wp.launch, _KERNELS[name], given[-1].shape, given, device="cpu")
    return {"Warp": Work(launch, fetch=lambda _: out)}
