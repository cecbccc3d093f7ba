"""Device buffers, and the pool that they return to."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

from playground.compiler.diagnostics import DeviceError
from playground.devices import host_memory
from playground.devices.wgsl.driver import Driver

# The pool holds this much, or as much as is in use: a loop then makes no new buffers.
_POOL_BYTES, _POOL_BUFFERS = 256 << 20, 64


def padded(size: int) -> int:
    """To whole `vec4`s, and never to nothing: a binding of size 0 aborts the process."""
    return max(16, -(-size // 16) * 16)


class Buffer:
    """Owns device memory, which goes back to its pool when this is dropped."""

    __slots__ = ("__weakref__", "_driver", "_pool", "_raw", "serial", "size")

    def __init__(
        self, driver: Driver, raw: Any, size: int, serial: int = -1, pool: Pool | None = None
    ) -> None:
        self._driver, self._raw, self.size, self.serial, self._pool = (
            driver,
            raw,
            size,
            serial,
            pool,
        )

    def on(self, driver: Driver) -> Any:
        """The driver's buffer, for use on the device that is open."""
        if driver is not self._driver:
            raise DeviceError(
                "this tensor's values were lost when the GPU was reset",
                hint="Run the code that made it again. Whatever was not on the GPU is whole.",
            )
        return self._raw

    def __del__(self) -> None:
        if pool := getattr(self, "_pool", None):  # an interrupt may have cut `__init__` short
            pool.take_back(self.serial, self.size)


class Pool:
    """Buffers are dropped, never destroyed: work that uses a destroyed one aborts the process.

    A finaliser may change the pool between any two statements here.
    """

    _serials = itertools.count()  # no buffer of a lost device shares one with a new buffer

    def __init__(self, driver: Driver, on_release: Callable[[], None]) -> None:
        self._driver, self._on_release = driver, on_release
        # By serial. Held here, one is not finalised along with a cycle that its `Buffer` is in.
        self._raws: dict[int, Any] = {}
        self._free: dict[int, int] = {}  # the sizes of those that are not in use, oldest first
        self._most_bytes = host_memory.budget(1 / 16, _POOL_BYTES)
        self.bytes_in_use = self.bytes_pooled = 0

    def allocate(self, size: int) -> Buffer:
        size = padded(size)
        if (serial := self._reuse(size)) is None:
            serial = next(self._serials)
            self._raws[serial] = self._driver.create_buffer(size)
        self.bytes_in_use += size
        return Buffer(self._driver, self._raws[serial], size, serial, self)

    def _reuse(self, size: int) -> int | None:
        # The lowest serial first: repeated launches then get the same buffers and bind groups.
        for serial in sorted([n for n, length in self._free.copy().items() if length == size]):
            if self._claim(serial):
                return serial
        return None

    def _claim(self, serial: int) -> bool:
        size = self._free.pop(serial, 0)
        self.bytes_pooled -= size
        return size > 0

    def take_back(self, serial: int, size: int) -> None:
        self.bytes_in_use -= size
        self.bytes_pooled += size
        self._free[serial] = size
        self._trim(_POOL_BUFFERS, max(self._most_bytes, self.bytes_in_use))

    def empty(self) -> None:
        self._trim(0, 0)

    def _trim(self, count: int, size: int) -> None:
        while (len(self._free) > count or self.bytes_pooled > size) and (serials := [*self._free]):
            if self._claim(serials[0]):
                del self._raws[serials[0]]
                self._on_release()
