"""Times what a person waits for in JupyterLab, from an edit or an interrupt to its result.

python -m benchmarks.cell_latency
"""

from __future__ import annotations

import statistics
import time
from collections.abc import Sequence

from playwright.sync_api import expect

from benchmarks.first_cell import SETUP
from benchmarks.lab_driver import Notebook, chromium, jupyterlab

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
# Runs the last cell with a new text. By the page's clock, it gives the seconds until a frame shows
# each back end's verdict and heatmap, and until one shows the check's verdict.
STOPWATCH = """async ([source, marker, backends]) => {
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
        ...Object.fromEntries(backends.map((name) => [`the ${name} result`, () => shows(name)])),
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


def report(title: str, seconds: Sequence[float]) -> None:
    print(f"{title}: median {statistics.median(seconds):.2f} s, longest {max(seconds):.2f} s")


def until_heatmaps(notebook: Notebook) -> None:
    def run(n: int) -> float:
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


def time_edit(notebook: Notebook, cell: str, n: int, backends: list[str]) -> dict[str, float]:
    """Each `n` makes a kernel that has not been compiled before."""
    time.sleep(0.5)  # a person's edits do not overlap the last one's drawing
    seconds = notebook.page.evaluate(STOPWATCH, [cell.format(n=n), f"({n} +", backends])
    assert not any(notebook.evaluate("[run.cached for run in sigmoid.last._report.runs]"))
    return dict(seconds)


def until_each_result(notebook: Notebook) -> None:
    notebook.run(SETUP.replace("1024", "64"))
    notebook.run(CELL.format(n=100))
    edits = []
    for n in range(101, 122):
        edits.append(time_edit(notebook, CELL, n, ["wgsl", "cpu"]))
    for stage in edits[0]:
        report(f"an edited 64 x 64 cell, until {stage}", [edit[stage] for edit in edits[1:]])


def until_interrupted(notebook: Notebook, backend: str) -> None:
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


def main() -> None:
    with (
        chromium() as browser,
        jupyterlab() as lab,
        lab.open(browser, lab.new_notebook()) as notebook,
    ):
        until_heatmaps(notebook)
        until_each_result(notebook)
        for backend in ("wgsl", "cpu"):
            until_interrupted(notebook, backend)


if __name__ == "__main__":
    main()
