"""How each element-wise function is written in the kernel language, under NumPy's name for it."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from playground.compiler.frontend.trees import Term, apply
from playground.compiler.ir.ops import MATHS, UFUNCS
from playground.compiler.ir.types import dtype_kind, type_of_dtype
from playground.tensors.graph import Apply

COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
# NumPy's name for each op that is one of its ufuncs.
NUMPY_NAMES = {op: ufunc.__name__ for ufunc, op in UFUNCS.items()} | {"pow": "power"}
# The name of an op, or of a function of the language or of `formulas`; else what builds the tree.
Spelling = str | Callable[..., Term]

# These take several steps, which a float of 16 bits would round one by one.
_IN_FLOAT32 = {
    **{f"arc{name[1:]}": name for name in ("asinh", "acosh", "atanh")},
    **{name: name for name in ("cbrt", "logaddexp")},
    **dict.fromkeys(("deg2rad", "radians"), "np.radians"),
    **dict.fromkeys(("rad2deg", "degrees"), "np.degrees"),
}
_ANY: dict[str, Spelling] = {
    **{NUMPY_NAMES.get(op, op): op for op in (*NUMPY_NAMES, *MATHS)},
    **{f"logical_{name}": name for name in ("and", "or", "xor", "not")},
    **{name: name for name in ("fmin", "fmax")},
    **_IN_FLOAT32,
    **dict.fromkeys(("positive", "conjugate"), lambda x: x),
    "fabs": "abs",
    "float_power": "pow",
    "square": lambda x: apply("multiply", x, x),
    "reciprocal": lambda x: apply("divide", 1, x),
    "signbit": lambda x: apply("less", apply("copysign", 1, x), 0),
}
_INTEGER: dict[str, Spelling] = {
    **dict.fromkeys(("floor", "ceil", "trunc"), lambda x: x),
    **dict.fromkeys(("isnan", "isinf"), lambda _: False),
    "isfinite": lambda _: True,
    "fmin": "minimum",
    "fmax": "maximum",
    "fmod": "integer_fmod",
    "reciprocal": "integer_reciprocal",
    "power": lambda a, b: apply("pow", a, apply("max", b, 0)),  # a negative b has been refused
}
_BOOL: dict[str, Spelling] = {
    **_INTEGER,
    **dict.fromkeys(("add", "maximum", "fmax"), "or"),
    **dict.fromkeys(("multiply", "minimum", "fmin"), "and"),
    "absolute": lambda x: x,
}

WHERE = Apply("where", partial(apply, "where"))


def is_spelt(name: str) -> bool:
    return name in _ANY


def cast(dtype: np.dtype[Any], value: Term) -> Term:
    return apply(str(type_of_dtype(dtype)), value)


@cache
def conversion(dtype: np.dtype[Any]) -> Apply:
    return Apply("astype", partial(cast, dtype))


@cache
def known_comparison(name: str) -> Apply:
    """Its one operand is its result."""
    return Apply(name, lambda result: result)


@cache
def shared_power(dtype: np.dtype[Any]) -> Apply:
    """A float to a power that is the same for all elements."""
    return _recipe("power", "power", dtype, widened=dtype.itemsize == 2)


@cache
def ufunc(name: str, types: tuple[np.dtype[Any], ...], result: np.dtype[Any]) -> Apply:
    """For operands that have been cast to `types`."""
    kinds = "".join(map(dtype_kind, types))
    if kinds == "iu":
        return Apply(name, lambda a, b: apply(name, apply("compare_mixed", a, b), 0))
    if kinds == "ui":
        return Apply(name, lambda a, b: apply(name, 0, apply("compare_mixed", b, a)))
    spelling = {"f": _ANY, "b": _BOOL}.get(kinds[0], _INTEGER).get(name, _ANY[name])
    return _recipe(name, spelling, result, widened=name in _IN_FLOAT32 and result.itemsize == 2)


def _recipe(name: str, spelling: Spelling, result: np.dtype[Any], *, widened: bool) -> Apply:
    build = partial(apply, spelling) if isinstance(spelling, str) else spelling

    def write(*operands: Term) -> Term:
        value = build(*(apply("f32", each) if widened else each for each in operands))
        # The language computes narrow types in 32 bits, where NumPy wraps or rounds each result.
        return cast(result, value) if result.itemsize < 4 and result.kind != "b" else value

    return Apply(name, write)
