"""Indexing and attributes: of arrays, tuples, coordinates and outside objects."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from playground.diagnostics import CompileError, Span, suggestion
from playground.frontend import outside
from playground.frontend.context import Context
from playground.frontend.conversions import as_index
from playground.frontend.definition import MISSING
from playground.frontend.tables import look_up
from playground.frontend.values import (
    AxesError,
    Static,
    Value,
    View,
    constant_of,
    describe,
    is_scalar,
)
from playground.ir import build
from playground.ir import nodes as ir
from playground.ir.types import Type
from playground.language import Coordinates


@dataclass(frozen=True)
class Subscript:
    """One entry between the brackets."""

    value: Value
    span: Span
    negative_literal: bool = False


def narrow_view(context: Context, view: View, entries: Sequence[Subscript], span: Span) -> View:
    if len(entries) > view.rank:
        name, rank = view.array.name, view.array.rank
        raise AxesError(
            f"{name} has {rank} {'axis' if rank == 1 else 'axes'}, but gets "
            f"{len(view.indices) + len(entries)} indices here",
            span,
            "Give one index for each axis." if rank else f"Its one element is {name}[()].",
        )
    indices = list(view.indices)
    for entry in entries:
        index = as_index(context, entry.value, entry.span)
        if entry.negative_literal:
            length = build.extent(view.array, len(indices), entry.span)
            back = build.apply("negative", index, span=entry.span)
            index = build.apply("subtract", length, back, span=entry.span)
        indices.append(index)
    return View(view.array, tuple(indices))


def subscript(context: Context, base: Value, entries: Sequence[Subscript], span: Span) -> Value:
    if isinstance(base, View):
        view = narrow_view(context, base, entries, span)
        return view if view.rank else ir.Load(view.array, view.indices, span=span)
    if isinstance(base, tuple) and len(entries) == 1:
        return _tuple_item(context, base, entries[0], span)
    if isinstance(base, Static) and isinstance(table := base.thing, dict) and len(entries) == 1:
        key = getattr(entries[0].value, "thing", constant_of(entries[0].value))
        if not isinstance(key, str | int) or key not in table:
            raise CompileError(f"a key of {base.label} is needed here, at compile time", span)
        label = f"{base.label}[{key!r}]"
        return outside.track(
            context, (id(table), key), label, lambda: table.get(key, MISSING), span
        )
    if isinstance(base, tuple):
        raise AxesError("a tuple or list takes one index at a time", span, "Write t[i][j].")
    hint = ""
    if is_scalar(base):
        hint = "Only arrays and tuples have items. Check the argument and its number of axes."
    elif isinstance(base, Static) and isinstance(base.thing, Coordinates):
        hint = f"Write {base.thing}.x, .y or .z."
    raise AxesError(f"{describe(base)} cannot be indexed", span, hint)


def _tuple_item(context: Context, items: tuple[Value, ...], entry: Subscript, span: Span) -> Value:
    index = as_index(context, entry.value, entry.span)
    if isinstance(index, ir.Const):
        position = int(index.value) + (len(items) if entry.negative_literal else 0)
        if not 0 <= position < len(items):
            raise AxesError(
                f"index {index.value} is outside this tuple of {len(items)}",
                span,
                "Only a negative literal counts from the end." if index.value < 0 else "",
            )
        return items[position]
    return look_up(context, items, index, span)


def shape_of(view: View, span: Span) -> tuple[ir.Expression, ...]:
    return tuple(
        build.extent(view.array, n, span) for n in range(len(view.indices), view.array.rank)
    )


def attribute(context: Context, base: Value, name: str, span: Span) -> Value:
    known: dict[str, Value] = {}
    hint = ""
    match base:
        case View(array):
            shape = shape_of(base, span)
            size = reduce(
                lambda a, b: build.apply("multiply", a, b, span=span),
                shape or [build.const(1, Type.I32, span)],
            )
            known = {"shape": shape, "size": size, "ndim": base.rank, "dtype": array.type}
            hint = (
                "A thread works on single elements: loop over them, or do this before the launch."
            )
        case Static(Coordinates(quantity)):
            known = {axis: ir.Builtin(quantity, n, span=span) for n, axis in enumerate("xyz")}
        case Static():
            return outside.member(context, base, name, span)
        case Type():
            known = {"type": base, "itemsize": base.size}
        case ir.Node():
            known = {"dtype": base.type}
            hint = "For a cast, call the type: f32(v)." if name == "astype" else ""
    if name in known:
        return known[name]
    offer = f"It has {', '.join('.' + option for option in known)}. " if known else ""
    raise CompileError(
        f"in a kernel, {describe(base)} has no .{name}",
        span,
        suggestion(name, known) or (offer + hint).strip(),
    )
