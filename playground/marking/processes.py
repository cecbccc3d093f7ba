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


class Family:
    def __init__(self, head: psutil.Process) -> None:
        self._head = head
        self._seen: set[psutil.Process] = set()

    def _descendants(self) -> set[psutil.Process]:
        """With those seen earlier, which may since have lost their place in the tree."""
        self._seen = {process for process in self._seen if process.is_running()}
        with contextlib.suppress(psutil.Error):
            self._seen.update(self._head.children(recursive=True))
        return self._seen

    def resident_bytes(self) -> int:
        total = 0
        for process in (self._head, *self._descendants()):
            with contextlib.suppress(psutil.Error):
                total += process.memory_info().rss
        return total

    def kill(self) -> None:
        """The head goes last, so that it adopts whatever is started in the meantime."""
        killed: set[psutil.Process] = set()
        while living := self._descendants() - killed:
            for process in living:
                with contextlib.suppress(psutil.Error):
                    process.kill()
            killed |= living
        with contextlib.suppress(psutil.Error):
            self._head.kill()
