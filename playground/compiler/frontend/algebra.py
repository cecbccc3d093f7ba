"""Linear algebra on vectors, matrices, rows and slices, and NumPy's ways of making small ones."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from typing import cast

from playground.compiler.frontend import broadcasting, complexes, conversions, reductions, values
from playground.compiler.frontend.broadcasting import Indices, element_at, item_by_item, lengths
from playground.compiler.frontend.conversions import Site
from playground.compiler.frontend.memory import allocate
from playground.compiler.frontend.reductions import along, as_array, combine
from playground.compiler.frontend.stores import store
from playground.compiler.frontend.values import NONE, Matrix, Place, Value, Vector
from playground.compiler.ir import Type, nodes as ir
from playground.compiler.lowering.limits import MAX_VECTOR
from playground.compiler.lowering.scalars import convert


def _inner(call: Site, a: Value, b: Value) -> Value:
    first, second = (lengths(call.context, side, call.span)[0] for side in (a, b))
    if 1 in (getattr(first, "value", 0), getattr(second, "value", 0)):  # it must not stretch here
        broadcasting.require_equal(call.context, first, second, call.span)
    products = combine(call, "multiply", a, b)
    if isinstance(products, Vector):
        return reduce(partial(call.operate, "add"), products)
    return reductions.FOLDS["sum"](call, products)


def matmul(call: Site, a: Value, b: Value, /) -> Value:
    a, b = as_array(call, a), as_array(call, b)
    left, right = (lengths(call.context, side, call.span) for side in (a, b))
    if max(len(left), len(right)) > 2:
        message = "a product takes one or two axes on each side"
        raise values.AxesError(message, call.span, "Index the leading axes first.")
    if len(left) == len(right) == 1:
        return _inner(call, a, b)

    def element(operands: tuple[Value, ...], at: Indices) -> Value:
        row = operands[0] if len(left) == 1 else along(call, operands[0], 1, at[:1])
        column = operands[1] if len(right) == 1 else along(call, operands[1], 0, at[-1:])
        return _inner(call, row, column)

    return broadcasting.computed(call, (*left[:-1], *right[1:]), _named(call, a, b), element)


def _named(call: Site, *operands: Value) -> list[Value]:
    """With each item in a variable, since it is used several times."""
    return [values.map_leaves(operand, call.context.reusable) for operand in operands]


def _transposed(call: Site, a: Value, /) -> Value:
    if values.rank_of(a := as_array(call, a)) == 1:
        return a

    def element(operands: tuple[Value, ...], at: Indices) -> Value:
        return element_at(call.context, operands[0], at[::-1], call.span)

    return broadcasting.computed(call, lengths(call.context, a, call.span)[::-1], [a], element)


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
        raise call.error(f"a cross product takes two vectors of 3 real numbers, not {given}")
    times = partial(call.operate, "multiply")
    pairs = (1, 2), (2, 0), (0, 1)
    items = [call.operate("subtract", times(p[j], q[k]), times(p[k], q[j])) for j, k in pairs]
    return broadcasting.vector(call, items)


def _mat(call: Site, *rows: Value) -> Value:
    given = rows[0] if len(rows) == 1 and not isinstance(rows[0], Vector) else rows
    made = broadcasting.loaded(call, broadcasting.as_operand(call, given)) if rows else NONE
    if not isinstance(made, Matrix):
        hint = "Write mat((a, b), (c, d)). A row may also be a vector, or a short row of an array."
        raise call.error("mat() takes rows of one length", hint)
    return made


def cast_number(dtype: Value, call: Site, value: Value, /) -> Value:
    wanted = call.element_dtype(dtype)
    if isinstance(wanted, Type):
        return convert(conversions.as_scalar(value, call.span), wanted, call.span)
    if wanted.kind != "c":
        raise call.error(f"a number cannot be cast to {wanted}", "Assign a tuple to a record.")
    return complexes.cast_to(wanted, call, value)


def _array(call: Site, items: Value, /, dtype: Value = NONE) -> Value:
    call.context.memory.acts_as_numpy = True
    items = as_array(call, items)
    convert_item = partial(cast_number, dtype, call) if dtype != NONE else lambda item: item
    return item_by_item(call, convert_item, [items])


def _full(call: Site, shape: Value, fill_value: Value, dtype: Value = NONE) -> Value:
    """Small ones are vectors and matrices, and the rest are local arrays."""
    context, span = call.context, call.span
    context.memory.acts_as_numpy = True
    given = shape if isinstance(shape, tuple) else (shape,)
    sizes = [conversions.array_length(context, n, "the shape of an array", span) for n in given]
    number = fill_value if dtype == NONE else cast_number(dtype, call, fill_value)
    number = values.map_leaves(number, context.reusable)
    small = broadcasting.small_shape(tuple(context.index(size, span) for size in sizes))
    if small and not isinstance(number, values.Complex):
        count = small[0] * small[-1] if len(small) == 2 else small[0]
        return broadcasting.in_registers(context, [number] * count, small, span)
    type = context.common_kind(values.leaves(number), span).type
    own = values.complex_dtype(type) if isinstance(number, values.Complex) else type
    made = allocate(ir.Space.LOCAL, call, tuple(sizes), own)
    store(call, cast(Place, made), number)
    return made


def dtype_of(call: Site, a: Value, /) -> Value:
    type, _ = reductions.element_type(call, a)
    first = (call.context.index(0, call.span),) * values.rank_of(a)
    with call.context.capture():
        is_complex = isinstance(element_at(call.context, a, first, call.span), values.Complex)
    return values.complex_dtype(type) if is_complex else type


def _like(number: float, call: Site, a: Value, /, dtype: Value = NONE) -> Value:
    a = broadcasting.as_operand(call, a)
    shape = tuple(map(call.context.python_int, lengths(call.context, a, call.span)))
    if not shape:
        raise values.AxesError(f"{values.describe(a)} has no shape to copy", call.span)
    return _full(call, shape, number, dtype_of(call, a) if dtype == NONE else dtype)


def _eye(call: Site, n: Value, /, *, dtype: Value = NONE) -> Value:
    size = conversions.array_length(call.context, n, "the size of a matrix", call.span)
    if not 0 < size <= MAX_VECTOR:
        raise call.error(f"a matrix has 1 to {MAX_VECTOR} rows, not {size}")
    rows = tuple(tuple(float(j == k) for k in range(size)) for j in range(size))
    return _array(call, rows, dtype)


def _arange(call: Site, first: Value, /, *rest: Value, dtype: Value = NONE) -> Value:
    """Of integers only, since rounding would decide the length of one of floats."""
    context, span = call.context, call.span
    if len(rest) > 2:
        raise call.error(f"{call.title} takes a start, a stop and a step at most")
    given = (first, *rest, 1)[:3] if rest else (0, first, 1)
    hint = "Scale a range of integers, as in np.arange(n) * step."
    if any(call.type_of(bound).is_float for bound in given):
        raise call.error(f"in a kernel, {call.title} takes integers", hint)
    start, stop, step = given
    zero = conversions.truth(call.operate("equal", step, 0), span)
    context.fault_if(zero, "the step of this range is 0", "Leave it out.", span)
    count = call.operate("floor_divide", call.operate("subtract", start, stop), step)
    length = call.operate("maximum", call.operate("negative", count), 0)

    def element(operands: tuple[Value, ...], at: Indices) -> Value:
        offset = call.operate("multiply", context.python_int(at[0]), operands[1])
        number = call.operate("add", operands[0], offset)
        return number if dtype == NONE else cast_number(dtype, call, number)

    context.memory.acts_as_numpy = True
    index = conversions.as_index(context, length, span)
    short = context.short(index)
    shape = (context.index(short, span) if short else index,)
    return broadcasting.computed(call, shape, [start, step], element)


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "dot": matmul,
    "cross": _cross,
    "mat": _mat,
    "numpy_outer": _outer,
    "numpy_T": _transposed,
    "numpy_dtype": dtype_of,
    "numpy_array": _array,
    "numpy_eye": _eye,
    "numpy_arange": _arange,
    "numpy_full": _full,
    "numpy_zeros": lambda call, shape, dtype=NONE: _full(call, shape, 0.0, dtype),
    "numpy_ones": lambda call, shape, dtype=NONE: _full(call, shape, 1.0, dtype),
    "numpy_zeros_like": partial(_like, 0.0),
    "numpy_ones_like": partial(_like, 1.0),
}
