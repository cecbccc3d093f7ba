"""Checks a call's arguments, and sorts them into arrays, scalars and compile-time values."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import LaunchError, Span
from playground.compiler.frontend.captures import array_rank, element_type
from playground.compiler.ir.types import Number, Type, smallest_holding
from playground.compiler.lowering import signature
from playground.compiler.lowering.limits import MAX_CONSTANT_BITS, MAX_UNROLL
from playground.compiler.lowering.scalars import ScalarKind
from playground.runtime import foreign, layout
from playground.runtime.device_array import OnDevice

AnyArray = NDArray[Any] | OnDevice

_COMPTIME_KINDS: dict[type, tuple[type, ...]] = {
    bool: (bool, np.bool_),
    int: (int, np.integer),
    float: (int, float, np.integer, np.floating),
    str: (str,),
}


@dataclass
class Arguments:
    kinds: dict[str, signature.Kind] = field(default_factory=dict)
    arrays: dict[str, AnyArray] = field(default_factory=dict)  # one entry for each storage
    scalars: dict[str, Number] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)  # for each further name, the first
    given: dict[str, object] = field(default_factory=dict)  # items that had to be converted

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: array.shape for name, array in self.arrays.items()}


def classify(definition: signature.KernelDefinition, values: Mapping[str, object]) -> Arguments:
    arguments = Arguments()
    for parameter in definition.parameters:
        name, value = parameter.name, values[parameter.name]
        if parameter.comptime:
            arguments.kinds[name] = _constant_kind(parameter, value)
        else:
            arguments.kinds[name] = kind_of(parameter, name, value, arguments)
    return arguments


def kind_of(
    parameter: signature.Parameter, name: str, value: Any, found: Arguments, depth: int = 0
) -> signature.Kind:
    """It adds the value's arrays and scalars to those that are `found`."""
    if value is None:
        return signature.ConstantKind(None, None)
    if depth and foreign.is_foreign(value):
        found.given[name], value = value, foreign.as_array(value, name, parameter.span)
    value = signature.settled(foreign.as_struct(value))
    value = np.asarray(value) if isinstance(value, np.void) else value
    is_array = isinstance(value, np.ndarray | OnDevice)
    if is_array:
        check_array(value, name, parameter.span)
    if (parts := parts_of(name, value)) is None or len(parts) > MAX_UNROLL or depth == 8:
        if is_array:
            return _array_kind(parameter, name, value, found)
        return _scalar_kind(parameter, name, value, found.scalars)
    kinds = tuple(kind_of(parameter, *part, found, depth + 1) for part in parts.items())
    if is_array or isinstance(value, complex | np.complexfloating):
        dtype = getattr(value, "dtype", np.dtype(complex))
        return signature.FieldsKind(kinds, dtype, len(value.shape) if is_array else None)
    struct = None if signature.field_names(type(value)) is None else type(value)
    return signature.TupleKind(kinds, struct)


def parts_of(name: str, value: Any) -> dict[str, Any] | None:
    """The items of a tuple or a struct, or the fields of a dtype, by what a launch calls them."""
    if isinstance(value, complex | np.complexfloating):
        return {f"{name}.real": value.real, f"{name}.imag": value.imag}
    if isinstance(value, np.ndarray | OnDevice):
        fields = signature.fields_of(value.dtype)
        return {f"{name}.{each}": signature.field_of(value, each) for each in fields} or None
    if (items := signature.items_of(value)) is None:
        return None
    return dict(zip(signature.item_names(name, len(items), type(value)), items, strict=True))


