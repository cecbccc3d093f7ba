"""The externals of `runtime.h`: memory, copies, streams, events and error codes.

All work is done at once and in order. What CUDA itself refuses with a code is a warning, since the
program may handle it. A mistake with memory is an error, even if a GPU might get by.
"""

from __future__ import annotations

import enum
import itertools
from collections.abc import Callable
from functools import wraps
from typing import Any

from playground.compiler.diagnostics import KernelError, Span, counted
from playground.compiler.ir import Type
from playground.devices.protocol import Device, Kind as DeviceKind
from playground.programs.device_memory import Block
from playground.programs.executable import POINTER
from playground.programs.memory import NEAR_NULL, Allocation, Bytes, Kind, ProgramError
from playground.programs.process import Process, Severity

SHARED_BYTES, SHARED_BYTES_ON_REQUEST = 48 << 10, 96 << 10
_PITCH = 512
_GPU_MULTIPROCESSORS = 16  # WebGPU does not tell
_BUILT_IN_STREAMS = (0, 1, 2)
_NO_TIMING = 2
# By cudaMemcpyKind: its name, and whether the source and the destination are on the device.
_DIRECTIONS = [
    ("cudaMemcpyHostToHost", False, False),
    ("cudaMemcpyHostToDevice", False, True),
    ("cudaMemcpyDeviceToHost", True, False),
    ("cudaMemcpyDeviceToDevice", True, True),
]


class Status(enum.Enum):
    """The code and the words of each `cudaError_t`."""

    cudaSuccess = 0, "no error"
    cudaErrorInvalidValue = 1, "invalid argument"
    cudaErrorMemoryAllocation = 2, "out of memory"
    cudaErrorInitializationError = 3, "initialization error"
    cudaErrorInvalidConfiguration = 9, "invalid configuration argument"
    cudaErrorInvalidPitchValue = 12, "invalid pitch argument"
    cudaErrorInvalidSymbol = 13, "invalid device symbol"
    cudaErrorInvalidDevicePointer = 17, "invalid device pointer"
    cudaErrorInvalidMemcpyDirection = 21, "invalid copy direction for memcpy"
    cudaErrorInsufficientDriver = 35, "CUDA driver version is insufficient for CUDA runtime version"
    cudaErrorInvalidDeviceFunction = 98, "invalid device function"
    cudaErrorNoDevice = 100, "no CUDA-capable device is detected"
    cudaErrorInvalidDevice = 101, "invalid device ordinal"
    cudaErrorInvalidResourceHandle = 400, "invalid resource handle"
    cudaErrorNotReady = 600, "device not ready"
    cudaErrorIllegalAddress = 700, "an illegal memory access was encountered"
    cudaErrorLaunchOutOfResources = 701, "too many resources requested for launch"
    cudaErrorLaunchTimeout = 702, "the launch timed out and was terminated"
    cudaErrorAssert = 710, "device-side assert triggered"
    cudaErrorMisalignedAddress = 716, "misaligned address"
    cudaErrorLaunchFailure = 719, "unspecified launch failure"
    cudaErrorNotSupported = 801, "operation not supported"
    cudaErrorUnknown = 999, "unknown error"

    def __init__(self, code: int, words: str) -> None:
        self.code, self.words = code, words


_BY_CODE = {status.code: status for status in Status}


class Refusal(Exception):
    """A call fails with this status, and the program goes on."""

    def __init__(self, status: Status, message: str, hint: str = "") -> None:
        self.status, self.error = status, KernelError(message, None, hint)


def _api(method: Callable[..., None]) -> Callable[..., int]:
    @wraps(method)
    def returning_status(self: Runtime, *arguments: Any) -> int:
        return self.attempt(lambda: method(self, *arguments))

    return returning_status


