"""Turns an array into a picture of screen size. A tensor is reduced on its device."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from playground.runtime import foreign
from playground.tensors.fields import FieldTensor
from playground.tensors.tensor import Tensor
from playground.ui.views.heatmaps.palette import (
    INFINITE,
    NAN,
    VALUE,
    Special,
    colour_table,
    fractions,
)
from playground.ui.views.wording import number

Limits = tuple[float, float]

MOST_PIXELS = 1024  # along each side
_SHRINKING = 0.02  # the share of its slack that an automatic scale gives up in each frame
_LINE_SIZE, _LINE_INK = (200, 512), (74, 144, 200, 255)


@dataclass(frozen=True)
class Frame:
    """`pixels` has palette codes, RGB bytes, or for a line two rows of heights from 0 to 1."""

    kind: Literal["heatmap", "image", "line"]
    pixels: NDArray[Any]
    shape: tuple[int, ...]  # of the whole array
    limits: Limits
    caption: str
    specials: tuple[Special, ...]

    def described(self) -> dict[str, Any]:
        """See `Frame` in protocol.ts."""
        return {
            "kind": self.kind,
            "size": self.pixels.shape[:2],
            "shape": self.shape,
            "limits": [number(limit) for limit in self.limits],
            "caption": self.caption,
            "specials": [{"label": s.label, "colour": s.colour} for s in self.specials],
        }

    def still(self) -> NDArray[np.uint8]:
        """RGBA pixels for a saved notebook."""
        if self.kind == "line":
            return _plotted(self.pixels)
        colours = self.pixels if self.kind == "image" else colour_table()[self.pixels]
        stride = -(-max(colours.shape) // _LINE_SIZE[1])
        return np.insert(colours[::stride, ::stride], 3, 255, axis=2)


def _checked(shown: Any) -> Any:
    """It as a NumPy array or a tensor with NumPy's methods, if it can be drawn."""
    if isinstance(shown, FieldTensor):
        shown = shown.recast(FieldTensor, shown.layout)
    elif isinstance(shown, Tensor):
        shown = shown if type(shown) is Tensor else Tensor.copy(shown)
    elif isinstance(shown, np.ndarray) or foreign.is_foreign(shown):
        shown = np.asarray(foreign.as_array(shown, "show"))
    else:
        raise TypeError(
            "show must be an array, a tensor or a function that returns one, but it gives "
            f"{'None' if shown is None else type(shown).__name__}"
        )
    if shown.dtype.names or not np.can_cast(shown.dtype, np.clongdouble):
        hint = (
            f" Pick a field, as in show=a[{shown.dtype.names[0]!r}]." if shown.dtype.names else ""
        )
        raise TypeError(f"show must hold numbers, but its dtype is {shown.dtype}.{hint}")
    if not shown.size or not (shown.ndim in (1, 2) or shown.shape[2:] == (3,)):
        raise ValueError(
            f"show has shape {shown.shape}, but it must have elements and be (n,) for a line, "
            "(height, width) for a heatmap or (height, width, 3) for an RGB image"
        )
    return shown


def make_frame(shown: Any, fixed: Limits | None, last: Limits | None) -> Frame:
    """Without `fixed` limits, the scale follows the values from the `last` frame's."""
    array = _checked(shown)
    facts = [f"{array.dtype} {array.shape}"]
    if isinstance(array, Tensor):
        facts[0] += f" on {array.device}"
    is_complex, shape = array.dtype.kind == "c", array.shape
    facts += ["magnitude"] * is_complex
    if array.ndim > 1:
        down, across = (-(-length // MOST_PIXELS) for length in shape[:2])
        if down * across > 1:
            array = array[::down, ::across]
            facts.append(f"sampled at [::{down}, ::{across}]")
    array = abs(array) if is_complex else array
    values = _envelope(array) if array.ndim == 1 else np.asarray(array)
    is_whole = values.dtype.kind in "iu"
    if values.dtype not in (np.float32, np.float64):
        values = values.astype(np.float64)

    low, high = float(values.min()), float(values.max())
    faults: dict[Special, NDArray[np.bool_]] = {}
    if not (np.isfinite(low) and np.isfinite(high)):
        masks = {NAN: np.isnan(values), INFINITE: np.isinf(values)}
        faults = {special: mask for special, mask in masks.items() if mask.any()}
        finite = values[np.isfinite(values)]
        low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)

    kind: Literal["heatmap", "image", "line"]
    if len(shape) == 3:
        kind, limits = "image", fixed or (0.0, 255.0 if is_whole else 1.0)
        pixels = _levels(values, limits, 256)
        for special, mask in faults.items():
            pixels[mask.any(axis=2)] = colour_table()[special.code]
    elif len(shape) == 2:
        kind, limits = "heatmap", fixed or _followed(low, high, last)
        pixels = VALUE.first + _levels(values, limits, VALUE.count)
        for special, mask in faults.items():
            pixels[mask] = special.code
    else:
        kind, limits = "line", fixed or _followed(low, high, last)
        pixels = np.where(np.isfinite(values), fractions(values, *limits), np.nan).astype("<f4")
    return Frame(kind, np.ascontiguousarray(pixels), shape, limits, ", ".join(facts), (*faults,))


def _levels(values: NDArray[Any], limits: Limits, count: int) -> NDArray[np.uint8]:
    """The nearest of so many even levels. It works in place, as this is most of a frame's cost."""
    low, high = limits
    with np.errstate(all="ignore"):
        if 1e-30 < high - low < 1e30:
            scaled = values - low
            scaled *= (count - 1) / (high - low)
        else:
            scaled = (count - 1) * fractions(values, low, high)
        scaled += 0.5
        levels: NDArray[np.uint8] = scaled.clip(0, count - 1, out=scaled).astype(np.uint8)
    return levels


def _envelope(line: Any) -> NDArray[Any]:
    """The least and the greatest value under each column of pixels, so that no spike is lost."""
    group = -(-line.size // MOST_PIXELS)
    if group == 1:
        return np.stack([np.asarray(line)] * 2)
    whole = line.size // group * group
    parts = [line[:whole].reshape(-1, group)]
    if whole < line.size:
        parts.append(line[None, whole:])
    return np.hstack([[np.asarray(p.min(axis=1)), np.asarray(p.max(axis=1))] for p in parts])


def _followed(low: float, high: float, last: Limits | None) -> Limits:
    """It grows at once and shrinks slowly, so that the picture does not flicker."""
    reach = max(-low, high)
    if min(-low, high) > reach / 10:  # zero then keeps its colour as a wave swings
        low, high = -reach, reach
    if last is None:
        return low, high
    least, most = (
        (1 - _SHRINKING) * old + _SHRINKING * new
        for old, new in zip(last, (low, high), strict=True)
    )
    return min(low, least), max(high, most)


def _plotted(heights: NDArray[Any]) -> NDArray[np.uint8]:
    height, width = _LINE_SIZE
    columns = np.arange(width + 1) * heights.shape[1] // width
    # Each column reaches to its neighbour, or a steep line would fall apart into dots.
    next_ones = heights[:, np.minimum(columns[1:], heights.shape[1] - 1)]
    least = np.fmin(np.minimum.reduceat(heights[0], columns[:-1]), next_ones[1])
    most = np.fmax(np.maximum.reduceat(heights[1], columns[:-1]), next_ones[0])
    rows = np.arange(height)[::-1, None] - 1
    inked = (rows >= least * (height - 3) - 1) & (rows <= most * (height - 3) + 1)
    pixels: NDArray[np.uint8] = inked[:, :, None] * np.array(_LINE_INK, np.uint8)
    return pixels
