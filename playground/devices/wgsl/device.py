"""The WGSL back end: opens the device on first use, and turns its refusals into clear errors."""

from __future__ import annotations

import math
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import LaunchError, Span
from playground.compiler.diagnostics.errors import DeviceError, DeviceMemoryError
from playground.compiler.ir.launch import Launch
from playground.devices import background
from playground.devices.cache import Cache
from playground.devices.host_memory import cache_entries
from playground.devices.protocol import DEVICE_CLOCK, Device, Hardware, Job, Kind, Limits, Target
from playground.devices.wgsl import adapters, native
from playground.devices.wgsl.codegen.emitter import ShaderCode, wgsl_target
from playground.devices.wgsl.codegen.features import TYPICAL
from playground.devices.wgsl.gpu import Gpu, Packed, Program, pack
from playground.devices.wgsl.handwritten import Handwritten
from playground.devices.wgsl.memory import Buffer, is_out_of_memory

_T = TypeVar("_T")
_REOPENING_PAUSE = 1.0  # seconds
_LOST_HINT = (
    "The next launch opens it again. Tensors that were on it must be made again; NumPy arrays are "
    "whole.\nA system resets a GPU when a block runs for seconds, after a wrong index with no "
    "checks, or on waking from sleep."
)
_CLOCK_NOTE = (
    "This GPU's own clock gave impossible times, so the host's clock is used. Times include the "
    "cost of starting a launch and of waiting for it."
)


