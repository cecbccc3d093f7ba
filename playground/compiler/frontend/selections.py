"""NumPy's indices beyond ints and slices: `None`, `...`, lists, arrays and masks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import pairwise
from typing import cast

from playground.compiler.frontend import (
    broadcasting,
    conversions,
    reductions,
    slices,
    stores,
    values,
)
from playground.compiler.frontend.broadcasting import Indices, as_operand, element_at, lengths
from playground.compiler.frontend.conversions import Site
from playground.compiler.frontend.subscripts import narrow_array, subscript
from playground.compiler.frontend.values import (
    NONE,
    AxesError,
    Lazy,
    Place,
    Slice,
    Static,
    Subscript,
    Value,
    View,
)
from playground.compiler.ir import Type, build, nodes as ir
from playground.compiler.lowering.scalars import constant_of

_ELLIPSIS, _WHOLE = Static(...), Slice((NONE, NONE, NONE))


def _is_array(index: Value) -> bool:
    return bool(values.rank_of(index)) or values.is_tuple_or_list(index)


def is_selection(base: Value, entries: Sequence[Subscript]) -> bool:
    return bool(values.rank_of(base)) and any(
        _is_array(index)
        or (isinstance(index, Static) and index in (NONE, _ELLIPSIS))
        or (isinstance(index, Slice) and isinstance(base, Lazy))
        for index in (entry.value for entry in entries)
    )


def flat_nonzero(call: Site, a: Value, /) -> Value:
    """The row-major positions of the true elements.

    A cursor finds each from the one before, so a pass over them is one pass over the mask.
    """
    context, span = call.context, call.span
    mask = reductions.flattened(call, a)
    total = reductions.OF_ARRAYS["count_nonzero"](call, mask)
    count = context.reusable(conversions.as_index(context, total, span))
    context.ceilings[count] = lengths(context, mask, span)[0]
    cursor = ir.Variable("passed", Type.I64), ir.Variable("found", Type.I64)
    passed, found = (context.assign(variable, 0, span) for variable in cursor)
    apply = partial(build.apply, span=span)

    def element(operands: tuple[Value, ...], at: Indices) -> Value:
        wanted = context.reusable(apply("add", at[0], 1))
        with context.branch(apply("greater", found, wanted), span):
            for variable in cursor:
                context.assign(variable, 0, span)
        bounds = passed, lengths(context, operands[0], span)[0], 1
        with context.range_loop(ir.Variable("k", Type.I64), bounds, span) as k:
            context.emit(ir.If(apply("equal", found, wanted), (ir.Break(span=span),), span=span))
            is_true = conversions.truth(element_at(context, operands[0], (k,), span), span)
            context.assign(cursor[1], apply("add", found, build.cast(is_true, Type.I64)), span)
            context.assign(cursor[0], apply("add", k, 1), span)
        return context.python_int(context.temporary(apply("subtract", passed, 1), "position"))

    return broadcasting.computed(call, (count,), [mask], element)


def nonzero(call: Site, a: Value, /) -> tuple[Value, ...]:
    context, span = call.context, call.span
    shape = lengths(context, a := reductions.as_array(call, a), span)
    positions = flat_nonzero(call, a)

    def element(axis: int, operands: tuple[Value, ...], at: Indices) -> Value:
        position = conversions.as_index(context, element_at(context, operands[0], at, span), span)
        return context.python_int(build.unravel(position, cast(Indices, operands[1]))[axis])

    count = lengths(context, positions, span)
    return tuple(
        broadcasting.computed(call, count, [positions, shape], partial(element, axis))
        for axis in range(len(shape))
    )


def _is_mask(call: Site, index: Value) -> bool:
    return _is_array(index) and reductions.element_type(call, index)[0] is Type.BOOL


def _axes_taken(call: Site, index: Value) -> int:
    return values.rank_of(index) if _is_mask(call, index) else int(index not in (NONE, _ELLIPSIS))


def _one_for_each_axis(call: Site, base: Value, given: Sequence[Subscript]) -> list[Subscript]:
    """With slices for `...` and for the axes that are left, and positions for masks."""
    shape = list(lengths(call.context, base, call.span))
    spare = len(shape) - sum(_axes_taken(call, entry.value) for entry in given)
    dots = sum(entry.value == _ELLIPSIS for entry in given)
    if spare < 0 or dots > 1:
        hint = "Give one index for each axis. A list, as in a[[0, 2]], counts as one."
        raise AxesError(f"{values.describe(base)} gets too many indices here", call.span, hint)
    entries = []
    for entry in (*given, *[Subscript(_ELLIPSIS, call.span)] * (1 - dots)):
        found: Sequence[Value] = [_WHOLE] * spare if entry.value == _ELLIPSIS else [entry.value]
        if _is_mask(call, entry.value):
            for pair in zip(shape, lengths(call.context, entry.value, call.span), strict=False):
                broadcasting.require_equal(call.context, *pair, entry.span)
            found = nonzero(call, entry.value)
        entries += [replace(entry, value=index) for index in found]
        del shape[: sum(index != NONE for index in found)]
    return entries


def select(call: Site, base: Value, given: Sequence[Subscript], *, to_store: bool = False) -> Value:
    context, span = call.context, call.span
    broadcasting.require_rows(call, base)
    entries = [
        replace(entry, value=reductions.as_array(call, entry.value))
        if _is_array(entry.value)
        else entry
        for entry in given
    ]
    leading = next(n for n, entry in enumerate(entries) if not values.is_scalar(entry.value))
    if isinstance(base, Place) and leading and _is_array(entries[leading].value):
        base, entries = narrow_array(context, base, entries[:leading], span), entries[leading:]
    for n, entry in enumerate(entries if to_store else ()):
        in_step = len(entries) == 1 and _is_mask(call, entry.value)
        index = stores.unaffected(call, cast(Place, base), entry.value, n, in_step=in_step)
        entries[n] = replace(entry, value=index)
    entries = _one_for_each_axis(call, base, entries)
    if not is_selection(base, entries):  # it had only a `...`
        if to_store and isinstance(base, Place):
            return narrow_array(context, base, entries, span)
        return subscript(context, base, entries, span)
    return _selected(call, as_operand(call, base), entries, to_store)


def _selected(call: Site, base: Value, entries: list[Subscript], to_store: bool) -> Value:
    """Arrays among the indices broadcast together. Their axes take their place, or go first."""
    context, span = call.context, call.span
    zero, one = context.index(0, span), context.index(1, span)
    sizes = iter(lengths(context, base, span))
    shape: list[ir.Expression] = []
    indices: list[Value] = []  # one for each axis of the base
    stepped: dict[int, int] = {}  # the result's axis for each of those that is a slice
    for entry in entries:
        if entry.value == NONE:
            shape.append(one)
        elif isinstance(entry.value, Slice):
            start, length, step = slices.cut(context, (zero, next(sizes), one), entry.value, span)
            stepped[len(indices)] = len(shape)
            indices.append((start, step))
            shape.append(length)
        elif size := next(sizes):
            is_array = _is_array(entry.value)
            indices.append(entry.value if is_array else slices.position(context, entry, size))
    shapes = [lengths(context, index, span) for index in indices if values.rank_of(index)]
    joint = broadcasting.common_shape(context, shapes, span) if shapes else ()
    picks = [n for n, e in enumerate(entries) if e.value != NONE and type(e.value) is not Slice]
    first = picks[0] if picks and all(a + 1 == b for a, b in pairwise(picks)) else 0
    shape[first:first] = joint

    def element(operands: tuple[Value, ...], at: Indices) -> Value:
        inner, outer = at[first : first + len(joint)], (*at[:first], *at[first + len(joint) :])
        found = []
        for axis, index in enumerate(operands[1:]):
            if axis in stepped:
                start, step = cast(Indices, index)
                position = slices.at((start, one, step), outer[stepped[axis]])
                found.append(Subscript(position, span, inside=True))
            else:
                picked = element_at(context, index, inner, span)
                from_end = bool(values.rank_of(index)) and (constant_of(picked) or 0) < 0
                found.append(Subscript(picked, span, from_end))
        return subscript(context, operands[0], found, span)

    view_of = base if to_store or not joint else NONE
    operands = [base, *indices]
    return broadcasting.computed(
        call, tuple(shape), operands, element, view_of=view_of, to_store=to_store
    )


def transposed(call: Site, a: Value, /, axes: Value = NONE) -> Value:
    context, span = call.context, call.span
    shape = lengths(context, a := reductions.as_array(call, a, load=False), span)
    order = list(range(len(shape)))[::-1] if axes == NONE else reductions.axes_of(call, a, axes)
    if len(order) != len(shape):
        raise call.error(f"{values.describe(a)} has {len(shape)} axes to put in order")
    if len(shape) == 1:
        return a

    def element(operands: tuple[Value, ...], at: Indices) -> Value:
        own = tuple(at[order.index(axis)] for axis in range(len(order)))
        return element_at(context, operands[0], own, span)

    return broadcasting.computed(call, tuple(shape[n] for n in order), [a], element, view_of=a)


def _is_contiguous(call: Site, a: Value) -> bool:
    if isinstance(a, values.Copied):
        return a.is_contiguous

    def has_no_gaps(view: View) -> bool:
        rest = view.window[1:]
        extents = (build.extent(view.array, n, call.span) for n in range(view.array.rank)[::-1])
        pairs = zip(rest[::-1], extents, strict=False)
        return all(axis[1:2] == (extent,) for axis, extent in pairs) and all(
            build.is_constant(axis[-1], 1) for axis in view.window
        )

    return all(map(has_no_gaps, values.views_in(a)))


def reshaped(call: Site, a: Value, /, *shape: Value, copy: Value = 0) -> Value:
    """As in NumPy, it is a view unless the elements would have to move."""
    context, span = call.context, call.span
    a = reductions.as_array(call, a, load=False)
    given = shape[0] if len(shape) == 1 and values.has_items(shape[0]) else shape
    wanted = [broadcasting.as_length(call, length) for length in given]
    free = [axis for axis, n in enumerate(wanted) if (constant_of(n) or 0) < 0]
    if len(free) > 1 or not wanted:
        raise call.error("a shape takes one or more lengths, of which one may be -1")

    def product(numbers: Sequence[ir.Expression]) -> ir.Expression:
        return reduce(partial(build.apply, "multiply", span=span), numbers or [one])

    one, old = context.index(1, span), lengths(context, a, span)
    for axis in free:
        rest = product(wanted[:axis] + wanted[axis + 1 :])
        wanted[axis] = build.apply("floor_divide", product(old), rest, span=span)
    new = tuple(context.index(n, span) if (n := context.short(w)) else w for w in wanted)
    broadcasting.require_equal(context, product(old), product(new), span)

    def element(operands: tuple[Value, ...], at: Indices) -> Value:
        position = build.ravel([*zip(at, cast(Indices, operands[1]), strict=True)])
        own = build.unravel(context.reusable(position), lengths(context, operands[0], span))
        return element_at(context, operands[0], tuple(map(context.reusable, own)), span)

    is_whole = _is_contiguous(call, a)
    view_of = a if not constant_of(copy) and (is_whole or len(old) == 1 < len(new)) else NONE
    made = broadcasting.computed(call, new, [a, new], element, view_of=view_of)
    vars(made)["is_contiguous"] = is_whole or view_of == NONE
    return made


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "numpy_flatnonzero": flat_nonzero,
    "numpy_nonzero": nonzero,
    "numpy_T": transposed,
    "numpy_reshape": reshaped,
    "numpy_ravel": lambda call, a, /: reshaped(call, a, -1),
    "numpy_flatten": lambda call, a, /: reshaped(call, a, -1, copy=1),
}
