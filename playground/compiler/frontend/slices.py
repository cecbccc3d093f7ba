"""Slices of arrays, each of which is checked against its own bounds."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial, reduce
from itertools import product

from playground.compiler.diagnostics import Span
from playground.compiler.frontend import values
from playground.compiler.frontend.context import Context
from playground.compiler.frontend.conversions import as_index, as_integer
from playground.compiler.frontend.values import Alternatives, Axis, Lazy, Slice, Subscript, View
from playground.compiler.ir import Type, build, nodes as ir, walk
from playground.compiler.ir.messages import Field, Message
from playground.compiler.lowering.scalars import convert


def _times(value: ir.Expression, factor: ir.Expression) -> ir.Expression:
    return value if build.is_constant(factor, 1) else build.apply("multiply", value, factor)


def at(axis: Axis, index: ir.Expression) -> ir.Expression:
    start, _, step = axis
    moved = _times(index, step)
    is_zero = build.is_constant(start, 0)
    return moved if is_zero else build.apply("add", start, moved, span=index.span)


def cut(context: Context, axis: Axis, part: Slice, span: Span) -> Axis:
    """Slices one axis as Python does: negative bounds count from the end, and all are clamped."""
    apply, number = partial(build.apply, span=span), partial(context.index, span=span)
    length = context.reusable(axis[1])
    start, stop, step = (
        None if bound == values.NONE else context.reusable(as_index(context, bound, span))
        for bound in part
    )
    if start is stop is step is None:
        return axis
    step = step or number(1)
    context.fault_if(apply("equal", step, 0), "the step of this slice is 0", "Leave it out.", span)
    forward = apply("greater", step, 0)

    def either(ahead: ir.Expression, back: ir.Expression) -> ir.Expression:
        return build.choice(forward, ahead, back, span)

    low, high = either(number(0), number(-1)), either(length, apply("subtract", length, 1))

    def end(bound: ir.Expression | None, default: ir.Expression) -> ir.Expression:
        held = bound and apply("minimum", apply("from_end", bound, length), high)
        return context.reusable(apply("maximum", held, low) if held else default)

    first, last = end(start, either(low, high)), end(stop, either(high, low))
    count = either(apply("subtract", last, first), apply("subtract", first, last))
    if start and stop and build.is_constant(step, 1) and (width := _width(context, part, span)):
        # The same number, in a form whose range shows that x[k : k + 4] has four elements.
        plain = apply("greater_equal", apply("minimum", start, stop), 0)
        count = build.choice(
            plain, apply("minimum", width, apply("subtract", length, first)), count, span
        )
    if not build.is_constant(step, 1):
        steps = apply("floor_divide", apply("subtract", count, 1), apply("abs", step))
        count = apply("add", steps, 1)
    count = apply("maximum", count, 0)
    is_ahead = build.is_constant(forward, True)
    context.ceilings[count] = (
        is_ahead and start and stop and _window_width(context, start, stop)
    ) or length
    if short := context.short(count):
        count = number(short)
        if isinstance(start, ir.Const) and start.value >= 0 and is_ahead:
            first = start
    return at(axis, first), count, _times(step, axis[2])


def _width(context: Context, part: Slice, span: Span) -> ir.Expression | None:
    """`stop - start`, if that simplifies to a single term."""
    start, stop = (
        convert(as_integer(context, b, "an index", span), Type.I64, span) for b in part[:2]
    )
    if walk.loads_memory(start, stop):
        return None
    terms = _terms(stop)
    terms.subtract(_terms(start))
    match [(factors, count) for factors, count in terms.items() if count]:
        case [(factors, count)]:
            width = reduce(_times, (*factors, build.const(count, Type.I64, span)))
            return context.saturate(width, Type.I64, span)
    return None


def _window_width(
    context: Context, start: ir.Expression, stop: ir.Expression
) -> ir.Expression | None:
    """The most elements between bounds such as `max(k - 1, 0)` and `min(k + 2, n)`."""

    def unclamped(node: ir.Expression, clamp: str) -> list[ir.Expression]:
        if isinstance(node, ir.Read) and node.variable in context.definitions:
            return [node, *unclamped(context.definitions[node.variable], clamp)]
        return [*node.operands] if isinstance(node, ir.Apply) and node.op == clamp else [node]

    for first, last in product(unclamped(start, "maximum"), unclamped(stop, "minimum")):
        (terms := _terms(last)).subtract(_terms(first))
        if terms[()] > 0 and not any(count for factors, count in terms.items() if factors):
            return context.index(min(terms[()], Type.I64.highest), start.span)
    return None


def _terms(node: ir.Expression) -> Counter[tuple[ir.Expression, ...]]:
    """A sum of products, with the constant factor of each."""
    match node:
        case ir.Const(value):
            return Counter({(): int(value)})
        case ir.Apply("add" | "subtract" as op, (left, right)):
            total = _terms(left)
            (total.update if op == "add" else total.subtract)(_terms(right))
            return total
        case ir.Apply("multiply", operands) if sum(1 for _ in walk.parts(node)) < 32:
            total = Counter()
            for (a, m), (b, n) in product(*(_terms(side).items() for side in operands)):
                total[a + b] += m * n
            return total
    return Counter({(node,): 1})


def _name_at(span: Span, array: ir.Array | None) -> str:
    """What the text calls the array that it indexes."""
    with suppress(SyntaxError):
        match ast.parse(span.text, mode="eval").body:
            case ast.Subscript(owner, key) if not isinstance(key, ast.Slice):
                return ast.unparse(owner)
            case ast.Call(_, [owner, _, *_]):
                return ast.unparse(owner)
    return f"{array.name}[...]" if array else "it"


def require_inside(
    context: Context,
    view: View | Lazy,
    axis: int,
    index: ir.Expression,
    length: ir.Expression,
    span: Span,
) -> None:
    """The array's own check would let an index past a slice reach the elements beside it."""
    array = view.array if isinstance(view, View) else None
    name, number = _name_at(span, array), Field(index.type)
    apply = partial(build.apply, span=span)
    outside = build.either(apply("less", index, 0), apply("greater_equal", index, length), span)
    if build.is_constant(outside, False):
        return
    if view.rank == 1:
        pieces = f"{name}[", number, f"] is outside {name}, which has shape (", number, ",)"
    else:
        between = f" is outside axis {axis} of {name}, which has length "
        pieces = "index ", number, between, number, ""
    size = f"{name}.size" if view.rank == 1 else f"{name}.shape[{axis}]"
    hint = f"Keep the index below {size}. CUDA would reach other memory here, with no error."
    fault = ir.Fault("", hint, Message(pieces), (index, length), array, span=span)
    context.emit(ir.If(outside, (fault,), span=span))


