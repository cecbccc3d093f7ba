"""The terms in which rounding is told from a mistake, and the limits on what it may do.

Recognises a reference array whose rounding is that of adding many terms in order.

NumPy does so in `cumsum` and over any axis but the last, and then loses more than a good kernel.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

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
Places = NDArray[np.intp]  # flat indices

EPS32, EPS64 = 2.0**-23, 2.0**-52
# The share of a result that rounding may take, by the bytes of the narrowest float.
BEARABLE = {2: 3e-2, 4: 1e-3, 8: 1e-6}
MOST_FLOAT64 = 1e-12  # the largest share of a float64 result that rounding may take unmeasured
_FEW = 0.02  # of the elements may sit on a threshold
# Where terms cancel, no formula keeps the result's digits. An error is then bearable if it is this
# share of what `nudged` inputs change: for float32, a hundred roundings of the terms.
CANCELLED = {2: 2.0, 4: 0.05, 8: 1e-8}
FEWEST_EQUAL = 8  # elements that equal the reference's bit for bit, for that to be no accident


@dataclass(frozen=True)
class Standard:
    """What an output is held to."""

    expected: NDArray[Any]
    wide: NDArray[Any]  # the same from float64 inputs, as far as that can be had
    exact: bool = False  # nothing in `wide` was rounded to less than float64
    same_kernel: bool = False  # it is this kernel's result on another back end


@dataclass(frozen=True)
class Diagnosis:
    cause: Cause | None = None  # None if the output needs no explaining
    wrong: Places | None = None
    device_too: bool = False  # some of them are out by more than the cause explains


def is_identical(output: OutputReport) -> bool:
    """Whether it is so plainly right that no measurement could show otherwise."""
    values = output.values
    if output.max_abs_error != 0:
        return False
    enough = values.size >= FEWEST_EQUAL or not values.size
    return values.dtype.kind != "f" or (enough and bool(np.isfinite(values).all()))


def distance(a: NDArray[Any], b: NDArray[Any], at: Places | None = None) -> Floats:
    a, b = (each.reshape(-1) if at is None else each.reshape(-1)[at] for each in (a, b))
    return absolute_errors(a, b).astype(np.float64, copy=False)


def finite(errors: Floats) -> Floats:
    return np.where(np.isinf(errors), 0, errors)


def bearable(
    setup: Setup, dtype: np.dtype[Any], wide: NDArray[Any], at: Places, share: float
) -> Floats:
    """The errors that leave these elements of use."""
    usual = typical_magnitude(wide, 0.75)
    if not usual:  # a residual that should be all zeros has only its inputs to be small beside
        usual = min(map(typical_magnitude, setup.float_inputs.values()), default=1) / 10
    scale = np.maximum(magnitudes(wide.reshape(-1)[at]), usual)
    if dtype.kind == "f":
        return share * scale
    # One step is little in a count or a grey level, and everything in a mask.
    return np.maximum(share * scale, float(typical_magnitude(wide, 1) >= 8))


def needs_float64(values: NDArray[Any], expected: NDArray[Any]) -> bool:
    """Whether the output has room for digits that float32 lacks, and the reference gives them."""
    if not values.dtype == expected.dtype == np.float64:
        return False
    some = sample(expected)
    return not np.array_equal(some.astype(np.float32), some, equal_nan=True)


def float64_digits(setup: Setup, accumulates: bool) -> float:
    """The share of a float64 result that a library's functions and sums may take unmeasured."""
    terms = max((array.size for array in setup.originals.values()), default=0) if accumulates else 0
    # Equal terms all round the same way, so their errors add up where others mostly cancel.
    equal = any(
        8 * np.unique(part).size <= part.size for part in map(sample, setup.float_inputs.values())
    )
    return min((64 + (terms / 8 if equal else math.sqrt(terms))) * EPS64, MOST_FLOAT64)


def is_few(count: int, size: int) -> bool:
    return count <= max(_FEW * size, 2 if size >= 16 else 0)


def like_jumps(errors: Floats, witnessed: Floats) -> bool:
    """Whether these jumps are no more, and no larger, than those that rounding was seen to make."""
    count = int(np.count_nonzero(witnessed))
    return errors.size <= 4 * count and bool(errors.max(initial=0) <= 4 * witnessed.max(initial=0))


_LARGEST = 1e-5  # about the relative error of a million terms


def is_long_sum_rounding(expected: NDArray[Any], result: NDArray[Any]) -> bool:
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

    A mistake has a place or a direction.
    """
    sizes = np.maximum(np.abs(expected), typical_magnitude(expected, 0.75))
    shares = (errors * np.sign(expected) / sizes).reshape(-1)
    spread, chance = math.sqrt(np.mean(shares**2)), min(4 / math.sqrt(shares.size), 0.85)
    return bool(
        spread <= _LARGEST
        and np.abs(shares).max() <= 12 * np.median(np.abs(shares))
        and abs(shares.mean()) <= chance * spread
        and np.mean(shares[1:] * shares[:-1]) <= chance * spread**2
    )
