"""`pg.draw` and `pg.plot`: pictures of a user's own arrays, with no plotting library."""

from __future__ import annotations

import html
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from playground.compiler.ir.types import dtype_kind
from playground.ui.views.heatmaps.pictures import heatmap, png, swatch
from playground.ui.views.heatmaps.sheets import first_plane, is_image, value_sheet
from playground.ui.views.markup import FAINT, output
from playground.ui.views.plots import COLOURS, MARKERS, Axis, Line, Panel, Plot, Style, plot_html
from playground.ui.views.wording import printable

_SIDE, _THINNEST, _PLOT_WIDTH = 288, 16, 620  # pixels
_MOST_MARKED = 40  # points; more markers would run together
_MOST_POINTS = 100_000
_DASHES: tuple[Any, ...] = ("-", "--", "-.", ":")


@dataclass(frozen=True, repr=False)
class Drawing:
    """A notebook shows it when it is a cell's last value, or is given to `display`."""

    _summary: str
    _body: str

    def __repr__(self) -> str:
        return self._summary

    def _repr_html_(self) -> str:
        return output(self._body)


def draw(*unnamed: object, **images: ArrayLike) -> Drawing:
    """Shows images side by side, each under its name.

    A 2-D array is grey, from black at its least value to white at its greatest. One with a third
    axis of 3 or 4 is RGB or RGBA.

    >>> pg.draw(before=np.eye(8), after=np.zeros((8, 8, 3), np.uint8))
    Images: before (8, 8), after (8, 8, 3)
    """
    if unnamed or not images:
        raise TypeError("draw needs each image with a name, as in pg.draw(photo=photo)")
    arrays = [(printable(name), _numbers(image, name)) for name, image in images.items()]
    summary = ", ".join(f"{name} {array.shape}" for name, array in arrays)
    return Drawing(f"Images: {summary}", "".join(_image(*each) for each in arrays))


def plot(
    lines: Mapping[str, tuple[ArrayLike, ArrayLike]],
    *,
    x_label: str = "",
    y_label: str = "",
    log: bool = False,
) -> Drawing:
    """Plots a line for each label, from its x and y values. `log` makes both axes logarithmic.

    A line has a gap where a value is not finite, or is not positive on a logarithmic axis.

    >>> n = np.arange(1, 9)
    >>> pg.plot({"squares": (n, n**2), "cubes": (n, n**3)}, x_label="n", log=True)
    Plot: squares, cubes
    """
    if not isinstance(lines, Mapping) or not lines:
        raise TypeError('plot needs a dict of lines, as in pg.plot({"squares": (x, x**2)})')
    labels = [printable(str(label)) for label in lines]
    drawn = [_line(*each) for each in zip(range(len(labels)), labels, lines.values(), strict=True)]
    key = [(line.style, label) for line, label in zip(drawn, labels, strict=True)]
    shown = Plot([Panel("", drawn)], Axis(str(x_label), log), Axis(str(y_label), log), key)
    summary = f"Plot: {', '.join(labels)}"
    return Drawing(summary, plot_html(shown, summary, _PLOT_WIDTH))


def _numbers(values: ArrayLike, name: str) -> NDArray[Any]:
    if np.ma.is_masked(values):
        raise TypeError(f"{name} has masked values. Show them as gaps with .filled(np.nan)")
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} is not an array: {error}") from None
    if dtype_kind(array.dtype) not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    return array


def _image(name: str, array: NDArray[Any]) -> str:
    if not array.size or not (array.ndim == 2 or (array.ndim == 3 and is_image(array.shape))):
        raise ValueError(
            f"{name} has shape {array.shape}, but an image has rows and columns. In colour it has "
            "at least 5 of each, and a third axis of 3 or 4"
        )
    sheet = value_sheet(array)
    caption = sheet.panels[0].caption
    if array.ndim == 2:
        grey = np.broadcast_to(array[:, :, None], (*array.shape, 3))
        sheet = replace(value_sheet(grey), picture=(sheet.low, sheet.high))
    # A whole number of pixels for each element, or of elements for each pixel, makes no moiré.
    longest = max(array.shape[:2])
    zoom = max(_SIDE // longest, 1) / -(-longest // (2 * _SIDE))
    height, width = (max(int(np.ceil(length * zoom)), _THINNEST) for length in array.shape[:2])
    pixels = heatmap(sheet, sheet.panels[0], first_plane(sheet), (height, width))
    style = f"display:block;max-width:100%;width:{round(_SIDE * width / max(height, width))}px"
    return (
        '<div style="display:inline-block;vertical-align:top;max-width:100%;margin:4px 12px 4px 0">'
        f'<div><b>{html.escape(name)}</b> <span style="{FAINT}">{array.shape}, {caption}</span>'
        f"</div>{png(pixels, f'Image: {name}', style)}"
        f"{' '.join(map(swatch, sheet.specials))}</div>"
    )


def _line(place: int, label: str, pair: Any) -> Line:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise TypeError(f"{label} must be a pair: its x values and its y values")
    x, y = (_numbers(values, label).astype(np.float64) for values in pair)
    if x.ndim != 1 or x.shape != y.shape:
        raise ValueError(f"{label} needs x and y of one length, not shapes {x.shape} and {y.shape}")
    if x.size > _MOST_POINTS:
        raise ValueError(f"{label} has {x.size:,} points, and a line has at most {_MOST_POINTS:,}")
    marker = MARKERS[place % len(MARKERS)] if x.size <= _MOST_MARKED else ""
    style = Style(COLOURS[place % len(COLOURS)], marker, _DASHES[place % len(_DASHES)])
    return Line(x.tolist(), y.tolist(), style)
