"""Python's and NumPy's reductions: of tuples, vectors, rows, slices, ranges and generators."""

from __future__ import annotations

import builtins
import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import cast

from playground.compiler.frontend import broadcasting, complexes, conversions, values
from playground.compiler.frontend.broadcasting import Indices, element_at, item_by_item, lengths
from playground.compiler.frontend.closures import Generator, fold
from playground.compiler.frontend.conversions import Site
from playground.compiler.frontend.values import NONE, AxesError, Range, Static, Value, Zipped
from playground.compiler.ir import Type, build, nodes as ir
from playground.compiler.language import folds, statistics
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


def as_array(call: Site, value: Value, *, load: bool = True) -> Value:
    broadcasting.require_rows(call, value)
    if not values.rank_of(value := broadcasting.as_operand(call, value)):
        message = f"{call.title}() takes a vector, a row or a slice, not {values.describe(value)}"
        raise AxesError(message, call.span, "Leave an axis of the array unindexed, as in x[i, :].")
    value = broadcasting.loaded(call, value) if load else value
    return values.map_leaves(value, call.context.reusable) if values.is_array(value) else value


def flattened(call: Site, array: Value, /) -> Value:
    """Its elements in row-major order."""
    context, span = call.context, call.span
    if values.rank_of(array := as_array(call, array)) == 1:
        return array
    if isinstance(array, values.Matrix):
        return values.Vector(item for row in array for item in row)

    def element(operands: tuple[Value, ...], at: Indices) -> Value:
        place = build.unravel(at[0], lengths(context, operands[0], span))
        return element_at(context, operands[0], tuple(map(context.reusable, place)), span)

    size = reduce(partial(build.apply, "multiply"), lengths(context, array, span))
    return broadcasting.computed(call, (size,), [array], element)


def along(call: Site, array: Value, axes: Sequence[int], others: Indices) -> Value:
    """The elements along some axes, at these indices on the rest."""
    shape = lengths(call.context, array, call.span)

    def element(operands: tuple[Value, ...], at: Indices) -> Value:
        own, rest = iter(at), iter(cast(Indices, operands[1]))
        place = tuple(next(own if axis in axes else rest) for axis in range(len(shape)))
        return element_at(call.context, operands[0], place, call.span)

    kept = tuple(shape[axis] for axis in sorted(axes))
    return broadcasting.computed(call, kept, [array, others], element)


def axes_of(call: Site, a: Value, axis: Value) -> list[int]:
    rank, found = values.rank_of(a), []
    for given in axis if values.has_items(axis) else (axis,):
        which = conversions.compile_time_integer(given, "the axis", call.span)
        if not -rank <= which < rank or which % rank in found:
            raise AxesError(f"{values.describe(a)} has no axis {which} to take here", call.span)
        found.append(which % rank)
    return found


def over_axes(
    reduction: Reduction, call: Site, a: Value, /, axis: Value = NONE, *, keepdims: Value = 0
) -> Value:
    shape = lengths(call.context, array := as_array(call, a), call.span)
    axes = range(len(shape)) if axis == NONE else axes_of(call, array, axis)
    keeps = conversions.truth(keepdims, call.span)
    if not isinstance(keeps, ir.Const):
        raise call.error("keepdims must be known at compile time")
    one = call.context.index(1, call.span)
    if len(axes) == len(shape):
        result = reduction(call, flattened(call, array))
        if not keeps.value:
            return result
        return broadcasting.computed(call, (one,) * len(shape), [result], lambda given, _: given[0])
    left = [n for n in range(len(shape)) if keeps.value or n not in axes]

    def element(operands: tuple[Value, ...], at: Indices) -> Value:
        others = tuple(index for n, index in zip(left, at, strict=True) if n not in axes)
        return reduction(call, flattened(call, along(call, operands[0], axes, others)))

    kept = tuple(one if n in axes else shape[n] for n in left)
    return broadcasting.computed(call, kept, [array], element)


