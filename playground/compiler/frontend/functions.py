"""The language's functions that are more than one op."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from playground.compiler.frontend import collectives, conversions, structs, vectors
from playground.compiler.frontend.conversions import Site
from playground.compiler.frontend.numba_names import NeedsOverlays
from playground.compiler.frontend.printing import print_values
from playground.compiler.frontend.slices import may_overlap, place_in
from playground.compiler.frontend.subscripts import Subscript, shape_of, subscript
from playground.compiler.frontend.values import (
    NONE,
    AxesError,
    Range,
    Static,
    Value,
    View,
    Zipped,
    describe,
    is_array,
    within,
)
from playground.compiler.frontend.vectors import item_by_item
from playground.compiler.ir import Type, build, nodes as ir
from playground.compiler.lowering.arithmetic import round_to_integer
from playground.compiler.lowering.scalars import Scalar, Traits, Weak, constant_of, convert

# Changes the key, so that the normal and the uniform number of one counter are independent.
_NORMAL_STREAM = 0x9E3779B97F4A7C15
LOOP = (
    "A thread works on single elements. Loop over them, and keep a running value.\n"
    "To combine the values of several threads, use subgroup.sum or atomic.add."
)
_RANDOM_HINT = (
    "Give each number its own counter, such as the thread's index, and scale the result:\n"
    "low + (high - low) * random.uniform(seed, i)."
)


def _index(call: Site) -> Value:
    call.context.uses_index = True
    axes = range(call.context.index_rank)
    parts = tuple(call.context.coordinate(ir.Quantity.INDEX, axis, call.span) for axis in axes)
    return parts[0] if len(parts) == 1 else parts


def _allocate(space: ir.Space, call: Site, shape: Value, dtype: Value) -> Value:
    context, role = call.context, f"the shape of a {space.value} array"
    lengths = shape if isinstance(shape, tuple) else (shape,)
    sizes = tuple(conversions.compile_time_integer(length, role, call.span) for length in lengths)
    type = call.dtype(dtype)
    name = context.item_names.get(call.node) or context.target_name or f"{space.value}_array"
    if context.dialect.dynamic_shared and space is ir.Space.SHARED and sizes == (0,):
        return _dynamic_shared(call, name, type)
    # As in a plain loop, every trip of an unrolled loop means the same shared array.
    path = context.frame.calls if space is ir.Space.SHARED else context.frame.path
    array = context.array(name, type, space, sizes, call.span, key=(path, call.node, sizes, type))
    if space is ir.Space.LOCAL and context.loop_depth:
        context.memory.made_in_loops.add(array)
    return View(array)


def _dynamic_shared(call: Site, name: str, type: Type) -> Value:
    context = call.context
    if not (length := context.memory.shared_bytes // type.size):
        raise call.error(
            "a shared array of shape 0 takes its size from the launch, which gives it none",
            "Give the bytes as the fourth item: kernel[blocks, threads, 0, shared_bytes](...).",
        )
    arrays, memory = context.arrays, context.memory
    made = [other for other in Type if ("dynamic", other) in arrays and other is not type]
    unit = min(other.size for other in (type, *made))
    if made and not 0 < memory.shared_unit <= unit:
        raise NeedsOverlays(unit)
    array = ir.Array(name, type, ir.Space.SHARED, 1, (length,), call.span)
    if unit := memory.shared_unit:
        # It is padded so that each block's copy starts at a whole element of any type.
        shape = ((memory.shared_bytes + 7) // 8 * 8 // unit,)
        base = replace(array, name="dynamic_shared", type=Type(f"u{8 * unit}"), shape=shape)
        array = replace(array, base=arrays.setdefault("dynamic", base))
    return View(arrays.setdefault(("dynamic", type), array))


def _barrier(for_subgroup: bool, call: Site) -> Value:
    call.context.barrier(call.span, for_subgroup=for_subgroup)
    return NONE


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


def _unroll(call: Site, values: Value, /, when: Value = 1) -> Value:
    flag = conversions.truth(when, call.span)
    if not isinstance(flag, ir.Const):
        raise call.error("when= must be known at compile time", "Mark it as Comptime[bool].")
    if isinstance(values, Range):
        return Range(values.bounds, unrolled=bool(flag.value))
    if isinstance(values, tuple):
        return values
    raise call.error(f"unroll() takes a range, not {describe(values)}", "Write unroll(range(n)).")


def _bitcast(call: Site, value: Value, dtype: Value) -> Value:
    scalar, type = conversions.as_scalar(value, call.span), call.dtype(dtype)
    if isinstance(scalar, int | Weak) and call.type_of(scalar).is_integer and type.bits == 32:
        # A Python int has no size of its own, so it gives its low bits.
        scalar = convert(scalar, Type.I32, call.span)
    source = call.context.natural(scalar, call.span)
    if source.type.bits != type.bits or Type.BOOL in (source.type, type):
        raise call.error(
            f"bitcast() needs numbers of one size, not {source.type} and {type}",
            f"To convert the value rather than its bits, write {type}(v).",
        )
    return build.bitcast(source, type, call.span)


def _clamp(call: Site, x: Value, low: Value, high: Value) -> Value:
    x = x if low == NONE else call.operate("maximum", x, low)
    return x if high == NONE else call.operate("minimum", x, high)


def _where(call: Site, condition: Value, a: Value, b: Value) -> Value:
    test = conversions.truth(condition, call.span)
    first, second = (call.context.hold_loads(arm) for arm in call.scalars([a, b]))
    return conversions.choose(call.context, test, lambda: first, lambda: second, call.node)


def _extreme(op: str, call: Site, *values: Value) -> Value:
    items = _items(call, values[0]) if len(values) == 1 and isinstance(values[0], tuple) else values
    if not items or (len(items) == 1 and items is values):
        raise call.error(
            f"{op[:3]}() takes two or more numbers",
            f"For an array, loop over it: m = {op[:3]}(m, a[k]).",
        )
    return reduce(lambda a, b: item_by_item(call, partial(call.operate, op), [a, b]), items)


def _items(call: Site, values: Value) -> tuple[Value, ...]:
    if not isinstance(values, tuple):
        raise call.error(f"{call.title}() takes a tuple or a vector, not {describe(values)}", LOOP)
    return conversions.items_in(values, call.span)


def _sum(call: Site, values: Value, /, start: Value = NONE) -> Value:
    items = _items(call, values)
    if start != NONE or len(items) < 2:
        items = (0 if start == NONE else start, *items)
    return reduce(lambda a, b: item_by_item(call, partial(call.operate, "add"), [a, b]), items)


def _quantify(word: str, call: Site, values: Value, /) -> Value:
    tests = [
        conversions.truth(call.context.hold_loads(item), call.span) for item in _items(call, values)
    ]
    return build.combine(word, tests, call.span)


def _len(call: Site, value: Value, /) -> Value:
    if isinstance(value, tuple):
        conversions.refuse_methods(value, call.span, "len")
        return len(value)
    if is_array(value):
        return call.context.python_int(shape_of(value, call.span)[0])
    raise AxesError(f"{describe(value)} has no length", call.span)


def _int(call: Site, value: Value, /) -> Value:
    if isinstance(value, int | float) and abs(value) < 2**63:
        return int(value)
    if call.context.dialect.weak_numbers:
        return _whole("trunc", call, value)
    type = call.type_of(value)
    return convert(
        conversions.as_scalar(value, call.span), type if type.is_integer else Type.I64, call.span
    )


def _float(call: Site, value: Value, /) -> Value:
    if isinstance(value, Static) and isinstance(value.thing, str):
        try:
            return float(value.thing)
        except ValueError:
            raise call.error(f"{value.thing!r} is not a number") from None
    if isinstance(value, int | float):
        return float(value)
    context, type = call.context, call.type_of(value)
    weak = context.dialect.weak_numbers
    if type.is_float and (type.bits >= context.default_float.bits or not weak):
        return value
    is_data = type.is_integer and type.bits >= 32 and constant_of(value) is None
    if is_data and isinstance(value, ir.Node) and weak:
        single = build.cast(value, context.default_float)
        return Weak(single, Traits.WIDE | Traits.DOUBLE, partial(build.cast, value))
    return convert(conversions.as_scalar(value, call.span), context.default_float, call.span)


def _whole(op: str, call: Site, x: Value, /) -> Value:
    return round_to_integer(call.context, op, conversions.as_scalar(x, call.span), call.span)


def _round(call: Site, x: Value, /, ndigits: Value = NONE) -> Value:
    if ndigits == NONE:
        return _whole("rint", call, x)
    digits = conversions.compile_time_integer(ndigits, "the number of digits", call.span)
    if not call.type_of(x).is_float or abs(digits) > 30:
        raise call.error("round(x, n) takes a float, and n from -30 to 30")
    there, back = ("multiply", "divide") if digits >= 0 else ("divide", "multiply")
    scale = 10.0 ** abs(digits)
    return call.operate(back, call.operate("rint", call.operate(there, x, scale)), scale)


def _divmod(call: Site, a: Value, b: Value, /) -> Value:
    left, right = map(call.context.reusable, call.scalars([a, b]))
    return call.operate("floor_divide", left, right), call.operate("modulo", left, right)


def _log(call: Site, x: Value, base: Value = NONE, /) -> Value:
    logarithm = call.operate("log", x)
    if base == NONE:
        return logarithm
    return call.operate("divide", logarithm, call.operate("log", base))


def _type_info(kind: str, call: Site, dtype: Value, /) -> Value:
    type = call.dtype(dtype)
    if not (type.is_float if kind == "finfo" else type.is_integer):
        raise call.error(f"np.{kind} does not describe {type}")
    return Static(getattr(np, kind)(type.dtype), f"np.{kind}({type})")


def _random_word(call: Site, value: Value) -> ir.Expression:
    if not call.type_of(value).is_integer:
        raise call.error(
            f"{call.title}() takes a seed and a counter, which are integers", _RANDOM_HINT
        )
    return convert(conversions.as_scalar(value, call.span), Type.U64, call.span)


def _random_bits(call: Site, seed: Value, counter: Value, stream: int = 0) -> Scalar:
    """A pure function of both. If the counter is a tuple, each item's bits key the next item."""
    key = _random_word(call, seed)
    key = build.apply("xor", key, stream, span=call.span) if stream else key
    parts = [part for part in within(counter) if type(part) is not tuple]
    for part in parts or [counter]:
        key = _random_word(call, call.operate("random_bits", key, _random_word(call, part)))
    return key


