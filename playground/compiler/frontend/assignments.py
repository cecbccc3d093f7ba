"""Lowers assignments: to names, to tuples of targets, and into arrays."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import cast

from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.frontend import bindings, conversions, lists, spills, values
from playground.compiler.frontend.context import Context
from playground.compiler.frontend.conversions import Site
from playground.compiler.frontend.expressions import after, evaluate, subscripts, unpacked
from playground.compiler.frontend.operators import update
from playground.compiler.frontend.parts import assign_part, read_part
from playground.compiler.frontend.selections import is_selection, select
from playground.compiler.frontend.stores import part_of, store
from playground.compiler.frontend.subscripts import (
    check_writable,
    element_of,
    field_of,
    shape_of,
    subscript,
)
from playground.compiler.frontend.syntax import names_changed, root_name
from playground.compiler.frontend.values import (
    Array,
    AxesError,
    Lazy,
    Matrix,
    Range,
    Records,
    Slice,
    Static,
    Struct,
    Subscript,
    Value,
    Vector,
    View,
    Zipped,
)
from playground.compiler.frontend.variables import TOO_LONG
from playground.compiler.ir import Type, build, nodes as ir, walk
from playground.compiler.language import NAMES, Coordinates
from playground.compiler.lowering.scalars import Scalar, run_time_part


def lower_assignment(context: Context, targets: list[ast.expr], source: ast.expr) -> None:
    context.target_name = targets[0].id if isinstance(targets[0], ast.Name) else ""
    context.target_source = source
    context.item_names.update(_named_items(targets[0], source))
    value = evaluate(context, source)
    context.target_name, context.target_source = "", None
    for name in (target.id for target in targets if isinstance(target, ast.Name)):
        is_computed = isinstance(value, Vector | Matrix | Lazy) and context.memory.acts_as_numpy
        if is_computed and len(context.frames) == 1 and name in context.frame.definition.names:
            for old in filter(
                values.is_array, bindings.possible_values(context, context.frame, name)
            ):
                _refuse_whole(context, name, old, targets[0])
    if len(targets) > 1:
        value = spills.with_vectors_stored(Site(context, source), value, None)
        for part in values.copied_in(value):
            part.is_view = True
    assign_all(context, targets, value)


def _named_items(target: ast.expr, source: ast.expr) -> list[tuple[ast.expr, str]]:
    if not (isinstance(target, ast.Tuple) and isinstance(source, ast.Tuple)):
        return []
    pairs = zip(target.elts, source.elts, strict=False)
    return [(item, name.id) for name, item in pairs if isinstance(name, ast.Name)]


def lower_annotated(context: Context, node: ast.AnnAssign, source: ast.expr) -> None:
    """`total: f64 = 0` casts the value. Annotations that name no type of ours mean nothing."""
    spelling = getattr(node.annotation, "id", None) or getattr(node.annotation, "attr", "")
    is_type = isinstance(NAMES.get(spelling), type | Type) or spelling == "dtype"
    if context.dialect.casting_annotations and is_type and spelling != "Comptime":
        source = ast.copy_location(ast.Call(node.annotation, [source], []), source)
    lower_assignment(context, [node.target], source)


def _elements(context: Context, row: values.Array, count: int, span: Span) -> Value:
    """An array's first axis as a tuple, as in `r, g, b = image[i, j]`."""
    length, expected = shape_of(row, span)[0], context.index(count, span)
    context.fault_if(
        build.apply("not_equal", length, expected, span=span),
        f"{values.describe(row)} does not have {count} items to unpack",
        "Use one name for each item along its first axis.",
        span,
    )
    row_here = values.map_leaves(row, context.reusable)
    return tuple(subscript(context, row_here, [Subscript(n, span)], span) for n in range(count))


def _with_rest(call: Site, targets: list[ast.expr], value: Value) -> Value:
    """For `first, *rest = value`, an item for each target."""
    start = next(n for n, target in enumerate(targets) if isinstance(target, ast.Starred))
    items = unpacked(call, value)
    if (end := len(items) - len(targets) + start + 1) < start:
        raise call.error(f"{values.describe(value)} has too few items for these names")
    return (*items[:start], spills.settled(call, values.Listed(items[start:end])), *items[end:])


