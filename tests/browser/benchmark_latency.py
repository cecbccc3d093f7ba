"""Times what a person waits for in JupyterLab. It borrows the browser tests' fixtures.

The test run does not collect it. Run `pytest -s tests/browser/benchmark_latency.py`.
"""

import statistics
import time

import pytest

SETUP = """
%load_ext playground
import numpy as np
x = np.random.default_rng(0).standard_normal((1024, 1024), dtype=np.float32)
y = np.empty_like(x)
"""
CELL = """%%kernel --ref "1 / ({n} + np.exp(-x))"
def sigmoid(x, y):
    i, j = index()
    y[i, j] = 1 / ({n} + exp(-x[i, j]))
"""
SLOW = """%%kernel --on {backend}
def slow(x, y):
    i, j = index()
    y[i, j] = x[i, j]
    for _ in range(60_000):
        y[i, j] = sin(y[i, j]) + 1
"""


def report(title, seconds):
    print(f"\n{title}: median {statistics.median(seconds):.2f} s, longest {max(seconds):.2f} s")


def test_from_running_a_cell_to_its_heatmaps(notebook):
    def run(n):
        start = time.perf_counter()
        output = notebook.run(CELL.format(n=n), again=n > 0)
        output.locator("[aria-busy=false] > .kp-columns").wait_for()
        seconds = time.perf_counter() - start
        assert notebook.evaluate("[run.ok for run in sigmoid.last.runs.values()]") == [True, True]
        return seconds

    notebook.run(SETUP)
    report("the first cell of a process", [run(0)])
    run(1)
    report("an edited cell", [run(n) for n in range(2, 17)])
    report("an unchanged cell", [run(16) for _ in range(15)])


@pytest.mark.parametrize("backend", ["wgsl", "cpu"])
def test_from_an_interrupt_to_the_prompt(notebook, expect, backend):
    notebook.run(SETUP)
    seconds = []
    for _ in range(5):
        output = notebook.start(SLOW.format(backend=backend))
        time.sleep(2)
        start = time.perf_counter()
        notebook.command("notebook:interrupt-kernel")
        notebook.finish()
        seconds.append(time.perf_counter() - start)
        expect(output).to_contain_text("KeyboardInterrupt")
    report(f"an interrupt on {backend}", seconds)
