"""Foresees a kernel that inlining makes far too large, without building it.

Thirty helpers that each call the one before twice stand for a billion calls, and merely reaching
the limit on statements takes many seconds.
"""

from __future__ import annotations

import ast
from collections.abc import Hashable

from playground.compiler.frontend.context import Context
from playground.compiler.frontend.definition import Definition
from playground.compiler.frontend.statements import inline
from playground.compiler.frontend.values import Value, leaves, outline
from playground.compiler.lowering.limits import MAX_STATEMENTS
from playground.compiler.lowering.scalars import constant_of, run_time_part

_MANY_CALLS, _DEEP = 1_000, 4  # calls multiply only where helpers call helpers
_MARGIN = 4  # the count is an estimate, so it refuses only what is this many times too large


class ManyCalls(Exception):
    """The kernel inlines so many calls that it is worth a count."""


def inline_a_few(
    context: Context, definition: Definition, arguments: dict[str, Value], node: ast.expr | ast.stmt
) -> Value:
    if len(context.calls_made) > _MANY_CALLS and len(context.frames) >= _DEEP:
        raise ManyCalls
    return inline(context, definition, arguments, node)


class CallCounter:
    """Inlines only the first of the calls that are alike. The IR that comes of it is useless."""

    def __init__(self) -> None:
        self._known: dict[Hashable, tuple[int, Value]] = {}  # the statements and the result
        self._spared = 0

    def inline(
        self,
        context: Context,
        definition: Definition,
        arguments: dict[str, Value],
        node: ast.expr | ast.stmt,
    ) -> Value:
        values = tuple(arguments.values())
        numbers = [(constant_of(n), *(p.type for p in run_time_part(n))) for n in leaves(values)]
        key = definition.function, repr((outline(values), numbers))
        if key not in self._known:
            before = context.steps + self._spared
            result = inline(context, definition, arguments, node)
            self._known[key] = context.steps + self._spared - before, result
            return result
        statements, result = self._known[key]
        self._spared += statements
        if statements > _MARGIN * MAX_STATEMENTS:
            raise context.too_large(context.span(node))
        return result
