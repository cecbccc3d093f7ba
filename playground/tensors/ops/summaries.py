"""Helpers for kernels that reduce. `OP` is a string that names the reduction.

A summary is a tuple that stands for some elements. Any two can be merged, in any order:

    sum, max, min     (value,)
    argmax, argmin    (value, position)
    var, std          (mean, sum of squared distances from it, count)

In memory the first item goes in one array and the others in a second, since their types may differ.
"""

import math

import numpy as np

from playground.tensors.ops.row_access import across_row
from playground.tensors.ops.vocabulary import (
    Array,
    Number,
    i32,
    isfinite,
    isnan,
    sqrt,
    unroll,
    where,
)

Summary = tuple[Number, ...]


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
