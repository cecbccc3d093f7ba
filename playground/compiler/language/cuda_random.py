"""The xoroshiro128+ generator of Blackman and Vigna, as `numba.cuda.random` uses it in kernels.

A state is a row of two uint64.
"""

from __future__ import annotations

import math
from typing import Any

from playground.compiler.language import own

__all__ = [
    *("xoroshiro128p_next", "xoroshiro128p_uniform_float32", "xoroshiro128p_uniform_float64"),
    *("xoroshiro128p_normal_float32", "xoroshiro128p_normal_float64"),
]


def _rotated(word: Any, distance: int) -> Any:
    return word << distance | word >> 64 - distance


def xoroshiro128p_next(states: Any, index: Any) -> Any:
    """The next 64 bits of one state, which moves on."""
    first, second = states[index, 0], states[index, 1]
    mixed = first ^ second
    states[index, 0] = _rotated(first, 55) ^ mixed ^ mixed << 14
    states[index, 1] = _rotated(mixed, 36)
    return first + second


def _uniform(states: Any, index: Any, FLOAT: Any) -> Any:
    return FLOAT(xoroshiro128p_next(states, index) >> 11) * FLOAT(2.0**-53)


def _normal(states: Any, index: Any, FLOAT: Any) -> Any:
    radius = math.sqrt(FLOAT(-2) * math.log(_uniform(states, index, FLOAT)))
    return radius * math.cos(FLOAT(2 * math.pi) * _uniform(states, index, FLOAT))


def xoroshiro128p_uniform_float32(states: Any, index: Any) -> Any:
    return _uniform(states, index, own.f32)


def xoroshiro128p_uniform_float64(states: Any, index: Any) -> Any:
    return _uniform(states, index, own.f64)


def xoroshiro128p_normal_float32(states: Any, index: Any) -> Any:
    return _normal(states, index, own.f32)


def xoroshiro128p_normal_float64(states: Any, index: Any) -> Any:
    return _normal(states, index, own.f64)
