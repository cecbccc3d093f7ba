"""Checks of the arguments that several ops share."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from playground.tensors.operations import tensors

if TYPE_CHECKING:
    from playground.tensors.tensor import Tensor


def operand(name: str, a: ArrayLike, out: object = None) -> Tensor:
    if out is not None:
        raise TypeError(f"{name} returns a new tensor, and cannot write to `out`. Use its result.")
    return tensors(a)[0]


def one_axis(axis: int | None) -> int | None:
    if isinstance(axis, tuple):
        raise TypeError(f"this op works along one axis, or all of them with None, not {axis}")
    return axis


def real_number(name: str, value: Any) -> float:
    """As Python's own, since arithmetic with a narrow NumPy scalar stays narrow and overflows."""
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
        return x, np.add.reduce(np.empty(0, x.dtype)).dtype
    x = x.astype(dtype)
    return x, x.dtype


def float_type(x: Tensor) -> np.dtype[Any]:
    """The dtype of `np.exp(x)`."""
    return np.result_type(x.dtype, np.float16)
