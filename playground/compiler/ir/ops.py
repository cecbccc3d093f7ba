"""The op table: each pure operation's type rule, NumPy meaning, cost and help.

An op's operands share one type, which its rule names. An op with no `formula` is a primitive,
which each back end must spell.
"""

from __future__ import annotations

import enum
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from playground.compiler.ir.types import Number, Type


class Rule(enum.Enum):
    ARITHMETIC = "numbers of 32 or 64 bits; the result has their type"
    FLOAT = "floats of 32 or 64 bits; the result has their type"
    INTEGER = "integers of 32 or 64 bits; the result has their type"
    BITWISE = "bools or integers of 32 or 64 bits; the result has their type"
    COMPARISON = "numbers of 32 or 64 bits; the result is a bool"
    FLOAT_TEST = "a float of 32 or 64 bits; the result is a bool"
    U64 = "u64 values; the result is a u64"

    def accepts(self, type: Type) -> bool:
        if type is Type.BOOL:
            return self is Rule.BITWISE
        if self is Rule.U64:
            return type is Type.U64
        if self in (Rule.FLOAT, Rule.FLOAT_TEST) and not type.is_float:
            return False
        if self in (Rule.INTEGER, Rule.BITWISE) and type.is_float:
            return False
        return type.bits >= 32

    def result(self, operand: Type) -> Type:
        return Type.BOOL if self in (Rule.COMPARISON, Rule.FLOAT_TEST) else operand


@dataclass(frozen=True)
class Op:
    name: str
    arity: int
    rule: Rule
    numpy: Callable[..., Any]
    cost: int  # roughly, in additions
    help: str
    symbol: str = ""  # if Python writes it between its operands
    # Computes the op from others: `lambda op, x: op("multiply", x, x)`. Front ends expand it, so
    # such an op never appears in the IR, and no analysis or back end needs to know it.
    formula: Callable[..., Any] | None = field(default=None, kw_only=True)

    def apply(self, *operands: Any) -> Any:
        """In a browser, NumPy judges whether a shift is too long by the count's low 32 bits."""
        if self.symbol in ("<<", ">>") and (count := np.asarray(operands[1])).itemsize == 8:
            operands = operands[0], np.minimum(_unsigned(count), 64).astype(count.dtype)
        return self.numpy(*operands)

    def evaluate(self, type: Type, *values: Number) -> Number:
        with np.errstate(all="ignore"):
            result = self.apply(*(type.dtype.type(value) for value in values))
        return self.rule.result(type).convert(np.asarray(result).item())


def _sigmoid(x: Any) -> Any:
    small = np.exp(-np.abs(x))
    return np.where(x < 0, small, 1) / (1 + small)


def _erf(x: Any) -> Any:
    return np.vectorize(math.erf, otypes=[np.asarray(x).dtype])(x)


def _power(base: Any, exponent: Any) -> Any:
    # The front end faults on a negative integer exponent; the op itself takes it as zero.
    is_integer = np.asarray(exponent).dtype.kind == "i"
    return np.power(base, np.maximum(exponent, 0) if is_integer else exponent)


def _truncate_divide(a: Any, b: Any) -> Any:
    return np.floor_divide(a - np.fmod(a, b), b)


def _from_end(index: Any, length: Any) -> Any:
    return np.where((index < 0) & (index + length >= 0), index + length, index)


def _unsigned(a: Any) -> Any:
    return np.asarray(a).astype(f"u{np.asarray(a).itemsize}")


def _bit_count(a: Any) -> Any:
    return np.bitwise_count(a).astype(np.asarray(a).dtype)


def _bit_length(a: Any) -> Any:
    smeared = _unsigned(np.abs(a))
    for distance in (1, 2, 4, 8, 16, 32):
        smeared = smeared | smeared >> distance
    return np.bitwise_count(smeared).astype(np.asarray(a).dtype)


# Threefry-2x32 with 20 rounds (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3").
THREEFRY_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
THREEFRY_PARITY = 0x1BD11BDA


def threefry(key_low: Any, key_high: Any, low: Any, high: Any) -> tuple[Any, Any]:
    """On 32-bit unsigned words of any kind that has Python's operators."""
    keys = key_low, key_high, key_low ^ key_high ^ THREEFRY_PARITY
    low, high = low + keys[0], high + keys[1]
    for group in range(1, 6):
        for distance in THREEFRY_ROTATIONS[1 - group % 2]:
            low = low + high
            high = (high << distance | high >> 32 - distance) ^ low
        low, high = low + keys[group % 3], high + keys[(group + 1) % 3] + group
    return low, high


