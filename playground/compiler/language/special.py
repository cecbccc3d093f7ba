"""Functions of `math` that are no ops, in the kernel language. Each takes an f32 or an f64.

`cuda_maths.py` has them for f64. For f32 that would be slow on a GPU, so here are shorter ones.
"""

from __future__ import annotations

import math
from typing import Any

from playground.compiler.language import cuda_maths, formulas, own
from playground.compiler.language.cuda_maths import RECIPROCAL_GAMMA, SCALED_ERFC

_ERFC = SCALED_ERFC[-17:]
_GAMMA = tuple(float(high) for high, _ in RECIPROCAL_GAMMA[-13:-1])  # less its constant term of 1


def erfc(x: Any) -> Any:
    if x.dtype == own.f64:
        return cuda_maths.erfc(x)
    if not x >= 0.5:
        return 1 - own.erf(x)
    z, series = min(x, 11), 0.0
    for coefficient in _ERFC:
        series = series * ((z - 4) / (z + 4)) + coefficient
    head = own.floor(z * 256) / 256  # its square is exact
    return own.exp(-head * head) * own.exp((head - z) * (head + z)) * series / (z + 0.5)


def lgamma(x: Any) -> Any:
    if x.dtype == own.f64:
        return cuda_maths.lgamma(x)
    if own.isinf(x) or (x <= 0 and x == own.floor(x)):
        return math.inf
    z = abs(x)
    if z >= 8:
        w = 1 / (z * z)
        series = (1 / 12 - w * (1 / 360 - w / 1260)) / z
        result = (z - 0.5) * (own.log(z) - 1) + ((math.log(2 * math.pi) - 1) / 2 + series)
    else:
        nearest = own.rint(z)
        rest, series, product = z - nearest, 0.0, 1.0
        for coefficient in _GAMMA:
            series = series * rest + coefficient
        for k in own.unroll(range(2, 8)):
            product *= rest + k if k < nearest else 1.0
        step = own.log1p(rest) if nearest >= 2 else -own.log(z) if nearest == 0 else 0.0
        result = own.log(product) + step - own.log1p(rest * series)
    if x < 0:
        return (
            math.log(math.pi)
            - own.log(z)
            - own.log(abs(own.sin(math.pi * (z - own.rint(z)))))
            - result
        )
    return result


FUNCTIONS = erfc, lgamma, formulas.asinh, formulas.acosh, formulas.atanh, cuda_maths.gamma
