"""Measures a 512 x 512 wave in a real JupyterLab: its frames a second, and its memory.

    python -m benchmarks.animation [--frames 10000] [--on wgsl]

Frames count as shown only if the page is refreshed before the next is painted. Memory is read,
paused, after each fifth of the frames.
"""

from __future__ import annotations

import argparse
import time

from benchmarks.lab_driver import Notebook, chromium, jupyterlab
from benchmarks.widget_memory import readings

SETUP = """
import gc, os
import numpy as np
import playground as pg

@pg.kernel
def wave(u, old, speed):
    i, j = pg.index()
    if 0 < i < u.shape[0] - 1 and 0 < j < u.shape[1] - 1:
        around = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] - 4 * u[i, j]
        old[i, j] = 2 * u[i, j] - old[i, j] + speed * speed * around

y, x = np.mgrid[-200:312, -300:212]
drop = np.exp(-(x * x + y * y) / 60).astype(np.float32)
u, old = pg.tensor(drop, on={on!r}), pg.tensor(drop, on={on!r})

def step(speed):
    global u, old
    wave(u, old, speed)
    u, old = old, u
"""
COUNT_PAINTS = """
    window.painted = window.shown = 0;
    let waiting = false;
    const put = CanvasRenderingContext2D.prototype.putImageData;
    CanvasRenderingContext2D.prototype.putImageData = function (...given) {
        window.painted++;
        if (!waiting) requestAnimationFrame(() => { window.shown++; waiting = false; });
        waiting = true;
        put.apply(this, given);
    };
"""
WARM_UP, STAGES = 200, 5


def play(notebook: Notebook, frames: int) -> float:
    """Plays so many frames and pauses. Gives the frames that were shown in a second."""
    page, toggle = notebook.page, "document.querySelector('.kp-play').click()"
    start, (first, shown) = time.perf_counter(), page.evaluate(f"{toggle}, [painted, shown]")
    last = first
    while last < first + frames:
        page.wait_for_timeout(500)
        last = page.evaluate("painted")
        if problem := page.evaluate("document.querySelector('.kp-error')?.textContent"):
            raise RuntimeError(problem)
    return float((page.evaluate(f"{toggle}, shown") - shown) / (time.perf_counter() - start))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=1500)
    parser.add_argument("--on", default="cpu")
    options = parser.parse_args()
    with (
        chromium() as browser,
        jupyterlab() as lab,
        lab.open(browser, lab.new_notebook(), script=COUNT_PAINTS) as notebook,
    ):
        notebook.page.emulate_media(reduced_motion="reduce")  # so that it starts paused
        notebook.run(SETUP.format(on=options.on), again=True)
        notebook.run("pg.animate(step, u, speed=0.5)")
        notebook.page.wait_for_function("painted")
        for stage, frames in enumerate([WARM_UP, *[options.frames // STAGES] * STAGES]):
            rate = play(notebook, frames)
            row = {"frames": notebook.page.evaluate("painted"), "shown a second": rate}
            row |= readings(notebook)
            if not stage:
                print("".join(f"{name:>18}" for name in row))
            print("".join(f"{value:>18,.1f}" for value in row.values()), flush=True)


if __name__ == "__main__":
    main()
