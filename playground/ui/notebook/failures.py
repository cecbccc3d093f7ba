"""Presents exceptions from the user's own Python at the user's line, without our frames."""

from __future__ import annotations

import builtins
import contextlib
import linecache
import traceback
from collections.abc import Iterable

from playground.compiler.diagnostics import KernelError, Source, Span, suggestion
from playground.compiler.diagnostics.errors import as_traceback
from playground.compiler.language import NAMES

_USUAL_IMPORTS = {
    "np": "import numpy as np",
    "pg": "import playground as pg",
    "plt": "import matplotlib.pyplot as plt",
    "math": "import math",
    "operator": "import operator",
    "NamedTuple": "from typing import NamedTuple",
    "dataclass": "from dataclasses import dataclass",
}


def locate(error: BaseException, source: Source) -> Span | None:
    """The innermost place in the cell that the exception passed through."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == source.name]
    if not frames or frames[-1].lineno is None:
        return None
    frame = frames[-1]
    line = frame.lineno or 1
    text = source.line(line).encode()
    start = len(text[: frame.colno or 0].decode(errors="ignore"))
    end = len(text[: frame.end_colno].decode(errors="ignore"))
    return Span(source, line, start, frame.end_lineno or line, end)


def explain(error: BaseException, source: Source, known: Iterable[str]) -> str:
    """Hints: a spelling for an unknown name, and the line of a notebook function that raised."""
    hints = []
    if isinstance(error, NameError) and error.name:
        if error.name in _USUAL_IMPORTS:
            hints.append(f"Run this first: {_USUAL_IMPORTS[error.name]}")
        elif error.name in NAMES:
            hints.append(f"{error.name} has a meaning only inside the kernel and its helpers.")
        else:
            names = [name for name in (*known, *dir(builtins)) if not name.startswith("_")]
            hints.append(suggestion(error.name, names) or "Run the cell that defines it first.")
    frames = traceback.walk_tb(error.__traceback__)
    own = [(f.f_code, line) for f, line in frames if f.f_globals.get("__name__") == "__main__"]
    for code, line in own[-1:]:
        if code.co_filename != source.name:
            text = linecache.getline(code.co_filename, line).strip()
            hints.append(f"It was raised in {code.co_name}, line {line}: {text}")
    return "\n".join(hints)


def present(error: BaseException, message: str, span: Span | None, hint: str) -> None:
    """Has IPython show the exception as it shows a `KernelError`. Its type stays as it is."""
    lines = as_traceback(type(error), KernelError(message, span, hint))
    with contextlib.suppress(AttributeError):
        error.__dict__["_render_traceback_"] = lambda: lines
