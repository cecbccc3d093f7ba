"""Indexing and attributes: of arrays, tuples, coordinates and outside objects."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import repeat
from typing import Any, cast

from playground.compiler.diagnostics import CompileError, Span, suggestion
from playground.compiler.frontend import captures, slices, tables, values
from playground.compiler.frontend.context import Context
from playground.compiler.frontend.conversions import Site, as_index, as_scalar, compile_time_integer
from playground.compiler.frontend.numba_names import LibrarySource
from playground.compiler.frontend.values import (
    Alternatives,
    AxesError,
    Complex,
    Lazy,
    Matrix,
    Method,
    Place,
    Records,
    Slice,
    Static,
    Subscript,
    Value,
    Vector,
    View,
)
from playground.compiler.ir import Type, build, nodes as ir
from playground.compiler.language import Coordinates, Intrinsic, Namespace
from playground.compiler.lowering.builder import Builder
from playground.compiler.lowering.scalars import Weak, constant_of
from playground.compiler.lowering.signature import MISSING

_METHODS_TOO = "It also has the methods of NumPy's reductions, such as .sum() and .max()."
_COUNTS = ("bit_count", "bit_length")
_GROWING = ("append", "pop", "extend", "insert", "remove", "clear")
_KEEP_A_COUNT = (
    "A list cannot change its length. Make it as long as it may get, as in items = [0] * 32, and "
    "keep a count:\nitems[count] = v, and then count += 1."
)
AXES = "xyzw"  # the names of a vector's first items


def field_of(records: Records, name: str, span: Span) -> Place:
    if name not in records.names:
        hint = suggestion(name, records.names) or f"It has {', '.join(records.names)}."
        raise CompileError(f"{values.describe(records)} has no field {name}", span, hint)
    return cast(Place, records[records.names.index(name)])


def element_of(value: Value, span: Span) -> Value:
    """The number in an array that has no axis left. Anything else stays as it is."""
    if isinstance(value, Records) and not value.rank and value.dtype.kind == "c":
        return Complex(as_scalar(part, span) for part in value)
    return (
        as_scalar(value, span)
        if isinstance(value, View | Alternatives) and not value.rank
        else value
    )


def narrow_array(context: Context, array: Place, entries: Sequence[Subscript], span: Span) -> Place:
    if isinstance(array, View):
        return narrow_view(context, array, entries, span)
    held = [
        replace(entry, value=values.map_leaves(entry.value, context.reusable)) for entry in entries
    ]
    if isinstance(array, Records):
        return _narrow_records(context, array, held, span)
    views = []
    for flag, view in zip(array.flags, array.views, strict=True):
        with context.capture() as steps:
            views.append(narrow_view(context, view, held, span))
        for step in steps:  # a check concerns only the threads that chose this view
            if isinstance(step, ir.If):
                step = replace(step, condition=build.both(flag, step.condition, span))
            context.emit(step)
    return replace(array, views=tuple(views))


def _narrow_records(
    context: Context, array: Records, entries: list[Subscript], span: Span
) -> Place:
    if len(entries) == 1 and isinstance(name := getattr(entries[0].value, "thing", 0), str):
        return field_of(array, name, span)
    if len(entries) > array.rank:
        message = (
            f"{values.describe(array)} takes {array.rank} indices, but gets {len(entries)} here"
        )
        raise AxesError(message, span, "Give one index for each axis.")
    fields = (narrow_array(context, cast(Place, field), entries, span) for field in array)
    rank = array.rank - sum(not isinstance(entry.value, Slice) for entry in entries)
    return Records.of(array.dtype, rank, fields)


def narrow_view(context: Context, view: View, entries: Sequence[Subscript], span: Span) -> View:
    if len(entries) > view.rank:
        if view.flat or view.array.whole:
            raise AxesError(f"{view.array.name}.flat takes one index, not {len(entries)}", span)
        name, rank = view.array.name, view.array.rank
        raise AxesError(
            f"{name} has {rank} {'axis' if rank == 1 else 'axes'}, but gets "
            f"{rank - view.rank + len(entries)} indices here",
            span,
            "Give one index for each axis." if rank else f"Its one element is {name}[()].",
        )
    is_cut = view.window or any(isinstance(entry.value, Slice) for entry in entries)
    if (is_cut or context.dialect.negative_indices) and not view.flat:
        return slices.narrowed(context, view, entries, span) if entries else view
    indices = []
    for axis, entry in enumerate(entries):
        index = as_index(context, entry.value, entry.span)
        if entry.negative_literal:
            back = build.apply("negative", index, span=entry.span)
            index = build.apply("subtract", shape_of(view, entry.span)[axis], back, span=entry.span)
        indices.append(index)
    if view.flat and indices:
        position = context.reusable(indices[0])
        indices = list(build.unravel(position, shape_of(replace(view, flat=False), span)))
    return View(view.array, (*view.indices, *indices), view.flat and not indices)


def for_chosen(
    builder: Builder, value: View | Alternatives, emit: Callable[[View], None], span: Span
) -> None:
    """Emits statements for each array that the value may be, under that array's flag."""
    if isinstance(value, View) or len(value.views) == 1:
        emit(value if isinstance(value, View) else value.views[0])
        return
    with builder.branch(value.flags[0], span):
        emit(value.views[0])
    with builder.otherwise():
        for_chosen(builder, Alternatives(value.flags[1:], value.views[1:]), emit, span)


