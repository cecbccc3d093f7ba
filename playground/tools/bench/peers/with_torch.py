"""PyTorch, eager and compiled, on the CPU or through CUDA. TF32 is off, as we have none."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from playground.tools.bench.cases import Array, Work, chain, heat_by_slices, scalars
from playground.tools.bench.peers import device_seconds

torch: Any = importlib.import_module("torch")
_functional = torch.nn.functional

_DELAY_CYCLES = 2_000_000
_INTO_AN_ARRAY = ("exp", "log", "sin", "cos", "sqrt", "abs", "sigmoid")
_FUNCTIONS: Mapping[str, Callable[..., Any]] = {
    "chain": lambda x: chain(x, torch),
    "small_expression": lambda x: 2 * x + 1,
    "sum": torch.sum,
    "var": partial(torch.var, correction=0),
    "softmax": lambda x: x.softmax(-1),
    "layer_norm": lambda x: _functional.layer_norm(x, x.shape[-1:]),
    "cumsum": lambda x: x.cumsum(1),
    "transpose": lambda x: x.T.contiguous(),
    "matmul": torch.matmul,
    "conv2d": _functional.conv2d,
    "attention": _functional.scaled_dot_product_attention,
}


def prepare(name: str, arrays: list[Array], threads: int | None) -> Mapping[str, Work]:
    if threads:
        torch.set_num_threads(threads)
    elif not torch.cuda.is_available():
        return {}
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    given = [torch.from_numpy(array).to("cpu" if threads else "cuda") for array in arrays]
    if name in ("new_scalar", "heat"):
        start = partial(
            heat_by_slices if name == "heat" else _new_scalar, given[0], given[0].clone()
        )
        return {"PyTorch": on_cuda(start)}
    if name == "small_sum":  # reading the number waits for it
        (t,) = given
        return {"PyTorch": Work(lambda: float(t.sum()))}
    functions: dict[str, Callable[..., Any]] = {}
    if name in _INTO_AN_ARRAY:
        functions["PyTorch"] = partial(getattr(torch, name), out=torch.zeros_like(given[0]))
    elif name in _FUNCTIONS:
        functions["PyTorch"] = _FUNCTIONS[name]
    if name == "chain":
        functions["torch.compile"] = torch.compile(_FUNCTIONS[name], dynamic=False)
    work = Work if threads else on_cuda
    return {label: work(partial(function, *given)) for label, function in functions.items()}


def _new_scalar(x: Any, y: Any) -> Any:
    for a in scalars():
        torch.mul(x, a, out=y)
    return y


def on_cuda(start: Callable[[], Any]) -> Work:
    event = partial(torch.cuda.Event, enable_timing=True)
    clock = partial(device_seconds, start, event, lambda: torch.cuda._sleep(_DELAY_CYCLES))
    return Work(start, torch.cuda.synchronize, lambda result: result.cpu().numpy(), clock)
