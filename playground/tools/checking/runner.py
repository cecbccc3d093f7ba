"""Runs a launch in the simulator with every checker and counter watching."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import KernelError, Source
from playground.compiler.ir import nodes as ir, walk
from playground.compiler.ir.messages import printout
from playground.devices import host_memory, registry
from playground.devices.sim.budget import Budget
from playground.devices.sim.events import Observer
from playground.devices.sim.simulation import Outcome, Simulation
from playground.devices.sim.threads import Blocks
from playground.runtime.call import Call
from playground.runtime.faults import explain
from playground.runtime.launchable import Arrays
from playground.tools import leaves
from playground.tools.checking.block_order import EdgesFirst
from playground.tools.checking.checkers import (
    Barriers,
    Bounds,
    NegativeIndices,
    Overflows,
    UndefinedBehaviour,
    UninitializedReads,
)
from playground.tools.checking.counters import (
    AccessCounters,
    HardwareCounters,
    LineCosts,
    WorkCounters,
)
from playground.tools.checking.findings import Finding, Findings, as_redundant_write, by_importance
from playground.tools.checking.races import Races, WarpRaces
from playground.tools.checking.silent_stores import SilentStores

QUICK_STEPS = 200_000  # about a second
_SAMPLE_SHARE = 0.1  # of those steps, spent on a launch that they cannot cover
_LEAST_BYTES = 32 << 20  # so that a small check, as an exercise's is, never depends on the machine
_NO_BLOCKS: Blocks = np.zeros(0, np.intp)


@dataclass(frozen=True, eq=False)
class CheckedLaunch:
    """All that a check starts from."""

    simulation: Simulation
    originals: Arrays  # what the launch started from, which must not change
    written: frozenset[str]
    aliases: Mapping[str, str]
    sources: tuple[Source, ...]
    named: frozenset[ir.Variable]  # the variables that have the user's names
    benign: frozenset[str]  # the arrays whose races are only warnings

    def copies(self) -> dict[str, NDArray[Any]]:
        return {name: a.copy() if name in self.written else a for name, a in self.originals.items()}

    def outcome(self) -> Outcome:
        return Outcome(partial(explain, self.simulation.threads.launch), stop_outside=False)


@dataclass(frozen=True, eq=False)
class CheckResult(CheckedLaunch):
    """All that one check saw. Its figures cover the blocks that ran, which may not be all."""

    findings: tuple[Finding, ...]
    in_order: bool  # it took the blocks by their numbers, and not the edges first
    batches: tuple[Blocks, ...]  # those that ran to their end, in their order
    unfinished: Blocks  # the batch in which it was stopped
    stopped: KernelError | None  # a failed assert, or a spent budget
    gave_up: bool  # it left blocks out for lack of time, so a longer check could go on
    steps: int
    steps_left: int  # when the last batch began
    counts: Mapping[str, NDArray[np.int32]]
    lines: Mapping[tuple[Source, int], LineCosts]
    work: WorkCounters
    printed: str

    @property
    def flops(self) -> int:
        return self.work.operations.total()

    @property
    def global_bytes(self) -> int:
        return self.work.requested.total()

    @cached_property
    def checked(self) -> Blocks:
        """The blocks that ran to their end."""
        return np.sort(np.concatenate([_NO_BLOCKS, *self.batches]))

    @property
    def threads_checked(self) -> int:
        return self.simulation.threads.count_in(self.checked)

    @property
    def complete(self) -> bool:
        return len(self.checked) == self.simulation.threads.blocks

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    def replay(self, observers: Sequence[Observer], block: int | None = None) -> None:
        """Runs again what was checked, or only the batch that holds one block, for these observers.

        Every run is the same, so no trace need be kept. It ends quietly where the check ended.
        """
        simulation, arrays, stop = self.simulation, self.copies(), self.outcome()
        with contextlib.suppress(KernelError):
            for blocks in filter(len, (*self.batches, self.unfinished)):
                watched = block is None or block in blocks
                # Earlier blocks matter only if this one can read what they wrote.
                if watched or simulation.reads_own_output:
                    steps = self.steps_left if blocks is self.unfinished else sys.maxsize
                    budget = Budget(steps, registry.simulator().memory)
                    simulation.run(blocks, arrays, [*(observers if watched else ()), stop], budget)
                if watched and block is not None:
                    return


class CheckRun:
    """A check that runs while it is iterated, and yields between batches how many blocks are done.

    Its `extent` says what limits it: "quick" about a second, "whole" the simulator's budget, and
    "patient" only that budget for each batch, so that an endless loop still ends.
    """

    result: CheckResult  # once the iteration has ended

    def __init__(
        self, launch: CheckedLaunch, extent: Literal["quick", "whole", "patient"], in_order: bool
    ) -> None:
        self._launch, self._extent, self._in_order = launch, extent, in_order
        self._cancelled = False
        self.arrays = launch.copies()

    def cancel(self) -> None:
        """It begins no further batch, and its result covers those that have run."""
        self._cancelled = True

    def __iter__(self) -> Iterator[int]:
        launch, sim, quick = self._launch, registry.simulator(), self._extent == "quick"
        simulation = launch.simulation
        kernel, threads = simulation.kernel, simulation.threads
        memory = min(sim.memory, max(_LEAST_BYTES, host_memory.spare_bytes()))
        budget = Budget(min(sim.steps, QUICK_STEPS) if quick else sim.steps, memory)
        findings = Findings(threads, launch.aliases, launch.benign)
        counters = AccessCounters(threads, budget)
        hardware, work, outcome = HardwareCounters(), WorkCounters(), launch.outcome()
        checkers = Races(kernel, findings, budget), UninitializedReads(kernel, findings, budget)
        misuse = Bounds(findings), Barriers(findings), Overflows(findings)
        undefined = UndefinedBehaviour(findings)
        negatives = NegativeIndices(kernel, findings)
        observers = [*checkers, *misuse, undefined, negatives, counters, work, hardware, outcome]
        warps = WarpRaces(kernel, threads, budget, launch.benign)
        observers += [warps] * warps.is_needed

        edges = None if self._in_order else EdgesFirst(simulation)
        batches: list[Blocks] = []
        costs: list[float] = []  # the steps of each batch
        done, steps_left, unfinished, stopped = 0, 0, _NO_BLOCKS, None
        for blocks in edges or simulation.batches():
            if self._extent == "patient":
                budget.steps_spent = 0
            before = budget.steps_spent
            steps_left = int(budget.steps - before)
            try:
                simulation.run(blocks, self.arrays, observers, budget)
            except KernelError as error:
                unfinished, stopped = blocks, error.with_traceback(None)
                break
            finally:
                costs.append(budget.steps_spent - before)
            batches.append(blocks)
            done += len(blocks)
            yield done
            pace = budget.steps_spent / done
            share = 1 if edges and len(batches) < edges.edge_batches else _SAMPLE_SHARE
            too_long = pace * threads.blocks > budget.steps
            spent = pace * (done + len(blocks)) > share * budget.steps
            if self._cancelled or (quick and too_long and spent):
                break

        negatives.report()
        found = findings.all()
        if races := [finding for finding in found if finding.kind == "race" and not finding.benign]:
            silent = SilentStores(simulation, launch.originals, launch.written, races)
            ran = [*batches, unfinished] if stopped else batches
            yield from (done for _ in silent.run(ran, int(max(costs))))
            found = by_importance(
                as_redundant_write(f, threads.launch) if silent.excuses(f) else f for f in found
            )
        found = by_importance([*found, *warps.beyond(found)])
        out_of_time = not stopped or (quick and budget.steps_spent > budget.steps)
        shown = [message.render(values) for message, values in outcome.prints]
        self.result = CheckResult(
            **{each.name: getattr(launch, each.name) for each in fields(CheckedLaunch)},
            findings=found,
            in_order=self._in_order,
            batches=tuple(batches),
            unfinished=unfinished,
            stopped=stopped,
            gave_up=out_of_time and done < threads.blocks,
            steps=int(sum(costs)),
            steps_left=steps_left,
            counts=counters.per_thread(),
            lines=dict(hardware.lines),
            work=work,
            printed=printout(shown, outcome.print_count),
        )


def array_names(call: Call) -> list[str]:
    """Those of the arrays that threads can share."""
    used = (access.array.storage for access in walk.accesses(call.kernel))
    shared = (array.name for array in used if array.space is ir.Space.SHARED)
    return [*dict.fromkeys([*call.arrays, *call.aliases, *shared])]


def run_check(
    call: Call,
    originals: Arrays,
    benign: Sequence[str] = (),
    *,
    quick: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> tuple[CheckResult, Arrays]:
    """Gives the outputs too. `originals` are the call's arrays in C order, and stay as they are.

    A quick check takes the edges of the launch first, and only a sample of the rest once it is
    clear that about a second is not enough. `progress` gets the number of blocks that are done,
    and of all.
    """
    simulation: Simulation = call.job(registry.simulator()).packed
    meant = leaves.within(benign, array_names(call)) if benign else ()
    excused = frozenset(call.aliases.get(name, name) for name in meant)
    launch = CheckedLaunch(
        simulation,
        originals,
        call.written,
        call.aliases,
        call.sources,
        call.named_variables,
        excused,
    )
    for in_order in (not quick, True):
        check = CheckRun(launch, "quick" if quick else "whole", in_order)
        for done in check:
            if progress:
                progress(done, simulation.threads.blocks)
        # A block that spins on an earlier one never ends if that runs later, so retry in order.
        if in_order or check.result.errors or not (check.result.stopped and simulation.may_wait):
            break
    return check.result, {name: check.arrays[name] for name in call.written}
