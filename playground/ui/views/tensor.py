"""A tensor as static HTML and as text: its numbers if it has few, else a heatmap."""

from __future__ import annotations

import html
import itertools
import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.ir.types import dtype_kind
from playground.runtime.display import MimeBundle, in_terminal
from playground.tensors.tensor import Tensor, sync
from playground.ui.views.heatmaps import sheets
from playground.ui.views.heatmaps.pictures import heatmap, legend, png
from playground.ui.views.heatmaps.sheets import Plane, Sheet
from playground.ui.views.heatmaps.tiles import make_tile
from playground.ui.views.markup import FAINT, output, table
from playground.ui.views.wording import exact, number

_MOST_FETCHED = 2**20  # elements
_SAMPLED_SIDE = 512
_MOST_SLICES = 4
_SIDE, _SMALL_SIDE, _WIDEST, _THINNEST, _LINE_HEIGHT = 256, 144, 512, 32, 90  # pixels
_MOST_NUMBERED = 16  # rows, and columns
# A pending tensor of more bytes is computed only where it is sampled, since it may not fit at all.
_LARGEST_COMPUTED = 2**28


def tensor_bundle(tensor: Tensor) -> MimeBundle:
    kind = html.escape(str(tensor.dtype))  # the names of fields are the user's
    facts = f"{kind} {tensor.shape} on {tensor.device}"
    if not tensor.size:
        page = output(_heading(facts, "no elements"))
        return {"text/plain": repr(tensor), "text/html": page}, {}
    if not tensor.ndim:
        value, kind = exact(tensor.numpy()[()]), f"{kind} on {tensor.device}"
        text = f"Tensor({value}, dtype={tensor.dtype}, on={tensor.device!r})"
        page = output(f'<b>{value}</b> <span style="{FAINT}">{kind}</span>')
        return {"text/plain": text, "text/html": page}, {}
    if sum(leaf.storage.node.nbytes for leaf in tensor.leaves) <= _LARGEST_COMPUTED:
        sync(tensor)
    key = _sample(tensor.shape) if tensor.size > _MOST_FETCHED else ()
    values = (tensor[key] if key else tensor).numpy()
    sampled = f"sampled at [{', '.join(map(_spelt, key))}]" if key else ""
    listed = np.array2string(
        values, threshold=_MOST_NUMBERED**2, edgeitems=3 if values.ndim < 4 else 1
    )
    bundle = {"text/plain": "\n".join(filter(None, [repr(tensor), sampled, listed]))}
    if not (in_terminal() or values.dtype.names):
        shown = {facts: values}
        if values.dtype.kind == "c":
            shown = {f"{facts}, magnitude": np.abs(values), f"{facts}, phase": np.angle(values)}
        pages = (_page(part, tensor.shape, title, sampled) for title, part in shown.items())
        bundle["text/html"] = "".join(pages)
    return bundle, {}


def _sample(shape: tuple[int, ...]) -> tuple[slice, ...]:
    """Strides through the axes that are drawn, in the slices that are drawn."""
    long = [axis for axis, length in enumerate(shape) if length > 1]
    count = 3 if sheets.is_image(shape) else 2
    drawn, sliced = long[-count:], long[:-count][-1:]
    side = _SAMPLED_SIDE if len(drawn) > 1 else _SAMPLED_SIDE**2

    def part(axis: int, length: int) -> slice:
        if axis not in drawn:
            kept = _MOST_SLICES if axis in sliced else 1
            return slice(kept if kept < length else None)
        # An odd step does not fall in with the even periods of tiles and interleaved data.
        return slice(None, None, -(-length // side) | 1 if length > side else None)

    return tuple(itertools.starmap(part, enumerate(shape)))


def _spelt(part: slice) -> str:
    return f"::{part.step}" if part.step else f":{part.stop or ''}"


def _page(values: NDArray[Any], shape: tuple[int, ...], facts: str, sampled: str) -> str:
    sheet = sheets.value_sheet(values)
    first = sheets.first_plane(sheet)
    others = _other_axes(first)
    indices = itertools.islice(np.ndindex(*(values.shape[axis] for axis in others)), _MOST_SLICES)
    places = (dict(zip(others, index, strict=True)) for index in indices)
    planes = [
        replace(first, index=tuple(place.get(axis, 0) for axis in range(values.ndim)))
        for place in places
    ]
    remarks = [f"{sampled}: " * bool(sampled) + sheet.panels[0].caption]
    if len(planes) < (count := math.prod(shape[axis] for axis in others)):
        remarks.append(f"the first {len(planes)} of {count:,} slices")
    figures = "".join(_figure(sheet, plane, shape, len(planes)) for plane in planes)
    return output(
        f"{_heading(facts, '; '.join(remarks))}<div>{figures}</div>{legend(sheet, first)}"
    )


def _other_axes(plane: Plane) -> list[int]:
    rank = len(plane.index)
    drawn = plane.row_axis, plane.column_axis, rank - 1 if plane.picture else None
    return [axis for axis in range(rank) if axis not in drawn]


def _figure(sheet: Sheet, plane: Plane, shape: tuple[int, ...], count: int) -> str:
    rows, columns = (1 if a is None else shape[a] for a in (plane.row_axis, plane.column_axis))
    if max(rows, columns) <= _MOST_NUMBERED and not plane.picture:
        drawing = _numbers(sheet, plane)
    else:
        drawing = _heatmap(sheet, plane, rows / columns, small=count > 1)
    name = plane.name(sheet)
    title = f'<div style="{FAINT}">{name}</div>' if name else ""
    style = "display:inline-block;vertical-align:top;padding:4px 12px 4px 0;"
    style += "max-width:100%;box-sizing:border-box"
    return f'<div style="{style}">{title}{drawing}</div>'


def _heading(facts: str, remark: str) -> str:
    return f'<div><b>Tensor</b> {facts} <span style="{FAINT}">· {html.escape(remark)}</span></div>'


def _numbers(sheet: Sheet, plane: Plane) -> str:
    panel = sheet.panels[0]
    values = plane.of(panel.values)[:, :, 0]
    colours = make_tile(sheet, panel, sheets.fit_window(sheet, plane, values.shape)).colours()
    rows = ("".join(map(_cell, *row)) for row in zip(values, colours, strict=True))
    return table(rows, margin="0")


def _cell(value: Any, colour: NDArray[np.uint8]) -> str:
    text = number(float(value), 4) if dtype_kind(value.dtype) == "f" else str(value)
    ink = "#000" if colour @ (0.299, 0.587, 0.114) > 128 else "#fff"
    style = (
        f"padding:3px 6px;white-space:nowrap;color:{ink};background-color:#{bytes(colour).hex()}"
    )
    return f'<td title="{exact(value)}" style="{style}">{text}</td>'


def _heatmap(sheet: Sheet, plane: Plane, ratio: float, small: bool) -> str:
    """`ratio` is of rows to columns in the whole tensor, of which the sheet may be a sample."""
    panel, side = sheet.panels[0], _SMALL_SIDE if small else _SIDE
    width = round(np.clip(side / ratio, _THINNEST, side if small else _WIDEST))
    height = round(np.clip(width * ratio, _THINNEST, side))
    size = (_LINE_HEIGHT, _WIDEST) if plane.row_axis is None else (height, width)
    described = f"{'Image' if plane.picture else 'Heatmap'}: {panel.caption}"
    return png(heatmap(sheet, panel, plane, size), described)