class WgslDevice(Device):
    name, kind = "wgsl", Kind.GPU
    summary = "the GPU, or a software adapter that imitates one"

    def __init__(self) -> None:
        super().__init__()
        self._gpu: Gpu | None = None
        self._problem: str | None = None
        self._process = 0
        self._was_lost = False
        self._next_attempt = 0.0  # to open the device, by the monotonic clock
        self.turn = threading.RLock()
        kept = cache_entries(256 << 10, 512)
        self._programs: Cache[tuple[str, bool], Future[Program]] = Cache(kept)
        self.handwritten = Handwritten(self, self._open)

    def unavailable(self) -> str | None:
        if self._process not in (0, os.getpid()):
            return (
                "this process was forked after its parent opened the GPU, which would hang it; "
                "start processes with multiprocessing's 'spawn' method"
            )
        if self._gpu:
            return None
        with self.turn:
            if self._gpu is None and time.monotonic() >= self._next_attempt:
                self._process, self._problem = os.getpid(), self._try_to_open()
                # A GPU that has been reset may need some seconds to come back.
                pause = _REOPENING_PAUSE if self._was_lost else math.inf
                self._next_attempt = time.monotonic() + pause if self._problem else 0.0
        return self._problem

    def warm_up(self) -> None:
        self.unavailable()

    def status(self) -> Hardware | str | None:
        """Its adapter, or why it has none, or None before it is opened. This never waits."""
        return gpu.identity if (gpu := self._gpu) else self._problem

    @property
    def _is_open(self) -> bool:
        return self._gpu is not None and self._process == os.getpid()

    def _try_to_open(self) -> str | None:
        try:
            self._gpu = Gpu(adapters.choose_adapter())
        except ImportError as error:
            return f"wgpu cannot be imported ({error})"
        except Exception as error:
            if self._was_lost:
                return "the GPU was reset and has not come back; if it stays so, restart Python"
            found = "Request adapter failed" not in str(error)
            return (
                f"the adapter cannot be opened ({error})" if found else "no GPU adapter was found"
            )
        if self._was_lost:
            self.key = object()
        return None

    @contextmanager
    def _open(self, span: Span | None = None) -> Iterator[Gpu]:
        problem, gpu = self.unavailable(), self._gpu
        if problem or not gpu:
            raise LaunchError(f"wgsl is not available: {problem}", span)
        with self.turn:
            try:
                yield gpu
            except KeyboardInterrupt:
                gpu.queue.note_interrupt()
                raise
            except Exception as error:
                if not native.is_wgpu_error(error):
                    raise
                raise self._refusal(gpu, error, span) from None

    def _refusal(self, gpu: Gpu, error: Exception, span: Span | None) -> LaunchError:
        if gpu.queue.is_lost():
            if gpu is self._gpu:  # else another thread has met the loss first
                self._gpu, self._was_lost, self.key = None, True, object()
                self._programs.clear()
                self.handwritten.forget()
                gpu.memory.empty_pool()
            return DeviceError("the GPU was reset, and its work was lost", hint=_LOST_HINT)
        if is_out_of_memory(error):
            hint = "Existing tensors are whole. Delete some, work on smaller parts, or run on cpu."
            return DeviceMemoryError("the GPU has run out of memory", span, hint)
        hint = f"{str(error).strip()[:1500]}\nThe cpu back end may be able to run it."
        return LaunchError("the GPU driver refused this work", span, hint)

    def why_busy(self) -> str | None:
        """Whether it still runs a launch that was interrupted."""
        return self._ask(lambda gpu: gpu.queue.why_busy())

    def _ask(self, question: Callable[[Gpu], _T]) -> _T | None:
        """If the device fails to answer, the next launch is left to meet that and to report it."""
        if not self._is_open:
            return None
        with self._open() as gpu:
            try:
                return question(gpu)
            except Exception as error:
                if not native.is_wgpu_error(error):
                    raise
        return None

    def hardware(self) -> Hardware:
        with self._open() as gpu:
            return gpu.identity

    def describe(self) -> list[tuple[str, dict[str, str]]]:
        return adapters.describe_adapters(None if self.unavailable() else self.hardware())

    def limits(self) -> Limits:
        if gpu := self._gpu:  # asked at each op, which should not wait for another thread's turn
            return gpu.limits
        with self._open() as gpu:
            return gpu.limits

    def clock(self) -> str:
        with self._open() as gpu:
            return DEVICE_CLOCK if gpu.stopwatch.uses_timestamps else "host clock"

    def clock_note(self) -> str | None:
        return _CLOCK_NOTE if self._gpu and self._gpu.stopwatch.distrusted else None

    def target(self) -> Target:
        usable = self.unavailable() is None and self._gpu
        return wgsl_target(usable.features if usable else TYPICAL)

    def compile(self, code: ShaderCode) -> tuple[Program, bool]:
        with self._open(code.span) as gpu:
            key = code.listing.text, code.checked
            cached = key in self._programs
            future = self._programs.get(
                key, lambda: background.in_background(lambda: gpu.build(code))
            )
            return background.wait(future), cached

    def allocate(self, count: int, dtype: np.dtype[Any]) -> Buffer:
        return self._allocate(count * dtype.itemsize, "the result")

    def _allocate(self, size: int, name: str) -> Buffer:
        with self._open() as gpu:
            if size > (limit := gpu.limits.array_bytes or 0):
                raise LaunchError(
                    f"{name} has {size:,} bytes; the adapter's binding limit is {limit:,}",
                    hint="Launch on one part of the array at a time, or run on cpu.",
                )
            return gpu.allocate(size)

    def upload(self, array: NDArray[Any], name: str, *, borrow: bool = False) -> Buffer:
        with self._open() as gpu:
            self.submissions += 1
            buffer = self._allocate(array.nbytes, name)
            gpu.queue.settle()
            gpu.memory.write(buffer.on(gpu.device), _bytes(array))
            return buffer

    def download(self, buffer: Buffer, into: NDArray[Any]) -> None:
        with self._open() as gpu:
            gpu.raise_fault()
            gpu.memory.read(buffer.on(gpu.device), _bytes(into))

    def pack(self, code: ShaderCode, launch: Launch, work: float) -> Packed:
        return pack(code, launch, work)

    def run(self, job: Job, buffers: Sequence[Buffer]) -> None:
        self.submissions += 1
        with self._open(job.code.span) as gpu:
            gpu.run(job, buffers, timed=False)

    def measure(self, job: Job, buffers: Sequence[Buffer]) -> float:
        with self._open(job.code.span) as gpu:
            seconds = gpu.run(job, buffers, timed=True)
            gpu.raise_fault()
            return seconds

    def measure_in_a_row(self, launches: Sequence[tuple[Job, Sequence[Buffer]]]) -> float:
        """The device's seconds for them all, while it is kept busy. It needs timestamps."""
        with self._open() as gpu:
            return gpu.time_in_a_row(launches)

    def is_downclocked(self) -> bool:
        return bool(self._ask(lambda gpu: gpu.is_downclocked()))

    def wake(self) -> None:
        with self._open() as gpu:
            if gpu.waker:
                gpu.waker.wake()

    def abandon(self, job: Job) -> None:
        if self._gpu:
            self._gpu.abandoned.add(job)

    def sync(self) -> None:
        if self._is_open:
            with self._open() as gpu:
                gpu.sync()


def _bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    return array.reshape(-1).view(np.uint8)
