"""Helpers for kernels whose threads share a row, and take WIDTH neighbouring elements each.

A GPU needs a width of four to reach its bandwidth. On `cpu` the threads are a vector's lanes
already, and a width of one is faster.
"""

from playground.tensors.ops.vocabulary import (
    Array,
    Number,
    Vector,
    barrier,
    f32,
    load,
    shared,
    store,
    subgroup,
    thread_idx,
)


def part_length(length: Number, parts: Number) -> Number:
    """Every part of a row starts where a vector can. Long ones are whole loads of 256 threads."""
    grain = 1024 if length // parts >= 4096 else 4
    return ((length - 1) // (grain * parts) + 1) * grain


def lane_start(WIDTH: int) -> Number:
    """With no product, `cpu` can see that the threads' elements are neighbours."""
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
