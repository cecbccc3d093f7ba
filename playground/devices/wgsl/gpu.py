"""An open device: pipelines, bind groups, dispatches and the fault record."""

from __future__ import annotations

import gc
import itertools
import math
import struct
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import LaunchError, Span
from playground.compiler.diagnostics.errors import DeviceError
from playground.compiler.ir.launch import Launch, Triple
from playground.compiler.ir.types import Type
from playground.devices.cache import Cache
from playground.devices.protocol import Fault, Job
from playground.devices.wgsl import native
from playground.devices.wgsl.adapters import choose_features, identify, limits_of
from playground.devices.wgsl.bindings import bind_group, layouts
from playground.devices.wgsl.clock_warmup import Waker, spin_dispatch
from playground.devices.wgsl.codegen.emitter import FAULT_WORDS, ShaderCode
from playground.devices.wgsl.codegen.symbols import HEADER
from playground.devices.wgsl.memory import Buffer, Memory, is_out_of_memory
from playground.devices.wgsl.probes import probed
from playground.devices.wgsl.queue import Queue
from playground.devices.wgsl.slices import History, Load, Slicer, pace_for
from playground.devices.wgsl.stopwatch import Dispatch, Stopwatch

_HEADER = struct.Struct("i" * len(HEADER))
_MAX_DISPATCH = 65_535
_MAX_UNSYNCED = 1_024
_EMULATION_COST = 100  # of an operation on float64 in software, in additions
# The device idles for some microseconds between submissions, so launches that follow each other
# within this many seconds are gathered.
_BURST_GAP = 1e-3
_MAX_BATCH = 32
# A change of uniforms ends a submission, so launches of one program that take turns keep their own.
_UNIFORM_BUFFERS = 4


class Packed(NamedTuple):
    grid: Triple
    uniforms: bytes  # those that follow the header
    load: Load


@dataclass(eq=False)
class Uniforms:
    raw: Any
    data: bytes = b""  # what it now holds


@dataclass(eq=False)
class Program:
    device: Any
    pipeline: Any
    layout: Any
    uniforms: list[Uniforms] = field(default_factory=list)  # the one used last comes last
    history: History = field(default_factory=History)
    warm: bool = False  # it has been dispatched, which is when some drivers finish compiling


