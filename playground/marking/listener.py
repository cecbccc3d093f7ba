"""Runs in a submission's kernel before its first cell: notes the grades and drops other output."""

from __future__ import annotations

import io
import os
import sys
from pathlib import Path
from typing import Any

from playground.marking import journal
from playground.workshop import catalogue
from playground.workshop.grade import MIME_TYPE


class _Discard(io.TextIOWrapper):
    def __setattr__(self, name: str, value: object) -> None:
        """IPython would replace `write` with one that keeps all the text in memory."""


def install(shell: Any, journal_path: str) -> None:
    def note_grade(message: dict[str, Any]) -> None:
        """A hook that returns no message ends that message's journey."""
        if grade := message["content"].get("data", {}).get(MIME_TYPE):
            details = grade["exercise"], grade["ok"], grade["reason"]
            journal.write(Path(journal_path), "grade", *details)
            if catalogue.is_overruled_by_a_lesson(grade["exercise"]):
                journal.write(Path(journal_path), "namesake", grade["exercise"])

    shell.display_pub.register_hook(note_grade)
    shell.ask_exit = lambda: None  # a stray exit() should not cost the later exercises
    sys.stdout = sys.stderr = _Discard(io.FileIO(os.devnull, "w"), "utf-8", "replace")
    if teachers_file := os.environ.get(catalogue.FILE_VARIABLE):
        catalogue.names()  # runs the file before a learner's module can stand in for its imports
        sys.path.append(os.path.dirname(teachers_file))  # the notebook may import it too
