"""What reruns show of one output's rounding error. Each figure is measured on first use."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import KernelError
from playground.compiler.ir.types import Type
from playground.runtime.launchable import Arrays
from playground.tools.comparison.matching import typical_magnitude
from playground.tools.comparison.reruns import (
    LAST_DIGITS,
    NUDGE,
    Reruns,
    last_digit_changed,
    nudged,
)
from playground.tools.comparison.rounding import (
    BEARABLE,
    CANCELLED,
    Floats,
    Mask,
    Places,
    Standard,
    bearable,
    distance,
    finite,
    needs_float64,
)

# One measurement of an element's rounding is a random sample, and another may be so much larger.
SPREAD = 16
_MOST_SAMPLES = 10


def at_least_usual(sizes: Floats) -> Floats:
    """The upper quartile stands in for the figures that are small by chance."""
    return np.maximum(sizes, typical_magnitude(sizes, 0.75))


class ErrorEstimates:
    """For a float64 kernel the figures are its float32 twin's, and callers scale them."""

    def __init__(self, reruns: Reruns, key: str, standard: Standard) -> None:
        self.reruns, self.standard, self._key = reruns, standard, key
        self.wide = reruns.wide[key]
        self.dtype = reruns.setup.originals[key].dtype
        self.is_discrete = self.dtype.kind != "f"
        self.is_double = reruns.precision is Type.F64
        # A float64 result, of which only a part has passed through a narrower float.
        self.is_mixed = not (self.is_double or standard.same_kernel) and needs_float64(
            reruns.setup.originals[key], standard.expected
        )
        self.eps = float(np.finfo(reruns.precision.dtype).eps)
        size = reruns.precision.size
        self._bearable, self._cancelled = BEARABLE[size], CANCELLED[size]
        arrays = standard.expected, *reruns.setup.float_inputs.values(), reruns.setup.originals[key]
        doubles = all(array.dtype == np.float64 for array in arrays)
        if doubles and reruns.setup.float_inputs and not (self.is_double or standard.same_kernel):
            self._bearable = self._cancelled = 0.0  # float64 data must not pass through float32
        self._samples = 0
        self._response = np.zeros(self.wide.size)  # how far nudged inputs move the wide result

    @property
    def narrow(self) -> NDArray[Any]:
        return self.reruns.narrow[self._key]

    @property
    def on_host(self) -> NDArray[Any]:
        """The kernel's own result."""
        return self.wide if self.is_double else self.narrow

    @cached_property
    def errors(self) -> Floats:
        """The largest rounding error that has been seen in each element."""
        return finite(distance(self.narrow, self.wide))

    @cached_property
    def of_reference(self) -> Floats:
        standard = self.standard
        if standard.same_kernel or standard.wide is standard.expected:
            return np.zeros(self.wide.size)
        return finite(distance(standard.expected, standard.wide))

    @cached_property
    def of_constants(self) -> Floats:
        return self._largest_change(self.reruns.with_other_constants())

    @cached_property
    def of_roundings(self) -> Floats:
        return self._largest_change(self.reruns.with_other_roundings())

    @cached_property
    def narrow_part(self) -> Floats:
        """How much of each element comes from the inputs that are narrower than float64."""
        return at_least_usual(self._largest_change(self.reruns.with_other_narrow_parts()) / NUDGE)

    def of_inputs(self, share: float) -> Floats:
        """How far the wide result moves when the inputs change by this share, up or down."""
        inputs = self.reruns.setup.float_inputs.items()
        changes = ({k: a.astype(np.float64) * (1 + s) for k, a in inputs} for s in (share, -share))
        return self._largest_change(partial(self.reruns.widened, each) for each in changes)

    @cached_property
    def jumps(self) -> Floats:
        """Where rounding was seen to change an element by a whole step, and by how much."""
        own = finite(distance(self.narrow, self.wide))
        return self._steps(np.maximum(own, self.of_reference))

    @cached_property
    def possible_jumps(self) -> Floats:
        """The same, with the steps that the last digit of a constant or an input makes."""
        runs = (
            partial(self.reruns.widened, each) for each in last_digit_changed(self.reruns.setup)
        )
        moved = np.maximum(self._largest_change(runs), self.of_constants)
        return np.maximum(self._steps(moved), self.jumps)

    def bearable(self, at: Places) -> Floats:
        return bearable(self.reruns.setup, self.dtype, self.standard.wide, at, self._bearable)

    def beyond_rounding(self, at: Places, errors: Floats) -> Mask:
        """Which errors exceed the kernel's rounding, and what its inputs' last digits do."""

        def allowed() -> Floats:
            own = SPREAD * np.maximum(self.errors[at], 2 * self._usual_error)
            return np.asarray(np.maximum(own, LAST_DIGITS * self._response[at]))

        return self._beyond(errors, allowed)

    def beyond_own_errors(self, at: Places, errors: Floats) -> Mask:
        """The same, but each element answers for itself."""
        return self._beyond(errors, lambda: SPREAD * self.errors[at])

    def beyond_cancellation(self, at: Places, errors: Floats) -> Mask:
        """Which errors are large even beside the terms that the result is made of."""
        return self._beyond(errors, lambda: self._cancelled * self._response[at])

    def sampled_errors(self, samples: int) -> Floats:
        """`errors`, from at least so many other inputs."""
        while self._samples < samples:
            self._sample()
        return self.errors

    def _beyond(self, errors: Floats, allowed: Callable[[], Floats]) -> Mask:
        """Takes more samples while bad luck, among all the elements, could be the cause."""
        while True:
            shortfall = errors / np.maximum(allowed(), 1e-300)
            worst = float(shortfall.max(initial=0))
            if worst <= 1 or self._samples == _MOST_SAMPLES:
                break
            if self._samples and self._samples * math.log(4 * worst) > math.log(
                1e4 * self.wide.size
            ):
                break
            self._sample()
        return np.asarray(shortfall > 1)

    def _sample(self) -> None:
        """Other inputs round in other ways."""
        turn, self._samples = self._samples + 1, _MOST_SAMPLES
        if changes := nudged(self.reruns.setup, turn):
            with suppress(KernelError):  # the inputs steer indices or loops
                wide = self.reruns.widened(changes)[self._key]
                narrow = self.reruns.narrowed(changes)[self._key]
                self.errors = np.maximum(self.errors, finite(distance(narrow, wide)))
                self._response = np.maximum(self._response, finite(distance(wide, self.wide)))
                self._samples = turn

    @cached_property
    def _usual_error(self) -> float:
        """It stands in for the errors that are small by chance."""
        # Where the narrow run gives an exact zero, the difference is the wide run's own error.
        errors = np.where(self.narrow.reshape(-1) == 0, 0, self.errors)
        return typical_magnitude(errors) if np.count_nonzero(errors) >= errors.size / 8 else 0.0

    def _steps(self, changes: Floats) -> Floats:
        if self.is_discrete:
            return changes
        return np.where(changes > self.bearable(np.arange(changes.size)) / 100, changes, 0)

    def _largest_change(self, runs: Iterable[Callable[[], Arrays]]) -> Floats:
        largest = np.zeros(self.wide.size)
        for run in runs:
            with suppress(KernelError):  # the change has led to an index out of bounds
                np.maximum(largest, finite(distance(run()[self._key], self.wide)), out=largest)
        return largest
