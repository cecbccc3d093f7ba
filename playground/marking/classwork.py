"""A folder of submissions on its way to being graded."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from playground.marking import marks, submissions, supervisor, syllabus
from playground.marking.marks import Mark
from playground.marking.submissions import Cell, Submission
from playground.marking.supervisor import Conditions
from playground.marking.syllabus import Unusable


class Classwork:
    """`marks` has a row for every submission from the start, and is true at any moment."""

    def __init__(self, folder: Path, handouts: Sequence[Path], conditions: Conditions) -> None:
        own = syllabus.teachers_own(conditions.exercises)
        teachers = [*handouts, *filter(None, [conditions.exercises])]
        try:
            found = submissions.find(folder, besides=teachers)
        except OSError as error:
            raise Unusable(
                f"Cannot list {folder}: {error.strerror}. Name the folder that holds the notebooks."
            ) from None
        if not found:
            raise Unusable(f"There is nothing to grade in {folder}.")
        self._conditions = conditions
        self._work = [(each, _read(each.path)) for each in found]
        if handouts:
            self.syllabus = syllabus.from_handouts(handouts, own)
        else:
            cells = (cell for _, read in self._work if isinstance(read, list) for cell in read)
            self.syllabus = syllabus.from_attempts([c.exercise for c in cells if c.exercise], own)
        if conditions.exercises:
            syllabus.rehearse(conditions.exercises, self.syllabus.counted)
        self.marks = [marks.not_graded(each.name, "grading was interrupted") for each in found]

    def grade(self, jobs: int, on_mark: Callable[[Mark], None]) -> None:
        """After an exception, such as an interrupt, no submission is left running."""
        abandon = threading.Event()

        def grade_row(row: int) -> Mark:
            self.marks[row] = self._mark(*self._work[row], abandon)
            return self.marks[row]

        pool = ThreadPoolExecutor(jobs)
        try:
            for done in as_completed([pool.submit(grade_row, n) for n in range(len(self._work))]):
                on_mark(done.result())
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            abandon.set()
            pool.shutdown()

    def _mark(self, each: Submission, cells: list[Cell] | str, abandon: threading.Event) -> Mark:
        if isinstance(cells, str):
            return marks.unreadable(each.name, cells, self.syllabus)
        try:
            run = supervisor.run(each.path, cells, self._conditions, abandon)
        except OSError as error:  # a full disk, say
            return marks.not_graded(each.name, str(error))
        return marks.mark(each.name, cells, run, self.syllabus)


def _read(path: Path) -> list[Cell] | str:
    try:
        return submissions.code_cells(path)
    except submissions.Unreadable as error:
        return str(error)
