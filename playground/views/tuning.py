"""A tuning as a bar chart in static HTML, and as a table for terminals.

An untrusted notebook's HTML loses `<style>` and `<svg>`, so the bars are boxes with inline styles.
"""

from __future__ import annotations

import html
from dataclasses import dataclass

from playground.tuning.results import Result, Summary
from playground.views.text import printable
from playground.views.wording import duration, shortened

# Mid tones, which can be read on a light page and on a dark one.
BEST, OTHER, REJECTED = "#2e9150", "#7f8fa6", "#dc4840"
_BAR_PIXELS = 300
_WIDEST_RATIO = 5  # a hopeless candidate's bar is cut off, so that it does not flatten the others
_MOST_ROWS = 24  # before the rest are folded away
_CELL = "padding:2px 14px 2px 0;vertical-align:middle;white-space:nowrap;max-width:none"


@dataclass(frozen=True)
class Bar:
    """Lengths are shares of the axis."""

    result: Result
    time: str
    ratio: str
    remark: str
    length: float
    low: float
    high: float
    cut: bool


def axis_seconds(summary: Summary) -> float:
    slowest = max(result.high or 0 for result in summary.results)
    return min(slowest, _WIDEST_RATIO * (summary.results[0].seconds or 0)) or slowest or 1


def bars(summary: Summary) -> list[Bar]:
    best, axis, made = summary.results[0], axis_seconds(summary), []
    for result in summary.results:
        if (seconds := result.seconds) is None:
            continue
        ratio = f"{seconds / best.seconds:,.2f}\N{MULTIPLICATION SIGN}" if best.seconds else ""
        length, low, high = (min((s or 0) / axis, 1) for s in (seconds, result.low, result.high))
        words = duration(seconds), ratio, _remark(result, best)
        made.append(Bar(result, *words, length, low, high, cut=seconds > axis))
    return made


def headline(summary: Summary) -> str:
    return f"{summary.name} tuned on {summary.backend}: {summary.results[0].label}"


def captions(summary: Summary) -> list[str]:
    subject = "This time only the winner's outputs" if summary.cached else "Outputs"
    checked = f"{subject} were checked against {summary.standard}."
    if not summary.has_reference:
        checked += " A kernel's tune() takes ref=, to check that they are right."
    timed = f"on {summary.device}" + f", with {summary.arguments}" * bool(summary.arguments)
    if summary.cached:
        return [f"Remembered from a tuning {timed}. Pass force=True to time again.", checked]
    return [f"Timed {timed}.", *filter(None, [summary.clock_note]), checked]


def rejections(summary: Summary) -> list[tuple[str, str]]:
    return [(r.label, shortened(r.reason, 400)) for r in summary.results if r.reason is not None]


def table(summary: Summary) -> str:
    rows = [("candidate", "median", "ratio", "runs", "")]
    rows += [
        (printable(bar.result.label), bar.time, bar.ratio, str(bar.result.runs), bar.remark)
        for bar in bars(summary)
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [headline(summary)]
    for label, *figures, remark in rows:
        padded = "  ".join(map(str.rjust, figures, widths[1:]))
        lines.append(f"  {label:<{widths[0]}}  {padded}  {remark}".rstrip())
    lines += [f"  rejected {label}: {reason}" for label, reason in rejections(summary)]
    return "\n".join(map(printable, [*lines, *captions(summary)]))


def page(summary: Summary) -> str:
    refused = [
        f'<td style="{_CELL};text-align:left;vertical-align:top">'
        f'<b style="color:{REJECTED}">✕ rejected</b> {html.escape(label)}</td>'
        f'<td style="padding:2px 0;text-align:left;max-width:none">{html.escape(reason)}</td>'
        for label, reason in rejections(summary)
    ]
    legend = "Bars are median times, and the lines under them span the middle half of the runs."
    parts = [
        f"<div><b>{html.escape(headline(summary))}</b></div>",
        _folded([_row(bar) for bar in bars(summary)], "slower"),
        _folded(refused, "rejected"),
        *(f"<div>{html.escape(line)}</div>" for line in (legend, *captions(summary))),
    ]
    # These classes stop MathJax from typesetting a user's dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _remark(result: Result, best: Result) -> str:
    if result is best:
        return "best"
    if result.status == "dropped":
        return "dropped early"
    return "within noise" if (result.low or 0) <= (best.high or 0) else ""


def _row(bar: Bar) -> str:
    best = bar.result.status == "best"
    length, low, high = (round(_BAR_PIXELS * share) for share in (bar.length, bar.low, bar.high))
    spread = f"margin:1px 0 0 {low}px;width:{max(high - low, 1)}px;border-top:2px solid"
    drawing = (
        f'<div style="width:{_BAR_PIXELS}px">'
        f'<div style="width:{max(length, 1)}px;height:12px;'
        f'background-color:{BEST if best else OTHER}"></div>'
        f'<div style="{"height:3px" if bar.cut else spread}"></div></div>'
    )
    remark = f'<b style="color:{BEST}">✓ best</b>' if best else bar.remark
    cells = [
        ("text-align:left", html.escape(bar.result.label)),
        ("padding-right:2px", drawing),
        ("padding-left:0", "»" * bar.cut),
        ("text-align:right", bar.time),
        ("text-align:right", bar.ratio),
        ("text-align:left", remark),
    ]
    weight = ";font-weight:bold" * best
    return "".join(f'<td style="{_CELL};{style}{weight}">{cell}</td>' for style, cell in cells)


def _folded(rows: list[str], kind: str) -> str:
    shown, rest = rows[:_MOST_ROWS], rows[_MOST_ROWS:]
    more = f"<details><summary>{len(rest)} more {kind}</summary>{_table(rest)}</details>"
    return _table(shown) * bool(shown) + more * bool(rest)


def _table(rows: list[str]) -> str:
    body = "".join(f'<tr style="background:none">{row}</tr>' for row in rows)
    return f'<table style="margin:6px 0;border-collapse:collapse;table-layout:auto">{body}</table>'
