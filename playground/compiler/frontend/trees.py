"""Builds functions in the kernel language as syntax trees, for code that writes kernels.

The front end lowers such a tree as it does a parsed one. Its text is only a listing for people, to
which spans point.
"""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterable, Iterator, Sequence
from types import FunctionType
from typing import Any

from playground.compiler.diagnostics import Source, Span
from playground.compiler.frontend.definition import register_tree
from playground.compiler.frontend.syntax import BINARY, COMPARISONS, UNARY

# A string is a name, which may have dots. A number is a constant, and a sequence a tuple.
Term = ast.expr | str | int | Sequence["Term"]
Declaration = ast.FunctionDef | ast.ClassDef

_BINARY = {op: operator for operator, (op, _) in BINARY.items()}
_UNARY = {op: operator for operator, (op, _) in UNARY.items()} | {"not": ast.Not}
_COMPARISONS = {op: operator for operator, (op, _, _) in COMPARISONS.items()}


def expression(term: Term, use: type[ast.expr_context] = ast.Load) -> ast.expr:
    if isinstance(term, str):
        owner, _, name = term.rpartition(".")
        return ast.Attribute(expression(owner), name, use()) if owner else ast.Name(name, use())
    if isinstance(term, int):
        return ast.Constant(term)
    if isinstance(term, ast.expr):
        return term
    return ast.Tuple([expression(each, use) for each in term], use())


def apply(name: str, /, *operands: Term, **keywords: Term) -> ast.expr:
    """The operator of the op with this name if it has one, and else a call."""
    nodes = [expression(operand) for operand in operands]
    if name in _BINARY:
        return ast.BinOp(nodes[0], _BINARY[name](), nodes[1])
    if name in _COMPARISONS:
        return ast.Compare(nodes[0], [_COMPARISONS[name]()], nodes[1:])
    if name in _UNARY:
        return ast.UnaryOp(_UNARY[name](), nodes[0])
    named = [ast.keyword(key, expression(value)) for key, value in keywords.items()]
    return ast.Call(expression(name), nodes, named)


def item(array: str, index: Term, use: type[ast.expr_context] = ast.Load) -> ast.expr:
    return ast.Subscript(expression(array), expression(index), use())


def assign(target: Term, value: Term) -> ast.stmt:
    return ast.Assign([expression(target, ast.Store)], expression(value), lineno=0)


def store(array: str, index: Term, value: Term) -> ast.stmt:
    return assign(item(array, index, ast.Store), value)


def loop(counter: str, values: Term, body: list[ast.stmt]) -> ast.stmt:
    return ast.For(expression(counter, ast.Store), expression(values), body, [], lineno=0)


def returning(value: Term) -> ast.stmt:
    return ast.Return(expression(value))


def function(
    name: str, parameters: Iterable[str], body: list[ast.stmt], comptime: Collection[str] = ()
) -> ast.FunctionDef:
    named = [ast.arg(p, expression("Comptime") if p in comptime else None) for p in parameters]
    return ast.FunctionDef(
        name, ast.arguments([], named, None, [], [], None, []), body, [], lineno=0
    )


def subclass(name: str, base: str, about: str, methods: Iterable[ast.FunctionDef]) -> ast.ClassDef:
    return ast.ClassDef(name, [expression(base)], [], [ast.Expr(ast.Constant(about)), *methods], [])


class Module:
    """Functions and classes that can refer to each other. Equal modules have an equal `listing`."""

    def __init__(self, name: str, declarations: Sequence[Declaration]) -> None:
        self._declarations = declarations
        self.listing = _Listing(name, ast.unparse(ast.Module([*declarations], [])) + "\n")

    def define(self, namespace: dict[str, Any]) -> None:
        """Adds its functions and classes to the namespace, which becomes their globals."""
        # Each statement takes one line of the listing.
        lines = (number for number, line in enumerate(self.listing.lines, 1) if line)
        for statement in self._declarations:
            for node, number in _numbered(statement, lines, 0):
                node.lineno = number  # type: ignore[attr-defined]
        for declaration in self._declarations:
            namespace[declaration.name] = self._defined(declaration, namespace)

    def _defined(self, node: Declaration, namespace: dict[str, Any]) -> type | FunctionType:
        if isinstance(node, ast.FunctionDef):
            return register_tree(node, self.listing, namespace)
        bases = tuple(namespace[base.id] for base in node.bases if isinstance(base, ast.Name))
        methods = (member for member in node.body if isinstance(member, ast.FunctionDef))
        return type(node.name, bases, {m.name: self._defined(m, namespace) for m in methods})


def _numbered(node: ast.AST, lines: Iterator[int], line: int) -> Iterator[tuple[ast.AST, int]]:
    line = next(lines) if isinstance(node, ast.stmt) else line
    yield node, line
    for child in ast.iter_child_nodes(node):
        if child._fields:  # operators and contexts have no place
            yield from _numbered(child, lines, line)


class _Listing(Source):
    def span(self, node: ast.expr | ast.stmt | ast.arg | ast.keyword) -> Span:
        """A node's whole line. A call has its own part, since generated comments quote that."""
        key = node if isinstance(node, ast.Call) else node.lineno
        if key not in self._spans:
            line = self.line(node.lineno)
            text = ast.unparse(node) if key is node else line.lstrip()
            start = line.index(text)
            self._spans[key] = Span(self, node.lineno, start, node.lineno, start + len(text))
        return self._spans[key]
