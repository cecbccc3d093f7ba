"""The CUDA device: opens the driver on first use, keeps buffers, and raises launches' faults."""

from __future__ import annotations

import math
import os
import struct
import threading
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import DeviceError, DeviceMemoryError, LaunchError, Listing
from playground.compiler.ir import Launch, Triple, Type
from playground.devices import background
from playground.devices.cache import Cache
from playground.devices.cuda.codegen.emitter import (
    ELEMENT_BLOCK,
    FAULT_WORDS,
    TARGET,
    CudaCode,
    passed_type,
)
from playground.devices.cuda.driver import CudaError, Driver, Launcher, Program
from playground.devices.host_memory import cache_entries
from playground.devices.protocol import (
    DEVICE_CLOCK,
    FALLBACK,
    SHORT_GRID,
    Device,
    Fault,
    Hardware,
    Job,
    Kind,
    Limits,
    Target,
    Values,
)

ALIGNMENT = 16  # generated code takes each array to start at a multiple of this
_LIMITS = Limits(threads=1024, block=(1024, 1024, 64), shared_bytes=48 * 1024)
_MOST_BLOCKS = 2**31 - 1
_RECORDS = 256  # jobs that may fault between two waits
_KEPT_SHARE = 1 / 8  # of the GPU's memory, in buffers that wait to be used again
_FORMATS = {Type.F32: "f4x", Type.F64: "d", Type.U64: "Q"}  # any other type is held as an i64
_INSTALL = (
    'NVIDIA\'s packages are not installed; with an NVIDIA GPU, add the extra: pip install ".[cuda]"'
)
_FORKED = (
    "this process was forked after its parent opened the GPU; "
    "start processes with multiprocessing's 'spawn' method"
)
_BROKEN = "a kernel reached outside its memory, and CUDA refuses all further work; restart Python"


@dataclass(eq=False)
class Buffer:
    address: int


@dataclass(eq=False)
class Packed:
    grid: Triple
    launched: Triple  # a tall grid is folded into a row
    layout: struct.Struct  # of the arguments
    launcher: Launcher | None = None


