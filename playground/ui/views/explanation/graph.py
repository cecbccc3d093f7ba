"""Draws a graph of ops as SVG, with a band for each kernel and no edge through a box.

An image cannot see the page's theme, so the colours suit both light and dark.
"""

from __future__ import annotations

import html
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from playground.tools.explaining.result import Value
from playground.ui.views.wording import printable, shortened

_LETTER, _SMALL_LETTER = 7.3, 6.1  # widths in a monospaced font of 12 and of 10 pixels
_SHORT, _TALL, _BETWEEN = 22, 36, 18  # a box without its type, with it, and the space under a row
_PADDING = 8  # inside a band, and between two
_CAPTION = 150
_LONGEST_LABEL = 60
_BANDS = ("#2f7fd6", "#26904b", "#b87408", "#a05ad6", "#d44a66", "#148f99")
_FILLS = {"input": "#dfe4ea", "stored": "#ffffff", "result": "#fff3c4"}
_EDGE = "#8892a0"
_GAP = 16  # pixels between neighbours in a row
_SWEEPS = 4
_FOLLOWING = 0.85  # the rest is a pull to the middle, without which a long chain drifts sideways


def picture(values: Sequence[Value], captions: Sequence[tuple[str, str]]) -> bytes:
    """`captions` are the title and the figures of each stage."""
    labels = [_label(value) for value in values]
    rows = lay_out(values, [max(len(a) * _LETTER, len(b) * _SMALL_LETTER) + 16 for a, b in labels])
    spans: dict[Node, tuple[float, float]] = {}  # top and bottom
    bands: dict[int, tuple[float, float]] = {}
    top, previous = 2.0, None
    for row in rows:
        boxes = [values[node.value] for node in row if node.value is not None]
        stage = None if boxes[0].kind == "input" else boxes[0].stage
        top += _PADDING * (stage != previous) * (1 if None in (stage, previous) else 2)
        height = _SHORT if not any(box.in_memory for box in boxes) else _TALL
        for node in row:
            node.x += _CAPTION
            is_short = node.value is not None and not values[node.value].in_memory
            inset = (height - _SHORT) / 2 * is_short
            spans[node] = top + inset, top + height - inset
        if stage is not None:
            bands[stage] = bands.get(stage, (top - _PADDING,))[0], top + height + _PADDING
        top, previous = top + height + _BETWEEN, stage
    width = max(node.x + node.width / 2 for node in spans) + 2 * _PADDING
    parts = [_band(stage, *ends, width, *captions[stage]) for stage, ends in bands.items()]
    parts += [_edge(upper, lower, spans) for upper in spans for lower in upper.below]
    for node, ends in spans.items():
        if node.value is not None:
            parts.append(_box(node, *ends, values[node.value], *labels[node.value]))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width + 2:.0f}" height="{top - 6:.0f}" '
        'font-family="Menlo,DejaVu Sans Mono,Consolas,monospace" font-size="12">'
        '<marker id="tip" viewBox="0 0 6 6" refX="1" refY="3" markerWidth="5" markerHeight="5" '
        f'orient="90"><path d="M0 0L6 3L0 6z" fill="{_EDGE}"/></marker>{"".join(parts)}</svg>'
    ).encode()


def _label(value: Value) -> tuple[str, str]:
    text = f"{value.name} = {value.formula}" if value.formula else value.name
    return shortened(printable(text), _LONGEST_LABEL), value.type * value.in_memory


def _band(stage: int, top: float, bottom: float, width: float, title: str, figures: str) -> str:
    colour = _BANDS[stage % len(_BANDS)]
    return (
        f'<g fill="{colour}"><rect x="1" y="{top}" width="{width:.0f}" height="{bottom - top}" '
        f'rx="8" fill-opacity="0.12" stroke="{colour}"/>'
        f'<text x="10" y="{top + 21}" font-weight="bold">{title}</text>'
        f'<text x="10" y="{top + 37}" font-size="11">{figures}</text></g>'
    )


def _edge(upper: Node, lower: Node, spans: dict[Node, tuple[float, float]]) -> str:
    start, (end, through) = spans[upper][1], spans[lower]
    # Edges meet a box in the order in which they come, so that their tips stay apart.
    order = sorted(lower.above, key=lambda node: node.x)
    x = lower.x + lower.width * ((order.index(upper) + 1) / (len(order) + 1) - 0.5)
    is_box = lower.value is not None
    end -= 5 * is_box
    middle = (start + end) / 2
    path = f"M{upper.x:.0f} {start}C{upper.x:.0f} {middle} {x:.0f} {middle} {x:.0f} {end}"
    path += '" marker-end="url(#tip)' if is_box else f"V{through}"
    return f'<path d="{path}" fill="none" stroke="{_EDGE}" stroke-width="1.3"/>'


