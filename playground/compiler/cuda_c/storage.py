"""Pointers and objects, as they are known while a function is lowered.

A pointer is one of a few addresses, and a run-time selector says which. An address is a storage,
which is known at compile time, and an offset into it. So the IR needs no pointers.
"""

from __future__ import annotations

import abc
import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import NamedTuple, TypeAlias, cast

from playground.compiler.cuda_c import types
from playground.compiler.cuda_c.types import Arithmetic, CType
from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.ir import Type, build, nodes as ir
from playground.compiler.lowering.builder import Builder

_MOST_ADDRESSES = 16  # that one pointer variable can hold


class Term(NamedTuple):
    steps: ir.Expression  # an i64
    stride: int  # in bytes


def plus(a: ir.Expression, b: ir.Expression) -> ir.Expression:
    if build.is_constant(a, 0) or build.is_constant(b, 0):
        return b if build.is_constant(a, 0) else a
    return build.apply("add", a, b, span=b.span)


def times(count: ir.Expression, factor: int) -> ir.Expression:
    return count if factor == 1 else build.apply("multiply", count, factor)


@dataclass(frozen=True)
class Address:
    """Its offset in bytes is the sum of the terms and `offset`. Each subscript adds a term."""

    storage: Storage | None  # None for a null pointer
    terms: tuple[Term, ...] = ()
    offset: int = 0
    is_loose: bool = False  # pointer arithmetic may have taken it out of its row

    @property
    def form(self) -> Hashable:
        """All of it that is known at compile time."""
        return self.storage, tuple(term.stride for term in self.terms), self.offset, self.is_loose

    def advanced(self, count: ir.Expression, stride: int) -> Address:
        if build.is_constant(count, 0) or self.storage is None:
            return self
        if self.terms and stride % (last := self.terms[-1]).stride == 0:
            moved = Term(plus(last.steps, times(count, stride // last.stride)), last.stride)
            loose = self.is_loose or len(self.terms) > 1
            return replace(self, terms=(*self.terms[:-1], moved), is_loose=loose)
        return replace(self, terms=(*self.terms, Term(count, stride)), is_loose=True)

    def position(self, unit: int, span: Span) -> ir.Expression:
        """The offset in units of so many bytes, rounded down."""
        if self.offset % unit or any(term.stride % unit for term in self.terms):
            return build.apply("floor_divide", self.position(1, span), unit)
        counts = [times(term.steps, term.stride // unit) for term in self.terms]
        rest = build.const(self.offset // unit, Type.I64, counts[0].span if counts else span)
        return reduce(plus, [*counts, rest])


@dataclass(frozen=True)
class Pointer:
    choices: tuple[Address, ...]
    selector: ir.Expression | None = None  # the position of the choice, if there are several

    @staticmethod
    def to(storage: Storage | None) -> Pointer:
        return Pointer((Address(storage),))

    def map(self, change: Callable[[Address], Address]) -> Pointer:
        return Pointer(tuple(map(change, self.choices)), self.selector)

    def shifted(self, offset: int) -> Pointer:
        return self.map(lambda a: replace(a, offset=a.offset + offset) if a.storage else a)

    def subscripted(self, index: ir.Expression, stride: int) -> Pointer:
        if isinstance(index, ir.Const) and all(
            isinstance(a.storage, Registers) for a in self.choices
        ):
            return self.shifted(int(index.value) * stride)
        return self.map(lambda a: replace(a, terms=(*a.terms, Term(index, stride))))

    def cases(self) -> list[tuple[ir.Expression | None, Address]]:
        """Each address, with the condition under which it is the one."""
        if self.selector is None:
            return [(None, self.choices[0])]
        return [(build.apply("equal", self.selector, n), a) for n, a in enumerate(self.choices)]


Scalar: TypeAlias = "ir.Expression | Pointer"
# A struct is a tuple of its leaves, and void an empty one.
Value: TypeAlias = "Scalar | tuple[Scalar, ...]"


def map_value(value: Value, change: Callable[[ir.Expression], ir.Expression]) -> Value:
    """With each run-time part changed."""
    if isinstance(value, tuple):
        return tuple(cast(Scalar, map_value(leaf, change)) for leaf in value)
    if not isinstance(value, Pointer):
        return change(value)
    choices = tuple(
        replace(a, terms=tuple(Term(change(term.steps), term.stride) for term in a.terms))
        for a in value.choices
    )
    return Pointer(choices, value.selector and change(value.selector))


def expressions_in(value: Value) -> list[ir.Expression]:
    found: list[ir.Expression] = []

    def note(part: ir.Expression) -> ir.Expression:
        found.append(part)
        return part

    map_value(value, note)
    return found


def selected(cases: Sequence[tuple[ir.Expression | None, Scalar]], span: Span) -> Scalar:
    """The value of the first case whose condition holds, or else of the last."""
    if len(cases) == 1:
        return cases[0][1]
    half = len(cases) // 2  # a balanced tree stays shallow
    condition = build.combine("or", [cast(ir.Expression, test) for test, _ in cases[:half]], span)
    a, b = selected(cases[:half], span), selected(cases[half:], span)
    if not isinstance(a, Pointer):
        return build.choice(condition, a, cast(ir.Expression, b), span)
    b, zero = cast(Pointer, b), build.const(0, Type.I32, span)
    later = build.apply("add", b.selector or zero, len(a.choices))
    return Pointer(a.choices + b.choices, build.choice(condition, a.selector or zero, later, span))


def reinterpreted(
    type: Type, pieces: Iterable[tuple[int, ir.Expression]], span: Span
) -> ir.Expression:
    """The number that is made of these values' bytes, each at its offset from its start."""
    words = []
    for offset, value in pieces:
        if not offset and value.type.size == type.size:
            return value if value.type is type else build.from_bits(build.to_bits(value), type)
        wide = Type.U64 if max(type.size, value.type.size) > 4 else Type.U32
        word = build.cast(build.to_bits(value), wide)
        op = "shift_left" if offset > 0 else "shift_right"
        words.append(build.apply(op, word, 8 * abs(offset)) if offset else word)
    if not words:  # padding
        return build.const(0, type, span)
    words = [build.cast(word, Type.U64 if type.size > 4 else Type.U32) for word in words]
    return build.from_bits(reduce(partial(build.apply, "or"), words), type)


class Storage(abc.ABC):
    """An object, or the memory that a kernel's pointer parameter leads to."""

    name: str

    @abc.abstractmethod
    def load(self, out: Builder, address: Address, type: CType, span: Span) -> Scalar: ...

    @abc.abstractmethod
    def store(
        self, out: Builder, address: Address, type: CType, value: Scalar, span: Span
    ) -> None: ...

    def load_all(self, out: Builder, address: Address, type: CType, span: Span) -> list[Scalar]:
        """The leaves of an object."""
        return [self.load(out, at, leaf, span) for at, leaf in _leaves_at(address, type)]

    def store_all(
        self, out: Builder, address: Address, type: CType, values: Sequence[Scalar], span: Span
    ) -> None:
        for (at, leaf), value in zip(_leaves_at(address, type), values, strict=True):
            self.store(out, at, leaf, value, span)

    def update(
        self, out: Builder, address: Address, op: str, operands: Sequence[ir.Expression], span: Span
    ) -> ir.Expression:
        """An atomic update, which gives the old value."""
        hint = "No other thread can reach it, so plain arithmetic will do."
        raise CompileError(
            f"an atomic cannot update {self.name}, a thread's own variable", span, hint
        )


def _leaves_at(address: Address, type: CType) -> list[tuple[Address, CType]]:
    return [
        (replace(address, offset=address.offset + offset) if offset else address, leaf)
        for _, offset, leaf in types.leaves(type)
    ]


class Cell(abc.ABC):
    """Holds one number or pointer of a `Registers`."""

    @abc.abstractmethod
    def get(self, span: Span) -> Scalar: ...

    @abc.abstractmethod
    def set(self, out: Builder, value: Scalar, span: Span) -> None: ...

    def declare(self, out: Builder, span: Span, *, is_zeroed: bool = False) -> None:  # noqa: B027
        """From here it has no value. The checker reports a read, unless it `is_zeroed`."""


@dataclass
class KnownCell(Cell):
    """Its value is put wherever it is read, so no branch or loop may set it."""

    value: Scalar

    def get(self, span: Span) -> Scalar:
        is_leaf = isinstance(self.value, ir.Const | ir.Parameter)
        return replace(self.value, span=span) if is_leaf else self.value  # type: ignore[arg-type]

    def set(self, out: Builder, value: Scalar, span: Span) -> None:
        self.value = value


@dataclass
class VariableCell(Cell):
    variable: ir.Variable

    def get(self, span: Span) -> Scalar:
        return build.read(self.variable, span)

    def set(self, out: Builder, value: Scalar, span: Span) -> None:
        out.emit(ir.Assign(self.variable, cast(ir.Expression, value), span=span))

    def declare(self, out: Builder, span: Span, *, is_zeroed: bool = False) -> None:
        out.emit(_declaration(self.variable, span, is_zeroed))


def _declaration(variable: ir.Variable, span: Span, is_zeroed: bool) -> ir.Statement:
    return build.assign(variable, 0, span) if is_zeroed else ir.Declare(variable, span=span)


class Fixpoint:
    """A kernel is lowered again while a pass learns what earlier code should have known."""

    changed = False


class PointerCell(Cell):
    """It has variables for each form of address that it is ever given, and one that selects."""

    def __init__(self, name: str, fixpoint: Fixpoint) -> None:
        self._name, self._fixpoint = name, fixpoint
        self._selector = ir.Variable(f"{name}_choice", Type.I32)
        self._forms: dict[Hashable, tuple[Address, list[ir.Variable]]] = {}
        self._is_declared = False

    def declare(self, out: Builder, span: Span, *, is_zeroed: bool = False) -> None:
        self._is_declared = True
        out.emit(*(_declaration(variable, span, is_zeroed) for variable in self._variables()))

    def _variables(self) -> list[ir.Variable]:
        counts = [each for _, variables in self._forms.values() for each in variables]
        return counts + [self._selector] * (len(self._forms) > 1)

    def get(self, span: Span) -> Scalar:
        choices = []
        for address, variables in self._forms.values():
            pairs = zip(variables, address.terms, strict=True)
            terms = tuple(Term(build.read(v, span), term.stride) for v, term in pairs)
            choices.append(replace(address, terms=terms))
        selector = build.read(self._selector, span) if len(choices) > 1 else None
        return Pointer(tuple(choices) or (Address(None),), selector)

    def set(self, out: Builder, value: Scalar, span: Span) -> None:
        pointer = cast(Pointer, value)
        for address in pointer.choices:
            self._learn(address, span)
        new: dict[ir.Variable, list[tuple[ir.Expression | None, Scalar]]] = {}
        for condition, address in pointer.cases():
            place = build.const([*self._forms].index(address.form), Type.I32, span)
            counts = (term.steps for term in address.terms)
            pairs = [*zip(self._forms[address.form][1], counts, strict=True)]
            for variable, count in [*pairs, (self._selector, place)]:
                new.setdefault(variable, []).append((condition, count))
        values = {
            variable: cast(ir.Expression, selected(new[variable], span))
            if variable in new
            else build.const(0, variable.type, span)
            for variable in self._variables()
        }
        if len(values) > 1:  # one may be worked out from another
            values = {
                v: n if isinstance(n, ir.Const) else out.temporary(n) for v, n in values.items()
            }
        out.emit(*(ir.Assign(variable, count, span=span) for variable, count in values.items()))

    def _learn(self, address: Address, span: Span) -> None:
        if address.form in self._forms:
            return
        if len(self._forms) == _MOST_ADDRESSES:
            message = f"the pointer {self._name} can lead into more than {_MOST_ADDRESSES} objects"
            raise CompileError(message, span, "Put them in one array, and keep an index into it.")
        self._fixpoint.changed |= self._is_declared or bool(self._forms)
        variables = [ir.Variable(f"{self._name}_offset", Type.I64) for _ in address.terms]
        self._forms[address.form] = address, variables


class Registers(Storage):
    """A thread's own object, with a cell for each leaf. A run-time index becomes branches."""

    def __init__(self, name: str, type: CType) -> None:
        self.name, self.type = name, type
        self.leaves = {offset: leaf for _, offset, leaf in types.leaves(type)}
        self.cells: dict[int, Cell] = {}

    def _cases(
        self, out: Builder, address: Address, type: CType, span: Span
    ) -> list[tuple[ir.Expression | None, int]]:
        """The offsets that the address may have. It faults on any other."""
        at = out.reusable(address.position(1, span))
        if isinstance(at, ir.Const) and 0 <= at.value <= self.type.size - type.size:
            return [(None, int(at.value))]
        step = max(math.gcd(*(term.stride for term in address.terms)), type.size)
        offsets = [
            offset
            for offset in range(address.offset % step, self.type.size - type.size + 1, step)
            if self._is_leaf(offset, type) or self._holds_numbers(offset, type)
        ]
        ends = build.apply("less", at, 0), build.apply("greater", at, max(offsets, default=-1))
        message = f"this access is outside {self.name}, which is of type {self.type}"
        fault = ir.Fault(message, "Check the index.", span=span)
        out.emit(ir.If(build.either(*ends, span), (fault,), span=span))
        return [(build.apply("equal", at, offset), offset) for offset in offsets]

    def _leaves_under(self, offset: int, type: CType) -> dict[int, CType]:
        near = ((at, self.leaves.get(at)) for at in range(offset - 7, offset + type.size))
        return {at: leaf for at, leaf in near if leaf and at + leaf.size > offset}

    def _holds_numbers(self, offset: int, type: CType) -> bool:
        under = self._leaves_under(offset, type).values()
        return all(isinstance(each, Arithmetic) for each in (type, *under))

    def _overlapping(self, offset: int, type: CType, span: Span) -> dict[int, Type]:
        if not self._holds_numbers(offset, type):
            raise CompileError("a kernel cannot treat a pointer's bytes as a number, or back", span)
        return {at: cast(Arithmetic, t).ir for at, t in self._leaves_under(offset, type).items()}

    def _is_leaf(self, offset: int, type: CType) -> bool:
        leaf = self.leaves.get(offset)
        return leaf == type or (isinstance(leaf, types.Pointer) and isinstance(type, types.Pointer))

    def load(self, out: Builder, address: Address, type: CType, span: Span) -> Scalar:
        def at(offset: int) -> Scalar:
            if self._is_leaf(offset, type):
                return self.cells[offset].get(span)
            pieces = [
                (start - offset, cast(ir.Expression, self.cells[start].get(span)))
                for start in self._overlapping(offset, type, span)
            ]
            return reinterpreted(cast(Arithmetic, type).ir, pieces, span)

        cases = self._cases(out, address, type, span) or [(None, 0)]
        return selected([(condition, at(offset)) for condition, offset in cases], span)

    def store(self, out: Builder, address: Address, type: CType, value: Scalar, span: Span) -> None:
        cases = self._cases(out, address, type, span)
        if cases and cases[0][0] is None:
            return self._store_at(out, cases[0][1], type, value, span)
        held = cast(Scalar, map_value(value, out.temporary))
        tests = [out.temporary(test, "is_chosen") for test, _ in cases if test]
        for test, (_, offset) in zip(tests, cases, strict=True):
            with out.branch(test, span):
                self._store_at(out, offset, type, held, span)

    def _store_at(self, out: Builder, offset: int, type: CType, value: Scalar, span: Span) -> None:
        if self._is_leaf(offset, type):
            return self.cells[offset].set(out, value, span)
        overlapping = self._overlapping(offset, type, span)
        number = cast(ir.Expression, value)
        number = number if isinstance(number, ir.Const) else out.temporary(number)
        for start, leaf in overlapping.items():
            pieces: list[tuple[int, ir.Expression]] = [(offset - start, number)]
            kept = (n for n in range(leaf.size) if not offset <= start + n < offset + type.size)
            old = cast(ir.Expression, self.cells[start].get(span))
            pieces += [(n, reinterpreted(Type.U8, [(-n, old)], span)) for n in kept]
            self.cells[start].set(out, reinterpreted(leaf, pieces, span), span)
