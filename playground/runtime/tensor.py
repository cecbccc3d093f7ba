"""Arrays that stay on a back end's device between launches."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from playground.diagnostics import LaunchError
from playground.frontend.outside import element_type
from playground.frontend.signature import DeviceArray
from playground.runtime import backends
from playground.runtime.layout import check_plain, packed


class Tensor(DeviceArray):
    """An array on a device. Make one with `pg.tensor`, and pass it to kernels like any array."""

    def __init__(self, data: ArrayLike, on: str | None = None) -> None:
        if isinstance(data, np.ndarray):
            check_plain(data, "the data", None)
        array = np.asarray(data)
        element_type(array.dtype, "the data", None)
        self._backend = backends.usable(backends.default_name() if on is None else on)
        self._shape, self._dtype = array.shape, array.dtype.newbyteorder("=")
        self._buffer = self._backend.upload(packed(array), "the data")

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def size(self) -> int:
        return math.prod(self._shape)

    def numpy(self) -> NDArray[Any]:
        """A copy on the host. It waits for earlier launches, and raises their errors."""
        array = np.empty(self._shape, self._dtype)
        self._backend.download(self._buffer, array)
        return array

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a tensor cannot be seen as a NumPy array without a copy")
        return self.numpy() if dtype is None else self.numpy().astype(dtype, copy=False)

    def __reduce__(self) -> tuple[object, ...]:
        """Copies and pickles get storage of their own."""
        return tensor, (self.numpy(), self._backend.name)

    def __repr__(self) -> str:
        return f"Tensor(shape={self._shape}, dtype={self._dtype}, on={self._backend.name!r})"

    def _assign(self, array: NDArray[Any]) -> None:
        if array.shape != self._shape:
            raise LaunchError(f"a tensor of shape {self._shape} cannot hold {array.shape}")
        self._buffer = self._backend.upload(packed(array.astype(self._dtype)), "the data")


def tensor(data: ArrayLike, on: str | None = None) -> Tensor:
    """Copies the data to the device of a back end, by default the default one."""
    return Tensor(data, on)
