"""Runs lessons in JupyterLab and saves pictures of them, a screenful each, to be looked at.

python tests/ui/browser/photograph_lessons.py FOLDER [--solved] [--dark] [01 02 ...]
"""

import os
import sys
from pathlib import Path

import nbformat
import pytest

sys.path.append(str(Path(__file__).parents[2] / "teaching"))
from lesson_files import FOLDER, Lesson

HEIGHT = 1900


def test_photograph(chromium, lab_server):
    from playground.teaching.materials import copy_notebooks

    folder, address, token = lab_server
    out, *words = os.environ["PHOTOGRAPH"].split("\n")
    numbers = [word for word in words if not word.startswith("--")]
    copy_notebooks(folder)
    paths = [p for p in sorted(FOLDER.glob("*.ipynb")) if p.name[:2] in numbers or not numbers]
    assert paths
    for path in paths:
        if "--solved" in words and path.name[:2] != "00":
            nbformat.write(Lesson(path).solved(), folder / "lessons" / path.name)
        page = chromium.new_page(viewport={"width": 1100, "height": HEIGHT})
        page.set_default_timeout(600_000)
        page.goto(f"{address}lab/workspaces/{path.stem}/tree/lessons/{path.name}?token={token}")
        page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status"
            " === 'idle'"
        )
        page.evaluate(
            """async dark => {
                const theme = dark ? "JupyterLab Dark" : "JupyterLab Light";
                await jupyterapp.commands.execute("apputils:change-theme", {theme});
                jupyterapp.shell.collapseLeft();
                await jupyterapp.commands.execute("notebook:run-all-cells");
            }""",
            "--dark" in words,
        )
        page.wait_for_timeout(2000)
        scroller = page.locator(".jp-Notebook .jp-WindowedPanel-outer")
        length, view = scroller.evaluate("node => [node.scrollHeight, node.clientHeight]")
        for number, top in enumerate(range(0, length - view // 2, view - 60) or [0]):
            scroller.evaluate("(node, top) => node.scrollTo(0, top)", top)
            page.wait_for_timeout(1200)
            scroller.screenshot(path=Path(out) / f"{path.stem}-{number:02}.png")
        page.evaluate("() => jupyterapp.shell.currentWidget.sessionContext.shutdown()")
        page.close()


if __name__ == "__main__":
    os.environ["PHOTOGRAPH"] = "\n".join(sys.argv[1:])
    sys.exit(pytest.main(["-q", __file__]))
