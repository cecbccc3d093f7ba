"""Records one block's run as steps, by replaying the check, and gives its state after any step.

A step is what one set of threads does on one line, in one trip of a loop. It holds only what
changed; `block_state` adds the steps up. Threads are numbered within the block.
"""

from __future__ import annotations

import contextlib
import enum
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import Span
from playground.compiler.ir import nodes as ir
from playground.devices.sim.events import Access, Mode, Observer
from playground.devices.sim.numbers import each
from playground.devices.sim.threads import Batch, Lanes
from playground.tools.checking.runner import CheckResult

MOST_STEPS = 5_000
_MOST_BYTES = 32 << 20
_EVENT_BYTES = 500  # for the Python objects around an event's numbers


class RecordedAccess(NamedTuple):
    array: ir.Array
    mode: Mode
    threads: NDArray[Any]
    offsets: NDArray[Any]
    stored: NDArray[Any] | None  # if it changes shared memory


class Change(NamedTuple):
    variable: ir.Variable
    threads: NDArray[Any]
    values: NDArray[Any] | None  # None leaves it unassigned


@dataclass
class Step:
    span: Span
    threads: NDArray[Any]
    moves: list[RecordedAccess] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    barrier: bool = False
    returns: bool = False


@dataclass(frozen=True)
class Recording:
    size: int  # threads in a block
    launched: NDArray[Any]
    steps: tuple[Step, ...]
    cut: bool  # the block goes on after these
    held_bytes: int

    @property
    def stops(self) -> list[int]:
        """The steps that are barriers, and the last."""
        last = len(self.steps) - 1
        return [at for at, step in enumerate(self.steps) if step.barrier or at == last]


class _Full(Exception):
    """Ends the run, as the rest would not be kept."""


class _Recorder(Observer):
    def __init__(self, block: int, named: frozenset[ir.Variable]) -> None:
        self._block, self._named = block, named
        self.launched: NDArray[Any] = np.zeros(0, np.int32)
        self.steps: list[Step] = []
        self.held_bytes = 0
        self._seen: set[int] = set()  # the statements of the last step
        self._counter: ir.Variable | None = None  # of the loop whose top is running
        self._next_trip: Change | None = None

    def begin(self, batch: Batch) -> None:
        self._first = batch.slot_of(self._block) * batch.stride
        self._end = self._first + batch.stride
        self.launched = self._ours(batch.launched)[1]

    def _ours(self, lanes: Lanes) -> tuple[slice, NDArray[Any]]:
        """The part of the lanes that is in the block, and its threads."""
        part = slice(*lanes.searchsorted([self._first, self._end]))
        return part, (lanes[part] - self._first).astype(np.int32)

    def _hold(self, *arrays: NDArray[Any] | None) -> None:
        self.held_bytes += _EVENT_BYTES + sum(a.nbytes for a in arrays if a is not None)

    def statement(self, node: ir.Statement, lanes: Lanes) -> None:
        self._counter = node.counter if isinstance(node, ir.For) else None
        if not len(threads := self._ours(lanes)[1]):
            return
        if isinstance(node, ir.Declare):  # no line of the user's stands for it
            if self.steps and node.variable in self._named:
                self._change(Change(node.variable, threads, None))
            return
        if not self._continues(node, threads):
            if len(self.steps) == MOST_STEPS or self.held_bytes > _MOST_BYTES:
                raise _Full
            self._hold(threads)
            self.steps.append(Step(node.span, threads))
            self._seen.clear()
        self._seen.add(id(node))
        self.steps[-1].barrier = isinstance(node, ir.Barrier)
        self.steps[-1].returns = isinstance(node, ir.Return)

    def _continues(self, node: ir.Statement, threads: NDArray[Any]) -> bool:
        if not self.steps or id(node) in self._seen:
            return False
        last = self.steps[-1]
        same_line = (last.span.line, last.span.source) == (node.span.line, node.span.source)
        return same_line and not last.barrier and np.array_equal(last.threads, threads)

    def access(self, access: Access) -> None:
        part, threads = self._ours(access.lanes)
        if len(threads) and access.array.space is not ir.Space.LOCAL:
            stores = access.array.space is ir.Space.SHARED and access.mode is not Mode.READ
            offsets = access.offsets[part].copy()
            stored = access.values[part].copy() if stores else None
            self._hold(threads, offsets, stored)
            self.steps[-1].moves.append(
                RecordedAccess(access.array, access.mode, threads, offsets, stored)
            )

    def assign(self, variable: ir.Variable, lanes: Lanes, values: Any) -> None:
        part, threads = self._ours(lanes)
        if len(threads) and variable in self._named:
            change = Change(variable, threads, each(values, lanes)[part].copy())
            if variable is self._counter:
                self._next_trip = change
            else:
                self._change(change)

    def branch(self, node: ir.Node, lanes: Lanes, taken: Lanes) -> None:
        """As in Python, a thread that leaves a loop never sees the counter's next value."""
        change, self._next_trip = self._next_trip, None
        if change is not None and change.values is not None:
            enters = np.isin(change.threads, self._ours(taken)[1])
            self._change(Change(change.variable, change.threads[enters], change.values[enters]))

    def _change(self, change: Change) -> None:
        self._hold(change.threads, change.values)
        self.steps[-1].changes.append(change)


