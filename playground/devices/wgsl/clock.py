"""The device's clock: timing dispatches by it, and raising it after a pause."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from time import perf_counter

from playground.devices.wgsl.driver import Driver
from playground.devices.wgsl.queue import Dispatch, Queue

_DRIFT = 1.1  # between the device's clock and the host's, at most


class Stopwatch:
    """Metal is reported to give zeros, or the times of an earlier pass (wgpu issue 9414)."""

    def __init__(self, driver: Driver, queue: Queue) -> None:
        self._driver, self._queue = driver, queue
        self._last_ticks = 0, 0
        self.rounded = False  # a kernel was shorter than the step to which the driver rounds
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
        start = self._driver.now()
        queue.settle(leaves_long_work=True)
        queue.wait()
        waited = self._driver.now() - start
        return (self._read(waited) if self.uses_timestamps else waited), waited

    def _read(self, waited: float) -> float:
        start, end = ticks = self._driver.read_clock()
        seconds = (end - start) * (self._driver.tick or 0.0)
        if (step := self._driver.clock_step) and not seconds:
            seconds, self.rounded = step, True
        fresh = all(new and new != old for new, old in zip(ticks, self._last_ticks, strict=True))
        self._last_ticks = ticks
        self.distrusted = not (fresh and 0 < seconds <= _DRIFT * waited + step)
        return waited if self.distrusted else seconds


# About a millisecond of steps that each wait for the last, so its time is the clock's alone.
SPIN = """
@group(0) @binding(0) var<storage, read_write> number: u32;
@compute @workgroup_size(1)
fn main() {
    var value = number;
    for (var trip = 0; trip < 50000; trip++) {
        for (var step = 0; step < 8; step++) { value = value * value + 1u; }
    }
    number = value;
}
"""
_NEAR_ENOUGH = 1.1  # times the quickest spin
_PATIENCE = 0.7  # seconds. The clock rises in steps, so a spin that is no quicker proves nothing
_STAYS_AWAKE, _EXCUSED_FOR = 0.25, 20.0  # seconds


class Waker:
    """Brings an idle GPU back to its full clock, so that a time does not depend on a pause.

    Two seconds after its last work an H200 runs at a sixth of its clock, and brief kernels never
    raise it again. Half a second of unbroken work does, even that of one thread.
    """

    def __init__(self, spin: Callable[[], float]) -> None:
        """`spin` does a fixed amount of work, and gives its seconds."""
        self._spin = spin
        self._quickest: float | None = None  # of all spins, once a waking has ended
        self._excused, self._excused_until = 0.0, -math.inf
        self._seen_awake = -math.inf

    def is_downclocked(self) -> bool:
        if perf_counter() - self._seen_awake < _STAYS_AWAKE:
            return False
        return self._quickest is None or not self._is_quick(self._spin())

    def wake(self) -> None:
        if not self.is_downclocked():
            return
        deadline, best = perf_counter() + _PATIENCE, math.inf
        while perf_counter() < deadline:
            if self._is_quick(seconds := self._spin()):
                return
            best = min(best, seconds)
        # That is as quick as it gets for now: it may be hot, on a battery, or shared.
        self._quickest = best if self._quickest is None else self._quickest
        self._seen_awake = perf_counter()
        self._excused, self._excused_until = best, self._seen_awake + _EXCUSED_FOR

    def _is_quick(self, seconds: float) -> bool:
        if self._quickest is None:
            return False
        excused = perf_counter() < self._excused_until
        if seconds > _NEAR_ENOUGH * (self._excused if excused else self._quickest):
            return False
        self._quickest, self._excused = min(self._quickest, seconds), min(self._excused, seconds)
        self._seen_awake = perf_counter()
        return True
