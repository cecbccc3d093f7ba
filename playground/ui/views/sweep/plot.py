"""What a sweep's plot holds: time against size, without and with transfers."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

from playground.devices import registry
from playground.devices.protocol import Kind
from playground.tools.sweeping.result import Crossover, Series, SweepReport, crossovers
from playground.ui.views.markup import BAD
from playground.ui.views.plots import COLOURS, INK, MARKERS, Axis, Line, Panel, Plot, Style
from playground.ui.views.sweep import wording as words
from playground.ui.views.wording import printable, shortened

_DASHES: dict[Kind | None, Any] = {Kind.GPU: "-", Kind.CPU: "--", Kind.SIMULATOR: "-.", None: ":"}
_WRONG = Style(BAD, "X", "", size=10)
_UNCHECKED = Style(INK, "o", "", hollow=True)
_RING = Style(INK, "o", "", size=16, hollow=True)
_PREFIXES = dict(zip(range(-4, 5), ("p", "n", "µ", "m", "", "k", "M", "G", "T"), strict=True))


def plot(report: SweepReport) -> Plot:
    styles = {series: _style(series, number) for number, series in enumerate(report.series)}
    found, kind = _marked(report)
    panels = []
    for transfers in (False, True):
        lines = [line for each in styles.items() for line in _lines(*each, transfers)]
        marked = [each for each in found if each.transfers == transfers]
        lines += [_ring(each, report) for each in marked]
        shaded = [(each.behind, each.ahead) for each in marked if each.behind and each.ahead]
        panels.append(Panel(_title(report, transfers), lines, shaded))
    size = Axis("size", True, lambda n: f"{n:,g}" if n < 1e4 else "".join(_prefixed(n)))
    time = Axis("time (median and spread)", True, lambda t: " ".join(_prefixed(t)) + "s")
    return Plot(panels, size, time, _legend(styles, kind * bool(found)))


def _prefixed(value: float) -> tuple[str, str]:
    thousands = min(max(math.floor(math.log10(value) / 3 + 1e-9), -4), 4)
    return f"{value / 1000.0**thousands:g}", _PREFIXES[thousands]


def _marked(report: SweepReport) -> tuple[list[Crossover], str]:
    """One kind of crossover is marked, so that neither can be taken for the other."""
    on_back_ends = [series for series in report.series if series.backend]
    if found := [each for each in crossovers(on_back_ends) if each.behind]:
        return found, "wgsl overtakes cpu"
    found = [each for each in crossovers(report.series) if each.behind]
    return found, f"overtakes {' or '.join(dict.fromkeys(each.rival for each in found))}"


def _style(series: Series, number: int) -> Style:
    dashes = _DASHES[registry.kind(series.backend)]
    if series.is_reference:
        return Style(INK, "o", dashes, size=3)
    return Style(COLOURS[number % len(COLOURS)], MARKERS[number % len(MARKERS)], dashes)


def _legend(styles: dict[Series, Style], crossed: str) -> list[tuple[Style, str]]:
    # Only the label is cut short, so that the back end and the kind of adapter stay.
    entries = [
        (style, printable(series.title.replace(series.label, shortened(series.label, 20), 1)))
        for series, style in styles.items()
    ]
    points = [point for series in styles for point in series.points]
    if any(point.wrong for point in points):
        entries.append((_WRONG, "failed its check"))
    if any(point.status == "unchecked" for point in points):
        entries.append((_UNCHECKED, "hollow: unchecked"))
    if crossed:
        entries.append((_RING, shortened(printable(crossed), 44)))
    return entries


def _title(report: SweepReport, transfers: bool) -> str:
    if transfers:
        return "With transfers: a whole call on NumPy arrays\nby the host's clock"
    by_device = any(words.clock(series) == "device clock" for series in report.series)
    clocks = "wgsl kernels by the device's clock, the rest by the host's"
    return "Without transfers: the kernel alone\n" + (
        clocks if by_device else "by the host's clock"
    )


def _lines(series: Series, style: Style, transfers: bool) -> list[Line]:
    """The line, which leaves out wrong points, and then a marker for each point."""
    # A time of 0, from a launch of no threads or a coarse clock, has no place on a log scale.
    timed = [(p, t) for p in series.points if (t := p.time(transfers)) and t.median > 0]
    if not timed:
        return []
    median, low, high = (
        [math.nan if p.wrong else getattr(times, part) or times.median for p, times in timed]
        for part in ("median", "low", "high")
    )
    lines = [Line([p.size for p, _ in timed], median, replace(style, marker=""), (low, high))]
    for point, times in timed:
        marker = _WRONG if point.wrong else replace(style, dashes="", hollow=not point.trusted)
        lines.append(Line([point.size], [times.median], marker))
    return lines


def _ring(crossover: Crossover, report: SweepReport) -> Line:
    series = next(each for each in report.series if each.name == crossover.series)
    point = next(each for each in series.points if each.size == crossover.ahead)
    times = point.time(crossover.transfers)
    return Line([point.size], [times.median if times else math.nan], _RING)
