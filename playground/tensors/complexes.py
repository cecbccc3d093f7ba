"""NumPy's functions of complex tensors, as work on their real parts.

A linear function is applied to each part. Any other is the kernel language's own, with a node for
each part of its result.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, cast

import numpy as np

from playground.compiler.frontend.trees import Term, apply
from playground.compiler.ir.types import dtype_kind
from playground.compiler.language import complex_maths
from playground.compiler.lowering.signature import fields_of
from playground.tensors import elementwise, fields, ops
from playground.tensors.elementwise import Unsupported
from playground.tensors.fields import pair
from playground.tensors.graph import COPY, Apply
from playground.tensors.host import check_operand, operands, place_among
from playground.tensors.tensor import Tensor

_LONGEST_PRODUCT = 100  # below this, NumPy too takes a whole power by multiplying
_BY_PARTS = ("add", "subtract", "negative", "positive", "rint")
_IN_LANGUAGE = {
    **{name: name for name in (*complex_maths.FUNCTIONS, "multiply", "divide")},
    **{name: name for name in ("equal", "not_equal", "isnan", "isinf", "isfinite")},
    "absolute": "abs",
    "power": "pow",
}


def is_among(things: Sequence[Any]) -> bool:
    """Whether any is a complex number, array or tensor."""
    return any(
        type(thing) is complex or getattr(getattr(thing, "dtype", None), "kind", None) == "c"
        for thing in things
    )


def _given(things: Sequence[Any]) -> list[Any]:
    """Tensors and numbers. Arrays and lists go to the tensors' device."""

    def one(thing: Any) -> Any:
        if type(thing) in (int, float, complex):
            return thing
        if not isinstance(thing, Tensor):
            check_operand(thing)
            thing = np.asarray(thing)
        if dtype_kind(thing.dtype) not in "biufc" or thing.dtype.char in "gG":
            raise Unsupported(f"complex numbers do not combine with {thing.dtype}")
        if isinstance(thing, Tensor):
            return thing
        return fields.uploaded(thing, place_among(things)) if thing.ndim else thing[()]

    given = list(map(one, things))
    if not any(isinstance(thing, Tensor) for thing in given):
        raise Unsupported
    return given


def _parts(thing: Any, dtype: np.dtype[Any]) -> tuple[Any, Any]:
    """In the precision of this complex dtype."""
    real = fields_of(dtype)["real"]
    both = (thing.real, thing.imag) if is_among([thing]) else (thing, 0)
    first, second = (
        part.astype(real, copy=False) if isinstance(part, Tensor) else real.type(part)
        for part in both
    )
    return first, second


def _joined(parts: Sequence[Any], dtype: np.dtype[Any], *, number: bool = True) -> Tensor:
    """One of the two parts may be a number."""
    place, kind = place_among(parts), fields_of(dtype)["real"]
    nodes = (elementwise.converted(part, kind, place) for part in operands(parts))
    real, imag = (Tensor.holding(elementwise.build(COPY, [node], kind)) for node in nodes)
    return pair(real, imag, dtype, number=number)


def from_real(x: Tensor, dtype: np.dtype[Any]) -> Tensor:
    if dtype.itemsize > 16:
        raise Unsupported
    return _joined(_parts(x, dtype), dtype, number=x.is_scalar)


@cache
def _recipe(name: str, part: str | None) -> Apply:
    """It takes the two parts of each operand in turn."""

    def write(*parts: Term) -> Term:
        numbers = map(partial(apply, "complex"), parts[::2], parts[1::2])
        value = apply(_IN_LANGUAGE[name], *numbers)
        return apply(f"np.{part}", value) if part else value

    return Apply(f"{name}.{part}" if part else name, write)


