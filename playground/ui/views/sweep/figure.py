"""A sweep as a log-log matplotlib figure. It never touches pyplot."""

from __future__ import annotations

import io
import math
import warnings
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, NullFormatter
from PIL import Image

from playground.devices import registry
from playground.devices.protocol import Kind
from playground.tools.sweeping.result import Crossover, Series, SweepReport, crossovers
from playground.ui.views.figures import PLAIN_TEXT, blank_figure
from playground.ui.views.sweep import wording as words
from playground.ui.views.wording import printable, shortened

PAGE_PIXELS = 900
_INCHES, _PLOT_INCHES, _LEGEND_ROW_INCHES, _LEGEND_COLUMNS = 9.5, 3.9, 0.22, 3
# Okabe and Ito's colours, less yellow and the red that marks wrong points. There is one more
# marker than there are colours, so that the pairs do not repeat together.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#000000")
_MARKERS = ("o", "s", "^", "D", "v", "p", "h")
_DASHES = {Kind.GPU: "-", Kind.CPU: "--", Kind.SIMULATOR: "-.", None: ":"}
_WRONG: dict[str, Any] = {"marker": "X", "mec": "#a00010", "ms": 10, "mew": 1.2, "ls": "none"}
_UNCHECKED: dict[str, Any] = {"mfc": "white", "ls": "none"}
_RING: dict[str, Any] = {"marker": "o", "ms": 13, "mfc": "none", "color": "#333333", "ls": "none"}
_BAND: dict[str, Any] = {"color": "#888888", "alpha": 0.15, "linewidth": 0}


def figure(report: SweepReport, titled: bool = True) -> Figure:
    styles = {series: _style(series, number) for number, series in enumerate(report.series)}
    found, kind = _marked(report)
    legend = _legend(styles, kind * bool(found))
    height = _PLOT_INCHES + _LEGEND_ROW_INCHES * math.ceil(len(legend) / _LEGEND_COLUMNS)
    result = blank_figure(_INCHES, height)
    if titled:
        result.suptitle(
            shortened(printable(words.headline(report)), 110), fontsize=11, **PLAIN_TEXT
        )

    panels: Any = result.subplots(1, 2, sharex=True, sharey=True)
    for axes, transfers in zip(panels, (False, True), strict=True):
        _frame(axes, _panel_title(report, transfers))
        for series, style in styles.items():
            _draw(axes, series, style, transfers)
        for each in found:
            if each.transfers == transfers:
                _mark(axes, each, report)
    if not any(series.points for series in report.series):
        panels[0].set(xlim=(1, 1e6), ylim=(1e-6, 1))
    panels[0].set_ylabel("time (median and spread)", fontsize=9)

    if legend:
        # The labels come afterwards, since a legend drops those that start with an underscore.
        box = result.legend(
            [handle for handle, _ in legend],
            ["-"] * len(legend),
            loc="outside lower center",
            ncols=_LEGEND_COLUMNS,
            fontsize=9,
            frameon=False,
            handlelength=3.2,
        )
        for entry, (_, label) in zip(box.get_texts(), legend, strict=True):
            entry.set(text=label, **PLAIN_TEXT)
    return result


def png(report: SweepReport) -> bytes:
    """Twice as fine as the page needs, on white whatever the user's style, and in few colours."""
    drawn, small = io.BytesIO(), io.BytesIO()
    # A name in a script that the font lacks is drawn as boxes; the table has the text.
    with matplotlib.style.context("default"), warnings.catch_warnings(action="ignore"):
        figure(report, titled=False).savefig(drawn, format="png", dpi=2 * PAGE_PIXELS / _INCHES)
    with Image.open(drawn) as picture:
        picture.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(small, "png")
    return small.getvalue()


def _marked(report: SweepReport) -> tuple[list[Crossover], str]:
    """One kind of crossover is marked, so that neither can be taken for the other."""
    on_back_ends = [series for series in report.series if series.backend]
    if found := [each for each in crossovers(on_back_ends) if each.behind]:
        return found, "wgsl overtakes cpu"
    found = [each for each in crossovers(report.series) if each.behind]
    return found, f"overtakes {' or '.join(dict.fromkeys(each.rival for each in found))}"


