"""Float functions on vectors.

The common float32 ones are computed in the lanes, within 4 ULP. The others, and all float64 ones,
call the C library once for each lane.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial

import numpy as np

from playground.compiler.ir import Type
from playground.devices.cpu.intrinsics.vectors import INT32, Vector, branch, call, out_of_line
from playground.devices.polynomials import coefficients

# The leading bits of these constants, few enough that a product with a small integer is exact.
_LN2_HEAD = math.floor(math.log(2) * 2**12) / 2**12
_HALF_PI_HEAD = math.floor(math.pi / 2 * 2**32) / 2**32
# cos(math.pi / 2) equals the rounding error of math.pi / 2.
_HALF_PI_TAIL = (math.pi / 2 - _HALF_PI_HEAD) + math.cos(math.pi / 2)
_LARGEST_ANGLE_IN_F32, _LARGEST_ANGLE_IN_F64 = 2.0**12, 2.0**20
_ROUNDER = 1.5 * 2**23  # adding it rounds to a whole number, and leaves that in the low bits


def _polynomial(name: str, x: Vector) -> Vector:
    *lower, highest = coefficients(name)
    total = x.lift(highest)
    for coefficient in reversed(lower):
        total = total.times_plus(x, coefficient)
    return total


def library_call(name: str, *operands: Vector) -> Vector:
    def each_lane(*vectors: Vector) -> Vector:
        result = vectors[0].to(Type.F64)
        builder, wide = result.builder, [vector.to(Type.F64) for vector in vectors]
        for lane in map(INT32, range(max(1, result.width))):
            arguments = [vector.lane(lane).raw for vector in wide]
            raw = call(builder, name, arguments[0].type, arguments)
            raw = builder.insert_element(result.raw, raw, lane) if result.width else raw
            result = result.like(raw)
        return result.to(vectors[0].type)

    return out_of_line(f"each_lane.{name}", operands, operands[0].type, each_lane)


def _exp_parts(x: Vector) -> tuple[Vector, Vector]:
    """A factor near one, and a word whose low bits hold the power of two."""
    shifted = x.times_plus(1 / math.log(2), _ROUNDER)
    whole = shifted - _ROUNDER
    r = whole.times_plus(_LN2_HEAD - math.log(2), whole.times_plus(-_LN2_HEAD, x))
    return _polynomial("exp", r).times_plus(r, 1.0).times_plus(r, 1.0), shifted.bitcast(Type.I32)


def _exp_full_range(x: Vector) -> Vector:
    # Both tests are false for NaN, which so passes through.
    x = (x > 89.0).select(89.0, x)
    near_one, bits = _exp_parts((x < -104.0).select(-104.0, x))
    # The power of two comes as two factors, as it may itself overflow or be subnormal.
    biased = bits - (int(np.float32(_ROUNDER).view(np.int32)) - 2 * 127)
    half = biased >> 1
    return near_one * (half << 23).bitcast(Type.F32) * ((biased - half) << 23).bitcast(Type.F32)


def exp(x: Vector) -> Vector:
    """Both paths give the same bits, so a lane's result does not depend on its neighbours."""

    def ordinary() -> Vector:
        near_one, bits = _exp_parts(x)
        return (near_one.bitcast(Type.I32) + (bits << 23)).bitcast(Type.F32)

    return branch((abs(x) < 86.0).all(), ordinary, lambda: _exp_full_range(x))


def _log_of_normal(x: Vector, extra_power: Vector | int) -> Vector:
    # x is 2**power * (1 + f), with 1 + f between the square roots of 1/2 and 2.
    bits = x.bitcast(Type.I32)
    power = (bits - int(np.float32(0.5**0.5).view(np.int32))) >> 23
    f = (bits - (power << 23)).bitcast(Type.F32) - 1.0
    count = (power + extra_power).to(Type.F32)
    # log(1 + f) is 2 * atanh(s), and 2 * s is f - s * f.
    s = f / (f + 2.0)
    z = s * s
    near_zero = s.times_plus(_polynomial("log", z).times_plus(z, -f), f)
    return count.times_plus(_LN2_HEAD, count.times_plus(math.log(2) - _LN2_HEAD, near_zero))


def _log_full_range(x: Vector) -> Vector:
    subnormal = x < 2.0**-126
    result = _log_of_normal(subnormal.select(x * 2.0**24, x), subnormal.to(Type.I32) * -24)
    special = x.equals(0.0).select(-math.inf, (x < 0.0).select(math.nan, x))
    return ((x > 0.0) & (x < math.inf)).select(result, special)


