"""A process that runs the chosen cases on one device, with one number of threads.

Libraries read their thread counts as they load, and a peer that crashes must not end the bench.
"""

from __future__ import annotations

import importlib
import importlib.util
import json
import sys
from collections.abc import Callable, Iterator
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
_PEERS = ("numpy", "numba", "torch", "triton", "numba_cuda", "taichi", "warp", "wgpu", "playground")
_BURST = 0.03  # seconds
# Of the largest expected magnitude. A float32 sum of 2^26 terms needs this much.
_TOLERANCE = 1e-3


@dataclass(frozen=True)
class WorkerSettings:
    backend: str
    threads: int | None  # on `cpu`
    names: list[str]
    quick: bool


class WrongResult(Exception):
    pass


def run(settings: WorkerSettings) -> Iterator[dict[str, Any]]:
    """First what the device is, and then a row for each case, size and clock."""
    if settings.threads:
        registry.set_threads(settings.threads)
    roof = roofline.measure(settings.backend)
    yield {"device": registry.hardware(settings.backend).name, **asdict(roof)}
    for case in CASES:
        shapes = case.on_cpu if settings.threads else case.on_gpu
        if case.name in settings.names:
            for shape in [case.small] if settings.quick else shapes:
                yield from _rows(settings, case, shape)


def _rows(settings: WorkerSettings, case: Case, shape: Shape) -> Iterator[dict[str, Any]]:
    row: dict[str, Any] = {"case": case.name, "shape": shape}
    arrays = case.inputs(shape)
    expected = np.asarray(case.expected(*(array.astype(np.float64) for array in arrays)))
    try:
        own = _checked(ours.prepare(case.name, arrays, settings.backend), expected, case)
    except (KernelError, WrongResult) as error:
        yield {**row, "failure": _first_line(error), "wrong": isinstance(error, WrongResult)}
        return
    peers, row["left_out"] = _peers(case, arrays, settings.threads, expected)
    rounds, device = 3 if settings.quick else 9, registry.find(settings.backend)
    clocks: dict[str, Callable[[Work], Timer | None]] = {
        "device": lambda work: work.on_device,
        "host": partial(_host_timer, case, settings),
    }
    for clock, timer_of in clocks.items():
        if timer := timer_of(own):
            timers = {name: found for name, work in peers.items() if (found := timer_of(work))}
            seconds, ratios = against_peers(timer, timers, rounds, device)
            by_peer = {name: asdict(ratio) for name, ratio in ratios.items()}
            yield {**row, "clock": clock, "seconds": seconds, "peers": by_peer}


def _host_timer(case: Case, settings: WorkerSettings, work: Work) -> Timer:
    if settings.threads or case.queued == 1:
        return wall(lambda: (work.start(), work.wait()), 0 if settings.quick else _BURST)
    return queued(work.start, work.wait, 2 if settings.quick else case.queued)


def _peers(
    case: Case, arrays: list[Array], threads: int | None, expected: Array
) -> tuple[dict[str, Work], dict[str, str]]:
    """Those that give the right result, and why each of the others is left out."""
    peers, left_out = {}, {}
    for library in filter(importlib.util.find_spec, _PEERS):
        works: dict[str, Work] = {}
        try:
            module = importlib.import_module(f"playground.tools.bench.peers.with_{library}")
            works |= module.prepare(case.name, arrays, threads)
        except Exception as error:
            left_out[library] = _first_line(error)
        for label, work in works.items():
            try:
                peers[label] = _checked(work, expected, case)
            except Exception as error:
                left_out[label] = _first_line(error)
    return peers, left_out


def _checked(work: Work, expected: Array, case: Case) -> Work:
    result = work.start()
    work.wait()
    found = work.fetch(result)
    if found.shape != expected.shape:
        raise WrongResult(f"its result has shape {found.shape}, not {expected.shape}")
    found, expected = case.digest(found), case.digest(expected)
    if not (error := np.abs(found - expected).max()) <= _TOLERANCE * np.abs(expected).max():
        raise WrongResult(f"its result is out by {error:.3g}")
    return work


def _first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:200]}"


if __name__ == "__main__":
    for record in run(WorkerSettings(**json.loads(sys.argv[1]))):
        print(f"\n{MARK}{json.dumps(record)}", flush=True)
