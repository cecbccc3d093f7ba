"""Times contenders in turns within one run, since only such ratios survive a noisy machine."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

Timer = Callable[[], float]
_MOST_REPEATS = 200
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
    """The median of the calls that fit in `burst` seconds."""

    def timer() -> float:
        _wait_for_quiet()
        samples: list[float] = []
        while not samples or (sum(samples) < burst and len(samples) < _MOST_REPEATS):
            start = time.perf_counter()
            work()
            samples.append(time.perf_counter() - start)
        return statistics.median(samples)

    return timer


def queued(launch: Callable[[], object], wait: Callable[[], object], repeats: int = 200) -> Timer:
    """The host's clock over many launches and one wait, for each launch."""

    def timer() -> float:
        start = time.perf_counter()
        for _ in range(repeats):
            launch()
        wait()
        return (time.perf_counter() - start) / repeats

    return timer


def race(ours: Timer, peers: Mapping[str, Timer], rounds: int) -> tuple[float, dict[str, Ratio]]:
    """Our median time, and each peer's ratio. A first round warms them all and does not count."""
    turns = [[timer() for timer in (ours, *peers.values())] for _ in range(rounds + 1)]
    own, *theirs = zip(*turns[1:], strict=True)
    ratios = {}
    for name, samples in zip(peers, theirs, strict=True):
        each = [peer / max(mine, 1e-9) for peer, mine in zip(samples, own, strict=True)]
        low, middle, high = statistics.quantiles(each, n=4, method="inclusive")
        ratios[name] = Ratio(middle, low, high, statistics.median(samples))
    return statistics.median(own), ratios
