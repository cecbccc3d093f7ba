"""One notebook output that holds a report three ways: live, as static HTML and as text."""

from __future__ import annotations

from typing import Any

from playground.comparison.report import Report
from playground.views.lifetime import Keeper
from playground.views.page import static_html
from playground.views.sheets import make_sheets
from playground.views.text import text_table

_KEEPER = Keeper()


def mimebundle(report: Report, key: str | None = None) -> dict[str, Any]:
    """An earlier widget with the same `key` is closed once its output has left the page."""
    sheets = make_sheets(report)
    # The widget opens first, so that the browser loads it while the static picture is drawn.
    live = _KEEPER.open(report, sheets, key)
    return {
        "application/vnd.jupyter.widget-view+json": live.root.get_view_spec(),
        "text/html": static_html(report, sheets),
        "text/plain": text_table(report),
    }
