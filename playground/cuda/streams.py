"""Streams and events. All work runs in the order it is issued, which every stream allows."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from playground.tensors.tensor import sync

if TYPE_CHECKING:
    import asyncio


def synchronize() -> None:
    """Waits for all work on the device, and raises the first error of any launch.

    >>> doubled = 2 * cuda.to_device([1, 2])
    >>> cuda.synchronize()
    """
    sync()


class Stream:
    def __init__(self, name: str = "CUDA stream") -> None:
        self._name = name

    def synchronize(self) -> None:
        sync()

    @contextmanager
    def auto_synchronize(self) -> Iterator[Stream]:
        yield self
        sync()

    def query(self) -> bool:
        """Waits, so the work is always done."""
        sync()
        return True

    def add_callback(self, callback: Callable[[Stream, int, Any], object], arg: Any = None) -> None:
        """Waits, and then calls `callback(stream, 0, arg)`. The 0 is the status of success."""
        sync()
        callback(self, 0, arg)

    def async_done(self) -> asyncio.Future[Stream]:
        import asyncio

        future = asyncio.get_running_loop().create_future()
        sync()
        future.set_result(self)
        return future

    def __repr__(self) -> str:
        return f"<{self._name}>"


_DEFAULT = Stream("default CUDA stream")


def stream() -> Stream:
    """A new stream. All streams share one queue, so their work never overlaps.

    >>> stream = cuda.stream()
    >>> on_device = cuda.to_device([1, 2], stream=stream)
    >>> stream.synchronize()
    """
    return Stream()


def default_stream() -> Stream:
    """The stream of work that names none.

    >>> cuda.default_stream()
    <default CUDA stream>
    """
    return _DEFAULT


class Event:
    def __init__(self, timing: bool = True) -> None:
        self._timing = timing
        self._seconds: float | None = None

    def record(self, stream: object = 0) -> None:
        """Waits for all earlier work, and then reads the host's clock."""
        sync()
        self._seconds = time.perf_counter()

    def synchronize(self) -> None:
        """The work before the record has ended already."""

    def wait(self, stream: object = 0) -> None:
        """Later work follows the record already."""

    def query(self) -> bool:
        return True

    def elapsed_time(self, evtend: Event) -> float:
        return event_elapsed_time(self, evtend)


def event(timing: bool = True) -> Event:
    """A new event, whose `record()` notes the time once all earlier work has ended.

    >>> start, end = cuda.event(), cuda.event()
    >>> start.record(); end.record()
    >>> start.elapsed_time(end) >= 0
    True
    """
    return Event(timing)


def event_elapsed_time(evtstart: Event, evtend: Event) -> float:
    """The milliseconds from one event's record to the other's.

    >>> start, end = cuda.event(), cuda.event()
    >>> start.record(); end.record()
    >>> cuda.event_elapsed_time(start, end) >= 0
    True
    """
    start = _seconds(evtstart, "first")
    return 1000 * (_seconds(evtend, "second") - start)


def _seconds(given: Event, which: str) -> float:
    if not isinstance(given, Event):
        raise TypeError(f"the {which} event is a {type(given).__name__}, not a cuda.event()")
    if not given._timing:
        raise ValueError(f"the {which} event has no time, as it was made with timing=False")
    if given._seconds is None:
        raise ValueError(f"the {which} event has no time yet: call its record() first")
    return given._seconds
