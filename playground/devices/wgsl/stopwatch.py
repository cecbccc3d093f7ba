"""Times dispatches by the device's own clock, for as long as what it says can be true."""

from __future__ import annotations

from collections.abc import Sequence
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from playground.devices.wgsl.memory import Memory
from playground.devices.wgsl.queue import Queue

_DRIFT = 1.1  # between the device's clock and the host's, at most


class Dispatch(NamedTuple):
    pipeline: Any
    bind_group: Any
    workgroups: Sequence[int]


class Stopwatch:
    """Metal is reported to give zeros, or the times of an earlier pass (wgpu issue 9414)."""

    def __init__(self, device: Any, queue: Queue, memory: Memory, tick: float | None) -> None:
        """`tick` is the seconds that the device's clock counts as one, if it has a clock."""
        self._queue, self._memory, self._tick = queue, memory, tick or 0.0
        self._last_ticks = np.zeros(2, np.uint64)
        self.distrusted = False  # its clock gave an impossible time, so the host's is used
        if tick:
            self._queries = device.create_query_set(type="timestamp", count=2)
            self._times = device.create_buffer(size=16, usage="QUERY_RESOLVE|COPY_SRC")

    @property
    def uses_timestamps(self) -> bool:
        return bool(self._tick) and not self.distrusted

    def time(
        self, dispatches: Sequence[Dispatch], *, after: Sequence[Dispatch] = ()
    ) -> tuple[float, float]:
        """Their seconds by the best clock, and those that the host waited.

        The device's clock starts when the dispatches that they come `after` have ended.
        """
        self._queue.settle()
        batch = self._queue.batch
        for dispatch in after:
            batch.add(*dispatch)
        if self.uses_timestamps:
            batch.start_clock(self._queries)
        for dispatch in dispatches:
            batch.add(*dispatch)
        start = perf_counter()
        self._queue.settle(leaves_long_work=True)
        self._queue.wait()
        waited = perf_counter() - start
        return (self._read(waited) if self.uses_timestamps else waited), waited

    def _read(self, waited: float) -> float:
        # Only after the wait: resolved in the submission that takes them, Metal's are mostly wrong.
        self._queue.batch.resolve(self._queries, self._times)
        self._queue.batch.submit()
        ticks = np.zeros(2, np.uint64)
        self._memory.read(self._times, ticks.view(np.uint8))
        start, end = ticks.tolist()
        seconds = (end - start) * self._tick
        fresh, self._last_ticks = ticks.all() and (ticks != self._last_ticks).all(), ticks
        self.distrusted = not (fresh and 0 < seconds <= _DRIFT * waited)
        return waited if self.distrusted else seconds
