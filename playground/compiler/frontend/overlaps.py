"""What the assignment of one slice to another needs to know, if both are of one array."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from playground.compiler.frontend.alternatives import picked
from playground.compiler.frontend.call_site import Call
from playground.compiler.frontend.values import Alternatives, Value, View, within
from playground.compiler.ir import build
from playground.compiler.ir import nodes as ir
from playground.compiler.ir.types import Type


def _may_overlap(call: Call, a: Value, b: Value) -> Value:
    first, second = ({v.array for v in within(side) if isinstance(v, View)} for side in (a, b))
    return build.const(bool(first & second), Type.BOOL, call.span)


def _place_in(call: Call, part: View | Alternatives, element: ir.Expression) -> ir.Expression:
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
        for test in (
            on_step,
            apply("greater_equal", place, number(0)),
            apply("less", place, length),
        ):
            inside = build.both(inside, test, span)
        places.append((place, length))
    return build.choice(inside, build.ravel(places), number(-1), span)


FUNCTIONS: dict[str, Callable[..., Value]] = {"may_overlap": _may_overlap, "place_in": _place_in}
