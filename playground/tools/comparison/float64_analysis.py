"""Rules on one output of a kernel whose floats can be widened.

1. Is the formula right? `formula` compares the kernel and the reference in float64.
2. Is what is left rounding? A back end that is much further out than the host has a fault.
3. Is that rounding bearable, or has it ruined the result?

Is the formula right? In float64, any difference that reaches float32's last digit is a mistake.

A reference that cannot be evaluated in float64 keeps rounding of its own, which is allowed for.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.tools.comparison.error_estimates import SPREAD, ErrorEstimates, at_least_usual
from playground.tools.comparison.matching import (
    beyond,
    least,
    magnitudes,
    narrowest,
    sample,
    typical_magnitude,
)
from playground.tools.comparison.report import OutputReport
from playground.tools.comparison.reruns import Reruns
from playground.tools.comparison.rounding import (
    BEARABLE,
    EPS32,
    EPS64,
    FEWEST_EQUAL,
    MOST_FLOAT64,
    Diagnosis,
    Floats,
    Mask,
    Places,
    Standard,
    distance,
    finite,
    float64_digits,
    is_few,
    is_long_sum_rounding,
    is_running_sum,
    like_jumps,
)


class Float64Analysis:
    """All the back ends that run the kernel share it."""

    def __init__(self, reruns: Reruns, key: str, standard: Standard) -> None:
        self._estimates = ErrorEstimates(reruns, key, standard)
        self._mistakes = mistakes(self._estimates)
        self._chaotic = bool(self._mistakes.size) and is_chaotic(self._estimates, self._mistakes)
        self.exact = is_exact(self._estimates)

    def diagnose(self, output: OutputReport) -> Diagnosis:
        """The first cause that applies, with the elements that any cause has made wrong."""
        first = self._first_cause(output)
        if first.cause not in ("formula", "lost") or first.wrong is None:
            return first
        faults = self._device_faults(output)
        wrong = np.unique(np.concatenate([first.wrong, self._overflows(output.values), faults]))
        return Diagnosis(first.cause, wrong, device_too=bool(faults.size))

    def _first_cause(self, output: OutputReport) -> Diagnosis:
        estimates, values, wrong = self._estimates, output.values, self._mistakes
        standard = estimates.standard
        if not self.exact or estimates.is_discrete or values.size >= FEWEST_EQUAL:
            wrong = wrong[distance(values, standard.expected, wrong) > 0]
        if wrong.size:
            return Diagnosis("chaos" if self._chaotic else "formula", wrong)

        if (lost := self._overflows(values)).size:
            return Diagnosis("lost", lost)
        if estimates.is_mixed and (lost := self._narrowed(values)).size:
            return Diagnosis("lost", lost)
        if output.mismatched is None:
            return Diagnosis()

        at = np.flatnonzero(output.mismatched)
        if not standard.same_kernel and at.size <= estimates.reruns.ties:
            apart = distance(estimates.on_host, standard.expected, at)
            if (apart > (0 if estimates.is_discrete else estimates.bearable(at))).all():
                return Diagnosis("formula", at)

        at, errors = self._errors(output, at)
        if (faults := self._unexplained(at, errors)).size:
            return Diagnosis("device", faults)

        large = errors > estimates.bearable(at)
        if not large.any():
            return Diagnosis("threshold" if self._are_steps(output) else "rounding")
        at, errors = at[large], errors[large]
        steps = estimates.reruns.has_thresholds and np.isfinite(errors).all()
        if steps and is_few(at.size, values.size):
            return Diagnosis("threshold")
        if estimates.is_discrete or estimates.beyond_cancellation(at, errors).any():
            return Diagnosis("lost", at)
        return Diagnosis("rounding")

    def _overflows(self, values: NDArray[Any]) -> Places:
        """Where the result is not finite though it should be, if the host overflows there too.

        The reference may have overflowed as well, so these can be among the elements that match.
        """
        at = np.flatnonzero(~np.isfinite(values))
        at = at[distance(values, self._estimates.standard.wide, at) > 0]
        return at[:0] if not at.size or np.isfinite(self._estimates.on_host.flat[at]).all() else at

    def _device_faults(self, output: OutputReport) -> Places:
        """The mismatches that differ from the kernel's own result by more than rounding."""
        estimates, values = self._estimates, output.values
        at = np.flatnonzero(False if output.mismatched is None else output.mismatched)
        errors = np.minimum(*(distance(values, r, at) for r in (estimates.wide, estimates.on_host)))
        return self._unexplained(at[errors > 0], errors[errors > 0])

    def _unexplained(self, at: Places, errors: Floats) -> Places:
        """The errors that neither rounding nor a threshold accounts for."""
        beyond_host = self._beyond_host(at, errors)
        is_fault = beyond_host.any() and not self._are_jumps(errors[beyond_host])
        return at[beyond_host] if is_fault else at[:0]

    def _narrowed(self, values: NDArray[Any]) -> Places:
        """Where 64-bit data has lost digits, beyond all that the narrower inputs put in."""
        estimates, standard, setup = (
            self._estimates,
            self._estimates.standard,
            self._estimates.reruns.setup,
        )
        errors = np.minimum(distance(values, standard.expected), distance(values, standard.wide))
        errors = finite(errors) - MOST_FLOAT64 * magnitudes(standard.wide)
        wide_data = any(setup.originals[key].itemsize == 8 for key in setup.call.inputs)
        if not (wide_data and setup.float_inputs and (errors > 0).any()):
            return np.zeros(0, np.intp)
        allowed = BEARABLE[estimates.reruns.precision.size] * estimates.narrow_part
        allowed += SPREAD * at_least_usual(estimates.of_reference)
        at = np.flatnonzero(
            np.minimum(errors, finite(distance(estimates.on_host, estimates.wide))) > allowed
        )
        return at[:0] if estimates.reruns.has_thresholds and is_few(at.size, values.size) else at

    def _are_steps(self, output: OutputReport) -> bool:
        """Whether the mismatches that pass are whole steps, on the kernel's side or the other."""
        estimates = self._estimates
        if estimates.is_discrete or not estimates.reruns.has_thresholds:
            return estimates.is_discrete
        assert output.mismatched is not None
        at = np.flatnonzero(output.mismatched)
        errors = finite(distance(output.values, estimates.standard.expected, at))
        return bool((errors > estimates.bearable(at)).mean() > 0.5)

    def _errors(self, output: OutputReport, at: Places) -> tuple[Places, Floats]:
        """The mismatches, less those that are only the reference's own rounding."""
        estimates, standard = self._estimates, self._estimates.standard
        errors = distance(output.values, standard.expected, at)
        if standard.same_kernel or estimates.is_discrete:
            return at, errors
        assert output.tolerance is not None
        from_wide = distance(output.values, standard.wide, at)
        left = beyond(from_wide, standard.wide.reshape(-1)[at], output.tolerance)
        return at[left], np.minimum(errors, from_wide)[left]

    def _beyond_host(self, at: Places, errors: Floats) -> Mask:
        """Which errors are larger than the kernel's rounding on the host accounts for."""
        estimates, standard = self._estimates, self._estimates.standard
        if not at.size:
            return np.zeros(0, bool)
        if estimates.is_discrete:
            accepted = finite(distance(estimates.wide, standard.wide, at))
            accepted *= not (standard.same_kernel or self._mistakes.size)
            return np.asarray(errors > np.maximum(estimates.possible_jumps[at], accepted))
        # Each atomic addition may round by half a unit, whatever order the host had them in.
        allowed = (
            estimates.reruns.adders * estimates.eps / 2 * magnitudes(estimates.wide.reshape(-1)[at])
        )
        if not standard.same_kernel:
            allowed += (
                finite(distance(standard.wide, estimates.wide, at)) + estimates.of_reference[at]
            )
        scale = EPS32 / estimates.eps if estimates.is_double else 1
        return estimates.beyond_rounding(at, (errors - allowed) * scale)

    def _are_jumps(self, errors: Floats) -> bool:
        """Whether another back end's rounding could have put these elements over a threshold."""
        estimates = self._estimates
        if not estimates.reruns.has_thresholds or np.isinf(errors).any():
            return False
        jumps = estimates.possible_jumps
        # Where a count is chaotic, one jump says nothing of the size of the next.
        chaotic = estimates.is_discrete and jumps.max() > 1
        return like_jumps(np.ones_like(errors) if chaotic else errors, jumps)


