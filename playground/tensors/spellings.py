"""Each element-wise function's text in the kernel language, under NumPy's name for it."""

from __future__ import annotations

from typing import Any

import numpy as np

from playground.compiler.ir.ops import PYTHON_SYMBOLS
from playground.compiler.ir.types import type_of_dtype

COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
# The language's names that differ from NumPy's.
NUMPY_NAMES = {
    "abs": "absolute",
    "pow": "power",
    **{name: f"arc{name[1:]}" for name in ("asin", "acos", "atan", "atan2")},
}
_SAME = (
    *("sign", "minimum", "maximum", "floor", "ceil", "trunc", "rint", "fmod", "copysign", "sqrt"),
    *("hypot", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sin", "cos", "tan"),
    *("sinh", "cosh", "tanh", "isnan", "isinf", "isfinite", "erf", "sigmoid", "rsqrt", "fma"),
)
_OPERATORS = {
    **{name: name for name in ("add", "subtract", "multiply", "divide", "floor_divide")},
    **{name: name for name in COMPARISONS},
    **{f"bitwise_{name}": name for name in ("and", "or", "xor")},
    **{f"logical_{name}": name for name in ("and", "or", "xor")},
    "remainder": "modulo",
    "left_shift": "shift_left",
    "right_shift": "shift_right",
}
# {all} stands for the operands, and {wide} for the same with f16 ones cast to f32.
_ANY = {
    **{name: f"{{0}} {PYTHON_SYMBOLS[op]} {{1}}" for name, op in _OPERATORS.items()},
    **{name: f"{name}({{all}})" for name in _SAME},
    **{theirs: f"{ours}({{all}})" for ours, theirs in NUMPY_NAMES.items()},
    **{f"arc{name[1:]}": f"{name}({{wide}})" for name in ("asinh", "acosh", "atanh")},
    **{name: f"{name}({{wide}})" for name in ("cbrt", "logaddexp")},
    **dict.fromkeys(("deg2rad", "radians"), "np.radians({wide})"),
    **dict.fromkeys(("rad2deg", "degrees"), "np.degrees({wide})"),
    **dict.fromkeys(("positive", "conjugate"), "{0}"),
    "negative": "-{0}",
    "invert": "~{0}",
    "logical_not": "not {0}",
    "square": "{0} * {0}",
    "reciprocal": "1 / {0}",
    "fabs": "abs({0})",
    "float_power": "pow({0}, {1})",
    "signbit": "copysign(1, {0}) < 0",
    "fmin": "{0} if isnan({1}) or {0} < {1} else {1}",
    "fmax": "{0} if isnan({1}) or {0} > {1} else {1}",
}
_WHOLE = {
    **dict.fromkeys(("floor", "ceil", "trunc"), "{0}"),
    **dict.fromkeys(("isnan", "isinf"), "False"),
    "isfinite": "True",
    "fmin": "minimum({0}, {1})",
    "fmax": "maximum({0}, {1})",
    "fmod": "integer_fmod({0}, {1})",
    "power": "{0} ** max({1}, 0)",  # a negative one has been refused
    "reciprocal": "{0} if {0} == 1 or {0} + 1 == 0 and {0} < 0 else 0",
}
_BOOL = {
    **dict.fromkeys(("add", "maximum", "fmax"), "{0} | {1}"),
    **dict.fromkeys(("multiply", "minimum", "fmin"), "{0} & {1}"),
    "absolute": "{0}",
}


def is_spelt(name: str) -> bool:
    return name in _ANY


def cast(dtype: np.dtype[Any], text: str = "{0}") -> str:
    return f"{type_of_dtype(dtype)}({text})"


def spelling(name: str, operands: np.dtype[Any], count: int, result: np.dtype[Any]) -> str:
    text = _ANY[name]
    if operands.kind != "f":
        text = (_BOOL.get(name) if operands.kind == "b" else None) or _WHOLE.get(name, text)
    return finished(text, operands, count, result)


def finished(text: str, operands: np.dtype[Any], count: int, result: np.dtype[Any]) -> str:
    fields = [f"{{{n}}}" for n in range(count)]
    wide = [f"f32({field})" for field in fields] if operands == np.float16 else fields
    text = text.replace("{all}", ", ".join(fields)).replace("{wide}", ", ".join(wide))
    # The language computes narrow types in 32 bits, where NumPy wraps or rounds each result.
    return cast(result, text) if result.itemsize < 4 and result.kind != "b" else text
