"""A tuning as a bar chart in static HTML, and as a table for terminals."""

from __future__ import annotations

import html
from dataclasses import dataclass

from playground.runtime.tuning.tuned import Result, TuningReport
from playground.ui.views import markup
from playground.ui.views.markup import BAD, GOOD, NEUTRAL, details
from playground.ui.views.wording import duration, printable, shortened

_BAR_PIXELS = 240
_WIDEST_RATIO = 5  # a hopeless candidate's bar is cut off, so that it does not flatten the others
_MOST_ROWS = 24  # before the rest are folded away
_BOX = "display:inline-block;vertical-align:middle;max-width:100%;margin-right:6px"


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


def axis_seconds(summary: TuningReport) -> float:
    slowest = max(result.high or 0 for result in summary.results)
    return min(slowest, _WIDEST_RATIO * (summary.results[0].seconds or 0)) or slowest or 1


def bars(summary: TuningReport) -> list[Bar]:
    best, axis, made = summary.results[0], axis_seconds(summary), []
    for result in summary.results:
        if (seconds := result.seconds) is None:
            continue
        ratio = f"{seconds / best.seconds:,.2f}\N{MULTIPLICATION SIGN}" if best.seconds else ""
        length, low, high = (min((s or 0) / axis, 1) for s in (seconds, result.low, result.high))
        words = duration(seconds), ratio, _remark(result, best)
        made.append(Bar(result, *words, length, low, high, cut=seconds > axis))
    return made


def headline(summary: TuningReport) -> str:
    return f"{summary.name} tuned on {summary.backend}: {summary.results[0].label}"


def captions(summary: TuningReport) -> list[str]:
    subject = "This time only the winner's outputs" if summary.cached else "Outputs"
    checked = f"{subject} were checked against {summary.standard}."
    if not summary.has_reference:
        checked += " A kernel's tune() takes ref=, to check that they are right."
    timed = f"on {summary.device}" + f", with {summary.arguments}" * bool(summary.arguments)
    if summary.cached:
        return [f"Remembered from a tuning {timed}. Pass force=True to time again.", checked]
    return [f"Timed {timed}.", *filter(None, [summary.clock_note]), checked]


def rejections(summary: TuningReport) -> list[tuple[str, str]]:
    return [(r.label, shortened(r.reason, 400)) for r in summary.results if r.reason is not None]


def table(summary: TuningReport) -> str:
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


def page(summary: TuningReport) -> str:
    refused = [
        f'<b style="color:{BAD}">✕ rejected</b> {html.escape(label)}: {html.escape(reason)}'
        for label, reason in rejections(summary)
    ]
    longest = max(len(result.label) for result in summary.results)
    legend = "Bars are median times, and the lines under them span the middle half of the runs."
    parts = [
        f"<div><b>{html.escape(headline(summary))}</b></div>",
        _folded([_row(bar, longest) for bar in bars(summary)], "slower"),
        _folded(refused, "rejected"),
        *(f"<div>{html.escape(line)}</div>" for line in (legend, *captions(summary))),
    ]
    return markup.output("".join(parts))


def _remark(result: Result, best: Result) -> str:
    if result is best:
        return "best"
    if result.status == "dropped":
        return "dropped early"
    return "within noise" if (result.low or 0) <= (best.high or 0) else ""


def _row(bar: Bar, label_length: int) -> str:
    """Boxes that line up as columns where there is room, and wrap where there is none."""
    best = bar.result.status == "best"
    length, low, high = (round(_BAR_PIXELS * share) for share in (bar.length, bar.low, bar.high))
    spread = f"margin:1px 0 0 {low}px;width:{max(high - low, 1)}px;border-top:2px solid"
    drawing = (
        f'<div style="width:{max(length, 1)}px;height:12px;'
        f'background-color:{GOOD if best else NEUTRAL}"></div>'
        f'<div style="{"height:3px" if bar.cut else spread}"></div>'
    )
    remark = f'<b style="color:{GOOD}">✓ best</b>' if best else bar.remark
    boxes = [
        (f"width:{0.62 * label_length:.1f}em", html.escape(bar.result.label)),
        ("min-width:4.5em;text-align:right", bar.time),
        ("min-width:3.5em;text-align:right", bar.ratio),
        (f"width:{_BAR_PIXELS}px", drawing),
        ("", "» " * bar.cut + remark),
    ]
    style = _BOX + ";font-weight:bold" * best
    return " ".join(f'<div style="{style};{own}">{box}</div>' for own, box in boxes)


def _folded(rows: list[str], kind: str) -> str:
    lines = [f'<div style="margin:4px 0">{row}</div>' for row in rows]
    shown, rest = lines[:_MOST_ROWS], lines[_MOST_ROWS:]
    more = details(f"{len(rest)} more {kind}", "".join(rest))
    return "".join(shown) + markup.optional(more) * bool(rest)
