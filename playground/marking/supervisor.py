"""Runs one submission in a folder and processes of its own, and holds it to the limits."""

from __future__ import annotations

import importlib.machinery
import json
import os
import secrets
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path

import psutil

from playground.backend.disk import FOLDER_VARIABLE
from playground.marking import files
from playground.marking.files import File
from playground.marking.journal import Ending, Journal, Run
from playground.marking.notebooks import Cell
from playground.marking.processes import Family
from playground.workshop import catalogue

_POLL_SECONDS = 0.1
_MOST_COPIED_BYTES = 50 * 2**20
_PRIVATE_FOLDERS = (
    *("TMPDIR", "IPYTHONDIR"),
    *("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"),
)


@dataclass(frozen=True)
class Conditions:
    seconds: float
    megabytes: float
    exercises: Path | None = None


def run(
    cells: Sequence[Cell],
    neighbours: Mapping[str, File],
    conditions: Conditions,
    abandon: threading.Event,
) -> Run:
    with tempfile.TemporaryDirectory(prefix="playground-", ignore_cleanup_errors=True) as name:
        home = Path(name).absolute()
        journal = Journal(home / "journal", secrets.token_hex())
        _copy_neighbours(neighbours, home / "work")
        # The key goes by a pipe, since other processes can read a command line and an environment.
        orders = json.dumps([journal.key, [astuple(cell) for cell in cells]]).encode() + b"\n"
        with subprocess.Popen(
            [sys.executable, "-P", "-m", "playground.marking.runner", home],
            env=_environment(home, conditions),
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is for us alone
        ) as runner:
            family = Family(psutil.Process(runner.pid))
            try:
                assert runner.stdin
                runner.stdin.write(orders)
                runner.stdin.flush()
                return _watch(runner, family, journal, conditions, abandon)
            finally:
                family.kill()


def _watch(
    runner: subprocess.Popen[bytes],
    family: Family,
    journal: Journal,
    conditions: Conditions,
    abandon: threading.Event,
) -> Run:
    deadline = time.monotonic() + conditions.seconds
    while not abandon.wait(_POLL_SECONDS):
        status = runner.poll()
        so_far = journal.read()
        if so_far.ending:
            return so_far
        if status is not None:
            ending: Ending = "crashed" if so_far.last_cell else "not graded"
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
        FOLDER_VARIABLE: os.devnull,  # that cache holds code, which a learner could replace
        catalogue.GRADING_VARIABLE: "1",
        catalogue.FILE_VARIABLE: str(conditions.exercises or ""),
    }


def _copy_neighbours(neighbours: Mapping[str, File], work: Path) -> None:
    """The data and modules that lie beside the notebook, smallest first."""
    work.mkdir()
    total = 0
    for name, file in sorted(neighbours.items(), key=lambda pair: pair[1].size):
        if not _hides_module(name, file) and (total := total + file.size) <= _MOST_COPIED_BYTES:
            files.copy(file, work, name)


def _hides_module(name: str, file: File) -> bool:
    """In a folder that the class shares, one learner's numpy.py would break every notebook."""
    if (module := name.removesuffix(".py")) == name:
        return False
    beside = file.path and file.path.parent.resolve()
    installed = [folder for folder in sys.path if Path(folder).resolve() != beside]
    found = importlib.machinery.PathFinder.find_spec(module, installed)
    return found is not None or module == "playground"  # an editable install may be off the path
