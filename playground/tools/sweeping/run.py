"""Goes up through the sizes, until they end or every series has stopped."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from time import perf_counter

from playground.compiler.diagnostics import KernelError
from playground.devices import registry
from playground.runtime.display import render
from playground.tools.comparison.candidates import Candidate, Setup, cleared, prepare, retargeted
from playground.tools.comparison.checks import quickly
from playground.tools.comparison.experiment import _backends, _to_clear, all_values
from playground.tools.comparison.functions import Function
from playground.tools.comparison.interface import _reference
from playground.tools.comparison.reference import Expectation, Reference
from playground.tools.sweeping import clocks, cost_estimate
from playground.tools.sweeping.functions import launches_on
from playground.tools.sweeping.heat import Heat
from playground.tools.sweeping.plan import Plan, argument_bytes
from playground.tools.sweeping.records import Point, Series, Stop, Survey

_BEARABLE = 10.0  # seconds that a check is always worth


class Climb:
    """A mistake raises while nothing has been measured. Later it only stops what it concerns."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._survey = Survey(plan.name, plan.ref is not None)
        self._baseline = Series("reference", None, "reference")
        self._lanes: dict[str | None, dict[str, Series]] = {}  # by label, then default back end
        self._too_large_to_check: set[str | None] = set()  # for races, by label
        self._bytes: list[tuple[int, float]] = []
        self._checking: list[tuple[int, float]] | None = []  # the reference's seconds, while in use

    def run(self) -> Survey:
        survey, sizes = self._survey, self._plan.sizes
        with render("progress", "bar", f"Sweeping {survey.name}") as advance:
            for done, size in enumerate(sizes):
                try:
                    advance(done / len(sizes), f"size {size:,}")
                    with self._stopping(size, [survey]):
                        self._visit(size)
                except KeyboardInterrupt:
                    survey.stop = Stop(size, "it was interrupted")
                if survey.stop or not self._growing():
                    break
        survey.series = [each for lane in self._lanes.values() for each in lane.values()]
        survey.series += [self._baseline] * bool(self._baseline.points)
        return survey

    def _growing(self) -> list[Series]:
        return [each for lane in self._lanes.values() for each in lane.values() if not each.stop]

    @contextmanager
    def _stopping(self, size: int, concerned: Sequence[Series | Survey]) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            stop = cost_estimate.stopped_by(error, size)
            if stop.fault and size == self._plan.sizes[0]:
                raise
            for each in concerned:
                each.stop = each.stop or stop

    def _visit(self, size: int) -> None:
        """All of a size's arrays belong to this call, and go when it returns."""
        plan, survey = self._plan, self._survey
        for each in self._growing():
            each.stop = self._too_slow(each, size)
        if self._lanes and not self._growing():
            return
        survey.stop = cost_estimate.too_large(size, cost_estimate.forecast(self._bytes, size))
        if survey.stop:
            return
        entered = plan.candidates(size)
        self._bytes.append((size, argument_bytes(entered)))
        survey.stop = cost_estimate.too_large(size, self._bytes[-1][1])
        if survey.stop:
            return

        zeros = [_to_clear(candidate, entered, plan.options.zero) for candidate in entered]
        pairs = list(zip(entered, zeros, strict=True))
        values = all_values([replace(e, values=cleared(e, zero)) for e, zero in pairs])
        reference, expected = self._expect(size, values)
        heat = Heat(size, plan.options, survey.note)
        try:
            for candidate, zero in pairs:
                self._enter(candidate, heat, partial(prepare, candidate, reference, expected, zero))
        finally:
            heat.settle()

    def _too_slow(self, series: Series, size: int) -> Stop | None:
        history = [(point.size, point.total.median) for point in series.points]
        return cost_estimate.too_slow(history, size, self._plan.max_seconds)

    def _expect(
        self, size: int, values: Mapping[str, object]
    ) -> tuple[Reference | None, Expectation | None]:
        """A reference that is too slow to time still checks, for as long as that is bearable."""
        reference, baseline = _reference(self._plan.ref, values), self._baseline
        if reference is None or self._checking is None:
            return None, None
        baseline.stop = baseline.stop or self._too_slow(baseline, size)
        seconds = cost_estimate.expected_seconds(self._checking, size)
        why = f"would take about {seconds:,.3g} s"
        if seconds <= max(cost_estimate.PATIENCE * self._plan.max_seconds, _BEARABLE):
            try:
                started = perf_counter()
                expected = replace(reference, timed=False).evaluate(values)
                self._checking.append((size, perf_counter() - started))
                if not baseline.stop:
                    times = clocks.sample(clocks.reference_timer(reference, values))
                    baseline.points.append(Point(size, "reference", "", times, times))
                    self._checking[-1] = size, times.median  # a first call may compile or import
                return reference, expected
            except MemoryError:
                why = "ran out of memory"
        self._checking = None
        baseline.stop = baseline.stop or Stop(size, f"it {why}")
        self._survey.note(
            f"From size {size:,}, results are only checked against each other: the reference {why}."
        )
        return None, None

    def _enter(
        self, candidate: Candidate, heat: Heat, make: Callable[[Sequence[str]], Setup]
    ) -> None:
        if is_new := candidate.label not in self._lanes:
            notes: list[str] = []
            places = _backends(candidate, self._plan.options, notes)
            self._survey.note(*notes)
            self._lanes[candidate.label] = {place: _series(candidate, place) for place in places}
        lane = self._lanes[candidate.label]
        if not (growing := {place: each for place, each in lane.items() if not each.stop}):
            return
        with self._stopping(heat.size, list(growing.values())):
            setup = retargeted(make(list(growing)), heat.setups)
            heat.setups.append(setup)
            if is_new and isinstance(candidate.subject, Function) and not candidate.subject.is_op:
                growing = self._lanes[candidate.label] = self._in_use(setup, lane, heat.size)
            check = None if candidate.label in self._too_large_to_check else quickly(setup)
            if check and check.state != "complete":
                self._too_large_to_check.add(candidate.label)
            for place, series in growing.items():
                with self._stopping(heat.size, [series]):
                    heat.run(series, setup, place, check)

    def _in_use(self, setup: Setup, lane: dict[str, Series], size: int) -> dict[str, Series]:
        """Plain NumPy code, or a launch on cpu, must not be plotted under a GPU's name."""
        idle = []
        for place in lane:
            with clocks.quiet(), suppress(KernelError):  # its run reports this
                if not launches_on(place, clocks.call_timer(setup, place)):
                    idle.append(place)
        place, first = next(iter(lane.items()))
        if len(idle) == len(lane):
            self._survey.note(
                f"{first.label} launched nothing on {' or '.join(idle)} at size {size:,}, "
                "so it is timed once, as plain Python."
            )
            return {place: Series(first.label, None, first.label)}
        for place in idle:
            self._survey.note(
                f"{first.label} launched nothing on {place} at size {size:,}, "
                "so it has no series there."
            )
        return {place: each for place, each in lane.items() if place not in idle}


def _series(candidate: Candidate, backend: str) -> Series:
    label, device = candidate.label, registry.hardware(backend)
    name = backend if label is None else f"{label} on {backend}"
    return Series(label or candidate.subject.__name__, backend, name, device.name, device.software)
