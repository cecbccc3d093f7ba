"""What a library op needs in order to take and give lazy tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from playground.compiler.frontend.captures import element_type
from playground.runtime.device_array import DeviceArray
from playground.tensors import elementwise
from playground.tensors.backlog import lighten, watch_summary
from playground.tensors.evaluation import array_of
from playground.tensors.graph import COPY, Node, Operation, viewed
from playground.tensors.operands import host_array, place_among, uploaded
from playground.tensors.tensor import Tensor
from playground.tensors.work import Work

__all__ = ["Work", "filled", "operation", "retune", "tensors"]


def tensors(*things: Any) -> list[Tensor]:
    """Arrays, lists and numbers go to the device of the tensors among them."""
    if len(things) == 1 and isinstance(things[0], Tensor):
        return [things[0]]
    place = place_among(things)
    return [
        thing if isinstance(thing, Tensor) else Tensor.holding(uploaded(host_array(thing), place))
        for thing in things
    ]


@cache
def _held(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return element_type(dtype, "the result", None).dtype


def filled(shape: Sequence[int], value: Any, dtype: DTypeLike, like: Tensor) -> Tensor:
    wanted = _held(np.dtype(dtype))
    number = elementwise.converted(value, wanted, like.storage.node.place)
    return Tensor.holding(elementwise.build(COPY, [number], wanted, tuple(shape)))


def operation(
    name: str,
    operands: Sequence[Tensor],
    shape: Sequence[int],
    dtype: DTypeLike,
    steps: Callable[..., DeviceArray],
    *,
    fuses: bool = False,
) -> Tensor:
    """A result that `steps(work, *arrays)` computes when it is needed, unless it is empty.

    The steps may be run again, so they close over no tensor. They neither write nor return the
    operands' arrays. With `fuses`, the first of those may be a chain of element-wise work, which a
    kernel can only read: by a full index or with `load`, beside at most two other arrays.
    """
    nodes, recipe = tuple([operand.node for operand in operands]), Operation(name, steps, fuses)
    node = Node(recipe, nodes, tuple(shape), _held(np.dtype(dtype)), elementwise.place_of(nodes))
    return Tensor._result(watch_summary(lighten(node)))


def retune(result: Tensor) -> list[Any]:
    """Runs the steps of the op that is to give this result, and tunes each of their kernels."""
    node = viewed(result.node)
    if not isinstance(node.recipe, Operation) or not node.size:
        return []
    work = Work(node.place.backend, [node])
    work.tuning = True
    node.recipe.steps(work, *(work.here(array_of(operand)) for operand in node.operands))
    return work.tunings
