"""A report as a matplotlib figure, for papers and slides. It never touches pyplot."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from playground.tools.comparison.report import Report
from playground.ui.views.figures import PLAIN_TEXT, blank_figure
from playground.ui.views.heatmaps.palette import CLOSE, VALUE, WRONG, Ramp, colour_table
from playground.ui.views.heatmaps.sheets import (
    Panel,
    Sheet,
    Window,
    first_plane,
    fit_window,
    make_sheets,
)
from playground.ui.views.heatmaps.tiles import envelope, make_tile
from playground.ui.views.report.wording import heading, verdict_rows
from playground.ui.views.wording import number, shortened

# Fewer cells than a panel has pixels at 100 dpi, so that resampling drops none of them.
_CELLS = 160
_PANEL_INCHES = 2.9
_LINE_INCHES = 0.2
_LINE_STYLES = ("-", "--", ":", "-.")


def figure(report: Report) -> Figure:
    """The verdicts, then for each output its reference, each run's values and each run's error."""
    sheets = [sheet for sheet in make_sheets(report) if sheet.size]
    lines = _heading(report)
    heights = [_LINE_INCHES * (len(lines) + 1), *(sum(_row_heights(s)) + 0.7 for s in sheets)]
    columns = max((len(_columns(sheet)) for sheet in sheets), default=0)
    result = blank_figure(max(_PANEL_INCHES * columns + 1.8, 8), sum(heights))
    parts = result.subfigures(len(heights), 1, height_ratios=heights, squeeze=False)[:, 0]
    parts[0].text(0.01, 0.9, "\n".join(lines), va="top", fontsize=10, linespacing=1.4, **PLAIN_TEXT)
    for part, sheet in zip(parts[1:], sheets, strict=True):
        _draw_sheet(part, sheet)
    return result


def _heading(report: Report) -> list[str]:
    lines = [f"{report.name}: {heading(report)}"]
    for row in verdict_rows(report):
        facts = [
            f"{row.label}: {row.verdict}",
            row.time,
            row.largest_error and f"largest error {row.largest_error}",
            row.error.split("\n")[0] or row.device,
        ]
        lines.append(",  ".join(filter(None, facts)))
    return [shortened(line, 110) for line in lines]


def _columns(sheet: Sheet) -> list[int | None]:
    return list(dict.fromkeys(panel.run for panel in sheet.panels))


def _row_heights(sheet: Sheet) -> list[float]:
    """Inches for a line plot if the data is 1-D, for the values, and for the errors if any."""
    rows = 1 + any(panel.kind == "error" for panel in sheet.panels)
    if len(sheet.shape) > 1:
        return [_PANEL_INCHES] * rows
    return [2.2] * len(sheet.shape) + [1.2] * rows


def _draw_sheet(part: Any, sheet: Sheet) -> None:
    plane = first_plane(sheet)
    window = fit_window(sheet, plane, (_CELLS, _CELLS))
    columns, heights = _columns(sheet), _row_heights(sheet)
    title = f"{shortened(plane.name(sheet), 60)}   {sheet.dtype} {sheet.shape}"
    part.suptitle(title, fontsize=11, **PLAIN_TEXT)
    grid = part.add_gridspec(len(heights), len(columns), height_ratios=heights)
    first_row = int(len(sheet.shape) == 1)
    if first_row:
        _draw_lines(part.add_subplot(grid[0, :]), sheet, fit_window(sheet, plane, (1, 1000)))
    rows: list[list[Any]] = [[], []]
    for panel in sheet.panels:
        row = int(panel.kind == "error")
        axes = part.add_subplot(grid[first_row + row, columns.index(panel.run)])
        _draw_panel(axes, sheet, panel, window)
        rows[row].append(axes)
    if not plane.picture:
        _draw_bar(part, rows[0], VALUE, sheet.ends, "value")
    if sheet.largest_wrong:
        _draw_bar(part, rows[1], WRONG, ("0", number(sheet.largest_wrong)), "wrong by")
    if sheet.largest_close:
        _draw_bar(part, rows[1], CLOSE, ("0", number(sheet.largest_close)), "in tolerance")
    if sheet.specials:
        patches = [Patch(color=special.colour, label=special.label) for special in sheet.specials]
        part.legend(handles=patches, loc="outside lower center", ncols=3, frameon=False)


def _draw_panel(axes: Any, sheet: Sheet, panel: Panel, window: Window) -> None:
    tile = make_tile(sheet, panel, window)
    (height, width), (row_step, column_step) = tile.codes.shape, window.steps
    rows, columns = window.rows[1], window.columns[1]
    axes.imshow(
        tile.colours(),
        extent=(-0.5, width * column_step - 0.5, height * row_step - 0.5, -0.5),
        aspect="equal" if len(sheet.shape) > 1 and 1 / 4 <= rows / columns <= 4 else "auto",
        interpolation="nearest",
    )
    if faults := tile.lone_faults():
        down, across = ((np.array(faults) + 0.5) * window.steps - 0.5).T
        axes.scatter(across, down, 120, facecolors="none", edgecolors="#c62828", clip_on=False)
    axes.set_title(f"{shortened(panel.title, 32)}\n{panel.caption}", fontsize=9, **PLAIN_TEXT)
    axes.tick_params(labelsize=8)
    axes.grid(False)
    for axis, count in ((axes.xaxis, columns), (axes.yaxis, rows)):
        axis.set_major_locator(MaxNLocator(4, integer=True))
        if count == 1:
            axis.set_ticks([])


def _draw_lines(axes: Any, sheet: Sheet, window: Window) -> None:
    panels = [panel for panel in sheet.panels if panel.kind != "error"]
    for place, panel in enumerate(panels):
        ends = envelope(panel, window).T.ravel()
        style: dict[str, Any] = {"linestyle": _LINE_STYLES[place % len(_LINE_STYLES)]}
        if panel.kind == "reference":
            style = {"color": "0.75", "linewidth": 4}
        across = np.arange(ends.size) // 2 * window.steps[1]
        axes.plot(across, ends, marker="." if sheet.size <= 64 else None, **style)
    legend = axes.legend(axes.lines, [shortened(panel.title, 32) for panel in panels], fontsize=8)
    for text in legend.get_texts():
        text.set(**PLAIN_TEXT)
    axes.tick_params(labelsize=8)


def _draw_bar(part: Any, beside: list[Any], ramp: Ramp, ends: tuple[str, str], label: str) -> None:
    colours = ListedColormap(colour_table()[ramp.first : ramp.first + ramp.count] / 255)
    bar = part.colorbar(ScalarMappable(Normalize(0, 1), colours), ax=beside, pad=0.04)
    bar.set_ticks([0, 1], labels=ends, fontsize=8)
    bar.ax.yaxis.set_label_position("left")
    bar.set_label(label, fontsize=8)
