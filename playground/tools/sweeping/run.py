"""Checks and times each size in turn, until the sizes end or every series has stopped."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter

from playground.compiler.diagnostics import KernelError, LaunchError
from playground.devices import registry
from playground.devices.protocol import DEVICE_CLOCK
from playground.runtime.display import render
from playground.tools.comparison.arguments import Subjects, make_candidates, summary
from playground.tools.comparison.candidates import (
    Candidate,
    Setup,
    all_values,
    prepare,
    retargeted,
    with_zero,
)
from playground.tools.comparison.checks import quick_check, with_findings
from playground.tools.comparison.copies import is_array_object
from playground.tools.comparison.experiment import backends_for
from playground.tools.comparison.interface import make_reference
from playground.tools.comparison.judge import RoundingJudge, notes_on_run
from playground.tools.comparison.reference import Expectation, Reference
from playground.tools.comparison.report import CheckReport
from playground.tools.comparison.running import Baseline, Options, run_candidate
from playground.tools.comparison.verdict import notes_on_output
from playground.tools.sweeping import cost_estimate, timers
from playground.tools.sweeping.result import Point, Series, Status, Stop, SweepReport

INPUTS_HINT = (
    "It takes one size and returns the arguments, outputs included, as a tuple or a dict by name:\n"
    "lambda n: (np.ones(n, np.float32), np.empty(n, np.float32))"
)
_ALWAYS_AFFORDABLE = 10.0  # seconds; a reference as quick as this checks at any `max_seconds`


@dataclass(frozen=True)
class Plan:
    """The checked arguments of `pg.sweep`."""

    subjects: Subjects
    inputs: Callable[[int], object]
    sizes: tuple[int, ...]
    ref: Callable[..., object] | None
    options: Options
    max_seconds: float

    @property
    def name(self) -> str:
        return ", ".join(label or each.__name__ for label, each in self.subjects.items())

    def candidates(self, size: int) -> list[Candidate]:
        try:
            given = self.inputs(size)
        except MemoryError:
            raise
        except Exception as error:
            message = f"inputs({size}) raised {type(error).__name__}: {error}"
            raise LaunchError(message, hint=INPUTS_HINT) from error
        named = isinstance(given, Mapping) and all(isinstance(name, str) for name in given)
        if not (named or isinstance(given, tuple)):
            alone = "\nOne argument needs a comma: return (x,)" * is_array_object(given)
            raise LaunchError(
                f"inputs({size}) returned {summary(given)}, not a tuple or a dict by name",
                hint=INPUTS_HINT + alone,
            )
        args = given if isinstance(given, tuple) else ()
        kwargs = given if isinstance(given, Mapping) else {}
        try:
            return make_candidates(self.subjects, args, kwargs)[0]
        except LaunchError as error:
            message = f"what inputs({size}) returned does not fit: {error.message}"
            raise LaunchError(message, error.span, error.hint) from None


def argument_bytes(candidates: list[Candidate]) -> int:
    """The size of the largest candidate's copies, in which a broadcast view counts in full."""
    return max(sum(a.size * a.dtype.itemsize for a in e.arrays().values()) for e in candidates)


