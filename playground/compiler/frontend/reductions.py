"""Python's and NumPy's reductions: of tuples, vectors, rows, slices, ranges and generators."""

from __future__ import annotations

import builtins
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import cast

from playground.compiler.frontend import broadcasting, complexes, conversions, values
from playground.compiler.frontend.broadcasting import Indices, element_at, item_by_item, lengths
from playground.compiler.frontend.closures import Generator, fold
from playground.compiler.frontend.conversions import Site
from playground.compiler.frontend.values import NONE, AxesError, Range, Static, Value, Zipped
from playground.compiler.ir import Type, build
from playground.compiler.language import folds
from playground.compiler.lowering.scalars import convert

Reduction = Callable[[Site, Value], Value]
_ACCUMULATORS = {Type.F16: Type.F32, Type.BF16: Type.F32, Type.I32: Type.I64, Type.U32: Type.U64}


def _iterable(call: Site, items: Value) -> Value:
    """A tuple where the items are in variables, and otherwise something to loop over."""
    if values.is_array(items):
        return broadcasting.loaded(call, broadcasting.as_operand(call, items))
    if values.has_items(items):
        return conversions.items_in(items, call.span)
    if isinstance(items, Generator | Range | Zipped):
        return items
    raise AxesError(
        f"{call.title}() takes a row, a tuple or a generator, not {values.describe(items)}",
        call.span,
        "To combine the values of several threads, use subgroup.sum or atomic.add.",
    )


def _numbers(call: Site, items: Value) -> Value:
    if values.rank_of(items) > 1:
        hint = f"For all its elements write np.{call.title}(...), and for one axis add axis=."
        raise AxesError(f"{call.title}() cannot take {values.describe(items)}", call.span, hint)
    return _iterable(call, items)


def combine(call: Site, op: str, a: Value, b: Value) -> Value:
    return item_by_item(call, partial(complexes.operate, call, op), [a, b])


def _accumulate(op: str, call: Site, items: Value, /, start: Value = NONE) -> Value:
    items, first = _iterable(call, items), int(op == "multiply") if start == NONE else start
    if not values.has_items(items):
        return fold(call, folds.total if op == "add" else folds.product, items, first)
    return reduce(partial(combine, call, op), (first,) * (start != NONE or len(items) < 2) + items)


def _quantify(word: str, call: Site, items: Value, /) -> Value:
    if not values.has_items(items := _numbers(call, items)):
        return fold(call, folds.find, items, build.const(word == "or", Type.BOOL, call.span))
    tests = [conversions.truth(call.context.hold_loads(item), call.span) for item in items]
    return build.combine(word, tests, call.span)


def _extreme(op: str, call: Site, *given: Value, key: Value = NONE, default: Value = NONE) -> Value:
    if not given or (len(given) == 1 and values.is_scalar(given[0])):
        raise AxesError(f"{op[:3]}() takes two or more numbers, or a row of them", call.span)
    items = given if len(given) > 1 else (_numbers if key == NONE else _iterable)(call, given[0])
    if key != NONE:
        return fold(call, folds.extreme_by, items, key, _beats(op), default)
    if values.has_items(items) and items:
        return reduce(partial(combine, call, op), items)
    return fold(call, folds.extreme, items, Static(getattr(builtins, op[:3])), default)


def _beats(op: str) -> Static:
    return Static(operator.lt if op == "minimum" else operator.gt)


def as_array(call: Site, value: Value) -> Value:
    if not values.rank_of(value := broadcasting.as_operand(call, value)):
        message = f"{call.title}() takes a vector, a row or a slice, not {values.describe(value)}"
        raise AxesError(message, call.span, "Leave an axis of the array unindexed, as in x[i, :].")
    value = broadcasting.loaded(call, value)
    return values.map_leaves(value, call.context.reusable) if values.is_array(value) else value


def flattened(call: Site, array: Value, /) -> Value:
    """Its elements in row-major order."""
    context, span = call.context, call.span
    if values.rank_of(array := as_array(call, array)) == 1:
        return array
    if isinstance(array, values.Matrix):
        return values.Vector(values.leaves(array))

    def element(operands: tuple[Value, ...], at: Indices) -> Value:
        place = build.unravel(at[0], lengths(context, operands[0], span))
        return element_at(context, operands[0], tuple(map(context.reusable, place)), span)

    size = reduce(partial(build.apply, "multiply"), lengths(context, array, span))
    return broadcasting.computed(call, (size,), [array], element)


def along(call: Site, array: Value, axis: int, others: Indices) -> Value:
    """The elements along one axis, at these indices on the rest."""

    def element(operands: tuple[Value, ...], at: Indices) -> Value:
        rest = cast(Indices, operands[1])
        return element_at(call.context, operands[0], (*rest[:axis], *at, *rest[axis:]), call.span)

    length = lengths(call.context, array, call.span)[axis]
    return broadcasting.computed(call, (length,), [array, others], element)


