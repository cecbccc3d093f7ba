"""Prints ratios as `playground bench` does, for the benchmarks that are not part of it."""

from __future__ import annotations

from collections.abc import Mapping

from playground.runtime.timing import Timer
from playground.tools.bench.ratios import against_peers


def print_ratios(title: str, ours: Timer, peers: Mapping[str, Timer], rounds: int = 15) -> None:
    seconds, ratios = against_peers(ours, peers, rounds)
    print(f"{title}: ours {seconds * 1e3:.3f} ms")
    for name, ratio in ratios.items():
        print(f"    {name}: {ratio.peer_seconds * 1e3:.3f} ms, ratio {ratio}")
