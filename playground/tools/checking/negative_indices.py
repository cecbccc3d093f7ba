"""Finds the indices that count from the end by mistake, in kernels that follow Numba's rules.

`x[-1]`, `x[-k]` and a periodic `x[i - 1]` are meant. A bin or a label that came out negative is
not, and it lands at the far end of its array with no error. So an index is reported

- if it is worked out from data, and any thread writes there or every thread reads there;
- if an atomic's is negative in every thread, and is not written as a negative number.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from playground.compiler.ir import nodes as ir
from playground.compiler.ir import walk
from playground.devices.sim.events import Observer
from playground.devices.sim.numbers import each
from playground.devices.sim.threads import Batch, Lanes
from playground.tools.checking.findings import Findings


@dataclass
class _Watch:
    access: ir.Access
    once_is_enough: bool
    only_negative: bool = True
    count: int = 0
    example: tuple[int, int, int] = (0, 0, 0)  # the thread, the index and the length


class NegativeIndices(Observer):
    def __init__(self, kernel: ir.Kernel) -> None:
        self._values: dict[ir.Variable, list[ir.Expression]] = defaultdict(list)
        self._watches: dict[int, _Watch] = {}
        for node in walk.statements(kernel.body):
            if isinstance(node, ir.Assign):
                self._values[node.variable].append(node.value)
        # An update both reads and writes at one index, and counts as the write.
        for access in sorted(walk.accesses(kernel), key=lambda a: not isinstance(a, ir.Load)):
            for part in self._sources(access.indices, _is_addressing):
                if isinstance(part, ir.Apply) and part.op == "from_end":
                    self._watch(access, part)

    def _sources(
        self, roots: tuple[ir.Expression, ...], goes_through: Callable[[ir.Expression], bool]
    ) -> Iterator[ir.Expression]:
        """What these expressions are made of, through whatever their variables are assigned."""
        pending, seen = list(roots), set()
        while pending:
            yield (node := pending.pop())
            if isinstance(node, ir.Read) and node.variable not in seen:
                seen.add(node.variable)
                pending += self._values[node.variable]
            elif goes_through(node):
                pending += walk.operands(node)

    def _watch(self, access: ir.Access, node: ir.Apply) -> None:
        index = node.operands[0]
        if getattr(index, "op", "") == "negative":
            return
        is_literal = isinstance(index, ir.Const) and str(index.value) in access.span.text
        if any(map(_is_data, self._sources((index,), lambda _: True))):
            self._watches[id(node)] = _Watch(access, not isinstance(access, ir.Load))
        elif isinstance(access, ir.Atomic) and not is_literal:
            self._watches[id(node)] = _Watch(access, False)

    def begin(self, batch: Batch) -> None:
        self._batch = batch

    def from_end(self, node: ir.Apply, lanes: Lanes, index: Any, length: Any) -> None:
        if (watch := self._watches.get(id(node))) is None:
            return
        index, length = each(index, lanes), each(length, lanes)
        watch.only_negative &= bool((index < 0).all())
        wrapped = np.flatnonzero((index < 0) & (index >= -length))
        if len(wrapped) and not watch.count:
            first = wrapped[0]
            thread = int(self._batch.thread[lanes[first]])
            watch.example = thread, int(index[first]), int(length[first])
        watch.count += len(wrapped)

    def report(self, findings: Findings) -> None:
        """Once every block has run."""
        for watch in self._watches.values():
            if watch.count and (watch.once_is_enough or watch.only_negative):
                _report(watch, findings)


def _report(watch: _Watch, findings: Findings) -> None:
    (thread, index, length), array = watch.example, watch.access.array
    often = "in every thread" if watch.only_negative else "in some threads"
    message = f"an index of {array.name} is negative {often}, and so counts from the end"
    hint = (
        f"{findings.who(thread)} has the index {index}, which Numba takes for {index + length}.\n"
        "Guard or clamp the index. If it is meant to wrap around, take it modulo the length."
    )
    example = message, hint, [thread], None
    findings.add("negative_index", array.storage, [watch.access.span], watch.count, lambda: example)


def _is_addressing(node: ir.Expression) -> bool:
    """Whether it is a step from an index to a place in the array. A slice's ends are clamped."""
    return isinstance(node, ir.Cast) or getattr(node, "op", "") in ("add", "multiply")


def _is_data(node: ir.Expression) -> bool:
    return isinstance(node, ir.Load) or node.type.is_float
