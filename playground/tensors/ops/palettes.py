"""k-means on the device: each matrix's rows become byte codes into a palette of centres.

The kernels take the rows transposed, as (matrices, d, rows), so that neighbouring threads read
neighbouring elements. They use no atomics, so a seed gives the same palette on every run.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from playground.runtime.device_array import DeviceArray
from playground.tensors.operations import Work
from playground.tensors.ops.arithmetic import blocks
from playground.tensors.ops.library import library_kernel
from playground.tensors.ops.vocabulary import (
    Array,
    barrier,
    block_idx,
    fma,
    i32,
    index,
    isfinite,
    log,
    random,
    shared,
    thread_idx,
    unroll,
    vec,
)

# Loop trips for one thread in one launch. Longer launches can trip a driver's watchdog.
_MOST_TRIPS = 2**15


@library_kernel(block="256", grid="x.shape[0]")
def choose_centres(
    x: Array, centres: Array, nearest: Array, first: int, last: int, seed: int
) -> None:
    """k-means++: each centre is a row, drawn by its squared distance from the centres so far.

    A copy of a chosen row has distance zero, so no row is chosen twice while others remain. This
    launch chooses centres `first` to `last`, and `nearest` carries the distances to the next.
    """
    bids, bidders = shared(256, x.dtype), shared(256, i32)
    n, t = block_idx.x, thread_idx.x
    _, depth, rows = x.shape
    for centre in range(first, last):
        best, bidder = x.dtype(-1), 0
        for start in range(0, rows, 256):
            row = start + t
            if row < rows:
                distance = x.dtype(0)
                for d in range(depth):
                    gap = x[n, d, row] - (centres[n, centre - 1, d] if centre else 0)
                    distance = fma(gap, gap, distance)
                if centre > 1:
                    distance = min(distance, nearest[n, row])
                nearest[n, row] = distance
                # The highest of weight / exponential variate is a draw in proportion to weight.
                bid = distance / -log(max(random.uniform(seed, (centre, row)), 1e-9))
                if isfinite(distance) and bid > best:
                    best, bidder = bid, row
        bids[t], bidders[t] = best, bidder
        barrier()
        for level in range(8):
            half = 128 >> level
            if t < half and bids[t + half] > bids[t]:
                bids[t], bidders[t] = bids[t + half], bidders[t + half]
            barrier()
        for d in range(t, depth, 256):
            centres[n, centre, d] = x[n, d, bidders[0]]
        barrier()


@library_kernel(over="codes.shape")
def assign_codes(x: Array, centres: Array, codes: Array, nearest: Array) -> None:
    """Gives each row its nearest centre. A row with NaN or infinity is infinitely far from all."""
    n, row = index()
    _, size, depth = centres.shape
    best, code = x.dtype(math.inf), 0
    for first in range(0, size, 4):
        distances = vec(x.dtype(0), width=4)
        for d in range(depth):
            own = x[n, d, row]
            for j in unroll(range(4)):
                gap = own - centres[n, min(first + j, size - 1), d]
                distances[j] = fma(gap, gap, distances[j])
        for j in unroll(range(4)):
            if first + j < size and isfinite(distances[j]) and distances[j] < best:
                best, code = distances[j], first + j
    codes[n, row], nearest[n, row] = code, best


@library_kernel(over="centres.shape")
def move_centres(x: Array, codes: Array, nearest: Array, centres: Array, step: int = 1) -> None:
    """Moves each centre to the mean of its rows, among every `step`th. One with none stays."""
    n, centre, d = index()
    # Offsets from the centre are summed, so that equal rows leave it exactly where it is.
    here, offset, members = centres[n, centre, d], x.dtype(0), 0
    for row in range(0, x.shape[2], step):
        if codes[n, row] == centre and isfinite(nearest[n, row]):
            offset += x[n, d, row] - here
            members += 1
    centres[n, centre, d] = here + offset / max(members, 1)


class Palette(NamedTuple):
    centres: DeviceArray  # (matrices, size, d)
    codes: DeviceArray  # (matrices, rows)
    nearest: DeviceArray  # each row's squared distance from its centre


def cluster(work: Work, x: DeviceArray, size: int, iterations: int, seed: int) -> Palette:
    count, depth, rows = x.shape
    size = min(size, rows)
    centres = work.empty((count, size, depth), x.dtype)
    codes = work.empty((count, rows), np.dtype(np.uint8))
    nearest = work.empty((count, rows), x.dtype)
    at_once = max(1, _MOST_TRIPS // (blocks(rows, 256) * (depth + 4) + 16))
    for first in range(0, size, at_once):
        choose_centres.run(work, x, centres, nearest, first, min(first + at_once, size), seed)
    assign_codes.run(work, x, centres, codes, nearest)
    for _ in range(iterations):
        move_centres.run(work, x, codes, nearest, centres, blocks(rows, _MOST_TRIPS))
        assign_codes.run(work, x, centres, codes, nearest)
    return Palette(centres, codes, nearest)
