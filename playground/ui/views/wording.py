"""Formats numbers, durations and users' text in the same way for every view."""

from __future__ import annotations

import math
from typing import Any


def duration(seconds: float) -> str:
    if seconds <= 0:
        return "0 s"
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= 0.9995 * size:
            return f"{three_figures(seconds / size)} {unit}"
    return f"{three_figures(seconds / 1e-9)} ns"


def speedup(seconds: float, baseline: float) -> str | None:
    """None if they are within a twentieth of each other, or one of them is no time at all."""
    short, long = sorted((seconds, baseline))
    if short <= 0 or (ratio := long / short) < 1.05:
        return None
    times = f"{ratio:.1f}" if ratio < 10 else f"{ratio:,.0f}"
    return f"{times}\N{MULTIPLICATION SIGN} {'faster' if seconds < baseline else 'slower'}"


def byte_count(count: int) -> str:
    for unit, size in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= 0.9995 * size:
            return f"{three_figures(count / size)} {unit}"
    return f"{count} B"


def three_figures(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 or not value else f"{value:#.3g}"


def number(value: float, figures: int = 3) -> str:
    """A short form for scales and errors; whole numbers of modest size stay whole."""
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else str(value)
    if value == int(value) and abs(value) < 1e9:
        return str(int(value))
    return f"{value:.{figures}g}".replace("e-0", "e-").replace("e+0", "e").replace("e+", "e")


def interval(low: float, high: float) -> tuple[str, str]:
    """Both ends, with enough figures to tell them apart."""
    for figures in range(3, 18):
        ends = number(low, figures), number(high, figures)
        if low == high or ends[0] != ends[1]:
            break
    return ends


def exact(value: Any) -> str:
    """A NumPy scalar in the fewest digits that identify it within its own dtype."""
    return "NaN" if value != value else str(value)


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def printable(text: str) -> str:
    """Control characters are spelled out, since a terminal would obey them."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