def _in_dtype(
    reduction: Reduction,
    call: Site,
    a: Value,
    /,
    axis: Value = NONE,
    dtype: Value = NONE,
    *,
    keepdims: Value = 0,
) -> Value:
    def converted(value: Value) -> Value:
        if dtype == NONE:
            return value
        return item_by_item(call, partial(cast_number, dtype, call), [value])

    items = converted(as_array(call, a))
    return converted(over_axes(reduction, call, items, axis, keepdims=keepdims))


def sample(call: Site, array: Value) -> Value:
    """An element, of which only the type is of use."""
    context = call.context
    with context.capture():
        first = (context.index(0, call.span),) * values.rank_of(array)
        return element_at(context, array, first, call.span)


def element_type(call: Site, array: Value) -> tuple[Type, bool]:
    """That of its numbers or of their parts, and whether they are weak."""
    context, one = call.context, sample(call, array)
    kind = context.common_kind(
        values.leaves(one) if values.is_complex(one) else call.scalars([one]), call.span
    )
    return kind.type, kind.weak


def dtype_of(call: Site, a: Value, /) -> Value:
    type, _ = element_type(call, a)
    return values.complex_dtype(type) if values.is_complex(sample(call, a)) else type


def cast_number(dtype: Value, call: Site, value: Value, /) -> Value:
    wanted = call.element_dtype(dtype)
    if isinstance(wanted, Type):
        return convert(conversions.as_scalar(value, call.span), wanted, call.span)
    if wanted.kind != "c":
        raise call.error(f"a number cannot be cast to {wanted}", "Assign a tuple to a record.")
    return complexes.cast_to(wanted, call, value)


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


def _spread(
    rooted: bool,
    call: Site,
    a: Value,
    /,
    axis: Value = NONE,
    *,
    ddof: Value = 0,
    keepdims: Value = 0,
) -> Value:
    """The variance, or its root."""

    def variance(call: Site, items: Value) -> Value:
        deviations = combine(call, "subtract", items, _mean(call, items))
        return _mean(call, _squares(call, deviations), ddof)

    reduction = partial(_rooted, variance) if rooted else variance
    return over_axes(partial(_as_floats, reduction), call, a, axis, keepdims=keepdims)


def _rooted(reduction: Reduction, call: Site, items: Value) -> Value:
    return call.operate("sqrt", reduction(call, items))


def _position(op: str, call: Site, items: Value) -> Value:
    return call.library(folds.position_of_extreme, items, _beats(op))


_NORM = partial(_rooted, lambda call, items: _accumulate("add", call, _squares(call, items)))


def _norm(
    call: Site, x: Value, /, ord: Value = NONE, axis: Value = NONE, keepdims: Value = 0
) -> Value:
    if ord == NONE or (ord == Static("fro") and values.rank_of(x) == 2 and axis == NONE):
        return over_axes(partial(_as_floats, _NORM), call, x, axis, keepdims=keepdims)
    return call.library(statistics.norm, x, ord, axis, keepdims)


def _exact_sum(call: Site, items: Value, /) -> Value:
    zero = build.const(0, Type.F64, call.span)
    return fold(call, folds.compensated_total, _numbers(call, items), zero)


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
    **{name: partial(over_axes, reduction) for name, reduction in _PLAIN.items()},
    **{name: partial(_in_dtype, _PLAIN[name]) for name in ("sum", "prod", "mean")},
    "var": partial(_spread, False),
    "std": partial(_spread, True),
}
# These can take a generator.
FOLDS: dict[str, Callable[..., Value]] = {
    "sum": partial(_accumulate, "add"),
    "prod": partial(_accumulate, "multiply"),
    "fsum": _exact_sum,
    "min": partial(_extreme, "minimum"),
    "max": partial(_extreme, "maximum"),
    "any": partial(_quantify, "or"),
    "all": partial(_quantify, "and"),
}
FUNCTIONS: dict[str, Callable[..., Value]] = {
    **FOLDS,
    **{f"numpy_{name}": function for name, function in OF_ARRAYS.items()},
    "norm": _norm,
    "dist": lambda call, p, q, /: _as_floats(
        _NORM, call, combine(call, "subtract", as_array(call, p), q)
    ),
}
