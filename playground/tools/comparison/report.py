"""The results of a comparison as plain data, which is all that the views draw from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import KernelError, Listing, Source
from playground.runtime.timing import Samples
from playground.tools.checking.runner import CheckResult

if TYPE_CHECKING:
    from playground.tools.comparison.late import LateRun

Verdict = Literal["pass", "fail", "agree", "differ", "ran", "error"]
# Why an output is not close to what was expected. It still passes with the first two.
Cause = Literal[
    "rounding",
    "threshold",  # rounding has put a few elements on the other side of one
    "formula",  # it differs in float64 too
    "lost",  # the formula is right, but rounding ruins the result
    "chaos",  # an iteration magnifies rounding so much that the formula cannot be checked
    "device",  # the formula is right, and this back end is out by more than rounding
    "unexplained",  # it cannot be widened, and is out by more than its rounding
    "coarse",  # the same, but by no more than the WGSL built-ins that it calls may be
]
RETURNED = "return"  # the output that a function returns: a keyword, so no parameter's name


class ArrayHolder:
    """Marks a class in whose attributes `footprint` looks for arrays."""


@dataclass(frozen=True)
class Tolerance:
    """An element matches where `abs(value - expected) <= atol + rtol * abs(expected)`."""

    rtol: float
    atol: float


@dataclass(frozen=True)
class OutputReport(ArrayHolder):
    """One written array after one run. The masks have its shape; None means all False."""

    values: NDArray[Any]
    expected: NDArray[Any] | None  # the reference, else the first run's values, else None
    tolerance: Tolerance | None
    mismatched: NDArray[np.bool_] | None
    unwritten: NDArray[np.bool_] | None
    max_abs_error: float | None
    worst: tuple[int, ...] | None  # the element to look at first
    cause: Cause | None = None  # if there is one, measurements have overruled the tolerance
    device_too: bool = False  # beside that cause, this back end is out by more than rounding
    precision: str = ""  # the dtype whose rounding was measured
    exact: bool = False  # both sides of that measurement were wholly in float64
    is_read: bool = False  # so `unwritten` includes elements that are given the value they held
    is_unordered: bool = False  # so the rows of `expected` are in the order that fits the values


@dataclass(frozen=True)
class RunReport(ArrayHolder):
    """One kernel on one back end."""

    label: str  # "wgsl", or "tiled on wgsl" when several kernels are compared
    backend: str
    device: str
    software: bool  # the adapter is a CPU that imitates a GPU
    verdict: Verdict
    reason: str  # one sentence, such as "3 of 1,024 elements of y differ"
    launch: str  # such as "64 x 64 blocks of 16 x 16 threads"
    outputs: Mapping[str, OutputReport] = field(default_factory=dict)
    wholes: Mapping[str, object] = field(default_factory=dict)  # of which some outputs are leaves
    error: KernelError | None = None
    warnings: tuple[str, ...] = ()
    printed: str | None = None  # by the first run, even if that faulted; None if it cannot print
    beyond_portable: tuple[str, ...] = ()  # a sentence for each limit that other GPUs may have
    notes: tuple[str, ...] = ()  # on how to read its times
    listing: Listing | None = None
    extra_listings: Mapping[str, Callable[[], Listing]] = field(default_factory=dict)  # on request
    compile: float = 0.0
    cached: bool = False  # an earlier compilation was reused
    upload: float = 0.0
    kernel: Samples | None = None
    download: float = 0.0
    clock: str = "host clock"  # or "device timestamps"
    kernel_label: str | None = None  # that of its `CheckReport`
    bytes_moved: int = 0  # each array once if read, and once more if written
    provisional: bool = False  # the verdict rests on closeness alone, until a `Judge` settles it


@dataclass(frozen=True)
class CheckReport(ArrayHolder):
    """The simulator's checks of one kernel. Only a `complete` one has covered the whole launch."""

    label: str | None  # of the kernel, when several are compared
    state: Literal["off", "pending", "partial", "complete"]
    reason: str  # one phrase, such as "found 1 error"
    result: CheckResult | None = None
    listed: bool = True  # else it shows nothing new, and only the Threads tab offers it


@dataclass(frozen=True)
class Argument:
    """A parameter or global, such as ("x", "float32 (1024, 1024)", "notebook variable")."""

    name: str
    summary: str
    origin: str


@dataclass(frozen=True)
class Control:
    """A scalar or `Comptime` parameter that a view may change."""

    name: str
    value: bool | int | float | complex | str
    comptime: bool


@dataclass(frozen=True)
class VersionRun:
    device: str
    code: int | None  # the hash of the generated text
    verdict: Verdict
    times: tuple[Samples, ...]  # from the last few runs of the cell, the latest last


@dataclass(frozen=True)
class Version:
    """One state of a kernel's cell, and how it ran."""

    number: int
    texts: tuple[str, ...]  # the cell's, then those of its helpers' cells and files
    settings: Mapping[str, str]  # arguments, globals and the launch, in words
    reference: str | None
    arrays: tuple[tuple[str, tuple[int, ...]], ...]  # dtypes and shapes, sorted
    checked: bool  # for races, at least in part
    runs: Mapping[str, VersionRun]  # by back end


@dataclass(frozen=True)
class Report(ArrayHolder):
    name: str
    sources: tuple[Source, ...]  # the kernel's cell or file first, then those of its helpers
    runs: tuple[RunReport, ...]
    references: Mapping[str, NDArray[Any]]  # by output; empty without a reference
    reference_text: str | None = None
    reference_time: Samples | None = None
    arguments: tuple[Argument, ...] = ()
    globals: tuple[Argument, ...] = ()
    notes: tuple[str, ...] = ()  # such as why a back end was left out
    controls: tuple[Control, ...] = ()
    checks: tuple[CheckReport, ...] = ()  # one for each kernel
    awaited: tuple[str, ...] = ()  # the labels of runs that are still to come
    versions: tuple[Version, ...] = ()  # of a cell, oldest first; the last is the cell's own run
    inputs: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # to show, if the user cannot
    # Runs again from the original arguments with these values changed, and writes nothing back.
    # It raises `KernelError` when the values do not compile or launch.
    rerun: Callable[[Mapping[str, Any]], Report] | None = None
    wgsl_cell: Callable[[], str] | None = None  # a cell that runs the generated WGSL
    export: Callable[[str], str] | None = None  # the text of an exported file, by its suffix
    late: LateRun | None = None  # a run that a page may add, if one ever shows this


def printed_text(runs: Iterable[RunReport]) -> str | None:
    """The text once if the runs agree, else each under its runs' names. None if none can print."""
    labels: dict[str, list[str]] = {}
    for run in runs:
        if run.printed is not None:
            labels.setdefault(run.printed, []).append(run.label)
    if len(labels) <= 1:
        return next(iter(labels), None)
    return "".join(_section(" and ".join(names), text) for text, names in labels.items())


def whole_lines(text: str) -> str:
    return text if not text or text.endswith("\n") else f"{text}\n"


def _section(label: str, text: str) -> str:
    return f"{label} printed:\n{whole_lines(text)}" if text else f"{label} printed nothing.\n"
