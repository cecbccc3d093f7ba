"""Between a struct's value, as a user gives it, and the parameters that its fields are."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from playground.compiler.diagnostics import LaunchError, suggestion
from playground.compiler.frontend.values import field_names
from playground.runtime.layout import same_storage
from playground.runtime.shaders.interface import Binding, Interface


def _members(value: Any) -> Mapping[str, object] | None:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, np.ndarray | np.void) and value.dtype.names:
        return {name: value[name] for name in value.dtype.names}
    names = field_names(type(value))
    return None if names is None else {name: getattr(value, name) for name in names}


def field_values(binding: Binding, value: object) -> dict[str, object]:
    """The fields that the value has. A struct with one field also takes that field's value."""
    if _members(value) is None and len(binding.given) == 1:
        return {binding.given[0].name: value}
    found = {}
    for slot in binding.given:
        part, names = value, slot.field.names
        for depth, name in enumerate(names[1:], 1):
            owner = ".".join(names[:depth])
            if (members := _members(part)) is None:
                raise LaunchError(
                    f"{owner} is a struct in the shader, but is given {type(part).__name__}",
                    slot.field.path[depth - 1].name.span,
                    "Give a dict, NamedTuple, dataclass or structured array with its fields.",
                )
            if name not in members:
                if not slot.used:
                    break
                known = list(map(str, members))
                hint = suggestion(name, known) or f"It has {', '.join(known) or 'none'}."
                raise LaunchError(f"the value of {owner} has no field {name}", slot.span, hint)
            part = members[name]
        else:
            found[slot.name] = part
    return found


def with_structs(interface: Interface, values: Mapping[str, object]) -> dict[str, object]:
    """The values, with each struct's fields as they now are: a control may have changed one."""
    result = dict(values)
    for binding in interface.bindings:
        for slot in binding.given if binding.is_struct and binding.name in values else ():
            if slot.name in values and slot.name != binding.name:
                path = slot.field.names[1:]
                result[binding.name] = _replaced(result[binding.name], path, values[slot.name])
    return result


def _replaced(value: Any, path: Sequence[str], new: object) -> object:
    if not path or (members := _members(value)) is None:
        return new
    if (name := path[0]) not in members:
        return value
    part = _replaced(members[name], path[1:], new)
    if isinstance(value, Mapping):
        return {**value, name: part}
    if isinstance(value, tuple):
        return value._replace(**{name: part})  # type: ignore[attr-defined]
    if dataclasses.is_dataclass(value):
        changed = copy.copy(value)
        object.__setattr__(changed, name, part)  # it may be frozen
        return changed
    if not same_storage(part, members[name]):
        value = value.copy()
        value[name] = part
    return value
