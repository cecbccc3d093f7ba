"""What an expression evaluates to while a kernel is lowered.

Only real numbers exist at run time. Tuples, vectors, complex numbers, structs, arrays, types and
functions are resolved here, and leave nothing in the IR but the numbers inside them.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from types import FunctionType, ModuleType
from typing import Any, NamedTuple, Self, TypeAlias, TypeGuard, TypeVar, cast

import numpy as np

from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.ir import Type, build, nodes as ir
from playground.compiler.lowering.scalars import Scalar, Weak, run_time_part
from playground.compiler.lowering.signature import field_names, fields_of


class AxesError(CompileError):
    """An error that may go away if `index()` has another number of axes."""


_FUNCTION_TYPES = ("Intrinsic", "ufunc", "Closure")

# One axis of a slice: (index,), or (start, length, step).
Axis = tuple[ir.Expression, ...]


@dataclass(frozen=True)
class View:
    """An array, or the part of it that its leading indices select."""

    array: ir.Array
    indices: tuple[ir.Expression, ...] = ()
    flat: bool = False  # one index runs through all the axes that are left
    window: tuple[Axis, ...] = ()  # those axes, if it is a slice

    @property
    def rank(self) -> int:
        if self.window:
            return sum(len(axis) > 1 for axis in self.window)
        return 1 if self.flat else self.array.rank - len(self.indices)

    @property
    def type(self) -> Type:
        return self.array.type


@dataclass(frozen=True)
class Alternatives:
    """An array that is chosen at run time: the view whose flag is set."""

    flags: tuple[ir.Expression, ...]
    views: tuple[View, ...]

    @property
    def rank(self) -> int:
        return self.views[0].rank

    @property
    def type(self) -> Type:
        return self.views[0].type


@dataclass(frozen=True)
class Range:
    bounds: tuple[Scalar, Scalar, Scalar]
    unrolled: bool = False


@dataclass(frozen=True, eq=False)
class Static:
    """Any other Python object: a function, a module, a string, None."""

    thing: object
    label: str = ""

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Static):
            return False
        both_text = isinstance(self.thing, str) and isinstance(other.thing, str)
        return self.thing == other.thing if both_text else self.thing is other.thing

    def __hash__(self) -> int:
        return hash(type(self.thing))


Value: TypeAlias = "Scalar | View | Alternatives | Range | Type | Static | tuple[Value, ...]"

NONE = Static(None)


class Listed(tuple[Any, ...]):
    """A list. It acts as a tuple, except as an index. If it changes, see `lists.py`."""

    origin: Hashable = None  # the operation that makes it, if it holds only numbers
    is_fresh = True  # the kernel has just made it


class Copied:
    """A value that is copied where NumPy would share an array."""

    is_view = False  # it shares its elements with something that may have no name
    is_contiguous = True
    names: frozenset[tuple[Hashable, str]] = frozenset()  # that share them, each with its frame
    origin: Hashable = None  # the operation that makes the `Lazy` value that holds them

    def share_with(self, other: Value) -> None:
        if isinstance(other, Copied):
            self.names, self.origin = self.names | other.names, self.origin or other.origin
            self.is_view |= other.is_view


class Vector(Copied, tuple["Scalar | Complex", ...]):
    """Numbers of one type, to which operators and functions apply item by item."""


class Matrix(Copied, tuple[Vector, ...]):
    """Its rows, which have one length and one type."""


class Opaque(tuple[Value, ...]):
    """It is made of other values, but to the user it is no sequence of them.

    Only equal `form`s can share a variable. Its attributes carry over to a copy with other items.
    """

    form: Hashable = None

    def marked(self, **attributes: object) -> Self:
        vars(self).update(attributes)
        return self


class Complex(Opaque):
    """The real and the imaginary part, which are floats of one type."""

    @property
    def parts(self) -> tuple[Scalar, Scalar]:
        return cast(tuple[Scalar, Scalar], tuple(self))


class Records(Opaque):
    """An array of complex numbers or of a structured dtype, as an array for each field.

    With no axis left, it is one record, through which its fields are read and assigned.
    """

    dtype: np.dtype[Any]
    rank: int

    @staticmethod
    def of(dtype: np.dtype[Any], rank: int, fields: Iterable[Value]) -> Records:
        return Records(fields).marked(dtype=dtype, rank=rank, form=(dtype, rank))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(fields_of(self.dtype))


class Lazy(Copied, Opaque):
    """An expression on arrays: its shape, then its operands. An element is computed where used."""

    # Given its items and indices for its first axes, it gives that element or part.
    element: Callable[[tuple[Value, ...], tuple[ir.Expression, ...]], Value]
    born: int  # how many writes to memory the kernel had made before it
    serial: int  # and how many like it
    in_step: bool  # element k needs only element k of each operand
    is_product = False
    in_memory: bool  # it is a view: its elements are those of an array, in another order

    @property
    def shape(self) -> tuple[ir.Expression, ...]:
        return cast(tuple[ir.Expression, ...], self[0])

    @property
    def rank(self) -> int:
        return len(self.shape)


class Method(Opaque):
    """A function, and the value before the dot that becomes its first argument."""


class Slice(Opaque):
    """The start, stop and step between an array's brackets."""


