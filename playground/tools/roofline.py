"""The two ceilings of a device's roofline, measured on it with kernels of our own."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from playground.devices import host_memory, registry
from playground.devices.protocol import Kind
from playground.runtime.kernel import Kernel, kernel
from playground.runtime.trial import Trial
from playground.tensors.ops.vocabulary import Array, fma, index, unroll, vec

# Each array of the copy is larger than the last cache of most processors, and of most GPUs.
_HOST_BYTES, _GPU_BYTES = 64 << 20, 256 << 20
# Independent products, which hide each other's latency and still fit in a CPU's registers.
_CHAINS = 6
_UNROLLED, _TRIPS = 8, 64
_LONG_ENOUGH = 0.005  # seconds
_MOST_THREADS = 1 << 24
_RUNS = 5


@dataclass(frozen=True)
class Ceilings:
    bandwidth: float  # bytes read and written a second, by a copy
    arithmetic: float  # float32 operations a second, where a multiply-add counts as two

    def attainable(self, intensity: float) -> float:
        """Operations a second, for a kernel that does this many for each byte that it moves."""
        return min(self.arithmetic, self.bandwidth * intensity)


@kernel
def copy(x: Array, y: Array) -> None:
    i = index()
    y[i] = x[i]


@kernel
def multiply_and_add(y: Array, factor: float, addend: float, trips: int) -> None:
    i = index()
    values = vec(y[i], width=8)
    for chain in unroll(range(_CHAINS)):
        values[chain] += chain
    for _ in range(trips):
        for _ in unroll(range(_UNROLLED)):
            for chain in unroll(range(_CHAINS)):
                values[chain] = fma(values[chain], factor, addend)
    for chain in unroll(range(1, _CHAINS)):
        values[0] += values[chain]
    y[i] = values[0]


def ceilings(backend: str) -> Ceilings:
    """Measured once for each device, and on `cpu` for each number of threads."""
    return _measured(backend, registry.hardware(backend).name)


@functools.cache
def _measured(backend: str, _device: str) -> Ceilings:
    registry.refuse_if_busy(backend)
    is_gpu = registry.kind(backend) is Kind.GPU and not registry.hardware(backend).software
    size = host_memory.budget(1 / 16, _GPU_BYTES if is_gpu else _HOST_BYTES) // 16 * 16
    size = min(size, registry.limits(backend).array_bytes or 2**62)
    x = np.ones(size // 4, np.float32)
    bandwidth = 2 * size / _best(copy, {"x": x, "y": x.copy()}, backend)

    threads = 1 << 10
    while True:
        values = {"y": np.ones(threads, np.float32), "factor": 0.5, "addend": 1.0, "trips": _TRIPS}
        seconds = _best(multiply_and_add, values, backend)
        if seconds >= _LONG_ENOUGH or threads >= _MOST_THREADS:
            return Ceilings(bandwidth, 2 * _CHAINS * _UNROLLED * _TRIPS * threads / seconds)
        threads *= 4


def _best(measured: Kernel, values: Mapping[str, Any], backend: str) -> float:
    """A ceiling is the most that was reached, so the quickest run counts."""
    trial = Trial(measured.prepare(values), backend)
    trial.upload(values)
    registry.wake(backend)
    return max(min(trial.run() for _ in range(_RUNS)), 1e-9)
