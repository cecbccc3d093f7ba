"""Declarations that begin with `template`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from playground.compiler.cuda_c import tree
from playground.compiler.cuda_c.parsing import classes, declarations, declarators, functions, names
from playground.compiler.cuda_c.parsing.cursor import Cursor
from playground.compiler.cuda_c.parsing.refusals import unsupported
from playground.compiler.cuda_c.scopes import (
    Argument,
    Scope,
    Template,
    TemplateParameter,
    declaration_of,
    same_parameters,
)
from playground.compiler.cuda_c.semantics import templates
from playground.compiler.cuda_c.types import Placeholder, Signature
from playground.compiler.diagnostics import CompileError

Made = Callable[[Any], None]


def template(p: Cursor) -> None:
    p.expect("template")
    if p.text != "<":  # an explicit instantiation, which a use makes anyway
        return p.skip_until(";")
    pattern = p.fork(Scope(p.scope))
    pattern.is_pattern = True
    parameters = _parameters(pattern)
    p.position = pattern.position
    if p.text == "using":
        _alias(p, parameters)
    elif p.text in ("struct", "class", "union") and _defines_class(p):
        _class(p, parameters)
    else:
        _function(p, pattern if parameters else p.fork(), parameters)


def _parameters(p: Cursor) -> list[TemplateParameter]:
    found: list[TemplateParameter] = []
    with p.brackets("<"):
        while p.text != ">" and (not found or p.accept(",")):
            start, type = p.position, None
            if p.text in ("typename", "class") and p.peek(2) not in ("::", "<"):
                p.advance()
            elif p.text == "template":
                raise unsupported("a template as a template's parameter", p.token.span)
            else:
                type = declarators.pointers(p, declarators.specifiers(p).type)
            if p.text == "...":
                raise unsupported("a template with any number of arguments", p.token.span)
            if type and p.text == "(":
                function = declarators.declarator(p, type)
                name, type = function.name, function.type
            else:
                name = p.advance().text if p.at_name else f"#{len(found)}"
            found.append(TemplateParameter(name, p.since(start), type, None))
            if p.accept("="):
                found[-1].default = _default(p.fork())
                names.template_argument(p)
            p.scope.names[name] = Placeholder(name)
    return found


def _default(place: Cursor) -> Callable[[Scope], Argument]:
    def parse(scope: Scope) -> Argument:
        p = place.fork(scope)
        p.is_pattern = any(map(templates.has_placeholder, scope.names.values()))
        return names.template_argument(p)

    return parse


def _alias(p: Cursor, parameters: list[TemplateParameter]) -> None:
    p.advance()
    name = p.name()
    p.expect("=")
    place = p.fork()

    def make(scope: Scope, made: Made) -> None:
        made(declarators.type_name(place.fork(scope)))

    p.scope.define(name.text, Template(name.text, name.span, parameters, p.scope, make), name.span)
    p.skip_until(";")


def _defines_class(p: Cursor) -> bool:
    ahead = p.fork()
    ahead.advance()
    declarators.attributes(ahead, declarators.Specifiers())
    return ahead.peek() in ("{", ";", ":", "<", "final")


def _class(p: Cursor, parameters: list[TemplateParameter]) -> None:
    place = p.fork()
    p.advance()
    declarators.attributes(p, declarators.Specifiers())
    name = p.name()
    earlier = p.scope.look_up(name.text) if p.text == "<" else p.scope.names.get(name.text)

    def make(scope: Scope, made: Made) -> None:
        classes.record(place.fork(scope), made)

    if p.text == "<":
        if parameters or not isinstance(earlier, Template):
            raise unsupported("a partial specialisation", name.span, "Use if constexpr.")
        given = templates.by_position(earlier, names.template_arguments(p), name.span)
        templates.specialise(earlier, templates.completed(earlier, given, name.span), make)
    elif not isinstance(earlier, Template):
        p.scope.define(
            name.text, Template(name.text, name.span, parameters, p.scope, make), name.span
        )
    elif p.text != ";":
        earlier.make, earlier.parameters = make, _with_defaults(parameters, earlier)
    p.skip_until("{", ";")
    if p.text == "{":
        p.skip_group()
    p.expect(";")


def _with_defaults(
    parameters: list[TemplateParameter], earlier: Template
) -> list[TemplateParameter]:
    for new, old in zip(parameters, earlier.parameters, strict=False):
        new.default = new.default or old.default
    return parameters


def _read(p: Cursor) -> tuple[tree.Function, declarators.Specifiers, declarators.Declarator]:
    given = declarators.specifiers(p, may_lack_type=True)
    found = declarators.declarator(p, given.type)
    declarators.attributes(p, given)
    if not isinstance(found.type, Signature):
        raise unsupported("a template of a variable", found.span, "Use a constexpr function.")
    return functions.function(p, given, found), given, found


def _function(p: Cursor, pattern: Cursor, parameters: list[TemplateParameter]) -> None:
    place = p.fork()
    declared, given, found = _read(pattern)
    p.position = pattern.position
    if not declared.parse_body:
        p.expect(";")

    def make(scope: Scope, made: Made) -> None:
        made(_read(place.fork(scope))[0])

    if isinstance(found.within, Placeholder) and isinstance(
        owner := found.within.template, Template
    ):
        owner.members.append(
            (parameters, lambda scope: declarations.declaration(place.fork(scope)))
        )
        return
    home = functions.home_of(p, given, found)
    others = [each for each in home.functions(declared.name) if isinstance(each, Template)]
    if not parameters:
        return _specialisation(declared, found, others, make)
    made = Template(declared.name, declared.span, parameters, p.scope, make, declared)
    for earlier in others:
        is_alike = [(a.name, a.type) for a in parameters] == [
            (b.name, b.type) for b in earlier.parameters
        ]
        is_announced = not declaration_of(earlier).parse_body or declared.is_library
        if is_alike and is_announced and same_parameters(declaration_of(earlier), declared):
            earlier.make, earlier.parameters = make, _with_defaults(parameters, earlier)
            made, earlier.pattern = earlier, declared
            break
    else:
        home.add_function(declared.name, made, declared.span)
    if declared.is_kernel and declared.parse_body:
        p.file.add_kernel(declared.name, made)


def _specialisation(
    declared: tree.Function,
    found: declarators.Declarator,
    candidates: list[Template],
    make: Callable[[Scope, Made], None],
) -> None:
    for each in candidates:
        bindings = templates.by_position(each, found.explicit, found.span)
        own = declaration_of(each).signature
        if len(own.parameters) == len(declared.signature.parameters):
            templates.deduce(own, declared.signature, bindings)
            return templates.specialise(each, templates.completed(each, bindings, found.span), make)
    raise CompileError(f"there is no template {declared.name} for this to specialise", found.span)
