"""Is the formula right? In float64, any difference that reaches float32's last digit is a mistake.

A reference that cannot be evaluated in float64 keeps rounding of its own, which is allowed for.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.tools.comparison import long_sums
from playground.tools.comparison.noise import SPREAD, Noise, at_least_usual
from playground.tools.comparison.rounding import (
    EPS32,
    EPS64,
    FEWEST_EQUAL,
    MOST_FLOAT64,
    Floats,
    Mask,
    Places,
    distance,
    finite,
    float64_digits,
    is_few,
    like_jumps,
)
from playground.tools.comparison.tolerance import (
    least,
    magnitudes,
    narrowest,
    sample,
    typical_magnitude,
)


def is_exact(noise: Noise) -> bool:
    """Whether both sides are free of the rounding that the real run has. Zeros always are."""
    return noise.reruns.is_exact and (noise.standard.exact or not noise.standard.wide.any())


def mistakes(noise: Noise) -> Places:
    """The elements in which the kernel and the reference differ by more than any rounding."""
    if noise.standard.same_kernel:
        return np.zeros(0, np.intp)
    if (at := _beyond_last_digits(noise)).size:
        return at[:0] if _are_on_thresholds(noise, at) else at
    if noise.is_mixed and (at := _beyond_narrow_part(noise)).size:
        return at
    return at if noise.is_discrete or is_exact(noise) else _systematic(noise)


def is_chaotic(noise: Noise, at: Places) -> bool:
    """Whether an iteration magnifies the reference's own last digits into these differences."""
    if noise.is_discrete or not noise.reruns.accumulates:
        return False
    if (noise.errors > noise.bearable(np.arange(noise.wide.size))).mean() <= 0.5:
        return False
    moved = noise.of_inputs(4 * EPS64 if is_exact(noise) or noise.is_double else noise.eps)[at]
    return bool((distance(noise.standard.wide, noise.wide, at) <= SPREAD * moved).mean() > 0.5)


def _beyond_last_digits(noise: Noise) -> Places:
    standard, reruns, exact = noise.standard, noise.reruns, is_exact(noise)
    if noise.is_discrete:
        gaps = distance(noise.wide, standard.wide)
    else:  # in this order, a value that is too large for the reference's dtype matches infinity
        gaps = distance(standard.wide, noise.wide)
        gaps -= _last_digits(noise, exact)
    at = np.flatnonzero(gaps > 0)
    if at.size and reruns.has_floats and not exact:  # it may have rounded just as the kernel does
        at = at[distance(noise.on_host, standard.expected, at) > 0]
    if not at.size or not reruns.has_floats or _is_gross(noise, at, gaps[at]):
        return at

    gaps -= noise.of_constants
    at = at[gaps[at] > 0]
    if at.size and not noise.is_discrete:
        beyond = _beyond_float64 if exact or noise.is_double else _beyond_reference
        at = at[beyond(noise, at, gaps[at])]
    if not at.size or not reruns.has_thresholds or np.isinf(gaps[at]).any():
        return at
    if exact or noise.is_double:
        # Chaos parts even two float64 runs, but far more rarely than float32 does.
        rare = SPREAD * at.size <= np.count_nonzero(noise.jumps)
        return at[:0] if rare and (noise.jumps[at] > 0).mean() >= 0.5 else at
    # The reference has jumps of its own, most of them where the kernel can have one too.
    elsewhere = np.count_nonzero(noise.possible_jumps[at] == 0)
    alike = elsewhere <= max(1, at.size / 2) and like_jumps(gaps[at], noise.possible_jumps)
    return at[:0] if alike else at


def _are_on_thresholds(noise: Noise, at: Places) -> bool:
    """Whether these are whole numbers, such as 51 / 3, that the reference has just missed."""
    if not noise.reruns.has_thresholds:
        return False
    gaps, steps = distance(noise.wide, noise.standard.wide, at), noise.of_roundings
    if not (np.abs(gaps - steps[at]) < 1e-3 * gaps).all():
        return False
    # Rounding decides at random. A rule for ties decides every one, or makes them all even.
    ties = np.flatnonzero(steps >= gaps.min() / 2)
    even = any(
        (each.reshape(-1)[ties] % 2 == 0).all() for each in (noise.wide, noise.standard.wide)
    )
    return at.size <= 2 / 3 * ties.size and not even


def _beyond_narrow_part(noise: Noise) -> Places:
    """In a float64 result, float32 accounts only for the digits of its own part."""
    wide, reruns = noise.standard.wide, noise.reruns
    gaps = finite(distance(wide, noise.wide))
    gaps -= float64_digits(reruns.job, reruns.accumulates) * _sizes(wide)
    if (gaps > 0).any():
        gaps -= noise.of_constants + min(64 * noise.eps, 4e-3) * noise.narrow_part
        gaps -= SPREAD * at_least_usual(np.maximum(noise.errors, noise.of_reference))
    at = np.flatnonzero(gaps > 0)
    if at.size:
        at = at[noise.beyond_rounding(at, gaps[at] * EPS32 / EPS64)]
    return at[:0] if reruns.has_thresholds and is_few(at.size, wide.size) else at


