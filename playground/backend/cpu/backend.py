"""The CPU back end: compiles generated text with Numba and spreads its tiles over workers."""

from __future__ import annotations

import importlib.util
import math
import os
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.backend import background
from playground.backend.cache import Cache
from playground.backend.cpu import frame as slots
from playground.backend.cpu import machine, workers
from playground.backend.cpu.emitter import NumbaCode, emit
from playground.backend.protocol import Device, Fault, Job, Limits, Variant
from playground.diagnostics import Listing
from playground.ir import nodes as ir
from playground.ir.types import Type

# Amounts of work, in the additions that `Job.work` counts.
_WORTH_A_WORKER = 2e6  # waking a thread costs about as much
_PER_TILE = 1e5
_UNINTERRUPTED = 5e8  # the calling thread takes part in launches up to this size

_WARM_UP = """
from playground.backend.cpu.lanes import *
@worker
def warm_up(frame):
    x = global_array(frame, 0, f32, 1)
    for first in steps(0, claim_tile(frame), 4):
        i, active = consecutive(first, 4), lanes_below(first, 4)
        if first < 1:
            x[active, i] = -x[active, i] * 2.0 + 1.0
"""


class CpuBackend:
    name = "cpu"

    def __init__(self) -> None:
        self.threads = machine.usable_cores()
        self._programs: Cache[str, Future[Any]] = Cache(4096)
        self._workers = workers.Workers()

    def unavailable(self) -> str | None:
        if importlib.util.find_spec("numba") is None:
            return "Numba is not installed"
        if os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0"):
            return "NUMBA_DISABLE_JIT is set"
        return None

    def device(self) -> Device:
        threads = f"{self.threads} thread{'s' * (self.threads > 1)}"
        return Device(f"{machine.processor_name()}, {machine.vector_unit()[0]}, {threads}")

    def describe(self) -> list[tuple[str, dict[str, str]]]:
        unit, lanes = machine.vector_unit()
        facts = {
            "processor": machine.processor_name(),
            "vector width": f"{unit}, {lanes * 32} bits, {lanes} float32 lanes",
            "workers": str(self.threads),
        }
        return [("CPU", facts)]

    def limits(self) -> Limits:
        return Limits(threads=1024, block=(1024, 1024, 1024), shared_bytes=256 * 1024)

    def clock(self) -> str:
        return "host clock"

    def generate(self, variant: Variant) -> NumbaCode:
        return emit(variant, machine.vector_unit()[1])

    def warm_up(self) -> None:
        """Pays for Numba's import and first compilation in the background."""
        self._start(_WARM_UP, "warm_up")

    def compile(self, code: NumbaCode) -> tuple[Any, bool]:
        cached = code.listing.text in self._programs
        return background.wait(self._start(code.listing.text, code.function)), cached

    def _start(self, text: str, function: str) -> Future[Any]:
        def build() -> Any:
            namespace: dict[str, Any] = {"__name__": "playground_generated"}
            exec(compile(text, "<generated Numba>", "exec"), namespace)
            return namespace[function]

        return self._programs.get(text, lambda: background.in_background(build))

    def listings(self, program: Any) -> dict[str, Callable[[], Listing]]:
        def assembly() -> Listing:
            text = program.inspect_asm(program.signatures[0])
            return Listing("asm", text, (None,) * text.count("\n"))

        return {"Assembly": assembly}

    def upload(self, array: NDArray[Any], name: str, *, borrow: bool = False) -> NDArray[Any]:
        return array if borrow else array.copy()

    def download(self, buffer: NDArray[Any], into: NDArray[Any]) -> None:
        if buffer is not into:
            into[...] = buffer

    def sync(self) -> None:
        """Launches end before `launch` returns, so there is nothing to wait for."""

    def measure(self, job: Job) -> float:
        start = time.perf_counter()
        self.launch(job)
        return time.perf_counter() - start

    def launch(self, job: Job) -> None:
        code: NumbaCode = job.code
        total = job.work * job.launch.threads
        count = int(max(1, min(self.threads, total // _WORTH_A_WORKER)))
        template = _frame(job, count)
        count = min(count, template[slots.TILES])
        # One allocation holds the shared slots, then each worker's frame and scratch memory, all
        # on cache lines of their own.
        frame_slots = -(-len(template) // 16) * 16
        stride = frame_slots + -(-code.scratch_bytes // 128) * 16
        memory = np.zeros(slots.CONTROL_SLOTS + count * stride + 16, np.int64)
        address = _address(memory)
        padding = -address % 128
        memory, address = memory[padding // 8 :], address + padding
        starts = range(slots.CONTROL_SLOTS, slots.CONTROL_SLOTS + count * stride, stride)
        template[slots.CONTROL] = address
        for start in starts:
            template[slots.SCRATCH] = address + (start + frame_slots) * 8
            memory[start : start + len(template)] = template

        def stop() -> None:
            memory[slots.STOP] = 1

        frames = [address + start * 8 for start in starts]
        brief = total < _UNINTERRUPTED and not code.open_ended
        self._workers.run(job.program, frames, stop, join_in=brief)
        if memory[slots.STOP]:
            faults = (_fault(code, memory[start:][: slots.ARGUMENTS].tolist()) for start in starts)
            raise job.explain(min(filter(None, faults), key=lambda fault: fault.thread[::-1]))


def _address(array: NDArray[Any]) -> int:
    return int(array.__array_interface__["data"][0])


def _frame(job: Job, workers: int) -> list[int]:
    code, launch = job.code, job.launch
    frame = [0] * slots.ARGUMENTS
    over = (launch.threads,) if code.merged_axes else launch.over or (1,)
    if launch.grid:
        tiles = math.prod(launch.grid)
    else:
        length = math.ceil(_PER_TILE / job.work / code.lanes) * code.lanes
        frame[slots.TILE_LENGTH] = length
        frame[slots.TILES_PER_ROW] = per_row = -(-over[-1] // length)
        tiles = per_row * math.prod(over[:-1])
    frame[slots.TILES] = tiles
    frame[slots.BATCH] = max(1, tiles // (workers * 16))
    for array in code.arrays:
        buffer = job.buffers[array.name]
        frame += [_address(buffer), *(buffer.shape if buffer.ndim == array.rank else [buffer.size])]
    for node in code.values:
        is_over = isinstance(node, ir.Builtin) and node.quantity is ir.Quantity.OVER
        value = over[0] if is_over and code.merged_axes else launch.value(node)
        if node.type.is_float:
            value = int(node.type.dtype.type(value).view(f"i{node.type.size}"))
        frame.append(int(Type.I64.convert(value)))
    return frame


def _fault(code: NumbaCode, frame: list[int]) -> Fault | None:
    if not frame[slots.FAULT_SITE]:
        return None
    x, y, z = frame[slots.FAULT_THREAD : slots.FAULT_INDEX]
    return Fault(
        code.sites[frame[slots.FAULT_SITE] - 1], (x, y, z), tuple(frame[slots.FAULT_INDEX :])
    )
