"""Checks a value against its type in the shader. No bytes change their meaning on the way."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import LaunchError, Span
from playground.compiler.ir.types import Type, type_of_dtype
from playground.runtime.arguments import AnyArray, check_array
from playground.runtime.device_array import OnDevice
from playground.runtime.foreign import as_array, is_foreign
from playground.runtime.layout import same_storage
from playground.runtime.shaders.interface import Slot
from playground.runtime.shaders.tokens import spelling


def checked_value(slot: Slot, value: object) -> AnyArray:
    """Python's own numbers convert by value. An array must have the very dtype."""
    name, span = slot.name, slot.span
    array: AnyArray
    if isinstance(value, np.ndarray | OnDevice):
        check_array(value, name, span)
        array, lends = value if isinstance(value, OnDevice) else np.asarray(value), True
    elif is_foreign(value) and not isinstance(value, list):
        array = as_array(value, name, span)
        lends = not (slot.written and array.size) or same_storage(array, as_array(value, name))
    else:
        array, lends = numbers(value, slot.type, name, span), False
    if slot.written and not lends:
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
    if given.dtype.kind not in "biuf" and not isinstance(value, int):
        raise LaunchError(
            f"{name} is of type {value.__class__.__name__}, where the shader needs {type}",
            span,
            "A shader takes arrays, numbers, and tuples or lists of numbers.",
        )
    if given.dtype.kind == "f" and given.size and not type.is_float:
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