def entries_of(context: Context, value: Value, node: ast.expr) -> list[Subscript]:
    """A tuple, such as `index()`, gives several entries."""
    span = context.span(node)
    if not values.has_items(value) or isinstance(value, Vector | Matrix):
        literal = isinstance(node, ast.UnaryOp) and isinstance(node.operand, ast.Constant)
        literal |= isinstance(context.frame.definition.source, LibrarySource)  # as for axis=-1
        return [Subscript(value, span, literal and isinstance(value, int) and value < 0)]
    written = node.elts if isinstance(node, ast.Tuple) else []
    if len(written) != len(value) or any(map(values.has_items, value)):
        return [Subscript(item, span) for item in value]
    return [entries_of(context, *pair)[0] for pair in zip(value, written, strict=True)]


def index_argument(call: Site, value: Value) -> list[Subscript]:
    """The second argument of a function that takes an array and an index."""
    written = getattr(call.node, "args", [])
    plain = len(written) > 1 and not any(isinstance(n, ast.Starred) for n in written[:2])
    return entries_of(call.context, value, written[1] if plain else cast(ast.expr, call.node))


def check_writable(context: Context, array: values.Array, span: Span) -> None:
    for view in values.within(array):
        if isinstance(view, View) and view.array.storage in context.memory.global_arrays:
            raise CompileError(
                f"{view.array.name} is a global array, which a kernel can only read",
                span,
                "Make it a parameter of the kernel.",
            )


def subscript(context: Context, base: Value, entries: Sequence[Subscript], span: Span) -> Value:
    if isinstance(base, Place):
        return element_of(narrow_array(context, base, entries, span), span)
    if isinstance(base, Lazy):
        return _lazy_part(context, base, entries, span)
    if isinstance(base, Matrix) and len(entries) == 2:
        rows = subscript(context, base, entries[:1], span)
        if not isinstance(rows, Matrix):
            return subscript(context, rows, entries[1:], span)
        parts: list[Any] = [subscript(context, row, entries[1:], span) for row in rows]
        part = Matrix(parts) if isinstance(parts[0], Vector) else Vector(parts)
        part.share_with(base)
        part.is_contiguous = False
        return part
    if values.has_items(base) and len(entries) == 1:
        if isinstance(cut := entries[0].value, Slice):
            return _tuple_slice(base, cut, entries[0].span)
        return _tuple_item(context, base, entries[0], span)
    if isinstance(base, Static) and isinstance(table := base.thing, dict) and len(entries) == 1:
        key = getattr(entries[0].value, "thing", constant_of(entries[0].value))
        if isinstance(key, str | int) and key not in table:
            hint = suggestion(str(key), map(str, table))
            raise CompileError(f"{base.label} has no key {key!r}", span, hint)
        if not isinstance(key, str | int):
            raise CompileError(f"a key of {base.label} is needed here, at compile time", span)
        label = f"{base.label}[{key!r}]"
        return captures.track(
            context, (id(table), key), label, lambda: table.get(key, MISSING), span
        )
    if values.has_items(base):
        raise AxesError("a tuple or list takes one index at a time", span, "Write t[i][j].")
    hint = ""
    if values.is_scalar(base):
        hint = "Only arrays and tuples have items. Check the argument and its number of axes."
    elif isinstance(base, Static) and isinstance(base.thing, Coordinates):
        hint = f"Write {base.thing}.x, .y or .z."
    elif isinstance(base, Static) and hasattr(type(base.thing), "__array__"):
        hint = "A global array must be NumPy's. Pass this one as an argument, or use np.asarray."
    raise AxesError(f"{values.describe(base)} cannot be indexed", span, hint)


