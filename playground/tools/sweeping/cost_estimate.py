"""Extrapolates costs, so that a size which would take too long or too much memory is not run."""

from __future__ import annotations

import math
from collections.abc import Sequence

from playground.compiler.diagnostics import KernelError, LaunchError
from playground.devices.host_memory import memory_limit
from playground.devices.sim.budget import BudgetError
from playground.tools.sweeping.result import Stop

History = Sequence[tuple[int, float]]  # sizes in order, with what each cost

MOST_OVERRUN = 20  # times `max_seconds`: no run is started that is expected to take longer
_HIGHEST_POWER = 4  # the jump in time when data outgrows a cache is not a higher power
_NOISE = 1e-3  # seconds, below which the growth of a time says little
_COPIES = 12  # of the arguments, at the peak of checking and timing
_MEMORY_SHARE = 0.5


def forecast(history: History, size: int) -> float:
    """Fits a power of the size to the last two costs. With only one, it gives that cost."""
    if len(history) < 2 or history[-2][1] <= 0 or history[-1][1] <= 0:
        return history[-1][1] if history else 0.0
    (small, before), (large, cost) = history[-2:]
    power = math.log(cost / before) / math.log1p((large - small) / small)
    return cost * math.pow(size / large, min(max(power, 0), _HIGHEST_POWER))


def expected_seconds(history: History, size: int) -> float:
    return forecast([each for each in history[:-1] if each[1] > _NOISE] + [*history[-1:]], size)


def too_slow(history: History, size: int, max_seconds: float) -> Stop | None:
    limit = f"max_seconds is {max_seconds:g}"
    if history and history[-1][1] > max_seconds:
        last, seconds = history[-1]
        return Stop(size, f"a call took {seconds:.3g} s at size {last:,}, and {limit}")
    if (seconds := expected_seconds(history, size)) > MOST_OVERRUN * max_seconds:
        return Stop(size, f"a call would take about {seconds:,.3g} s, and {limit}")
    return None


def too_large(size: int, argument_bytes: float) -> Stop | None:
    needed, memory = _COPIES * argument_bytes, memory_limit()
    if needed <= _MEMORY_SHARE * memory:
        return None
    return Stop(
        size,
        f"the arrays and the copies that check them would take about {needed / 1e9:,.1f} GB, "
        f"more than half of this machine's {memory / 1e9:,.1f} GB of memory",
    )


def stopped_by(error: Exception, size: int) -> Stop:
    """Keeps only the message, since an error's traceback holds the arrays."""
    if not isinstance(error, KernelError):
        if isinstance(error, MemoryError):
            return Stop(size, "the machine ran out of memory")
        return Stop(size, f"{type(error).__name__}: {error}", fault=True)
    # The runtime has no class for a device's limits, but each of its messages names one.
    at_limit = isinstance(error, LaunchError) and " limit " in error.message
    if at_limit or isinstance(error, MemoryError | BudgetError):
        return Stop(size, error.message)
    line = f" (line {error.line})" if error.line else ""
    return Stop(size, f"{type(error).__name__}: {error.message}{line}", fault=True)
