"""A window of a panel, pooled down to the size at which it is drawn.

Values are averaged. Errors keep their maximum, and one wrong, NaN, infinite or unwritten element
colours its whole cell, so that no zoom level hides it.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.ui.views.heatmaps import palette
from playground.ui.views.heatmaps.sheets import BAND, Panel, Sheet, Window, difference

_MOST_RINGS = 12  # more faults than this are plain to see without rings
_SMALL_CELLS = 64  # with this many on a side, one cell is only a pixel or two


@dataclass(frozen=True)
class Tile:
    codes: NDArray[np.uint8]  # rows and columns of palette codes
    picture: NDArray[np.uint8] | None = None  # RGBA, shown wherever the code is not a special one

    def colours(self) -> NDArray[np.uint8]:
        """RGB on a white page. Where cells are small, faults grow by one cell on every side."""
        codes = self.codes
        if max(codes.shape) >= _SMALL_CELLS and codes.max() >= palette.WRONG.first:
            faults = np.pad(codes * (codes >= palette.WRONG.first), 1)
            faults = np.maximum.reduce([faults[:-2], faults[1:-1], faults[2:]])
            faults = np.maximum.reduce([faults[:, :-2], faults[:, 1:-1], faults[:, 2:]])
            codes = np.where(codes >= palette.WRONG.first, codes, np.maximum(codes, faults))
        colours: NDArray[np.uint8] = palette.colour_table()[codes]
        if self.picture is None:
            return colours
        alpha = self.picture[:, :, 3:] / 255
        blended = (self.picture[:, :, :3] * alpha + 255 * (1 - alpha)).astype(np.uint8)
        return np.where((codes >= palette.NAN.code)[:, :, None], colours, blended)

    def lone_faults(self) -> list[tuple[int, int]]:
        """The row and column of each faulty cell, if they are few enough to overlook."""
        faulty = self.codes >= palette.WRONG.first
        if np.count_nonzero(faulty) > _MOST_RINGS or max(faulty.shape) < _SMALL_CELLS // 2:
            return []
        return [(int(row), int(column)) for row, column in np.argwhere(faulty)]


def make_tile(sheet: Sheet, panel: Panel, window: Window) -> Tile:
    if panel.expected is None:
        tile = _value_tile(sheet, panel, window)
    else:
        tile = Tile(_error_codes(sheet, panel, panel.expected, window))
    if panel.unwritten is not None:
        tile.codes[_any(window.of(panel.unwritten), window)] = palette.UNWRITTEN.code
    return tile


def locate(sheet: Sheet, panel: Panel, window: Window, cell: tuple[int, int]) -> tuple[int, int]:
    """The row and column of the element that made a cell faulty."""
    rows, columns = (
        (start + at * step, min(stop, start + (at + 1) * step))
        for (start, stop), at, step in zip(
            (window.rows, window.columns), cell, window.steps, strict=True
        )
    )
    codes = make_tile(sheet, panel, Window(window.plane, rows, columns, (1, 1))).codes
    row, column = divmod(int(codes.argmax()), codes.shape[1])
    return rows[0] + row, columns[0] + column


def envelope(panel: Panel, window: Window) -> NDArray[np.float64]:
    """The least and greatest finite value in each cell of a 1-D window; NaN where there is none."""
    values = window.of(panel.values)
    if panel.specials:
        hidden = ~np.isfinite(values)
        if panel.unwritten is not None:
            hidden |= window.of(panel.unwritten)
        values = np.where(hidden, np.nan, values)
    ends = [pool(values, window.steps, combine).ravel() for combine in (np.fmin, np.fmax)]
    return np.stack(ends).astype(np.float64)


def _value_tile(sheet: Sheet, panel: Panel, window: Window) -> Tile:
    values = window.of(panel.values)
    means = pool_mean(values, window.steps)
    if window.plane.picture and sheet.picture:
        picture = np.full((*means.shape[:2], 4), 255, np.uint8)
        picture[:, :, : means.shape[2]] = np.rint(255 * palette.fractions(means, *sheet.picture))
        tile = Tile(np.zeros(means.shape[:2], np.uint8), picture)
    else:
        tile = Tile(palette.VALUE.encode(means[:, :, 0], sheet.low, sheet.high))
    if not np.isfinite(means).all():
        tile.codes[_any(np.isinf(values), window)] = palette.INFINITE.code
        tile.codes[_any(np.isnan(values), window)] = palette.NAN.code
    return tile


def _error_codes(
    sheet: Sheet, panel: Panel, expected: NDArray[Any], window: Window
) -> NDArray[np.uint8]:
    values = window.of(panel.values)
    step = window.steps[0]
    height = step * max(1, BAND // (step * values[0].size))
    parts = []
    for start in range(*window.rows, height):
        band = replace(window, rows=(start, min(start + height, window.rows[1])))
        error = difference(band.of(panel.values), band.of(expected))
        parts.append(np.fmax.reduce(pool(error, window.steps, np.fmax), axis=2))
    largest = np.concatenate(parts)
    codes = palette.CLOSE.encode(largest, 0, sheet.largest_close or 1)
    if panel.mismatched is not None:
        mismatched = window.of(panel.mismatched)
        wrong = _any(mismatched, window)
        codes[wrong] = palette.WRONG.encode(largest[wrong], 0, sheet.largest_wrong)
        # A NaN or an infinity that the reference has too is no error.
        for special, test in ((palette.INFINITE, np.isinf), (palette.NAN, np.isnan)):
            if special in panel.specials:
                codes[_any(test(values) & mismatched, window)] = special.code
    return codes


def _any(mask: NDArray[np.bool_], window: Window) -> NDArray[np.bool_]:
    return np.asarray(pool(mask, window.steps, np.logical_or).any(axis=2))


def pool(
    plane: NDArray[Any], steps: tuple[int, int], combine: np.ufunc, dtype: Any = None
) -> NDArray[Any]:
    """Combines each block of `steps` rows and columns. The last blocks may be smaller."""
    row_step, column_step = steps
    with np.errstate(all="ignore"):
        if row_step > 1:
            # Reducing whole rows is vectorised; `reduceat` along this axis is many times slower.
            whole = len(plane) // row_step * row_step
            blocks = plane[:whole].reshape(whole // row_step, row_step, *plane.shape[1:])
            parts = [combine.reduce(blocks, axis=1, dtype=dtype)]
            if whole < len(plane):
                parts.append(combine.reduce(plane[whole:], axis=0, dtype=dtype, keepdims=True))
            plane = np.concatenate(parts)
        if column_step > 1:
            starts = np.arange(0, plane.shape[1], column_step)
            plane = combine.reduceat(plane, starts, axis=1, dtype=dtype)
    return plane


def pool_mean(plane: NDArray[Any], steps: tuple[int, int]) -> NDArray[np.float64]:
    """The mean of each block, which is not finite if any of its elements is not."""
    heights, widths = (
        np.minimum(step, size - np.arange(0, size, step))
        for size, step in zip(plane.shape, steps, strict=False)
    )
    counts = np.outer(heights, widths)[:, :, None]
    return np.asarray(pool(plane, steps, np.add, np.float64) / counts)
