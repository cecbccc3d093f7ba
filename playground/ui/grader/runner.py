"""The process that feeds submissions' cells to Jupyter kernels, and judges their answers.

It is run as `python -m ... EXERCISES`. Each line of its standard input has a submission's folder,
the key of its journal and its cells. The learner's code runs in a new kernel, and never here.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import signal
import sys
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any

import nbformat
import psutil
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import DeadKernelError
from nbclient.util import run_sync
from numba import cloudpickle  # an exercise's inputs may hold classes from the teacher's file

from playground.compiler.diagnostics import KernelError
from playground.devices import registry
from playground.devices.disk import FOLDER_VARIABLE
from playground.teaching import catalogue
from playground.teaching.exercise import MADE
from playground.teaching.marking.journal import Ending, Journal
from playground.teaching.marking.notebooks import SubmittedCell
from playground.teaching.task import BrokenExercise
from playground.ui.grader import judge
from playground.ui.grader.supervisor import ProcessTree, adopt_orphans

_SERVE = "__import__('importlib').import_module('playground.ui.grader.listener').serve({!r})"
_LONGEST_SOCKET_PATH = 90  # macOS allows 103 bytes, and Jupyter adds a number
_PRIVATE_FOLDERS = (
    *(FOLDER_VARIABLE, "TMPDIR", "IPYTHONDIR"),
    *("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"),
)


class _NotebookError(KernelError):
    """Its message is that of an error in the learner's process, after the error's name."""


class _Client(NotebookClient):
    def process_message(self, msg: dict[str, Any], cell: Any, cell_index: int) -> Any:
        """Keeps no output. Only the message that ends a cell is of interest."""
        if msg["msg_type"] == "status":
            super().process_message(msg, cell, cell_index)


class _Kernel:
    """One of this Python, whatever the notebook asks for and whatever kernels are installed."""

    def __init__(self, home: Path, exercises: str) -> None:
        self._mailbox, sockets = home / "mailbox", home / "kernel"
        self._manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
        if os.name == "posix" and len(bytes(sockets)) <= _LONGEST_SOCKET_PATH:
            self._manager.transport, self._manager.ip = "ipc", str(sockets)  # so no port is opened
        self._notebooks: Any = nbformat.v4
        self._client = _Client(
            self._notebooks.new_notebook(cells=[self._notebooks.new_code_cell()]),
            km=self._manager,
            allow_errors=True,
            startup_timeout=10**6,  # the supervisor keeps the time
            on_cell_executed=self._note_reply,
            extra_arguments=["--IPKernelApp.capture_fd_output=False"],
        )
        self._reply: dict[str, Any] = {}
        self._manager.connection_file = str(home / "connection.json")
        variables = os.environ | {
            catalogue.GRADING_VARIABLE: "1",
            catalogue.FILE_VARIABLE: exercises,
        }
        for variable in _PRIVATE_FOLDERS:
            variables[variable] = tempfile.mkdtemp(dir=home)
        self._client.start_new_kernel(cwd=str(home / "work"), env=variables)
        self._client.start_new_kernel_client()

    def close(self) -> None:
        with contextlib.suppress(Exception):  # the supervisor is killing it too
            client: Any = self._client.kc
            client.stop_channels()
            run_sync(self._manager.shutdown_kernel)(now=True)

    def _note_reply(self, execute_reply: dict[str, Any], **_: object) -> None:
        self._reply = execute_reply["content"]

    def run(self, source: str, in_history: bool = True) -> str | None:
        """The first line of the error, if there is one."""
        self._reply = {}
        self._client.execute_cell(
            self._notebooks.new_code_cell(source), 0, store_history=in_history
        )
        if self._reply.get("status") != "error":
            return None
        message = self._reply.get("evalue", "").strip().partition("\n")[0]
        return f"{self._reply.get('ename')}: {message}".removesuffix(": ")

    def ask(self, function: str, *arguments: object) -> Any:
        """A pickle only ever goes to the learner's process. What comes back is JSON."""
        self._mailbox.write_bytes(cloudpickle.dumps((function, *arguments)))
        if error := self.run(_SERVE.format(str(self._mailbox)), in_history=False):
            raise _NotebookError(error)
        return json.loads(self._mailbox.read_bytes())

    def cause_of_death(self) -> str:
        provisioner: Any = self._manager.provisioner
        status = provisioner.process.poll()
        with contextlib.suppress(ValueError):
            return signal.Signals(-status).name
        return f"exit status {status}"


