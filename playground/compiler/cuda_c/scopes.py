"""Scopes, and the things that a name can stand for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from playground.compiler.cuda_c import tree
from playground.compiler.cuda_c.types import CType, Field, Record, Signature
from playground.compiler.diagnostics import CompileError, Span

LIBRARY_PREFIX = "<library "  # of the names of our own headers
CONSTRUCTOR, DESTRUCTOR, CONVERSION = "<constructor>", "<destructor>", "<conversion>"

Argument: TypeAlias = "CType | int | tree.Function"  # of a template


@dataclass
class TemplateParameter:
    name: str
    span: Span
    type: CType | None  # None if it is a type itself
    default: Callable[[Scope], Argument] | None


@dataclass(eq=False)
class Template:
    """Of a function if it has a `pattern`, and otherwise of a class or an alias."""

    name: str
    span: Span
    parameters: list[TemplateParameter]
    scope: Scope
    # Parses the declaration in a scope that has the arguments. It hands what it makes to the
    # callback before any of its members, which may name it.
    make: Callable[[Scope, Callable[[Any], None]], None]
    pattern: tree.Function | None = None  # as declared, with placeholders in its types
    # What is defined outside a class template: each one's parameters, and how to parse it.
    members: list[tuple[list[TemplateParameter], Callable[[Scope], object]]] = field(
        default_factory=list
    )


@dataclass
class Overloads:
    functions: list[tree.Function | Template]


Entity: TypeAlias = "tree.Variable | tree.Expression | Field | CType | Scope | Overloads | Template"


@dataclass(eq=False)
class Scope:
    parent: Scope | None = None
    record: Record | None = None  # whose members it holds
    is_namespace: bool = False
    names: dict[str, Entity] = field(default_factory=dict)
    usings: list[Scope] = field(default_factory=list)
    # These two are used in the scope of a whole file.
    instances: dict[tuple[Template, tuple[Argument, ...]], Any] = field(default_factory=dict)
    failures: dict[str, CompileError] = field(default_factory=dict)  # by the names they mention

    def outwards(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    @property
    def file(self) -> Scope:
        return next(each for each in self.outwards() if each.is_file)

    @property
    def is_file(self) -> bool:
        """The library's scope lies around that of each file."""
        return self.is_namespace and "::" in self.names

    def member(self, name: str, seen: tuple[Scope, ...] = ()) -> Entity | None:
        """What it has under this name, or a namespace that it uses has."""
        found = self.names.get(name)
        for used in self.usings:
            if (found is None or isinstance(found, Overloads)) and used not in seen:
                found = merged(found, used.member(name, (*seen, self)))
        return found

    def look_up(self, name: str) -> Entity | None:
        """A file's functions join the library's of the same name. Other names hide outer ones."""
        for scope in self.outwards():
            if (found := scope.member(name) if scope.usings else scope.names.get(name)) is not None:
                if isinstance(found, Overloads) and scope.is_namespace and scope.parent:
                    return merged(found, scope.parent.look_up(name))
                return found
        return None

    def functions(self, name: str) -> list[tree.Function | Template]:
        found = self.member(name)
        return found.functions if isinstance(found, Overloads) else []

    def visible_names(self) -> set[str]:
        scopes = (each for scope in self.outwards() for each in (scope, *scope.usings))
        return {name for scope in scopes for name in scope.names if name.isidentifier()}

    def define(self, name: str, entity: Entity, span: Span) -> None:
        earlier = self.names.get(name)
        is_same = isinstance(earlier, CType) and earlier == entity
        if earlier is not None and not is_same and not is_library(span):
            line = getattr(getattr(earlier, "span", None), "line", None)
            hint = f"It is first declared on line {line}. " if line else ""
            hint += "To give a variable a new value, leave out the type."
            raise CompileError(f"{name} is declared twice in one scope", span, hint)
        self.names[name] = entity

    def add_function(self, name: str, function: tree.Function | Template, span: Span) -> None:
        if not isinstance(self.names.get(name), Overloads):
            self.define(name, Overloads([]), span)
        self.functions_here(name).append(function)

    def functions_here(self, name: str) -> list[tree.Function | Template]:
        found = self.names.get(name)
        return found.functions if isinstance(found, Overloads) else []


def file_scope(library: Scope | None) -> Scope:
    scope = Scope(library, is_namespace=True)
    scope.names["::"] = scope
    return scope


def with_names(parent: Scope, names: Mapping[str, Entity]) -> Scope:
    return Scope(parent, names=dict(names))


def merged(near: Entity | None, far: Entity | None) -> Entity | None:
    if isinstance(near, Overloads) and isinstance(far, Overloads):
        return Overloads([*dict.fromkeys([*near.functions, *far.functions])])
    return far if near is None else near


def declaration_of(function: tree.Function | Template) -> tree.Function:
    found = function.pattern if isinstance(function, Template) else function
    assert found is not None
    return found


def same_parameters(a: tree.Function, b: tree.Function) -> bool:
    def key(signature: Signature, this: CType | None) -> object:
        return signature.parameters, bool(this and this.const)

    is_alike = a.name != CONVERSION or a.signature.result == b.signature.result
    return is_alike and key(a.signature, a.this) == key(b.signature, b.this)


def is_library(span: Span) -> bool:
    return span.source.name.startswith(LIBRARY_PREFIX)


@contextmanager
def reported_at(span: Span) -> Iterator[None]:
    """An error inside our own headers is shown on the line that uses them."""
    try:
        yield
    except CompileError as error:
        if error.span and is_library(error.span) and not is_library(span):
            raise CompileError(error.message, span, error.hint) from None
        raise
