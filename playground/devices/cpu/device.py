"""The CPU back end: compiles generated text with Numba and spreads its tiles over workers."""

from __future__ import annotations

import importlib.util
import math
import os
import struct
import time
from array import array
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import Listing
from playground.compiler.ir import Launch, Type
from playground.devices import background
from playground.devices.cache import Cache
from playground.devices.cpu import frame as slots, machine, programs, workers
from playground.devices.cpu.codegen.emitter import NumbaCode, numba_target
from playground.devices.cpu.programs import Program
from playground.devices.disk import CodeStore
from playground.devices.host_memory import cache_entries
from playground.devices.protocol import (
    IN_BROWSER,
    Device,
    Fault,
    Hardware,
    Job,
    Kind,
    Target,
    Values,
)

# Amounts of work, in the additions that `Job.work` counts.
_WORK_PER_WORKER = 1e6  # the least that pays for waking a thread
_WORK_PER_TILE = 1e5
# The calling thread cannot be interrupted while it works, so it works only on brief launches:
# those up to the first size, and those up to the second whose last run was quick enough.
_ALWAYS_BRIEF, _PERHAPS_BRIEF, _BRIEF_SECONDS = 1e9, 2e10, 0.05
_ALIGNED_FROM = 1 << 16  # bytes
_FORMATS = {Type.F32: "f4x", Type.F64: "d", Type.U64: "Q"}  # any other type is held as an i64

_WARM_UP = """
from playground.devices.cpu.lanes import *
@worker
def warm_up(frame):
    x = global_array(frame, 0, f32, 1)
    for first in steps(0, claim_tile(frame), 4):
        i, active = consecutive(first, 4), lanes_below(first, 4)
        if first < 1:
            x[active, i] = -x[active, i] * 2.0 + 1.0
"""


@dataclass
class Packed:
    frame: array[int]
    address_slots: list[int]  # the slots that take the arrays' addresses
    values: struct.Struct  # writes the launch's numbers into the frame's last slots
    seconds: float = math.inf  # of the last run


