"""Kernels that read a row once, keep it in the threads' registers, and write it rescaled.

A row has at most CAPACITY elements, and a multiple of WIDTH. LANES threads, which are whole
subgroups, share it.
"""

import math

from playground.tensors.ops.library import library_kernel
from playground.tensors.ops.row_access import across_row, lane_start, load_as, store_any
from playground.tensors.ops.vocabulary import (
    Array,
    Comptime,
    Number,
    exp,
    f32,
    f64,
    global_idx,
    isinf,
    local,
    rsqrt,
    unroll,
)

_BLOCK = "LANES, max(THREADS // LANES, 1)"
_OVER = "x.shape[0], LANES"
_CHOICES = {"LANES": (32, 64, 128, 256)}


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
