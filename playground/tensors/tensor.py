"""`pg.Tensor`: NumPy's operators, views and methods on lazy values."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any, cast

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import ArrayLike, DTypeLike, NDArray

from playground.compiler.ir.types import dtype_kind, type_of_dtype
from playground.compiler.lowering.signature import fields_of, settled
from playground.devices import registry
from playground.runtime.display import MimeBundle, render
from playground.tensors import elementwise, host, layout
from playground.tensors.backlog import pending_nodes, track_small_result
from playground.tensors.evaluation import compute
from playground.tensors.graph import COPY, Node
from playground.tensors.host import any_array, operands, uploaded
from playground.tensors.places import place_named
from playground.tensors.scalars import NumberLike
from playground.tensors.spellings import NUMPY_NAMES, is_spelt
from playground.tensors.storage import Storage, Stored

_IN_PLACE = ("resize", "setflags")  # on a copy, these methods would do nothing
_FAST_UFUNCS = {
    ufunc: ufunc.__name__
    for ufunc in vars(np).values()
    if isinstance(ufunc, np.ufunc) and is_spelt(ufunc.__name__) and ufunc is not np.power
}
_FAST_OPERANDS = frozenset((Node, int, float))
_SEQUENCES = list, tuple, str


@cache
def _dispatch() -> Any:
    """`dispatch` imports this module. It is cached, as an import takes as long as a small op."""
    from playground.tensors import dispatch

    return dispatch


def _operator(name: str, ufunc: np.ufunc) -> Callable[[Tensor, Any], Any]:
    """A fast path for an operator. NumPy's mixin gives the same result with three more calls."""
    general, reflected = getattr(np.lib.mixins.NDArrayOperatorsMixin, name), name.startswith("__r")

    def method(self: Tensor, other: Any, /) -> Any:
        given = other.node if type(other) in _CLASSES else other
        if type(given) not in _FAST_OPERANDS:
            repeats = ufunc is np.multiply and self.is_scalar and isinstance(other, _SEQUENCES)
            return other * self.as_number() if repeats else general(self, other)
        pair = (given, self.node) if reflected else (self.node, given)
        return Tensor._result(elementwise.apply_ufunc(ufunc.__name__, pair))

    return method


def _function(function: Any) -> Callable[..., Any]:
    """The method that is NumPy's function of the same name."""

    def method(self: Tensor, /, *args: Any, **kwargs: Any) -> Any:
        return _dispatch().call_function(function, (self, *args), kwargs)

    method.__name__, method.__doc__ = function.__name__, f"As `np.{function.__name__}`."
    return method


