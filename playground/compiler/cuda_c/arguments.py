"""Fits a launch's arguments to a kernel's C parameters."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from playground.compiler.cuda_c import types
from playground.compiler.cuda_c.arrays import ArrayStorage, RecordArray
from playground.compiler.cuda_c.storage import Address, Pointer, Scalar, Storage, Term, Value
from playground.compiler.cuda_c.types import Arithmetic, CType
from playground.compiler.diagnostics import LaunchError, Span
from playground.compiler.ir import Type, build, nodes as ir
from playground.compiler.lowering.builder import Builder
from playground.compiler.lowering.scalars import Formula, ScalarKind
from playground.compiler.lowering.signature import (
    AliasKind,
    ArrayKind,
    ConstantKind,
    FieldsKind,
    Kind,
    TupleKind,
    arrays_among,
    fields_of,
    items_of_kind,
)


class Offset(NamedTuple):
    """A pointer into an array of any dtype, at a multiple of its elements' size."""

    array: Any
    bytes: int


def dtype_for(pointee: CType) -> np.dtype[Any]:
    """That of an array for a pointer to this. A struct of one kind of number is a row of them."""
    numbers = types.number_types(pointee)
    if len(numbers) == 1:
        return numbers[0].dtype
    if not isinstance(pointee, types.Struct):
        return np.dtype(np.uint8)
    fields = []
    for field in types.members(pointee):
        dtype = dtype_for(types.dimensions(field.type)[1])
        count = field.type.size // dtype.itemsize
        fields.append((field.name, dtype, (count,) * (count > 1)))
    return np.dtype(fields, align=True)


