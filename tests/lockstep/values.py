"""The types and ops of docs/reference/language.md.

A typed number is a NumPy array with an item for each thread. A weak one is a Python number.
"""

import functools
import operator

import numpy as np

TYPES = {
    f"{kind}{bits}": np.dtype(f"{kind}{bits // 8}")
    for kind in "iuf"
    for bits in (8, 16, 32, 64)
    if (kind, bits) != ("f", 8)
}
BOOL, I32, I64, F16, F32 = (np.dtype(code) for code in ("?", "i4", "i8", "f2", "f4"))


class Vector(tuple):
    pass


class Struct(tuple):
    """A struct's fields. Each class in a kernel's text becomes a subclass."""

    names = casts = methods = ()


def is_weak(value):
    return isinstance(value, int | float)


def item_by_item(function):
    @functools.wraps(function)
    def spread(*values):
        widths = [len(value) for value in values if isinstance(value, Vector)]
        if not widths:
            return function(*values)
        rows = [v if isinstance(v, Vector) else [v] * widths[0] for v in values]
        return Vector(function(*items) for items in zip(*rows, strict=True))

    return spread


def widened(dtype):
    return I32 if dtype.kind != "f" and dtype.itemsize < 4 else dtype


def meet(*values):
    """The type in which these numbers meet.

    The default float is always f32 here: on values that `exact` accepts, f64 gives the same.
    """
    types = {value.dtype for value in values if not is_weak(value)}
    weak = [value for value in values if is_weak(value)]
    if floats := [dtype for dtype in types if dtype.kind == "f"]:
        return max(floats, key=lambda dtype: dtype.itemsize)
    if any(isinstance(value, float) for value in weak):
        return F32
    if len(types) == 1 and not weak:
        return types.pop()
    candidates = {widened(dtype) for dtype in types} or {I32}
    (found,) = (c for c in candidates if all(np.can_cast(dtype, c) for dtype in types))
    return I64 if found == I32 and not all(-(2**31) <= v < 2**31 for v in weak) else found


def exact(floats):
    """Refuses values on which adapters may disagree: any that a normal float32 does not hold."""
    assert np.isfinite(floats).all() and (floats.astype(F32) == floats).all(), floats
    assert (abs(floats[floats != 0]) >= 2.0**-14).all(), floats
    return floats


@item_by_item
def cast(value, dtype):
    if is_weak(value):
        return np.array([value], dtype)
    if dtype.kind == "f":
        return exact(exact(value.astype(np.float64)).astype(dtype))
    if value.dtype.kind == "f" and dtype != BOOL:
        limits = np.iinfo(dtype)
        return np.array([min(max(int(v), limits.min), limits.max) for v in value.tolist()], dtype)
    return value.astype(dtype)


def arithmetic(on_arrays, on_weak=None, keeps_bools=False, gives_floats=False):
    @item_by_item
    def apply(*values):
        if on_weak and all(map(is_weak, values)):
            return on_weak(*values)
        dtype = meet(*values)
        if gives_floats and dtype.kind != "f":
            dtype = F32
        if not (keeps_bools and dtype == BOOL):
            dtype = widened(dtype)
        operands = [cast(value, dtype) for value in values]
        if dtype.kind == "f":
            operands = [operand.astype(np.float64) for operand in operands]
        with np.errstate(all="ignore"):
            return cast(on_arrays(*operands), dtype)

    return apply


def comparison(function):
    @item_by_item
    def apply(a, b):
        if is_weak(a) and is_weak(b):
            return np.array([function(a, b)])
        if (dtype := meet(a, b)).kind == "f":
            return function(cast(a, dtype), cast(b, dtype))
        return function(*(v if is_weak(v) else v.astype(object) for v in (a, b)))

    return apply


def counting(function):
    return item_by_item(lambda a: np.array([function(v) for v in a.tolist()], I32))


@item_by_item
def where(condition, a, b):
    dtype = meet(a, b)
    return np.where(cast(condition, BOOL), cast(a, dtype), cast(b, dtype))


def choose(condition, a, b):
    """`where` for values of any form."""
    if isinstance(a, tuple) and not isinstance(a, Vector):
        return type(a)(choose(condition, *pair) for pair in zip(a, b, strict=True))
    return where(condition, a, b)


def vec(*items, width=1):
    items = [v for item in items for v in (item if isinstance(item, tuple) else [item])]
    return Vector(cast(item, meet(*items)) for item in items * width)


def folding(function):
    return lambda *values: functools.reduce(function, values if len(values) > 1 else values[0])


# The keys are the names of the operators in `ast`.
OPERATORS = {
    "Add": arithmetic(np.add, operator.add),
    "Sub": arithmetic(np.subtract, operator.sub),
    "Mult": arithmetic(np.multiply, operator.mul),
    "Div": arithmetic(np.divide, operator.truediv, gives_floats=True),
    "FloorDiv": arithmetic(np.floor_divide, operator.floordiv),
    "Mod": arithmetic(np.remainder, operator.mod),
    "Pow": arithmetic(np.power, operator.pow),
    "LShift": arithmetic(np.left_shift, operator.lshift),
    "RShift": arithmetic(np.right_shift, operator.rshift),
    "BitAnd": arithmetic(np.bitwise_and, operator.and_, keeps_bools=True),
    "BitOr": arithmetic(np.bitwise_or, operator.or_, keeps_bools=True),
    "BitXor": arithmetic(np.bitwise_xor, operator.xor, keeps_bools=True),
    "Invert": arithmetic(np.invert, operator.invert, keeps_bools=True),
    "USub": arithmetic(np.negative, operator.neg),
    "Not": lambda value: ~cast(value, BOOL),
    "Eq": comparison(operator.eq),
    "NotEq": comparison(operator.ne),
    "Lt": comparison(operator.lt),
    "LtE": comparison(operator.le),
    "Gt": comparison(operator.gt),
    "GtE": comparison(operator.ge),
    "In": lambda a, items: FUNCTIONS["any"]([OPERATORS["Eq"](a, item) for item in items]),
}
METHODS = {"bit_count": counting(int.bit_count), "bit_length": counting(int.bit_length)}
_minimum, _maximum = arithmetic(np.minimum, min), arithmetic(np.maximum, max)
FUNCTIONS = {
    **{name: functools.partial(lambda t, v: cast(v, t), t) for name, t in TYPES.items()},
    **{
        name: arithmetic(getattr(np, name), gives_floats=True)
        for name in ("floor", "ceil", "trunc", "rint", "fmod")
    },
    "bool": lambda value: cast(value, BOOL),
    "abs": arithmetic(np.abs, abs),
    "sign": arithmetic(np.sign),
    "fma": arithmetic(lambda a, b, c: a * b + c, gives_floats=True),
    "min": folding(_minimum),
    "max": folding(_maximum),
    "sum": folding(OPERATORS["Add"]),
    "any": lambda items: functools.reduce(operator.or_, (cast(v, BOOL) for v in items)),
    "all": lambda items: functools.reduce(operator.and_, (cast(v, BOOL) for v in items)),
    "dot": lambda a, b: FUNCTIONS["sum"](OPERATORS["Mult"](a, b)),
    "clamp": lambda value, low, high: _minimum(_maximum(value, low), high),
    "where": where,
    "vec": vec,
}
