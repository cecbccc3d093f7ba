"""An open device: pipelines, bind groups, dispatches and the fault record."""

from __future__ import annotations

import gc
import math
import struct
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.backend.cache import Cache
from playground.backend.protocol import Fault, Job
from playground.backend.wgsl import native
from playground.backend.wgsl.adapters import choose_target, identify
from playground.backend.wgsl.bindings import bind_group, layouts
from playground.backend.wgsl.emitter import FAULT_WORDS, ShaderCode
from playground.backend.wgsl.memory import Buffer, Memory, is_out_of_memory
from playground.backend.wgsl.probes import probed
from playground.backend.wgsl.stopwatch import Dispatch, Stopwatch
from playground.backend.wgsl.symbols import HEADER
from playground.ir.launch import Triple
from playground.ir.types import Type

_HEADER = struct.Struct("i" * len(HEADER))
_MAX_DISPATCH = 65_535
_ONE = 1, 1, 1
_MAX_UNSYNCED = 1_024
# A launch with more work than this, in additions, goes in slices and waits for each. An interrupt
# then leaves little running, and the system has less cause to reset the GPU.
_SLICE_WORK = {"software": 2e8, "hardware": 2e11}
_EMULATION_COST = 100  # of an operation on float64 in software, in additions
_QUICK_SLICE = 0.05  # seconds; after one so quick, the next is larger
# The device idles for some microseconds between submissions, so launches that follow each other
# within this many seconds are gathered.
_BURST_GAP = 1e-3
_MAX_BATCH = 32
# A change of uniforms ends a submission, so launches of one program that take turns keep their own.
_UNIFORM_BUFFERS = 4


@dataclass(eq=False)
class Uniforms:
    raw: Any
    data: bytes = b""  # what it now holds


@dataclass(eq=False)
class Program:
    pipeline: Any
    layout: Any
    uniforms: list[Uniforms] = field(default_factory=list)  # the one used last comes last
    allowance: float = 0.0  # of work in one slice, as its quick slices have earned it
    warm: bool = False  # it has been dispatched, which is when some drivers finish compiling
    scouted: bool = False  # a block has been run alone, and no launch has faulted since


