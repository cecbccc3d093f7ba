"""Structs, classes, unions and enumerations."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from playground.compiler.cuda_c import tree, types
from playground.compiler.cuda_c.parsing import declarations, declarators, expressions, names
from playground.compiler.cuda_c.parsing.cursor import Cursor, SyntaxSlip
from playground.compiler.cuda_c.parsing.refusals import unsupported
from playground.compiler.cuda_c.scopes import Scope
from playground.compiler.cuda_c.semantics import conversions, operands
from playground.compiler.cuda_c.types import Arithmetic, CType, Record, Struct
from playground.compiler.diagnostics import CompileError

UNNAMED = "an unnamed struct"
_MOST_FIELDS = 4_096


def record(p: Cursor, made: Callable[[Any], None] | None = None) -> CType:
    """With `made`, it is a template's instance, which its scope does not get by name."""
    is_union, extras = p.advance().text == "union", declarators.Specifiers()
    declarators.attributes(p, extras)
    name = p.name() if p.at_name else None
    if made and p.text == "<":
        names.template_arguments(p)
    p.accept("final")
    if p.text == ":":
        raise unsupported("inheritance", p.token.span, "Make the base a field.")
    if name is None and p.text != "{":
        raise p.unexpected("a name")
    type = None
    if name and not made:
        is_here = p.text in ("{", ";")
        type = p.scope.names.get(name.text) if is_here else p.scope.look_up(name.text)
    if not isinstance(type, Struct) or (p.text == "{" and type.size):
        scope = Scope(p.scope)
        scope.record = Record(name.text if name else UNNAMED, scope, is_union)
        type = Struct(scope.record)
        if name:
            scope.names[name.text] = type
        if made:
            made(type)
        elif name:
            p.scope.define(name.text, type, name.span)
    if p.text == "{":
        _members(p, type.record)
        declarators.attributes(p, extras)
        type.record.alignment = max(type.record.alignment, extras.alignment)
        type.record.complete()
        is_declarator = p.at_name or p.text in (";", "*", "&", "const", "(")
        if not is_declarator or (
            p.at_name and p.peek() not in (";", ",") and declarators.at_type(p)
        ):
            hint = "A struct or a class ends with one."
            raise SyntaxSlip("a ; is missing after this", p.tokens[p.position - 1].span, hint)
    return type


def _members(p: Cursor, record: Record) -> None:
    inner = p.fork(record.scope)
    inner.function = inner.closure = None
    p.skip_group()
    with inner.brackets("{"):
        while inner.text != "}":
            if inner.accept("public", "private", "protected"):
                inner.expect(":")
            else:
                declarations.declaration(inner)
            if record.weight > _MOST_FIELDS:
                message = f"{record.name} has over {_MOST_FIELDS:,} fields, with those inside them"
                raise CompileError(message, inner.tokens[inner.position - 1].span, "Use arrays.")


def add_field(p: Cursor, found: declarators.Declarator, alignment: int) -> None:
    record = p.scope.record
    assert record is not None
    if p.text == ":":
        raise unsupported("a bit field", p.token.span, "Use shifts and masks.")
    if not found.type.size:
        raise p.scope.file.failures.get(str(found.type)) or CompileError(
            f"the size of {found.name}, a {found.type}, is not known here", found.span
        )
    field = record.add_field(found.name, found.type, alignment)
    p.scope.define(found.name, field, found.span)
    if p.text in ("=", "{"):
        p.accept("=")
        place = p.fork()
        declarators.skip_initialiser(p)

        def default(target: tree.Lvalue) -> tree.Expression:
            own = Scope(record.scope, names={"this": operands.address(target)})
            return expressions.initialiser(place.fork(own))

        field.default = default


def add_unnamed(p: Cursor, inner: Struct) -> None:
    """The fields of a union or a struct without a name are those of the class around it."""
    assert p.scope.record is not None
    whole = p.scope.record.add_field("", inner)
    for name, each in inner.record.scope.names.items():
        if isinstance(each, types.Field):
            p.scope.names[name] = types.Field(name, each.type, whole.offset + each.offset)


def enumeration(p: Cursor) -> CType:
    p.expect("enum")
    is_scoped = p.accept("class", "struct")
    name = p.name() if p.at_name else None
    if name and p.text not in ("{", ":"):
        if isinstance(known := p.scope.look_up(name.text), CType):
            return known
        raise CompileError(f"the enum {name.text} is not declared", name.span)
    base = declarators.specifiers(p).type if p.accept(":") else types.INT
    if not (isinstance(base, Arithmetic) and types.is_integer(base)):
        raise CompileError(f"an enum cannot be made of {base}", p.token.span)
    scope = Scope(p.scope)
    type = Arithmetic(
        base.ir, types.Enumeration(name.text if name else "an enum", is_scoped, scope)
    )
    if name:
        p.scope.define(name.text, type, name.span)
    number, outer = 0, p.scope
    with p.inside(scope), p.brackets("{"):
        while p.text != "}":
            item = p.name()
            if p.accept("="):
                number = int(conversions.constant(expressions.conditional(p), "its value").value)
            # Numbers that an int cannot hold have no enum type here.
            own = (
                type
                if base.ir.holds(number)
                else types.UNSIGNED
                if 0 < number < 2**32
                else types.LONG
            )
            for each in (scope,) if is_scoped else (scope, outer):
                each.define(item.text, tree.Constant(item.span, own, number), item.span)
            number += 1
            if not p.accept(","):
                break
    return type