class Zipped(Opaque):
    """Arrays, ranges and tuples that a loop runs over together."""


class Formatted(Opaque):
    """An f-string: strings, and for each gap a tuple of its value, conversion and format spec."""


class Origin(NamedTuple):
    """Where a struct may have been made, and the earliest time at which it may have been.

    Time is the count of statements lowered. All earlier trips of a loop have the time of its start.
    """

    site: Hashable  # None for the host
    time: int = 0


class Struct(tuple[Value, ...]):
    """The fields of a NamedTuple or a dataclass."""

    kind: type
    origins: frozenset[Origin]
    host: Static | None  # the Python object itself, while it is known to be that one

    def __new__(
        cls,
        kind: type,
        items: Iterable[Value],
        origins: frozenset[Origin] = frozenset([Origin(None)]),
        host: Static | None = None,
    ) -> Struct:
        made = super().__new__(cls, items)
        made.kind, made.origins, made.host = kind, origins, host
        return made

    @property
    def names(self) -> tuple[str, ...]:
        return field_names(self.kind) or ()

    @property
    def sites(self) -> set[Hashable]:
        return {origin.site for origin in self.origins}


@dataclass(frozen=True)
class Subscript:
    """One entry between the brackets."""

    value: Value
    span: Span
    negative_literal: bool = False
    inside: bool = False  # it is known to lie on its axis, as the counter of a loop over it does


Place: TypeAlias = View | Alternatives | Records  # elements in memory
Array: TypeAlias = Place | Lazy
_Items = TypeVar("_Items", bound=tuple[Any, ...])


def like(model: _Items, items: Iterable[Value]) -> _Items:
    """The same kind of tuple, with other items."""
    made = tuple.__new__(type(model), items)
    if type(model) is not tuple:
        vars(made).update(vars(model))
    return made


def map_origins(value: Value, change: Callable[[Origin], Origin]) -> Value:
    if not isinstance(value, tuple):
        return value
    items = (map_origins(item, change) for item in value)
    if isinstance(value, Struct):
        return Struct(value.kind, items, frozenset(map(change, value.origins)), value.host)
    return like(value, items)


def within(value: Value) -> Iterator[Value]:
    """The value and, recursively, its items."""
    yield value
    if isinstance(value, tuple | Alternatives):
        for item in value.views if isinstance(value, Alternatives) else value:
            yield from within(item)


def copied_in(value: Value) -> Iterator[Copied]:
    """Its vectors, matrices and `Lazy` values, but not the operands of those."""
    if isinstance(value, Copied):
        yield value
    if isinstance(value, tuple) and not isinstance(value, Vector | Lazy):
        for item in value:
            yield from copied_in(item)


def is_scalar(value: Value) -> TypeGuard[Scalar]:
    return isinstance(value, int | float | Weak | ir.Node)


def is_array(value: Value) -> TypeGuard[Array]:
    """Whether it is an array with an axis left to index."""
    return isinstance(value, Array) and value.rank > 0


def rank_of(value: Value) -> int:
    """The number of axes of an array, a vector or a matrix, and 0 for anything else."""
    if isinstance(value, Vector | Matrix):
        return 1 + isinstance(value, Matrix)
    return value.rank if isinstance(value, Array) else 0


def is_complex(value: Value) -> bool:
    """Whether it is, holds or is computed from complex numbers."""
    return any(
        isinstance(part, Complex) or (isinstance(part, Records) and part.dtype.kind == "c")
        for part in within(value)
    )


def complex_dtype(part: Type) -> Static:
    return Static(np.dtype(f"c{2 * part.widened.size}"), "dtype")