def apply_ufunc(name: str, inputs: Sequence[Any], dtype: Any = None) -> Tensor:
    if name not in (*_BY_PARTS, *_IN_LANGUAGE, "conjugate", "square", "reciprocal"):
        raise Unsupported(f"{name} does not take complex tensors")
    given, ufunc = _given(inputs), getattr(np, name)
    fixed: Any = {} if dtype is None else {"signature": (*[None] * ufunc.nin, np.dtype(dtype))}
    kinds = (getattr(thing, "dtype", type(thing)) for thing in given)
    common, *_, result = ufunc.resolve_dtypes((*kinds, None), **fixed)
    if common.char not in "FD":
        raise Unsupported(f"a tensor cannot hold {common}")
    z, last = given[0], given[-1]
    if name == "square":
        return apply_ufunc("multiply", [z, z], result)
    if name == "reciprocal":
        return apply_ufunc("divide", [1, z], result)
    is_whole = isinstance(last, int | float | np.integer | np.floating) and float(last).is_integer()
    if name == "power" and is_whole and abs(float(last)) < _LONGEST_PRODUCT:
        return _whole_power(z.astype(result), int(last))
    if name == "multiply" and not is_among([z]):
        given.reverse()
    parts = [_parts(thing, common) for thing in given]
    if name in _BY_PARTS:
        return _joined([ufunc(*each) for each in zip(*parts, strict=True)], result)
    if name == "conjugate":
        return _joined([parts[0][0], -parts[0][1]], result)
    if name in ("multiply", "divide") and not is_among(given[1:]):
        return _joined([ufunc(part, parts[1][0]) for part in parts[0]], result)
    flat, real = operands([part for both in parts for part in both]), fields_of(common)["real"]
    place = elementwise.place_of(flat)
    nodes = [elementwise.converted(part, real, place) for part in flat]
    if result.kind != "c":
        return Tensor._result(elementwise.build(_recipe(name, None), nodes, result))
    made = (elementwise.build(_recipe(name, part), nodes, real) for part in ("real", "imag"))
    return _joined(list(map(Tensor.holding, made)), result)


def _whole_power(z: Any, count: int) -> Tensor:
    if not count:
        return _full_like(z, 1)[()]
    result = +z
    for bit in f"{abs(count):b}"[1:]:
        result = result * result * z if bit == "1" else result * result
    return cast(Tensor, result if count > 0 else 1 / result)


def matmul(a: Any, b: Any) -> Tensor:
    left, right = _given([a, b])
    if not (isinstance(left, Tensor) and isinstance(right, Tensor)):
        raise Unsupported
    dtype = np.result_type(left.dtype, right.dtype)
    (p, q), (r, s), times = _parts(left, dtype), _parts(right, dtype), ops.matmul
    if left.dtype.kind != "c":
        return pair(times(p, r), times(p, s), dtype)
    if right.dtype.kind != "c":
        return pair(times(p, r), times(q, r), dtype)
    return pair(times(p, r) - times(q, s), times(p, s) + times(q, r), dtype)


def _total(
    op: Callable[..., Tensor], a: Tensor, axis: Any = None, *, keepdims: bool = False
) -> Any:
    return pair(op(a.real, axis, keepdims=keepdims), op(a.imag, axis, keepdims=keepdims), a.dtype)


def _var(a: Tensor, axis: Any = None, *, ddof: Any = 0, keepdims: bool = False) -> Any:
    real, imag = (ops.var(part, axis, ddof=ddof, keepdims=keepdims) for part in (a.real, a.imag))
    return real + imag


def _std(a: Tensor, axis: Any = None, *, ddof: Any = 0, keepdims: bool = False) -> Any:
    return np.sqrt(_var(a, axis, ddof=ddof, keepdims=keepdims))


def _angle(z: Tensor, deg: bool = False) -> Any:
    radians = np.arctan2(z.imag, z.real)
    return np.degrees(radians) if deg else radians


def where(condition: Any, x: Any, y: Any, /) -> Tensor:
    test, *arms = _given([condition, x, y])
    dtype = np.result_type(*(getattr(arm, "dtype", arm) for arm in arms))
    test = test != 0 if is_among([test]) else test
    if dtype.kind != "c":
        return cast(Tensor, np.where(test, *arms))
    columns = zip(*(_parts(arm, dtype) for arm in arms), strict=True)
    return _joined([np.where(test, *each)[()] for each in columns], dtype, number=False)


def _full_like(a: Tensor, fill_value: Any) -> Tensor:
    if np.ndim(fill_value) or isinstance(fill_value, Tensor) or a.dtype.kind != "c":
        raise Unsupported
    value = np.full((), fill_value, a.dtype)
    parts = np.full_like(a.real, value.real), np.full_like(a.imag, value.imag)
    return _joined(parts, a.dtype, number=False)


# For a call with a complex argument.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "sum": partial(_total, ops.sum),
    "mean": partial(_total, ops.mean),
    "cumsum": lambda a, axis=None: pair(a.real.cumsum(axis), a.imag.cumsum(axis), a.dtype),
    "var": _var,
    "std": _std,
    "real": lambda val: val.real,
    "imag": lambda val: val.imag,
    "angle": _angle,
    "where": where,
    "full_like": _full_like,
    "zeros_like": lambda a: _full_like(a, 0),
    "ones_like": lambda a: _full_like(a, 1),
    "empty_like": lambda prototype, /: _full_like(prototype, 0),
}
