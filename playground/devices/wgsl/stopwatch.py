"""Times dispatches by the device's own clock, for as long as what it says can be true."""

from __future__ import annotations

from collections.abc import Sequence
from time import perf_counter

from playground.devices.wgsl.driver import Driver
from playground.devices.wgsl.queue import Dispatch, Queue

_DRIFT = 1.1  # between the device's clock and the host's, at most


class Stopwatch:
    """Metal is reported to give zeros, or the times of an earlier pass (wgpu issue 9414)."""

    def __init__(self, driver: Driver, queue: Queue) -> None:
        self._driver, self._queue = driver, queue
        self._last_ticks = 0, 0
        self.distrusted = False  # its clock gave an impossible time, so the host's is used

    @property
    def uses_timestamps(self) -> bool:
        return bool(self._driver.tick) and not self.distrusted

    def time(
        self, dispatches: Sequence[Dispatch], *, after: Sequence[Dispatch] = ()
    ) -> tuple[float, float]:
        """Their seconds by the best clock, and those that the host waited.

        The device's clock starts when the dispatches that they come `after` have ended.
        """
        queue = self._queue
        queue.settle()
        queue.reserve([*after, *dispatches])
        for dispatch in after:
            queue.record(*dispatch)
        if self.uses_timestamps:
            self._driver.start_clock()
        for dispatch in dispatches:
            queue.record(*dispatch)
        start = perf_counter()
        queue.settle(leaves_long_work=True)
        queue.wait()
        waited = perf_counter() - start
        return (self._read(waited) if self.uses_timestamps else waited), waited

    def _read(self, waited: float) -> float:
        start, end = ticks = self._driver.read_clock()
        seconds = (end - start) * (self._driver.tick or 0.0)
        fresh = all(new and new != old for new, old in zip(ticks, self._last_ticks, strict=True))
        self._last_ticks = ticks
        self.distrusted = not (fresh and 0 < seconds <= _DRIFT * waited)
        return waited if self.distrusted else seconds
