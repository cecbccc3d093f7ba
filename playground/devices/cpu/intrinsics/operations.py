"""Each op of the table, on vectors. None can trap: lanes that are masked off hold anything."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial

from llvmlite import ir as llvm

from playground.compiler.ir import Type
from playground.compiler.ir.ops import threefry
from playground.devices.cpu.intrinsics import maths
from playground.devices.cpu.intrinsics.vectors import Vector, call, mangled

# f16 is converted with integer instructions, which every processor has. These are f32 bits.
_SIGN = 0x80000000
_INFINITY = 0x7F800000
_SMALLEST_NORMAL = 0x38800000  # of f16
_TOO_LARGE = 0x47800000  # 65536
_REBIAS = 0x38000000  # between the two types' exponents
_HALF_STEP = 2.0**-24  # between subnormal f16 values


def _sticky_f32(value: Vector) -> Vector:
    """Rounds to odd: the last bit is set if any dropped bit was, which avoids double rounding."""
    bits, dropped = value.bitcast(Type.U64), (1 << 29) - 1
    sticky = (bits & dropped).differs(0).to(Type.U64) << 29
    return ((bits | dropped) ^ dropped | sticky).bitcast(Type.F64).to(Type.F32)


def _round_to_half(value: Vector) -> Vector:
    single = _sticky_f32(value) if value.type is Type.F64 else value.to(Type.F32)
    bits = single.bitcast(Type.U32)
    size = bits & _SIGN - 1
    normal = (size + 0xFFF + (size >> 13 & 1)) >> 13 << 13
    subnormal = ((abs(single) * (1 / _HALF_STEP)).intrinsic("rint") * _HALF_STEP).bitcast(Type.U32)
    finite = (size < _SMALLEST_NORMAL).select(subnormal, normal)
    result = (size > _INFINITY).select(0x7FC00000, (finite >= _TOO_LARGE).select(_INFINITY, finite))
    return (result | bits & _SIGN).bitcast(Type.F16)


def _round_to_brain(value: Vector) -> Vector:
    """A bfloat16 is the upper half of a float32."""
    bits = value.to(Type.F32).bitcast(Type.U32)
    rounded = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16 << 16
    return (bits & _SIGN - 1 > _INFINITY).select(0x7FC00000, rounded).bitcast(Type.BF16)


def half_to_bits(value: Vector) -> Vector:
    bits = value.bitcast(Type.U32)
    if value.type is Type.BF16:
        return (bits >> 16).to(Type.U16)
    size = bits & _SIGN - 1
    is_small = size < _SMALLEST_NORMAL
    subnormal = (
        (is_small.select(size, 0).bitcast(Type.F32) * (1 / _HALF_STEP)).to(Type.I32).to(Type.U32)
    )
    normal = (size >= _INFINITY).select(size >> 13 & 0x7FFF, (size - _REBIAS) >> 13)
    return (is_small.select(subnormal, normal) | bits >> 16 & 0x8000).to(Type.U16)


def half_from_bits(stored: Vector, type: Type) -> Vector:
    bits = stored.to(Type.U32)
    if type is Type.BF16:
        return (bits << 16).bitcast(type)
    size = bits & 0x7FFF
    subnormal = (size.to(Type.I32).to(Type.F32) * _HALF_STEP).bitcast(Type.U32)
    normal = (size >= 0x7C00).select(size << 13 | _INFINITY, (size << 13) + _REBIAS)
    return ((size < 0x400).select(subnormal, normal) | (bits & 0x8000) << 16).bitcast(Type.F16)


def cast(value: Vector, type: Type) -> Vector:
    if type.is_half:
        return _round_to_half(value) if type is Type.F16 else _round_to_brain(value)
    if not (value.type.is_float and type.is_integer):
        return value.to(type)
    high = value >= float(type.highest + 1)
    inside = (value > float(type.lowest)) & ~high
    whole = inside.select(value, 0.0).to(type)
    return high.select(type.highest, (value <= float(type.lowest)).select(type.lowest, whole))


def bitcast(value: Vector, type: Type) -> Vector:
    if type.is_half:
        return half_from_bits(
            bitcast(value, Type.U16) if value.type.is_half else value.to(Type.U16), type
        )
    return half_to_bits(value).to(type) if value.type.is_half else value.bitcast(type)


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
    would_trap = zero | b.equals(-1) if a.type.is_signed else zero
    divisor = b if _positive_constant(b) else would_trap.select(1, b)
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

# The ops that generated code writes as operators.
OPERATORS: dict[str, Callable[..., Vector]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "floor_divide": operator.floordiv,
    "modulo": operator.mod,
    "negative": operator.neg,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "invert": operator.invert,
    "shift_left": operator.lshift,
    "shift_right": operator.rshift,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
}
# Most of those mean what `Vector`'s own operators do.
OPERATIONS: dict[str, Callable[..., Vector]] = {
    **OPERATORS,
    "floor_divide": partial(_divmod, 0),
    "modulo": partial(_divmod, 1),
    "quotient": _quotient,
    "remainder": lambda a, b: a - _quotient(a, b) * b,
    "from_end": lambda a, b: ((a < 0) & (a + b >= 0)).select(a + b, a),
    "pow": _power,
    "shift_left": partial(_shift, operator.lshift),
    "shift_right": partial(_shift, operator.rshift),
    "bit_count": lambda a: abs(a).intrinsic("ctpop"),
    "bit_length": _bit_length,
    "random_bits": _random_bits,
    "equal": Vector.equals,
    "not_equal": Vector.differs,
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
