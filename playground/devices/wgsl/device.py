"""The WGSL device: opens its driver on first use, and turns its refusals into clear errors."""

from __future__ import annotations

import math
import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import (
    BindingLimitError,
    DeviceError,
    DeviceMemoryError,
    LaunchError,
    Span,
)
from playground.compiler.ir import Launch
from playground.devices import background, protocol
from playground.devices.cache import Cache
from playground.devices.host_memory import cache_entries
from playground.devices.protocol import (
    FALLBACK,
    Device,
    Hardware,
    Job,
    Kind,
    Limits,
    Target,
    Values,
)
from playground.devices.wgsl import adapters, pyodide_driver, wgpu_driver
from playground.devices.wgsl.codegen.emitter import ShaderCode, wgsl_target
from playground.devices.wgsl.codegen.features import TYPICAL
from playground.devices.wgsl.driver import Driver, Failure, NoAdapter
from playground.devices.wgsl.gpu import Gpu, Packed, Program, pack
from playground.devices.wgsl.handwritten import Handwritten
from playground.devices.wgsl.memory import Buffer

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
_ROUNDING_NOTE = (
    "This browser rounds GPU times to steps of 66 µs, and a shorter kernel shows as one step. "
    "To compare speeds, use larger arrays."
)
_FORKED = (
    "this process was forked after its parent opened the GPU, which would hang it; "
    "start processes with multiprocessing's 'spawn' method"
)


