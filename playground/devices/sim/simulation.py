"""A launch as a sequence of batches of blocks, which run one after another."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.analysis.access import arrays_in, arrays_read, arrays_written
from playground.compiler.ir import nodes as ir
from playground.compiler.ir import walk
from playground.compiler.ir.launch import Launch
from playground.compiler.ir.ops import SUBGROUP_SIZE
from playground.devices.sim.budget import Budget
from playground.devices.sim.events import Observer
from playground.devices.sim.interpreter import Interpreter
from playground.devices.sim.threads import Batch, Blocks, Threads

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
        self.blocks_in_batch = max(1, min(lanes // per_block, fitting))

    @cached_property
    def reads_own_output(self) -> bool:
        """Whether a block may read what another wrote."""
        read, written = (
            {a.storage for a in find(self.kernel)} for find in (arrays_read, arrays_written)
        )
        return any(array.space is ir.Space.GLOBAL for array in read & written)

    @cached_property
    def may_wait(self) -> bool:
        """Whether a block may spin on an atomic until an earlier block has run."""
        loops = (node for node in walk.every_node(self.kernel) if isinstance(node, ir.While))
        inside = (node for loop in loops for node in walk.nodes([loop]))
        return any(isinstance(n, ir.Atomic) and n.array.space is ir.Space.GLOBAL for n in inside)

    def batches(self) -> Iterator[Blocks]:
        """In the order of the blocks."""
        size, total = self.blocks_in_batch, self.threads.blocks
        for first in range(0, total, size):
            yield np.arange(first, min(first + size, total))

    def run(
        self,
        blocks: Blocks,
        arrays: Mapping[str, NDArray[Any]],
        observers: Sequence[Observer],
        budget: Budget,
    ) -> None:
        Interpreter(Batch(self.threads, self.kernel, blocks), arrays, observers, budget).run()
