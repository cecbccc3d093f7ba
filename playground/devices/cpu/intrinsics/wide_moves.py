"""The language's `load` and `store`.

Where the lanes' vectors lie end to end, all of them take one move, and shuffles sort the items.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from numba import types

from playground.devices.cpu.intrinsics import memory
from playground.devices.cpu.intrinsics.calls import Call, Rule, function
from playground.devices.cpu.intrinsics.lane_types import Array, Lanes, as_vector
from playground.devices.cpu.intrinsics.vectors import INT32, Vector, branch


def _item(access: memory.Access, position: int) -> memory.Access:
    return replace(access, indices=[*access.indices[:-1], access.indices[-1] + position])


def _end_to_end(access: memory.Access, count: int) -> tuple[Vector, Vector]:
    """Whether they lie so, inside the array, and the offset of the first."""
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


def _load_vector(array: Array, key: Any, width: Any) -> Rule:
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


def _store_vector(array: Array, key: Any, values: Any) -> Rule:
    count, lanes = len(values), key[0].width

    def emit(call: Call) -> None:
        access, builder = call.access(), call.builder
        given = zip(values, call.items(2), strict=True)
        items = [access.encode(as_vector(builder, *pair, array.type, lanes)) for pair in given]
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


FUNCTIONS = {
    "load_vector": function(_load_vector, "load_vector"),
    "store_vector": function(_store_vector, "store_vector"),
}