def _constant_kind(parameter: signature.Parameter, value: Any) -> signature.ConstantKind:
    name, wanted = parameter.name, parameter.kind
    if _holds_array(value):
        raise LaunchError(
            f"{name} is marked Comptime, but is given an array",
            parameter.span,
            "Remove the annotation, or pass a tuple of numbers.",
        )
    if wanted and value is not None:
        if not isinstance(value, _COMPTIME_KINDS[wanted]):
            raise LaunchError(
                f"{name} is Comptime[{wanted.__name__}], but is given {type(value).__name__}",
                parameter.span,
            )
        # The front end refuses an int that is too large for a float.
        huge = isinstance(value, int) and value.bit_length() > MAX_CONSTANT_BITS
        value = value if huge else wanted(value)
    return signature.ConstantKind(value, signature.fingerprint(value))


def _holds_array(value: object, depth: int = 0) -> bool:
    if isinstance(value, tuple | list) and depth < 8:
        return any(_holds_array(item, depth + 1) for item in value)
    return isinstance(value, np.ndarray | OnDevice)


def _array_kind(
    parameter: signature.Parameter, name: str, value: AnyArray, found: Arguments
) -> signature.Kind:
    span, earlier = parameter.span, found.arrays
    type, rank = element_type(value.dtype, name, span), array_rank(value.shape, name, span)
    kind = signature.ArrayKind(type, rank, isinstance(value, OnDevice) and value.holds_states)
    for first, other in earlier.items():
        if same_elements(value, other) and is_writable(value) == is_writable(other):
            found.aliases[name] = first
            return signature.AliasKind(first)
    earlier[name] = np.asarray(value) if isinstance(value, np.ndarray) else value
    return kind


def same_elements(a: object, b: object) -> bool:
    """Whether these are one object, or views of the same elements in the same order."""
    return a.is_same(b) if isinstance(a, OnDevice) else layout.same_storage(a, b)


def is_writable(array: AnyArray) -> bool:
    return array.flags.writeable if isinstance(array, np.ndarray) else array.writable


def overlap(a: AnyArray, b: AnyArray) -> bool:
    if isinstance(a, OnDevice):
        return a.overlaps(b)
    return isinstance(b, np.ndarray) and (a is b or layout.may_overlap(a, b))


def check_array(value: AnyArray, name: str, span: Span) -> None:
    if isinstance(value, np.ndarray):
        layout.check_plain(value, name, span)


def _scalar_kind(
    parameter: signature.Parameter, name: str, value: object, scalars: dict[str, Number]
) -> ScalarKind:
    if signature.is_numpy_number(value):
        type = element_type(value.dtype, name, parameter.span)
        scalars[name] = value.item()
        return ScalarKind(type, weak=False)
    if isinstance(value, bool):
        scalars[name] = value
        return ScalarKind(Type.BOOL, weak=False)
    if isinstance(value, float):
        scalars[name] = float(value)
        return ScalarKind(Type.F64, weak=True)
    if isinstance(value, int):
        if smallest_holding(value) is None:
            raise LaunchError(f"{name} does not fit in 64 bits", parameter.span, "Pass a float.")
        scalars[name] = int(value)
        return ScalarKind.of_int(value)
    if isinstance(value, str | np.dtype) or callable(value):
        hint = f"Mark it as {parameter.name}: Comptime, and the kernel is compiled for its value."
    else:
        hint = "Kernels take arrays, lists, numbers, and tuples or structs of them."
    kind = value.__class__.__name__
    raise LaunchError(f"{name} is of type {kind}, which a kernel cannot take", parameter.span, hint)


def check_outputs(
    arrays: Mapping[str, AnyArray], written: Set[str], span_of: Callable[[str], Span]
) -> None:
    for name in written:
        output = arrays[name]
        if not is_writable(output):
            message = f"{name} is read-only, but the kernel writes to it"
            raise LaunchError(message, span_of(name), f"Pass {name}.copy().")
        if isinstance(output, np.ndarray):
            layout.check_distinct_elements(output, name, span_of(name))
        for other, array in arrays.items():
            if other != name and overlap(output, array):
                raise LaunchError(
                    f"{name} and {other} overlap in memory, and the kernel writes to {name}",
                    span_of(name),
                    f"Threads would see each other's writes in no fixed order. Use {other}.copy().",
                )
