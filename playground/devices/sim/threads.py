"""Numbers the threads of a launch, and lays a batch of whole blocks out as lanes.

Threads are numbered block after block, with x fastest in the grid and in each block. A launch by
element counts as blocks of 256 consecutive elements, so there a thread's number is its element's.
"""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.ir import SUBGROUP_SIZE, Launch, Triple, nodes as ir

# Positions in a batch, in rising order.
Lanes = NDArray[np.intp]
# Numbers of blocks, in rising order.
Blocks = NDArray[np.intp]

ELEMENT_BLOCK = 256


def _unravel(number: Any, sizes: Triple) -> tuple[Any, Any, Any]:
    return number % sizes[0], number // sizes[0] % sizes[1], number // (sizes[0] * sizes[1])


class Threads:
    def __init__(self, launch: Launch) -> None:
        self.launch, self.count = launch, launch.threads
        self.by_element = launch.block is None
        self.block: Triple = launch.block or (ELEMENT_BLOCK, 1, 1)
        self.grid: Triple = launch.grid or (-(-self.count // ELEMENT_BLOCK), 1, 1)
        self.per_block, self.blocks = math.prod(self.block), math.prod(self.grid)

    def count_in(self, blocks: Blocks) -> int:
        """The threads in these blocks. The last block of a launch by element may be short."""
        spare = self.blocks * self.per_block - self.count if self.blocks - 1 in blocks[-1:] else 0
        return len(blocks) * self.per_block - spare

    def global_idx(self, thread: int) -> Triple:
        block, within = divmod(thread, self.per_block)
        block_idx, thread_idx = _unravel(block, self.grid), _unravel(within, self.block)
        parts = zip(block_idx, self.block, thread_idx, strict=True)
        x, y, z = (place * size + offset for place, size, offset in parts)
        return x, y, z


class Batch:
    """Each block is padded to whole subgroups, so that lane // 32 names a subgroup."""

    def __init__(self, threads: Threads, kernel: ir.Kernel, blocks: Blocks) -> None:
        self.threads, self.kernel, self.blocks = threads, kernel, blocks
        self.stride = -(-threads.per_block // SUBGROUP_SIZE) * SUBGROUP_SIZE
        self.size = len(blocks) * self.stride
        # For each lane: its block's place in the batch, its place in that block, and its thread.
        self.slot, self.within = np.divmod(np.arange(self.size), self.stride)
        self.thread = blocks.astype(np.int64)[self.slot] * threads.per_block + self.within
        self._coordinates: dict[tuple[ir.Quantity, int], NDArray[Any]] = {}

    @cached_property
    def launched(self) -> Lanes:
        """The lanes that run: not the padding, nor threads outside the shape of `index()`."""
        threads, rank = self.threads, self.kernel.index_rank
        exists = (self.within < threads.per_block) & (self.thread < threads.count)
        if rank is not None and not threads.by_element:
            for axis, length in enumerate((*threads.launch.over[::-1], 1, 1, 1)[:3]):
                exists &= self.coordinate(ir.Quantity.GLOBAL_IDX, axis) < length
        return np.flatnonzero(exists)

    def slot_of(self, block: int) -> int:
        return int(self.blocks.searchsorted(block))

    def take(self, values: Any, lanes: Lanes) -> Any:
        """`values` is one number for all, or an array with one for each lane of the batch."""
        return values if values.ndim == 0 or len(lanes) == self.size else values[lanes]

    def coordinate(self, quantity: ir.Quantity, axis: int) -> NDArray[Any]:
        if (quantity, axis) not in self._coordinates:
            values = self._compute(quantity, axis)
            self._coordinates[quantity, axis] = values.astype(self.kernel.index_type.dtype)
        return self._coordinates[quantity, axis]

    def _compute(self, quantity: ir.Quantity, axis: int) -> Any:
        threads, over = self.threads, self.threads.launch.over
        match quantity:
            case ir.Quantity.LANE:
                return self.within % SUBGROUP_SIZE
            case ir.Quantity.THREAD_IDX:
                return _unravel(np.arange(self.stride), threads.block)[axis][self.within]
            case ir.Quantity.BLOCK_IDX:
                return _unravel(self.blocks, threads.grid)[axis][self.slot]
            case ir.Quantity.GLOBAL_IDX:
                first = self.coordinate(ir.Quantity.BLOCK_IDX, axis) * threads.block[axis]
                return first + self.coordinate(ir.Quantity.THREAD_IDX, axis)
        if threads.by_element:
            return self.thread // math.prod(over[axis + 1 :]) % over[axis]
        return self.coordinate(ir.Quantity.GLOBAL_IDX, len(over) - 1 - axis)
