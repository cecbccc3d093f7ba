"""Observers that count what a launch does: by thread, in all, and by source line."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import Source, Span
from playground.compiler.ir import Type, nodes as ir
from playground.compiler.ir.ops import OPS, Rule
from playground.devices.sim.budget import Budget
from playground.devices.sim.events import Access, Mode, Observer
from playground.devices.sim.threads import Batch, Blocks, Lanes, Threads

NAMES = ("global_reads", "global_writes", "shared_reads", "shared_writes")

# These only compare numbers, change their signs, or round them as a cast does.
_NO_ARITHMETIC = (
    *("negative", "abs", "copysign", "sign", "minimum", "maximum"),
    *("floor", "ceil", "trunc", "rint"),
)
_WARP_BITS = 5
_WARP = 1 << _WARP_BITS
_SECTOR_BYTES = 32
_BANKS, _WORD_BYTES = 32, 4
_WIDEST_ACCESS = 16  # bytes, by one thread
_WARP_SHIFT = 44  # a key has the warp above this bit, and a sector or a word below


def count_names(access: Access) -> list[str]:
    """The counts that the access adds to. An atomic both reads and writes."""
    ways = {Mode.READ: ["reads"], Mode.WRITE: ["writes"]}.get(access.mode, ["reads", "writes"])
    space = access.array.space
    return [] if space is ir.Space.LOCAL else [f"{space.value}_{way}" for way in ways]


class AccessCounters(Observer):
    """Counts each thread's accesses."""

    def __init__(self, threads: Threads, budget: Budget) -> None:
        self._threads, self._budget = threads, budget
        self._blocks: list[Blocks] = []
        self._rows: list[NDArray[np.int32]] = []  # for each batch: by name, block and thread
        self._count = 0

    def begin(self, batch: Batch) -> None:
        self._finish_batch()
        self._count += len(batch.blocks) * self._threads.per_block
        # Twice, since the batches' counts are joined at the end.
        self._budget.hold("counts", 2 * 4 * len(NAMES) * self._count, batch.kernel.span)
        counts = np.zeros((len(NAMES), len(batch.blocks), batch.stride), np.int32)
        self._blocks.append(batch.blocks)
        self._rows.append(counts[..., : self._threads.per_block])
        self._counts = dict(zip(NAMES, counts.reshape(len(NAMES), -1), strict=True))

    def _finish_batch(self) -> None:
        """Frees the counts of the lanes that only pad its blocks."""
        if self._rows:
            self._rows[-1] = np.ascontiguousarray(self._rows[-1])

    def access(self, access: Access) -> None:
        lanes: Any = slice(None) if len(access.lanes) == access.batch.size else access.lanes
        for name in count_names(access):
            self._counts[name][lanes] += 1

    def per_thread(self) -> dict[str, NDArray[np.int32]]:
        """For the threads that have run, in the order of their numbers."""
        ran = np.sort(np.concatenate([np.zeros(0, np.intp), *self._blocks]))
        joined = np.empty((len(NAMES), len(ran), self._threads.per_block), np.int32)
        for blocks, rows in zip(self._blocks, self._rows, strict=True):
            joined[:, ran.searchsorted(blocks)] = rows
        count = self._threads.count_in(ran)
        return {name: rows.reshape(-1)[:count] for name, rows in zip(NAMES, joined, strict=True)}


class WorkCounters(Observer):
    """Adds up the floating-point operations, and the bytes that are asked of global memory."""

    def __init__(self) -> None:
        self.operations: Counter[tuple[str, Type]] = Counter()  # an fma counts as two
        # By array and direction, as the threads ask for them, whatever a cache would save.
        self.requested: Counter[tuple[str, Mode]] = Counter()

    def access(self, access: Access) -> None:
        if (array := access.array).space is ir.Space.GLOBAL:
            for mode in (Mode.READ, Mode.WRITE) if access.mode is Mode.ATOMIC else (access.mode,):
                self.requested[array.name, mode] += len(access.lanes) * array.type.size

    def operation(self, op: str, type: Type, count: int) -> None:
        arithmetic = OPS[op].rule in (Rule.ARITHMETIC, Rule.FLOAT) and op not in _NO_ARITHMETIC
        if type.is_float and arithmetic:
            self.operations[op, type] += count * (2 if op == "fma" else 1)


@dataclass
class LineCosts:
    """Totals over the launch, for one source line."""

    accesses: Counter[str] = field(default_factory=Counter)  # by the names of `Trace.counts`
    atomics: int = 0
    global_requests: int = 0
    sectors: int = 0
    fewest_sectors: int = 0  # that could hold the bytes asked for
    worst_sectors: int = 0  # in one request
    shared_requests: int = 0
    passes: int = 0
    fewest_passes: int = 0  # with no bank conflict
    worst_conflict: int = 0  # n, for an n-way conflict; 1 for none
    branches: int = 0  # a warp at an `if`, or at the top of a loop
    divergent_branches: int = 0


