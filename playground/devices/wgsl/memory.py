"""Device buffers, and transfers through kept staging buffers."""

from __future__ import annotations

import itertools
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics.errors import DeviceError
from playground.devices import host_memory
from playground.devices.wgsl.queue import Queue

_CHUNK = 32 << 20  # the most that one staging buffer holds
_SMALL = 256 << 10  # up to here, the queue's own upload is the quicker
# The pool holds this much, or as much as is in use: a loop then makes no new buffers.
_POOL_BYTES, _POOL_BUFFERS = 256 << 20, 64


class Buffer:
    """Owns device memory, which goes back to the pool when this is dropped."""

    def __init__(self, raw: Any, serial: int, device: Any) -> None:
        self._raw, self.serial, self._device = raw, serial, device

    def on(self, device: Any) -> Any:
        """wgpu's buffer, for use on the device that is open."""
        if device is not self._device:
            raise DeviceError(
                "this tensor's values were lost when the GPU was reset",
                hint="Run the code that made it again. NumPy arrays and tensors on cpu are whole.",
            )
        return self._raw


class _Entry(NamedTuple):
    serial: int
    size: int
    raw: Any


def is_out_of_memory(error: Exception) -> bool:
    return "OutOfMemory" in type(error).__name__ or "not enough memory" in str(error).lower()


class Memory:
    _serials = itertools.count()  # no buffer of a lost device shares one with a new buffer

    def __init__(self, device: Any, queue: Queue, on_release: Callable[[], None]) -> None:
        self._device, self._queue, self._on_release = device, queue, on_release
        self._pool: deque[_Entry] = deque()
        self._staging: dict[str, Any] = {}
        self._pool_bytes = host_memory.budget(1 / 16, _POOL_BYTES)
        self.bytes_in_use = 0

    @property
    def bytes_pooled(self) -> int:
        return sum(entry.size for entry in self._pool.copy())

    def allocate(self, size: int) -> Buffer:
        """Padded to whole `vec4`s, and never empty: a binding of size 0 aborts the process."""
        size = max(16, -(-size // 16) * 16)
        entry = self._reuse(size)
        if entry is None:
            raw = self._device.create_buffer(size=size, usage="STORAGE|COPY_SRC|COPY_DST")
            entry = _Entry(next(self._serials), size, raw)
        self.bytes_in_use += size
        buffer = Buffer(entry.raw, entry.serial, self._device)
        weakref.finalize(buffer, self._recycle, entry).atexit = False
        return buffer

    def _reuse(self, size: int) -> _Entry | None:
        # The lowest serial first: repeated launches then get the same buffers and bind groups.
        for entry in sorted(entry for entry in self._pool.copy() if entry.size == size):
            with suppress(ValueError):  # a finaliser may have evicted it meanwhile
                self._pool.remove(entry)
                return entry
        return None

    def _recycle(self, entry: _Entry) -> None:
        # Buffers are dropped, never destroyed: work that uses a destroyed one aborts the process.
        self.bytes_in_use -= entry.size
        pool, most = self._pool, max(self._pool_bytes, self.bytes_in_use)
        pool.append(entry)
        while len(pool) > _POOL_BUFFERS or self.bytes_pooled > most:
            pool.popleft()
            self._on_release()

    def empty_pool(self) -> None:
        self._pool.clear()
        self._on_release()

    def write(self, raw: Any, data: NDArray[np.uint8]) -> None:
        whole, self._queue.batch.has_uploads = len(data) // 4 * 4, True
        if whole < len(data):
            self._device.queue.write_buffer(raw, whole, data[whole:].tobytes().ljust(4, b"\0"))
        if 0 < whole <= _SMALL:
            self._device.queue.write_buffer(raw, 0, data[:whole])
            return
        for start in range(0, whole, _CHUNK):
            chunk = data[start : min(whole, start + _CHUNK)]
            staging = self._take_staging("MAP_WRITE|COPY_SRC", len(chunk))
            with self._queue.mapped(staging, len(chunk), writable=True) as memory:
                np.frombuffer(memory, np.uint8)[:] = chunk
            self._copy(staging, 0, raw, start, len(chunk))
            self._staging["MAP_WRITE|COPY_SRC"] = staging

    def read(self, raw: Any, into: NDArray[np.uint8]) -> None:
        for start in range(0, len(into), _CHUNK):
            chunk = into[start : start + _CHUNK]
            size = -(-len(chunk) // 4) * 4
            staging = self._take_staging("MAP_READ|COPY_DST", size)
            self._copy(raw, start, staging, 0, size)
            with self._queue.mapped(staging, size, writable=False) as memory:
                chunk[:] = np.frombuffer(memory, np.uint8, len(chunk))
            self._staging["MAP_READ|COPY_DST"] = staging

    def _take_staging(self, usage: str, size: int) -> Any:
        """It is put back only once unmapped, as submitting a mapped buffer aborts the process."""
        staging = self._staging.pop(usage, None)
        if staging is None or staging.size < size:
            staging = self._device.create_buffer(size=1 << (size - 1).bit_length(), usage=usage)
        return staging

    def _copy(self, source: Any, start: int, target: Any, offset: int, size: int) -> None:
        self._queue.batch.copy(source, start, target, offset, size)
        self._queue.batch.submit()
