"""How generated code reaches memory: its worker's frame, and arrays for a group of lanes.

The usual access, to neighbouring elements that are all inside the array, is one scalar test and one
vector move, whether or not it is checked. Everything else takes a call to a general routine, which
checks each lane and then moves under a mask, gathers or scatters.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, cast

from llvmlite import ir as llvm

from playground.compiler.ir import Type
from playground.devices.cpu import frame as slots
from playground.devices.cpu.intrinsics import operations, vectors
from playground.devices.cpu.intrinsics.vectors import INT32, SCALAR, Vector, branch, llvm_type
from playground.devices.cpu.machine import CACHE_LINE


def pointer(address: Vector, type: Type, width: int = SCALAR) -> Any:
    return address.builder.inttoptr(address.raw, llvm_type(type, width).as_pointer())


def read_slot(frame: Vector, slot: int | Vector, type: Type = Type.I64) -> Vector:
    """Each slot holds its value in its first bytes."""
    if type is Type.BOOL:
        return read_slot(frame, slot, Type.U8).to(type)
    return frame.like(frame.builder.load(pointer(frame + slot * 8, type)), type)


def write_slot(frame: Vector, slot: int, value: Vector) -> None:
    frame.builder.store(value.to(Type.I64).raw, pointer(frame + slot * 8, Type.I64))


def _control(frame: Vector, slot: int) -> Any:
    return pointer(read_slot(frame, slots.CONTROL) + slot * 8, Type.I64)


def is_stopped(frame: Vector) -> Vector:
    flag = frame.builder.load_atomic(_control(frame, slots.STOP), "monotonic", align=8)
    return frame.like(flag).differs(0)


def claim_tile(frame: Vector) -> Vector:
    """The next tile for this worker, or -1 when none is left or the launch is stopped."""
    builder = frame.builder
    with builder.if_then((read_slot(frame, slots.CURSOR) >= read_slot(frame, slots.BATCH_END)).raw):
        batch, counter = read_slot(frame, slots.BATCH), _control(frame, slots.NEXT_TILE)
        first = frame.like(builder.atomic_rmw("add", counter, batch.raw, "monotonic"))
        write_slot(frame, slots.CURSOR, first)
        write_slot(frame, slots.BATCH_END, first + batch)
    tile = read_slot(frame, slots.CURSOR)
    write_slot(frame, slots.CURSOR, tile + 1)
    finished = (tile >= read_slot(frame, slots.TILES)) | is_stopped(frame)
    return finished.select(-1, tile)


def note_word(frame: Vector, position: int, lanes: Vector, word: Vector) -> None:
    """A number for the message of the fault that these lanes are about to record."""
    with frame.builder.if_then(read_slot(frame, slots.FAULT_SITE).equals(0).raw):
        write_slot(frame, slots.FAULT_INDEX + position, word.lane(lanes.first_true()))


def record_fault(frame: Vector, site: Vector, lanes: Vector, index: Sequence[Vector] = ()) -> None:
    """Keeps the worker's first fault, that of the lowest of these lanes, and stops the launch."""
    builder = frame.builder
    with builder.if_then(read_slot(frame, slots.FAULT_SITE).equals(0).raw):
        lane = lanes.first_true()
        write_slot(frame, slots.FAULT_SITE, site)
        for axis in range(3):
            coordinate = read_slot(frame, slots.THREAD + axis)
            along = frame.like(lane, Type.I32).to(Type.I64) if axis == 0 else 0
            write_slot(frame, slots.FAULT_THREAD + axis, coordinate + along)
        for axis, part in enumerate(index):
            write_slot(frame, slots.FAULT_INDEX + axis, part.lane(lane))
        builder.store_atomic(frame.lift(1).raw, _control(frame, slots.STOP), "monotonic", align=8)


_AHEAD = 8192  # bytes; half as far leaves a sum waiting for memory, and further gains nothing


def stored_type(type: Type) -> Type:
    return {Type.BOOL: Type.U8, Type.F16: Type.U16, Type.BF16: Type.U16}.get(type, type)


