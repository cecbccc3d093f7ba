"""Between a whole argument and the plain arrays, its *leaves*, that a launch has for it.

A tuple or a struct holds arrays, such as `t[0]` and `m.data`. An array of a complex or a structured
dtype has fields, such as `z.real` and `p.pos`. The tools run and judge leaves; users see wholes.
"""

from __future__ import annotations

import copy
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import LaunchError, suggestion
from playground.compiler.lowering.signature import field_names, parameter_of
from playground.runtime.arguments import parts_of
from playground.runtime.device_array import OnDevice
from playground.runtime.foreign import as_array, as_struct, is_foreign

_DEEPEST = 8
_OTHER_PART = {"real": "imag", "imag": "real"}


def is_within(leaf: str, name: str) -> bool:
    return leaf == name or leaf.startswith((f"{name}.", f"{name}["))


def within(names: Iterable[str], leaves: Iterable[str]) -> list[str]:
    """The leaves that are, or are part of, any of these."""
    names = list(names)
    return [leaf for leaf in leaves if any(is_within(leaf, name) for name in names)]


def parameters_of(leaves: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(map(parameter_of, leaves)))


def children(name: str, leaves: Iterable[str]) -> list[str]:
    """The items or fields of `name` that lead to these leaves."""
    step = re.compile(rf"{re.escape(name)}[.\[][^.\[]+")
    return list(dict.fromkeys(found[0] for leaf in leaves if (found := step.match(leaf))))


def take_names(option: str, keywords: dict[str, Any], parameters: Iterable[str]) -> tuple[str, ...]:
    """Removes an option that lists arrays from the keywords, unless it is a parameter's name."""
    return () if option in parameters else listed_names(option, keywords.pop(option, ()))


def listed_names(option: str, given: object) -> tuple[str, ...]:
    if isinstance(given, str):
        return tuple(given.replace(",", " ").split())
    if isinstance(given, list | tuple | set) and all(isinstance(name, str) for name in given):
        return tuple(given)
    raise LaunchError(
        f"{option} takes a name or a list of names, not a value of type {type(given).__name__}",
        hint=f"For example: {option}='y'.",
    )


def check_names(option: str, names: Iterable[str], leaves: Sequence[str]) -> None:
    known = parameters_of(leaves)
    for name in names:
        if not within([name], leaves):
            hint = suggestion(name, known) or f"The arrays are {', '.join(known) or 'none'}."
            raise LaunchError(f"{option} names {name}, which is no array", hint=hint)


def other_part(name: str, arrays: Mapping[str, NDArray[Any]]) -> str | None:
    """`z.imag` for `z.real` and the reverse, if both are among the arrays."""
    whole, _, part = name.rpartition(".")
    other = f"{whole}.{_OTHER_PART.get(part)}"
    return other if other in arrays and arrays[other].shape == arrays[name].shape else None


def _items(name: str, value: object) -> dict[str, Any]:
    is_number = isinstance(value, complex | np.generic)
    return {} if is_number else parts_of(name, as_struct(value)) or {}


def arrays_in(name: str, value: object, depth: int = 0) -> dict[str, Any]:
    """The value if it is an array of any library, else those in it if it is a tuple or struct."""
    if isinstance(value, np.ndarray | OnDevice) or is_foreign(value):
        return {name: value}
    items = _items(name, value).items() if depth < _DEEPEST else ()
    return {key: array for item in items for key, array in arrays_in(*item, depth + 1).items()}


def fields(name: str, array: Any) -> dict[str, Any]:
    """Views of the leaves of one array. A plain array is its own leaf."""
    if (parts := parts_of(name, array)) is None:
        return {name: array}
    return {key: leaf for part in parts.items() for key, leaf in fields(*part).items()}


def with_items(value: Any, items: Sequence[object]) -> object:
    """A tuple or a struct of the same class, with these items."""
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(items)
    made = copy.copy(value)
    for name, item in zip(field_names(type(as_struct(value))) or (), items, strict=True):
        if item is not getattr(value, name, None) and (
            as_struct(value) is value or name != "shape"
        ):
            object.__setattr__(made, name, item)
    return made


def with_leaves(name: str, value: Any, arrays: Mapping[str, Any]) -> Any:
    """The value with these arrays in the places that they name. The value itself is unchanged."""
    if name in arrays or not within([name], arrays):
        return arrays.get(name, value)
    if isinstance(value, np.ndarray | np.void | OnDevice) or is_foreign(value):
        whole = np.array(as_array(value, name), order="C", subok=True)
        for key, leaf in fields(name, whole).items():
            if key in arrays:
                leaf[...] = arrays[key]
        return whole
    return with_items(value, [with_leaves(*item, arrays) for item in _items(name, value).items()])


def joined(arrays: Mapping[str, NDArray[Any]], wholes: Mapping[str, object]) -> dict[str, Any]:
    """The leaves by parameter. `wholes` has each parameter that is no leaf, as it was before."""
    return {name: with_leaves(name, wholes.get(name), arrays) for name in parameters_of(arrays)}
