"""`sigmoid`, and `softmax` and `layer_norm`, which rescale each row by its own statistics.

A row that fits in a block's registers takes one launch, which reads it once. Such a row has at most
CAPACITY elements, and a multiple of WIDTH. LANES threads, which are whole subgroups, share it.
Longer rows are computed with reductions, into which the element-wise work fuses.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from playground.runtime.device_array import DeviceArray
from playground.tensors.operations import Work, operation, tensors
from playground.tensors.ops import reductions
from playground.tensors.ops.arguments import Axes, Split, float_type, real_number
from playground.tensors.ops.helpers import across_row, lane_start, load_as, store_any
from playground.tensors.ops.library import library_kernel, op
from playground.tensors.ops.reduction_kernels import (
    SMALL,
    SUBGROUP,
    power_of_two,
    reduce_columns,
    reduce_rows,
    row_threads,
    suits_rows,
    total_type,
    working_type,
)
from playground.tensors.ops.vocabulary import (
    Array,
    Comptime,
    Number,
    exp,
    f32,
    f64,
    global_idx,
    index,
    isinf,
    local,
    rsqrt,
    unroll,
)
from playground.tensors.tensor import Tensor

_BLOCK = "LANES, max(THREADS // LANES, 1)"
_OVER = "x.shape[0], LANES"
_CHOICES = {"LANES": (32, 64, 128, 256)}

_LONGEST_ROW = 2**14  # 64 registers for each of 256 threads


def count_trips(x: Array, CAPACITY: int, LANES: int, WIDTH: int, UNROLL: bool) -> Number:
    """A GPU keeps a local array in registers only if the loops over it are unrolled."""
    assert x.shape[1] <= CAPACITY, "the rows are longer than CAPACITY"
    assert not UNROLL or CAPACITY <= 128 * LANES, "a thread has too few registers: raise LANES"
    return -(-(CAPACITY if UNROLL else x.shape[1]) // (LANES * WIDTH))


@library_kernel(block=_BLOCK, over=_OVER, choices=_CHOICES)
def softmax_rows(
    x: Array,
    y: Array,
    TOTAL: Comptime[Number] = f32,
    CAPACITY: Comptime[int] = 4096,
    LANES: Comptime[int] = 256,
    THREADS: Comptime[int] = 256,
    WIDTH: Comptime[int] = 1,
    UNROLL: Comptime[bool] = True,
) -> None:
    """The softmax of each row of x."""
    WORKING, ROWS = f64 if y.dtype == f64 else f32, max(THREADS // LANES, 1)
    row, step = global_idx.y, LANES * WIDTH
    n = x.shape[1] if row < x.shape[0] else 0
    kept = local((-(-CAPACITY // step), WIDTH), WORKING)
    trips = count_trips(x, CAPACITY, LANES, WIDTH, UNROLL)

    largest = WORKING(-math.inf)
    for k in unroll(range(trips), when=UNROLL):
        i = k * step + lane_start(WIDTH)
        values = load_as(x, (row, i), WORKING, WIDTH) if i < n else WORKING(-math.inf)
        store_any(kept, (k, 0), values, WIDTH)
        largest = max(largest, max(values) if WIDTH > 1 else values)
    largest = across_row(largest, "max", LANES, ROWS)

    total = TOTAL(0)
    for k in unroll(range(trips), when=UNROLL):
        # No exponent is above 0, so nothing overflows.
        values = exp(load_as(kept, (k, 0), WORKING, WIDTH) - largest)
        store_any(kept, (k, 0), values, WIDTH)
        total += sum(values) if WIDTH > 1 else values
    total = across_row(total, "sum", LANES, ROWS)

    scale = 1 / WORKING(total)
    for k in unroll(range(trips), when=UNROLL):
        i = k * step + lane_start(WIDTH)
        if i < n:
            store_any(y, (row, i), load_as(kept, (k, 0), WORKING, WIDTH) * scale, WIDTH)


@library_kernel(block=_BLOCK, over=_OVER, choices=_CHOICES)
def layer_norm_rows(
    x: Array,
    y: Array,
    weight: Array = None,
    bias: Array = None,
    eps: float = 1e-5,
    TOTAL: Comptime[Number] = f32,
    CAPACITY: Comptime[int] = 4096,
    LANES: Comptime[int] = 256,
    THREADS: Comptime[int] = 256,
    WIDTH: Comptime[int] = 1,
    UNROLL: Comptime[bool] = True,
) -> None:
    """Gives each row of x a mean of 0 and a variance of 1, and then applies the weight and bias."""
    WORKING, ROWS = f64 if y.dtype == f64 else f32, max(THREADS // LANES, 1)
    row, step = global_idx.y, LANES * WIDTH
    n = x.shape[1] if row < x.shape[0] else 0
    kept = local((-(-CAPACITY // step), WIDTH), WORKING)
    trips = count_trips(x, CAPACITY, LANES, WIDTH, UNROLL)

    # Distances from the first element keep the digits that a large mean would round away.
    origin = WORKING(x[row, 0] if n > 0 else 0)
    total = TOTAL(0)
    for k in unroll(range(trips), when=UNROLL):
        i = k * step + lane_start(WIDTH)
        values = (load_as(x, (row, i), WORKING, WIDTH) if i < n else origin) - origin
        store_any(kept, (k, 0), values, WIDTH)
        total += sum(values) if WIDTH > 1 else values
    total = across_row(total, "sum", LANES, ROWS)
    share = 1 / TOTAL(x.shape[1])  # a reciprocal is cheaper than a quotient
    mean = WORKING(total * share)

    squares = TOTAL(0)
    for k in unroll(range(trips), when=UNROLL):
        if k * step + lane_start(WIDTH) < n:
            values = load_as(kept, (k, 0), WORKING, WIDTH) - mean
            squares += sum(values * values) if WIDTH > 1 else values * values
    squares = across_row(squares, "sum", LANES, ROWS)

    # Dividing by a variance that has overflowed would give plausible zeros.
    scale = math.nan if isinf(squares) else rsqrt(WORKING(squares * share + eps))
    for k in unroll(range(trips), when=UNROLL):
        i = k * step + lane_start(WIDTH)
        if i < n:
            values = (load_as(kept, (k, 0), WORKING, WIDTH) - mean) * scale
            if weight is not None:
                values *= load_as(weight, i, WORKING, WIDTH)
            if bias is not None:
                values += load_as(bias, i, WORKING, WIDTH)
            store_any(y, (row, i), values, WIDTH)


@op(softmax_rows, reduce_rows, reduce_columns)
def softmax(x: ArrayLike, axis: Axes = -1) -> Tensor:
    """exp(x) over its sum along the axis, without overflow. An element of -inf gives 0.

    >>> print(pg.ops.softmax([1000.0, 1000.0, -np.inf]))
    [0.5 0.5 0. ]
    """
    (given,) = tensors(x)
    split, dtype = Split.of(given.shape, axis), float_type(given)
    if given.size == 0:
        return given.astype(dtype)
    if not _fits_a_block(split):
        values = given.astype(working_type(dtype))
        powers = np.exp(values - reductions.max(values, axis, keepdims=True))
        shares: Tensor = powers / reductions.sum(powers, axis, keepdims=True)
        return shares.astype(dtype)

    def steps(work: Work, x: DeviceArray) -> DeviceArray:
        y = work.empty(x.shape, dtype)
        softmax_rows.run(work, x, y, **_row_settings(work, y))
        return y

    rows = split.rows(given)
    return split.from_rows(operation("softmax", [rows], rows.shape, dtype, steps, fuses=True))


@op(layer_norm_rows, reduce_rows, reduce_columns)
def layer_norm(
    x: ArrayLike,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    eps: float = 1e-5,
    axis: Axes = -1,
) -> Tensor:
    """(x - mean) / sqrt(var + eps) * weight + bias, with the mean and variance along the axis.

    The weight and the bias have the shape of that axis, or of those axes in rising order.

    >>> print(pg.ops.layer_norm([10.0, 30.0]).numpy().round(3))
    [-1.  1.]
    """
    named = {name: v for name, v in (("weight", weight), ("bias", bias)) if v is not None}
    given, *others = tensors(x, *named.values())
    split, factors = Split.of(given.shape, axis), dict(zip(named, others, strict=True))
    eps = real_number("eps", eps)
    _check_layer_norm(split, factors, eps)
    dtype = np.result_type(float_type(given), *(factor.dtype for factor in others))
    if given.size == 0:
        return given.astype(dtype)
    if not _fits_a_block(split):
        values = given.astype(working_type(dtype))
        return _layer_norm_by_reductions(values, split, factors, eps).astype(dtype)

    def steps(work: Work, x: DeviceArray, *arrays: DeviceArray) -> DeviceArray:
        y, by_name = work.empty(x.shape, dtype), dict(zip(named_only, arrays, strict=True))
        affine = by_name.get("weight"), by_name.get("bias")
        layer_norm_rows.run(work, x, y, *affine, eps, **_row_settings(work, y))
        return y

    rows, named_only = split.rows(given), tuple(named)
    operands = [rows, *(factor.reshape(factor.size) for factor in others)]
    # A kernel that takes in a chain has room for two other arrays, and one is the result.
    result = operation("layer_norm", operands, rows.shape, dtype, steps, fuses=len(others) < 2)
    return split.from_rows(result)


def _check_layer_norm(split: Split, factors: dict[str, Tensor], eps: float) -> None:
    if not eps >= 0:
        raise ValueError(f"eps must be 0 or more, not {eps}")
    expected = tuple(split.shape[axis] for axis in sorted(split.axes))
    for name, factor in factors.items():
        if factor.shape != expected:
            like_torch = name == "weight" and factor.dtype.kind == "i" and factor.ndim < 2
            raise ValueError(
                f"the {name} has shape {factor.shape}, but needs {expected}: that of the axes "
                f"along which x, of shape {split.shape}, is normalised"
                + ". There is no normalized_shape as in PyTorch: choose axes with axis="
                * like_torch
            )


def _layer_norm_by_reductions(
    x: Tensor, split: Split, factors: dict[str, Tensor], eps: float
) -> Tensor:
    first = tuple(slice(1 if axis in split.axes else None) for axis in range(x.ndim))
    along = tuple(n if axis in split.axes else 1 for axis, n in enumerate(x.shape))
    # Distances from the first element keep the digits that a large mean would round away.
    shifted = x - x[first]
    mean = reductions.mean(shifted, split.axes, keepdims=True)
    variance = reductions.var(x, split.axes, keepdims=True)
    # Dividing by a variance that has overflowed would give plausible zeros.
    y: Tensor = (shifted - mean) / np.sqrt(np.where(np.isinf(variance), np.nan, variance) + eps)
    if "weight" in factors:
        y = y * factors["weight"].reshape(along)
    return y + factors["bias"].reshape(along) if "bias" in factors else y


def _fits_a_block(split: Split) -> bool:
    outer, n, inner = split.sizes
    return n <= _LONGEST_ROW and (suits_rows(split) or outer * n * inner <= SMALL)


def _row_settings(work: Work, y: DeviceArray) -> dict[str, Any]:
    n, on_cpu = y.shape[1], work.on_cpu
    width = 1 if on_cpu or n % 4 else 4
    # Each capacity compiles anew, which takes long on `cpu`. A GPU computes even the unused places.
    grain = max(power_of_two(n), 1024) if on_cpu else max(power_of_two(n) // 8, SUBGROUP * width)
    return {
        "TOTAL": total_type(work, y.dtype),
        "CAPACITY": -(-n // grain) * grain,
        "WIDTH": width,
        "UNROLL": not on_cpu,
        **row_threads(work, n // width, 16 // width),
    }


@library_kernel(over="y.shape")
def sigmoid_elements(x: Array, y: Array) -> None:
    """The sigmoid of each element, with one thread for each."""
    i = index()
    y[i] = sigmoid(y.dtype(x[i]))  # in a kernel this name is the language's own function


@op(sigmoid_elements)
def sigmoid(x: ArrayLike) -> Tensor:
    """1 / (1 + exp(-x)), without overflow.

    >>> print(pg.ops.sigmoid([0.0, 1000.0]))
    [0.5 1. ]
    """
    (given,) = tensors(x)
    return given.apply_by_name("sigmoid", given.astype(float_type(given)))
