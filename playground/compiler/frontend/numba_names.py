"""Recognises Numba's things by what they are: its cuda module, its types and its functions."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from playground.compiler.diagnostics import Source, Span
from playground.compiler.frontend.definition import Definition
from playground.compiler.language import cuda, cuda_maths, cuda_random, formulas

_MODULES = {
    f"{package}.{name}": module
    for package in ("numba", "playground")
    for name, module in (("cuda", cuda), ("cuda.random", cuda_random))
}
_LIBRARY = {module.__name__ for module in (cuda, cuda_maths, cuda_random, formulas)}


class NeedsOverlays(Exception):
    """A kernel has turned out to view dynamic shared memory as several types, and is lowered again.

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
    """Our own form of the cuda module or one of its members, whoever's it is. Else None."""
    home = _home(thing)
    if isinstance(thing, ModuleType):
        return _MODULES.get(home)
    if home in (cuda.__name__, cuda_random.__name__):
        return thing
    name = getattr(thing, "__name__", None) if home.startswith("numba.cuda") else None
    return next((getattr(m, name) for m in (cuda, cuda_random) if name and name in m.__all__), None)


def member(owner: object, name: str) -> object | None:
    """Submodules, which the vocabulary's own module does not hold."""
    return cuda_random if owner is cuda and name == "random" else None


def dtype_of(thing: object) -> np.dtype[Any] | None:
    """That of a scalar type such as `numba.float32`."""
    kind = type(thing)
    scalar = kind.__name__ in ("Integer", "Float", "Boolean", "Complex")
    return np.dtype(str(thing)) if scalar and kind.__module__.startswith("numba.") else None


def python_function(callee: Any, *, with_maths: bool = False) -> FunctionType | None:
    """The text behind an `@njit` or `@cuda.jit` function, or ours for one of `math`'s."""
    ours = cuda_maths.FUNCTIONS.get(id(callee)) if with_maths else None
    found = ours or getattr(callee, "py_func", None)
    return found if isinstance(found, FunctionType) else None


def declared_types(callee: Any) -> list[str]:
    """The names of the result's and the parameters' types, if one signature fixes them."""
    signatures = getattr(callee, "_declared", None)
    if signatures is None and not getattr(callee, "_can_compile", True):
        signatures = [(each.return_type, *each.args) for each in callee.nopython_signatures]
    return list(map(str, signatures[0])) if signatures and len(signatures) == 1 else []


@dataclass(frozen=True)
class CallSite(Source):
    """The text of a library function, all of which stands at the user's call."""

    place: Span = field(kw_only=True)

    def span(self, node: object) -> Span:
        return self.place


def placed_at(definition: Definition, span: Span) -> Definition:
    return replace(definition, source=CallSite("", "", place=span))
