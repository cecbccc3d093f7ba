"""Describes arguments for the views, and takes their controls' changes."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import LaunchError
from playground.compiler.frontend.values import field_names
from playground.tensors.tensor import Tensor
from playground.tools.comparison.copies import is_array
from playground.tools.comparison.report import Control

_MOST_FIELDS = 8
_DEEPEST_STRUCT = 3


def summary(value: object, depth: int = 0) -> str:
    if is_array(value):
        kind = " tensor" if isinstance(value, Tensor) else ""
        return f"{np.dtype(value.dtype).name} {value.shape}{kind}"
    if (names := field_names(type(value))) and depth < _DEEPEST_STRUCT:
        shown = [f"{n}={summary(getattr(value, n, None), depth + 1)}" for n in names[:_MOST_FIELDS]]
        return f"{type(value).__name__}({', '.join(shown + ['...'] * (len(names) > len(shown)))})"
    if callable(value) and hasattr(value, "__name__"):
        return str(value.__name__)
    return reprlib.repr(value)


def array_summary(value: object, array: NDArray[Any]) -> str:
    """`array` is what the kernel sees of the value, as in "float32 (8,) torch.Tensor"."""
    if is_array(value):
        return summary(value)
    kind = type(value)
    library = kind.__module__.partition(".")[0]
    prefix = "" if library in ("builtins", "__main__") else f"{library}."
    return f"{summary(array)} {prefix}{kind.__name__}"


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
