"""Adds up a launch's floating-point operations, and the bytes that it asks of global memory."""

from __future__ import annotations

from collections import Counter

from playground.compiler.ir import nodes as ir
from playground.compiler.ir.ops import OPS, Rule
from playground.compiler.ir.types import Type
from playground.devices.sim.events import Access, Mode, Observer

# These only compare numbers, change their signs, or round them as a cast does.
_NO_ARITHMETIC = (
    *("negative", "abs", "copysign", "sign", "minimum", "maximum"),
    *("floor", "ceil", "trunc", "rint"),
)


class Tally(Observer):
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
