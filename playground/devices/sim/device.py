"""The simulator as a back end: slow, but the same on every machine."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.analysis.access import arrays_in
from playground.compiler.diagnostics import Listing
from playground.compiler.ir import nodes as ir
from playground.compiler.ir.launch import Launch, layout_values
from playground.compiler.ir.printer import print_kernel
from playground.compiler.ir.types import Type
from playground.devices import host_memory
from playground.devices.protocol import HOST_LIMITS, Code, Device, Job, Limits, Variant
from playground.devices.sim.budget import DEFAULT_BYTES, DEFAULT_STEPS, Budget
from playground.devices.sim.outcome import Outcome
from playground.devices.sim.simulation import Simulation


@dataclass(frozen=True)
class InterpretedCode(Code):
    variant: Variant


class SimBackend:
    name = key = "sim"
    turn = nullcontext()  # a launch raises its own fault

    def __init__(self) -> None:
        self.steps, self.memory = DEFAULT_STEPS, host_memory.budget(1 / 3, DEFAULT_BYTES)

    def unavailable(self) -> str | None:
        return None

    def device(self) -> Device:
        return Device("the simulator, on NumPy")

    def describe(self) -> list[tuple[str, dict[str, str]]]:
        return []

    def limits(self) -> Limits:
        return HOST_LIMITS

    def clock(self) -> str:
        return "host clock"

    def generate(self, variant: Variant) -> InterpretedCode:
        kernel = variant.original
        used = dict.fromkeys(array.storage for array in arrays_in(kernel, ir.Space.GLOBAL))
        bound = (*used, *([variant.log.array] if variant.log else []))
        shared = sum(math.prod(a.shape) * a.type.size for a in arrays_in(kernel, ir.Space.SHARED))
        return InterpretedCode(print_kernel(kernel), bound, (), (), shared, kernel.span, variant)

    def compile(self, code: InterpretedCode) -> tuple[None, bool]:
        return None, False

    def listings(self, program: None) -> dict[str, Callable[[], Listing]]:
        return {}

    def allocate(self, count: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        return np.empty(count, dtype)

    def upload(self, array: NDArray[Any], name: str, *, borrow: bool = False) -> NDArray[Any]:
        return array if borrow else array.copy()

    def download(self, buffer: NDArray[Any], into: NDArray[Any]) -> None:
        if buffer is not into:
            into[...] = buffer.reshape(into.shape)

    def pack(self, code: InterpretedCode, launch: Launch, work: float) -> Simulation:
        return Simulation(code.variant.original, launch, work)

    def launch(self, job: Job, buffers: Sequence[NDArray[Any]]) -> None:
        variant: Variant = job.code.variant
        simulation: Simulation = job.packed
        arrays = {array.name: data for array, data in zip(job.code.arrays, buffers, strict=True)}
        strided = {array.name: array for array in variant.strided}
        for name, shape in simulation.threads.launch.shapes.items():
            if name in strided:
                arrays[name] = _laid_out(arrays[name], strided[name], simulation)
            elif name in arrays:
                arrays[name] = arrays[name].reshape(shape)
        outcome, budget = Outcome(job.explain, stop_outside=True), Budget(self.steps, self.memory)
        try:
            for blocks in simulation.batches():
                simulation.run(blocks, arrays, [outcome], budget)
        finally:
            if variant.log:
                variant.log.fill(buffers[-1], outcome.prints, outcome.print_count)

    def measure(self, job: Job, buffers: Sequence[NDArray[Any]]) -> float:
        start = time.perf_counter()
        self.launch(job, buffers)
        return time.perf_counter() - start

    def abandon(self, job: Job) -> None:
        """An interrupted launch has stopped by the time that `launch` raises."""

    def sync(self) -> None:
        """Launches end before `launch` returns, so there is nothing to wait for."""


def _laid_out(stretch: NDArray[Any], array: ir.Array, simulation: Simulation) -> NDArray[Any]:
    launch = simulation.threads.launch
    values = layout_values(array, Type.I64, simulation.kernel.span)
    first, *strides = (int(launch.value(node)) for node in values)
    in_bytes = [stride * stretch.itemsize for stride in strides]
    shape = launch.shape(array.storage)
    return np.lib.stride_tricks.as_strided(stretch[first:], shape, in_bytes, writeable=False)
