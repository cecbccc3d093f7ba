"""Times ours and its peers in turns, since only such ratios survive a noisy machine."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from playground.devices.protocol import Device
from playground.runtime.timing import Budget, Samples, Timer, interleave, sample, stopwatch

_PAUSE, _MOST_PAUSES = 0.02, 25


@dataclass(frozen=True)
class Ratio:
    """The peer's time over ours: the median over the turns, and the quartiles."""

    median: float
    low: float
    high: float
    peer_seconds: float

    def __str__(self) -> str:
        digits = 1 if self.low >= 9.995 else 2
        return f"{self.median:.{digits}f} ({self.low:.{digits}f} to {self.high:.{digits}f})"


def _wait_for_quiet() -> None:
    """A library's idle threads may spin for a tenth of a second, at the next one's expense."""
    for _ in range(_MOST_PAUSES):
        used = time.process_time()
        time.sleep(_PAUSE)
        if time.process_time() - used < _PAUSE / 4:
            return


def wall(work: Callable[[], object], burst: float = 0.0) -> Timer:
    """The host's clock: the median of the calls that take about `burst` seconds."""
    budget = Budget(rounds=200, limits={3: burst, 1: 2 * burst})

    def timer() -> float:
        _wait_for_quiet()
        return sample(partial(stopwatch, work), budget).median

    return timer


def queued(launch: Callable[[], object], wait: Callable[[], object], repeats: int = 200) -> Timer:
    """The host's clock over many launches and one wait, for each launch.

    An untimed launch comes first. Otherwise whoever follows another library would pay for the
    GPU's switch between their contexts, and whoever follows one that shares its context would not.
    """

    def work() -> None:
        for _ in range(repeats):
            launch()
        wait()

    def timer() -> float:
        launch()
        wait()
        return stopwatch(work) / repeats

    return timer


def against_peers(
    ours: Timer, peers: Mapping[str, Timer], rounds: int, device: Device | None = None
) -> tuple[float, dict[str, Ratio]]:
    """Our median time, and each peer's ratio. A first round warms them all and does not count."""
    timers = dict(enumerate([ours, *peers.values()]))
    interleave(timers, Budget(rounds=1), device)
    own, *theirs = interleave(timers, Budget(rounds), device).values()
    ratios = {}
    for name, peer in zip(peers, theirs, strict=True):
        each = Samples.of([a / max(b, 1e-9) for a, b in zip(peer.times, own.times, strict=True)])
        ratios[name] = Ratio(each.median, each.low, each.high, peer.median)
    return own.median, ratios