def _distinct(keys: NDArray[Any]) -> NDArray[Any]:
    ordered = keys if (keys[1:] >= keys[:-1]).all() else np.sort(keys)
    distinct: NDArray[Any] = ordered[np.append(True, ordered[1:] != ordered[:-1])]
    return distinct


def _warps(keys: NDArray[np.int64]) -> NDArray[np.intp]:
    """`np.bincount` takes only `intp`, which in a browser has 32 bits."""
    return (keys >> _WARP_SHIFT).astype(np.intp, copy=False)


def _by_warp(lanes: Lanes, warps: int) -> NDArray[np.intp]:
    return np.bincount(lanes // _WARP, minlength=warps)


class HardwareCounters(Observer):
    """A model of NVIDIA hardware: what each line would cost its memory system and its warps.

    A *request* is one access by the active threads of one warp, which is 32 threads. Global memory
    serves it in aligned *sectors* of 32 bytes. Shared memory has 32 *banks* of 4-byte words, and in
    one *pass* each bank gives one word, to any number of threads. Each array starts on a boundary
    of both, and a vector's items make one request for each 16 bytes. Caches are left out.
    """

    def __init__(self) -> None:
        self.lines: dict[tuple[Source, int], LineCosts] = defaultdict(LineCosts)
        self._parts: list[NDArray[Any]] = []

    def _line(self, span: Span) -> LineCosts:
        return self.lines[span.source, span.line]

    def access(self, access: Access) -> None:
        array, costs = access.array, self._line(access.node.span)
        if array.space is ir.Space.LOCAL:
            return
        costs.accesses.update(dict.fromkeys(count_names(access), len(access.lanes)))
        costs.atomics += len(access.lanes) * (access.mode is Mode.ATOMIC)
        size, part = array.type.size, getattr(access.node, "part", None)
        warps = access.lanes.astype(np.int64) >> _WARP_BITS
        keys = (warps << _WARP_SHIFT) + access.offsets.astype(np.int64, copy=False) * size
        if part:
            together = min(part.width, _WIDEST_ACCESS // size)
            self._parts = [*(self._parts if part.position % together else []), keys]
            if (part.position + 1) % together:
                return
            keys = np.concatenate(self._parts)
        if array.space is ir.Space.GLOBAL:
            self._sectors(costs, _distinct(keys), size)
        else:
            wide = np.concatenate([keys, keys + _WORD_BYTES]) if size > _WORD_BYTES else keys
            words = wide & -_WORD_BYTES
            # Atomics on one word take turns.
            self._banks(costs, np.sort(words) if access.mode is Mode.ATOMIC else _distinct(words))

    def _sectors(self, costs: LineCosts, keys: NDArray[Any], size: int) -> None:
        elements = np.bincount(_warps(keys))
        costs.global_requests += int(np.count_nonzero(elements))
        sectors = _distinct(keys // _SECTOR_BYTES)
        by_request = np.bincount(_warps(sectors * _SECTOR_BYTES))
        costs.sectors += len(sectors)
        costs.worst_sectors = max(costs.worst_sectors, int(by_request.max()))
        costs.fewest_sectors += int((-(-elements * size // _SECTOR_BYTES)).sum())

    def _banks(self, costs: LineCosts, keys: NDArray[Any]) -> None:
        warps = _warps(keys)
        places = warps * _BANKS + (keys // _WORD_BYTES & _BANKS - 1).astype(np.intp, copy=False)
        words = np.bincount(places, minlength=(warps[-1] + 1) * _BANKS).reshape(-1, _BANKS)
        passes, fewest = words.max(axis=1), -(-np.bincount(warps) // _BANKS)
        costs.shared_requests += int(np.count_nonzero(passes))
        costs.passes += int(passes.sum())
        costs.fewest_passes += int(fewest.sum())
        worst = (-(-passes // np.maximum(fewest, 1))).max()
        costs.worst_conflict = max(costs.worst_conflict, int(worst))

    def branch(self, node: ir.Node, lanes: Lanes, taken: Lanes) -> None:
        if isinstance(node, ir.If) and any(isinstance(inner, ir.Fault) for inner in node.then):
            return  # an assert or a generated check, which is no branch of the user's
        costs, warps = self._line(node.span), int(lanes[-1]) // _WARP + 1
        arrived = _by_warp(lanes, warps)
        costs.branches += int(np.count_nonzero(arrived))
        if 0 < len(taken) < len(lanes):
            entered = _by_warp(taken, warps)
            costs.divergent_branches += int(np.count_nonzero((entered > 0) & (entered < arrived)))
