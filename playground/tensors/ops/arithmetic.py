"""Helpers that the kernels of products share."""

from __future__ import annotations

from typing import Any

from playground.tensors.ops.vocabulary import Array, Number, f16, f32, fma, i32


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
