"""Adds the simulator's checks to a comparison. A finding that is an error fails a good run."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from playground.compiler.diagnostics import KernelError, counted
from playground.devices import registry
from playground.tools.checking.block_order import corners
from playground.tools.checking.findings import Finding
from playground.tools.checking.runner import CheckResult, CheckRun, run_check
from playground.tools.comparison.candidates import Setup
from playground.tools.comparison.report import CheckReport, Report, RunReport
from playground.tools.comparison.verdict import LOOK_FOR_A_RACE

Progress = Callable[[int, int], None]

_NOUNS = {
    "race": "a race",
    "out_of_bounds": "an index out of bounds",
    "uninitialized_read": "a read of something never written",
    "undefined": "undefined behaviour",
}


def plan_check(
    setup: Setup, runs: list[RunReport], wanted: bool | None, awaited: bool
) -> CheckReport:
    label = setup.candidate.label
    if wanted is False:
        return CheckReport(label, "off", "not checked for races, as asked")
    if setup.call.ir_call is None:
        what = setup.candidate.subject.description
        return CheckReport(label, "off", f"not checked for races, since it is {what}")
    if awaited:
        return CheckReport(label, "pending", "will check for races after the runs")
    if all(run.error is not None for run in runs if run.kernel_label == label):
        return CheckReport(label, "off", "not checked for races, since it did not finish")
    return CheckReport(label, "pending", "checking for races")


def run_pending_check(
    setup: Setup, check: CheckReport, whole: bool, progress: Progress | None
) -> CheckReport:
    """Runs a pending check, for about a second at most unless it must cover the `whole` launch."""
    if check.state != "pending" or (call := setup.call.ir_call) is None:
        return check
    try:
        benign = setup.candidate.benign
        result, _ = run_check(call, setup.originals, benign, quick=not whole, progress=progress)
    except KernelError as error:  # a launch beyond the simulator's limits
        return CheckReport(check.label, "off", f"not checked for races: {error.message}")
    return _reported(check.label, result)


def _reported(label: str | None, result: CheckResult) -> CheckReport:
    found, threads = _summary(result), result.simulation.threads
    if result.complete:
        return CheckReport(label, "complete", found or "checked: no findings", result)
    reason = _coverage(result)
    if result.stopped and not result.gave_up:
        reason += f": {result.stopped.message}"
    else:
        reason += "; all would take too long, but --check (check=True) checks them all"
        needed = result.steps * threads.blocks // max(1, len(result.checked))
        if result.batches and needed > registry.simulator().steps:
            reason += f", after pg.set_sim_budget(steps={2 * needed:_})"
    return CheckReport(label, "partial", f"{found}; {reason}" if found else reason, result)


def _coverage(result: CheckResult) -> str:
    threads, done = result.simulation.threads, result.threads_checked
    if not done:
        return "no thread was checked to its end"
    share = f"{done:,} of {threads.count:,} threads were checked"
    if result.checked[-1] < len(result.checked):
        return f"only the first {share}"
    ends = corners(threads)
    if not np.isin(ends, result.checked).all():
        return f"only {share}"
    which = "first, last and corner" if len(set(ends)) > 3 else "first and last"
    return f"only {share}, the {which} blocks among them"


def has_rest(check: CheckReport) -> bool:
    """Whether a longer check would cover more."""
    return check.result is not None and check.result.gave_up


class RestOfCheck:
    """Completes one of a report's partial checks, and yields the share that is done.

    It starts again in the same order, since a finished check keeps no shadow memory. So it finds
    all that the partial check found.
    """

    def __init__(self, report: Report, place: int) -> None:
        self.report, self.place = report, place
        before = report.checks[place].result
        assert before is not None
        self._before, self._check = before, CheckRun(before, "patient", before.in_order)
        self.cancel = self._check.cancel

    def __iter__(self) -> Iterator[float]:
        """At its end `report` has the new findings and verdicts."""
        before = self._before
        yield from (done / before.simulation.threads.blocks for done in self._check)
        if len(self._check.result.batches) < len(before.batches):
            return
        report = self.report  # a late run may have joined it meanwhile
        check = _reported(report.checks[self.place].label, self._check.result)
        checks = (*report.checks[: self.place], check, *report.checks[self.place + 1 :])
        runs = tuple(
            with_findings(run, check)
            if run.kernel_label == check.label and not before.errors
            else run
            for run in report.runs
        )
        self.report = replace(report, runs=runs, checks=checks)


def _summary(result: CheckResult) -> str:
    errors = len(result.errors)
    counts = {"error": errors, "warning": len(result.findings) - errors}
    parts = [counted(count, noun) for noun, count in counts.items() if count]
    return f"found {' and '.join(parts)}" if parts else ""


def describe_finding(finding: Finding) -> str:
    lines = " and ".join(map(str, finding.lines))
    return f"{_NOUNS[finding.kind]} on line{'s' * (len(finding.lines) > 1)} {lines}"


def quick_check(setup: Setup) -> CheckReport:
    return run_pending_check(setup, CheckReport(setup.candidate.label, "pending", ""), False, None)


def with_findings(run: RunReport, check: CheckReport) -> RunReport:
    """The run, failed if the check found an error."""
    errors = check.result.errors if check.result else []
    if not errors or run.error is not None:
        return run
    joint = "and" if run.verdict in ("fail", "differ") else "but"
    reason = run.reason.replace(LOOK_FOR_A_RACE, "")  # the check has done that
    reason = f"{reason}, {joint} the check found {describe_finding(errors[0])}"
    return replace(run, verdict="fail", reason=reason)
