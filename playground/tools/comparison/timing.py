"""Repeats a measurement for a bounded time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from time import perf_counter

import numpy as np

from playground.tools.comparison.report import Samples


@dataclass(frozen=True)
class Budget:
    """Work whose first run takes over `slow` seconds is not repeated."""

    seconds: float
    repeats: int
    slow: float


KERNEL_BUDGET = Budget(seconds=0.025, repeats=50, slow=0.1)
# A driver may finish compiling during a first launch, which must not pass for the kernel's time.
NEW_KERNEL_BUDGET = replace(KERNEL_BUDGET, slow=1.0)
# A function's arguments are copied afresh for each call, which uses up much of the time.
FUNCTION_BUDGET = replace(NEW_KERNEL_BUDGET, seconds=0.1)
REFERENCE_BUDGET = Budget(seconds=0.015, repeats=9, slow=0.05)
NO_REPEATS = Budget(seconds=0, repeats=0, slow=-1)


def repeat(measure: Callable[[], float], first: float, budget: Budget) -> Samples:
    """`first` is the warm-up's time. It is the only sample if the work is too slow to repeat."""
    if first > budget.slow:
        return Samples(first, first, first, 1)
    started = perf_counter()
    times = [measure()]
    while len(times) < budget.repeats:
        spent = perf_counter() - started
        if spent + spent / len(times) > budget.seconds:
            break
        times.append(measure())
    low, median, high = (float(value) for value in np.quantile(times, [0.25, 0.5, 0.75]))
    return Samples(median, low, high, len(times))