def assign_all(context: Context, targets: list[ast.expr], value: Value) -> None:
    first = targets[0]
    if len(targets) == 1 and ast.Starred in map(type, parts := getattr(first, "elts", [])):
        value = _with_rest(Site(context, first), parts, value)
        targets = [first := ast.copy_location(ast.Tuple(parts, ast.Store()), first)]
        first.elts = [part.value if isinstance(part, ast.Starred) else part for part in parts]
    if values.is_array(value) and isinstance(first, ast.Tuple) and len(targets) == 1:
        value = _elements(context, value, len(first.elts), context.span(first))
    if isinstance(first, ast.Tuple) and isinstance(value, Static | Range | Zipped):
        is_sequence = not isinstance(value, Static) or isinstance(value.thing, Coordinates)
        value = unpacked(Site(context, first), value) if is_sequence else value
    if len(targets) > 1 or (
        len(list(values.leaves(value))) > 1 and not isinstance(first, ast.Name)
    ):
        # The whole right side is evaluated before any target changes, as in `a, b = b, a`.
        names = names_changed(targets, context.frame.definition.locals)
        stores = any(
            isinstance(n, ast.Subscript | ast.Attribute)
            for target in targets
            for n in ast.walk(target)
        )

        def protect(leaf: Scalar) -> Scalar:
            parts = run_time_part(leaf)
            overwritten = any(context.owners.get(v) in names for v in walk.variables_read(*parts))
            clobbered = overwritten or (stores and walk.loads_memory(*parts))
            return context.hold(leaf) if clobbered else leaf

        value = values.map_leaves(value, protect)
    for target in targets:
        _assign(context, target, value)


def _assign(context: Context, target: ast.expr, value: Value) -> None:
    match target:
        case ast.Name(name):
            spills.assign(context, name, value, target, context.span(target))
        case ast.Tuple(parts) | ast.List(parts):
            if values.is_array(value):
                value = context.hold_loads(
                    _elements(context, value, len(parts), context.span(target))
                )
            if not values.has_items(value) or len(value) != len(parts):
                raise AxesError(
                    f"{len(parts)} names cannot be unpacked from {values.describe(value)}",
                    context.span(target),
                    "Use one name for each item: index() and .shape have one for each axis.",
                )
            items = one_by_one(context, conversions.items_in(value, context.span(target)))
            for part, item in zip(parts, items, strict=True):
                _assign(context, part, item)
        case ast.Subscript() | ast.Attribute() if _is_part(context, target):
            value, place = after(context, value, partial(_place, context, target))
            assign_part(Site(context, target), *place, value)
        case ast.Subscript() | ast.Attribute():
            value, element = after(context, value, partial(_element, context, target))
            _store(Site(context, target), element, value)
        case _:
            raise _unassignable(context, target)


def _store(call: Site, target: Array, value: Value) -> None:
    if lists.is_stored(call, target):
        lists.make_room(call, target, value)
    store(call, target, value)


def _unassignable(context: Context, target: ast.expr) -> CompileError:
    return context.error(
        target,
        "this cannot be assigned",
        "A kernel assigns names, array elements, and the parts of its own vectors and dataclasses.",
    )


def _is_part(context: Context, target: ast.Subscript | ast.Attribute) -> bool:
    """Whether the target is in a local vector or struct, and not in an array that one holds."""
    possible = bindings.possible_values(context, context.frame, root_name(target))
    if not any(map(_has_assignable_parts, possible)):
        return False
    if not any(isinstance(part, View) for value in possible for part in values.within(value)):
        return True
    with context.capture():
        return values.has_items(evaluate(context, target.value))


def _place(context: Context, target: ast.expr) -> tuple[str, list[str | Subscript]]:
    """The name that a target starts from, and the fields and items that lead on from it."""
    if isinstance(target, ast.Attribute):
        name, steps = _place(context, target.value)
        return name, [*steps, target.attr]
    if isinstance(target, ast.Subscript):
        name, steps = _place(context, target.value)
        entries = subscripts(context, target.slice)
        if is_selection(Vector(), entries):
            hint = "Write v = where(mask, new, v), or assign the items one by one."
            refusal = context.error(target, "a vector takes ints and slices here", hint)
            raise context.webs.spills.share_vectors(refusal)
        if any(isinstance(getattr(step, "value", 0), Slice) for step in steps):
            raise context.error(
                target, "this assigns to a slice's slice", "Use one pair of brackets."
            )
        held = (replace(e, value=values.map_leaves(e.value, context.reusable)) for e in entries)
        return name, [*steps, *held]
    return root_name(target), []


