"""Checks a shader's arguments against their types, and lays them out in its buffers.

No bytes change their meaning on the way. A struct's fields are parameters of their own.
"""

from __future__ import annotations

import copy
import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import LaunchError, Span, suggestion
from playground.compiler.ir import Triple
from playground.compiler.ir.types import Type, dtype_kind, type_of_dtype
from playground.compiler.lowering.signature import field_names
from playground.runtime.arguments import AnyArray, check_array
from playground.runtime.device_array import OnDevice
from playground.runtime.foreign import as_array, is_foreign
from playground.runtime.layout import packed, same_storage
from playground.runtime.shaders.interface import BufferBinding, Interface, Slot
from playground.runtime.shaders.layouts import Constants, TypeLayout, round_up
from playground.runtime.shaders.parser import spelling


def checked_value(slot: Slot, value: object) -> AnyArray:
    """Python's own numbers convert by value. An array must have exactly the declared dtype."""
    name, span = slot.name, slot.span
    array: AnyArray
    if isinstance(value, np.ndarray | OnDevice):
        check_array(value, name, span)
        array, is_view = value if isinstance(value, OnDevice) else np.asarray(value), True
    elif is_foreign(value) and not isinstance(value, list):
        array = as_array(value, name, span)
        is_view = not (slot.written and array.size) or same_storage(array, as_array(value, name))
    else:
        array, is_view = numbers(value, slot.type, name, span), False
    if slot.written and not is_view:
        shape = array.shape or 1
        raise LaunchError(
            f"the shader writes to {name}, but this {type(value).__name__} gives it no memory "
            "to write in",
            span,
            f"Pass a NumPy array, such as {name} = np.zeros({shape}, np.{slot.type.dtype.name}).",
        )
    if (given := type_of_dtype(array.dtype)) is not slot.type:
        hint = f"Convert it: {name} = {name}.astype(np.{slot.type.dtype.name})."
        if given in (Type.F16, Type.F32, Type.I32, Type.U32) and not slot.holds:
            hint += f" Or declare it with {given} in the shader."
        declared = f"holds {slot.holds.dtype.name}" if slot.holds else f"is {_declared(slot)}"
        message = f"{name} has dtype {array.dtype.name}, but in the shader it {declared}"
        raise LaunchError(message, span, hint)
    if not slot.holds:
        _check_shape(slot, array.shape)
    return array


def numbers(value: object, type: Type, name: str, span: Span) -> NDArray[Any]:
    """A number, or nested tuples and lists of them, if the type can hold them all."""
    try:
        given = np.asarray(value)
    except (ValueError, TypeError):
        given = np.array(None)
    if dtype_kind(given.dtype) not in "biuf" and not isinstance(value, int):
        raise LaunchError(
            f"{name} is of type {value.__class__.__name__}, where the shader needs {type}",
            span,
            "A shader takes arrays, numbers, and tuples or lists of numbers.",
        )
    if dtype_kind(given.dtype) == "f" and given.size and not type.is_float:
        hint = f"Write int({name}), or declare it as f32 in the shader."
        raise LaunchError(f"{name} is a float, but in the shader it is {type}", span, hint)
    if type.is_float and given.dtype.kind != "O":
        with np.errstate(over="ignore"):
            converted = given.astype(type.dtype)
        if np.array_equal(np.isinf(converted), np.isinf(given)):
            return converted
    elif not given.size or (type.holds(int(given.min())) and type.holds(int(given.max()))):
        return given.astype(type.dtype)
    limits = "" if type.is_float else f"It holds {type.lowest:,} to {type.highest:,}."
    raise LaunchError(f"{name} does not fit in {type}", span, limits)


def _declared(slot: Slot) -> str:
    return spelling(slot.field.path[-1].type)


def _check_shape(slot: Slot, shape: tuple[int, ...]) -> None:
    """Axes may be split or merged, as long as no row of the array ends inside an element."""
    wanted, size = slot.field.shape, math.prod(shape)
    inner = tuple(length or 1 for length in wanted[1:])
    count = math.prod(inner)
    whole_rows = shape[len(shape) - len(inner) :] == inner or (shape or (1,))[-1] % count == 0
    # An array of vec3 has gaps. A longer row may be meant to fill them, or may not.
    if inner and slot.field.strides[0] != count * slot.type.size:
        whole_rows = shape[len(shape) - len(inner) :] == inner
    fits = whole_rows and (slot.field.open_ended or size == count * ((wanted or (1,))[0] or 1))
    if not fits:
        lengths = ", ".join(str(length or "n") for length in wanted) + "," * (len(wanted) == 1)
        raise LaunchError(
            f"{slot.name} has shape {shape}, but in the shader it is {_declared(slot)}",
            slot.span,
            f"It needs the shape ({lengths}). WGSL's padding is added for you."
            if wanted
            else "It needs one number.",
        )


