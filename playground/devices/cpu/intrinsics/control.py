"""The generated code's side of a frame: claiming tiles, reading arguments, recording faults."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from playground.compiler.ir.types import Type
from playground.devices.cpu import frame as slots
from playground.devices.cpu.intrinsics.vectors import SCALAR, Vector, llvm_type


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
