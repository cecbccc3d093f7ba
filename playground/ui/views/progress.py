"""A progress bar for notebooks and terminals, which leaves nothing behind."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from html import escape
from typing import Any

_CELLS = 20


class _NotebookBar:
    """Plain HTML, since a widget's model would be missed when the notebook is opened again."""

    def __init__(self, title: str) -> None:
        from IPython.display import DisplayHandle

        make: Any = DisplayHandle
        self._title, self._handle, self._shown = title, make(), False

    def draw(self, share: float, doing: str) -> None:
        html = (
            f'<div>{escape(self._title)} <progress max="100" value="{share * 100:.0f}" '
            f'style="width:14em;margin:0 0.6em;vertical-align:middle"></progress> '
            f"{escape(doing)}</div>"
        )
        send = self._handle.update if self._shown else self._handle.display
        self._shown = True
        send({"text/html": html, "text/plain": f"{self._title}: {doing}"}, raw=True)

    def erase(self) -> None:
        if self._shown:
            self._handle.update({"text/plain": ""}, raw=True)


class _TerminalBar:
    def __init__(self, title: str) -> None:
        self._title, self._width = title, 0

    def draw(self, share: float, doing: str) -> None:
        line = f"{self._title} [{'#' * round(share * _CELLS):<{_CELLS}}] {doing}"
        # A line that wraps cannot be written over.
        self._write(" ".join(line.splitlines())[: shutil.get_terminal_size().columns - 1])

    def erase(self) -> None:
        self._write("")
        print(end="\r", file=sys.stderr, flush=True)

    def _write(self, line: str) -> None:
        print(f"\r{line:<{self._width}}", end="", file=sys.stderr, flush=True)
        self._width = len(line)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float, str], None]]:
    """Gives a function that takes the share done, from 0 to 1, and what is going on."""
    bar: _NotebookBar | _TerminalBar
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        bar = _NotebookBar(title)
    elif sys.stderr and sys.stderr.isatty():
        bar = _TerminalBar(title)
    else:
        yield lambda share, doing: None
        return
    try:
        yield bar.draw
    finally:
        bar.erase()
