"""Nested functions, lambdas and comprehensions, which read the names of the function around them.

They are inlined like any helper. A comprehension becomes such a function: one of
`language/folds.py`, with the comprehension's own clauses for its loop.
"""

from __future__ import annotations

import ast
import builtins
import copy
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any, cast

from playground.compiler.frontend import bindings, values
from playground.compiler.frontend.context import Closure, Context, Frame
from playground.compiler.frontend.conversions import Site
from playground.compiler.frontend.definition import (
    Definition,
    FunctionNode,
    body_of,
    read_definition,
)
from playground.compiler.frontend.values import Opaque, Static, Value
from playground.compiler.language import Intrinsic, folds

Comprehension = ast.GeneratorExp | ast.ListComp
_Kind = inspect.Parameter
_KNOWN_ITEMS, _KEEP = Intrinsic("known_items"), Intrinsic("keep")


@dataclass(frozen=True, eq=False)
class _Nested(Definition):
    """Its `function` is the one around it, whose globals it shares."""

    @cached_property
    def signature(self) -> inspect.Signature:
        given = self.node.args
        kinds = _Kind.POSITIONAL_ONLY, _Kind.POSITIONAL_OR_KEYWORD, _Kind.KEYWORD_ONLY
        groups = zip((given.posonlyargs, given.args, given.kwonlyargs), kinds, strict=True)
        return inspect.Signature([_Kind(a.arg, kind) for group, kind in groups for a in group])


class Generator(Opaque):
    """A comprehension that has yet to run. It holds what its first clause runs over."""

    node: Comprehension
    frame: Frame


def define(context: Context, node: FunctionNode, evaluate: Callable[[ast.expr], Value]) -> Static:
    frame, given = context.frame, node.args
    if (key := (frame.path, node)) not in context.memory.closures:
        nested = _Nested(frame.definition.function, frame.definition.source, node, body_of(node))
        context.memory.closures[key] = Closure(nested, frame)
    closure = context.memory.closures[key]
    positional = [*given.posonlyargs, *given.args]
    defaults = zip(
        [*positional[len(positional) - len(given.defaults) :], *given.kwonlyargs],
        [*given.defaults, *given.kw_defaults],
        strict=True,
    )
    closure.frame = frame
    closure.defaults = {
        name.arg: values.map_leaves(evaluate(default), context.hold)
        for name, default in defaults
        if default
    }
    context.note_holder(node, tuple(closure.defaults.values()), context.span(node))
    return Static(closure, closure.definition.name)


def call(site: Site, closure: Closure, args: list[Value], keywords: dict[str, Value]) -> Value:
    definition, frames = closure.definition, site.context.frames
    if not any(frame is closure.frame for frame in frames):
        raise site.error(
            f"{definition.name} is called after the function that defined it has returned",
            "Define it in the kernel, or outside it as a helper.",
        )
    try:
        given = closure.defaults | definition.signature.bind_partial(*args, **keywords).arguments
        if missing := [name for name in definition.names if name not in given]:
            raise TypeError(f"missing a required argument: {missing[0]!r}")
    except TypeError as problem:
        hint = f"It is {definition.span.text}"
        raise site.error(f"{definition.name}(): {problem}", hint) from None
    return site.context.inline(site, definition, given, closure.frame)


def with_captures(site: Site, function: Value) -> tuple[Definition, list[Value]]:
    """A lambda with the names that it reads as further parameters, and their present values."""
    context, outer = site.context, site.context.frame.definition
    node = cast(ast.Lambda, cast(Any, function).thing.definition.node)
    given = [argument.arg for argument in node.args.args]
    read = {part.id for part in ast.walk(node.body) if isinstance(part, ast.Name)}
    names = sorted(read & outer.locals - {*given})
    if node not in context.memory.helpers:
        opened = copy.copy(node)
        opened.args = ast.arguments([], [ast.arg(n) for n in given + names], None, [], [], None, [])
        context.memory.helpers[node] = _Nested(outer.function, outer.source, opened, body_of(node))
    definition = replace(context.memory.helpers[node], source=outer.source)
    return definition, [cast(Value, bindings.read(context, name, site.span)) for name in names]


