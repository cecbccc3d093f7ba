"""Answers questions about a finished check, and remembers the latest, since each costs a run."""

from __future__ import annotations

from functools import lru_cache, partial

from playground.compiler.analysis.access import arrays_in
from playground.compiler.ir import nodes as ir
from playground.tools.checking.checkup import Checkup
from playground.tools.checking.recording import Recording, record
from playground.tools.checking.touches import Touches, touched_by, touching

_REMEMBERED = 8  # threads, and as many elements


def drawn_arrays(checkup: Checkup) -> list[ir.Array]:
    """The shared arrays, then the global ones. Two may have one name, so they go by their place."""
    kernel = checkup.simulation.kernel
    arrays = [*arrays_in(kernel, ir.Space.SHARED), *kernel.arrays]
    return list(dict.fromkeys(array.storage for array in arrays))


class Explorer:
    """Of a block that the check never began, each question gives None."""

    def __init__(self, checkup: Checkup) -> None:
        self.checkup, self.arrays = checkup, drawn_arrays(checkup)
        self.threads = checkup.simulation.threads
        self._touched_by = lru_cache(_REMEMBERED)(partial(touched_by, checkup))
        self._touching = lru_cache(_REMEMBERED)(partial(touching, checkup))
        self._recorded: tuple[int, Recording] | None = None

    @property
    def held_bytes(self) -> int:
        """Beside the checkup's own."""
        return self._recorded[1].held_bytes if self._recorded else 0

    def thread(self, thread: int) -> tuple[Touches, ...] | None:
        return self._touched_by(thread) if self._begun(thread // self.threads.per_block) else None

    def element(self, array: ir.Array, offset: int, block: int) -> tuple[Touches, ...] | None:
        """The block matters only to a shared array."""
        if array.space is ir.Space.GLOBAL:
            return self._touching(array, offset, None)
        return self._touching(array, offset, block) if self._begun(block) else None

    def recording(self, block: int) -> Recording | None:
        if not self._begun(block):
            return None
        if self._recorded is None or self._recorded[0] != block:
            self._recorded = block, record(self.checkup, block)
        return self._recorded[1]

    def _begun(self, block: int) -> bool:
        return block in self.checkup.checked or block in self.checkup.unfinished