class Tensor(Stored, np.lib.mixins.NDArrayOperatorsMixin):
    """An array on a device. Make one with `pg.tensor`, and use it as you would NumPy's.

    Arithmetic is recorded, and runs as one kernel when a value is needed.

    >>> t = pg.tensor([1.0, 2.0, 3.0])
    >>> print(2 * t[::-1] + 1, t.sum())
    [7. 5. 3.] 6.0
    """

    def __init__(self, data: ArrayLike, on: str | None = None) -> None:
        array, place = any_array(data), place_named(on)
        if fields_of(array.dtype):
            made = _dispatch().fields.uploaded(array, place)
            self.__class__, self.__dict__ = type(made), vars(made)
        else:
            self.storage = Storage(uploaded(array, place))
            self.layout = layout.c_order(array.shape)

    @staticmethod
    def _result(node: Node) -> Tensor:
        return (Tensor if node.shape else _SCALARS[dtype_kind(node.dtype)]).holding(node)

    @property
    def device(self) -> str:
        """The name of its back end.

        >>> pg.tensor([1, 2], on="sim").device
        'sim'
        """
        return self.backend.name

    @property
    def nbytes(self) -> int:
        """The bytes of its elements.

        >>> pg.tensor(np.zeros(3, np.float32)).nbytes
        12
        """
        return self.size * self.dtype.itemsize

    def source(self) -> str:
        """The generated text of the kernel that computes it, or of each if there are several.

        >>> "tanh" in np.tanh(pg.tensor([1.0, 2.0])).source()
        True
        """
        from playground.tensors.replay import source_of

        return source_of(self)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def strides(self) -> tuple[int, ...]:
        return tuple(stride * self.itemsize for stride in self.layout.strides)

    flat, imag = (property(partial(host.attribute, name=name)) for name in ("flat", "imag"))

    @property
    def real(self) -> Tensor:
        return self

    def _derived(self, node: Node) -> Tensor:
        return Tensor._result(node) if self.is_scalar else Tensor.holding(node)

    @host.or_on_host
    def copy(self) -> Tensor:
        """A tensor with the same values, which later writes to this one do not change.

        >>> t = pg.tensor([1, 2])
        >>> kept = t.copy()
        >>> t[0] = 9
        >>> print(kept)
        [1 2]
        """
        return self._derived(elementwise.build(COPY, [self.node], self.dtype))

    @host.or_on_host
    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> Tensor:
        """The values as `dtype`. Float to integer truncates and saturates, and NaN gives 0.

        >>> print(pg.tensor([1.9, 300.0, np.nan]).astype(np.uint8))
        [  1 255   0]
        """
        if np.dtype(dtype).kind == "c":
            return cast(Tensor, _dispatch().complexes.from_real(self, np.dtype(dtype)))
        if (type := type_of_dtype(np.dtype(dtype))) is None:
            raise elementwise.Unsupported
        if type.dtype == self.dtype:
            return self.copy() if copy else self
        node = self.node
        return self._derived(elementwise.converted(node, type.dtype, node.place))

    @host.or_on_host
    def clip(self, min: object = None, max: object = None) -> Any:
        """The values, limited to the range from `min` to `max`.

        >>> print(pg.tensor([-1, 5, 20]).clip(0, 10))
        [ 0  5 10]
        """
        return np.clip(self, min, max)  # type: ignore[call-overload]

    @host.or_on_host
    def reshape(self, *shape: Any) -> Tensor:
        """The elements in this shape: a view if the layout allows one, and otherwise a copy.

        >>> pg.tensor([1, 2, 3, 4]).reshape(2, -1).tolist()
        [[1, 2], [3, 4]]
        """
        lengths = layout.stand_in(self.shape).reshape(*shape).shape
        found = layout.reshaped(self.layout, lengths)
        return self.viewed_as(found) if found else self.copy().reshape(lengths)

    @host.or_on_host
    def ravel(self) -> Tensor:
        """The elements along one axis: a view if they are in C order, and otherwise a copy.

        >>> print(pg.tensor([[1, 2], [3, 4]]).ravel())
        [1 2 3 4]
        """
        in_order = self.layout.strides == layout.c_order(self.shape).strides
        return self.reshape(-1) if in_order else self.flatten()

    @host.or_on_host
    def flatten(self) -> Tensor:
        return self.copy().reshape(-1)

    def transpose(self, *axes: Any) -> Tensor:
        """A view with the axes in this order, or by default reversed.

        >>> pg.tensor(np.zeros((2, 3, 4))).transpose(1, 0, 2).shape
        (3, 2, 4)
        """
        layout.stand_in(self.shape).transpose(*axes)
        given = axes[0] if len(axes) == 1 else axes or None
        order = range(self.ndim)[::-1] if given is None else normalize_axis_tuple(given, self.ndim)
        return self.viewed_as(layout.transposed(self.layout, order))

    @property
    def T(self) -> Tensor:
        """A view with the axes reversed.

        >>> pg.tensor([[1, 2], [3, 4]]).T.tolist()
        [[1, 3], [2, 4]]
        """
        return self.transpose()

    @property
    def mT(self) -> Tensor:
        """A view with the last two axes swapped.

        >>> pg.tensor(np.zeros((2, 3, 4))).mT.shape
        (2, 4, 3)
        """
        return self.swapaxes(-1, -2)

    def swapaxes(self, axis1: int, axis2: int) -> Tensor:
        """A view with these two axes swapped.

        >>> pg.tensor(np.zeros((2, 3, 4))).swapaxes(0, 2).shape
        (4, 3, 2)
        """
        order = list(range(self.ndim))
        a, b = normalize_axis_index(axis1, self.ndim), normalize_axis_index(axis2, self.ndim)
        order[a], order[b] = b, a
        return self.transpose(order)

    def squeeze(self, axis: Any = None) -> Tensor:
        """The tensor without its axes of length 1, or without those in `axis`.

        >>> pg.tensor(np.zeros((1, 3, 1))).squeeze().shape
        (3,)
        """
        return self.reshape(layout.stand_in(self.shape).squeeze(axis).shape)

    def sort(self, axis: int = -1, *args: Any, **kwargs: Any) -> None:
        """As `np.sort`, in place."""
        self[...] = np.sort(self, operator.index(axis), *args, **kwargs)

    def _broadcast_to(self, shape: Any) -> Tensor:
        lengths = np.broadcast_to(layout.stand_in(self.shape), shape).shape
        spread = self.viewed_as(layout.broadcast(self.layout, lengths))
        spread.read_only = True
        return spread

    def __getitem__(self, key: Any) -> Tensor:
        parts = key_parts(key)
        if not layout.is_basic(parts):
            picked = np.asarray(host.on_host(operator.getitem, self, key))
            return Tensor._result(uploaded(picked, self.storage.node.place))
        part = self.viewed_as(layout.indexed(self.layout, parts))
        if part.shape or any(entry is Ellipsis for entry in parts):
            return part
        return Tensor._result(track_small_result(elementwise.build(COPY, [part.node], self.dtype)))

    def __setitem__(self, key: Any, value: Any) -> None:
        parts = key_parts(key)
        if layout.is_basic(parts):
            self.viewed_as(layout.indexed(self.layout, parts))._fill(value)
        elif is_mask(key, self.shape) and np.ndim(value) == 0:
            number = value.astype(self.dtype) if isinstance(value, Tensor) else self._cast(value)
            self._fill(self.apply_by_name("where", key, number, self))
        else:
            host.on_host(operator.setitem, self, key, value)

    def _cast(self, value: Any) -> NDArray[Any]:
        array = np.empty(np.shape(value), self.dtype)
        array[...] = value
        return array

    def _fill(self, value: Any) -> None:
        if self.is_same(value) and self.writable:
            return
        given = value if isinstance(value, Tensor) else self._cast(value)
        while given.ndim > self.ndim and given.shape[0] == 1:
            given = given[0, ...]
        if not _broadcasts(given.shape, self.shape):
            raise ValueError(
                f"could not broadcast input array from shape {given.shape} into shape {self.shape}"
            )
        place = self.storage.node.place
        node = elementwise.converted(operands([given, self])[0], self.dtype, place)
        if isinstance(given, Tensor) or not given.ndim or given.shape != self.shape:
            node = elementwise.build(COPY, [node], self.dtype, self.shape)
        self._assign(node)

    def apply_by_name(self, name: str, *arguments: object) -> Tensor:
        """A function of the kernel language. The tensor is one of the arguments."""
        result: Tensor = _dispatch().language_function(NUMPY_NAMES.get(name, name), arguments)
        return result

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if ufunc in _FAST_UFUNCS and method == "__call__" and not kwargs:  # the fast path
            given = [thing.node if type(thing) in _CLASSES else thing for thing in inputs]
            if _FAST_OPERANDS.issuperset(map(type, given)):
                return Tensor._result(elementwise.apply_ufunc(_FAST_UFUNCS[ufunc], given))
        return _dispatch().call_ufunc(ufunc, method, inputs, kwargs)

    def __array_function__(
        self, function: Any, types: object, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> Any:
        return _dispatch().call_function(function, args, kwargs)

    def __getattr__(self, name: str) -> Any:
        found = None if name.startswith("_") or name in _IN_PLACE else vars(np.ndarray).get(name)
        if not callable(found):
            raise AttributeError(f"'Tensor' object has no attribute {name!r}", name=name, obj=self)
        return partial(host.on_host, found, self)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), "item", "tolist"]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a tensor cannot be seen as a NumPy array without a copy")
        return self.numpy() if dtype is None else self.numpy().astype(dtype, copy=False)

    def __dlpack__(self, *, copy: bool | None = None, **options: Any) -> Any:
        """A copy on the host. A write gives a tensor new memory, so it has none to lend."""
        if copy is False:
            raise BufferError("a tensor cannot be exported through DLPack without a copy")
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return np.empty(0).__dlpack_device__()

    def __pow__(self, exponent: Any, /) -> Any:
        # NumPy's operator squares, which for bools gives another dtype than np.power does.
        squares = type(exponent) is int and exponent == 2 and not self.is_scalar
        return np.square(self) if squares and self.dtype == bool else super().__pow__(exponent)

    def __eq__(self, other: object) -> Any:
        return super().__eq__(other) if _is_numeric(other) else NotImplemented

    def __ne__(self, other: object) -> Any:
        return super().__ne__(other) if _is_numeric(other) else NotImplemented

    def __hash__(self) -> int:
        return id(self)

    __add__, __radd__ = _operator("__add__", np.add), _operator("__radd__", np.add)
    __sub__, __rsub__ = _operator("__sub__", np.subtract), _operator("__rsub__", np.subtract)
    __mul__, __rmul__ = _operator("__mul__", np.multiply), _operator("__rmul__", np.multiply)
    sum, mean, var, std, cumsum = map(_function, (np.sum, np.mean, np.var, np.std, np.cumsum))
    max, min, argmax, argmin = map(_function, (np.max, np.min, np.argmax, np.argmin))
    any, all, dot = map(_function, (np.any, np.all, np.dot))
    __lt__, __gt__ = _operator("__lt__", np.less), _operator("__gt__", np.greater)

    def __len__(self) -> int:
        return len(layout.stand_in(self.shape))

    def __iter__(self) -> Iterator[Any]:
        """Gives views of the rows, or for one axis the numbers of a copy on the host."""
        return iter(self.numpy()) if self.ndim == 1 else map(self.__getitem__, range(len(self)))

    def __contains__(self, value: object) -> bool:
        return bool(host.on_host(operator.contains, self, value))

    def _as_one(self) -> NDArray[Any]:
        """Its one element. For any other size, a stand-in for which NumPy raises its own error."""
        return self.numpy() if self.size == 1 else layout.stand_in(self.shape, self.dtype)

    def __bool__(self) -> bool:
        return bool(self._as_one())

    def __float__(self) -> float:
        return float(self._as_one())

    def __int__(self) -> int:
        return int(self._as_one())

    def __index__(self) -> int:
        return operator.index(layout.stand_in(self.shape) if self.shape else self.numpy())

    def __round__(self, digits: int | None = None) -> Any:
        return round(self._as_one().item(), digits)

    def __format__(self, specification: str) -> str:
        return format(self.numpy(), specification) if specification else str(self)

    def __str__(self) -> str:
        return str(self.numpy())

    def __repr__(self) -> str:
        return f"Tensor(shape={self.shape}, dtype={self.dtype}, on={self.device!r})"

    def _repr_mimebundle_(self, **_: object) -> MimeBundle:
        return render("tensor", "mimebundle", self)

    def __reduce__(self) -> tuple[object, ...]:
        """Copies and pickles get storage of their own."""
        state = {"_is_scalar": True} if self.is_scalar else None
        return tensor, (self.numpy(), self.device), state

    def __setstate__(self, state: dict[str, bool]) -> None:
        if state["_is_scalar"]:
            self.__class__ = _SCALARS[dtype_kind(self.dtype)]

    __copy__ = copy

    def __deepcopy__(self, _: object) -> Tensor:
        return self.copy()


