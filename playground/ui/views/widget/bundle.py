"""One notebook output that holds a report three ways: live, as static HTML and as text."""

from __future__ import annotations

from IPython.core.getipython import get_ipython

from playground.compiler.diagnostics import counted
from playground.runtime.display import MimeBundle
from playground.tools.checking.runner import CheckResult
from playground.tools.comparison.report import CheckReport, Report
from playground.ui.views.heatmaps.sheets import Sheet, make_sheets
from playground.ui.views.report.page import picture_html, static_html
from playground.ui.views.report.text import text_table
from playground.ui.views.widget.lifetime import KEEPER
from playground.ui.views.widget.live import LiveReport
from playground.ui.views.widget.outputs import WATCHERS, Listener


class Bundle:
    """An earlier widget with the same `key` is closed once its output has left the page."""

    def __init__(self, report: Report, key: str | None = None) -> None:
        sheets = make_sheets(report)
        # The widget opens first, so that the browser loads it while the static picture is drawn.
        self.live: LiveReport = KEEPER.open(report, sheets, key)
        self._picture = _picture(report, sheets)

    def advance(self, report: Report) -> None:
        """Takes the report again, with more runs."""
        sheets = make_sheets(report)
        self.live.advance(report, sheets)
        self._picture = _picture(report, sheets)

    def close(self) -> None:
        KEEPER.close(self.live)

    def display(self, report: Report) -> MimeBundle:
        """The report is the latest one, or that with its checks done, which changes no array."""
        for watcher in WATCHERS:
            watcher(report)
        data = {
            "application/vnd.jupyter.widget-view+json": self.live.root.get_view_spec(),
            "text/html": static_html(report, self._picture),
            "text/plain": text_table(report),
        }
        return data, self.live.metadata


def _picture(report: Report, sheets: list[Sheet]) -> str:
    """It is slow to draw, and the runs and verdicts that are awaited would wait for it."""
    unfinished = report.awaited or any(run.provisional for run in report.runs)
    return "" if unfinished else picture_html(sheets)


def mimebundle(
    report: Report, on_rechecked: Listener | None = None, key: str | None = None
) -> MimeBundle:
    if shell := get_ipython():
        KEEPER.watch_output(shell)
    bundle = Bundle(report, key)
    bundle.live.on_rechecked += filter(None, [on_rechecked])
    return bundle.display(report)


def trace_bundle(result: CheckResult) -> MimeBundle:
    """What `pg.check` saw, as a report with no runs."""
    simulation, count = result.simulation, len(result.findings)
    found = counted(count, "finding") if count else "no findings"
    reason = f"{found} in {counted(simulation.threads.count, 'thread')}"
    check = CheckReport(None, "complete", reason, result)
    return mimebundle(Report(simulation.kernel.name, result.sources, (), {}, checks=(check,)))
