"""What a run has earned, and why no more."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from playground.teaching.marking import order
from playground.teaching.marking.journal import Ending, Run
from playground.teaching.marking.notebooks import Cell
from playground.teaching.marking.syllabus import SUPPLY_IT, Syllabus

Result = Literal["pass", "fail", "not reached", "missing"]
_SHORTFALLS: dict[Result, str] = {
    "fail": "failed",
    "not reached": "not reached",
    "missing": "missing",
}
_MOST_LISTED = 4
_STOPS = {
    "crashed": "Python crashed in cell {cell} ({why})",
    "time limit": "stopped in cell {cell} at the time limit of {why}",
    "memory limit": "stopped in cell {cell} at the memory limit of {why}",
}


@dataclass(frozen=True)
class Mark:
    submission: str
    status: Ending | Literal["unreadable"]
    remarks: Sequence[str]
    results: Mapping[str, Result] = field(default_factory=dict)
    reasons: Sequence[str] = ()  # the grader's, for each exercise that failed

    @property
    def score(self) -> int | None:
        """Work that was never run has no score, which is not a score of zero."""
        return None if self.status == "not graded" else [*self.results.values()].count("pass")


def not_graded(submission: str, why: str) -> Mark:
    return Mark(submission, "not graded", [f"not graded: {why}"])


def unreadable(submission: str, why: str, syllabus: Syllabus) -> Mark:
    return Mark(submission, "unreadable", [why], dict.fromkeys(syllabus.counted, "missing"))


def mark(submission: str, cells: Sequence[Cell], run: Run, syllabus: Syllabus) -> Mark:
    if run.ending is None or run.ending == "not graded":
        return not_graded(submission, run.why)
    if run.ending != "complete" and not run.last_cell:
        return not_graded(submission, f"the {run.ending} of {run.why} is too low to start Python")
    for cell in cells:
        if cell.number in run.broken and cell.exercise in syllabus.counted:
            return not_graded(submission, f"in cell {cell.number}, {run.broken[cell.number]}")
    results: dict[str, Result] = {}
    reasons = []
    for name in syllabus.counted:
        results[name], reason = _result([cell for cell in cells if cell.exercise == name], run)
        reasons += [f"{name}: {reason}"] * bool(reason)

    remarks = [*_mishaps(cells, run), *_oddities(cells, syllabus)]
    if run.namesakes:
        remarks.append(
            f"it defines {listed(sorted(run.namesakes))}, but a lesson's exercise of that name "
            f"was used: if it is yours, {SUPPLY_IT}"
        )
    for result, label in _SHORTFALLS.items():
        if names := [name for name in results if results[name] == result]:
            remarks.append(f"{label}: {listed(names)}")
    return Mark(submission, run.ending, remarks, results, reasons)


def _result(attempts: Sequence[Cell], run: Run) -> tuple[Result, str]:
    """A pass in any of an exercise's cells counts. Otherwise the last to run gives the reason."""
    outcome: tuple[Result, str] = ("not reached" if attempts else "missing", "")
    for cell in attempts:
        verdict = run.verdicts.get(cell.number)
        if verdict and verdict.exercise == cell.exercise:
            if verdict.ok:
                return "pass", ""
            outcome = "fail", verdict.reason
        elif cell.number == run.last_cell and run.ending != "complete":
            outcome = "fail", run.ending or ""
        elif cell.number <= run.last_cell:
            outcome = "fail", run.errors.get(cell.number, "its cell ran without being graded")
    return outcome


def _mishaps(cells: Sequence[Cell], run: Run) -> Iterator[str]:
    if run.ending in _STOPS:
        yield _STOPS[run.ending].format(cell=run.last_cell, why=run.why)
    if disorder := order.fault(cells, run):
        yield f"cells are out of order: {disorder}"
    # An exercise's error is its reason for failing, unless the magic itself is absent.
    exercises = {cell.number for cell in cells if cell.exercise}
    raised = [(n, e) for n, e in run.errors.items() if n not in exercises or order.lacks_magic(e)]
    for number, error in raised[:1]:
        what = f"ran before any `{order.LOAD}`" if order.lacks_magic(error) else f"raised {error}"
        yield f"cell {number} {what}" + f" (and {len(raised) - 1} more)" * (len(raised) > 1)


def _oddities(cells: Sequence[Cell], syllabus: Syllabus) -> Iterator[str]:
    attempts = Counter(cell.exercise for cell in cells if cell.exercise)
    if not attempts:
        yield "it has no `%%kernel --exercise` cell"
    if unknown := [name for name in attempts if name not in syllabus.known]:
        yield f"unknown exercise {listed(unknown)}: {SUPPLY_IT}"
    if extra := [n for n in attempts if n in syllabus.known and n not in syllabus.counted]:
        yield f"not in the handout, so not counted: {listed(extra)}"
    if again := [f"{name} ({count} cells)" for name, count in attempts.items() if count > 1]:
        yield f"repeated: {listed(again)}"


def listed(names: Sequence[str]) -> str:
    more = len(names) - _MOST_LISTED
    return ", ".join(names[:_MOST_LISTED]) + f" and {more} more" * (more > 0)