class Scalar(NumberLike, Tensor):
    """An element or a total. It stays lazy in arithmetic, and is NumPy's number for all else."""

    __iter__ = __len__ = None  # type: ignore[assignment]

    def viewed_as(self, view: layout.Layout) -> Any:
        """A view of a copy, since a number never changes."""
        copied = elementwise.build(COPY, [self.node], self.dtype)
        return Tensor.holding(copied).viewed_as(view)

    def __getattr__(self, name: str) -> Any:
        own = name.startswith("_") or not hasattr(self.dtype.type, name)
        return super().__getattr__(name) if own else getattr(self.as_number(), name)


class RealScalar(Scalar):
    """One of a float dtype."""


class IntegralScalar(Scalar):
    """One of an integer dtype."""


# `np.isscalar` and many other libraries ask these classes what is a number.
numbers.Number.register(Scalar)
numbers.Real.register(RealScalar)
numbers.Integral.register(IntegralScalar)
_SCALARS = {"b": Scalar, "f": RealScalar, "i": IntegralScalar, "u": IntegralScalar}
_CLASSES = frozenset((Tensor, *_SCALARS.values()))


def key_parts(key: object) -> tuple[object, ...]:
    return tuple(map(settled, key if isinstance(key, tuple) else (key,)))


def _is_numeric(value: object) -> bool:
    is_plain = isinstance(value, int | float | complex | list | tuple | range)
    return is_plain or hasattr(value, "__array__")


