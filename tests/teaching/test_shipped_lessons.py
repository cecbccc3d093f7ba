"""Every lesson runs top to bottom in a real Jupyter kernel, as shipped and with its solutions."""

import re
import xml.etree.ElementTree as ElementTree

import nbformat
import pytest
from lesson_files import FOLDER, LESSONS, exercise_of, grade_of
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell

import playground as pg
from playground.teaching import catalogue

pytestmark = pytest.mark.slow

each_lesson = pytest.mark.parametrize("lesson", LESSONS, ids=lambda lesson: lesson.module)


def shown_text(cell):
    return "\n".join(output.get("data", {}).get("text/plain", "") for output in cell.outputs)


@each_lesson
def test_starters_and_wrong_answers_fail_and_solutions_pass(lesson, tmp_path):
    """One process does all three, since most of the time goes on compiling the demonstrations."""
    notebook = lesson.read()
    shipped, solved = list(notebook.cells), lesson.solved().cells
    for cell in solved:
        cell.id = f"solved-{cell.id}"[:64]
    planted = [
        (name, new_code_cell(text), reason)
        for name, answers in lesson.wrong_answers.items()
        for text, reason in answers
    ]
    notebook.cells += [new_code_cell("%reset -f"), *solved, *(cell for _, cell, _ in planted)]
    NotebookClient(notebook, timeout=600, store_widget_state=False).execute(cwd=str(tmp_path))

    for cell in filter(exercise_of, shipped):
        assert grade_of(cell)["ok"] is False, exercise_of(cell)
    compiled = [(name, "pass") for name in pg.backends() if name != "sim"]
    for cell in filter(exercise_of, solved):
        assert grade_of(cell)["ok"] is True, grade_of(cell)
        assert re.findall(r"^  (wgsl|cpu) +(\w+)", shown_text(cell), re.MULTILINE) == compiled
        assert "check: clean" in shown_text(cell)
    for name, cell, reason in planted:
        grade = grade_of(cell)
        assert (grade["exercise"], grade["ok"]) == (name, False), (grade, cell.source)
        assert re.search(reason, grade["reason"]), (grade, cell.source)


@each_lesson
def test_each_exercise_has_a_cell_hints_a_solution_and_a_wrong_answer(lesson):
    tasks = lesson.tasks
    assert list(filter(None, map(exercise_of, lesson.read().cells))) == list(tasks)
    assert {name for name, answers in lesson.wrong_answers.items() if answers} == set(tasks)
    for name, task in tasks.items():
        assert len(task.hints) >= 2 and exercise_of(new_code_cell(task.solution)) == name
        assert catalogue.shipped()[name].task is task, f"two lessons have a {name}"


@each_lesson
def test_its_form(lesson):
    notebook = lesson.read()
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    text = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    assert text.startswith(f"# {int(lesson.path.name[:2])}. ")
    for part in ("**Goal.**", "**Length.**", "**Predict.**", "**Look.**", "## Debug ", "!["):
        assert part in text
    for picture in re.findall(r"!\[[^\]]{20,}\]\((.+?)\)", text):
        assert ElementTree.parse(FOLDER / picture).getroot().tag.endswith("svg")


def test_links_lead_to_shipped_files():
    cells = (cell for path in FOLDER.glob("*.ipynb") for cell in nbformat.read(path, 4).cells)
    text = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    links = set(re.findall(r"\]\(([\w./-]+\.\w+)\)", text))
    assert {link for link in links if not (FOLDER / link).is_file()} == set()
    assert {f"pictures/{path.name}" for path in FOLDER.glob("pictures/*.svg")} <= links
    assert {lesson.path.name for lesson in LESSONS} <= links


def test_the_size_of_the_course():
    assert len(LESSONS) >= 12 and len(catalogue.shipped()) >= 36
