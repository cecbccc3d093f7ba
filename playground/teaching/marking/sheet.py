"""Marks as a table for the terminal and as CSV. Names and messages in them are learners' text."""

from __future__ import annotations

import csv
import io
import re
import textwrap
import unicodedata
from collections.abc import Sequence

from playground.compiler.diagnostics import width
from playground.teaching.marking.marks import Mark

VERSION = 1
_WIDEST_NAME = 48
_LONGEST_CELL = 30_000  # Excel's limit is 32,767 characters
# Where lists are written with semicolons, a spreadsheet starts a new cell at one, quoted or not.
_FORMULA = re.compile(r'(^|;)(?=[\s"]*[-+=@])')
_PLAINLY_A_PATH = re.compile(r"(\.[a-z]{2,}|/)$", re.IGNORECASE)


def printable(text: str) -> str:
    """One line, with escapes for control codes and for bytes of a file's name that are not text."""
    odd = ("Cc", "Cs", "Zl", "Zp")
    flat = re.sub(r"\n\s*", " ", text)
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in odd else c for c in flat)


def table(marks: Sequence[Mark], out_of: int, columns: int) -> str:
    rows: list[tuple[str, str, Sequence[str]]] = [("Submission", "Score", ["Remarks"])]
    for mark in marks:
        score = "-" if mark.score is None else f"{mark.score}/{out_of}"
        rows.append((printable(mark.submission), score, mark.remarks))
    names = min(max(width(name) for name, _, _ in rows), _WIDEST_NAME)
    scores = max(len(score) for _, score, _ in rows)
    margin = names + scores + 4
    lines = []
    for name, score, remarks in rows:
        if width(name) > names:
            lines.append(name)
            name = ""
        wrapper = textwrap.TextWrapper(
            max(columns - margin, 50), subsequent_indent="  ", break_on_hyphens=False
        )
        text = f"\n{' ' * margin}".join(x for r in remarks for x in wrapper.wrap(printable(r)))
        lines.append(f"{name}{' ' * (names - width(name))}  {score:>{scores}}  {text}".rstrip())
    return "\n".join(lines)


def csv_text(marks: Sequence[Mark], exercises: Sequence[str]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    results = [f"exercise:{name}" for name in exercises]
    first = ["submission", "score", "out_of", "status", "learner", "remarks"]
    writer.writerow([*first, *results, "reasons", "version"])
    for mark in marks:
        writer.writerow(
            [
                *(_name(mark.submission), mark.score, len(exercises), mark.status),
                *(_learner(mark.learner), _text(" | ".join(mark.remarks))),
                *(mark.results.get(name, "") for name in exercises),
                *(_text(" | ".join(mark.reasons)), VERSION),
            ]
        )
    return text.getvalue()


def _text(text: str) -> str:
    return _FORMULA.sub(r"\1'", printable(text)[:_LONGEST_CELL])


def _learner(name: str) -> str:
    """A student number, such as 00731, stays text."""
    text = _text(name)
    return f"'{text}" if re.search(r"\d", text) and not text.startswith("'") else text


def _name(name: str) -> str:
    """An ending such as .ipynb already keeps 007 or 1-2 from being read as a number or a date."""
    text = _text(name)
    return text if text.startswith("'") or _PLAINLY_A_PATH.search(text) else f"'{text}"
