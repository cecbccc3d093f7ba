"""Vectors: making them, and moving them to and from arrays.

They leave only scalars in the IR, which is also how GPUs compute them. What makes them fast is the
single wide access, so their loads and stores stay marked as one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import cast

from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.frontend import slices, stores, values
from playground.compiler.frontend.broadcasting import WIDTHS, as_operand, loaded, vector
from playground.compiler.frontend.context import Context
from playground.compiler.frontend.conversions import Site, as_scalar, compile_time_integer, items_in
from playground.compiler.frontend.subscripts import (
    check_writable,
    index_argument,
    narrow_array,
    narrow_view,
    shape_of,
)
from playground.compiler.frontend.values import (
    Alternatives,
    AxesError,
    Place,
    Subscript,
    Value,
    Vector,
    View,
)
from playground.compiler.ir import build, nodes as ir
from playground.compiler.lowering.limits import MAX_VECTOR


def _check_width(call: Site, width: int) -> int:
    if not 2 <= width <= MAX_VECTOR:
        hint = "A tuple or a local array can have any length."
        raise call.error(f"a vector has 2 to {MAX_VECTOR} items, not {width}", hint)
    return width


def _vec(call: Site, *items: Value, width: Value = values.NONE) -> Value:
    call.context.require_copied_vectors()
    given = (loaded(call, as_operand(call, i)) if values.is_array(i) else i for i in items)
    flat = [
        part
        for item in given
        for part in (items_in(item, call.span) if values.has_items(item) else [item])
    ]
    if any(map(values.is_array, flat)):
        hint = "To read a part of it, write load(a, (i, start), width)."
        raise call.error(f"vec() takes rows of up to {MAX_VECTOR} numbers", hint)
    if width != values.NONE:
        count = _check_width(call, compile_time_integer(width, "a vector's width", call.span))
        if len(flat) == 1:
            flat = [call.context.reusable(as_scalar(flat[0], call.span))] * count
        if len(flat) != count:
            raise call.error(f"{len(flat)} items do not fill a width of {count}")
    elif len(flat) == 1 and values.is_scalar(flat[0]):
        hint = "To repeat one number, give the width: vec(0.0, width=4)."
        raise call.error(f"a vector has 2 to {MAX_VECTOR} items, not 1", hint)
    _check_width(call, len(flat))
    return call.context.hold_loads(vector(call, flat))


def _elements(
    call: Site, array: Value, index: Value, width: int
) -> list[tuple[Place, ir.Part | None]]:
    """The neighbours along the last axis that a vector moves to or from."""
    context, span = call.context, call.span
    view = array if isinstance(array, Alternatives) else call.array(array)
    entries = index_argument(call, index)
    if len(entries) != view.rank or not entries:
        name, noun = values.views_in(view)[0].array.name, "index" if view.rank == 1 else "indices"
        raise AxesError(
            f"{values.describe(view)} needs {view.rank} {noun}, but gets {len(entries)} here",
            span,
            f"Give a tuple with an index for each axis, or one index into {name}.flat.",
        )
    if isinstance(view, View) and view.flat and entries[0].negative_literal:
        raise CompileError(
            "here an index cannot count from the end", span, "Subtract it from .size."
        )
    if not isinstance(view, View) or view.window or view.array.base or view.flat:
        return [(element, None) for element in _following(context, view, entries, width, span)]
    first = call.array(
        values.map_leaves(narrow_view(context, view, entries, span), context.reusable)
    )
    *leading, start = first.indices
    positions = [start, *(build.apply("add", start, step) for step in range(1, width))]
    parts = (ir.Part(n, width) if width in WIDTHS else None for n in range(width))
    return [(View(view.array, (*leading, p)), next(parts)) for p in positions]


def _following(
    context: Context, array: Place, entries: list[Subscript], count: int, span: Span
) -> Iterator[Place]:
    *leading, last = entries
    row = cast(
        Place, values.map_leaves(narrow_array(context, array, leading, span), context.reusable)
    )
    start = context.reusable(slices.position(context, last, shape_of(row, span)[0]))
    for step in range(count):
        index = build.apply("add", start, step, span=last.span) if step else start
        yield narrow_array(context, row, [Subscript(index, last.span)], span)


def _load(call: Site, a: Value, index: Value, width: Value) -> Value:
    call.context.require_copied_vectors()
    count = _check_width(call, compile_time_integer(width, "a vector's width", call.span))
    items = []
    for position, (element, part) in enumerate(_elements(call, a, index, count)):
        first = values.views_in(element)[0].array
        variable = call.result(first.type, first.name, f"_{position}")
        item = as_scalar(element, call.span)
        item = replace(item, part=part) if isinstance(item, ir.Load) else item
        items.append(call.context.assign(variable, item, call.span))
    return Vector(items)


def _store(call: Site, a: Value, index: Value, v: Value) -> Value:
    context, span = call.context, call.span
    view = a if isinstance(a, Alternatives) else call.array(a)
    check_writable(context, view, span)
    if not isinstance(v, Vector):
        name = values.views_in(view)[0].array.name
        raise CompileError(
            f"store() writes a vector, not {values.describe(v)}",
            span,
            f"Make one with vec(...). For one number, write {name}[index] = value.",
        )
    elements = _elements(call, view, index, len(v))
    stored = [context.as_element(item, view.type, span) for item in call.scalars(v)]
    for (element, part), value in zip(elements, list(map(context.loaded, stored)), strict=True):
        if isinstance(element, View):
            context.store(element.array, element.indices, value, span, part)
        else:
            stores.store(call, element, value)
    return values.NONE


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "vec": _vec,
    "load": _load,
    "store": _store,
}
