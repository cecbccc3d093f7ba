"""Triton, on PyTorch's tensors."""

from __future__ import annotations

import importlib
import os
import tempfile
from collections.abc import Mapping
from typing import Any

from playground.tools.bench.cases import Array, Work, edited
from playground.tools.bench.peers.with_torch import on_cuda, torch

triton: Any = importlib.import_module("triton")
# The edits would pile up in the user's own cache.
_CACHE = tempfile.TemporaryDirectory()
os.environ["TRITON_CACHE_DIR"] = _CACHE.name

_BLOCK = 1024
_SIGMOID = """
def sigmoid(x, y, size, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + i, mask=i < size)
    tl.store(y + i, 1 / (1 + tl.exp(-tl.minimum(value, {limit}))), mask=i < size)
"""


def _new_kernel() -> Any:
    return triton.jit(edited(_SIGMOID, tl=triton.language))


def prepare(name: str, arrays: list[Array], threads: int | None) -> Mapping[str, Work]:
    if threads or name not in ("sigmoid", "edit") or not torch.cuda.is_available():
        return {}
    x = torch.from_numpy(arrays[0]).cuda()
    y, size, kept = torch.zeros_like(x), x.numel(), _new_kernel()

    def start() -> Any:
        kernel = _new_kernel() if name == "edit" else kept
        kernel[(triton.cdiv(size, _BLOCK),)](x, y, size, BLOCK=_BLOCK)
        return y

    return {"Triton": on_cuda(start)}
