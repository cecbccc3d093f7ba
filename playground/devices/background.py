"""Native compilers cannot be interrupted, so they run on threads that can be left behind."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

_T = TypeVar("_T")
# Waits are cut this short because Windows delivers no interrupt to a blocked thread.
PATIENCE = 0.1

_Task = tuple[Callable[[], Any], Future[Any]]
# A driver compiles a tenth sooner on a thread that has compiled before, so one is kept.
_idle: deque[SimpleQueue[_Task]] = deque()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def in_background(work: Callable[[], _T]) -> Future[_T]:
    """Runs the work on a thread that does not hold up the end of the process."""
    future: Future[_T] = Future()
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(
            target=_serve, args=[inbox], name="playground-compiler", daemon=True
        ).start()
    inbox.put((work, future))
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
            return future.result(timeout=PATIENCE)
        except TimeoutError:
            continue
