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
from playground.comparison.tolerance import (
    Arithmetic,
    exact_peak,
    peak_magnitude,
    sample,
    typical_magnitude,
)
from playground.diagnostics import KernelError

# Far above rounding, so that a race or a branch taken differently earns almost no allowance.
_NUDGE = 2.0**-9
# The roundings that an element may be out by. In float16 so many would hide an error of 1%.
_ROUNDINGS = 8
_HALF_NUDGE, _HALF_ROUNDINGS = 2.0**-6, 2
# A random nudge leaves an element too still with about the chance `_MISS`. Probing stops once that
# is an unlikely explanation of what remains.
_MISS = 0.03
_UNLIKELY = 1e-3
_PROBES = 8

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

    eps = float(precision.eps)
    size, room = (_HALF_NUDGE, _HALF_ROUNDINGS) if precision.bits == 16 else (_NUDGE, _ROUNDINGS)
    gain = room * max(1, math.sqrt(arithmetic.terms(values)) / 2) * eps / size
    # A constant that cancels, as the 1 in log(1 + exp(x)), has no nudge to respond to. It leaves
    # small results in coarse steps, and a nudge one way or the other crosses the step in question.
    step = room * eps * min(typical_magnitude(expected, quantile=0.75), 1)
    response = np.zeros(suspects.size)
    random = np.random.default_rng(0)
    for probe in range(1, _PROBES + 1):
        noise = {name: _unit_noise(array.shape, random) for name, array in floats.items()}
        for nudge in (size, -size):
            try:
                moved = run(
                    {name: _scaled(a, 1 + nudge * noise[name]) for name, a in floats.items()}
                )
            except KernelError:
                return False  # the inputs steer indices or loops, so nudging them tells nothing
            change = absolute_errors(moved.flat[suspects], got)
            response = np.maximum(response, np.where(np.isinf(change), 0, change))
            allowed = np.maximum(gain * response, np.minimum(2 * response, step))
            unexplained = errors > allowed
            if not unexplained.any():
                return True
            if errors[unexplained].min() > step:
                break
        shortfall = float((allowed[unexplained] / errors[unexplained]).min())
        if probe > 1 and suspects.size * (_MISS * shortfall) ** probe < _UNLIKELY:
            break
    return False


def _ceiling(expected: NDArray[Any], inputs: Arrays) -> float:
    """No error passes as rounding if it shows in the picture and is the size of a lost term."""
    samples = [sample(array).astype(np.float64) for array in inputs.values()]
    finite = [numbers[np.isfinite(numbers)] for numbers in samples]
    with np.errstate(over="ignore"):
        spread = max((float(numbers.std()) for numbers in finite if numbers.size), default=0.0)
    return max(1e-3 * peak_magnitude(expected), 0.1 * spread)


def _unit_noise(shape: tuple[int, ...], random: np.random.Generator) -> NDArray[np.float32]:
    return np.asarray((random.random(shape, dtype=np.float32) - 0.5) * math.sqrt(12))


def _scaled(array: NDArray[Any], factors: NDArray[Any]) -> NDArray[Any]:
    with np.errstate(over="ignore"):
        return np.asarray(array * factors, dtype=array.dtype)