def _run(cells: Sequence[SubmittedCell], kernel: _Kernel, journal: Journal) -> tuple[Ending, str]:
    if any(cell.exercise for cell in cells):
        registry.warm_up()
    kernel.ask("install")
    # A grade in the notebook takes as long again, and leaves nothing behind but `.last`.
    needs_last = any(re.search(r"\.last\b", cell.source) for cell in cells)
    for cell in cells:
        journal.write("cell", cell.number)
        try:
            if cell.exercise:
                error = _attempt(cell, kernel, journal, needs_last)
            else:
                error = kernel.run(cell.source)
        except DeadKernelError:
            return "crashed", kernel.cause_of_death()
        if error:
            journal.write("error", cell.number, error)
    return "complete", ""


def _attempt(
    cell: SubmittedCell, kernel: _Kernel, journal: Journal, needs_last: bool
) -> str | None:
    """Runs and judges an exercise's cell. It gives the error that kept it from a verdict."""
    source = cell.source
    if not needs_last and "--define" not in source:
        source = re.sub(r"(?m)^[^#\n]*?%%kernel", r"\g<0> --define", source, count=1)
    try:
        kernel.ask("begin", source)
        if raised := kernel.run(source):
            return raised
        _judge(cell, kernel, journal)
    except DeadKernelError:
        raise
    except BrokenExercise as error:
        journal.write("broken", cell.number, error.message)
    except _NotebookError as error:
        return error.message
    except Exception as error:
        message = error.message if isinstance(error, KernelError) else error
        return f"{type(error).__name__}: {message}"
    return None


def _judge(cell: SubmittedCell, kernel: _Kernel, journal: Journal) -> None:
    attempt, has_passed = judge.ParsedCell.read(cell.source), False
    try:
        answer = kernel.ask("answer", attempt.task.name)
        if answer["namesake"]:
            journal.write("namesake", attempt.task.name)
        grade = judge.grade(attempt, answer, kernel.ask)
        journal.write("grade", cell.number, attempt.task.name, has_passed := grade.ok, grade.reason)
    finally:
        if not has_passed and not isinstance(sys.exception(), DeadKernelError):
            kernel.ask("roll_back")


def _receive(pipe: IO[bytes], orders: SimpleQueue[bytes]) -> None:
    for line in pipe:
        orders.put(line)
    ProcessTree(psutil.Process()).kill()  # the supervisor has itself been killed


def main(exercises: str) -> None:
    adopt_orphans()
    # On Windows, a library that is being loaded waits for any read of standard input to end.
    pipe = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    orders: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_receive, args=[pipe, orders], daemon=True).start()
    # A learner could change the code in the file of exercises or in the cache. So the file is read
    # once, and the cache never.
    os.environ.update({catalogue.FILE_VARIABLE: "", FOLDER_VARIABLE: os.devnull})
    MADE.update(catalogue.in_file(Path(exercises)) if exercises else {})
    while True:
        home, key, cells = json.loads(orders.get())
        journal = Journal(Path(home, "journal"), key)
        journal.write("start", os.getpid())
        try:
            with contextlib.closing(_Kernel(Path(home), exercises)) as kernel:
                journal.write(
                    "end", *_run([SubmittedCell(*each) for each in cells], kernel, journal)
                )
        except Exception as error:
            ending = "crashed" if journal.read().last_cell else "not graded"
            journal.write("end", ending, f"{type(error).__name__}: {error}")


if __name__ == "__main__":
    main(sys.argv[1])