def is_in_memory(value: Value) -> TypeGuard[Array]:
    return isinstance(value, Place) or (isinstance(value, Lazy) and value.in_memory)


def views_in(value: Value) -> list[View]:
    return [part for part in within(value) if isinstance(part, View)]


def is_tuple_or_list(value: Value) -> TypeGuard[tuple[Value, ...]]:
    return type(value) in (tuple, Listed)


def has_items(value: Value) -> TypeGuard[tuple[Value, ...]]:
    return isinstance(value, tuple) and not isinstance(value, Opaque)


def leaves(value: Value) -> Iterator[Scalar]:
    """The numbers inside a value."""
    if isinstance(value, tuple):
        for item in value:
            yield from leaves(item)
    elif isinstance(value, View):
        yield from leaves((value.indices, value.window))
    elif isinstance(value, Alternatives):
        yield from leaves((value.flags, value.views))
    elif isinstance(value, Range):
        yield from value.bounds
    elif is_scalar(value):
        yield value


def map_leaves(value: Value, change: Callable[[Scalar], Scalar]) -> Value:
    if isinstance(value, tuple):
        return like(value, (map_leaves(item, change) for item in value))

    def changed(parts: tuple[ir.Expression, ...]) -> tuple[ir.Expression, ...]:
        return tuple(new for part in parts for new in run_time_part(change(part)))

    if isinstance(value, View):
        indices = changed(value.indices)
        return replace(value, indices=indices, window=tuple(map(changed, value.window)))
    if isinstance(value, Alternatives):
        flags = changed(value.flags)
        return Alternatives(flags, tuple(cast(View, map_leaves(v, change)) for v in value.views))
    if isinstance(value, Range):
        start, stop, step = map(change, value.bounds)
        return Range((start, stop, step), value.unrolled)
    return change(value) if is_scalar(value) else value


def leaf_names(value: Value, stem: str) -> list[str]:
    """A name for each of `leaves`."""
    count = sum(1 for _ in leaves(value))
    if isinstance(value, Complex):
        return [f"{stem}_real", f"{stem}_imag"]
    if not isinstance(value, Struct):
        return [stem] if count == 1 else [f"{stem}_{position}" for position in range(count)]
    named = zip(value.names, value, strict=True)
    return [name for field, item in named for name in leaf_names(item, f"{stem}_{field}")]


def describe(value: Value) -> str:
    """A noun phrase for messages."""
    match value:
        case int() | float():
            return f"the number {value!r}"
        case Weak():
            return "a Python float" if value.natural.type.is_float else "a Python int"
        case Vector():
            return f"a vector of {len(value)}"
        case Matrix():
            return f"a {len(value)} x {len(value[0])} matrix"
        case Complex():
            return "a complex number"
        case Records() if not value.rank and value.dtype.names:
            return "a record"
        case Records():
            return f"the array {views_in(value)[0].array.name.rpartition('.')[0]}"
        case Lazy():
            return f"a {value.rank}-D expression on arrays"
        case Struct():
            return f"a {value.kind.__name__}"
        case Zipped():
            return "an iterator"
        case Method():
            return "a method"
        case Formatted():
            return "a string"
        case Listed():
            return f"a list of {len(value)}"
        case tuple():
            return f"a tuple of {len(value)}"
        case View(array, indices):
            whole = "part of the array" if indices else f"the {array.rank}-D array"
            return f"{'a slice of the array' if value.window else whole} {array.name}"
        case Alternatives(_, views):
            return f"one of the arrays {', '.join(view.array.name for view in views)}"
        case Range():
            return "a range"
        case Type():
            return f"the type {value}"
        case Static(None):
            return "None"
        case Static(str()):
            return "a string"
        case Static(ModuleType() as module):
            return f"the module {module.__name__}"
        case Static(np.dtype() as dtype):
            return f"the type {dtype}"
        case Static(thing):
            if isinstance(thing, FunctionType) or type(thing).__name__ in _FUNCTION_TYPES:
                return "a function"
            return f"an object of type {type(thing).__name__}"
    return f"a value of type {value.type}"


def picked(value: Alternatives, of: Callable[[View], ir.Expression], span: Span) -> ir.Expression:
    """A chain of choices that gives `of(view)` for the view whose flag is set."""
    result = of(value.views[-1])
    for flag, view in zip(value.flags[-2::-1], value.views[-2::-1], strict=True):
        own = of(view)
        is_same = isinstance(own, ir.Const) and own == result
        result = own if is_same else build.choice(flag, own, result, span)
    return result
