"""Heatmaps as static HTML. The images have no text and no background, so they suit any theme."""

from __future__ import annotations

import html
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.ui.views.heatmaps.palette import (
    CLOSE,
    VALUE,
    WRONG,
    Ramp,
    Special,
    colour_table,
    fractions,
)
from playground.ui.views.heatmaps.png import encode
from playground.ui.views.heatmaps.sheets import Panel, Plane, Sheet, Window, first_plane, fit_window
from playground.ui.views.heatmaps.tiles import envelope, make_tile
from playground.ui.views.markup import BAD, FAINT, image
from playground.ui.views.wording import number, shortened

_SIDE, _MOST_PANELS = 128, 5  # of a thumbnail
_STRIP = 18  # the height of a 1-D heatmap, under its line
_RING = 7  # the radius of the ring around a lone fault
_LINE, _FRAME = (74, 144, 200, 255), (160, 168, 178, 255)
_RING_INK = (*bytes.fromhex(BAD[1:]), 255)
_BOX = "display:inline-block;vertical-align:top"


def heatmap(
    sheet: Sheet, panel: Panel, plane: Plane, size: tuple[int, int], framed: bool = False
) -> NDArray[np.uint8]:
    """RGBA pixels. `size` is the height and width. 1-D values get a line plot above a thin heatmap.

    A framed one has a margin, which leaves room for rings around the faults that are few.
    """
    height, width = size
    window = fit_window(sheet, plane, size)
    tile = make_tile(sheet, panel, window)
    top = height - _STRIP if len(sheet.shape) == 1 and panel.kind != "error" else 0
    pixels = _stretched(_opaque(tile.colours()), (height - top, width))
    if top:
        pixels = np.concatenate([_plot(sheet, panel, window, (top, width)), pixels])
    if not framed:
        return pixels
    picture = np.zeros((height + 2 * _RING, width + 2 * _RING, 4), np.uint8)
    picture[_RING + top - 1 : 1 - _RING, _RING - 1 : 1 - _RING] = _FRAME
    picture[_RING:-_RING, _RING:-_RING] = pixels
    picture[_RING + top - 1, _RING:-_RING] = _FRAME
    distance = np.hypot(*np.mgrid[-_RING : _RING + 1, -_RING : _RING + 1])
    ring = abs(distance - (_RING - 0.5)) < 1
    for cell in tile.lone_faults():
        centre = (np.array(cell) + 0.5) * (height - top, width) / tile.codes.shape + (top, 0)
        y, x = centre.astype(int)
        picture[y : y + len(ring), x : x + len(ring)][ring] = _RING_INK
    return picture


def png(
    pixels: NDArray[np.uint8], description: str, style: str = "display:block;max-width:100%"
) -> str:
    return image(encode(pixels), "png", description, f"{style};margin:0")


def thumbnail(sheet: Sheet) -> str:
    """The panels of one output, side by side, with their titles, captions and legend."""
    plane, panels = first_plane(sheet), _chosen(sheet)
    rows, columns, _ = plane.of(panels[0].values).shape
    ratio = np.clip(rows / columns, 1 / 4, 4) if len(sheet.shape) > 1 else 1 / 2
    size = round(_SIDE * min(ratio, 1)), round(_SIDE / max(ratio, 1))
    name = shortened(plane.name(sheet), 60)
    title = f"{name} · {sheet.dtype} {sheet.shape}"
    if len(panels) < len(sheet.panels):
        title += f" · {len(panels)} of {len(sheet.panels)} panels"
    boxes, margin = [], f"margin-left:{_RING}px"
    for panel in panels:
        label, ink = shortened(panel.title, 60), f"color:{BAD}" if panel.faults else FAINT
        picture = heatmap(sheet, panel, plane, size, framed=True)
        boxes.append(
            f'<div style="{_BOX};width:{_SIDE + 4 * _RING}px">'
            f'<div style="{margin};word-break:break-all">{html.escape(label)}</div>'
            f"{png(picture, f'Heatmap of {name}: {label}')}"
            f'<div style="{margin};{ink}">{panel.caption}</div></div>'
        )
    heading = f'<div style="{FAINT};margin:6px 0 2px">{html.escape(title)}</div>'
    return f"{heading}<div>{''.join(boxes)}</div>{legend(sheet, plane)}"


def legend(sheet: Sheet, plane: Plane) -> str:
    parts = []
    if plane.picture and sheet.picture:
        black, white = map(number, sheet.picture)
        parts.append(f"as {'RGBA'[: sheet.shape[-1]]}, from {black} (black) to {white}")
    elif sheet.low < sheet.high and any(panel.extent for panel in sheet.panels):
        parts.append(_colour_bar(VALUE, *sheet.ends))
    if sheet.largest_close:
        parts.append(_colour_bar(CLOSE, "in tolerance: 0", number(sheet.largest_close, 2)))
    if sheet.largest_wrong:
        parts.append(_colour_bar(WRONG, "wrong by: 0", number(sheet.largest_wrong)))
    parts += map(swatch, sheet.specials)
    entries = (f'<span style="{_BOX};margin-right:16px">{part}</span>' for part in parts)
    return f'<div style="{FAINT}">{" ".join(entries)}</div>'


def swatch(special: Special) -> str:
    return f'<span style="color:{special.colour}">■</span> {special.label}'


def _colour_bar(ramp: Ramp, low: str, high: str) -> str:
    colours = _stretched(_opaque(colour_table()[None, ramp.first :][:, : ramp.count]), (8, 120))
    return f"{low} {png(colours, 'to', 'display:inline')} {high}"


def _chosen(sheet: Sheet) -> list[Panel]:
    """The panels that fit, in their order: the reference, then faulty runs before the others."""
    faulty = {panel.run for panel in sheet.panels if panel.faults}
    runs = [panel.run for panel in sheet.panels]
    ranked = sorted(range(len(runs)), key=lambda at: (runs[at] is not None, runs[at] not in faulty))
    return [sheet.panels[at] for at in sorted(ranked[:_MOST_PANELS])]


def _plot(sheet: Sheet, panel: Panel, window: Window, size: tuple[int, int]) -> NDArray[np.uint8]:
    """A line that covers the least and greatest value under each column of pixels."""
    ends = envelope(panel, window)
    heights = np.where(np.isnan(ends), np.nan, fractions(ends, sheet.low, sheet.high))
    bottom, top = 1 + (size[0] - 7) * (1 - _stretched(heights, (2, size[1])))
    # Each column reaches to its neighbour, or a steep line would fall apart into dots.
    reach_down, reach_up = np.append(top[0], top[:-1]), np.append(bottom[0], bottom[:-1])
    rows = np.arange(size[0])[:, None]
    inked = (rows > np.fmin(top, reach_up) - 1) & (rows <= np.fmax(bottom, reach_down) + 1)
    pixels: NDArray[np.uint8] = (inked & ~np.isnan(top))[:, :, None] * np.array(_LINE, np.uint8)
    return pixels


def _opaque(colours: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.insert(colours, 3, 255, axis=2)


def _stretched(cells: NDArray[Any], size: tuple[int, int]) -> NDArray[Any]:
    rows, columns = (np.arange(n) * cells.shape[axis] // n for axis, n in enumerate(size))
    return np.ascontiguousarray(cells[rows][:, columns])