class CudaDevice(Device):
    name, kind, is_optional = "cuda", Kind.GPU, True
    summary = "an NVIDIA GPU, through its own driver"

    def __init__(self, open_driver: Callable[[], Driver] | None = None) -> None:
        super().__init__()
        self.turn = threading.RLock()
        self._open_driver, self._opened = open_driver, False
        self._driver: Driver | None = None
        self._problem: str | None = None
        self._programs: Cache[str, Future[Program]] = Cache(cache_entries(256 << 10, 512))
        self._dropped: deque[tuple[int, int]] = deque()  # any thread's collector adds to it
        self._spare: defaultdict[int, list[int]] = defaultdict(list)  # addresses by size
        self._spare_bytes = self._records = 0
        self._watched: dict[Job, int] = {}  # each job's fault record, since the last wait
        self._abandoned: set[Job] = set()
        self._was_interrupted = False
        if open_driver is None and hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._disown)

    def _disown(self) -> None:
        self.turn = threading.RLock()
        if self._driver:
            self._driver, self._problem, self.key = None, _FORKED, object()

    def unavailable(self) -> str | None:
        if not self._opened:
            with self.turn:
                self._problem = self._problem if self._opened else self._try_to_open()
                self._opened = True
        return self._problem

    def _try_to_open(self) -> str | None:
        if not (self._open_driver or (find_spec("cuda") and find_spec("cuda.bindings"))):
            return _INSTALL
        try:
            driver = (self._open_driver or Driver)()
            self._records = driver.allocate(size := 8 * FAULT_WORDS * _RECORDS)
            driver.write(self._records, np.zeros(size, np.uint8))
        except Exception as error:  # the bindings have several ways to miss a library
            return f"no NVIDIA GPU can be opened ({str(error).partition('. ')[0].strip()[:120]})"
        self._driver = driver
        return None

    @contextmanager
    def _driving(self) -> Iterator[Driver]:
        if self.unavailable() or not self._driver:
            raise LaunchError(f"cuda is not available: {self._problem}")
        with self.turn:
            try:
                yield self._driver
            except KeyboardInterrupt:
                self._was_interrupted = True
                raise
            except CudaError as error:
                raise self._refusal(self._driver, error.args[0]) from None

    def _refusal(self, driver: Driver, name: str) -> LaunchError:
        if name == "CUDA_ERROR_OUT_OF_MEMORY":
            hint = f"Your tensors are whole. Delete some, use smaller parts, or run on {FALLBACK}."
            return DeviceMemoryError("the GPU has run out of memory", hint=hint)
        try:
            driver.is_idle()
        except CudaError:  # the error is one that lasts
            self._driver, self._problem, self.key = None, _BROKEN, object()
            return DeviceError(
                _BROKEN, hint=f"The driver says {name}. The other back ends still work."
            )
        return LaunchError(f"NVIDIA's driver refused this work: {name}")

    def warm_up(self) -> None:
        self.unavailable()

    def hardware(self) -> Hardware:
        with self._driving() as driver:
            return Hardware(f"{driver.name}, CUDA")

    def describe(self) -> list[tuple[str, dict[str, str]]]:
        if self.unavailable() or not (driver := self._driver):
            return []
        facts = {
            "compute capability": str(driver.architecture / 10),
            "memory": f"{driver.memory_bytes / 2**30:.1f} GiB",
            "NVRTC": "{}.{}".format(*driver.nvrtc),
        }
        return [(f"CUDA: {driver.name}", facts)]

    def limits(self) -> Limits:
        return _LIMITS

    def clock(self) -> str:
        return DEVICE_CLOCK

    def target(self) -> Target:
        return TARGET

    def compile(self, code: CudaCode) -> tuple[Program, bool]:
        with self._driving() as driver:
            text = code.listing.text
            known, build = text in self._programs, partial(driver.load, code)
            return background.wait(
                self._programs.get(text, lambda: background.in_background(build))
            ), known

    def listings(self, program: Program) -> dict[str, Callable[[], Listing]]:
        text = "".join(f"// {name}: {fact}\n" for name, fact in program.facts.items()) + program.ptx
        return {"PTX": lambda: Listing("ptx", text, (None,) * text.count("\n"))}

    def allocate(self, count: int, dtype: np.dtype[Any]) -> Buffer:
        """There is one stream, so a buffer can be used again as soon as it is dropped."""
        size = max(1, -(-count * dtype.itemsize // 512)) * 512
        with self._driving() as driver:
            while self._dropped:
                length, address = self._dropped.popleft()
                self._spare[length].append(address)
                self._spare_bytes += length
            if self._spare.get(size):
                address, self._spare_bytes = self._spare[size].pop(), self._spare_bytes - size
            else:
                address = self._new_memory(driver, size)
        buffer = Buffer(address)
        weakref.finalize(buffer, self._dropped.append, (size, address)).atexit = False
        return buffer

    def _new_memory(self, driver: Driver, size: int) -> int:
        if self._spare_bytes <= _KEPT_SHARE * driver.memory_bytes:
            with suppress(CudaError):
                return driver.allocate(size)
        driver.wait()
        for address in (each for spare in self._spare.values() for each in spare):
            driver.free(address)
        self._spare.clear()
        self._spare_bytes = 0
        return driver.allocate(size)

    def upload(self, array: NDArray[Any], name: str, *, borrow: bool = False) -> Buffer:
        self.submissions += 1
        buffer = self.allocate(array.size, array.dtype)
        with self._driving() as driver:
            driver.wait()
            driver.write(buffer.address, array.reshape(-1).view(np.uint8))
        return buffer

    def download(self, buffer: Buffer, into: NDArray[Any]) -> None:
        with self._driving() as driver:
            if self._watched:
                self.sync()
            driver.read(buffer.address, into.reshape(-1).view(np.uint8))

    def holds(self, address: int) -> bool:
        """Whether another library's memory is on this GPU."""
        with self._driving() as driver:
            return driver.holds(address)

    def copy(self, to: Buffer, source: Buffer, size: int) -> None:
        with self._driving() as driver:
            driver.copy(to.address, source.address, size)

    def order(self, first: int, second: int) -> None:
        """Makes the second stream wait for all that the first has been given so far."""
        with self._driving() as driver:
            driver.order(first, second)

    def pack(self, code: CudaCode, launch: Launch, work: float) -> Packed:
        grid = launch.grid or (-(-math.prod(launch.over) // (ELEMENT_BLOCK * code.turns)), 1, 1)
        launched = (math.prod(grid), 1, 1) if max(grid[1:]) > SHORT_GRID else grid
        if launched[0] > _MOST_BLOCKS:
            message = f"the grid has {launched[0]:,} blocks, and cuda's limit is {_MOST_BLOCKS:,}"
            raise LaunchError(message, code.span, "Let each thread loop over several elements.")
        values = "".join(_FORMATS.get(passed_type(node.type), "q") for node in code.values)
        return Packed(
            grid,
            launched,
            struct.Struct(f"={'Q' * len(code.arrays)}{values}{'Q' * bool(code.sites)}"),
        )

    def run(self, job: Job, buffers: Sequence[Buffer], values: Values) -> None:
        arguments, packed = [*[buffer.address for buffer in buffers], *values], job.packed
        with self.turn:
            if not (packed.launcher and self._driver):
                with self._driving() as driver:
                    shape = packed.launched, job.code.block
                    packed.launcher = driver.launcher(job.program, *shape, packed.layout)
            if job.code.sites:
                if job not in self._watched and len(self._watched) == _RECORDS:
                    self.sync()
                place = self._watched.setdefault(job, len(self._watched))
                arguments.append(self._records + 8 * FAULT_WORDS * place)
            self.submissions += 1
            try:
                packed.launcher(arguments)
            except CudaError:
                with self._driving():  # which explains it, and is too slow for every launch
                    raise

    def measure(self, job: Job, buffers: Sequence[Buffer]) -> float:
        return self.measure_in_a_row([(job, buffers)])

    def measure_in_a_row(self, launches: Sequence[tuple[Job, Sequence[Buffer]]]) -> float:
        with self._driving() as driver:
            seconds = driver.time(
                [partial(self.launch, *each, each[0].values) for each in launches]
            )
            self.sync()
        return seconds

    def why_busy(self) -> str | None:
        if self._was_interrupted and self._driver:
            with self._driving() as driver:
                if not driver.is_idle():
                    return "the GPU still runs a launch that was interrupted"
        self._was_interrupted = False
        return None

    def abandon(self, job: Job) -> None:
        self._abandoned.add(job)

    def sync(self) -> None:
        if not self._driver:
            return
        with self._driving() as driver:
            if not self._watched:
                self._abandoned.clear()
                return driver.wait()
            records = np.empty((len(self._watched), FAULT_WORDS), np.int64)
            driver.read(self._records, data := records.reshape(-1).view(np.uint8))
            watched, self._watched = self._watched, {}
            abandoned, self._abandoned = self._abandoned, set()
            if records[:, 0].any():
                driver.write(self._records, np.zeros_like(data))
        for job, (site, x, y, z, *index) in zip(watched, records.tolist(), strict=True):
            if site and job not in abandoned:
                thread = _unfolded(job, x, y, z)
                raise job.explain(Fault(job.code.sites[site - 1], thread, tuple(index)))


def _unfolded(job: Job, x: int, y: int, z: int) -> Triple:
    grid, block = job.packed.grid, job.code.block
    if grid == job.packed.launched:
        return x, y, z
    rows, x = divmod(x, grid[0] * block[0])
    return x, rows % grid[1] * block[1] + y, rows // grid[1] * block[2] + z
