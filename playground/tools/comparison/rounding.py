"""The limits on what rounding may do, and the tests that both analyses of an output share.

`float64_analysis` tells rounding from a mistake in a kernel with IR; `perturbation` in the rest.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.ir import Type
from playground.compiler.ir.types import dtype_kind
from playground.tools.comparison.candidates import Setup
from playground.tools.comparison.matching import (
    absolute_errors,
    magnitudes,
    sample,
    typical_magnitude,
)
from playground.tools.comparison.report import Cause, OutputReport

Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]
Indices = NDArray[np.intp]  # flat indices

EPS32, EPS64 = 2.0**-23, 2.0**-52
# The relative error that rounding may cause, by the narrowest float.
ACCEPTABLE = {Type.BF16: 0.1, Type.F16: 3e-2, Type.F32: 1e-3, Type.F64: 1e-6}
MOST_FLOAT64 = 1e-12  # the largest relative error of a float64 result that passes unmeasured
_FEW = 0.02  # the share of the elements that may sit on a threshold
# Where terms cancel, no formula keeps the result's digits. An error then passes if it is this
# share of what `perturbed` inputs change: for float32, a hundred roundings of the terms.
CANCELLED = {Type.BF16: 2.0, Type.F16: 2.0, Type.F32: 0.05, Type.F64: 1e-8}
FEWEST_EQUAL = 8  # with fewer elements, a result may equal the reference bit for bit by chance
_LONGEST_SUM_ERROR = 1e-5  # about the relative error of a sum of a million terms


@dataclass(frozen=True)
class Oracle:
    """What one output is compared with."""

    setup: Setup
    dtype: np.dtype[Any]  # of the output
    expected: NDArray[Any]
    wide: NDArray[Any]  # the same from float64 inputs, as far as that can be had
    sizes: NDArray[Any]  # what errors are relative to: `wide`, or its complex numbers' moduli
    exact: bool = False  # nothing in `wide` was rounded to less than float64
    same_kernel: bool = False  # it is this kernel's result on another back end

    @property
    def is_complex(self) -> bool:
        """Whether the output is one part of complex numbers."""
        return self.sizes is not self.wide

    @property
    def needs_float64(self) -> bool:
        """Whether the output has room for digits that float32 lacks, and the reference has them."""
        if not self.dtype == self.expected.dtype == np.float64:
            return False
        some = sample(self.expected)
        return not np.array_equal(some.astype(np.float32), some, equal_nan=True)

    def acceptable(self, at: Indices, share: float) -> Floats:
        """The largest errors with which these elements are still of use."""
        usual = typical_magnitude(self.sizes, 0.75)
        if self.is_complex:  # most of a spectrum may be empty, and gets the rounding of its peaks
            usual = max(usual, float(np.sqrt(np.mean(magnitudes(self.sizes) ** 2))))
        if not usual:  # the result should be all zeros, so take the scale from the inputs
            usual = min(map(typical_magnitude, self.setup.float_inputs.values()), default=1) / 10
        scale = np.maximum(magnitudes(self.sizes.reshape(-1)[at]), usual)
        if dtype_kind(self.dtype) == "f":
            return share * scale
        # To be out by one matters little in a count or a grey level, but it inverts a mask.
        return np.maximum(share * scale, float(typical_magnitude(self.wide, 1) >= 8))

    def float64_digits(self, accumulates: bool) -> float:
        """The relative error of a float64 result that passes without being measured."""
        terms = max((a.size for a in self.setup.originals.values()), default=0) * accumulates
        # Equal terms all round the same way, so their errors add up where others mostly cancel.
        parts = map(sample, self.setup.float_inputs.values())
        equal = any(8 * np.unique(part).size <= part.size for part in parts)
        return min((64 + (terms / 8 if equal else math.sqrt(terms))) * EPS64, MOST_FLOAT64)


@dataclass(frozen=True)
class Diagnosis:
    cause: Cause | None = None  # None if the output needs no explaining
    wrong: Indices | None = None  # None if it passes
    device_too: bool = False  # some of them are out by more than the cause explains


def is_identical(output: OutputReport) -> bool:
    """Whether it equals the expected values, in enough elements to need no analysis."""
    values = output.values
    if output.max_abs_error != 0:
        return False
    enough = values.size >= FEWEST_EQUAL or not values.size
    return dtype_kind(values.dtype) != "f" or (enough and bool(np.isfinite(values).all()))


def distance(a: NDArray[Any], b: NDArray[Any], at: Indices | None = None) -> Floats:
    a, b = (each.reshape(-1) if at is None else each.reshape(-1)[at] for each in (a, b))
    return absolute_errors(a, b).astype(np.float64, copy=False)


def finite(errors: Floats) -> Floats:
    return np.where(np.isinf(errors), 0, errors)


def is_few(count: int, size: int) -> bool:
    return count <= max(_FEW * size, 2 if size >= 16 else 0)


def like_jumps(errors: Floats, witnessed: Floats) -> bool:
    """Whether these jumps are no more, and no larger, than those that rounding was seen to make."""
    count = int(np.count_nonzero(witnessed))
    return errors.size <= 4 * count and bool(errors.max(initial=0) <= 4 * witnessed.max(initial=0))


def is_long_sum_rounding(expected: NDArray[Any], result: NDArray[Any]) -> bool:
    """Whether the reference has the errors that come of adding many float32 terms in order.

    NumPy adds so in `cumsum` and over any axis but the last, and loses more than a good kernel.
    """
    if expected.dtype != np.float32 or expected.size < 8:
        return False
    errors = expected.astype(np.float64) - result
    if not np.isfinite(errors).all():
        return False
    running = (_is_random_walk(errors, expected, axis) for axis in range(expected.ndim))
    return _is_scatter(errors, expected) or any(running)


def is_running_sum(expected: NDArray[Any], result: NDArray[Any]) -> bool:
    """For float64: a total that starts small, and whose error grows by a rounding a step."""
    errors, sizes = expected - result, np.abs(expected)
    for axis in range(expected.ndim if expected.size >= 8 else 0):
        largest = np.maximum.accumulate(sizes, axis=axis)
        grows = 8 * largest.take(0, axis).mean() <= largest.take(-1, axis).mean()
        steady = np.abs(np.diff(errors, axis=axis, prepend=0)) <= 4 * EPS64 * largest
        if grows and steady.all() and (np.abs(errors) <= MOST_FLOAT64 * largest).all():
            return True
    return False


def _is_random_walk(errors: NDArray[Any], expected: NDArray[Any], axis: int) -> bool:
    """A running sum starts small, and its error grows by one rounding at each step."""
    errors, sizes = np.moveaxis(errors, axis, -1), np.abs(np.moveaxis(expected, axis, -1))
    units = EPS32 * np.maximum.accumulate(sizes, axis=-1)
    reach = 4 + 2 * np.sqrt(np.arange(errors.shape[-1]))
    return bool(
        8 * units[..., 0].mean() <= units[..., -1].mean()
        and (np.abs(errors) <= reach * units).all()
        and (np.abs(np.diff(errors)) <= 4 * units[..., 1:]).all()
    )


def _is_scatter(errors: NDArray[Any], expected: NDArray[Any]) -> bool:
    """Separate sums have errors that are small, alike in size, unbiased and unrelated.

    The errors of a mistake gather in some elements, or share a sign.
    """
    sizes = np.maximum(np.abs(expected), typical_magnitude(expected, 0.75))
    shares = (errors * np.sign(expected) / sizes).reshape(-1)
    spread, chance = math.sqrt(np.mean(shares**2)), min(4 / math.sqrt(shares.size), 0.85)
    return bool(
        spread <= _LONGEST_SUM_ERROR
        and np.abs(shares).max() <= 12 * np.median(np.abs(shares))
        and abs(shares.mean()) <= chance * spread
        and np.mean(shares[1:] * shares[:-1]) <= chance * spread**2
    )
