"""An open device: programs, bind groups, launches and the fault record."""

from __future__ import annotations

import gc
import itertools
import math
import struct
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import DeviceError, LaunchError, Span
from playground.compiler.ir import Launch, Triple, Type
from playground.devices import background
from playground.devices.cache import Cache
from playground.devices.protocol import FALLBACK, Fault, Job, Values
from playground.devices.wgsl.adapters import choose_features, identify, limits_of
from playground.devices.wgsl.clock import SPIN, Stopwatch, Waker
from playground.devices.wgsl.codegen.emitter import FAULT_WORDS, ShaderCode
from playground.devices.wgsl.codegen.symbols import HEADER
from playground.devices.wgsl.driver import DYNAMIC_UNIFORM, Driver, Failure, Pipeline, ShaderSource
from playground.devices.wgsl.memory import Buffer, Pool, padded
from playground.devices.wgsl.probes import probed
from playground.devices.wgsl.queue import Dispatch, Queue
from playground.devices.wgsl.slices import History, Load, Slicer, pace_for

_T = TypeVar("_T")
_FAULT = struct.Struct(f"{FAULT_WORDS}i")
_MAX_DISPATCH = 65_535
_MAX_UNSYNCED = 1_024
_SMALL_READ = 64 << 10  # bytes, for which a second wait would take longer than a second copy
_EMULATION_COST = 100  # of an operation on float64 in software, in additions
# For `struct`, whose native alignment is also WGSL's. Every other type travels as an i32.
_FORMATS = {Type.U32: "I", Type.I64: "q", Type.U64: "Q", Type.F32: "f", Type.F64: "d"}


class Packed(NamedTuple):
    grid: Triple
    workgroups: Triple  # of a dispatch of the whole grid
    uniforms: struct.Struct  # the header, and then the values
    load: Load


@dataclass(eq=False)
class Program:
    driver: Driver
    pipeline: Pipeline
    history: History = field(default_factory=History)
    warm: bool = False  # it has been dispatched, which is when some drivers finish compiling
    cannot_fault: bool = False  # a launch has shown that its subgroups, its one risk, are right


