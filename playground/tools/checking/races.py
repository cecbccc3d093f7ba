"""Finds accesses to one element that nothing orders, of which one writes and not both are atomic.

It looks at who touched what, so it finds a race even where this run happened to go well. Two
accesses are *ordered* if one thread makes both, or one block with a barrier between. A block's
*epoch* is the number of its barriers so far.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import Span
from playground.compiler.ir import SUBGROUP_SIZE, nodes as ir, walk
from playground.devices.sim.budget import Budget
from playground.devices.sim.events import MODES, Access, Mode, Observer
from playground.devices.sim.memory import cell_count
from playground.devices.sim.numbers import bits_of
from playground.devices.sim.threads import Batch, Lanes, Threads
from playground.runtime.phrases import phrases_for
from playground.tools.checking.findings import Example, Finding, FindingKind, Findings

Numbers = NDArray[Any]

_MOST_WAITING = 1 << 19  # lanes

_COMPARISON_COST = 8  # steps
_VERBS = {Mode.READ: "reads", Mode.WRITE: "writes", Mode.ATOMIC: "atomically updates"}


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
    """The accesses of one kind that one place in the source has made to one array.

    For each element it is enough to keep two threads, the *witnesses*. Once two blocks have touched
    it, any later access is unordered with one of them. Until then only the threads of the latest
    epoch matter, and any thread differs from one of two. So the memory does not grow with accesses.
    """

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


def _may_race(a: Mode, b: Mode) -> bool:
    return a is not b or a is Mode.WRITE


class Races(Observer):
    def __init__(self, kernel: ir.Kernel, findings: Findings, budget: Budget) -> None:
        self._findings, self._budget = findings, budget
        self._per_block = findings.threads.per_block
        self._witness_type = np.int32 if findings.threads.count < 2**30 else np.int64
        modes: dict[ir.Array, set[Mode]] = defaultdict(set)
        for node in walk.accesses(kernel):
            modes[node.array.storage].add(MODES[type(node)])
        self._shadows: dict[ir.Array, dict[object, ShadowMemory]] = {
            array: {}
            for array, used in modes.items()
            if array.space is not ir.Space.LOCAL and (len(used) > 1 or Mode.WRITE in used)
        }
        self._shared = [s for a, s in self._shadows.items() if a.space is ir.Space.SHARED]
        self.raced: set[ir.Array] = set()

    def begin(self, batch: Batch) -> None:
        self._batch, self._epochs = batch, np.zeros(len(batch.blocks), np.int32)
        self._witnesses = (batch.thread + self._per_block).astype(self._witness_type)
        self._blocks = (batch.blocks + 1).astype(self._witness_type)[batch.slot]
        self._lane_epochs = np.zeros(batch.size, np.int32)
        for shadows in self._shared:
            shadows.clear()

    def barrier(self, node: ir.Barrier, lanes: Lanes) -> None:
        passes = np.zeros(len(self._epochs), bool)
        passes[self._batch.take(self._batch.slot, lanes)] = True
        self._epochs += passes
        self._lane_epochs = self._epochs[self._batch.slot]
        if passes.all():
            for shadows in self._shared:
                for shadow in shadows.values():
                    shadow.expire()

    def access(self, access: Access) -> None:
        if (shadows := self._shadows.get(access.array)) is None:
            return
        span, take = access.node.span, partial(self._batch.take, lanes=access.lanes)
        witnesses, blocks, epochs = map(take, (self._witnesses, self._blocks, self._lane_epochs))
        new = LaneAccesses(access.cells, witnesses, blocks, epochs, bits_of(access.values))
        if (key := (span, access.mode)) not in shadows:
            size = cell_count(access.array, self._batch)
            self._budget.hold(
                (access.array, key), size * ShadowMemory.bytes_per_cell(key[1], new), span
            )
            shadows[key] = ShadowMemory(access.mode, span, size, self._per_block, new)
        is_shared = access.array.space is ir.Space.SHARED
        shadows[key].note(new, may_wait=is_shared and access.mode is Mode.READ)
        # An access's own steps cover four comparisons. Any more are charged to the budget.
        self._budget.spend(_COMPARISON_COST * max(0, len(shadows) - 4), len(access.lanes), span)
        counted: dict[object, Lanes] = {}
        for shadow in shadows.values():
            if _may_race(access.mode, shadow.mode):
                both_write = access.mode is shadow.mode
                if found := shadow.conflicts(new, compare_values=both_write):
                    self._report(access, shadow, found, counted)

    def _report(
        self, access: Access, shadow: ShadowMemory, found: Conflicts, counted: dict[object, Lanes]
    ) -> None:
        """A lane counts once for a line, though it may race with its reads and its writes."""
        kinds: tuple[tuple[FindingKind, Lanes], ...] = (
            ("race", np.flatnonzero(~found.same_value)),
            ("redundant_write", np.flatnonzero(found.same_value)),
        )
        for kind, chosen in kinds:
            if len(chosen):
                other = int(found.witnesses[chosen[0]]) - self._per_block
                position = found.lanes[chosen[0]]
                example = partial(self._example, kind, access, shadow, position, other)
                spans = shadow.span, access.node.span
                lanes, key = found.lanes[chosen], (kind, shadow.span.source, shadow.span.line)
                before = counted.get(key, lanes[:0])
                counted[key] = np.union1d(before, lanes) if len(before) else lanes
                count = len(counted[key]) - len(before)
                self._findings.add(kind, access.array, spans, count, example)
                if kind == "race":
                    self.raced.add(access.array)

    def _example(
        self, kind: FindingKind, access: Access, shadow: ShadowMemory, position: int, other: int
    ) -> Example:
        findings, array, thread = self._findings, access.array, int(access.threads[position])
        index = findings.index(array, access.offsets[position])
        sides = [
            (shadow.span.line, other, shadow.mode),
            (access.node.span.line, thread, access.mode),
        ]
        sides.sort(key=lambda side: side[:2])
        (line, one, mode), (other_line, another, other_mode) = sides
        name = findings.element(array, index, access.node.span)
        second, both = findings.thread_name(another), [one, another]
        story = (
            f"{findings.thread_name(one)} {_VERBS[mode]} {name} on line {line}, "
            f"and t{second[1:]} {_VERBS[other_mode]} it on line {other_line}"
        )
        if kind == "redundant_write":
            hint = (
                "If they always agree, let one thread make the write, under an if. If other data "
                "could make them differ, it is a race."
            )
            return f"several threads store one value in {name}", f"{story}.\n{hint}", both, index
        hint = f"{story}, in no fixed order.\n"
        if others := findings.other_names(array):
            hint += f"One array is passed as both {array.name} and {' and '.join(others)}.\n"
        one_block = thread // self._per_block == other // self._per_block
        writers = access.threads[access.cells == access.cells[position]]
        contested = access.mode is Mode.WRITE and len(writers) > 1
        hint += _advice(access, shadow, one_block and not findings.threads.by_element, contested)
        return f"threads race for {name}", hint, both, index


def _advice(access: Access, earlier: ShadowMemory, one_block: bool, contested: bool) -> str:
    """`contested` says that several threads write the element here, which no barrier can order."""
    modes, span = {access.mode, earlier.mode}, access.node.span
    phrases = phrases_for(span)
    barrier = phrases.barrier
    if Mode.ATOMIC in modes:
        wait = f"Put a {barrier} between them" if one_block else "Do one in another launch"
        return f"An atomic is safe only beside other atomics. {wait}, or make both atomic."
    own = f"Give each thread an element of its own, or use {phrases.atomics} and the like."
    if modes == {Mode.WRITE}:
        between = f" If one is meant to follow the other, put a {barrier} between them."
        can_wait = one_block and span != earlier.span
        return f"Either value may be the one that stays. {own}{between * can_wait}"
    same_text = (span.text, span.line) == (earlier.span.text, earlier.span.line)
    if contested or (access.mode is Mode.WRITE and same_text):
        return f"An update is a read and then a write, so one can undo another. {own}"
    if not one_block:
        return (
            "Only the threads of one block can wait for each other, at a barrier. Here, read one "
            "array and write another,\nor use two launches. To combine many values in one element, "
            "use an atomic."
        )
    if span.line == earlier.span.line and span.source == earlier.span.source:
        return (
            f"Read into a variable, call {barrier}, and then write. In a loop, each trip needs a "
            f"{barrier} at its end too."
        )
    if span.line < earlier.span.line and span.source == earlier.span.source:
        return (
            f"One thread can be at line {span.line} again while another is still at line "
            f"{earlier.span.line}. Put a {barrier} after that line, before the next trip."
        )
    lines = f"lines {earlier.span.line} and {span.line}"
    return f"Put a {barrier} between {lines}, where every thread reaches it."


class WarpRaces(Races):
    """Finds the races between warps that `cuda.syncwarp` hides.

    It runs as a barrier of the whole block, but in CUDA it orders only the lanes of one warp. So
    the launch is also watched as if each warp were one thread and there were no `syncwarp`.
    """

    def __init__(
        self, kernel: ir.Kernel, threads: Threads, budget: Budget, benign: frozenset[str]
    ) -> None:
        super().__init__(kernel, Findings(threads, {}, benign), budget)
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
        """Its races, less those that the other checkers have reported."""
        reported = {(f.array, f.lines) for f in known if f.kind in ("race", "redundant_write")}
        found = self._findings.all()
        return [f for f in found if f.kind == "race" and (f.array, f.lines) not in reported]

    def _example(
        self, kind: FindingKind, access: Access, shadow: ShadowMemory, position: int, other: int
    ) -> Example:
        thread, warp = int(access.threads[position]), other % self._per_block // SUBGROUP_SIZE
        index = self._findings.index(access.array, access.offsets[position])
        phrases = phrases_for(access.node.span)
        hint = (
            f"{self._findings.thread_name(thread)} uses it on line {access.node.span.line}, and a "
            f"thread of warp {warp} on line {shadow.span.line}.\n"
            f"{phrases.syncwarp} orders only the lanes of one warp. Use {phrases.syncthreads} here."
        )
        element = self._findings.element(access.array, index, access.node.span)
        return f"warps race for {element}", hint, [thread], index
