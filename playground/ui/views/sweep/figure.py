"""A sweep's plot as a matplotlib figure, for papers and slides. It never touches pyplot."""

from __future__ import annotations

import math
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from playground.tools.sweeping.result import SweepReport
from playground.ui.views.figures import PLAIN_TEXT, blank_figure
from playground.ui.views.plots import INK, Panel, Plot, Style
from playground.ui.views.sweep.plot import plot
from playground.ui.views.sweep.wording import headline
from playground.ui.views.wording import printable, shortened

_INCHES, _PLOT_INCHES, _LEGEND_ROW_INCHES, _LEGEND_COLUMNS = 9.5, 3.9, 0.22, 3
_POINTS_A_PIXEL = 0.75


def figure(report: SweepReport) -> Figure:
    shown = plot(report)
    height = _PLOT_INCHES + _LEGEND_ROW_INCHES * math.ceil(len(shown.legend) / _LEGEND_COLUMNS)
    result = blank_figure(_INCHES, height)
    result.suptitle(shortened(printable(headline(report)), 110), fontsize=11, **PLAIN_TEXT)

    row: Any = result.subplots(1, len(shown.panels), sharex=True, sharey=True)
    for axes, panel in zip(row, shown.panels, strict=True):
        _frame(axes, shown)
        _draw(axes, panel)
    if not any(panel.lines for panel in shown.panels):
        row[0].set(xlim=(1, 1e6), ylim=(1e-6, 1))
    row[0].set_ylabel(shown.y.label, fontsize=9)

    if shown.legend:
        # The labels come afterwards, since a legend drops those that start with an underscore.
        box = result.legend(
            [Line2D([], [], **_keywords(style)) for style, _ in shown.legend],
            ["-"] * len(shown.legend),
            loc="outside lower center",
            ncols=_LEGEND_COLUMNS,
            fontsize=9,
            frameon=False,
            handlelength=3.2,
        )
        for entry, (_, label) in zip(box.get_texts(), shown.legend, strict=True):
            entry.set(text=label, **PLAIN_TEXT)
    return result


def _keywords(style: Style) -> dict[str, Any]:
    return {
        "color": style.colour,
        "marker": style.marker,
        "markersize": style.size * _POINTS_A_PIXEL,
        "markerfacecolor": "none" if style.hollow else style.colour,
        "linestyle": style.dashes,
        "linewidth": 1.4,
    }


def _frame(axes: Axes, shown: Plot) -> None:
    axes.set(xscale="log", yscale="log")
    axes.set_xlabel(shown.x.label, fontsize=9)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: shown.x.spelt(value)))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: shown.y.spelt(value)))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(_Ticks())
        axis.set_minor_formatter(NullFormatter())
    axes.tick_params(labelsize=9)
    axes.grid(color=INK, alpha=0.2, linewidth=0.6)


class _Ticks(LogLocator):
    """Powers of ten, and steps between them where an axis is too short to show several."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        self.set_params(subs=(1.0,) if vmax > 200 * vmin else (1.0, 2.0, 5.0))
        return super().tick_values(vmin, vmax)


def _draw(axes: Axes, panel: Panel) -> None:
    axes.set_title(panel.title, fontsize=9.5)
    for low, high in panel.shaded:
        axes.axvspan(low, high, color=INK, alpha=0.15, linewidth=0)
    for line in panel.lines:
        axes.plot(line.x, line.y, **_keywords(line.style))
        if line.spread:
            axes.fill_between(line.x, *line.spread, color=line.style.colour, alpha=0.22, lw=0)
