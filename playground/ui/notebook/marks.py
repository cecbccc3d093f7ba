"""Errors and findings as underlines, placed in a cell's text as its editor holds it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from playground.compiler.diagnostics import KernelError, Source, Span
from playground.tools.comparison.report import Report
from playground.ui.notebook.cell import Cell
from playground.ui.notebook.failures import explain, locate
from playground.ui.views.wording import shortened

_LONGEST_TEXT = 2000


@dataclass(frozen=True)
class Mark:
    span: Span
    severity: str
    title: str  # such as "BoundsError" or "race"
    message: str
    hint: str


def error_mark(error: KernelError, span: Span) -> Mark:
    return Mark(span, "error", type(error).__name__, error.message, error.hint)


def cell_error_mark(error: Exception, cell: Cell, variables: Iterable[str]) -> Mark:
    """An error with no place of its own goes under the magic's name."""
    flags = cell.flags
    name = replace(flags, column=flags.column - len("%%kernel"), end_column=flags.column)
    place = locate(error, cell.source) or name
    if isinstance(error, KernelError):
        return error_mark(error, error.span or place)
    hint = explain(error, cell.source, variables)
    return Mark(place, "error", type(error).__name__, str(error), hint)


def report_marks(report: Report) -> Iterator[Mark]:
    for run in report.runs:
        if run.error is not None and run.error.span is not None:
            yield error_mark(run.error, run.error.span)
    for result in (check.result for check in report.checks if check.result):
        for finding in result.findings:
            for span in finding.spans:
                yield Mark(span, finding.severity, finding.kind, finding.message, finding.hint)


class TypedCell:
    """A cell as it was typed. IPython and the magic strip blank lines, prompts and indentation
    before a `Source` is made of it, all from the start, so the two line up at their ends."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._lines = _lines(text)

    def holds(self, source: Source) -> bool:
        lines = _lines(source.text.lstrip())
        pairs = zip(reversed(self._lines), reversed(lines), strict=False)
        return len(lines) <= len(self._lines) and all(
            # IPython rewrites a line magic as such a call.
            _ink(typed).endswith(_ink(line)) or "get_ipython()" in line
            for typed, line in pairs
        )

    def underline(self, mark: Mark) -> dict[str, object]:
        """The span's first line. Columns count UTF-16 units, as a browser does."""
        span = mark.span
        lines = _lines(span.source.text)
        from_end = max(len(lines) - span.line, 0)
        number = max(len(self._lines) - from_end, 1)
        typed, line = self._lines[number - 1], lines[-1 - from_end]
        shift = len(typed) - len(line)
        start = min(span.column + shift, len(typed) - 1)
        end = start + max(len(span.text), 1)
        if start < 0 or (span.text and _ink(typed[start:end]) != _ink(span.text)):
            start, end = len(typed) - len(typed.lstrip()), len(typed)
        return {
            "line": number,
            "start": _units(typed[:start]),
            "end": _units(typed[:end]),
            "severity": mark.severity,
            "title": mark.title,
            "message": shortened(mark.message, _LONGEST_TEXT),
            "hint": shortened(mark.hint, _LONGEST_TEXT),
        }


def _lines(text: str) -> list[str]:
    return [line.rstrip(" \t") for line in re.split(r"\r\n?|\n", text.rstrip())]


def _ink(text: str) -> str:
    return "".join(text.split())


def _units(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2
