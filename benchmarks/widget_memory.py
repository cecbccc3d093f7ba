"""Measures what widgets cost in memory, at two sizes of array, and in a saved notebook.

    python -m benchmarks.widget_memory

The renderers' resident memory includes what Playwright's inspection of the page keeps there.
"""

from __future__ import annotations

import json
import statistics
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import nbformat
import psutil

from benchmarks.first_cell import CELL
from benchmarks.lab_driver import Notebook, chromium, executed, jupyterlab, notebook_of

SETUP = """
%load_ext playground
import gc, os, tracemalloc
import numpy as np
"""
ARRAYS = """
x = np.random.default_rng(0).standard_normal({shape}, dtype=np.float32)
y = np.empty_like(x)
"""
# It fills the panels of errors, and its control is saved too.
WRONG = """%%kernel --ref "1 / (1 + np.exp(-x))"
def sigmoid(x, y, slope=1.5):
    i, j = index()
    y[i, j] = 1 / (1 + exp(-slope * x[i, j]))
"""
SHAPE, TENFOLD = (1024, 1024), (3238, 3238)
DRAWN = "() => !!document.querySelector('[aria-busy=false] > .kp-columns')"


def run_again(notebook: Notebook) -> float:
    """The seconds until the heatmaps are drawn. A locator would keep each output alive."""
    start = time.perf_counter()
    notebook.run(CELL, again=True)
    notebook.page.wait_for_function(DRAWN)
    return time.perf_counter() - start


def readings(notebook: Notebook) -> dict[str, float]:
    notebook.page.wait_for_timeout(3000)  # anywidget holds each model for 2 s
    notebook.evaluate("gc.collect()")
    tools = notebook.page.context.new_cdp_session(notebook.page)
    for _ in range(3):
        tools.send("HeapProfiler.collectGarbage")
    heap, nodes = tools.send("Runtime.getHeapUsage"), tools.send("Memory.getDOMCounters")["nodes"]
    tools.detach()
    assert notebook.page.context.browser
    browser = notebook.page.context.browser.new_browser_cdp_session()
    processes = browser.send("SystemInfo.getProcessInfo")["processInfo"]
    browser.detach()
    return {
        "Python, MB": resident([notebook.evaluate("os.getpid()")]),
        "Python's objects": notebook.evaluate("len(gc.get_objects())"),
        "page's heap, MB": (heap["usedSize"] + heap.get("backingStorageSize", 0)) / 1e6,
        "page's nodes": nodes,
        "renderers, MB": resident(p["id"] for p in processes if p["type"] == "renderer"),
    }


def resident(processes: Iterable[int]) -> float:
    return sum(psutil.Process(each).memory_info().rss for each in processes) / 1e6


def at_two_sizes(notebook: Notebook) -> None:
    notebook.run(SETUP, again=True)
    found = []
    for shape in (SHAPE, TENFOLD):
        notebook.run(ARRAYS.format(shape=shape))
        notebook.run(CELL)
        seconds = statistics.median(run_again(notebook) for _ in range(7))
        notebook.evaluate("tracemalloc.start()")
        run_again(notebook)
        notebook.evaluate("gc.collect()")
        kept, peak = notebook.evaluate("[tracemalloc.get_traced_memory(), tracemalloc.stop()][0]")
        assert notebook.evaluate("sigmoid.last.ok")
        allocated = {"a run's peak, MB": peak / 1e6, "a run keeps, MB": kept / 1e6}
        found.append({"a run, s": seconds, **allocated, **readings(notebook)})
        notebook.command("notebook:delete-cell")
    print(f"\n{'':>18}{SHAPE!s:>18}{TENFOLD!s:>18}{'ratio':>18}")
    for name in found[0]:
        small, large = (each[name] for each in found)
        print(f"{name:>18}{small:>18,.2f}{large:>18,.2f}{large / small:>18.1f}")


def saved_bytes(title: str, cell: str, settings_folder: Path) -> None:
    writes: Any = nbformat.writes
    document = executed(notebook_of(SETUP, ARRAYS.format(shape=SHAPE), cell), settings_folder)
    with_state = len(writes(document).encode())
    assert "sigmoid" in json.dumps(document.metadata.pop("widgets"))
    without = len(writes(document).encode())
    document.cells[-1].outputs.clear()
    bare = len(writes(document).encode())
    print(
        f"\na saved widget, {title}: {(without - bare) / 1e3:.0f} KB, "
        f"or {(with_state - bare) / 1e3:.0f} KB with its state"
    )


def main() -> None:
    with chromium() as browser, jupyterlab() as lab:
        with lab.open(browser, lab.new_notebook()) as notebook:
            at_two_sizes(notebook)
        saved_bytes("right", CELL, lab.home / "ipython")
        saved_bytes("wrong, with a control", WRONG, lab.home / "ipython")


if __name__ == "__main__":
    main()
