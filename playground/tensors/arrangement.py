"""NumPy's functions that move elements about, made of views, writes and ops."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from playground.devices.protocol import Kind
from playground.tensors import fields
from playground.tensors.elementwise import Unsupported
from playground.tensors.host import check_operand
from playground.tensors.ops.sorting import merge_sort
from playground.tensors.tensor import Tensor

_MIRRORS = {"symmetric": 0, "reflect": 1}  # the elements at the edge that are not repeated


def _along(axis: int, part: slice | None) -> tuple[Any, ...]:
    return *[slice(None)] * axis, part


def _integers(given: Any) -> Any:
    if (array := np.asarray(given)).dtype.kind not in "iu":
        raise Unsupported
    return array


def roll(a: Tensor, shift: Any, axis: Any = None) -> Tensor:
    """A window on two copies end to end. Those are only a view, so it fuses with other work."""
    if axis is None:
        return roll(a.reshape(-1), shift, 0).reshape(a.shape)
    axes = normalize_axis_tuple(axis, a.ndim, allow_duplicate=True)
    if (pairs := np.broadcast(_integers(shift), axes)).ndim > 1:
        raise Unsupported
    for steps, each in pairs if a.size else ():
        before, n, after = a.shape[:each], a.shape[each], a.shape[each + 1 :]
        twice = a[_along(each, None)]._broadcast_to((*before, 2, n, *after))
        start = -int(steps) % n
        a = twice.copy().reshape(*before, 2 * n, *after)[_along(each, slice(start, start + n))]
    return a.copy()


def pad(
    array: Tensor, pad_width: Any, mode: Any = "constant", *, constant_values: Any = None
) -> Tensor:
    value = 0 if constant_values is None else constant_values
    widths = np.broadcast_to(_integers(pad_width), (array.ndim, 2)).tolist()
    is_known = mode == "constant" or (
        mode in ("edge", "wrap", *_MIRRORS) and constant_values is None
    )
    if not (is_known and array.size and array.ndim) or np.ndim(value) or np.min(widths) < 0:
        raise Unsupported
    sides = list(zip(widths, array.shape, strict=True))
    if mode not in ("constant", "edge") and any(max(w) > n - (mode == "reflect") for w, n in sides):
        raise Unsupported  # it would go round more than once
    filler = np.pad(np.empty(0, array.dtype), (1, 0), constant_values=np.asarray(value))
    shape = [before + n + after for (before, after), n in sides]
    result = fields.uploaded(filler, array.place)._broadcast_to(shape).copy()
    result[tuple(slice(before, before + n) for (before, _), n in sides)] = array
    for axis, ((before, after), n) in enumerate(sides if mode != "constant" else ()):
        inner = result[_along(axis, slice(before, before + n))]
        head, tail = _borders(inner.swapaxes(0, axis), before, after, mode)
        for part, border in ((slice(before), head), (slice(before + n, None), tail)):
            result[_along(axis, part)] = border.swapaxes(0, axis)
    return result


def _borders(inner: Tensor, before: int, after: int, mode: str) -> tuple[Tensor, Tensor]:
    """What goes before and after along the first axis."""
    if mode == "edge":
        return inner[:1], inner[-1:]
    if mode == "wrap":
        return inner[len(inner) - before :], inner[:after]
    skipped = _MIRRORS[mode]
    return inner[skipped:][:before][::-1], inner[::-1][skipped:][:after]


def dot(a: Any, b: Any) -> Any:
    for each in (a, b):
        if not isinstance(each, Tensor):
            check_operand(each)
    a, b = (each if isinstance(each, Tensor) else np.asarray(each) for each in (a, b))
    if not (a.ndim and b.ndim):
        return a * b
    if b.ndim <= 2:
        return a @ b
    others = *b.shape[:-2], b.shape[-1]
    columns = np.moveaxis(b, -2, 0).reshape(b.shape[-2], math.prod(others))
    return (a @ columns).reshape(*a.shape[:-1], *others)


def sort(a: Tensor, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Tensor:
    """A back end in the host's memory keeps NumPy's own sort, which no kernel of ours beats."""
    if a.backend.kind is not Kind.GPU or isinstance(a, fields.FieldTensor):
        return fields.uploaded(np.sort(a.numpy(), axis, kind, stable=stable), a.place)
    np.sort([], kind=kind, stable=stable)  # NumPy checks these
    if axis is None:
        return merge_sort(a.reshape(-1), 0)
    return merge_sort(a, normalize_axis_index(axis, a.ndim))
