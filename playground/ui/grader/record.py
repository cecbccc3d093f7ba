"""The CSV on disk. Until every row is graded it has another name, to spare an earlier file."""

from __future__ import annotations

import contextlib
import itertools
import os
from pathlib import Path

from playground.teaching.marking import sheet
from playground.ui.grader.classwork import Classwork


class Record:
    def __init__(self, classwork: Classwork, path: Path) -> None:
        self._classwork, self._path = classwork, path
        names = (path.with_name(f"{path.stem}.unfinished-{n}.csv") for n in itertools.count(1))
        self._unfinished = next(name for name in names if not os.path.lexists(name))

    def save_so_far(self) -> str | None:
        """What went wrong, if anything did."""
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
