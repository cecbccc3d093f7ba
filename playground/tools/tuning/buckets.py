"""Arguments that are alike enough to share a winner."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np

from playground.compiler.frontend.signature import items_of


def rounded(size: int) -> int:
    """Up to a power of two. Zero stays apart, since an empty launch says nothing of speed."""
    return 1 << (size - 1).bit_length() if size > 0 else size


@lru_cache(maxsize=1024)
def bucket(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(map(rounded, shape))


def has_shape(value: object) -> bool:
    """Whether it is an array, or stands in for one."""
    return isinstance(getattr(value, "dtype", None), np.dtype) and not isinstance(value, np.generic)


def likeness(value: Any) -> tuple[object, ...]:
    """Equal for two run-time arguments that have the same type and bucket."""
    if value is None or type(value) is float:
        return (type(value),)
    if has_shape(value):
        return value.dtype, bucket(value.shape)
    if isinstance(value, int | np.integer):
        return type(value), rounded(int(value))
    return type(value), *map(likeness, items_of(value) or ())


def typical(value: Any) -> object:
    """The one argument that stands for all in its bucket. An array takes no memory."""
    if has_shape(value):
        return np.broadcast_to(np.zeros((), value.dtype), bucket(tuple(value.shape)))
    return rounded(value) if type(value) is int and value < 2**30 else value
