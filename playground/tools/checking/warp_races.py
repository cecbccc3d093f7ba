"""Finds the races between warps that `cuda.syncwarp` hides.

It runs as a barrier of the whole block, but in CUDA it orders only the lanes of one warp. So the
launch is also watched as if each warp were one thread and there were no `syncwarp`.
"""

from __future__ import annotations

from collections.abc import Sequence

from playground.compiler.ir import nodes as ir
from playground.compiler.ir import walk
from playground.compiler.ir.ops import SUBGROUP_SIZE
from playground.devices.sim.budget import Budget
from playground.devices.sim.events import Access
from playground.devices.sim.threads import Batch, Lanes, Threads
from playground.tools.checking.findings import Finding, Findings, Kind, element
from playground.tools.checking.races import Races
from playground.tools.checking.shadows import Shadow


class WarpRaces(Races):
    def __init__(self, kernel: ir.Kernel, threads: Threads, budget: Budget) -> None:
        super().__init__(kernel, Findings(threads, {}), budget)
        barriers = (node for node in walk.every_node(kernel) if isinstance(node, ir.Barrier))
        several = threads.per_block > SUBGROUP_SIZE
        self.is_needed = several and any(barrier.for_subgroup for barrier in barriers)

    def begin(self, batch: Batch) -> None:
        super().begin(batch)
        lane = batch.thread % self._per_block % SUBGROUP_SIZE
        self._witnesses = (batch.thread - lane + self._per_block).astype(self._witness_type)

    def barrier(self, node: ir.Barrier, lanes: Lanes) -> None:
        if not node.for_subgroup:
            super().barrier(node, lanes)

    def beyond(self, known: Sequence[Finding]) -> list[Finding]:
        """Its races, but for those of which the other checkers have told."""
        told = {(f.array, f.lines) for f in known if f.kind in ("race", "redundant_write")}
        found = self._findings.all()
        return [f for f in found if f.kind == "race" and (f.array, f.lines) not in told]

    def _example(
        self, kind: Kind, access: Access, shadow: Shadow, position: int, other: int
    ) -> tuple[str, str, Sequence[int], tuple[int, ...]]:
        thread = int(access.threads[position])
        index = self._findings.index(access.array, access.offsets[position])
        hint = (
            f"{self._findings.who(thread)} uses it on line {access.node.span.line}, and a thread "
            f"of warp {other % self._per_block // SUBGROUP_SIZE} on line {shadow.span.line}.\n"
            "cuda.syncwarp() orders only the lanes of one warp. Use cuda.syncthreads() here."
        )
        return f"warps race for {element(access.array, index)}", hint, [thread], index
