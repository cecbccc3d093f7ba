"""How far a result may lie from the expected one when the user names no tolerance."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.comparison.report import Tolerance

# By the bytes of the narrowest float involved: room for a chain of a GPU's maths functions.
_BASE = {2: 4e-3, 4: 1e-5, 8: 1e-12}
_LOOSEST = 1e-2
_SAMPLE_SIZE = 4096


@dataclass(frozen=True)
class Arithmetic:
    """What is known of the work behind an output, and so of the rounding error in it."""

    inputs: Sequence[NDArray[Any]] = ()
    loops: bool = False
    single_precision: bool = False  # the device computes float64 in float32
    adders: int = 0  # threads that add floats atomically, perhaps all to one element

    def precision(self, values: NDArray[Any], expected: NDArray[Any]) -> np.finfo[Any]:
        arrays = (values, expected, *self.inputs)
        sizes = [array.itemsize for array in arrays if array.dtype.kind == "f"]
        return np.finfo(np.dtype(f"f{min([*sizes, 4 if self.single_precision else 8])}"))

    def terms(self, values: NDArray[Any]) -> int:
        """An estimate of how many terms add up to one element."""
        counts = [array.size // max(values.size, 1) for array in self.inputs]
        if self.loops:
            counts += [length for array in self.inputs for length in array.shape]
        return max([1, self.adders, *counts])


def choose_tolerance(
    values: NDArray[Any],
    expected: NDArray[Any],
    arithmetic: Arithmetic,
    rtol: float | None = None,
    atol: float | None = None,
) -> Tolerance:
    """The tolerances given, completed with defaults that suit the dtypes and the values."""
    if values.dtype.kind != "f":
        rounded = values.dtype.kind != "b" and expected.dtype.kind == "f"
        return Tolerance(rtol or 0.0, float(rounded) if atol is None else atol)

    precision = arithmetic.precision(values, expected)
    base = _BASE[precision.dtype.itemsize]
    # The rounding errors of a sum add up like a random walk.
    walk = 2 * float(precision.eps) * math.sqrt(arithmetic.terms(values))
    relative = min(max(base, walk), _LOOSEST)
    absolute = (base if rtol is None else min(base, rtol)) * typical_magnitude(expected)
    if rtol is None and (peak := exact_peak(expected, arithmetic, precision)) is not None:
        absolute = min(absolute, 0.25)
        if 0 < peak * float(precision.eps) <= 0.25:
            relative = min(relative, 0.25 / peak)
    if rtol != 0:
        # Devices may flush subnormals to zero, but float16 is computed in float32 and keeps them.
        least = precision.smallest_subnormal if precision.bits == 16 else precision.tiny
        absolute = max(absolute, float(least))
    return Tolerance(
        _two_digits(relative) if rtol is None else rtol,
        _two_digits(absolute) if atol is None else atol,
    )


def exact_peak(
    expected: NDArray[Any], arithmetic: Arithmetic, precision: np.finfo[Any]
) -> float | None:
    """The largest expected magnitude, if all the data are whole numbers that the floats can hold.

    Such arithmetic does not round, so a result that is out by one is wrong at any size.
    """
    arrays = (expected, *arithmetic.inputs)
    if not (all(_is_whole(sample(a)) for a in arrays) and all(_is_whole(a) for a in arrays)):
        return None
    peak = peak_magnitude(expected)
    return peak if peak * float(precision.eps) <= 2 else None


def typical_magnitude(array: NDArray[Any], quantile: float = 0.25) -> float:
    """A quantile of the finite, non-zero magnitudes, which no outlier can raise."""
    magnitudes = nonzero_magnitudes(sample(array))
    if magnitudes.size < _SAMPLE_SIZE // 64 and array.size > _SAMPLE_SIZE:
        magnitudes = nonzero_magnitudes(array[array != 0])
    return float(np.quantile(magnitudes, quantile, method="lower")) if magnitudes.size else 0.0


def peak_magnitude(array: NDArray[Any]) -> float:
    finite = np.isfinite(array)
    return max(
        abs(float(array.max(initial=0, where=finite))),
        abs(float(array.min(initial=0, where=finite))),
    )


def nonzero_magnitudes(array: NDArray[Any]) -> NDArray[np.float64]:
    magnitudes: NDArray[np.float64] = np.abs(array.astype(np.float64)).reshape(-1)
    return magnitudes[np.isfinite(magnitudes) & (magnitudes > 0)]


def sample(array: NDArray[Any]) -> NDArray[Any]:
    """Some elements, the same ones each time. A fixed stride could land in a single column."""
    if array.size <= _SAMPLE_SIZE:
        return array.reshape(-1)
    return array.flat[np.random.default_rng(0).integers(array.size, size=_SAMPLE_SIZE)]


def _is_whole(array: NDArray[Any]) -> bool:
    return array.dtype.kind != "f" or bool(np.array_equal(np.rint(array), array, equal_nan=True))


def _two_digits(number: float) -> float:
    """The tolerance that the verdict prints is exactly the one applied."""
    return float(f"{number:.1e}")