def _over_axes(reduction: Reduction, call: Site, a: Value, /, axis: Value = NONE) -> Value:
    rank = values.rank_of(array := as_array(call, a))
    which = 0 if axis == NONE else conversions.compile_time_integer(axis, "the axis", call.span)
    if not -rank <= which < rank:
        raise AxesError(f"{values.describe(a)} has no axis {which}", call.span)
    if axis == NONE or rank == 1:
        return reduction(call, flattened(call, array))
    shape, which = lengths(call.context, array, call.span), which % rank

    def element(operands: tuple[Value, ...], at: Indices) -> Value:
        return reduction(call, along(call, operands[0], which, at))

    return broadcasting.computed(call, (*shape[:which], *shape[which + 1 :]), [array], element)


def element_type(call: Site, array: Value) -> tuple[Type, bool]:
    """That of its numbers or of their parts, and whether they are weak."""
    context = call.context
    with context.capture():
        first = (context.index(0, call.span),) * values.rank_of(array)
        sample = element_at(context, array, first, call.span)
    kind = context.common_kind(
        values.leaves(sample) if values.is_complex(sample) else call.scalars([sample]), call.span
    )
    return kind.type, kind.weak


def _cast(call: Site, array: Value, type: Type) -> Value:
    return item_by_item(call, lambda v: convert(call.scalars([v])[0], type, call.span), [array])


def _widely(op: str, call: Site, items: Value) -> Value:
    """NumPy adds up integers in 64 bits, and float16 in float32."""
    type, weak = element_type(call, items)
    if weak or type not in _ACCUMULATORS:
        return _accumulate(op, call, items)
    result = _accumulate(op, call, _cast(call, items, _ACCUMULATORS[type]))
    return _cast(call, result, type) if type.is_float else result


def _as_floats(reduction: Reduction, call: Site, items: Value) -> Value:
    type, _ = element_type(call, items)
    if type.is_float and not type.is_half:
        return reduction(call, items)
    result = reduction(
        call, _cast(call, items, Type.F32 if type.is_float else call.context.default_float)
    )
    return _cast(call, result, type) if type.is_float else result


def _mean(call: Site, items: Value, ddof: Value = 0) -> Value:
    total = _accumulate("add", call, items)
    count: Value = call.context.python_int(lengths(call.context, items, call.span)[0])
    if ddof != 0:
        count = call.operate("maximum", call.operate("subtract", count, ddof), 0)
    mean = complexes.operate(call, "divide", total, count)
    type, weak = element_type(call, items)
    return mean if weak else values.map_leaves(mean, lambda part: convert(part, type, call.span))


def _squares(call: Site, items: Value) -> Value:
    def square(number: Value) -> Value:
        parts = number if isinstance(number, values.Complex) else (number,)
        held = map(call.context.reusable, call.scalars(parts))
        return reduce(partial(call.operate, "add"), (call.operate("multiply", p, p) for p in held))

    return item_by_item(call, square, [items])


def _spread(rooted: bool, call: Site, a: Value, /, axis: Value = NONE, *, ddof: Value = 0) -> Value:
    """The variance, or its root."""

    def variance(call: Site, items: Value) -> Value:
        deviations = combine(call, "subtract", items, _mean(call, items))
        return _mean(call, _squares(call, deviations), ddof)

    reduction = partial(_rooted, variance) if rooted else variance
    return _over_axes(partial(_as_floats, reduction), call, a, axis)


def _rooted(reduction: Reduction, call: Site, items: Value) -> Value:
    return call.operate("sqrt", reduction(call, items))


def _position(op: str, call: Site, items: Value) -> Value:
    return call.library(folds.position_of_extreme, items, _beats(op))


_NORM = partial(_rooted, lambda call, items: _accumulate("add", call, _squares(call, items)))
# NumPy's, under the names that its functions and methods have.
_PLAIN: dict[str, Reduction] = {
    "sum": partial(_widely, "add"),
    "prod": partial(_widely, "multiply"),
    "mean": partial(_as_floats, _mean),
    "min": partial(_extreme, "minimum"),
    "max": partial(_extreme, "maximum"),
    "argmin": partial(_position, "minimum"),
    "argmax": partial(_position, "maximum"),
    "any": partial(_quantify, "or"),
    "all": partial(_quantify, "and"),
    "count_nonzero": lambda call, a: _accumulate("add", call, combine(call, "not_equal", a, 0), 0),
}
OF_ARRAYS: dict[str, Callable[..., Value]] = {
    **{name: partial(_over_axes, reduction) for name, reduction in _PLAIN.items()},
    "var": partial(_spread, False),
    "std": partial(_spread, True),
}
# These can take a generator.
FOLDS: dict[str, Callable[..., Value]] = {
    "sum": partial(_accumulate, "add"),
    "prod": partial(_accumulate, "multiply"),
    "min": partial(_extreme, "minimum"),
    "max": partial(_extreme, "maximum"),
    "any": partial(_quantify, "or"),
    "all": partial(_quantify, "and"),
}
FUNCTIONS: dict[str, Callable[..., Value]] = {
    **FOLDS,
    **{f"numpy_{name}": function for name, function in OF_ARRAYS.items()},
    "norm": lambda call, v, /, *, axis=NONE: _over_axes(partial(_as_floats, _NORM), call, v, axis),
    "dist": lambda call, p, q, /: _as_floats(
        _NORM, call, combine(call, "subtract", as_array(call, p), q)
    ),
}
