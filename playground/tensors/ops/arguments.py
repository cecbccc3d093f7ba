"""Checks the arguments of ops, and views their tensors in the shapes that kernels take."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike, DTypeLike

from playground.tensors.layout import Shape, c_order
from playground.tensors.operations import tensors
from playground.tensors.tensor import Tensor

Axes = int | tuple[int, ...] | None


def operand(name: str, a: ArrayLike, out: object = None) -> Tensor:
    if out is not None:
        raise TypeError(f"{name} returns a new tensor, and cannot write to `out`. Use its result.")
    return tensors(a)[0]


def one_axis(axis: int | None) -> int | None:
    if isinstance(axis, tuple):
        raise TypeError(f"this op works along one axis, or all of them with None, not {axis}")
    return axis


def real_number(name: str, value: Any) -> float:
    """Gives a Python float, since arithmetic with a narrow NumPy scalar could overflow."""
    if not hasattr(value, "__float__") or np.shape(value) or np.iscomplexobj(value):
        raise TypeError(f"{name} must be a real number, not {type(value).__name__}")
    return float(value)


def integer(name: str, value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}") from None


def summand(x: Tensor, dtype: DTypeLike | None) -> tuple[Tensor, np.dtype[Any]]:
    """The tensor to add up, and the dtype of its sum."""
    if dtype is None:
        return x, _sum_type(x.dtype)
    x = x.astype(dtype)
    return x, x.dtype


@cache
def _sum_type(dtype: np.dtype[Any]) -> Any:
    return np.add.reduce(np.empty(0, dtype)).dtype


def float_type(x: Tensor) -> np.dtype[Any]:
    """The dtype of `np.exp(x)`."""
    return np.result_type(x.dtype, np.float16)


@dataclass(frozen=True)
class Split:
    """Sees a tensor as (outer, n, inner), where n covers the axes that an op works along."""

    shape: tuple[int, ...]
    axes: tuple[int, ...]

    @staticmethod
    def of(shape: tuple[int, ...], axis: Axes) -> Split:
        """Raises what NumPy does for a bad axis."""
        if axis is None:
            return _split(shape, tuple(range(len(shape))))
        for item in axis if isinstance(axis, tuple) else (axis,):
            if isinstance(item, bool | np.bool_) or not hasattr(item, "__index__"):
                raise TypeError(f"an axis is an integer, not {type(item).__name__}")
        if not shape and axis in (0, -1):  # NumPy lets these pass for a single number
            return Split((), ())
        return _split(shape, normalize_axis_tuple(axis, len(shape), "axis"))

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
        return tuple([self.shape[axis] for axis in axes])

    def reduced_shape(self, keepdims: bool) -> tuple[int, ...]:
        if keepdims:
            return tuple(1 if axis in self.axes else n for axis, n in enumerate(self.shape))
        return tuple(n for axis, n in enumerate(self.shape) if axis not in self.axes)

    def columns(self, x: Tensor) -> Tensor:
        """A view of shape (outer, n, inner)."""
        before, along, after = self._groups
        return _shaped(_in_order(x, [*before, *along, *after]), self.sizes)

    def rows(self, x: Tensor) -> Tensor:
        """A view of shape (outer * inner, n)."""
        (before, along, after), (outer, n, inner) = self._groups, self.sizes
        return _shaped(_in_order(x, [*before, *after, *along]), (outer * inner, n))

    def from_rows(self, rows: Tensor) -> Tensor:
        """Undoes `rows`."""
        before, along, after = self._groups
        order = [*before, *after, *along]
        back = [order.index(axis) for axis in range(len(order))]
        return _in_order(_shaped(rows, self._lengths(order)), back)


_split = lru_cache(256)(Split)  # which keeps their sizes too


def _shaped(x: Tensor, shape: Shape) -> Tensor:
    """`reshape`, for a shape that needs no checking."""
    return x.viewed_as(c_order(shape)) if x.is_whole else x.reshape(shape)


def _in_order(x: Tensor, axes: list[int]) -> Tensor:
    return x if axes == sorted(axes) else x.transpose(axes)


def batch_shape(name: str, *operands: Tensor) -> Shape:
    batches = {operand.shape[:-2] for operand in operands}
    try:
        return np.broadcast_shapes(*batches) if len(batches) > 1 else batches.pop()
    except ValueError:
        shapes = " and ".join(str(operand.shape) for operand in operands)
        raise ValueError(
            f"{name}: the axes before the last two do not broadcast in {shapes}"
        ) from None


def stack(x: Tensor, batch: Shape) -> tuple[Tensor, int]:
    """A stack of matrices, and the `repeat` with which `matrix` broadcasts it to the batch.

    Only an operand that is broadcast between two of its own axes, as (2, 1, 4) is to (2, 3, 4),
    has to be copied.
    """
    own = (1,) * (len(batch) + 2 - x.ndim) + x.shape[:-2]
    real = [axis for axis, length in enumerate(own) if length != 1] or [0]
    first, end = real[0], real[-1] + 1
    if math.prod(own) != 1 and own[first:end] != batch[first:end]:
        own = (*own[:first], *batch[first:end], *own[end:])
        x = expanded(x, own)
    return x.reshape(math.prod(own), *x.shape[-2:]), max(1, math.prod(batch[end:]))


def expanded(x: Tensor, batch: Shape) -> Tensor:
    wide: Tensor = np.broadcast_to(x, (*batch, *x.shape[-2:]))  # type: ignore[assignment]
    return wide
