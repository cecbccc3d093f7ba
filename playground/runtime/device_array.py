"""Arrays that stay on a back end's device between launches, as a launch sees them."""

from __future__ import annotations

import abc
import math
from collections.abc import Hashable, Mapping, Sequence, Set
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from playground.compiler.diagnostics import LaunchError, Span
from playground.compiler.lowering.signature import Resident
from playground.devices.protocol import Device
from playground.runtime.layout import packed


class OnDevice(Resident):
    """A `DeviceArray`, or a tensor that stands for one."""

    __slots__ = ()
    holds_states = False  # of `cuda.random`

    @property
    def ndim(self) -> int:
        """The number of axes.

        >>> pg.tensor(np.zeros((2, 3))).ndim
        2
        """
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements.

        >>> pg.tensor(np.zeros((2, 3))).size
        6
        """
        return math.prod(self.shape)

    @property
    @abc.abstractmethod
    def backend(self) -> Device: ...

    @property
    @abc.abstractmethod
    def signature(self) -> Hashable:
        """All that a launch's checks read of it, or None if it stands for a number."""

    @abc.abstractmethod
    def ready_buffer(self, written: bool) -> Any:
        """Its buffer, if a launch can use that with no other step. Else None."""

    @property
    def writable(self) -> bool:
        return True

    @property
    def movable(self) -> bool:
        """Whether a launch may take a copy of it to cpu, where another array has had to stay."""
        return False

    @property
    def memory(self) -> object:
        """The same object for all that may have elements in common."""
        return self

    def is_same(self, other: Any) -> bool:
        """Whether the two are the same elements in the same order."""
        return other is self

    def overlaps(self, other: Any) -> bool:
        return other is self

    @staticmethod
    def compute_together(arrays: Sequence[Any]) -> None:
        """Comes before a launch asks these arrays, one by one, for their elements."""

    @abc.abstractmethod
    def for_reading(self, backend: Device) -> DeviceArray: ...

    def for_writing(self, backend: Device) -> DeviceArray:
        """It holds the present values. `written` must follow the launch."""
        return self.for_reading(backend)

    def written(self, array: DeviceArray) -> None:
        """Takes the results, if the launch had to write them into a copy."""


class DeviceArray(OnDevice):
    """A back end's buffer, with its elements in C order."""

    __slots__ = ("__weakref__", "_dtype", "_home", "_shape", "buffer")

    def __init__(
        self, backend: Device, buffer: Any, shape: tuple[int, ...], dtype: np.dtype[Any]
    ) -> None:
        self._home, self.buffer, self._shape, self._dtype = backend, buffer, shape, dtype

    @classmethod
    def empty(cls, backend: Device, shape: Sequence[int], dtype: DTypeLike) -> Self:
        shape, dtype = tuple(shape), np.dtype(dtype)
        return cls(backend, backend.allocate(math.prod(shape), dtype), shape, dtype)

    @classmethod
    def holding(cls, backend: Device, array: NDArray[Any]) -> Self:
        native = packed(array)
        buffer = backend.upload(native, "the data", borrow=native is not array)
        return cls(backend, buffer, native.shape, native.dtype)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def backend(self) -> Device:
        return self._home

    @property
    def signature(self) -> Hashable:
        return self._dtype, self._shape, self._home

    def ready_buffer(self, written: bool) -> Any:
        return self.buffer

    def for_reading(self, backend: Device) -> DeviceArray:
        return self

    def reshape(self, *shape: Any) -> DeviceArray:
        """The same buffer. One length may be -1."""
        lengths = shape[0] if len(shape) == 1 and type(shape[0]) is tuple else shape
        if lengths == self._shape:
            return self
        if -1 in lengths or math.prod(lengths) != self.size:
            lengths = np.broadcast_to(False, self._shape).reshape(*shape).shape
        return DeviceArray(self._home, self.buffer, lengths, self._dtype)

    def moved_to(self, backend: Device) -> DeviceArray:
        return self if backend is self._home else DeviceArray.holding(backend, self.numpy())

    def numpy(self) -> NDArray[Any]:
        array = np.empty(self._shape, self._dtype)
        self._home.download(self.buffer, array)
        return array

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.numpy(), dtype)


def device_arrays(
    arrays: Mapping[str, object], written: Set[str], device: Device
) -> dict[str, DeviceArray]:
    """The elements on this device of those arrays that are not NumPy's. Reading comes first."""
    given = {name: array for name, array in arrays.items() if isinstance(array, OnDevice)}
    if given:
        next(iter(given.values())).compute_together(list(given.values()))
    found = {name: a.for_reading(device) for name, a in given.items() if name not in written}
    return found | {name: a.for_writing(device) for name, a in given.items() if name in written}


def upload(device: Device, name: str, array: NDArray[Any], span: Span, *, borrow: bool) -> object:
    """A refusal points at the parameter."""
    try:
        return device.upload(packed(array), name, borrow=borrow)
    except LaunchError as error:
        raise type(error)(error.message, span, error.hint) from None
