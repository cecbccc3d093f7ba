"""One slice of a tensor, drawn with no text or background so that it suits any theme."""

from __future__ import annotations

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from playground.ui.views.heatmaps.palette import VALUE, colour_table, fractions
from playground.ui.views.heatmaps.sheets import Sheet
from playground.ui.views.heatmaps.tiles import envelope, make_tile
from playground.ui.views.heatmaps.windows import Plane, Window, fit_window
from playground.ui.views.markup import FAINT, image, table
from playground.ui.views.wording import exact, number

_SIDE, _SMALL_SIDE, _WIDEST = 256, 144, 512  # pixels
_THINNEST = 32
_PLOT, _STRIP = 72, 18  # the heights of a 1-D tensor's line and heatmap
_LINE = (74, 144, 200, 255)
_LARGEST_PNG = 24_000  # bytes, before colours are given up for size


def numbers(sheet: Sheet, plane: Plane) -> str:
    panel = sheet.panels[0]
    values = plane.of(panel.values)[:, :, 0]
    colours = make_tile(sheet, panel, fit_window(sheet, plane, values.shape)).colours()
    rows = ("".join(map(_cell, *row)) for row in zip(values, colours, strict=True))
    return table(rows, margin="0")


def _cell(value: Any, colour: NDArray[np.uint8]) -> str:
    text = number(float(value), 4) if value.dtype.kind == "f" else str(value)
    ink = "#000" if colour @ (0.299, 0.587, 0.114) > 128 else "#fff"
    style = (
        f"padding:3px 6px;white-space:nowrap;color:{ink};background-color:#{bytes(colour).hex()}"
    )
    return f'<td title="{exact(value)}" style="{style}">{text}</td>'


def heatmap(sheet: Sheet, plane: Plane, ratio: float, small: bool) -> str:
    """`ratio` is of rows to columns in the whole tensor, of which the sheet may be a sample."""
    side = _SMALL_SIDE if small else _SIDE
    width = round(np.clip(side / ratio, _THINNEST, side if small else _WIDEST))
    height = round(np.clip(width * ratio, _THINNEST, side))
    is_line = plane.row_axis is None
    size = (_STRIP, _WIDEST) if is_line else (height, width)
    window = fit_window(sheet, plane, size)
    pixels = _stretched(make_tile(sheet, sheet.panels[0], window).colours(), size)
    if is_line:
        pixels = np.concatenate([_plot(sheet, window), np.insert(pixels, 3, 255, axis=2)])
    described = f"{'Image' if plane.picture else 'Heatmap'}: {sheet.panels[0].caption}"
    return image(_png(pixels), "png", described, "display:block;max-width:100%;margin:0")


def legend(sheet: Sheet, plane: Plane) -> str:
    parts = []
    if plane.picture and sheet.picture:
        black, white = map(number, sheet.picture)
        parts.append(f"as {'RGBA'[: sheet.shape[-1]]}, from {black} (black) to {white}")
    elif sheet.panels[0].extent and sheet.low < sheet.high:
        ramp = _png(_stretched(colour_table()[None, VALUE.first :][:, : VALUE.count], (8, 120)))
        parts.append(f" {image(ramp, 'png', 'to', 'margin:0')} ".join(sheet.ends))
    parts += [f'<span style="color:{s.colour}">■</span> {s.label}' for s in sheet.specials]
    return f'<div style="{FAINT}">{" &nbsp; ".join(parts)}</div>'


def _plot(sheet: Sheet, window: Window) -> NDArray[np.uint8]:
    """A line that covers the least and greatest value under each column of pixels."""
    ends = envelope(sheet.panels[0], window)
    heights = np.where(np.isnan(ends), np.nan, fractions(ends, sheet.low, sheet.high))
    bottom, top = 1 + (_PLOT - 7) * (1 - _stretched(heights, (2, _WIDEST)))
    # Each column reaches to its neighbour, or a steep line would fall apart into dots.
    reach_down, reach_up = np.append(top[0], top[:-1]), np.append(bottom[0], bottom[:-1])
    rows = np.arange(_PLOT)[:, None]
    inked = (rows > np.fmin(top, reach_up) - 1) & (rows <= np.fmax(bottom, reach_down) + 1)
    pixels: NDArray[np.uint8] = (inked & ~np.isnan(top))[:, :, None] * np.array(_LINE, np.uint8)
    return pixels


def _stretched(cells: NDArray[Any], size: tuple[int, int]) -> NDArray[Any]:
    rows, columns = (np.arange(n) * cells.shape[axis] // n for axis, n in enumerate(size))
    return np.asarray(cells[rows][:, columns])


def _png(pixels: NDArray[np.uint8]) -> bytes:
    picture = Image.fromarray(np.ascontiguousarray(pixels))
    picture.save(file := io.BytesIO(), "png")
    if file.tell() > _LARGEST_PNG:
        picture.quantize().save(file := io.BytesIO(), "png")
    return file.getvalue()
