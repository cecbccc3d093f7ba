"""Warp on the CPU, where it has one thread and no bounds checks.

It reads annotations as it compiles, so they cannot be postponed here.
"""

import importlib
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from playground.tools.bench.cases import ESCAPE_STEPS, SOFTENING, Array, Work, output_shape

wp: Any = importlib.import_module("warp")
Line: Any = wp.array(dtype=float)
Points: Any = wp.array(dtype=wp.vec3)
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


def _n_body(pos: Points, acc: Points) -> None:
    i = wp.tid()
    total = wp.vec3()
    for j in range(pos.shape[0]):
        d = pos[j] - pos[i]
        inverse = 1.0 / wp.sqrt(wp.dot(d, d) + SOFTENING)
        total += d * (inverse * inverse * inverse)
    acc[i] = total


def _mandelbrot(ys: Line, xs: Line, counts: Matrix) -> None:
    i, j = wp.tid()
    c = wp.vec2(xs[j], ys[i])
    z = wp.vec2()
    count = int(0)  # noqa: RUF046, UP018
    while count < ESCAPE_STEPS and wp.length_sq(z) <= 4.0:
        z = wp.vec2(z[0] * z[0] - z[1] * z[1], 2.0 * z[0] * z[1]) + c
        count += 1
    counts[i, j] = float(count)


_FUNCTIONS = _sigmoid, _naive_matmul, _blur, _n_body, _mandelbrot
_KERNELS = {function.__name__[1:]: wp.kernel(function) for function in _FUNCTIONS}


def prepare(name: str, arrays: list[Array], threads: int | None) -> Mapping[str, Work]:
    if threads != 1 or name not in _KERNELS:
        return {}
    out = np.zeros(output_shape(arrays), np.float32)
    shaped = [array.reshape(-1) if name == "sigmoid" else array for array in (*arrays, out)]
    dtype = wp.vec3 if name == "n_body" else float
    given = [wp.array(array, dtype=dtype, device="cpu", copy=False) for array in shaped]
    launch = partial(wp.launch, _KERNELS[name], given[-1].shape, given, device="cpu")
    return {"Warp": Work(launch, fetch=lambda _: out)}
