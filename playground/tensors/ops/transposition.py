"""`transpose`, which makes a real copy."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from numpy.lib.array_utils import normalize_axis_tuple

from playground.runtime.device_array import DeviceArray
from playground.tensors.operations import Work, operation, tensors
from playground.tensors.ops.library import library_kernel, op
from playground.tensors.ops.vocabulary import (
    Array,
    Comptime,
    barrier,
    block_idx,
    index,
    shared,
    thread_idx,
    unroll,
)
from playground.tensors.tensor import Tensor

_NARROW = 8  # below this many rows or columns a tile is mostly padding


@library_kernel(
    block="32, ROWS",
    grid="blocks(x.shape[2], SIDE), blocks(x.shape[3], SIDE), x.shape[0] * x.shape[1]",
    choices={"ROWS": (1, 4, 8), "SIDE": (32, 64)},
)
def transpose_tiles(x: Array, y: Array, ROWS: Comptime[int] = 4, SIDE: Comptime[int] = 32) -> None:
    """y[m, j, n, i] = x[m, n, i, j], through a tile, so that reads and writes run along rows."""
    assert SIDE % 32 == 0 and SIDE % ROWS == 0, "the block must divide the tile"
    # The spare column puts each element of a column in another bank.
    tile = shared((SIDE, SIDE + 1), x.dtype)
    _, middle, rows, columns = x.shape
    m, n = divmod(block_idx.z, middle)
    # Neighbouring blocks write neighbouring memory, which matters more than reading it.
    top, left = SIDE * block_idx.x, SIDE * block_idx.y
    for down in range(0, SIDE, ROWS):
        for across in unroll(range(0, SIDE, 32)):
            i, j = down + thread_idx.y, across + thread_idx.x
            # With no store under the condition, a GPU can have all these loads under way at once.
            inside = top + i < rows and left + j < columns
            tile[i, j] = x[m, n, top + i, left + j] if inside else x.dtype(0)
    barrier()
    for down in range(0, SIDE, ROWS):
        for across in unroll(range(0, SIDE, 32)):
            j, i = down + thread_idx.y, across + thread_idx.x
            if top + i < rows and left + j < columns:
                y[m, left + j, n, top + i] = tile[i, j]


@library_kernel(over="y.shape")
def copy_elements(x: Array, y: Array) -> None:
    """Copies a view in its own order: for when the last axis stays last, or a side is narrow."""
    i = index()
    y[i] = x[i]


@op(transpose_tiles, copy_elements)
def transpose(a: Any, axes: Sequence[int] | None = None) -> Tensor:
    """`np.transpose(a, axes)` as a copy in C order. `a.transpose(axes)` is a view.

    >>> pg.ops.transpose([[1, 2], [3, 4]]).tolist()
    [[1, 3], [2, 4]]
    """
    (x,) = tensors(a)
    order = tuple(range(x.ndim))[::-1] if axes is None else normalize_axis_tuple(axes, x.ndim)
    if len(order) != x.ndim:
        raise ValueError(f"transpose: axes {order} do not match a shape of {x.shape}")
    shape = tuple(x.shape[axis] for axis in order)
    lengths, order = _simplified(x.shape, order)
    x, last = x.reshape(*lengths), len(order) - 1

    if order[-1] == last or min(lengths[last], lengths[order[-1]]) < _NARROW:
        kernel, x = copy_elements, x.transpose(order)
        target = x.shape
    else:
        split = order.index(last)
        before, between = order[:split], order[split + 1 : -1]
        outer, middle = (math.prod(lengths[axis] for axis in axes) for axes in (before, between))
        rows, columns = lengths[order[-1]], lengths[last]
        x = x.transpose((*before, *between, order[-1], last)).reshape(outer, middle, rows, columns)
        kernel, target = transpose_tiles, (outer, columns, middle, rows)

    def steps(work: Work, source: DeviceArray) -> DeviceArray:
        y = work.empty(target, source.dtype)
        # On a CPU, longer rows waste less of the cache lines at their ends.
        on_cpu = work.on_cpu and kernel is transpose_tiles
        kernel.run(work, source, y, **({"ROWS": 1, "SIDE": 64} if on_cpu else {}))
        return y

    return operation("transpose", [x], shape, x.dtype, steps, fuses=True)


def _simplified(
    shape: tuple[int, ...], order: tuple[int, ...]
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The same transposition without axes of length 1, and with axes that stay together merged."""
    kept = [axis for axis, length in enumerate(shape) if length != 1]
    runs: list[list[int]] = []
    for axis in (kept.index(axis) for axis in order if axis in kept):
        if runs and runs[-1][-1] == axis - 1:
            runs[-1].append(axis)
        else:
            runs.append([axis])
    in_source = sorted(runs)
    lengths = tuple(math.prod(shape[kept[axis]] for axis in run) for run in in_source)
    return lengths or (1,), tuple(map(in_source.index, runs)) or (0,)
