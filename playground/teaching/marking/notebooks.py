"""Reads the code of a submitted notebook. Saved outputs are never read."""

from __future__ import annotations

import json
import re
import unicodedata
from dataclasses import dataclass
from typing import Any

from playground.teaching.marking.files import File, Unreadable

_MOST_MEGABYTES = 200
# Browsers add .txt or .json, and a number to a second download.
_NOTEBOOK = re.compile(r".*\.ipynb( ?\(\d+\)|-\d+)?(\.txt|\.json)*", re.IGNORECASE | re.DOTALL)
# Looser than the magic, so that a cell which the magic refuses is still a failed attempt.
_GRADED_CELL = re.compile(
    r"(?:[^\w#\n%]*+(?:#.*|%%(?:time|capture)\b.*)?\n)*+"  # blank lines, comments and wrappers
    r"(?:In \[\d+\]:)?[^\w#\n%]*%%kernel\b[^#\n]*?[^\w\s#]exercise\b[^\w#\n]+(\w[\w-]*)"
)
_DASH = re.compile("[\N{HYPHEN}-\N{HORIZONTAL BAR}\N{MINUS SIGN}]")


@dataclass(frozen=True)
class SubmittedCell:
    number: int  # from 1, counting text cells too
    source: str
    saved_count: int | None  # when the learner last ran it

    @property
    def exercise(self) -> str | None:
        found = _GRADED_CELL.match(_DASH.sub("-", unicodedata.normalize("NFC", self.source)))
        return found[1] if found else None


def is_notebook(file: File) -> bool:
    return bool(_NOTEBOOK.fullmatch(file.name))


def code_cells(file: File) -> list[SubmittedCell]:
    """Reads formats 3 and 4. Any kernel name will do, and so will a file that fails the schema."""
    notebook = _json(file)
    try:
        sheets = [notebook] if "cells" in notebook else notebook["worksheets"]
        cells = [cell for sheet in sheets for cell in sheet["cells"]]
        return [_cell(n, cell) for n, cell in enumerate(cells, 1) if cell["cell_type"] == "code"]
    except (KeyError, TypeError):
        raise Unreadable("not a notebook: it is JSON, but has no list of cells") from None


def _json(file: File) -> Any:
    if file.size > _MOST_MEGABYTES * 2**20:
        remedy = "clear its outputs" if is_notebook(file) else "ask for the .ipynb file"
        raise Unreadable(f"larger than {_MOST_MEGABYTES} MB: {remedy}")
    if not (content := file.read()):
        raise Unreadable("not a notebook: the file is empty")
    if is_notebook(file) and content.startswith(b"PK\3\4"):
        raise Unreadable("not a notebook: it is a zip archive, whose name must end in .zip")
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        if not is_notebook(file):
            raise Unreadable("not a notebook: ask for the .ipynb file") from None
        if isinstance(error, json.JSONDecodeError):
            why = f"its JSON is damaged or cut short at line {error.lineno}"
        elif isinstance(error, UnicodeDecodeError):
            why = "it is not UTF-8 text"
        else:
            why = "its JSON is damaged"
        raise Unreadable(f"not a notebook: {why}") from None


def _cell(number: int, cell: dict[str, Any]) -> SubmittedCell:
    source = "".join(cell.get("source", cell.get("input")) or "")
    count = cell.get("execution_count", cell.get("prompt_number"))
    return SubmittedCell(
        number, re.sub(r"\r\n?", "\n", source), count if isinstance(count, int) else None
    )
