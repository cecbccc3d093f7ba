"""A long day in one notebook: many edits and many large cells, in a real ipykernel under a limit.

Run `python -m benchmarks.soak` on Linux. It exits with 1 if a cell fails, or if memory grows by 5%
or more over the second half.
"""

from __future__ import annotations

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from queue import Empty
from typing import Any

import psutil
from jupyter_client.manager import KernelManager

MOST_GROWTH = 0.05
_LAUNCH = "-m", "ipykernel_launcher", "-f", "{connection_file}"
SETUP = """
%load_ext playground
import numpy as np
import playground as pg
from playground import cuda
x = np.linspace(0, 1, 1000, dtype=np.float32)
y = np.empty_like(x)
image = np.random.default_rng(0).random(({size}, {size}), dtype=np.float32)
result = np.empty_like(image)
"""
LARGE = """%%kernel --ref "image * {n}.5 + 1"
def large_{n}(image, result):
    i, j = index()
    result[i, j] = image[i, j] * {n}.5 + 1
"""
# The text of each kind of cell at its nth edit. Each edit needs new machine code.
EDITS = {
    "python": """%%kernel --ref "x * {n}.5 + {n}"
def edited(x, y):
    i = index()
    y[i] = x[i] * {n}.5 + {n}
""",
    "wgsl": """%%kernel --lang wgsl --ref "x * {n}.5"
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@compute @workgroup_size(64)
fn edited(@builtin(global_invocation_id) id: vec3u) {{
    if (id.x < arrayLength(&y)) {{ y[id.x] = x[id.x] * {n}.5; }}
}}
""",
    "mistake": """%%kernel --expect-error
def mistaken(x, y):
    i = index()
    y[i] = x[i] * unknown_{n}
""",
    "fault": """%%kernel --expect-error
def faulty(x, y):
    i = index()
    y[i] = x[i + {n} + 1]
""",
    "exercise": """%%kernel --exercise reverse
def edited(x, y):
    i = index()
    if i > -{n} - 1:
        y[i] = max(x[x.size - 1 - i], -{n}.5)
""",
    "cuda": """@cuda.jit
def scale(x, y):
    i = cuda.grid(1)
    if i < x.size:
        y[i] = x[i] * {n}.5
scale[4, 256](x, y)
assert np.allclose(y, x * {n}.5)
""",
    "decorated": """@pg.kernel
def shift(x, y):
    i = index()
    y[i] = x[i] + {n}
assert pg.compare(shift, x, y, ref=x + {n})
""",
    "fused": """def expression(a):
    for bit in bin({n} + 2)[3:]:
        a = np.sin(a) if bit == "1" else a * 0.{n}5
    return a
values = np.linspace(0, 1, {n} + 1, dtype=np.float32)
assert np.allclose(expression(pg.tensor(values)).numpy(), expression(values), atol=1e-5)
""",
    "control": """%%kernel --ref "x * factor"
def edited(x, y, factor: Comptime = 1):
    i = index()
    y[i] = x[i] * factor
""",
}


class CellFailed(Exception):
    pass


class Notebook:
    """Sends a kernel what JupyterLab would, but draws nothing."""

    def __init__(self, manager: KernelManager, client: Any) -> None:
        self._manager, self._client = manager, client
        self.process = psutil.Process(manager.provisioner.pid)  # type: ignore[union-attr]
        self._field: str | None = None  # the comm of the last control for an integer

    def run(self, code: str, cell: str = "scratch") -> str:
        """What the cell printed."""
        request = {"code": code, "silent": False, "allow_stdin": False, "stop_on_error": False}
        printed = self._send("execute_request", request, cell)
        while (message := self._client.get_shell_msg())["msg_type"] != "execute_reply":
            continue  # a late answer to one of the questions that were asked as it started
        reply = message["content"]
        if reply["status"] != "ok":
            raise CellFailed(f"{reply['ename']}: {reply['evalue']}\nin\n{code}")
        return printed

    def edit(self, kind: str, n: int) -> None:
        if kind == "control" and self._field:
            update = {"method": "update", "state": {"value": n + 2}, "buffer_paths": []}
            self._send("comm_msg", {"comm_id": self._field, "data": update}, kind)
            return
        self.run(code := EDITS[kind].format(n=n), kind)
        if "def edited" in code or "fn edited" in code:
            self.run("assert edited.last.ok, edited.last")

    def add_large_cell(self, n: int) -> None:
        self.run(LARGE.format(n=n), f"large {n}")
        self.run(f"assert large_{n}.last.ok, large_{n}.last")

    def resident_bytes(self) -> int:
        """Of the kernel and all that it has started."""
        family = self.process, *self.process.children(recursive=True)
        return sum(each.memory_info().rss for each in family)

    def limit(self, size: int) -> None:
        """As `prlimit --data` does in hub/jupyterhub_config.py."""
        self.process.rlimit(psutil.RLIMIT_DATA, (size, size))

    def _send(self, kind: str, content: dict[str, Any], cell: str) -> str:
        request = self._client.session.msg(kind, content, metadata={"cellId": cell})
        self._client.shell_channel.send(request)
        printed = ""
        while True:
            try:
                message = self._client.get_iopub_msg(timeout=1)
            except Empty:
                if self._manager.is_alive():
                    continue
                raise CellFailed("the kernel died") from None
            content = message["content"]
            state = content.get("data", {}).get("state", {})
            printed += str(content.get("text", ""))
            if state.get("_model_name") == "IntTextModel":
                self._field = content["comm_id"]
            if error := state.get("status", {}).get("error"):
                raise CellFailed(f"a control failed: {error}")
            answers = message["parent_header"].get("msg_id") == request["msg_id"]
            if answers and content.get("execution_state") == "idle":
                return printed


