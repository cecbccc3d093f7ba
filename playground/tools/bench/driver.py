"""Runs a worker for each device and number of threads, and prints their rows as they come."""

from __future__ import annotations

import json
import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from importlib import metadata
from typing import Any

from playground.tools.bench.cases import CASES
from playground.tools.bench.ratios import Ratio
from playground.tools.bench.worker import MARK, WorkerSettings

VERSION = 1  # of the JSON, in which "heats" has an entry for each worker
_NAME_WIDTH = 1 + max(len(case.name) for case in CASES)
_THREAD_VARIABLES = (
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"),
    "NUMBA_NUM_THREADS",
)
# These make OpenBLAS choose other kernels than the processor's best.
_SLOWING_VARIABLES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
_PACKAGES = (
    *("kernel-playground", "numpy", "numba", "wgpu", "torch", "triton", "numba-cuda"),
    *("taichi", "warp-lang"),
)


def new_results() -> dict[str, Any]:
    installed = {each.name.lower().replace("_", "-"): each for each in metadata.distributions()}
    versions = {name: installed[name].version for name in _PACKAGES if name in installed}
    return {"version": VERSION, "system": platform.platform(), "packages": versions, "heats": []}


def run_all(workers: Sequence[WorkerSettings], results: dict[str, Any]) -> None:
    """Adds to the results as it goes, so that an interrupt loses none."""
    print("Ratios are the peer's time over ours, with quartiles: above 1, we are faster.")
    for settings in workers:
        entry: dict[str, Any] = {
            "backend": settings.backend,
            "threads": settings.threads,
            "rows": [],
        }
        results["heats"].append(entry)
        for record in _records(settings):
            if "case" in record:
                entry["rows"].append(record)
            else:
                entry.update(record)
            print("\n".join(_lines(record)), flush=True)


def has_faults(results: dict[str, Any]) -> bool:
    entries = results["heats"]
    return any("crash" in e or any(row.get("wrong") for row in e["rows"]) for e in entries)


def _records(settings: WorkerSettings) -> Iterator[dict[str, Any]]:
    environment = {
        name: value for name, value in os.environ.items() if name not in _SLOWING_VARIABLES
    }
    if settings.threads:
        environment |= dict.fromkeys(_THREAD_VARIABLES, str(settings.threads))
    command = [sys.executable, "-m", "playground.tools.bench.worker", json.dumps(asdict(settings))]
    with (
        tempfile.TemporaryFile("w+", errors="replace") as errors,
        subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=errors, errors="replace"
        ) as process,
    ):
        try:
            for line in process.stdout or ():
                if line.startswith(MARK):
                    yield json.loads(line.removeprefix(MARK))
        except BaseException:
            process.kill()
            raise
        if status := process.wait():
            errors.seek(0)
            yield {"crash": f"status {status}\n{errors.read()[-1500:]}".strip()}


def _lines(record: dict[str, Any]) -> Iterator[str]:
    if "crash" in record:
        yield f"  The rest of these cases did not run: the process ended with {record['crash']}"
        return
    if "device" in record:
        rates = record["bandwidth"] / 1e9, record["arithmetic"] / 1e9
        yield f"\n{record['device']}"
        yield "  copy bandwidth {:,.1f} GB/s, peak arithmetic {:,.1f} GFLOP/s".format(*rates)
        return
    title = f"  {record['case']:<{_NAME_WIDTH}}{' x '.join(map(str, record['shape'])):<21}"
    if "failure" in record:
        yield f"{title}{'WRONG' if record['wrong'] else 'not run'}: {record['failure']}"
        return
    title += f"{record['seconds'] * 1e3:9.3f} ms, {record['clock']:<8}"
    remarks = [f"{name:<16}{Ratio(**ratio)}" for name, ratio in record["peers"].items()]
    remarks += [f"{name:<16}left out: {why}" for name, why in record["left_out"].items()]
    for number, remark in enumerate(remarks or [""]):
        yield f"{title if number == 0 else ' ' * len(title)}{remark}".rstrip()
