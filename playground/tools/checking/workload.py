"""The work of a whole launch, from a check that may have covered only some of its blocks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

import numpy as np

from playground.compiler.diagnostics import KernelError
from playground.compiler.ir import Type
from playground.devices import registry
from playground.devices.sim.budget import Budget
from playground.devices.sim.events import Mode
from playground.devices.sim.threads import Blocks
from playground.tools.checking.block_order import remaining_blocks, scattered
from playground.tools.checking.counters import WorkCounters
from playground.tools.checking.runner import CheckResult

SAMPLE_STEPS = 200_000  # about a second
_MOST_SAMPLES = 128
_UNEVEN = 1.5


@dataclass(frozen=True)
class Workload:
    operations: Mapping[str, float]  # on floats, by op
    requested: float  # bytes of global memory, as the threads ask for them
    compulsory: float  # the same, but no array more than once in each direction
    footprint: float  # the same, but no array more than once at all
    doubles: bool  # some of the operations are on float64
    threads_counted: int
    threads: int
    uneven: bool  # the sampled blocks differ in their work, so the estimate is rough

    @property
    def flops(self) -> float:
        return sum(self.operations.values())

    @property
    def estimated(self) -> bool:
        return self.threads_counted < self.threads


def workload(result: CheckResult) -> Workload | None:
    """Simulates a sample of the blocks that the check left out. None if not even one ends.

    A few runs of blocks would misjudge a triangle of work, or the edge of a fractal.
    """
    threads = result.simulation.threads
    # The counts of a check that was stopped include a part of a batch.
    counted = result.checked[:0] if result.stopped else result.checked
    checked = threads.count_in(counted)
    parts, sampled = [(result.work, 1.0)] if checked else [], 0
    samples = list(_samples(result, counted))
    if checked < threads.count:
        if not (sampled := sum(count for _, count in samples)):
            return None
        parts += [(work, (threads.count - checked) / sampled) for work, _ in samples]

    operations: dict[str, float] = defaultdict(float)
    requested: dict[tuple[str, Mode], float] = defaultdict(float)
    for work, scale in parts:
        for (op, _), count in work.operations.items():
            operations[op] += count * scale
        for way, count in work.requested.items():
            requested[way] += count * scale
    once = {way: min(size, result.originals[way[0]].nbytes) for way, size in requested.items()}
    names = {name for name, _ in once}
    efforts = [(t.operations.total() + t.requested.total()) / count for t, count in samples]
    return Workload(
        operations=dict(operations),
        requested=sum(requested.values()),
        compulsory=sum(once.values()),
        footprint=sum(max(once.get((name, mode), 0) for mode in Mode) for name in names),
        doubles=any(type is Type.F64 for work, _ in parts for _, type in work.operations),
        threads_counted=checked + sampled,
        threads=threads.count,
        uneven=bool(efforts) and max(efforts) > _UNEVEN * min(efforts),
    )


def _samples(result: CheckResult, counted: Blocks) -> Iterator[tuple[WorkCounters, int]]:
    """The counts of other blocks, and their numbers of threads, for as long as the steps last."""
    simulation, threads = result.simulation, result.simulation.threads
    if len(counted) == threads.blocks:
        return
    arrays, stop = result.copies(), result.outcome()
    budget = Budget(SAMPLE_STEPS, registry.simulator().memory)
    places = np.array([*islice(scattered(threads.blocks - len(counted)), _MOST_SAMPLES)])
    for block in remaining_blocks(counted, places).reshape(-1, 1):
        work = WorkCounters()
        try:
            simulation.run(block, arrays, [work, stop], budget)
        except KernelError:
            return
        yield work, threads.count_in(block)
