"""Background threads: for native compilers, and for the warm-up that precedes a first launch.

A native compiler cannot be interrupted, so it runs on a thread that the caller can abandon.
"""

from __future__ import annotations

import atexit
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from typing import Any, TypeVar

from playground.devices.protocol import IN_BROWSER

_T = TypeVar("_T")
# Each wait is this short because Windows delivers no interrupt to a blocked thread.
_POLL_SECONDS = 0.1

_Task = tuple[Callable[[], Any], Future[Any]]
# A driver compiles 10% faster on a thread that has compiled before, so one is kept.
_idle: deque[SimpleQueue[_Task]] = deque()
# A fork or an exit waits for the warm-up's current step. A child would inherit the locks that the
# step holds, and a driver may crash if Python ends under it.
_in_step = threading.RLock()
_may_step = threading.Event()
_may_step.set()
_LONGEST_EXIT = 10.0  # seconds to wait for a driver that hangs
atexit.register(_in_step.acquire, timeout=_LONGEST_EXIT)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)
    os.register_at_fork(
        before=_in_step.acquire, after_in_parent=_in_step.release, after_in_child=_in_step.release
    )


def warm_up(steps: Sequence[Callable[[], object]]) -> Future[None]:
    """Runs the steps in turn on a thread. A step may run beside the code that needs it."""

    def run() -> None:
        for step in steps:
            _may_step.wait()
            # Whoever needs what a step failed to prepare gets the same error, and reports it.
            with _in_step, suppress(Exception):
                step()

    return in_background(run)


@contextmanager
def warm_up_paused() -> Iterator[None]:
    """No further step starts meanwhile, since it would compete for the GIL and disturb timings."""
    _may_step.clear()
    try:
        yield
    finally:
        _may_step.set()


def in_background(work: Callable[[], _T]) -> Future[_T]:
    """Runs the work on a thread that does not hold up the end of the process."""
    if IN_BROWSER:
        return at_once(work)
    future: Future[_T] = Future()
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        name = "playground-compiler"
        threading.Thread(target=_serve, args=[inbox], name=name, daemon=True).start()
    inbox.put((work, future))
    return future


def at_once(work: Callable[[], _T]) -> Future[_T]:
    """Runs the work on this thread. Its error is raised here."""
    future: Future[_T] = Future()
    future.set_result(work())
    return future


def _serve(inbox: SimpleQueue[_Task]) -> None:
    while True:
        _run(*inbox.get())
        if _idle:
            return
        _idle.append(inbox)


def _run(work: Callable[[], _T], future: Future[_T]) -> None:
    try:
        future.set_result(work())
    except BaseException as error:
        future.set_exception(error)


def wait(future: Future[_T]) -> _T:
    while True:
        try:
            return future.result(timeout=_POLL_SECONDS)
        except TimeoutError:
            continue
