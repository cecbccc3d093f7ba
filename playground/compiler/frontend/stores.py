"""Stores a value into an element, a record, a row or a slice."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, cast

from playground.compiler.frontend import broadcasting, slices, values
from playground.compiler.frontend.broadcasting import WIDTHS, Indices, element_at, lengths
from playground.compiler.frontend.conversions import Site, as_scalar, items_in
from playground.compiler.frontend.memory import local_for
from playground.compiler.frontend.reductions import dtype_of
from playground.compiler.frontend.subscripts import element_of, for_chosen, narrow_array, subscript
from playground.compiler.frontend.values import (
    Alternatives,
    Array,
    AxesError,
    Complex,
    Lazy,
    Place,
    Records,
    Subscript,
    Value,
    View,
)
from playground.compiler.ir import Type, build, nodes as ir
from playground.compiler.lowering.limits import MAX_LOCAL_BYTES

_CHEAP_BYTES = 8 * 1024  # of a copy that spares a test of how slices overlap
_OVERLAP = "Copy through a row of another array."


def store(call: Site, target: Array, value: Value) -> None:
    """As in NumPy, the whole value is read before any of the target changes."""
    context = call.context
    if isinstance(target, Records) and target.dtype.names:
        _store_fields(call, target, value)
    elif not target.rank:
        _store_number(call, cast(Place, target), value)
    else:
        if context.dialect.array_expressions:
            broadcasting.as_operand(call, target)
        target = cast(Array, values.map_leaves(target, context.reusable))
        value = _read_now(call, value, lengths(context, target, call.span))
        _fill(call, target, _apart_if_need_be(call, target, value))


def new_array(
    call: Site,
    shape: Sequence[Value],
    dtype: Value,
    value: Value,
    tag: Hashable = None,
    room: float = MAX_LOCAL_BYTES,
) -> Place | None:
    """A local array that holds the value, if shapes keep it within `room` bytes."""
    if (made := local_for(call, shape, dtype, value, tag, room)) is not None:
        shape = lengths(call.context, made, call.span)
        _fill(call, made, _read_now(call, value, shape), is_apart=True)
    return made


def spilled(call: Site, value: Value, tag: Hashable, room: float = MAX_LOCAL_BYTES) -> Place | None:
    shape = lengths(call.context, value, call.span)
    return new_array(call, shape, dtype_of(call, value), value, tag, room)


def unaffected(call: Site, target: Array, value: Value, tag: Hashable, *, in_step: bool) -> Value:
    """The value, or a copy if stores to the target could change it.

    `in_step` says that each element of the value is read just before that of the target is written.
    """
    if not values.is_array(value) or not _overlaps(target, value, in_step=in_step):
        return value
    if (copy := spilled(call, value, tag)) is None:
        raise call.error("this would overwrite elements that it has yet to read", _OVERLAP)
    return copy


def _apart_if_need_be(call: Site, target: Array, value: Value) -> Value:
    """A shift along one array needs no copy: see `_must_go_backwards`."""
    pairs = _overlaps(target, value, in_step=True) if values.is_array(value) else []
    arrays = [{view.array for view in values.views_in(pair)} for pair in pairs]
    is_mixed = any(len(each) > len({array.storage for array in each}) for each in arrays)
    if is_mixed or any(isinstance(side, Lazy) for pair in pairs for side in pair):
        return unaffected(call, target, value, "value", in_step=True)
    steps = [
        {a[2:] for view in values.views_in(pair) for a in view.window} - {()} for pair in pairs
    ]
    is_shift = len(pairs) <= len([*_sources(target)]) and all(
        build.is_constant(step, 1) for each in steps for (step,) in each
    )
    may_copy = call.context.dialect.array_expressions and not is_shift
    return (may_copy and spilled(call, value, "value", _CHEAP_BYTES)) or value


def _rank(value: Value) -> int:
    is_sequence = values.has_items(value) and len(value) > 0
    return 1 + _rank(cast(tuple[Value], value)[0]) if is_sequence else values.rank_of(value)


def _read_now(call: Site, value: Value, shape: Indices) -> Value:
    """All of it but a long array, which is read as it is stored."""
    if (rank := _rank(value)) > len(shape):
        raise AxesError(
            f"{values.describe(value)} has {rank} axes, but is assigned to {len(shape)}",
            call.span,
            "Index the value, or reduce it with sum(...).",
        )
    if isinstance(value, values.Vector | values.Matrix) or not values.has_items(value):
        value = values.map_leaves(element_of(value, call.span), call.context.reusable)
        return broadcasting.loaded(call, value, shape)
    items = tuple(_read_now(call, item, shape[1:]) for item in items_in(value, call.span))
    if any(map(values.is_array, items)):
        return broadcasting.as_operand(call, items)
    return items


def _store_number(call: Site, element: Place, value: Value) -> None:
    context, span = call.context, call.span
    value = element_of(value, span)
    if isinstance(element, Records):
        parts = value if isinstance(value, Complex) else (as_scalar(value, span), 0.0)
        for place, part in zip(element, [context.hold_loads(p) for p in parts], strict=True):
            _store_number(call, cast(Place, place), part)
        return
    name = values.views_in(element)[0].array.name
    if isinstance(value, values.Vector):
        hint = f"Reduce it with sum(...), or assign it to a row or a slice, as in {name}[i, :] = v."
        raise AxesError(f"one element cannot hold {values.describe(value)}", span, hint)
    if isinstance(value, Complex):
        hint = f"Store its .real or its abs(...), or make {name} an array of complex64."
        raise call.error(f"{name} holds real numbers, and this is a complex one", hint)
    stored = as_scalar(value, span)
    if isinstance(element, Alternatives):
        stored = context.reusable(context.as_element(stored, element.type, span))
    for_chosen(context, element, lambda v: context.store(v.array, v.indices, stored, span), span)


def _store_fields(call: Site, target: Records, value: Value) -> None:
    given = value if isinstance(value, Records) or values.has_items(value) else None
    if given is None or len(given) != len(target):
        raise call.error(
            f"a record of {len(target)} fields cannot take {values.describe(value)}",
            f"Give a tuple of ({', '.join(target.names)}), or assign one field.",
        )
    context, span = call.context, call.span
    fields = cast(tuple[Place, ...], values.map_leaves(target, context.reusable))
    read = [
        item
        if isinstance(field, Records) and field.dtype.names
        else _read_now(call, item, lengths(context, field, span))
        for field, item in zip(fields, given, strict=True)
    ]
    for field, item in zip(fields, read, strict=True):
        store(call, field, item)


def _part(call: Site, target: Array, *indices: Value) -> Array:
    entries = [Subscript(index, call.span, inside=True) for index in indices]
    return part_of(call, target, entries)


def part_of(call: Site, target: Array, entries: Sequence[Subscript]) -> Array:
    """The memory that the entries select."""
    if not isinstance(target, Lazy):
        return narrow_array(call.context, target, entries, call.span)
    return _read_by(call, subscript(call.context, target, entries, call.span))


def _read_by(call: Site, element: Value) -> Array:
    """The place from which an element of a view is read."""
    match element:
        case Lazy():
            return element
        case ir.Load(array, indices):
            return View(array, indices)
        case Complex():
            parts = [cast(Place, _read_by(call, part)) for part in element]
            dtype = values.complex_dtype(values.views_in(parts[0])[0].type).thing
            return Records.of(cast(Any, dtype), 0, parts)
        case ir.Choice(flag, first, second):
            view, others = cast(View, _read_by(call, first)), _read_by(call, second)
            if not isinstance(others, Alternatives):
                others = Alternatives((build.negate(flag),), (cast(View, others),))
            return Alternatives((flag, *others.flags), (view, *others.views))
    refusal = call.error("this is a copy of an array's elements", "Index the array itself.")
    raise call.context.webs.spills.share_vectors(refusal)


def _fill(call: Site, target: Array, value: Value, *, is_apart: bool = False) -> None:
    context, span = call.context, call.span
    if not (shape := lengths(context, target, span)):
        _store_number(call, cast(Place, target), value)
    elif values.is_array(value):
        _copy(call, target, value, shape, is_apart)
    elif _rank(value) == len(shape) and len(items := cast(tuple[Value, ...], value)) != 1:
        broadcasting.require_equal(context, shape[0], context.index(len(items), span), span)
        is_row = isinstance(target, View) and not (
            target.window or target.flat or target.array.base
        )
        if is_row and len(shape) == 1 and len(items) in WIDTHS and not values.is_complex(items):
            _store_vector(call, cast(View, target), items)
            return
        for position, item in enumerate(items):
            _fill(call, _part(call, target, position), item)
    else:
        each = cast(tuple[Value], value)[0] if _rank(value) == len(shape) else value
        with context.loops(shape[:1], span) as indices:
            _fill(call, _part(call, target, *indices), each)


def _store_vector(call: Site, row: View, items: tuple[Value, ...]) -> None:
    context, span = call.context, call.span
    stored = [context.as_element(scalar, row.type, span) for scalar in call.scalars(items)]
    for position, value in enumerate(stored):
        part = ir.Part(position, len(items))
        context.store(row.array, (*row.indices, position), value, span, part)


def _copy(call: Site, target: Array, value: Value, shape: Indices, is_apart: bool) -> None:
    context, span = call.context, call.span
    own = lengths(context, value, span)
    for wanted, length in zip(shape[-len(own) :], own, strict=True):
        if not build.is_constant(length, 1):
            broadcasting.require_equal(context, wanted, length, span)
    overlaps = [] if is_apart else _overlaps(target, value, in_step=True)
    backwards = _must_go_backwards(call, overlaps, shape)
    with context.loops(shape, span) as counters:
        last = (build.apply("subtract", n, 1) for n in shape)
        mirrored = (build.apply("subtract", n, k) for n, k in zip(last, counters, strict=True))
        pairs = zip(mirrored, counters, strict=True)
        indices = tuple(context.reusable(build.choice(backwards, *pair, span)) for pair in pairs)
        element = element_at(context, value, indices, span)
        _store_number(call, cast(Place, _part(call, target, *indices)), element)


def _sources(value: Value) -> Iterator[View | Alternatives | Lazy]:
    """What is read at the element's own place, and the expressions that read from others."""
    if isinstance(value, Records) or (isinstance(value, Lazy) and value.in_step):
        for item in value:
            yield from _sources(item)
    elif isinstance(value, View | Alternatives | Lazy):
        yield value


