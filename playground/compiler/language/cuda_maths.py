"""The functions of `math` that Numba-CUDA has and our language lacks, under their own names.

Some compute in double-doubles: pairs of a float64 and its rounding error, which together have about
106 bits (Dekker, 1971).
"""

from __future__ import annotations

import math
from itertools import accumulate
from typing import Any

from playground.compiler.language import formulas, own

_HIGH_HALF = -(1 << 27)  # keeps 26 bits of a significand, so that products of halves are exact

# The Taylor series of 1 / gamma(1 + r), highest power first. It is within 1e-34 for |r| <= 1/2.
RECIPROCAL_GAMMA = (
    (-1.7323564459105165e-24, 0.0),
    (2.736030048608e-23, 0.0),
    (-2.0542335517666728e-22, 0.0),
    (1.337351730493693e-22, 0.0),
    (1.7144063219273374e-20, 0.0),
    (-2.29874568443537e-19, 0.0),
    (1.4123806553180319e-18, 0.0),
    (1.1866922547516004e-18, 0.0),
    (-1.1812593016974588e-16, 0.0),
    (1.2267786282382608e-15, 0.0),
    (-5.348122539423018e-15, 0.0),
    (-2.0583260535665066e-14, 0.0),
    (5.100370287454476e-13, 2.253001461085878e-29),
    (-3.696805618642206e-12, 2.7050034921703885e-28),
    (7.782263439905071e-12, 4.397255556595848e-28),
    (1.0434267116911005e-10, -2.9298419956825035e-27),
    (-1.18127457048702e-09, -1.0052356155716208e-25),
    (5.002007644469223e-09, -1.538123614056751e-26),
    (6.116095104481416e-09, -2.693458298171306e-25),
    (-2.056338416977607e-07, -3.0061601618645134e-24),
    (1.133027231981696e-06, -4.622235212104869e-23),
    (-1.2504934821426706e-06, -2.66214092271898e-23),
    (-2.013485478078824e-05, 3.0488773972037385e-23),
    (0.0001280502823881162, -9.359124499198967e-21),
    (-0.00021524167411495098, 2.3758686180729364e-21),
    (-0.0011651675918590652, 5.659947853880981e-20),
    (0.0072189432466631, -3.6006537063394283e-19),
    (-0.009621971527876973, -5.300031368830263e-19),
    (-0.04219773455554433, -3.3579992682480134e-18),
    (0.16653861138229148, 1.0189144546842026e-17),
    (-0.04200263503409524, 1.4920306285650505e-18),
    (-0.6558780715202539, 2.137185197068536e-17),
    (0.5772156649015329, -4.942915152430645e-18),
    (1.0, 0.0),
)
# A Chebyshev fit, highest power first, of erfc(z) * exp(z * z) * (z + 1/2) as a polynomial in
# (z - 4) / (z + 4). It is within 4e-18 for 1/2 <= z <= 28.
SCALED_ERFC = (
    *(-5.2383593373341855e-09, -6.112024151576194e-09, 5.284012567910479e-08),
    *(3.3512264168644856e-08, -4.11279781603036e-07, 1.4977895342783538e-07),
    *(2.8543214022024073e-06, -5.61236612367505e-06, -1.2199491904567277e-05),
    *(7.531124756132392e-05, -9.962835672520358e-05, -0.0003788867243381404),
    *(0.0025159849878069068, -0.00809886701913296, 0.018583757769094465),
    *(-0.033165182906803564, 0.046866417499143755, -0.05051953301812687),
    *(0.0340485271273474, 0.007689826051309513, -0.06981055842028126),
    0.6164975593127763,
)
_TYPED_GAMMA = tuple(tuple(map(own.f64, pair)) for pair in RECIPROCAL_GAMMA)
_SQUARES_OF_TEN = tuple(accumulate(range(8), lambda x, _: x * x, initial=10.0))
_TINY = 1e-20  # nearer to 0 than this, gamma(z) rounds to 1 / z


def _rounded(x: Any) -> Any:
    """`x`, in a form that keeps a GPU's compiler from fusing or cancelling its rounding away."""
    return own.where(own.isnan(x), 0.0, x)


def _halves(x: Any) -> Any:
    high = own.bitcast(own.bitcast(x, own.i64) + (1 << 26) & _HIGH_HALF, own.f64)
    return high, x - high


def _normalised(high: Any, low: Any) -> Any:
    total = _rounded(high + low)
    return total, low - _rounded(total - high)


def _exact_product(a: Any, b: Any) -> Any:
    product, (a1, a2), (b1, b2) = _rounded(a * b), _halves(a), _halves(b)
    return product, a1 * b1 - product + a1 * b2 + a2 * b1 + a2 * b2


def _times(pair: Any, factor: Any) -> Any:
    high, low = _exact_product(pair[0], factor)
    return _normalised(high, low + pair[1] * factor)


def _plus(a: Any, b: Any) -> Any:
    total = _rounded(a[0] + b[0])
    part = _rounded(total - a[0])
    lost = (a[0] - _rounded(total - part)) + (b[0] - part)
    return _normalised(total, lost + (a[1] + b[1]))


def _quotient(a: Any, b: Any) -> Any:
    first = a[0] / b[0]
    high, low = _exact_product(first, b[0])
    return _normalised(first, ((a[0] - high - low) + (a[1] - first * b[1])) / b[0])


def _like(x: Any, result: Any) -> Any:
    return x.dtype(result) if x.dtype.kind == "f" else result


def asinh(x: Any) -> Any:
    return _like(x, formulas.asinh(own.f64(x)))


def acosh(x: Any) -> Any:
    return _like(x, formulas.acosh(own.f64(x)))


def atanh(x: Any) -> Any:
    return _like(x, formulas.atanh(own.f64(x)))


