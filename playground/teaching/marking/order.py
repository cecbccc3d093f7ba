"""Explains a notebook that worked for its author, but not from top to bottom."""

from __future__ import annotations

import re
from collections.abc import Sequence

from playground.teaching.marking.journal import Run
from playground.teaching.marking.notebooks import Cell

LOAD = "%load_ext playground"
_UNDEFINED = re.compile(r"(\w+)'? is not defined")
_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*")
# Cells are not all Python, so these stand in for a parser. They decide remarks, never scores.
_GLOBALS = re.compile(
    r"^(?:(?:def|class) +(\w+)|(?:from +\S+ +)?import (.*)|([\w, ]+)(?::[\w ]+)?=(?!=))", re.M
)
_LOCALS = re.compile(r"^ *def (.*)|^ *for (.*?) in |^([\w, \t]+)=(?!=)", re.M)


def lacks_magic(error: str) -> bool:
    return error.startswith("UsageError") and "`%%kernel` not found" in error


def fault(cells: Sequence[Cell], run: Run) -> str | None:
    """The first cell to fail for want of something that a later cell provides."""
    for position, cell in enumerate(cells):
        needed = _needs(cell, run)
        for later in cells[position + 1 :] if needed else ():
            # A cell that failed with no error may have seen the later value when its author ran it.
            if cell.number in run.errors or 0 < (later.saved_count or 0) < (cell.saved_count or 0):
                for name in sorted(needed & _provides(later)):
                    return f"cell {cell.number} needs `{name}`, which is in cell {later.number}"
    return None


def _needs(cell: Cell, run: Run) -> set[str]:
    if error := run.errors.get(cell.number):
        return {LOAD} if lacks_magic(error) else set(_UNDEFINED.findall(error))
    verdict = run.verdicts.get(cell.number)
    if verdict is None or verdict.ok:
        return set()
    code = re.sub(r"(#|%%).*", "", cell.source)
    return set(_NAME.findall(code)) - _names(_LOCALS, code)


def _provides(cell: Cell) -> set[str]:
    loads = re.search(r"^%(re)?load_ext +playground\b", cell.source, re.M)
    return _names(_GLOBALS, cell.source) | ({LOAD} if loads else set())


def _names(statements: re.Pattern[str], source: str) -> set[str]:
    return {name for parts in statements.findall(source) for name in _NAME.findall(" ".join(parts))}
