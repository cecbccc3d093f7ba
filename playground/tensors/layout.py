"""Views as strides and an offset into their base array, which is in C order."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from playground.runtime.layout import may_overlap

Shape = tuple[int, ...]
_BASIC = (slice, int, np.integer, type(None), type(Ellipsis))


class Layout(NamedTuple):
    """A view, in elements. An axis of length 1 has stride 0, so equal views are equal tuples."""

    shape: Shape
    strides: Shape
    first: int = 0

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def is_all_of(self, size: int) -> bool:
        """Whether it runs through exactly this many elements, in their own order."""
        return self.size == size and (not size or self == c_order(self.shape))

    def view_of(self, array: NDArray[Any]) -> NDArray[Any]:
        strides = [stride * array.itemsize for stride in self.strides]
        return np.lib.stride_tricks.as_strided(array.reshape(-1)[self.first :], self.shape, strides)


def layout(shape: Sequence[int], strides: Sequence[int], first: int) -> Layout:
    if 0 in shape:
        return c_order(tuple(shape))
    steps = (stride if length > 1 else 0 for length, stride in zip(shape, strides, strict=True))
    return Layout(tuple(shape), tuple(steps), first)


@lru_cache(maxsize=256)
def c_order(shape: Shape) -> Layout:
    strides = (math.prod(shape[n + 1 :]) * (shape[n] > 1) for n in range(len(shape)))
    return Layout(shape, tuple(strides))


def stand_in(shape: Shape, dtype: Any = bool) -> NDArray[Any]:
    """An array that takes no memory, on which NumPy checks arguments and works out shapes."""
    return np.ndarray(shape, dtype, bytes(getattr(dtype, "itemsize", 8)), strides=(0,) * len(shape))


def is_basic(key: tuple[object, ...]) -> bool:
    """Whether NumPy would give a view for this index."""
    return all(isinstance(part, _BASIC) and not isinstance(part, bool) for part in key)


def indexed(view: Layout, key: tuple[Any, ...]) -> Layout:
    stand_in(view.shape)[key]  # NumPy raises the error for a bad index
    skipped = len(view.shape) - sum(part is not None and part is not Ellipsis for part in key)
    at = next((n for n, part in enumerate(key) if part is Ellipsis), len(key))
    axes, kept, first = zip(view.shape, view.strides, strict=True), [], view.first
    for part in (*key[:at], *[slice(None)] * skipped, *key[at + 1 :]):
        if part is None:
            kept.append((1, 0))
            continue
        length, stride = next(axes)
        if isinstance(part, slice):
            chosen = range(length)[part]
            first += chosen.start * stride
            kept.append((len(chosen), chosen.step * stride))
        else:
            first += operator.index(part) % length * stride
    return layout([length for length, _ in kept], [stride for _, stride in kept], first)


def transposed(view: Layout, axes: Sequence[int]) -> Layout:
    shape, strides = (tuple(sizes[axis] for axis in axes) for sizes in view[:2])
    return layout(shape, strides, view.first)


def broadcast(view: Layout, shape: Shape) -> Layout:
    return layout(shape, (0,) * (len(shape) - len(view.shape)) + view.strides, view.first)


def reshaped(view: Layout, shape: Shape) -> Layout | None:
    """The view in another shape, or None where NumPy would have to copy."""
    return c_order(shape) if view == c_order(view.shape) else merged(c_order(shape), view)


def collapsed(*views: Layout) -> list[Layout]:
    """Views of one shape, with as few axes as keep the order of each, but at least one."""
    shape: list[int] = []
    strides: list[list[int]] = [[] for _ in views]
    for axis, length in enumerate(views[0].shape):
        if length == 1:
            continue
        pairs = list(zip(strides, views, strict=True))
        if shape and all(kept[-1] == view.strides[axis] * length for kept, view in pairs):
            length *= shape.pop()
            for kept in strides:
                kept.pop()
        shape.append(length)
        for kept, view in pairs:
            kept.append(view.strides[axis])
    lengths = tuple(shape or [1])
    return [Layout(lengths, tuple(s or [0]), v.first) for s, v in zip(strides, views, strict=True)]


@lru_cache(maxsize=1024)
def merged(outer: Layout, inner: Layout) -> Layout | None:
    """One layout for the view `outer` of the view `inner`, if strides can express it."""
    if not outer.size:
        return c_order(outer.shape)
    (inner,) = collapsed(inner)
    start = _unravel(outer.first, inner.shape)
    low, high, strides = list(start), list(start), []
    for length, stride in zip(outer.shape, outer.strides, strict=True):
        steps = list(map(operator.sub, _unravel(outer.first + stride, inner.shape), start))
        strides.append(sum(map(operator.mul, steps, inner.strides)))
        for axis, step in enumerate(steps):
            (high if step > 0 else low)[axis] += step * (length - 1)
    # Each index must stay on its own axis: a carry into the next one would break the pattern.
    if min(low) < 0 or any(map(operator.ge, high, inner.shape)):
        return None
    return layout(outer.shape, strides, inner.first + sum(map(operator.mul, start, inner.strides)))


def _unravel(position: int, shape: Shape) -> list[int]:
    indices = []
    for length in reversed(shape[1:]):
        position, index = divmod(position, length)
        indices.append(index)
    return [position, *reversed(indices)]


def overlap(a: Layout, b: Layout) -> bool:
    # NumPy reasons about addresses alone, and reads none of these elements.
    origin = np.zeros(1, bool)

    def at_addresses(view: Layout) -> NDArray[Any]:
        spread = np.lib.stride_tricks.as_strided
        return spread(spread(origin, (2,), (view.first,))[1:], view.shape, view.strides)

    return may_overlap(at_addresses(a), at_addresses(b))
