"""Compares an array with the expected one, element by element, within a tolerance.

Unless the user gives the tolerance, this is only a first test: `judge` settles what it leaves open.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.ir.types import Type, dtype_kind, standard, type_of_dtype
from playground.tools import leaves
from playground.tools.comparison.report import OutputReport, Tolerance

_LOW_BITS = 2**11 - 1  # what float64 cannot hold of a 64-bit integer

# By the narrowest float involved: room for a chain of a GPU's maths functions.
_BASE = {Type.BF16: 1.6e-2, Type.F16: 4e-3, Type.F32: 1e-5, Type.F64: 1e-12}
_SAMPLE_SIZE = 4096


def match(
    values: NDArray[Any],
    expected: NDArray[Any],
    tolerance: Tolerance,
    unwritten: NDArray[np.bool_] | None = None,
    partial: bool = False,
    sizes: NDArray[Any] | None = None,
) -> OutputReport:
    """Never-written elements are compared only if `partial`; otherwise they are their own fault.

    The tolerance is relative to the `sizes`, which by default are the expected values.
    """
    errors = absolute_errors(values, expected)
    if unwritten is not None and not partial:
        errors[unwritten.reshape(-1)] = 0
    mismatched = beyond(errors, expected if sizes is None else sizes, tolerance)
    found = bool(mismatched.any())

    if found:
        worst = int(np.where(mismatched, errors, 0).argmax())
    elif unwritten is not None and not partial:
        worst = int(unwritten.argmax())
    else:
        worst = int(errors.argmax()) if errors.size else 0
    return OutputReport(
        values,
        expected,
        tolerance,
        mismatched.reshape(values.shape) if found else None,
        unwritten,
        float(errors.max(initial=0)),
        position(worst, values.shape) if values.size else None,
    )


def sizes_of(name: str, arrays: Mapping[str, NDArray[Any]]) -> NDArray[Any]:
    """What an error in this array is relative to: for a part of a complex number, the modulus."""
    array, other = arrays[name], leaves.other_part(name, arrays)
    if other is None or dtype_kind(array.dtype) != "f":
        return array
    with np.errstate(all="ignore"):
        modulus = np.hypot(array, arrays[other])
    return np.where(np.isfinite(modulus), modulus, array)


def are_alike(values: NDArray[Any], others: NDArray[Any]) -> bool:
    """Whether they are equal but for their last digits."""
    share = 4 * narrowest([values.dtype]).eps if dtype_kind(values.dtype) == "f" else 0.0
    tolerance = Tolerance(share, share * typical_magnitude(others))
    return values.shape == others.shape and match(values, others, tolerance).mismatched is None


def absolute_errors(values: NDArray[Any], expected: NDArray[Any]) -> NDArray[Any]:
    """Flat and never NaN: NaN or an infinity is at 0 from its like and at inf from all else."""
    own = values.dtype
    values, expected = standard(values).reshape(-1), standard(expected).reshape(-1)
    if dtype_kind(values.dtype) != "f" and dtype_kind(expected.dtype) != "f":
        return _integer_distance(values, expected)

    with np.errstate(all="ignore"):
        if dtype_kind(values.dtype) != "f" and values.itemsize == 8:
            low = values & _LOW_BITS
            errors = ((values - low).astype(np.float64) - expected) + low
        else:
            errors = np.subtract(values, expected, dtype=np.result_type(values, expected, "f4"))
        np.abs(errors, out=errors)
        if not np.isfinite(errors.max(initial=0)):
            special = np.flatnonzero(~np.isfinite(errors))
            got, wanted = values[special], expected[special]
            if dtype_kind(values.dtype) == "f":
                wanted = standard(wanted.astype(own))  # too large for the output: inf is right
            alike = (got == wanted) | (np.isnan(got) & np.isnan(wanted))
            errors[special] = np.where(alike, 0, np.inf)
        if dtype_kind(values.dtype) != "f":
            apart = np.flatnonzero(errors)
            errors[apart[errors[apart] <= _rounding_of_whole(expected[apart])]] = 0
    return np.asarray(errors)


def _rounding_of_whole(expected: NDArray[Any]) -> NDArray[Any]:
    """A float stands for a whole number if it is within its last digits, or can come no nearer."""
    unit = np.nan_to_num(np.spacing(np.maximum(np.abs(expected), 1)))
    return np.asarray(np.where(unit >= 2, unit / 2, np.minimum(4 * unit, 0.25)))


def beyond(errors: NDArray[Any], expected: NDArray[Any], tolerance: Tolerance) -> NDArray[np.bool_]:
    """Which of the flat errors exceed the tolerance."""
    if tolerance.rtol == 0:
        return np.asarray(errors > tolerance.atol)
    with np.errstate(all="ignore"):
        allowed = np.abs(standard(expected).reshape(-1), dtype=errors.dtype)
        allowed *= tolerance.rtol
        allowed += tolerance.atol
    return np.asarray((errors > allowed) | np.isinf(errors))


def position(flat_index: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(int(index) for index in np.unravel_index(flat_index, shape))


def _integer_distance(values: NDArray[Any], expected: NDArray[Any]) -> NDArray[np.float64]:
    """Subtracts before converting, so that 2**62 and 2**62 + 1 stay apart."""
    errors = np.zeros(values.size)
    differing = np.flatnonzero(values != expected)
    got, wanted = values[differing], expected[differing]
    wrapped = got.astype(np.uint64) - wanted.astype(np.uint64)
    near = np.abs(wrapped.view(np.int64).astype(np.float64))
    far = np.abs(got.astype(np.float64) - wanted.astype(np.float64))
    errors[differing] = np.where(far < 2.0**62, near, far)
    return errors


def _floats(dtypes: Iterable[np.dtype[Any]]) -> list[Type]:
    return [Type.F64, *(type for type in map(type_of_dtype, dtypes) if type and type.is_float)]


def narrowest(dtypes: Iterable[np.dtype[Any]]) -> Type:
    """The float with the fewest digits."""
    return max(_floats(dtypes), key=lambda type: type.eps)


def choose_tolerance(
    values: NDArray[Any],
    expected: NDArray[Any],
    inputs: Iterable[np.dtype[Any]] = (),
    rtol: float | None = None,
    atol: float | None = None,
) -> Tolerance:
    """The tolerances given, completed with defaults that suit the dtypes and the values."""
    if dtype_kind(values.dtype) != "f":
        return Tolerance(rtol or 0.0, atol or 0.0)
    dtypes = [values.dtype, expected.dtype, *inputs]
    base = _BASE[narrowest(dtypes)]
    absolute = (base if rtol is None else min(base, rtol)) * typical_magnitude(expected)
    if rtol != 0:
        absolute = max(absolute, least(dtypes))
    # The tolerance that the verdict prints is exactly the one applied.
    return Tolerance(
        base if rtol is None else rtol, float(f"{absolute:.1e}") if atol is None else atol
    )


def least(dtypes: Iterable[np.dtype[Any]]) -> float:
    """Devices may flush subnormals to zero, but float16 is computed in float32 and keeps them."""
    tiny = {Type.F16: 2.0**-24, Type.F64: 2.0**-1022}
    return max(tiny.get(type, 2.0**-126) for type in _floats(dtypes))


def typical_magnitude(array: NDArray[Any], quantile: float = 0.25) -> float:
    """A quantile of the finite, non-zero magnitudes, which no outlier can raise."""
    magnitudes = _nonzero_magnitudes(sample(array))
    if magnitudes.size < _SAMPLE_SIZE // 64 and array.size > _SAMPLE_SIZE:
        magnitudes = _nonzero_magnitudes(array[array != 0])
    return float(np.quantile(magnitudes, quantile, method="lower")) if magnitudes.size else 0.0


def magnitudes(array: NDArray[Any]) -> NDArray[np.float64]:
    """Flat, with 0 for NaN and the infinities."""
    sizes: NDArray[np.float64] = np.abs(array.reshape(-1), dtype=np.float64)
    sizes[~np.isfinite(sizes)] = 0
    return sizes


def _nonzero_magnitudes(array: NDArray[Any]) -> NDArray[np.float64]:
    sizes = magnitudes(array)
    return sizes[sizes > 0]


def sample(array: NDArray[Any]) -> NDArray[Any]:
    """Some elements, the same ones each time. A fixed stride could land in a single column."""
    if array.size <= _SAMPLE_SIZE:
        return array.reshape(-1)
    return array.flat[np.random.default_rng(0).integers(array.size, size=_SAMPLE_SIZE)]
