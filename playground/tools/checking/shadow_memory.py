"""What the race checker remembers of the accesses that one place makes to one array in one way.

Two accesses are *ordered* if one thread makes both, or one block with a barrier between. A block's
*epoch* is the number of its barriers so far.

For each element it is enough to keep two witnesses. Once two blocks have touched it, any later
access is unordered with one of them. Until then only the threads of the latest epoch matter, and
any thread differs from one of two. So the memory does not grow with the number of accesses.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import Span
from playground.devices.sim.events import Mode

Numbers = NDArray[Any]

_MOST_WAITING = 1 << 19  # lanes


@dataclass(frozen=True)
class LaneAccesses:
    """For each lane of one access. Thread t is the witness t + `per_block`, so that 0 is nobody."""

    cells: Numbers
    witnesses: Numbers
    blocks: Numbers  # from 1, as `witnesses // per_block`
    epochs: Numbers
    bits: Numbers  # of the values


@dataclass(frozen=True)
class Conflicts:
    """For each lane whose access is unordered with one in the shadow."""

    lanes: Numbers  # positions in the `LaneAccesses`
    witnesses: Numbers
    same_value: NDArray[np.bool_]  # two writes, and nothing else was written there


class ShadowMemory:
    def __init__(
        self, mode: Mode, span: Span, size: int, per_block: int, like: LaneAccesses
    ) -> None:
        self.mode, self.span, self._per_block = mode, span, per_block
        self._first, self._second = np.zeros((2, size), like.witnesses.dtype)
        self._epoch = np.zeros(size, like.epochs.dtype)  # of the first witness
        self._crossed = np.zeros(size, bool)  # the second is of another block than the first
        self._is_current = False
        self._waiting: list[LaneAccesses] = []
        written = size if mode is Mode.WRITE else 0
        self._bits = np.zeros(written, like.bits.dtype)
        self._mixed, self._ever_mixed = np.zeros((2, written), bool)  # other bits were written too

    @staticmethod
    def bytes_per_cell(mode: Mode, like: LaneAccesses) -> int:
        values = like.bits.itemsize + 2 if mode is Mode.WRITE else 0
        return 2 * like.witnesses.itemsize + like.epochs.itemsize + 1 + values

    def note(self, new: LaneAccesses, *, may_wait: bool) -> None:
        """Most reads of shared memory meet a barrier before any write, and then need no record."""
        self._is_current = True
        self._waiting.append(new)
        if not may_wait or len(self._waiting) * len(new.cells) > _MOST_WAITING:
            self._catch_up()

    def expire(self) -> None:
        """All its accesses so far are ordered before all that will come."""
        self._is_current, self._waiting = False, []

    def _catch_up(self) -> None:
        for touches in self._waiting:
            self._record(touches)
        self._waiting = []

    def _record(self, new: LaneAccesses) -> None:
        cells, first = new.cells, self._first[new.cells]
        untouched = restarts = first == 0
        if not untouched.all():
            moved_on = (self._epoch[cells] != new.epochs) & (first // self._per_block == new.blocks)
            restarts = untouched | (moved_on & ~self._crossed[cells])
        if self.mode is Mode.WRITE:
            self._record_values(new, untouched, restarts)
        if restarts.any():
            chosen = slice(None) if restarts.all() else restarts
            # Of several lanes with one cell, NumPy keeps the last, in each array alike.
            self._first[cells[chosen]] = new.witnesses[chosen]
            self._epoch[cells[chosen]] = new.epochs[chosen]
            self._second[cells[chosen]] = 0
            first = self._first[cells]
        others = first != new.witnesses
        if others.any():
            others &= ~self._crossed[cells]
            self._second[cells[others]] = new.witnesses[others]
            foreign = others & (first // self._per_block != new.blocks)
            self._second[cells[foreign]] = new.witnesses[foreign]
            self._crossed[cells[foreign]] = True

    def _record_values(self, new: LaneAccesses, untouched: Numbers, restarts: Numbers) -> None:
        changes = ~untouched & (self._bits[new.cells] != new.bits)
        self._bits[new.cells] = new.bits
        loses = self._bits[new.cells] != new.bits
        self._mixed[new.cells[restarts]] = False
        self._mixed[new.cells[(changes & ~restarts) | loses]] = True
        self._ever_mixed[new.cells[changes | loses]] = True

    def conflicts(self, new: LaneAccesses, *, compare_values: bool) -> Conflicts | None:
        if not self._is_current:
            return None
        self._catch_up()
        first, second = self._first[new.cells], self._second[new.cells]
        if not (second.any() or ((first != 0) & (first != new.witnesses)).any()):
            return None
        now = self._epoch[new.cells] == new.epochs

        def unordered(witness: Numbers) -> tuple[Numbers, Numbers]:
            foreign = (witness != 0) & (witness // self._per_block != new.blocks)
            return foreign, foreign | (now & (witness != 0) & (witness != new.witnesses))

        (first_foreign, with_first), (second_foreign, with_second) = map(unordered, (first, second))
        lanes = np.flatnonzero(with_first | with_second)
        if not len(lanes):
            return None
        by_first = first_foreign | (with_first & ~second_foreign)
        cells, same = new.cells[lanes], np.zeros(len(lanes), bool)
        if compare_values:
            foreign = (first_foreign | second_foreign)[lanes]
            mixed = np.where(foreign, self._ever_mixed[cells], self._mixed[cells])
            same = ~mixed & (self._bits[cells] == new.bits[lanes])
        return Conflicts(lanes, np.where(by_first, first, second)[lanes], same)
