"""The shipped lessons, each with its exercises and its planted wrong answers."""

import importlib
import re
import runpy
from dataclasses import dataclass
from pathlib import Path

import nbformat

FOLDER = Path(__file__).parents[1] / "notebooks" / "lessons"
GRADE = "application/vnd.kernel-playground.grade+json"


@dataclass(frozen=True)
class Lesson:
    path: Path

    @property
    def module(self):
        return self.path.stem[3:].replace("-", "_")

    def read(self):
        return nbformat.read(self.path, as_version=4)

    @property
    def tasks(self):
        found = importlib.import_module(f"playground.teaching.lessons.{self.module}").EXERCISES
        return {exercise.name: exercise.task for exercise in found}

    @property
    def wrong_answers(self):
        path = Path(__file__).parent / "teaching" / "wrong_answers" / f"{self.module}.py"
        return runpy.run_path(str(path))["WRONG"]

    def solved(self):
        notebook, tasks = self.read(), self.tasks
        for cell in notebook.cells:
            if name := exercise_of(cell):
                cell.source = tasks[name].solution
        return notebook


LESSONS = [Lesson(path) for path in sorted(FOLDER.glob("*.ipynb")) if path.name[:2] != "00"]


def exercise_of(cell):
    found = re.search(r"^%%kernel .*--exercise ([\w-]+)", cell.source, re.MULTILINE)
    return found[1] if found and cell.cell_type == "code" else None


def grade_of(cell):
    (grade,) = (output.data[GRADE] for output in cell.outputs if GRADE in output.get("data", {}))
    return grade
