"""Turns a notebook's run into a mark: a result for each exercise, and remarks on what failed."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from playground.teaching.marking.journal import Ending, NotebookRun
from playground.teaching.marking.notebooks import SubmittedCell
from playground.teaching.marking.syllabus import SUPPLY_IT, Syllabus

Result = Literal["pass", "fail", "not reached", "missing"]
_SHORTFALLS: dict[Result, str] = {
    "fail": "failed",
    "not reached": "not reached",
    "missing": "missing",
}
_BEST_FIRST: list[Result] = ["pass", *_SHORTFALLS]
_MOST_LISTED = 4
_STOPS = {
    "crashed": "Python crashed in cell {cell} ({why})",
    "time limit": "stopped in cell {cell} at the time limit of {why}",
    "memory limit": "stopped in cell {cell} at the memory limit of {why}",
}
LOAD = "%load_ext playground"
_UNDEFINED = re.compile(r"(\w+)'? is not defined")
_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*")
# Cells are not all Python, so these stand in for a parser. They decide remarks, never scores.
_GLOBALS = re.compile(
    r"^(?:(?:def|class) +(\w+)|(?:from +\S+ +)?import (.*)|([\w, ]+)(?::[\w ]+)?=(?!=))", re.M
)
_LOCALS = re.compile(r"^ *def (.*)|^ *for (.*?) in |^([\w, \t]+)=(?!=)", re.M)


@dataclass(frozen=True)
class Mark:
    submission: str
    status: Ending | Literal["unreadable"]
    remarks: Sequence[str]
    results: Mapping[str, Result] = field(default_factory=dict)
    reasons: Sequence[str] = ()  # the grader's, for each exercise that failed
    learner: str = ""

    @property
    def score(self) -> int | None:
        """Work that was never run has no score, which is not a score of zero."""
        return None if self.status == "not graded" else [*self.results.values()].count("pass")


def not_graded(submission: str, why: str) -> Mark:
    return Mark(submission, "not graded", [f"not graded: {why}"])


def unreadable(submission: str, why: str, syllabus: Syllabus) -> Mark:
    return Mark(submission, "unreadable", [why], dict.fromkeys(syllabus.counted, "missing"))


def mark(
    submission: str, cells: Sequence[SubmittedCell], run: NotebookRun, syllabus: Syllabus
) -> Mark:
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

    remarks = [*_run_remarks(cells, run), *_cell_remarks(cells, syllabus)]
    if run.namesakes:
        remarks.append(
            f"it defines {listed(sorted(run.namesakes))}, but a lesson's exercise of that name "
            f"was used: if it is yours, {SUPPLY_IT}"
        )
    return Mark(submission, run.ending, [*remarks, *_shortfalls(results)], results, reasons)


def combined(submission: str, parts: Sequence[Mark], syllabus: Syllabus) -> Mark:
    """One mark from those of a learner's notebooks, with each exercise's best result."""
    for part in parts:
        if part.score is None:
            return Mark(submission, part.status, [f"{part.submission}: {part.remarks[0]}"])
    results: dict[str, Result] = {
        name: min((part.results[name] for part in parts), key=_BEST_FIRST.index, default="missing")
        for name in syllabus.counted
    }
    remarks, reasons = [], []
    for part in parts:
        repeated = set(_shortfalls(part.results))
        remarks += [f"{part.submission}: {each}" for each in part.remarks if each not in repeated]
        reasons += [each for each in part.reasons if results[each.partition(":")[0]] != "pass"]
    troubled = [part.status for part in parts if part.status != "complete"]
    status = troubled[0] if troubled else "complete"
    return Mark(submission, status, [*remarks, *_shortfalls(results)], results, reasons)


def _shortfalls(results: Mapping[str, Result]) -> Iterator[str]:
    for result, label in _SHORTFALLS.items():
        if names := [name for name in results if results[name] == result]:
            yield f"{label}: {listed(names)}"


def _result(attempts: Sequence[SubmittedCell], run: NotebookRun) -> tuple[Result, str]:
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


def _run_remarks(cells: Sequence[SubmittedCell], run: NotebookRun) -> Iterator[str]:
    if run.ending in _STOPS:
        yield _STOPS[run.ending].format(cell=run.last_cell, why=run.why)
    if disorder := order_fault(cells, run):
        yield f"cells are out of order: {disorder}"
    # An exercise's error is its reason for failing, unless the magic itself is absent.
    exercises = {cell.number for cell in cells if cell.exercise}
    raised = [(n, e) for n, e in run.errors.items() if n not in exercises or lacks_magic(e)]
    for number, error in raised[:1]:
        what = f"ran before any `{LOAD}`" if lacks_magic(error) else f"raised {error}"
        yield f"cell {number} {what}" + f" (and {len(raised) - 1} more)" * (len(raised) > 1)


def _cell_remarks(cells: Sequence[SubmittedCell], syllabus: Syllabus) -> Iterator[str]:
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


def lacks_magic(error: str) -> bool:
    return error.startswith("UsageError") and "`%%kernel` not found" in error


def order_fault(cells: Sequence[SubmittedCell], run: NotebookRun) -> str | None:
    """Describes the first cell that fails because it needs a name which a later cell defines."""
    for position, cell in enumerate(cells):
        needed = _needs(cell, run)
        for later in cells[position + 1 :] if needed else ():
            # A cell that failed with no error may have seen the later value when its author ran it.
            if cell.number in run.errors or 0 < (later.saved_count or 0) < (cell.saved_count or 0):
                for name in sorted(needed & _provides(later)):
                    return f"cell {cell.number} needs `{name}`, which is in cell {later.number}"
    return None


def _needs(cell: SubmittedCell, run: NotebookRun) -> set[str]:
    if error := run.errors.get(cell.number):
        return {LOAD} if lacks_magic(error) else set(_UNDEFINED.findall(error))
    verdict = run.verdicts.get(cell.number)
    if verdict is None or verdict.ok:
        return set()
    code = re.sub(r"(#|%%).*", "", cell.source)
    return set(_NAME.findall(code)) - _names(_LOCALS, code)


def _provides(cell: SubmittedCell) -> set[str]:
    loads = re.search(r"^%(re)?load_ext +playground\b", cell.source, re.M)
    return _names(_GLOBALS, cell.source) | ({LOAD} if loads else set())


def _names(statements: re.Pattern[str], source: str) -> set[str]:
    return {name for parts in statements.findall(source) for name in _NAME.findall(" ".join(parts))}
