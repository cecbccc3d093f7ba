"""Line plots as static HTML: SVG images, with their titles and legend as text around them.

An image cannot see the page's theme, so it has no background, and mid tones that suit any.
"""

from __future__ import annotations

import html
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from playground.ui.views.markup import image
from playground.ui.views.wording import number, printable, shortened

INK = "#7d8590"
# After Okabe and Ito's, which can be told apart with any colour vision.
COLOURS = ("#1a85c8", "#d99000", "#009e73", "#cc79a7", "#56b4e9", "#8f6fe0")
# The corners of each marker, and the degrees by which the first is turned from the top.
_POLYGONS = {"o": (16, 0), "s": (4, 45), "^": (3, 0), "D": (4, 0), "v": (3, 180), "p": (5, 0)}
_POLYGONS |= {"h": (6, 0)}
MARKERS = tuple(_POLYGONS)  # one more than there are colours, so the pairs do not repeat together
_DASH_LENGTHS = {"-": "none", "--": "6 3", "-.": "7 3 2 3", ":": "2 3"}
_HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 290, 70, 22, 8, 40  # pixels
_MARGIN = 0.05  # of an axis, beyond the data at each end
_BOX = "display:inline-block;vertical-align:top;max-width:100%;overflow-x:auto"
_PICTURE = "display:block;max-width:100%;min-width:400px;margin:0"  # smaller, it cannot be read


@dataclass(frozen=True)
class Style:
    """Markers and dashes have matplotlib's names, and "" for none."""

    colour: str
    marker: str = ""  # one of `MARKERS`, or "X"
    dashes: Literal["-", "--", "-.", ":", ""] = "-"
    size: float = 6  # of a marker, in pixels
    hollow: bool = False


@dataclass(frozen=True)
class Line:
    """It has a gap at a point that is not finite, or has no place on a log scale."""

    x: Sequence[float]
    y: Sequence[float]
    style: Style
    spread: tuple[Sequence[float], Sequence[float]] | None = None  # a band's lower and upper edges


@dataclass(frozen=True)
class Axis:
    label: str
    log: bool = False
    spelt: Callable[[float], str] = lambda value: number(value, 12)


@dataclass(frozen=True)
class Panel:
    title: str
    lines: Sequence[Line]
    shaded: Sequence[tuple[float, float]] = ()  # ranges of x


@dataclass(frozen=True)
class Plot:
    """Its panels stand side by side, and share their scales."""

    panels: Sequence[Panel]
    x: Axis
    y: Axis
    legend: Sequence[tuple[Style, str]]


def plot_html(plot: Plot, description: str, width: int) -> str:
    """`width` is a panel's, in pixels. Without room, panels wrap, then shrink, then scroll."""
    lines = [line for panel in plot.panels for line in panel.lines]
    heights = [y for line in lines for edge in (line.y, *(line.spread or ())) for y in edge]
    across = _Scale(plot.x, [x for line in lines for x in line.x], _LEFT, width - _RIGHT)
    up = _Scale(plot.y, heights, _HEIGHT - _BOTTOM, _TOP)
    boxes = []
    for panel in plot.panels:
        title = "".join(f"<div>{html.escape(line)}</div>" for line in panel.title.splitlines())
        drawing = _svg(width, _HEIGHT, _frame(across, up) + _contents(panel, across, up))
        boxes.append(
            f'<div style="{_BOX};width:{width}px;margin:6px 0 0">'
            f'<div style="text-align:center">{title}</div>'
            f"{image(drawing, 'svg+xml', description, _PICTURE)}"
            "</div>"
        )
    entries = " ".join(itertools.starmap(_legend_entry, plot.legend))
    return f'<div>{"".join(boxes)}</div><div style="margin:2px 0 6px">{entries}</div>'


class _Scale:
    """Gives a value's pixel, from `start` to `end`, or NaN where it has none."""

    def __init__(self, axis: Axis, values: Sequence[float], start: float, end: float) -> None:
        self.axis, self.start, self.end = axis, start, end
        places = [place for place in map(self._place, values) if math.isfinite(place)] or [0.0]
        low, high = min(places), max(places)
        if math.isclose(low, high, rel_tol=1e-9, abs_tol=1e-300):
            room = 0.5 if axis.log or abs(low) < 1e-290 else abs(low) / 2
        else:
            room = _MARGIN * high - _MARGIN * low
        self._low, self._high = low - room, high + room

    def _place(self, value: float) -> float:
        if not self.axis.log:
            return value / 4  # so that the span of the largest floats does not overflow
        return math.log10(value) if value > 0 else math.nan

    def __call__(self, value: float) -> float:
        share = (self._place(value) - self._low) / (self._high - self._low)
        return self.start + share * (self.end - self.start) if math.isfinite(share) else math.nan

    def ticks(self) -> list[float]:
        low, high = self._low, self._high
        if not self.axis.log:
            return _round_numbers(4 * low, 4 * high)
        powers = range(math.floor(low), math.ceil(high) + 1)
        steps = (1,) if high - low > 2.3 else (1, 2, 5)
        found = [float(f"{step}e{power}") for power in powers for step in steps]
        found = [tick for tick in found if low <= self._place(tick) <= high]
        if len(found) < 2:
            return _round_numbers(10**low, 10 ** min(high, 308))
        return found[:: math.ceil(len(found) / 7)]


