"""Tells the JupyterLab extension, after each cell, what to underline and which device is in use.

A bulletin is a payload of the cell's reply. So it is no output, no notebook stores it, other front
ends pass over it, and the page never has to ask a kernel that may be busy.
`extension/src/lab/bulletins.ts` reads it.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from playground.compiler.diagnostics import KernelError, Source, Span
from playground.tools.comparison.report import Report
from playground.ui.notebook.cell import Cell
from playground.ui.notebook.devices import device_status
from playground.ui.notebook.marks import Mark, TypedCell, cell_error_mark, error_mark, report_marks

SOURCE = "kernel-playground"
VERSION = 1  # a page and a kernel may come from different installations
_MOST_MARKS = 200
_MOST_CELLS = 1000


class Bulletins:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._cells: dict[str, TypedCell] = {}  # by id, as each last ran, the latest last
        self._marks: dict[tuple[Span, str], Mark] = {}

    def cell_started(self, _info: object) -> None:
        self._marks = {}

    def note_error(self, error: Exception, cell: Cell) -> None:
        self._note([cell_error_mark(error, cell, self._shell.user_ns)])

    def note_report(self, report: Report) -> None:
        self._note(report_marks(report))

    def cell_ended(self, result: Any) -> None:
        request = self._shell.get_parent() or {}
        origin = request.get("metadata", {}).get("cellId")
        if not isinstance(origin, str):  # this front end has no cells
            return
        self._cells.pop(origin, None)
        self._cells[origin] = TypedCell(request["content"].get("code", ""))
        if len(self._cells) > _MOST_CELLS:
            del self._cells[next(iter(self._cells))]
        error = result.error_in_exec if result else None
        if isinstance(error, KernelError) and error.span is not None:
            self._note([error_mark(error, error.span)])
        bulletin = {"origin": origin, "cells": self._underlines(), "device": device_status()}
        self._shell.payload_manager.write_payload(
            {"source": SOURCE, "version": VERSION, **bulletin}
        )

    def _note(self, marks: Iterable[Mark]) -> None:
        """Several back ends may meet one fault, which is marked once."""
        for mark in marks:
            if len(self._marks) < _MOST_MARKS:
                self._marks.setdefault((mark.span, mark.title), mark)

    def _underlines(self) -> list[dict[str, object]]:
        """By cell, since a fault may lie in a kernel or a helper that an earlier cell defined."""
        by_source: dict[Source, list[Mark]] = {}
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
