"""What loops run over: ranges, arrays and tuples, and `zip`, `enumerate` and `reversed` of them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from functools import partial, reduce

from playground.compiler.frontend import conversions, lists, values
from playground.compiler.frontend.broadcasting import require_equal
from playground.compiler.frontend.conversions import Site
from playground.compiler.frontend.selections import select
from playground.compiler.frontend.subscripts import shape_of, subscript
from playground.compiler.frontend.values import NONE, Range, Slice, Subscript, Value, Zipped
from playground.compiler.ir import Type, nodes as ir
from playground.compiler.lowering.arithmetic import round_to_integer
from playground.compiler.lowering.limits import MAX_LISTED, MAX_UNROLL, MAX_VECTOR
from playground.compiler.lowering.scalars import Scalar, constant_of


def _range(call: Site, *bounds: Value) -> Value:
    if not 1 <= len(bounds) <= 3:
        raise call.error("range() takes 1 to 3 arguments", "range(start, stop, step)")
    given = [
        conversions.as_integer(call.context, bound, "a range's bound", call.span)
        for bound in bounds
    ]
    start, stop, step = [0, *given, 1] if len(given) == 1 else [*given, 1][:3]
    step = call.context.reusable(step)
    call.context.fault_if(
        conversions.truth(call.operate("equal", step, 0), call.span),
        "the step of this range is 0",
        "Such a loop would never move. Give it a positive or a negative step.",
        call.span,
    )
    return Range((start, stop, step))


def _unroll(call: Site, items: Value, /, when: Value = 1) -> Value:
    flag = conversions.truth(when, call.span)
    if not isinstance(flag, ir.Const):
        raise call.error("when= must be known at compile time", "Mark it as Comptime[bool].")
    if isinstance(items, Range):
        return Range(items.bounds, unrolled=bool(flag.value))
    if values.has_items(items):
        return items
    hint = "Write unroll(range(n))."
    raise call.error(f"unroll() takes a range, not {values.describe(items)}", hint)


def _signed(call: Site, trips: Range) -> list[Scalar]:
    """Its bounds as Python ints, whose differences cannot wrap."""
    exact = (round_to_integer(call.context, "trunc", bound, call.span) for bound in trips.bounds)
    return [call.context.reusable(bound) for bound in exact]


def length_of(call: Site, items: Value) -> Scalar:
    """The number of trips of a loop over them. For an empty range it may be negative."""
    if isinstance(items, Zipped):
        lengths = [length_of(call, part) for part in items if not _is_count(part)]
        return reduce(partial(call.operate, "minimum"), lengths)
    if isinstance(items, Range):
        start, stop, step = _signed(call, items)
        if constant_of(step) == 1:
            return stop if constant_of(start) == 0 else call.operate("subtract", stop, start)
        back = call.operate("floor_divide", call.operate("subtract", start, stop), step)
        return call.operate("negative", back)
    if values.is_array(items):
        return call.context.python_int(shape_of(items, call.span)[0])
    if values.has_items(items):
        return len(items)
    raise values.AxesError(f"a loop cannot run over {values.describe(items)}", call.span)


def item_of(call: Site, items: Value, position: Scalar) -> Value:
    if isinstance(items, Zipped):
        return tuple(item_of(call, part, position) for part in items)
    if isinstance(items, Range):
        start, _, step = _signed(call, items)
        moved = position if constant_of(step) == 1 else call.operate("multiply", position, step)
        return moved if constant_of(start) == 0 else call.operate("add", start, moved)
    return subscript(call.context, items, [Subscript(position, call.span, inside=True)], call.span)


def known_items(call: Site, items: Value, /) -> tuple[Value, ...]:
    """As a tuple."""
    if values.has_items(items):
        return conversions.items_in(items, call.span)
    length = length_of(call, items)
    count = constant_of(length)
    count = call.context.size(length, call.span, MAX_LISTED) if count is None else count
    if count is None or count > MAX_UNROLL:
        raise call.error(
            "the length of a list must be known at compile time, and short",
            "Put it straight into sum, min, max, any or all, or fill a local array in a loop.\n"
            "For a window of a fixed width, write i + np.arange(3), not range(i, i + 3).",
        )
    held = values.map_leaves(items, call.context.reusable)
    found = tuple(item_of(call, held, position) for position in range(int(count)))
    return tuple(map(call.context.hold_loads, found))


def _is_count(items: Value) -> bool:
    return isinstance(items, Range) and items.bounds[1] == Type.I64.highest


def _zip(call: Site, first: Value, /, *others: Value, strict: Value = 0) -> Value:
    parts = [
        conversions.items_in(part, call.span) if values.has_items(part) else part
        for part in (first, *others)
    ]
    zipped = values.map_leaves(Zipped(parts), call.context.reusable)
    if constant_of(strict) != 0:
        given = (call.operate("maximum", length_of(call, part), 0) for part in parts)
        length, *rest = (conversions.as_index(call.context, n, call.span) for n in given)
        for other in rest:
            require_equal(call.context, length, other, call.span)
    unrolls = any(values.has_items(part) or getattr(part, "unrolled", False) for part in parts)
    is_known = constant_of(length_of(call, zipped)) is not None
    return known_items(call, zipped) if unrolls and is_known else zipped


def _enumerate(call: Site, items: Value, /, start: Value = 0) -> Value:
    first = conversions.as_integer(call.context, start, "the start", call.span)
    return _zip(call, Range((first, Type.I64.highest, 1)), items)


def _reversed(call: Site, items: Value, /) -> Value:
    if isinstance(items, Range):
        start, stop, step = _signed(call, items)
        if constant_of(step) == 1:
            last = call.operate("subtract", stop, 1)
        else:
            last = call.operate("subtract", call.operate("maximum", length_of(call, items), 0), 1)
            last = call.operate("add", start, call.operate("multiply", last, step))
        before = call.operate("subtract", start, step)
        return Range((last, before, call.operate("negative", step)), items.unrolled)
    if values.has_items(items):
        conversions.refuse_methods(items, call.span, "reversed")
        return conversions.items_in(items, call.span)[::-1]
    if not values.is_array(items):
        hint = "Reverse each of its parts: zip(reversed(a), reversed(b))."
        raise call.error(
            f"{values.describe(items)} cannot be reversed", hint * isinstance(items, Zipped)
        )
    back = [Subscript(Slice((NONE, NONE, -1)), call.span)]
    if isinstance(items, values.Lazy):
        return select(call, items, back)
    return subscript(call.context, items, back, call.span)


def _list(call: Site, items: Value = (), /) -> Value:
    if lists.is_stored(call, items):
        return lists.copied(call, items)
    return values.Listed(known_items(call, items))


def _product(call: Site, *given: Value, repeat: Value = 1) -> Value:
    count = conversions.compile_time_integer(repeat, "repeat=", call.span)
    factors = [known_items(call, items) for items in given] * min(count, MAX_VECTOR + 1)
    if count > MAX_VECTOR or math.prod(map(len, factors)) > MAX_LISTED:
        raise call.error(f"{call.title} gives up to {MAX_LISTED} items", "Write nested loops.")
    return tuple(itertools.product(*factors))


def _ndindex(call: Site, *shape: Value) -> Value:
    lengths = shape[0] if len(shape) == 1 and values.has_items(shape[0]) else shape
    return _product(call, *(_range(call, length) for length in lengths))


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "range": _range,
    "unroll": _unroll,
    "zip": _zip,
    "enumerate": _enumerate,
    "reversed": _reversed,
    "known_items": known_items,
    "tuple": lambda call, items=(), /: tuple(known_items(call, items)),
    "list": _list,
    "product": _product,
    "numpy_ndindex": _ndindex,
}
