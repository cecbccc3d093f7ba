"""Taichi on the CPU, with its defaults: fast maths, and no bounds checks.

It reads annotations as it compiles, so they cannot be postponed here.
"""

import importlib
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from playground.tools.bench.cases import Array, Work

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


_FUNCTIONS = {"sigmoid": _sigmoid, "naive_matmul": _naive_matmul, "blur": _blur}


@cache
def _kernels(threads: int) -> Mapping[str, Any]:
    ti.init(arch=ti.cpu, cpu_max_num_threads=threads, offline_cache=False)
    return {name: ti.kernel(function) for name, function in _FUNCTIONS.items()}


def prepare(name: str, arrays: list[Array], threads: int | None) -> Mapping[str, Work]:
    if not threads or name not in _FUNCTIONS:
        return {}
    kernel = _kernels(threads)[name]
    out = np.zeros((*arrays[0].shape[:-1], arrays[-1].shape[-1]), np.float32)
    return {"Taichi": Work(lambda: kernel(*arrays, out), ti.sync, lambda _: out)}
