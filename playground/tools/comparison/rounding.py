"""The terms in which rounding is told from a mistake, and the limits on what it may do."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.tools.comparison.job import Job
from playground.tools.comparison.matching import absolute_errors
from playground.tools.comparison.report import Cause, OutputReport
from playground.tools.comparison.tolerance import magnitudes, sample, typical_magnitude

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
class Ruling:
    cause: Cause | None = None  # None if the output needs no explaining
    wrong: Places | None = None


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
    job: Job, dtype: np.dtype[Any], wide: NDArray[Any], at: Places, share: float
) -> Floats:
    """The errors that leave these elements of use."""
    usual = typical_magnitude(wide, 0.75)
    if not usual:  # a residual that should be all zeros has only its inputs to be small beside
        usual = min(map(typical_magnitude, job.float_inputs.values()), default=1) / 10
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


def float64_digits(job: Job, accumulates: bool) -> float:
    """The share of a float64 result that a library's functions and sums may take unmeasured."""
    terms = max((array.size for array in job.originals.values()), default=0) if accumulates else 0
    # Equal terms all round the same way, so their errors add up where others mostly cancel.
    equal = any(
        8 * np.unique(part).size <= part.size for part in map(sample, job.float_inputs.values())
    )
    return min((64 + (terms / 8 if equal else math.sqrt(terms))) * EPS64, MOST_FLOAT64)


def is_few(count: int, size: int) -> bool:
    return count <= max(_FEW * size, 2 if size >= 16 else 0)


def like_jumps(errors: Floats, witnessed: Floats) -> bool:
    """Whether these jumps are no more, and no larger, than those that rounding was seen to make."""
    count = int(np.count_nonzero(witnessed))
    return errors.size <= 4 * count and bool(errors.max(initial=0) <= 4 * witnessed.max(initial=0))
