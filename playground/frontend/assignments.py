"""Lowers assignments: to names, to tuples of targets, and into arrays."""

from __future__ import annotations

import ast
from functools import partial

from playground.diagnostics import Span
from playground.frontend import bindings
from playground.frontend.context import Context
from playground.frontend.conversions import adopt, as_scalar, convert
from playground.frontend.expressions import after, binary, evaluate, subscripts
from playground.frontend.subscripts import Subscript, narrow_view, shape_of, subscript
from playground.frontend.syntax import names_assigned
from playground.frontend.values import (
    AxesError,
    Scalar,
    Value,
    View,
    describe,
    leaves,
    map_leaves,
    run_time_part,
)
from playground.ir import build, walk
from playground.ir import nodes as ir
from playground.ir.types import Type
from playground.language import NAMES


def lower_assignment(context: Context, targets: list[ast.expr], source: ast.expr) -> None:
    context.target_name = targets[0].id if isinstance(targets[0], ast.Name) else ""
    value = evaluate(context, source)
    context.target_name = ""
    assign_all(context, targets, value)


def lower_annotated(context: Context, node: ast.AnnAssign, source: ast.expr) -> None:
    """`total: f64 = 0` casts the value. Annotations that name no type of ours mean nothing."""
    spelling = getattr(node.annotation, "id", None) or getattr(node.annotation, "attr", "")
    if isinstance(NAMES.get(spelling), type) or spelling == "dtype":
        cast = ast.Call(node.annotation, [source], [])
        source = source if spelling == "Comptime" else ast.copy_location(cast, source)
    lower_assignment(context, [node.target], source)


def _elements(context: Context, row: View, count: int, span: Span) -> Value:
    """An array's first axis as a tuple, as in `r, g, b = image[i, j]`."""
    length, expected = shape_of(row, span)[0], build.const(count, Type.I32, span)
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
        isinstance(value, View)
        and value.rank
        and isinstance(first, ast.Tuple)
        and len(targets) == 1
    ):
        value = _elements(context, value, len(first.elts), context.span(first))
    if len(targets) > 1 or len(list(leaves(value))) > 1:
        # The whole right side is evaluated before any target changes, as in `a, b = b, a`.
        names = names_assigned(targets)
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
            if not isinstance(value, tuple) or len(value) != len(parts):
                raise AxesError(
                    f"{len(parts)} names cannot be unpacked from {describe(value)}",
                    context.span(target),
                    "Use one name for each item: index() and .shape have one for each axis.",
                )
            for part, item in zip(parts, value, strict=True):
                _assign(context, part, item)
        case ast.Subscript():
            value, element = after(context, value, partial(_element, context, target))
            _store(context, element, value, target)
        case _:
            raise context.error(target, "only names and array elements can be assigned")


def lower_update(context: Context, node: ast.AugAssign) -> None:
    target, right = node.target, partial(evaluate, context, node.value)
    if isinstance(target, ast.Name):
        old = evaluate(context, target)
        if isinstance(old, View):
            raise context.error(
                node,
                f"{target.id} is a whole array, and a thread updates single elements",
                f"Index it: {target.id}[{'i' if old.rank else '()'}].",
            )
        new = binary(context, node.op, old, right(), node)
        bindings.assign(context, target.id, new, target, context.span(target), updates=old)
    elif isinstance(target, ast.Subscript):
        element = _element(context, target)
        indices = (p for i in element.indices for p in run_time_part(context.reusable(i)))
        element = View(element.array, tuple(indices))
        old, operand = after(context, as_scalar(element, context.span(target)), right)
        _store(context, element, binary(context, node.op, old, operand, node), target)
    else:
        raise context.error(target, "only names and array elements can be assigned")


def _element(context: Context, target: ast.Subscript) -> View:
    owner = evaluate(context, target.value)
    base, entries = after(context, owner, partial(subscripts, context, target.slice))
    if not isinstance(base, View):
        hint = "Tuples and lists cannot change. Use local(shape, dtype)."
        raise context.error(
            target,
            f"{describe(base)} has no elements to assign",
            hint if isinstance(base, tuple) else "Results go into an array argument.",
        )
    if base.array in context.memory.global_arrays:
        raise context.error(
            target,
            f"{base.array.name} is a global array, which a kernel can only read",
            "Make it a parameter of the kernel.",
        )
    element = narrow_view(context, base, entries, context.span(target))
    as_scalar(element, context.span(target))  # refuses a whole row
    return element


def _store(context: Context, element: View, value: Value, target: ast.expr) -> None:
    span, type = context.span(target), element.array.type
    scalar = as_scalar(value, span)
    if isinstance(scalar, int) and type.is_integer:
        scalar = adopt(context, scalar, type.widened, span)
    context.emit(ir.Store(element.array, element.indices, convert(scalar, type, span), span=span))