def _random_bits(key: Any, counter: Any) -> Any:
    words = (np.asarray(part).astype(np.uint32) for n in (key, counter) for part in (n, n >> 32))
    low, high = threefry(*words)
    return high.astype(np.uint64) << 32 | low


_A, _F, _I, _B = Rule.ARITHMETIC, Rule.FLOAT, Rule.INTEGER, Rule.BITWISE
_C, _T = Rule.COMPARISON, Rule.FLOAT_TEST

# The ops that are written as operators or methods, or that only the compiler uses.
_OPERATORS = (
    Op("add", 2, _A, np.add, 1, "The sum.", "+"),
    Op("subtract", 2, _A, np.subtract, 1, "The difference.", "-"),
    Op("multiply", 2, _A, np.multiply, 1, "The product.", "*"),
    Op("divide", 2, _F, np.divide, 4, "The quotient.", "/"),
    Op(
        "floor_divide", 2, _A, np.floor_divide, 20, "Rounds down; an integer by zero gives 0.", "//"
    ),
    Op("modulo", 2, _A, np.mod, 20, "Has the sign of b; an integer by zero gives 0.", "%"),
    Op("quotient", 2, _I, np.floor_divide, 10, "a // b, where a >= 0 and b > 0 are proven."),
    Op("remainder", 2, _I, np.mod, 10, "a % b, where a >= 0 and b > 0 are proven."),
    Op("truncate_divide", 2, _I, _truncate_divide, 12, "Rounds towards zero; by zero gives 0."),
    Op("truncate_modulo", 2, _I, np.fmod, 12, "Has the sign of a; by zero gives 0."),
    Op("from_end", 2, _I, _from_end, 3, "An index: a + b if -b <= a < 0, else a."),
    Op("pow", 2, _A, _power, 40, "a to the power b."),
    Op("negative", 1, _A, np.negative, 1, "The other sign."),
    Op("and", 2, _B, np.bitwise_and, 1, "The bits in both.", "&"),
    Op("or", 2, _B, np.bitwise_or, 1, "The bits in either.", "|"),
    Op("xor", 2, _B, np.bitwise_xor, 1, "The bits in just one.", "^"),
    Op("invert", 1, _B, np.invert, 1, "Flips every bit; `not a` for a bool."),
    Op("shift_left", 2, _I, np.left_shift, 1, "Bits shifted out are lost.", "<<"),
    Op("shift_right", 2, _I, np.right_shift, 1, "Keeps the sign.", ">>"),
    Op("bit_count", 1, _I, _bit_count, 1, "The number of ones in the magnitude."),
    Op("bit_length", 1, _I, _bit_length, 1, "The number of bits that the magnitude needs."),
    Op("random_bits", 2, Rule.U64, _random_bits, 80, "Threefry-2x32-20 of a key and a counter."),
    Op("equal", 2, _C, np.equal, 1, "False for NaN.", "=="),
    Op("not_equal", 2, _C, np.not_equal, 1, "True for NaN.", "!="),
    Op("less", 2, _C, np.less, 1, "False for NaN.", "<"),
    Op("less_equal", 2, _C, np.less_equal, 1, "False for NaN.", "<="),
    Op("greater", 2, _C, np.greater, 1, "False for NaN.", ">"),
    Op("greater_equal", 2, _C, np.greater_equal, 1, "False for NaN.", ">="),
)
# The ops that are functions of the language, under these names.
_FUNCTIONS = (
    Op("abs", 1, _A, np.abs, 1, "The magnitude."),
    Op("sign", 1, _A, np.sign, 2, "-1, 0 or 1; NaN for NaN."),
    Op("minimum", 2, _A, np.minimum, 1, "The smaller value; NaN if either is NaN."),
    Op("maximum", 2, _A, np.maximum, 1, "The larger value; NaN if either is NaN."),
    Op("floor", 1, _F, np.floor, 1, "The whole float at or below."),
    Op("ceil", 1, _F, np.ceil, 1, "The whole float at or above."),
    Op("trunc", 1, _F, np.trunc, 1, "The whole float towards zero."),
    Op("rint", 1, _F, np.rint, 1, "The nearest whole float; halves go to the even one."),
    Op("fmod", 2, _F, np.fmod, 40, "The remainder of a / b, with the sign of a."),
    Op("copysign", 2, _F, np.copysign, 1, "The magnitude of a with the sign of b."),
    Op("fma", 3, _F, lambda a, b, c: a * b + c, 1, "a * b + c, rounded once or twice."),
    Op("sqrt", 1, _F, np.sqrt, 4, "The square root."),
    Op("rsqrt", 1, _F, lambda x: 1 / np.sqrt(x), 4, "1 / sqrt(x)."),
    Op("hypot", 2, _F, np.hypot, 12, "sqrt(a * a + b * b), without overflow on the way."),
    Op("exp", 1, _F, np.exp, 12, "e to the power x."),
    Op("exp2", 1, _F, np.exp2, 12, "2 to the power x."),
    Op("expm1", 1, _F, np.expm1, 20, "exp(x) - 1, accurate near 0."),
    Op("log", 1, _F, np.log, 16, "The natural logarithm."),
    Op("log2", 1, _F, np.log2, 16, "The logarithm to base 2."),
    Op("log10", 1, _F, np.log10, 16, "The logarithm to base 10."),
    Op("log1p", 1, _F, np.log1p, 20, "log(1 + x), accurate near 0."),
    Op("sin", 1, _F, np.sin, 20, "The sine of an angle in radians."),
    Op("cos", 1, _F, np.cos, 20, "The cosine of an angle in radians."),
    Op("tan", 1, _F, np.tan, 40, "The tangent of an angle in radians."),
    Op("asin", 1, _F, np.arcsin, 40, "The angle with this sine."),
    Op("acos", 1, _F, np.arccos, 40, "The angle with this cosine."),
    Op("atan", 1, _F, np.arctan, 40, "The angle with this tangent."),
    Op("atan2", 2, _F, np.arctan2, 40, "The angle of the point with x = b and y = a."),
    Op("sinh", 1, _F, np.sinh, 30, "The hyperbolic sine."),
    Op("cosh", 1, _F, np.cosh, 30, "The hyperbolic cosine."),
    Op("tanh", 1, _F, np.tanh, 24, "The hyperbolic tangent."),
    Op("erf", 1, _F, _erf, 30, "The error function."),
    Op("sigmoid", 1, _F, _sigmoid, 18, "1 / (1 + exp(-x))."),
    Op("isnan", 1, _T, np.isnan, 1, "Whether x is NaN."),
    Op("isinf", 1, _T, np.isinf, 1, "Whether x is infinite."),
    Op("isfinite", 1, _T, np.isfinite, 1, "Whether x is neither NaN nor infinite."),
)
OPS: dict[str, Op] = {op.name: op for op in (*_OPERATORS, *_FUNCTIONS)}
PYTHON_SYMBOLS = {op.name: op.symbol for op in _OPERATORS if op.symbol}
MATHS = (*(op.name for op in _FUNCTIONS), "pow")
# The op that each of NumPy's ufuncs means. Where two share one, it is the first.
UFUNCS = {op.numpy: op.name for op in reversed(OPS.values()) if isinstance(op.numpy, np.ufunc)}

