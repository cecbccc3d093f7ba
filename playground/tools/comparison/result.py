"""What `pg.compare` returns.

Every public name of its classes is part of the stable interface, so what only the rest of the
package needs of them is a function of this module.
"""

from __future__ import annotations

import copy
import gc
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from types import CellType, FunctionType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import KernelError, LaunchError
from playground.devices import registry
from playground.runtime.display import MimeBundle, in_terminal, render
from playground.tensors.tensor import Tensor
from playground.tools import leaves
from playground.tools.checking.runner import CheckResult
from playground.tools.comparison.copies import is_array_object
from playground.tools.comparison.report import ArrayHolder, OutputReport, Report, RunReport, Verdict

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RunKey = str | tuple[Hashable, str]

_NUMBER_BYTES = 32  # of a Python number and its place in a list
# Other objects hold no results, or lead to all the notebook's variables.
_SEARCHED = tuple, list, dict, partial, CellType, CheckResult, ArrayHolder
Footprint = dict[int, int]  # bytes, by the id of their owner, so that shared ones count once


@dataclass(frozen=True)
class Timing:
    """Seconds. `kernel` is the median of the runs after a warm-up."""

    compile: float
    upload: float
    kernel: float
    download: float


class Run:
    """One kernel on one back end.

    >>> @pg.kernel
    ... def double(x, y):
    ...     y[pg.index()] = 2 * x[pg.index()]
    >>> x, y = np.float32([1, 2, 3]), np.zeros(3, np.float32)
    >>> run = pg.compare(double, x, y, ref=np.float32([2, 4, 7]), on="sim").runs["sim"]
    >>> run.verdict, run.mismatches
    ('fail', 1)
    """

    def __init__(self, report: RunReport) -> None:
        self._report, self._is_released = report, False
        outputs = report.outputs.values()
        errors = (each.max_abs_error for each in outputs if each.max_abs_error is not None)
        self._max_abs_error = max(errors, default=None)
        self._mismatches = _count(report, lambda output: output.mismatched)
        self._unwritten = _count(report, lambda output: output.unwritten)

    @property
    def ok(self) -> bool:
        """It finished, wrote all that it should, and matched whatever it was compared with.

        >>> @pg.kernel
        ... def double(x, y):
        ...     y[pg.index()] = 2 * x[pg.index()]
        >>> x, y = np.float32([1, 2, 3]), np.zeros(3, np.float32)
        >>> run = pg.compare(double, x, y, ref=np.float32([2, 4, 7]), on="sim").runs["sim"]
        >>> run.ok
        False
        """
        return self._report.verdict in ("pass", "agree", "ran")

    @property
    def verdict(self) -> Verdict:
        """One of "pass", "fail", "agree", "differ", "ran" and "error".

        >>> @pg.kernel
        ... def double(x, y):
        ...     y[pg.index()] = 2 * x[pg.index()]
        >>> x, y = np.float32([1, 2, 3]), np.zeros(3, np.float32)
        >>> run = pg.compare(double, x, y, ref=np.float32([2, 4, 7]), on="sim").runs["sim"]
        >>> run.verdict
        'fail'
        """
        return self._report.verdict

    @property
    def reason(self) -> str:
        """A sentence that explains the verdict. Its wording is not stable.

        >>> @pg.kernel
        ... def double(x, y):
        ...     y[pg.index()] = 2 * x[pg.index()]
        >>> x, y = np.float32([1, 2, 3]), np.zeros(3, np.float32)
        >>> run = pg.compare(double, x, y, ref=np.float32([2, 4, 7]), on="sim").runs["sim"]
        >>> run.reason
        '1 of 3 elements of y differ...'
        """
        return self._report.reason

    @property
    def outputs(self) -> dict[str, NDArray[Any]]:
        """The written arrays, by parameter name.

        >>> @pg.kernel
        ... def double(x, y):
        ...     y[pg.index()] = 2 * x[pg.index()]
        >>> x, y = np.float32([1, 2, 3]), np.zeros(3, np.float32)
        >>> run = pg.compare(double, x, y, ref=np.float32([2, 4, 7]), on="sim").runs["sim"]
        >>> print(run.outputs["y"])
        [2. 4. 6.]
        """
        _refuse_if(self._is_released)
        arrays = {name: output.values for name, output in self._report.outputs.items()}
        return leaves.joined(arrays, self._report.wholes)

    @property
    def max_abs_error(self) -> float | None:
        """The largest distance from an expected value, or None if nothing was expected.

        >>> @pg.kernel
        ... def double(x, y):
        ...     y[pg.index()] = 2 * x[pg.index()]
        >>> x, y = np.float32([1, 2, 3]), np.zeros(3, np.float32)
        >>> run = pg.compare(double, x, y, ref=np.float32([2, 4, 7]), on="sim").runs["sim"]
        >>> run.max_abs_error
        1.0
        """
        return self._max_abs_error

    @property
    def mismatches(self) -> int:
        """How many elements lie outside the tolerance.

        >>> @pg.kernel
        ... def double(x, y):
        ...     y[pg.index()] = 2 * x[pg.index()]
        >>> x, y = np.float32([1, 2, 3]), np.zeros(3, np.float32)
        >>> run = pg.compare(double, x, y, ref=np.float32([2, 4, 7]), on="sim").runs["sim"]
        >>> run.mismatches
        1
        """
        return self._mismatches

    @property
    def unwritten(self) -> int:
        """How many elements of write-only outputs no thread wrote.

        >>> @pg.kernel
        ... def double(x, y):
        ...     y[pg.index()] = 2 * x[pg.index()]
        >>> x, y = np.float32([1, 2, 3]), np.zeros(3, np.float32)
        >>> pg.compare(double.over(2), x, y, on="sim").runs["sim"].unwritten
        1
        """
        return self._unwritten

    @property
    def source(self) -> str | None:
        """The generated text that ran, or None if there is none.

        >>> @pg.kernel
        ... def double(x, y):
        ...     y[pg.index()] = 2 * x[pg.index()]
        >>> x, y = np.float32([1, 2, 3]), np.zeros(3, np.float32)
        >>> print(pg.compare(double, x, y, on="sim").runs["sim"].source)
        kernel double(x: f32[:], y: f32[:]):...
        """
        return self._report.listing.text if self._report.listing else None

    @property
    def error(self) -> KernelError | None:
        """What stopped the run, if anything did.

        >>> @pg.kernel
        ... def double(x, y):
        ...     y[pg.index()] = 2 * x[pg.index()]
        >>> x, y = np.float32([1, 2, 3]), np.zeros(3, np.float32)
        >>> print(pg.compare(double.over(4), x, y, on="sim").runs["sim"].error)
        x[3] is outside x, which has shape (3,)...
        """
        return self._report.error

    @property
    def timing(self) -> Timing:
        """The seconds of `compile`, `upload`, `kernel` and `download`; 0 for a stage not reached.

        >>> @pg.kernel
        ... def double(x, y):
        ...     y[pg.index()] = 2 * x[pg.index()]
        >>> x, y = np.float32([1, 2, 3]), np.zeros(3, np.float32)
        >>> run = pg.compare(double, x, y, ref=np.float32([2, 4, 7]), on="sim").runs["sim"]
        >>> run.timing.kernel > 0
        True
        """
        report = self._report
        kernel = report.kernel.median if report.kernel else 0.0
        return Timing(report.compile, report.upload, kernel, report.download)

    def __repr__(self) -> str:
        return f"<Run {self._report.label}: {self._report.verdict}: {self._report.reason}>"


