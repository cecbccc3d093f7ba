"""Linear algebra on vectors, matrices, rows and slices, and NumPy's ways of making small ones."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import cast

from playground.compiler.frontend import (
    broadcasting,
    closures,
    complexes,
    conversions,
    reductions,
    values,
)
from playground.compiler.frontend.broadcasting import Indices, element_at, item_by_item, lengths
from playground.compiler.frontend.conversions import Site
from playground.compiler.frontend.memory import most
from playground.compiler.frontend.reductions import along, as_array, cast_number, combine, dtype_of
from playground.compiler.frontend.stores import new_array, spilled
from playground.compiler.frontend.values import NONE, Complex, Lazy, Matrix, Range, Value, Vector

_KEPT_BYTES = 1024


def _inner(call: Site, a: Value, b: Value) -> Value:
    first, second = (lengths(call.context, side, call.span)[0] for side in (a, b))
    if 1 in (getattr(first, "value", 0), getattr(second, "value", 0)):  # it must not stretch here
        broadcasting.require_equal(call.context, first, second, call.span)
    products = combine(call, "multiply", a, b)
    if isinstance(products, Vector):
        return reduce(partial(complexes.operate, call, "add"), cast(tuple[Value, ...], products))
    return reductions.FOLDS["sum"](call, products)


def matmul(call: Site, a: Value, b: Value, /) -> Value:
    a, b = as_array(call, a), as_array(call, b)
    left, right = (lengths(call.context, side, call.span) for side in (a, b))
    if len(right) > 2:
        message = "a product takes one or two axes on its right side"
        raise values.AxesError(message, call.span, "Index the leading axes first.")
    if len(left) == len(right) == 1:
        return _inner(call, a, b)
    a, b = (
        (_once(call, a, "left") if len(right) > 1 else a),
        (_once(call, b, "right") if len(left) > 1 else b),
    )

    def element(operands: tuple[Value, ...], at: Indices) -> Value:
        last = len(left) - 1
        row = along(call, operands[0], [last], at[:last]) if last else operands[0]
        column = operands[1] if len(right) == 1 else along(call, operands[1], [0], at[-1:])
        return _inner(call, row, column)

    product = broadcasting.computed(call, (*left[:-1], *right[1:]), _named(call, a, b), element)
    return product.marked(is_product=True) if isinstance(product, Lazy) else product


def _once(call: Site, operand: Value, tag: str) -> Value:
    """A product reads each element many times, so one that takes a loop is worth keeping."""
    is_costly = any(isinstance(part, Lazy) and part.is_product for part in values.within(operand))
    return (is_costly and spilled(call, operand, tag, _KEPT_BYTES)) or operand


def _named(call: Site, *operands: Value) -> list[Value]:
    """With each item in a variable, since it is used several times."""
    return [values.map_leaves(operand, call.context.reusable) for operand in operands]


def _outer(call: Site, a: Value, b: Value, /) -> Value:
    sides = _named(call, reductions.flattened(call, a), reductions.flattened(call, b))

    def element(operands: tuple[Value, ...], at: Indices) -> Value:
        pairs = zip(operands, at, strict=True)
        factors = (element_at(call.context, side, (index,), call.span) for side, index in pairs)
        return complexes.operate(call, "multiply", *factors)

    shape = tuple(lengths(call.context, side, call.span)[0] for side in sides)
    return broadcasting.computed(call, shape, sides, element)


def _cross(call: Site, a: Value, b: Value, /) -> Value:
    three = (call.context.index(3, call.span),)
    sides = (as_array(call, side) for side in (a, b))
    p, q = _named(
        call, *(broadcasting.loaded(call, s, three) if values.rank_of(s) == 1 else s for s in sides)
    )
    if not (isinstance(p, Vector) and isinstance(q, Vector) and len(p) == len(q) == 3):
        given = f"{values.describe(p)} and {values.describe(q)}"
        raise call.error(f"a cross product takes two vectors of 3 numbers, not {given}")
    times, minus = (partial(complexes.operate, call, op) for op in ("multiply", "subtract"))
    pairs = (1, 2), (2, 0), (0, 1)
    items = [minus(times(p[j], q[k]), times(p[k], q[j])) for j, k in pairs]
    return broadcasting.vector(call, items)


def _mat(call: Site, *rows: Value) -> Value:
    call.context.require_copied_vectors()
    given = rows[0] if len(rows) == 1 and not isinstance(rows[0], Vector) else rows
    made = broadcasting.loaded(call, broadcasting.as_operand(call, given)) if rows else NONE
    if not isinstance(made, Matrix):
        hint = "Write mat((a, b), (c, d)). A row may also be a vector, or a short row of an array."
        raise call.error("mat() takes rows of one length", hint)
    return made


def _array(call: Site, items: Value, /, dtype: Value = NONE) -> Value:
    call.context.memory.acts_as_numpy = True
    items = as_array(call, _as_array(call, items))
    convert_item = partial(cast_number, dtype, call) if dtype != NONE else lambda item: item
    return item_by_item(call, convert_item, [items])


def _full(call: Site, shape: Value, fill_value: Value, dtype: Value = NONE) -> Value:
    """Small ones are vectors and matrices, and the rest are local arrays."""
    context, span = call.context, call.span
    context.memory.acts_as_numpy = True
    given = shape if isinstance(shape, tuple) else (shape,)
    limits = [most(context, length, call) for length in given]
    number = fill_value if dtype == NONE else cast_number(dtype, call, fill_value)
    number = values.map_leaves(number, context.reusable)
    sizes = [limit[0] if limit and limit[1] else 0 for limit in limits]
    if small := broadcasting.small_shape(tuple(context.index(size, span) for size in sizes)):
        return broadcasting.in_registers(context, [number] * math.prod(small), small, span)
    if (made := new_array(call, given, dtype_of(call, number), number, room=math.inf)) is None:
        raise call.error(
            "the shape of an array must be known at compile time, or have a limit that is",
            "Take it from an array's shape or a parameter marked as in n: Comptime[int], or limit "
            "it, as in min(n, 64).",
        )
    return made


def _like(number: float, call: Site, a: Value, /, dtype: Value = NONE) -> Value:
    if not (shape := _shape(call, a := broadcasting.as_operand(call, a))):
        raise values.AxesError(f"{values.describe(a)} has no shape to copy", call.span)
    return _full(call, shape, number, dtype_of(call, a) if dtype == NONE else dtype)


def _as_array(call: Site, a: Value, /, dtype: Value = NONE) -> Value:
    broadcasting.require_rows(call, a)
    a = _arange(call, *a.bounds) if isinstance(a, Range) else broadcasting.as_operand(call, a)
    is_kept = dtype == NONE or call.element_dtype(dtype) == call.element_dtype(dtype_of(call, a))
    return a if is_kept else item_by_item(call, partial(cast_number, dtype, call), [a])


def _shape(call: Site, a: Value, /) -> tuple[Value, ...]:
    context = call.context
    if values.is_tuple_or_list(a):
        return (len(a), *(_shape(call, a[0]) if a else ()))
    return tuple(map(context.python_int, lengths(context, a, call.span)))


def _result_type(call: Site, first: Value, /, *others: Value) -> Value:
    samples = tuple(reductions.sample(call, _as_array(call, a)) for a in (first, *others))
    numbers = (s if isinstance(s, Complex) else call.scalars([s])[0] for s in samples)
    type = call.context.common_kind(values.leaves(tuple(numbers)), call.span).type
    return values.complex_dtype(type) if values.is_complex(samples) else type


def _tabulate(call: Site, shape: Value, function: Value, view_of: Value = NONE) -> Value:
    """The array of what a lambda gives for each tuple of indices, with its names as they are."""
    context = call.context
    definition, captured = closures.with_captures(call, function)

    def element(operands: tuple[Value, ...], at: Indices) -> Value:
        arguments = (tuple(map(context.python_int, at)), *operands)
        return context.inline(call, definition, dict(zip(definition.names, arguments, strict=True)))

    given = shape if values.has_items(shape) else (shape,)
    sizes = tuple(broadcasting.as_length(call, call.operate("maximum", n, 0)) for n in given)
    context.memory.acts_as_numpy = True
    return broadcasting.computed(call, sizes, captured, element, view_of=view_of)


def _arange(call: Site, first: Value, /, *rest: Value, dtype: Value = NONE) -> Value:
    """Floats must be constants, since rounding decides the length."""
    context, span = call.context, call.span
    if len(rest) > 2:
        raise call.error(f"{call.title} takes a start, a stop and a step at most")
    given = (first, *rest, 1)[:3] if rest else (0, first, 1)
    hint = "Scale a range of integers, as in np.arange(n) * step."
    is_float = any(call.type_of(bound).is_float for bound in given)
    if is_float and not all(isinstance(n, int | float) and math.isfinite(n) for n in given):
        raise call.error(f"in a kernel, {call.title} takes integers, or constant floats", hint)
    start, stop, step = given
    zero = conversions.truth(call.operate("equal", step, 0), span)
    context.fault_if(zero, "the step of this range is 0", "Leave it out.", span)
    count = call.operate(
        "divide" if is_float else "floor_divide", call.operate("subtract", start, stop), step
    )
    count = math.floor(min(max(count, -(2**62)), 0)) if isinstance(count, float) else count
    length = call.operate("maximum", call.operate("negative", count), 0)

    def element(operands: tuple[Value, ...], at: Indices) -> Value:
        offset = call.operate("multiply", context.python_int(at[0]), operands[1])
        number = call.operate("add", operands[0], offset)
        return number if dtype == NONE else cast_number(dtype, call, number)

    context.memory.acts_as_numpy = True
    shape = (broadcasting.as_length(call, length),)
    return broadcasting.computed(call, shape, [start, step], element)


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "dot": matmul,
    "cross": _cross,
    "mat": _mat,
    "numpy_outer": _outer,
    "numpy_dtype": dtype_of,
    "numpy_array": _array,
    "numpy_asarray": _as_array,
    "numpy_shape": _shape,
    "numpy_size": lambda call, a, /: reduce(partial(call.operate, "multiply"), _shape(call, a), 1),
    "numpy_ndim": lambda call, a, /: len(_shape(call, a)),
    "numpy_result_type": _result_type,
    "tabulate": _tabulate,
    "numpy_arange": _arange,
    "numpy_full": _full,
    "numpy_zeros": lambda call, shape, dtype=NONE: _full(call, shape, 0.0, dtype),
    "numpy_ones": lambda call, shape, dtype=NONE: _full(call, shape, 1.0, dtype),
    "numpy_zeros_like": partial(_like, 0.0),
    "numpy_ones_like": partial(_like, 1.0),
}