def _lazy_part(context: Context, lazy: Lazy, entries: Sequence[Subscript], span: Span) -> Value:
    if len(entries) > lazy.rank:
        raise AxesError(f"{values.describe(lazy)} gets {len(entries)} indices here", span)
    context.require_unchanged(lazy, span)
    context.lazy_reads.append((lazy, span))
    indices: list[ir.Expression] = []
    for entry, length in zip(entries, lazy.shape, strict=False):
        index = context.reusable(slices.position(context, entry, length))
        if not entry.inside:
            slices.require_inside(context, lazy, len(indices), index, length, span)
        indices.append(index)
    return lazy.element(lazy, tuple(indices))


def _tuple_slice(items: tuple[Value, ...], cut: Slice, span: Span) -> Value:
    start, stop, step = (
        None if bound == values.NONE else compile_time_integer(bound, "a slice", span)
        for bound in cut
    )
    if step == 0:
        raise CompileError("the step of this slice is 0", span)
    kept = items[start:stop:step]
    if isinstance(items, Vector | Matrix) and not kept:
        raise CompileError(f"this slice of {values.describe(items)} is empty", span)
    if isinstance(items, values.Listed):
        return values.Listed(kept)
    if isinstance(items, Vector | Matrix):
        (part := values.like(items, kept)).is_contiguous &= step in (None, 1)
        return part
    return kept


def _tuple_item(context: Context, items: tuple[Value, ...], entry: Subscript, span: Span) -> Value:
    index = as_index(context, entry.value, entry.span)
    if context.dialect.negative_indices:
        index = build.apply("from_end", index, context.index(len(items), span), span=entry.span)
        entry = replace(entry, negative_literal=False)
    if isinstance(index, ir.Const):
        position = int(index.value) + (len(items) if entry.negative_literal else 0)
        if not 0 <= position < len(items):
            raise AxesError(
                f"index {index.value} is outside this tuple of {len(items)}",
                span,
                "Only a negative literal counts from the end." if index.value < 0 else "",
            )
        return items[position]
    if arrays := _one_of(context, items, index, span):
        return arrays
    return tables.look_up(context, items, index, span)


def _one_of(
    context: Context, items: tuple[Value, ...], index: ir.Expression, span: Span
) -> Alternatives | None:
    views = tuple(item for item in items if isinstance(item, View))
    if len(views) < len(items) or len({(view.rank, view.type) for view in views}) != 1:
        return None
    position = context.reusable(index)
    numbers = (context.index(n, span) for n in range(len(views)))
    flags = tuple(build.apply("equal", position, number, span=span) for number in numbers)
    outside = build.negate(reduce(partial(build.either, span=span), flags))
    context.fault_if(outside, f"this index is outside the tuple of {len(views)}", "", span)
    return Alternatives(flags, views)


def shape_of(view: values.Array, span: Span) -> tuple[ir.Expression, ...]:
    if isinstance(view, Lazy):
        return view.shape
    if isinstance(view, Records):
        return shape_of(cast(Place, view[0]), span)[: view.rank]
    if isinstance(view, Alternatives):
        lengths = (partial(_length, axis=axis, span=span) for axis in range(view.rank))
        return tuple(values.picked(view, length, span) for length in lengths)
    if view.window:
        return tuple(axis[1] for axis in view.window if len(axis) > 1)
    axes = range(len(view.indices), view.array.rank)
    shape = tuple(build.extent(view.array, axis, span) for axis in axes)
    return (_size(shape, span),) if view.flat else shape


def _length(view: View, axis: int, span: Span) -> ir.Expression:
    return shape_of(view, span)[axis]


def _size(shape: Sequence[ir.Expression], span: Span) -> ir.Expression:
    return reduce(
        lambda a, b: build.apply("multiply", a, b, span=span),
        shape or [build.const(1, Type.I64, span)],
    )


