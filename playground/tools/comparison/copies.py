"""Copies of arguments: plain arrays for the back ends, and ones of the same class for Python."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import LaunchError
from playground.compiler.ir.types import dtype_kind
from playground.compiler.lowering.signature import items_of
from playground.runtime.arguments import same_elements
from playground.runtime.foreign import as_array, as_struct, detached, is_foreign
from playground.runtime.layout import same_storage
from playground.tensors.tensor import Tensor
from playground.tools import leaves

_MAX_NESTING = 8  # also ends a list that holds itself


def is_array(value: object) -> TypeGuard[NDArray[Any] | Tensor]:
    return isinstance(value, np.ndarray | Tensor)


def is_array_object(value: object) -> bool:
    """Whether it is an array of any library. A list is one only as a kernel's argument."""
    return is_array(value) or (is_foreign(value) and not isinstance(value, list))


def array_view(value: object) -> NDArray[Any] | Tensor | None:
    """An array itself, or the numbers in another library's array if NumPy can see them."""
    if is_array(value):
        return value
    if is_array_object(value):
        with contextlib.suppress(LaunchError):
            array = as_array(value, "the array")
            return array if dtype_kind(array.dtype) in "biufc" else None
    return None


def holds_numbers(array: NDArray[Any]) -> bool:
    return all(dtype_kind(leaf.dtype) in "biuf" for leaf in leaves.fields("", array).values())


def same_array(a: object, b: object) -> bool:
    """Whether these are one object, or the same elements of any libraries' arrays."""
    return a is b or ((view := array_view(a)) is not None and same_elements(view, array_view(b)))


def holds_any_of(value: object, array: object) -> bool:
    """Whether the value, or an array nested in it, may share elements with this array."""
    found, view = list[object](), array_view(array)
    map_arrays(found.append, value)
    for each in found:
        other = array_view(each)
        if isinstance(view, np.ndarray) and isinstance(other, np.ndarray):
            if np.may_share_memory(view, other):
                return True
        elif isinstance(view, Tensor) and view.overlaps(other):
            return True
    return value is array or any(each is array for each in found)


def host_copy(value: object) -> NDArray[Any]:
    """A C-ordered array in the machine's byte order that shares no memory with `value`."""
    if isinstance(value, Tensor):
        return value.numpy()
    array = np.asarray(as_array(value, "the result") if is_array_object(value) else value)
    return array.astype(array.dtype.newbyteorder("="), order="C")


def python_copy(value: Any) -> Any:
    """A host copy for the user's own Python. It keeps a mask, a class or a pandas index."""
    if type(value) is np.ndarray or isinstance(value, Tensor):
        return host_copy(value)
    if isinstance(value, np.ndarray):
        return value.copy()
    if (plain := detached(value)) is not value:  # `deepcopy` refuses one that autograd has made
        return plain.clone().requires_grad_()
    try:
        return copy.deepcopy(value)
    except Exception:  # each library refuses in its own way
        view = array_view(value)
        # A plain copy loses the class, so take one only if the object's memory could be written.
        is_shared = is_array(view) and same_storage(view, array_view(value))
        return host_copy(view) if is_shared else value


def filled_like(model: Any, data: NDArray[Any]) -> Any:
    """A copy of the data, in an object like the model if its class can be filled."""
    if type(model) is np.ndarray or isinstance(model, Tensor):
        return host_copy(data)
    if isinstance(model, list):
        return data.tolist()
    copied = python_copy(model)
    if copied is not model:
        with contextlib.suppress(ValueError):  # the view is read-only
            np.asarray(array_view(detached(copied)))[...] = data
        if not _holds(copied, data):
            with contextlib.suppress(Exception):  # pandas gives no writable view, but takes this
                copied[:] = data
    return copied if _holds(copied, data) else host_copy(data)


def _holds(value: object, data: NDArray[Any]) -> bool:
    return host_copy(value).tobytes() == host_copy(data).tobytes()


def map_arrays(function: Callable[[Any], object], value: Any, depth: int = 0) -> object:
    """A copy of nested tuples, lists, dicts and structs, with `function` applied to each array."""
    if is_array_object(value):
        return function(value)
    kind = type(value)
    if depth < _MAX_NESTING:
        if kind is dict:
            return {key: map_arrays(function, item, depth + 1) for key, item in value.items()}
        named = isinstance(value, tuple) and hasattr(value, "_make")
        if kind is list and set(map(type, value)) <= {bool, int, float}:
            return list(value)  # a long list of numbers is not worth a call for each
        if named or kind in (tuple, list):
            items = [map_arrays(function, item, depth + 1) for item in value]
            return kind._make(items) if named else kind(items)
        if isinstance(value, list) or (items_of(value) and _only_numbers(value, depth)):
            return python_copy(value)
        if (parts := items_of(as_struct(value))) and leaves.arrays_in("", value):
            return leaves.with_items(value, [map_arrays(function, p, depth + 1) for p in parts])
    return value


def _only_numbers(value: object, depth: int) -> bool:
    if (items := items_of(value)) is None:
        return isinstance(value, int | float | complex | np.number | np.bool_)
    return depth < _MAX_NESTING and all(_only_numbers(item, depth + 1) for item in items)
