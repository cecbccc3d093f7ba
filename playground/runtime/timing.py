"""Repeats a measurement, for every tool that times something.

The work must have run once already, so that no sample includes compiling it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from time import perf_counter
from typing import TypeVar

import numpy as np

from playground.devices.protocol import BROWSER_CLOCK_STEP, HOST_CLOCK, IN_BROWSER, Device

_Key = TypeVar("_Key")
Timer = Callable[[], float]  # does the work once, and gives its seconds
# Given each timer's seconds so far and the share of the budget that is used, it names the timers
# of the next round, in order.
Schedule = Callable[[Mapping[_Key, Sequence[float]], float], Iterable[_Key]]


@dataclass(frozen=True)
class Samples:
    """Seconds over repeated runs: the median, and the quartiles as its spread."""

    median: float
    low: float
    high: float
    count: int
    clock: str = HOST_CLOCK
    times: tuple[float, ...] = field(default=(), compare=False, repr=False)  # in order

    @staticmethod
    def of(times: Sequence[float], clock: str = HOST_CLOCK) -> Samples:
        low, median, high = map(float, np.quantile(times, [0.25, 0.5, 0.75]))
        return Samples(median, low, high, len(times), clock, tuple(times))


@dataclass(frozen=True)
class Budget:
    """When timing stops: after `rounds`, or sooner if another round would pass a time limit.

    Each of the `limits` applies once there have been so many rounds. `{3: 10.0, 7: 1.0}` stops
    after 3 rounds to keep within ten seconds, and after 7 to keep within one.
    """

    rounds: int
    limits: Mapping[int, float] = field(default_factory=dict)
    wake: bool = True  # whether it may spend half a second on raising an idle GPU's clock

    def used(self, rounds: int, seconds: float) -> float:
        """The share of it that is spent. Timing stops at 1."""
        with_another = seconds + seconds / rounds
        shares = (
            min(rounds / fewest, with_another / limit if limit else math.inf)
            for fewest, limit in self.limits.items()
        )
        return max([rounds / self.rounds, *shares])


def stopwatch(work: Callable[[], object]) -> float:
    """The seconds of one call, by the host's clock."""
    started = perf_counter()
    work()
    return perf_counter() - started


def _averaged(timer: Timer) -> float:
    """Work that is briefer than a browser's clock can tell is repeated, until it adds up."""
    deadline = perf_counter() + 20 * BROWSER_CLOCK_STEP  # a timer may prepare for long
    total, count = timer(), 1
    while total < 5 * BROWSER_CLOCK_STEP and perf_counter() < deadline:
        total, count = total + timer(), count + 1
    return max(total, BROWSER_CLOCK_STEP) / count


def sample(
    timer: Timer, budget: Budget, device: Device | None = None, *, by_host: bool = False
) -> Samples:
    """`interleave` for one timer."""
    return interleave({0: timer}, budget, device, by_host=by_host)[0]


def interleave(
    timers: Mapping[_Key, Timer],
    budget: Budget,
    device: Device | None = None,
    *,
    by_host: bool = False,
    schedule: Schedule[_Key] | None = None,
) -> dict[_Key, Samples]:
    """Runs the timers in turns, so that a busy moment of the machine slows them all alike.

    The timers read the clock of `device`, unless they go `by_host`. If the device gives up its own
    clock on the way, they start again, since times by two clocks cannot be compared.
    """

    def clock() -> str:
        return device.clock() if device and not by_host else HOST_CLOCK

    def wake() -> None:
        if device and budget.wake:
            device.wake()

    wake()  # before the budget starts, since only the first waking takes long
    times: dict[_Key, list[float]] = {key: [] for key in timers}
    first_clock, order, started = clock(), list(timers), perf_counter()
    for rounds in range(1, budget.rounds + 1):
        for key in order:
            is_rounded = IN_BROWSER and first_clock == HOST_CLOCK
            times[key].append(_averaged(timers[key]) if is_rounded else timers[key]())
        if (used := budget.used(rounds, perf_counter() - started)) >= 1:
            break
        if schedule and not (order := list(schedule(times, used))):
            break
        wake()
    if clock() != first_clock:
        return interleave(timers, budget, device, schedule=schedule)
    return {key: Samples.of(seconds, first_clock) for key, seconds in times.items()}
