"""Gives a local array to each value that would otherwise act unlike NumPy's array.

A vector is copied where NumPy shares, and a `Lazy` value has no elements to keep or to change.
Wherever that would show, the front end notes the value in `Spills` and raises. The kernel is then
lowered afresh, and this module stores the value where it is made.
"""

from __future__ import annotations

import ast
from collections.abc import Hashable

from playground.compiler.diagnostics import Span
from playground.compiler.frontend import bindings, lists, stores, values
from playground.compiler.frontend.context import Context
from playground.compiler.frontend.conversions import Site
from playground.compiler.frontend.values import Lazy, Listed, Matrix, Value, Vector


def settled(call: Site, value: Value, position: tuple[int, ...] = ()) -> Value:
    """The result of an operation, with its lists and `Lazy` values traced to it, or stored."""
    if type(value) is tuple and isinstance(call.node, ast.Call):
        return tuple(settled(call, item, (*position, n)) for n, item in enumerate(value))
    origin = call.context.frame.path, call.node, position
    wanted = origin in call.context.webs.spills.expressions
    if isinstance(value, Lazy) and not (value.origin or value.in_memory):
        return (wanted and stores.spilled(call, value, position)) or value.marked(origin=origin)
    if isinstance(value, Listed) and value.is_fresh:
        value.is_fresh = False
        if value and all(map(values.is_scalar, value)) and call.context.dialect.array_expressions:
            value.origin = origin
            return lists.stored(call, value, origin) if wanted else value
    return value


def with_vectors_stored(call: Site, value: Value, tag: Hashable) -> Value:
    if not call.context.webs.spills.vectors or not values.has_items(value):
        return value
    if isinstance(value, Vector | Matrix):
        # A part of a `Lazy` value must stay one with it.
        return value if value.origin else stores.spilled(call, value, tag) or value
    items = (with_vectors_stored(call, item, (tag, n)) for n, item in enumerate(value))
    return values.like(value, items)


def assign(
    context: Context,
    name: str,
    value: Value,
    node: ast.expr | ast.stmt,
    span: Span,
    *,
    is_parameter: bool = False,
    updates: Value | None = None,
) -> None:
    """Assigns a name. A number that starts a running total of long rows becomes such a row."""
    call, site = Site(context, node), "parameter" if is_parameter else node
    model = context.webs.spills.numbers.get((context.frame.path, site, name))
    if model and not values.rank_of(value):
        shape, dtype = model
        value = stores.new_array(call, shape, dtype, value, name) or value
    value = with_vectors_stored(call, value, name)
    bindings.assign(context, name, value, site, span, is_parameter=is_parameter, updates=updates)