class Comparison:
    """The runs of one comparison. In a notebook it displays as the widget.

    `pg.compare` returns one. It is true if every run is ok, and prints as a table.

    >>> @pg.kernel
    ... def double(x, y):
    ...     y[pg.index()] = 2 * x[pg.index()]
    >>> x, y = np.float32([1, 2, 3]), np.zeros(3, np.float32)
    >>> print(pg.compare(double, x, y, ref=2 * x, on="sim"))
    double: against ...
      sim ... pass ...
    """

    def __init__(self, report: Report, keys: Iterable[RunKey]) -> None:
        self._report = report
        self._runs = {key: Run(run) for key, run in zip(keys, report.runs, strict=True)}
        self._footprint: Footprint | None = None
        self._text: str | None = None  # set once its arrays are released

    @property
    def ok(self) -> bool:
        """Whether every run is ok.

        >>> @pg.kernel
        ... def double(x, y):
        ...     y[pg.index()] = 2 * x[pg.index()]
        >>> x, y = np.float32([1, 2, 3]), np.zeros(3, np.float32)
        >>> pg.compare(double, x, y, ref=3 * x, on="sim").ok
        False
        """
        return all(run.ok for run in self._runs.values())

    @property
    def runs(self) -> Mapping[RunKey, Run]:
        """By back end, or by (label, back end) for a dict of kernels, in the order they ran.

        >>> @pg.kernel
        ... def double(x, y):
        ...     y[pg.index()] = 2 * x[pg.index()]
        >>> x, y = np.float32([1, 2, 3]), np.zeros(3, np.float32)
        >>> list(pg.compare({"mine": double}, x, y, on="sim").runs)
        [('mine', 'sim')]
        """
        return dict(self._runs)

    def figure(self) -> Figure:
        """The reference, the results and their errors as a matplotlib figure.

        >>> @pg.kernel
        ... def double(x, y):
        ...     y[pg.index()] = 2 * x[pg.index()]
        >>> x, y = np.float32([1, 2, 3]), np.zeros(3, np.float32)
        >>> pg.compare(double, x, y, ref=2 * x, on="sim").figure()
        <...Figure ...>
        """
        _refuse_if(bool(self._text))
        return render("comparison", "figure", self._report)

    def __bool__(self) -> bool:
        # An object is true by default, which would let `assert pg.compare(...)` pass on a failure.
        return self.ok

    def __repr__(self) -> str:
        return self._text or render("comparison", "text", self._report)

    def _repr_mimebundle_(self, **options: object) -> MimeBundle:
        if self._text or in_terminal():
            return {"text/plain": repr(self)}, {}
        return render("comparison", "mimebundle", self._report, partial(revise, self))


