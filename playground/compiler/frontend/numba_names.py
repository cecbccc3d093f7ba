"""Recognises Numba's cuda module, types and functions, without importing Numba."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from playground.compiler.diagnostics import Source, Span
from playground.compiler.frontend.definition import Definition
from playground.compiler.language import (
    complex_maths,
    cuda,
    cuda_maths,
    cuda_random,
    cuda_types,
    derived,
    formulas,
    routines,
    shapes,
    special,
    statistics,
    streams,
)

_MODULES = {
    f"{package}.{name}": module
    for package in ("numba", "playground")
    for name, module in (("cuda", cuda), ("cuda.random", cuda_random))
}
_MEMBERS = {"random": cuda_random, "types": cuda_types.TYPES_MODULE, **cuda_types.TYPES}
_LIBRARY = {
    module.__name__
    for module in (
        *(cuda, cuda_maths, cuda_random, formulas, complex_maths, special, streams),
        *(derived, routines, shapes, statistics),
    )
}


class NeedsOverlays(Exception):
    """Restarts the lowering of a kernel that views dynamic shared memory as several types.

    Its argument is the size of the smallest.
    """


def _home(thing: object) -> str:
    name = thing.__name__ if isinstance(thing, ModuleType) else None
    found = name or (getattr(thing, "__module__", "") if callable(thing) else "")
    return found if isinstance(found, str) else ""


def is_library(thing: object) -> bool:
    """Whether it is a module, class or function of ours, which never changes."""
    return _home(thing) in _LIBRARY


def from_cuda(thing: object) -> object | None:
    """Our version of the cuda module or of a member, given Numba's or ours. Else None."""
    home = _home(thing)
    if isinstance(thing, ModuleType):
        return _MODULES.get(home)
    if home in (cuda.__name__, cuda_random.__name__):
        return thing
    name = getattr(thing, "__name__", None) if home.startswith("numba.cuda") else None
    return next((getattr(m, name) for m in (cuda, cuda_random) if name and name in m.__all__), None)


def member(owner: object, name: str) -> object | None:
    """`cuda.random` and the types, which are no attributes of our in-kernel cuda module."""
    return _MEMBERS.get(name) if owner is cuda else None


def dtype_of(thing: object) -> np.dtype[Any] | None:
    """The dtype of one of Numba's scalar types, such as `numba.float32`."""
    if isinstance(thing, cuda_types.NumbaType):
        return None if thing.rank or str(thing) == "none" else thing.dtype
    kind = type(thing)
    scalar = kind.__name__ in ("Integer", "Float", "Boolean", "Complex")
    return np.dtype(str(thing)) if scalar and kind.__module__.startswith("numba.") else None


def from_math(callee: object) -> Any:
    """Our version of a function of `math`, if Numba's has a type or an accuracy of its own."""
    return cuda_maths.FUNCTIONS.get(id(callee))


def python_function(callee: Any) -> FunctionType | None:
    """The Python function in an `@njit` or `@cuda.jit` one."""
    found = getattr(callee, "py_func", None)
    return found if isinstance(found, FunctionType) else None


def declared_types(callee: Any) -> list[str]:
    """The names of the result's and the parameters' types, if one signature fixes them."""
    signatures = getattr(callee, "declared_signatures", None)
    if signatures is None and not getattr(callee, "_can_compile", True):
        signatures = [(each.return_type, *each.args) for each in callee.nopython_signatures]
    return list(map(str, signatures[0])) if signatures and len(signatures) == 1 else []


@dataclass(frozen=True)
class LibrarySource(Source):
    """The source of a library function. Each of its spans is that of the user's call."""

    place: Span = field(kw_only=True)

    def span(self, node: object) -> Span:
        return self.place


def placed_at(definition: Definition, span: Span) -> Definition:
    return replace(definition, source=LibrarySource("", "", place=span))
