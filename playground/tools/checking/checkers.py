"""The checkers for all mistakes but races. Each observes the simulator and adds findings."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.ir import nodes as ir, walk
from playground.compiler.ir.ops import PYTHON_SYMBOLS
from playground.compiler.ir.types import Type, type_of_dtype
from playground.devices.protocol import Fault, Site
from playground.devices.sim import numbers
from playground.devices.sim.budget import Budget
from playground.devices.sim.events import Access, Mode, Observer
from playground.devices.sim.memory import cell_count
from playground.devices.sim.numbers import each
from playground.devices.sim.threads import Batch, Lanes
from playground.runtime.faults import explain
from playground.runtime.phrases import phrases_for
from playground.tools.checking.findings import Example, Findings, Index

_SYMBOLS = PYTHON_SYMBOLS | {"pow": "**"}


class Checker(Observer):
    def __init__(self, findings: Findings) -> None:
        self.findings = findings

    def begin(self, batch: Batch) -> None:
        self.batch = batch

    def examples(self, lanes: Lanes) -> list[int]:
        """The threads of the first lane and the last."""
        threads: list[int] = self.batch.thread[lanes[[0, -1]]].tolist()
        return threads


class Bounds(Checker):
    def outside(self, node: ir.Access, lanes: Lanes, indices: Sequence[NDArray[Any]]) -> None:
        index = tuple(int(axis[0]) for axis in indices)
        self._add(node, node.array, lanes, index, index)

    def fault(self, node: ir.Fault, lanes: Lanes, values: Sequence[Any]) -> None:
        if node.sliced and node.assertion:
            words = node.assertion.encode([each(v, lanes)[0].item() for v in values])
            self._add(node, node.sliced, lanes, tuple(words), None)

    def _add(
        self, site: Site, array: ir.Array, lanes: Lanes, words: Index, at: Index | None
    ) -> None:
        def example() -> Example:
            threads, examples = self.findings.threads, self.examples(lanes)
            error = explain(threads.launch, Fault(site, threads.global_idx(examples[0]), words))
            return error.message, error.hint, examples, at

        self.findings.add("out_of_bounds", array.storage, [site.span], len(lanes), example)


class UninitializedReads(Checker):
    def __init__(self, kernel: ir.Kernel, findings: Findings, budget: Budget) -> None:
        super().__init__(findings)
        self._read = {n.variable for n in walk.every_node(kernel) if isinstance(n, ir.Read)}
        self._budget = budget

    def begin(self, batch: Batch) -> None:
        super().begin(batch)
        self._written: dict[ir.Array, NDArray[np.bool_]] = {}

    def allocate(self, array: ir.Array, lanes: Lanes) -> None:
        if array in self._written:
            self._written[array].reshape(self.batch.size, -1)[lanes] = False

    def access(self, access: Access) -> None:
        array, span = access.array, access.node.span
        if array.space is ir.Space.GLOBAL:
            return
        if array not in self._written:
            self._budget.hold(("fresh", array), cell_count(array, self.batch), span)
            self._written[array] = np.zeros(cell_count(array, self.batch), bool)
        written = self._written[array]
        if not self._only_writes(access) and not written[access.cells].all():
            fresh = np.flatnonzero(~written[access.cells])
            example = partial(self._example, access, fresh)
            self.findings.add("uninitialized_read", array, [span], len(fresh), example)
        if access.mode is not Mode.READ:
            written[access.cells] = True

    def _only_writes(self, access: Access) -> bool:
        if isinstance(access.node, ir.Atomic):
            return access.node.op == "exch" and access.node.variable not in self._read
        return access.mode is Mode.WRITE

    def _example(self, access: Access, fresh: Lanes) -> Example:
        array, threads = access.array, self.examples(access.lanes[fresh])
        index = self.findings.index(array, access.offsets[fresh[0]])
        phrases, remedy = phrases_for(access.node.span), "Write it first, even if with 0"
        if array.space is ir.Space.SHARED:
            remedy += f", and put a {phrases.barrier} between the write and the read"
        else:
            remedy += ". A local array starts afresh each time that its line is reached"
        hint = f"{self.findings.thread_name(threads[0])} {phrases.unwritten}.\n{remedy}."
        element = self.findings.element(array, index, access.node.span)
        return f"{element} is read before anything writes it", hint, threads, index

    def unassigned(self, node: ir.Read, lanes: Lanes) -> None:
        def example() -> Example:
            hint = (
                f"{self.findings.thread_name(self.examples(lanes)[0])} has passed no assignment "
                f"to it, and gets 0. {phrases_for(node.span).unassigned}.\n"
                "Give it a first value before the branch or loop. Each thread has its own."
            )
            name = re.split(r"\W", node.span.text)[0] or node.variable.name
            return f"{name} is read before it is assigned", hint, self.examples(lanes), None

        self.findings.add("uninitialized_read", node.span.text, [node.span], len(lanes), example)


class Barriers(Checker):
    def begin(self, batch: Batch) -> None:
        super().begin(batch)
        self._sizes = self._by_block(batch.launched)

    def _by_block(self, lanes: Lanes) -> NDArray[np.intp]:
        return np.bincount(self.batch.slot[lanes], minlength=len(self.batch.blocks))

    def barrier(self, node: ir.Barrier, lanes: Lanes) -> None:
        batch = self.batch
        if node.for_subgroup or len(lanes) == len(batch.launched):
            return
        present = self._by_block(lanes)
        split = np.flatnonzero((present > 0) & (present < self._sizes))

        def example() -> Example:
            everyone = batch.launched[batch.slot[batch.launched] == split[0]]
            comes = np.isin(everyone, lanes)
            threads = batch.thread[[everyone[comes][0], everyone[~comes][0]]].tolist()
            here, absent = map(self.findings.thread_name, threads)
            hint = (
                f"{here} waits here, but t{absent[1:]} is elsewhere or has returned.\n"
                f"{phrases_for(node.span).divergent}. Let every thread "
                "reach the barrier, and guard only the reads and writes."
            )
            message = f"only {comes.sum()} of a block's {len(everyone)} threads reach this barrier"
            return message, hint, threads, None

        if len(split):
            self.findings.add("divergent_barrier", None, [node.span], len(split), example)


class UndefinedBehaviour(Checker):
    """Reports the tests that the C front end has put in, such as that for a division by zero."""

    def fault(self, node: ir.Fault, lanes: Lanes, values: Sequence[Any]) -> None:
        def example() -> Example:
            threads, first = self.examples(lanes), [each(v, lanes)[0].item() for v in values]
            message = node.message + (node.assertion.render(first) if node.assertion else "")
            hint = f"{self.findings.thread_name(threads[0])} met this. {node.hint}"
            return message, hint, threads, None

        if node.undefined:
            self.findings.add("undefined", node.hint, [node.span], len(lanes), example)


class Overflows(Checker):
    """Finds integers that wrap in a type that the user chose."""

    def may_wrap(
        self, node: ir.Node, op: str, lanes: Lanes, operands: Sequence[Any], result: Any
    ) -> None:
        if isinstance(node, ir.Collective):
            sums = numbers.collective(op, Type.F64, lanes, [operands[0].astype(np.float64)])
            wrapped = numbers.far_from(sums, result)
        else:
            wrapped = numbers.wrapped(op, operands, result)
        if not wrapped.any():
            return
        places = np.flatnonzero(numbers.each(wrapped, lanes))

        def example() -> Example:
            *given, got = (numbers.each(v, lanes)[places[0]].item() for v in (*operands, result))
            threads, type = self.examples(lanes[places]), type_of_dtype(result.dtype)
            assert type is not None
            phrases = phrases_for(node.span)
            if op == "cast":
                what, remedy = str(given[0]), phrases.narrowed(type)
            else:
                what = _spelt(op, given) if isinstance(node, ir.Apply | ir.Atomic) else "this sum"
                remedy = phrases.overflowed(type)
            hint = f"{self.findings.thread_name(threads[0])} gets {got}.\n{remedy}"
            return f"{what} does not fit in {phrases.type(type)}", hint, threads, None

        self.findings.add("overflow", None, [node.span], len(places), example)


def _spelt(op: str, operands: Sequence[int]) -> str:
    if op in _SYMBOLS:
        return f"{operands[0]} {_SYMBOLS[op]} {operands[1]}"
    return f"{'-' if op == 'negative' else op}({operands[0]})"


@dataclass
class _Watch:
    access: ir.Access
    once_is_enough: bool
    only_negative: bool = True
    count: int = 0
    example: tuple[int, int, int] = (0, 0, 0)  # the thread, the index and the length


class NegativeIndices(Checker):
    """Finds the indices that count from the end by mistake, in kernels that follow Numba's rules.

    `x[-1]`, `x[-k]` and a periodic `x[i - 1]` are meant. A bin or a label that came out negative is
    not, and it lands at the far end of its array with no error. So an index is reported

    - if it is worked out from data, and any thread writes there or every thread reads there;
    - if an atomic's is negative in every thread, and is not written as a negative number.
    """

    def __init__(self, kernel: ir.Kernel, findings: Findings) -> None:
        super().__init__(findings)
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

    def from_end(self, node: ir.Apply, lanes: Lanes, index: Any, length: Any) -> None:
        if (watch := self._watches.get(id(node))) is None:
            return
        index, length = each(index, lanes), each(length, lanes)
        watch.only_negative &= bool((index < 0).all())
        wrapped = np.flatnonzero((index < 0) & (index >= -length))
        if len(wrapped) and not watch.count:
            first = wrapped[0]
            thread = int(self.batch.thread[lanes[first]])
            watch.example = thread, int(index[first]), int(length[first])
        watch.count += len(wrapped)

    def report(self) -> None:
        """Adds its findings, once every block has run."""
        for watch in self._watches.values():
            if watch.count and (watch.once_is_enough or watch.only_negative):
                array, spans = watch.access.array.storage, [watch.access.span]
                example = partial(self._example, watch)
                self.findings.add("negative_index", array, spans, watch.count, example)

    def _example(self, watch: _Watch) -> Example:
        (thread, index, length), name = watch.example, watch.access.array.name
        often = "in every thread" if watch.only_negative else "in some threads"
        hint = (
            f"{self.findings.thread_name(thread)} has the index {index}, which Numba takes for "
            f"{index + length}.\n"
            "Guard or clamp the index. If it is meant to wrap around, take it modulo the length."
        )
        message = f"an index of {name} is negative {often}, and so counts from the end"
        return message, hint, [thread], None


def _is_addressing(node: ir.Expression) -> bool:
    """Whether it is a step from an index to a place in the array. A slice's ends are clamped."""
    return isinstance(node, ir.Cast) or getattr(node, "op", "") in ("add", "multiply")


def _is_data(node: ir.Expression) -> bool:
    return isinstance(node, ir.Load) or node.type.is_float
