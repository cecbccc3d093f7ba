"""Tells rounding from a mistake in one output of a kernel, by running the kernel in float64.

1. Is the formula right? In float64, a difference from the reference that reaches float32's last
   digit is a mistake. A reference that cannot be evaluated in float64 is allowed its own rounding.
2. Is what is left rounding? A back end that is much further out than the host has a fault.
3. Is that rounding acceptable, or has it ruined the result?
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.ir import Type
from playground.tools.comparison.error_estimates import (
    SPREAD,
    ErrorEstimates,
    Reruns,
    at_least_usual,
)
from playground.tools.comparison.matching import (
    beyond,
    least,
    magnitudes,
    narrowest,
    sample,
    typical_magnitude,
)
from playground.tools.comparison.report import OutputReport
from playground.tools.comparison.rounding import (
    ACCEPTABLE,
    EPS32,
    EPS64,
    FEWEST_EQUAL,
    MOST_FLOAT64,
    Diagnosis,
    Floats,
    Indices,
    Mask,
    Oracle,
    distance,
    finite,
    is_few,
    is_long_sum_rounding,
    is_running_sum,
    like_jumps,
)


class Float64Analysis(ErrorEstimates):
    """The check of the formula is made once, for all the back ends that run the kernel."""

    def __init__(self, reruns: Reruns, key: str, oracle: Oracle) -> None:
        super().__init__(reruns, key, oracle)
        # Both sides are free of the rounding that the real run has. Zeros always are.
        self.exact = reruns.is_exact and (oracle.exact or not oracle.wide.any())
        self._mistakes = self._formula_mistakes()
        self._chaotic = bool(self._mistakes.size) and self._is_chaotic(self._mistakes)

    def diagnose(self, output: OutputReport) -> Diagnosis:
        """The first cause that applies, with the elements that any cause has made wrong."""
        first = self._first_cause(output)
        if first.cause not in ("formula", "lost") or first.wrong is None:
            return first
        faults = self._device_faults(output)
        wrong = np.unique(np.concatenate([first.wrong, self._overflows(output.values), faults]))
        return Diagnosis(first.cause, wrong, device_too=bool(faults.size))

    def _first_cause(self, output: OutputReport) -> Diagnosis:
        oracle, values, wrong = self.oracle, output.values, self._mistakes
        if not self.exact or self.is_discrete or values.size >= FEWEST_EQUAL:
            wrong = wrong[distance(values, oracle.expected, wrong) > 0]
        if wrong.size:
            return Diagnosis("chaos" if self._chaotic else "formula", wrong)

        if (lost := self._overflows(values)).size:
            return Diagnosis("lost", lost)
        if self.is_mixed and (lost := self._narrowed(values)).size:
            return Diagnosis("lost", lost)
        if output.mismatched is None:
            return Diagnosis()

        at = np.flatnonzero(output.mismatched)
        if not oracle.same_kernel and at.size <= self.reruns.ties:
            apart = distance(self.on_host, oracle.expected, at)
            if (apart > (0 if self.is_discrete else self.acceptable(at))).all():
                return Diagnosis("formula", at)

        at, errors = self._errors(output, at)
        if (faults := self._unexplained(at, errors)).size:
            return Diagnosis("device", faults)

        large = errors > self.acceptable(at)
        if not large.any():
            return Diagnosis("threshold" if self._are_steps(output) else "rounding")
        at, errors = at[large], errors[large]
        steps = self.reruns.has_thresholds and np.isfinite(errors).all()
        if steps and is_few(at.size, values.size):
            return Diagnosis("threshold")
        if self.is_discrete or self.beyond_cancellation(at, errors).any():
            return Diagnosis("lost", at)
        return Diagnosis("rounding")

    def _overflows(self, values: NDArray[Any]) -> Indices:
        """Where the result is not finite though it should be, if the host overflows there too.

        The reference may have overflowed as well, so these can be among the elements that match.
        """
        at = np.flatnonzero(~np.isfinite(values))
        at = at[distance(values, self.oracle.wide, at) > 0]
        return at[:0] if not at.size or np.isfinite(self.on_host.flat[at]).all() else at

    def _device_faults(self, output: OutputReport) -> Indices:
        """The mismatches that differ from the kernel's own result by more than rounding."""
        at = np.flatnonzero(False if output.mismatched is None else output.mismatched)
        from_wide = distance(output.values, self.wide, at)
        errors = np.minimum(from_wide, distance(output.values, self.on_host, at))
        return self._unexplained(at[errors > 0], errors[errors > 0])

    def _unexplained(self, at: Indices, errors: Floats) -> Indices:
        """The errors that neither rounding nor a threshold accounts for."""
        beyond_host = self._beyond_host(at, errors)
        is_fault = beyond_host.any() and not self._are_jumps(errors[beyond_host])
        return at[beyond_host] if is_fault else at[:0]

    def _narrowed(self, values: NDArray[Any]) -> Indices:
        """Where 64-bit data has lost digits, beyond all that the narrower inputs put in."""
        oracle, setup = self.oracle, self.setup
        errors = np.minimum(distance(values, oracle.expected), distance(values, oracle.wide))
        errors = finite(errors) - MOST_FLOAT64 * magnitudes(oracle.sizes)
        wide_data = any(setup.originals[key].itemsize == 8 for key in setup.call.inputs)
        if not (wide_data and setup.float_inputs and (errors > 0).any()):
            return np.zeros(0, np.intp)
        allowed = ACCEPTABLE[self.reruns.precision] * self.narrow_part
        allowed += SPREAD * at_least_usual(self.of_reference)
        at = np.flatnonzero(np.minimum(errors, finite(distance(self.on_host, self.wide))) > allowed)
        return at[:0] if self.reruns.has_thresholds and is_few(at.size, values.size) else at

    def _are_steps(self, output: OutputReport) -> bool:
        """Whether the mismatches that pass are whole steps, on the kernel's side or the other."""
        if self.is_discrete or not self.reruns.has_thresholds:
            return self.is_discrete
        assert output.mismatched is not None
        at = np.flatnonzero(output.mismatched)
        errors = finite(distance(output.values, self.oracle.expected, at))
        return bool((errors > self.acceptable(at)).mean() > 0.5)

    def _errors(self, output: OutputReport, at: Indices) -> tuple[Indices, Floats]:
        """The mismatches, less those that are only the reference's own rounding."""
        oracle = self.oracle
        errors = distance(output.values, oracle.expected, at)
        if oracle.same_kernel or self.is_discrete:
            return at, errors
        assert output.tolerance is not None
        from_wide = distance(output.values, oracle.wide, at)
        left = beyond(from_wide, oracle.sizes.reshape(-1)[at], output.tolerance)
        return at[left], np.minimum(errors, from_wide)[left]

    def _beyond_host(self, at: Indices, errors: Floats) -> Mask:
        """Which errors are larger than the kernel's rounding on the host accounts for."""
        oracle = self.oracle
        if not at.size:
            return np.zeros(0, bool)
        if self.is_discrete:
            accepted = finite(distance(self.wide, oracle.wide, at))
            accepted *= not (oracle.same_kernel or self._mistakes.size)
            return np.asarray(errors > np.maximum(self.possible_jumps[at], accepted))
        # Each atomic addition may round by half a unit, whatever order the host had them in.
        allowed = self.reruns.adders * self.eps / 2 * magnitudes(self.wide.reshape(-1)[at])
        if not oracle.same_kernel:
            allowed += finite(distance(oracle.wide, self.wide, at)) + self.of_reference[at]
        scale = EPS32 / self.eps if self.is_double else 1
        return self.beyond_rounding(at, (errors - allowed) * scale)

    def _are_jumps(self, errors: Floats) -> bool:
        """Whether another back end's rounding could have put these elements over a threshold."""
        if not self.reruns.has_thresholds or np.isinf(errors).any():
            return False
        jumps = self.possible_jumps
        # Where a count is chaotic, one jump says nothing of the size of the next.
        chaotic = self.is_discrete and jumps.max() > 1
        return like_jumps(np.ones_like(errors) if chaotic else errors, jumps)

    def _formula_mistakes(self) -> Indices:
        """The elements in which the kernel and the reference differ by more than any rounding."""
        if self.oracle.same_kernel:
            return np.zeros(0, np.intp)
        if (at := self._beyond_last_digits()).size:
            return at[:0] if self._are_on_thresholds(at) else at
        if self.is_mixed and (at := self._beyond_narrow_part()).size:
            return at
        return at if self.is_discrete or self.exact else self._systematic()

    def _is_chaotic(self, at: Indices) -> bool:
        """Whether an iteration magnifies the reference's own last digits into these differences."""
        if self.is_discrete or not self.reruns.accumulates:
            return False
        if (self.errors > self.acceptable(np.arange(self.wide.size))).mean() <= 0.5:
            return False
        moved = self.of_inputs(4 * EPS64 if self.exact or self.is_double else self.eps)[at]
        return bool((distance(self.oracle.wide, self.wide, at) <= SPREAD * moved).mean() > 0.5)

    def _beyond_last_digits(self) -> Indices:
        oracle, reruns, in_float64 = self.oracle, self.reruns, self.exact or self.is_double
        if self.is_discrete:
            gaps = distance(self.wide, oracle.wide)
        else:  # in this order, a value too large for the reference's dtype matches infinity
            gaps = distance(oracle.wide, self.wide)
            gaps -= self._last_digits()
        at = np.flatnonzero(gaps > 0)
        if at.size and reruns.has_floats and not self.exact:
            # The reference may have rounded just as the kernel does.
            at = at[distance(self.on_host, oracle.expected, at) > 0]
        if not at.size or not reruns.has_floats or self._is_gross(at, gaps[at]):
            return at

        gaps -= self.of_constants
        at = at[gaps[at] > 0]
        if at.size and not self.is_discrete:
            beyond = self._beyond_float64 if in_float64 else self._beyond_reference
            at = at[beyond(at, gaps[at])]
        if not at.size or not reruns.has_thresholds or np.isinf(gaps[at]).any():
            return at
        if in_float64:
            # In a chaotic iteration two float64 runs diverge too, but far more rarely.
            rare = SPREAD * at.size <= np.count_nonzero(self.jumps)
            # A float64 kernel's jumps are seen in float32, whose plain rounding is no jump.
            is_narrowed = self.is_double and not self.is_discrete
            step = oracle.acceptable(at, ACCEPTABLE[Type.F32]) if is_narrowed else 0
            return at[:0] if rare and (self.jumps[at] > step).mean() >= 0.5 else at
        # The reference crosses thresholds too, mostly in elements where the kernel can.
        elsewhere = np.count_nonzero(self.possible_jumps[at] == 0)
        alike = elsewhere <= max(1, at.size / 2) and like_jumps(gaps[at], self.possible_jumps)
        return at[:0] if alike else at

    def _are_on_thresholds(self, at: Indices) -> bool:
        """Whether these are whole numbers, such as 51 / 3, that the reference has just missed."""
        if not self.reruns.has_thresholds:
            return False
        gaps, steps = distance(self.wide, self.oracle.wide, at), self.of_roundings
        if not (np.abs(gaps - steps[at]) < 1e-3 * gaps).all():
            return False
        # Rounding breaks ties at random. A rule breaks them all one way, or makes them even.
        ties = np.flatnonzero(steps >= gaps.min() / 2)
        even = any((each.flat[ties] % 2 == 0).all() for each in (self.wide, self.oracle.wide))
        return at.size <= 2 / 3 * ties.size and not even

    def _beyond_narrow_part(self) -> Indices:
        """The mistakes in a float64 result, only a part of which passed through float32."""
        wide, reruns = self.oracle.wide, self.reruns
        gaps = finite(distance(wide, self.wide))
        gaps -= self.oracle.float64_digits(reruns.accumulates) * _sizes(self.oracle.sizes)
        if (gaps > 0).any():
            gaps -= self.of_constants + min(64 * self.eps, 4e-3) * self.narrow_part
            gaps -= SPREAD * at_least_usual(np.maximum(self.errors, self.of_reference))
        at = np.flatnonzero(gaps > 0)
        if at.size:
            at = at[self.beyond_rounding(at, gaps[at] * EPS32 / EPS64)]
        return at[:0] if reruns.has_thresholds and is_few(at.size, wide.size) else at

    def _systematic(self) -> Indices:
        """Differences of a few units, in one direction, in most elements. Rounding is unbiased."""
        expected, wide, none = self.oracle.wide, self.wide, np.zeros(0, np.intp)
        eps = max(self.eps, narrowest([expected.dtype]).eps)
        if wide.size < FEWEST_EQUAL or eps < EPS32:
            return none
        # Float16 is computed in float32 and rounded once.
        sizes = self.oracle.sizes if self.oracle.is_complex else wide
        units = eps * np.maximum(magnitudes(sizes), typical_magnitude(sizes))
        units *= 2 if eps == EPS32 else 1
        tiny = least([self.oracle.dtype, expected.dtype])
        gaps = finite(distance(expected, wide)) - tiny
        if (gaps > units).mean() <= 0.5 or is_long_sum_rounding(expected, wide):
            return none
        gaps -= self.of_constants
        at = np.flatnonzero(gaps > np.maximum(units, 3 * self.sampled_errors(4)))
        if at.size <= wide.size / 2:
            return none
        high = wide.reshape(-1)[at] > expected.reshape(-1)[at]
        outwards = high == (wide.reshape(-1)[at] > 0)
        is_biased = any((each[1:] == each[:-1]).mean() >= 0.85 for each in (high, outwards))
        return at if is_biased else none

    def _is_gross(self, at: Indices, gaps: Floats) -> bool:
        """Whether the differences dwarf the kernel's rounding, so that no more runs are needed."""
        if self.is_discrete or (gaps > self.acceptable(at)).mean() <= 0.5:
            return False
        return bool(np.median(gaps) > 1e3 * self.errors[at].max() > 0)

    def _last_digits(self) -> Floats:
        """How far the two results may differ without any measurement."""
        wide = self.oracle.sizes
        own = narrowest([self.oracle.wide.dtype, np.dtype("f8" if self.is_double else "f4")])
        if self.exact:
            sizes = EPS32 * magnitudes(wide)
        elif own.bits == 64:
            sizes = self.oracle.float64_digits(self.reruns.accumulates) * _sizes(wide)
        else:
            sizes = (4 * EPS32 if own.bits == 32 else own.eps) * _sizes(wide)
        sizes += least([self.oracle.dtype, own.dtype])
        return np.minimum(sizes, 0.25) if not self.exact and self._counts_exactly() else sizes

    def _counts_exactly(self) -> bool:
        """Whether all values are small whole numbers, which do not round."""
        arrays = self.oracle.wide, self.wide, *self.setup.float_inputs.values()
        if not all(np.array_equal(np.rint(part), part) for part in map(sample, arrays)):
            return False
        eps = max(self.eps, narrowest([self.oracle.expected.dtype]).eps)
        return bool(magnitudes(self.wide).max(initial=0) * eps <= 2 and not self.errors.any())

    def _beyond_float64(self, at: Indices, gaps: Floats) -> Mask:
        """Which gaps exceed float64's rounding: the narrow run's, scaled by the epsilons."""
        if self.is_double and is_running_sum(self.oracle.wide, self.wide):
            return np.zeros(at.size, bool)
        scaled = gaps * (EPS32 if self.is_double else self.eps) / EPS64
        wrong = self.beyond_rounding(at, scaled - SPREAD * self.of_reference[at])
        if self.is_double:  # where float32 overflows, it measures nothing
            overflows = ~np.isfinite(self.narrow.reshape(-1)[at])
            return np.asarray(wrong & ~(overflows & (gaps <= MOST_FLOAT64 * _sizes(self.wide)[at])))
        if (gaps[wrong] > EPS32 * typical_magnitude(self.oracle.wide)).any():
            return wrong
        # A series that is good to the last digit of most values is less so near its zeros. There
        # its terms cancel, so that float32 could not show the difference anyway.
        wrong[wrong] = self.beyond_own_errors(at[wrong], gaps[wrong])
        return wrong

    def _beyond_reference(self, at: Indices, gaps: Floats) -> Mask:
        """Which gaps exceed the rounding of a reference that is not in float64.

        It may round as much as the kernel does, but is trusted to lose only its last digits.
        """
        if self._counts_exactly():
            return np.ones(at.size, bool)
        if self.reruns.accumulates and is_long_sum_rounding(self.oracle.wide, self.wide):
            return np.zeros(at.size, bool)
        if (wrong := self.beyond_rounding(at, gaps)).any():
            return wrong
        # Among many elements, the largest error is a larger multiple of the usual one.
        digits = min(4 * math.sqrt(self.wide.size), 64 if self.eps <= EPS32 else 2) * self.eps
        sizes = at_least_usual(magnitudes(self.wide))[at]
        return self.beyond_cancellation(at, gaps - digits * sizes)


def _sizes(wide: NDArray[Any]) -> Floats:
    return magnitudes(wide) + typical_magnitude(wide)
