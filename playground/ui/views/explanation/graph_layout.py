"""Places a graph's values in rows, so that each kernel is a band and no edge crosses a box."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from playground.tools.explaining.result import Value

_GAP = 16  # pixels between neighbours in a row
_SWEEPS = 4
_FOLLOWING = 0.85  # the rest is a pull to the middle, without which a long chain drifts sideways


@dataclass(eq=False)
class Spot:
    """A value's box, or a place where its edge passes through a row. `x` is its middle."""

    value: int | None
    width: float
    above: list[Spot] = field(default_factory=list)
    below: list[Spot] = field(default_factory=list)
    x: float = 0.0


def lay_out(values: Sequence[Value], widths: Sequence[float]) -> list[list[Spot]]:
    """The rows, from the top. The leftmost box starts at 0."""
    levels = _levels(values)
    rows: list[list[Spot]] = [[] for _ in range(max(levels) + 1)]
    trails: list[list[Spot]] = []  # a value's box, then the one line that all its readers share
    for number, (value, level) in enumerate(zip(values, levels, strict=True)):
        trails.append([box := Spot(number, widths[number])])
        rows[level].append(box)
        for operand in value.operands:
            trail, start = trails[operand], levels[operand]
            while start + len(trail) < level:
                rows[start + len(trail)].append(passing := Spot(None, 0))
                _join(trail[-1], passing)
                trail.append(passing)
            _join(trail[level - start - 1], box)
    for sweep in range(2 * _SWEEPS + 1):
        for row in reversed(rows) if sweep % 2 else rows:
            _settle(row, upwards=bool(sweep % 2))
    left = min(spot.x - spot.width / 2 for row in rows for spot in row)
    for row in rows:
        for spot in row:
            spot.x -= left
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


def _join(upper: Spot, lower: Spot) -> None:
    upper.below.append(lower)
    lower.above.append(upper)


def _settle(row: list[Spot], upwards: bool) -> None:
    """Moves each spot as near to the middle of its neighbours as the others allow."""
    for spot in row:
        if neighbours := spot.below if upwards else spot.above:
            spot.x = fmean(neighbour.x for neighbour in neighbours)
            spot.x *= 1 if spot.value is None else _FOLLOWING
    row.sort(key=lambda spot: spot.x)
    offsets, end = [], 0.0
    for spot in row:
        offsets.append(end + spot.width / 2)
        end += spot.width + _GAP
    # Spots that would overlap move as one run, to the mean of where each would have it start.
    runs: list[list[float]] = []
    for spot, offset in zip(row, offsets, strict=True):
        runs.append([spot.x - offset])
        while len(runs) > 1 and fmean(runs[-2]) > fmean(runs[-1]):
            runs[-2:] = [runs[-2] + runs[-1]]
    starts = (fmean(run) for run in runs for _ in run)
    for spot, offset, start in zip(row, offsets, starts, strict=True):
        spot.x = start + offset