class CpuDevice(Device):
    name, kind = "cpu", Kind.CPU
    summary = "the processor's cores and vector units"

    def __init__(self) -> None:
        super().__init__()
        self.threads = min(machine.usable_cores(), workers.MAX_WORKERS)
        self._programs: Cache[str, Future[Program]] = Cache(cache_entries(128 << 10, 512))
        self._warmed = False
        self._workers = workers.Workers()
        self._problem = None
        if IN_BROWSER:
            self._problem = "it needs Numba, which does not run in a browser"
        elif importlib.util.find_spec("numba") is None:
            self._problem = "Numba is not installed"
        elif os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0"):
            self._problem = "NUMBA_DISABLE_JIT is set"
        elif workers.address_of(probe := np.empty(2)[1:]) != probe.ctypes.data:
            self._problem = "this NumPy does not keep an array's address where its C API puts it"

    def unavailable(self) -> str | None:
        return self._problem

    def hardware(self) -> Hardware:
        threads = f"{self.threads} thread{'s' * (self.threads > 1)}"
        unit, lanes = machine.vector_unit()
        name = f"{machine.processor_name()}, {unit}, {threads}"
        return Hardware(name, lanes=lanes, threads=self.threads)

    def describe(self) -> list[tuple[str, dict[str, str]]]:
        unit, lanes = machine.vector_unit()
        facts = {
            "processor": machine.processor_name(),
            "vector width": f"{unit}, {lanes * 32} bits, {lanes} float32 lanes",
            "workers": str(self.threads),
        }
        return [("CPU", facts)]

    def target(self) -> Target:
        return numba_target(machine.vector_unit()[1])

    def warm_up(self) -> None:
        """Imports Numba and compiles once, so that the first kernel need not wait for that."""
        if not (self._warmed or self._problem):
            self._warmed = True
            programs.compiled(_WARM_UP, "warm_up")
            workers.thread_pool()

    def compile(self, code: NumbaCode) -> tuple[Program, bool]:
        text, entries = code.listing.text, CodeStore("cpu")
        known = text in self._programs
        build = partial(programs.build, text, code.function, entries)
        program = background.wait(self._programs.get(text, lambda: background.in_background(build)))
        return program, known or program.was_stored

    def listings(self, program: Program) -> dict[str, Callable[[], Listing]]:
        write = program.assembly  # a report keeps its listings, but need not keep the code loaded

        def assembly() -> Listing:
            text = write()
            return Listing("asm", text, (None,) * text.count("\n"))

        return {"Assembly": assembly}

    def allocate(self, count: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        """A large array starts on a cache line, or each of its widest vectors would span two."""
        if (size := count * dtype.itemsize) < _ALIGNED_FROM:
            return np.empty(count, dtype)
        memory = np.empty(size + machine.CACHE_LINE, np.uint8)
        return np.ndarray(count, dtype, memory, -workers.address_of(memory) % machine.CACHE_LINE)

    def pack(self, code: NumbaCode, launch: Launch, work: float) -> Packed:
        frame, address_slots = [0] * slots.ARGUMENTS, []
        if launch.grid:
            frame[slots.TILES] = math.prod(launch.grid)
        else:
            length = math.ceil(_WORK_PER_TILE / work / code.lanes) * code.lanes
            per_row = -(-math.prod(launch.over[-code.row_axes :]) // length)
            frame[slots.TILE_LENGTH], frame[slots.TILES_PER_ROW] = length, per_row
            frame[slots.TILES] = per_row * math.prod(launch.over[: -code.row_axes])
        for bound in code.arrays:
            address_slots.append(len(frame))
            frame += [0, *launch.shape(bound)]
        formats = (_FORMATS.get(node.type.widened, "q") for node in code.values)
        values = struct.Struct("=" + "".join(formats))
        return Packed(array("q", frame + [0] * len(code.values)), address_slots, values)

    def measure(self, job: Job, buffers: Sequence[NDArray[Any]]) -> float:
        workers.thread_pool()  # compiled before the clock starts
        return super().measure(job, buffers)

    def run(self, job: Job, buffers: Sequence[NDArray[Any]], values: Values) -> None:
        code: NumbaCode = job.code
        packed: Packed = job.packed
        frame = packed.frame[:]
        packed.values.pack_into(frame, 8 * len(frame) - packed.values.size, *values)
        for slot, buffer in zip(packed.address_slots, buffers, strict=True):
            frame[slot] = workers.address_of(buffer)
        count = int(max(1, min(self.threads, job.work // _WORK_PER_WORKER, frame[slots.TILES])))
        frame[slots.BATCH] = max(1, frame[slots.TILES] // (count * 8))
        most = _PERHAPS_BRIEF if packed.seconds < _BRIEF_SECONDS else _ALWAYS_BRIEF
        brief, packed.seconds = job.work < most and not code.open_ended, math.inf
        start = time.perf_counter()
        faulted = self._workers.run(job.program, frame, code.scratch_bytes, count, inline=brief)
        if faulted:
            faults = (_fault(code, frame) for frame in faulted)
            raise job.explain(min(faults, key=lambda fault: fault.thread[::-1]))
        packed.seconds = time.perf_counter() - start


def _fault(code: NumbaCode, frame: list[int]) -> Fault:
    x, y, z = frame[slots.FAULT_THREAD : slots.FAULT_INDEX]
    if block := code.flattened:
        column, number = divmod(x, math.prod(block))
        x = column * block[0] + number % block[0]
        y = y * block[1] + number // block[0] % block[1]
        z = z * block[2] + number // (block[0] * block[1])
    index = tuple(frame[slots.FAULT_INDEX : slots.ARGUMENTS])
    return Fault(code.sites[frame[slots.FAULT_SITE] - 1], (x, y, z), index)