@contextmanager
def scope_of(context: Context, name: str) -> Iterator[bool]:
    """Goes to the function that has this local name, and tells whether there is one."""
    frame = context.frame
    while name not in frame.definition.locals and frame.enclosing:
        frame = frame.enclosing
    with context.inside(frame):
        yield name in frame.definition.locals


def fold(site: Site, function: Callable[..., object], items: Value, *others: Value) -> Value:
    """Calls one of `folds`."""
    if not isinstance(items, Generator):
        return site.library(function, items, *others)
    context, outer = site.context, items.frame.definition
    if (key := (items.node, function)) not in context.memory.helpers:
        node = _fused(read_definition(cast(Any, function)), items.node, function is folds.collect)
        context.memory.helpers[key] = _Nested(outer.function, outer.source, node, node.body)
    definition = context.memory.helpers[key]
    if definition.source is not outer.source:  # a library's text takes the place of each call
        definition = replace(definition, source=outer.source)
    arguments = dict(zip(definition.names, (items[0], *others), strict=True))
    return context.inline(site, definition, arguments, items.frame)


def listed(site: Site, items: Generator) -> tuple[Value, ...]:
    """Its items as a tuple, whose length must be known at compile time."""
    lists = site.context.lists
    lists.append(([], site.context.depth + 1))
    fold(site, folds.collect, items, Static(_KEEP))
    return tuple(lists.pop()[0])


def keep(site: Site, item: Value) -> Value:
    context = site.context
    found, depth = context.lists[-1]
    if context.depth != depth:
        raise site.error(
            "the length of this list depends on a condition that is not known at compile time",
            "Put it straight into sum, min, max, any or all, or write a loop.",
        )
    found.append(values.map_leaves(item, lambda leaf: context.hold(leaf, "item")))
    return values.NONE


def _fused(library: Definition, source: Comprehension, unrolled: bool) -> ast.FunctionDef:
    """The library's names are changed, or resolved, so that none meets one of the user's."""
    taken = {node.id for node in ast.walk(source) if isinstance(node, ast.Name)}
    names = {
        name: next(new for n in count() if (new := f"{name}{n or ''}") not in taken)
        for name in library.locals
    }

    def placed(node: Any) -> Any:
        return ast.copy_location(node, source)

    def items_of(values: ast.expr) -> ast.expr:
        known = ast.Call(placed(ast.Constant(cast(Any, _KNOWN_ITEMS))), [values], [])
        return ast.copy_location(known, values) if unrolled else values

    class Substitute(ast.NodeTransformer):
        def generic_visit(self, node: ast.AST) -> ast.AST:
            return cast(ast.AST, placed(super().generic_visit(node)))

        def visit_arg(self, node: ast.arg) -> Any:
            return placed(ast.arg(names[node.arg]))

        def visit_Name(self, node: ast.Name) -> Any:
            if node.id in names:
                return placed(ast.Name(names[node.id], node.ctx))
            return placed(ast.Constant(getattr(builtins, node.id)))

        def visit_For(self, node: Any) -> Any:
            node = self.generic_visit(node)
            body = [placed(ast.Assign([node.target], source.elt)), *node.body]
            for clause in reversed(source.generators):
                for test in reversed(clause.ifs):
                    body = [ast.copy_location(ast.If(test, body, []), test)]
                is_first = clause is source.generators[0]
                over = ast.copy_location(node.iter, clause.iter) if is_first else clause.iter
                loop = ast.For(clause.target, items_of(over), body, [])
                body = [ast.copy_location(loop, clause.target)]
            return body[0]

    template = cast(ast.FunctionDef, copy.deepcopy(library.node))
    template.returns = None
    return cast(ast.FunctionDef, Substitute().visit(template))