@contextmanager
def open_notebook(limit: int | None, size: int) -> Iterator[Notebook]:
    """A new kernel with empty caches on disk, and the arrays that the cells use."""
    with tempfile.TemporaryDirectory(prefix="soak-") as folder:
        manager = KernelManager(transport="ipc", ip=os.path.join(folder, "socket"))
        assert manager.kernel_spec
        manager.kernel_spec.argv = [sys.executable, *_LAUNCH]
        manager.start_kernel(
            env=os.environ | {"PLAYGROUND_CACHE_DIR": folder, "IPYTHONDIR": folder}
        )
        client = manager.client()
        try:
            client.start_channels()
            client.wait_for_ready(timeout=120)
            notebook = Notebook(manager, client)
            if limit is not None:
                notebook.limit(limit)
            notebook.run(SETUP.format(size=size))
            yield notebook
        finally:
            client.stop_channels()
            manager.shutdown_kernel(now=True)


def soak(notebook: Notebook, kinds: list[str], edits: int, cells: int) -> list[int]:
    """The resident bytes after each step. The large cells are spread evenly among the edits."""
    steps: list[tuple[float, Callable[[], None]]] = [
        *((n / edits, partial(notebook.edit, kinds[n % len(kinds)], n)) for n in range(edits)),
        *((n / cells, partial(notebook.add_large_cell, n)) for n in range(cells)),
    ]
    readings, start = [], time.monotonic()
    for done, (_, step) in enumerate(sorted(steps, key=lambda pair: pair[0]), 1):
        step()
        readings.append(notebook.resident_bytes())
        if done % (len(steps) // 20) == 0:
            seconds = time.monotonic() - start
            print(f"{done:>6} steps {seconds:>6.0f} s {readings[-1] / 1e6:>6.0f} MB", flush=True)
    return readings


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--edits", type=int, default=2000, help="of small cells")
    parser.add_argument("--kinds", nargs="+", choices=EDITS, default=["python"], help="to edit")
    parser.add_argument("--cells", type=int, default=200, help="large ones, each with its own name")
    parser.add_argument("--size", type=int, default=1024, help="their arrays' rows and columns")
    parser.add_argument("--gigabytes", type=float, default=2, help="the limit, as in the hub")
    options = parser.parse_args()
    if min(options.edits, options.cells) < 0 or options.edits + options.cells < 20:
        parser.error("--edits and --cells must not be negative, and must add up to 20 or more")
    try:
        with open_notebook(int(options.gigabytes * 2**30), options.size) as notebook:
            print(notebook.run("print(pg.backends())"), end="")
            readings = soak(notebook, options.kinds, options.edits, options.cells)
    except CellFailed as failure:
        print(f"FAILED: {failure}")
        return 1
    half, span = len(readings) // 2, len(readings) // 20
    middle, end = (statistics.mean(readings[stop - span : stop]) for stop in (half, len(readings)))
    growth = end / middle - 1
    print(
        f"Resident: {middle / 1e6:.0f} MB half-way and {end / 1e6:.0f} MB at the end, "
        f"{growth:+.1%}. The peak after a step was {max(readings) / 1e6:.0f} MB."
    )
    return int(growth >= MOST_GROWTH)


if __name__ == "__main__":
    raise SystemExit(main())