class SweepRunner:
    """An error at the first size is raised. A later one stops only the series that it affects."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._report = SweepReport(plan.name, plan.ref is not None)
        self._baseline = Series("reference", None, "reference")
        self._series: dict[str | None, dict[str, Series]] = {}  # by label, then default back end
        self._too_large_to_check: set[str | None] = set()  # for races, by label
        self._bytes: list[tuple[int, float]] = []
        self._reference_seconds: list[tuple[int, float]] | None = []  # None once it is given up

    def run(self) -> SweepReport:
        report, sizes = self._report, self._plan.sizes
        with render("progress", "bar", f"Sweeping {report.name}") as advance:
            for done, size in enumerate(sizes):
                try:
                    advance(done / len(sizes), f"size {size:,}")
                    with self._stop_on_error(size, [report]):
                        self._run_size(size)
                except KeyboardInterrupt:
                    report.stop = Stop(size, "it was interrupted")
                if report.stop or not self._growing():
                    break
        report.series = self._every_series() + [self._baseline] * bool(self._baseline.points)
        return report

    def _every_series(self) -> list[Series]:
        return [each for by_backend in self._series.values() for each in by_backend.values()]

    def _growing(self) -> list[Series]:
        return [each for each in self._every_series() if not each.stop]

    @contextmanager
    def _stop_on_error(self, size: int, affected: Sequence[Series | SweepReport]) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            stop = cost_estimate.stopped_by(error, size)
            if stop.fault and size == self._plan.sizes[0]:
                raise
            for each in affected:
                each.stop = each.stop or stop

    def _run_size(self, size: int) -> None:
        """All of a size's arrays belong to this call, and go when it returns."""
        plan, report = self._plan, self._report
        for each in self._growing():
            each.stop = self._too_slow(each, size)
        if self._series and not self._growing():
            return
        report.stop = cost_estimate.too_large(size, cost_estimate.forecast(self._bytes, size))
        if report.stop:
            return
        candidates = plan.candidates(size)
        self._bytes.append((size, argument_bytes(candidates)))
        report.stop = cost_estimate.too_large(size, self._bytes[-1][1])
        if report.stop:
            return

        candidates = with_zero(candidates, plan.options.zero)
        values = all_values(candidates)
        reference, expected = self._evaluate_reference(size, values)
        size_run = SizeRun(size, plan.options, report.note)
        try:
            for candidate in candidates:
                make = partial(prepare, candidate, reference, expected)
                self._run_candidate(candidate, size_run, make)
        finally:
            size_run.finish()

    def _too_slow(self, series: Series, size: int) -> Stop | None:
        history = [(point.size, point.total.median) for point in series.points]
        return cost_estimate.too_slow(history, size, self._plan.max_seconds)

    def _evaluate_reference(
        self, size: int, values: Mapping[str, object]
    ) -> tuple[Reference | None, Expectation | None]:
        """A reference that is too slow to time still checks, for as long as it is quick enough."""
        reference, baseline = make_reference(self._plan.ref, values), self._baseline
        if reference is None or self._reference_seconds is None:
            return None, None
        baseline.stop = baseline.stop or self._too_slow(baseline, size)
        seconds = cost_estimate.expected_seconds(self._reference_seconds, size)
        why = f"would take about {seconds:,.3g} s"
        if seconds <= max(cost_estimate.MOST_OVERRUN * self._plan.max_seconds, _ALWAYS_AFFORDABLE):
            try:
                started = perf_counter()
                expected = replace(reference, timed=False).evaluate(values)
                self._reference_seconds.append((size, perf_counter() - started))
                if not baseline.stop:
                    times = timers.sample(lambda: reference.call(values)[1])
                    baseline.points.append(Point(size, "reference", "", times, times))
                    # A first call may compile or import.
                    self._reference_seconds[-1] = size, times.median
                return reference, expected
            except MemoryError:
                why = "ran out of memory"
        self._reference_seconds = None
        baseline.stop = baseline.stop or Stop(size, f"it {why}")
        self._report.note(
            f"From size {size:,}, results are only checked against each other: the reference {why}."
        )
        return None, None

    def _run_candidate(
        self, candidate: Candidate, size_run: SizeRun, make: Callable[[Sequence[str]], Setup]
    ) -> None:
        if is_new := candidate.label not in self._series:
            notes: list[str] = []
            places = backends_for(candidate, self._plan.options, notes)
            self._report.note(*notes)
            self._series[candidate.label] = {
                place: _new_series(candidate, place) for place in places
            }
        by_backend = self._series[candidate.label]
        if not (growing := {place: each for place, each in by_backend.items() if not each.stop}):
            return
        with self._stop_on_error(size_run.size, list(growing.values())):
            setup = retargeted(make(list(growing)), size_run.setups)
            size_run.setups.append(setup)
            if is_new and candidate.subject.is_host_code and not candidate.subject.is_op:
                growing = self._series[candidate.label] = self._backends_in_use(
                    setup, by_backend, size_run.size
                )
            check = None if candidate.label in self._too_large_to_check else quick_check(setup)
            if check and check.state != "complete":
                self._too_large_to_check.add(candidate.label)
            for place, series in growing.items():
                with self._stop_on_error(size_run.size, [series]):
                    size_run.run(series, setup, place, check)

    def _backends_in_use(
        self, setup: Setup, by_backend: dict[str, Series], size: int
    ) -> dict[str, Series]:
        """Plain NumPy code, or a launch on cpu, must not be plotted under a GPU's name."""
        idle = []
        for place in by_backend:
            with timers.quiet(), suppress(KernelError):  # its run reports this
                device, timer = registry.usable(place), timers.call_timer(setup, place)
                before = device.launches
                timer()
                if device.launches == before:
                    idle.append(place)
        place, first = next(iter(by_backend.items()))
        if len(idle) == len(by_backend):
            self._report.note(
                f"{first.label} launched nothing on {' or '.join(idle)} at size {size:,}, "
                "so it is timed once, as plain Python."
            )
            return {place: Series(first.label, None, first.label)}
        for place in idle:
            self._report.note(
                f"{first.label} launched nothing on {place} at size {size:,}, "
                "so it has no series there."
            )
        return {place: each for place, each in by_backend.items() if place not in idle}