def _is_in_step(part: Value, source: Value) -> bool:
    """Whether each element of the source is that of the part, or else in another row."""

    def runs(view: View) -> object:
        return view.array, len(view.indices), [axis[1:] and axis for axis in view.window]

    return isinstance(part, View) and isinstance(source, View) and runs(part) == runs(source)


def _overlaps(target: Array, value: Value, *, in_step: bool) -> list[tuple[Value, Value]]:
    def memory(side: Value) -> set[ir.Array]:
        return {view.array.storage for view in values.views_in(side)}

    return [
        (part, source)
        for part in _sources(target)
        for source in _sources(value)
        if memory(part) & memory(source) and not (in_step and _is_in_step(part, source))
    ]


def _must_go_backwards(
    call: Site, pairs: list[tuple[Value, Value]], shape: Indices
) -> ir.Expression:
    """As for x[1:] = x[:-1], where going forwards would overwrite what has yet to be read."""
    context, span = call.context, call.span
    if not pairs:
        return build.const(False, Type.BOOL, span)
    flags = ir.Variable("reads_written", Type.BOOL), ir.Variable("reads_unwritten", Type.BOOL)
    early, late = (context.assign(flag, 0, span) for flag in flags)
    with context.loops(shape, span) as indices:
        own = context.reusable(build.ravel([*zip(indices, shape, strict=True)]))
        for part, source in pairs:
            read = cast(ir.Expression, element_at(context, source, indices, span))
            place = slices.place_in(context, cast(View, part), read, span)
            place = context.temporary(place, "place")
            is_earlier = build.both(
                build.apply("greater_equal", place, 0), build.apply("less", place, own), span
            )
            context.assign(flags[0], build.either(early, is_earlier, span), span)
            context.assign(
                flags[1], build.either(late, build.apply("greater", place, own), span), span
            )
    context.fault_if(
        build.both(early, late, span), "these slices overlap both ways", _OVERLAP, span
    )
    return early
