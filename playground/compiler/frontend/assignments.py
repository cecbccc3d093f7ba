"""Lowers assignments: to names, to tuples of targets, and into arrays."""

from __future__ import annotations

import ast
from dataclasses import replace
from functools import partial
from typing import cast

from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.frontend import bindings
from playground.compiler.frontend.alternatives import for_chosen
from playground.compiler.frontend.call_site import Call
from playground.compiler.frontend.calls import call
from playground.compiler.frontend.classes import items_in
from playground.compiler.frontend.context import Context
from playground.compiler.frontend.conversions import as_scalar
from playground.compiler.frontend.expressions import after, evaluate, subscripts
from playground.compiler.frontend.operators import update
from playground.compiler.frontend.parts import (
    assign_part,
    has_assignable_parts,
    one_by_one,
    read_part,
)
from playground.compiler.frontend.subscripts import (
    Subscript,
    check_writable,
    narrow_array,
    shape_of,
    subscript,
)
from playground.compiler.frontend.syntax import names_changed, root_name
from playground.compiler.frontend.values import (
    Alternatives,
    AxesError,
    Method,
    Static,
    Value,
    Vector,
    View,
    describe,
    leaves,
    map_leaves,
    within,
)
from playground.compiler.ir import build, walk
from playground.compiler.language import NAMES, cuda
from playground.compiler.lowering.scalars import Scalar, run_time_part


def lower_assignment(context: Context, targets: list[ast.expr], source: ast.expr) -> None:
    context.target_name = targets[0].id if isinstance(targets[0], ast.Name) else ""
    context.target_source = source
    context.item_names.update(_named_items(targets[0], source))
    value = evaluate(context, source)
    context.target_name, context.target_source = "", None
    assign_all(context, targets, value)


def _named_items(target: ast.expr, source: ast.expr) -> list[tuple[ast.AST, str]]:
    if not (isinstance(target, ast.Tuple) and isinstance(source, ast.Tuple)):
        return []
    pairs = zip(target.elts, source.elts, strict=False)
    return [(item, name.id) for name, item in pairs if isinstance(name, ast.Name)]


def lower_annotated(context: Context, node: ast.AnnAssign, source: ast.expr) -> None:
    """`total: f64 = 0` casts the value. Annotations that name no type of ours mean nothing."""
    spelling = getattr(node.annotation, "id", None) or getattr(node.annotation, "attr", "")
    if context.dialect.casting_annotations and (
        isinstance(NAMES.get(spelling), type) or spelling == "dtype"
    ):
        typed = ast.Call(node.annotation, [source], [])
        source = source if spelling == "Comptime" else ast.copy_location(typed, source)
    lower_assignment(context, [node.target], source)


def _elements(context: Context, row: View | Alternatives, count: int, span: Span) -> Value:
    """An array's first axis as a tuple, as in `r, g, b = image[i, j]`."""
    length, expected = shape_of(row, span)[0], context.index(count, span)
    context.fault_if(
        build.apply("not_equal", length, expected, span=span),
        f"{describe(row)} does not have {count} items to unpack",
        "Use one name for each item along its first axis.",
        span,
    )
    row_here = map_leaves(row, context.reusable)
    return tuple(subscript(context, row_here, [Subscript(n, span)], span) for n in range(count))


def assign_all(context: Context, targets: list[ast.expr], value: Value) -> None:
    first = targets[0]
    if (
        isinstance(value, View | Alternatives)
        and value.rank
        and isinstance(first, ast.Tuple)
        and len(targets) == 1
    ):
        value = _elements(context, value, len(first.elts), context.span(first))
    if len(targets) > 1 or (len(list(leaves(value))) > 1 and not isinstance(first, ast.Name)):
        # The whole right side is evaluated before any target changes, as in `a, b = b, a`.
        names = names_changed(targets, context.frame.definition.locals)
        stores = any(isinstance(n, ast.Subscript) for target in targets for n in ast.walk(target))

        def protect(leaf: Scalar) -> Scalar:
            parts = run_time_part(leaf)
            overwritten = any(context.owners.get(v) in names for v in walk.variables_read(*parts))
            clobbered = overwritten or (stores and walk.loads_memory(*parts))
            return context.hold(leaf) if clobbered else leaf

        value = map_leaves(value, protect)
    for target in targets:
        _assign(context, target, value)