def erfc(x: Any) -> Any:
    z = own.f64(x)
    if not z >= 0.5:
        return _like(x, 1 - math.erf(z))
    z = min(z, 28.0)  # it underflows before this
    t, series = (z - 4) / (z + 4), 0.0
    for coefficient in SCALED_ERFC:
        series = series * t + coefficient
    # The exponential would magnify the rounding of the square by the square itself.
    square, square_error = _exact_product(z, z)
    ratio, ratio_error = _quotient((series, 0.0), _plus((z, 0.0), (0.5, 0.0)))
    return _like(x, math.exp(-square) * (ratio + (ratio_error - ratio * square_error)))


def _scaled_gamma(z: Any, scale: Any) -> Any:
    """gamma(z) as a double-double, times `scale` if z > 1/2 and else divided by it.

    It takes the series at the nearest whole number's distance from z, and steps from there by
    gamma(z + 1) = z * gamma(z). Each factor is exact. |z| is at most 200, and z is no pole.
    """
    nearest = own.rint(z)
    rest, series = z - nearest, (0.0, 0.0)
    for power in range(len(RECIPROCAL_GAMMA)):
        series = _plus(_times(series, rest), _TYPED_GAMMA[power])
    rising = nearest > 0
    product = (scale, 0.0) if rising else (series[0] * scale, series[1] * scale)
    for step in range(max(0, min(int(abs(nearest - 1)), 201))):
        product = _times(product, rest + (step + 1 if rising else -step))
    return _quotient(product if rising else (1.0, 0.0), series if rising else product)


def gamma(x: Any) -> Any:
    z = own.f64(x)
    if not abs(z) >= _TINY:
        return _like(x, 1 / z)
    if z > 172 or (z < 0 and z == math.floor(z)):
        return _like(x, math.inf if z > 0 else math.nan)
    scale = 2.0**-500 if abs(z) > 100 else 1.0  # keeps the product finite
    # All below -190 underflows, so only its sign matters, which has a period of 2.
    scaled = _scaled_gamma(z if z > -190 else math.fmod(z, 2.0) - 190, scale)[0]
    return _like(x, scaled * (1 / scale if z > 0 else scale))


def _stirling(z: Any) -> Any:
    """log(gamma(z)), for z >= 32."""
    w = 1 / (z * z)
    series = (1 / 12 - w * (1 / 360 - w * (1 / 1260 - w / 1680))) / z
    return (z - 0.5) * (math.log(z) - 1) + ((math.log(2 * math.pi) - 1) / 2 + series)


def lgamma(x: Any) -> Any:
    z = own.f64(x)
    if math.isinf(z) or (z <= 0 and z == math.floor(z)):
        return _like(x, math.inf)
    if not abs(z) >= _TINY:
        return _like(x, -math.log(abs(z)))
    if -64 < z < 32:  # all its zeros are here, where the digits that gamma rounds away decide
        high, low = _scaled_gamma(z, 1.0)
        return _like(x, math.log(abs(high)) + low / high)
    result = _stirling(abs(z))
    if z < 0:
        result = math.log(math.pi / abs(z * math.sin(math.pi * (z - own.rint(z))))) - result
    return _like(x, result)


def modf(x: Any) -> Any:
    whole = own.trunc(x)
    return _like(x, math.copysign(0.0 if math.isinf(x) else x - whole, x)), whole


def ldexp(x: Any, i: Any) -> Any:
    result, left = own.f64(x), max(-2200, min(i, 2200))
    # One power of two could overflow where the product does not. The odd part goes first, so that
    # only the last step that changes anything can round.
    for thousands in (2, 1, 0):
        step = left - max(-1000 * thousands, min(left, 1000 * thousands))
        result, left = result * own.bitcast(step + 1023 << 52, own.f64), left - step
    return _like(x, result)


def frexp(x: Any) -> Any:
    z = own.f64(x)
    lift = 64 if abs(z) < 2.0**-1000 else 0
    field = own.bitcast(ldexp(z, lift), own.i64) >> 52 & 0x7FF
    exponent = 0 if z == 0 or field == 0x7FF else field - 1022 - lift
    return _like(x, ldexp(z, -exponent)), own.i32(exponent)


def remainder(x: Any, y: Any) -> Any:
    size = abs(y)
    rest = math.fmod(abs(x), size + size)
    if rest + rest > size:
        rest -= size
        rest -= size if rest + rest >= size else size.dtype(0)
    return -rest if math.copysign(1.0, x) < 0 else rest


def _power_of_ten(count: Any) -> Any:
    """By squaring, as in Numba. It is exact up to 22, where a GPU's `pow` is not."""
    power = 1.0
    for bit in own.unroll(range(len(_SQUARES_OF_TEN))):
        power = _rounded(power * (_SQUARES_OF_TEN[bit] if min(count, 511) >> bit & 1 else 1.0))
    return power


def round_to_digits(x: Any, digits: Any) -> Any:
    """`round(x, n)`. Numba scales in float64, and gives the type of x."""
    z = own.f64(x)
    if digits < 0:
        unit = _power_of_ten(-digits)
        return _like(x, own.rint(z / unit) * unit if own.isfinite(z) else z)
    # Two factors, since their product may overflow where the scaled number does not.
    first = _power_of_ten(digits - 22 if digits > 22 else digits)
    second = 1e22 if digits > 22 else 1.0
    scaled = _rounded(z * first) * second
    whole = _rounded(own.rint(scaled) / second)
    return _like(x, whole / first if own.isfinite(z) and own.isfinite(scaled) else z)


FUNCTIONS = {
    id(getattr(math, function.__name__)): function
    for function in (asinh, acosh, atanh, erfc, lgamma, gamma, modf, ldexp, frexp, remainder)
}
