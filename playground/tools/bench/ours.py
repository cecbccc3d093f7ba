"""Each case as a user would write it with us: a plain kernel, an expression or an op."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import matmul
from typing import Any

import numpy as np

from playground.compiler.language import NAMES, Comptime
from playground.devices import registry
from playground.devices.protocol import DEVICE_CLOCK, Kind
from playground.runtime.call import Call
from playground.runtime.kernel import Kernel, kernel
from playground.tensors import ops
from playground.tensors.evaluation import compute
from playground.tensors.ops.vocabulary import clamp, exp, index, rsqrt
from playground.tensors.replay import Replay
from playground.tensors.tensor import Tensor, sync, tensor
from playground.tools.bench import cases
from playground.tools.bench.cases import (
    ESCAPE_STEPS,
    SOFTENING,
    Array,
    Work,
    chain,
    edited,
    scalars,
)


@kernel
def apply(x: Any, y: Any, function: Comptime[Any]) -> None:
    at = index()
    y[at] = function(x[at])


def logistic(value: Any) -> Any:
    return 1 / (1 + exp(-value))


@kernel
def naive_matmul(a: Any, b: Any, c: Any) -> None:
    i, j = index()
    total = 0
    for k in range(a.shape[1]):
        total += a[i, k] * b[k, j]
    c[i, j] = total


@kernel
def blur(x: Any, y: Any) -> None:
    i, j = index()
    rows, columns = x.shape
    total = 0
    for di in range(-2, 3):
        for dj in range(-2, 3):
            total += x[clamp(i + di, 0, rows - 1), clamp(j + dj, 0, columns - 1)]
    y[i, j] = total / 25


@kernel
def n_body(pos: Any, acc: Any) -> None:
    i = index()
    total = np.zeros(3)
    for j in range(len(pos)):
        d = pos[j] - pos[i]
        total += d * rsqrt(d @ d + SOFTENING) ** 3
    acc[i] = total


@kernel
def mandelbrot(ys: Any, xs: Any, counts: Any) -> None:
    i, j = index()
    c, z, count = complex(xs[j], ys[i]), 0j, 0
    while count < ESCAPE_STEPS and abs(z) <= 2:
        z, count = z * z + c, count + 1
    counts[i, j] = count


@kernel
def scale(a: float, x: Any, y: Any) -> None:
    i = index()
    y[i] = a * x[i]


@kernel
def heat_step(u: Any, v: Any) -> None:
    i, j = index()
    rows, columns = u.shape
    if 0 < i < rows - 1 and 0 < j < columns - 1:
        around = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]
        v[i, j] = u[i, j] + 0.2 * (around - 4 * u[i, j])


def _new_scalar(x: Tensor, y: Tensor) -> Tensor:
    for a in scalars():
        scale(a, x, y)
    return y


def _heat(u: Tensor, v: Tensor) -> Tensor:
    for _ in range(cases.HEAT_STEPS):
        heat_step(u, v)
        u, v = v, u
    return u


def _small_expression(t: Tensor) -> Tensor:
    result: Tensor = 2 * t + 1
    sync(result)
    return result


_SIGMOID = """
def sigmoid(x, y):
    i = index()
    y[i] = 1 / (1 + exp(-min(x[i], {limit})))
"""
_FUNCTIONS = {
    **{name: NAMES.get(name, abs) for name in ("exp", "log", "sin", "cos", "sqrt", "abs")},
    "sigmoid": logistic,
    "launch": abs,
}
_EXPRESSIONS: Mapping[str, Callable[..., Any]] = {
    "chain": chain,
    "sum": np.sum,
    "var": np.var,
    "cumsum": lambda x: x.cumsum(1),
    "matmul": matmul,
    **{n: getattr(ops, n) for n in ("softmax", "layer_norm", "transpose", "conv2d", "attention")},
}


def prepare(name: str, arrays: list[Array], backend: str) -> Work:
    if name in _EXPRESSIONS:
        return _expression(_EXPRESSIONS[name], [tensor(array, on=backend) for array in arrays])
    if name in ("new_scalar", "heat"):
        pair = [tensor(arrays[0], on=backend) for _ in range(2)]
        return Work(partial(_heat if name == "heat" else _new_scalar, *pair), sync)
    if name == "small_expression":
        return Work(partial(_small_expression, tensor(arrays[0], on=backend)))
    if name == "small_sum":
        t = tensor(arrays[0], on=backend)
        return Work(lambda: float(t.sum()))
    if name == "edit":
        return _edit(arrays[0], backend)
    if name == "read_back":
        return Work(tensor(arrays[0], on=backend).numpy)
    if name in _FUNCTIONS:
        return _launch(apply, [*arrays, np.zeros_like(arrays[0])], [_FUNCTIONS[name]], backend)
    kernels = naive_matmul, blur, n_body, mandelbrot
    return into_matrix(next(each for each in kernels if each.__name__ == name), arrays, backend)


def into_matrix(chosen: Kernel, arrays: list[Array], backend: str) -> Work:
    return _launch(chosen, [*arrays, np.zeros(cases.output_shape(arrays), np.float32)], [], backend)


def _launch(chosen: Kernel, arrays: list[Array], others: list[object], backend: str) -> Work:
    """The last array is the output. On `cpu` they are NumPy's own, and elsewhere tensors."""
    on_cpu = registry.kind(backend) is Kind.CPU
    given = arrays if on_cpu else [tensor(array, on=backend) for array in arrays]
    launch = chosen.on(backend)

    def start() -> object:
        launch(*given, *others)
        return given[-1]

    if on_cpu or not _has_timestamps(backend):
        return Work(start, registry.find(backend).sync)
    call = launch.prepare(launch.bind_arguments((*given, *others), {}), on_copies=False)
    return Work(start, sync, on_device=partial(_device_seconds, [call]))


def _edit(array: Array, backend: str) -> Work:
    x, y = tensor(array, on=backend), tensor(np.zeros_like(array), on=backend)

    def start() -> Tensor:
        kernel(edited(_SIGMOID))(x, y)
        return y

    return Work(start, x.backend.sync)


def _expression(function: Callable[..., Tensor], tensors: list[Tensor]) -> Work:
    """It is written anew for each run, as it is with an eager library."""

    def start() -> Tensor:
        result = function(*tensors)
        compute([result.storage.node])
        return result

    wait = tensors[0].backend.sync
    if not _has_timestamps(tensors[0].backend.name):
        return Work(start, wait)
    calls = [launched.call for launched in Replay([function(*tensors)], dry=False).run()]
    return Work(start, wait, on_device=partial(_device_seconds, calls))


def _device_seconds(calls: Sequence[Call]) -> float:
    """Timed as the peers are: all the kernels of one run, straight after those of another."""
    backend = registry.find(calls[0].backend_name())
    return backend.measure_in_a_row([call.bound(backend) for call in calls if call.launch.threads])


def _has_timestamps(backend: str) -> bool:
    return registry.find(backend).clock() == DEVICE_CLOCK