def element_shape(slot: Slot, shape: tuple[int, ...]) -> tuple[int, ...]:
    """The array's shape without the axes that lie within a vector or matrix."""
    if slot.holds:
        return shape
    inner = tuple(length or 1 for length in slot.field.shape[slot.field.array_axes :])
    outer = len(shape) - len(inner)
    if shape[outer:] == inner:
        return shape[:outer]
    return (*shape[:-1], shape[-1] // math.prod(inner)) if shape else ()


def _members(value: Any) -> Mapping[str, object] | None:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, np.ndarray | np.void) and value.dtype.names:
        return {name: value[name] for name in value.dtype.names}
    names = field_names(type(value))
    return None if names is None else {name: getattr(value, name) for name in names}


def field_values(binding: BufferBinding, value: object) -> dict[str, object]:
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


class Packing:
    """One binding, for arguments of these sizes."""

    def __init__(self, binding: BufferBinding, sizes: Mapping[str, int]) -> None:
        self.binding = binding
        self.slots = [slot for slot in binding.slots if slot.used]
        lengths = {s: _length(s, sizes[s.name]) for s in self.slots if s.field.open_ended}
        self.length = next(iter(lengths.values()), 0)
        for slot, length in lengths.items():
            if length != self.length:
                raise LaunchError(
                    f"{slot.name} has {length:,} elements, but {next(iter(lengths)).name} "
                    f"has {self.length:,}",
                    slot.span,
                    "They are fields of one array of structs, and so need one length.",
                )
        start, stride = _open_end(binding.layout)
        # A binding is never empty, and holds whole words and at least its type's own size.
        self.size = round_up(max(binding.layout.size, start + self.length * stride), 4)
        # So this many elements, which the argument lacks, would count towards arrayLength.
        self.surplus = (self.size - start) // stride - self.length if lengths else 0

    @property
    def plain(self) -> Slot | None:
        """The slot whose array, byte for byte, is the whole binding."""
        slot, *others = self.binding.slots
        field = slot.field
        inner = math.prod(length or 1 for length in field.shape[1:]) * field.type.size
        dense = slot.holds or (field.open_ended and field.strides[0] == inner)
        return slot if dense and not others else None

    def pack(self, arrays: Mapping[str, NDArray[Any]]) -> NDArray[np.uint8]:
        if (plain := self.plain) and arrays[plain.name].nbytes == self.size:
            return packed(arrays[plain.name]).reshape(-1).view(np.uint8)
        data = np.zeros(self.size, np.uint8)
        for slot in self.slots:
            view = self._view(slot, data, arrays[slot.name].size)
            view[...] = arrays[slot.name].reshape(view.shape)
        return data

    def unpack(self, slot: Slot, data: NDArray[np.uint8], shape: tuple[int, ...]) -> NDArray[Any]:
        return packed(self._view(slot, data, math.prod(shape))).reshape(shape)

    def _view(self, slot: Slot, data: NDArray[np.uint8], size: int) -> NDArray[Any]:
        if slot.holds:
            return np.ndarray(size, slot.holds.dtype, data)
        shape = [self.length if length is None else length for length in slot.field.shape]
        return np.ndarray(shape, slot.type.dtype, data, slot.field.offset, slot.field.strides)


class ShaderInstance(NamedTuple):
    """A shader with the values of its overrides and the sizes of its arrays."""

    interface: Interface
    constants: Constants
    size: Triple  # of a workgroup
    packings: Sequence[Packing]


def _length(slot: Slot, size: int) -> int:
    if slot.holds:
        return -(-size * slot.holds.size // slot.field.strides[0])
    return size // math.prod(length or 1 for length in slot.field.shape)


def _open_end(layout: TypeLayout) -> tuple[int, int]:
    """The offset and stride of the array of run-time size, or zeros if there is none."""
    _, offset, last = layout.members[-1] if layout.members else (None, 0, layout)
    return (offset, last.element.stride) if last.element and last.count is None else (0, 0)
