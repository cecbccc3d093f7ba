"""Times each row of `playground bench` in this checkout and in another, in turns.

    python -m benchmarks.side_by_side OTHER_CHECKOUT cpu|wgsl [CASE ...] [--threads N] [--rounds N]

Each checkout runs its own copy of this script, in a process of its own, so their layouts may
differ. A ratio is this checkout's time over the other's.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from playground.devices import registry
from playground.runtime.timing import Timer
from playground.tools.bench import ours, worker
from playground.tools.bench.cases import CASES
from playground.tools.bench.ratios import against_peers

_MARK = "answer: "


def serve(backend: str, threads: int) -> None:
    """Reads `CASE SIZE` to prepare a row, and the name of a clock to time it."""
    settings = worker.WorkerSettings(
        backend, threads if backend == "cpu" else None, [], quick=False
    )
    registry.set_threads(threads)
    timers: dict[str, Timer] = {}
    for line in sys.stdin:
        name, *size = line.split()
        if size:
            timers.clear()
            case = next(case for case in CASES if case.name == name)
            work = ours.prepare(name, case.inputs(tuple(map(int, size))), backend)
            timers |= {"device": work.on_device} if work.on_device else {}
            timers["host"] = worker._host_timer(case, settings, work)
            registry.find(backend).wake()
            answer = " ".join(timers)
        else:
            answer = str(timers[name]())
        print(f"\n{_MARK}{answer}", flush=True)


def start(checkout: Path, backend: str, threads: int) -> Callable[[str], str]:
    """A function that sends one request. Its answer is empty if the process has ended."""
    path = os.pathsep.join([str(checkout), os.environ.get("PYTHONPATH", "")])
    worker = subprocess.Popen(
        [
            sys.executable,
            checkout / "benchmarks" / Path(__file__).name,
            "-",
            backend,
            "--threads",
            str(threads),
        ],
        env=os.environ | {"PYTHONPATH": path},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )

    def ask(request: str) -> str:
        print(request, file=worker.stdin, flush=True)
        answers = (line for line in worker.stdout or () if line.startswith(_MARK))
        return next(answers, "").removeprefix(_MARK)

    return ask


def _seconds(ask: Callable[[str], str], clock: str) -> float:
    return float(ask(clock))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("backend", choices=registry.COMPILED)
    parser.add_argument("names", metavar="CASE", nargs="*")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    if str(options.other) == "-":
        return serve(options.backend, options.threads)
    checkouts = options.other.resolve(), Path(__file__).parent.parent
    other, this = (start(path, options.backend, options.threads) for path in checkouts)
    for case in CASES:
        shapes = case.on_cpu if options.backend == "cpu" else case.on_gpu
        for shape in shapes if case.name in (options.names or [case.name]) else ():
            request = " ".join(map(str, (case.name, *shape)))
            if not other(request):
                print(f"{case.name} {shape}: the other checkout cannot run it", flush=True)
                other = start(checkouts[0], options.backend, options.threads)
                continue
            for clock in this(request).split():
                timers = {"this": partial(_seconds, this, clock)}
                seconds, ratios = against_peers(
                    partial(_seconds, other, clock), timers, options.rounds
                )
                row = f"{case.name} {shape}, {clock}"
                print(f"{row:45} {seconds * 1e3:9.3f} ms  {ratios['this']}", flush=True)


if __name__ == "__main__":
    main()