def is_exact(estimates: ErrorEstimates) -> bool:
    """Whether both sides are free of the rounding that the real run has. Zeros always are."""
    return estimates.reruns.is_exact and (
        estimates.standard.exact or not estimates.standard.wide.any()
    )


def mistakes(estimates: ErrorEstimates) -> Places:
    """The elements in which the kernel and the reference differ by more than any rounding."""
    if estimates.standard.same_kernel:
        return np.zeros(0, np.intp)
    if (at := _beyond_last_digits(estimates)).size:
        return at[:0] if _are_on_thresholds(estimates, at) else at
    if estimates.is_mixed and (at := _beyond_narrow_part(estimates)).size:
        return at
    return at if estimates.is_discrete or is_exact(estimates) else _systematic(estimates)


def is_chaotic(estimates: ErrorEstimates, at: Places) -> bool:
    """Whether an iteration magnifies the reference's own last digits into these differences."""
    if estimates.is_discrete or not estimates.reruns.accumulates:
        return False
    if (estimates.errors > estimates.bearable(np.arange(estimates.wide.size))).mean() <= 0.5:
        return False
    moved = estimates.of_inputs(
        4 * EPS64 if is_exact(estimates) or estimates.is_double else estimates.eps
    )[at]
    return bool(
        (distance(estimates.standard.wide, estimates.wide, at) <= SPREAD * moved).mean() > 0.5
    )