def _style(series: Series, number: int) -> dict[str, Any]:
    return {
        "color": "#777777" if series.is_reference else _COLOURS[number % len(_COLOURS)],
        "marker": "." if series.is_reference else _MARKERS[number % len(_MARKERS)],
        "ls": _DASHES[registry.kind(series.backend)],
        "ms": 4.5,
        "lw": 1.4,
    }


def _legend(styles: dict[Series, dict[str, Any]], crossed: str) -> list[tuple[Any, str]]:
    entries: list[tuple[Any, str]] = []
    for series, style in styles.items():
        # Only the label is cut short, so that the back end and the kind of adapter stay.
        label = printable(series.title.replace(series.label, shortened(series.label, 20), 1))
        entries.append((Line2D([], [], **style), label))
    points = [point for series in styles for point in series.points]
    if any(point.wrong for point in points):
        entries.append((Line2D([], [], mfc="white", **_WRONG), "failed its check"))
    if any(point.status == "unchecked" for point in points):
        hollow = Line2D([], [], marker="o", color="#333333", **_UNCHECKED)
        entries.append((hollow, "hollow: unchecked"))
    if crossed:
        label = shortened(printable(crossed), 44)
        entries.append(((Patch(**_BAND), Line2D([], [], **_RING)), label))
    return entries


def _panel_title(report: SweepReport, transfers: bool) -> str:
    if transfers:
        return "With transfers: a whole call on NumPy arrays\nby the host's clock"
    by_device = any(words.clock(series) == "device clock" for series in report.series)
    clocks = "wgsl kernels by the device's clock, the rest by the host's"
    return "Without transfers: the kernel alone\n" + (
        clocks if by_device else "by the host's clock"
    )


def _frame(axes: Axes, title: str) -> None:
    axes.set(xscale="log", yscale="log")
    axes.set_title(title, fontsize=9.5)
    axes.set_xlabel("size", fontsize=9)
    axes.xaxis.set_major_formatter(FuncFormatter(_size_label))
    axes.yaxis.set_major_formatter(EngFormatter("s"))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(_Ticks())
        axis.set_minor_formatter(NullFormatter())
    axes.tick_params(labelsize=9)
    axes.grid(color="#888888", alpha=0.2, linewidth=0.6)


class _Ticks(LogLocator):
    """Powers of ten, and steps between them where an axis is too short to show several."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        self.set_params(subs=(1.0,) if vmax > 200 * vmin else (1.0, 2.0, 5.0))
        return super().tick_values(vmin, vmax)


def _size_label(size: float, _position: int) -> str:
    return f"{size:,g}" if size < 1e4 else EngFormatter(sep="").format_eng(size)


def _draw(axes: Axes, series: Series, style: dict[str, Any], transfers: bool) -> None:
    # A time of 0, from a launch of no threads or a coarse clock, has no place on a log scale.
    timed = [(p, t) for p in series.points if (t := p.time(transfers)) and t.median > 0]
    if not timed:
        return
    sizes = [point.size for point, _ in timed]
    line, low, high = (
        [
            math.nan if point.wrong else getattr(times, part) or times.median
            for point, times in timed
        ]
        for part in ("median", "low", "high")
    )
    axes.plot(sizes, line, **style)
    axes.fill_between(sizes, low, high, color=style["color"], alpha=0.22, linewidth=0)
    for point, times in timed:
        if not point.trusted:
            axes.plot(point.size, times.median, **style | (_WRONG if point.wrong else _UNCHECKED))


def _mark(axes: Axes, crossover: Crossover, report: SweepReport) -> None:
    series = next(each for each in report.series if each.name == crossover.series)
    point = next(each for each in series.points if each.size == crossover.ahead)
    if crossover.behind and (times := point.time(crossover.transfers)):
        axes.axvspan(crossover.behind, point.size, **_BAND)
        axes.plot(point.size, times.median, **_RING)
