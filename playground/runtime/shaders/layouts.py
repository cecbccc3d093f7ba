"""WGSL's types as they lie in memory, and the constant expressions that decide their sizes.

Each field of a type is described as a strided NumPy view of its buffer.
"""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from playground.compiler.diagnostics import CompileError
from playground.compiler.ir import Number, Type
from playground.runtime.shaders import parser
from playground.runtime.shaders.parser import Declaration, Module, Tokens

SCALARS = {str(type): type for type in Type if type.bits >= 32 or type in (Type.F16, Type.BOOL)}

_FUNCTIONS: Mapping[str, Callable[..., Any]] = {
    "min": min,
    "max": max,
    "abs": abs,
    "clamp": lambda value, low, high: min(max(value, low), high),
    "select": lambda otherwise, then, condition: then if condition else otherwise,
    "ceil": lambda value: float(math.ceil(value)),
    "floor": lambda value: float(math.floor(value)),
    "sqrt": math.sqrt,
    "log2": math.log2,
    "pow": math.pow,
}
_SUFFIXES = {"f": Type.F32, "h": Type.F16, "i": Type.I32, "u": Type.U32}
_COMPOSITE = re.compile(r"(?:vec([234])|mat([234])x([234]))([fhiu]?)")


def _divide(a: Any, b: Any) -> Any:
    whole = isinstance(a, int) and isinstance(b, int)
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) if whole else a / b


# Each operator's precedence and meaning. A remainder has the sign of the dividend.
_BINARY: Mapping[str, tuple[int, Callable[[Any, Any], Any]]] = {
    "||": (1, operator.or_),
    "&&": (1, operator.and_),
    "==": (2, operator.eq),
    "!=": (2, operator.ne),
    "<": (2, operator.lt),
    "<=": (2, operator.le),
    ">": (2, operator.gt),
    ">=": (2, operator.ge),
    "|": (3, operator.or_),
    "^": (3, operator.xor),
    "&": (3, operator.and_),
    "<<": (4, lambda a, b: a << min(b, 64)),
    ">>": (4, operator.rshift),
    "+": (5, operator.add),
    "-": (5, operator.sub),
    "*": (6, operator.mul),
    "/": (6, _divide),
    "%": (6, lambda a, b: a - int(_divide(a, b)) * b),
}


class Constants:
    def __init__(self, module: Module, overrides: Mapping[str, Number]) -> None:
        self.module = module
        self._known: dict[str, Any] = dict(overrides)

    def within(self, function: Declaration) -> Constants:
        """With the function's own constants, wherever in it they stand."""
        own = {each.name.text: each for each in function.constants()}
        module = replace(self.module, declarations=self.module.declarations | own)
        return Constants(module, {name: v for name, v in self._known.items() if name not in own})

    def integer(self, tokens: Tokens, least: int = 0) -> int:
        value = self.evaluate(tokens)
        if type(value) is not int or value < least:
            message = (
                f"{parser.spelling(tokens)} is {value}, but must be an integer of {least} or more"
            )
            raise CompileError(message, tokens[0].span)
        return value

    def evaluate(self, tokens: Tokens) -> Any:
        try:
            value, end = self._binary(tokens, 0, 0)
            if end == len(tokens):
                return value
        except (LookupError, ArithmeticError, TypeError, ValueError, RecursionError):
            pass
        raise CompileError(
            f"the value of {parser.spelling(tokens)} cannot be worked out before the launch",
            tokens[0].span,
            f"A size can use numbers, constants, operators, casts and {', '.join(_FUNCTIONS)}.",
        )

    def scalar_type(self, name: str) -> Type | None:
        seen = set()
        while (alias := self.module.declarations.get(name)) and name not in seen:
            seen.add(name)
            name = alias.value[0].text if alias.keyword == "alias" else ""
        return SCALARS.get(name)

    def value_of(self, declaration: Declaration) -> Any:
        name = declaration.name.text
        if name not in self._known:
            value, end = self._binary(declaration.value, 0, 0)
            if end != len(declaration.value):
                raise ValueError(name)
            type = self.scalar_type(declaration.type[0].text) if declaration.type else None
            self._known[name] = float(value) if type and type.is_float else value
        return self._known[name]

    def _binary(self, tokens: Tokens, at: int, weakest: int) -> tuple[Any, int]:
        left, at = self._unary(tokens, at)
        while at < len(tokens):
            pair = "".join(token.text for token in tokens[at : at + 2])
            symbol, width = (pair, 2) if pair in ("<<", ">>", "<=", ">=") else (tokens[at].text, 1)
            if symbol not in _BINARY or _BINARY[symbol][0] <= weakest:
                break
            precedence, function = _BINARY[symbol]
            right, at = self._binary(tokens, at + width, precedence)
            if isinstance(left, tuple) or isinstance(right, tuple) or max(left, right) > 1e300:
                raise ValueError(symbol)
            left = function(left, right)
        return left, at

    def _unary(self, tokens: Tokens, at: int) -> tuple[Any, int]:
        if (symbol := tokens[at].text) in ("-", "!"):
            value, at = self._unary(tokens, at + 1)
            return -value if symbol == "-" else not value, at
        value, at = self._primary(tokens, at)
        while at < len(tokens) and tokens[at].text in (".", "["):
            if tokens[at].text == ".":
                value, at = value["xyzwrgba".index(tokens[at + 1].text) % 4], at + 2
            else:
                end = parser.closing(tokens, at)
                value, at = value[self.integer(tokens[at + 1 : end])], end + 1
        return value, at

    def _primary(self, tokens: Tokens, at: int) -> tuple[Any, int]:
        text = tokens[at].text
        if text == "(":
            value, at = self._binary(tokens, at + 1, 0)
            return value, at + 1
        if not tokens[at].is_name:
            return _number(text), at + 1
        if text in ("true", "false"):
            return text == "true", at + 1
        after = parser.closing(tokens, at + 1) + 1 if parser.is_template(tokens, at + 1) else at + 1
        if after == len(tokens) or tokens[after].text != "(":
            return self.value_of(self.module.declarations[text]), after
        end = parser.closing(tokens, after)
        arguments = [self.evaluate(item) for item in parser.split(tokens[after + 1 : end])]
        if type := self.scalar_type(text):
            return type.convert(*arguments), end + 1
        if re.fullmatch(r"vec[234][iu]?|array", text):
            splat = len(arguments) == 1 and text != "array"
            return tuple(arguments * (int(text[3]) if splat else 1)), end + 1
        return _FUNCTIONS[text](*arguments), end + 1


def _number(text: str) -> Number:
    if whole := re.fullmatch(r"(0[xX][0-9a-fA-F]+|\d+)l?[iu]?", text):
        return int(whole[1], 0)
    digits = re.sub("(l?f|h)$", "", text)
    if "x" not in text.lower():
        return float(digits)
    return float.fromhex(digits if "p" in text.lower() else text)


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

    def part(self, step: str | Tokens) -> TypeLayout:
        """The type of a member or an element. A swizzle keeps the type of its vector."""
        if not isinstance(step, str):
            return self.element or self
        return next((part for member, _, part in self.members if member.name.text == step), self)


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
    name, arguments = tokens[0].text, parser.split(tokens[2:-1])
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
        f"{parser.spelling(tokens)} cannot be given a value",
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
