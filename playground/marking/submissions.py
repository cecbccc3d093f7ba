"""Finds what was handed in, and reads its code. Saved outputs are never read."""

from __future__ import annotations

import json
import os
import re
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_MOST_MEGABYTES = 200
_CLUTTER = re.compile(r"\..*|__MACOSX|__pycache__|Thumbs\.db|desktop\.ini|.*-checkpoint\.ipynb")
_NOTEBOOK = re.compile(r".*\.ipynb(\.txt|\.json)?", re.IGNORECASE | re.DOTALL)  # as browsers save
# Looser than the magic, so that a cell which the magic refuses is still a failed attempt.
_GRADED_CELL = re.compile(
    r"(?:[^\w#\n%]*+(?:#.*|%%(?:time|capture)\b.*)?\n)*+"  # blank lines, comments and wrappers
    r"(?:In \[\d+\]:)?[^\w#\n%]*%%kernel\b[^#\n]*?[^\w\s#]exercise\b[^\w#\n]+(\w[\w-]*)"
)
_DASH = re.compile("[\N{HYPHEN}-\N{HORIZONTAL BAR}\N{MINUS SIGN}]")


class Unreadable(Exception):
    """Its text completes a sentence about the file."""


@dataclass(frozen=True)
class Submission:
    name: str
    path: Path


@dataclass(frozen=True)
class Cell:
    number: int  # from 1, counting text cells too
    source: str
    saved_count: int | None  # when the learner last ran it

    @property
    def exercise(self) -> str | None:
        found = _GRADED_CELL.match(_DASH.sub("-", unicodedata.normalize("NFC", self.source)))
        return found[1] if found else None


def find(folder: Path, besides: Collection[Path] = ()) -> list[Submission]:
    """Every notebook, and each file or folder at the top that is a hand-in with no notebook."""
    excluded = {os.path.realpath(path) for path in besides}
    found = []
    for entry in folder.iterdir():
        if _CLUTTER.fullmatch(entry.name):
            continue
        if os.path.isdir(entry):
            found += list(_notebooks_in(entry)) or [entry] * (entry.name != "pictures")
        elif entry.suffix.lower() != ".csv":
            found.append(entry)
    kept = [path for path in found if os.path.realpath(path) not in excluded]
    named = [Submission(_name(path, folder), path) for path in kept]
    return sorted(named, key=lambda each: (_alphabetical(each.name), each.name))


def is_notebook(path: Path) -> bool:
    return bool(_NOTEBOOK.fullmatch(path.name))


def _notebooks_in(folder: Path) -> Iterator[Path]:
    closed: list[OSError] = []
    for parent, folders, files in os.walk(folder, onerror=closed.append):
        folders[:] = [name for name in folders if not _CLUTTER.fullmatch(name)]
        paths = (Path(parent, name) for name in files if not _CLUTTER.fullmatch(name))
        yield from filter(is_notebook, paths)
    yield from (Path(error.filename) for error in closed)


def _name(path: Path, folder: Path) -> str:
    name = path.relative_to(folder).as_posix() + "/" * os.path.isdir(path)
    return unicodedata.normalize("NFC", name)  # macOS stores an accent apart from its letter


def _alphabetical(name: str) -> str:
    return unicodedata.normalize("NFD", name).casefold()


def code_cells(path: Path) -> list[Cell]:
    """Reads formats 3 and 4. Any kernel name will do, and so will a file that fails the schema."""
    notebook = _json(path)
    try:
        sheets = [notebook] if "cells" in notebook else notebook["worksheets"]
        cells = [cell for sheet in sheets for cell in sheet["cells"]]
        return [_cell(n, cell) for n, cell in enumerate(cells, 1) if cell["cell_type"] == "code"]
    except (KeyError, TypeError):
        raise Unreadable("not a notebook: it is JSON, but has no list of cells") from None


def _json(path: Path) -> Any:
    try:
        if path.is_dir():
            names = sorted(entry.name for entry in path.iterdir())
            raise Unreadable(
                f"no notebook in this folder, only: {', '.join(names[:3]) or 'nothing'}"
            )
        size = path.stat().st_size
        if not size or not path.is_file():
            raise Unreadable("not a notebook: the file is empty")
        if size > _MOST_MEGABYTES * 2**20:
            raise Unreadable(f"larger than {_MOST_MEGABYTES} MB: clear its outputs")
        content = path.read_bytes()
    except OSError as error:
        raise Unreadable(f"cannot be read: {error.strerror}") from None
    if content.startswith(b"PK\3\4"):
        raise Unreadable("not a notebook: it is a zip archive, to be unpacked first")
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        if not is_notebook(path):
            raise Unreadable("not a notebook: ask for the .ipynb file") from None
        if isinstance(error, json.JSONDecodeError):
            why = f"its JSON is damaged or cut short at line {error.lineno}"
        elif isinstance(error, UnicodeDecodeError):
            why = "it is not UTF-8 text"
        else:
            why = "its JSON is damaged"
        raise Unreadable(f"not a notebook: {why}") from None


def _cell(number: int, cell: dict[str, Any]) -> Cell:
    source = "".join(cell.get("source", cell.get("input")) or "")
    count = cell.get("execution_count", cell.get("prompt_number"))
    return Cell(number, re.sub(r"\r\n?", "\n", source), count if isinstance(count, int) else None)
