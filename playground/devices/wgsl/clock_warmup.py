"""Brings an idle GPU back to its full clock, so that a kernel's time does not depend on a pause.

Two seconds after its last work an H200 runs at a sixth of its clock, and brief kernels never raise
it again. Half a second of unbroken work does, even that of one thread.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from time import perf_counter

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