def is_mask(key: object, shape: tuple[int, ...]) -> bool:
    return isinstance(key, Tensor | np.ndarray) and key.dtype == bool and key.shape == shape


def _broadcasts(shape: tuple[int, ...], over: tuple[int, ...]) -> bool:
    pairs = zip(reversed(shape), reversed(over), strict=False)
    return len(shape) <= len(over) and all(length in (1, wanted) for length, wanted in pairs)


def tensor(data: ArrayLike, on: str | None = None) -> Tensor:
    """Copies an array, a list or a number to a device, where it stays between launches.

    `on` names the back end, and is by default the one that kernels run on.

    >>> t = pg.tensor([1.0, 2.0], on="sim")
    >>> (t + 1).numpy()
    array([2., 3.])
    """
    return Tensor(data, on)


tensor.__module__ = "playground.runtime.tensor"  # as version 1 of the pickle names it


def sync(*tensors: Tensor) -> None:
    """Computes these tensors, or with none given all that are pending, and waits for the device.

    Those of one shape share a kernel. It raises the first error of any launch on tensors.

    >>> doubled = 2 * pg.tensor([1, 2])  # only recorded
    >>> pg.sync(doubled)  # computed here
    """
    for each in tensors:
        if not isinstance(each, Tensor):
            raise TypeError(f"pg.sync takes tensors, not {type(each).__name__}")
    leaves = [leaf for each in tensors for leaf in each.leaves]
    compute([leaf.storage.node for leaf in leaves] if tensors else pending_nodes())
    registry.sync()