class Runtime:
    def __init__(self, process: Process, device: Device) -> None:
        self._process, self._memory, self.device = process, process.memory, device
        self.blocks: dict[Allocation, Block] = {}
        self.shared_limits: dict[int, int] = {}  # by kernel, where the program has raised one
        self.printed: list[tuple[str, Span]] = []  # by kernels, since the host last waited
        # A kernel's failure, which the host learns when it waits. All later calls then fail too.
        self.failure = self._sticky = self._last = Status.cudaSuccess
        self._unfinished: set[Block] = set()
        self._handles = itertools.count(2 * NEAR_NULL, 16)
        self._streams = set(_BUILT_IN_STREAMS)
        self._events: dict[int, int | None] = {}  # the time at which each was recorded
        self._untimed: set[int] = set()
        self._short_copies: dict[Block, KernelError | None] = {}

    def attempt(self, work: Callable[[], None]) -> int:
        try:
            if not self._sticky.code:
                work()
        except Refusal as refusal:
            self._fail("warning", refusal.status, refusal.error)
            return refusal.status.code
        except ProgramError as error:
            self._fail("error", Status.cudaErrorInvalidValue, error)
            return Status.cudaErrorInvalidValue.code
        return self._sticky.code

    def _fail(self, severity: Severity, status: Status, error: KernelError) -> None:
        self._last = status
        hint = f"{error.hint}\nThe call does nothing, and its status is {status.name}."
        self._process.report(severity, KernelError(error.message, error.span, hint.lstrip()))

    def block(self, allocation: Allocation) -> Block:
        if allocation not in self.blocks:
            self.blocks[allocation] = Block(self._process, allocation)
        return self.blocks[allocation]

    def start_writing(self, block: Block, part: range, is_kernel: bool) -> None:
        """The host must wait before it touches these bytes."""
        work = part, self._process.span, is_kernel
        if not block.allocation.kind.on_device and work not in block.unfinished[-1:]:
            block.unfinished.append(work)
            block.watch()
            self._unfinished.add(block)

    def wait(self) -> None:
        """Waiting for one stream counts as waiting for all, so it raises no false alarm."""
        while self._unfinished:
            self._unfinished.pop().unfinished.clear()
        for text, _ in self.printed:
            self._process.stdout.write(text.encode("utf-8", "replace"))
        self.printed.clear()
        self._sticky = self.failure

    def finish(self) -> None:
        """At the end of the program."""
        unwaited = [span for _, span in self.printed[:1]]
        self.wait()
        for span in unwaited:
            message = "the program ends without waiting for this launch, which prints"
            hint = "A GPU may lose that text. Call cudaDeviceSynchronize() after the launch."
            self._process.report("warning", KernelError(message, span, hint))
        for error in filter(None, self._short_copies.values()):
            self._process.report("warning", error)

    def _put(self, pointer: int, type: Type, value: int | float) -> None:
        self._memory.put(pointer, type, value, self._process.function)

    # Errors

    def cuda_status(self) -> int:
        return self._sticky.code

    def cudaPeekAtLastError(self) -> int:
        return self._sticky.code or self._last.code

    def cudaGetLastError(self) -> int:
        code, self._last = self.cudaPeekAtLastError(), Status.cudaSuccess
        return code

    def cudaGetErrorName(self, code: int) -> int:
        return self._process.text(getattr(_BY_CODE.get(code), "name", _UNKNOWN).encode())

    def cudaGetErrorString(self, code: int) -> int:
        return self._process.text(getattr(_BY_CODE.get(code), "words", _UNKNOWN).encode())

    # Memory

    def _allocate(self, pointer: int, kind: Kind, size: int) -> None:
        self._put(pointer, POINTER, 0)
        if not (made := self._memory.allocate(kind, size, self._process.span)):
            raise Refusal(Status.cudaErrorMemoryAllocation, self._memory.why_full(size))
        self.block(made)
        self._put(pointer, POINTER, made.start)

    @_api
    def cudaMalloc(self, pointer: int, size: int) -> None:
        self._allocate(pointer, Kind.DEVICE, size)

    @_api
    def cudaMallocHost(self, pointer: int, size: int, flags: int) -> None:
        self._allocate(pointer, Kind.PINNED, size)

    @_api
    def cudaMallocManaged(self, pointer: int, size: int, flags: int) -> None:
        self._allocate(pointer, Kind.MANAGED, size)

    @_api
    def cudaMallocPitch(self, pointer: int, pitch: int, width: int, height: int) -> None:
        row = -(-width // _PITCH) * _PITCH
        self._allocate(pointer, Kind.DEVICE, row * height)
        self._put(pitch, Type.U64, row)

    @_api
    def cudaFree(self, pointer: int) -> None:
        self.wait()
        if pointer:
            del self.blocks[
                self._memory.release(pointer, self._process.function, self._process.span)
            ]

    cudaFreeHost = cudaFree

    @_api
    def cudaMemGetInfo(self, spare: int, total: int) -> None:
        self._put(spare, Type.U64, self._memory.limit - self._memory.used)
        self._put(total, Type.U64, self._memory.limit)

    def _reading(self, allocation: Allocation, offset: int, size: int) -> Bytes:
        if not allocation.kind.for_kernels:
            return allocation.data[offset : offset + size]
        block = self.block(allocation)
        if block.written == [] and not self._process.problems:
            hint = (
                "Nothing has written to it. Are the destination and the source the wrong way round?"
            )
            message = f"{self._process.function} reads {allocation} before it has values"
            self._process.report("warning", KernelError(message, None, hint))
        return block.fetched()[offset : offset + size]

    def _writing(self, allocation: Allocation, offset: int, size: int) -> Bytes:
        if not allocation.kind.for_kernels:
            return allocation.data[offset : offset + size]
        block = self.block(allocation)
        block.last_copy = self._process.span
        return block.for_writing(offset, size)

    def _locate(self, pointer: int, size: int, verb: str) -> tuple[Allocation, int]:
        return self._memory.locate(pointer, size, self._process.function, verb)

    def _copy(self, to: int, source: int, size: int, kind: int) -> tuple[Allocation, range]:
        (read, start), (written, offset) = (
            self._locate(source, size, "reads"),
            self._locate(to, size, "writes"),
        )
        _check_direction(read, written, kind)
        data = self._reading(read, start, size)
        self._writing(written, offset, size)[:] = data
        if read.kind is Kind.DEVICE:
            self._note_size(self.block(read), start, written, size)
        if written.kind.on_device and size == written.size:
            self.block(written).send(self.device)
        return written, range(offset, offset + size)

    def _note_size(self, source: Block, start: int, written: Allocation, size: int) -> None:
        """Copies that all take as many bytes as there are elements have probably got a count."""
        span, whole = self._process.span, source.allocation.size
        is_short = 1 < source.item_size == whole / size and written.size == whole
        if start or not is_short or "sizeof" in span.text:
            self._short_copies[source] = None
        elif source not in self._short_copies:
            message = f"this copies {counted(size, 'byte')} of {source.allocation}"
            hint = "The size is in bytes. Should it be multiplied by the sizeof an element?"
            self._short_copies[source] = KernelError(message, span, hint)

    @_api
    def cudaMemcpy(self, to: int, source: int, size: int, kind: int) -> None:
        self.wait()
        if size and not self._sticky.code:
            self._copy(to, source, size, kind)

    @_api
    def cudaMemcpyAsync(self, to: int, source: int, size: int, kind: int, stream: int) -> None:
        self.require_stream(stream)
        if size and not self.failure.code:
            written, part = self._copy(to, source, size, kind)
            if written.kind is Kind.PINNED and kind:
                self.start_writing(self.block(written), part, is_kernel=False)
            elif not written.kind.for_kernels:  # CUDA waits for a copy into pageable memory
                self.wait()

    @_api
    def cudaMemcpy2D(
        self, to: int, to_pitch: int, source: int, pitch: int, width: int, height: int, kind: int
    ) -> None:
        self.wait()
        _check_pitch(min(to_pitch, pitch), width)
        for row in range(height if width and not self._sticky.code else 0):
            self._copy(to + row * to_pitch, source + row * pitch, width, kind)

    @_api
    def cudaMemset(self, to: int, byte: int, size: int) -> None:
        self._fill(to, byte, size)

    @_api
    def cudaMemset2D(self, to: int, pitch: int, byte: int, width: int, height: int) -> None:
        _check_pitch(pitch, width)
        for row in range(height if width else 0):
            self._fill(to + row * pitch, byte, width)

    def _fill(self, to: int, byte: int, size: int) -> None:
        if not size:
            return
        found, offset = self._locate(to, size, "writes")
        if not found.kind.for_kernels:
            raise ProgramError(f"cudaMemset gets host memory: {found}", hint="Use memset for that.")
        if found.kind is not Kind.DEVICE:
            self.wait()
        self._writing(found, offset, size)[:] = byte & 0xFF
        if found.kind.on_device and size == found.size:
            self.block(found).send(self.device)

    @_api
    def cuda_symbol(self, symbol: int) -> None:
        found = self._memory.find(symbol, "the symbol is")
        if not (found.name and found.kind.for_kernels):
            hint = "Write the name of a __constant__ or __device__ variable, with no & or quotes."
            raise Refusal(Status.cudaErrorInvalidSymbol, "this is no device variable", hint)

    # Streams and events

    @_api
    def cudaDeviceSynchronize(self) -> None:
        self.wait()

    def cudaDeviceReset(self) -> int:
        self.wait()
        for allocation in [each for each in self.blocks if not each.name]:
            self._memory.discard(self.blocks.pop(allocation).allocation, self._process.span)
        self._streams, self._events = set(_BUILT_IN_STREAMS), {}
        self.failure = self._sticky = self._last = Status.cudaSuccess
        return 0

    def require_stream(self, stream: int) -> None:
        if stream not in self._streams:
            message = "this stream was never created, or has been destroyed"
            raise Refusal(Status.cudaErrorInvalidResourceHandle, message)

    def _require_event(self, event: int) -> None:
        if event not in self._events:
            message = "this event was never created, or has been destroyed"
            raise Refusal(Status.cudaErrorInvalidResourceHandle, message)

    @_api
    def cudaStreamCreate(self, pointer: int) -> None:
        self._streams.add(stream := next(self._handles))
        self._put(pointer, POINTER, stream)

    @_api
    def cudaStreamDestroy(self, stream: int) -> None:
        self.require_stream(-1 if stream in _BUILT_IN_STREAMS else stream)
        self._streams.remove(stream)

    @_api
    def cudaStreamSynchronize(self, stream: int) -> None:
        self.require_stream(stream)
        self.wait()

    @_api
    def cudaStreamWaitEvent(self, stream: int, event: int, flags: int) -> None:
        self.require_stream(stream)
        self._require_event(event)

    @_api
    def cudaEventCreate(self, pointer: int, flags: int) -> None:
        self._events[event := next(self._handles)] = None
        self._untimed |= {event} if flags & _NO_TIMING else set()
        self._put(pointer, POINTER, event)

    @_api
    def cudaEventDestroy(self, event: int) -> None:
        self._require_event(event)
        del self._events[event]

    @_api
    def cudaEventRecord(self, event: int, stream: int) -> None:
        self._require_event(event)
        self.require_stream(stream)
        self._events[event] = self._process.nanoseconds()

    @_api
    def cudaEventSynchronize(self, event: int) -> None:
        self._require_event(event)
        self.wait()

    @_api
    def cudaEventElapsedTime(self, milliseconds: int, start: int, stop: int) -> None:
        first, last = (None if n in self._untimed else self._events.get(n) for n in (start, stop))
        if first is None or last is None:
            message = "both events must be created with timing, and recorded"
            raise Refusal(Status.cudaErrorInvalidResourceHandle, message)
        self._put(milliseconds, Type.F32, (last - first) / 1e6)

    # The device

    @_api
    def cudaSetDevice(self, device: int) -> None:
        if device:
            message = f"there is no device {device}: the only one here is device 0"
            raise Refusal(Status.cudaErrorInvalidDevice, message)

    def cuda_device_name(self, name: int) -> None:
        words = f"{self.device.name}: {self.device.hardware().name}"
        self._memory.write(name, words.encode()[:255] + b"\0", "cudaGetDeviceProperties")

    def cuda_multiprocessors(self) -> int:
        is_gpu = self.device.kind is DeviceKind.GPU
        return _GPU_MULTIPROCESSORS if is_gpu else self.device.hardware().threads

    @_api
    def cuda_allow_shared(self, kernel: int, size: int) -> None:
        if size > SHARED_BYTES_ON_REQUEST:
            message = f"a block may have {SHARED_BYTES_ON_REQUEST:,} bytes of shared memory at most"
            raise Refusal(Status.cudaErrorInvalidValue, message)
        self.shared_limits[kernel] = size


_UNKNOWN = "unrecognized error code"


def _check_pitch(pitch: int, width: int) -> None:
    if pitch < width:
        message = f"a pitch of {pitch:,} bytes is less than the width, {width:,}"
        raise Refusal(Status.cudaErrorInvalidPitchValue, message)


def _check_direction(read: Allocation, written: Allocation, kind: int) -> None:
    if kind == len(_DIRECTIONS):
        return
    if not 0 <= kind < len(_DIRECTIONS):
        raise Refusal(Status.cudaErrorInvalidMemcpyDirection, f"{kind} is no cudaMemcpyKind")
    name, *sides = _DIRECTIONS[kind]
    for role, found, on_device in zip(
        ("source", "destination"), (read, written), sides, strict=True
    ):
        if found.kind.on_device != on_device and found.kind is not Kind.MANAGED:
            fitting = _DIRECTIONS[2 * read.kind.on_device + written.kind.on_device][0]
            raise ProgramError(
                f"the copy is {name}, but its {role} is on the {'host' if on_device else 'device'}",
                hint=f"It is {found}.\nThe destination comes first, and then the source. "
                f"For them in this order, write {fitting}.",
            )