def log(x: Vector) -> Vector:
    # The exponents of positive normal numbers run from 1 to 254.
    normal = x.bitcast(Type.U32) - (1 << 23) < 254 << 23
    general = partial(out_of_line, "log", [x], Type.F32, _log_full_range)
    return branch(normal.all(), lambda: _log_of_normal(x, 0), general)


def _half_pi_in_parts() -> list[float]:
    """Three of 12 bits, whose products with a count of quarter turns are exact, and the rest."""
    parts, rest = [], Fraction(_HALF_PI_HEAD) + Fraction(_HALF_PI_TAIL)
    for _ in range(3):
        unit = Fraction(2) ** (math.frexp(rest)[1] - 12)
        part, rest = divmod(rest, unit)
        parts.append(float(part * unit))
    return [*parts, float(rest)]


def _sine_in_quadrant(r: Vector, quadrant: Vector) -> Vector:
    """The sine of r, an eighth of a turn at most, plus that many quarter turns."""
    z = r * r
    sine = r * _polynomial("sin", z).times_plus(z, 1.0)
    cosine = _polynomial("cos", z).times_plus(z, 1.0)
    unsigned = (quadrant & 1).equals(0).select(sine, cosine)
    return (unsigned.bitcast(Type.I32) ^ ((quadrant & 2) << 30)).bitcast(Type.F32)


def _replaced_where(rare: Vector, slow: Callable[[], Vector], result: Vector) -> Vector:
    """`result`, with `slow()` in the lanes of the mask. That runs only if there are any."""
    return branch(~rare.any(), lambda: result, lambda: rare.select(slow(), result))


def _sine_of_large(name: str, quarter_turns_ahead: int, x: Vector) -> Vector:
    rounder = 1.5 * 2**52
    wide = x.to(Type.F64)
    shifted = wide.times_plus(2 / math.pi, rounder)
    turns = shifted - rounder
    r = turns.times_plus(-_HALF_PI_TAIL, turns.times_plus(-_HALF_PI_HEAD, wide)).to(Type.F32)
    result = _sine_in_quadrant(r, shifted.bitcast(Type.I64).to(Type.I32) + quarter_turns_ahead)
    return _replaced_where(abs(x) > _LARGEST_ANGLE_IN_F64, lambda: library_call(name, x), result)


def _sine(name: str, quarter_turns_ahead: int, x: Vector) -> Vector:
    """Each lane's own magnitude picks its range reduction, so its neighbours do not affect it."""
    shifted = x.times_plus(2 / math.pi, _ROUNDER)
    turns, r = shifted - _ROUNDER, x
    for part in _half_pi_in_parts():
        r = turns.times_plus(-part, r)
    result = _sine_in_quadrant(r, shifted.bitcast(Type.I32) + quarter_turns_ahead)
    large = abs(x) > _LARGEST_ANGLE_IN_F32
    general = partial(_sine_of_large, name, quarter_turns_ahead)
    return _replaced_where(large, lambda: out_of_line(name, [x], Type.F32, general), result)


def tanh(x: Vector) -> Vector:
    """g / (g + 2), where g is exp(2x) - 1, worked out so that it keeps its digits near zero."""
    size = abs(x)
    size = (size > 10.0).select(10.0, size)
    rounder = _ROUNDER + 127  # the exponent's bias
    shifted = size.times_plus(2 / math.log(2), rounder)
    whole = shifted - rounder
    r = whole.times_plus(-math.log(2), size + size)
    power = (shifted.bitcast(Type.I32) << 23).bitcast(Type.F32)
    grown = _polynomial("exp", r).times_plus(r * r, r).times_plus(power, power - 1.0)
    return (grown / (grown + 2.0)).intrinsic("copysign", x)


def erf(x: Vector) -> Vector:
    size = abs(x)
    small = _polynomial("erf", x * x).times_plus(size, size)
    large = 1.0 - exp(_polynomial("erfc", (size > 4.0).select(4.0, size) - 1.0))
    return (size < 1.0).select(small, large).intrinsic("copysign", x)


def sigmoid(x: Vector) -> Vector:
    small = function("exp", -abs(x))
    return (x < 0.0).select(small, 1.0) / (small + 1.0)


_IN_LANES: dict[str, Callable[[Vector], Vector]] = {
    "exp": exp,
    "log": log,
    "sin": partial(_sine, "sin", 0),
    "cos": partial(_sine, "cos", 1),
    "tanh": tanh,
    "erf": erf,
}


def function(name: str, *operands: Vector) -> Vector:
    """The function that the C library knows by this name."""
    if name in _IN_LANES and operands[0].type is Type.F32:
        return _IN_LANES[name](operands[0])
    return library_call(name, *operands)
