"""The observer that gives a launch its ordinary effects: printed text, and a stop at a fault."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import KernelError
from playground.compiler.ir import nodes as ir
from playground.compiler.ir.messages import MAX_PRINTS, Message
from playground.compiler.ir.types import Number
from playground.devices.protocol import Fault
from playground.devices.sim.events import Observer
from playground.devices.sim.numbers import each
from playground.devices.sim.threads import Batch, Lanes


class Outcome(Observer):
    def __init__(self, explain: Callable[[Fault], KernelError], *, stop_outside: bool) -> None:
        self._explain, self._stop_outside = explain, stop_outside
        self._kept: list[tuple[int, Message, list[Number]]] = []
        self._last_shown = np.iinfo(np.int64).max  # later threads have no chance of a place
        self.print_count = 0

    @property
    def prints(self) -> list[tuple[Message, list[Number]]]:
        """The first, in the order of the threads."""
        self._trim()
        return [(message, values) for _, message, values in self._kept]

    def _trim(self) -> None:
        self._kept.sort(key=lambda entry: entry[0])
        del self._kept[MAX_PRINTS:]
        if len(self._kept) == MAX_PRINTS:
            self._last_shown = self._kept[-1][0]

    def begin(self, batch: Batch) -> None:
        self._batch = batch

    def printed(self, node: ir.Print, lanes: Lanes, values: Sequence[Any]) -> None:
        self.print_count += len(lanes)
        threads = self._batch.thread[lanes[:MAX_PRINTS]]
        count = int(np.searchsorted(threads, self._last_shown))
        columns = [each(value, lanes)[:count].tolist() for value in values]
        rows = zip(threads[:count].tolist(), *columns, strict=True)
        self._kept += [(thread, node.message, numbers) for thread, *numbers in rows]
        if len(self._kept) >= 2 * MAX_PRINTS:
            self._trim()

    def outside(self, node: ir.Access, lanes: Lanes, indices: Sequence[NDArray[Any]]) -> None:
        if self._stop_outside:
            self._stop(node, lanes, tuple(int(index[0]) for index in indices))

    def fault(self, node: ir.Fault, lanes: Lanes, values: Sequence[Any]) -> None:
        if node.sliced and not self._stop_outside:
            return
        first = [each(value, lanes)[0].item() for value in values]
        self._stop(node, lanes, tuple(node.assertion.encode(first)) if node.assertion else ())

    def _stop(self, site: ir.Access | ir.Fault, lanes: Lanes, index: tuple[int, ...]) -> None:
        thread = self._batch.threads.global_idx(int(self._batch.thread[lanes[0]]))
        raise self._explain(Fault(site, thread, index))
