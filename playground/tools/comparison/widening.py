"""Gives a reference its inputs in float64, and finds out whether it then stays in float64."""

from __future__ import annotations

import copy
from collections.abc import Collection, Iterable, Iterator
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from playground.compiler.frontend.values import field_names
from playground.tools.comparison.call_context import values_read
from playground.tools.comparison.copies import array_view, host_copy, is_array, is_array_object

# Code that mentions one of these may round to a narrower float, or depend on its inputs' width.
_NARROWING = {
    *("float32", "float16", "bfloat16", "single", "half", "f32", "f16", "f4", "f2", "complex64"),
    *("finfo", "nextafter", "spacing", "view", "ops", "tensor"),
}
_MAX_NESTING = 8


def widened(value: Any, depth: int = 0) -> object:
    """The same kind of object with float64 for each narrower float. It may share their memory."""
    if isinstance(value, np.floating):
        return np.float64(value)
    if is_array_object(value):
        if (view := array_view(value)) is None or np.dtype(view.dtype).kind != "f":
            return value
        if is_array(value) and not isinstance(value, np.ndarray):
            value = host_copy(value)
        return value.double() if hasattr(value, "double") else value.astype(np.float64)
    if depth == _MAX_NESTING:
        return value
    if type(value) is dict:
        return {key: widened(item, depth + 1) for key, item in value.items()}
    if isinstance(value, tuple) or type(value) is list:
        return getattr(value, "_make", type(value))([widened(item, depth + 1) for item in value])
    if names := field_names(type(value)):
        value = copy.copy(value)
        for name in names:
            object.__setattr__(value, name, widened(getattr(value, name), depth + 1))
    return value


def stays_wide(code: object, constants: Iterable[object], arguments: Collection[object]) -> bool:
    """Whether all the floats in the reference come from the kernel's own `arguments`.

    Any other array may have been computed in float32. In doubt the answer is no, which only makes
    the verdict less strict.
    """
    if not isinstance(code, CodeType | FunctionType):
        return False
    others = [code, *(c for c in constants if not any(_same(c, own) for own in arguments))]
    return all(_is_exact(part) for value in others for part in (value, *values_read(value)))


def _same(a: object, b: object) -> bool:
    if a is b or (view := array_view(a)) is None or (other := array_view(b)) is None:
        return a is b
    return view.shape == other.shape and host_copy(view).tobytes() == host_copy(other).tobytes()


def _is_exact(value: object, depth: int = 0) -> bool:
    match value:
        case CodeType():
            return _NARROWING.isdisjoint(_words(value))
        case FunctionType():
            defaults = (*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values())
            return _is_exact(value.__code__) and _is_exact(defaults, depth + 1)
        case float():  # many digits that fit a float32 came from one
            with np.errstate(all="ignore"):
                return float(np.float32(value)) != value or len(repr(float(value))) < 12
        case tuple() | list():
            return depth < _MAX_NESTING and all(_is_exact(item, depth + 1) for item in value)
        case np.ndarray() | np.generic() | np.dtype():
            return np.dtype(getattr(value, "dtype", value)).kind in "biu"
        case type():
            return value not in (np.float32, np.float16)
    plain = int | str | range | slice | ModuleType | BuiltinFunctionType | np.ufunc | None
    return isinstance(value, plain) or type(value).__module__ == "numpy"


def _words(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _words(constant)
        elif isinstance(constant, str):
            yield constant.lstrip("<=")
