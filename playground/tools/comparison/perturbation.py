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

from playground.compiler.ir import Type
from playground.compiler.ir.types import dtype_kind
from playground.runtime.launchable import Arrays
from playground.tools.comparison import matching, rounding
from playground.tools.comparison.error_estimates import LAST_DIGITS, last_digit_changed, perturbed
from playground.tools.comparison.report import OutputReport
from playground.tools.comparison.rounding import Diagnosis, Floats, Indices, Mask, Oracle

_Run = Callable[[Arrays], NDArray[Any]]  # gives the output for changed inputs

_LINES = 8  # the most samples of the rounding
_DEVIATIONS = 6  # an error of more standard deviations is a mistake
_REACH = {Type.BF16: 2.0**-3, Type.F16: 2.0**-5}  # of a step, which must span several last digits
_FOURTH_DIFFERENCE = {-2: 1, -1: -4, 1: -4, 2: 1}  # and 6 at 0
# The error of a GPU's own maths functions varies smoothly, so differences cannot show it.
_COARSEST, _COARSEST_ERROR = {"sin", "cos", "tan", "asin", "acos", "atan", "atan2"}, 2.0**-11
_COARSE = _COARSEST | {
    *("exp", "exp2", "log", "log2", "pow"),
    *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
}


class PerturbationAnalysis:
    def __init__(
        self,
        oracle: Oracle,
        output: OutputReport,
        run: _Run,
        other_part: tuple[_Run, NDArray[Any]] | None,
    ) -> None:
        """`other_part` has the runs and the values of the rest of a complex output."""
        self._other_part = other_part
        self._oracle, self._output, self._values, self._run = oracle, output, output.values, run
        self._setup, self._inputs = oracle.setup, oracle.setup.float_inputs
        has_doubles = any(array.itemsize == 8 for array in self._inputs.values())
        self._is_double = has_doubles and oracle.needs_float64

    def diagnose(self) -> Diagnosis:
        oracle, values, is_float = self._oracle, self._values, dtype_kind(self._values.dtype) == "f"
        errors = np.minimum(
            rounding.distance(values, oracle.expected), rounding.distance(values, oracle.wide)
        )
        if is_float:
            errors -= self._last_digits()
            errors -= 4 * rounding.finite(rounding.distance(oracle.expected, oracle.wide))
        at = np.flatnonzero(errors > 0)
        if at.size and is_float:
            at = at[self._beyond_rounding(at, errors[at])]
        if at.size and not rounding.is_long_sum_rounding(oracle.wide, values):
            is_coarse = self._setup.call.functions_called & _COARSEST
            if is_coarse and errors.max() < _COARSEST_ERROR * matching.typical_magnitude(values, 1):
                return Diagnosis("coarse", at)
            if self._are_jumps(at, errors[at]):
                return Diagnosis("threshold")
            return Diagnosis("unexplained", at)
        if self._output.mismatched is None:
            return Diagnosis()
        return Diagnosis("rounding" if is_float else "threshold")

    def _change(self, inputs: Arrays, at: Indices | None = None) -> Floats:
        """How far the result moves with these inputs."""
        return rounding.finite(rounding.distance(self._run(inputs), self._values, at))

    def _beyond_rounding(self, at: Indices, errors: Floats) -> Mask:
        values, wrong = self._values, np.ones(at.size, bool)
        if not self._inputs or np.isinf(errors).any():
            return wrong
        if self._setup.call.must_be_repeatable and rounding.distance(self._run({}), values).any():
            return wrong  # a race, which the fourth difference would take for rounding
        type = matching.narrowest([values.dtype, *(a.dtype for a in self._inputs.values())])
        ceiling = self._oracle.acceptable(at, rounding.ACCEPTABLE[type])
        squares, response, digits = np.zeros(values.size), np.zeros(at.size), np.zeros(at.size)
        for line in range(1, _LINES + 1):
            squares += self._sample_rounding(line) ** 2
            changes = perturbed(self._setup, line)
            response = np.maximum(response, self._change(changes, at))
            if other := self._other_part:  # a term may lie wholly there, and round into this part
                moved = rounding.distance(other[0](changes), other[1], at)
                response = np.maximum(response, rounding.finite(moved))
            if self._is_double:  # each input has the last digits of its own dtype
                narrow = {key: array for key, array in changes.items() if array.itemsize < 8}
                part = self._change(narrow, at) if narrow else 0
                digits = np.maximum(
                    digits, 16 * (part + response * rounding.EPS64 / rounding.EPS32)
                )
            deviation = np.sqrt(squares / line)
            usual = 3 * matching.typical_magnitude(deviation) if values.size > 1 else 0
            allowed = _DEVIATIONS * np.maximum(deviation[at], usual)
            allowed = np.maximum(allowed, LAST_DIGITS * (digits if self._is_double else response))
            allowed = np.minimum(allowed, np.maximum(ceiling, rounding.CANCELLED[type] * response))
            wrong = errors > allowed
            if not wrong.any() or (line > 2 and (errors > 10 * allowed).any()):
                break
        return wrong

    def _last_digits(self) -> Floats:
        """How far the result may be out without any measurement."""
        assert self._output.tolerance is not None
        relative, wide = self._output.tolerance.rtol, self._oracle.sizes
        dtypes = self._values.dtype, wide.dtype
        is_coarse = self._setup.call.functions_called & _COARSE
        if matching.narrowest(dtypes) is Type.F32 and self._inputs and not is_coarse:
            relative = 8 * Type.F32.eps
        elif self._is_double and not is_coarse:
            relative = self._oracle.float64_digits(accumulates=True)
        floor = max(relative * matching.typical_magnitude(wide), matching.least(dtypes))
        return relative * matching.magnitudes(wide) + floor

    def _sample_rounding(self, line: int) -> Floats:
        """The fourth difference along one random line, scaled to the error of a single result."""
        random, inputs, steps = np.random.default_rng(line), self._inputs, {}
        total = 6 * self._values.reshape(-1).astype(np.float64)
        for key, array in inputs.items():
            # A step follows the spread of the data where that is small beside their offset.
            numbers = matching.sample(array).astype(np.float64)
            spread = float(numbers[np.isfinite(numbers)].std()) if np.isfinite(numbers).any() else 0
            reach = np.minimum(matching.magnitudes(array).reshape(array.shape), spread or math.inf)
            reach = reach * _REACH.get(matching.narrowest([array.dtype]), 2.0**-9)
            moved = np.asarray(array + reach * (random.random(array.shape) - 0.5), array.dtype)
            steps[key] = np.nan_to_num(moved - array)
        for place, weight in _FOURTH_DIFFERENCE.items():
            point = {
                key: np.asarray(inputs[key] + place * step, step.dtype)
                for key, step in steps.items()
            }
            total += weight * self._run(point).reshape(-1).astype(np.float64)
        return matching.magnitudes(total) / math.sqrt(70)  # the sum of the weights' squares

    def _are_jumps(self, at: Indices, errors: Floats) -> bool:
        """Whether these are a few whole steps, such as the last digit of an input also causes."""
        oracle, values = self._oracle, self._values
        large = errors > oracle.acceptable(at, rounding.ACCEPTABLE[Type.F32])
        steps = dtype_kind(values.dtype) != "f" or large.all()
        if not (
            steps and np.isfinite(errors).all() and rounding.is_few(int(large.sum()), values.size)
        ):
            return False
        jumps = rounding.finite(rounding.distance(oracle.expected, oracle.wide))
        for changes in last_digit_changed(self._setup):
            jumps = np.maximum(jumps, self._change(changes))
        jumps[jumps < errors.min() / 4] = 0
        return rounding.like_jumps(errors, jumps)
