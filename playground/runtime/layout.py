"""Between the layouts that NumPy allows and the one that back ends take."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import LaunchError, Span

# Up to here indices are i32, with room for a last block or group of lanes to reach past the end.
MAX_ELEMENTS = 2**31 - 2**21
_OVERLAP_EFFORT = 100_000


def is_packed(array: NDArray[Any]) -> bool:
    return array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative


def packed(array: NDArray[Any]) -> NDArray[Any]:
    """The array itself if it is C-ordered, aligned and in native byte order, else such a copy."""
    return array if is_packed(array) else np.array(array, array.dtype.newbyteorder("="), order="C")


def can_stride(array: NDArray[Any]) -> bool:
    """Whether the array is not in C order, but whole steps of elements lead through it."""
    whole_steps = all(stride % array.itemsize == 0 for stride in array.strides)
    plain = array.flags.aligned and array.dtype.isnative
    return whole_steps and plain and not array.flags.c_contiguous


def layout_numbers(array: NDArray[Any]) -> list[int]:
    """The position of the first element in `stretch(array)`, then the strides, in elements."""
    pairs = list(zip(array.shape, array.strides, strict=True))
    first = sum((1 - length) * stride for length, stride in pairs if stride < 0)
    return [n // array.itemsize for n in (first, *(s if n > 1 else 0 for n, s in pairs))]


def stretch(array: NDArray[Any]) -> NDArray[Any]:
    """A view of all the memory from the array's lowest element to its highest."""
    pairs = list(zip(array.shape, array.strides, strict=True))
    lowest = array[tuple(slice(-1, None) if stride < 0 else slice(1) for _, stride in pairs)]
    length = 1 + sum((length - 1) * abs(stride) for length, stride in pairs) // array.itemsize
    return np.lib.stride_tricks.as_strided(lowest, (length,), (array.itemsize,), writeable=False)


def check_plain(array: NDArray[Any], name: str, span: Span | None) -> None:
    if type(array) is not np.ndarray and isinstance(array, np.ma.MaskedArray):
        raise LaunchError(
            f"{name} is a masked array, and a kernel would not see its mask",
            span,
            "Pass .filled(value), and the mask as a bool array of its own if the kernel needs it.",
        )


def check_distinct_elements(array: NDArray[Any], name: str, span: Span) -> None:
    if array.size and not array.flags.forc and _overlaps_itself(array):
        raise LaunchError(
            f"elements of {name} overlap in memory, and the kernel writes to it",
            span,
            f"Pass {name}.copy().",
        )


def _overlaps_itself(array: NDArray[Any]) -> bool:
    reach = array.itemsize
    for stride, length in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if length > 1 and stride < reach:
            # The axes interleave, as in a[::2, ::3] of a narrow array; only a count can tell.
            steps = (
                np.arange(n) * step for n, step in zip(array.shape, array.strides, strict=True)
            )
            offsets = np.sort(sum(np.ix_(*steps)), axis=None)
            return bool((np.diff(offsets) < array.itemsize).any())
        reach += stride * (length - 1)
    return False


def same_storage(a: object, b: object) -> bool:
    """Whether these are one object, or NumPy views of the same elements in the same order."""
    if a is b or not (isinstance(a, np.ndarray) and isinstance(b, np.ndarray)):
        return a is b
    return (
        a.shape == b.shape
        and a.dtype == b.dtype
        and np.may_share_memory(a, b)
        and a.ctypes.data == b.ctypes.data
        and all(n == 1 or s == t for n, s, t in zip(a.shape, a.strides, b.strides, strict=True))
    )


def may_overlap(a: NDArray[Any], b: NDArray[Any]) -> bool:
    return bool(np.may_share_memory(a, b, max_work=_OVERLAP_EFFORT))  # type: ignore[arg-type]
