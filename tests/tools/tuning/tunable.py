"""Kernels to tune. Each takes its block from TILE, by which the stopwatch knows a candidate."""

import numpy as np

import playground as pg
from playground import Comptime


def tiled(function):
    return pg.kernel(function).block(lambda TILE: TILE)


@tiled
def scale(x, y, alpha=2.0, TILE: Comptime[int] = 4):
    staged = pg.shared(TILE, x.dtype)
    i = pg.global_idx.x
    staged[pg.thread_idx.x] = x[i] if i < x.size else 0
    if i < x.size:
        y[i] = alpha * staged[pg.thread_idx.x]


def _whole_tiles(x, y, TILE):
    """Right only where TILE divides the length."""
    i = pg.global_idx.x
    if i < x.size:
        y[i] = 2 * x[i] if i < x.size // TILE * TILE else 0


@tiled
def whole_tiles(x, y, TILE: Comptime[int] = 4):
    _whole_tiles(x, y, TILE)


@tiled
def no_default(x, y, TILE: Comptime[int]):
    _whole_tiles(x, y, TILE)


def arrays(size=32, dtype=np.float32):
    return np.arange(1, size + 1, dtype=dtype), np.full(size, -1, dtype)


def reasons(tuned):
    return {r.config["TILE"]: r.reason for r in tuned.results if r.status == "rejected"}
