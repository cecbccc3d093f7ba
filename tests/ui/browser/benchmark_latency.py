"""Times what a person waits for in JupyterLab. It borrows the browser tests' fixtures.

The test run does not collect it. Run `pytest -s tests/ui/browser/benchmark_latency.py`.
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


SMALL_SETUP = """
%load_ext playground
import numpy as np
x = np.random.default_rng(0).standard_normal((64, 64), dtype=np.float32)
y = np.empty_like(x)
"""
# Runs the last cell with a new text. By the page's clock, it gives the seconds until a frame shows
# each back end's verdict and heatmap, and until one shows the check's verdict.
STOPWATCH = """async ([source, marker]) => {
    const notebook = jupyterapp.shell.currentWidget.content;
    notebook.activeCellIndex = notebook.widgets.length - 1;
    const cell = notebook.activeCell;
    cell.model.sharedModel.setSource(source);
    const frame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    await frame();
    const texts = (selector) => [...cell.node.querySelectorAll(selector)].map((e) => e.textContent);
    const shows = (name) =>
        texts(".kp-verdicts tr").some((row) => row.includes(`pass${name}`)) &&
        cell.node.querySelector(`figure[aria-label="${name}"] canvas`);
    const stages = {
        "the wgsl result": () => shows("wgsl"),
        "the cpu result": () => shows("cpu"),
        "the check": () => texts(".kp-check .kp-state").some((text) => text.includes("clean")),
    };
    const [seconds, start] = [{}, performance.now()];
    const done = jupyterapp.commands.execute("notebook:run-cell");
    while (Object.keys(seconds).length < Object.keys(stages).length) {
        await frame();
        const elapsed = (performance.now() - start) / 1000;
        if (elapsed > 120) throw new Error(`only ${Object.keys(seconds)} came`);
        if (!texts(".kp-against").some((text) => text.includes(marker))) continue;
        for (const [name, holds] of Object.entries(stages)) if (holds()) seconds[name] ??= elapsed;
    }
    await done;
    return seconds;
}"""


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


def test_from_editing_a_small_cell_to_each_result(notebook, both_backends):
    notebook.run(SMALL_SETUP)
    notebook.run(CELL.format(n=100))
    edits = []
    for n in range(101, 122):
        time.sleep(0.5)  # a person's edits do not overlap the last one's drawing
        edits.append(notebook.page.evaluate(STOPWATCH, [CELL.format(n=n), f"({n} +"]))
        assert not any(notebook.evaluate("[run.cached for run in sigmoid.last._report.runs]"))
    for stage in edits[0]:
        report(f"an edited 64 x 64 cell, until {stage}", [edit[stage] for edit in edits[1:]])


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
