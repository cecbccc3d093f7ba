"""Casts and collectives on NumPy values. The op table holds the meaning of the ops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from playground.compiler.ir import Type
from playground.compiler.ir.ops import FOLDS, OPS, SUBGROUP_SIZE, identity
from playground.devices.sim.threads import Lanes


def cast(values: Any, type: Type) -> Any:
    if type is Type.BF16 or values.dtype.kind == "V":  # bfloat16 converts only through float32
        values = values.astype(np.float32)
    if values.dtype.kind != "f" or not type.is_integer:
        return values.astype(type.dtype)
    wide = values.astype(np.float64)
    above, below = wide >= float(type.highest + 1), wide <= float(type.lowest)
    whole = np.where(above | below | np.isnan(wide), 0, wide).astype(type.dtype)
    highest, lowest = type.dtype.type(type.highest), type.dtype.type(type.lowest)
    return np.where(above, highest, np.where(below, lowest, whole))[()]


def wrapped(op: str, operands: Sequence[Any], result: Any) -> Any:
    """Where an integer op, or a "cast", did not give the exact result."""
    if op in ("add", "subtract", "multiply") and _are_small(operands):
        return np.False_
    first, last, limits = operands[0], operands[-1], np.iinfo(result.dtype)
    if op == "cast" and first.dtype.kind in "fV":
        whole = np.trunc(first.astype(np.float64))
        return ~((whole > limits.min - 1.0) & (whole < limits.max + 1.0))
    if op == "cast":
        return (first < limits.min) | (first > limits.max)
    if op == "invert":
        return np.True_
    a, b = first.astype(np.float64), last.astype(np.float64)
    if op == "shift_left":
        estimate = np.where(b < 0, 0, a * np.exp2(np.minimum(b, limits.bits)))
    elif op == "floor_divide":
        estimate = np.where(b == 0, 0, a / b)
    else:
        estimate = OPS[op].numpy(*(a, b)[: len(operands)])
    return far_from(estimate, result)


def far_from(estimate: Any, result: Any) -> Any:
    """Whether it wrapped, which moves it by its type's range: far more than a float's error."""
    return abs(estimate - result) > 0.75 * 2.0 ** (8 * result.itemsize)


def _are_small(operands: Sequence[Any]) -> bool:
    """Whether no sum, difference or product of these can wrap. It is quicker than finding where."""
    a, b = map(_largest_size, operands)
    bits: int = 8 * operands[0].itemsize
    return operands[0].dtype.kind == "i" and (a + 1) * (b + 1) < 1 << bits - 1


def _largest_size(values: Any) -> int:
    if not values.ndim:
        return abs(int(values))
    # Indices are seldom negative, and then one pass over their bits is enough.
    bits = int(np.bitwise_or.reduce(values))
    return bits if bits >= 0 else max(-int(values.min()), int(values.max()))


def bits_of(values: Any) -> Any:
    return values.view(f"u{values.itemsize}")


def each(values: Any, lanes: Lanes) -> Any:
    """An array with a value for each of the lanes."""
    return values if values.ndim else np.full(len(lanes), values)


def collective(op: str, type: Type, lanes: Lanes, operands: list[Any]) -> Any:
    """What each of the lanes gets, when they alone take part."""
    subgroup, lane = np.divmod(lanes, SUBGROUP_SIZE)
    row, values = subgroup - subgroup[0], each(operands[0], lanes)

    def table(filling: Any, entries: Any) -> Any:
        cells = np.full((row[-1] + 1, SUBGROUP_SIZE), filling, entries.dtype)
        cells[row, lane] = entries
        return cells

    if op == "ballot":
        bits = values.astype(np.uint32) << lane.astype(np.uint32)
        return np.bitwise_or.reduce(table(0, bits), axis=1)[row]
    if op == "shuffle":
        exists = (operands[1] >= 0) & (operands[1] < SUBGROUP_SIZE)
        source = np.where(exists, operands[1], lane)
        present = table(False, np.ones(len(lanes), bool))[row, source]
        return np.where(present, table(0, values)[row, source], values)
    neutral, combine = identity(FOLDS[op], type), OPS[FOLDS[op]].numpy
    running = combine.accumulate(table(neutral, values), axis=1, dtype=type.dtype)  # type: ignore[attr-defined]
    if op == "exclusive_sum":
        return np.where(lane > 0, running[row, lane - 1], type.dtype.type(neutral))
    return running[row, lane if op == "prefix_sum" else -1]
