"""A back end is a `Target`, which writes IR as text, and a `Device`, which runs that text."""

from __future__ import annotations

import abc
import enum
import sys
import time
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import KernelError, Listing, Span
from playground.compiler.ir import Launch, LaunchValue, Number, Triple, nodes as ir
from playground.compiler.passes.printing import Log

IN_BROWSER = sys.platform == "emscripten"  # Python itself is, with no threads and no Numba
# For hints: the back end that takes what a GPU cannot, and where the devices are described.
BROWSER_CLOCK_STEP = 1e-4  # the seconds to which a browser rounds the host's clock
FALLBACK = "sim" if IN_BROWSER else "cpu"
DOCTOR = "the site's start page" if IN_BROWSER else "`playground doctor`"
DEVICE_CLOCK, HOST_CLOCK = "device timestamps", "host clock"  # as `Device.clock` names them
# Something in the kernel that can fault.
Site = ir.Access | ir.Fault
# A launch's number for each of `Code.values`, already converted to that value's type.
Values = tuple[Number, ...]

# Measured on an H200: a quotient takes 13 times as long, a product with a sum 150, and `exp` 300.
_EMULATION_NOTE = (
    "This adapter has no float64, so it is done in software. The results are float64's, but its "
    "arithmetic takes 10 to 300 times as long as that of float32, which is what GPUs are built "
    "for. To use float32, convert the arrays with .astype(np.float32)."
)


class Kind(enum.Enum):
    """What a device is like. Code outside this package chooses by this, and never by name."""

    GPU = enum.auto()  # it has memory and a queue of its own, and suits many light threads
    CPU = enum.auto()  # it works in the host's memory, and suits few threads with long loops
    SIMULATOR = enum.auto()  # its times say nothing of real hardware


@dataclass(frozen=True)
class Hardware:
    name: str
    software: bool = False  # a CPU that imitates a GPU
    lanes: int = 0  # on `cpu`, the float32 values in a vector register
    threads: int = 1  # on `cpu`, those that share a launch


@dataclass(frozen=True)
class Limits:
    threads: int  # in a block
    block: Triple
    shared_bytes: int
    array_bytes: int | None = None  # None where the back end uses the host's memory as it lies
    portable: Limits | None = None  # what every device of this back end allows
    bindings: int | None = None  # the arrays, and one more for a kernel that can fault


SHORT_GRID = 65_535
CROWD = 1 << 20  # several times the threads that the largest GPU holds at once
HOST_LIMITS = Limits(threads=1024, block=(1024, 1024, 1024), shared_bytes=256 * 1024)


@dataclass(frozen=True)
class Variant:
    """A kernel with all that its launch proves applied. It alone decides the generated text."""

    kernel: ir.Kernel
    original: ir.Kernel  # as the front end made it, which is what the simulator runs
    log: Log | None  # the last array of a kernel that prints
    block: Triple | None  # None for a launch by element
    grid_rank: int  # the grid's later axes are one block long
    aligned: frozenset[ir.Array]  # shaped like the launch, and touched only at `index()`
    short_rows: bool  # the launch's last axis is too short to fill vector lanes well
    checked: bool
    strided: frozenset[ir.Array] = frozenset()  # read-only, and laid out as `layout_values` say
    tall_grid: bool = False  # it has over `SHORT_GRID` blocks along y or z
    crowded: bool = False  # it is by element, and has at least `CROWD` of them


@dataclass(frozen=True)
class Code:
    """Generated text, and how to call it. A back end adds what else it needs."""

    listing: Listing
    arrays: tuple[ir.Array, ...]  # the global ones that it binds, in order
    values: tuple[LaunchValue, ...]  # the numbers that it takes, in order
    sites: tuple[Site, ...]  # a fault names one by position, from 1
    shared_bytes: int
    span: Span
    emulates_float64: bool = field(default=False, kw_only=True)  # it computes that in software
    # The threads of a block, if a driver might skip one so large. It signs the fault record.
    large_block: int = field(default=0, kw_only=True)

    @property
    def has_fault_record(self) -> bool:
        return bool(self.sites or self.large_block)

    @property
    def notes(self) -> tuple[str, ...]:
        return (_EMULATION_NOTE,) * self.emulates_float64

    @cached_property
    def open_ended(self) -> bool:
        """Whether it has a loop with no bound known at launch, so that its work is a guess."""
        return any(getattr(v, "quantity", None) is ir.Quantity.LOOP_BUDGET for v in self.values)


@dataclass(frozen=True)
class Fault:
    """The first fault that a launch recorded."""

    site: Site
    thread: Triple  # `global_idx`; by element, the position in row-major order comes first
    index: tuple[int, ...]  # or, for an assert, the words of its message


@dataclass(frozen=True, eq=False)
class Job:
    """A launch that lacks only its buffers. It can run again, and with other scalar arguments."""

    code: Any  # the back end's own kind of `Code`
    program: Any
    packed: Any  # what `Device.pack` made of the launch
    values: Values  # those of the launch that it was made for
    work: float  # roughly the additions that all its threads perform
    explain: Callable[[Fault], KernelError]


