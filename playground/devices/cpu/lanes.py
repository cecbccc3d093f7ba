"""The names that generated code imports.

A value is one scalar that all lanes share, or a vector with a lane for each thread. Arrays take a
mask of the active lanes before their indices: `x[active, i, j]`.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

from numba import types
from numba.core import cgutils

from playground.compiler.ir import OPS, Type
from playground.compiler.ir.nodes import Space
from playground.devices.cpu import frame as slots
from playground.devices.cpu.intrinsics import cross_lane, lane_types, memory, operations
from playground.devices.cpu.intrinsics.lane_types import Array, Call, Lanes, Rule, function
from playground.devices.cpu.intrinsics.vectors import INT32, SCALAR, Vector, branch, lane_numbers
from playground.devices.cpu.jit import worker as worker

lane_types.register()

inf, nan = math.inf, math.nan


def _cast_function(type: Type) -> Any:
    def rule(value: Any) -> Rule:
        width = getattr(value, "width", SCALAR)
        return Lanes(type, width), lambda call: operations.cast(call.vector(0, type), type)

    return function(rule, type.value)


def _op_function(op: str) -> Any:
    def rule(*arguments: Any) -> Rule:
        return lane_types.type_op(op, arguments), lambda call: lane_types.emit_op(op, call)

    return function(rule, op, OPS[op].arity)


_CASTS = {type: _cast_function(type) for type in Type}
_TYPES = {id(cast): type for type, cast in _CASTS.items()}
globals().update({"boolean" if t is Type.BOOL else t.value: f for t, f in _CASTS.items()})
globals().update({op: _op_function(op) for op in OPS})
globals().update(cross_lane.FUNCTIONS)


def _named_type(cast_function: Any) -> Type:
    return _TYPES[id(cast_function.typing_key)]


@function
def where(condition: Lanes, then: Any, otherwise: Any) -> Rule:
    type, width = lane_types.common_lanes([then, otherwise])
    width = max(width, condition.width)
    return Lanes(type, width), lambda call: call.vector(0).select(
        call.vector(1, type, width), call.vector(2, type, width)
    )


@function
def bitcast(value: Lanes, dtype: Any) -> Rule:
    type = _named_type(dtype)
    return Lanes(type, value.width), lambda call: operations.bitcast(call.vector(0), type)


@function
def spread(value: Lanes, lanes: Any) -> Rule:
    """The value with a lane for each thread."""
    width = lanes.literal_value
    return Lanes(value.type, width), lambda call: call.vector(0).spread(width)


@function
def consecutive(first: Any, lanes: Any) -> Rule:
    """first, first + 1, ...: an index with which an access is a single vector move."""
    width = lanes.literal_value
    type = getattr(first, "type", Type.I32)

    def emit(call: Call) -> Vector:
        return lane_numbers(call.builder, width).to(type) + call.vector(0, type)

    return Lanes(type, width, linear=True), emit


@function
def first_lane(value: Lanes) -> Rule:
    return Lanes(value.type), lambda call: call.vector(0).lane(INT32(0))


@function
def any_lane(mask: Lanes) -> Rule:
    return Lanes(Type.BOOL), lambda call: call.vector(0).any()


@function
def lanes_below(count: Any, lanes: Any) -> Rule:
    """A mask of the first `count` lanes."""
    mask = Lanes(Type.BOOL, lanes.literal_value, prefix=True)
    return mask, lambda call: call.vector(0, Type.I32).to(Type.I32)


def _counter_type(*bounds: Any) -> Type:
    return next((bound.type for bound in bounds if isinstance(bound, Lanes)), Type.I32)


@function
def steps(start: Any, stop: Any, step: Any) -> Rule:
    """`range`, for a counter that all lanes share."""
    type = _counter_type(start, stop, step)

    def emit(call: Call) -> Any:
        place = cgutils.alloca_once_value(call.builder, call.vector(0, type).raw)
        return call.structure(place, call.vector(1, type), call.vector(2, type))

    return lane_types.Steps(type), emit


@function
def steps_until_stopped(frame: Any, start: Any, stop: Any, step: Any) -> Rule:
    """`steps`, which now and then returns from the worker if the launch has been `stopped`."""
    type = _counter_type(start, stop, step)

    def emit(call: Call) -> Any:
        first, *rest = (call.vector(n, type) for n in (1, 2, 3))
        # A short loop never polls. The loop around it does, or else `claim_tile`.
        limits = first, lane_types.next_poll(first, *rest)
        place, poll = (cgutils.alloca_once_value(call.builder, value.raw) for value in limits)
        return call.structure(place, *rest, call.vector(0), poll)

    return lane_types.Steps(type, polls=True), emit


@function
def argument(frame: Any, slot: Any, dtype: Any) -> Rule:
    type = _named_type(dtype)
    return Lanes(type), lambda call: memory.read_slot(call.vector(0), call.vector(1), type)


@function
def global_array(frame: Any, slot: Any, dtype: Any, rank: Any) -> Rule:
    def emit(call: Call) -> Any:
        base, first = call.vector(0), call.vector(1)
        axes = range(1, rank.literal_value + 1)
        shape = [memory.read_slot(base, first + axis) for axis in axes]
        return call.structure(memory.read_slot(base, first), base, base.lift(0), *shape)

    return Array(_named_type(dtype), rank.literal_value, Space.GLOBAL), emit


@function
def streamed(array: Array) -> Rule:
    """The array, with each access also prefetching the elements further on."""
    return Array(array.type, array.rank, array.space, streamed=True), lambda call: call.raws[0]


@function
def strided(array: Array, first: Lanes, layout: Any) -> Rule:
    """The array whose first element is at `first`. `layout` gives its shape, then its strides."""

    def emit(call: Call) -> Any:
        builder = call.builder
        address, *fields = cgutils.unpack_tuple(builder, call.raws[0], 3 + array.rank)
        start = call.vector(1).to(Type.I64) * array.type.size
        numbers = (Vector(builder, raw, first.type, SCALAR) for raw in call.items(2))
        wide = (number.to(Type.I64) for number in numbers)
        return call.structure(start + start.like(address), *fields, *wide)

    return Array(array.type, array.rank, array.space, layout=len(layout)), emit


def _scratch_array(space: Space) -> Any:
    def rule(frame: Any, offset: Any, dtype: Any, shape: Any) -> Rule:
        def emit(call: Call) -> Any:
            base, lengths = call.vector(0), call.items(3)
            address = memory.read_slot(base, slots.SCRATCH) + call.vector(1).to(Type.I64)
            return call.structure(address, base, base.lift(0), *lengths)

        return Array(_named_type(dtype), len(shape), space), emit

    return function(rule, f"{space.value}_array")


shared_array = _scratch_array(Space.SHARED)
local_array = _scratch_array(Space.LOCAL)


@function
def checked(array: Array, site: Any) -> Rule:
    """The array with its bounds checked. A fault is reported under the number `site`."""
    result = Array(array.type, array.rank, array.space, True, array.layout, array.streamed)
    return result, lambda call: call.builder.insert_value(call.raws[0], call.vector(1).raw, 2)


@function
def clear(array: Array, size: Any) -> Rule:
    def emit(call: Call) -> None:
        builder = call.builder
        address = Vector(builder, builder.extract_value(call.raws[0], 0), Type.I64, SCALAR)
        cgutils.memset(builder, memory.pointer(address, Type.U8), call.vector(1).raw, 0)

    return types.none, emit


@function
def clear_lanes(array: Array, mask: Lanes, count: Any) -> Rule:
    """Zeroes the active lanes' copies of a local array. The others may still need theirs."""

    def emit(call: Call) -> None:
        builder, type = call.builder, memory.stored_type(array.type)
        address = Vector(builder, builder.extract_value(call.raws[0], 0), Type.I64, SCALAR)
        first = memory.pointer(address, type, mask.width)
        with cgutils.for_range(builder, call.vector(2).raw) as loop:
            place = builder.gep(first, [loop.index])
            old = Vector(builder, builder.load(place, align=type.size), type, mask.width)
            builder.store(call.vector(1).select(0, old).raw, place, align=type.size)

    return types.none, emit


