"""What becomes of a cell's results: when they are first shown, and how they are written back."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from playground.devices import registry
from playground.runtime.arguments import is_writable
from playground.runtime.foreign import note_write
from playground.tools.comparison.experiment import Outcome
from playground.tools.comparison.job import Job
from playground.tools.comparison.report import Report, RunReport, Version
from playground.ui.notebook.leftovers import goes_on

_QUICK = 0.02  # seconds for one launch


def is_worth_showing(report: Report, unchanged: Version | None) -> bool:
    """Whether to show a report that still awaits runs."""
    if all(run.error for run in report.runs):
        return False  # if the others fail too, the cell shows only the error
    if any(run.printed is not None for run in report.runs):
        return False  # the text goes above the widget, and depends on what the others print
    left = [label for label in report.awaited if label in registry.NAMES]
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


def delivered_run(outcome: Outcome) -> RunReport:
    """The first good run, if there is one."""
    finished = [run for run in outcome.report.runs if run.error is None]
    return next((run for run in finished if run.verdict != "fail"), finished[0])


def delivered(outcome: Outcome) -> dict[str, NDArray[Any]]:
    """What is to be written back, by parameter.

    A failed run leaves what the reference reads, or the next run would be held to its mistake.
    """
    (job,), run = outcome.jobs, delivered_run(outcome)
    results = {name: job.originals[job.storage[name]] for name in outcome.options.zero}
    written = (name for name in run.outputs if job.storage[name] in job.call.written)
    results |= {name: run.outputs[name].values for name in written}
    kept = job.read_by_reference if run.verdict == "fail" else ()
    return {name: values for name, values in results.items() if name not in kept}


def write_back(job: Job, name: str, values: NDArray[Any]) -> None:
    target: Any = job.call.arrays[job.storage[name]]
    if is_writable(target):
        target[...] = values
        note_write(target)


def with_delivery_notes(outcome: Outcome) -> Outcome:
    (job,), results = outcome.jobs, delivered(outcome)
    written = (name for name in job.outputs if job.storage[name] in job.call.written)
    notes = [
        f"{name} is left as it was, because the run failed and the reference reads it."
        for name in written
        if name not in results
    ]
    notes += [
        f"{name} is updated in place, so running the cell again goes on from this result."
        for name in results.keys() & job.entrant.values.keys() - set(outcome.options.zero)
        if goes_on(job, name)
    ]
    return replace(outcome, report=replace(outcome.report, notes=(*outcome.report.notes, *notes)))
