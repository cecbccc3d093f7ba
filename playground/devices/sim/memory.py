"""The arrays of a launch, and the loads, stores and atomics on them. Every index is checked.

A batch has a copy of a shared array for each block, and of a local array for each thread. A memory
cell is one element of one copy, and the cells of an array are numbered copy after copy.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import Span
from playground.compiler.ir import Type, nodes as ir
from playground.compiler.ir.ops import ATOMICS, OPS
from playground.devices.sim.budget import Budget
from playground.devices.sim.events import MODES, Access, Observer
from playground.devices.sim.numbers import bits_of, each
from playground.devices.sim.threads import Batch, Lanes

Values = NDArray[Any]
# An element with more atomic updates is done by itself. The others are done together, in rounds.
_MOST_ROUNDS = 32


def cell_count(array: ir.Array, batch: Batch) -> int:
    """How many elements the array has, in all the copies that the batch has of it."""
    copies = {ir.Space.SHARED: len(batch.blocks), ir.Space.LOCAL: batch.size}.get(array.space, 1)
    return copies * math.prod(batch.threads.launch.shape(array))


class Memory:
    """Global arrays that the kernel writes are C-ordered. The others may have any layout."""

    def __init__(
        self,
        batch: Batch,
        arrays: Mapping[str, Values],
        observers: Sequence[Observer],
        budget: Budget,
    ) -> None:
        self.batch, self._globals, self.observers = batch, arrays, observers
        self.budget, self.launch = budget, batch.threads.launch
        self._cells: dict[ir.Array, Values] = {}
        self._outside_slice: dict[int, tuple[Span, NDArray[np.bool_]]] = {}  # by check

    def cells(self, array: ir.Array, node: ir.Node) -> Values:
        """The array's memory cells along one axis; or, for a strided array, the array itself."""
        if array not in self._cells:
            if array.space is ir.Space.GLOBAL:
                data = self._globals[array.name]
                self._cells[array] = data.reshape(-1) if data.flags.c_contiguous else data
            else:
                count = cell_count(array, self.batch)
                self.budget.hold(array, count * array.type.size, node.span)
                self.budget.spend(1, count, node.span)  # checkers clear their records of it too
                self._cells[array] = np.zeros(count, array.type.dtype)
        return self._cells[array]

    def allocate(self, node: ir.Allocate, lanes: Lanes) -> None:
        self.cells(node.array, node).reshape(self.batch.size, -1)[lanes] = 0
        for observer in self.observers:
            observer.allocate(node.array, lanes)

    def note_outside_slice(self, check: ir.Fault, lanes: Lanes, outside: Lanes) -> None:
        """The access that follows a slice's check does nothing in the lanes that failed it."""
        if len(outside) and id(check) not in self._outside_slice:
            self._outside_slice[id(check)] = check.span, np.zeros(self.batch.size, bool)
        if id(check) in self._outside_slice:
            _, failed = self._outside_slice[id(check)]
            failed[lanes], failed[outside] = False, True

    def access(self, node: ir.Access, lanes: Lanes, indices: list[Any], operands: list[Any]) -> Any:
        """What each lane reads, or found before its atomic update."""
        shape = self.launch.shape(node.array)
        pairs = list(zip(indices, shape, strict=True))
        failed = [mask[lanes] for span, mask in self._outside_slice.values() if span == node.span]
        # As an unsigned number, a negative index is huge.
        if not failed and all(bits_of(index).max() < length for index, length in pairs):
            return self._move(node, lanes, pairs, [each(operand, lanes) for operand in operands])
        reported = np.any([np.zeros(len(lanes), bool), *failed], axis=0)
        inside = ~reported
        for index, length in pairs:
            inside &= bits_of(index) < length
        outside = ~(inside | reported)
        for observer in self.observers if outside.any() else ():
            observer.outside(node, lanes[outside], [each(i, lanes)[outside] for i in indices])
        found = np.zeros(len(lanes), node.array.type.dtype)
        if inside.any():
            pairs = [(each(index, lanes)[inside], length) for index, length in pairs]
            operands = [each(operand, lanes)[inside] for operand in operands]
            found[inside] = self._move(node, lanes[inside], pairs, operands)
        return found

    def _move(
        self, node: ir.Access, lanes: Lanes, axes: list[tuple[Any, int]], operands: list[Values]
    ) -> Any:
        array, batch, base = node.array, self.batch, node.array.base
        memory = self.cells(base, node).view(array.type.dtype) if base else self.cells(array, node)
        units = array.type.size // base.type.size if base else 1
        offsets: Any = axes[0][0].astype(np.intp) if axes else np.intp(0)
        for index, length in axes[1:]:
            offsets = offsets * length + index
        cells = offsets = each(offsets, lanes)
        if array.space is not ir.Space.GLOBAL:
            copy = batch.take(batch.slot, lanes) if array.space is ir.Space.SHARED else lanes
            cells = copy * (math.prod(array.storage.shape) // units) + offsets
        if isinstance(node, ir.Store):
            memory[cells] = found = values = operands[0]
        elif isinstance(node, ir.Atomic):
            found, values = _apply_atomics(node.op, memory, cells, operands)
        else:
            found = memory[cells if memory.ndim == 1 else np.unravel_index(cells, memory.shape)]
            found = values = bits_of(found) != 0 if array.type is Type.BOOL else found
        parts = [(offsets, cells, values)]
        if base:  # observers see the one memory, so that they see conflicts between its views
            columns = np.ascontiguousarray(values).view(base.type.dtype).reshape(-1, units).T
            parts = [(offsets * units + n, cells * units + n, c) for n, c in enumerate(columns)]
        for part in parts:
            event = Access(node, MODES[type(node)], batch, lanes, *part)
            for observer in self.observers:
                observer.access(event)
        return found


def _apply_atomics(op: str, memory: Values, cells: Values, operands: list[Values]) -> Any:
    """Updates the memory lane after lane, lowest first. Gives the lanes' old and new values."""
    order = np.argsort(cells, kind="stable")
    starts = np.flatnonzero(np.diff(cells[order], prepend=-1))
    sizes = np.diff(starts, append=len(cells))
    old, new = np.empty((2, len(cells)), memory.dtype)
    busy = sizes > _MOST_ROUNDS
    for start, size in zip(starts[busy], sizes[busy], strict=True):
        lanes = order[start : start + size]
        history = _history(op, memory[cells[lanes[:1]]], [operand[lanes] for operand in operands])
        old[lanes], new[lanes], memory[cells[lanes[0]]] = history[:-1], history[1:], history[-1]
    for turn in range(sizes[~busy].max(initial=0)):
        lanes = order[starts[~busy & (sizes > turn)] + turn]
        old[lanes] = memory[cells[lanes]]
        new[lanes] = _next(op, old[lanes], [operand[lanes] for operand in operands])
        memory[cells[lanes]] = new[lanes]
    return old, new


def _next(op: str, old: Values, operands: list[Values]) -> Any:
    if combine := ATOMICS[op]:
        return OPS[combine].numpy(old, operands[0])
    if op == "exch":
        return operands[0]
    return np.where(bits_of(old) == bits_of(operands[0]), operands[1], old)


def _history(op: str, first: Values, operands: list[Values]) -> Any:
    """One element's values, from `first` to that after the last update."""
    values = np.concatenate([first, operands[-1]])
    if combine := ATOMICS[op]:
        return OPS[combine].numpy.accumulate(values, dtype=values.dtype)  # type: ignore[attr-defined]
    if op == "cas":
        bits = bits_of(values).tolist()
        for turn, expected in enumerate(bits_of(operands[0]).tolist()):
            if bits[turn] != expected:
                bits[turn + 1] = bits[turn]
        bits_of(values)[:] = bits
    return values
