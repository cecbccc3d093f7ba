"""Atomics and subgroup functions, in which the lanes of a group affect each other's results.

Atomic updates are made lane after lane. Only global arrays need the processor's atomic
instructions, since one worker runs a whole block. A kernel with subgroup functions runs 32 lanes
at a time, so a subgroup stays in registers.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from playground.compiler.ir import Type
from playground.compiler.ir.nodes import Space
from playground.compiler.ir.ops import ATOMICS, FOLDS, identity
from playground.devices.cpu.intrinsics import memory, vectors
from playground.devices.cpu.intrinsics.lane_types import Array, Call, Lanes, Rule, function
from playground.devices.cpu.intrinsics.operations import OPERATIONS, cast
from playground.devices.cpu.intrinsics.vectors import INT32, SCALAR, Vector, branch, llvm_type

_INSTRUCTIONS = {"exch": "xchg", **{op: op for op in ("add", "sub", "and", "or", "xor")}}


def _as_bits(access: memory.Access, value: Vector) -> Vector:
    return access.encode(value).bitcast(Type(f"u{access.type.bits}"))


def _from_bits(access: memory.Access, bits: Vector) -> Vector:
    return access.decode(bits.bitcast(access.stored_type))


def _updated(op: str, access: memory.Access, old: Vector, operands: list[Vector]) -> Vector:
    """The new element's bits, from those of the old one."""
    if (combine := ATOMICS[op]) is None:
        new = _as_bits(access, operands[-1])
        return new if op == "exch" else old.equals(_as_bits(access, operands[0])).select(new, old)
    wide = (value.to(access.type.widened) for value in (_from_bits(access, old), operands[0]))
    return _as_bits(access, cast(OPERATIONS[combine](*wide), access.type))


def _update_one(
    op: str, exclusive: bool, access: memory.Access, offset: Vector, operands: list[Vector]
) -> Vector:
    builder, type = offset.builder, Type(f"u{access.type.bits}")
    place = builder.bitcast(access.element(offset, SCALAR), llvm_type(type, SCALAR).as_pointer())
    if exclusive:
        old = offset.like(builder.load(place), type)
        builder.store(_updated(op, access, old, operands).raw, place)
        return old
    if op in _INSTRUCTIONS and (access.type.is_integer or op == "exch"):
        operand = _as_bits(access, operands[0]).raw
        return offset.like(builder.atomic_rmw(_INSTRUCTIONS[op], place, operand, "seq_cst"), type)
    retry, swap, done = (builder.append_basic_block() for _ in range(3))
    builder.branch(retry)
    builder.position_at_end(retry)
    old = offset.like(builder.load_atomic(place, "acquire", align=type.size), type)
    new = _updated(op, access, old, operands)
    builder.cbranch(new.equals(old).raw, done, swap)
    builder.position_at_end(swap)
    attempt = builder.cmpxchg(place, old.raw, new.raw, "seq_cst", "monotonic")
    builder.cbranch(builder.extract_value(attempt, 1), done, retry)
    builder.position_at_end(done)
    return old


def _each_lane(mask: Vector, type: Type, act: Callable[[Any], Vector]) -> Vector:
    """A vector of what `act` gives for each lane of the mask, with zero in the others."""
    builder, zeros = mask.builder, vectors.constant(mask.builder, 0, type, mask.width)
    starts = builder.zext(mask.mask_bits(), INT32), zeros.raw
    before = builder.block
    head, body, done = (builder.append_basic_block() for _ in range(3))
    builder.branch(head)
    builder.position_at_end(head)
    left, results = carried = [builder.phi(start.type) for start in starts]
    builder.cbranch(builder.icmp_unsigned("!=", left, INT32(0)), body, done)
    builder.position_at_end(body)
    lane = builder.cttz(left, vectors.constant(builder, False, Type.BOOL).raw)
    filled = builder.insert_element(results, act(lane).raw, lane)
    nexts = builder.and_(left, builder.sub(left, INT32(1))), filled
    for value, start, following in zip(carried, starts, nexts, strict=True):
        value.add_incoming(start, before)
        value.add_incoming(following, builder.block)
    builder.branch(head)
    builder.position_at_end(done)
    return zeros.like(results)


def _update_lanes(op: str, exclusive: bool, access: memory.Access, *operands: Vector) -> Vector:
    offsets = access.offset(access.indices).spread(access.mask.width)

    def update(lane: Any) -> Vector:
        own = [operand.lane(lane) for operand in operands]
        return _update_one(op, exclusive, access, offsets.lane(lane), own)

    return _from_bits(access, _each_lane(access.mask, Type(f"u{access.type.bits}"), update))


def _add_together(exclusive: bool, access: memory.Access, operand: Vector) -> Vector:
    """Lanes that add to one integer do so in one step. Each sees the sum of those before it."""
    before, total = (fold(op, access.mask, operand) for op in ("exclusive_sum", "sum"))
    offset = access.row_offset(access.indices)
    old = _update_one("add", exclusive, access, offset, [total.lane(INT32(0))])
    return before + _from_bits(access, old)


def _atomic(op: str) -> Any:
    def rule(array: Array, key: Any, *operands: Lanes) -> Rule:
        exclusive, mask = array.space is Space.SHARED, key[0] if array.rank else key

        def emit(call: Call) -> Any:
            access = call.access()
            values = [call.vector(2 + n, array.type, mask.width) for n in range(len(operands))]
            name = f"atomic.{op}.{array.space.value}"
            act = partial(_update_lanes, op, exclusive)
            general = partial(memory.lane_by_lane, access, name, values, array.type, act)
            if op != "add" or not access.is_uniform or not array.type.is_integer:
                return general()
            inside = access.inside(access.indices) if access.checked else access.true()
            return branch(inside, lambda: _add_together(exclusive, access, values[0]), general)

        return Lanes(array.type, mask.width), emit

    return function(rule, f"atomic_{op}", 3 + (op == "cas"))


def fold(op: str, mask: Vector, value: Vector) -> Vector:
    """One of `FOLDS`, in a step for each power of two below the width."""
    width, combine = mask.width, OPERATIONS[FOLDS[op]]
    neutral = value.lift(identity(FOLDS[op], value.type))
    total = mask.select(value, neutral)

    def shifted(vector: Vector, distance: int) -> Vector:
        sources = [lane - distance if lane >= distance else width for lane in range(width)]
        return vector.permuted(sources, neutral)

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
        return vectors.out_of_line("shuffle", arguments, value.type, _gather)

    return Lanes(value.type, mask.width), emit


FUNCTIONS = {
    **{f"atomic_{op}": _atomic(op) for op in ATOMICS},
    **{f"subgroup_{op}": _fold_function(op) for op in FOLDS},
    "subgroup_ballot": function(_ballot, "subgroup_ballot"),
    "subgroup_shuffle": function(_shuffle, "subgroup_shuffle"),
}
