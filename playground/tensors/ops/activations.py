"""Element-wise ops. They stay lazy, and so fuse with the work around them."""

from __future__ import annotations

from numpy.typing import ArrayLike

from playground.tensors.elementwise import apply_maths
from playground.tensors.operations import tensors
from playground.tensors.ops.arguments import float_type
from playground.tensors.ops.library import library_kernel, op
from playground.tensors.ops.vocabulary import Array, index
from playground.tensors.tensor import Tensor


@library_kernel(over="y.shape")
def sigmoid_elements(x: Array, y: Array) -> None:
    """The sigmoid of each element, with one thread for each."""
    i = index()
    y[i] = sigmoid(y.dtype(x[i]))  # in a kernel this name is the language's own function


@op(sigmoid_elements)
def sigmoid(x: ArrayLike) -> Tensor:
    """1 / (1 + exp(-x)), without overflow."""
    (given,) = tensors(x)
    result: Tensor = apply_maths("sigmoid", given.astype(float_type(given)))
    return result
