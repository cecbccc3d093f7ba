"""`conv2d`: PyTorch's cross-correlation of batches of images."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from playground.runtime.device_array import DeviceArray
from playground.tensors.operations import Work, operation, tensors
from playground.tensors.ops.arithmetic import blocks
from playground.tensors.ops.convolution_kernels import Pair, correlate, group_filters
from playground.tensors.ops.library import op
from playground.tensors.ops.tiled_convolution import correlate_tiled
from playground.tensors.ops.tiles import DEPTH
from playground.tensors.tensor import Tensor

_LARGEST_INDEX = 2**31 - 1
_BUSY_THREADS = 2**17  # about as many as a large GPU runs at once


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
    """They are about twice as fast on a GPU, so they pay if they are well over half full."""
    filters, channels = weight.shape[:2]
    room = blocks(filters, 64) * 64 * blocks(channels, DEPTH) * DEPTH
    return filters % 4 == 0 and filters * channels > 0.6 * room


def _share_of_a_thread(work: Work, weight: DeviceArray, y: DeviceArray) -> Pair:
    """The filters and the rows that it takes: as many totals as the registers hold."""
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
    """On both sides of each axis together. An odd one goes after the image."""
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