def _beyond_last_digits(estimates: ErrorEstimates) -> Places:
    standard, reruns, exact = estimates.standard, estimates.reruns, is_exact(estimates)
    if estimates.is_discrete:
        gaps = distance(estimates.wide, standard.wide)
    else:  # in this order, a value that is too large for the reference's dtype matches infinity
        gaps = distance(standard.wide, estimates.wide)
        gaps -= _last_digits(estimates, exact)
    at = np.flatnonzero(gaps > 0)
    if at.size and reruns.has_floats and not exact:  # it may have rounded just as the kernel does
        at = at[distance(estimates.on_host, standard.expected, at) > 0]
    if not at.size or not reruns.has_floats or _is_gross(estimates, at, gaps[at]):
        return at

    gaps -= estimates.of_constants
    at = at[gaps[at] > 0]
    if at.size and not estimates.is_discrete:
        beyond = _beyond_float64 if exact or estimates.is_double else _beyond_reference
        at = at[beyond(estimates, at, gaps[at])]
    if not at.size or not reruns.has_thresholds or np.isinf(gaps[at]).any():
        return at
    if exact or estimates.is_double:
        # Chaos parts even two float64 runs, but far more rarely than float32 does.
        rare = SPREAD * at.size <= np.count_nonzero(estimates.jumps)
        return at[:0] if rare and (estimates.jumps[at] > 0).mean() >= 0.5 else at
    # The reference has jumps of its own, most of them where the kernel can have one too.
    elsewhere = np.count_nonzero(estimates.possible_jumps[at] == 0)
    alike = elsewhere <= max(1, at.size / 2) and like_jumps(gaps[at], estimates.possible_jumps)
    return at[:0] if alike else at


def _are_on_thresholds(estimates: ErrorEstimates, at: Places) -> bool:
    """Whether these are whole numbers, such as 51 / 3, that the reference has just missed."""
    if not estimates.reruns.has_thresholds:
        return False
    gaps, steps = distance(estimates.wide, estimates.standard.wide, at), estimates.of_roundings
    if not (np.abs(gaps - steps[at]) < 1e-3 * gaps).all():
        return False
    # Rounding decides at random. A rule for ties decides every one, or makes them all even.
    ties = np.flatnonzero(steps >= gaps.min() / 2)
    even = any(
        (each.reshape(-1)[ties] % 2 == 0).all()
        for each in (estimates.wide, estimates.standard.wide)
    )
    return at.size <= 2 / 3 * ties.size and not even


def _beyond_narrow_part(estimates: ErrorEstimates) -> Places:
    """In a float64 result, float32 accounts only for the digits of its own part."""
    wide, reruns = estimates.standard.wide, estimates.reruns
    gaps = finite(distance(wide, estimates.wide))
    gaps -= float64_digits(reruns.setup, reruns.accumulates) * _sizes(wide)
    if (gaps > 0).any():
        gaps -= estimates.of_constants + min(64 * estimates.eps, 4e-3) * estimates.narrow_part
        gaps -= SPREAD * at_least_usual(np.maximum(estimates.errors, estimates.of_reference))
    at = np.flatnonzero(gaps > 0)
    if at.size:
        at = at[estimates.beyond_rounding(at, gaps[at] * EPS32 / EPS64)]
    return at[:0] if reruns.has_thresholds and is_few(at.size, wide.size) else at


