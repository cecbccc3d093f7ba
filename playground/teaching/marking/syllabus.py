"""Which exercises count. It is one list for the whole class, so deleting a cell gains nothing."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from playground.compiler.diagnostics import KernelError
from playground.teaching import catalogue, grading
from playground.teaching.marking import files, notebooks
from playground.teaching.task import BrokenExercise

SUPPLY_IT = "give its definition with --exercises FILE.py"


class Unusable(Exception):
    """One of the teacher's own files is at fault."""


@dataclass(frozen=True)
class Syllabus:
    counted: Sequence[str]
    known: frozenset[str]


def teachers_own(file: Path | None) -> list[str]:
    if file is None:
        return []
    if file.suffix != ".py" or not file.is_file():
        raise Unusable(f"--exercises takes a Python file, and {file} is not one.")
    try:
        names = list(catalogue.in_file(file))
    except KernelError as error:
        raise Unusable(error.message) from None
    if not names:
        raise Unusable(f"{file} makes no pg.Exercise.")
    return names


def validate(file: Path, counted: Sequence[str]) -> None:
    """A fault in a definition would otherwise be found again in every submission."""
    for name, exercise in catalogue.in_file(file).items():
        try:
            if name in counted:
                grading.validate(exercise.task)
        except BrokenExercise as error:
            raise Unusable(f"In {file}, {error}") from None


def from_handouts(handouts: Iterable[Path], own: Sequence[str]) -> Syllabus:
    known, counted = frozenset([*catalogue.shipped(), *own]), []
    for handout in handouts:
        try:
            cells = notebooks.code_cells(files.on_disk(handout))
        except files.Unreadable as error:
            raise Unusable(f"{handout}: {error}.") from None
        if not (names := [cell.exercise for cell in cells if cell.exercise]):
            raise Unusable(f"{handout} has no `%%kernel --exercise` cell.")
        if unknown := [name for name in names if name not in known]:
            raise Unusable(f"{handout} has an unknown exercise, {unknown[0]}: {SUPPLY_IT}.")
        counted += names
    return Syllabus(list(dict.fromkeys(counted)), known)


def from_attempts(attempted: Sequence[str], own: Sequence[str]) -> Syllabus:
    """All the teacher's own, and the whole of each lesson that anyone has a cell from."""
    shipped = set(attempted) - set(own)
    lessons = [[each.name for each in lesson] for lesson in catalogue.by_lesson()]
    touched = [names for names in lessons if shipped.intersection(names)]
    touched.sort(key=lambda names: min(attempted.index(n) for n in shipped.intersection(names)))
    counted = dict.fromkeys([*(name for names in touched for name in names), *own])
    return Syllabus(list(counted), frozenset([*catalogue.shipped(), *own]))
