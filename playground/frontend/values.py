"""What an expression evaluates to while a kernel is lowered.

Only numbers exist at run time. Tuples, arrays, types and functions are resolved here, and leave
nothing in the IR but the numbers inside them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import TypeAlias, TypeGuard

from playground.diagnostics import CompileError
from playground.ir import build
from playground.ir import nodes as ir
from playground.ir.types import Number, Type


class AxesError(CompileError):
    """A mistake that another number of axes for `index()` might not make."""


@dataclass(frozen=True)
class Formula:
    """A value that the host can work out from the scalar arguments, in Python's own precision."""

    text: str
    compute: Callable[[Mapping[str, Number]], Number]


@dataclass(frozen=True)
class Weak:
    """A Python int or float that is known only at run time. It takes the type of what it meets."""

    natural: ir.Expression  # in the type that it has when it meets nothing
    retype: Callable[[Type], ir.Expression]
    formula: Formula | None = None
    rounded: bool = False  # it comes from a float, so `natural` may have saturated

    @staticmethod
    def stored(expression: ir.Expression) -> Weak:
        return Weak(expression, lambda type: build.cast(expression, type))


@dataclass(frozen=True)
class View:
    """An array, or the part of it that its leading indices select."""

    array: ir.Array
    indices: tuple[ir.Expression, ...] = ()

    @property
    def rank(self) -> int:
        return self.array.rank - len(self.indices)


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


# A plain int or float is a weak constant. A bool is never weak: it is an `ir.Const`.
Scalar: TypeAlias = "int | float | Weak | ir.Expression"
Value: TypeAlias = "Scalar | View | Range | Type | Static | tuple[Value, ...]"

NONE = Static(None)


def is_scalar(value: Value) -> TypeGuard[Scalar]:
    return isinstance(value, int | float | Weak | ir.Node)


def constant_of(value: Value) -> Number | None:
    if isinstance(value, ir.Const):
        return value.value
    return value if isinstance(value, int | float) else None


def run_time_part(scalar: Scalar) -> tuple[ir.Expression, ...]:
    if isinstance(scalar, int | float):
        return ()
    return (scalar.natural if isinstance(scalar, Weak) else scalar,)


def leaves(value: Value) -> Iterator[Scalar]:
    """The numbers inside a value."""
    if isinstance(value, tuple):
        for item in value:
            yield from leaves(item)
    elif isinstance(value, View):
        yield from value.indices
    elif isinstance(value, Range):
        yield from value.bounds
    elif is_scalar(value):
        yield value


def map_leaves(value: Value, change: Callable[[Scalar], Scalar]) -> Value:
    if isinstance(value, tuple):
        return tuple(map_leaves(item, change) for item in value)
    if isinstance(value, View):
        indices = (part for index in value.indices for part in run_time_part(change(index)))
        return View(value.array, tuple(indices))
    if isinstance(value, Range):
        start, stop, step = map(change, value.bounds)
        return Range((start, stop, step), value.unrolled)
    return change(value) if is_scalar(value) else value


def outline(value: Value) -> object:
    """The value without its numbers. Values can share a variable only if their outlines agree."""
    if isinstance(value, tuple):
        return tuple(map(outline, value))
    if isinstance(value, View):
        return value.array, len(value.indices)
    if isinstance(value, Range):
        return Range, value.unrolled
    return None if is_scalar(value) else value


def describe(value: Value) -> str:
    """A noun phrase for messages."""
    match value:
        case int() | float():
            return f"the number {value!r}"
        case Weak():
            return "a Python float" if value.natural.type.is_float else "a Python int"
        case tuple():
            return f"a tuple of {len(value)}"
        case View(array, indices):
            whole = "part of the array" if indices else f"the {array.rank}-D array"
            return f"{whole} {array.name}"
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
        case Static(thing):
            if isinstance(thing, FunctionType) or type(thing).__name__ in ("Intrinsic", "ufunc"):
                return "a function"
            return f"an object of type {type(thing).__name__}"
    return f"a value of type {value.type}"
