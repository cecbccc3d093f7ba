"""A cell's report, shown as its runs end, and again when its checks have."""

from __future__ import annotations

import sys
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from playground.tools.comparison.report import Report
from playground.ui.views.report.text import text_table

if TYPE_CHECKING:
    from playground.ui.views.widget.bundle import Bundle

_PROGRESS_EVERY = 0.25  # seconds
_WITHDRAWN = "The cell stopped before all its results were in, so it has no verdict."
# Each is told of every report that a notebook shows, whether a cell's, `compare`'s or `check`'s.
WATCHERS: list[Callable[[Report], None]] = []
Listener = Callable[[Report], Report]


class Output(ABC):
    _last_progress = 0.0

    def show(self, report: Report) -> None:
        """Takes the report so far, at any time before `finish`."""
        self._show(report)
        self._last_progress = time.monotonic()

    def progress(self, done: int, blocks: int) -> None:
        if time.monotonic() - self._last_progress >= _PROGRESS_EVERY:
            self._last_progress = time.monotonic()
            self._show_progress(done / blocks)

    @abstractmethod
    def _show(self, report: Report) -> None: ...

    @abstractmethod
    def _show_progress(self, share: float) -> None: ...

    @abstractmethod
    def finish(self, report: Report, on_rechecked: Listener | None = None) -> None:
        """Takes the report that was last shown, with its checks ended.

        `on_rechecked` gets it again, and may amend it, if the user has the rest checked.
        """

    @abstractmethod
    def close(self) -> None:
        """Takes back whatever was shown and never finished, which could pass for a verdict."""


def load_widgets() -> type[Bundle]:
    """Imports ipywidgets and the live view, which are slow to load and of no use in a terminal."""
    from playground.ui.views.widget.bundle import Bundle

    return Bundle


class NotebookOutput(Output):
    def __init__(self, key: str | None) -> None:
        self._make_bundle = load_widgets()  # while the device may still be opening
        self._key, self._id = key, uuid.uuid4().hex
        self._bundle: Bundle | None = None  # from the first report until the last
        self._pending = self._published = False

    def _show(self, report: Report) -> None:
        if self._bundle is None:
            self._bundle = self._make_bundle(report, self._key)
        else:
            self._bundle.advance(report)
        self._pending = any(check.state == "pending" for check in report.checks)
        self._publish(*self._bundle.display(report))

    def _show_progress(self, share: float) -> None:
        if self._bundle:
            self._bundle.live.show_progress(share)

    def finish(self, report: Report, on_rechecked: Listener | None = None) -> None:
        if self._bundle:
            self._bundle.live.settle(report)
            listeners = on_rechecked, partial(self._republish, self._bundle)
            self._bundle.live.on_rechecked += filter(None, listeners)
            if self._pending:
                self._publish(*self._bundle.display(report))
        self._bundle = None

    def close(self) -> None:
        if self._bundle:
            self._publish({"text/plain": _WITHDRAWN}, {})
            self._bundle.close()
        self._bundle = None

    def _republish(self, bundle: Bundle, report: Report) -> Report:
        """The forms that a notebook saves must have the new verdict too."""
        self._publish(*bundle.display(report))
        return report

    def _publish(self, data: dict[str, Any], metadata: dict[str, Any]) -> None:
        from IPython.display import publish_display_data

        update, self._published, transient = self._published, True, {"display_id": self._id}
        publish_display_data(data, metadata, transient=transient, update=update)  # type: ignore[no-untyped-call]


class TerminalOutput(Output):
    """Printed text cannot be taken back, so the table comes early only if the check is slow."""

    _early: Report | None = None

    def _show(self, report: Report) -> None:
        self._early = report

    def _show_progress(self, share: float) -> None:
        if self._early is not None:
            print(text_table(self._early), flush=True)
            self._early = None
        print(f"\rchecked {int(100 * share)}%", end="", file=sys.stderr, flush=True)

    def finish(self, report: Report, on_rechecked: Listener | None = None) -> None:
        if self._early is None:
            print(file=sys.stderr, flush=True)
        print(text_table(report))

    def close(self) -> None:
        self._early = None