@function
def claim_tile(frame: Any) -> Rule:
    return Lanes(Type.I32), lambda call: memory.claim_tile(call.vector(0)).to(Type.I32)


@function
def claim_tile_i64(frame: Any) -> Rule:
    return Lanes(Type.I64), lambda call: memory.claim_tile(call.vector(0))


@function
def stopped(frame: Any) -> Rule:
    """Whether a fault or an interrupt has ended the launch."""
    return Lanes(Type.BOOL), lambda call: memory.is_stopped(call.vector(0))


@function
def note_thread(frame: Any, x: Any, y: Any, z: Any) -> Rule:
    """Keeps the first lane's coordinates, so that a fault can name its thread."""

    def emit(call: Call) -> None:
        for axis in range(3):
            memory.write_slot(call.vector(0), slots.THREAD + axis, call.vector(1 + axis))

    return types.none, emit


@function
def note_word(frame: Any, mask: Lanes, position: Any, word: Lanes) -> Rule:
    """Keeps a number for the message of the fault that follows."""
    place = position.literal_value
    return types.none, lambda c: memory.note_word(c.vector(0), place, c.vector(1), c.vector(3))


@function
def fault(frame: Any, mask: Lanes, site: Any) -> Rule:
    return types.none, lambda c: memory.record_fault(c.vector(0), c.vector(2), c.vector(1))


