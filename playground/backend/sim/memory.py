"""The arrays of a launch, and the loads, stores and atomics on them. Every index is checked."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.backend.sim import atomics
from playground.backend.sim.budget import Budget
from playground.backend.sim.events import MODES, Access, Observer
from playground.backend.sim.numbers import bits_of, each
from playground.backend.sim.threads import Batch, Lanes
from playground.ir import nodes as ir
from playground.ir.types import Type

Values = NDArray[Any]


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
        self._batch, self._globals, self._observers = batch, arrays, observers
        self._budget, self._launch = budget, batch.threads.launch
        self._cells: dict[ir.Array, Values] = {}

    def cells(self, array: ir.Array, node: ir.Node) -> Values:
        """A row of all its elements; or, for a strided array, the array itself."""
        if array not in self._cells:
            if array.space is ir.Space.GLOBAL:
                data = self._globals[array.name]
                self._cells[array] = data.reshape(-1) if data.flags.c_contiguous else data
            else:
                count = cell_count(array, self._batch)
                self._budget.hold(array, count * array.type.size, node.span)
                self._budget.spend(1, count, node.span)  # checkers clear their records of it too
                self._cells[array] = np.zeros(count, array.type.dtype)
        return self._cells[array]

    def allocate(self, node: ir.Allocate, lanes: Lanes) -> None:
        self.cells(node.array, node).reshape(self._batch.size, -1)[lanes] = 0
        for observer in self._observers:
            observer.allocate(node.array, lanes)

    def access(self, node: ir.Access, lanes: Lanes, indices: list[Any], operands: list[Any]) -> Any:
        """What each lane reads, or found before its atomic update."""
        shape = self._launch.shape(node.array)
        pairs = list(zip(indices, shape, strict=True))
        # As an unsigned number, a negative index is huge.
        if all(bits_of(index).max() < length for index, length in pairs):
            return self._move(node, lanes, pairs, [each(operand, lanes) for operand in operands])
        inside = np.ones(len(lanes), bool)
        for index, length in pairs:
            inside &= bits_of(index) < length
        for observer in self._observers:
            observer.outside(node, lanes[~inside], [each(i, lanes)[~inside] for i in indices])
        found = np.zeros(len(lanes), node.array.type.dtype)
        if inside.any():
            pairs = [(each(index, lanes)[inside], length) for index, length in pairs]
            operands = [each(operand, lanes)[inside] for operand in operands]
            found[inside] = self._move(node, lanes[inside], pairs, operands)
        return found

    def _move(
        self, node: ir.Access, lanes: Lanes, axes: list[tuple[Any, int]], operands: list[Values]
    ) -> Any:
        array, batch, memory = node.array, self._batch, self.cells(node.array, node)
        offsets: Any = axes[0][0].astype(np.intp) if axes else np.intp(0)
        for index, length in axes[1:]:
            offsets = offsets * length + index
        cells = offsets = each(offsets, lanes)
        if array.space is not ir.Space.GLOBAL:
            copy = batch.take(batch.slot, lanes) if array.space is ir.Space.SHARED else lanes
            cells = copy * math.prod(array.shape) + offsets
        if isinstance(node, ir.Store):
            memory[cells] = found = values = operands[0]
        elif isinstance(node, ir.Atomic):
            found, values = atomics.update(node.op, memory, cells, operands)
        else:
            found = memory[cells if memory.ndim == 1 else np.unravel_index(cells, memory.shape)]
            found = values = bits_of(found) != 0 if array.type is Type.BOOL else found
        event = Access(node, MODES[type(node)], batch, lanes, offsets, cells, values)
        for observer in self._observers:
            observer.access(event)
        return found
