"""Tells the JupyterLab extension, after each cell, what to underline and which device is in use.

The message is a payload of the cell's reply. So it is no output, no notebook stores it, other front
ends ignore it, and the page never has to ask a kernel that may be busy.
`extension/src/lab/messages.ts` reads it.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from playground.compiler.diagnostics import KernelError, Source, Span, counted
from playground.devices import registry
from playground.devices.cpu.machine import processor_name
from playground.devices.protocol import IN_BROWSER
from playground.tools.comparison.report import Report
from playground.ui.notebook.cell import Cell
from playground.ui.notebook.evaluation import explain, locate
from playground.ui.views.wording import shortened

if TYPE_CHECKING:
    from playground.programs.process import Problem

SOURCE = "kernel-playground"
VERSION = 1  # a page and a kernel may come from different installations
_MOST_MARKS = 200
_MOST_CELLS = 1000
_LONGEST_TEXT = 2000


class LabMessages:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._cells: dict[str, TypedCell] = {}  # by id, as each last ran, the latest last
        self._marks: dict[tuple[Span, str], Underline] = {}

    def cell_started(self, _info: object) -> None:
        self._marks = {}

    def note_error(self, error: Exception, cell: Cell) -> None:
        """An error with no place of its own goes under the magic's name."""
        flags = cell.flags
        name = replace(flags, column=flags.column - len("%%kernel"), end_column=flags.column)
        place = locate(error, cell.source) or name
        if isinstance(error, KernelError):
            self._note_kernel_error(error, place)
        else:
            hint = explain(error, cell.source, self._shell.user_ns)
            self._note(Underline(place, "error", type(error).__name__, str(error), hint))

    def note_report(self, report: Report) -> None:
        for run in report.runs:
            self._note_kernel_error(run.error)
        for result in (check.result for check in report.checks if check.result):
            for each in result.findings:
                for span in each.spans:
                    self._note(Underline(span, each.severity, each.kind, each.message, each.hint))

    def note_problem(self, problem: Problem) -> None:
        """A mistake that a CUDA program has met, and gone on from."""
        for span in problem.spans:
            self._note(
                Underline(span, problem.severity, problem.severity, problem.message, problem.hint)
            )

    def cell_ended(self, result: Any) -> None:
        request = self._shell.get_parent() or {}
        origin = request.get("metadata", {}).get("cellId")
        if not isinstance(origin, str):  # this front end has no cells
            return
        self._cells.pop(origin, None)
        self._cells[origin] = TypedCell(request["content"].get("code", ""))
        if len(self._cells) > _MOST_CELLS:
            del self._cells[next(iter(self._cells))]
        self._note_kernel_error(result and result.error_in_exec)
        message = {"origin": origin, "cells": self._underlines(), "device": device_status()}
        self._shell.payload_manager.write_payload({"source": SOURCE, "version": VERSION, **message})

    def _note_kernel_error(self, error: object, default: Span | None = None) -> None:
        if isinstance(error, KernelError) and (span := error.span or default):
            self._note(Underline(span, "error", type(error).__name__, error.message, error.hint))

    def _note(self, mark: Underline) -> None:
        """A fault that several back ends report is underlined once."""
        if len(self._marks) < _MOST_MARKS:
            self._marks.setdefault((mark.span, mark.title), mark)

    def _underlines(self) -> list[dict[str, object]]:
        """By cell, since a fault may lie in a kernel or a helper that an earlier cell defined."""
        by_source: dict[Source, list[Underline]] = {}
        for mark in self._marks.values():
            by_source.setdefault(mark.span.source, []).append(mark)
        found: list[dict[str, object]] = []
        for source, marks in by_source.items():
            for name, cell in reversed(self._cells.items()):
                if cell.holds(source):
                    underlines = [cell.underline(mark) for mark in marks]
                    found.append({"id": name, "text": cell.text, "underlines": underlines})
                    break
        return found


@dataclass(frozen=True)
class Underline:
    span: Span
    severity: str
    title: str  # such as "BoundsError" or "race"
    message: str
    hint: str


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
            _unspaced(typed).endswith(_unspaced(line)) or "get_ipython()" in line
            for typed, line in pairs
        )

    def underline(self, mark: Underline) -> dict[str, object]:
        """The span's first line. Columns count UTF-16 units, as a browser does."""
        span = mark.span
        lines = _lines(span.source.text)
        from_end = max(len(lines) - span.line, 0)
        number = max(len(self._lines) - from_end, 1)
        typed, line = self._lines[number - 1], lines[-1 - from_end]
        shift = len(typed) - len(line)
        start = min(span.column + shift, len(typed) - 1)
        end = start + max(len(span.text), 1)
        if start < 0 or (span.text and _unspaced(typed[start:end]) != _unspaced(span.text)):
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


def _unspaced(text: str) -> str:
    return "".join(text.split())


def _units(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def device_status() -> dict[str, object]:
    """It uses only what is known already, so that a cell's end never waits for a device."""
    device, cpu = registry.webgpu().status(), registry.host()
    why_no_cpu = cpu.unavailable() if IN_BROWSER else None
    if device is None:
        label, adapter = "GPU: not opened yet", "it was still opening when the last cell ended"
    elif isinstance(device, str):
        label, adapter = f"No GPU: {'simulator' if why_no_cpu else 'CPU'} only", device
    elif device.software:
        label, adapter = "No GPU: software adapter", f"{device.name}, which imitates a GPU"
    else:
        label, adapter = f"GPU: {device.name}", device.name
    processor = why_no_cpu or f"{processor_name()}, {counted(cpu.threads, 'thread')}"
    return {"label": label, "details": [f"wgsl: {adapter}", f"cpu: {processor}"]}
