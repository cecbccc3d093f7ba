"""The submissions of a class on their way to being graded."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from pathlib import Path

from playground.teaching.marking import marks, sheet, submissions, syllabus
from playground.teaching.marking.files import Archives, Unreadable
from playground.teaching.marking.marks import Mark
from playground.teaching.marking.submissions import Submission
from playground.teaching.marking.syllabus import Unusable
from playground.ui.grader.supervisor import Conditions, Supervisor

_MOST_SHOWN = 10
_CHECKPOINT = "only Jupyter's checkpoint copy was handed in, which may be older than the work"


class Classwork:
    """`marks` has a row for every submission from the start, and is true at any moment."""

    def __init__(
        self, source: Path, archives: Archives, handouts: Sequence[Path], conditions: Conditions
    ) -> None:
        own = syllabus.teachers_own(conditions.exercises)
        teachers = [*handouts, *filter(None, [conditions.exercises])]
        try:
            found = submissions.find(source, archives, besides=teachers)
        except Unreadable as error:
            raise Unusable(
                f"{source}: {error}. Name the folder or the zip archive that holds the notebooks."
            ) from None
        except OSError as error:
            raise Unusable(f"Cannot unpack into the temporary folder: {error.strerror}.") from None
        if not found:
            raise Unusable(f"There is nothing to grade in {source}.")
        self._conditions, self._work = conditions, found
        cells = (cell for each in found if not isinstance(each.cells, str) for cell in each.cells)
        attempted = [cell.exercise for cell in cells if cell.exercise]
        if handouts:
            self.syllabus = syllabus.from_handouts(handouts, own)
        else:
            self.syllabus = syllabus.from_attempts(attempted, own)
        if not self.syllabus.counted:
            raise Unusable(_why_nothing_counts(found, attempted))
        if conditions.exercises:
            syllabus.rehearse(conditions.exercises, self.syllabus.counted)
        self.marks = [marks.not_graded(each.name, "grading was interrupted") for each in found]

    def grade(self, jobs: int, on_mark: Callable[[Mark], None]) -> None:
        """After an exception, such as an interrupt, no submission is left running."""
        abandon, count = threading.Event(), min(jobs, len(self._work))
        supervisors = [Supervisor(self._conditions, abandon) for _ in range(count)]
        idle = list(supervisors)

        def grade_row(row: int) -> Mark:
            supervisor = idle.pop()
            try:
                self.marks[row] = self._mark(self._work[row], supervisor)
            finally:
                idle.append(supervisor)
            return self.marks[row]

        pool = ThreadPoolExecutor(count)
        try:
            for done in as_completed([pool.submit(grade_row, n) for n in range(len(self._work))]):
                on_mark(done.result())
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            abandon.set()
            pool.shutdown()
            for supervisor in supervisors:
                supervisor.close()

    def _mark(self, each: Submission, supervisor: Supervisor) -> Mark:
        if isinstance(each.cells, str):
            return marks.unreadable(each.name, each.cells, self.syllabus)
        try:
            run = supervisor.run(each.cells, each.neighbours)
        except OSError as error:  # a full disk, say
            return marks.not_graded(each.name, str(error))
        mark = marks.mark(each.name, each.cells, run, self.syllabus)
        return replace(mark, remarks=[_CHECKPOINT, *mark.remarks]) if each.is_checkpoint else mark


def _why_nothing_counts(found: Sequence[Submission], attempted: Sequence[str]) -> str:
    unread = [f"  {each.name}: {each.cells}" for each in found if isinstance(each.cells, str)]
    if attempted:
        names = marks.listed(list(dict.fromkeys(attempted)))
        why = (
            f"no lesson has {names}. A notebook's own definitions do not count: put them in a "
            "Python file, and name it with --exercises FILE.py."
        )
    elif len(unread) < len(found):
        why = (
            "no notebook has a `%%kernel --exercise` cell. Check that these are the submissions, "
            "or say what counts with --handout NOTEBOOK or --exercises FILE.py."
        )
    else:
        why = "no notebook could be read."
    lines = [f"There are no exercises to count: {why}", *unread[:_MOST_SHOWN]]
    return "\n".join(map(sheet.printable, lines))
