"""The objects of a kernel that lie in the IR's arrays: global, shared, and a thread's own arrays.

An IR array has one type, its *unit*. An access of another type is put together from units.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import cast

from playground.compiler.cuda_c import types
from playground.compiler.cuda_c.storage import (
    Address,
    Fixpoint,
    Scalar,
    Storage,
    Term,
    plus,
    reinterpreted,
)
from playground.compiler.cuda_c.types import Arithmetic, CType
from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.ir import Type, build, nodes as ir
from playground.compiler.ir.ops import ATOMICS
from playground.compiler.lowering.builder import Builder

_VECTOR_WIDTHS = (2, 4, 8, 16)
_SIGNLESS = ("add", "sub", "and", "or", "xor")  # the same bits, whether signed or not
Indices = tuple[ir.Expression, ...]


class ArrayStorage(Storage):
    def __init__(self, array: ir.Array) -> None:
        self.name, self.array = array.name, array

    def _fit(self, address: Address, type: Type) -> None:
        """Comes before each access, for a storage whose array can change to suit it."""

    def _indices(self, address: Address, span: Span) -> Indices:
        return (address.position(self.array.type.size, span),)

    def _number(self, address: Address, type: CType, span: Span) -> Type:
        if not isinstance(type, Arithmetic):
            message = (
                f"a pointer cannot be kept in {self.name}, which is {self.array.space.value} memory"
            )
            raise CompileError(message, span, "Keep an index into one array in its place.")
        self._fit(address, type.ir)
        return type.ir

    def _units(self, out: Builder, address: Address, count: int, span: Span) -> list[Indices]:
        """The indices of so many units in a row."""
        indices = self._indices(address, span)
        *leading, first = map(out.reusable, indices) if count > 1 else indices
        return [(*leading, plus(first, build.const(n, Type.I64, first.span))) for n in range(count)]

    def load(self, out: Builder, address: Address, type: CType, span: Span) -> Scalar:
        wanted = self._number(address, type, span)
        size = self.array.type.size
        if wanted.size < size:
            at = out.reusable(address.position(1, span))
            word = build.to_bits(
                out.load(self.array, [build.apply("floor_divide", at, size)], span)
            )
            word = build.cast(word, Type.U64 if size == 8 else Type.U32)
            bits = build.cast(
                build.apply("multiply", build.apply("and", at, size - 1), 8), word.type
            )
            return build.from_bits(build.apply("shift_right", word, bits), wanted)
        units = enumerate(self._units(out, address, wanted.size // size, span))
        return reinterpreted(
            wanted, [(n * size, out.load(self.array, at, span)) for n, at in units], span
        )

    def store(self, out: Builder, address: Address, type: CType, value: Scalar, span: Span) -> None:
        given, number = self._number(address, type, span), cast(ir.Expression, value)
        unit = self.array.type
        if given.size < unit.size:
            message = f"{self.name} holds {Arithmetic(unit)}, and a {type} would be a part of one"
            raise CompileError(
                message, span, f"Pass the array as {self.name}.view(np.{given.dtype_name})."
            )
        places = self._units(out, address, given.size // unit.size, span)
        number = out.temporary(number) if len(places) > 1 else number
        for n, at in enumerate(places):
            piece = reinterpreted(unit, [(-n * unit.size, number)], span)
            out.emit(ir.Store(self.array, at, piece, span=span))

    def _vector(
        self, out: Builder, address: Address, type: CType, span: Span
    ) -> list[tuple[Indices, ir.Part]]:
        """The elements of an aligned struct such as a float4, which can move as one."""
        numbers = types.number_types(type)
        if type.alignment < 8 or not isinstance(type, types.Struct) or len(numbers) != 1:
            return []
        self._fit(address, numbers[0])
        count = type.size // self.array.type.size
        if numbers[0].size != self.array.type.size or len([*types.leaves(type)]) != count:
            return []
        places = self._units(out, address, count, span) if count in _VECTOR_WIDTHS else []
        return [(at, ir.Part(n, count)) for n, at in enumerate(places)]

    def load_all(self, out: Builder, address: Address, type: CType, span: Span) -> list[Scalar]:
        if not (vector := self._vector(out, address, type, span)):
            return super().load_all(out, address, type, span)
        units = [
            out.temporary(out.load(self.array, at, span, part), self.name) for at, part in vector
        ]
        return [reinterpreted(types.number_types(type)[0], [(0, unit)], span) for unit in units]

    def store_all(
        self, out: Builder, address: Address, type: CType, values: Sequence[Scalar], span: Span
    ) -> None:
        if not (vector := self._vector(out, address, type, span)):
            return super().store_all(out, address, type, values, span)
        for (at, part), value in zip(vector, cast(Sequence[ir.Expression], values), strict=True):
            unit = reinterpreted(self.array.type, [(0, value)], span)
            out.emit(ir.Store(self.array, at, unit, part=part, span=span))

    def update(
        self, out: Builder, address: Address, op: str, operands: Sequence[ir.Expression], span: Span
    ) -> ir.Expression:
        type = operands[0].type
        self._fit(address, type)
        unit, at = self.array.type, self._indices(address, span)
        if self.array.space is ir.Space.LOCAL:
            return super().update(out, address, op, operands, span)
        if unit.size != type.size:
            message = (
                f"{self.name} is also used as {Arithmetic(unit)}, so this atomic cannot reach it"
            )
            raise CompileError(
                message, span, f"Keep the {Arithmetic(type)} values in an array of their own."
            )
        out.temporaries.add(old := ir.Variable("old", unit))
        found = reinterpreted(type, [(0, build.read(old, span))], span)
        on_integers = type.is_integer and unit.is_integer and op in _SIGNLESS
        if unit is type or on_integers or (combine := ATOMICS[op]) is None:
            given = tuple(reinterpreted(unit, [(0, each)], span) for each in operands)
            out.emit(ir.Atomic(op, self.array, at, given, old, span=span))
            return found
        at, operand = tuple(map(out.temporary, at)), out.temporary(operands[0])
        out.assign(old, 0, span)
        with out.while_loop(lambda: build.const(True, Type.BOOL, span), span):
            expected = out.temporary(build.read(old, span), "expected")
            new = build.apply(combine, *(build.cast(n, type.widened) for n in (found, operand)))
            swap = expected, reinterpreted(unit, [(0, build.cast(new, type))], span)
            out.emit(ir.Atomic("cas", self.array, at, swap, old, span=span))
            both = (build.to_bits(n) for n in (expected, build.read(old, span)))
            with out.branch(
                build.apply("equal", *(build.cast(n, unit.widened.unsigned) for n in both)), span
            ):
                out.emit(ir.Break(span=span))
        return found


class DeclaredArray(ArrayStorage):
    """A shared or local object. Its array keeps the declared axes while each has its own subscript.

    Its unit is the smallest type that it is used as.
    """

    def __init__(
        self, name: str, type: CType, space: ir.Space, span: Span, fixpoint: Fixpoint
    ) -> None:
        self.name, self._type, self._fixpoint = name, type, fixpoint
        self._lengths, self._element = types.dimensions(type)
        self._is_flat = not self._lengths
        unit = next(iter(types.number_types(type)), Type.U32)
        self._is_bytes = self._element.size == 1  # and so perhaps only ever used as something else
        self.array = self._shaped(ir.Array(name, unit, space, 1, (1,), span))

    def _shaped(self, array: ir.Array) -> ir.Array:
        inner = self._element.size // array.type.size
        shape = (*self._lengths, *[inner] * (inner > 1))
        if self._is_flat or not inner:
            self._is_flat, shape = True, (max(1, self._type.size // array.type.size),)
        if len(shape) > ir.MAX_RANK or math.prod(shape) >= 2**31:
            raise CompileError(
                f"{self.name} is too large for {array.space.value} memory", array.origin
            )
        return replace(array, rank=len(shape), shape=shape)

    def _fit(self, address: Address, type: Type) -> None:
        strides = [
            self._element.size * math.prod(self._lengths[n + 1 :])
            for n in range(len(self._lengths))
        ]
        by_axes = (
            not address.is_loose and [t.stride for t in address.terms[: len(strides)]] == strides
        )
        unit = type if self._is_bytes or type.size < self.array.type.size else self.array.type
        flattens = not (by_axes or self._is_flat) and self.array.rank > 1
        self._is_bytes = False
        if flattens or unit is not self.array.type:
            self._is_flat, self._fixpoint.changed = self._is_flat or not by_axes, True
            self.array = self._shaped(replace(self.array, type=unit))

    def _indices(self, address: Address, span: Span) -> Indices:
        if self.array.rank == 1:
            return super()._indices(address, span)
        count = len(self._lengths)
        subscripts = [term.steps for term in address.terms[:count]]
        rest = replace(address, terms=address.terms[count:]).position(self.array.type.size, span)
        if self.array.rank > count:
            return *subscripts, rest
        return *subscripts[:-1], plus(rest, subscripts[-1])


class RecordArray(Storage):
    """An array with a structured or a complex dtype, which a launch gives field by field."""

    def __init__(
        self, name: str, type: types.Struct, fields: Mapping[types.Field, Storage]
    ) -> None:
        self.name, self._type, self._fields = name, type, fields

    def _within(
        self, out: Builder, address: Address, size: int, span: Span
    ) -> tuple[Storage, Address]:
        outer = [*takewhile(lambda term: term.stride % self._type.size == 0, address.terms)]
        inner, record = (
            address.terms[len(outer) :],
            Address(self, (*outer,)).position(self._type.size, span),
        )
        for field, storage in self._fields.items():
            offset, room = address.offset - field.offset, field.type.size
            if all(term.stride <= room for term in inner) and outer and 0 <= offset <= room - size:
                inner = tuple(Term(out.reusable(term.steps), term.stride) for term in inner)
                at = Address(storage, inner, offset).position(1, span)
                ends = build.apply("less", at, 0), build.apply("greater", at, room - size)
                message = f"this access is outside the field {field.name} of {self.name}"
                out.fault_if(build.either(*ends, span), message, "Check the index.", span)
                return storage, Address(storage, (Term(record, room), *inner), offset)
        message = f"{self.name} has a structured dtype, so it can be used only field by field"
        raise CompileError(message, span, "To see its bytes, pass a view of it with a plain dtype.")

    def load(self, out: Builder, address: Address, type: CType, span: Span) -> Scalar:
        storage, at = self._within(out, address, type.size, span)
        return storage.load(out, at, type, span)

    def store(self, out: Builder, address: Address, type: CType, value: Scalar, span: Span) -> None:
        storage, at = self._within(out, address, type.size, span)
        storage.store(out, at, type, value, span)

    def update(
        self, out: Builder, address: Address, op: str, operands: Sequence[ir.Expression], span: Span
    ) -> ir.Expression:
        storage, at = self._within(out, address, operands[0].type.size, span)
        return storage.update(out, at, op, operands, span)
