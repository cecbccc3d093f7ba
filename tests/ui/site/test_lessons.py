"""The tours and lessons as a visitor runs them, with and without WebGPU and JSPI.

A few run by default, and all of them with `--exhaustive`.
"""

import csv
import json
import re
from contextlib import contextmanager

import nbformat
import pytest
from lesson_files import FOLDER, GRADE, LESSONS, exercise_of, grade_of

from benchmarks import site_driver
from playground.ui import cli

pytestmark = pytest.mark.slow

BACKENDS = {"webgpu": "wgsl", "no-webgpu": "sim", "no-jspi": "sim"}  # by the kind of browser
TOURS = {
    "tour": "tour.ipynb",
    "language": "language.ipynb",
    "tensors": "tensors.ipynb",
    "gallery": "gallery.ipynb",
    "cuda_c": "cuda-c.ipynb",
    "start": "lessons/00-start-here.ipynb",
}
IN_CI = {"tour-webgpu", "reductions-webgpu", "shared_memory-no-jspi"}
# What the notebooks' text says will go wrong: a comparison's name, or an error's.
MEANT = {
    "tour": ["lopsided_blur", "BoundsError", "mirror"],
    "language": ["KernelAssertionError"],
    "tensors": ["exact, table"],
    "cuda_c": ["block_sums"],
    "threads": ["BoundsError"],
    "blocks": ["BoundsError"],
    "shared_memory": ["pass_left_hastily"],
    "races": ["count_sixes_badly", "share_of_sixes"],
    "tuning": ["CompileError"],
    "attention": ["naive_softmax"],
}
WIDGET = "application/vnd.jupyter.widget-view+json"

# It waits as a launch does, and no cell may start meanwhile.
SLOW_CALLBACK = """
import asyncio, ipywidgets, pyodide.ffi
log, button = [], ipywidgets.Button()

@button.on_click
def wait(_):
    log.append("started")
    pyodide.ffi.run_sync(asyncio.sleep(1))
    log.append("ended")

button
"""


def in_each_browser(names):
    """With no JSPI all runs as it does with no WebGPU, so one notebook is enough there."""
    cases = {f"{name}-{kind}": (name, kind) for kind in BACKENDS for name in names}
    return pytest.mark.parametrize(
        ("name", "kind"),
        [
            pytest.param(*case, id=label, marks=() if label in IN_CI else pytest.mark.exhaustive)
            for label, case in cases.items()
            if label in IN_CI or case[1] != "no-jspi"
        ],
    )


@pytest.fixture
def visit(kind, launch, site_folder):
    @contextmanager
    def opened(path):
        with (
            site_driver.serve(site_folder, jspi=kind != "no-jspi") as site,
            launch(webgpu=kind != "no-webgpu") as browser,
            site.open(browser, path) as notebook,
        ):
            yield notebook
        assert (site.other_hosts, notebook.page_errors) == ([], [])

    return opened


def run_all(notebook, added=()):
    """Adds these cells at the end, and runs all. Returns the code cells."""
    notebook.page.evaluate(
        """sources => sources.forEach(source =>
            jupyterapp.shell.currentWidget.content.model.sharedModel.addCell(
                {cell_type: "code", source, metadata: {trusted: true}}))""",
        list(added),
    )
    document = {"cells": notebook.run_all(1200), "metadata": {}, "nbformat": 4}
    cells = [c for c in nbformat.v4.to_notebook(document).cells if c.cell_type == "code"]
    for cell in cells:
        errors = [output.traceback for output in cell.outputs if output.output_type == "error"]
        assert cell.execution_count and not errors, (cell.source, errors)
    return cells


def text_of(cell):
    texts = (out.get("text") or out.get("data", {}).get("text/plain", "") for out in cell.outputs)
    return re.sub(r"\x1b\[\d+m", "", "\n".join(texts))


def verdicts(cell):
    return re.findall(r"^  (?:[\w ]+ on )?(wgsl|cpu|sim) +(\w+)", text_of(cell), re.MULTILINE)


def check_demonstrations(cells, name, kind):
    """Each ran on this browser's back end, and only those that are meant to went wrong."""
    assert text_of(cells[0]).startswith(f"Kernels run on {BACKENDS[kind]}")
    gone_wrong = []
    for cell in cells:
        text, found = text_of(cell), verdicts(cell)
        print(text)
        assert "Warning: " not in re.sub("FallbackWarning", "", text)
        if "--expect-error" in cell.source:
            gone_wrong.append(text.partition(":")[0])
        elif found or re.match(r"%%kernel (?!--define)", cell.source):
            assert found[0][0] == BACKENDS[kind]
            assert any(WIDGET in output.get("data", {}) for output in cell.outputs)
            if wrong := {verdict for _, verdict in found} - {"pass", "ran", "agree"}:
                assert wrong <= {"fail", "differ"}
                gone_wrong.append(re.search(r"^(.*?):.*\n  back end", text, re.MULTILINE)[1])
    assert gone_wrong == MEANT.get(name, [])


