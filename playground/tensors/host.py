"""Moves values between NumPy and tensors.

It uploads the arrays that users combine with tensors. It also runs those of NumPy's functions that
have no kernel, on copies of the tensors.
"""

from __future__ import annotations

import functools
import inspect
import operator
from collections import UserList, deque
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from playground.compiler.frontend.captures import element_type
from playground.compiler.ir.types import type_of_dtype
from playground.compiler.lowering.signature import fields_of
from playground.runtime.device_array import DeviceArray
from playground.runtime.foreign import as_array, is_foreign
from playground.runtime.layout import check_plain
from playground.tensors import layout, places
from playground.tensors.elementwise import Operand, Unsupported
from playground.tensors.graph import Node
from playground.tensors.storage import Stored


def any_array(data: ArrayLike) -> NDArray[Any]:
    """The data as an array of real or complex numbers, or of records."""
    if isinstance(data, np.ndarray):
        check_plain(data, "the data", None)
    exports_memory = is_foreign(data) and not isinstance(data, list)
    array = np.asarray(as_array(data, "the data") if exports_memory else data)
    check_dtype(array.dtype, "the data")
    return array


def check_dtype(dtype: np.dtype[Any], label: str) -> None:
    if not (fields := fields_of(dtype)):
        element_type(dtype, label, None)
    for name, each in fields.items():
        check_dtype(each.base, f"{label}'s field {name}")


def host_array(data: ArrayLike) -> NDArray[Any]:
    """The data as an array of real numbers."""
    array = any_array(data)
    element_type(array.dtype, "the data", None)
    return array


def uploaded(array: NDArray[Any], place: places.Place) -> Node:
    return Node.holding(DeviceArray.holding(places.home(place, array.nbytes), array), place)


def place_among(things: Sequence[object]) -> places.Place:
    """The place of the tensors among these things, or else the default one."""
    found = [thing.place for thing in things if isinstance(thing, Stored)]
    return places.common_place(found) if found else places.place_named(None)


def operands(things: Sequence[object]) -> list[Operand]:
    """Arrays are copied to the tensors' device now, so a later change to one has no effect."""
    return [thing.node if isinstance(thing, Stored) else _other(thing, things) for thing in things]


def check_operand(thing: object) -> None:
    plain = type(thing) in (np.ndarray, np.memmap)
    if not (plain or isinstance(thing, int | float | complex | np.generic | list | tuple | range)):
        # A mask, a unit or an index has a meaning that only its own library knows.
        raise Unsupported(f"a tensor does not combine with {type(thing).__name__}")


def _other(thing: object, beside: Sequence[object]) -> Operand:
    if type(thing) is float or type(thing) is int:
        return thing
    check_operand(thing)
    array = np.asarray(thing)
    if type_of_dtype(array.dtype) is None:
        raise Unsupported(f"a tensor cannot hold {array.dtype}")
    number: Any = array[()]
    return uploaded(array, place_among(beside)) if array.ndim else number


_Method = TypeVar("_Method", bound=Callable[..., Any])


class _HostCopy:
    """A tensor's elements with the tensor's own strides.

    NumPy then takes a view of it exactly where it would of the tensor, and the view's strides and
    address say which of the storage's elements it has.
    """

    def __init__(self, tensor: Stored) -> None:
        self.tensor, self.array, view = tensor, tensor.numpy(), tensor.layout
        if view.strides != layout.c_order(view.shape).strides:
            reaches = [(n - 1) * step for n, step in zip(view.shape, view.strides, strict=True)]
            room = np.empty(1 + sum(map(abs, reaches)), tensor.dtype)
            spread = view._replace(first=-sum(min(reach, 0) for reach in reaches)).view_of(room)
            spread[...] = self.array
            self.array = spread
        if not tensor.writable:
            self.array.flags.writeable = False
        self._before = self.array.tobytes() if tensor.writable else None

    def write_back(self) -> None:
        if self._before is not None and self.array.tobytes() != self._before:
            cast(Any, self.tensor)[...] = self.array

    def as_tensor_view(self, view: NDArray[Any]) -> Any:
        """The same view of the tensor. If there is none, the array is made read-only."""
        if view is self.array:
            return self.tensor
        address, read_only = view.__array_interface__["data"]
        steps = address - self.array.__array_interface__["data"][0], *view.strides
        aligned = not any(step % view.itemsize for step in steps)
        if type(view) is not np.ndarray or view.dtype != self.array.dtype or not aligned:
            view.flags.writeable = False
            return view
        first, *strides = (step // view.itemsize for step in steps)
        made = self.tensor.viewed_as(
            layout.layout(view.shape, strides, self.tensor.layout.first + first)
        )
        made.read_only |= read_only
        return made


def on_host(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """The result is NumPy's own, except that a view of a tensor's copy is a view of the tensor.

    What the function writes into a copy reaches its tensor.
    """
    copies: dict[int, _HostCopy] = {}

    def fetched(value: Any) -> Any:
        if isinstance(value, tuple | list | deque | UserList):
            items = list(map(fetched, value))
            if not all(map(operator.is_, items, value)):
                return tuple(items) if isinstance(value, tuple) else items
        if not isinstance(value, Stored):
            return value
        if value.is_scalar and not any(value is output for output in outputs):
            return np.asarray(value.as_number())  # a number has no views
        if id(value) not in copies:
            copies[id(value)] = _HostCopy(value)
        return copies[id(value)].array

    def returned(value: Any) -> Any:
        if type(value) in (tuple, list):
            return type(value)(map(returned, value))
        for copy in copies.values() if isinstance(value, np.ndarray) else ():
            is_output = value is copy.array and any(copy.tensor is output for output in outputs)
            if is_output or np.may_share_memory(value, copy.array):
                return copy.as_tensor_view(value)
        return value

    out = kwargs.get("out")
    outputs = out if isinstance(out, tuple) else (out,)
    result = function(*fetched(args), **{name: fetched(value) for name, value in kwargs.items()})
    for copy in copies.values():
        copy.write_back()
    return returned(result)


def attribute(tensor: Stored, name: str) -> Any:
    """An attribute of a read-only NumPy copy of the tensor."""
    array = tensor.numpy()
    array.flags.writeable = False
    return getattr(array[()] if tensor.is_scalar else array, name)


def or_on_host(method: _Method) -> _Method:
    """Leaves to NumPy's method of that name the calls that this one cannot take."""

    @functools.wraps(method)
    def call(*args: Any, **kwargs: Any) -> Any:
        if parameters_filled(method, len(args), tuple(kwargs)):
            try:
                return method(*args, **kwargs)
            except Unsupported:
                pass
        return on_host(getattr(np.ndarray, method.__name__), *args, **kwargs)

    return cast(_Method, call)


@functools.cache
def parameters_filled(function: Any, count: int, keywords: tuple[str, ...]) -> tuple[str, ...]:
    """The parameters that such a call fills, in its order; none if the call does not fit."""
    signature = inspect.signature(function)
    try:
        signature.bind(*range(count), **dict.fromkeys(keywords))
    except TypeError:
        return ()
    return (*list(signature.parameters)[:count], *keywords)
