"""Sends NumPy's ufuncs and functions to fusion, to a view, to `pg.ops`, or else to the host."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from playground.compiler.ir import OPS
from playground.compiler.ir.types import dtype_kind, type_of_dtype
from playground.tensors import arrangement, complexes, elementwise, fields, ops
from playground.tensors.elementwise import Unsupported
from playground.tensors.graph import Node
from playground.tensors.host import on_host, operands, parameters_filled
from playground.tensors.layout import stand_in
from playground.tensors.operations import filled, tensors
from playground.tensors.spellings import is_spelt
from playground.tensors.tensor import Tensor

_NOT_GIVEN = vars(np)["_NoValue"]
_SCIPY = {"erf": "erf", "expit": "sigmoid"}
_TERNARY: dict[str, Callable[..., Node]] = {"where": elementwise.where, "clamp": elementwise.clip}
_OPS = "sum", "mean", "max", "min", "var", "std", "argmax", "argmin", "cumsum"


def call_ufunc(ufunc: np.ufunc, method: str, inputs: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    (out, *_), name = kwargs.get("out") or (None,), ufunc.__name__
    if isinstance(out, Tensor) and out.is_scalar and out is inputs[0]:
        out = None
    try:
        plain = method == "__call__" and kwargs.keys() <= {"out", "dtype"}
        if not plain or not isinstance(out, Tensor | None):
            raise Unsupported
        if ufunc is np.divmod and not kwargs:
            return np.floor_divide(*inputs), np.remainder(*inputs)
        if ufunc is np.matmul:
            result = _matmul(inputs, kwargs.get("dtype"))
        elif is_spelt(name := name if getattr(np, name, None) is ufunc else _SCIPY.get(name, "")):
            result = _apply(name, inputs, kwargs.get("dtype"))
        else:
            raise Unsupported
    except Unsupported:
        return on_host(getattr(ufunc, method), *inputs, **kwargs)
    if out is None:
        return result
    if not np.can_cast(result.dtype, out.dtype, "same_kind"):
        raise TypeError(
            f"Cannot cast ufunc {ufunc.__name__!r} output from {result.dtype!r} to {out.dtype!r} "
            "with casting rule 'same_kind'"
        )
    if result.ndim > out.ndim or np.broadcast_shapes(result.shape, out.shape) != out.shape:
        raise ValueError(
            f"non-broadcastable output operand with shape {out.shape} doesn't match the broadcast "
            f"shape {result.shape}"
        )
    is_plain = ufunc is not np.matmul and not isinstance(out, fields.FieldTensor)
    if is_plain and (result.shape, result.dtype) == (out.shape, out.dtype):
        out._assign(result.node)
    else:
        out._fill(result)
    return out


def _matmul(things: Sequence[Any], dtype: Any) -> Tensor:
    if dtype is not None and type_of_dtype(np.dtype(dtype)) is None:
        raise Unsupported
    if complexes.is_among(things) and dtype is None:
        return complexes.matmul(*things)
    if any(type_of_dtype(np.asarray(t).dtype) is None for t in things if not isinstance(t, Tensor)):
        raise Unsupported
    left, right = tensors(*things)
    return ops.matmul(left, right, dtype)


def _apply(name: str, inputs: Sequence[Any], dtype: Any = None) -> Tensor:
    if complexes.is_among(inputs):
        return complexes.apply_ufunc(name, inputs, dtype)
    given = operands(inputs)
    if not any(isinstance(operand, Node) for operand in given):  # only `out` is a tensor
        raise Unsupported
    result = Tensor._result(elementwise.apply_ufunc(name, given, dtype))
    # A kernel's error would come too late, so this one case waits for the exponents.
    if name == "power" and result.dtype.kind == "i" and result.size:
        exponent = inputs[1] if isinstance(inputs[1], Tensor) else np.asarray(inputs[1])
        if exponent.dtype.kind == "i" and exponent.min() < 0:
            raise ValueError("Integers to negative integer powers are not allowed.")
    return result


def language_function(name: str, arguments: Sequence[Any]) -> Tensor:
    count = 3 if name in _TERNARY else OPS[name].arity if name in OPS else getattr(np, name).nin
    if len(arguments) != count:
        raise TypeError(f"{name}() takes {count} argument{'s' * (count > 1)}, not {len(arguments)}")
    try:
        if name == "where" and complexes.is_among(arguments):
            return complexes.where(*arguments)
        if name in _TERNARY:
            return Tensor._result(_TERNARY[name](*operands(arguments)))
        return _apply(name, arguments)
    except Unsupported as problem:
        raise TypeError(str(problem)) from None


def call_function(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    name = function.__name__ if function.__module__ == "numpy" else ""
    own = _FUNCTIONS.get(name)
    if name in complexes.FUNCTIONS and complexes.is_among(args or [*kwargs.values()]):
        own = complexes.FUNCTIONS[name]
    try:
        if own and name in _OPS and len(args) == 1 and not kwargs:  # a plain total, in few steps
            return own(*args)
        kwargs = {key: value for key, value in kwargs.items() if value is not _NOT_GIVEN}
        if not (own and (names := parameters_filled(own, len(args), tuple(kwargs)))):
            raise Unsupported
        given = dict(zip(names, (*args, *kwargs.values()), strict=True))
        dtype = given.get("dtype")
        foreign = dtype is not None and type_of_dtype(np.dtype(dtype)) is None
        on_tensor = isinstance(given[names[0]], Tensor) or name in ("where", "clip", "dot")
        if foreign or given.get("out") is not None or not on_tensor:
            raise Unsupported
        return own(*args, **kwargs)
    except Unsupported:
        return on_host(function, *args, **kwargs)


def _where(condition: Any, x: Any, y: Any, /) -> Tensor:
    return Tensor.holding(elementwise.where(*operands([condition, x, y])))


def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    if (a_min is not None or a_max is not None) and (min is not None or max is not None):
        raise Unsupported
    bounds = [min if a_min is None else a_min, max if a_max is None else a_max]
    given = iter(operands([a, *(bound for bound in bounds if bound is not None)]))
    x, limits = next(given), [None if bound is None else next(given) for bound in bounds]
    return Tensor._result(elementwise.clip(x, *limits))


def _truth(name: str, op: Callable[..., Tensor]) -> Callable[..., Any]:
    """`np.any` or `np.all`, as the maximum or minimum of bools."""

    def test(a: Tensor, axis: Any = None, *, keepdims: bool = False) -> Any:
        if a.size:
            return op(a.astype(bool, copy=False), axis=axis, keepdims=keepdims)
        shape = stand_in(a.shape).any(axis, keepdims=keepdims).shape
        return filled(shape, name == "all", bool, a)

    return test


def _full_like(a: Tensor, fill_value: Any, dtype: Any = None) -> Tensor:
    if np.ndim(fill_value) or isinstance(fill_value, Tensor) or dtype_kind(a.dtype) in "cV":
        raise Unsupported
    value = np.full((), fill_value, a.dtype if dtype is None else dtype)
    return filled(a.shape, value, value.dtype, a)


def _moveaxis(a: Tensor, source: Any, destination: Any) -> Tensor:
    # Each axis of this array has its own number as its length, so the new shape is the order.
    named = np.moveaxis(stand_in(tuple(range(a.ndim))), source, destination)
    return a.transpose(named.shape)


def _flip(m: Tensor, axis: Any = None) -> Tensor:
    axes = range(m.ndim) if axis is None else normalize_axis_tuple(axis, m.ndim)
    return m[tuple(slice(None, None, -1 if n in axes else 1) for n in range(m.ndim))]


def _round(a: Tensor) -> Any:
    return a.copy() if a.dtype.kind in "iu" else np.rint(a)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(ops, name) for name in _OPS},
    "amax": ops.max,
    "amin": ops.min,
    "where": _where,
    "clip": _clip,
    "round": _round,
    "any": _truth("any", ops.max),
    "all": _truth("all", ops.min),
    "astype": lambda x, dtype, /, *, copy=True: x.astype(dtype, copy=copy),
    "copy": lambda a: a.copy(),
    "shape": lambda a: a.shape,
    "ndim": lambda a: a.ndim,
    "size": lambda a, axis=None: np.size(stand_in(a.shape), axis),
    "reshape": lambda a, /, shape: a.reshape(shape),
    "ravel": lambda a: a.ravel(),
    "transpose": lambda a, axes=None: a.transpose(axes),
    "swapaxes": lambda a, axis1, axis2: a.swapaxes(axis1, axis2),
    "moveaxis": _moveaxis,
    "flip": _flip,
    **{name: getattr(arrangement, name) for name in ("roll", "pad", "dot", "sort")},
    "squeeze": lambda a, axis=None: a.squeeze(axis),
    "expand_dims": lambda a, axis: a.reshape(np.expand_dims(stand_in(a.shape), axis).shape),
    "broadcast_to": lambda array, shape: array._broadcast_to(shape),
    **dict.fromkeys(("shares_memory", "may_share_memory"), lambda a, b, /: a.overlaps(b)),
    "full_like": _full_like,
    "zeros_like": lambda a, dtype=None: _full_like(a, 0, dtype),
    "ones_like": lambda a, dtype=None: _full_like(a, 1, dtype),
    "empty_like": lambda prototype, /, dtype=None: _full_like(prototype, 0, dtype),
}