def _fraction(call: Site, bits: Scalar, count: int) -> Scalar:
    """The top `count` of 64 bits as a float from 0 to 1."""
    top = convert(call.operate("shift_right", bits, 64 - count), Type.U32, call.span)
    return call.operate("multiply", build.cast(top, call.context.default_float), 2.0**-count)


def _refuse_literals(call: Site, counter: Value, least: Value) -> None:
    """`random.uniform(0, 1)` is Python's own function, and would give every thread one number."""
    written = (getattr(node, "operand", node) for node in getattr(call.node, "args", ()))
    literal = [isinstance(node, ast.Constant) for node in written] == [True, True]
    if literal and isinstance(counter, int) and isinstance(least, int) and counter > least:
        raise call.error(
            f"{call.title}() takes a seed and a counter, so all threads would get one number here",
            _RANDOM_HINT,
        )


def _uniform(call: Site, seed: Value, counter: Value) -> Value:
    _refuse_literals(call, counter, seed)
    return _fraction(call, _random_bits(call, seed, counter), 24)  # exact, so the same everywhere


def _normal(call: Site, seed: Value, counter: Value) -> Value:
    """Box and Muller's transform, of the high word and the low one."""
    _refuse_literals(call, counter, 0)
    operate = call.operate
    bits = call.context.hold(_random_bits(call, seed, counter, _NORMAL_STREAM), "bits")
    high = call.operate("or", bits, 1 << 32)  # never zero
    radius = operate("sqrt", operate("multiply", operate("log", _fraction(call, high, 32)), -2.0))
    turn = _fraction(call, operate("shift_left", bits, 32), 24)
    return operate("multiply", radius, operate("cos", operate("multiply", turn, math.tau)))


