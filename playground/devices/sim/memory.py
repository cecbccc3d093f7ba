"""The arrays of a launch, and the loads, stores and atomics on them. Every index is checked."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import Span
from playground.compiler.ir import nodes as ir
from playground.compiler.ir.types import Type
from playground.devices.sim import atomics
from playground.devices.sim.budget import Budget
from playground.devices.sim.events import MODES, Access, Observer
from playground.devices.sim.numbers import bits_of, each
from playground.devices.sim.threads import Batch, Lanes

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
        self._outside_slice: dict[int, tuple[Span, NDArray[np.bool_]]] = {}  # by check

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

    def note_outside_slice(self, check: ir.Fault, lanes: Lanes, outside: Lanes) -> None:
        """The access that follows a slice's check does nothing in the lanes that failed it."""
        if len(outside) and id(check) not in self._outside_slice:
            self._outside_slice[id(check)] = check.span, np.zeros(self._batch.size, bool)
        if id(check) in self._outside_slice:
            _, failed = self._outside_slice[id(check)]
            failed[lanes], failed[outside] = False, True

    def access(self, node: ir.Access, lanes: Lanes, indices: list[Any], operands: list[Any]) -> Any:
        """What each lane reads, or found before its atomic update."""
        shape = self._launch.shape(node.array)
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
        for observer in self._observers if outside.any() else ():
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
        array, batch, base = node.array, self._batch, node.array.base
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
            found, values = atomics.update(node.op, memory, cells, operands)
        else:
            found = memory[cells if memory.ndim == 1 else np.unravel_index(cells, memory.shape)]
            found = values = bits_of(found) != 0 if array.type is Type.BOOL else found
        parts = [(offsets, cells, values)]
        if base:  # observers see the one memory, so that they see conflicts between its views
            columns = np.ascontiguousarray(values).view(base.type.dtype).reshape(-1, units).T
            parts = [(offsets * units + n, cells * units + n, c) for n, c in enumerate(columns)]
        for part in parts:
            event = Access(node, MODES[type(node)], batch, lanes, *part)
            for observer in self._observers:
                observer.access(event)
        return found
