"""Decides when dispatches are submitted and waited for, and gives each its uniforms."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from time import perf_counter
from typing import Any, NamedTuple

from playground.devices.wgsl.driver import Driver, Pipeline

# Work that was interrupted has this many seconds to end, before the device counts as busy.
_GRACE = 3.0
# The device idles for some microseconds between submissions, so launches that follow each other
# within this many seconds are gathered.
_BURST_GAP = 1e-3
_MAX_BATCH = 128
_RING_BYTES = 64 << 10
_SLOT = 256  # WebGPU allows every dynamic offset that is a multiple of this


class Dispatch(NamedTuple):
    pipeline: Pipeline
    bind_group: Any
    workgroups: Sequence[int]
    uniforms: bytes | None = None  # for a group whose first binding is the queue's ring


class Queue:
    """Every dispatch of a submission sees only the last write to a buffer. So each set of uniforms
    gets a slot of its own in one ring, and a new value does not end the submission."""

    def __init__(self, driver: Driver, batch_work: float) -> None:
        """A batch is submitted at the latest when it holds `batch_work`."""
        self._driver, self._most_work = driver, batch_work
        self._interrupted_at: float | None = None
        self.long_work = False  # what was submitted may run for long
        self.ring = driver.create_buffer(_RING_BYTES, uniform=True)
        self._ring_bytes = bytearray(_RING_BYTES)
        self._slots: dict[bytes, int] = {}  # the offset of each set of uniforms in the ring
        self._written = self._used = 0  # bytes of the ring
        self._count, self._work = 0, 0.0  # of the dispatches that await their submission
        self._batch_size, self._last_launch = 1, 0.0

    def record(
        self, pipeline: Pipeline, group: Any, workgroups: Sequence[int], uniforms: bytes | None
    ) -> None:
        offset = None
        if uniforms is not None and (offset := self._slots.get(uniforms)) is None:
            if self._used + len(uniforms) > _RING_BYTES:
                self._restart_ring()
            offset, end = self._used, self._used + len(uniforms)
            self._ring_bytes[offset:end] = uniforms
            self._used = -(-end // _SLOT) * _SLOT
            self._slots[uniforms] = offset
        self._driver.dispatch(pipeline, group, offset, workgroups)

    def reserve(self, dispatches: Sequence[Dispatch]) -> None:
        """Recording these next will cause no submission."""
        needed = sum(len(each.uniforms) + _SLOT for each in dispatches if each.uniforms)
        if self._used + needed > _RING_BYTES:
            self._restart_ring()

    def _restart_ring(self) -> None:
        self.settle()
        self._slots.clear()
        self._written = self._used = 0

    def launch(
        self,
        pipeline: Pipeline,
        group: Any,
        workgroups: Sequence[int],
        uniforms: bytes,
        work: float,
    ) -> None:
        """A lone launch starts at once. Those of a burst share ever larger submissions."""
        if self.long_work:
            self.settle()
        self.record(pipeline, group, workgroups, uniforms)
        self._count, self._work, now = self._count + 1, self._work + work, perf_counter()
        if now - self._last_launch > _BURST_GAP:
            self._batch_size = 1
        if self._count >= self._batch_size or self._work > self._most_work:
            self.settle()
            self._batch_size = min(_MAX_BATCH, 2 * self._batch_size + 1)
            now = perf_counter()
        self._last_launch = now

    def settle(self, *, leaves_long_work: bool = False, submits: bool = True) -> None:
        """Comes before every other use of the driver's queue.

        It submits the recorded dispatches, and waits for long work: a submission behind that
        blocks too, and unlike a wait it cannot be interrupted. A caller that is about to read can
        leave the submission to that.
        """
        if self._interrupted_at is not None and (reason := self.why_busy()):
            print(f"Waiting, because {reason}. Interrupt to stop waiting.", file=sys.stderr)
        waits, self.long_work = self.long_work, self.long_work or leaves_long_work
        if (start := self._written) < self._used:
            self._driver.write(self.ring, start, bytes(self._ring_bytes[start : self._used]))
            self._written = self._used
        self._count, self._work = 0, 0.0
        if submits or waits:
            self._driver.submit()
        if waits:
            self.wait()

    def wait(self) -> None:
        """Until the device has done all that was submitted."""
        self._driver.wait()
        self.long_work, self._interrupted_at = False, None

    def drain(self, *, waits: bool) -> None:
        """Ends a burst, and may wait until the device has done all that it was given."""
        self._batch_size = 1
        if waits:
            self.settle()
            self._driver.submit(writes_too=True)
            self.wait()

    def why_busy(self) -> str | None:
        """Whether work goes on that nobody waits for any more. It may take a moment to say."""
        if (since := self._interrupted_at) is None:
            return None
        if self._driver.wait(max(since + _GRACE, perf_counter() + 0.05)):
            self._interrupted_at = None
            return None
        seconds = perf_counter() - since
        return f"the GPU is still busy with a launch that was interrupted {seconds:.0f} s ago"

    def note_interrupt(self) -> None:
        self._interrupted_at, self.long_work = perf_counter(), True
