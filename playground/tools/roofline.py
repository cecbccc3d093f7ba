"""A device's roofline, measured on it with kernels of our own."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from playground.compiler.language import NAMES
from playground.devices import host_memory, registry
from playground.devices.protocol import Kind
from playground.runtime.kernel import Kernel, kernel
from playground.runtime.timing import Budget, Samples, sample
from playground.runtime.trial import Trial

fma, index, unroll, vec = (cast(Any, NAMES[name]) for name in ("fma", "index", "unroll", "vec"))

# Each array of the copy is larger than the last cache of most processors, and of most GPUs.
_HOST_BYTES, _GPU_BYTES = 64 << 20, 256 << 20
# Independent products, which hide each other's latency and still fit in a CPU's registers.
_CHAINS = 6
_UNROLLED, _TRIPS = 8, 64
_LONG_ENOUGH = 0.005  # seconds
_MOST_THREADS = 1 << 24
_CEILING_BUDGET, _OVERHEAD_BUDGET = Budget(rounds=5), Budget(rounds=25)


@dataclass(frozen=True)
class Roof:
    bandwidth: float  # bytes read and written a second, by a copy
    arithmetic: float  # float32 operations a second, where a multiply-add counts as two
    overhead: float  # seconds, for a launch of one thread, on the clock that times kernels

    @property
    def ridge(self) -> float:
        """The operations for each byte above which arithmetic limits a kernel, and not memory."""
        return self.arithmetic / self.bandwidth


# By back end and the name of its hardware, which on `cpu` includes the number of threads.
_measured: dict[tuple[str, str], Roof] = {}


def is_measured(backend: str, hardware: str) -> bool:
    return (backend, hardware) in _measured


def roof_of(backend: str, hardware: str) -> Roof | None:
    """Measured once. None if the back end has other hardware by now, as after `pg.set_threads`."""
    if not is_measured(backend, hardware) and registry.hardware(backend).name == hardware:
        _measured[backend, hardware] = measure(backend)
    return _measured.get((backend, hardware))


def measure(backend: str) -> Roof:
    registry.refuse_if_busy(backend)
    is_gpu = registry.kind(backend) is Kind.GPU and not registry.hardware(backend).software
    size = host_memory.budget(1 / 16, _GPU_BYTES if is_gpu else _HOST_BYTES) // 16 * 16
    size = min(size, registry.limits(backend).array_bytes or 2**62)
    copier, adder = kernel(copy), kernel(multiply_and_add)

    def timed(subject: Kernel, budget: Budget, **values: Any) -> Samples:
        trial = Trial(subject.prepare(values), backend)
        trial.upload(values)
        return sample(trial.run, budget, registry.find(backend))

    def best(subject: Kernel, **values: Any) -> float:
        """A ceiling is the most that was reached, so the quickest run counts."""
        return max(min(timed(subject, _CEILING_BUDGET, **values).times), 1e-9)

    bandwidth = 2 * size / best(copier, x=_ones(size // 4), y=_ones(size // 4))
    threads = 1 << 10
    while True:
        seconds = best(adder, y=_ones(threads), factor=0.5, addend=1.0, trips=_TRIPS)
        if seconds >= _LONG_ENOUGH or threads >= _MOST_THREADS:
            break
        threads *= 4
    arithmetic = 2 * _CHAINS * _UNROLLED * _TRIPS * threads / seconds
    overhead = timed(copier, _OVERHEAD_BUDGET, x=_ones(1), y=_ones(1)).median
    return Roof(bandwidth, arithmetic, overhead)


def _ones(count: int) -> Any:
    return np.ones(count, np.float32)


def copy(x: Any, y: Any) -> None:
    i = index()
    y[i] = x[i]


def multiply_and_add(y: Any, factor: float, addend: float, trips: int) -> None:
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
