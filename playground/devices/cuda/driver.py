"""What the `cuda` device needs of NVIDIA's driver.

All work goes to the default stream of the device's primary context, which PyTorch and CuPy use too.
"""

from __future__ import annotations

import ctypes
import time
import weakref
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass
from functools import cached_property
from struct import Struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import Span
from playground.compiler.ir import Number, Triple
from playground.devices.cuda import compiler
from playground.devices.cuda.codegen.emitter import CudaCode

_SPIN_SECONDS, _NAP_SECONDS = 0.02, 0.001  # a wait polls without pause at first
_NOTHING = nullcontext()
_STAGED_BYTES = 1 << 16
_HOLD_NANOSECONDS, _MOST_HELD = 25_000, 5_000_000  # the host needs less to queue a launch
_HOLD = """extern "C" __global__ void hold(long long nanoseconds) {
    for (long long start = clock64(); clock64() - start < 2 * nanoseconds;) {}
}"""

Launcher = Callable[[Sequence[Number]], None]


class CudaError(Exception):
    """Its argument is the driver's name for it, such as "CUDA_ERROR_OUT_OF_MEMORY"."""


@dataclass(frozen=True, eq=False)
class Program:
    function: Any
    ptx: str
    facts: dict[str, str]  # what it takes of a multiprocessor