def _systematic(noise: Noise) -> Places:
    """Differences of a few units that most elements share. Rounding has no direction."""
    expected, wide, none = noise.standard.wide, noise.wide, np.zeros(0, np.intp)
    eps = max(noise.eps, float(narrowest([expected.dtype]).eps))
    if wide.size < FEWEST_EQUAL or eps < EPS32:
        return none
    # Float16 is computed in float32 and rounded once.
    units = (2 if eps == EPS32 else 1) * eps * np.maximum(magnitudes(wide), typical_magnitude(wide))
    gaps = finite(distance(expected, wide)) - least(narrowest([noise.dtype, expected.dtype]))
    if (gaps > units).mean() <= 0.5 or long_sums.explains(expected, wide):
        return none
    at = np.flatnonzero(gaps - noise.of_constants > np.maximum(units, 3 * noise.sampled_errors(4)))
    if at.size <= wide.size / 2:
        return none
    high = wide.reshape(-1)[at] > expected.reshape(-1)[at]
    outwards = high == (wide.reshape(-1)[at] > 0)
    return at if any((each[1:] == each[:-1]).mean() >= 0.85 for each in (high, outwards)) else none


def _sizes(wide: NDArray[Any]) -> Floats:
    return magnitudes(wide) + typical_magnitude(wide)


def _is_gross(noise: Noise, at: Places, gaps: Floats) -> bool:
    """Whether the differences dwarf the kernel's rounding, so that no more runs are needed."""
    if noise.is_discrete or (gaps > noise.bearable(at)).mean() <= 0.5:
        return False
    return bool(np.median(gaps) > 1e3 * noise.errors[at].max() > 0)


def _last_digits(noise: Noise, exact: bool) -> Floats:
    """How far the two results may differ with no more said."""
    wide = noise.standard.wide
    own = narrowest([wide.dtype, np.dtype("f8" if noise.is_double else "f4")])
    if exact:
        sizes = EPS32 * magnitudes(wide)
    elif own.bits == 64:
        sizes = float64_digits(noise.reruns.job, noise.reruns.accumulates) * _sizes(wide)
    else:
        sizes = (4 * EPS32 if own.bits == 32 else float(own.eps)) * _sizes(wide)
    sizes += least(narrowest([noise.dtype, own.dtype]))
    return np.minimum(sizes, 0.25) if not exact and _counts_exactly(noise) else sizes


def _counts_exactly(noise: Noise) -> bool:
    """Arithmetic on small whole numbers does not round, so to be out by one is a mistake."""
    arrays = noise.standard.wide, noise.wide, *noise.reruns.job.float_inputs.values()
    if not all(np.array_equal(np.rint(part), part) for part in map(sample, arrays)):
        return False
    eps = max(noise.eps, float(narrowest([noise.standard.expected.dtype]).eps))
    return bool(magnitudes(noise.wide).max(initial=0) * eps <= 2 and not noise.errors.any())


def _beyond_float64(noise: Noise, at: Places, gaps: Floats) -> Mask:
    """Float64 rounds where the narrower run does, by as much less as its digits are more."""
    if noise.is_double and long_sums.is_running_sum(noise.standard.wide, noise.wide):
        return np.zeros(at.size, bool)
    scaled = gaps * (EPS32 if noise.is_double else noise.eps) / EPS64
    wrong = noise.beyond_rounding(at, scaled - SPREAD * noise.of_reference[at])
    if noise.is_double:  # where float32 overflows, it measures nothing
        overflows = ~np.isfinite(noise.narrow.reshape(-1)[at])
        return np.asarray(wrong & ~(overflows & (gaps <= MOST_FLOAT64 * _sizes(noise.wide)[at])))
    if (gaps[wrong] > EPS32 * typical_magnitude(noise.standard.wide)).any():
        return wrong
    # A series that is good to the last digit of most values is less so near its zeros. There its
    # terms cancel, so that float32 could not show the difference anyway.
    wrong[wrong] = noise.beyond_own_errors(at[wrong], gaps[wrong])
    return wrong


def _beyond_reference(noise: Noise, at: Places, gaps: Floats) -> Mask:
    """It may round as much as the kernel does, but is trusted to lose only its last digits."""
    if _counts_exactly(noise):
        return np.ones(at.size, bool)
    if noise.reruns.accumulates and long_sums.explains(noise.standard.wide, noise.wide):
        return np.zeros(at.size, bool)
    if (wrong := noise.beyond_rounding(at, gaps)).any():
        return wrong
    # Among many elements, the largest error is a larger multiple of the usual one.
    digits = min(4 * math.sqrt(noise.wide.size), 64 if noise.eps <= EPS32 else 2) * noise.eps
    sizes = np.maximum(magnitudes(noise.wide.reshape(-1)[at]), typical_magnitude(noise.wide, 0.75))
    return noise.beyond_cancellation(at, gaps - digits * sizes)
