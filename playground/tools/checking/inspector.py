"""Replays a check to show what a thread touched, who touched an element, or a block's steps.

A step is what one set of threads does on one line, in one trip of a loop. It holds only what
changed; `block_state` adds the steps up. In a recording, threads are numbered within the block.
"""

from __future__ import annotations

import contextlib
import enum
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from playground.compiler.analysis.access import arrays_in
from playground.compiler.diagnostics import Source, Span
from playground.compiler.ir import nodes as ir
from playground.devices.sim.events import MODES, Access, Mode, Observer
from playground.devices.sim.numbers import each
from playground.devices.sim.threads import Batch, Lanes
from playground.tools.checking.runner import CheckResult

_REMEMBERED = 8  # threads, and as many elements

_MOST_MEMBERS = 4_096  # in one group
_MOST_IN_ALL = 32_768
MOST_STEPS = 5_000
_MOST_BYTES = 32 << 20
_EVENT_BYTES = 500  # for the Python objects around an event's numbers


def drawn_arrays(result: CheckResult) -> list[ir.Array]:
    """The shared arrays, then the global ones. Two may have one name, so they go by their place."""
    kernel = result.simulation.kernel
    arrays = [*arrays_in(kernel, ir.Space.SHARED), *kernel.arrays]
    return list(dict.fromkeys(array.storage for array in arrays))


class Inspector:
    """Answers questions about a finished check, and caches the latest, since each costs a run.

    For a block that the check never began, each answer is None.
    """

    def __init__(self, result: CheckResult) -> None:
        self.result, self.arrays = result, drawn_arrays(result)
        self.threads = result.simulation.threads
        self._touched_by = lru_cache(_REMEMBERED)(partial(touched_by, result))
        self._touching = lru_cache(_REMEMBERED)(partial(touching, result))
        self._recorded: tuple[int, Recording] | None = None

    @property
    def held_bytes(self) -> int:
        """Not counting those of the check's result."""
        return self._recorded[1].held_bytes if self._recorded else 0

    def thread(self, thread: int) -> tuple[AccessGroup, ...] | None:
        return self._touched_by(thread) if self._begun(thread // self.threads.per_block) else None

    def element(self, array: ir.Array, offset: int, block: int) -> tuple[AccessGroup, ...] | None:
        """The block matters only to a shared array."""
        if array.space is ir.Space.GLOBAL:
            return self._touching(array, offset, None)
        return self._touching(array, offset, block) if self._begun(block) else None

    def recording(self, block: int) -> Recording | None:
        if not self._begun(block):
            return None
        if self._recorded is None or self._recorded[0] != block:
            self._recorded = block, record(self.result, block)
        return self._recorded[1]

    def _begun(self, block: int) -> bool:
        return block in self.result.checked or block in self.result.unfinished


@dataclass(frozen=True)
class AccessGroup:
    """The accesses of one kind that one line made to one array."""

    array: ir.Array
    source: Source
    line: int
    mode: Mode
    outside: bool  # the indices were out of bounds, so there are no members
    count: int
    members: tuple[int, ...]  # a thread's elements or an element's threads, rising and each once
    cut: bool  # there are more members than these


class _Collector(Observer):
    def __init__(self) -> None:
        self._counts: Counter[tuple[ir.Array, Source, int, Mode, bool]] = Counter()
        self._members: dict[object, set[int]] = defaultdict(set)

    def add(self, node: ir.Access, members: NDArray[Any] | None) -> None:
        """The members differ from each other. None is one access out of bounds."""
        span = node.span
        key = node.array.storage, span.source, span.line, MODES[type(node)], members is None
        self._counts[key] += 1 if members is None else len(members)
        if members is not None and len(self._members[key]) <= _MOST_MEMBERS:
            self._members[key].update(members[: _MOST_MEMBERS + 1].tolist())

    def groups(self) -> tuple[AccessGroup, ...]:
        """In the order in which they first happened."""
        most = min(_MOST_MEMBERS, _MOST_IN_ALL // max(1, len(self._counts)))
        members = {key: sorted(self._members[key]) for key in self._counts}
        return tuple(
            AccessGroup(*key, count, tuple(members[key][:most]), len(members[key]) > most)
            for key, count in self._counts.items()
        )


class _OneThread(_Collector):
    def __init__(self, block: int, within: int) -> None:
        super().__init__()
        self._block, self._within = block, within

    def begin(self, batch: Batch) -> None:
        self._lane = batch.slot_of(self._block) * batch.stride + self._within

    def access(self, access: Access) -> None:
        first, end = access.lanes.searchsorted([self._lane, self._lane + 1])
        if first < end and access.array.space is not ir.Space.LOCAL:
            self.add(access.node, access.offsets[first:end])

    def outside(self, node: ir.Access, lanes: Lanes, indices: Sequence[NDArray[Any]]) -> None:
        if self._lane in lanes:
            self.add(node, None)


class _OneElement(_Collector):
    def __init__(self, array: ir.Array, offset: int, block: int | None) -> None:
        super().__init__()
        self._array, self._offset, self._block = array, offset, block

    def access(self, access: Access) -> None:
        if access.array is not self._array:
            return
        hits = access.offsets == self._offset
        if self._block is not None:
            hits &= access.slots == access.batch.slot_of(self._block)
        if hits.any():
            self.add(access.node, access.batch.thread[access.lanes[np.flatnonzero(hits)]])


def touched_by(result: CheckResult, thread: int) -> tuple[AccessGroup, ...]:
    """The members are row-major positions in global and shared arrays."""
    block, within = divmod(thread, result.simulation.threads.per_block)
    collector = _OneThread(block, within)
    result.replay([collector], block)
    return collector.groups()


def touching(
    result: CheckResult, array: ir.Array, offset: int, block: int | None
) -> tuple[AccessGroup, ...]:
    """The members are threads of that block, which a shared array needs, or of all that ran."""
    collector = _OneElement(array, offset, block)
    result.replay([collector], block)
    return collector.groups()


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


def block_state(recording: Recording, first: int, last: int, thread: int) -> BlockState:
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