class Gpu:
    def __init__(self, adapter: Any) -> None:
        self.identity = identify(adapter)
        target, features = choose_target(adapter)
        timed = "timestamp-query" in adapter.features
        features += ["timestamp-query"] * timed
        self.device = device = adapter.request_device_sync(required_features=features)
        self.limits: dict[str, int] = device.limits
        self._bind_groups: Cache[tuple[object, ...], Any] = Cache(256)
        self._layouts: Cache[tuple[str, ...], tuple[Any, Any]] = Cache(64)
        self.memory = Memory(device, on_release=self._bind_groups.clear)
        tick = native.timestamp_period(device) if timed else None
        self.stopwatch = Stopwatch(device, self.memory, tick) if tick else None
        self._fault = device.create_buffer(size=4 * FAULT_WORDS, usage="STORAGE|COPY_SRC|COPY_DST")
        self._unsynced: dict[Job, int] = {}  # the number by which a fault names each
        self.abandoned: set[Job] = set()  # nobody waits for these, so their faults are dropped
        self._last_uniforms: Uniforms | None = None
        self._may_be_busy = False
        self._allowance = _SLICE_WORK["software" if self.identity.software else "hardware"]
        self._batch = native.Batch(device)
        self._batch_size, self._batch_work, self._last_launch = 1, 0.0, 0.0
        self.target = probed(target, self._run_probe)

    def _run_probe(self, text: str, words: NDArray[np.uint32], groups: int) -> None:
        layout, whole = layouts(self.device, ["storage"])
        module = native.create_module(self.device, text, keep_bounds_checks=False)
        pipeline = self.device.create_compute_pipeline(layout=whole, compute={"module": module})
        buffer = self.memory.allocate(words.nbytes)
        self.memory.write(buffer.raw, words.view(np.uint8))
        group = bind_group(self.device, layout, [buffer.raw])
        self._submit(Dispatch(pipeline, group, (groups, 1, 1)), timed=False)
        self.memory.read(buffer.raw, words.view(np.uint8))

    def build(self, code: ShaderCode) -> Program:
        device = self.device
        arrays = ("storage" if a in code.written else "read-only-storage" for a in code.arrays)
        kinds = "uniform", *arrays, *["storage"] * bool(code.sites)
        layout, whole = self._layouts.get(kinds, lambda: layouts(device, kinds))
        # A loop that the driver cuts short could break what the compiler proved of an index.
        keep = code.checked and code.target.loop_cap is not None
        pipeline = device.create_compute_pipeline(
            layout=whole,
            compute={
                "module": native.create_module(device, code.listing.text, keep_bounds_checks=keep),
                "entry_point": "main",
            },
        )
        return Program(pipeline, layout)

    def allocate(self, size: int) -> Buffer:
        try:
            return self.memory.allocate(size)
        except Exception as error:
            if not is_out_of_memory(error):
                raise
        # Dropped buffers are freed only once the work that uses them has ended.
        gc.collect()
        self.memory.empty_pool()
        self.settle()
        self.device.queue.submit([])
        self.memory.wait()
        return self.memory.allocate(size)

    def settle(self) -> None:
        """Comes before every other use of the queue.

        It submits the recorded launches, and waits for long ones: a submission behind running work
        blocks too, and unlike a wait it cannot be interrupted.
        """
        self._batch.submit()
        self._batch_work = 0.0
        if self._may_be_busy:
            self.memory.wait()
            self._may_be_busy = False

    def run(self, job: Job, buffers: Sequence[Buffer], *, timed: bool) -> float:
        """Gives the kernel's seconds if `timed`. Otherwise the work may still be running."""
        code: ShaderCode = job.code
        program: Program = job.program
        grid, uniforms = job.packed
        blocks = math.prod(grid)
        work = job.work * (_EMULATION_COST if code.emulates_float64 else 1)

        def bind(first: int, end: int) -> Any:
            own = self._uniforms(program, _HEADER.pack(first, end, number, 0) + uniforms)
            key = program.layout, own, *[buffer.serial for buffer in buffers]
            return self._bind_groups.get(key, lambda: self._bind_job(job, own.raw, buffers))

        if self.abandoned or len(self._unsynced) >= _MAX_UNSYNCED:
            self.raise_fault()
        number = self._number(job)
        if timed and not program.warm:
            self._enqueue(program, bind(0, 0), _ONE, 0.0)  # its one block returns at once
            self._may_be_busy = True
        program.warm = True
        allowance = max(self._allowance, program.allowance)
        if not (timed or code.open_ended or code.one_block_at_a_time or work > allowance):
            self._enqueue(program, bind(0, blocks), _workgroups(grid, blocks), work)
            return 0.0
        size = max(2 if self.identity.software else 1024, int(blocks * allowance / work))
        first, seconds = 0, 0.0
        while first < blocks:
            # An endless loop is usually endless in every thread, and one block alone spends its
            # budget much sooner than a full device does. The others then return at once.
            scouting = code.open_ended and not program.scouted
            alone = scouting or code.one_block_at_a_time
            end, program.scouted = min(blocks, first + (1 if alone else size)), True
            self.settle()
            group = bind(first, end)
            self._may_be_busy, start = True, time.perf_counter()
            self._submit(Dispatch(program.pipeline, group, _workgroups(grid, end - first)), timed)
            # Even a launch that is too narrow to slice is waited for, so that it can earn trust.
            if timed or end < blocks or (first == 0 and work > allowance):
                self.settle()
                elapsed = time.perf_counter() - start
                seconds += self.stopwatch.read() if timed and self.stopwatch else elapsed
                if elapsed < _QUICK_SLICE and not alone:
                    size *= 4
                    earned = min(4 * work * (end - first) / blocks, 16 * self._allowance)
                    program.allowance = max(program.allowance, earned * (not code.open_ended))
            first = end
        return seconds

    def time_in_a_row(self, launches: Sequence[tuple[Job, Sequence[Buffer]]]) -> float:
        """Runs the launches twice with no pause, unsliced, and gives the second round's seconds."""
        assert self.stopwatch
        self.raise_fault()
        dispatches = []
        for job, buffers in launches:
            grid, uniforms = job.packed
            data = _HEADER.pack(0, math.prod(grid), self._number(job), 0) + uniforms
            raw = self._uniform_buffer(data)
            self.device.queue.write_buffer(raw, 0, data)
            group, shape = self._bind_job(job, raw, buffers), _workgroups(grid, math.prod(grid))
            dispatches.append(Dispatch(job.program.pipeline, group, shape))
        self._may_be_busy = True
        self.stopwatch.submit(dispatches, after=dispatches)
        self.raise_fault()
        return self.stopwatch.read()

    def _number(self, job: Job) -> int:
        return self._unsynced.setdefault(job, len(self._unsynced)) if job.code.sites else 0

    def _uniform_buffer(self, data: bytes) -> Any:
        return self.device.create_buffer(size=-(-len(data) // 16) * 16, usage="UNIFORM|COPY_DST")

    def _uniforms(self, program: Program, data: bytes) -> Uniforms:
        kept = program.uniforms
        if not kept and self._last_uniforms and self._last_uniforms.data == data:
            kept.append(self._last_uniforms)  # an edited kernel then finds its bind group too
        found = next((each for each in kept if each.data == data), None)
        if found is None:
            if len(kept) < _UNIFORM_BUFFERS:
                kept.insert(0, Uniforms(self._uniform_buffer(data)))
            self.settle()  # every dispatch of a submission sees only the last write before it
            found, kept[0].data = kept[0], b""
            self.device.queue.write_buffer(found.raw, 0, data)
            found.data = data
        kept.remove(found)
        kept.append(found)
        self._last_uniforms = found
        return found

    def _enqueue(self, program: Program, group: Any, groups: Triple, work: float) -> None:
        """A lone launch starts at once. Those of a burst share ever larger submissions."""
        if self._may_be_busy:
            self.settle()
        self._batch.add(program.pipeline, group, groups)
        self._batch_work += work
        if time.perf_counter() - self._last_launch > _BURST_GAP:
            self._batch_size = 1
        if self._batch.count >= self._batch_size or self._batch_work > self._allowance:
            self.settle()
            self._batch_size = min(_MAX_BATCH, self._batch_size + 1)
        self._last_launch = time.perf_counter()

    def _bind_job(self, job: Job, uniforms: Any, buffers: Sequence[Buffer]) -> Any:
        raws = [uniforms, *(buffer.raw for buffer in buffers)]
        raws += [self._fault] * bool(job.code.sites)
        return bind_group(self.device, job.program.layout, raws)

    def _submit(self, dispatch: Dispatch, timed: bool) -> None:
        if timed and self.stopwatch:
            self.stopwatch.submit([dispatch])
        else:
            self._batch.add(*dispatch)
            self._batch.submit()

    def dispatch(self, pipeline: Any, group: Any, groups: Sequence[int], timed: bool) -> float:
        """Runs these workgroups in one piece. It waits, and gives their seconds, if `timed`."""
        self.settle()
        self._may_be_busy, start = True, time.perf_counter()
        self._submit(Dispatch(pipeline, group, groups), timed)
        if not timed:
            return 0.0
        self.settle()
        return self.stopwatch.read() if self.stopwatch else time.perf_counter() - start

    def raise_fault(self) -> None:
        """Raises the first fault of the launches since the last call, once they have ended."""
        self.settle()
        record = np.zeros(FAULT_WORDS, np.int32)
        if self._unsynced:
            self.memory.read(self._fault, record.view(np.uint8))
        raised, site, number, x, y, z, *index = record.tolist()
        jobs, self._unsynced = list(self._unsynced), {}
        abandoned, self.abandoned = self.abandoned, set()
        if not raised:
            return
        self.device.queue.write_buffer(self._fault, 0, bytes(record.nbytes))
        job = jobs[number]
        job.program.scouted = False
        if job not in abandoned:
            raise job.explain(Fault(job.code.sites[site - 1], (x, y, z), tuple(index)))

    def sync(self) -> None:
        self.settle()
        self.device.queue.submit([])  # flushes the queue's own uploads
        self.memory.wait()
        self._batch_size = 1
        self.raise_fault()


def _workgroups(grid: Triple, blocks: int) -> Triple:
    """For so many of the grid's blocks: its own shape if that will do, and else rows."""
    if blocks == math.prod(grid) and max(grid) <= _MAX_DISPATCH:
        return grid
    rows = -(-blocks // _MAX_DISPATCH)
    return -(-blocks // rows), rows, 1


def uniform_format(code: ShaderCode) -> str:
    """For `struct`, whose native alignment is also WGSL's."""
    formats = {Type.U32: "I", Type.I64: "q", Type.U64: "Q", Type.F32: "f", Type.F64: "d"}
    return "".join(formats.get(code.target.working_type(node.type), "i") for node in code.values)
