"""Tells a mistake from rounding, by measurement.

Two questions are asked of each output:

1. Is the formula right? The kernel and the reference run again in float64. Float32's rounding is
   then gone, so any difference that reaches its last digit is a mistake.
2. Is what is left rounding, and bearable? The kernel also runs on the host as it is, and its
   distance from the float64 run is its rounding. A back end that is much further out has a fault.

A reference that cannot be evaluated in float64 keeps rounding of its own, which the first question
allows for. A float64 kernel has nothing wider, so its rounding is measured in float32 and scaled.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.comparison.job import Job
from playground.comparison.matching import absolute_errors, beyond
from playground.comparison.measurement import Arrays
from playground.comparison.report import Cause, OutputReport
from playground.comparison.reruns import NUDGE, Reruns, last_digit_changed, nudged
from playground.comparison.tolerance import least, magnitudes, narrowest, sample, typical_magnitude
from playground.diagnostics import KernelError
from playground.ir.types import Type

Floats = NDArray[np.float64]
Places = NDArray[np.intp]  # flat indices

EPS32 = 2.0**-23
# The share of a result that rounding may take, by the bytes of the narrowest float.
BEARABLE = {2: 3e-2, 4: 1e-3, 8: 1e-6}
FEW = 0.02  # of the elements may sit on a threshold
# One measurement of an element's rounding is a random sample, and another may be so much larger.
_SPREAD = 16
_PROBES = 10
# Where terms cancel, no formula keeps the result's digits. An error is then bearable if it is this
# share of what `nudged` inputs change: for float32, a hundred roundings of the terms.
CANCELLED = {2: 2.0, 4: 0.05, 8: 1e-8}
_FEWEST_EQUAL = 8  # elements that equal the reference's bit for bit, for that to be no accident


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
    enough = values.size >= _FEWEST_EQUAL or not values.size
    return values.dtype.kind != "f" or (enough and bool(np.isfinite(values).all()))


def distance(a: NDArray[Any], b: NDArray[Any], at: Places | None = None) -> Floats:
    a, b = (each.reshape(-1) if at is None else each.reshape(-1)[at] for each in (a, b))
    return absolute_errors(a, b).astype(np.float64, copy=False)


def finite(errors: Floats) -> Floats:
    return np.where(np.isinf(errors), 0, errors)


def bearable(values: NDArray[Any], wide: NDArray[Any], at: Places, share: float) -> Floats:
    """The errors that leave these elements of use."""
    scale = np.maximum(magnitudes(wide.reshape(-1)[at]), typical_magnitude(wide, 0.75))
    if values.dtype.kind == "f":
        return share * scale
    # One step is little in a count or a grey level, and everything in a mask.
    return np.maximum(share * scale, float(typical_magnitude(wide, 1) >= 8))


def is_few(count: int, size: int) -> bool:
    return count <= max(FEW * size, 2 if size >= 16 else 0)


def like_witnesses(errors: Floats, witnessed: Floats) -> bool:
    """Whether these jumps are no more, and no larger, than those that rounding was seen to make."""
    count = np.count_nonzero(witnessed)
    return errors.size <= 4 * count and bool(errors.max(initial=0) <= 4 * witnessed.max(initial=0))


class Inquiry:
    """The measurements of one output of one kernel, which all its back ends share."""

    def __init__(self, job: Job, name: str, reruns: Reruns, standard: Standard) -> None:
        self._job, self._key, self._reruns, self._standard = (
            job,
            job.storage[name],
            reruns,
            standard,
        )
        self._model = job.originals[self._key]
        self._wide = reruns.wide[self._key]
        self._discrete = self._model.dtype.kind != "f"
        self._precision = np.finfo(reruns.precision.dtype)
        self._share = BEARABLE[reruns.precision.size]
        self._cancelled = CANCELLED[reruns.precision.size]
        self._is_double = reruns.precision is Type.F64
        self._exact = standard.exact and reruns.is_exact
        self._probes = 0
        self._response: Floats | None = None  # of the wide run to nudged inputs

    def rule(self, output: OutputReport) -> Ruling:
        values, standard = output.values, self._standard
        wrong = self._formula_errors
        if not self._exact or self._discrete or values.size >= _FEWEST_EQUAL:
            wrong = wrong[distance(values, standard.expected, wrong) > 0]
        if wrong.size:
            return Ruling("formula", wrong)

        lost = np.flatnonzero(~np.isfinite(values))
        lost = lost[distance(values, standard.wide, lost) > 0]
        if lost.size and not np.isfinite(self._narrow.reshape(-1)[lost]).all():
            return Ruling("lost", lost)
        if output.mismatched is None:
            return Ruling()
        at = np.flatnonzero(output.mismatched)
        errors = distance(values, standard.expected, at)
        if not standard.same_kernel and not self._discrete:
            # The reference's own rounding is not the kernel's fault.
            assert output.tolerance is not None
            closer = distance(values, standard.wide, at)
            left = beyond(closer, standard.wide.reshape(-1)[at], output.tolerance)
            if self._reruns.has_thresholds:
                left |= np.isfinite(errors) & (errors > self._bearable(at))
                closer = np.where(closer > 0, closer, errors)
            at, errors = at[left], np.minimum(errors, closer)[left]
        return self._rule_on_rounding(at, errors)

    def _rule_on_rounding(self, at: Places, errors: Floats) -> Ruling:
        unexplained = self._beyond_rounding(at, errors)
        if unexplained.any() and not self._are_jumps(at[unexplained], errors[unexplained]):
            return Ruling("device", at[unexplained])
        large = errors > self._bearable(at)
        if not large.any():
            return Ruling("threshold" if self._discrete else "rounding")
        at, errors = at[large], errors[large]
        steps = self._reruns.has_thresholds and np.isfinite(errors).all()
        if steps and is_few(at.size, self._model.size):
            return Ruling("threshold")
        while not self._discrete and self._probes < _PROBES:
            if self._response is not None:
                shortfall = errors / np.maximum(self._cancelled * self._response[at], 1e-300)
                if shortfall.max() <= 1:
                    return Ruling("rounding")
                if self._is_hopeless(shortfall):
                    break
            self._probe()
        return Ruling("lost", at)

    @cached_property
    def _formula_errors(self) -> Places:
        standard = self._standard
        if standard.same_kernel:
            return np.zeros(0, np.intp)
        # A float that is too large for the reference's dtype matches its infinity.
        pair = (self._wide, standard.wide) if self._discrete else (standard.wide, self._wide)
        gaps = distance(*pair)
        at = np.flatnonzero(gaps > self._last_digits(gaps))
        gaps = gaps[at]
        if not at.size or not self._reruns.has_floats:
            return at
        if not self._exact:  # the reference may have rounded just as the kernel does
            left = distance(self._narrow, standard.expected, at) > 0
            at, gaps = at[left], gaps[left]
        # A constant's last digit moves a result little, unless there is a threshold to cross.
        visible = gaps > self._bearable(at)
        if not at.size or (visible.mean() > 0.5 and self._is_plainly_wrong(at, gaps)):
            return at

        gaps = gaps - self._moved_by_constants[at] - self._last_digits(None, at)
        at, gaps = at[gaps > 0], gaps[gaps > 0]
        if at.size and not self._discrete:
            left = self._beyond_reference_rounding(at, gaps)
            at, gaps = at[left], gaps[left]
        if not at.size or not self._reruns.has_thresholds or np.isinf(gaps).any():
            return at
        if self._exact or self._is_double:
            # Chaos parts even two float64 runs, but far more rarely than float32 does.
            excused = _SPREAD * at.size <= np.count_nonzero(self._jumps)
            excused = excused and (self._jumps[at] > 0).mean() >= 0.5
        else:
            excused = like_witnesses(gaps, self._all_jumps)
        return at[:0] if excused else at

    def _is_plainly_wrong(self, at: Places, gaps: Floats) -> bool:
        """Whether the differences dwarf all that the kernel's own rounding does."""
        return not self._discrete and np.median(gaps) > 1e3 * self._noise[at].max() > 0

    def _last_digits(self, gaps: Floats | None, at: Places | None = None) -> Floats:
        """How far the two float64 results may differ, with no more said."""
        wide = self._standard.wide.reshape(-1)
        sizes = magnitudes(wide if at is None else wide[at])
        own = narrowest([wide.dtype, np.dtype("f8" if self._is_double else "f4")])
        if self._discrete:
            return np.zeros(1)
        if gaps is not None:
            self._floor = self._absolute_slack(gaps, sizes, own)
        relative = 1e-12 if own.bits == 64 else float(own.eps) * (1 if self._exact else 4)
        sizes *= relative
        sizes += self._floor
        return np.minimum(sizes, 0.25) if not self._exact and self._counts_exactly else sizes

    def _absolute_slack(self, gaps: Floats, sizes: Floats, own: np.finfo[Any]) -> float:
        """A series that is good to the last digit of large values is less so near its zeros."""
        typical = typical_magnitude(self._standard.wide)
        tiny = least(narrowest([self._model.dtype, own.dtype]))
        if not self._exact:
            return max(tiny, typical * (1e-12 if own.bits == 64 else 4 * float(own.eps)))
        gaps, sizes = sample(gaps), sample(sizes)
        agreeing = (sizes >= typical) & (gaps < EPS32 * sizes)
        seen = (gaps[agreeing] / sizes[agreeing]).max(initial=0)
        return max(tiny, typical * min(EPS32, 1e3 * float(seen)))

    @cached_property
    def _counts_exactly(self) -> bool:
        """Arithmetic on small whole numbers does not round, so to be out by one is a mistake."""
        arrays = self._standard.wide, self._wide, *self._job.float_inputs.values()
        if not all(np.array_equal(np.rint(part), part) for part in map(sample, arrays)):
            return False
        largest = magnitudes(self._wide).max(initial=0)
        eps = narrowest([self._standard.expected.dtype, self._precision.dtype]).eps
        return bool(largest * float(eps) <= 2 and not self._noise.any())

    def _beyond_reference_rounding(self, at: Places, gaps: Floats) -> NDArray[np.bool_]:
        if self._exact or self._is_double:  # only float64's own rounding is left
            scale = 2.0**-52 / float(
                np.finfo("f4" if self._is_double else self._precision.dtype).eps
            )
            noise = self._reference_noise[at]
            return self._beyond_noise(at, gaps / scale - _SPREAD * noise)
        if self._counts_exactly:
            return np.ones(at.size, bool)
        # It may round as much as the kernel does, but is trusted to lose only its last digits.
        eps, size = float(self._precision.eps), self._model.size
        sizes = np.maximum(
            magnitudes(self._wide.reshape(-1)[at]), typical_magnitude(self._wide, 0.75)
        )
        trusted = min(4 * math.sqrt(size), 64) * eps * sizes
        wrong = self._beyond_noise(at, gaps)
        while not wrong.any():
            cancelled = 0 if self._response is None else self._cancelled * self._response[at]
            shortfall = gaps / np.maximum(trusted + cancelled, 1e-300)
            if shortfall.max() <= 1 or self._probes >= _PROBES or self._is_hopeless(shortfall):
                return np.asarray(shortfall > 1)
            self._probe()
        return wrong

    def _beyond_rounding(self, at: Places, errors: Floats) -> NDArray[np.bool_]:
        """Which errors are larger than the kernel's rounding on the host accounts for."""
        if not at.size:
            return np.zeros(0, bool)
        if self._discrete:
            return np.asarray(errors > self._all_jumps[at])
        # Each atomic addition may round by half a unit, whatever order the host had them in.
        order = self._reruns.adders * float(self._precision.eps) / 2
        allowed = order * magnitudes(self._wide.reshape(-1)[at]) + self._moved_by_constants[at]
        if not self._standard.same_kernel:
            allowed += distance(self._standard.wide, self._wide, at)
            allowed += finite(distance(self._standard.expected, self._standard.wide, at))
        with np.errstate(invalid="ignore"):
            excess = np.where(np.isinf(errors), np.inf, errors - finite(allowed))
        return self._beyond_noise(at, excess * (2.0**29 if self._is_double else 1))

    def _beyond_noise(self, at: Places, errors: Floats) -> NDArray[np.bool_]:
        """Takes more samples of the rounding for as long as they could explain the errors."""
        while True:
            allowed = _SPREAD * np.maximum(self._noise[at], 2 * self._usual_noise)
            if self._response is not None:  # what the inputs' own last digits are worth
                allowed = np.maximum(allowed, 2 * EPS32 / NUDGE * self._response[at])
            shortfall = errors / np.maximum(allowed, 1e-300)
            if shortfall.max() <= 1 or self._probes >= _PROBES or self._is_hopeless(shortfall):
                return np.asarray(shortfall > 1)
            self._probe()

    def _is_hopeless(self, shortfall: Floats) -> bool:
        """Whether samples so small are unlikely to be bad luck, even among all the elements."""
        worst = float(shortfall.max())
        return self._probes > 0 and (
            math.isinf(worst)
            or self._probes * math.log(4 * worst) > math.log(1e4 * self._model.size)
        )

    def _probe(self) -> None:
        self._probes += 1
        try:
            if not (changes := nudged(self._job, self._probes)):
                raise KernelError("there is nothing to change")
            wide = self._reruns.widened(changes)[self._key]
            narrow = self._reruns.narrowed(changes)[self._key]
        except KernelError:  # the inputs steer indices or loops
            self._probes = _PROBES
            return
        self._noise = np.maximum(self._noise, finite(distance(narrow, wide)))
        response = finite(distance(wide, self._wide))
        self._response = (
            response if self._response is None else np.maximum(self._response, response)
        )

    def _are_jumps(self, at: Places, errors: Floats) -> bool:
        """Whether another back end's rounding could have put these elements over a threshold."""
        if not self._reruns.has_thresholds or np.isinf(errors).any():
            return False
        jumps = self._all_jumps
        if like_witnesses(errors, jumps):
            return True
        return bool(
            self._discrete and jumps.max() > 1 and errors.size <= 4 * np.count_nonzero(jumps)
        )

    def _bearable(self, at: Places) -> Floats:
        return bearable(self._model, self._standard.wide, at, self._share)

    @property
    def _narrow(self) -> NDArray[Any]:
        """The kernel's own result on the host."""
        return self._wide if self._is_double else self._reruns.narrow[self._key]

    @cached_property
    def _noise(self) -> Floats:
        """The largest rounding error seen in each element. For a float64 kernel it is float32's."""
        return finite(distance(self._reruns.narrow[self._key], self._wide))

    @cached_property
    def _usual_noise(self) -> float:
        usual = np.count_nonzero(self._noise) >= self._noise.size / 8
        return typical_magnitude(self._noise) if usual else 0.0

    @cached_property
    def _reference_noise(self) -> Floats:
        standard = self._standard
        if standard.same_kernel or standard.wide is standard.expected:
            return np.zeros(self._model.size)
        return finite(distance(standard.expected, standard.wide))

    @cached_property
    def _moved_by_constants(self) -> Floats:
        return self._largest_change(self._reruns.with_other_constants())

    @cached_property
    def _jumps(self) -> Floats:
        """Where rounding was seen to change an element by a whole step, and by how much."""
        narrow = finite(distance(self._reruns.narrow[self._key], self._wide))
        return self._steps_in(np.maximum(narrow, self._reference_noise))

    @cached_property
    def _all_jumps(self) -> Floats:
        """The same, with the steps that the last digit of a constant or an input makes."""
        inputs = last_digit_changed(self._job, self._job.call.launch.scalars)  # type: ignore[union-attr]
        moved = np.maximum(
            self._largest_change(map(self._reruns.widened, inputs)), self._moved_by_constants
        )
        return np.maximum(self._steps_in(moved), self._jumps)

    def _steps_in(self, changes: Floats) -> Floats:
        if self._discrete:
            return changes
        smooth = bearable(self._model, self._wide, np.arange(changes.size), self._share / 100)
        return np.where(changes > smooth, changes, 0)

    def _largest_change(self, runs: Iterable[Arrays]) -> Floats:
        largest = np.zeros(self._model.size)
        try:
            for outputs in runs:
                np.maximum(largest, finite(distance(outputs[self._key], self._wide)), out=largest)
        except KernelError:  # the change has led to an index out of bounds
            pass
        return largest
