"""A report as an output: a cell's, which is updated as runs and checks end, or a result's own."""

from __future__ import annotations

import sys
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.display import publish_display_data

from playground.compiler.diagnostics import counted
from playground.devices import registry
from playground.runtime.display import MimeBundle
from playground.tools.checking.findings import Finding
from playground.tools.checking.runner import CheckResult
from playground.tools.comparison.report import CheckReport, Report
from playground.ui.views.heatmaps.pictures import thumbnail
from playground.ui.views.heatmaps.sheets import Sheet, first_sheet, make_sheets
from playground.ui.views.report.page import static_html, text_table
from playground.ui.views.widget.lifetime import RESULT_MEMORY

_PROGRESS_EVERY = 0.25  # seconds
_WITHDRAWN = "The cell stopped before all its results were in, so it has no verdict."
NO_PAGE = f"{registry.PAGE} is left out: no page has run it."
# Callbacks for every report that a notebook shows, from a cell, `pg.compare` or `pg.check`.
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

        `on_rechecked` gets it again, and may amend it, after a longer check or a late run.
        """

    @abstractmethod
    def close(self) -> None:
        """Removes an unfinished output, which could be mistaken for a verdict."""


def load_widgets() -> None:
    """Imports ipywidgets and the live view, which are slow to load and of no use in a terminal."""
    import playground.ui.views.widget.live  # noqa: F401


class NotebookOutput(Output):
    def __init__(self, key: str | None) -> None:
        load_widgets()  # while the device may still be opening
        self._key, self._id = key, uuid.uuid4().hex
        self._bundle: Bundle | None = None  # from the first report until the last
        self._pending = self._published = False

    def _show(self, report: Report) -> None:
        if self._bundle is None:
            self._bundle = Bundle(report, self._key)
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
            if self._pending or self._bundle.revise(report):
                self._publish(*self._bundle.display(report))
            # Only now, since an update makes some front ends replace the view that would answer.
            self._bundle.live.invite_pages()
        self._bundle = None

    def close(self) -> None:
        if self._bundle:
            self._publish({"text/plain": _WITHDRAWN}, {})
            RESULT_MEMORY.close(self._bundle.live)
        self._bundle = None

    def _republish(self, bundle: Bundle, report: Report) -> Report:
        """The forms that a notebook saves must have the new verdict too."""
        if bundle.revise(report):
            self._publish(*bundle.display(report))
        return report

    def _publish(self, data: dict[str, Any], metadata: dict[str, Any]) -> None:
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


class Bundle:
    """A report as a live widget, as static HTML and as text, for one notebook output.

    An earlier widget with the same `key` is closed once its output has left the page.
    """

    def __init__(self, report: Report, key: str | None = None) -> None:
        sheets = make_sheets(report)
        # The widget opens first, so that the browser loads it while the static picture is drawn.
        self.live = RESULT_MEMORY.open(report, sheets, key)
        self._picture = _picture(report, sheets)
        self._text, self._runs = "", 0  # as last displayed

    def advance(self, report: Report) -> None:
        """Takes the report again, with more runs."""
        sheets = make_sheets(report)
        self.live.advance(report, sheets)
        self._picture = _picture(report, sheets)

    def revise(self, report: Report) -> bool:
        """Takes it after its cell's runs, and says whether it reads differently now."""
        if len(report.runs) > self._runs:
            self._picture = _picture(report, make_sheets(report))
        return text_table(_as_saved(report)) != self._text

    def display(self, report: Report) -> MimeBundle:
        """The report is the latest one, or that with its checks done, which changes no array."""
        for watcher in WATCHERS:
            watcher(report)
        report = _as_saved(report)
        self._text, self._runs = text_table(report), len(report.runs)
        data = {
            "application/vnd.jupyter.widget-view+json": self.live.root.get_view_spec(),
            "text/html": static_html(report, self._picture),
            "text/plain": self._text,
        }
        return data, self.live.metadata


def _as_saved(report: Report) -> Report:
    """A run that was asked for by name may never come, so until it has, it counts as left out."""
    is_missing = report.late and report.late.options.in_page
    return replace(report, notes=(*report.notes, NO_PAGE)) if is_missing else report


def _picture(report: Report, sheets: list[Sheet]) -> str:
    """The static picture. An unfinished report gets none, since drawing would delay its runs."""
    if report.awaited or any(run.provisional for run in report.runs) or not sheets:
        return ""
    return thumbnail(sheet) if (sheet := sheets[first_sheet(sheets)]).size else ""


def mimebundle(
    report: Report, on_rechecked: Listener | None = None, key: str | None = None
) -> MimeBundle:
    if shell := get_ipython():
        RESULT_MEMORY.watch_output(shell)
    bundle = Bundle(report, key)
    bundle.live.on_rechecked += filter(None, [on_rechecked])
    bundle.live.invite_pages()
    return bundle.display(report)


def trace_bundle(
    name: str, results: Mapping[int, CheckResult], findings: Sequence[Finding], launches: int | None
) -> MimeBundle:
    """What `pg.check` saw in each launch, as a report with no runs. A kernel has no `launches`."""
    checks, listed = [], {finding.launch or 1 for finding in findings} or {1}
    for number, result in results.items():
        label = f"launch {number}: {result.simulation.kernel.name}" if launches else None
        found = counted(len(result.findings), "finding") if result.findings else "no findings"
        reason = f"{found} in {counted(result.simulation.threads.count, 'thread')}"
        checks.append(CheckReport(label, "complete", reason, result, number in listed))
    sources = dict.fromkeys(source for result in results.values() for source in result.sources)
    others = f"All {launches} launches were checked. Those that are not listed show nothing new."
    notes = (others,) if launches and launches > len(listed) else ()
    return mimebundle(Report(name, tuple(sources), (), {}, notes=notes, checks=tuple(checks)))
