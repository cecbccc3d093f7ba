"""Runs one submission in a folder and processes of its own, and holds it to the limits."""

from __future__ import annotations

import contextlib
import importlib.machinery
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from playground.backend.disk import FOLDER_VARIABLE
from playground.marking import journal, submissions
from playground.marking.journal import Run
from playground.marking.processes import Family
from playground.workshop import catalogue

_POLL_SECONDS = 0.1
_MOST_COPIED_BYTES = 50 * 2**20
_PRIVATE_FOLDERS = (
    *(FOLDER_VARIABLE, "TMPDIR", "IPYTHONDIR"),
    *("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"),
)


@dataclass(frozen=True)
class Conditions:
    seconds: float
    megabytes: float
    exercises: Path | None = None


def run(
    notebook: Path,
    cells: Sequence[submissions.Cell],
    conditions: Conditions,
    abandon: threading.Event,
) -> Run:
    with tempfile.TemporaryDirectory(prefix="playground-", ignore_cleanup_errors=True) as name:
        home = Path(name).absolute()
        work, sources, events = home / "work", home / "cells.json", home / "journal"
        work.mkdir()
        _copy_neighbours(notebook, work)
        sources.write_text(json.dumps([(cell.number, cell.source) for cell in cells]))
        with subprocess.Popen(
            [sys.executable, "-P", "-m", "playground.marking.runner", sources, events],
            cwd=work,
            env=_environment(home, conditions),
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is for us alone
        ) as runner:
            family = Family(psutil.Process(runner.pid))
            try:
                return _watch(runner, family, events, conditions, abandon)
            finally:
                family.kill()


def _watch(
    runner: subprocess.Popen[bytes],
    family: Family,
    events: Path,
    conditions: Conditions,
    abandon: threading.Event,
) -> Run:
    deadline = time.monotonic() + conditions.seconds
    while not abandon.wait(_POLL_SECONDS):
        status = runner.poll()
        so_far = journal.read(events)
        if so_far.ending:
            return so_far
        if status is not None:
            ending: journal.Ending = "crashed" if so_far.last_cell else "not graded"
            return replace(so_far, ending=ending, why=f"the runner ended with status {status}")
        if family.resident_bytes() > conditions.megabytes * 2**20:
            return replace(so_far, ending="memory limit", why=f"{conditions.megabytes:g} MB")
        if time.monotonic() > deadline:
            return replace(so_far, ending="time limit", why=f"{conditions.seconds:g} s")
    return Run(ending="not graded", why="grading was interrupted")


def _environment(home: Path, conditions: Conditions) -> dict[str, str]:
    private = {variable: home / variable.lower() for variable in _PRIVATE_FOLDERS}
    for folder in private.values():
        folder.mkdir()
    return {
        **os.environ,
        **{variable: str(folder) for variable, folder in private.items()},
        catalogue.GRADING_VARIABLE: "1",
        catalogue.FILE_VARIABLE: str(conditions.exercises or ""),
    }


def _copy_neighbours(notebook: Path, work: Path) -> None:
    """The data and modules that lie beside the notebook, smallest first."""
    sizes = {}
    for path in notebook.parent.iterdir():
        with contextlib.suppress(OSError):
            if path.is_file() and not submissions.is_notebook(path) and not _hides_module(path):
                sizes[path] = path.stat().st_size
    total = 0
    for path in sorted(sizes, key=sizes.__getitem__):
        if (total := total + sizes[path]) <= _MOST_COPIED_BYTES:
            with contextlib.suppress(OSError):
                shutil.copyfile(path, work / path.name)


def _hides_module(path: Path) -> bool:
    """In a folder that the class shares, one learner's numpy.py would break every notebook."""
    if path.suffix != ".py":
        return False
    installed = [folder for folder in sys.path if Path(folder).resolve() != path.parent.resolve()]
    found = importlib.machinery.PathFinder.find_spec(path.stem, installed)
    return found is not None or path.stem == "playground"  # an editable install may be off the path
