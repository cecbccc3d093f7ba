"""The functions that make arrays, on the device and on the host."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.cuda import arrays
from playground.cuda.arrays import DeviceNDArray
from playground.cuda.refusals import refuse_cuda_memory
from playground.cuda.states import STATE, RandomStates
from playground.tensors.host import any_array, check_dtype
from playground.tensors.tensor import Tensor

__all__ = [
    "device_array",
    "device_array_like",
    "is_cuda_array",
    "managed_array",
    "mapped",
    "mapped_array",
    "mapped_array_like",
    "pinned",
    "pinned_array",
    "pinned_array_like",
    "to_device",
]

Axes = tuple[int, ...]  # the order in which an array's axes are stored, slowest first


def to_device(obj: Any, stream: object = 0, copy: bool = True, to: Any = None) -> Any:
    """Copies an array, a list or a number to the device: into `to`, or into a new array.

    What is on the device already is not copied. With `copy=False` a new array holds zeros.

    >>> print(cuda.to_device([1, 2]).copy_to_host())
    [1 2]
    """
    refuse_cuda_memory(obj)
    if to is not None:
        if not is_cuda_array(to):
            raise TypeError(f"to= takes a device array, not a {type(to).__name__}")
        if copy:
            to.copy_to_device(obj)
        return to
    if is_cuda_array(obj):
        return obj
    if isinstance(obj, Tensor):
        return DeviceNDArray._sharing(obj)
    if isinstance(obj, np.ndarray) and obj.dtype == STATE:
        return to_device(obj, copy=copy, to=device_array_like(obj))
    array = any_array(obj)
    return arrays.uploaded(array) if copy else device_array_like(array)


def device_array(
    shape: Any, dtype: Any = np.float64, strides: Any = None, order: str = "C", stream: object = 0
) -> Any:
    """A new device array. It holds zeros here, but on CUDA whatever was in that memory.

    >>> print(cuda.device_array(3, np.int32).copy_to_host())
    [0 0 0]
    """
    lengths, dtype, axes = _described(shape, dtype, strides, order)
    if dtype == STATE:
        if len(lengths) != 1:
            raise ValueError(f"an array of random states has one axis, not the shape {lengths}")
        return RandomStates(arrays.zeros((*lengths, 2), np.dtype(np.uint64)))
    check_dtype(dtype := dtype.newbyteorder("="), "the device array")
    stored = arrays.zeros(tuple(lengths[axis] for axis in axes), dtype)
    return DeviceNDArray._sharing(stored._tensor.transpose(_inverse(axes)))


def device_array_like(ary: Any, stream: object = 0) -> Any:
    """A new device array with the shape, the dtype and the order of another array.

    >>> cuda.device_array_like(np.ones((2, 3))).shape
    (2, 3)
    """
    return device_array(*_like(ary))


def pinned_array(
    shape: Any, dtype: Any = np.float64, strides: Any = None, order: str = "C"
) -> NDArray[Any]:
    """A NumPy array of zeros. No back end needs host memory to be locked.

    >>> cuda.pinned_array(2)
    array([0., 0.])
    """
    lengths, dtype, axes = _described(shape, dtype, strides, order)
    stored = np.zeros([lengths[axis] for axis in axes], dtype)
    return stored if list(axes) == sorted(axes) else stored.transpose(_inverse(axes))


def pinned_array_like(ary: Any) -> NDArray[Any]:
    """A `pinned_array` with the shape, the dtype and the order of another array.

    >>> cuda.pinned_array_like(np.ones(2))
    array([0., 0.])
    """
    return pinned_array(*_like(ary))


class MappedNDArray(np.ndarray[Any, Any]):
    """Memory that host and kernels share: a launch updates a NumPy array in place."""

    def copy_to_host(self, ary: NDArray[Any] | None = None, stream: object = 0) -> NDArray[Any]:
        return np.array(self) if ary is None else arrays.copy_into(ary, self)

    def copy_to_device(self, ary: Any, stream: object = 0) -> None:
        source = any_array(ary)
        arrays.check_match(self, source)
        self[...] = source.reshape(self.shape)

    def __array_wrap__(self, array: Any, context: Any = None, scalar: bool = False) -> Any:
        """Results are ordinary arrays and numbers."""
        return array[()] if scalar else array


def mapped_array(
    shape: Any,
    dtype: Any = np.float64,
    strides: Any = None,
    order: str = "C",
    stream: object = 0,
    portable: bool = False,
    wc: bool = False,
) -> NDArray[Any]:
    """A NumPy array of zeros, which kernels read and write.

    >>> print(cuda.mapped_array(2))
    [0. 0.]
    """
    return pinned_array(shape, dtype, strides, order).view(MappedNDArray)


def mapped_array_like(
    ary: Any, stream: object = 0, portable: bool = False, wc: bool = False
) -> NDArray[Any]:
    """A `mapped_array` with the shape, the dtype and the order of another array.

    >>> print(cuda.mapped_array_like(np.ones(2)))
    [0. 0.]
    """
    return mapped_array(*_like(ary))


def managed_array(
    shape: Any,
    dtype: Any = np.float64,
    strides: Any = None,
    order: str = "C",
    stream: object = 0,
    attach_global: bool = True,
) -> NDArray[Any]:
    """A NumPy array of zeros, which kernels read and write.

    >>> print(cuda.managed_array(2))
    [0. 0.]
    """
    return mapped_array(shape, dtype, strides, order)


@contextmanager
def pinned(*arylist: NDArray[Any]) -> Iterator[None]:
    """Does nothing: no back end needs host memory to be locked.

    >>> with cuda.pinned(x := np.ones(2)):
    ...     print(cuda.to_device(x))
    [1. 1.]
    """
    yield


@contextmanager
def mapped(*arylist: NDArray[Any], stream: object = 0) -> Iterator[Any]:
    """Gives views of the arrays for kernels to read and write: one alone, or several in a list.

    >>> with cuda.mapped(x := np.ones(2)) as view:
    ...     view[0] = 5
    >>> print(x)
    [5. 1.]
    """
    for array in arylist:
        if not isinstance(array, np.ndarray):
            raise TypeError(f"cuda.mapped takes NumPy arrays, not a {type(array).__name__}")
    views = [any_array(array).view(MappedNDArray) for array in arylist]
    yield views[0] if len(views) == 1 else views


def is_cuda_array(obj: object) -> bool:
    """Whether it is one of this module's device arrays.

    >>> cuda.is_cuda_array(cuda.to_device([1])), cuda.is_cuda_array(np.ones(1))
    (True, False)
    """
    return isinstance(obj, DeviceNDArray | RandomStates | MappedNDArray)


def _like(ary: Any) -> tuple[Any, ...]:
    described = isinstance(getattr(ary, "dtype", None), np.dtype)
    model = ary if described else any_array(ary)
    if not isinstance(model, np.ndarray | DeviceNDArray):
        return model.shape, model.dtype
    flags: Any = model.flags
    if flags["C_CONTIGUOUS"] or flags["F_CONTIGUOUS"]:
        return model.shape, model.dtype, None, arrays.order_of(model)
    strides = _strides(model.shape, model.dtype, _slowest_first(model.strides))
    return model.shape, model.dtype, strides


def _slowest_first(strides: Sequence[int]) -> Axes:
    """As in Numba, a reversed axis counts as faster than any other."""
    return tuple(sorted(range(len(strides)), key=strides.__getitem__))[::-1]


def _inverse(axes: Axes) -> Axes:
    return tuple(map(axes.index, range(len(axes))))


def _strides(shape: tuple[int, ...], dtype: np.dtype[Any], axes: Axes) -> tuple[int, ...]:
    stored = arrays.dense_strides(tuple(shape[axis] for axis in axes), dtype, "C")
    return tuple(stored[place] for place in _inverse(axes))


def _described(
    shape: Any, dtype: Any, strides: Any, order: str
) -> tuple[tuple[int, ...], np.dtype[Any], Axes]:
    try:
        lengths = tuple(map(operator.index, shape if np.iterable(shape) else (shape,)))
    except TypeError:
        raise TypeError(f"a shape is an integer or a tuple of integers, not {shape!r}") from None
    if min(lengths, default=0) < 0:
        raise ValueError(f"a shape has no negative lengths, but this is {lengths}")
    dtype = arrays.dtype_from(dtype)
    c_order = tuple(range(len(lengths)))
    if strides is None:
        return lengths, dtype, c_order if arrays.checked_order(order) == "C" else c_order[::-1]
    given = tuple(strides) if np.iterable(strides) else (strides,)
    for axes in (c_order, _slowest_first(given)) if len(given) == len(lengths) else ():
        pairs = zip(lengths, _strides(lengths, dtype, axes), given, strict=True)
        if 0 in lengths or all(n == 1 or a == b for n, a, b in pairs):
            return lengths, dtype, axes
    dense = {each: arrays.dense_strides(lengths, dtype, each) for each in "CF"}
    raise ValueError(
        f"the strides {given} are neither those of C order, {dense['C']}, nor those of Fortran "
        f"order, {dense['F']}. For padded rows, make a wider array and slice it."
    )
