"""Rules on one output of a kernel whose floats can be widened.

1. Is the formula right? `formula` compares the kernel and the reference in float64.
2. Is what is left rounding? A back end that is much further out than the host has a fault.
3. Is that rounding bearable, or has it ruined the result?
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.tools.comparison.formula import is_chaotic, is_exact, mistakes
from playground.tools.comparison.matching import beyond
from playground.tools.comparison.noise import SPREAD, Noise, at_least_usual
from playground.tools.comparison.report import OutputReport
from playground.tools.comparison.reruns import Reruns
from playground.tools.comparison.rounding import (
    BEARABLE,
    EPS32,
    FEWEST_EQUAL,
    MOST_FLOAT64,
    Floats,
    Mask,
    Places,
    Ruling,
    Standard,
    distance,
    finite,
    is_few,
    like_jumps,
)
from playground.tools.comparison.tolerance import magnitudes


class Inquiry:
    """All the back ends that run the kernel share it."""

    def __init__(self, reruns: Reruns, key: str, standard: Standard) -> None:
        self._noise = Noise(reruns, key, standard)
        self._mistakes = mistakes(self._noise)
        self._chaotic = bool(self._mistakes.size) and is_chaotic(self._noise, self._mistakes)
        self.exact = is_exact(self._noise)

    def rule(self, output: OutputReport) -> Ruling:
        noise, values, wrong = self._noise, output.values, self._mistakes
        standard = noise.standard
        if not self.exact or noise.is_discrete or values.size >= FEWEST_EQUAL:
            wrong = wrong[distance(values, standard.expected, wrong) > 0]
        if wrong.size:
            return Ruling("chaos" if self._chaotic else "formula", wrong)

        # The reference may have overflowed too, so these can be among the elements that match.
        lost = np.flatnonzero(~np.isfinite(values))
        lost = lost[distance(values, standard.wide, lost) > 0]
        if lost.size and not np.isfinite(noise.on_host.reshape(-1)[lost]).all():
            return Ruling("lost", lost)
        if noise.is_mixed and (lost := self._narrowed(values)).size:
            return Ruling("lost", lost)
        if output.mismatched is None:
            return Ruling()

        at = np.flatnonzero(output.mismatched)
        if not standard.same_kernel and at.size <= noise.reruns.ties:
            apart = distance(noise.on_host, standard.expected, at)
            if (apart > (0 if noise.is_discrete else noise.bearable(at))).all():
                return Ruling("formula", at)

        at, errors = self._errors(output, at)
        unexplained = self._beyond_host(at, errors)
        if unexplained.any() and not self._are_jumps(errors[unexplained]):
            return Ruling("device", at[unexplained])

        large = errors > noise.bearable(at)
        if not large.any():
            return Ruling("threshold" if self._are_steps(output) else "rounding")
        at, errors = at[large], errors[large]
        steps = noise.reruns.has_thresholds and np.isfinite(errors).all()
        if steps and is_few(at.size, values.size):
            return Ruling("threshold")
        if noise.is_discrete or noise.beyond_cancellation(at, errors).any():
            return Ruling("lost", at)
        return Ruling("rounding")

    def _narrowed(self, values: NDArray[Any]) -> Places:
        """Where 64-bit data has lost digits, beyond all that the narrower inputs put in."""
        noise, standard, job = self._noise, self._noise.standard, self._noise.reruns.job
        errors = np.minimum(distance(values, standard.expected), distance(values, standard.wide))
        errors = finite(errors) - MOST_FLOAT64 * magnitudes(standard.wide)
        wide_data = any(job.originals[key].itemsize == 8 for key in job.inputs)
        if not (wide_data and job.float_inputs and (errors > 0).any()):
            return np.zeros(0, np.intp)
        allowed = BEARABLE[noise.reruns.precision.size] * noise.narrow_part
        allowed += SPREAD * at_least_usual(noise.of_reference)
        at = np.flatnonzero(
            np.minimum(errors, finite(distance(noise.on_host, noise.wide))) > allowed
        )
        return at[:0] if noise.reruns.has_thresholds and is_few(at.size, values.size) else at

    def _are_steps(self, output: OutputReport) -> bool:
        """Whether the mismatches that pass are whole steps, on the kernel's side or the other."""
        noise = self._noise
        if noise.is_discrete or not noise.reruns.has_thresholds:
            return noise.is_discrete
        assert output.mismatched is not None
        at = np.flatnonzero(output.mismatched)
        errors = finite(distance(output.values, noise.standard.expected, at))
        return bool((errors > noise.bearable(at)).mean() > 0.5)

    def _errors(self, output: OutputReport, at: Places) -> tuple[Places, Floats]:
        """The mismatches, less those that are only the reference's own rounding."""
        noise, standard = self._noise, self._noise.standard
        errors = distance(output.values, standard.expected, at)
        if standard.same_kernel or noise.is_discrete:
            return at, errors
        assert output.tolerance is not None
        from_wide = distance(output.values, standard.wide, at)
        left = beyond(from_wide, standard.wide.reshape(-1)[at], output.tolerance)
        return at[left], np.minimum(errors, from_wide)[left]

    def _beyond_host(self, at: Places, errors: Floats) -> Mask:
        """Which errors are larger than the kernel's rounding on the host accounts for."""
        noise, standard = self._noise, self._noise.standard
        if not at.size:
            return np.zeros(0, bool)
        if noise.is_discrete:
            accepted = finite(distance(noise.wide, standard.wide, at))
            accepted *= not (standard.same_kernel or self._mistakes.size)
            return np.asarray(errors > np.maximum(noise.possible_jumps[at], accepted))
        # Each atomic addition may round by half a unit, whatever order the host had them in.
        allowed = noise.reruns.adders * noise.eps / 2 * magnitudes(noise.wide.reshape(-1)[at])
        if not standard.same_kernel:
            allowed += finite(distance(standard.wide, noise.wide, at)) + noise.of_reference[at]
        scale = EPS32 / noise.eps if noise.is_double else 1
        return noise.beyond_rounding(at, (errors - allowed) * scale)

    def _are_jumps(self, errors: Floats) -> bool:
        """Whether another back end's rounding could have put these elements over a threshold."""
        noise = self._noise
        if not noise.reruns.has_thresholds or np.isinf(errors).any():
            return False
        jumps = noise.possible_jumps
        # Where a count is chaotic, one jump says nothing of the size of the next.
        chaotic = noise.is_discrete and jumps.max() > 1
        return like_jumps(np.ones_like(errors) if chaotic else errors, jumps)