@dataclass(frozen=True)
class Access:
    type: Type
    address: Vector
    frame: Vector
    site: Vector
    mask: Vector  # never all false
    shape: Sequence[Vector]
    indices: Sequence[Vector]
    checked: bool
    per_lane: bool  # a local array: the lanes' copies of each element lie side by side
    last_is_linear: bool = False
    layout: Sequence[Vector] = ()  # of a strided array: the lengths of its axes, then their strides
    count: Vector | None = None  # of the active lanes, if they are known to be the first
    streamed: bool = False  # the elements after these will be wanted next

    @property
    def stored_type(self) -> Type:
        return stored_type(self.type)

    @property
    def index_type(self) -> Type:
        return self.indices[0].type if self.indices else Type.I32

    def decode(self, stored: Vector) -> Vector:
        return (
            operations.half_from_bits(stored, self.type)
            if self.type.is_half
            else stored.to(self.type)
        )

    def encode(self, value: Vector) -> Vector:
        return operations.half_to_bits(value) if self.type.is_half else value.to(self.stored_type)

    def lane_numbers(self) -> Vector:
        return vectors.lane_numbers(self.mask.builder, self.mask.width).to(self.index_type)

    @property
    def is_uniform(self) -> bool:
        return not any(index.width for index in self.indices)

    def true(self) -> Vector:
        return vectors.constant(self.mask.builder, True, Type.BOOL)

    def is_full(self) -> Vector:
        return self.mask.all() if self.count is None else self.count >= self.mask.width

    def inside(self, indices: Sequence[Vector]) -> Vector:
        unsigned = Type.U32 if self.index_type is Type.I32 else Type.U64
        tests = [
            index.to(unsigned) < length.to(unsigned)
            for index, length in zip(indices, self.shape, strict=False)
        ]
        width = max((test.width for test in tests), default=0)
        return reduce(operator.and_, tests, self.true().spread(width))

    def offset(self, indices: Sequence[Vector]) -> Vector:
        total = vectors.constant(self.mask.builder, 0, self.index_type)
        if self.layout:
            axes = len(self.layout) // 2
            if len(indices) < axes:
                indices = _unravel(indices[0], self.layout[:axes])
            for index, stride in zip(indices, self.layout[axes:], strict=True):
                total = total.spread(index.width) + index * stride
            return total
        for index, length in zip(indices, self.shape, strict=True):
            total = (total * length).spread(index.width) + index
        return total

    def element(self, offset: Vector, width: int) -> Any:
        """A pointer to `width` elements, by address arithmetic that LLVM can follow in loops."""
        builder, first = self.mask.builder, pointer(self.address, self.stored_type)
        place = builder.gep(first, [offset.to(Type.I64).raw])
        return builder.bitcast(place, llvm_type(self.stored_type, width).as_pointer())

    def row_offset(self, indices: Sequence[Vector]) -> Vector:
        """`offset` in 64 bits, which spares a loop the widening of each result."""
        if self.layout:
            return self.offset(indices)
        total = self.address.lift(0)
        for index, length in zip(indices, self.shape, strict=True):
            total = total * length.to(Type.I64) + index.to(Type.I64)
        return total


def _unravel(position: Vector, lengths: Sequence[Vector]) -> list[Vector]:
    indices = []
    for length in reversed(lengths[1:]):
        row = operations.OPERATIONS["quotient"](position, length.spread(position.width))
        indices.append(position - row * length)
        position = row
    return [position, *reversed(indices)]


def _fits(first: Vector, width: int, length: Vector) -> Vector:
    """Whether `width` elements from `first` lie within the length, as one unsigned comparison."""
    unsigned = Type.U32 if first.type is Type.I32 else Type.U64
    starts = length - (width - 1)
    return first.to(unsigned) < (starts > 0).select(starts, 0).to(unsigned)


def _along_a_row(access: Access, first: Vector, stores: bool) -> tuple[Vector, Vector]:
    """`_fast_path`, for lanes whose indices differ only in the last, which counts from `first`."""
    width, leading = access.mask.width, access.indices[:-1]
    offset = access.row_offset([*leading, first])
    if access.checked:
        inside = _fits(first, width, access.shape[-1]) & access.inside(leading)
        return inside & access.is_full() if stores else inside, offset
    # The active lanes are known to be inside. The others may read any element, of any row.
    if stores:
        return access.is_full(), offset
    size = reduce(operator.mul, (length.to(Type.I64) for length in access.shape))
    fits = _fits(offset, width, size)
    return fits if access.count is None else fits | access.is_full(), offset


def _fast_path(access: Access, stores: bool) -> tuple[Vector, Vector, int]:
    """Whether a plain move does the access, the offset to move at, and how many elements."""
    width, indices = access.mask.width, access.indices
    if access.is_uniform:
        inside = access.inside(indices) if access.checked else access.true()
        offset = access.row_offset(indices)
        return (inside, offset * width, width) if access.per_lane else (inside, offset, 0)
    if access.per_lane:
        return ~access.true(), access.address.lift(0), width
    *leading, last = indices
    # Indices that were computed lane by lane often turn out to be neighbours all the same.
    if not access.layout and not any(index.width for index in leading):
        first = last.lane(INT32(0))
        usual, offset = _along_a_row(access, first, stores)
        if not access.last_is_linear:
            usual &= last.equals(access.lane_numbers() + first).all()
        return usual, offset, width
    offsets = access.offset(indices)
    first = offsets.lane(INT32(0))
    usual = (offsets.equals(access.lane_numbers() + first) & access.inside(indices)).all()
    return usual & access.is_full() if stores else usual, first, width


