"""Every submission to a device and every wait for it, made so that its loss ends no process.

wgpu aborts if a submission or a blocking wait meets a lost device. Its plain poll only marks the
device as lost, after which making anything on it raises. So a wait here is a loop of polls, and
commands are finished, which raises, straight after a poll and before they are submitted.
"""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from playground.devices.wgsl import native

# A wait polls without a pause for this many seconds. It then sleeps for a small share of the time
# so far, which bounds the error of a time that is taken by the host's clock.
_SPIN, _SLEEP_SHARE, _LONGEST_SLEEP = 3e-4, 1 / 32, 5e-3
# Work that was interrupted has this many seconds to end, before the device counts as busy.
_GRACE = 3.0


class Queue:
    def __init__(self, device: Any) -> None:
        native.never_release(device)
        self._device = device
        self.batch = native.Batch(device)  # commands that await their submission
        self._interrupted_at: float | None = None
        self.long_work = False  # what was submitted may run for long

    def settle(self, *, leaves_long_work: bool = False) -> None:
        """Comes before every other use of the queue.

        It submits the recorded dispatches, and waits for long work: a submission behind that
        blocks too, and unlike a wait it cannot be interrupted.
        """
        if self._interrupted_at is not None and (reason := self.why_busy()):
            print(f"Waiting, because {reason}. Interrupt to stop waiting.", file=sys.stderr)
        waits, self.long_work = self.long_work, self.long_work or leaves_long_work
        self.batch.submit()
        if waits:
            self.wait()

    def wait(self) -> None:
        """Until the device has done all that was submitted."""
        self._poll_until(native.when_idle(self._device))
        self.long_work, self._interrupted_at = False, None

    @contextmanager
    def mapped(self, buffer: Any, size: int, *, writable: bool) -> Iterator[Any]:
        """The buffer's first bytes, once the work that uses them has ended."""
        status = native.start_mapping(buffer, size, writable)
        self._poll_until(status)
        with native.mapped_bytes(buffer, size, status) as memory:
            yield memory

    def is_lost(self) -> bool:
        try:
            native.raise_if_lost(self._device)
        except Exception as error:
            return native.is_wgpu_error(error)
        return False

    def why_busy(self) -> str | None:
        """Whether work goes on that nobody waits for any more. It may take a moment to say."""
        if (since := self._interrupted_at) is None:
            return None
        done = native.when_idle(self._device)
        if self._poll_until(done, max(since + _GRACE, time.perf_counter() + 0.05)):
            self._interrupted_at = None
            return None
        seconds = time.perf_counter() - since
        return f"the GPU is still busy with a launch that was interrupted {seconds:.0f} s ago"

    def note_interrupt(self) -> None:
        self._interrupted_at, self.long_work = time.perf_counter(), True

    def _poll_until(self, status: list[int], deadline: float = math.inf) -> bool:
        start = time.perf_counter()
        native.poll()
        while not status and (now := time.perf_counter()) < deadline:
            if now - start > _SPIN:
                native.raise_if_lost(self._device)
                time.sleep(min((now - start) * _SLEEP_SHARE, _LONGEST_SLEEP))
            native.poll()
        native.raise_if_lost(self._device)  # Direct3D reports the work of a lost device as done
        return bool(status)
