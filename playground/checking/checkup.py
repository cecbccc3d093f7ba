"""Runs a launch in the simulator with every checker and counter watching."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.backend.sim.budget import Budget
from playground.backend.sim.events import Observer
from playground.backend.sim.outcome import Outcome
from playground.backend.sim.simulation import Simulation
from playground.checking.counters import Counters
from playground.checking.findings import Finding, Findings
from playground.checking.hardware import Hardware, LineCosts
from playground.checking.misuse import Barriers, Bounds, FreshMemory
from playground.checking.negative_indices import NegativeIndices
from playground.checking.races import Races
from playground.checking.tally import Tally
from playground.diagnostics import KernelError, Source
from playground.ir import nodes as ir
from playground.ir.messages import printout
from playground.runtime import backends
from playground.runtime.call import Call
from playground.runtime.faults import explain

Arrays = Mapping[str, NDArray[Any]]

QUICK_STEPS = 200_000  # about a second


@dataclass(frozen=True, eq=False)
class Checkup:
    """All that one check saw. Its figures cover the blocks that ran, which may not be all."""

    simulation: Simulation
    originals: Arrays  # what the launch started from, which must not change
    written: frozenset[str]
    sources: tuple[Source, ...]
    named: frozenset[ir.Variable]  # the variables that have the user's names
    findings: tuple[Finding, ...]
    blocks_checked: int  # to their end; they are the first
    stopped: KernelError | None  # a failed assert, or a spent budget
    gave_up: bool  # a quick check found the launch too long
    steps: int
    step_limit: int
    counts: Mapping[str, NDArray[np.int32]]
    lines: Mapping[tuple[Source, int], LineCosts]
    tally: Tally
    printed: str

    @property
    def flops(self) -> int:
        return self.tally.operations.total()

    @property
    def global_bytes(self) -> int:
        return self.tally.requested.total()

    @property
    def complete(self) -> bool:
        return self.blocks_checked == self.simulation.threads.blocks

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    def replay(self, observers: Sequence[Observer], block: int | None = None) -> None:
        """Runs again what was checked, or only the batch that holds one block, for these observers.

        Every run is the same, so no trace need be kept. It ends quietly where the check ended.
        """
        simulation, arrays = self.simulation, _copies(self.originals, self.written)
        budget = Budget(self.step_limit, backends.simulator().memory)
        stop = Outcome(partial(explain, simulation.threads.launch), stop_outside=False)
        # Earlier blocks matter only if this one can read what they wrote.
        first = block if block is not None and not simulation.reads_own_output else 0
        end = self.blocks_checked + bool(self.stopped) if block is None else block + 1
        try:
            for blocks in simulation.batches(range(first, end)):
                watched = block is None or block in blocks
                simulation.run(blocks, arrays, [*(observers if watched else ()), stop], budget)
        except KernelError:
            return


def _copies(originals: Arrays, written: frozenset[str]) -> dict[str, NDArray[Any]]:
    return {name: a.copy() if name in written else a for name, a in originals.items()}


def run_check(
    call: Call,
    originals: Arrays,
    *,
    quick: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> tuple[Checkup, Arrays]:
    """Gives the outputs too. `originals` are the call's arrays in C order, and stay as they are.

    A quick check gives up as soon as it is clear that about a second is not enough. `progress` gets
    the number of blocks that are done, and of all.
    """
    sim = backends.simulator()
    simulation: Simulation = call.job(sim).packed
    kernel, threads = simulation.kernel, simulation.threads
    budget = Budget(min(sim.steps, QUICK_STEPS) if quick else sim.steps, sim.memory)
    findings, counters, hardware = Findings(threads, call.aliases), Counters(budget), Hardware()
    outcome = Outcome(partial(explain, threads.launch), stop_outside=False)
    checkers = Races(kernel, findings, budget), FreshMemory(kernel, findings, budget)
    misuse, tally = (Bounds(findings), Barriers(findings)), Tally()
    negatives = NegativeIndices(kernel)
    observers = [*checkers, *misuse, negatives, counters, tally, hardware, outcome]
    arrays, done, stopped = _copies(originals, call.written), 0, None
    try:
        for blocks in simulation.batches():
            simulation.run(blocks, arrays, observers, budget)
            done = blocks.stop
            if progress:
                progress(done, threads.blocks)
            if quick and budget.steps_spent * threads.blocks > budget.steps * done:
                break
    except KernelError as error:
        stopped = error.with_traceback(None)
    negatives.report(findings)
    shown = [message.render(values) for message, values in outcome.prints]
    checkup = Checkup(
        simulation,
        originals,
        call.written,
        call.sources,
        call.named_variables,
        findings.all(),
        done,
        stopped,
        quick and (budget.steps_spent > budget.steps or not stopped) and done < threads.blocks,
        int(budget.steps_spent),
        budget.steps,
        counters.per_thread(),
        dict(hardware.lines),
        tally,
        printout(shown, outcome.print_count),
    )
    return checkup, {name: arrays[name] for name in call.written}
