"""Is the formula right? In float64, any difference that reaches float32's last digit is a mistake.

A reference that cannot be evaluated in float64 keeps rounding of its own, which is allowed for.
"""

from __future__ import annotations

import math

import numpy as np

from playground.comparison import long_sums
from playground.comparison.noise import SPREAD, Noise
from playground.comparison.rounding import EPS32, Floats, Mask, Places, distance, like_jumps
from playground.comparison.tolerance import least, magnitudes, narrowest, sample, typical_magnitude


def is_exact(noise: Noise) -> bool:
    """Whether both sides are free of the rounding that the real run has. Zeros always are."""
    return noise.reruns.is_exact and (noise.standard.exact or not noise.standard.wide.any())


def mistakes(noise: Noise) -> Places:
    """The elements in which the kernel and the reference differ by more than any rounding."""
    standard, reruns, exact = noise.standard, noise.reruns, is_exact(noise)
    if standard.same_kernel:
        return np.zeros(0, np.intp)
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


def _is_gross(noise: Noise, at: Places, gaps: Floats) -> bool:
    """Whether the differences dwarf the kernel's rounding, so that no more runs are needed."""
    if noise.is_discrete or (gaps > noise.bearable(at)).mean() <= 0.5:
        return False
    return bool(np.median(gaps) > 1e3 * noise.errors[at].max() > 0)


def _last_digits(noise: Noise, exact: bool) -> Floats:
    """How far the two results may differ with no more said."""
    wide = noise.standard.wide
    own = narrowest([wide.dtype, np.dtype("f8" if noise.is_double else "f4")])
    sizes = magnitudes(wide)
    if exact:
        sizes *= EPS32
    else:
        sizes += typical_magnitude(wide)
        sizes *= {16: float(own.eps), 32: 4 * EPS32, 64: 1e-12}[own.bits]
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
    scaled = gaps * (EPS32 if noise.is_double else noise.eps) / np.finfo(np.float64).eps
    wrong = noise.beyond_rounding(at, scaled - SPREAD * noise.of_reference[at])
    if noise.is_double or (gaps[wrong] > EPS32 * typical_magnitude(noise.standard.wide)).any():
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