def _round_numbers(low: float, high: float) -> list[float]:
    """Multiples of 1, 2 or 5 times a power of ten: at most seven."""
    if not 0 < (least := high / 6 - low / 6) < math.inf:
        return []
    power = math.floor(math.log10(least))
    step = next(step for step in (1, 2, 5, 10) if float(f"{step}e{power}") >= least)
    size = float(f"{step}e{power}")
    counts = range(math.ceil(low / size), math.floor(high / size) + 1)
    return [float(f"{count * step}e{power}") for count in counts]


def _frame(across: _Scale, up: _Scale) -> str:
    left, right, bottom, top = across.start, across.end, up.start, up.end
    grid, labels = "", []
    for tick in across.ticks():
        grid += f"M{across(tick):.1f} {top}V{bottom}"
        labels.append(_text(across.axis.spelt(tick), across(tick), bottom + 15))
    for tick in up.ticks():
        grid += f"M{left} {up(tick):.1f}H{right}"
        labels.append(_text(up.axis.spelt(tick), left - 5, up(tick) + 4, 'text-anchor="end"'))
    labels.append(_text(across.axis.label, (left + right) / 2, bottom + 33))
    labels.append(_text(up.axis.label, -(top + bottom) / 2, 12, 'transform="rotate(-90)"'))
    return (
        f'<path d="{grid}" stroke="{INK}" stroke-opacity="0.25"/>'
        f'<path d="M{left} {top}H{right}V{bottom}H{left}z" stroke="{INK}" fill="none"/>'
        f'<g fill="{INK}" text-anchor="middle" font-family="sans-serif" font-size="12">'
        f"{''.join(labels)}</g>"
    )


def _text(text: str, x: float, y: float, attributes: str = "") -> str:
    # XML cannot hold control characters, even escaped.
    safe = html.escape(printable(shortened(text, 60)))
    return f'<text x="{x:.1f}" y="{y:.1f}" {attributes}>{safe}</text>'


def _contents(panel: Panel, across: _Scale, up: _Scale) -> str:
    parts = [
        f'<path d="M{across(low):.1f} {up.end}H{across(high):.1f}V{up.start}H{across(low):.1f}z" '
        f'fill="{INK}" fill-opacity="0.15"/>'
        for low, high in panel.shaded
    ]
    for line in panel.lines:
        x = list(map(across, line.x))
        for run in _runs(x, *(list(map(up, edge)) for edge in line.spread)) if line.spread else ():
            outline = [(at, low) for at, low, _ in run] + [(at, high) for at, _, high in run[::-1]]
            parts.append(f'<path d="{_path(outline)}z" fill="{line.style.colour}" opacity="0.22"/>')
        parts.append(_stroke(_runs(x, list(map(up, line.y))), line.style))
    return "".join(parts)


def _runs(*coordinates: Sequence[float]) -> list[list[tuple[float, ...]]]:
    """The stretches between gaps."""
    groups = itertools.groupby(zip(*coordinates, strict=True), lambda at: math.isnan(sum(at)))
    return [list(points) for is_gap, points in groups if not is_gap]


def _path(points: Sequence[tuple[float, ...]]) -> str:
    return "M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in points)


def _stroke(runs: Sequence[Sequence[tuple[float, ...]]], style: Style) -> str:
    markers = "".join(_marker(x, y, style) for run in runs for x, y in run if style.marker)
    if not style.dashes:
        return markers
    return (
        f'<path d="{"".join(map(_path, runs))}" fill="none" stroke="{style.colour}" '
        f'stroke-width="1.7" stroke-dasharray="{_DASH_LENGTHS[style.dashes]}"/>{markers}'
    )


def _marker(x: float, y: float, style: Style) -> str:
    radius, fill = style.size / 2, "none" if style.hollow else style.colour
    if style.marker == "X":
        cross = f"m{-radius} {-radius}l{style.size} {style.size}m0 {-style.size}"
        path, width = f"M{x:.1f} {y:.1f}{cross}l{-style.size} {style.size}", 2.5
    else:
        count, turn = _POLYGONS[style.marker]
        angles = [math.radians(turn + 360 * corner / count) for corner in range(count)]
        radius *= 1 + 1 / count  # fewer corners cover less
        corners = [(x + radius * math.sin(angle), y - radius * math.cos(angle)) for angle in angles]
        path, width = _path(corners) + "z", 1.2
    return f'<path d="{path}" fill="{fill}" stroke="{style.colour}" stroke-width="{width}"/>'


def _legend_entry(style: Style, label: str) -> str:
    plain = Style(style.colour, dashes=style.dashes)
    sample = _stroke([[(0, 10), (34, 10)]], plain) + _stroke([[(17, 10)]], style)
    swatch = image(_svg(34, 20, sample), "svg+xml", "", "vertical-align:middle;margin:0")
    return f'<span style="{_BOX};margin-right:16px">{swatch} {html.escape(label)}</span>'


def _svg(width: int, height: int, body: str) -> bytes:
    size = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}>{body}</svg>'.encode()
