"""The checkers for mistakes that one thread or one block makes by itself."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.ir import nodes as ir
from playground.compiler.ir import walk
from playground.devices.protocol import Fault
from playground.devices.sim.budget import Budget
from playground.devices.sim.events import Access, Mode, Observer
from playground.devices.sim.memory import cell_count
from playground.devices.sim.numbers import each
from playground.devices.sim.threads import Batch, Lanes
from playground.runtime.faults import explain
from playground.tools.checking.findings import Findings, element

Example = tuple[str, str, Sequence[int], tuple[int, ...] | None]


class Checker(Observer):
    def __init__(self, findings: Findings) -> None:
        self.findings = findings

    def begin(self, batch: Batch) -> None:
        self.batch = batch

    def examples(self, lanes: Lanes) -> list[int]:
        threads: list[int] = self.batch.thread[lanes[[0, -1]]].tolist()
        return threads


class Bounds(Checker):
    def outside(self, node: ir.Access, lanes: Lanes, indices: Sequence[NDArray[Any]]) -> None:
        def example() -> Example:
            threads, index = self.findings.threads, tuple(int(axis[0]) for axis in indices)
            place = threads.global_idx(self.examples(lanes)[0])
            error = explain(threads.launch, Fault(node, place, index))
            return error.message, error.hint, self.examples(lanes), index

        self.findings.add("out_of_bounds", node.array.storage, [node.span], len(lanes), example)

    def fault(self, node: ir.Fault, lanes: Lanes, values: Sequence[Any]) -> None:
        if not (node.sliced and (message := node.assertion)):
            return

        def example() -> Example:
            threads, first = self.findings.threads, [each(v, lanes)[0].item() for v in values]
            place = threads.global_idx(self.examples(lanes)[0])
            error = explain(threads.launch, Fault(node, place, tuple(message.encode(first))))
            return error.message, error.hint, self.examples(lanes), None

        self.findings.add("out_of_bounds", node.sliced.storage, [node.span], len(lanes), example)


class FreshMemory(Checker):
    def __init__(self, kernel: ir.Kernel, findings: Findings, budget: Budget) -> None:
        super().__init__(findings)
        self._read = {n.variable for n in walk.every_node(kernel) if isinstance(n, ir.Read)}
        self._budget = budget

    def begin(self, batch: Batch) -> None:
        super().begin(batch)
        self._written: dict[ir.Array, NDArray[np.bool_]] = {}

    def allocate(self, array: ir.Array, lanes: Lanes) -> None:
        if array in self._written:
            self._written[array].reshape(self.batch.size, -1)[lanes] = False

    def access(self, access: Access) -> None:
        array, span = access.array, access.node.span
        if array.space is ir.Space.GLOBAL:
            return
        if array not in self._written:
            self._budget.hold(("fresh", array), cell_count(array, self.batch), span)
            self._written[array] = np.zeros(cell_count(array, self.batch), bool)
        written = self._written[array]
        if not self._only_writes(access) and not written[access.cells].all():
            fresh = np.flatnonzero(~written[access.cells])
            self.findings.add(
                "uninitialized_read",
                array,
                [span],
                len(fresh),
                lambda: self._example(access, fresh),
            )
        if access.mode is not Mode.READ:
            written[access.cells] = True

    def _only_writes(self, access: Access) -> bool:
        if isinstance(access.node, ir.Atomic):
            return access.node.op == "exch" and access.node.variable not in self._read
        return access.mode is Mode.WRITE

    def _example(self, access: Access, fresh: Lanes) -> Example:
        array, threads = access.array, self.examples(access.lanes[fresh])
        index = self.findings.index(array, access.offsets[fresh[0]])
        remedy = "Write it first, even if with 0"
        if array.space is ir.Space.SHARED:
            remedy += ", and put a barrier() between the write and the read"
        else:
            remedy += ". A local array starts afresh each time that its line is reached"
        hint = (
            f"{self.findings.who(threads[0])} gets 0 here, but in CUDA it would get whatever the "
            f"memory last held.\n{remedy}."
        )
        return f"{element(array, index)} is read before anything writes it", hint, threads, index

    def unassigned(self, node: ir.Read, lanes: Lanes) -> None:
        def example() -> Example:
            hint = (
                f"{self.findings.who(self.examples(lanes)[0])} has passed no assignment to it, and "
                "gets 0. Python would raise an error.\n"
                "Give it a first value before the branch or loop. Each thread has its own."
            )
            name = re.split(r"\W", node.span.text)[0] or node.variable.name
            return f"{name} is read before it is assigned", hint, self.examples(lanes), None

        self.findings.add("uninitialized_read", node.span.text, [node.span], len(lanes), example)


class Barriers(Checker):
    def begin(self, batch: Batch) -> None:
        super().begin(batch)
        self._sizes = self._by_block(batch.launched)

    def _by_block(self, lanes: Lanes) -> NDArray[np.intp]:
        return np.bincount(self.batch.slot[lanes], minlength=len(self.batch.blocks))

    def barrier(self, node: ir.Barrier, lanes: Lanes) -> None:
        batch = self.batch
        if node.for_subgroup or len(lanes) == len(batch.launched):
            return
        present = self._by_block(lanes)
        split = np.flatnonzero((present > 0) & (present < self._sizes))

        def example() -> Example:
            everyone = batch.launched[batch.slot[batch.launched] == split[0]]
            comes = np.isin(everyone, lanes)
            threads = batch.thread[[everyone[comes][0], everyone[~comes][0]]].tolist()
            here, absent = map(self.findings.who, threads)
            hint = (
                f"{here} waits here, but t{absent[1:]} is elsewhere or has returned.\n"
                "That works here, but is undefined in CUDA and refused in WGSL. Let every thread "
                "reach the barrier, and guard only the reads and writes."
            )
            message = f"only {comes.sum()} of a block's {len(everyone)} threads reach this barrier"
            return message, hint, threads, None

        if len(split):
            self.findings.add("divergent_barrier", None, [node.span], len(split), example)
