"""What a library op needs in order to take and give lazy tensors."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from playground.compiler.frontend.captures import element_type
from playground.runtime.call import caller_level
from playground.runtime.device_array import DeviceArray
from playground.tensors import elementwise
from playground.tensors.backlog import limit_pending, track_small_result
from playground.tensors.evaluation import array_of
from playground.tensors.fields import FieldTensor, NotReal
from playground.tensors.graph import COPY, Node, Operation, View, viewed
from playground.tensors.host import host_array, place_among, uploaded
from playground.tensors.recording import closure_key, templates
from playground.tensors.tensor import Tensor
from playground.tensors.work import Work

__all__ = ["Work", "call_op", "filled", "operation", "retune", "tensors", "warn"]

_PLAIN = frozenset((NoneType, bool, int, float))
_warnings = 0  # that ops have given


def tensors(*things: Any) -> list[Tensor]:
    """Arrays, lists and numbers go to the device of the tensors among them."""
    for thing in things:
        if isinstance(thing, FieldTensor):
            raise NotReal(thing.dtype)
    if len(things) == 1 and isinstance(things[0], Tensor):
        return [things[0]]
    place = place_among(things)
    return [
        thing if isinstance(thing, Tensor) else Tensor.holding(uploaded(host_array(thing), place))
        for thing in things
    ]


@cache
def _storable(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return element_type(dtype, "the result", None).dtype


def filled(shape: Sequence[int], value: Any, dtype: DTypeLike, like: Tensor) -> Tensor:
    wanted = _storable(np.dtype(dtype))
    number = elementwise.converted(value, wanted, like.place)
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

    The steps may be run again, or their launches repeated without them. So they close over no
    array, and only call `work.empty` and launch kernels. They neither write nor return the
    operands' arrays. With `fuses`, the first of those may be a chain of element-wise work, which a
    kernel can only read: by a full index or with `load`, beside at most two other arrays.
    """
    recipe = Operation(name, steps, fuses, closure_key(steps))
    nodes = tuple([operand.node for operand in operands])
    place = elementwise.place_of(nodes)
    node = Node(recipe, nodes, tuple(shape), _storable(np.dtype(dtype)), place)
    return Tensor._result(track_small_result(limit_pending(node)))


def warn(message: str) -> None:
    """As NumPy's function of the same name would."""
    global _warnings
    _warnings += 1
    warnings.warn(message, RuntimeWarning, stacklevel=caller_level())


def call_op(
    function: Callable[..., Tensor], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Tensor:
    """If a call adds one operation to one tensor, a like call adds the same with no checks."""
    options = (*args[1:], *kwargs.values())
    if not args or type(x := args[0]) is not Tensor or not _PLAIN.issuperset(map(type, options)):
        return function(*args, **kwargs)
    source = x.storage.node
    form = x.layout, source.shape, source.dtype, source.place
    key = function, *form, *kwargs, *map(type, options), *options
    if template := templates.peek(key):
        view, recipe, shape, dtype, kind, layout = template
        operand = elementwise.view(source, view) if view else source
        node = Node(recipe, (operand,), shape, dtype, source.place)
        result: Tensor = kind.holding(track_small_result(limit_pending(node)))
        return result.viewed_as(layout) if layout else result
    warned, result = _warnings, function(*args, **kwargs)
    node = result.storage.node
    if type(node.recipe) is Operation and len(node.operands) == 1 and warned == _warnings:
        (operand,) = node.operands
        if operand is source or (type(operand.recipe) is View and operand.operands[0] is source):
            view = None if operand is source else operand.recipe
            layout = None if result.node is node else result.layout
            templates.put(key, (view, node.recipe, node.shape, node.dtype, type(result), layout))
    return result


def retune(result: Tensor) -> list[Any]:
    """Runs the steps of the op that is to give this result, and tunes each of their kernels."""
    node = viewed(result.node)
    if not isinstance(node.recipe, Operation) or not node.size:
        return []
    work = Work(node.place.backend, [node])
    work.tuning = True
    node.recipe.steps(work, *(work.here(array_of(operand)) for operand in node.operands))
    return work.tunings
