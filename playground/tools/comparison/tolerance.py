"""The plain test of closeness. Without given tolerances it is only a first look: see `rounding`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.tools.comparison.report import Tolerance

# By the bytes of the narrowest float involved: room for a chain of a GPU's maths functions.
_BASE = {2: 4e-3, 4: 1e-5, 8: 1e-12}
_SAMPLE_SIZE = 4096


def narrowest(dtypes: Iterable[np.dtype[Any]]) -> np.finfo[Any]:
    return np.finfo(np.dtype(f"f{min([8, *(d.itemsize for d in dtypes if d.kind == 'f')])}"))


def choose_tolerance(
    values: NDArray[Any],
    expected: NDArray[Any],
    inputs: Iterable[np.dtype[Any]] = (),
    rtol: float | None = None,
    atol: float | None = None,
) -> Tolerance:
    """The tolerances given, completed with defaults that suit the dtypes and the values."""
    if values.dtype.kind != "f":
        return Tolerance(rtol or 0.0, atol or 0.0)
    precision = narrowest([values.dtype, expected.dtype, *inputs])
    base = _BASE[precision.dtype.itemsize]
    absolute = (base if rtol is None else min(base, rtol)) * typical_magnitude(expected)
    if rtol != 0:
        absolute = max(absolute, least(precision))
    # The tolerance that the verdict prints is exactly the one applied.
    return Tolerance(
        base if rtol is None else rtol, float(f"{absolute:.1e}") if atol is None else atol
    )


def least(precision: np.finfo[Any]) -> float:
    """Devices may flush subnormals to zero, but float16 is computed in float32 and keeps them."""
    return float(precision.smallest_subnormal if precision.bits == 16 else precision.tiny)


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
