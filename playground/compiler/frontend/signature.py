"""What the front end needs to know of arguments and globals, in a form that keys a cache."""

from __future__ import annotations

import abc
import inspect
import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from types import BuiltinFunctionType, FunctionType, MethodType, NoneType
from typing import Any

import numpy as np

from playground.compiler.frontend.limits import MAX_UNROLL
from playground.compiler.frontend.values import Traits, field_names
from playground.compiler.ir.types import Type
from playground.compiler.language import Intrinsic


class Resident:
    """An array that a kernel can use but that NumPy does not hold.

    It is no `ABC`, whose slow `isinstance` every launch would pay for dozens of times.
    """

    __slots__ = ()

    @property
    @abc.abstractmethod
    def shape(self) -> tuple[int, ...]: ...

    @property
    @abc.abstractmethod
    def dtype(self) -> np.dtype[Any]: ...

    def as_number(self) -> object:
        """The number that it stands for, if it is a result such as a sum. Else itself."""
        return self


def settled(value: object) -> object:
    return value.as_number() if isinstance(value, Resident) else value


@dataclass(frozen=True)
class ArrayKind:
    type: Type
    rank: int
    of_states: bool = False  # its last axis holds the words of one state, and is not in its .shape


@dataclass(frozen=True)
class AliasKind:
    """The same storage as an earlier parameter."""

    of: str


@dataclass(frozen=True)
class ScalarKind:
    """A weak scalar is a Python int or float: it takes the type of what it meets.

    Until then an int is held in 64 bits.
    """

    type: Type
    weak: bool
    traits: Traits = Traits.NONE

    @property
    def wide(self) -> bool:
        return Traits.WIDE in self.traits

    @staticmethod
    def of_int(value: int) -> ScalarKind:
        # An int beyond 64 bits can still meet a float. Meeting an integer type, it is refused.
        type = Type.I64 if Type.I64.holds(value) else Type.U64
        return ScalarKind(type, True, Traits.NONE if Type.I32.holds(value) else Traits.WIDE)


@dataclass(frozen=True)
class ConstantKind:
    value: object = field(compare=False)
    key: object


@dataclass(frozen=True)
class TupleKind:
    """Run-time scalars in a tuple, or in a NamedTuple or dataclass of the type `struct`."""

    items: tuple[ScalarKind | TupleKind, ...]
    struct: type | None = None


def item_names(name: str, count: int, struct: type | None) -> list[str]:
    """What a launch calls the items of a tuple or struct."""
    if fields := field_names(struct):
        return [f"{name}.{field}" for field in fields]
    return [f"{name}[{position}]" for position in range(count)]


def items_of(value: object) -> list[object] | None:
    """Those of a tuple, or the fields of a dataclass."""
    if isinstance(value, tuple):
        return list(value)
    names = field_names(type(value))
    return None if names is None else [getattr(value, name, None) for name in names]


Kind = ArrayKind | AliasKind | ScalarKind | ConstantKind | TupleKind


class _Identity:
    """Keeps an object alive, and equals only a holder of the same one."""

    def __init__(self, thing: object) -> None:
        self.thing = thing

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.thing is self.thing

    def __hash__(self) -> int:
        return id(self.thing)


_EQUAL_IF_SAME = frozenset((NoneType, int, bool, str, type, BuiltinFunctionType, Intrinsic))


def fingerprint(value: object, depth: int = 0) -> object:
    """Equal for two values only if a kernel that reads either compiles to the same IR."""
    if value is inspect.Parameter.empty:  # a name that is not defined, which is the usual case
        return value
    if type(value) in _EQUAL_IF_SAME:
        return type(value), value
    if isinstance(value, FunctionType):
        defaults = (*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values())
        return value, _Identity(value.__code__), defaults and fingerprint(defaults, depth + 1)
    if isinstance(value, np.generic):
        return type(value), value.tobytes()
    if isinstance(value, float):
        return float, struct.pack("d", value)
    if isinstance(value, int | str | range | np.dtype):
        return type(value), value
    if isinstance(value, np.ndarray | Resident):
        if not value.shape and (number := settled(value)) is not value:
            return fingerprint(number)
        return value.dtype, len(value.shape)
    if isinstance(value, tuple | list) and len(value) <= MAX_UNROLL and depth < 8:
        return type(value), tuple(fingerprint(item, depth + 1) for item in value)
    if isinstance(value, MethodType):
        return fingerprint(value.__func__, depth + 1), _Identity(value.__self__)
    if depth < 8 and not isinstance(value, tuple) and (items := items_of(value)):
        return _Identity(value), fingerprint(items, depth + 1)
    return _Identity(value)


@dataclass(frozen=True)
class Dependency:
    """Something outside the function that a lowering read, and how to read it again."""

    label: str
    fetch: Callable[[], object]
    key: object
