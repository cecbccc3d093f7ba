"""Native compilers cannot be interrupted, so they run on threads that can be left behind."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

_T = TypeVar("_T")
# Waits are cut this short because Windows delivers no interrupt to a blocked thread.
PATIENCE = 0.1


def in_background(work: Callable[[], _T]) -> Future[_T]:
    """Runs the work on a thread that does not hold up the end of the process."""
    future: Future[_T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="playground-compiler", daemon=True).start()
    return future


def wait(future: Future[_T]) -> _T:
    while True:
        try:
            return future.result(timeout=PATIENCE)
        except TimeoutError:
            continue
