"""Runs each submission in a folder and a kernel of its own, and holds it to the limits."""

from __future__ import annotations

import contextlib
import ctypes
import importlib.machinery
import json
import re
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

from playground.teaching.marking import files
from playground.teaching.marking.files import File
from playground.teaching.marking.journal import Ending, Journal, NotebookRun
from playground.teaching.marking.notebooks import SubmittedCell

_POLL_SECONDS = 0.1
_MOST_COPIED_BYTES = 50 * 2**20
_DISK_BLOCK = 4096  # the least that a file counts as, which bounds their number
_PR_SET_CHILD_SUBREAPER = 36


@dataclass(frozen=True)
class Conditions:
    seconds: float
    megabytes: float
    exercises: Path | None = None


class Supervisor:
    """It takes one submission at a time. Its runner is kept for the next, with the compilers that
    it has loaded, unless something went wrong."""

    def __init__(self, conditions: Conditions, abandon: threading.Event) -> None:
        self._conditions, self._abandon = conditions, abandon
        self._runner: _Runner | None = None

    def run(self, cells: Sequence[SubmittedCell], neighbours: Mapping[str, File]) -> NotebookRun:
        with tempfile.TemporaryDirectory(prefix="playground-", ignore_cleanup_errors=True) as name:
            home = Path(name).absolute()
            journal = Journal(home / "journal", secrets.token_hex())
            _copy_neighbours(neighbours, home / "work")
            runner = self._runner = self._runner or _Runner(self._conditions.exercises)
            run = NotebookRun()
            try:
                runner.send([str(home), journal.key, [astuple(cell) for cell in cells]])
                run = self._watch(runner, journal)
            finally:
                runner.tree.kill_all_but(run.runner)
                # Compilers keep memory, which must not count against a later submission.
                is_lean = runner.tree.resident_bytes(run.runner)[0] < self._most_bytes / 2
                if not (run.ending == "complete" and run.runner and is_lean):
                    self.close()
            return run

    def close(self) -> None:
        if self._runner:
            self._runner.close()
        self._runner = None

    @property
    def _most_bytes(self) -> float:
        return self._conditions.megabytes * 2**20

    def _watch(self, runner: _Runner, journal: Journal) -> NotebookRun:
        conditions = self._conditions
        deadline = time.monotonic() + conditions.seconds
        while not self._abandon.wait(_POLL_SECONDS):
            status = runner.process.poll()
            so_far = journal.read()
            if so_far.ending:
                return so_far
            if status is not None:
                ending: Ending = "crashed" if so_far.last_cell else "not graded"
                return replace(so_far, ending=ending, why=f"the runner ended with status {status}")
            if max(runner.tree.resident_bytes(so_far.runner)) > self._most_bytes:
                return replace(so_far, ending="memory limit", why=f"{conditions.megabytes:g} MB")
            if time.monotonic() > deadline:
                return replace(so_far, ending="time limit", why=f"{conditions.seconds:g} s")
        return NotebookRun(ending="not graded", why="grading was interrupted")


class _Runner:
    def __init__(self, exercises: Path | None) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "playground.ui.grader.runner", exercises or ""],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is for us alone
        )
        self.tree = ProcessTree(psutil.Process(self.process.pid))

    def send(self, order: object) -> None:
        """Uses the pipe, since the order holds a key and other processes can read arguments."""
        assert self.process.stdin
        self.process.stdin.write(json.dumps(order).encode() + b"\n")
        self.process.stdin.flush()

    def close(self) -> None:
        self.tree.kill()
        self.process.communicate()


def _copy_neighbours(neighbours: Mapping[str, File], work: Path) -> None:
    """The data and modules that lie beside the notebook, smallest first, and then in folders."""
    work.mkdir()
    total, hiding = 0, {name.split("/")[0] for name, f in neighbours.items() if _hides(name, f)}
    for name, file in sorted(neighbours.items(), key=lambda pair: ("/" in pair[0], pair[1].size)):
        size = max(file.size, _DISK_BLOCK)
        if name.split("/")[0] not in hiding and total + size <= _MOST_COPIED_BYTES:
            total += size
            files.copy(file, work, name)


def _hides(name: str, file: File) -> bool:
    """In a folder that the class shares, one learner's numpy.py would break every notebook."""
    if not (found := re.fullmatch(r"([^/]+?)(/__init__)?\.py", name)):
        return False
    beside = file.path and file.path.parents[name.count("/")].resolve()
    installed = [folder for folder in sys.path if Path(folder).resolve() != beside]
    spec = importlib.machinery.PathFinder.find_spec(found[1], installed)
    return spec is not None or found[1] == "playground"  # an editable install may be off the path


def adopt_orphans() -> None:
    """On Linux, makes a descendant whose parent ends a child of this process, not of init."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


class ProcessTree:
    """A process with all its descendants, to be measured and killed as one."""

    def __init__(self, head: psutil.Process) -> None:
        self._head = head
        self._seen: set[psutil.Process] = set()

    def _descendants(self) -> set[psutil.Process]:
        """With those seen earlier, which may since have lost their place in the tree."""
        self._seen = {process for process in self._seen if process.is_running()}
        with contextlib.suppress(psutil.Error):
            self._seen.update(self._head.children(recursive=True))
        return self._seen

    def resident_bytes(self, pid: int) -> tuple[int, int]:
        """Those of one member, and of the others. On Windows the head may be only a launcher."""
        own = others = 0
        for process in (self._head, *self._descendants()):
            with contextlib.suppress(psutil.Error):
                size = process.memory_info().rss
                own, others = (size, others) if process.pid == pid else (own, others + size)
        return own, others

    def kill_all_but(self, pid: int) -> None:
        """The head is spared too, so that it adopts whatever is started in the meantime."""
        done: set[psutil.Process] = set()
        while living := self._descendants() - done:
            for process in living:
                with contextlib.suppress(psutil.Error):
                    if process.pid != pid:
                        process.kill()
            done |= living

    def kill(self) -> None:
        self.kill_all_but(self._head.pid)
        with contextlib.suppress(psutil.Error):
            self._head.kill()
