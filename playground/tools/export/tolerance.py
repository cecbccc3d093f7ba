"""How far a GPU's results may lie from those that were computed here.

The launch runs again in float64, and with the last digits of its inputs changed. What that does to
each output is a sample of its rounding, and a GPU's rounding is another.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import KernelError
from playground.compiler.ir.types import dtype_kind
from playground.runtime.launchable import Arrays
from playground.tools.comparison.error_estimates import SPREAD, last_digit_changed
from playground.tools.comparison.matching import (
    choose_tolerance,
    magnitudes,
    narrowest,
    typical_magnitude,
)
from playground.tools.comparison.rounding import ACCEPTABLE, distance, is_few
from playground.tools.export.launch import ExportedLaunch

_USELESS = 0.25  # a relative tolerance with which a wrong kernel would pass too
_JUMP_MARGIN = 4  # as in `rounding.like_jumps`


class Allowance(NamedTuple):
    """An element matches within `atol + rtol * abs(expected)`."""

    rtol: float
    atol: float
    jumps: int = 0  # how many others may fall on the other side of a threshold
    largest_jump: float = 0.0


def allowances(exported: ExportedLaunch, unordered: set[str]) -> dict[str, Allowance | None]:
    """For each output. It is None where rounding decides the result, so that no test is fair."""
    results, reruns = exported.results, exported.reruns
    runs: list[Callable[[], Arrays]] = [lambda: reruns.wide] * reruns.has_floats
    for changes in last_digit_changed(exported.setup):
        # The last digit of a 16-bit float is far larger than the rounding of what is made of it.
        if wide_enough := {name: array for name, array in changes.items() if array.itemsize > 2}:
            runs.append(partial(reruns.unconverted, wide_enough))
    samples, biased = _successes(runs), []
    if reruns.has_thresholds:  # few elements sit on one, so a fair sample could miss them all
        biased = _successes(reruns.with_other_roundings(2 * reruns.precision.eps))

    def errors(name: str, others: list[Arrays]) -> NDArray[Any]:
        arrays = [each[name] for each in (results, *others)]
        arrays = [np.sort(each, axis=None) for each in arrays] if name in unordered else arrays
        return np.asarray(np.max([distance(each, arrays[0]) for each in arrays], axis=0))

    return {
        name: _allowance(
            np.sort(results[name], axis=None) if name in unordered else results[name],
            errors(name, samples),
            errors(name, samples + biased) if reruns.has_thresholds else None,
            reruns.precision.dtype,
        )
        for name in exported.call.written
    }


def _successes(runs: Iterable[Callable[[], Arrays]]) -> list[Arrays]:
    """A changed run may fail an assert, or need more shared memory than there is."""
    found = []
    for run in runs:
        with suppress(KernelError):
            found.append(run())
    return found


def _allowance(
    expected: NDArray[Any],
    errors: NDArray[Any],
    at_thresholds: NDArray[Any] | None,
    precision: np.dtype[Any],
) -> Allowance | None:
    least, typical = choose_tolerance(expected, expected), typical_magnitude(expected) or 1.0
    sizes, steps = (
        magnitudes(expected) + typical,
        errors if at_thresholds is None else at_thresholds,
    )
    if dtype_kind(expected.dtype) != "f":
        jumped = steps > 0
    elif at_thresholds is None:
        jumped = np.isinf(steps)
    else:
        jumped = steps > ACCEPTABLE[narrowest([expected.dtype, precision])] * sizes
    rtol = max(least.rtol, SPREAD * float((errors / sizes)[~jumped].max(initial=0)))
    jumps, largest = int(jumped.sum()), _JUMP_MARGIN * float(steps[jumped].max(initial=0))
    are_small = largest <= _USELESS * typical_magnitude(expected, 0.75)
    if rtol > _USELESS or not (are_small or is_few(jumps, expected.size)):
        return None
    atol = max(least.atol, rtol * typical) if rtol > least.rtol else least.atol
    return Allowance(rtol, atol, _JUMP_MARGIN * jumps, min(largest, 1e308))
