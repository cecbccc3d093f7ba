"""A process with all its descendants, to be measured and killed as one."""

from __future__ import annotations

import contextlib
import ctypes
import sys

import psutil

_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """On Linux, makes a descendant whose parent ends a child of this process, not of init."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


class ProcessTree:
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
