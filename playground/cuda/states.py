"""The device array of random states, the one structured dtype that a device array may have."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.cuda.arrays import DeviceNDArray, check_match, check_target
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

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    @property
    def size(self) -> int:
        return len(self)

    @property
    def nbytes(self) -> int:
        return self._words.nbytes

    def copy_to_host(self, ary: NDArray[Any] | None = None, stream: object = 0) -> NDArray[Any]:
        states = as_states(self._words.numpy())
        if ary is None:
            return states
        check_target(self, ary)
        ary[...] = states.reshape(ary.shape)
        return ary

    def copy_to_device(self, ary: Any, stream: object = 0) -> None:
        states = np.asarray(ary)
        check_match(self, states)
        self._words.copy_to_device(np.stack([states["s0"].ravel(), states["s1"].ravel()], axis=1))

    def __getitem__(self, key: int | slice) -> Any:
        stand_in(self.shape)[key]
        words = self._words[key]
        return RandomStates(words) if words.ndim == 2 else as_states(words.numpy())[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.copy_to_host(), dtype)

    def __repr__(self) -> str:
        return f"<{len(self):,} xoroshiro128p states on {self._words.device}>"


def as_states(words: NDArray[np.uint64]) -> NDArray[Any]:
    return words.reshape(-1).view(STATE)