def _assign(context: Context, target: ast.expr, value: Value) -> None:
    match target:
        case ast.Name(name):
            bindings.assign(context, name, value, target, context.span(target))
        case ast.Tuple(parts) | ast.List(parts):
            if (
                not isinstance(value, tuple)
                or isinstance(value, Method)
                or len(value) != len(parts)
            ):
                raise AxesError(
                    f"{len(parts)} names cannot be unpacked from {describe(value)}",
                    context.span(target),
                    "Use one name for each item: index() and .shape have one for each axis.",
                )
            items = one_by_one(context, items_in(value, context.span(target)))
            for part, item in zip(parts, items, strict=True):
                _assign(context, part, item)
        case ast.Subscript() | ast.Attribute() if _is_part(context, target):
            value, place = after(context, value, partial(_place, context, target))
            assign_part(Call(context, target), *place, value)
        case ast.Subscript():
            value, element = after(context, value, partial(_element, context, target))
            _store(context, element, value, target)
        case _:
            raise _unassignable(context, target)


def _unassignable(context: Context, target: ast.expr) -> CompileError:
    return context.error(
        target,
        "this cannot be assigned",
        "A kernel assigns names, array elements, and the parts of its own vectors and dataclasses.",
    )


def _is_part(context: Context, target: ast.Subscript | ast.Attribute) -> bool:
    """Whether the target is in a local vector or struct, and not in an array that one holds."""
    values = bindings.possible_values(context, context.frame, root_name(target))
    if not any(map(has_assignable_parts, values)):
        return False
    if not any(isinstance(part, View) for value in values for part in within(value)):
        return True
    with context.capture():
        return isinstance(evaluate(context, target.value), tuple)


def _place(context: Context, target: ast.expr) -> tuple[str, list[str | Subscript]]:
    """The name that a target starts from, and the fields and items that lead on from it."""
    if isinstance(target, ast.Attribute):
        name, steps = _place(context, target.value)
        return name, [*steps, target.attr]
    if isinstance(target, ast.Subscript):
        name, steps = _place(context, target.value)
        if isinstance(target.slice, ast.Slice):
            raise context.error(
                target, "a slice cannot be assigned", "Assign its items one by one."
            )
        entries = subscripts(context, target.slice)
        held = (replace(e, value=map_leaves(e.value, context.reusable)) for e in entries)
        return name, [*steps, *held]
    return root_name(target), []


def lower_update(context: Context, node: ast.AugAssign) -> None:
    target, right = node.target, partial(evaluate, context, node.value)
    site = Call(context, node)
    if isinstance(target, ast.Name):
        old = evaluate(context, target)
        if isinstance(old, View | Alternatives):
            raise context.error(
                node,
                f"{target.id} is a whole array, and a thread updates single elements",
                f"Index it: {target.id}[{'i' if old.rank else '()'}].",
            )
        new = update(site, node.op, old, right())
        bindings.assign(context, target.id, new, target, context.span(target), updates=old)
    elif _is_part(context, target):
        name, steps = _place(context, target)
        old, operand = after(context, read_part(Call(context, target), name, steps), right)
        assign_part(Call(context, target), name, steps, update(site, node.op, old, operand))
    elif isinstance(target, ast.Subscript):
        element = _element(context, target)
        element = cast(View | Alternatives, map_leaves(element, context.reusable))
        old, operand = after(context, as_scalar(element, context.span(target)), right)
        _store(context, element, update(site, node.op, old, operand), target)
    else:
        raise _unassignable(context, target)


def _element(context: Context, target: ast.Subscript) -> View | Alternatives:
    owner = evaluate(context, target.value)
    base, entries = after(context, owner, partial(subscripts, context, target.slice))
    if not isinstance(base, View | Alternatives):
        hint = "Tuples and lists cannot change. Use local(shape, dtype)."
        raise context.error(
            target,
            f"{describe(base)} has no elements to assign",
            hint if isinstance(base, tuple) else "Results go into an array argument.",
        )
    check_writable(context, base, context.span(target))
    element = narrow_array(context, base, entries, context.span(target))
    if not context.dialect.slices:
        as_scalar(element, context.span(target))  # refuses a whole row
    return element


def _store(context: Context, element: View | Alternatives, value: Value, target: ast.expr) -> None:
    span = context.span(target)
    if element.rank:
        call(Call(context, target), Static(cuda.fill), [element, value], {})
        return
    if isinstance(value, Vector) and isinstance(element, View):
        hint = f"To write all its items, use store({element.array.name}, index, v)."
        raise CompileError(f"one element cannot hold {describe(value)}", span, hint)
    stored = as_scalar(value, span)
    if isinstance(element, Alternatives):
        stored = context.reusable(context.as_element(stored, element.type, span))
    for_chosen(context, element, lambda v: context.store(v.array, v.indices, stored, span), span)
