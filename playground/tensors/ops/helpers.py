"""Helpers in the kernel language that several library kernels share.

Threads that share a row take WIDTH neighbouring elements each. A GPU needs a width of four to reach
its bandwidth. On a CPU the threads are SIMD lanes already, and a width of one is faster.
"""

from __future__ import annotations

from typing import Any

from playground.tensors.ops.vocabulary import (
    Array,
    Number,
    Vector,
    barrier,
    f16,
    f32,
    fma,
    i32,
    load,
    shared,
    store,
    subgroup,
    thread_idx,
)


def blocks(count: int, size: int) -> int:
    return (count + size - 1) // size


def total_type(x: Array) -> Any:
    """What sums of this array's products are kept in."""
    if x.dtype == f16:
        return f32
    return i32 if x.dtype.itemsize < 4 else x.dtype


def add_product(total: Number, a: Number, b: Number, kind: str) -> Number:
    return fma(a, b, total) if kind == "f" else total + a * b


def share(length: int, part: int, parts: int) -> tuple[int, int]:
    """The range of one part of a long axis. Starting at a multiple of 16 keeps loads aligned."""
    span = blocks(length, 16 * parts) * 16
    return min(part * span, length), min(part * span + span, length)


def matrix(x: Array, batch: int, repeat: int) -> Array:
    """Broadcasts a stack: each matrix serves `repeat` batches running, and the stack cycles."""
    return x[batch // repeat % x.shape[0]]


def part_length(length: Number, parts: Number) -> Number:
    """The length of each part of a row: a multiple of 4, or if it is long, of 1,024."""
    grain = 1024 if length // parts >= 4096 else 4
    return ((length - 1) // (grain * parts) + 1) * grain


def lane_start(WIDTH: int) -> Number:
    """A thread's first element. With no product, the compiler sees that lanes read neighbours."""
    return thread_idx.x * WIDTH if WIDTH > 1 else thread_idx.x


def load_items(x: Array, at: Number, WIDTH: int) -> Vector:
    """`load`, for a width of one too."""
    return load(x, at, WIDTH) if WIDTH > 1 else (x[at],)


def load_as(x: Array, at: Number, WORKING: Number, WIDTH: int) -> Vector:
    """A vector, or a number if the width is one."""
    return WORKING(load(x, at, WIDTH) if WIDTH > 1 else x[at])


def store_any(y: Array, at: Number, value: Vector, WIDTH: int) -> None:
    if WIDTH > 1:
        store(y, at, value)
    else:
        y[at] = value


def across_subgroup(value: Number, OP: str) -> Number:
    if OP == "sum" and value.dtype == f32:
        # `subgroup.sum` may add the lanes one after another, which is less accurate than in pairs.
        for distance in (1, 2, 4, 8, 16):
            value += subgroup.shuffle_xor(value, distance)
        return value
    if OP == "sum":
        return subgroup.sum(value)
    return subgroup.max(value) if OP == "max" else subgroup.min(value)


def across_row(value: Number, OP: str, LANES: int, ROWS: int) -> Number:
    """Gives each thread in a row of the block the "sum", "max" or "min" of all their values."""
    assert LANES % 32 == 0, "a row takes whole subgroups"
    value = across_subgroup(value, OP)
    if LANES > 32:
        partial = shared((ROWS, LANES // 32), value.dtype)
        if subgroup.lane == 0:
            partial[thread_idx.y, thread_idx.x // 32] = value
        barrier()
        if subgroup.lane < LANES // 32:
            value = partial[thread_idx.y, subgroup.lane]
        elif OP == "sum":
            value = 0
        value = across_subgroup(value, OP)
    return value
