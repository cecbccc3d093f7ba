"""A launch as a sequence of batches of blocks, which run one after another."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from playground.analysis.access import arrays_in, arrays_read, arrays_written
from playground.backend.sim.budget import Budget
from playground.backend.sim.events import Observer
from playground.backend.sim.interpreter import Interpreter
from playground.backend.sim.threads import Batch, Threads
from playground.ir import nodes as ir
from playground.ir.launch import Launch
from playground.ir.ops import SUBGROUP_SIZE

# Few lanes waste time in Python, and many outgrow the processor's caches. Heavy kernels get few,
# so that even a short check finishes some blocks.
_FEWEST_LANES, _MOST_LANES = 4_096, 32_768
_BATCH_WORK = 2e7
_BATCH_CELLS = 1 << 21  # of shared and local arrays


class Simulation:
    """The batches depend on the kernel and the launch alone, so every run is the same."""

    def __init__(self, kernel: ir.Kernel, launch: Launch, work: float) -> None:
        self.kernel, self.threads = kernel, Threads(launch)
        per_block = max(self.threads.per_block, SUBGROUP_SIZE)
        shared, local = (
            sum(math.prod(array.shape) for array in arrays_in(kernel, space))
            for space in (ir.Space.SHARED, ir.Space.LOCAL)
        )
        lanes = min(_MOST_LANES, max(_FEWEST_LANES, int(_BATCH_WORK / work)))
        fitting = _BATCH_CELLS // max(1, shared + local * per_block)
        self._blocks_in_batch = max(1, min(lanes // per_block, fitting))

    @cached_property
    def reads_own_output(self) -> bool:
        """Whether a block may read what another wrote."""
        read, written = (
            {a.storage for a in find(self.kernel)} for find in (arrays_read, arrays_written)
        )
        return any(array.space is ir.Space.GLOBAL for array in read & written)

    def batches(self, blocks: range | None = None) -> Iterator[range]:
        """All, or those that hold any of these blocks."""
        size, total = self._blocks_in_batch, self.threads.blocks
        wanted = range(total) if blocks is None else blocks
        for first in range(wanted.start - wanted.start % size, wanted.stop, size):
            yield range(first, min(first + size, total))

    def run(
        self,
        blocks: range,
        arrays: Mapping[str, NDArray[Any]],
        observers: Sequence[Observer],
        budget: Budget,
    ) -> None:
        Interpreter(Batch(self.threads, self.kernel, blocks), arrays, observers, budget).run()
