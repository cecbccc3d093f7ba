"""One byte for each cell of a heatmap. The front end builds its colours from the same file."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Ramp:
    """A run of codes whose colours blend through `stops`."""

    first: int
    count: int
    stops: tuple[str, ...]

    def encode(self, values: NDArray[Any], low: float, high: float) -> NDArray[np.uint8]:
        steps = np.rint(fractions(values, low, high) * (self.count - 1))
        codes: NDArray[np.uint8] = (self.first + steps).astype(np.uint8)
        return codes


@dataclass(frozen=True)
class Special:
    """A kind of element that has no place on a colour bar."""

    code: int
    colour: str
    label: str


_TABLE = json.loads((files(__package__) / "palette.json").read_text("utf-8"))

VALUE, CLOSE, WRONG = (
    Ramp(_TABLE[name]["first"], _TABLE[name]["count"], tuple(_TABLE[name]["stops"]))
    for name in ("value", "close", "wrong")
)
NAN, INFINITE, UNWRITTEN = (Special(**_TABLE[name]) for name in ("nan", "infinite", "unwritten"))
SPECIALS = (NAN, INFINITE, UNWRITTEN)


def fractions(values: NDArray[Any], low: float, high: float) -> NDArray[np.float64]:
    """Where each value lies from `low` (0) to `high` (1). NaN gives 0."""
    # The span of two large float64 values overflows unless they are halved first.
    factor = 1.0 if np.isfinite(high - low) else 0.5
    span = high * factor - low * factor
    if span <= 0:
        return np.full(values.shape, 0.5)
    with np.errstate(all="ignore"):
        scaled = (values.astype(np.float64) * factor - low * factor) / span
    return np.asarray(np.fmin(np.fmax(scaled, 0.0), 1.0))


@cache
def colour_table() -> NDArray[np.uint8]:
    """Red, green and blue for each code, on a light page."""
    table = np.zeros((256, 3), np.uint8)
    for ramp in (VALUE, CLOSE, WRONG):
        stops = np.array([_channels(stop) for stop in ramp.stops])
        places = np.linspace(0, len(stops) - 1, ramp.count)
        for channel in range(3):
            blend = np.interp(places, np.arange(len(stops)), stops[:, channel])
            table[ramp.first : ramp.first + ramp.count, channel] = np.rint(blend)
    for special in SPECIALS:
        table[special.code] = _channels(special.colour)
    return table


def _channels(colour: str) -> list[int]:
    return list(bytes.fromhex(colour[1:]))