def position(context: Context, entry: Subscript, length: ir.Expression) -> ir.Expression:
    """The index, counted from the start of an axis of that length."""
    index = as_index(context, entry.value, entry.span)
    from_start = entry.inside or (isinstance(index, ir.Const) and index.value >= 0)
    if not from_start and (context.dialect.negative_indices or entry.negative_literal):
        return build.apply("from_end", index, length, span=entry.span)
    return index


def narrowed(context: Context, view: View, entries: Sequence[Subscript], access: Span) -> View:
    """Indexes or slices the view's first axes. `access` is the place of the whole subscript."""
    array, pending, span = view.array, list(entries), entries[0].span
    whole = [
        (context.index(0, span), build.extent(array, axis, span), context.index(1, span))
        for axis in range(len(view.indices), array.rank)
    ]
    axes: list[Axis] = []
    for axis, uncut in zip(view.window or whole, whole, strict=True):
        if len(axis) > 1 and pending:
            entry = pending.pop(0)
            if isinstance(entry.value, Slice):
                context.ceilings.setdefault(axis[1], uncut[1])
                axis = cut(context, axis, entry.value, entry.span)
            else:
                index = position(context, entry, axis[1])
                if not entry.inside and (axis != uncut or array.base):
                    index, number = context.reusable(index), len(entries) - len(pending) - 1
                    require_inside(context, view, number, index, axis[1], access)
                axis = (at(axis, index),)
        axes.append(axis)
    fixed = next((n for n, axis in enumerate(axes) if len(axis) > 1), len(axes))
    window = () if axes[fixed:] == whole[fixed:] else tuple(axes[fixed:])
    return View(array, (*view.indices, *(axis[0] for axis in axes[:fixed])), window=window)


def place_in(
    context: Context, part: View | Alternatives, element: ir.Expression, span: Span
) -> ir.Expression:
    """The row-major position in the slice of the element that a load reads, or else -1."""
    number = partial(context.index, span=span)
    if isinstance(part, Alternatives):
        return values.picked(part, lambda view: place_in(context, view, element, span), span)
    if isinstance(element, ir.Choice):
        arms = (place_in(context, part, arm, span) for arm in (element.then, element.otherwise))
        return build.choice(element.condition, next(arms), next(arms), span)
    if not isinstance(element, ir.Load) or element.array is not part.array:
        return number(-1)
    apply, rest = partial(build.apply, span=span), range(len(part.indices), part.array.rank)
    whole = [(number(0), build.extent(part.array, axis, span), number(1)) for axis in rest]
    axes = [*((index,) for index in part.indices), *(part.window or whole)]
    inside: ir.Expression = build.const(True, Type.BOOL, span)
    places = []
    for index, axis in zip(element.indices, axes, strict=True):
        start, length, step = (*axis, number(1), number(1))[:3]
        distance = apply("subtract", index, start)
        place = apply("floor_divide", distance, step)
        on_step = apply("equal", apply("multiply", place, step), distance)
        for test in (on_step, apply("greater_equal", place, 0), apply("less", place, length)):
            inside = build.both(inside, test, span)
        places.append((place, length))
    return build.choice(inside, build.ravel(places), number(-1), span)
