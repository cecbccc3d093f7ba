"""A device array: a tensor with the methods and the behaviour of Numba's."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from playground.compiler.lowering.signature import fields_of
from playground.cuda.refusals import UnsupportedError, absence, refuse_cuda_memory
from playground.devices.protocol import Kind
from playground.runtime.device_array import DeviceArray
from playground.tensors import fields, layout
from playground.tensors.elementwise import build, converted
from playground.tensors.evaluation import array_of
from playground.tensors.fields import FieldTensor
from playground.tensors.graph import COPY, Node
from playground.tensors.host import any_array
from playground.tensors.places import Place, home, place_named
from playground.tensors.tensor import Tensor

_UPLOADED_BYTES = 1 << 20  # below this, uploading zeros is quicker than compiling a kernel


class DeviceNDArray(Tensor):
    """An array on the device. Make one with `cuda.to_device` or `cuda.device_array`.

    All work runs in the order in which it is issued, so a `stream` changes nothing.
    """

    stream = 0
    alloc_size = Tensor.nbytes

    def __init__(self, data: ArrayLike, on: str | None = None) -> None:
        super().__init__(data, on)
        if fields_of(self.dtype):
            self.__class__ = DeviceFields

    @staticmethod
    def _sharing(tensor: Tensor) -> DeviceNDArray:
        if isinstance(tensor, FieldTensor):
            return cast(DeviceFields, tensor.recast(DeviceFields, tensor.layout))
        made = object.__new__(DeviceNDArray)
        made.storage, made.layout = tensor.storage, tensor.layout
        made.read_only = tensor.read_only
        return made

    @property
    def _tensor(self) -> Tensor:
        """A plain tensor on the same elements, whose methods behave as NumPy's do."""
        made = object.__new__(Tensor)
        made.storage, made.layout, made.read_only = self.storage, self.layout, self.read_only
        return made

    @property
    def strides(self) -> tuple[int, ...]:
        if any(self.flags.values()):  # a layout keeps no stride for an axis of length 1
            return dense_strides(self.shape, self.dtype, order_of(self))
        return super().strides

    @property
    def flags(self) -> dict[str, bool]:
        return {"C_CONTIGUOUS": self.is_c_contiguous(), "F_CONTIGUOUS": self.is_f_contiguous()}

    def is_c_contiguous(self) -> bool:
        return _is_dense(self.layout)

    def is_f_contiguous(self) -> bool:
        return _is_dense(self._tensor.T.layout)

    def copy_to_host(self, ary: NDArray[Any] | None = None, stream: object = 0) -> NDArray[Any]:
        """Gives the elements in `ary`, or else in a new NumPy array."""
        if ary is None:
            return self._tensor.T.numpy().T if order_of(self) == "F" else self.numpy()
        return copy_into(ary, self)

    def copy_to_device(self, ary: Any, stream: object = 0) -> None:
        """Overwrites the elements with those of a host or device array."""
        refuse_cuda_memory(ary)
        here = isinstance(ary, Tensor) and ary.device == self.device
        source = ary if here else any_array(ary)
        check_match(self, source)
        self[...] = source.reshape(self.shape)

    def __getitem__(self, key: Any) -> Any:
        part = self._tensor[key]
        return part.numpy()[()] if part.is_scalar else self._sharing(part)

    def getitem(self, item: Any, stream: object = 0) -> Any:
        return self[item]

    def setitem(self, key: Any, value: Any, stream: object = 0) -> None:
        self[key] = value

    def bind(self, stream: object = 0) -> DeviceNDArray:
        return self._sharing(self)

    def reshape(self, *shape: Any, order: str = "C") -> DeviceNDArray:
        lengths = layout.stand_in(self.shape).reshape(*shape).shape
        if checked_order(order_of(self) if order == "A" else order) == "F":
            return self._sharing(self._tensor.T.reshape(lengths[::-1]).T)
        return self._sharing(self._tensor.reshape(lengths))

    def ravel(self, order: str = "C", stream: object = 0) -> DeviceNDArray:
        return self.reshape(-1, order=order)

    def squeeze(self, axis: Any = None, stream: object = 0) -> DeviceNDArray:
        return self._sharing(self._tensor.squeeze(axis))

    def transpose(self, *order: Any, axes: Any = None) -> DeviceNDArray:
        """A copy, as in Numba."""
        return self._sharing(self._tensor.transpose(*order or (axes,)).copy())

    def swapaxes(self, axis1: int, axis2: int) -> DeviceNDArray:
        return self._sharing(self._tensor.swapaxes(axis1, axis2))

    def split(self, section: int, stream: object = 0) -> Iterator[DeviceNDArray]:
        """Views of `section` elements each. The last may be shorter."""
        if self.ndim != 1:
            raise ValueError(f"split takes an array with one axis, not with {self.ndim}")
        if operator.index(section) < 1:
            raise ValueError(f"a section holds at least one element, not {section}")
        return (self[start : start + section] for start in range(0, self.size, section))

    def view(self, dtype: Any) -> DeviceNDArray:
        if dtype_from(dtype) != self.dtype:
            raise UnsupportedError(
                "a device array cannot be viewed as another dtype",
                hint="Use array.copy_to_host().view(dtype), or pg.bitcast inside a kernel.",
            )
        return self._sharing(self)

    def copy(self) -> DeviceNDArray:
        return self._sharing(super().copy())

    __copy__ = copy

    def __reduce__(self) -> tuple[object, ...]:
        return DeviceNDArray, (self.numpy(), self.device)

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)
        except AttributeError:
            raise AttributeError(absence("DeviceNDArray", name, dir(type(self)))) from None

    def __repr__(self) -> str:
        return f"DeviceNDArray(shape={self.shape}, dtype={self.dtype}, on={self.device!r})"


