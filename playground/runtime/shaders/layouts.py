"""WGSL's types as they lie in memory, and the NumPy view of each of their fields."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from playground.compiler.diagnostics import CompileError
from playground.compiler.ir.types import Type
from playground.runtime.shaders.constants import SCALARS, Constants
from playground.runtime.shaders.parser import Declaration, Tokens, spelling, split

_SUFFIXES = {"f": Type.F32, "h": Type.F16, "i": Type.I32, "u": Type.U32}
_COMPOSITE = re.compile(r"(?:vec([234])|mat([234])x([234]))([fhiu]?)")


@dataclass(frozen=True)
class TypeLayout:
    """A scalar, a run of elements (a vector, matrix or array), or a struct."""

    size: int  # with one element for an array of run-time size
    align: int
    scalar: Type | None = None
    atomic: bool = False
    element: TypeLayout | None = None
    count: int | None = None  # None for an array of run-time size
    is_array: bool = False
    members: tuple[tuple[Declaration, int, TypeLayout], ...] = ()  # with their offsets

    @property
    def stride(self) -> int:
        """The bytes from one of these to the next."""
        return round_up(self.size, self.align)


@dataclass(frozen=True)
class StridedField:
    """All the numbers that one path of members leads to, as a strided array."""

    path: tuple[Declaration, ...]  # the variable, then members
    type: Type
    atomic: bool
    offset: int
    shape: tuple[int | None, ...]
    strides: tuple[int, ...]
    array_axes: int  # the leading axes that are arrays; the others are within a vector or matrix

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(step.name.text for step in self.path)

    @property
    def open_ended(self) -> bool:
        return self.shape[:1] == (None,)


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def layout_of(tokens: Tokens, constants: Constants) -> TypeLayout:
    name, arguments = tokens[0].text, split(tokens[2:-1])
    declaration = constants.module.declarations.get(name)
    if declaration and declaration.keyword == "alias":
        return layout_of(declaration.value, constants)
    if declaration and declaration.keyword == "struct":
        return _struct(declaration, constants)
    if name in SCALARS:
        return _scalar(SCALARS[name])
    if name == "atomic":
        return replace(layout_of(arguments[0], constants), atomic=True)
    if name == "array":
        element = layout_of(arguments[0], constants)
        count = constants.integer(arguments[1], 1) if arguments[1:] else None
        size = element.stride * (count or 1)
        return TypeLayout(size, element.align, element=element, count=count, is_array=True)
    if found := _COMPOSITE.fullmatch(name):
        length, columns, rows, suffix = found.groups()
        scalar = _scalar(_SUFFIXES[suffix]) if suffix else layout_of(arguments[0], constants)
        count = int(length or rows)
        align = scalar.size * round_up(count, 2)
        vector = TypeLayout(scalar.size * count, align, element=scalar, count=count)
        if length:
            return vector
        return TypeLayout(vector.stride * int(columns), align, element=vector, count=int(columns))
    raise CompileError(
        f"{spelling(tokens)} cannot be given a value",
        tokens[0].span,
        "A cell binds storage and uniform buffers, and no textures or samplers. "
        "Pass a picture as an array.",
    )


def _scalar(type: Type) -> TypeLayout:
    size = 4 if type is Type.BOOL else type.size
    return TypeLayout(size, size, type)


def _struct(declaration: Declaration, constants: Constants) -> TypeLayout:
    members, end, widest = [], 0, 1
    for member in declaration.members:
        layout = layout_of(member.type, constants)
        align, size = (
            constants.integer(given[0], 1) if (given := member.arguments(name)) else natural
            for name, natural in (("align", layout.align), ("size", layout.size))
        )
        offset = round_up(end, align)
        members.append((member, offset, layout))
        end, widest = offset + size, max(widest, align)
    return TypeLayout(round_up(end, widest), widest, members=tuple(members))


def fields(variable: Declaration, layout: TypeLayout) -> Iterator[StridedField]:
    def within(layout: TypeLayout, outer: StridedField) -> Iterator[StridedField]:
        if layout.scalar:
            yield replace(outer, type=layout.scalar, atomic=layout.atomic)
        elif layout.element:
            shape, strides = (*outer.shape, layout.count), (*outer.strides, layout.element.stride)
            axes = outer.array_axes + layout.is_array
            inner = replace(outer, shape=shape, strides=strides, array_axes=axes)
            yield from within(layout.element, inner)
        for member, offset, part in layout.members:
            inner = replace(outer, path=(*outer.path, member), offset=outer.offset + offset)
            yield from within(part, inner)

    return within(layout, StridedField((variable,), Type.U32, False, 0, (), (), 0))
