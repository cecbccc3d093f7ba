"""The order in which a check takes a launch's blocks, when it may not get through them all.

Mistakes gather at the edges of a launch, so those come first. A GPU promises no order of blocks,
so what is found in this one can happen there.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from playground.devices.sim.simulation import Simulation
from playground.devices.sim.threads import Blocks, Threads

# Its multiples spread evenly at any count, and line up with no row length.
_GOLDEN = (5**0.5 - 1) / 2
_MOST_AXES = 6  # of a launch by element, whose corners double with each


class EdgesFirst:
    """Batches of the edges, filled up with the first blocks; then runs from all over the rest."""

    def __init__(self, simulation: Simulation) -> None:
        threads = simulation.threads
        self._total, self._size = threads.blocks, simulation.blocks_in_batch
        leading, beside = _edges(threads) if self._total > self._size else ([], [])
        self._edges = np.array(list(dict.fromkeys([*leading, *beside])), np.intp)
        # A heavy kernel has time for one batch only, so that one grows to hold the corners.
        self._first = max(self._size, min(len(set(leading)), 2 * self._size))
        self.edge_batches = 1 + max(0, -(-(len(self._edges) - self._first) // self._size))

    def __iter__(self) -> Iterator[Blocks]:
        cuts, edges = range(self._first - self._size, self._total, self._size), np.sort(self._edges)
        early, late = cuts[: self.edge_batches], cuts[self.edge_batches :]
        for cut in itertools.chain(early, (late[place] for place in scattered(len(late)))):
            start, stop = 0 if cut == cuts[0] else cut, min(cut + self._size, self._total)
            rest = remaining_blocks(edges, np.arange(max(start, len(edges)), stop) - len(edges))
            yield np.sort(np.concatenate([self._edges[start:stop], rest]))


def scattered(count: int) -> Iterator[int]:
    """Each number below `count` once, in an order whose every beginning is spread evenly."""
    step = next(n for n in itertools.count(round(_GOLDEN * count)) if math.gcd(n, count) == 1)
    return ((count // 2 + turn * step) % count for turn in range(count))


def remaining_blocks(excluded: Blocks, places: Blocks) -> Blocks:
    """The blocks at these places among those that are not excluded."""
    return places + np.searchsorted(excluded - np.arange(len(excluded)), places, "right")


def corners(threads: Threads) -> list[int]:
    """The first and last blocks, those at the other corners, and one neighbour."""
    return _edges(threads)[0]


def _edges(threads: Threads) -> tuple[list[int], list[int]]:
    """The corners; then their neighbours, and the blocks in which an array ends."""
    shape = threads.launch.over if threads.by_element else threads.grid[::-1]
    per_block = threads.per_block if threads.by_element else 1
    axes = [(n, math.prod(shape[axis + 1 :])) for axis, n in enumerate(shape) if n > 1]
    # On each axis: the position of an end, and the step inwards from it.
    ends = [((0, stride), ((n - 1) * stride, -stride)) for n, stride in axes[-_MOST_AXES:]]
    leading, beside = [0, threads.blocks - 1], [1, threads.blocks - 2, *_array_ends(threads)]
    for corner in itertools.product(*ends):
        position = sum(end for end, _ in corner)
        leading.append(position // per_block)
        beside += [(position + step) // per_block for _, step in corner]
    inside = range(threads.blocks)
    return [b for b in (*leading, 1) if b in inside], [b for b in beside if b in inside]


def _array_ends(threads: Threads) -> Iterator[int]:
    """A grid may be larger than its work, whose ragged edge then lies inside it."""
    if threads.by_element:
        return
    launch, stride = threads.launch, 1
    shapes: Sequence[Sequence[int]] = (launch.over, *launch.shapes.values())
    lengths = {n for shape in shapes for n in (*shape, math.prod(shape))}
    lengths |= {n for n in launch.scalars.values() if type(n) is int}
    for blocks, width in zip(threads.grid, threads.block, strict=True):
        places = {thread // width for n in lengths for thread in (n - 1, n)}
        yield from (place * stride for place in sorted(places) if 0 < place < blocks)
        stride *= blocks
