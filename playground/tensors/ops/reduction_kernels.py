"""The two kernels behind every reduction, and their launches. `OP` names the reduction.

Each cuts the reduced axis into as many parts as `out` has columns. With one part it writes the
results. With more it writes a *summary* of each part, which a further launch merges.

A summary is the partial result for some elements. Any two can be merged, in any order:

    sum, max, min     (value,)
    argmax, argmin    (value, position)
    var, std          (mean, sum of squared distances from it, count)

In memory the first item goes in one array and the others in a second, since their types may differ.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from playground.runtime.device_array import DeviceArray
from playground.tensors.operations import Work, operation
from playground.tensors.ops.arguments import Split
from playground.tensors.ops.helpers import across_row, lane_start, load_items, part_length
from playground.tensors.ops.library import library_kernel
from playground.tensors.ops.vocabulary import (
    Array,
    Comptime,
    Number,
    block_idx,
    clamp,
    f32,
    global_idx,
    i32,
    index,
    isfinite,
    isnan,
    sqrt,
    thread_idx,
    unroll,
    where,
)
from playground.tensors.tensor import Tensor

Summary = tuple[Number, ...]

# A float total loses accuracy with each addition in a row, so a thread adds up runs of this many
# values, and then the runs.
RUN = 8

GPU_THREADS = 256
SUBGROUP = 32
SHORT_ROW = 32  # up to this length, a row is not worth sharing between threads
SMALL = 2**16  # up to this size, a further launch costs more than strided reads do
_FEW_PARTS = 16  # so few parts leave a GPU idle, so each gets as many threads as it can use
# The most elements that one part has. On a GPU they keep float32 totals to RUN runs of RUN, and
# every loop far below Mesa's limit; `cpu` adds the runs in float64.
_GPU_COLUMN = RUN * RUN
_GPU_ROW = 4 * RUN * GPU_THREADS  # in vectors
_CPU_COLUMN = 512
_CPU_ROW = 2**16
_EXTRAS = {"argmax": 1, "argmin": 1, "var": 2, "std": 2}


def nothing(OP: str, TOTAL: Number) -> Summary:
    """The summary of no elements."""
    if OP == "sum":
        return (TOTAL(0),)
    if OP in ("var", "std"):
        return TOTAL(0), TOTAL(0), TOTAL(0)
    if TOTAL.kind == "f":
        worst = TOTAL(-math.inf if OP in ("max", "argmax") else math.inf)
    else:
        worst = TOTAL(np.iinfo(TOTAL).min if OP in ("max", "argmax") else np.iinfo(TOTAL).max)
    return (worst,) if OP in ("max", "min") else (worst, i32(np.iinfo(i32).max))


def single(value: Number, position: Number, OP: str) -> Summary:
    """The summary of one element."""
    if OP in ("var", "std"):
        return value, value.dtype(0), value.dtype(1)
    return (value, position) if OP in ("argmax", "argmin") else (value,)


def merge(a: Summary, b: Summary, OP: str) -> Summary:
    if OP == "sum":
        return (a[0] + b[0],)
    if OP == "max":
        return (max(a[0], b[0]),)
    if OP == "min":
        return (min(a[0], b[0]),)
    if OP in ("var", "std"):  # Chan's formula, in which no two large sums cancel
        count, gap = a[2] + b[2], b[0] - a[0]
        move = gap * (b[2] * (1 / max(count, 1)))  # a reciprocal is cheaper than a quotient
        return a[0] + move, a[1] + b[1] + move * (gap * a[2]), count
    # NaN beats every number, and the earlier position wins a tie.
    beats, ties = b[0] > a[0] if OP == "argmax" else b[0] < a[0], b[0] == a[0]
    if a[0].dtype.kind == "f":
        beats |= isnan(b[0]) & ~isnan(a[0])
        ties |= isnan(b[0]) & isnan(a[0])
    wins = beats | (ties & (b[1] < a[1]))
    return where(wins, b[0], a[0]), where(wins, b[1], a[1])


def answer(summary: Summary, divisor: Number, OP: str) -> Number:
    if OP in ("argmax", "argmin"):
        return summary[1]
    if OP in ("var", "std"):
        variance = where(isfinite(summary[0]), summary[1] / divisor, math.nan)
        return sqrt(variance) if OP == "std" else variance
    return summary[0] if divisor is None else summary[0] / divisor


def get(values: Array, extras: Array, at: Number, OP: str) -> Summary:
    if OP in ("var", "std"):
        return values[at], extras[0][at], extras[1][at]
    return values[at], extras[0][at]


def put(values: Array, extras: Array, at: Number, summary: Summary) -> None:
    values[at] = summary[0]
    for k in unroll(range(1, len(summary))):
        extras[k - 1][at] = summary[k]


def merge_across_row(own: Summary, OP: str, LANES: int, ROWS: int) -> Summary:
    """Gives each thread the merged summaries of its row of the block."""
    if OP in ("sum", "max", "min"):
        return (across_row(own[0], OP, LANES, ROWS),)
    if OP in ("var", "std"):
        count = across_row(own[2], "sum", LANES, ROWS)
        mean = across_row(own[0] * own[2], "sum", LANES, ROWS) * (1 / max(count, 1))
        gap = own[0] - mean
        return mean, across_row(own[1] + gap * (gap * own[2]), "sum", LANES, ROWS), count
    best = across_row(own[0], "max" if OP == "argmax" else "min", LANES, ROWS)
    holds_best = own[0] == best or (best.dtype.kind == "f" and isnan(own[0]))
    position = where(holds_best, own[1], np.iinfo(own[1].dtype).max)
    return best, across_row(position, "min", LANES, ROWS)


def run_type(x: Array, TOTAL: Number) -> Number:
    """A run of f32 is short enough to stay f32, even if the runs are then added in f64."""
    return f32 if x.dtype.kind == "f" and x.dtype.itemsize <= 4 else TOTAL


def summarise(x: Array, extras: Array, at: Number, origin: Number, OP: str, WIDTH: int) -> Summary:
    """The summary of WIDTH neighbours in a row, each less the origin."""
    if extras is not None:  # x holds the summaries of an earlier launch
        assert WIDTH == 1, "summaries are read one at a time"
        return get(x, extras, at, OP)
    items, first = load_items(x, at, WIDTH), at[1]
    summary = single(origin.dtype(items[0]) - origin, first, OP)
    for k in unroll(range(1, WIDTH)):
        summary = merge(summary, single(origin.dtype(items[k]) - origin, first + k, OP), OP)
    return summary


@library_kernel(
    block="LANES, max(THREADS // LANES, 1)",
    over="out.shape[0], out.shape[1] * LANES",
    choices={"LANES": (32, 64, 128, 256)},
)
def reduce_rows(
    x: Array,
    out: Array,
    out_extras: Array = None,
    x_extras: Array = None,
    divisor: Number = None,
    given_length: Number = None,
    OP: Comptime[str] = "sum",
    TOTAL: Comptime[Number] = f32,
    LANES: Comptime[int] = 256,
    THREADS: Comptime[int] = 256,
    WIDTH: Comptime[int] = 4,
    STEPS: Comptime[int] = RUN,
) -> None:
    """Reduces x (rows, n) to out (rows, parts), with LANES threads for each part.

    A GPU's thread loads STEPS vectors at once. With 0 it loops, which suits a CPU's prefetcher.
    Giving the `part_length` saves each thread its divisions.
    """
    row, part, lane = global_idx.y, block_idx.x, thread_idx.x
    length = part_length(x.shape[1], out.shape[1]) if given_length is None else given_length
    start, stop = part * length, min((part + 1) * length, x.shape[1])
    total = nothing(OP, TOTAL)
    if row < x.shape[0]:
        # Distances from the first element keep the digits that a large mean would round away.
        origin = run_type(x, TOTAL)(x[row, 0] if OP in ("var", "std") and x_extras is None else 0)
        step, whole = LANES * WIDTH, max(stop // WIDTH * WIDTH, start)
        own = start + lane_start(WIDTH)
        if STEPS:
            for offset in range(0, min(whole - start, length), STEPS * step):
                run = nothing(OP, origin.dtype)
                for k in unroll(range(STEPS)):
                    # With no branch around them, a GPU's loads overlap.
                    i = own + offset + k * step
                    one = summarise(x, x_extras, (row, min(i, whole - WIDTH)), origin, OP, WIDTH)
                    run = merge(run, one if i < whole else nothing(OP, origin.dtype), OP)
                total = merge(total, run, OP)
        else:
            even = min(whole - start, length) // step * step  # every lane has elements this far
            for offset in range(0, even, RUN * step):
                run = nothing(OP, origin.dtype)
                for k in range(clamp((even - offset) // step, 0, RUN)):
                    at = row, own + offset + k * step
                    run = merge(run, summarise(x, x_extras, at, origin, OP, WIDTH), OP)
                total = merge(total, run, OP)
            own += even
            if own < whole:
                total = merge(total, summarise(x, x_extras, (row, own), origin, OP, WIDTH), OP)
        if WIDTH > 1 and whole + lane < stop:  # the end of the row, which fills no vector
            total = merge(total, summarise(x, None, (row, whole + lane), origin, OP, 1), OP)
    total = merge_across_row(total, OP, LANES, max(THREADS // LANES, 1))
    if row < x.shape[0] and lane == 0:
        if out_extras is None:
            out[row, part] = answer(total, divisor, OP)
        else:
            put(out, out_extras, (row, part), total)


@library_kernel(over="x.shape[0] * out.shape[1], x.shape[2]")
def reduce_columns(
    x: Array,
    out: Array,
    out_extras: Array = None,
    divisor: Number = None,
    ways: int = 1,
    OP: Comptime[str] = "sum",
    TOTAL: Comptime[Number] = f32,
) -> None:
    """Reduces x (outer, n, inner) to out (outer * inner, parts), with one thread for each part."""
    line, inner = index()
    n, parts = x.shape[1], out.shape[1]
    outer, part = divmod(line, parts)
    length = (n - 1) // parts + 1
    # `ways` parts take the rows of one stretch in turn, so that neighbouring threads read
    # neighbouring memory even if the last axis is short. It divides the number of parts.
    start = part // ways * ways * length + part % ways
    origin = run_type(x, TOTAL)(x[outer, 0, inner] if OP in ("var", "std") else 0)
    total = nothing(OP, TOTAL)
    for first in range(0, length, RUN):
        run = nothing(OP, origin.dtype)
        for k in range(RUN):
            i = start + (first + k) * ways
            if first + k < length and i < n:
                run = merge(run, single(origin.dtype(x[outer, i, inner]) - origin, i, OP), OP)
        total = merge(total, run, OP)
    at = outer * x.shape[2] + inner, part
    if out_extras is None:
        out[at] = answer(total, divisor, OP)
    else:
        put(out, out_extras, at, total)


def suits_rows(split: Split) -> bool:
    """Whether several threads should share each line, or each thread have a line to itself."""
    outer, n, inner = split.sizes
    return n > SHORT_ROW and (inner == 1 or outer * n * inner <= SMALL)


def power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()


def working_type(dtype: np.dtype[Any]) -> type[np.generic]:
    """The type in which a kernel computes with these elements."""
    if dtype.itemsize >= 4:
        return np.dtype(f"{dtype.kind}{dtype.itemsize}").type
    return np.float32 if dtype.kind == "f" else np.int32


def total_type(work: Work, dtype: np.dtype[Any]) -> type[np.generic]:
    """The type in which a long sum of these elements is kept."""
    return np.float64 if work.on_cpu and dtype.kind == "f" else working_type(dtype)


def column_parts(work: Work, n: int) -> int:
    return -(-n // (_CPU_COLUMN if work.on_cpu else _GPU_COLUMN))


def row_threads(work: Work, vectors: int, each: int) -> dict[str, int]:
    """LANES and THREADS for rows of this many vectors, of which a GPU thread should get `each`."""
    if work.on_cpu:
        return {"LANES": SUBGROUP, "THREADS": SUBGROUP}
    return {
        "LANES": min(max(power_of_two(vectors) // each, SUBGROUP), GPU_THREADS),
        "THREADS": GPU_THREADS,
    }


def summarise_parts(
    work: Work,
    x: DeviceArray,
    out: DeviceArray,
    op: str,
    total: type[np.generic],
    *,
    extras: tuple[DeviceArray | None, DeviceArray | None] = (None, None),
    divisor: float | None = None,
    ways: int = 1,
) -> None:
    """One launch, on rows or columns by the rank of x. `extras` are those of out and of x."""
    if x.ndim == 3:
        reduce_columns.run(work, x, out, extras[0], divisor, ways, OP=op, TOTAL=total)
        return
    width = _row_width(work, extras[1])
    length = part_length(x.shape[1], out.shape[1])
    threads = row_threads(work, length // width, RUN if out.size > _FEW_PARTS else 1)
    loads = power_of_two(-(-length // (width * threads["LANES"])))
    steps = 0 if work.on_cpu else min(loads, RUN)
    settings = {"OP": op, "TOTAL": total, "WIDTH": width, "STEPS": steps}
    reduce_rows.run(work, x, out, *extras, divisor, length, **settings, **threads)


def _row_width(work: Work, x_extras: DeviceArray | None) -> int:
    return 1 if work.on_cpu or x_extras is not None else 4


def _parts(work: Work, x: DeviceArray, x_extras: DeviceArray | None) -> tuple[int, int]:
    """How many parts a launch makes, and how many of them are interleaved in one run of rows."""
    if x.ndim == 2:
        longest = _CPU_ROW if work.on_cpu else _GPU_ROW * _row_width(work, x_extras)
        return -(-x.shape[1] // longest), 1
    parts, inner = column_parts(work, x.shape[1]), x.shape[2]
    ways = 32 // math.gcd(inner, 32) if parts > 1 and inner < 16 else 1
    return -(-parts // ways) * ways, ways


def reduction(
    name: str,
    op: str,
    x: Tensor,
    split: Split,
    keepdims: bool,
    dtype: np.dtype[Any],
    divisor: float | None = None,
) -> Tensor:
    """`op` is an `OP` of the kernels. The reduced axes must not be empty."""
    outer, n, inner = split.sizes
    position = np.dtype(np.int32 if n < 2**31 else np.int64)

    def steps(work: Work, x: DeviceArray) -> DeviceArray:
        total = total_type(work, dtype) if op in ("sum", "var", "std") else working_type(x.dtype)
        x_extras = None
        while True:
            parts, ways = _parts(work, x, x_extras)
            shape, extras = (outer * inner, parts), None
            if parts == 1:
                out = work.empty(shape, dtype)
                summarise_parts(work, x, out, op, total, extras=(None, x_extras), divisor=divisor)
                return out
            out = work.empty(shape, np.dtype(total))
            if op in _EXTRAS:
                extras = work.empty((_EXTRAS[op], *shape), position if "arg" in op else out.dtype)
            summarise_parts(work, x, out, op, total, extras=(extras, x_extras), ways=ways)
            x, x_extras = out, extras

    view = split.rows(x) if suits_rows(split) else split.columns(x)
    return operation(name, [view], split.reduced_shape(keepdims), dtype, steps, fuses=True)