def _item(access: memory.Access, position: int) -> memory.Access:
    return replace(access, indices=[*access.indices[:-1], access.indices[-1] + position])


def _end_to_end(access: memory.Access, count: int) -> tuple[Vector, Vector]:
    """Whether the lanes' vectors are adjacent and inside the array, and the first's offset."""
    offsets = access.offset(access.indices)
    first = offsets.lane(INT32(0))
    inside = access.inside(access.indices) & access.inside(_item(access, count - 1).indices)
    fits = (offsets.equals(access.lane_numbers() * count + first) & inside).all()
    return ~access.true() if access.layout else fits, first


def _joined(items: list[Vector]) -> Vector:
    while len(items) > 1:
        pairs = zip(items[::2], items[1::2], strict=True)
        items = [first.permuted(range(2 * first.width), second) for first, second in pairs]
    return items[0]


@function
def load_vector(array: Array, key: Any, width: Any) -> Rule:
    """The language's `load`. Where the lanes' vectors are adjacent, one move loads them all."""
    count, lanes = width.literal_value, key[0].width

    def emit(call: Call) -> Any:
        access = call.access()
        usual, offset = _end_to_end(access, count)
        type, total = access.stored_type, count * lanes

        def at_once() -> Vector:
            raw = call.builder.load(access.element(offset, total), align=type.size)
            order = [lane * count + item for item in range(count) for lane in range(lanes)]
            return Vector(call.builder, raw, type, total).permuted(order)

        def one_by_one() -> Vector:
            return _joined([memory.load_lanes(_item(access, n)) for n in range(count)])

        by_item = branch(usual, at_once, one_by_one)
        items = (by_item.permuted(range(n * lanes, (n + 1) * lanes)) for n in range(count))
        return call.structure(*map(access.decode, items))

    return types.UniTuple(Lanes(array.type, lanes), count), emit


@function
def store_vector(array: Array, key: Any, values: Any) -> Rule:
    count, lanes = len(values), key[0].width

    def emit(call: Call) -> None:
        access, builder = call.access(), call.builder
        given = zip(values, call.items(2), strict=True)
        vectors = (lane_types.as_vector(builder, *pair, array.type, lanes) for pair in given)
        items = list(map(access.encode, vectors))
        usual, offset = _end_to_end(access, count)

        def at_once() -> None:
            order = [item * lanes + lane for lane in range(lanes) for item in range(count)]
            place = access.element(offset, count * lanes)
            builder.store(_joined(items).permuted(order).raw, place, align=array.type.size)

        def one_by_one() -> None:
            for position, item in enumerate(items):
                memory.store_lanes(_item(access, position), item)

        branch(usual & access.is_full(), at_once, one_by_one)

    return types.none, emit