def record(result: CheckResult, block: int) -> Recording:
    recorder, cut = _Recorder(block, result.named), True
    with contextlib.suppress(_Full):
        result.replay([recorder], block)
        cut = block in result.unfinished
    size = result.simulation.threads.per_block
    return Recording(size, recorder.launched, tuple(recorder.steps), cut, recorder.held_bytes)


class Activity(enum.IntEnum):
    ABSENT = 0  # outside the shape that the launch covers
    RETURNED = 1
    MASKED = 2
    PARTLY = 3  # active in some of the steps and masked in others
    ACTIVE = 4


class SharedContents(NamedTuple):
    """A shared array, as a row."""

    values: NDArray[Any]
    written: NDArray[np.bool_]


class VariableState(NamedTuple):
    """A variable's value, and the step that gave it."""

    value: Any
    span: Span
    fresh: bool  # that step is among the state's `steps`


@dataclass(frozen=True)
class BlockState:
    """What a run of steps did, and how things stand after it."""

    steps: Sequence[Step]
    activity: NDArray[Any]  # an `Activity` for each thread of the block
    shared: Mapping[ir.Array, SharedContents]  # less the arrays that nothing has written yet
    variables: Mapping[str, VariableState]  # of one thread

    @property
    def moves(self) -> list[RecordedAccess]:
        return [move for step in self.steps for move in step.moves]


def moment(recording: Recording, first: int, last: int, thread: int) -> BlockState:
    """After the steps from `first` to `last`, inclusive. The variables are those of `thread`."""
    so_far = recording.steps[: last + 1]
    activity = _activity(recording, so_far[:first], so_far[first:])
    return BlockState(so_far[first:], activity, _shared(so_far), _variables(so_far, first, thread))


def _activity(recording: Recording, before: Sequence[Step], steps: Sequence[Step]) -> NDArray[Any]:
    activity = np.full(recording.size, Activity.ABSENT, np.uint8)
    activity[recording.launched] = Activity.MASKED
    for step in before:
        if step.returns:
            activity[step.threads] = Activity.RETURNED
    turns = np.bincount(np.concatenate([step.threads for step in steps]), minlength=recording.size)
    activity[turns > 0] = Activity.PARTLY
    activity[turns == len(steps)] = Activity.ACTIVE
    return activity


def _shared(steps: Sequence[Step]) -> dict[ir.Array, SharedContents]:
    shared: dict[ir.Array, SharedContents] = {}
    for array, _, _, offsets, stored in (move for step in steps for move in step.moves):
        if stored is not None:
            if array not in shared:
                size = math.prod(array.shape)
                shared[array] = SharedContents(
                    np.zeros(size, array.type.dtype), np.zeros(size, bool)
                )
            shared[array].values[offsets] = stored
            shared[array].written[offsets] = True
    return shared


def _variables(steps: Sequence[Step], first: int, thread: int) -> dict[str, VariableState]:
    """One name can stand for several variables of the IR, and the last to be assigned counts."""
    held: dict[str, VariableState] = {}
    owners: dict[str, ir.Variable] = {}
    for at, step in enumerate(steps):
        for variable, threads, values in step.changes:
            place = threads.searchsorted(thread)
            if place == len(threads) or threads[place] != thread:
                continue
            if values is not None:
                held[variable.name] = VariableState(values[place], step.span, at >= first)
                owners[variable.name] = variable
            elif owners.get(variable.name) is variable:
                held.pop(variable.name, None)
    return held
