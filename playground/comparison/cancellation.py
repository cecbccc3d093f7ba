"""Tells the rounding error of terms that cancel from a wrong answer.

Where large terms cancel, as in `q @ q.T` or the sum of centred data, the rounding error follows
the size of the terms, which the result does not show. Running the kernel on slightly nudged inputs
does show it, for each element: the result moves by the nudge times the size of its terms.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.comparison.matching import absolute_errors
from playground.comparison.report import OutputReport
from playground.comparison.tolerance import Arithmetic, exact_peak, peak_magnitude, sample
from playground.diagnostics import KernelError

# Far above rounding, so that a race or a branch taken differently earns almost no allowance.
_NUDGE = 2.0**-9
# One random nudge can miss an element by chance; eight in a row do not.
_PROBES = 8
_HOPELESS = 1e4

Arrays = Mapping[str, NDArray[Any]]


def is_rounding(
    output: OutputReport,
    arithmetic: Arithmetic,
    inputs: Arrays,
    run: Callable[[Arrays], NDArray[Any]],
) -> bool:
    """Whether rounding explains every mismatch. `run` gives this output for changed inputs."""
    values, expected = output.values, output.expected
    floats = {name: array for name, array in inputs.items() if array.dtype.kind == "f"}
    if expected is None or output.mismatched is None or values.dtype.kind != "f" or not floats:
        return False
    precision = arithmetic.precision(values, expected)
    suspects = np.flatnonzero(output.mismatched)
    got = values.flat[suspects]
    errors = absolute_errors(got, expected.flat[suspects])
    if float(errors.max()) > _ceiling(expected, floats):
        return False
    if exact_peak(expected, arithmetic, precision) is not None:
        return False

    roundings = max(8.0, 4 * math.sqrt(arithmetic.terms(values)))
    allowed = np.zeros(suspects.size)
    random = np.random.default_rng(0)
    for probe in range(_PROBES):
        try:
            moved = run({name: _nudged(array, random) for name, array in floats.items()})
        except KernelError:
            return False  # the inputs steer indices or loops, so nudging them tells nothing
        response = absolute_errors(moved.flat[suspects], got).astype(np.float64)
        response[np.isinf(response)] = 0
        allowed = np.maximum(allowed, response * (roundings * float(precision.eps) / _NUDGE))
        if (errors <= allowed).all():
            return True
        if probe and (errors > _HOPELESS * allowed).any():
            break
    return False


def _ceiling(expected: NDArray[Any], inputs: Arrays) -> float:
    """No error passes as rounding if it shows in the picture and is the size of a lost term."""
    samples = [sample(array).astype(np.float64) for array in inputs.values()]
    finite = [numbers[np.isfinite(numbers)] for numbers in samples]
    with np.errstate(over="ignore"):
        spread = max((float(numbers.std()) for numbers in finite if numbers.size), default=0.0)
    return max(1e-3 * peak_magnitude(expected), 0.1 * spread)


def _nudged(array: NDArray[Any], random: np.random.Generator) -> NDArray[Any]:
    unit_noise = (random.random(array.shape, dtype=np.float32) - 0.5) * math.sqrt(12)
    with np.errstate(over="ignore"):
        return np.asarray(array * (1 + _NUDGE * unit_noise), dtype=array.dtype)