# The integer ops whose exact result may lie outside their type.
OVERFLOWING = frozenset(
    ("add", "subtract", "multiply", "floor_divide", "pow", "negative", "abs", "shift_left")
)
# C's divisions, and the op for each where no operand is negative. No back end sees them.
TRUNCATING = {"truncate_divide": "floor_divide", "truncate_modulo": "modulo"}
# The low bits of their results depend only on the low bits of their operands.
MODULAR = frozenset(("add", "subtract", "multiply", "negative", "and", "or", "xor", "invert"))

# Each atomic update, and the op that makes the new element of the old one and the operand.
ATOMICS: dict[str, str | None] = {
    "add": "add",
    "sub": "subtract",
    "min": "minimum",
    "max": "maximum",
    "and": "and",
    "or": "or",
    "xor": "xor",
    "exch": None,  # the operand itself
    "cas": None,  # the second operand, if the old element has the bits of the first
}

SUBGROUP_SIZE = 32
# Each collective that folds the lanes' values, and the op that it folds with.
FOLDS = {
    "sum": "add",
    "min": "minimum",
    "max": "maximum",
    "prefix_sum": "add",
    "exclusive_sum": "add",
}


def identity(op: str, type: Type) -> Number:
    """The identity element of a fold's op."""
    lowest, highest = (-math.inf, math.inf) if type.is_float else (type.lowest, type.highest)
    return type.convert({"add": 0, "minimum": highest, "maximum": lowest}[op])
