"""What the interpreter tells its observers. Checkers, counters and views use only these events.

An observer copies what it keeps, and changes nothing.
"""

from __future__ import annotations

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from playground.compiler.ir import Type, nodes as ir
from playground.devices.sim.threads import Batch, Lanes


class Mode(enum.Enum):
    READ = "read"
    WRITE = "write"
    ATOMIC = "atomic"


MODES = {ir.Load: Mode.READ, ir.Store: Mode.WRITE, ir.Atomic: Mode.ATOMIC}


@dataclass(frozen=True, eq=False)
class Access:
    """One load, store or atomic, by the lanes whose indices are inside the array."""

    node: ir.Access
    mode: Mode
    batch: Batch
    lanes: Lanes
    offsets: NDArray[Any]  # row-major positions in the array
    cells: NDArray[Any]  # positions among all the batch's copies of a shared or local array
    values: NDArray[Any]  # what was read, or what the element holds after the lane's write

    @property
    def array(self) -> ir.Array:
        return self.node.array.storage

    @cached_property
    def threads(self) -> NDArray[Any]:
        threads: NDArray[Any] = self.batch.take(self.batch.thread, self.lanes)
        return threads

    @cached_property
    def slots(self) -> NDArray[Any]:
        slots: NDArray[Any] = self.batch.take(self.batch.slot, self.lanes)
        return slots


class Observer:
    """Its methods ignore their events. Values are one number for all the lanes, or one for each."""

    def begin(self, batch: Batch) -> None:
        """A new batch of blocks starts, with fresh shared and local memory."""

    def statement(self, node: ir.Statement, lanes: Lanes) -> None:
        """These lanes are about to run it. A loop comes again before each trip."""

    def access(self, access: Access) -> None: ...

    def outside(self, node: ir.Access, lanes: Lanes, indices: Sequence[NDArray[Any]]) -> None:
        """These lanes' indices are out of bounds."""

    def from_end(self, node: ir.Apply, lanes: Lanes, index: Any, length: Any) -> None:
        """These lanes take an index that counts from the end if it is negative."""

    def allocate(self, array: ir.Array, lanes: Lanes) -> None: ...

    def assign(self, variable: ir.Variable, lanes: Lanes, values: Any) -> None: ...

    def unassigned(self, node: ir.Read, lanes: Lanes) -> None:
        """These lanes read a variable that they have not assigned."""

    def branch(self, node: ir.Node, lanes: Lanes, taken: Lanes) -> None:
        """Of the lanes at an `if` or at the top of a loop, these enter."""

    def barrier(self, node: ir.Barrier, lanes: Lanes) -> None: ...

    def operation(self, op: str, type: Type, count: int) -> None:
        """`count` lanes apply an op of the table to operands of this type."""

    def may_wrap(
        self, node: ir.Node, op: str, lanes: Lanes, operands: Sequence[Any], result: Any
    ) -> None:
        """These lanes applied an integer op, or "cast", whose wrapping is worth a warning."""

    def printed(self, node: ir.Print, lanes: Lanes, values: Sequence[Any]) -> None: ...

    def fault(self, node: ir.Fault, lanes: Lanes, values: Sequence[Any]) -> None: ...
