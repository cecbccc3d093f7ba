"""The WGSL back end: opens the device on first use, and turns its refusals into clear errors."""

from __future__ import annotations

import os
import struct
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.backend import background
from playground.backend.cache import Cache
from playground.backend.protocol import Device, Job, Limits, Variant
from playground.backend.wgsl import adapters
from playground.backend.wgsl.emitter import ShaderCode, emit
from playground.backend.wgsl.gpu import Gpu, Program, uniform_format
from playground.backend.wgsl.handwritten import Handwritten
from playground.backend.wgsl.memory import Buffer, is_out_of_memory
from playground.backend.wgsl.target import TYPICAL
from playground.backend.wgsl.waking import Waker, spin_dispatch
from playground.diagnostics import LaunchError, Listing, Span
from playground.diagnostics.errors import DeviceMemoryError
from playground.ir.launch import Launch, Triple

_WEBGPU = Limits(256, (256, 256, 64), 16 << 10, array_bytes=128 << 20, bindings=8)


class WgslBackend:
    name = "wgsl"

    def __init__(self) -> None:
        self._gpu: Gpu | None = None
        self._problem: str | None = None
        self._process = 0
        self.turn = threading.RLock()
        self._programs: Cache[tuple[str, bool], Future[Program]] = Cache(1024)
        self.handwritten = Handwritten(self._open)

    def unavailable(self) -> str | None:
        if self._process not in (0, os.getpid()):
            return (
                "this process was forked after its parent opened the GPU, which would hang it; "
                "start processes with multiprocessing's 'spawn' method"
            )
        if self._gpu:
            return None
        with self.turn:
            if self._gpu is None and self._problem is None:
                self._process = os.getpid()
                try:
                    self._gpu = Gpu(adapters.choose_adapter())
                except ImportError as error:
                    self._problem = f"wgpu cannot be imported ({error})"
                except Exception as error:
                    found = "Request adapter failed" not in str(error)
                    opening = f"the adapter cannot be opened ({error})"
                    self._problem = opening if found else "no GPU adapter was found"
        return self._problem

    @contextmanager
    def _open(self, span: Span | None = None) -> Iterator[Gpu]:
        problem = self.unavailable()
        if problem or not self._gpu:
            raise LaunchError(f"wgsl is not available: {problem}", span)
        with self.turn:
            try:
                yield self._gpu
            except Exception as error:
                if not type(error).__module__.startswith("wgpu"):
                    raise
                raise _refusal(error, span) from None

    def device(self) -> Device:
        with self._open() as gpu:
            return gpu.identity

    def describe(self) -> list[tuple[str, dict[str, str]]]:
        return adapters.describe_adapters(None if self.unavailable() else self.device())

    def limits(self) -> Limits:
        with self._open() as gpu:
            x, y, z = (gpu.limits[f"max-compute-workgroup-size-{axis}"] for axis in "xyz")
            threads = gpu.limits["max-compute-invocations-per-workgroup"]
            shared = gpu.limits["max-compute-workgroup-storage-size"]
            largest = min(
                gpu.limits["max-storage-buffer-binding-size"], gpu.limits["max-buffer-size"]
            )
            bindings = gpu.limits["max-storage-buffers-per-shader-stage"]
            return Limits(threads, (x, y, z), shared, largest // 16 * 16, _WEBGPU, bindings)

    @cached_property
    def _largest_array(self) -> int:
        return self.limits().array_bytes or 0

    def clock(self) -> str:
        with self._open() as gpu:
            return "device timestamps" if gpu.stopwatch else "host clock"

    def generate(self, variant: Variant) -> ShaderCode:
        usable = self.unavailable() is None and self._gpu
        return emit(variant, usable.target if usable else TYPICAL)

    def compile(self, code: ShaderCode) -> tuple[Program, bool]:
        with self._open(code.span) as gpu:
            key = code.listing.text, code.checked
            cached = key in self._programs
            future = self._programs.get(
                key, lambda: background.in_background(lambda: gpu.build(code))
            )
            return background.wait(future), cached

    def listings(self, program: Program) -> dict[str, Callable[[], Listing]]:
        return {}  # wgpu does not show what the driver makes of a shader

    def allocate(self, count: int, dtype: np.dtype[Any]) -> Buffer:
        return self._allocate(count * dtype.itemsize, "the result")

    def _allocate(self, size: int, name: str) -> Buffer:
        with self._open() as gpu:
            if size > (limit := self._largest_array):
                raise LaunchError(
                    f"{name} has {size:,} bytes; the adapter's binding limit is {limit:,}",
                    hint="Launch on one part of the array at a time, or run on cpu.",
                )
            return gpu.allocate(size)

    def upload(self, array: NDArray[Any], name: str, *, borrow: bool = False) -> Buffer:
        with self._open() as gpu:
            buffer = self._allocate(array.nbytes, name)
            gpu.settle()
            gpu.memory.write(buffer.raw, _bytes(array))
            return buffer

    def download(self, buffer: Buffer, into: NDArray[Any]) -> None:
        with self._open() as gpu:
            gpu.raise_fault()
            gpu.memory.read(buffer.raw, _bytes(into))

    def pack(self, code: ShaderCode, launch: Launch, work: float) -> tuple[Triple, bytes]:
        """The grid, and the uniforms that follow the header."""
        by_element = -(-launch.threads // code.elements_per_block)
        types = [code.target.working_type(node.type) for node in code.values]
        values = (t.convert(launch.value(n)) for t, n in zip(types, code.values, strict=True))
        uniforms = struct.pack(uniform_format(code), *values)
        return launch.grid or (by_element, 1, 1), uniforms

    def launch(self, job: Job, buffers: Sequence[Buffer]) -> None:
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

    @cached_property
    def _waker(self) -> Waker | None:
        """Without timestamps a spin's time would be mostly the host's."""
        with self._open() as gpu:
            if gpu.identity.software or not gpu.stopwatch:
                return None
            return Waker(partial(gpu.dispatch, *spin_dispatch(gpu.device), timed=True))

    def is_drowsy(self) -> bool:
        with suppress(LaunchError), self._open():  # a launch will meet the error too, and report it
            return self._waker is not None and self._waker.is_drowsy()
        return False

    def wake(self) -> None:
        with self._open():
            if self._waker:
                self._waker.wake()

    def abandon(self, job: Job) -> None:
        with self._open() as gpu:
            gpu.abandoned.add(job)

    def sync(self) -> None:
        if self._gpu and self._process == os.getpid():
            with self._open() as gpu:
                gpu.sync()


def _refusal(error: Exception, span: Span | None) -> LaunchError:
    words = str(error).strip()[:1500]
    if is_out_of_memory(error):
        hint = "Existing tensors are whole. Delete some, work on smaller parts, or run on cpu."
        return DeviceMemoryError("the GPU has run out of memory", span, hint)
    advice = "The cpu back end may be able to run it."
    if "device is lost" in words:
        advice += " To use the GPU again, restart Python or the notebook's kernel."
    return LaunchError("the GPU driver refused this work", span, f"{words}\n{advice}")


def _bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    return array.reshape(-1).view(np.uint8)