class Gpu:
    def __init__(self, adapter: Any) -> None:
        self.identity = identify(adapter)
        features, names = choose_features(adapter)
        timed = "timestamp-query" in adapter.features
        names += ["timestamp-query"] * timed
        self.device = device = adapter.request_device_sync(required_features=names)
        self.queue = Queue(device)
        self.limits = limits_of(device)
        self.pace = pace_for(adapter.info["adapter_type"])
        self._bind_groups: Cache[tuple[object, ...], Any] = Cache(256)
        self._layouts: Cache[tuple[str, ...], tuple[Any, Any]] = Cache(64)
        self.memory = Memory(device, self.queue, on_release=self._bind_groups.clear)
        tick = native.timestamp_period(device) if timed else None
        self.stopwatch = Stopwatch(device, self.queue, self.memory, tick)
        self._fault = device.create_buffer(size=4 * FAULT_WORDS, usage="STORAGE|COPY_SRC|COPY_DST")
        self._unsynced: dict[Job, int] = {}  # the number by which a fault names each
        self.abandoned: set[Job] = set()  # nobody waits for these, so their faults are dropped
        self._empty_launches = itertools.count(1)
        self._last_uniforms: Uniforms | None = None
        self._batch_size, self._batch_work, self._last_launch = 1, 0.0, 0.0
        self._queued_work = 0.0  # since the last wait that its amount has caused
        self.features = probed(features, self._run_probe)

    @property
    def waker(self) -> Waker | None:
        """Without timestamps a spin's time would be mostly the host's."""
        useful = self.stopwatch.uses_timestamps and not self.identity.software
        return self._waker if useful else None

    def is_downclocked(self) -> bool:
        return self.waker is not None and not self.queue.why_busy() and self.waker.is_downclocked()

    @cached_property
    def _waker(self) -> Waker:
        spin = spin_dispatch(self.device)
        return Waker(lambda: self.stopwatch.time([spin])[0])

    def _run_probe(self, text: str, words: NDArray[np.uint32], groups: int) -> None:
        layout, whole = layouts(self.device, ["storage"])
        module = native.create_module(self.device, text, keep_bounds_checks=False)
        pipeline = self.device.create_compute_pipeline(layout=whole, compute={"module": module})
        buffer = self.memory.allocate(words.nbytes)
        raw = buffer.on(self.device)
        self.memory.write(raw, words.view(np.uint8))
        group = bind_group(self.device, layout, [raw])
        # Timed, so that a clock that is always wrong is known before any kernel is.
        self.stopwatch.time([Dispatch(pipeline, group, (groups, 1, 1))])
        self.memory.read(raw, words.view(np.uint8))

    def build(self, code: ShaderCode) -> Program:
        device = self.device
        arrays = ("storage" if a in code.written else "read-only-storage" for a in code.arrays)
        kinds = "uniform", *arrays, *["storage"] * code.has_fault_record
        layout, whole = self._layouts.get(kinds, lambda: layouts(device, kinds))
        # A loop that the driver cuts short could break what the compiler proved of an index.
        keep = code.checked and code.features.loop_cap is not None
        pipeline = device.create_compute_pipeline(
            layout=whole,
            compute={
                "module": native.create_module(device, code.listing.text, keep_bounds_checks=keep),
                "entry_point": "main",
            },
        )
        return Program(device, pipeline, layout)

    def allocate(self, size: int) -> Buffer:
        try:
            return self.memory.allocate(size)
        except Exception as error:
            if not is_out_of_memory(error):
                raise
        # Dropped buffers are freed only once the work that uses them has ended.
        gc.collect()
        self.memory.empty_pool()
        self._drain()
        return self.memory.allocate(size)

    def run(self, job: Job, buffers: Sequence[Buffer], *, timed: bool) -> float:
        """Gives the kernel's seconds if `timed`. Otherwise the work may still be running."""
        code: ShaderCode = job.code
        program: Program = job.program
        grid, uniforms, load = job.packed

        def blocks(first: int, most: int) -> tuple[Dispatch, int]:
            header = _HEADER.pack(first, first + most, number, 0)
            own = self._uniforms(program, header + uniforms)
            key = program.layout, own, *[buffer.serial for buffer in buffers]
            group = self._bind_groups.get(key, lambda: self._bind_job(job, own.raw, buffers))
            return Dispatch(program.pipeline, group, _workgroups(grid, most or 1)), most

        self.check_program(program)
        proves_block = code.large_block and not program.warm
        if proves_block or self.abandoned or len(self._unsynced) >= _MAX_UNSYNCED:
            self.raise_fault()
        if proves_block or (timed and not program.warm):
            number = -next(self._empty_launches)  # which no other launch has left in the record
            self.queue.batch.add(*blocks(0, 0)[0])  # its one block returns at once
            self.queue.long_work = True
            if proves_block and self._fault_record()[2] != number:
                raise skipped_block(code.large_block, code.span)
        number = self._number(job)
        program.warm = True
        allowed = program.history.allowed(self.pace, load)
        if timed or load.work > allowed or load.guessed or load.one_block_at_a_time:
            return self.run_in_slices(program, load, blocks, timed)
        self._queued_work += load.work
        if self._queued_work > 4 * max(allowed, self.pace.most_work):
            # Otherwise an interrupt could leave minutes of work in the queue.
            self._queued_work, self.queue.long_work = load.work, True
        self._enqueue(blocks(0, load.blocks)[0], load.work)
        return 0.0

    def check_program(self, program: Program) -> None:
        if program.device is not self.device:
            raise DeviceError("the GPU was reset during this work", hint="Run it again.")

    def run_in_slices(
        self,
        program: Program,
        load: Load,
        blocks: Callable[[int, int], tuple[Dispatch, int]],
        timed: bool,
    ) -> float:
        """`blocks` gives a dispatch of at most so many blocks from a first one, and its number."""
        slicer, first, seconds = Slicer(self.pace, program.history, load), 0, 0.0
        while first < load.blocks:
            self.queue.settle()
            dispatch, count = blocks(first, min(slicer.blocks, load.blocks - first))
            if timed:
                on_device, waited = self.stopwatch.time([dispatch])
                seconds += on_device
                slicer.took(count, waited)
            else:
                start = time.perf_counter()
                self.queue.batch.add(*dispatch)
                self.queue.settle(leaves_long_work=True)
                if slicer.needs_time(first, first + count):
                    self.queue.wait()
                    slicer.took(count, time.perf_counter() - start)
            first += count
        return seconds

    def time_in_a_row(self, launches: Sequence[tuple[Job, Sequence[Buffer]]]) -> float:
        """Runs the launches twice with no pause, and gives the second round's seconds.

        They are timed one by one if any needs slices, beside which a pause is nothing.
        """
        loads = ((job.program.history, job.packed.load) for job, _ in launches)
        if any(load.work > history.allowed(self.pace, load) for history, load in loads):
            return sum(self.run(job, buffers, timed=True) for job, buffers in launches)
        self.raise_fault()
        dispatches = []
        for job, buffers in launches:
            grid, uniforms, _ = job.packed
            data = _HEADER.pack(0, math.prod(grid), self._number(job), 0) + uniforms
            raw = self._uniform_buffer(data)
            self.device.queue.write_buffer(raw, 0, data)
            group, shape = self._bind_job(job, raw, buffers), _workgroups(grid, math.prod(grid))
            dispatches.append(Dispatch(job.program.pipeline, group, shape))
        seconds, _ = self.stopwatch.time(dispatches, after=dispatches)
        self.raise_fault()
        return seconds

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
            self.queue.settle()  # every dispatch of a submission sees only the last write
            found, kept[0].data = kept[0], b""
            self.device.queue.write_buffer(found.raw, 0, data)
            found.data = data
        kept.remove(found)
        kept.append(found)
        self._last_uniforms = found
        return found

    def _enqueue(self, dispatch: Dispatch, work: float) -> None:
        """A lone launch starts at once. Those of a burst share ever larger submissions."""
        queue = self.queue
        if queue.long_work:
            queue.settle()
        self._batch_work = work + self._batch_work * bool(queue.batch.count)
        queue.batch.add(*dispatch)
        if time.perf_counter() - self._last_launch > _BURST_GAP:
            self._batch_size = 1
        if queue.batch.count >= self._batch_size or self._batch_work > self.pace.first_work:
            queue.settle()
            self._batch_size = min(_MAX_BATCH, self._batch_size + 1)
        self._last_launch = time.perf_counter()

    def _bind_job(self, job: Job, uniforms: Any, buffers: Sequence[Buffer]) -> Any:
        raws = [uniforms, *(buffer.on(self.device) for buffer in buffers)]
        raws += [self._fault] * job.code.has_fault_record
        return bind_group(self.device, job.program.layout, raws)

    def raise_fault(self) -> None:
        """Raises the first fault of the launches since the last call, once they have ended."""
        self.queue.settle()
        record = self._fault_record() if self._unsynced else [0] * FAULT_WORDS
        raised, site, number, x, y, z, *index = record
        jobs, self._unsynced = list(self._unsynced), {}
        abandoned, self.abandoned = self.abandoned, set()
        if not raised:
            return
        self.device.queue.write_buffer(self._fault, 0, bytes(4 * FAULT_WORDS))
        job = jobs[number]
        job.program.history.probe_block_ran = False
        if job not in abandoned:
            raise job.explain(Fault(job.code.sites[site - 1], (x, y, z), tuple(index)))

    def _fault_record(self) -> list[int]:
        self.queue.settle()
        record = np.zeros(FAULT_WORDS, np.int32)
        self.memory.read(self._fault, record.view(np.uint8))
        return list(record.tolist())

    def _drain(self) -> None:
        self.queue.settle()
        self.queue.batch.submit(uploads_too=True)
        self.queue.wait()
        self._batch_size, self._queued_work = 1, 0.0

    def sync(self) -> None:
        self._drain()
        self.raise_fault()


