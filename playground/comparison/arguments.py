"""Copies of arguments, and their descriptions for the views."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Mapping
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from playground.comparison.report import Control
from playground.diagnostics import LaunchError
from playground.runtime.tensor import Tensor


def is_array(value: object) -> TypeGuard[NDArray[Any] | Tensor]:
    return isinstance(value, np.ndarray | Tensor)


def host_copy(value: object) -> NDArray[Any]:
    """A C-ordered array in the machine's byte order that shares no memory with `value`."""
    if isinstance(value, Tensor):
        return value.numpy()
    array = np.asarray(value)
    return array.astype(array.dtype.newbyteorder("="), order="C")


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