def _systematic(estimates: ErrorEstimates) -> Places:
    """Differences of a few units that most elements share. Rounding has no direction."""
    expected, wide, none = estimates.standard.wide, estimates.wide, np.zeros(0, np.intp)
    eps = max(estimates.eps, float(narrowest([expected.dtype]).eps))
    if wide.size < FEWEST_EQUAL or eps < EPS32:
        return none
    # Float16 is computed in float32 and rounded once.
    units = (2 if eps == EPS32 else 1) * eps * np.maximum(magnitudes(wide), typical_magnitude(wide))
    gaps = finite(distance(expected, wide)) - least(narrowest([estimates.dtype, expected.dtype]))
    if (gaps > units).mean() <= 0.5 or is_long_sum_rounding(expected, wide):
        return none
    at = np.flatnonzero(
        gaps - estimates.of_constants > np.maximum(units, 3 * estimates.sampled_errors(4))
    )
    if at.size <= wide.size / 2:
        return none
    high = wide.reshape(-1)[at] > expected.reshape(-1)[at]
    outwards = high == (wide.reshape(-1)[at] > 0)
    return at if any((each[1:] == each[:-1]).mean() >= 0.85 for each in (high, outwards)) else none


def _sizes(wide: NDArray[Any]) -> Floats:
    return magnitudes(wide) + typical_magnitude(wide)


def _is_gross(estimates: ErrorEstimates, at: Places, gaps: Floats) -> bool:
    """Whether the differences dwarf the kernel's rounding, so that no more runs are needed."""
    if estimates.is_discrete or (gaps > estimates.bearable(at)).mean() <= 0.5:
        return False
    return bool(np.median(gaps) > 1e3 * estimates.errors[at].max() > 0)


def _last_digits(estimates: ErrorEstimates, exact: bool) -> Floats:
    """How far the two results may differ with no more said."""
    wide = estimates.standard.wide
    own = narrowest([wide.dtype, np.dtype("f8" if estimates.is_double else "f4")])
    if exact:
        sizes = EPS32 * magnitudes(wide)
    elif own.bits == 64:
        sizes = float64_digits(estimates.reruns.setup, estimates.reruns.accumulates) * _sizes(wide)
    else:
        sizes = (4 * EPS32 if own.bits == 32 else float(own.eps)) * _sizes(wide)
    sizes += least(narrowest([estimates.dtype, own.dtype]))
    return np.minimum(sizes, 0.25) if not exact and _counts_exactly(estimates) else sizes


def _counts_exactly(estimates: ErrorEstimates) -> bool:
    """Arithmetic on small whole numbers does not round, so to be out by one is a mistake."""
    arrays = estimates.standard.wide, estimates.wide, *estimates.reruns.setup.float_inputs.values()
    if not all(np.array_equal(np.rint(part), part) for part in map(sample, arrays)):
        return False
    eps = max(estimates.eps, float(narrowest([estimates.standard.expected.dtype]).eps))
    return bool(magnitudes(estimates.wide).max(initial=0) * eps <= 2 and not estimates.errors.any())


def _beyond_float64(estimates: ErrorEstimates, at: Places, gaps: Floats) -> Mask:
    """Float64 rounds where the narrower run does, by as much less as its digits are more."""
    if estimates.is_double and is_running_sum(estimates.standard.wide, estimates.wide):
        return np.zeros(at.size, bool)
    scaled = gaps * (EPS32 if estimates.is_double else estimates.eps) / EPS64
    wrong = estimates.beyond_rounding(at, scaled - SPREAD * estimates.of_reference[at])
    if estimates.is_double:  # where float32 overflows, it measures nothing
        overflows = ~np.isfinite(estimates.narrow.reshape(-1)[at])
        return np.asarray(
            wrong & ~(overflows & (gaps <= MOST_FLOAT64 * _sizes(estimates.wide)[at]))
        )
    if (gaps[wrong] > EPS32 * typical_magnitude(estimates.standard.wide)).any():
        return wrong
    # A series that is good to the last digit of most values is less so near its zeros. There its
    # terms cancel, so that float32 could not show the difference anyway.
    wrong[wrong] = estimates.beyond_own_errors(at[wrong], gaps[wrong])
    return wrong


def _beyond_reference(estimates: ErrorEstimates, at: Places, gaps: Floats) -> Mask:
    """It may round as much as the kernel does, but is trusted to lose only its last digits."""
    if _counts_exactly(estimates):
        return np.ones(at.size, bool)
    if estimates.reruns.accumulates and is_long_sum_rounding(
        estimates.standard.wide, estimates.wide
    ):
        return np.zeros(at.size, bool)
    if (wrong := estimates.beyond_rounding(at, gaps)).any():
        return wrong
    # Among many elements, the largest error is a larger multiple of the usual one.
    digits = (
        min(4 * math.sqrt(estimates.wide.size), 64 if estimates.eps <= EPS32 else 2) * estimates.eps
    )
    sizes = np.maximum(
        magnitudes(estimates.wide.reshape(-1)[at]), typical_magnitude(estimates.wide, 0.75)
    )
    return estimates.beyond_cancellation(at, gaps - digits * sizes)
