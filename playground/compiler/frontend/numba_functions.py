"""What only Numba's kernels call: `zip`, `enumerate`, and the tests for slices that overlap."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce

from playground.compiler.frontend.conversions import Site
from playground.compiler.frontend.subscripts import Subscript, shape_of, subscript
from playground.compiler.frontend.values import (
    Alternatives,
    Range,
    Value,
    View,
    Zipped,
    describe,
    picked,
    within,
)
from playground.compiler.ir import build
from playground.compiler.ir import nodes as ir
from playground.compiler.ir.types import Type
from playground.compiler.lowering.scalars import Scalar


def length_of(call: Site, values: Value) -> Scalar:
    match values:
        case Zipped():
            lengths = [length_of(call, part) for part in values if not _is_count(part)]
            return reduce(partial(call.operate, "minimum"), lengths)
        case Range((start, stop, step)):
            back = call.operate("floor_divide", call.operate("subtract", start, stop), step)
            return call.operate("negative", back)
        case View() | Alternatives() if values.rank:
            return shape_of(values, call.span)[0]
        case tuple():
            return len(values)
    raise call.error(f"a loop cannot run over {describe(values)}")


def item_of(call: Site, values: Value, position: Scalar) -> Value:
    if isinstance(values, Zipped):
        return tuple(item_of(call, part, position) for part in values)
    if isinstance(values, Range):
        start, _, step = values.bounds
        return call.operate("add", start, call.operate("multiply", position, step))
    return subscript(call.context, values, [Subscript(position, call.span, inside=True)], call.span)


def _is_count(values: Value) -> bool:
    return isinstance(values, Range) and values.bounds[1] == Type.I64.highest


def _zip(call: Site, first: Value, /, *others: Value) -> Value:
    length_of(call, zipped := Zipped((first, *others)))
    return zipped


def _enumerate(call: Site, values: Value, /, start: Value = 0) -> Value:
    (first,) = call.scalars([start])
    return _zip(call, Range((first, Type.I64.highest, 1)), values)


def _may_overlap(call: Site, a: Value, b: Value) -> Value:
    first, second = ({v.array for v in within(side) if isinstance(v, View)} for side in (a, b))
    return build.const(bool(first & second), Type.BOOL, call.span)


def _place_in(call: Site, part: View | Alternatives, element: ir.Expression) -> ir.Expression:
    """The row-major position in the slice of the element that a load reads, or else -1."""
    span, number = call.span, partial(call.context.index, span=call.span)
    if isinstance(part, Alternatives):
        return picked(part, lambda view: _place_in(call, view, element), span)
    if isinstance(element, ir.Choice):
        arms = _place_in(call, part, element.then), _place_in(call, part, element.otherwise)
        return build.choice(element.condition, *arms, span)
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


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "zip": _zip,
    "enumerate": _enumerate,
    "may_overlap": _may_overlap,
    "place_in": _place_in,
}