def _prefetch(access: Access, place: Any) -> None:
    """A prefetch is only a hint, so the addresses may lie beyond the array."""
    if not (access.streamed and access.last_is_linear):
        return
    builder, size = access.mask.builder, access.mask.width * access.stored_type.size
    start = builder.bitcast(place, llvm.IntType(8).as_pointer())
    options = INT32(0), INT32(3), INT32(1)  # for reading, into every cache, as data
    for distance in range(_AHEAD, _AHEAD + size, CACHE_LINE):
        line = builder.gep(start, [INT32(distance)])
        vectors.call(builder, "llvm.prefetch.p0", llvm.VoidType(), [line, *options])


def load(access: Access) -> Vector:
    usual, offset, width = _fast_path(access, stores=False)
    builder, type = access.mask.builder, access.stored_type

    def move() -> Vector:
        place = access.element(offset, width)
        _prefetch(access, place)
        return Vector(builder, builder.load(place, align=type.size), type, width)

    def general() -> Vector:
        loaded = load_lanes(access)
        return loaded if width else loaded.lane(INT32(0))

    direct = access.is_uniform and not access.checked
    return access.decode(move() if direct else branch(usual, move, general))


def store(access: Access, value: Vector) -> None:
    usual, offset, width = _fast_path(access, stores=True)
    builder, type, mask = access.mask.builder, access.stored_type, access.mask
    value = access.encode(value)

    def move() -> None:
        place, new = access.element(offset, width), value.spread(width)
        _prefetch(access, place)
        if access.per_lane:
            new = mask.select(new, new.like(builder.load(place, align=type.size)))
        elif not width:  # the lanes race for one element, and any of them may win
            new = value.lane(mask.first_true())
        builder.store(new.raw, place, align=type.size)

    if access.is_uniform and not access.checked:
        move()
        return
    branch(usual, move, lambda: store_lanes(access, value))


def load_lanes(access: Access) -> Vector:
    return cast(Vector, lane_by_lane(access, "load", [], access.stored_type, _move_lanes))


def store_lanes(access: Access, stored: Vector) -> None:
    lane_by_lane(access, "store", [stored], None, _move_lanes)


def lane_by_lane(
    access: Access,
    name: str,
    values: Sequence[Vector],
    result: Type | None,
    act: Callable[..., Vector | None],
) -> Any:
    """Calls a routine that checks each lane, and then acts on the access for those inside."""
    width, rank, extra = access.mask.width, len(access.shape), len(access.layout)

    def emit(address: Vector, frame: Vector, site: Vector, mask: Vector, *rest: Vector) -> Any:
        shape, indices, layout = rest[:rank], rest[rank : 2 * rank], rest[2 * rank :][:extra]
        inner = replace(access, address=address, shape=shape, indices=indices, mask=mask)
        if access.checked:
            outside = mask & ~inner.inside(indices).spread(width)
            with mask.builder.if_then(outside.any().raw, likely=False):
                record_fault(frame, site, outside, indices)
            mask &= ~outside
        return act(replace(inner, mask=mask, layout=layout, count=None), *rest[2 * rank + extra :])

    # The mask and last index are rebuilt from scalars here, so the fast path needs neither vector.
    mask, indices = access.mask, [index.spread(width) for index in access.indices]
    if access.count is not None:
        mask = vectors.lane_numbers(mask.builder, width) < access.count
    if access.last_is_linear:
        indices[-1] = access.lane_numbers() + indices[-1].lane(INT32(0))
    arguments = [access.address, access.frame, access.site, mask, *access.shape, *indices]
    arguments += [*access.layout, *(value.spread(width) for value in values)]
    name += f".{rank}" + ".checked" * access.checked + ".local" * access.per_lane
    return vectors.out_of_line(name, arguments, result, emit)


def _move_lanes(access: Access, value: Vector | None = None) -> Any:
    builder, type, mask = access.mask.builder, access.stored_type, access.mask
    width, lanes = mask.width, access.lane_numbers()
    offsets = access.offset(access.indices).spread(width)
    if access.per_lane:
        offsets = offsets * width + lanes

    def masked(read: str, write: str, place: Any, place_name: str) -> Vector | None:
        name = f"llvm.masked.{write if value else read}.{vectors.mangled(type, width)}.{place_name}"
        arguments = [place, INT32(type.size), mask.raw]
        if value:
            vectors.call(builder, name, llvm.VoidType(), [value.raw, *arguments])
            return None
        zeros = vectors.constant(builder, 0, type, width)
        return zeros.like(vectors.call(builder, name, zeros.raw.type, [*arguments, zeros.raw]))

    def scattered() -> Vector | None:
        addresses = offsets.to(Type.I64) * type.size + access.address
        places = llvm.VectorType(llvm_type(type, 0).as_pointer(), width)
        return masked("gather", "scatter", builder.inttoptr(addresses.raw, places), f"v{width}p0")

    starts = offsets - lanes
    start = starts.lane(builder.and_(mask.first_true(), INT32(width - 1)))
    neighbours = (starts.equals(start) | ~mask).all()
    return branch(
        neighbours, lambda: masked("load", "store", access.element(start, width), "p0"), scattered
    )