def lower_update(context: Context, node: ast.AugAssign) -> None:
    target, right = node.target, partial(evaluate, context, node.value)
    site = Site(context, node)
    if isinstance(target, ast.Name):
        old = evaluate(context, target)
        lists.refuse_update(site, target.id, old)
        if values.is_in_memory(old):
            _refuse_whole(context, target.id, old, node)
            _update_memory(site, node, old, right)
            return
        bindings.require_sole(context, target.id, context.span(target))
        old, operand = after(context, old, right)
        new = spills.settled(site, update(site, node.op, old, operand))
        spills.assign(context, target.id, new, target, context.span(target), updates=old)
    elif _is_part(context, target):
        name, steps = _place(context, target)
        old, operand = after(context, read_part(Site(context, target), name, steps), right)
        assign_part(Site(context, target), name, steps, update(site, node.op, old, operand))
    else:
        _update_memory(site, node, _element(context, target), right)


def _update_memory(
    site: Site, node: ast.AugAssign, place: Array, right: Callable[[], Value]
) -> None:
    context, target = site.context, Site(site.context, node.target)
    if isinstance(node.target, ast.Name):
        check_writable(context, place, target.span)
    place = cast(Array, values.map_leaves(place, context.reusable))
    held, operand = after(context, (place, element_of(place, target.span)), right)
    place, old = cast(tuple[Array, Value], held)
    _store(target, place, update(site, node.op, old, operand))


def _element(context: Context, target: ast.Subscript | ast.Attribute) -> Array:
    """The memory that the target stands for."""
    owner, span = evaluate(context, target.value), context.span(target)
    if isinstance(target, ast.Attribute):
        if not isinstance(owner, Records):
            raise _unassignable(context, target)
        check_writable(context, owner, span)
        return field_of(owner, target.attr, span)
    base, entries = after(context, owner, partial(subscripts, context, target.slice, owner))
    if not values.is_in_memory(base):
        hint = "Results go into an array argument."
        if isinstance(base, tuple):
            hint = (
                "Only arrays and the kernel's own lists of real numbers can change. Make an array, "
                "with np.array or np.zeros."
            )
        held = bindings.possible_values(context, context.frame, root_name(target))
        context.webs.spills.keep((base, *held) if isinstance(base, values.Listed) else base)
        hint = TOO_LONG if isinstance(base, Lazy) else hint
        refusal = context.error(target, f"{values.describe(base)} has no elements to assign", hint)
        is_vector = isinstance(base, Vector | Matrix)
        raise context.webs.spills.share_vectors(refusal) if is_vector else refusal
    check_writable(context, base, span)
    if is_selection(base, entries):
        return cast(Array, select(Site(context, target), base, entries, to_store=True))
    return part_of(Site(context, target), base, entries)


def _refuse_whole(context: Context, name: str, array: Value, node: ast.expr | ast.stmt) -> None:
    """Every thread would do this to all of a shared or global array."""
    view = values.views_in(array)[0]
    if not (view.indices or view.window or view.array.space is ir.Space.LOCAL):
        raise context.error(
            node,
            f"{name} is a whole array, and a thread updates single elements",
            f"Index it: {name}[{'i' if view.rank else '()'}].",
        )


def _has_assignable_parts(value: Value) -> bool:
    return isinstance(value, Vector | Matrix | Struct)


def one_by_one(context: Context, items: tuple[Value, ...]) -> Iterator[Value]:
    """Yields the items. Those still to come count as aliases of the dataclasses that they hold."""
    depth, structs = len(context.unpacking), any(map(conversions.is_mutable, values.within(items)))
    for position, item in enumerate(items):
        context.unpacking[depth:] = [items[position + 1 :]] if structs else []
        yield item
    del context.unpacking[depth:]