class WgslDevice(Device):
    name, kind = "wgsl", Kind.GPU
    summary = "the GPU, or a software adapter that imitates one"

    def __init__(self, open_driver: Callable[[], Driver] | None = None) -> None:
        super().__init__()
        own = pyodide_driver.open_driver if protocol.IN_BROWSER else wgpu_driver.WgpuDriver
        self._open_driver = open_driver or own
        self._gpu: Gpu | None = None
        self._problem: str | None = None
        self._has_tried = self._was_lost = False
        self._next_attempt = 0.0  # to open the device, by the monotonic clock
        self.turn = threading.RLock()
        kept = cache_entries(256 << 10, 512)
        self._programs: Cache[tuple[str, bool], Future[Program]] = Cache(kept)
        self.handwritten = Handwritten(self, self._on_gpu)
        # The hook is for ever, and so would keep the device of every page that has gone.
        if open_driver is None and hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._disown)

    def _disown(self) -> None:
        """In a forked child. The parent's objects stay alive, since releasing them would hang."""
        self.turn = threading.RLock()
        if self._has_tried:
            self._inherited, self._gpu, self.key = self._gpu, None, object()
            self._problem, self._next_attempt = _FORKED, math.inf

    def unavailable(self) -> str | None:
        if self._gpu:
            return None
        with self.turn:
            if self._gpu is None and time.monotonic() >= self._next_attempt:
                self._has_tried = True
                self._problem = self._try_to_open()
                # A GPU that has been reset may need some seconds to come back.
                pause = _REOPENING_PAUSE if self._was_lost else math.inf
                self._next_attempt = time.monotonic() + pause if self._problem else 0.0
            return None if self._gpu else self._problem

    def warm_up(self) -> None:
        self.unavailable()

    def status(self) -> Hardware | str | None:
        """Its adapter, or why it has none, or None before it is opened. This never waits."""
        return gpu.identity if (gpu := self._gpu) else self._problem

    def _try_to_open(self) -> str | None:
        try:
            self._gpu = Gpu(self._open_driver())
        except ImportError as error:
            return f"wgpu cannot be imported ({error})"
        except Exception as error:
            if self._was_lost:
                return "the GPU was reset and has not come back; if it stays so, restart Python"
            if isinstance(error, NoAdapter):
                return str(error)
            return f"the adapter cannot be opened ({error})"
        if self._was_lost:
            self.key = object()
        return None

    def _opened(self, span: Span | None = None) -> Gpu:
        problem, gpu = self.unavailable(), self._gpu
        if problem or not gpu:
            raise LaunchError(f"wgsl is not available: {problem}", span)
        return gpu

    def _on_gpu(self, action: Callable[..., _T], *args: Any, span: Span | None = None) -> _T:
        """Calls `action(gpu, *args)` in this thread's turn."""
        gpu = self._gpu or self._opened(span)
        with self.turn:
            try:
                return action(gpu, *args)
            except KeyboardInterrupt:
                gpu.queue.note_interrupt()
                raise
            except Exception as error:
                if (failure := gpu.driver.failure(error)) is None:
                    raise
                raise self._refusal(gpu, failure, str(error), span) from None

    def _refusal(self, gpu: Gpu, failure: Failure, words: str, span: Span | None) -> LaunchError:
        if failure is Failure.LOST:
            if gpu is self._gpu:  # else another thread has met the loss first
                self._gpu, self._was_lost, self.key = None, True, object()
                self._programs.clear()
                self.handwritten.forget()
                gpu.memory.empty()
            said = "" if gpu.driver.in_process else f"\nThe cause given: {words}"
            return DeviceError("the GPU was reset, and its work was lost", hint=_LOST_HINT + said)
        if failure is Failure.OUT_OF_MEMORY:
            hint = f"Your tensors are whole. Delete some, use smaller parts, or run on {FALLBACK}."
            return DeviceMemoryError("the GPU has run out of memory", span, hint)
        hint = f"{words.strip()[:1500]}\nThe {FALLBACK} back end may be able to run it."
        return LaunchError("the GPU driver refused this work", span, hint)

    def _ask(self, question: Callable[[Gpu], _T]) -> _T | None:
        """If the device fails to answer, the next launch is left to meet that and to report it."""

        def asked(gpu: Gpu) -> _T | None:
            try:
                return question(gpu)
            except Exception as error:
                if gpu.driver.failure(error) is None:
                    raise
            return None

        return self._on_gpu(asked) if self._gpu else None

    def notice_loss(self) -> None:
        """If the device has been lost, the next launch opens it again and does not fail."""
        if self._gpu:
            with suppress(DeviceError):
                self._on_gpu(lambda gpu: gpu.driver.wait(deadline=0))

    def why_busy(self) -> str | None:
        return self._ask(lambda gpu: gpu.queue.why_busy())

    def is_downclocked(self) -> bool:
        return bool(self._ask(Gpu.is_downclocked))

    def wake(self) -> None:
        self._on_gpu(lambda gpu: gpu.waker and gpu.waker.wake())

    def driver(self) -> Driver:
        return self._opened().driver

    def hardware(self) -> Hardware:
        return self._opened().identity

    def describe(self) -> list[tuple[str, dict[str, str]]]:
        chosen = None if self.unavailable() else self.hardware()
        if self._gpu and not self._gpu.driver.in_process:
            return [adapters.describe(self._gpu.driver.adapter, chosen)]
        try:
            found = [] if self._problem == _FORKED else wgpu_driver.all_adapters()
        except Exception:  # whatever keeps wgpu from loading is reported by `unavailable`
            return []
        return [adapters.describe(adapter, chosen) for adapter in found]

    def limits(self) -> Limits:
        return (self._gpu or self._opened()).limits

    def clock(self) -> str:
        has_own = self._opened().stopwatch.uses_timestamps
        return protocol.DEVICE_CLOCK if has_own else protocol.HOST_CLOCK

    def clock_note(self) -> str | None:
        if self._gpu and self._gpu.stopwatch.distrusted:
            return _CLOCK_NOTE
        return _ROUNDING_NOTE if self._gpu and self._gpu.stopwatch.rounded else None

    def now(self) -> float:
        return self._gpu.driver.now() if self._gpu else time.perf_counter()

    def target(self) -> Target:
        usable = self.unavailable() is None and self._gpu
        return wgsl_target(usable.features if usable else TYPICAL)

    def compile(self, code: ShaderCode) -> tuple[Program, bool]:
        def built(gpu: Gpu) -> tuple[Program, bool]:
            key = code.listing.text, code.checked
            cached = key in self._programs
            future = self._programs.get(key, lambda: gpu.compiling(lambda: gpu.build(code)))
            return background.wait(future), cached

        return self._on_gpu(built, span=code.span)

    def allocate(self, count: int, dtype: np.dtype[Any], name: str = "the result") -> Buffer:
        if (size := count * dtype.itemsize) > (limit := self.limits().array_bytes or 0):
            raise BindingLimitError(
                f"{name} has {size:,} bytes; the adapter's binding limit is {limit:,}",
                hint=f"Launch on one part of the array at a time, or run on {FALLBACK}.",
            )
        return self._on_gpu(Gpu.allocate, size)

    def upload(self, array: NDArray[Any], name: str, *, borrow: bool = False) -> Buffer:
        self.submissions += 1
        buffer = self.allocate(array.size, array.dtype, name)
        self._on_gpu(lambda gpu: gpu.write(buffer.on(gpu.driver), _bytes(array)))
        return buffer

    def download(self, buffer: Buffer, into: NDArray[Any]) -> None:
        self._on_gpu(Gpu.read, buffer, _bytes(into))

    def pack(self, code: ShaderCode, launch: Launch, work: float) -> Packed:
        return pack(code, launch, work)

    def run(self, job: Job, buffers: Sequence[Buffer], values: Values) -> None:
        self.submissions += 1
        self._on_gpu(Gpu.launch, job, buffers, values, span=job.code.span)

    def measure(self, job: Job, buffers: Sequence[Buffer]) -> float:
        def timed(gpu: Gpu) -> float:
            seconds = gpu.run_sliced(job, buffers, job.values, timed=True)
            gpu.raise_fault()
            return seconds

        return self._on_gpu(timed, span=job.code.span)

    def measure_in_a_row(self, launches: Sequence[tuple[Job, Sequence[Buffer]]]) -> float:
        return self._on_gpu(Gpu.time_in_a_row, launches)

    def abandon(self, job: Job) -> None:
        if self._gpu:
            self._gpu.abandoned.add(job)

    def sync(self) -> None:
        if self._gpu:
            self._on_gpu(Gpu.sync)


def _bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    return array.reshape(-1).view(np.uint8)