def report_of(comparison: Comparison) -> Report:
    return comparison._report


def revise(comparison: Comparison, report: Report) -> Report:
    """Replaces its report with what a longer check or a late run has made of that."""
    comparison._report, comparison._footprint = report, None
    keys = [*comparison._runs, registry.PAGE][: len(report.runs)]
    comparison._runs = dict(zip(keys, map(Run, report.runs), strict=True))
    return report


def footprint_of(comparison: Comparison) -> Footprint:
    if comparison._footprint is None:
        comparison._footprint = footprint(comparison._report)
    return comparison._footprint


def released(comparison: Comparison) -> Comparison:
    """A copy with the verdicts and the times, but no arrays."""
    light = Comparison(Report(comparison._report.name, (), (), {}), ())
    light._text = repr(comparison)
    for key, whole in comparison._runs.items():
        light._runs[key] = run = copy.copy(whole)
        error = copy.copy(run.error)  # without its traceback, whose frames hold arrays
        run._report = replace(run._report, outputs={}, wholes={}, extra_listings={}, error=error)
        run._is_released = True
    return light


def _refuse_if(is_released: bool) -> None:
    if is_released:
        raise LaunchError(
            "this result has let go of its arrays, to make room for newer ones",
            hint="Run its cell again. A result in a variable, as after `kept = name.last`, "
            "keeps them.",
        )


def _count(run: RunReport, mask_of: Callable[[OutputReport], NDArray[np.bool_] | None]) -> int:
    """A complex number counts once, even if both of its parts are marked."""
    masks = {n: mask for n, output in run.outputs.items() if (mask := mask_of(output)) is not None}
    halves = (n for n in masks if n.endswith(".real"))
    both = [masks[n] & masks[other] for n in halves if (other := leaves.other_part(n, masks))]
    return int(sum(map(np.count_nonzero, masks.values())) - sum(map(np.count_nonzero, both)))


def footprint(*roots: object) -> Footprint:
    """The arrays that these objects keep alive, on the host and on a device."""
    sizes: Footprint = {}
    pending, seen = list(roots), set()
    while pending:
        if id(value := pending.pop()) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, np.ndarray):
            while isinstance(value.base, np.ndarray):
                value = value.base
            sizes[id(value)] = value.nbytes
        elif isinstance(value, Tensor):
            sizes |= {id(leaf.storage): leaf.storage.node.nbytes for leaf in value.leaves}
        elif isinstance(value, list) and value and isinstance(value[0], int | float):
            sizes[id(value)] = _NUMBER_BYTES * len(value)
        elif isinstance(value, FunctionType):
            pending += value.__closure__ or ()
        elif isinstance(value, _SEARCHED):
            pending += gc.get_referents(value)
        elif is_array_object(value):
            sizes[id(value)] = getattr(value, "nbytes", 0)
    return sizes
