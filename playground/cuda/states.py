"""The device array of random states, and their seeding.

The generator is Blackman and Vigna's xoroshiro128+. Each thread's first state is 2**64 steps after
the one before. A step only shifts and xors the 128 bits of a state, so it is a linear map over
GF(2), and so is any number of steps. A map is held as the images of the 128 single-bit states.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.cuda.arrays import DeviceNDArray, check_match, copy_into
from playground.tensors.layout import stand_in

STATE = np.dtype([("s0", np.uint64), ("s1", np.uint64)], align=True)


class RandomStates:
    """One state for each thread. A kernel gets them as a uint64 array with two columns."""

    dtype, ndim = STATE, 1

    def __init__(self, words: DeviceNDArray) -> None:
        self._words = words
        words.holds_states = True

    def _as_kernel_argument(self) -> DeviceNDArray:
        return self._words

    def __len__(self) -> int:
        return len(self._words)

    size = property(__len__)

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    @property
    def nbytes(self) -> int:
        return self._words.nbytes

    def copy_to_host(self, ary: NDArray[Any] | None = None, stream: object = 0) -> NDArray[Any]:
        return as_states(self._words.numpy()) if ary is None else copy_into(ary, self)

    def copy_to_device(self, ary: Any, stream: object = 0) -> None:
        states = np.asarray(ary)
        check_match(self, states)
        self._words.copy_to_device(np.stack([states["s0"].ravel(), states["s1"].ravel()], axis=1))

    def __getitem__(self, key: int | slice) -> Any:
        stand_in(self.shape)[key]  # NumPy raises the error for a bad index
        words = self._words[key]
        return RandomStates(words) if words.ndim == 2 else as_states(words.numpy())[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.copy_to_host(), dtype)

    def __repr__(self) -> str:
        return f"<{len(self):,} xoroshiro128p states on {self._words.device}>"


def as_states(words: NDArray[np.uint64]) -> NDArray[Any]:
    return words.reshape(-1).view(STATE)


Words = NDArray[np.uint64]  # a row of two for each state
_WORD = 2**64


def first_states(count: int, seed: int, skipped: int) -> Words:
    states = np.empty((count, 2), np.uint64)
    states[:1] = _splitmix(seed)
    for power in range(skipped.bit_length()):
        if skipped >> power & 1:
            states[:1] = _mapped(_steps(64 + power), states[:1])
    for power in range(max(count - 1, 0).bit_length()):
        later = states[2**power : 2 ** (power + 1)]
        later[...] = _mapped(_steps(64 + power), states[: len(later)])
    return states


def _splitmix(seed: int) -> int:
    mixed = (seed + 0x9E3779B97F4A7C15) % _WORD
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        mixed = (mixed ^ mixed >> shift) * factor % _WORD
    return mixed


@cache
def _steps(power: int) -> Words:
    """The map of 2**power steps."""
    if power:
        return _mapped(_steps(power - 1), _steps(power - 1))
    bits = np.array([divmod(1 << bit, _WORD)[::-1] for bit in range(128)], np.uint64)
    first, both = bits[:, 0], bits[:, 0] ^ bits[:, 1]
    return np.stack([_rotated(first, 55) ^ both ^ both << 14, _rotated(both, 36)], axis=1)


def _rotated(words: Words, count: int) -> Words:
    return words << np.uint64(count) | words >> np.uint64(64 - count)


def _mapped(images: Words, states: Words) -> Words:
    """Looks up the image of each of a state's 16 bytes, and xors them."""
    tables = np.zeros((16, 256, 2), np.uint64)
    for bit in range(8):
        tables[:, 2**bit : 2 ** (bit + 1)] = tables[:, : 2**bit] ^ images[bit::8, None]
    result = np.zeros_like(states)
    for table, column in zip(tables, states.astype("<u8").view(np.uint8).T, strict=True):
        result ^= table.take(column, axis=0)
    return result