Pass = Callable[[ir.Kernel], ir.Kernel]


class Target(NamedTuple):
    """Turns a variant into text: its passes in order, and then its writer. It needs no device."""

    passes: Callable[[Variant], Sequence[Pass]]
    write: Callable[[ir.Kernel, Variant], Code]

    def generate(self, variant: Variant) -> Code:
        kernel = variant.kernel
        for rewrite in self.passes(variant):
            kernel = rewrite(kernel)
        return self.write(kernel, variant)


class Device(abc.ABC):
    """Buffers and launches. The defaults suit a device that runs at once, in the host's memory.

    Arrays that cross this line are C-ordered, aligned and in the machine's byte order. A strided
    array crosses it as the whole stretch of memory that holds its elements. A buffer has no shape
    of its own: a launch or a download gives it one.
    """

    name: str  # as users write it in `.on(...)`
    kind: Kind
    summary: str  # for the help on `--on`
    is_optional = False  # most machines lack it, so nothing says so when it is left out

    def __init__(self) -> None:
        # For caches of its code, programs and jobs. It changes when they are no longer valid.
        self.key: Hashable = object()
        # Held from a launch until its results are read, so that its fault reaches its caller.
        self.turn: AbstractContextManager[object] = nullcontext()
        self.launches = 0  # that it has been given
        self.submissions = 0  # launches and uploads that it has queued, for `sync` to wait for

    def unavailable(self) -> str | None:
        """Why it cannot run here, or None if it can."""
        return None

    @abc.abstractmethod
    def hardware(self) -> Hardware: ...

    def describe(self) -> list[tuple[str, dict[str, str]]]:
        """Titled facts about the hardware, whether or not it is usable."""
        return []

    def limits(self) -> Limits:
        return HOST_LIMITS

    @abc.abstractmethod
    def target(self) -> Target:
        """It is there even if the device is unavailable."""

    @abc.abstractmethod
    def compile(self, code: Any) -> tuple[Any, bool]:
        """A program, and whether one with this text was already there."""

    def listings(self, program: Any) -> dict[str, Callable[[], Listing]]:
        """Further forms of a program, made on request."""
        return {}

    def allocate(self, count: int, dtype: np.dtype[Any]) -> Any:
        """A buffer for this many elements, whose values are undefined."""
        return np.empty(count, dtype)

    def upload(self, array: NDArray[Any], name: str, *, borrow: bool = False) -> Any:
        """A buffer with these bytes. With `borrow`, it may be the array's own memory."""
        if borrow:
            return array
        buffer = self.allocate(array.size, array.dtype).reshape(array.shape)
        buffer[...] = array
        return buffer

    def download(self, buffer: Any, into: NDArray[Any]) -> None:
        if buffer is not into:
            into[...] = buffer.reshape(into.shape)

    @abc.abstractmethod
    def pack(self, code: Any, launch: Launch, work: float) -> Any:
        """What `run` needs of a launch, beside buffers and values. `work` is that of one thread."""

    def launch(self, job: Job, buffers: Sequence[Any], values: Values) -> None:
        """Starts the job on buffers for `code.arrays`. Its fault is raised now or by `sync`."""
        self.launches += 1
        self.run(job, buffers, values)

    @abc.abstractmethod
    def run(self, job: Job, buffers: Sequence[Any], values: Values) -> None:
        """The device's own part of `launch`."""

    def measure(self, job: Job, buffers: Sequence[Any]) -> float:
        """Runs the job to its end, and gives the kernel's seconds."""
        start = time.perf_counter()
        self.launch(job, buffers, job.values)
        return time.perf_counter() - start

    def measure_in_a_row(self, launches: Sequence[tuple[Job, Sequence[Any]]]) -> float:
        """The seconds for them all, while the device is kept busy."""
        return sum(self.measure(job, buffers) for job, buffers in launches)

    def clock(self) -> str:
        """What `measure` reads."""
        return HOST_CLOCK

    def now(self) -> float:
        """The host's clock, for timing transfers and compiles."""
        return time.perf_counter()

    def clock_note(self) -> str | None:
        """What a reader of its times must know, if its own clock is coarse or has been given up."""
        return None

    def is_downclocked(self) -> bool:
        """Whether it has lowered its clock for want of work."""
        return False

    def why_busy(self) -> str | None:
        """Says so if it still runs an interrupted launch. A comparison then does without it."""
        return None

    def warm_up(self) -> None:  # noqa: B027
        """Does whatever would delay its first launch. It is called on a background thread."""

    def wake(self) -> None:  # noqa: B027
        """Raises its clock before timing. That takes about half a second if it is downclocked."""

    def abandon(self, job: Job) -> None:  # noqa: B027
        """Nobody will see this job's results, so no later `sync` is to raise its fault."""

    def sync(self) -> None:  # noqa: B027
        """Waits for all launches and uploads, and raises the first fault."""
