"""NumPy, whose only threaded work is the matmul of its BLAS."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from playground.tools.bench.cases import Array, Work, chain, sigmoid, softmax

_UFUNCS = ("exp", "log", "sin", "cos", "sqrt", "abs")
_FUNCTIONS: Mapping[str, Callable[..., Any]] = {
    "sigmoid": sigmoid,
    "chain": chain,
    "sum": np.sum,
    "var": np.var,
    "softmax": softmax,
    "cumsum": partial(np.cumsum, axis=1),
    "transpose": lambda x: x.T.copy(),
}


def prepare(name: str, arrays: list[Array], threads: int | None) -> Mapping[str, Work]:
    if threads and name == "matmul":
        blas = np.show_config("dicts").get("Build Dependencies", {}).get("blas", {})
        library = (
            str(blas.get("name", "BLAS")).removeprefix("scipy-").replace("openblas", "OpenBLAS")
        )
        return {f"NumPy, {library}": Work(partial(np.matmul, *arrays))}
    if threads == 1 and name in _UFUNCS:
        return {"NumPy": Work(partial(getattr(np, name), *arrays, out=np.zeros_like(arrays[0])))}
    if threads == 1 and name in _FUNCTIONS:
        return {"NumPy": Work(partial(_FUNCTIONS[name], *arrays))}
    return {}
