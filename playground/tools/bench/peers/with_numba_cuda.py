"""Numba-CUDA, with a thread for each element, as courses teach it."""

from __future__ import annotations

import importlib
import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from playground.tools.bench.cases import Array, Work, edited
from playground.tools.bench.peers import device_seconds

_BLOCK = 256
_SIGMOID = """
def sigmoid(x, y):
    i = cuda.grid(1)
    if i < x.size:
        y[i] = f32(1) / (f32(1) + math.exp(-min(x[i], f32({limit}))))
"""


def _spin(cell: Any) -> None:
    value = cell[0]
    for _ in range(500_000):
        value *= value
    cell[0] = value


def usable_cuda() -> Any:
    """`numba.cuda`, or None if it has no device."""
    vars(np).setdefault("row_stack", np.vstack)  # Numba-CUDA refers to it, and NumPy 2.5 lacks it
    cuda = importlib.import_module("numba.cuda")
    return cuda if cuda.is_available() else None


def prepare(name: str, arrays: list[Array], threads: int | None) -> Mapping[str, Work]:
    if threads or name not in ("sigmoid", "edit") or not (cuda := usable_cuda()):
        return {}
    (given,) = arrays
    x, y = (cuda.to_device(array.ravel()) for array in (given, np.zeros_like(given)))

    def new_kernel() -> Any:
        kernel = cuda.jit(edited(_SIGMOID, cuda=cuda, math=math, f32=np.float32))
        return kernel[-(-given.size // _BLOCK), _BLOCK]

    kept = new_kernel()

    def start() -> None:
        (new_kernel() if name == "edit" else kept)(x, y)

    def fetch(_: object) -> Array:
        return np.asarray(y.copy_to_host()).reshape(given.shape)

    delay = partial(cuda.jit(_spin)[1, 1], cuda.to_device(np.ones(1, np.float32)))
    clock = partial(device_seconds, start, cuda.event, delay)
    return {"Numba-CUDA": Work(start, cuda.synchronize, fetch, clock)}
