"""Each op of the table, on vectors. None can trap: lanes that are masked off hold anything."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial

from llvmlite import ir as llvm

from playground.compiler.ir.ops import threefry
from playground.compiler.ir.types import Type
from playground.devices.cpu.intrinsics import halves, maths
from playground.devices.cpu.intrinsics.vectors import Vector, call, mangled


def cast(value: Vector, type: Type) -> Vector:
    if type is Type.F16:
        return halves.rounded(value)
    if not (value.type.is_float and type.is_integer):
        return value.to(type)
    high = value >= float(type.highest + 1)
    inside = (value > float(type.lowest)) & ~high
    whole = inside.select(value, 0.0).to(type)
    return high.select(type.highest, (value <= float(type.lowest)).select(type.lowest, whole))


def bitcast(value: Vector, type: Type) -> Vector:
    if type is Type.F16:
        return halves.from_bits(value.to(Type.U16))
    return halves.to_bits(value).to(type) if value.type is Type.F16 else value.bitcast(type)


def _bit_length(a: Vector) -> Vector:
    size = abs(a)
    name = f"llvm.ctlz.{mangled(a.type, a.width)}"
    return a.type.bits - a.like(call(a.builder, name, a.raw.type, [size.raw, llvm.IntType(1)(0)]))


def _random_bits(key: Vector, counter: Vector) -> Vector:
    low, high = threefry(*(part.to(Type.U32) for n in (key, counter) for part in (n, n >> 32)))
    bits: Vector = high.to(Type.U64) << 32 | low.to(Type.U64)
    return bits


def _truncated_quotient(a: Vector, b: Vector) -> Vector:
    """For a divisor that is neither 0 nor, if signed, -1."""
    if a.width and a.type.bits == 32 and not isinstance(b.raw, llvm.Constant):
        # Processors have no vector integer division, and float64 is exact for 32 bits.
        return (a.to(Type.F64) / b.to(Type.F64)).to(a.type)
    divide = a.builder.sdiv if a.type.is_signed else a.builder.udiv
    return a.like(divide(a.raw, b.raw))


def _positive_constant(value: Vector) -> int | None:
    if not isinstance(value.raw, llvm.Constant):
        return None
    number = int((value.raw.constant[0] if value.width else value.raw).constant)
    return number if number > 0 else None


def _quotient(a: Vector, b: Vector) -> Vector:
    return _truncated_quotient(a, b if _positive_constant(b) else (b > 0).select(b, 1))


def _integer_divmod(a: Vector, b: Vector) -> tuple[Vector, Vector]:
    if (known := _positive_constant(b)) and known.bit_count() == 1:
        return a >> (known.bit_length() - 1), a & (known - 1)
    zero = b.equals(0)
    awkward = zero | b.equals(-1) if a.type.is_signed else zero
    divisor = b if _positive_constant(b) else awkward.select(1, b)
    quotient = _truncated_quotient(a, divisor)
    rest = a - quotient * divisor
    if a.type.is_signed:
        rounded_up = rest.differs(0) & ((rest ^ b) < 0)
        quotient = b.equals(-1).select(-a, rounded_up.select(quotient - 1, quotient))
        rest = rounded_up.select(rest + b, rest)
    return zero.select(0, quotient), rest


def _float_divmod(a: Vector, b: Vector) -> tuple[Vector, Vector]:
    rest = maths.function("fmod", a, b)
    # This quotient is whole but for rounding, as the exact remainder is taken out first.
    quotient = (a - rest) / b
    wraps = rest.differs(0.0) & ((b < 0.0) ^ (rest < 0.0))
    quotient = wraps.select(quotient - 1.0, quotient)
    floor = quotient.intrinsic("floor")
    whole = (quotient - floor > 0.5).select(floor + 1.0, floor)
    whole = quotient.equals(0.0).select(whole.intrinsic("copysign", a / b), whole)
    rest = wraps.select(rest + b, rest).intrinsic("copysign", b)
    return b.equals(0.0).select(a / b, whole), rest


def _divmod(part: int, a: Vector, b: Vector) -> Vector:
    return (_float_divmod if a.type.is_float else _integer_divmod)(a, b)[part]


def _power(base: Vector, exponent: Vector) -> Vector:
    if base.type.is_float:
        return maths.function("pow", base, exponent)
    builder = base.builder
    starts = base.lift(1), base, (exponent > 0).select(exponent, 0)
    before, loop, done = builder.block, builder.append_basic_block(), builder.append_basic_block()
    builder.branch(loop)
    builder.position_at_end(loop)
    result, square, bits = carried = [base.like(builder.phi(base.raw.type)) for _ in starts]
    nexts = (bits & 1).equals(1).select(result * square, result), square * square, bits >> 1
    for value, start, following in zip(carried, starts, nexts, strict=True):
        value.raw.add_incoming(start.raw, before)
        value.raw.add_incoming(following.raw, loop)
    builder.cbranch((nexts[2] > 0).any().raw, loop, done)
    builder.position_at_end(done)
    return nexts[0]


def _shift(shift: Callable[[Vector, Vector], Vector], a: Vector, count: Vector) -> Vector:
    bits = a.type.bits
    keeps_sign = shift is operator.rshift and a.type.is_signed
    inside = (count >= 0) & (count < bits)
    return inside.select(shift(a, count & (bits - 1)), a >> (bits - 1) if keeps_sign else 0)


def _extreme(beats: Callable[[Vector, Vector], Vector], a: Vector, b: Vector) -> Vector:
    best = beats(a, b).select(a, b)
    return a.differs(a).select(a, best) if a.type.is_float else best


def _sign(x: Vector) -> Vector:
    return (x > 0).select(1, (x < 0).select(-1, x.equals(0).select(0, x)))


def _intrinsic(name: str) -> Callable[..., Vector]:
    return lambda first, *others: first.intrinsic(name, *others)


_LIBRARY = (
    *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sin", "cos", "tan", "asin"),
    *("acos", "atan", "atan2", "sinh", "cosh", "tanh", "erf", "hypot", "fmod"),
)

OPERATIONS: dict[str, Callable[..., Vector]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "floor_divide": partial(_divmod, 0),
    "modulo": partial(_divmod, 1),
    "quotient": _quotient,
    "remainder": lambda a, b: a - _quotient(a, b) * b,
    "from_end": lambda a, b: ((a < 0) & (a + b >= 0)).select(a + b, a),
    "pow": _power,
    "negative": operator.neg,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "invert": operator.invert,
    "shift_left": partial(_shift, operator.lshift),
    "shift_right": partial(_shift, operator.rshift),
    "bit_count": lambda a: abs(a).intrinsic("ctpop"),
    "bit_length": _bit_length,
    "random_bits": _random_bits,
    "equal": Vector.equals,
    "not_equal": Vector.differs,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "abs": abs,
    "sign": _sign,
    "minimum": partial(_extreme, operator.lt),
    "maximum": partial(_extreme, operator.gt),
    **{name: _intrinsic(name) for name in ("floor", "ceil", "trunc", "rint", "sqrt", "copysign")},
    "fma": Vector.times_plus,
    "rsqrt": lambda x: 1.0 / x.intrinsic("sqrt"),
    "sigmoid": maths.sigmoid,
    **{name: partial(maths.function, name) for name in _LIBRARY},
    "isnan": lambda x: x.differs(x),
    "isinf": lambda x: abs(x).equals(math.inf),
    "isfinite": lambda x: abs(x) < math.inf,
}
