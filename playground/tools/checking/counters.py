"""Counts each thread's accesses."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.ir import nodes as ir
from playground.devices.sim.budget import Budget
from playground.devices.sim.events import Access, Mode, Observer
from playground.devices.sim.threads import Batch, Blocks, Threads

NAMES = ("global_reads", "global_writes", "shared_reads", "shared_writes")


def count_names(access: Access) -> list[str]:
    """The counts that the access adds to. An atomic both reads and writes."""
    ways = {Mode.READ: ["reads"], Mode.WRITE: ["writes"]}.get(access.mode, ["reads", "writes"])
    space = access.array.space
    return [] if space is ir.Space.LOCAL else [f"{space.value}_{way}" for way in ways]


class Counters(Observer):
    def __init__(self, threads: Threads, budget: Budget) -> None:
        self._threads, self._budget = threads, budget
        self._blocks: list[Blocks] = []
        self._rows: list[NDArray[np.int32]] = []  # for each batch: by name, block and thread
        self._count = 0

    def begin(self, batch: Batch) -> None:
        self._finish_batch()
        self._count += len(batch.blocks) * self._threads.per_block
        # Twice, since the batches' counts are joined at the end.
        self._budget.hold("counts", 2 * 4 * len(NAMES) * self._count, batch.kernel.span)
        counts = np.zeros((len(NAMES), len(batch.blocks), batch.stride), np.int32)
        self._blocks.append(batch.blocks)
        self._rows.append(counts[..., : self._threads.per_block])
        self._counts = dict(zip(NAMES, counts.reshape(len(NAMES), -1), strict=True))

    def _finish_batch(self) -> None:
        """Lets go of the lanes that pad its blocks."""
        if self._rows:
            self._rows[-1] = np.ascontiguousarray(self._rows[-1])

    def access(self, access: Access) -> None:
        lanes: Any = slice(None) if len(access.lanes) == access.batch.size else access.lanes
        for name in count_names(access):
            self._counts[name][lanes] += 1

    def per_thread(self) -> dict[str, NDArray[np.int32]]:
        """For the threads that have run, in the order of their numbers."""
        ran = np.sort(np.concatenate([np.zeros(0, np.intp), *self._blocks]))
        joined = np.empty((len(NAMES), len(ran), self._threads.per_block), np.int32)
        for blocks, rows in zip(self._blocks, self._rows, strict=True):
            joined[:, ran.searchsorted(blocks)] = rows
        count = self._threads.count_in(ran)
        return {name: rows.reshape(-1)[:count] for name, rows in zip(NAMES, joined, strict=True)}