def _new_series(candidate: Candidate, backend: str) -> Series:
    label, device = candidate.label, registry.hardware(backend)
    name = backend if label is None else f"{label} on {backend}"
    return Series(label or candidate.subject.__name__, backend, name, device.name, device.software)


class SizeRun:
    """Checks and times the series at one size.

    Without a reference a point's status depends on the others, so `finish` adds all the points.
    """

    def __init__(self, size: int, options: Options, note: Callable[..., None]) -> None:
        self.size, self._options, self._note = size, options, note
        self._first: Baseline | None = None
        self._judge = RoundingJudge(options.partial)
        self.setups: list[Setup] = []
        self._statuses: dict[str, Status] = {}  # by series, even one whose timing then fails
        self._points: dict[Series, Point] = {}

    def run(self, series: Series, setup: Setup, backend: str, check: CheckReport | None) -> None:
        run = replace(run_candidate(setup, backend, self._options, self._first), label=series.name)
        run = self._judge.settled(setup, run, self._first)
        run = with_findings(run, check) if check else run
        if run.error is not None:
            series.stop = cost_estimate.stopped_by(run.error, self.size)
            return
        self._note(
            *run.warnings, *notes_on_run(setup, run, self._first.run if self._first else None)
        )
        if run.printed:
            self._note(f"{series.label} prints, which takes time. pg.compare shows the text.")
        for name, output in run.outputs.items():
            self._note(*notes_on_output(name, output, self._options.partial))
        if run.verdict == "ran":
            self._first = self._first or Baseline(setup, run)
        verdict = "fail" if run.verdict == "error" else run.verdict
        status = self._statuses[series.name] = "unchecked" if verdict == "ran" else verdict

        if status in ("fail", "differ"):  # so that it is reported even if the timing never ends
            series.stop = Stop(self.size, run.reason, fault=True)
        timer = timers.kernel_timer(setup, backend) if series.backend else None
        device, by_host = registry.find(backend), run.clock != DEVICE_CLOCK
        kernel = timers.sample(timer, device, by_host=by_host) if timer else None
        series.clock = kernel.clock if kernel and not by_host else run.clock
        self._note(*filter(None, [device.clock_note()]))
        del timer  # its buffers make room for those of the call
        total = timers.sample(timers.call_timer(setup, backend), device, by_host=True)
        kernel = kernel if series.backend else total
        self._points[series] = Point(self.size, status, run.reason, kernel, total)
        series.stop = None

    def finish(self) -> None:
        differing = [name for name, status in self._statuses.items() if status == "differ"]
        for series, point in self._points.items():
            is_first = self._first is not None and series.name == self._first.run.label
            if differing and (is_first or point.status == "agree"):
                # Two back ends agree on a kernel's mistake, so a majority proves nothing.
                reason = f"it differs from {differing[0]}, and no reference says which is right"
                point = replace(point, status="differ", reason=reason)
            elif is_first and "agree" in self._statuses.values():
                point = replace(point, status="agree", reason="the others match it")
            series.points.append(point)
