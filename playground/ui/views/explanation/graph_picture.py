"""A graph as an SVG file. As an image it cannot see the theme, so its colours suit both."""

from __future__ import annotations

import html
from collections.abc import Sequence

from playground.tools.explaining.result import Value
from playground.ui.views.explanation.graph_layout import Spot, lay_out
from playground.ui.views.wording import printable, shortened

_LETTER, _SMALL_LETTER = 7.3, 6.1  # widths in a monospaced font of 12 and of 10 pixels
_SHORT, _TALL, _BETWEEN = 22, 36, 18  # a box without its type, with it, and the space under a row
_PADDING = 8  # inside a band, and between two
_CAPTION = 150
_LONGEST_LABEL = 60
_BANDS = ("#2f7fd6", "#26904b", "#b87408", "#a05ad6", "#d44a66", "#148f99")
_FILLS = {"input": "#dfe4ea", "stored": "#ffffff", "result": "#fff3c4"}
_EDGE = "#8892a0"


def picture(values: Sequence[Value], captions: Sequence[tuple[str, str]]) -> bytes:
    """`captions` are the title and the figures of each stage."""
    labels = [_label(value) for value in values]
    rows = lay_out(values, [max(len(a) * _LETTER, len(b) * _SMALL_LETTER) + 16 for a, b in labels])
    spans: dict[Spot, tuple[float, float]] = {}  # top and bottom
    bands: dict[int, tuple[float, float]] = {}
    top, previous = 2.0, None
    for row in rows:
        boxes = [values[spot.value] for spot in row if spot.value is not None]
        stage = None if boxes[0].kind == "input" else boxes[0].stage
        top += _PADDING * (stage != previous) * (1 if None in (stage, previous) else 2)
        height = _SHORT if not any(box.in_memory for box in boxes) else _TALL
        for spot in row:
            spot.x += _CAPTION
            is_short = spot.value is not None and not values[spot.value].in_memory
            inset = (height - _SHORT) / 2 * is_short
            spans[spot] = top + inset, top + height - inset
        if stage is not None:
            bands[stage] = bands.get(stage, (top - _PADDING,))[0], top + height + _PADDING
        top, previous = top + height + _BETWEEN, stage
    width = max(spot.x + spot.width / 2 for spot in spans) + 2 * _PADDING
    parts = [_band(stage, *ends, width, *captions[stage]) for stage, ends in bands.items()]
    parts += [_edge(upper, lower, spans) for upper in spans for lower in upper.below]
    for spot, ends in spans.items():
        if spot.value is not None:
            parts.append(_box(spot, *ends, values[spot.value], *labels[spot.value]))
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


def _edge(upper: Spot, lower: Spot, spans: dict[Spot, tuple[float, float]]) -> str:
    start, (end, through) = spans[upper][1], spans[lower]
    # Edges meet a box in the order in which they come, so that their tips stay apart.
    order = sorted(lower.above, key=lambda spot: spot.x)
    x = lower.x + lower.width * ((order.index(upper) + 1) / (len(order) + 1) - 0.5)
    is_box = lower.value is not None
    end -= 5 * is_box
    middle = (start + end) / 2
    path = f"M{upper.x:.0f} {start}C{upper.x:.0f} {middle} {x:.0f} {middle} {x:.0f} {end}"
    path += '" marker-end="url(#tip)' if is_box else f"V{through}"
    return f'<path d="{path}" fill="none" stroke="{_EDGE}" stroke-width="1.3"/>'


def _box(spot: Spot, top: float, bottom: float, value: Value, text: str, detail: str) -> str:
    colour = _EDGE if value.kind == "input" else _BANDS[value.stage % len(_BANDS)]
    line = 'stroke-width="1.6"' if value.in_memory else 'stroke-dasharray="4 3"'
    fill, ink = (_FILLS[value.kind], "#1f2328") if value.in_memory else ("none", colour)
    middle = f'x="{spot.x:.0f}" text-anchor="middle"'
    under = f'<text {middle} y="{top + 29}" fill="#59636e" font-size="10">{detail}</text>'
    return (
        f'<rect x="{spot.x - spot.width / 2:.0f}" y="{top}" width="{spot.width:.0f}" '
        f'height="{bottom - top}" rx="5" fill="{fill}" stroke="{colour}" {line}/>'
        f'<text {middle} y="{top + 15}" fill="{ink}">{html.escape(text)}</text>'
    ) + under * bool(detail)
