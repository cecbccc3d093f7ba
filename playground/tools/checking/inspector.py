"""What one thread touched, and which threads touched one element, found by replaying a check."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.analysis.access import arrays_in
from playground.compiler.diagnostics import Source
from playground.compiler.ir import nodes as ir
from playground.devices.sim.events import MODES, Access, Mode, Observer
from playground.devices.sim.threads import Batch, Lanes
from playground.tools.checking.recording import Recording, record
from playground.tools.checking.runner import CheckResult

_REMEMBERED = 8  # threads, and as many elements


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


_MOST_MEMBERS = 4_096  # in one group
_MOST_IN_ALL = 32_768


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
