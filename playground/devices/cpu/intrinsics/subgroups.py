"""Subgroup functions. A kernel that has any runs 32 lanes at a time, so they stay in registers."""

from __future__ import annotations

from typing import Any

from playground.compiler.ir.ops import FOLDS, identity
from playground.compiler.ir.types import Type
from playground.devices.cpu.intrinsics.calls import Call, Rule, function
from playground.devices.cpu.intrinsics.lane_types import Lanes
from playground.devices.cpu.intrinsics.operations import OPERATIONS
from playground.devices.cpu.intrinsics.vectors import INT32, Vector, out_of_line


def fold(op: str, mask: Vector, value: Vector) -> Vector:
    """One of `FOLDS`, in a step for each power of two below the width."""
    width, combine = mask.width, OPERATIONS[FOLDS[op]]
    nothing = value.lift(identity(FOLDS[op], value.type))
    total = mask.select(value, nothing)

    def shifted(vector: Vector, distance: int) -> Vector:
        sources = [lane - distance if lane >= distance else width for lane in range(width)]
        return vector.permuted(sources, nothing)

    for distance in (1 << step for step in range(width.bit_length() - 1)):
        if op in ("prefix_sum", "exclusive_sum"):
            total = combine(shifted(total, distance), total)
        else:
            total = combine(total, total.permuted([lane ^ distance for lane in range(width)]))
    return shifted(total, 1) if op == "exclusive_sum" else total


def _fold_function(op: str) -> Any:
    def rule(mask: Lanes, value: Lanes) -> Rule:
        def emit(call: Call) -> Vector:
            return fold(op, call.vector(0), call.vector(1, width=mask.width))

        return Lanes(value.type, mask.width), emit

    return function(rule, f"subgroup_{op}")


def _ballot(mask: Lanes, condition: Lanes) -> Rule:
    def emit(call: Call) -> Vector:
        bits = (call.vector(0) & call.vector(1)).mask_bits()
        return Vector(call.builder, bits, Type.U32, 0).spread(mask.width)

    return Lanes(Type.U32, mask.width), emit


def _gather(mask: Vector, value: Vector, source: Vector) -> Vector:
    builder, last = mask.builder, mask.width - 1
    lanes, gathered = source & last, value.raw
    for lane in map(INT32, range(mask.width)):
        gathered = builder.insert_element(gathered, value.lane(lanes.lane(lane).raw).raw, lane)
    members = Vector(builder, mask.mask_bits(), Type.I32, 0).spread(mask.width)
    present = lanes.equals(source) & (members >> lanes & 1).differs(0)
    return present.select(value.like(gathered), value)


def _shuffle(mask: Lanes, value: Lanes, source: Lanes) -> Rule:
    def emit(call: Call) -> Any:
        arguments = [call.vector(position, width=mask.width) for position in range(3)]
        return out_of_line("shuffle", arguments, value.type, _gather)

    return Lanes(value.type, mask.width), emit


FUNCTIONS = {
    **{f"subgroup_{op}": _fold_function(op) for op in FOLDS},
    "subgroup_ballot": function(_ballot, "subgroup_ballot"),
    "subgroup_shuffle": function(_shuffle, "subgroup_shuffle"),
}