def _box(node: Node, top: float, bottom: float, value: Value, text: str, detail: str) -> str:
    colour = _EDGE if value.kind == "input" else _BANDS[value.stage % len(_BANDS)]
    line = 'stroke-width="1.6"' if value.in_memory else 'stroke-dasharray="4 3"'
    fill, ink = (_FILLS[value.kind], "#1f2328") if value.in_memory else ("none", colour)
    middle = f'x="{node.x:.0f}" text-anchor="middle"'
    under = f'<text {middle} y="{top + 29}" fill="#59636e" font-size="10">{detail}</text>'
    return (
        f'<rect x="{node.x - node.width / 2:.0f}" y="{top}" width="{node.width:.0f}" '
        f'height="{bottom - top}" rx="5" fill="{fill}" stroke="{colour}" {line}/>'
        f'<text {middle} y="{top + 15}" fill="{ink}">{html.escape(text)}</text>'
    ) + under * bool(detail)


@dataclass(eq=False)
class Node:
    """A value's box, or a place where its edge passes through a row. `x` is its middle."""

    value: int | None
    width: float
    above: list[Node] = field(default_factory=list)
    below: list[Node] = field(default_factory=list)
    x: float = 0.0


def lay_out(values: Sequence[Value], widths: Sequence[float]) -> list[list[Node]]:
    """The rows, from the top. The leftmost box starts at 0."""
    levels = _levels(values)
    rows: list[list[Node]] = [[] for _ in range(max(levels) + 1)]
    trails: list[list[Node]] = []  # a value's box, then the one line that all its readers share
    for number, (value, level) in enumerate(zip(values, levels, strict=True)):
        trails.append([box := Node(number, widths[number])])
        rows[level].append(box)
        for operand in value.operands:
            trail, start = trails[operand], levels[operand]
            while start + len(trail) < level:
                rows[start + len(trail)].append(passing := Node(None, 0))
                _join(trail[-1], passing)
                trail.append(passing)
            _join(trail[level - start - 1], box)
    for sweep in range(2 * _SWEEPS + 1):
        for row in reversed(rows) if sweep % 2 else rows:
            _place_row(row, upwards=bool(sweep % 2))
    left = min(node.x - node.width / 2 for row in rows for node in row)
    for row in rows:
        for node in row:
            node.x -= left
    return rows


def _levels(values: Sequence[Value]) -> list[int]:
    """A stage's new inputs have a row of their own above it."""
    stages = defaultdict(list)
    for number, value in enumerate(values):
        stages[value.stage].append(number)
    levels, free = [0] * len(values), 0
    for members in stages.values():
        first = free + any(values[number].kind == "input" for number in members)
        for number in members:
            after = (levels[operand] + 1 for operand in values[number].operands)
            levels[number] = free if values[number].kind == "input" else max([first, *after])
        free = max(levels) + 1
    return levels


def _join(upper: Node, lower: Node) -> None:
    upper.below.append(lower)
    lower.above.append(upper)


def _place_row(row: list[Node], upwards: bool) -> None:
    """Moves each node as near to the middle of its neighbours as the others allow."""
    for node in row:
        if neighbours := node.below if upwards else node.above:
            node.x = fmean(neighbour.x for neighbour in neighbours)
            node.x *= 1 if node.value is None else _FOLLOWING
    row.sort(key=lambda node: node.x)
    offsets, end = [], 0.0
    for node in row:
        offsets.append(end + node.width / 2)
        end += node.width + _GAP
    # Nodes that would overlap move as one run, to the mean of where each would have it start.
    runs: list[list[float]] = []
    for node, offset in zip(row, offsets, strict=True):
        runs.append([node.x - offset])
        while len(runs) > 1 and fmean(runs[-2]) > fmean(runs[-1]):
            runs[-2:] = [runs[-2] + runs[-1]]
    starts = (fmean(run) for run in runs for _ in run)
    for node, offset, start in zip(row, offsets, starts, strict=True):
        node.x = start + offset
