"""Sums, extremes and spreads, with NumPy's arguments and result dtypes."""

from __future__ import annotations

import builtins
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from playground.tensors.operations import filled, warn
from playground.tensors.ops.arguments import Axes, Split, one_axis, operand, real_number, summand
from playground.tensors.ops.library import op
from playground.tensors.ops.reduction_kernels import reduce_columns, reduce_rows, reduction
from playground.tensors.tensor import Tensor


@op(reduce_rows, reduce_columns)
def sum(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    keepdims: bool = False,
) -> Tensor:
    """The sum along these axes. That of bools or small integers has 64 bits.

    >>> print(pg.ops.sum([[1, 2], [3, 4]], axis=0))
    [4 6]
    """
    x, result = summand(operand("sum", a, out), dtype)
    split = Split.of(x.shape, axis)
    if split.sizes[1] == 0:
        return filled(split.reduced_shape(keepdims), 0, result, x)
    # A sum that stays a bool is true if any element is.
    return reduction("sum", "max" if result.kind == "b" else "sum", x, split, keepdims, result)


@op(reduce_rows, reduce_columns)
def mean(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    keepdims: bool = False,
) -> Tensor:
    """The mean along these axes. That of bools or integers is float64.

    >>> print(pg.ops.mean([[1, 2], [3, 4]], axis=1))
    [1.5 3.5]
    """
    x, result = _averaged(operand("mean", a, out), dtype)
    split = Split.of(x.shape, axis)
    n = split.sizes[1]
    if n == 0:
        warn("Mean of empty slice")
    if result.kind != "f":
        quotient: Tensor = sum(x, axis, result, keepdims=keepdims) / n
        return quotient.astype(result)
    if n == 0:
        return filled(split.reduced_shape(keepdims), math.nan, result, x)
    return reduction("mean", "sum", x, split, keepdims, result, float(n))


@op(reduce_rows, reduce_columns)
def var(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    ddof: float = 0,
    keepdims: bool = False,
) -> Tensor:
    """The variance along these axes, with a divisor of n - ddof. A large mean costs no accuracy.

    >>> print(pg.ops.var([1.0, 3.0], ddof=1))
    2.0
    """
    return _spread("var", operand("var", a, out), axis, dtype, ddof, keepdims)


@op(reduce_rows, reduce_columns)
def std(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    ddof: float = 0,
    keepdims: bool = False,
) -> Tensor:
    """The standard deviation along these axes: the square root of `var`.

    >>> print(pg.ops.std([1.0, 5.0]))
    2.0
    """
    return _spread("std", operand("std", a, out), axis, dtype, ddof, keepdims)


@op(reduce_rows, reduce_columns)
def max(a: ArrayLike, axis: Axes = None, out: None = None, keepdims: bool = False) -> Tensor:
    """The largest element along these axes, or NaN if there is one.

    >>> print(pg.ops.max([[1, 5], [3, 4]], axis=1))
    [5 4]
    """
    return _extreme("max", operand("max", a, out), axis, keepdims)


@op(reduce_rows, reduce_columns)
def min(a: ArrayLike, axis: Axes = None, out: None = None, keepdims: bool = False) -> Tensor:
    """The smallest element along these axes, or NaN if there is one.

    >>> print(pg.ops.min([[1, 5], [3, 4]], axis=1))
    [1 3]
    """
    return _extreme("min", operand("min", a, out), axis, keepdims)


@op(reduce_rows, reduce_columns)
def argmax(
    a: ArrayLike, axis: int | None = None, out: None = None, *, keepdims: bool = False
) -> Tensor:
    """The index of the first NaN, or else of the first largest element.

    >>> print(pg.ops.argmax([1, 5, 5, 0]))
    1
    """
    return _extreme("argmax", operand("argmax", a, out), one_axis(axis), keepdims)


@op(reduce_rows, reduce_columns)
def argmin(
    a: ArrayLike, axis: int | None = None, out: None = None, *, keepdims: bool = False
) -> Tensor:
    """The index of the first NaN, or else of the first smallest element.

    >>> print(pg.ops.argmin([1, 5, 5, 0]))
    3
    """
    return _extreme("argmin", operand("argmin", a, out), one_axis(axis), keepdims)


def _averaged(x: Tensor, dtype: DTypeLike | None) -> tuple[Tensor, np.dtype[Any]]:
    if dtype is not None:
        return summand(x, dtype)
    return x, x.dtype if x.dtype.kind == "f" else np.dtype(np.float64)


def _spread(
    name: str, x: Tensor, axis: Axes, dtype: DTypeLike | None, ddof: float, keepdims: bool
) -> Tensor:
    x, result = _averaged(x, dtype)
    if result.kind != "f":
        raise TypeError(f"{name} needs a float dtype, not {result}")
    split = Split.of(x.shape, axis)
    n, ddof = split.sizes[1], real_number("ddof", ddof)
    if ddof >= n:
        warn("Degrees of freedom <= 0 for slice")
    if n == 0:
        return filled(split.reduced_shape(keepdims), math.nan if ddof >= 0 else 0, result, x)
    return reduction(name, name, x, split, keepdims, result, builtins.max(n - ddof, 0.0))


def _extreme(name: str, x: Tensor, axis: Axes, keepdims: bool) -> Tensor:
    split = Split.of(x.shape, axis)
    if split.sizes[1] == 0:
        raise ValueError(
            f"{name} of a zero-size array: there is nothing to choose from along "
            f"{'any axis' if axis is None else f'axis {axis}'} of shape {x.shape}"
        )
    result = np.dtype(np.intp) if name.startswith("arg") else x.dtype
    return reduction(name, name, x, split, keepdims, result)