def length_of(call: Site, values: Value) -> Scalar:
    """The number of trips of a loop over the values."""
    match values:
        case Zipped():
            lengths = [length_of(call, part) for part in values if not _is_count(part)]
            return reduce(partial(call.operate, "minimum"), lengths)
        case Range((start, stop, step)):
            back = call.operate("floor_divide", call.operate("subtract", start, stop), step)
            return call.operate("negative", back)
        case _ if is_array(values):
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


# These take numbers, and so vectors too.
ON_NUMBERS: dict[str, Callable[..., Value]] = {
    "bitcast": _bitcast,
    "clamp": _clamp,
    "where": _where,
    "int": _int,
    "float": _float,
    "bool": lambda call, x, /: conversions.truth(x, call.span),
    "round": _round,
    "whole_floor": partial(_whole, "floor"),
    "whole_ceil": partial(_whole, "ceil"),
    "whole_trunc": partial(_whole, "trunc"),
    "log": _log,
    "float_pow": lambda call, x, y, /: call.operate("pow", _float(call, x), y),
    "random.uniform": _uniform,
    "random.normal": _normal,
    "square": lambda call, x, /: call.operate("pow", x, 2),
    "radians": lambda call, x, /: call.operate("multiply", x, math.pi / 180),
    "degrees": lambda call, x, /: call.operate("multiply", x, 180 / math.pi),
}
FUNCTIONS: dict[str, Callable[..., Value]] = {
    **collectives.FUNCTIONS,
    **structs.FUNCTIONS,
    **vectors.FUNCTIONS,
    "print": print_values,
    "index": _index,
    "shared": partial(_allocate, ir.Space.SHARED),
    "local": partial(_allocate, ir.Space.LOCAL),
    "barrier": partial(_barrier, False),
    "warp_barrier": partial(_barrier, True),
    "range": _range,
    "unroll": _unroll,
    "min": partial(_extreme, "minimum"),
    "max": partial(_extreme, "maximum"),
    "sum": _sum,
    "any": partial(_quantify, "or"),
    "all": partial(_quantify, "and"),
    "len": _len,
    "divmod": _divmod,
    "zip": _zip,
    "enumerate": _enumerate,
    "may_overlap": may_overlap,
    "place_in": place_in,
    "finfo": partial(_type_info, "finfo"),
    "iinfo": partial(_type_info, "iinfo"),
}
