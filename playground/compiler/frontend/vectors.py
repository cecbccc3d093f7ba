"""Vectors: making them, applying functions to their items, and moving them to and from arrays.

They leave only scalars in the IR, which is also how GPUs compute them. What makes them fast is the
single wide access, so their loads and stores stay marked as one.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce

from playground.compiler.diagnostics import CompileError
from playground.compiler.frontend import slices, values
from playground.compiler.frontend.conversions import Site, as_scalar, compile_time_integer, items_in
from playground.compiler.frontend.subscripts import (
    Subscript,
    check_writable,
    index_argument,
    narrow_view,
)
from playground.compiler.frontend.values import AxesError, Value, Vector, View
from playground.compiler.ir import build, nodes as ir
from playground.compiler.lowering.arithmetic import promoted

WIDTHS = (2, 4, 8, 16)


def _check_width(call: Site, width: int) -> int:
    if width not in WIDTHS:
        hint = "For three, add a fourth that is zero. A tuple or a struct can have any length."
        raise call.error(f"a vector has 2, 4, 8 or 16 items, not {width}", hint)
    return width


def vector(call: Site, items: Sequence[Value]) -> Vector:
    """The items in their common type. If all are Python numbers, they stay weak."""
    _check_width(call, len(items))
    context, scalars = call.context, call.scalars(items)
    kind = context.common_kind(scalars, call.span)
    return Vector(promoted(context, scalar, kind, call.span) for scalar in scalars)


def item_by_item(call: Site, function: Callable[..., Value], operands: Sequence[Value]) -> Value:
    """The function of the operands or, if any is a vector, of each item. A number goes with all."""
    widths = sorted({len(operand) for operand in operands if isinstance(operand, Vector)})
    if not widths:
        return function(*operands)
    if len(widths) > 1:
        raise call.error(
            f"vectors of {widths[0]} and {widths[1]} items meet here",
            "Give them one width. A slice such as v[:2] is a narrower vector.",
        )
    call.context.count_expressions(call.span, widths[0] * (len(operands) + 1))
    held = [
        o if isinstance(o, Vector) else values.map_leaves(o, call.context.reusable)
        for o in operands
    ]
    columns = (o if isinstance(o, Vector) else [o] * widths[0] for o in held)
    return vector(call, list(map(function, *columns)))


def _vec(call: Site, *items: Value, width: Value = values.NONE) -> Value:
    flat = [
        part
        for item in items
        for part in (items_in(item, call.span) if isinstance(item, tuple) else [item])
    ]
    if any(isinstance(item, View) and item.rank for item in flat):
        hint = "To read a row as a vector, write load(a, (i, 0), width)."
        raise call.error("vec() takes numbers, not an array", hint)
    if width != values.NONE:
        count = _check_width(call, compile_time_integer(width, "a vector's width", call.span))
        if len(flat) == 1:
            flat = [call.context.reusable(as_scalar(flat[0], call.span))] * count
        if len(flat) != count:
            raise call.error(f"{len(flat)} items do not fill a width of {count}")
    elif len(flat) == 1 and values.is_scalar(flat[0]):
        hint = "To repeat one number, give the width: vec(0.0, width=4)."
        raise call.error("a vector has 2, 4, 8 or 16 items, not 1", hint)
    return call.context.hold_loads(vector(call, flat))


def dot(call: Site, a: Value, b: Value, /) -> Value:
    if not (isinstance(a, Vector) and isinstance(b, Vector)):
        raise call.error(
            f"a dot product takes two vectors, not {values.describe(a)} and {values.describe(b)}",
            "Make them with vec(...) or load(a, index, width). For arrays, write a loop.",
        )
    products = item_by_item(call, partial(call.operate, "multiply"), [a, b])
    return reduce(partial(call.operate, "add"), products if isinstance(products, tuple) else ())


def _elements(
    call: Site, array: Value, index: Value, width: int
) -> list[tuple[View, ir.Part | None]]:
    """The neighbours along the last axis that a vector moves to or from."""
    context, span, view = call.context, call.span, call.array(array)
    entries = index_argument(call, index)
    if len(entries) != view.rank or not entries:
        name, noun = view.array.name, "index" if view.rank == 1 else "indices"
        raise AxesError(
            f"{values.describe(view)} needs {view.rank} {noun}, but gets {len(entries)} here",
            span,
            f"Give a tuple with an index for each axis, or one index into {name}.flat.",
        )
    # A flat part of an array is first indexed as if it were a row.
    row = View(replace(view.array, rank=1, shape=(1,))) if view.flat else view
    if view.flat and entries[0].negative_literal:
        raise CompileError(
            "here an index cannot count from the end", span, "Subtract it from .size."
        )
    if view.window or view.array.base:
        pairs = [(entry.value, entry.span) for entry in entries]
        return [(element, None) for element in slices.following(context, view, pairs, width, span)]
    first = call.array(
        values.map_leaves(narrow_view(context, row, entries, span), context.reusable)
    )
    *leading, start = first.indices
    positions = [start, *(build.apply("add", start, step) for step in range(1, width))]
    if view.flat:
        held = call.array(values.map_leaves(view, context.reusable))
        return [(narrow_view(context, held, [Subscript(p, span)], span), None) for p in positions]
    return [(View(view.array, (*leading, p)), ir.Part(n, width)) for n, p in enumerate(positions)]


def _load(call: Site, a: Value, index: Value, width: Value) -> Value:
    count = _check_width(call, compile_time_integer(width, "a vector's width", call.span))
    items = []
    for position, (element, part) in enumerate(_elements(call, a, index, count)):
        variable = call.result(element.array.type, element.array.name, f"_{position}")
        loaded = call.context.load(element.array, element.indices, call.span, part)
        items.append(call.context.assign(variable, loaded, call.span))
    return Vector(items)


def _store(call: Site, a: Value, index: Value, v: Value) -> Value:
    context, span, view = call.context, call.span, call.array(a)
    check_writable(context, view, span)
    if not isinstance(v, Vector):
        raise CompileError(
            f"store() writes a vector, not {values.describe(v)}",
            span,
            f"Make one with vec(...). For one number, write {view.array.name}[index] = value.",
        )
    elements = _elements(call, view, index, len(v))
    stored = [context.as_element(item, view.array.type, span) for item in v]
    for (element, part), value in zip(elements, list(map(context.loaded, stored)), strict=True):
        context.store(element.array, element.indices, value, span, part)
    return values.NONE


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "vec": _vec,
    "dot": dot,
    "load": _load,
    "store": _store,
}
