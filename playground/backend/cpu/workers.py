"""Threads that run compiled code, which releases the GIL, and that an interrupt can leave."""

from __future__ import annotations

import os
import queue
import threading
from collections.abc import Callable, Sequence
from functools import partial

from playground.backend.background import PATIENCE


class Workers:
    """Lighter than an executor, whose futures cost as much as a small kernel."""

    def __init__(self) -> None:
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._tasks: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._count = 0

    def _serve(self) -> None:
        while True:
            self._tasks.get()()

    def run(
        self,
        function: Callable[[int], None],
        frames: Sequence[int],
        stop: Callable[[], None],
        *,
        join_in: bool,
    ) -> None:
        """Calls the function once for each frame. `stop` makes every call return soon.

        With `join_in` the caller runs one itself, and cannot be interrupted meanwhile.
        """
        others = frames[1:] if join_in else frames
        while self._count < len(others):
            threading.Thread(target=self._serve, name="playground-worker", daemon=True).start()
            self._count += 1
        # Whoever takes a frame's lock first decides: a worker runs it, the caller cancels it.
        locks = [threading.RLock() for _ in others]
        finished: queue.SimpleQueue[None] = queue.SimpleQueue()

        def task(frame: int, lock: threading.RLock) -> None:
            if lock.acquire(blocking=False):
                try:
                    function(frame)
                finally:
                    finished.put(None)
                    lock.release()

        try:
            for frame, lock in zip(others, locks, strict=True):
                self._tasks.put(partial(task, frame, lock))
            if join_in:
                function(frames[0])
            else:
                _wait_for_one(finished)
            # One call has found no tile left, so workers that have yet to start are not needed.
            while locks:
                if locks[-1].acquire(timeout=PATIENCE):
                    locks.pop()
        except BaseException:
            # The caller owns the memory that running workers write to, so it must outlast them.
            stop()
            _drain(locks)
            raise


def _wait_for_one(finished: queue.SimpleQueue[None]) -> None:
    while True:
        try:
            return finished.get(timeout=PATIENCE)
        except queue.Empty:
            continue


def _drain(locks: list[threading.RLock]) -> None:
    while locks:
        try:
            locks[-1].acquire()  # re-entrant, as an interrupt may follow an earlier acquire
            locks.pop()
        except KeyboardInterrupt:
            continue
