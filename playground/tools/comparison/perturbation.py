"""Measures the rounding of work that has no IR to widen: a shader, a plain function or an op.

Along a line of evenly spaced inputs the true result is nearly a cubic, whose fourth difference is
zero. What the fourth difference of the computed results holds is therefore rounding error.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.runtime.launchable import Arrays
from playground.tools.comparison.candidates import Setup
from playground.tools.comparison.matching import (
    least,
    magnitudes,
    narrowest,
    sample,
    typical_magnitude,
)
from playground.tools.comparison.report import OutputReport
from playground.tools.comparison.reruns import LAST_DIGITS, last_digit_changed, nudged
from playground.tools.comparison.rounding import (
    BEARABLE,
    CANCELLED,
    EPS32,
    EPS64,
    Diagnosis,
    Floats,
    Mask,
    Places,
    Standard,
    bearable,
    distance,
    finite,
    float64_digits,
    is_few,
    is_long_sum_rounding,
    like_jumps,
    needs_float64,
)

_Run = Callable[[Arrays], NDArray[Any]]  # gives the output for changed inputs

_LINES = 8
_DEVIATIONS = 6
_FOURTH_DIFFERENCE = {-2: 1, -1: -4, 1: -4, 2: 1}  # and 6 at 0
# A GPU's own maths functions are out by an amount that varies smoothly, which no probe can see.
_COARSEST, _COARSEST_ERROR = {"sin", "cos", "tan", "asin", "acos", "atan", "atan2"}, 2.0**-11
_COARSE = _COARSEST | {
    *("exp", "exp2", "log", "log2", "pow"),
    *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
}


def diagnose_by_perturbation(
    setup: Setup, output: OutputReport, standard: Standard, run: _Run
) -> Diagnosis:
    values = output.values
    errors = np.minimum(distance(values, standard.expected), distance(values, standard.wide))
    if values.dtype.kind == "f":
        errors -= _last_digits(setup, output, standard)
        errors -= 4 * finite(distance(standard.expected, standard.wide))
    at = np.flatnonzero(errors > 0)
    if at.size and values.dtype.kind == "f":
        at = at[_beyond_noise(setup, values, standard, run, at, errors[at])]
    if at.size and not is_long_sum_rounding(standard.wide, values):
        if (
            setup.call.functions_called & _COARSEST
            and errors.max() < _COARSEST_ERROR * typical_magnitude(values, 1)
        ):
            return Diagnosis("coarse", at)
        return _rule_on_jumps(setup, values, standard, run, at, errors[at])
    if output.mismatched is None:
        return Diagnosis()
    return Diagnosis("rounding" if values.dtype.kind == "f" else "threshold")


def _beyond_noise(
    setup: Setup, values: NDArray[Any], standard: Standard, run: _Run, at: Places, errors: Floats
) -> Mask:
    wrong = np.ones(at.size, bool)
    if not setup.float_inputs or np.isinf(errors).any():
        return wrong
    if setup.call.must_be_repeatable and distance(run({}), values).any():  # a race, not rounding
        return wrong
    size = narrowest([values.dtype, *(a.dtype for a in setup.float_inputs.values())]).dtype.itemsize
    ceiling = bearable(setup, values.dtype, standard.wide, at, BEARABLE[size])
    squares, response = np.zeros(values.size), np.zeros(at.size)
    doubles, digits = _has_float64_data(setup, values, standard), np.zeros(at.size)
    for line in range(1, _LINES + 1):
        squares += _noise(setup, values, run, line) ** 2
        changes = nudged(setup, line)
        response = np.maximum(response, finite(distance(run(changes), values, at)))
        if doubles:  # each input has the last digits of its own dtype
            narrow = {key: array for key, array in changes.items() if array.itemsize < 8}
            part = finite(distance(run(narrow), values, at)) if narrow else 0
            digits = np.maximum(digits, 16 * (part + response * EPS64 / EPS32))
        deviation = np.sqrt(squares / line)
        usual = 3 * typical_magnitude(deviation) if values.size > 1 else 0
        allowed = _DEVIATIONS * np.maximum(deviation[at], usual)
        allowed = np.maximum(allowed, LAST_DIGITS * (digits if doubles else response))
        allowed = np.minimum(allowed, np.maximum(ceiling, CANCELLED[size] * response))
        wrong = errors > allowed
        if not wrong.any() or (line > 2 and (errors > 10 * allowed).any()):
            break
    return wrong


def _last_digits(setup: Setup, output: OutputReport, standard: Standard) -> Floats:
    assert output.tolerance is not None
    relative, coarse = output.tolerance.rtol, setup.call.functions_called & _COARSE
    precision = narrowest([output.values.dtype, standard.wide.dtype])
    if precision.bits == 32 and setup.float_inputs and not coarse:
        relative = 8 * float(precision.eps)
    elif _has_float64_data(setup, output.values, standard) and not coarse:
        relative = float64_digits(setup, accumulates=True)
    floor = max(relative * typical_magnitude(standard.wide), least(precision))
    return relative * magnitudes(standard.wide) + floor


def _has_float64_data(setup: Setup, values: NDArray[Any], standard: Standard) -> bool:
    given = any(array.itemsize == 8 for array in setup.float_inputs.values())
    return given and needs_float64(values, standard.expected)


def _noise(setup: Setup, values: NDArray[Any], run: _Run, line: int) -> Floats:
    """A sample of each element's rounding error."""
    random, steps = np.random.default_rng(line), {}
    total = 6 * values.reshape(-1).astype(np.float64)
    with np.errstate(all="ignore"):
        for key, array in setup.float_inputs.items():
            # A step follows the spread of the data where that is small beside their offset.
            numbers = sample(array).astype(np.float64)
            spread = float(numbers[np.isfinite(numbers)].std()) if np.isfinite(numbers).any() else 0
            reach = np.minimum(magnitudes(array).reshape(array.shape), spread or math.inf)
            reach = reach * 2.0 ** (-5 if array.itemsize == 2 else -9)
            moved = np.asarray(array + reach * (random.random(array.shape) - 0.5), array.dtype)
            steps[key] = np.nan_to_num(moved - array)
        for place, weight in _FOURTH_DIFFERENCE.items():
            result = run(
                {
                    key: np.asarray(setup.originals[key] + place * step)
                    for key, step in steps.items()
                }
            )
            total += weight * result.reshape(-1).astype(np.float64)
    return magnitudes(total) / math.sqrt(70)  # the sum of the weights' squares


def _rule_on_jumps(
    setup: Setup, values: NDArray[Any], standard: Standard, run: _Run, at: Places, errors: Floats
) -> Diagnosis:
    large = errors > bearable(setup, values.dtype, standard.wide, at, BEARABLE[4])
    steps = values.dtype.kind != "f" or large.all()
    if steps and np.isfinite(errors).all() and is_few(int(large.sum()), values.size):
        jumps = finite(distance(standard.expected, standard.wide))
        for changes in last_digit_changed(setup):
            jumps = np.maximum(jumps, finite(distance(run(changes), values)))
        jumps[jumps < errors.min() / 4] = 0
        if like_jumps(errors, jumps):
            return Diagnosis("threshold")
    return Diagnosis("unexplained", at)
