"""`conv2d`, which is PyTorch's cross-correlation of batches of images, and its kernels."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from playground.runtime.device_array import DeviceArray
from playground.tensors.operations import Work, operation, tensors
from playground.tensors.ops.helpers import add_product, blocks, load_items, total_type
from playground.tensors.ops.library import library_kernel, op
from playground.tensors.ops.tiles import (
    DEPTH,
    deposit_across,
    fetch_across,
    fill,
    multiply,
    own,
    place,
    seat,
)
from playground.tensors.ops.vocabulary import (
    Array,
    Comptime,
    barrier,
    block_idx,
    i32,
    index,
    local,
    shared,
    unroll,
)
from playground.tensors.tensor import Tensor

Pair = tuple[int, int]

_LARGEST_INDEX = 2**31 - 1
_BUSY_THREADS = 2**17  # about as many as a large GPU runs at once


@library_kernel(over="taps.shape")
def group_filters(weight: Array, taps: Array) -> None:
    """Puts the weights in the order in which `correlate` reads them. Spare filters are zeros."""
    group, i, j, channel, member = index()
    own = group * taps.shape[4] + member
    taps[group, i, j, channel, member] = weight[own, channel, i, j] if own < len(weight) else 0


@library_kernel(
    over="y.shape[0], taps.shape[0], blocks(y.shape[2], ROWS), y.shape[3]",
    choices={"ROWS": (1, 2, 4, 8)},
)
def correlate(
    x: Array,
    taps: Array,
    bias: Array,
    y: Array,
    padding: Pair = (0, 0),
    dilation: Pair = (1, 1),
    STRIDE: Comptime[Pair] = (1, 1),
    FILTERS: Comptime[int] = 4,
    ROWS: Comptime[int] = 2,
) -> None:
    """A thread applies a group of filters in several rows, so that it uses each number often.

    `taps` are the weights as `group_filters` writes them, in groups of FILTERS.
    """
    image, group, band, column = index()
    _, height, width, channels, members = taps.shape
    assert members == FILTERS, "the groups of taps must have FILTERS members"
    # Without the product, the compiler can prove that neighbouring threads read neighbours.
    left = (column if STRIDE[1] == 1 else column * STRIDE[1]) - padding[1]
    wide = total_type(y)
    totals = local((ROWS, FILTERS), wide)
    for r in unroll(range(ROWS)):
        for f in unroll(range(FILTERS)):
            totals[r, f] = 0

    for i in range(height):
        for j in range(width):
            top, v = i * dilation[0] - padding[0], left + j * dilation[1]
            for channel in range(channels):
                factors = load_items(taps, (group, i, j, channel, 0), FILTERS)
                for r in unroll(range(ROWS)):
                    u = top + min(band * ROWS + r, y.shape[2] - 1) * STRIDE[0]
                    inside = 0 <= u < x.shape[2] and 0 <= v < x.shape[3]
                    pixel = wide(x[image, channel, u, v] if inside else 0)
                    for f in unroll(range(FILTERS)):
                        factor = wide(factors[f])
                        totals[r, f] = add_product(totals[r, f], factor, pixel, y.dtype.kind)

    for r in unroll(range(ROWS)):
        for f in unroll(range(FILTERS)):
            own, row = group * FILTERS + f, band * ROWS + r
            if own < y.shape[1] and row < y.shape[2]:
                total = totals[r, f] if bias is None else totals[r, f] + wide(bias[own])
                y[image, own, row, column] = total


@library_kernel(
    block="256",
    grid="blocks(y.size // y.shape[1], 16 * PIXELS), blocks(y.shape[1], 16 * FILTERS)",
    choices={"FILTERS": (4, 8), "PIXELS": (4, 8)},
)
def correlate_tiled(
    x: Array,
    taps: Array,
    bias: Array,
    y: Array,
    padding: Pair = (0, 0),
    dilation: Pair = (1, 1),
    stride: Pair = (1, 1),
    FILTERS: Comptime[int] = 4,
    PIXELS: Comptime[int] = 4,
) -> None:
    """A tiled product of filters by pixels, whose inner axis is the channels of each tap in turn.

    `taps` are the weights as `group_filters` writes them, in one group of whole fours.
    """
    assert FILTERS in (4, 8) and PIXELS in (4, 8), "FILTERS and PIXELS are 4 or 8"
    assert len(taps) == 1 and taps.shape[4] % 4 == 0, "the taps must be one group of whole fours"
    wide, (images, _, rows, columns) = total_type(y), y.shape
    tile_w, tile_x = shared((DEPTH, 16 * FILTERS), wide), shared((DEPTH, 16 * PIXELS), wide)
    next_w, next_x = local((FILTERS // 4, 4), wide), local((PIXELS // 4, 4), wide)
    totals = local((FILTERS, PIXELS), wide)
    fill(totals, 0)

    # All of a thread's pieces have the same four pixels. They are 16 or 32 apart, so that
    # neighbouring threads read and write neighbouring ones.
    (ty, tx), top, side = seat(), block_idx.y * 16 * FILTERS, block_idx.x * 16 * PIXELS
    corners = local((4, 3), i32)
    for item in unroll(range(4)):
        pixel = min(side + place(0, 4 * PIXELS)[1] + 4 * PIXELS * item, images * rows * columns - 1)
        corners[item, 0] = pixel // (rows * columns)
        corners[item, 1] = pixel // columns % rows * stride[0] - padding[0]
        corners[item, 2] = pixel % columns * stride[1] - padding[1]

    _, height, width, channels, _ = taps.shape
    for i in range(height):
        for j in range(width):
            for start in range(0, channels, DEPTH):
                fetch_across(next_w, taps[0, i, j], top, start, channels, 4)
                for piece in unroll(range(len(next_x))):
                    channel = start + place(piece, 4 * PIXELS)[0]
                    for item in unroll(range(4)):
                        u = corners[item, 1] + i * dilation[0]
                        v = corners[item, 2] + j * dilation[1]
                        inside = 0 <= u < x.shape[2] and 0 <= v < x.shape[3] and channel < channels
                        next_x[piece, item] = x[corners[item, 0], channel, u, v] if inside else 0
                deposit_across(tile_w, next_w)
                deposit_across(tile_x, next_x)
                barrier()
                multiply(totals, tile_w, tile_x, ty, tx)
                barrier()

    for j in unroll(range(PIXELS)):
        pixel = side + tx + 16 * (j // 4) + 4 * PIXELS * (j % 4)
        image, row, column = pixel // (rows * columns), pixel // columns % rows, pixel % columns
        for i in unroll(range(FILTERS)):
            member = top + own(ty, i)
            if image < images and member < y.shape[1]:
                total = totals[i, j] if bias is None else totals[i, j] + wide(bias[member])
                y[image, member, row, column] = total


@op(correlate, group_filters, correlate_tiled)
def conv2d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: int | Pair = 1,
    padding: int | Pair | str = 0,
    dilation: int | Pair = 1,
) -> Tensor:
    """Slides filters over images, without flipping them, as `torch.nn.functional.conv2d` does.

    `x` is (images, channels, height, width), or one image without the first axis, and `weight` is
    (filters, channels, height, width). Or both are 2-D. `bias` has a number for each filter.
    `padding` is a number of zeros, a pair, "valid" or "same".

    >>> pg.ops.conv2d([[1, 2, 3], [4, 5, 6]], [[1, 1], [1, 1]]).tolist()
    [[12, 16]]
    """
    operands = tensors(x, weight) if bias is None else tensors(x, weight, bias)
    dtype = np.result_type(*(operand.dtype for operand in operands))
    if type(bias) in (int, float):  # a Python number is weak, as in `y + bias`
        dtype = np.result_type(operands[0].dtype, operands[1].dtype, bias)
        operands = tensors(*operands[:2], dtype.type(bias))
    images, filters, *biases = (operand.astype(dtype) for operand in operands)
    given = f"x has shape {images.shape} and weight {filters.shape}"
    rank = images.ndim
    if (rank, filters.ndim) not in ((4, 4), (3, 4), (2, 2)):
        raise ValueError(f"conv2d: {given}, but they need 4 and 4 axes, 3 and 4, or 2 and 2")
    images, filters = (t.reshape(*(1, 1, *t.shape)[-4:]) for t in (images, filters))
    count = filters.shape[0]
    if images.shape[1] != filters.shape[1]:
        raise ValueError(f"conv2d: {given}, which differ in their number of channels")
    if 0 in filters.shape[2:]:
        raise ValueError(f"conv2d: {given}, but a filter cannot be empty")
    if biases and biases[0].shape != (count,) and (rank, biases[0].ndim) != (2, 0):
        raise ValueError(f"conv2d: bias has shape {biases[0].shape}, but there are {count} filters")

    strides, gaps = _pair("stride", stride, 1), _pair("dilation", dilation, 1)
    reach = [(length - 1) * gap + 1 for length, gap in zip(filters.shape[2:], gaps, strict=True)]
    zeros = _zeros_added(padding, reach, strides)
    padded = [length + added for length, added in zip(images.shape[2:], zeros, strict=True)]
    if max(*padded, *strides, *gaps) > _LARGEST_INDEX:
        raise ValueError("conv2d: the padded image, stride and dilation must each be under 2**31")
    if reach[0] > padded[0] or reach[1] > padded[1]:
        raise ValueError(
            f"conv2d: the filter covers {reach[0]} x {reach[1]} pixels, "
            f"but the padded image has only {padded[0]} x {padded[1]}"
        )
    sides = ((n - r) // step + 1 for n, r, step in zip(padded, reach, strides, strict=True))
    shape = (images.shape[0], count, *sides)

    def steps(
        work: Work, x: DeviceArray, weight: DeviceArray, bias: DeviceArray | None = None
    ) -> DeviceArray:
        y, before = work.empty(shape, dtype), (zeros[0] // 2, zeros[1] // 2)
        tiled = not work.on_cpu and _suits_tiles(weight)
        group, rows = (count, 1) if tiled else _share_of_a_thread(work, weight, y)
        taps = work.empty((blocks(count, group), *weight.shape[2:], weight.shape[1], group), dtype)
        group_filters.run(work, weight, taps)
        given = x, taps, bias, y, before, gaps
        if tiled:
            correlate_tiled.run(work, *given, strides)
        else:
            correlate.run(work, *given, STRIDE=strides, FILTERS=group, ROWS=rows)
        return y

    operands = [images, filters, *(bias.reshape(count) for bias in biases)]
    return operation("conv2d", operands, shape[-rank:], dtype, steps)


def _suits_tiles(weight: DeviceArray) -> bool:
    """Tiles are about twice as fast on a GPU, so they pay if they are well over half full."""
    filters, channels = weight.shape[:2]
    room = blocks(filters, 64) * 64 * blocks(channels, DEPTH) * DEPTH
    return filters % 4 == 0 and filters * channels > 0.6 * room


def _share_of_a_thread(work: Work, weight: DeviceArray, y: DeviceArray) -> Pair:
    """How many filters and rows a thread computes: as many totals as its registers hold."""
    filters = y.shape[1]
    narrow = work.on_cpu and work.device.hardware().lanes < 16  # it has only 16 registers
    group = 8 if filters > 4 and not narrow else 4 if filters > 1 else 1
    grouped = blocks(filters, group) * group * math.prod(weight.shape[1:]) * weight.dtype.itemsize
    if grouped > (work.device.limits().array_bytes or grouped):
        group = 1  # which needs no spare filters
    ample = not work.on_cpu and y.shape[2] >= 4 and y.size >= 4 * group * _BUSY_THREADS
    return group, 4 if ample else 1


def _pair(name: str, given: Any, least: int) -> Pair:
    try:
        first, second = map(operator.index, given if np.ndim(given) else (given, given))
    except (TypeError, ValueError):
        raise TypeError(f"conv2d: {name} is an integer or a pair of them, not {given!r}") from None
    if min(first, second) < least:
        raise ValueError(f"conv2d: {name} must be {least} or more, not {given!r}")
    return first, second


def _zeros_added(padding: int | Pair | str, reach: list[int], strides: Pair) -> Pair:
    """The total padding of each axis. If it is odd, the extra zero goes after the image."""
    if not isinstance(padding, str):
        above, beside = _pair("padding", padding, 0)
        return 2 * above, 2 * beside
    if padding == "valid":
        return 0, 0
    if padding != "same":
        raise ValueError(f"conv2d: padding is 'same', 'valid' or a number, not {padding!r}")
    if strides != (1, 1):
        raise ValueError("conv2d: padding='same' needs a stride of 1")
    return reach[0] - 1, reach[1] - 1
