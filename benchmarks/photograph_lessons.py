"""Runs lessons in JupyterLab and saves pictures of them, a screenful each, to be looked at.

python -m benchmarks.photograph_lessons FOLDER [01 02 ...] [--solved] [--dark]
"""

from __future__ import annotations

import argparse
import json
import runpy
from pathlib import Path

from benchmarks.lab_driver import CHECKOUT, Notebook, chromium, jupyterlab
from playground.teaching.materials import copy_notebooks

_SIZE = 1100, 1900
_OVERLAP = 60  # pixels that two successive pictures share


def photograph(notebook: Notebook, folder: Path, dark: bool) -> None:
    page = notebook.page
    notebook.command("apputils:change-theme", theme=f"JupyterLab {'Dark' if dark else 'Light'}")
    page.evaluate("jupyterapp.shell.collapseLeft()")
    notebook.command("notebook:run-all-cells")
    page.wait_for_timeout(2000)
    scroller = page.locator(".jp-Notebook .jp-WindowedPanel-outer")
    length, view = scroller.evaluate("node => [node.scrollHeight, node.clientHeight]")
    for number, top in enumerate(range(0, length - view // 2, view - _OVERLAP) or [0]):
        scroller.evaluate("(node, top) => node.scrollTo(0, top)", top)
        page.wait_for_timeout(1200)
        scroller.screenshot(path=folder / f"{notebook.path.stem}-{number:02}.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("numbers", nargs="*", help="the lessons; by default all")
    parser.add_argument("--solved", action="store_true", help="put in the solutions first")
    parser.add_argument("--dark", action="store_true")
    options = parser.parse_args()
    lessons = runpy.run_path(str(CHECKOUT / "tests" / "lesson_files.py"))["LESSONS"]
    with chromium() as browser, jupyterlab() as lab:
        copy_notebooks(lab.notebooks)
        for lesson in lessons if options.solved else ():
            (lab.notebooks / "lessons" / lesson.path.name).write_text(json.dumps(lesson.solved()))
        paths = sorted(lab.notebooks.glob("lessons/*.ipynb"))
        paths = [path for path in paths if path.name[:2] in options.numbers or not options.numbers]
        if not paths:
            parser.error("no lesson has such a number")
        for path in paths:
            with lab.open(browser, path, _SIZE) as notebook:
                photograph(notebook, options.folder, options.dark)


if __name__ == "__main__":
    main()
