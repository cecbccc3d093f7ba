"""Sees a tensor as (outer, n, inner), where n covers the axes that an op works along."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

if TYPE_CHECKING:
    from playground.tensors.tensor import Tensor

Axes = int | tuple[int, ...] | None


@dataclass(frozen=True)
class Split:
    shape: tuple[int, ...]
    axes: tuple[int, ...]

    @staticmethod
    def of(shape: tuple[int, ...], axis: Axes) -> Split:
        """Raises what NumPy does for a bad axis."""
        if axis is None:
            return Split(shape, tuple(range(len(shape))))
        for item in axis if isinstance(axis, tuple) else (axis,):
            if isinstance(item, bool | np.bool_) or not hasattr(item, "__index__"):
                raise TypeError(f"an axis is an integer, not {type(item).__name__}")
        if not shape and axis in (0, -1):  # NumPy lets these pass for a single number
            return Split((), ())
        return Split(shape, normalize_axis_tuple(axis, len(shape), "axis"))

    @cached_property
    def _groups(self) -> tuple[list[int], list[int], list[int]]:
        last = max(self.axes, default=-1)
        before = [axis for axis in range(last) if axis not in self.axes]
        return before, sorted(self.axes), list(range(last + 1, len(self.shape)))

    @cached_property
    def sizes(self) -> tuple[int, int, int]:
        outer, n, inner = (math.prod(self._lengths(group)) for group in self._groups)
        return outer, n, inner

    def _lengths(self, axes: Sequence[int]) -> tuple[int, ...]:
        return tuple(self.shape[axis] for axis in axes)

    def reduced_shape(self, keepdims: bool) -> tuple[int, ...]:
        if keepdims:
            return tuple(1 if axis in self.axes else n for axis, n in enumerate(self.shape))
        return tuple(n for axis, n in enumerate(self.shape) if axis not in self.axes)

    def columns(self, x: Tensor) -> Tensor:
        """A view of shape (outer, n, inner)."""
        before, along, after = self._groups
        return _in_order(x, [*before, *along, *after]).reshape(self.sizes)

    def rows(self, x: Tensor) -> Tensor:
        """A view of shape (outer * inner, n)."""
        (before, along, after), (outer, n, inner) = self._groups, self.sizes
        return _in_order(x, [*before, *after, *along]).reshape(outer * inner, n)

    def from_rows(self, rows: Tensor) -> Tensor:
        """Undoes `rows`."""
        before, along, after = self._groups
        order = [*before, *after, *along]
        back = [order.index(axis) for axis in range(len(order))]
        return _in_order(rows.reshape(self._lengths(order)), back)


def _in_order(x: Tensor, axes: list[int]) -> Tensor:
    return x if axes == sorted(axes) else x.transpose(axes)
