"""`playground bench`."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from playground.devices.protocol import Kind


def add_command(commands: Any) -> None:
    parser = commands.add_parser(
        "bench",
        help="time our kernels beside NumPy, PyTorch and the other peers that are installed",
        description="Check each result, then time ours and its peers in turns, in float32.",
    )
    parser.add_argument("names", metavar="CASE", nargs="*", help="such as matmul; default: all")
    parser.add_argument(
        "--on", metavar="BACK_ENDS", help="any of cpu, wgsl and cuda; default: cpu, and a real GPU"
    )
    parser.add_argument("--threads", metavar="N", type=int, help="on cpu; default: 1, then all")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that it works")
    parser.add_argument("--json", metavar="FILE", type=Path, help="write the results here too")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    """Exits with 1 if a result of ours is wrong or a process crashes, and with 2 on bad input."""
    from playground.compiler.diagnostics import KernelError
    from playground.tools.bench import driver

    try:
        workers = _workers(options)
        if options.json:
            options.json.open("a").close()  # before the minutes of timing, and it erases nothing
    except (KernelError, OSError, ValueError) as error:
        print(f"playground bench: {error}", file=sys.stderr)
        return 2
    results, interrupted = driver.new_results(), False
    try:
        driver.run_all(workers, results)
    except KeyboardInterrupt:
        interrupted = True
    if options.json:
        options.json.write_text(json.dumps(results, indent=1), "utf-8")
    return 130 if interrupted else int(driver.has_faults(results))


def _workers(options: argparse.Namespace) -> list[Any]:
    from playground.compiler.diagnostics import suggestion
    from playground.devices import registry
    from playground.tools.bench.cases import CASES
    from playground.tools.bench.worker import WorkerSettings

    known = [case.name for case in CASES]
    for name in set(options.names) - set(known):
        hint = suggestion(name, known) or f"The cases are {', '.join(known)}."
        raise ValueError(f"there is no case {name}. {hint}")
    given = options.on
    if given is None:
        given = ",".join(dict.fromkeys([registry.host().name, registry.automatic().name]))
    places = dict.fromkeys(given.replace(",", " ").split())
    if not places or not places.keys() <= set(registry.COMPILED):
        raise ValueError(f"--on takes cpu, wgsl and cuda, not {options.on!r}")
    if options.threads is not None:
        registry.set_threads(options.threads)
    cores = registry.host().threads
    counts = [cores] if options.threads else sorted({1, cores})
    workers = []
    for place in places:
        on_cpu = registry.usable(place).kind is Kind.CPU
        names = [case.name for case in CASES if (case.on_cpu if on_cpu else case.on_gpu)]
        if chosen := [name for name in names if name in (options.names or known)]:
            each = counts if on_cpu else [None]
            workers += [WorkerSettings(place, threads, chosen, options.quick) for threads in each]
    if not workers:
        raise ValueError(f"none of these cases runs on {' or '.join(places)}")
    return workers
