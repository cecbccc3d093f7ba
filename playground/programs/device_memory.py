"""The allocations that kernels can use: where their bytes are, and which of them have values.

The cpu and sim back ends work on an allocation's own bytes. A GPU has a copy, which stays there
between launches, and is fetched when the host needs it.
"""

from __future__ import annotations

from collections.abc import Hashable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from playground.compiler.diagnostics import KernelError, LaunchError, Span
from playground.devices.protocol import Device, Kind as DeviceKind
from playground.programs.memory import Allocation, Bytes, Kind, line_of
from playground.programs.process import Process
from playground.runtime.device_array import DeviceArray, OnDevice

_MOST_RANGES = 256  # of written bytes; beyond that, all count as written


class Block:
    def __init__(self, process: Process, allocation: Allocation) -> None:
        self._process, self.allocation = process, allocation
        self._gpu: Device | None = None
        self._buffer: Any = None  # on the GPU, while that has the present bytes
        self._is_stale = False  # the allocation's own bytes are older than the GPU's
        self.version = 0  # it changes when the bytes may have
        # The parts that have values, in order, or None if all may have.
        self.written: list[range] | None = [] if allocation.kind is Kind.DEVICE else None
        self.last_copy: Span | None = None  # that wrote to it
        self.item_size = 0  # of the elements, as the last kernel saw them
        self.unfinished: list[tuple[range, Span, bool]] = []  # each with whether it is a kernel

    def fetched(self) -> Bytes:
        if self._is_stale and self._gpu:
            self._gpu.download(self._buffer, self.allocation.data)
            self._is_stale = False
        return self.allocation.data

    def for_writing(self, offset: int, size: int) -> Bytes:
        """Bytes that the caller will replace."""
        self._is_stale &= size < self.allocation.size
        data, self._buffer = self.fetched(), None
        self.version += 1
        if self.written is not None:
            self.written = _joined([*self.written, range(offset, offset + size)])
            if self.written == [range(self.allocation.size)] or len(self.written) > _MOST_RANGES:
                self.written = None
        return data[offset : offset + size]

    def send(self, device: Device) -> None:
        """Uploads it now, so that the time is that of the program's copy and not of its launch."""
        if device.kind is DeviceKind.GPU:
            with suppress(LaunchError):  # a launch that needs it will fall back, or say why not
                self.buffer(device, self.allocation.data.dtype, written=False)

    def buffer(self, device: Device, dtype: np.dtype[Any], written: bool) -> Any:
        if device.kind is not DeviceKind.GPU:
            data = self.fetched()
            buffer = data[: len(data) // dtype.itemsize * dtype.itemsize].view(dtype)
            self._buffer = None if written else self._buffer
        else:
            if self._buffer is None:
                name = self.allocation.name or "an array"
                self._gpu, self._buffer = device, device.upload(self.allocation.data, name)
            buffer = self._buffer
            self._is_stale |= written
        if written:
            self.version, self.written = self.version + 1, None
        self.watch()
        return buffer

    def watch(self) -> None:
        """Makes the host's next access come here first."""
        if not self.allocation.kind.on_device:
            self._process.memory.set_trap(self.allocation, self._touched)

    def _touched(self, offset: int, size: int) -> None:
        self.for_writing(0, 0)  # no later access comes here, and one may write
        for part, span, is_kernel in self.unfinished:
            if offset < part.stop and part.start < offset + size:
                work = f"{'kernel' if is_kernel else 'copy'} of {line_of(span)}"
                error = KernelError(
                    f"the host uses memory that the {work} may still be writing",
                    hint=f"It is {self.allocation}. That work has ended here, but a GPU would run "
                    "it\nbeside the host. Call cudaDeviceSynchronize() first.",
                )
                # Which part of the memory a kernel writes is not known.
                self._process.report("warning" if is_kernel else "error", error)
                return


def _joined(ranges: list[range]) -> list[range]:
    joined: list[range] = []
    for each in sorted(filter(None, ranges), key=lambda each: each.start):
        if joined and each.start <= joined[-1].stop:
            each = range(joined[-1].start, max(joined.pop().stop, each.stop))
        joined.append(each)
    return joined


class View(OnDevice):
    """A block as a flat array, which a launch can take."""

    __slots__ = ("_device", "_dtype", "block")

    def __init__(self, block: Block, dtype: np.dtype[Any], device: Device) -> None:
        self.block, self._dtype, self._device = block, dtype, device

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.block.allocation.size // self._dtype.itemsize,)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def backend(self) -> Device:
        return self._device

    @property
    def signature(self) -> Hashable:
        return self._dtype, self.shape, self._device

    @property
    def movable(self) -> bool:
        return True

    @property
    def memory(self) -> object:
        return self.block

    @property
    def contents(self) -> Hashable:
        """The same for two views only if they have the same elements."""
        return self.block.allocation.start, self.block.version, self._dtype

    @property
    def nbytes(self) -> int:
        return self.block.allocation.size

    def is_same(self, other: Any) -> bool:
        return self.overlaps(other) and other.dtype == self._dtype

    def overlaps(self, other: Any) -> bool:
        return isinstance(other, View) and other.block is self.block

    def ready_buffer(self, written: bool) -> Any:
        return self.block.buffer(self._device, self._dtype, written)

    def for_reading(self, backend: Device, written: bool = False) -> DeviceArray:
        buffer = self.block.buffer(backend, self._dtype, written)
        return DeviceArray(backend, buffer, self.shape, self._dtype)

    def for_writing(self, backend: Device) -> DeviceArray:
        return self.for_reading(backend, written=True)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        data = self.block.fetched()[: self.size * self._dtype.itemsize].view(self._dtype)
        return np.array(data, dtype, copy=copy)
