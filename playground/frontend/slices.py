"""Slices of arrays, which Numba's kernels have."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from playground.diagnostics import Span
from playground.frontend.context import Context
from playground.frontend.conversions import as_index
from playground.frontend.values import NONE, Axis, Cut, Value, View, run_time_part
from playground.ir import build
from playground.ir import nodes as ir


def _reusable(context: Context, value: ir.Expression) -> ir.Expression:
    return run_time_part(context.reusable(value))[0]


def _times(value: ir.Expression, factor: ir.Expression) -> ir.Expression:
    if build.is_constant(factor, 1):
        return value
    return build.apply("multiply", value, factor, span=value.span)


def _at(axis: Axis, index: ir.Expression) -> ir.Expression:
    start, _, step = axis
    moved = _times(index, step)
    return (
        moved if build.is_constant(start, 0) else build.apply("add", start, moved, span=index.span)
    )


def _cut(context: Context, axis: Axis, cut: Cut, span: Span) -> Axis:
    """As Python does it: a negative end counts from the back, and all are held to the length."""
    apply, number = partial(build.apply, span=span), partial(context.index, span=span)
    length = _reusable(context, axis[1])
    start, stop, step = (
        None if bound == NONE else _reusable(context, as_index(context, bound, span))
        for bound in cut
    )
    if start is stop is step is None:
        return axis
    step = step or number(1)
    context.fault_if(
        apply("equal", step, number(0)), "the step of this slice is 0", "Leave it out.", span
    )
    forward = apply("greater", step, number(0))

    def either(ahead: ir.Expression, back: ir.Expression) -> ir.Expression:
        return build.choice(forward, ahead, back, span)

    low, high = either(number(0), number(-1)), either(length, apply("subtract", length, number(1)))

    def end(bound: ir.Expression | None, default: ir.Expression) -> ir.Expression:
        held = bound and apply("minimum", apply("from_end", bound, length), high)
        return _reusable(context, apply("maximum", held, low) if held else default)

    first, last = end(start, either(low, high)), end(stop, either(high, low))
    count = either(apply("subtract", last, first), apply("subtract", first, last))
    if not build.is_constant(step, 1):
        steps = apply("floor_divide", apply("subtract", count, number(1)), apply("abs", step))
        count = apply("add", steps, number(1))
    return _at(axis, first), apply("maximum", count, number(0)), _times(step, axis[2])


def narrowed(context: Context, view: View, entries: Sequence[tuple[Value, Span]]) -> View:
    """Indexes or slices the view's first axes. A negative index counts from the end."""
    array, pending = view.array, list(entries)
    span = entries[0][1]
    whole = [
        (context.index(0, span), build.extent(array, axis, span), context.index(1, span))
        for axis in range(len(view.indices), array.rank)
    ]
    axes: list[Axis] = []
    for axis in view.window or whole:
        if len(axis) > 1 and pending:
            value, span = pending.pop(0)
            if isinstance(value, Cut):
                axis = _cut(context, axis, value, span)
            else:
                index = as_index(context, value, span)
                if not (isinstance(index, ir.Const) and index.value >= 0):
                    index = build.apply("from_end", index, axis[1], span=span)
                axis = (_at(axis, index),)
        axes.append(axis)
    fixed = next((n for n, axis in enumerate(axes) if len(axis) > 1), len(axes))
    window = () if axes[fixed:] == whole[fixed:] else tuple(axes[fixed:])
    return View(array, (*view.indices, *(axis[0] for axis in axes[:fixed])), window=window)


def following(context: Context, view: View, first: View, count: int, span: Span) -> list[View]:
    """An element of a slice, and those after it along the slice's last axis."""
    last = max(n for n, axis in enumerate(view.window) if len(axis) > 1)
    (_, length, step), at = view.window[last], len(view.indices) + last
    onward = first.indices[at], length, _reusable(context, step)
    indices = (_at(onward, context.index(n, span)) for n in range(count))
    return [View(view.array, (*first.indices[:at], i, *first.indices[at + 1 :])) for i in indices]
