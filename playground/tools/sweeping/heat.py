"""Checks and times the series at one size."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from playground.devices import registry
from playground.devices.protocol import DEVICE_CLOCK
from playground.tools.comparison.candidates import Setup
from playground.tools.comparison.checks import judged
from playground.tools.comparison.judge import RoundingJudge, notes_on_run
from playground.tools.comparison.report import CheckReport, RunReport
from playground.tools.comparison.running import Baseline, Options, run_candidate
from playground.tools.comparison.verdict import notes_on_output
from playground.tools.sweeping import clocks, cost_estimate
from playground.tools.sweeping.records import Point, Series, Status, Stop


class Heat:
    """Without a reference a point's status depends on the others, so `settle` hands them out."""

    def __init__(self, size: int, options: Options, note: Callable[..., None]) -> None:
        self.size, self._options, self._note = size, options, note
        self._first: Baseline | None = None
        self._judge = RoundingJudge(options.partial)
        self.setups: list[Setup] = []
        self._agreed = False
        self._dispute: str | None = None
        self._points: dict[Series, Point] = {}

    def run(self, series: Series, setup: Setup, backend: str, check: CheckReport | None) -> None:
        run = replace(run_candidate(setup, backend, self._options, self._first), label=series.name)
        run = self._judge.settled(setup, run, self._first)
        run = judged(run, check) if check else run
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
        status = self._status(setup, run)

        if status in ("fail", "differ"):  # so that it is reported even if the timing never ends
            series.stop = Stop(self.size, run.reason, fault=True)
        timer = clocks.kernel_timer(setup, backend) if series.backend else None
        device, by_host = registry.find(backend), run.clock != DEVICE_CLOCK
        kernel = clocks.sample(timer, device, by_host=by_host) if timer else None
        series.clock = kernel.clock if kernel and not by_host else run.clock
        self._note(*filter(None, [device.clock_note()]))
        del timer  # its buffers make room for those of the call
        total = clocks.sample(clocks.call_timer(setup, backend), device, by_host=True)
        kernel = kernel if series.backend else total
        self._points[series] = Point(self.size, status, run.reason, kernel, total)
        series.stop = None

    def _status(self, setup: Setup, run: RunReport) -> Status:
        match run.verdict:
            case "ran":
                self._first = self._first or Baseline(setup, run)
                return "unchecked"
            case "agree":
                self._agreed = True
                return "agree"
            case "differ":
                self._dispute = self._dispute or run.label
                return "differ"
            case "pass":
                return "pass"
            case "fail" | "error":
                return "fail"

    def settle(self) -> None:
        for series, point in self._points.items():
            is_first = self._first is not None and series.name == self._first.run.label
            if self._dispute and (is_first or point.status == "agree"):
                # Two back ends agree on a kernel's mistake, so a majority proves nothing.
                reason = f"it differs from {self._dispute}, and no reference says which is right"
                point = replace(point, status="differ", reason=reason)
            elif is_first and self._agreed:
                point = replace(point, status="agree", reason="the others match it")
            series.points.append(point)