def _flat(context: Context, view: Place) -> Place:
    """`.flat`. For a whole global array it is a 1-D array, which needs no division to index."""
    if isinstance(view, Records):
        return Records.of(view.dtype, 1, (_flat(context, cast(Place, part)) for part in view))
    if isinstance(view, Alternatives):
        return replace(view, views=tuple(cast(View, _flat(context, v)) for v in view.views))
    array = view.array
    if array.base:  # it has one axis, on which `slices` checks its indices
        return view
    if array.whole or view.indices or array.space is not ir.Space.GLOBAL or array.shape:
        return replace(view, flat=view.rank > 0 and not array.whole)
    flat = replace(array, rank=1, whole=array)
    return View(context.arrays.setdefault(("flat", array), flat))


def _of_array(context: Context, array: values.Array, span: Span) -> dict[str, Value]:
    views, shape = values.views_in(array), shape_of(array, span)
    holds_states = views and views[0].array in context.memory.random_states
    shape = shape[:-1] if holds_states else shape
    size, *lengths = map(context.python_int, (_size(shape, span), *shape))
    known: dict[str, Value] = {"shape": (*lengths,), "size": size, "ndim": len(shape)}
    if isinstance(array, Lazy):
        return known
    known["dtype"] = Static(array.dtype, "dtype") if isinstance(array, Records) else array.type
    if all(not view.window and view.rank == array.rank for view in views):
        known["flat"] = _flat(context, array)
    if context.dialect.numba_library:
        known["itemsize"] = array.dtype.itemsize if isinstance(array, Records) else array.type.size
    return known


def attribute(context: Context, base: Value, name: str, span: Span) -> Value:
    known: dict[str, Value] = {}
    hint = ""
    match base:
        case Records() if name in base.names:
            return element_of(field_of(base, name, span), span)
        case View() | Alternatives() | Records() | Lazy():
            known = _of_array(context, base, span)
            known |= dict(zip(getattr(base, "names", ()), repeat(base)))
            hint = _KEEP_A_COUNT if name in _GROWING else _METHODS_TOO
        case Vector() if name in _COUNTS:
            return Method((Static(Intrinsic(name)), base))
        case Vector() | Matrix():
            shape = (len(base), len(base[0])) if isinstance(base, Matrix) else (len(base),)
            known = dict(zip(AXES, base, strict=False)) if isinstance(base, Vector) else {}
            part = context.common_kind(values.leaves(base), span).type
            type = values.complex_dtype(part) if values.is_complex(base) else part
            known |= {"shape": shape, "size": math.prod(shape), "ndim": len(shape), "dtype": type}
            hint = _METHODS_TOO
        case Complex():
            dtype = values.complex_dtype(context.common_kind(base.parts, span).type)
            known = {"real": base[0], "imag": base[1], "dtype": dtype}
        case Static(Coordinates(quantity)):
            known = {a: context.coordinate(quantity, n, span) for n, a in enumerate("xyz")}
        case Static(Namespace() as namespace):
            lane = context.coordinate(ir.Quantity.LANE, 0, span)
            for key, member in vars(namespace).items():
                if isinstance(member, Intrinsic):
                    known[key] = Static(member, member.name)
                elif not key.startswith("_"):
                    known[key] = member if isinstance(member, int) else lane
        case Static():
            return captures.member(context, base, name, span)
        case Type():
            known = {"type": base, "itemsize": base.size, "kind": Static(base.kind)}
        case ir.Node() | int() | float() if context.dialect.numba_library and name in (
            "dtype",
            "ndim",
        ):
            known = {"dtype": context.natural(base, span).type, "ndim": 0}
        case values.Listed() if name in _GROWING:
            hint = _KEEP_A_COUNT
        case tuple() if context.dialect.numba_library:
            known = {"ndim": 1}
        case ir.Node() | Weak() | int():
            known = {} if isinstance(base, int) else {"dtype": context.natural(base, span).type}
            if name in _COUNTS:
                return Method((Static(Intrinsic(name)), base))
            hint = "For a cast, call the type: f32(v)." if name == "astype" else ""
    if name in known:
        return known[name]
    offer = f"It has {', '.join('.' + option for option in known)}. " if known else ""
    subject = base.thing if isinstance(base, Static) else values.describe(base)
    raise CompileError(
        f"in a kernel, {subject} has no .{name}",
        span,
        suggestion(name, known) or (offer + hint).strip(),
    )
