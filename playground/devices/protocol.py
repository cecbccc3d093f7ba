"""What the runtime asks of a back end: text from IR, bytes to and from buffers, and launches."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import KernelError, Listing, Span
from playground.compiler.ir import nodes as ir
from playground.compiler.ir.launch import Launch, LaunchValue, Triple
from playground.compiler.passes.printing import Log

DEVICE_CLOCK = "device timestamps"  # as `Backend.clock` names it
# Something in the kernel that can fault.
Site = ir.Access | ir.Fault

# Measured on an H200: a quotient takes 13 times as long, a product with a sum 150, and `exp` 300.
_EMULATION_NOTE = (
    "This adapter has no float64, so it is done in software. The results are float64's, but its "
    "arithmetic takes 10 to 300 times as long as that of float32, which is what GPUs are built "
    "for. To use float32, convert the arrays with .astype(np.float32)."
)


@dataclass(frozen=True)
class Device:
    name: str
    software: bool = False  # a CPU that imitates a GPU
    lanes: int = 0  # on `cpu`, the float32 values in a vector register
    threads: int = 0  # on `cpu`, those that share a launch


@dataclass(frozen=True)
class Limits:
    threads: int  # in a block
    block: Triple
    shared_bytes: int
    array_bytes: int | None = None  # None where the back end uses the host's memory as it lies
    portable: Limits | None = None  # what every device of this back end allows
    bindings: int | None = None  # the arrays, and one more for a kernel that can fault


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
    """A launch that lacks only its buffers, and so can be kept and run again."""

    code: Any  # the back end's own kind of `Code`
    program: Any
    packed: Any  # what `Backend.pack` made of the launch
    work: float  # roughly the additions that all its threads perform
    explain: Callable[[Fault], KernelError]


class Backend(Protocol):
    """Arrays that cross this line are C-ordered, aligned and in the machine's byte order.

    A strided array crosses it as the whole stretch of memory that holds its elements. A buffer
    has no shape of its own: a launch or a download gives it one.
    """

    name: str

    @property
    def key(self) -> Hashable:
        """For caches of its code, programs and jobs. It changes when its device is lost."""

    @property
    def turn(self) -> AbstractContextManager[object]:
        """Held from a launch until its results are read, so that its fault reaches its caller."""

    def unavailable(self) -> str | None:
        """Why the back end cannot run here, or None if it can."""

    def device(self) -> Device: ...

    def describe(self) -> list[tuple[str, dict[str, str]]]:
        """Titled facts about the hardware, whether or not it is usable."""

    def limits(self) -> Limits: ...

    def clock(self) -> str:
        """What `measure` reads."""

    def generate(self, variant: Variant) -> Code:
        """Needs no device."""

    def compile(self, code: Any) -> tuple[Any, bool]:
        """A program, and whether one with this text was already there."""

    def listings(self, program: Any) -> dict[str, Callable[[], Listing]]:
        """Further forms of a program, made on request."""

    def allocate(self, count: int, dtype: np.dtype[Any]) -> Any:
        """A buffer for this many elements, whose values are undefined."""

    def upload(self, array: NDArray[Any], name: str, *, borrow: bool = False) -> Any:
        """A buffer with these bytes. With `borrow`, it may be the array's own memory."""

    def download(self, buffer: Any, into: NDArray[Any]) -> None: ...

    def pack(self, code: Any, launch: Launch, work: float) -> Any:
        """The launch's numbers in the form that the code takes. `work` is that of one thread."""

    def launch(self, job: Job, buffers: Sequence[Any]) -> None:
        """Starts the job on buffers for `code.arrays`. Its fault is raised now or by `sync`."""

    def measure(self, job: Job, buffers: Sequence[Any]) -> float:
        """Runs the job to its end, and gives the kernel's seconds."""

    def abandon(self, job: Job) -> None:
        """Nobody will see this job's results, so no later `sync` is to raise its fault."""

    def sync(self) -> None:
        """Waits for all launches and uploads, and raises the first fault."""
