"""The process that feeds one submission's cells to a kernel: `python -m ... CELLS JOURNAL`."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import sys
import threading
from pathlib import Path
from typing import Any

import nbformat
import psutil
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import DeadKernelError

from playground.marking import journal, processes

_LISTEN = (
    "__import__('importlib').import_module('playground.marking.listener')"
    ".install(get_ipython(), {!r})"
)


class _Client(NotebookClient):
    def process_message(self, msg: dict[str, Any], cell: Any, cell_index: int) -> Any:
        """Keeps no output. Only the message that ends a cell is of interest."""
        if msg["msg_type"] == "status":
            super().process_message(msg, cell, cell_index)


class _Kernel:
    """One of this Python, whatever the notebook asks for and whatever kernels are installed."""

    def __init__(self) -> None:
        self._manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
        if os.name == "posix":
            # No port is opened. The path is relative, because a socket's must be short.
            self._manager.transport, self._manager.ip = "ipc", "../kernel"
        self._notebooks: Any = nbformat.v4
        self._client = _Client(
            self._notebooks.new_notebook(cells=[self._notebooks.new_code_cell()]),
            km=self._manager,
            allow_errors=True,
            on_cell_executed=self._note_reply,
            extra_arguments=["--IPKernelApp.capture_fd_output=False"],
        )
        self._reply: dict[str, Any] = {}
        self._client.start_new_kernel()
        self._client.start_new_kernel_client()

    def _note_reply(self, execute_reply: dict[str, Any], **_: object) -> None:
        self._reply = execute_reply["content"]

    def run(self, source: str) -> str | None:
        """The first line of the error, if there is one."""
        self._reply = {}
        self._client.execute_cell(self._notebooks.new_code_cell(source), 0)
        if self._reply.get("status") != "error":
            return None
        message = self._reply.get("evalue", "").strip().partition("\n")[0]
        return f"{self._reply.get('ename')}: {message}".removesuffix(": ")

    def cause_of_death(self) -> str:
        provisioner: Any = self._manager.provisioner
        status = provisioner.process.poll()
        with contextlib.suppress(ValueError):
            return signal.Signals(-status).name
        return f"exit status {status}"


def _run(cells: list[tuple[int, str]], path: Path) -> tuple[journal.Ending, str]:
    kernel = _Kernel()
    if error := kernel.run(_LISTEN.format(str(path))):
        return "not graded", error
    for number, source in cells:
        journal.write(path, "cell", number)
        try:
            if error := kernel.run(source):
                journal.write(path, "error", error)
        except DeadKernelError:
            return "crashed", kernel.cause_of_death()
    return "complete", ""


def _end_with_the_supervisor() -> None:
    """Standard input closes if the supervisor is itself killed."""
    sys.stdin.buffer.read()
    processes.Family(psutil.Process()).kill()


def main(cells: Path, path: Path) -> None:
    processes.adopt_orphans()
    # This thread also keeps the process, and so its hold on orphans, until the supervisor is done.
    threading.Thread(target=_end_with_the_supervisor).start()
    try:
        journal.write(path, "end", *_run(json.loads(cells.read_bytes()), path))
    except Exception as error:
        ending = "crashed" if journal.read(path).last_cell else "not graded"
        journal.write(path, "end", ending, f"{type(error).__name__}: {error}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
