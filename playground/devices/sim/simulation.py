"""A launch as batches of blocks, which run in turn, and the observer for its prints and faults."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.analysis.access import arrays_in, arrays_read, arrays_written
from playground.compiler.diagnostics import KernelError
from playground.compiler.ir import SUBGROUP_SIZE, Launch, Number, nodes as ir, walk
from playground.compiler.ir.messages import MAX_PRINTS, Message
from playground.devices.protocol import Fault
from playground.devices.sim.budget import Budget
from playground.devices.sim.events import Observer
from playground.devices.sim.interpreter import Interpreter
from playground.devices.sim.memory import Memory
from playground.devices.sim.numbers import each
from playground.devices.sim.threads import Batch, Blocks, Lanes, Threads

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
        read = {array.storage for array in arrays_read(self.kernel)}
        written = {array.storage for array in arrays_written(self.kernel)}
        return any(array.space is ir.Space.GLOBAL for array in read & written)

    @cached_property
    def may_wait(self) -> bool:
        """Whether a block may spin on an atomic until an earlier block has run."""
        loops = (node for node in walk.every_node(self.kernel) if isinstance(node, ir.While))
        inside = (node for loop in loops for node in walk.nodes([loop]))
        return any(isinstance(n, ir.Atomic) and n.array.space is ir.Space.GLOBAL for n in inside)

    def batches(self) -> Iterator[Blocks]:
        """The blocks of each batch, in rising order."""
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
        batch = Batch(self.threads, self.kernel, blocks)
        Interpreter(Memory(batch, arrays, observers, budget)).run()


class Outcome(Observer):
    """Gives a launch its ordinary effects: it collects printed text, and stops at a fault."""

    def __init__(self, explain: Callable[[Fault], KernelError], *, stop_outside: bool) -> None:
        self._explain, self._stop_outside = explain, stop_outside
        self._kept: list[tuple[int, Message, list[Number]]] = []
        self._last_shown = np.iinfo(np.int64).max  # later threads' prints cannot be shown
        self._most, self.print_count = MAX_PRINTS, 0

    @property
    def prints(self) -> list[tuple[Message, list[Number]]]:
        """As many as the kernel shows, in the order of the threads."""
        self._trim()
        return [(message, values) for _, message, values in self._kept]

    def _trim(self) -> None:
        self._kept.sort(key=lambda entry: entry[0])
        del self._kept[self._most :]
        if len(self._kept) == self._most:
            self._last_shown = self._kept[-1][0]

    def begin(self, batch: Batch) -> None:
        self._batch, self._most = batch, batch.kernel.most_prints

    def printed(self, node: ir.Print, lanes: Lanes, values: Sequence[Any]) -> None:
        self.print_count += len(lanes)
        threads = self._batch.thread[lanes[: self._most]]
        count = int(np.searchsorted(threads, self._last_shown))
        columns = [each(value, lanes)[:count].tolist() for value in values]
        rows = zip(threads[:count].tolist(), *columns, strict=True)
        self._kept += [(thread, node.message, numbers) for thread, *numbers in rows]
        if len(self._kept) >= 2 * self._most:
            self._trim()

    def outside(self, node: ir.Access, lanes: Lanes, indices: Sequence[NDArray[Any]]) -> None:
        if self._stop_outside:
            self._stop(node, lanes, tuple(int(index[0]) for index in indices))

    def fault(self, node: ir.Fault, lanes: Lanes, values: Sequence[Any]) -> None:
        if node.undefined or (node.sliced and not self._stop_outside):
            return
        first = [each(value, lanes)[0].item() for value in values]
        self._stop(node, lanes, tuple(node.assertion.encode(first)) if node.assertion else ())

    def _stop(self, site: ir.Access | ir.Fault, lanes: Lanes, index: tuple[int, ...]) -> None:
        thread = self._batch.threads.global_idx(int(self._batch.thread[lanes[0]]))
        raise self._explain(Fault(site, thread, index))
