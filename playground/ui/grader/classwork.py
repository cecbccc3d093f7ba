"""Grades a class's submissions, several at once, and keeps the CSV of their marks up to date."""

from __future__ import annotations

import contextlib
import itertools
import os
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
            syllabus.validate(conditions.exercises, self.syllabus.counted)
        self.marks = [marks.not_graded(each.name, "grading was interrupted") for each in found]

    def grade(self, jobs: int, on_mark: Callable[[Mark], None]) -> None:
        """After an exception, such as an interrupt, no submission is left running."""
        abandon, count = threading.Event(), min(jobs, len(self._work))
        supervisors = [Supervisor(self._conditions, abandon) for _ in range(count)]
        idle = list(supervisors)

        def grade_row(row: int) -> Mark:
            supervisor = idle.pop()
            try:
                each = self._work[row]
                self.marks[row] = replace(self._mark(each, supervisor), learner=each.learner)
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
        if each.parts:
            parts = [self._mark(part, supervisor) for part in each.parts if self._may_count(part)]
            return marks.combined(each.name, parts, self.syllabus)
        try:
            run = supervisor.run(each.cells, each.neighbours)
        except OSError as error:  # a full disk, say
            return marks.not_graded(each.name, str(error))
        mark = marks.mark(each.name, each.cells, run, self.syllabus)
        return replace(mark, remarks=[_CHECKPOINT, *mark.remarks]) if each.is_checkpoint else mark

    def _may_count(self, part: Submission) -> bool:
        """An edited tour, say, cannot change the score, so it is not run."""
        cells, syllabus = part.cells, self.syllabus
        if isinstance(cells, str):
            return True
        names = {cell.exercise for cell in cells if cell.exercise}
        return bool(names.intersection(syllabus.counted) or names - syllabus.known)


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


class GradesFile:
    """The CSV on disk. Until every row is graded it has another name, to spare an earlier file."""

    def __init__(self, classwork: Classwork, path: Path) -> None:
        self._classwork, self._path = classwork, path
        names = (path.with_name(f"{path.stem}.unfinished-{n}.csv") for n in itertools.count(1))
        self._unfinished = next(name for name in names if not os.path.lexists(name))

    def save_so_far(self) -> str | None:
        """Writes the unfinished file, and returns what went wrong, if anything did."""
        return self._save(self._unfinished)

    def close(self, is_whole: bool) -> tuple[bool, str]:
        """Whether the file that was asked for is written, and where the results are."""
        if not is_whole:
            why = f"Some submissions were not graded, so {self._path.name} was not written."
        elif problem := self._save(self._path):
            why = f"Cannot write {self._path}: {problem}."
        else:
            with contextlib.suppress(OSError):
                self._unfinished.unlink()
            return True, f"Wrote {self._path}"
        if problem := self.save_so_far():
            why += f"\nCannot write {self._unfinished}: {problem}. Here is the CSV:"
            return False, f"{why}\n\n{self._text()}"
        return False, f"{why}\nThe results are in {self._unfinished}"

    def _text(self) -> str:
        return sheet.csv_text(self._classwork.marks, self._classwork.syllabus.counted)

    def _save(self, path: Path) -> str | None:
        draft = path.with_name(f".{path.name}.{os.getpid()}")
        try:
            draft.write_bytes(self._text().encode("utf-8-sig"))  # or Excel garbles accents
            draft.replace(path)
        except OSError as error:
            return error.strerror or str(error)
        finally:
            with contextlib.suppress(OSError):
                draft.unlink()
        return None
