"""The default back end in CUDA's terms: one device, with its context, streams and events.

All work runs in the order in which it is issued, which is a valid order for any set of streams.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from playground.cuda.refusals import UnsupportedError, absence
from playground.devices import host_memory, registry
from playground.devices.protocol import Kind
from playground.runtime.layout import MAX_ELEMENTS
from playground.tensors.tensor import sync

__all__ = [
    "close",
    "current_context",
    "default_stream",
    "defer_cleanup",
    "detect",
    "event",
    "event_elapsed_time",
    "get_current_device",
    "gpus",
    "is_available",
    "list_devices",
    "profile_start",
    "profile_stop",
    "profiling",
    "select_device",
    "stream",
    "synchronize",
]

# Programs size their grids by it. WebGPU does not tell, and this many fill a large GPU.
_NOMINAL_MULTIPROCESSORS = 64


class Device(AbstractContextManager["Device"]):
    """Whichever back end `pg.use` has chosen. Attributes in capitals are CUDA's."""

    id = 0
    # Every table of GPUs lists 5.0, and programs know that it has no grid-wide synchronisation.
    compute_capability = COMPUTE_CAPABILITY = (5, 0)
    supports_float16 = True

    @property
    def name(self) -> bytes:
        return registry.hardware(registry.default_name()).name.encode()

    def _attributes(self) -> dict[str, int]:
        name = registry.default_name()
        limits, backend = registry.limits(name), registry.usable(name)
        units = _NOMINAL_MULTIPROCESSORS if backend.kind is Kind.GPU else backend.hardware().threads
        return {
            "MAX_THREADS_PER_BLOCK": limits.threads,
            **{f"MAX_BLOCK_DIM_{axis}": n for axis, n in zip("XYZ", limits.block, strict=True)},
            # A grid may be of any shape here; these are the bounds that also hold on CUDA.
            "MAX_GRID_DIM_X": MAX_ELEMENTS,
            "MAX_GRID_DIM_Y": 65_535,
            "MAX_GRID_DIM_Z": 65_535,
            "MAX_SHARED_MEMORY_PER_BLOCK": limits.shared_bytes,
            "WARP_SIZE": 32,
            "MULTIPROCESSOR_COUNT": units,
            "MAX_THREADS_PER_MULTI_PROCESSOR": limits.threads,
            "MAX_THREADS_PER_MULTIPROCESSOR": limits.threads,
            "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR": limits.shared_bytes,
            "COMPUTE_CAPABILITY_MAJOR": self.compute_capability[0],
            "COMPUTE_CAPABILITY_MINOR": self.compute_capability[1],
            "CAN_MAP_HOST_MEMORY": 1,
            "MANAGED_MEMORY": 1,
            "ASYNC_ENGINE_COUNT": 0,
            "CONCURRENT_KERNELS": 0,
            "COOPERATIVE_LAUNCH": 0,
            "MULTI_GPU_BOARD": 0,
        }

    def __getattr__(self, name: str) -> int:
        known = self._attributes() if name.isupper() else {}
        if name not in known:
            raise AttributeError(absence("device", name, known))
        return known[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._attributes()]

    def reset(self) -> None:
        sync()

    def __exit__(self, *_: object) -> None:
        return None

    def __repr__(self) -> str:
        return f"<device 0: {self.name.decode()}, on the {registry.default_name()} back end>"


_DEVICE = Device()


class _Devices(tuple[Device]):
    current = _DEVICE

    @property
    def lst(self) -> list[Device]:
        return list(self)

    def __getitem__(self, key: Any) -> Any:
        try:
            return super().__getitem__(key)
        except IndexError:
            raise IndexError(
                f"there is no device {key}: pg.cuda has only device 0, which pg.use chooses"
            ) from None


gpus = _Devices([_DEVICE])


class MemoryInfo(NamedTuple):
    free: int
    total: int


class Context:
    device = _DEVICE
    deallocations: ClassVar[list[object]] = []  # always empty: memory is freed at once

    def get_memory_info(self) -> MemoryInfo:
        """In bytes. It is known only where device arrays lie in the host's memory."""
        name = registry.default_name()
        if registry.kind(name) is Kind.GPU:
            raise UnsupportedError(
                "get_memory_info is not available: WebGPU does not tell how much memory a GPU has",
                hint=f"One array may hold up to {registry.limits(name).array_bytes:,} bytes here.",
            )
        return MemoryInfo(host_memory.spare_bytes(), host_memory.memory_limit())

    def synchronize(self) -> None:
        sync()

    reset = synchronize

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(absence("context", name, dir(self)))


_CONTEXT = Context()


def is_available() -> bool:
    """Whether kernels can run, as they can on any machine whose default back end works.

    >>> cuda.is_available()
    True
    """
    return not registry.unavailable(registry.default_name())


def detect() -> bool:
    """Prints what kernels run on, and tells whether they can.

    >>> cuda.detect()
    Found 1 device: ...
    True
    """
    name = registry.default_name()
    if reason := registry.unavailable(name):
        print(f"Found no device: the {name} back end is not available: {reason}")
        return False
    print(f"Found 1 device: {_DEVICE.name.decode()}, on Kernel Playground's {name} back end")
    print(f"  Threads in a block: up to {_DEVICE.MAX_THREADS_PER_BLOCK:,}")
    print(f"  Shared memory of a block: up to {_DEVICE.MAX_SHARED_MEMORY_PER_BLOCK:,} bytes")
    return True


def get_current_device() -> Device:
    """The device of the default back end, with its real name and limits.

    >>> cuda.get_current_device().WARP_SIZE
    32
    """
    return _DEVICE


def list_devices() -> tuple[Device]:
    """The devices. There is always one, that of the default back end.

    >>> len(cuda.list_devices())
    1
    """
    return gpus


def select_device(device_id: int) -> Any:
    """Gives device 0, the only one. `pg.use` chooses what it is.

    >>> cuda.select_device(0).id
    0
    """
    return gpus[device_id]


def current_context(devnum: int | None = None) -> Context:
    """The context of device 0, which has `get_memory_info`, `synchronize` and `reset`.

    >>> cuda.current_context().synchronize()
    """
    select_device(devnum or 0)
    return _CONTEXT


def close() -> None:
    """Waits for the device. Its arrays stay valid.

    >>> on_device = cuda.to_device([1, 2])
    >>> cuda.close()
    >>> print(on_device)
    [1 2]
    """
    synchronize()


@contextmanager
def defer_cleanup() -> Iterator[None]:
    """Does nothing: dropping an array never waits for the device.

    >>> with cuda.defer_cleanup():
    ...     cuda.synchronize()
    """
    yield


@contextmanager
def profiling() -> Iterator[None]:
    """Does nothing, as on CUDA with no profiler attached. `pg.compare` times kernels.

    >>> with cuda.profiling():
    ...     cuda.synchronize()
    """
    yield


def profile_start() -> None:
    """Does nothing, as on CUDA with no profiler attached.

    >>> cuda.profile_start()
    >>> cuda.profile_stop()
    """


profile_stop = profile_start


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
        """Does nothing: `record` has already waited for all earlier work."""

    def wait(self, stream: object = 0) -> None:
        """Does nothing: later work always runs after the recorded work."""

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
