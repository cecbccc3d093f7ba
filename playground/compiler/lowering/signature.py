"""The interface between a front end and the runtime.

The runtime describes a call's arguments as *kinds*, which can key a cache. A `KernelDefinition`
lowers itself for those, and says what else the result depends on.
"""

from __future__ import annotations

import abc
import inspect
import math
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cached_property
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType, NoneType
from typing import Any, NamedTuple, TypeGuard, cast

import numpy as np

from playground.compiler.diagnostics import Source, Span
from playground.compiler.ir import Triple, Type, nodes as ir
from playground.compiler.ir.types import dtype_kind
from playground.compiler.language import Intrinsic
from playground.compiler.lowering.dialects import Dialect
from playground.compiler.lowering.limits import MAX_UNROLL
from playground.compiler.lowering.scalars import EXACT, Formula, ScalarKind

MISSING = inspect.Parameter.empty


class Resident:
    """An array that a kernel can use but that NumPy does not hold.

    It does not derive from `ABC`, whose `isinstance` is slow and would run in every launch.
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


def is_numpy_number(value: object) -> TypeGuard[np.generic]:
    return isinstance(value, np.generic) and dtype_kind(value.dtype) in "biufc"


def settled(value: object) -> object:
    """A device's single result, such as a sum, as a number. Anything else stays as it is."""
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
class ConstantKind:
    value: object = field(compare=False)
    key: object


@dataclass(frozen=True)
class TupleKind:
    """Run-time values in a tuple, or in a NamedTuple or dataclass of the type `struct`."""

    items: tuple[Kind, ...]
    struct: type | None = None


@dataclass(frozen=True)
class FieldsKind:
    """Something of a complex or a structured dtype. Each field is an argument of its own."""

    items: tuple[Kind, ...]
    dtype: np.dtype[Any]
    rank: int | None  # None for a complex number


def fields_of(dtype: np.dtype[Any]) -> dict[str, np.dtype[Any]]:
    """The parts of a complex dtype, or the fields of a structured one. Other dtypes have none."""
    if dtype.kind == "c":
        return dict.fromkeys(("real", "imag"), np.dtype(f"f{dtype.itemsize // 2}"))
    return {name: dtype[name] for name in dtype.names or ()}


def field_of(value: Any, name: str) -> Any:
    """A view of that field of an array."""
    return getattr(value, name) if value.dtype.kind == "c" else value[name]


def field_names(kind: object) -> tuple[str, ...] | None:
    """None unless this is a NamedTuple or dataclass type."""
    if not isinstance(kind, type):
        return None
    if issubclass(kind, tuple):
        return getattr(kind, "_fields", None)
    return tuple(field.name for field in fields(kind)) if is_dataclass(kind) else None


def item_names(name: str, count: int, struct: type | None) -> list[str]:
    """What a launch calls the items of a tuple or struct."""
    if fields := field_names(struct):
        return [f"{name}.{field}" for field in fields]
    return [f"{name}[{position}]" for position in range(count)]


def parameter_of(name: str) -> str:
    """The parameter of which an item or a field with this name is a part."""
    return name.partition(".")[0].partition("[")[0]


def items_of(value: object) -> list[object] | None:
    """The items of a tuple or the fields of a dataclass. None for anything else."""
    if isinstance(value, tuple):
        return list(value)
    names = field_names(type(value))
    return None if names is None else [getattr(value, name, None) for name in names]


Kind = ArrayKind | AliasKind | ScalarKind | ConstantKind | TupleKind | FieldsKind


def items_of_kind(name: str, kind: TupleKind | FieldsKind) -> list[tuple[str, Kind]]:
    """Each item's kind, with what a launch calls it."""
    if isinstance(kind, FieldsKind):
        names = [f"{name}.{field}" for field in fields_of(kind.dtype)]
    else:
        names = item_names(name, len(kind.items), kind.struct)
    return list(zip(names, kind.items, strict=True))


def arrays_among(kinds: Mapping[str, Kind]) -> Iterator[tuple[str, ArrayKind]]:
    for name, kind in kinds.items():
        if isinstance(kind, ArrayKind):
            yield name, kind
        elif isinstance(kind, TupleKind | FieldsKind):
            yield from arrays_among(dict(items_of_kind(name, kind)))


@dataclass(frozen=True)
class Sizes:
    """The launch's shapes and block. A front end that relies on one adds an `Assumption`."""

    shapes: Mapping[str, tuple[int, ...]]
    block: Triple

    def value(self, node: ir.Expression) -> int | None:
        """That of an integer expression, or None unless these sizes decide it."""
        match node:
            case ir.Const(value):
                return int(value)
            case ir.Builtin(ir.Quantity.BLOCK_DIM, axis):
                return self.block[axis]
            case ir.Extent(array, axis) if array.name in self.shapes:
                shape = self.shapes[array.name]
                return math.prod(shape) if array.whole else shape[axis]
            case ir.Apply(op, operands, Type.I64):
                known = [n for operand in operands if (n := self.value(operand)) is not None]
                return int(EXACT[op](*known)) if len(known) == len(operands) else None
        return None


class Assumption(NamedTuple):
    """The IR is for this value of a size. None stands for any that is not from 1 to `most`."""

    size: ir.Expression
    most: float
    value: int | None

    @staticmethod
    def about(size: ir.Expression, most: float, sizes: Sizes) -> Assumption:
        value = sizes.value(size)
        return Assumption(size, most, value if value and 0 < value <= most else None)


