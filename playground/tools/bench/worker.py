"""One heat: every chosen case on one device with one number of threads, in a process of its own.

Libraries read their thread counts as they load, and a peer that crashes must cost only its heat.
"""

from __future__ import annotations

import importlib
import importlib.util
import json
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np

from playground.compiler.diagnostics import KernelError
from playground.devices import registry
from playground.runtime.timing import Timer
from playground.tools import roofline
from playground.tools.bench import ours
from playground.tools.bench.cases import CASES, Array, Case, Shape, Work
from playground.tools.bench.ratios import against_peers, queued, wall

MARK = "playground bench: "  # starts each line of results, since peers print too
_PEERS = ("numpy", "numba", "torch", "triton", "numba_cuda", "taichi", "warp", "wgpu")
_BURST = 0.03  # seconds
# Of the largest expected magnitude. A float32 sum of 2^26 terms needs this much.
_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Heat:
    backend: str
    threads: int | None  # on `cpu`
    names: list[str]
    quick: bool


class WrongResult(Exception):
    pass


def run(heat: Heat) -> Iterator[dict[str, Any]]:
    """First what the device is, and then a row for each case, size and clock."""
    if heat.threads:
        registry.set_threads(heat.threads)
    yield {"device": registry.hardware(heat.backend).name, **asdict(roofline.measure(heat.backend))}
    for case in CASES:
        shapes = case.on_cpu if heat.threads else case.on_gpu
        if case.name in heat.names:
            for shape in [case.small] if heat.quick else shapes:
                yield from _rows(heat, case, shape)


def _rows(heat: Heat, case: Case, shape: Shape) -> Iterator[dict[str, Any]]:
    arrays, row = case.inputs(shape), {"case": case.name, "shape": shape}
    expected = np.asarray(case.expected(*(array.astype(np.float64) for array in arrays)))
    try:
        own = _checked(ours.prepare(case.name, arrays, heat.backend), expected)
    except (KernelError, WrongResult) as error:
        yield {**row, "failure": _words(error), "wrong": isinstance(error, WrongResult)}
        return
    peers, left_out = _peers(case.name, arrays, heat.threads, expected)
    clocks: dict[str, Callable[[Work], Timer | None]] = {
        "device": lambda work: work.on_device,
        "host": partial(_host_timer, case, heat),
    }
    for clock, timer_of in clocks.items():
        if timer := timer_of(own):
            timers = {name: found for name, work in peers.items() if (found := timer_of(work))}
            seconds, ratios = against_peers(
                timer, timers, 3 if heat.quick else 9, registry.find(heat.backend)
            )
            by_peer = {name: asdict(ratio) for name, ratio in ratios.items()}
            yield {
                **row,
                "clock": clock,
                "seconds": seconds,
                "peers": by_peer,
                "left_out": left_out,
            }


def _host_timer(case: Case, heat: Heat, work: Work) -> Timer:
    if heat.threads or case.queued == 1:
        return wall(lambda: (work.start(), work.wait()), 0 if heat.quick else _BURST)
    return queued(work.start, work.wait, 2 if heat.quick else case.queued)


def _peers(
    name: str, arrays: list[Array], threads: int | None, expected: Array
) -> tuple[dict[str, Work], dict[str, str]]:
    """Those that give the right result, and why each of the others is left out."""
    peers, left_out = {}, {}
    for library in filter(importlib.util.find_spec, _PEERS):
        label, works = library, dict[str, Work]()
        try:
            module = importlib.import_module(f"playground.tools.bench.peers.with_{library}")
            works |= module.prepare(name, arrays, threads)
        except Exception as error:
            left_out[label] = _words(error)
        for label, work in works.items():
            try:
                peers[label] = _checked(work, expected)
            except Exception as error:
                left_out[label] = _words(error)
    return peers, left_out


def _checked(work: Work, expected: Array) -> Work:
    result = work.start()
    work.wait()
    found = work.fetch(result)
    if found.shape != expected.shape:
        raise WrongResult(f"its result has shape {found.shape}, not {expected.shape}")
    if not (error := np.abs(found - expected).max()) <= _TOLERANCE * np.abs(expected).max():
        raise WrongResult(f"its result is out by {error:.3g}")
    return work


def _words(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:200]}"


def main(settings: Mapping[str, Any]) -> None:
    for record in run(Heat(**settings)):
        print(f"\n{MARK}{json.dumps(record)}", flush=True)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
