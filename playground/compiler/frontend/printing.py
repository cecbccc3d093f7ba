"""Turns what `print` and `assert` are given into text with gaps for the run-time numbers."""

from __future__ import annotations

import re
from collections.abc import Sequence
from enum import Enum

from playground.compiler.frontend.broadcasting import loaded
from playground.compiler.frontend.conversions import Site, refuse_methods
from playground.compiler.frontend.subscripts import attribute, element_of
from playground.compiler.frontend.values import (
    NONE,
    Complex,
    Formatted,
    Matrix,
    Static,
    Struct,
    Value,
    Vector,
    View,
    describe,
    has_items,
    is_scalar,
)
from playground.compiler.ir import Type, nodes as ir
from playground.compiler.ir.messages import Field, Message
from playground.compiler.language import Coordinates
from playground.compiler.lowering.scalars import Scalar

_MAX_PRINTED_NUMBERS = 64


class _Composer:
    def __init__(self, call: Site) -> None:
        self.call = call
        self.pieces: list[str | Field] = []
        self.values: list[ir.Expression] = []

    @property
    def message(self) -> Message:
        return Message(tuple(piece for piece in self.pieces if piece))

    def add(self, value: Value, conversion: str = "", spec: str = "") -> None:
        call = self.call
        value = element_of(value, call.span)
        value = loaded(call, value) if call.context.dialect.array_expressions else value
        if is_scalar(value):
            self.number(value, conversion, spec)
            return
        if isinstance(value, tuple) and conversion and spec:
            hint = "Leave out the conversion, and the format applies to each number."
            raise call.error(f"{describe(value)} cannot be padded as a whole", hint)
        refuse_methods(value, call.span, "format", "str", "repr")
        match value:
            case Formatted():
                for piece in value:
                    if isinstance(piece, tuple):
                        self.add(piece[0], _text(call, piece[1]), _text(call, piece[2]))
                    else:
                        self.add(piece)
            case Struct():
                labels = [f"{name}=" for name in value.names]
                self.items(f"{value.kind.__name__}(", value, ")", spec, labels)
            case Vector():
                self.items("vec(", value, ")", spec)
            case Matrix():
                self.items("mat(", value, ")", spec)
            case Complex():
                self.pieces.append("(")
                self.add(value[0], "", spec)
                self.add(value[1], "", "+" + spec.lstrip("+- "))
                self.pieces.append("j)")
            case tuple() if has_items(value):
                self.items("(", value, ",)" if len(value) == 1 else ")", spec)
            case Static(Coordinates()):
                self.add(
                    tuple(attribute(call.context, value, a, call.span) for a in "xyz"), "", spec
                )
            case Static(str() | Enum() | None as thing):
                self.constant({"r": repr, "a": ascii}.get(conversion, str)(thing), spec)
            case Type():
                self.constant(value.dtype.name, spec)
            case Static(thing) if hasattr(thing, "__name__"):
                self.constant(str(thing.__name__), spec)
            case _:
                hint = "Show its elements, or its .shape." if isinstance(value, View) else ""
                raise call.error(f"a kernel cannot show {describe(value)}", hint)

    def items(
        self, before: str, items: Sequence[Value], after: str, spec: str, labels: Sequence[str] = ()
    ) -> None:
        self.pieces.append(before)
        for position, item in enumerate(items):
            self.pieces.append(", " * (position > 0) + (labels[position] if labels else ""))
            self.add(item, "" if spec else "r", spec)
        self.pieces.append(after)

    def constant(self, thing: object, spec: str) -> None:
        self.pieces.append(self.tried(thing, spec))

    def tried(self, thing: object, spec: str) -> str:
        try:
            # A character may not exist, and a huge width would fill the memory.
            if re.search(r"\d{4}|c$", spec):
                raise ValueError("a kernel takes widths of up to 999, and no type c")
            return format(thing, spec)
        except (ValueError, OverflowError) as problem:
            raise self.call.error(f"the format {spec!r} does not fit: {problem}") from None

    def number(self, scalar: Scalar, conversion: str, spec: str) -> None:
        if isinstance(scalar, int | float):
            self.constant(repr(scalar) if conversion else scalar, spec)
            return
        value = self.call.context.natural(scalar, self.call.span)
        field = Field(value.type, spec, as_text=bool(conversion))
        self.tried("" if conversion else value.type.convert(1), spec)
        if isinstance(value, ir.Const):
            self.pieces.append(field.format(value.value))
        else:
            # A load is checked even where its print is dropped.
            self.pieces.append(field)
            self.values.append(self.call.context.loaded(value))


def _text(call: Site, value: Value) -> str:
    composer = _Composer(call)
    composer.add(value)
    if composer.values:
        raise call.error("a format's width must be known at compile time")
    return str(composer.message)


def print_values(
    call: Site, *values: Value, sep: Value = NONE, end: Value = NONE, flush: Value = NONE
) -> Value:
    composer = _Composer(call)
    for name, text in (("sep", sep), ("end", end)):
        if not (isinstance(text, Static) and isinstance(text.thing, str | None)):
            raise call.error(f"{name}= must be a string, not {describe(text)}")
    for position, value in enumerate(values):
        if position:
            composer.add(Static(" ") if sep == NONE else sep)
        composer.add(value)
    composer.add(Static("\n") if end == NONE else end)
    if len(composer.values) > _MAX_PRINTED_NUMBERS:
        message = f"one print can show up to {_MAX_PRINTED_NUMBERS} numbers"
        raise call.error(message, 'Print them in a loop, with end=" ".')
    call.context.emit(ir.Print(composer.message, tuple(composer.values), span=call.span))
    return NONE


def failed_assert(call: Site, message: Value) -> ir.Fault:
    composer = _Composer(call)
    composer.add(message)
    if len(composer.values) > ir.MAX_FAULT_NUMBERS:
        raise call.error(
            f"an assert can show up to {ir.MAX_FAULT_NUMBERS} numbers",
            "Print the others before it.",
        )
    headline = "an assert failed" + ": " * bool(composer.message.pieces)
    return ir.Fault(headline, "", composer.message, tuple(composer.values), span=call.span)
