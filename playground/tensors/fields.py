"""Tensors of a complex or a structured dtype, which keep a real tensor for each field."""

from __future__ import annotations

import math
import numbers
import operator
import warnings
from collections.abc import Hashable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from playground.compiler.ir.types import dtype_kind
from playground.compiler.lowering.signature import field_of, fields_of
from playground.devices.protocol import Device
from playground.runtime.call import caller_level
from playground.tensors import host, layout
from playground.tensors.elementwise import Unsupported
from playground.tensors.places import Place
from playground.tensors.storage import Storage, Stored
from playground.tensors.tensor import Scalar, Tensor, is_mask, key_parts

_GENERAL: Any = np.lib.mixins.NDArrayOperatorsMixin


class NotReal(Unsupported, TypeError):
    """NumPy's functions go to the host on meeting this. From any other, the user sees it."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        what = "Take z.real, z.imag or abs(z)" if dtype.kind == "c" else "Take a field, t[name]"
        super().__init__(
            f"a tensor of real numbers is needed here, but this one holds {dtype}. {what}, or use "
            "NumPy's function."
        )


class FieldTensor(Tensor):
    """A view of its `bases`, one for each field. They are whole, and no other tensor has them."""

    bases: Mapping[str, Tensor]
    _dtype: np.dtype[Any]

    @classmethod
    def of(cls, dtype: np.dtype[Any], shape: layout.Shape, bases: Mapping[str, Tensor]) -> Self:
        made = object.__new__(cls)
        made._dtype, made.layout, made.bases = dtype, layout.c_order(shape), bases
        return made

    @property
    def storage(self) -> Storage:  # type: ignore[override]
        raise NotReal(self.dtype)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    def field(self, name: str) -> Tensor:
        """A view. A field that is an array itself adds its axes at the end."""
        inner, (shape, strides, first) = fields_of(self.dtype)[name].shape, self.layout
        size = math.prod(inner)
        steps = *(size * stride for stride in strides), *layout.c_order(inner).strides
        part = self.bases[name].viewed_as(layout.layout(shape + inner, steps, size * first))
        part.read_only = self.read_only
        return part

    def _part(self, name: str) -> Tensor:
        if self.dtype.kind != "c":
            raise AttributeError(name)
        return self.field(name)[()] if self.is_scalar else self.field(name)

    real = property(lambda z: z._part("real"), lambda z, x: z._part("real").__setitem__(..., x))
    imag = property(lambda z: z._part("imag"), lambda z, x: z._part("imag").__setitem__(..., x))

    @property
    def leaves(self) -> list[Stored]:
        return [leaf for name in self.bases for leaf in self.field(name).leaves]

    @property
    def place(self) -> Place:
        return next(iter(self.bases.values())).place

    @property
    def backend(self) -> Device:
        return next(iter(self.bases.values())).backend

    @property
    def memory(self) -> object:
        return self.bases

    @property
    def signature(self) -> Hashable:
        """None, so that a launch takes it apart."""
        return None

    def viewed_as(self, view: layout.Layout) -> Any:
        return self.recast(type(self), view)

    def recast(self, kind: Any, view: layout.Layout) -> Any:
        made = kind.of(self.dtype, (), self.bases)
        made.layout, made.read_only = view, self.read_only
        return made

    def numpy(self) -> NDArray[Any]:
        self.compute_together(self.leaves)
        array = np.zeros(self.shape, self.dtype)
        for name in self.bases:
            field_of(array, name)[...] = self.field(name).numpy()
        return array

    def _copied(self) -> dict[str, Tensor]:
        return {name: self.field(name).copy() for name in self.bases}

    @host.or_on_host
    def copy(self) -> Tensor:
        kind = ComplexScalar if self.is_scalar else FieldTensor
        return kind.of(self.dtype, self.shape, self._copied())

    __copy__ = copy

    @host.or_on_host
    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> Tensor:
        wanted = np.dtype(dtype)
        if wanted == self.dtype:
            return self.copy() if copy else self
        if self.dtype.kind != "c" or dtype_kind(wanted) not in "biufc":
            raise Unsupported
        if wanted.kind == "c":
            return pair(self.real, self.imag, wanted, number=self.is_scalar)
        if wanted.kind == "b":
            return np.not_equal(self, 0)  # type: ignore[return-value]
        message = "Casting complex values to real discards the imaginary part"
        warnings.warn(message, np.exceptions.ComplexWarning, stacklevel=caller_level())
        return self._part("real").astype(wanted)

    def conjugate(self) -> Any:
        return np.conjugate(self)

    conj = conjugate

    def _is_field(self, key: object) -> bool:
        return isinstance(key, str) and key in (self.dtype.names or ())

    def __getitem__(self, key: Any) -> Tensor:
        if self._is_field(key):
            part = self.field(key)
            return part if part.shape else part[()]
        if layout.is_basic(parts := key_parts(key)):
            part = self.viewed_as(layout.indexed(self.layout, parts))
            is_view = bool(part.shape) or any(entry is Ellipsis for entry in parts)
        else:
            picked = np.asarray(host.on_host(operator.getitem, self, key))
            part, is_view = uploaded(picked, self.place), bool(picked.shape)
            part.read_only = bool(picked.dtype != self.dtype)  # NumPy's several fields are a view
        if is_view or self.dtype.kind != "c":  # as in NumPy, one record is a view
            return part
        assert isinstance(part, FieldTensor)
        return ComplexScalar.of(self.dtype, (), part._copied())

    def __setitem__(self, key: Any, value: Any) -> None:
        if self._is_field(key):
            self.field(key)[...] = value
        elif self.dtype.kind != "c" and is_mask(key, self.shape):
            host.on_host(operator.setitem, self, key, value)
        else:
            super().__setitem__(key, value)

    def _fill(self, value: Any) -> None:
        if self.is_same(value) and self.writable:
            return
        if isinstance(value, Tensor) and self.dtype.kind == "c" and not value.dtype.names:
            value = value.astype(self.dtype)
        elif not (isinstance(value, Tensor) and value.dtype == self.dtype):
            value = self._cast(np.array(value, self.dtype) if self.dtype.names else value)
        for name in self.bases:
            given = value.field(name) if isinstance(value, FieldTensor) else field_of(value, name)
            self.field(name)._fill(given)

    def __eq__(self, other: object) -> Any:
        """No ufunc compares records."""
        return host.on_host(operator.eq, self, other) if self.dtype.names else super().__eq__(other)

    def __ne__(self, other: object) -> Any:
        return host.on_host(operator.ne, self, other) if self.dtype.names else super().__ne__(other)

    __hash__ = Tensor.__hash__

    def __complex__(self) -> complex:
        return complex(self._as_one())

    __add__, __radd__ = _GENERAL.__add__, _GENERAL.__radd__
    __sub__, __rsub__ = _GENERAL.__sub__, _GENERAL.__rsub__
    __mul__, __rmul__ = _GENERAL.__mul__, _GENERAL.__rmul__
    __lt__, __gt__ = _GENERAL.__lt__, _GENERAL.__gt__

    def __setstate__(self, state: dict[str, bool]) -> None:
        if state["_is_scalar"]:
            self.__class__ = ComplexScalar


class ComplexScalar(Scalar, FieldTensor):
    """An element or a total of a complex dtype."""

    def viewed_as(self, view: layout.Layout) -> Any:
        return FieldTensor.of(self.dtype, (), self._copied()).viewed_as(view)


numbers.Complex.register(ComplexScalar)


def uploaded(array: NDArray[Any], place: Place) -> Tensor:
    """A copy of an array of any dtype that `host.any_array` takes."""
    if not (names := fields_of(array.dtype)):
        return Tensor.holding(host.uploaded(array, place))
    bases = {name: uploaded(field_of(array, name), place) for name in names}
    return FieldTensor.of(array.dtype.newbyteorder("="), array.shape, bases)


def pair(real: Tensor, imag: Tensor, dtype: np.dtype[Any], *, number: bool = True) -> Tensor:
    """The complex tensor with copies of these parts. With no axes it may be a `number`."""
    if dtype.itemsize > 16:
        raise Unsupported(f"a tensor cannot hold {dtype}")
    shape, part = np.broadcast_shapes(real.shape, imag.shape), fields_of(dtype)["real"]
    wide = (each if each.shape == shape else each._broadcast_to(shape) for each in (real, imag))
    copies = (Tensor.holding(each.astype(part).storage.node) for each in wide)
    kind = ComplexScalar if number and not shape else FieldTensor
    return kind.of(dtype.newbyteorder("="), shape, dict(zip(("real", "imag"), copies, strict=True)))
