"""Applies functions of numbers to vectors, matrices, rows and slices, by NumPy's broadcasting.

A small result is computed at once, into variables. Any other is `Lazy`: nothing is computed until a
reduction or an assignment loops over it, so a whole expression becomes one loop of the thread.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any, cast

from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.frontend import values
from playground.compiler.frontend.context import Context
from playground.compiler.frontend.conversions import Site, as_index, as_scalar, items_in
from playground.compiler.frontend.subscripts import shape_of, subscript
from playground.compiler.frontend.values import (
    NONE,
    Complex,
    Lazy,
    Matrix,
    Records,
    Subscript,
    Value,
    Vector,
    View,
)
from playground.compiler.ir import Type, build, nodes as ir
from playground.compiler.ir.messages import Field, Message
from playground.compiler.language import shapes
from playground.compiler.lowering.arithmetic import promoted
from playground.compiler.lowering.limits import MAX_LISTED, MAX_VECTOR
from playground.compiler.lowering.scalars import constant_of, in_sizes

WIDTHS = (2, 4, 8, 16)  # those that can move as one access
Indices = tuple[ir.Expression, ...]
Element = Callable[[tuple[Value, ...], Indices], Value]


def in_registers(
    context: Context, items: Iterable[Value], shape: Sequence[int], span: Span
) -> Vector | Matrix:
    """Of numbers in row-major order. They get a common type, which is weak if they all are."""
    given = [item if isinstance(item, Complex) else as_scalar(item, span) for item in items]
    kind = context.common_kind(values.leaves(tuple(given)), span)
    if any(isinstance(item, Complex) for item in given):
        given = [item if isinstance(item, Complex) else Complex((item, 0.0)) for item in given]
    numbers: list[Any] = [
        values.map_leaves(item, lambda part: promoted(context, part, kind, span)) for item in given
    ]
    rows = [Vector(numbers[at : at + shape[-1]]) for at in range(0, len(numbers), shape[-1])]
    return Matrix(rows) if len(shape) == 2 else rows[0]


def vector(call: Site, items: Sequence[Value]) -> Vector:
    if not 0 < len(items) <= MAX_LISTED:
        hint = "Make a longer one outside the kernel, or fill np.zeros(n) in a loop."
        raise call.error(f"a vector has 1 to {MAX_LISTED} items, not {len(items)}", hint)
    return cast(Vector, in_registers(call.context, items, [len(items)], call.span))


def require_rows(call: Site, value: Value) -> None:
    """Where an array, even a whole one, is surely meant as more than an element."""
    memory = call.context.memory
    if values.is_array(value) and not memory.allows_rows:
        memory.refused_row = NONE, call.span
        as_scalar(value, call.span)


def as_operand(call: Site, value: Value) -> Value:
    """A tuple of numbers, or of rows, counts as an array."""
    context = call.context
    if values.is_array(value):
        if not context.memory.allows_rows:
            context.memory.refused_row = value, call.span
            as_scalar(value, call.span)
        context.memory.acts_as_numpy = True
    if not values.is_tuple_or_list(value):
        return value
    rows = [loaded(call, as_operand(call, item)) for item in items_in(value, call.span)]
    if not any(map(values.rank_of, rows)):
        return context.hold_loads(vector(call, rows))
    if not all(isinstance(row, Vector) for row in rows):
        return call.library(shapes.stack, tuple(rows), 0)
    vectors = cast(list[Vector], rows)
    if len(rows) > MAX_LISTED or len(set(map(len, vectors))) > 1:
        raise call.error(f"a matrix has up to {MAX_LISTED} rows, which are vectors of one length")
    return in_registers(context, chain(*vectors), (len(rows), len(vectors[0])), call.span)


def lengths(context: Context, value: Value, span: Span) -> Indices:
    """The shape, with a constant for each short axis whose length the launch decides."""
    if isinstance(value, Vector | Matrix):
        shape = (len(value), len(value[0])) if isinstance(value, Matrix) else (len(value),)
        return tuple(context.index(length, span) for length in shape)
    if not values.is_array(value):
        return ()
    for view in () if isinstance(value, Lazy) else values.views_in(value):
        for number, axis in enumerate(view.window, len(view.indices)):
            if len(axis) > 1:
                context.ceilings.setdefault(axis[1], build.extent(view.array, number, span))
    known = ((context.short(length), length) for length in shape_of(value, span))
    return tuple(context.index(short, span) if short else length for short, length in known)


def as_length(call: Site, value: Value) -> ir.Expression:
    """A constant, if it is short and the launch decides it."""
    context, span = call.context, call.span
    length = in_sizes(as_scalar(value, span), span) or as_index(context, value, span)
    short = context.short(length)
    return context.index(short, span) if short else context.reusable(length)


def small_shape(shape: Indices, most: int = MAX_VECTOR) -> list[int] | None:
    numbers = [int(constant_of(length) or 0) for length in shape]
    return numbers if len(shape) <= 2 and 0 < math.prod(numbers) <= most else None


def require_equal(
    context: Context, first: ir.Expression, second: ir.Expression, span: Span
) -> None:
    """Of two lengths that meet."""
    hint = "Give them one length. A slice that passes an end of its array is cut short there."
    differ = build.apply("not_equal", first, second, span=span)
    if build.is_constant(differ, True):
        numbers = f"{constant_of(first)} and {constant_of(second)}"
        raise CompileError(f"lengths of {numbers} meet here", span, hint)
    if first != second:
        words = Message(("lengths of ", Field(Type.I64), " and ", Field(Type.I64), " meet here"))
        fault = ir.Fault("", hint, words, (first, second), span=span)
        context.emit(ir.If(differ, (fault,), span=span))


def common_shape(context: Context, given_shapes: Sequence[Indices], span: Span) -> Indices:
    """An axis stretches only if it is known to have one element."""
    result = []
    for axis in range(-max(map(len, given_shapes)), 0):
        given = [shape[axis] for shape in given_shapes if len(shape) >= -axis]
        given = [length for length in given if not build.is_constant(length, 1)] or given
        chosen = min(given, key=lambda length: not isinstance(length, ir.Const))
        for length in dict.fromkeys(given):
            require_equal(context, chosen, length, span)
        result.append(chosen)
    return tuple(result)


def element_at(context: Context, value: Value, indices: Indices, span: Span) -> Value:
    """The element that broadcasting puts at these indices, which lie inside the common shape."""
    if not (shape := lengths(context, value, span)):
        return value
    pairs = zip(indices[-len(shape) :], shape, strict=True)
    own = [context.index(0, span) if build.is_constant(n, 1) else index for index, n in pairs]
    return subscript(context, value, [Subscript(i, span, inside=True) for i in own], span)


def _each_index(context: Context, shape: Sequence[int], span: Span) -> list[Indices]:
    places = (divmod(n, shape[-1])[-len(shape) :] for n in range(math.prod(shape)))
    return [tuple(context.index(n, span) for n in place) for place in places]


def load(context: Context, array: Value, shape: Sequence[int], span: Span) -> Vector | Matrix:
    """Reads a small array, which must have this shape."""
    array = values.map_leaves(array, context.reusable)
    for wanted, length in zip(shape, lengths(context, array, span), strict=True):
        require_equal(context, context.index(wanted, span), length, span)
    context.memory.acts_as_numpy = True
    is_plain = isinstance(array, View) and not (array.window or array.flat or array.array.base)
    items, width = [], shape[-1]
    for position, indices in enumerate(_each_index(context, shape, span)):
        item = element_at(context, array, indices, span)
        if is_plain and width in WIDTHS and isinstance(item, ir.Load):
            item = context.load(item.array, item.indices, span, ir.Part(position % width, width))
        name = item.array.name if isinstance(item, ir.Load) else "item"
        items.append(context.hold_loads(item, f"{name}_{position}"))
    return in_registers(context, items, shape, span)


def load_like(context: Context, span: Span, array: Value, model: Vector | Matrix) -> Value:
    shape = [int(constant_of(length) or 0) for length in lengths(context, model, span)]
    made = load(context, array, shape, span)
    made.share_with(array)
    made.is_view |= values.is_in_memory(array)
    return made


def loaded(call: Site, value: Value, shape: Indices | None = None) -> Value:
    """A small array as a vector or a matrix. Its own lengths count, and then those of `shape`."""
    if not values.is_array(value) or (isinstance(value, Records) and value.dtype.names):
        return value
    own = lengths(call.context, value, call.span)
    pairs = zip(own, (shape or own)[-len(own) :], strict=True)
    small = small_shape(tuple(a if isinstance(a, ir.Const) else b for a, b in pairs))
    return load(call.context, value, small, call.span) if small else value


def computed(
    call: Site,
    shape: Indices,
    operands: Sequence[Value],
    element: Element,
    *,
    in_step: bool = False,
    view_of: Value = NONE,
    to_store: bool = False,
) -> Value:
    """The array with this shape, each of whose elements is `element(operands, indices)`."""
    context, frame, span = call.context, call.context.frame, call.span
    held = tuple(o if isinstance(o, Vector | Matrix) else _held(context, o) for o in operands)
    is_view, in_memory = view_of != NONE, values.is_in_memory(view_of)
    numbers = small_shape(shape)
    if any(map(values.rank_of, held)) and not any(map(values.is_array, held)):
        numbers = small_shape(shape, MAX_LISTED)
    if numbers and not (in_memory and (to_store or context.webs.spills.views)):
        context.count_expressions(span, math.prod(numbers) * (len(operands) + 1))
        places = _each_index(context, numbers, span)
        made = in_registers(
            context, [context.hold_loads(element(held, i)) for i in places], numbers, span
        )
        for part in values.copied_in(made) if is_view else ():
            part.is_view, part.is_contiguous = True, False
            part.share_with(view_of)
        if in_memory:
            context.memory.copied_views.update(v.array.storage for v in values.views_in(view_of))
        return made

    def indexed(items: tuple[Value, ...], indices: Indices) -> Value:
        rest, given = cast(Indices, items[0])[len(indices) :], items[1:]
        with context.inside(frame):
            if not rest:
                return element(given, indices)
            return computed(
                call,
                rest,
                (indices, *given),
                lambda o, i: element(o[1:], (*cast(Indices, o[0]), *i)),
                view_of=items,
                to_store=to_store,
            )

    context.lazies += 1
    lazy = Lazy((_held(context, shape), *held)).marked(
        element=indexed,
        serial=context.lazies - 1,
        form=(frame.path, call.node),
        born=len(context.writes),
        in_step=in_step,
        in_memory=in_memory,
        is_contiguous=not is_view,
    )
    lazy.share_with(view_of)
    return lazy


def _held(context: Context, value: Value) -> Value:
    return values.map_leaves(value, context.reusable)


def item_by_item(call: Site, function: Callable[..., Value], operands: Sequence[Value]) -> Value:
    """The function of the operands or, if any has axes, of each element. A number goes with all."""
    if not any(map(values.rank_of, operands)):
        return function(*operands)
    context, span = call.context, call.span
    operands = [as_operand(call, operand) for operand in operands]
    operands = [_held(context, o) if values.is_array(o) else o for o in operands]
    shape = common_shape(context, [lengths(context, o, span) for o in operands], span)
    if small_shape(shape):
        operands = [loaded(call, operand, shape) for operand in operands]
    elif len(shape) == 2:  # each item of a short row is needed many times
        operands = [loaded(call, operand) for operand in operands]

    def element(given: tuple[Value, ...], indices: Indices) -> Value:
        return function(*(element_at(context, each, indices, span) for each in given))

    return computed(call, shape, operands, element, in_step=True)
