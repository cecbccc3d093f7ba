"""Names with their qualifiers and template arguments, such as `std::vector<int>::iterator`."""

from __future__ import annotations

import re
from typing import NamedTuple

from playground.compiler.cuda_c import tree, types
from playground.compiler.cuda_c.parsing import declarators, expressions
from playground.compiler.cuda_c.parsing.cursor import KEYWORDS, Cursor
from playground.compiler.cuda_c.parsing.refusals import refusal
from playground.compiler.cuda_c.scopes import (
    Argument,
    Entity,
    Overloads,
    Scope,
    Template,
    merged,
)
from playground.compiler.cuda_c.semantics import conversions, overloads, templates
from playground.compiler.cuda_c.types import CType, Placeholder
from playground.compiler.diagnostics import CompileError, Span, suggestion


class Named(NamedTuple):
    text: str
    entity: Entity | None
    explicit: list[Argument]  # a function's template arguments
    within: Scope | None  # what qualifies it
    span: Span


def scope_of(entity: Entity | None) -> Scope | None:
    match entity:
        case Scope():
            return entity
        case (
            types.Struct(record=types.Record(scope=scope))
            | types.Arithmetic(enumeration=types.Enumeration(scope=scope))
        ):
            return scope  # type: ignore[no-any-return]
    return None


def qualified(p: Cursor) -> Named:
    """It stops before a `::` that no plain name follows. An unknown name has no entity."""
    start, within = p.position, p.scope.file if p.accept("::") else None
    while True:
        p.accept("template")
        text = declarators.operator_name(p) if p.text == "operator" else p.name().text
        if within is None:
            entity = p.scope.look_up(text)
        else:
            outer = within.parent.look_up(text) if within.is_file and within.parent else None
            entity = merged(within.member(text), outer)
        entity, explicit = with_arguments(p, entity, start)
        if p.text != "::" or p.tokens[p.position + 1].kind != "name" or entity is None:
            return Named(text, entity, explicit, within, p.since(start))
        while isinstance(entity, Placeholder) and p.accept("::"):  # in a pattern, anything goes
            p.accept("template")
            p.advance()
            if p.text == "<":
                _skip_angles(p)
            if p.text != "::":
                return Named(text, Placeholder(), [], None, p.since(start))
        if (within := scope_of(entity)) is None:
            raise CompileError(f"{text} is no namespace or class", p.since(start))
        p.advance()


def with_arguments(
    p: Cursor, entity: Entity | None, start: int
) -> tuple[Entity | None, list[Argument]]:
    """Reads the `<...>` after a template's name."""
    if p.text != "<":
        return entity, []
    if isinstance(entity, types.Struct) and isinstance(entity.record.template, Template):
        entity = entity.record.template  # inside a class template, its name is both
    if isinstance(entity, Template):
        given = template_arguments(p)
        span = p.since(start)
        arguments = templates.completed(entity, templates.by_position(entity, given, span), span)
        return templates.instantiate(entity, arguments, span), []
    if isinstance(entity, Overloads) and any(isinstance(f, Template) for f in entity.functions):
        return entity, template_arguments(p)
    return entity, []


def template_arguments(p: Cursor) -> list[Argument]:
    arguments: list[Argument] = []
    with p.brackets("<"):
        while p.text != ">" and (not arguments or p.accept(",")):
            arguments.append(template_argument(p))
    return arguments


def template_argument(p: Cursor) -> Argument:
    start = p.position
    try:
        if declarators.at_type(p) and not declarators.at_construction(p):
            found: Argument = declarators.type_name(p)
        elif isinstance(
            given := overloads.settled(expressions.conditional(p)), tree.FunctionAddress
        ):
            found = given.function
        else:
            found = int(conversions.constant(given, "a template's argument").value)
        if not p.is_pattern or p.text in (",", ">"):
            return found
    except CompileError:
        if not p.is_pattern:
            raise
    p.position = start
    while p.text not in (",", ">"):
        (_skip_angles if p.text == "<" else Cursor.skip_group)(p)
    return Placeholder()


def _skip_angles(p: Cursor) -> None:
    depth = 0
    while depth := depth + (p.text == "<") - (p.text == ">"):
        p.skip_group()
    p.advance()


def unknown(p: Cursor, named: Named, role: str = "declared") -> CompileError:
    """If the name stands in a declaration that could not be read, that is the cause."""
    text, scope = named.text, named.within or p.scope
    if refused := refusal(text, named.span) or p.scope.file.failures.get(text):
        return refused
    hint = suggestion(text, scope.names if named.within else scope.visible_names() | KEYWORDS)
    for header, place in p.file.missing[:1] if not hint else ():
        hint = f"It may be in {header}, which line {place.line} includes, but which is not there."
    if named.span.text.startswith("std::"):
        hint = "A kernel prints with printf." if text in ("cout", "cerr") else hint
        return CompileError(f"{named.span.text} is not supported here", named.span, hint)
    if re.match("cuda(Malloc|Free|Mem|Device|Stream|Event|Get)", text) and not p.scope.look_up(
        "cudaFree"
    ):
        hint = "Only host code can call it. To run a whole program, use %%cuda."
        return CompileError(f"{text} is not available in a kernel", named.span, hint)
    return CompileError(
        f"{named.span.text if named.within else text} is not {role}", named.span, hint
    )


def as_type(named: Named) -> CType | None:
    return named.entity if isinstance(named.entity, CType) else None


def is_value(entity: Entity | None) -> bool:
    return isinstance(entity, tree.Variable | tree.Expression | types.Field | Overloads)
