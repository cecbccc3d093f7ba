"""Prints a race as `playground bench` does, for the benchmarks that are not part of it."""

from __future__ import annotations

from collections.abc import Mapping

from playground.tools.bench import racing
from playground.tools.bench.racing import Timer, queued, wall

__all__ = ["Timer", "queued", "race", "wall"]


def race(title: str, ours: Timer, peers: Mapping[str, Timer], rounds: int = 15) -> None:
    seconds, ratios = racing.race(ours, peers, rounds)
    print(f"{title}: ours {seconds * 1e3:.3f} ms")
    for name, ratio in ratios.items():
        print(f"    {name}: {ratio.peer_seconds * 1e3:.3f} ms, ratio {ratio}")
