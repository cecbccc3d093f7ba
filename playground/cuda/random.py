"""`cuda.random`: a generator for each thread, with the same states as Numba's."""

from __future__ import annotations

import numbers as _numbers
import operator as _operator

from playground.compiler.language.cuda_random import (
    xoroshiro128p_next,
    xoroshiro128p_normal_float32,
    xoroshiro128p_normal_float64,
    xoroshiro128p_uniform_float32,
    xoroshiro128p_uniform_float64,
)
from playground.cuda import memory as _memory, refusals as _refusals, states as _states

__all__ = [
    "create_xoroshiro128p_states",
    "init_xoroshiro128p_states",
    "xoroshiro128p_dtype",
    "xoroshiro128p_next",
    "xoroshiro128p_normal_float32",
    "xoroshiro128p_normal_float64",
    "xoroshiro128p_uniform_float32",
    "xoroshiro128p_uniform_float64",
]
__getattr__ = _refusals.missing("cuda.random", __all__)

xoroshiro128p_dtype = _states.STATE


def create_xoroshiro128p_states(
    n: int, seed: int, subsequence_start: int = 0, stream: object = 0
) -> _states.RandomStates:
    """A device array of `n` generators, whose sequences do not overlap for 2**64 draws.

    >>> len(cuda.random.create_xoroshiro128p_states(4, seed=1))
    4
    """
    states: _states.RandomStates = _memory.device_array(n, xoroshiro128p_dtype)
    init_xoroshiro128p_states(states, seed, subsequence_start)
    return states


def init_xoroshiro128p_states(
    states: _states.RandomStates, seed: float, subsequence_start: int = 0, stream: object = 0
) -> None:
    """Seeds the generators anew. The first gets the sequence numbered `subsequence_start`.

    >>> states = cuda.device_array(4, cuda.random.xoroshiro128p_dtype)
    >>> cuda.random.init_xoroshiro128p_states(states, seed=1)
    """
    if not isinstance(states, _states.RandomStates):
        raise TypeError(
            f"the states are a {type(states).__name__}: make them with "
            "create_xoroshiro128p_states(n, seed), or cuda.device_array(n, xoroshiro128p_dtype)"
        )
    if not isinstance(seed, _numbers.Real):  # a float is let in, as time.time() is a usual seed
        raise TypeError(f"the seed is an integer, not {seed!r}")
    skipped = _operator.index(subsequence_start)
    if not 0 <= skipped < 2**64:
        raise ValueError(f"subsequence_start is from 0 to 2**64 - 1, not {skipped}")
    states._words.copy_to_device(_states.first_states(len(states), int(seed), skipped))
