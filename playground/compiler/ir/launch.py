"""What is known about one launch before it runs."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from playground.compiler.diagnostics import Span
from playground.compiler.ir import nodes as ir
from playground.compiler.ir.ops import SUBGROUP_SIZE
from playground.compiler.ir.types import Number, Type

Triple = tuple[int, int, int]
LaunchValue = ir.Parameter | ir.Extent | ir.Builtin


def layout_values(array: ir.Array, type: Type, span: Span) -> list[ir.Parameter]:
    """Where a strided array's first element lies in its buffer, then its strides, in elements."""
    strides = (f"{array.name}.strides[{axis}]" for axis in range(array.storage.rank))
    names = f"{array.name}.first", *strides
    return [ir.Parameter(name, type, span=span) for name in names]


@dataclass(frozen=True)
class Launch:
    """A launch by element has only `over`. A launch by block has a grid and a block too."""

    shapes: Mapping[str, tuple[int, ...]]
    scalars: Mapping[str, Number]
    over: tuple[int, ...]
    grid: Triple | None
    block: Triple | None
    loop_budget: int
    # These replace what `scalars` give for some parameters.
    given: Mapping[LaunchValue, Number] = field(default_factory=dict)
    # Analyses must hold for every value in these inclusive ranges, of some integer scalars.
    ranges: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    # The arrays that `over` was inferred from although the kernel only reads them.
    sized_by: tuple[str, ...] = field(default=(), kw_only=True)

    @property
    def threads(self) -> int:
        if self.grid and self.block:
            return math.prod(self.grid) * math.prod(self.block)
        return math.prod(self.over)

    def shape(self, array: ir.Array) -> tuple[int, ...]:
        if array.shape or array.space is not ir.Space.GLOBAL:
            return array.shape
        shape = self.shapes[array.name]
        return shape if len(shape) == array.rank else (math.prod(shape),)

    def value(self, node: LaunchValue) -> Number:
        """The value of a node that is the same for every thread."""
        match node:
            case ir.Parameter(name, type):
                return self.given[node] if node in self.given else type.convert(self.scalars[name])
            case ir.Extent(array, axis):
                return self.shape(array)[axis]
            case ir.Builtin(ir.Quantity.OVER, axis):
                return self.over[axis]
            case ir.Builtin(ir.Quantity.GRID_DIM, axis) if self.grid:
                return self.grid[axis]
            case ir.Builtin(ir.Quantity.BLOCK_DIM, axis) if self.block:
                return self.block[axis]
            case ir.Builtin(ir.Quantity.LOOP_BUDGET):
                return self.loop_budget
        raise ValueError(f"{node} differs from thread to thread")

    def count(self, node: ir.Builtin) -> int | None:
        """How many values, from 0, a thread's coordinate takes; None for other built-ins."""
        if node.quantity is ir.Quantity.INDEX:
            return self.over[node.axis]
        if not (self.grid and self.block):
            return None
        blocks, threads = self.grid[node.axis % 3], self.block[node.axis % 3]
        return {
            ir.Quantity.LANE: min(SUBGROUP_SIZE, math.prod(self.block)),
            ir.Quantity.THREAD_IDX: threads,
            ir.Quantity.BLOCK_IDX: blocks,
            ir.Quantity.GLOBAL_IDX: blocks * threads,
        }.get(node.quantity)