class _Identity:
    """Keeps an object alive, and equals only a holder of the same one."""

    def __init__(self, thing: object) -> None:
        self.thing = thing

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.thing is self.thing

    def __hash__(self) -> int:
        return id(self.thing)


_UNCHANGING = int, float, str, type, ModuleType, Intrinsic  # in all that a fingerprint takes
_EQUAL_IF_SAME = frozenset((NoneType, int, bool, str, type, BuiltinFunctionType, Intrinsic))


def fingerprint(value: object, depth: int = 0) -> object:
    """Equal for two values only if a kernel that reads either compiles to the same IR."""
    if value is MISSING:  # a name that is not defined, which is the usual case
        return value
    if type(value) in _EQUAL_IF_SAME or isinstance(value, np.dtype):
        return type(value), value
    if isinstance(value, FunctionType):
        defaults = (*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values())
        return value, _Identity(value.__code__), defaults and fingerprint(defaults, depth + 1)
    if isinstance(value, np.generic):
        return type(value), value.tobytes()
    if isinstance(value, float):
        return float, struct.pack("d", value)
    if isinstance(value, complex):
        return complex, struct.pack("dd", value.real, value.imag)
    if isinstance(value, int | str | bytes | range):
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


@dataclass(frozen=True)
class Parameter:
    name: str
    default: object
    comptime: bool
    span: Span
    kind: type | None = None  # the T of `Comptime[T]`, where that is bool, int, float or str


@dataclass(frozen=True)
class Lowered:
    """A kernel's IR for one set of argument kinds, and what a launch needs beside it."""

    kernel: ir.Kernel
    dialect: Dialect
    sources: tuple[Source, ...]  # the kernel's own first
    dependencies: tuple[Dependency, ...] = ()  # the IR is valid while all of these are current
    global_arrays: Mapping[str, Callable[[], object]] = field(default_factory=dict)
    globals_read: Mapping[str, Callable[[], object]] = field(default_factory=dict)
    # Parameters of the IR that the host derives from the scalar arguments.
    formulas: Mapping[str, Formula] = field(default_factory=dict)
    named: frozenset[ir.Variable] = frozenset()  # those that belong to a variable of the user's
    assumptions: frozenset[Assumption] = frozenset()

    def serves(self, sizes: Sizes) -> bool:
        if not self.assumptions:
            return True
        shapes = {name: cast(Resident, get()).shape for name, get in self.global_arrays.items()}
        sizes = Sizes({**shapes, **sizes.shapes}, sizes.block)
        return all(Assumption.about(a.size, a.most, sizes) == a for a in self.assumptions)

    def is_current(self) -> bool:
        for fetch, same, key in self._guards:
            if (found := fetch()) is not same and fingerprint(found) != key:
                return False
        return True

    @cached_property
    def _guards(self) -> list[tuple[Callable[[], object], object, object]]:
        """Each launch runs these, so a value that cannot change is first known by its identity."""
        guards = []
        for item in self.dependencies:
            found = item.fetch()
            is_fixed = isinstance(found, _UNCHANGING) and fingerprint(found) == item.key
            guards.append((item.fetch, found if is_fixed else object(), item.key))
        return guards


class Declaration(abc.ABC):
    """A function's name and parameters, in any language."""

    @property
    @abc.abstractmethod
    def name(self) -> str: ...

    @property
    @abc.abstractmethod
    def span(self) -> Span: ...

    @property
    @abc.abstractmethod
    def parameters(self) -> tuple[Parameter, ...]: ...

    @cached_property
    def signature(self) -> inspect.Signature:
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        each = (inspect.Parameter(p.name, kind, default=p.default) for p in self.parameters)
        return inspect.Signature([*each])

    @cached_property
    def defaults(self) -> dict[str, object]:
        return {p.name: p.default for p in self.parameters if p.default is not MISSING}

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(parameter.name for parameter in self.parameters)

    @cached_property
    def _positions(self) -> tuple[int, int]:
        """How many arguments must go by position, and how many may."""
        kinds = [each.kind for each in self.signature.parameters.values()]
        only = kinds.count(inspect.Parameter.POSITIONAL_ONLY)
        return only, only + kinds.count(inspect.Parameter.POSITIONAL_OR_KEYWORD)

    @cached_property
    def arity(self) -> int | None:
        """So many positional arguments are one for each parameter. None if any is keyword-only."""
        return len(self.names) if len(self.names) == self._positions[1] else None

    def takes(self, positional: int, names: Iterable[str]) -> bool:
        """Whether a call may give so many arguments by position, and then these by name."""
        only, most = self._positions
        by_name = not names or set(self.names[max(positional, only) :]).issuperset(names)
        return positional <= most and by_name


class KernelDefinition(Declaration):
    """A kernel in any language, as its front end has read it."""

    @property
    def module(self) -> str | None:
        """The name of the Python module that defines it."""
        return None

    @property
    def stored_parameters(self) -> frozenset[str]:
        """Those that its text stores into."""
        return frozenset()

    @property
    def unused_parameters(self) -> frozenset[str]:
        """Those of which its text takes at most the size."""
        return frozenset()

    @abc.abstractmethod
    def lower(self, kinds: Mapping[str, Kind], over_rank: int | None, sizes: Sizes) -> Lowered:
        """`over_rank` is the number of axes of the launch's shape, if the call gives one."""
