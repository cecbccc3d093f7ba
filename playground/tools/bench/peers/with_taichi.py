"""Taichi on the CPU, with its defaults: fast maths, and no bounds checks.

It reads annotations as it compiles, so they cannot be postponed here.
"""

import importlib
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from playground.tools.bench.cases import ESCAPE_STEPS, SOFTENING, Array, Work, output_shape

ti: Any = importlib.import_module("taichi")
Given: Any = ti.types.ndarray(dtype=ti.f32)


def _sigmoid(x: Given, y: Given):  # type: ignore[no-untyped-def]
    for at in ti.grouped(x):
        y[at] = 1 / (1 + ti.exp(-x[at]))


def _naive_matmul(a: Given, b: Given, c: Given):  # type: ignore[no-untyped-def]
    for i, j in c:
        total = 0.0
        for k in range(a.shape[1]):
            total += a[i, k] * b[k, j]
        c[i, j] = total


def _blur(x: Given, y: Given):  # type: ignore[no-untyped-def]
    for i, j in y:
        total = 0.0
        for di in range(-2, 3):
            for dj in range(-2, 3):
                row = ti.min(ti.max(i + di, 0), x.shape[0] - 1)
                total += x[row, ti.min(ti.max(j + dj, 0), x.shape[1] - 1)]
        y[i, j] = total / 25


def _n_body(pos: Given, acc: Given):  # type: ignore[no-untyped-def]
    for i in range(pos.shape[0]):
        own, total = ti.Vector([pos[i, 0], pos[i, 1], pos[i, 2]]), ti.Vector([0.0, 0.0, 0.0])
        for j in range(pos.shape[0]):
            d = ti.Vector([pos[j, 0], pos[j, 1], pos[j, 2]]) - own
            total += d * ti.rsqrt(d.dot(d) + SOFTENING) ** 3
        acc[i, 0], acc[i, 1], acc[i, 2] = total[0], total[1], total[2]


def _mandelbrot(ys: Given, xs: Given, counts: Given):  # type: ignore[no-untyped-def]
    for i, j in counts:
        c, z, count = ti.Vector([xs[j], ys[i]]), ti.Vector([0.0, 0.0]), 0
        while count < ESCAPE_STEPS and z.norm_sqr() <= 4:
            z, count = ti.math.cmul(z, z) + c, count + 1
        counts[i, j] = count


_FUNCTIONS = {f.__name__[1:]: f for f in (_sigmoid, _naive_matmul, _blur, _n_body, _mandelbrot)}


@cache
def _kernels(threads: int) -> Mapping[str, Any]:
    ti.init(arch=ti.cpu, cpu_max_num_threads=threads, offline_cache=False)
    return {name: ti.kernel(function) for name, function in _FUNCTIONS.items()}


def prepare(name: str, arrays: list[Array], threads: int | None) -> Mapping[str, Work]:
    if not threads or name not in _FUNCTIONS:
        return {}
    kernel = _kernels(threads)[name]
    out = np.zeros(output_shape(arrays), np.float32)
    return {"Taichi": Work(lambda: kernel(*arrays, out), ti.sync, lambda _: out)}