class DeviceFields(DeviceNDArray, FieldTensor):
    """One of a complex or a structured dtype."""

    @property
    def _tensor(self) -> Tensor:
        return cast(FieldTensor, self.recast(FieldTensor, self.layout))


def uploaded(array: NDArray[Any]) -> DeviceNDArray:
    """A copy on the default back end, which keeps Fortran order."""
    if order_of(array) == "F":
        return DeviceNDArray._sharing(uploaded(array.T)._tensor.T)
    return DeviceNDArray._sharing(fields.uploaded(any_array(array), place_named(None, quiet=True)))


def zeros(
    shape: tuple[int, ...], dtype: np.dtype[Any], place: Place | None = None
) -> DeviceNDArray:
    """Always cleared: a reused buffer might hold an earlier right answer, and hide a bug."""
    place = place or place_named(None, quiet=True)
    if parts := fields_of(dtype):
        bases = {
            n: zeros(shape + each.shape, each.base, place)._tensor for n, each in parts.items()
        }
        return DeviceFields.of(dtype, shape, bases)
    backend = home(place, math.prod(shape) * dtype.itemsize)
    if backend.kind is Kind.GPU and math.prod(shape) * dtype.itemsize > _UPLOADED_BYTES:
        buffer = array_of(build(COPY, [converted(0, dtype, place)], dtype, shape)).buffer
    else:
        buffer = backend.upload(np.zeros(shape, dtype), "the device array", borrow=True)
    return DeviceNDArray.holding(Node.holding(DeviceArray(backend, buffer, shape, dtype), place))


def dtype_from(dtype: Any) -> np.dtype[Any]:
    """NumPy's dtype for anything that names one, Numba's types included."""
    if type(dtype).__module__.startswith("numba."):
        from numba.np.numpy_support import as_dtype

        dtype = as_dtype(dtype)
    found: np.dtype[Any] = np.dtype(dtype)
    return found


def checked_order(order: str) -> str:
    if order not in ("C", "F"):
        raise ValueError(f"the order is 'C' or 'F', not {order!r}")
    return order


def order_of(array: Any) -> str:
    if not isinstance(array, np.ndarray | DeviceNDArray):
        return "C"
    flags: Any = array.flags
    return "F" if flags["F_CONTIGUOUS"] and not flags["C_CONTIGUOUS"] else "C"


def dense_strides(shape: tuple[int, ...], dtype: np.dtype[Any], order: str) -> tuple[int, ...]:
    faster = (shape[n + 1 :] if order == "C" else shape[:n] for n in range(len(shape)))
    return tuple(math.prod(lengths) * dtype.itemsize for lengths in faster)


def _is_dense(view: layout.Layout) -> bool:
    return not view.size or view.strides == layout.c_order(view.shape).strides


def check_match(device: Any, other: Any) -> None:
    """A copy neither converts nor broadcasts. Axes of length 1 do not count."""
    if device.dtype != other.dtype.newbyteorder("="):
        raise TypeError(
            f"incompatible dtype: the device array holds {device.dtype} and the other "
            f"{other.dtype}. A copy does not convert: use .astype() first."
        )
    if [n for n in device.shape if n != 1] != [n for n in other.shape if n != 1]:
        raise ValueError(
            f"incompatible shape: the device array has {device.shape} and the other {other.shape}"
        )


def copy_into(target: object, source: Any) -> NDArray[Any]:
    """What `source.copy_to_host(target)` does, for each kind of device array."""
    if not isinstance(target, np.ndarray):
        raise TypeError(f"copy_to_host fills a NumPy array, not a {type(target).__name__}")
    check_match(source, target)
    target[...] = np.asarray(source).reshape(target.shape)
    return target
