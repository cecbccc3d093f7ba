"""Copies of arguments, and their descriptions for the views."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Callable, Mapping
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from playground.comparison.report import Control
from playground.diagnostics import LaunchError
from playground.runtime.tensor import Tensor

_MAX_NESTING = 8  # also ends a list that holds itself


def is_array(value: object) -> TypeGuard[NDArray[Any] | Tensor]:
    return isinstance(value, np.ndarray | Tensor)


def host_copy(value: object) -> NDArray[Any]:
    """A C-ordered array in the machine's byte order that shares no memory with `value`."""
    if isinstance(value, Tensor):
        return value.numpy()
    array = np.asarray(value)
    return array.astype(array.dtype.newbyteorder("="), order="C")


def python_copy(value: NDArray[Any] | Tensor) -> NDArray[Any]:
    """A host copy for the user's own Python, to which a mask or a subclass has a meaning."""
    return (
        host_copy(value) if type(value) is np.ndarray or isinstance(value, Tensor) else value.copy()
    )


def map_arrays(
    function: Callable[[NDArray[Any] | Tensor], object], value: Any, depth: int = 0
) -> object:
    """`value` with `function` applied to each array in it, through tuples, lists and dicts."""
    if is_array(value):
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
    return value


def summary(value: object) -> str:
    if is_array(value):
        kind = " tensor" if isinstance(value, Tensor) else ""
        return f"{np.dtype(value.dtype).name} {value.shape}{kind}"
    if callable(value) and hasattr(value, "__name__"):
        return str(value.__name__)
    return reprlib.repr(value)


def control(name: str, value: object, comptime: bool) -> Control | None:
    plain = value.item() if isinstance(value, np.generic) else value
    if isinstance(plain, float) and not math.isfinite(plain):
        return None
    if isinstance(plain, bool | int | float) or (comptime and isinstance(plain, str)):
        return Control(name, plain, comptime)
    return None


def changed(values: Mapping[str, object], changes: Mapping[str, Any]) -> dict[str, object]:
    """Each new value takes its original's type, since a browser cannot tell 2.0 from 2."""
    result = dict(values)
    for name in changes.keys() & values.keys():
        original, new = values[name], changes[name]
        if isinstance(original, np.generic) or (type(original) is float and type(new) is int):
            kind: Any = type(original)
            try:
                new = kind(new)
            except (OverflowError, TypeError, ValueError):
                raise LaunchError(
                    f"{name} is a {kind.__name__}, which cannot hold {summary(new)}"
                ) from None
        result[name] = new
    return result
