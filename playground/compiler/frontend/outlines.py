"""Brings values to one structure, so that they can share a variable or be the arms of a choice."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from types import FunctionType
from typing import Any, cast

from playground.compiler.diagnostics import Span
from playground.compiler.frontend.values import (
    Alternatives,
    Array,
    Complex,
    Copied,
    Listed,
    Matrix,
    Range,
    Struct,
    Value,
    Vector,
    View,
    has_items,
    is_array,
    is_scalar,
    like,
    map_leaves,
    rank_of,
)
from playground.compiler.ir import Type, build, nodes as ir


def outline(value: Value) -> object:
    """A value's structure, without its numbers. Only equal outlines can share a variable."""
    if isinstance(value, tuple):
        kind = value.kind if isinstance(value, Struct) else type(value)
        kind = tuple if kind is Listed else kind
        named = isinstance(value, Struct) and _acts_as_tuple(kind)
        return tuple if named else kind, getattr(value, "form", None), tuple(map(outline, value))
    if isinstance(value, View):
        return value.array, len(value.indices), value.flat, *map(len, value.window)
    if isinstance(value, Alternatives):
        return Alternatives, *map(outline, value.views)
    if isinstance(value, Range):
        return Range, value.unrolled
    return None if is_scalar(value) else value


def _acts_as_tuple(kind: type) -> bool:
    """Whether a value of the class can become a plain tuple with no change to what it does."""
    members = (item for base in kind.__mro__ for item in vars(base).items())
    return issubclass(kind, tuple) and not any(
        name.startswith("__")
        and isinstance(member, FunctionType)
        and member.__module__ != "collections"
        for name, member in members
    )


def blend(first: Value, second: Value) -> Value:
    """`first`, keeping only the struct information that also holds for `second`."""
    if not (isinstance(first, tuple) and isinstance(second, tuple)):
        return first
    items = map(blend, first, second)
    if not isinstance(first, Struct):
        if isinstance(blended := like(first, items), Copied):
            blended.share_with(second)
        return blended
    if isinstance(second, Struct) and first.kind is second.kind:
        return Struct(first.kind, items, first.origins | second.origins)
    return tuple(items)


# Reads an array into a vector or a matrix with the shape of the second.
Loader = Callable[[Array, Vector | Matrix], Value]


def filled(value: Value, model: Value, load: Loader) -> Value:
    """The value as a vector or a complex number wherever the model has one, as for `total = 0`."""
    if isinstance(model, Vector | Matrix) and (is_scalar(value) or isinstance(value, Complex)):
        return type(model)(cast(Any, filled(value, item, load)) for item in model)
    if isinstance(model, Vector | Matrix) and is_array(value):
        return filled(load(value, model), model, load) if value.rank == rank_of(model) else value
    if isinstance(model, Complex) and is_scalar(value):
        return Complex((value, 0.0))
    if has_items(value) and has_items(model) and len(value) == len(model):
        return like(value, (filled(*pair, load) for pair in zip(value, model, strict=True)))
    return value


def _options(value: View | Alternatives, span: Span) -> dict[object, tuple[ir.Expression, View]]:
    if isinstance(value, View):
        value = Alternatives((build.const(True, Type.BOOL, span),), (value,))
    seen: Counter[object] = Counter()
    found = {}
    for flag, view in zip(value.flags, value.views, strict=True):
        seen[outline(view)] += 1
        found[outline(view), seen[outline(view)]] = flag, view
    return cast(dict[object, tuple[ir.Expression, View]], found)


def united(value: Value, model: Value, span: Span) -> Value:
    """The value, with each array widened to `Alternatives` that include the model's arrays."""
    if isinstance(value, tuple) and isinstance(model, tuple) and len(value) == len(model):
        return like(value, (united(*pair, span) for pair in zip(value, model, strict=True)))
    if not (isinstance(value, View | Alternatives) and isinstance(model, View | Alternatives)):
        return value
    if outline(value) == outline(model) or (value.rank, value.type) != (model.rank, model.type):
        return value
    never, zero = build.const(False, Type.BOOL, span), build.const(0, Type.I64, span)
    absent = {
        key: (never, cast(View, map_leaves(view, lambda _: zero)))
        for key, (_, view) in _options(model, span).items()
    }
    flags, views = zip(*(absent | _options(value, span)).values(), strict=True)
    return Alternatives(flags, views)