def skipped_block(threads: int, span: Span | None) -> LaunchError:
    return LaunchError(
        f"this GPU does not run blocks of {threads:,} threads of this kernel",
        span,
        "Its driver skips a launch whose blocks need more registers than it has, and reports "
        "nothing.\nUse blocks of 256 threads or fewer, or run on cpu.",
    )


def _workgroups(grid: Triple, blocks: int) -> Triple:
    """For so many of the grid's blocks: its own shape if that will do, and else rows."""
    if blocks == math.prod(grid) and max(grid) <= _MAX_DISPATCH:
        return grid
    rows = -(-blocks // _MAX_DISPATCH)
    return -(-blocks // rows), rows, 1


def pack(code: ShaderCode, launch: Launch, thread_work: float) -> Packed:
    types = [code.features.working_type(node.type) for node in code.values]
    values = (t.convert(launch.value(n)) for t, n in zip(types, code.values, strict=True))
    uniforms = struct.pack(_uniform_format(code), *values)
    grid = launch.grid or (-(-launch.threads // code.elements_per_block), 1, 1)
    work = thread_work * launch.threads * (_EMULATION_COST if code.emulates_float64 else 1)
    load = Load(math.prod(grid), work, (grid, uniforms), code.open_ended, code.one_block_at_a_time)
    return Packed(grid, uniforms, load)


def _uniform_format(code: ShaderCode) -> str:
    """For `struct`, whose native alignment is also WGSL's."""
    formats = {Type.U32: "I", Type.I64: "q", Type.U64: "Q", Type.F32: "f", Type.F64: "d"}
    return "".join(formats.get(code.features.working_type(node.type), "i") for node in code.values)