class Driver:
    def __init__(self) -> None:
        from cuda.bindings import driver

        self._cu, self._stream = driver, driver.CUstream(0)
        self.nvrtc = compiler.version()
        self._checked("cuInit", 0)
        self._device = self._checked("cuDeviceGet", 0)
        self._context = self._checked("cuDevicePrimaryCtxRetain", self._device)
        self.name = self._call("cuDeviceGetName", 256, self._device).partition(b"\0")[0].decode()
        major, minor = (self._attribute(f"COMPUTE_CAPABILITY_{n}") for n in ("MAJOR", "MINOR"))
        self.architecture: int = 10 * major + minor
        self.memory_bytes: int = self._call("cuDeviceTotalMem", self._device)
        self._events = [self._call("cuEventCreate", 0) for _ in range(2)]
        self._pinned = int(self._call("cuMemAllocHost", _STAGED_BYTES))
        staged = (ctypes.c_uint8 * _STAGED_BYTES).from_address(self._pinned)
        self._staged = np.frombuffer(memoryview(staged), np.uint8)

    def _checked(self, name: str, *arguments: object) -> Any:
        status, *results = getattr(self._cu, name)(*arguments)
        if status:
            raise CudaError(status.name)
        return results[0] if results else None

    def _current(self) -> AbstractContextManager[object]:
        """Each thread has a current context. One that another library has chosen is put back."""
        if int(current := self._cu.cuCtxGetCurrent()[1]) == int(self._context):
            return _NOTHING
        self._cu.cuCtxSetCurrent(self._context)
        restoring = ExitStack()
        if int(current):
            restoring.callback(self._cu.cuCtxSetCurrent, current)
        return restoring

    def _call(self, name: str, *arguments: object) -> Any:
        with self._current():
            return self._checked(name, *arguments)

    def _attribute(self, name: str) -> int:
        which = getattr(self._cu.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(self._call("cuDeviceGetAttribute", which, self._device))

    def allocate(self, size: int) -> int:
        return int(self._call("cuMemAlloc", size))

    def free(self, address: int) -> None:
        self._call("cuMemFree", address)

    def write(self, address: int, data: NDArray[np.uint8]) -> None:
        self._call("cuMemcpyHtoD", address, data.ctypes.data, data.size)

    def read(self, address: int, into: NDArray[np.uint8]) -> None:
        """It waits for the launches before it. A few bytes join their queue, to wait once."""
        if into.size > _STAGED_BYTES:
            self.wait()
            self._call("cuMemcpyDtoH", into.ctypes.data, address, into.size)
        elif into.size:
            self._call("cuMemcpyDtoHAsync", self._pinned, address, into.size, self._stream)
            self.wait()
            into[:] = self._staged[: into.size]

    def copy(self, to: int, source: int, size: int) -> None:
        self._call("cuMemcpyDtoDAsync", to, source, size, 0)

    def holds(self, address: int) -> bool:
        which = self._cu.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
        return bool(self._call("cuPointerGetAttribute", which, address) == 0)

    def order(self, first: int, second: int) -> None:
        self._call("cuEventRecord", self._events[0], first)
        self._call("cuStreamWaitEvent", second, self._events[0], 0)

    def load(self, code: CudaCode) -> Program:
        return self._program(code.listing.text, code.function, code.block, code.span)

    def _program(self, text: str, name: str, block: Triple, span: Span | None) -> Program:
        compiled = compiler.compile_text(text, self.architecture, span)
        module = self._call("cuModuleLoadData", compiled.cubin)
        function = self._call("cuModuleGetFunction", module, name.encode())
        program = Program(function, compiled.ptx, self._facts(function, block))
        weakref.finalize(program, self._cu.cuModuleUnload, module).atexit = False
        return program

    def _facts(self, function: object, block: Triple) -> dict[str, str]:
        def fact(name: str) -> int:
            which = getattr(self._cu.CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{name}")
            return int(self._call("cuFuncGetAttribute", which, function))

        threads, most = (
            block[0] * block[1] * block[2],
            self._attribute("MAX_THREADS_PER_MULTIPROCESSOR"),
        )
        blocks = self._call("cuOccupancyMaxActiveBlocksPerMultiprocessor", function, threads, 0)
        occupancy = blocks * -(-threads // 32) * 32 / most
        return {
            "registers": f"{fact('NUM_REGS')} a thread",
            "shared memory": f"{fact('SHARED_SIZE_BYTES'):,} bytes a block",
            "local memory": f"{fact('LOCAL_SIZE_BYTES'):,} bytes a thread",
            "occupancy": f"{occupancy:.0%}, with {blocks} blocks on a multiprocessor",
        }

    def launcher(self, program: Program, grid: Triple, block: Triple, layout: Struct) -> Launcher:
        """Each argument has eight bytes in the layout."""
        slots = ctypes.create_string_buffer(layout.size)
        start = ctypes.addressof(slots)
        pointers = (ctypes.c_void_p * (layout.size // 8))(*range(start, start + layout.size, 8))
        settings = program.function, *grid, *block, 0, self._stream, ctypes.addressof(pointers), 0
        pack, start_kernel = layout.pack_into, self._cu.cuLaunchKernel

        def launch(arguments: Sequence[Number], held: object = (program, pointers)) -> None:
            pack(slots, 0, *arguments)
            if start_kernel(*settings)[0]:  # perhaps only because another context is current
                self._call("cuLaunchKernel", *settings)

        return launch

    def is_idle(self) -> bool:
        busy = self._cu.CUresult.CUDA_ERROR_NOT_READY
        with self._current():
            status = self._cu.cuStreamQuery(self._stream)[0]
        if status and status != busy:
            raise CudaError(status.name)
        return not status

    def wait(self) -> None:
        """It polls, since the driver's own wait cannot be interrupted."""
        start = time.perf_counter()
        while not self.is_idle():
            if time.perf_counter() - start > _SPIN_SECONDS:
                time.sleep(_NAP_SECONDS)

    def time(self, launches: Sequence[Callable[[], None]]) -> float:
        """The seconds that these take on the device. It is held up until they are all queued."""
        start, end = self._events
        self._hold([min(_HOLD_NANOSECONDS * (len(launches) + 1), _MOST_HELD)])
        self._call("cuEventRecord", start, 0)
        for launch in launches:
            launch()
        self._call("cuEventRecord", end, 0)
        self.wait()
        return float(self._call("cuEventElapsedTime", start, end)) / 1000

    @cached_property
    def _hold(self) -> Launcher:
        program = self._program(_HOLD, "hold", (1, 1, 1), None)
        return self.launcher(program, (1, 1, 1), (1, 1, 1), Struct("=q"))
