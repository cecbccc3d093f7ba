"""Lays out a worker's scratch memory, which it reuses for each block that it runs."""

from __future__ import annotations

from playground.compiler.ir import nodes as ir
from playground.devices.cpu.codegen.statements import Statements
from playground.devices.cpu.machine import CACHE_LINE


class Scratch:
    def __init__(self, lanes: Statements) -> None:
        self._lanes = lanes
        self._offsets: dict[ir.Array, int] = {}
        self.size = 0
        self.declarations: list[str] = []

    def declare(self, array: ir.Array) -> str:
        """Makes the array available throughout the function, and gives its name."""
        self.declarations.append(self._definition(array, str(self._place(array, 1))))
        return self._lanes.expressions.name(array)

    def local_array(self, array: ir.Array, group: str, groups: int) -> str:
        """The line that points the array's name at the copy of one group of lanes."""
        offset = f"{self._place(array, groups)} + {group} * {self._lanes.size(array)}"
        return self._definition(array, offset)

    def _place(self, array: ir.Array, copies: int) -> int:
        if array not in self._offsets:
            self._offsets[array] = self.size
            self.size += -(-self._lanes.size(array) * copies // CACHE_LINE) * CACHE_LINE
        return self._offsets[array]

    def _definition(self, array: ir.Array, offset: str) -> str:
        expressions = self._lanes.expressions
        type, maker = expressions.type_name(array.type), f"{array.space.value}_array"
        made = expressions.call(maker, "frame", offset, type, array.shape)
        return f"{expressions.name(array)} = {made}"