class Gpu:
    def __init__(self, driver: Driver) -> None:
        self.driver, adapter = driver, driver.adapter
        self.identity, self.limits = identify(adapter), limits_of(adapter)
        self.pace = pace_for(adapter.type)
        self.queue = Queue(driver, self.pace.first_work)
        self.stopwatch = Stopwatch(driver, self.queue)
        self._bind_groups: Cache[tuple[object, ...], Any] = Cache(256)
        self.memory = Pool(driver, on_release=self._bind_groups.clear)
        self._fault = driver.create_buffer(_FAULT.size)
        self._fault_bytes = np.zeros(_FAULT.size, np.uint8)
        self._unsynced: dict[Job, int] = {}  # the number by which a fault names each
        self.abandoned: set[Job] = set()  # nobody waits for these, so their faults are dropped
        self._empty_launches = itertools.count(1)
        self._queued_work = 0.0  # since the last wait that its amount has caused
        self.features = probed(choose_features(adapter)[0], self._run_probe)

    @property
    def waker(self) -> Waker | None:
        """Without timestamps a spin's time would be mostly the host's."""
        useful = self.stopwatch.uses_timestamps and not self.identity.software
        return self._waker if useful else None

    def is_downclocked(self) -> bool:
        return self.waker is not None and not self.queue.why_busy() and self.waker.is_downclocked()

    @cached_property
    def _waker(self) -> Waker:
        spin = self.simple_dispatch(SPIN, self.driver.create_buffer(16), 16, 1)
        return Waker(lambda: self.stopwatch.time([spin])[0])

    def simple_dispatch(self, text: str, raw: Any, size: int, groups: int) -> Dispatch:
        """Of a shader of ours that has one buffer."""
        source = ShaderSource(text, "main", ("storage",), checks="none")
        pipeline = self.driver.create_pipeline(source)
        group = self.driver.create_bind_group(pipeline, [(raw, size)])
        return Dispatch(pipeline, group, (groups, 1, 1))

    def _run_probe(self, text: str, words: NDArray[np.uint32], groups: int) -> None:
        raw = self.driver.create_buffer(words.nbytes)
        self.write(raw, words.view(np.uint8))
        # Timed, so that a clock that is always wrong is known before any kernel is.
        self.stopwatch.time([self.simple_dispatch(text, raw, words.nbytes, groups)])
        self.driver.read((raw, words.view(np.uint8)))

    def compiling(self, work: Callable[[], _T]) -> Future[_T]:
        return (background.in_background if self.driver.in_process else background.at_once)(work)

    def build(self, code: ShaderCode) -> Program:
        arrays = ("storage" if a in code.written else "read-only-storage" for a in code.arrays)
        kinds = DYNAMIC_UNIFORM, *arrays, *["storage"] * code.has_fault_record
        # A loop that the driver cuts short could break what the compiler proved of an index.
        keep = code.checked and code.features.loop_cap is not None
        source = ShaderSource(code.listing.text, "main", kinds, checks="bounds" if keep else "none")
        return Program(self.driver, self.driver.create_pipeline(source))

    def allocate(self, size: int) -> Buffer:
        try:
            return self.memory.allocate(size)
        except Exception as error:
            if self.driver.failure(error) is not Failure.OUT_OF_MEMORY:
                raise
        # Dropped buffers are freed only once the work that uses them has ended.
        gc.collect()
        self.memory.empty()
        self._drain()
        return self.memory.allocate(size)

    def write(self, raw: Any, data: NDArray[np.uint8]) -> None:
        """After all earlier launches."""
        self.queue.settle()
        if (whole := len(data) // 4 * 4) < len(data):
            self.driver.write(raw, whole, data[whole:].tobytes().ljust(4, b"\0"))
        if whole:
            self.driver.write(raw, 0, data[:whole])

    def launch(self, job: Job, buffers: Sequence[Buffer], values: Values) -> None:
        """The work may still be running when this returns."""
        program: Program = job.program
        _, workgroups, uniforms, load = job.packed
        history, work, pace = program.history, load.work, self.pace
        allowed = pace.first_work
        if work > allowed or history.launch is not None:
            allowed = history.allowed(pace, load, values)
        if work > allowed or load.guessed or load.one_block_at_a_time:
            self.run_sliced(job, buffers, values, timed=False)
            return
        group, number = self._admit(job, buffers, values, timed=False)
        self._queued_work += work
        if self._queued_work > 4 * pace.most_work and self._queued_work > 4 * allowed:
            # Otherwise an interrupt could leave minutes of work in the queue.
            self._queued_work, self.queue.long_work = work, True
        data = uniforms.pack(0, load.blocks, number, 0, *values)
        self.queue.launch(program.pipeline, group, workgroups, data, work)

    def _admit(
        self, job: Job, buffers: Sequence[Buffer], values: Values, *, timed: bool
    ) -> tuple[Any, int]:
        """Comes before each launch. It gives the bind group, and the number for a fault record."""
        code, program, driver = job.code, job.program, self.driver
        if program.driver is not driver:
            raise lost_work()
        key = program.pipeline.layout, job.packed.uniforms.size, *[b.serial for b in buffers]
        if (group := self._bind_groups.peek(key)) is None:
            bound = [(self.queue.ring, padded(job.packed.uniforms.size))]
            bound += [(buffer.on(driver), buffer.size) for buffer in buffers]
            bound += [(self._fault, _FAULT.size)] * code.has_fault_record
            self._bind_groups.put(key, group := driver.create_bind_group(program.pipeline, bound))
        proves_block = code.large_block and not program.warm
        if proves_block or self.abandoned or len(self._unsynced) >= _MAX_UNSYNCED:
            self.raise_fault()
        if proves_block or (timed and not program.warm):
            number = -next(self._empty_launches)  # which no other launch has left in the record
            self.queue.record(*_part(job, group, number, values, 0, 0))  # it returns at once
            self.queue.long_work = True
            if proves_block and self._fault_record()[2] != number:
                raise skipped_block(code.large_block, code.span)
        program.warm = True
        if not code.sites or program.cannot_fault:
            return group, 0
        return group, self._unsynced.setdefault(job, len(self._unsynced))

    def run_sliced(
        self, job: Job, buffers: Sequence[Buffer], values: Values, *, timed: bool
    ) -> float:
        group, number = self._admit(job, buffers, values, timed=timed)

        def blocks(first: int, most: int) -> tuple[Dispatch, int]:
            return _part(job, group, number, values, first, most), most

        slicer = Slicer(self.pace, job.program.history, job.packed.load, values)
        return self.run_slices(slicer, job.packed.load.blocks, blocks, timed)

    def run_slices(
        self,
        slicer: Slicer,
        total: int,
        blocks: Callable[[int, int], tuple[Dispatch, int]],
        timed: bool,
    ) -> float:
        """Gives the kernel's seconds if `timed`. Otherwise the last slice may still be running.

        `blocks` gives a dispatch of at most so many blocks from a first one, and their number.
        """
        first, seconds = 0, 0.0
        while first < total:
            self.queue.settle()
            dispatch, count = blocks(first, min(slicer.blocks, total - first))
            if timed:
                on_device, waited = self.stopwatch.time([dispatch])
                seconds += on_device
                slicer.took(count, waited)
            else:
                start = self.driver.now()
                self.queue.record(*dispatch)
                self.queue.settle(leaves_long_work=True)
                if slicer.needs_time(first, first + count):
                    self.queue.wait()
                    slicer.took(count, self.driver.now() - start)
            first += count
        return seconds

    def time_in_a_row(self, launches: Sequence[tuple[Job, Sequence[Buffer]]]) -> float:
        """Runs the launches twice with no pause, and gives the second round's seconds.

        They are timed one by one if any needs slices, beside which a pause is nothing.
        """
        loads = ((job.program.history, job.packed.load, job.values) for job, _ in launches)
        if any(load.work > past.allowed(self.pace, load, values) for past, load, values in loads):
            return sum(self.run_sliced(j, buffers, j.values, timed=True) for j, buffers in launches)
        self.raise_fault()
        dispatches = []
        for job, buffers in launches:
            group, number = self._admit(job, buffers, job.values, timed=True)
            dispatches.append(_part(job, group, number, job.values, 0, job.packed.load.blocks))
        seconds, _ = self.stopwatch.time(dispatches, after=dispatches)
        self.raise_fault()
        return seconds

    def read(self, buffer: Buffer, into: NDArray[np.uint8]) -> None:
        """A fault is raised before anything is written to the array."""
        if self._unsynced and 0 < len(into) <= _SMALL_READ:
            data = np.empty_like(into)
            self.raise_fault((buffer.on(self.driver), data))
            into[:] = data
        else:
            self.raise_fault()
            self.driver.read((buffer.on(self.driver), into))

    def raise_fault(self, *copies: tuple[Any, NDArray[np.uint8]]) -> None:
        """Raises the first fault of the launches since the last call, once they have ended.

        The copies are read along with the fault record, if any launch could have written that.
        """
        if not self._unsynced:
            self.queue.settle(submits=False)
            self.abandoned.clear()
            return
        raised, site, number, x, y, z, *index = self._fault_record(*copies)
        jobs, self._unsynced = list(self._unsynced), {}
        abandoned, self.abandoned = self.abandoned, set()
        if not raised:
            for job in jobs:
                job.program.cannot_fault = job.code.only_checks_lanes
            return
        self.driver.write(self._fault, 0, bytes(_FAULT.size))
        if not (0 <= number < len(jobs) and 0 < site <= len(jobs[number].code.sites)):
            hint = "It names a launch or a line that does not exist. Run it again."
            raise DeviceError("the GPU's record of a fault makes no sense", hint=hint)
        job = jobs[number]
        job.program.history.probe_block_ran = False
        if job not in abandoned:
            raise job.explain(Fault(job.code.sites[site - 1], (x, y, z), tuple(index)))

    def _fault_record(self, *copies: tuple[Any, NDArray[np.uint8]]) -> Sequence[int]:
        self.queue.settle(submits=False)
        self.driver.read((self._fault, self._fault_bytes), *copies)
        return _FAULT.unpack(self._fault_bytes.data)

    def _drain(self, *, waits: bool = True) -> None:
        self.queue.drain(waits=waits)
        self._queued_work = 0.0

    def sync(self) -> None:
        self._drain(waits=not self._unsynced)  # reading the fault record is a wait too
        self.raise_fault()


def lost_work() -> DeviceError:
    return DeviceError("the GPU was reset during this work", hint="Run it again.")


def skipped_block(threads: int, span: Span | None) -> LaunchError:
    return LaunchError(
        f"this GPU does not run blocks of {threads:,} threads of this kernel",
        span,
        "Its driver skips a launch whose blocks need more registers than it has, and reports "
        f"nothing.\nUse blocks of 256 threads or fewer, or run on {FALLBACK}.",
    )


def _part(job: Job, group: Any, number: int, values: Values, first: int, count: int) -> Dispatch:
    """The dispatch of so many of a launch's blocks."""
    uniforms = job.packed.uniforms.pack(first, first + count, number, 0, *values)
    return Dispatch(job.program.pipeline, group, _workgroups(job.packed.grid, count or 1), uniforms)


def _workgroups(grid: Triple, blocks: int) -> Triple:
    """For so many of the grid's blocks: its own shape if that will do, and else rows."""
    if blocks == math.prod(grid) and max(grid) <= _MAX_DISPATCH:
        return grid
    rows = -(-blocks // _MAX_DISPATCH)
    return -(-blocks // rows), rows, 1


def pack(code: ShaderCode, launch: Launch, thread_work: float) -> Packed:
    formats = (_FORMATS.get(code.features.working_type(node.type), "i") for node in code.values)
    uniforms = struct.Struct("i" * len(HEADER) + "".join(formats))
    grid = launch.grid or (-(-launch.threads // code.elements_per_block), 1, 1)
    work = thread_work * launch.threads * (_EMULATION_COST if code.emulates_float64 else 1)
    load = Load(math.prod(grid), work, grid, code.open_ended, code.one_block_at_a_time)
    return Packed(grid, _workgroups(grid, load.blocks or 1), uniforms, load)
