"""Times the README's first two cells in a fresh JupyterLab, here and in another checkout.

    python benchmarks/first_cell.py OTHER_CHECKOUT [--rounds N] [--pause SECONDS]

Each sample has a new page and a new Python kernel, and the checkouts take turns. Times are medians
by the page's clock. The first result is the first frame with one back end's heatmaps and its row of
the table, whose verdict may still await confirmation. A cold cache has no compiled kernel of ours
or of Mesa's. A ratio is this checkout's time over the other's.
"""

from __future__ import annotations

import argparse
import itertools
import os
import shutil
import statistics
import tempfile
from contextlib import ExitStack
from pathlib import Path

from playwright.sync_api import Browser

from benchmarks.lab_driver import Lab, chromium, jupyterlab

SETUP = """%load_ext playground
import numpy as np
x = np.random.default_rng(0).standard_normal((1024, 1024), dtype=np.float32)
y = np.empty_like(x)
"""
CELL = """%%kernel --ref "1 / (1 + np.exp(-x))"
def sigmoid(x, y):
    i, j = index()
    y[i, j] = 1 / (1 + exp(-x[i, j]))
"""
# With no pause both cells are sent at once, so the second starts when the first has ended.
_STOPWATCH = """async (pause) => {
    const notebook = jupyterapp.shell.currentWidget.content;
    const cell = notebook.widgets[1];
    const run = (index) => {
        notebook.activeCellIndex = index;
        return jupyterapp.commands.execute("notebook:run-cell");
    };
    const now = () => performance.now() / 1000;
    const frame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    const texts = (selector) => [...cell.node.querySelectorAll(selector)].map((e) => e.textContent);
    const stages = {
        "first result": () => texts(".kp-verdicts tr").length && texts("figure canvas").length,
        "all results": () => texts(".kp-check .kp-state").some((text) => text.includes("clean")),
    };
    const [seconds, pressed] = [{}, now()];
    const loaded = run(0).then(() => (seconds["%load_ext cell"] = now() - pressed));
    let done = pause ? null : run(1);
    await loaded;
    if (pause) await new Promise((resolve) => setTimeout(resolve, 1000 * pause));
    const start = now();
    done ??= run(1);
    while (!Object.keys(stages).every((name) => name in seconds)) {
        await frame();
        if (now() - start > 120) throw new Error(`no result came: ${cell.node.textContent}`);
        for (const name in stages) if (stages[name]()) seconds[name] ??= now() - start;
    }
    await done;
    seconds["%load_ext cell + first result"] = seconds["%load_ext cell"] + seconds["first result"];
    return seconds;
}"""


def sample(
    browser: Browser, lab: Lab, checkout: Path, pause: float, cold: bool
) -> dict[str, float]:
    for cache in ("cache", "mesa") if cold else ():
        shutil.rmtree(lab.home / cache, ignore_errors=True)
    with lab.open(browser, lab.new_notebook(SETUP, CELL)) as notebook:
        notebook.page.wait_for_timeout(2000)  # JupyterLab goes on loading after its kernel is idle
        seconds: dict[str, float] = notebook.page.evaluate(_STOPWATCH, pause)
        loaded = Path(notebook.evaluate("__import__('playground').__file__"))
        if loaded.parents[1] != checkout or not notebook.evaluate("sigmoid.last.ok"):
            raise RuntimeError(f"the cell failed, or {loaded} is not in {checkout}")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("other", type=Path, metavar="OTHER_CHECKOUT")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--pause", type=float, default=5, help="seconds between the two cells")
    options = parser.parse_args()
    checkouts = Path(__file__).resolve().parents[1], options.other.resolve()
    with ExitStack() as stack:
        # An installed package has its bytecode, so the checkouts get theirs in a first sample.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = stack.enter_context(tempfile.TemporaryDirectory())
        browser = stack.enter_context(chromium())
        sides = [(stack.enter_context(jupyterlab(checkout)), checkout) for checkout in checkouts]
        for side in sides:
            sample(browser, *side, pause=0, cold=True)
        for pause, cold in itertools.product((0, options.pause), (True, False)):
            rounds = [
                [sample(browser, *side, pause, cold) for side in sides]
                for _ in range(options.rounds)
            ]
            title = f"after {pause:g} s" if pause else "Run All"
            title += ", cold cache" if cold else ", warm cache"
            print(f"\n{title:<32}{'this':>9}{'other':>9}{'ratio':>9}")
            for stage in rounds[0][0]:
                here, there = (statistics.median(each[n][stage] for each in rounds) for n in (0, 1))
                print(f"  {stage:<30}{here:>7.2f} s{there:>7.2f} s{here / there:>9.2f}", flush=True)


if __name__ == "__main__":
    main()
