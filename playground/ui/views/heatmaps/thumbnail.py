"""A small PNG of one sheet, for the static version of an output."""

from __future__ import annotations

import numpy as np

from playground.ui.views.heatmaps.canvas import Canvas
from playground.ui.views.heatmaps.palette import CLOSE, VALUE, WRONG, Ramp, colour_table, fractions
from playground.ui.views.heatmaps.sheets import Panel, Sheet
from playground.ui.views.heatmaps.tiles import envelope, make_tile
from playground.ui.views.heatmaps.windows import Plane, first_plane, fit_window
from playground.ui.views.wording import number, shortened

_SIDE = 128
_PITCH = 156
_MARGIN = 10
_TOP = 46
_STRIP = 18  # the height of a 1-D heatmap
_MOST_PANELS = 5
_INK, _FAINT, _FAULT = "#1f2328", "#59636e", "#c62828"


def thumbnail(sheet: Sheet) -> bytes:
    plane = first_plane(sheet)
    panels = _chosen(sheet)
    rows, columns, _ = plane.of(panels[0].values).shape
    ratio = np.clip(rows / columns, 1 / 4, 4) if len(sheet.shape) > 1 else 1 / 2
    height, width = round(_SIDE * min(ratio, 1)), round(_SIDE / max(ratio, 1))
    canvas = Canvas(2 * _MARGIN + _PITCH * max(len(panels), 3), _TOP + height + 66)
    title = f"{shortened(plane.name(sheet), 30)}   {sheet.dtype} {sheet.shape}"
    if len(panels) < len(sheet.panels):
        title += f"   ({len(panels)} of {len(sheet.panels)} panels)"
    canvas.text(_MARGIN, 16, title, _FAINT)
    for place, panel in enumerate(panels):
        left = _MARGIN + place * _PITCH
        canvas.text(left, _TOP - 7, panel.title, _INK, _PITCH - 6)
        _draw_panel(canvas, sheet, panel, plane, left, (height, width))
        colour = _FAULT if panel.faults else _FAINT
        canvas.text(left, _TOP + height + 15, panel.caption, colour, _PITCH - 6)
    _draw_legend(canvas, sheet, plane, _TOP + height + 32)
    return canvas.png()


def _chosen(sheet: Sheet) -> list[Panel]:
    """The panels that fit, in their order: the reference, then faulty runs before the others."""
    faulty = {panel.run for panel in sheet.panels if panel.faults}
    runs = [panel.run for panel in sheet.panels]
    ranked = sorted(range(len(runs)), key=lambda at: (runs[at] is not None, runs[at] not in faulty))
    return [sheet.panels[at] for at in sorted(ranked[:_MOST_PANELS])]


def _draw_panel(
    canvas: Canvas, sheet: Sheet, panel: Panel, plane: Plane, left: int, size: tuple[int, int]
) -> None:
    window = fit_window(sheet, plane, size)
    tile = make_tile(sheet, panel, window)
    top = _TOP
    if len(sheet.shape) == 1 and panel.kind != "error":
        ends = envelope(panel, window).T.ravel()
        heights = np.where(np.isnan(ends), np.nan, fractions(ends, sheet.low, sheet.high))
        across = left + (np.arange(ends.size) // 2 + 0.5) * size[1] / (ends.size // 2)
        room = size[0] - _STRIP - 6
        marker = "." if sheet.size <= 32 else ""
        style = {"color": "#355f8d", "linewidth": 1.2, "linestyle": "-", "marker": marker}
        canvas.line(across, top + room * (1 - heights), **style)
        top, size = top + size[0] - _STRIP, (_STRIP, size[1])
    canvas.image(left, top, tile.colours(), size)
    if faults := tile.lone_faults():
        down, across = ((np.array(faults) + 0.5) * size / tile.codes.shape).T
        ring = {"marker": "o", "markersize": 12, "markerfacecolor": "none", "linestyle": ""}
        canvas.line(left + across, top + down, color=_FAULT, markeredgewidth=1.5, **ring)


def _draw_legend(canvas: Canvas, sheet: Sheet, plane: Plane, top: int) -> None:
    bars: list[tuple[Ramp, str]] = [] if plane.picture else [(VALUE, " to ".join(sheet.ends))]
    if sheet.largest_close:
        bars.append((CLOSE, f"in tolerance, to {number(sheet.largest_close, 2)}"))
    if sheet.largest_wrong:
        bars.append((WRONG, f"wrong, by up to {number(sheet.largest_wrong)}"))
    left = _MARGIN
    for ramp, label in bars:
        canvas.image(left, top, colour_table()[None, ramp.first :][:, : ramp.count], (8, _SIDE))
        canvas.text(left, top + 22, label, _FAINT, _PITCH - 6)
        left += _PITCH
    for special in sheet.specials:
        if left + _PITCH // 2 < canvas.width:
            canvas.image(left, top, colour_table()[None, None, special.code], (8, 32))
            canvas.text(left, top + 22, special.label, _FAINT)
            left += 24 + 7 * len(special.label)
