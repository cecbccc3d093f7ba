"""Finds an exercise by name: in the teacher's file, among those made here, or in the lessons."""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import pkgutil
import runpy
import sys
import traceback
from collections.abc import Mapping, Sequence
from pathlib import Path

from playground.compiler.diagnostics import LaunchError, Span, suggestion
from playground.teaching import lessons
from playground.teaching.exercise import MADE, Exercise
from playground.teaching.task import BrokenExercise

FILE_VARIABLE = "PLAYGROUND_EXERCISES"
GRADING_VARIABLE = "_PLAYGROUND_GRADING"  # a submission's own definitions do not count


class UnknownExercise(LaunchError):
    pass


def names() -> list[str]:
    return list(_all())


def find(name: str, place: Span | None = None) -> Exercise:
    known = _all()
    if name in known:
        return known[name]
    hint = "If it is your teacher's own, first run the cell or the import that defines it."
    raise UnknownExercise(f"there is no exercise {name}", place, suggestion(name, known) or hint)


def is_marking() -> bool:
    return os.environ.get(GRADING_VARIABLE) == "1"


def is_overruled_by_a_lesson(name: str) -> bool:
    return name in MADE and name in shipped() and find(name) is shipped()[name]


def _all() -> dict[str, Exercise]:
    made = {} if is_marking() else dict(MADE)
    path = os.environ.get(FILE_VARIABLE)
    return {**shipped(), **made, **(in_file(Path(path)) if path else {})}


@functools.cache
def by_lesson() -> Sequence[Sequence[Exercise]]:
    found = pkgutil.iter_modules(lessons.__path__, f"{lessons.__name__}.")
    return [importlib.import_module(module.name).EXERCISES for module in found]


def shipped() -> Mapping[str, Exercise]:
    return {each.name: each for lesson in by_lesson() for each in lesson}


def in_file(path: Path) -> Mapping[str, Exercise]:
    """The exercises that a Python file makes or imports. It is run again only if it changes."""
    try:
        path = path.expanduser().absolute()
        return _run(path, path.stat().st_mtime_ns)
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f" on line {frame.lineno}" for frame in frames if frame.filename == str(path)]
        cause = f"{type(error).__name__}{''.join(lines[-1:])}: {error}"
        raise BrokenExercise(
            f"the file of exercises, {path}, cannot be run: {cause}",
            hint=f"Mend it, or unset {FILE_VARIABLE}.",
        ) from error


@functools.lru_cache(maxsize=4)
def _run(path: Path, _modified: int) -> Mapping[str, Exercise]:
    before = dict(MADE)
    sys.path.insert(0, str(path.parent))
    try:
        with contextlib.chdir(path.parent):  # as where a notebook beside it imports it
            variables = runpy.run_path(str(path))
        made = {name: each for name, each in MADE.items() if before.get(name) is not each}
    finally:
        sys.path.remove(str(path.parent))
        MADE.clear()
        MADE.update(before)
    return {v.name: v for v in variables.values() if isinstance(v, Exercise)} | made
