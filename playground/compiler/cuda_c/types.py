"""The types of C++, laid out as on a 64-bit machine.

Types that have the same values are one type here: `long` and `long long`, or `char` and
`signed char`. `volatile` and `__restrict__` are dropped.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeVar

from playground.compiler.ir import Type

if TYPE_CHECKING:
    from playground.compiler.cuda_c.tree import Function

_NAMES = {
    Type.BOOL: "bool",
    **{Type.I8: "char", Type.I16: "short", Type.I32: "int", Type.I64: "long long"},
    **{Type.F16: "half", Type.BF16: "__nv_bfloat16", Type.F32: "float", Type.F64: "double"},
}
_NAMES |= {Type(f"u{t.bits}"): f"unsigned {name}" for t, name in _NAMES.items() if t.is_signed}


@dataclass(frozen=True)
class CType:
    const: bool = field(default=False, kw_only=True)

    def __str__(self) -> str:
        return "const " * self.const + self.spelling()

    def spelling(self) -> str:
        raise NotImplementedError

    @property
    def size(self) -> int:
        """In bytes. It is 0 for a type that is incomplete."""
        return 0

    @property
    def alignment(self) -> int:
        return self.size or 1


@dataclass(frozen=True)
class Void(CType):
    def spelling(self) -> str:
        return "void"


@dataclass(eq=False)
class Enumeration:
    name: str
    is_scoped: bool
    scope: Any


@dataclass(frozen=True)
class Arithmetic(CType):
    ir: Type
    enumeration: Enumeration | None = None

    def spelling(self) -> str:
        return self.enumeration.name if self.enumeration else _NAMES[self.ir]

    @property
    def size(self) -> int:
        return self.ir.size


@dataclass(frozen=True)
class Pointer(CType):
    to: CType

    def __str__(self) -> str:
        return f"{self.to}*" + " const" * self.const

    @property
    def size(self) -> int:
        return 8


@dataclass(frozen=True)
class Reference(CType):
    """Only declarations have this type. In the typed tree a reference is a pointer."""

    to: CType
    takes_temporaries: bool = False  # it is written &&

    def spelling(self) -> str:
        return f"{self.to}&"

    @property
    def size(self) -> int:
        return 8


@dataclass(frozen=True)
class Array(CType):
    """It is never const itself, but its elements may be."""

    element: CType
    length: int | Placeholder | None

    def spelling(self) -> str:
        lengths, element = dimensions(self)
        return f"{element}{''.join(f'[{length or str()}]' for length in lengths)}"

    @property
    def size(self) -> int:
        return self.element.size * self.length if isinstance(self.length, int) else 0

    @property
    def alignment(self) -> int:
        return self.element.alignment


@dataclass(frozen=True)
class Signature(CType):
    result: CType
    parameters: tuple[CType, ...]
    is_variadic: bool = False

    def spelling(self) -> str:
        return f"{self.result}({', '.join(map(str, self.parameters))})"


@dataclass(eq=False)
class Field:
    name: str
    type: CType  # as declared, so it may be a reference
    offset: int
    default: Any = None  # where its initialiser stands


@dataclass(eq=False)
class Record:
    """A struct, a class or a union."""

    name: str
    scope: Any
    is_union: bool = False
    fields: list[Field] = field(default_factory=list)
    size: int = 0
    alignment: int = 1
    end: int = 0  # of the fields so far
    weight: int = 1  # it and its fields at any depth, which many steps walk through
    destructor: Function | None = None
    template: object = None  # and its arguments, if it is an instance of one
    arguments: tuple[object, ...] = ()

    def add_field(self, name: str, type: CType, alignment: int = 1) -> Field:
        alignment = max(alignment, type.alignment)
        offset = 0 if self.is_union else _rounded_up(self.end, alignment)
        self.end, self.alignment = max(self.end, offset + type.size), max(self.alignment, alignment)
        inner = dimensions(type)[1]
        self.weight += inner.record.weight if isinstance(inner, Struct) else 1
        self.fields.append(Field(name, type, offset))
        return self.fields[-1]

    def complete(self) -> None:
        self.size = _rounded_up(max(self.end, 1), self.alignment)


@dataclass(frozen=True)
class Struct(CType):
    record: Record

    def spelling(self) -> str:
        return self.record.name

    @property
    def size(self) -> int:
        return self.record.size

    @property
    def alignment(self) -> int:
        return self.record.alignment


@dataclass(frozen=True)
class Placeholder(CType):
    """What deduction fills in: `auto`, or a template's parameter. With no name, it fits anything.

    With a `template`, it is an instance of that for arguments that have placeholders in them.
    """

    name: str = ""
    template: object = None
    arguments: tuple[object, ...] = ()

    def spelling(self) -> str:
        return self.name or "auto"


VOID, AUTO = Void(), Placeholder("auto")
BOOL, CHAR, INT = Arithmetic(Type.BOOL), Arithmetic(Type.I8), Arithmetic(Type.I32)
UNSIGNED, LONG, SIZE = Arithmetic(Type.U32), Arithmetic(Type.I64), Arithmetic(Type.U64)
FLOAT, DOUBLE = Arithmetic(Type.F32), Arithmetic(Type.F64)

_T = TypeVar("_T", bound=CType)


def _rounded_up(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment


def with_const(type: _T, const: bool = True) -> _T:
    if isinstance(type, Array):
        return replace(type, element=with_const(type.element, const))
    is_same = type.const == const or isinstance(type, Reference | Signature)
    return type if is_same else replace(type, const=const)


def plain(type: _T) -> _T:
    return with_const(type, False)


def is_const(type: CType) -> bool:
    return dimensions(type)[1].const


def referred(type: CType) -> CType:
    return type.to if isinstance(type, Reference) else type


def stored(type: CType) -> CType:
    """The type of what holds a variable or a field that is declared so."""
    return Pointer(type.to) if isinstance(type, Reference) else type


def decayed(type: CType) -> CType:
    """The type of a parameter that is declared so, and of such a value once it is read."""
    if isinstance(type, Array | Signature):
        return Pointer(type.element if isinstance(type, Array) else type)
    return plain(type)


def dimensions(type: CType) -> tuple[tuple[int, ...], CType]:
    """The lengths of nested arrays, with 0 for an unknown one, and the innermost element."""
    lengths = []
    while isinstance(type, Array):
        lengths.append(type.length if isinstance(type.length, int) else 0)
        type = type.element
    return tuple(lengths), type


def is_integer(type: CType) -> bool:
    return isinstance(type, Arithmetic) and not type.ir.is_float


def promoted(type: Arithmetic) -> Arithmetic:
    return INT if type.size < 4 and not type.ir.is_float else Arithmetic(type.ir)


def common(a: Arithmetic, b: Arithmetic) -> Arithmetic:
    """The usual arithmetic conversions. A half stays one only beside its like."""
    types = {promoted(a).ir, promoted(b).ir}
    if len(types) > 1:
        types = {type.widened for type in types}
    return Arithmetic(max(types, key=lambda type: (type.is_float, type.bits, type.is_unsigned)))


def members(type: Struct) -> list[Field]:
    """The fields that hold its value. Of a union, that is the largest."""
    fields = type.record.fields
    return [max(fields, key=lambda f: f.type.size)] if type.record.is_union and fields else fields


def leaves(type: CType, name: str = "", offset: int = 0) -> Iterator[tuple[str, int, CType]]:
    """The name, the offset and the type of each number and pointer in an object."""
    if isinstance(type, Struct):
        for each in members(type):
            yield from leaves(stored(each.type), f"{name}_{each.name}", offset + each.offset)
    elif isinstance(type, Array):
        for n in range(dimensions(type)[0][0]):
            yield from leaves(type.element, f"{name}_{n}", offset + n * type.element.size)
    else:
        yield name, offset, plain(type)


def parts(type: CType) -> Iterator[CType]:
    """The type, and those of its elements and fields at any depth."""
    yield type
    if isinstance(type, Array):
        yield from parts(type.element)
    for each in type.record.fields if isinstance(type, Struct) else ():
        yield from parts(stored(each.type))


def number_types(type: CType) -> list[Type]:
    """Those of the numbers in an object, each once, the smallest first."""
    found = dict.fromkeys(part.ir for part in parts(type) if isinstance(part, Arithmetic))
    return sorted(found, key=lambda number: number.size)
