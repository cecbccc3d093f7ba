"""What becomes of a cell's results: when they are first shown, and how they are written back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from playground.comparison.experiment import Outcome
from playground.comparison.job import Job
from playground.comparison.report import Report, RunReport, Version
from playground.runtime import backends
from playground.runtime.arguments import is_writable
from playground.runtime.foreign import note_write

_QUICK = 0.02  # seconds for one launch


def is_worth_showing(report: Report, unchanged: Version | None) -> bool:
    """Whether to show a report that still awaits runs."""
    if all(run.error for run in report.runs):
        return False  # if the others fail too, the cell shows only the error
    if any(run.printed is not None for run in report.runs):
        return False  # the text goes above the widget, and depends on what the others print
    left = [label for label in report.awaited if label in backends.NAMES]
    if unchanged is None or not left:  # a GPU's time may be all that is awaited
        return True
    # Nothing is left to compile, and a browser that draws meanwhile would disturb the timing.
    runs = (unchanged.runs.get(backend) for backend in left)
    return not all(run and run.times and run.times[-1].median < _QUICK for run in runs)


def abandoned(outcome: Outcome) -> Outcome:
    reason = "the check was stopped and did not finish, so a race may have been missed"
    checks = tuple(
        replace(check, state="partial", reason=reason) if check.state == "pending" else check
        for check in outcome.report.checks
    )
    return replace(outcome, report=replace(outcome.report, checks=checks))


def write_back(job: Job, run: RunReport, zero: Sequence[str]) -> None:
    results = {job.storage[name]: job.originals[job.storage[name]] for name in zero}
    results |= {
        job.storage[name]: output.values
        for name, output in run.outputs.items()
        if job.storage[name] in job.call.written
    }
    for key, values in results.items():
        target: Any = job.call.arrays[key]
        if is_writable(target):
            target[...] = values
            note_write(target)


def accumulation(job: Job, fresh: Sequence[str]) -> list[str]:
    carried = (job.call.read & job.call.written) - {job.storage.get(name) for name in fresh}
    return [
        f"{name} is both read and written, so running the cell again may accumulate on this "
        f"result. To start from zeros each time, add --zero {name}."
        for name in sorted(carried)
    ]