class Arguments:
    def __init__(self, kinds: Mapping[str, Kind]) -> None:
        self.arrays = {
            name: ir.Array(name, kind.type, ir.Space.GLOBAL, kind.rank)
            for name, kind in arrays_among(kinds)
        }
        self._storages: dict[str, Storage] = {
            name: ArrayStorage(
                array
                if array.rank == 1
                else ir.Array(name, array.type, array.space, 1, whole=array)
            )
            for name, array in self.arrays.items()
        }

    def value(self, out: Builder, name: str, type: CType, kind: Kind, span: Span) -> Value:
        if not isinstance(type, types.Struct):
            return self._scalar(out, name, type, kind, span)
        given, wanted = [*_leaves(name, kind)], [leaf for _, _, leaf in types.leaves(type)]
        if len(given) != len(wanted):
            fields = ", ".join(field.name for field in type.record.fields)
            hint = f"Give it a tuple, a NamedTuple or a dataclass with ({fields})."
            raise LaunchError(
                f"{name} is a {type} of {len(wanted)} values, but gets {len(given)}", span, hint
            )
        _check_order(name, type, kind, span)
        pairs = zip(given, wanted, strict=True)
        return tuple(self._scalar(out, label, leaf, item, span) for (label, item), leaf in pairs)

    def _scalar(self, out: Builder, name: str, type: CType, kind: Kind, span: Span) -> Scalar:
        if isinstance(type, types.Pointer):
            return self.pointer(name, type.to, kind, span)
        assert isinstance(type, Arithmetic)
        if isinstance(kind, ArrayKind) and not kind.rank:  # a field of a structured scalar
            return build.cast(out.load(self.arrays[name], [], span), type.ir)
        if not isinstance(kind, ScalarKind):
            hint = f"For an array, declare it as {type}* {name}."
            raise LaunchError(f"{name} is declared {type}, but is not given a number", span, hint)
        if kind.type.is_float and not type.ir.is_float:
            raise LaunchError(
                f"{name} is declared {type}, but is given a float", span, f"Pass int({name})."
            )
        given = Type.I32 if kind.weak and not kind.wide else kind.type
        if type.ir.is_integer and not type.ir.includes(given):
            words = (
                f"the value of {name} does not fit in its type, {type}",
                "Declare a type that holds it.",
            )
            out.require_fit(Formula(name, lambda scalars: scalars[name]), type.ir, words, span)
        return ir.Parameter(name, type.ir, span=span)

    def pointer(self, name: str, pointee: CType, kind: Kind, span: Span) -> Pointer:
        if isinstance(kind, ConstantKind) and kind.value is None:
            return Pointer.to(None)
        if isinstance(kind, TupleKind) and kind.struct is Offset:
            (label, array), (offset, _) = items_of_kind(name, kind)
            storage = self._storages[array.of if isinstance(array, AliasKind) else label]
            assert isinstance(storage, ArrayStorage)
            size, start = storage.array.type.size, ir.Parameter(offset, Type.I64, span=span)
            return Pointer(
                (Address(storage, (Term(build.apply("floor_divide", start, size), size),)),)
            )
        storage = self._storage(name, pointee, kind, span)
        stride = pointee.size or (
            storage.array.type.size if isinstance(storage, ArrayStorage) else 1
        )
        return Pointer((Address(storage, (Term(build.const(0, Type.I64, span), stride),)),))

    def _storage(self, name: str, pointee: CType, kind: Kind, span: Span) -> Storage:
        element = types.plain(types.dimensions(pointee)[1])
        if any(isinstance(part, types.Pointer) for part in types.parts(element)):
            hint = "Put the data in one array, and pass where each row starts in another."
            raise LaunchError(
                f"{name} leads to pointers, which are not supported in arrays", span, hint
            )
        if (
            isinstance(kind, FieldsKind)
            and kind.rank is not None
            and isinstance(element, types.Struct)
        ):
            return self._records(name, element, kind, span)
        if (
            not isinstance(kind, ArrayKind | AliasKind | FieldsKind)
            or getattr(kind, "rank", 0) is None
        ):
            raise LaunchError(
                f"{name} is a pointer, but is not given an array", span, "For a number, drop the *."
            )
        given = kind.dtype if isinstance(kind, FieldsKind) else None
        key = kind.of if isinstance(kind, AliasKind) else name
        given, wanted = given or self.arrays[key].type.dtype, dtype_for(element)
        is_bytes = wanted == np.int8 and given == np.uint8  # a char's sign depends on the machine
        if given != wanted and not is_bytes and (element != types.VOID or key not in self.arrays):
            spelt = (
                f"np.dtype({[each for each in wanted.descr if each[0]]})"
                if wanted.names
                else f"np.{wanted}"
            )
            hint = f"Convert it with {name}.astype({spelt})"
            hint += (
                f", or declare it {Arithmetic(self.arrays[key].type)}*."
                if key in self.arrays and not wanted.names
                else "."
            )
            raise LaunchError(f"{name} is a {element}*, but its array holds {given}", span, hint)
        return self._storages[key]

    def _records(self, name: str, type: types.Struct, kind: FieldsKind, span: Span) -> Storage:
        own, dtypes = types.members(type), fields_of(kind.dtype)
        items = dict(zip(dtypes, items_of_kind(name, kind), strict=True))
        by_name = {field.name for field in own} == dtypes.keys()
        if len(own) != len(dtypes):
            names = ", ".join(field.name for field in own)
            raise LaunchError(f"{name} has {len(dtypes)} fields, but {type} has {names}", span)
        fields = {}
        for field, key in zip(own, [f.name for f in own] if by_name else dtypes, strict=True):
            label, item = items[key]
            fields[field] = self._storage(label, field.type, item, span)
            inner = dtype_for(types.dimensions(field.type)[1])
            if (
                not inner.names
                and not isinstance(item, FieldsKind)
                and math.prod(dtypes[key].shape) * inner.itemsize != field.type.size
            ):
                raise LaunchError(
                    f"{label} has the shape {dtypes[key].shape}, but is a {field.type}", span
                )
        first = next(iter(fields.values())).name.rpartition(".")[0]  # the same for an alias
        return self._storages.setdefault(f"{first}.", RecordArray(name, type, fields))


def _leaves(name: str, kind: Kind) -> Iterator[tuple[str, Kind]]:
    is_value = isinstance(kind, FieldsKind) and not kind.rank
    if isinstance(kind, TupleKind | FieldsKind) and (
        is_value or getattr(kind, "struct", Offset) is not Offset
    ):
        for item in items_of_kind(name, kind):
            yield from _leaves(*item)
    else:
        yield name, kind


def _check_order(name: str, type: types.Struct, kind: Kind, span: Span) -> None:
    """Values go by position, so the same names in another order would be mixed up."""
    own = [field.name for field in type.record.fields]
    items = items_of_kind(name, kind) if isinstance(kind, TupleKind | FieldsKind) else []
    given = [label.rpartition(".")[2] for label, _ in items]
    if given != own and sorted(given) == sorted(own):
        raise LaunchError(
            f"the fields of {name} must be in the order of {type}: {', '.join(own)}", span
        )