@in_each_browser(TOURS)
def test_a_tour_runs_from_top_to_bottom(name, kind, visit):
    with visit(TOURS[name]) as notebook:
        cells = run_all(notebook)
    check_demonstrations(cells, name, kind)
    assert name != "start" or "You are ready." in text_of(cells[-1])


@pytest.mark.parametrize("kind", ["webgpu"])
def test_controls_tabs_callbacks_and_grades(visit, expect):
    with visit(None) as notebook:
        notebook.run("%load_ext playground\nimport numpy as np\nx = np.arange(64, dtype='f4')")
        output = notebook.run(
            '%%kernel --ref "x + step"\ndef add(x, y, step=1):\n    i = index()\n'
            "    y[i] = x[i] + min(step, 2)"
        )
        rows, step = output.locator(".kp-verdicts"), output.get_by_role("spinbutton")
        expect(rows).to_contain_text(re.compile("pass.?wgsl.*pass.?sim"))
        expect(output).not_to_contain_text("printed")
        step.fill("3")
        step.press("Enter")
        expect(rows).to_contain_text(re.compile("fail.?wgsl.*fail.?sim"))
        output.get_by_role("tab", name="Threads").click()
        output.get_by_role("figure", name="Threads").get_by_role("gridcell").nth(5).click()
        expect(output).to_contain_text("x[5]")

        notebook.run(SLOW_CALLBACK).get_by_role("button").click()
        assert notebook.evaluate("log") == ["started", "ended"]

        notebook.run("%%kernel --exercise reverse\ndef reverse(x, y):\n    y[index()] = unknown")
        (shown, *_) = notebook.cells()[-1]["outputs"]
        assert (shown["data"][GRADE]["size"], shown["data"][GRADE]["seed"]) == (None, None)


@in_each_browser([lesson.module for lesson in LESSONS])
def test_starters_and_wrong_answers_fail_and_solutions_pass(name, kind, visit):
    (lesson,) = (each for each in LESSONS if each.module == name)
    solutions = [task.solution for task in lesson.tasks.values()]
    planted = [answer for answers in lesson.wrong_answers.values() for answer in answers]
    with visit(lesson.path.relative_to(FOLDER.parent).as_posix()) as notebook:
        cells = run_all(notebook, [*(source for source, _ in planted), *solutions])

    check_demonstrations([cell for cell in cells if not exercise_of(cell)], name, kind)
    graded, count = list(filter(exercise_of, cells)), len(solutions)
    for cell in graded:
        print(text_of(cell))
    assert [grade_of(cell)["ok"] for cell in graded[:count]] == [False] * count
    for cell, (_, reason) in zip(graded[count:-count], planted, strict=True):
        grade = grade_of(cell)
        assert not grade["ok"] and re.search(reason, grade["reason"]), (grade, cell.source)
    for cell in graded[-count:]:
        assert grade_of(cell)["ok"] is True, grade_of(cell)
        assert verdicts(cell)[0] == (BACKENDS[kind], "pass") and "check: clean" in text_of(cell)


@pytest.mark.exhaustive
@pytest.mark.parametrize("kind", ["webgpu"])
def test_the_teachers_marks_agree_with_the_grades_that_the_learner_saw(visit, tmp_path):
    lesson = LESSONS[0]
    with visit(f"lessons/{lesson.path.name}") as notebook:
        notebook.page.evaluate(
            """([name, source]) => jupyterapp.shell.currentWidget.content.model.sharedModel.cells
                .find(cell => cell.source.includes(`--exercise ${name}`)).setSource(source)""",
            ["reverse", lesson.tasks["reverse"].solution],
        )
        seen = [grade_of(cell) for cell in run_all(notebook) if exercise_of(cell)]
        saved = notebook.page.evaluate("jupyterapp.shell.currentWidget.content.model.toJSON()")
    (folder := tmp_path / "class").mkdir()
    (folder / lesson.path.name).write_text(json.dumps(saved))

    assert cli.main(["grade", str(folder), "--csv", str(tmp_path / "marks.csv")]) == 0
    (row,) = csv.DictReader((tmp_path / "marks.csv").read_text("utf-8-sig").splitlines())
    marks = [row[f"exercise:{grade['exercise']}"] for grade in seen]
    assert marks == ["fail", "pass", "fail", "fail"]
    assert [grade["ok"] for grade in seen] == [False, True, False, False]
