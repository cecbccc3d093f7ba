"""Chooses the sizes at which an exercise is tried, and narrows a failure down among them."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Iterator, Sequence

import numpy as np

Size = tuple[int, ...]
Pattern = tuple[range, ...]  # for each axis, the lengths that are fair, in rising order

_EDGES = (16, 32, 256)  # of a tile, a warp and a block
_MIXTURES = 6
_NEAREST = 3  # lengths that are tried in turn before a search by halves


def patterns(sizes: object) -> tuple[Pattern, ...]:
    listed = sizes if isinstance(sizes, list) else [sizes]
    found = tuple(tuple(map(_axis, s if isinstance(s, tuple) else (s,))) for s in listed)
    if not found:
        raise ValueError("sizes is empty, so nothing would be graded")
    return found


def _axis(given: object) -> range:
    if isinstance(given, numbers.Integral):
        given = range(int(given), int(given) + 1)
    if not isinstance(given, range):
        raise TypeError(
            f"a size is an integer, a range or a tuple of those, and sizes has {given!r:.60}"
        )
    axis = given if given.step > 0 else given[::-1]
    if not axis or axis[0] < 0:
        raise ValueError(f"sizes has {given!r}, which is empty or negative")
    return axis


def smallness(size: Size) -> tuple[int, Size]:
    return math.prod(size), size


def chosen(given: Sequence[Pattern], random: np.random.Generator) -> list[tuple[Size, Pattern]]:
    """Smallest first, each with a pattern that allows it."""
    found = {size: pattern for pattern in given for size in _samples(pattern, random)}
    return sorted(found.items(), key=lambda pair: smallness(pair[0]))


def _samples(pattern: Pattern, random: np.random.Generator) -> Iterator[Size]:
    def any_of(lengths: Sequence[int]) -> int:
        return lengths[int(random.integers(len(lengths)))]

    first, last = tuple(axis[0] for axis in pattern), tuple(axis[-1] for axis in pattern)
    yield from (first, last)
    yield from (tuple(map(any_of, pattern)) for _ in range(2))
    free = [place for place, axis in enumerate(pattern) if len(axis) > 1]
    if len(free) == 1:
        yield from (_with(first, free[0], length) for length in _awkward(pattern[free[0]]))
        return
    # Each axis is the long one once, whatever chance gives: squares hide swapped axes.
    shorter = tuple(axis[len(axis) // 3] for axis in pattern)
    yield from (_with(shorter, place, last[place]) for place in free)
    yield from (tuple(any_of(_awkward(axis)) for axis in pattern) for _ in range(_MIXTURES))


def _awkward(axis: range) -> list[int]:
    edges = ((edge - axis.start) // axis.step for edge in _EDGES)
    places = {0, 1, 2, len(axis) - 1, *(edge + step for edge in edges for step in (-1, 0, 1))}
    return [axis[place] for place in sorted(places) if 0 <= place < len(axis)]


def narrow(size: Size, pattern: Pattern, fails: Callable[[Size], bool]) -> None:
    """Shortens each axis of a failing size in turn, for as long as `fails` says that it fails."""
    for place, axis in enumerate(pattern):
        passing, failing = -1, axis.index(size[place])
        while failing - passing > 1:
            trial = passing + 1 if passing + 1 < _NEAREST else (passing + failing) // 2
            if fails(_with(size, place, axis[trial])):
                failing = trial
            else:
                passing = trial
        size = _with(size, place, axis[failing])


def _with(size: Size, place: int, length: int) -> Size:
    return (*size[:place], length, *size[place + 1 :])
