"""Checks a program's launches in the simulator, and keeps count of what it has covered."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping
from functools import partial

import numpy as np

from playground.compiler.diagnostics import KernelError, counted
from playground.compiler.ir import nodes as ir
from playground.devices import host_memory
from playground.devices.sim.events import Access, Mode, Observer
from playground.programs.device_memory import Block, View
from playground.programs.memory import line_of
from playground.programs.process import Problem, Process
from playground.runtime.call import Call
from playground.tools.checking.findings import Example, Finding, Findings
from playground.tools.checking.runner import QUICK_STEPS, CheckResult, CheckRun, run_check

# Without `whole`, checks are limited by the simulator's steps, so that every run checks the same.
_FOR_FIRSTS, _FOR_REPEATS = 3 * QUICK_STEPS, QUICK_STEPS
_SETTING_UP = 3_000  # what a check costs besides


class Checks:
    def __init__(self, process: Process, whole: bool) -> None:
        """Without `whole`, the first launch with each key gets a quick check, and small repeats."""
        self._process, self._whole = process, whole
        self._costs: dict[Hashable, int] = {}  # of the first check with each key
        self._spent = {False: 0, True: 0}  # by whether the launch was a repeat
        self._extents: dict[Hashable, str] = {}  # by all that decides a check's findings
        self._counts: Counter[str] = Counter()

    def is_wanted(self, key: Hashable) -> bool:
        """Counts the launch, if it is not. Only `check` may follow a true answer."""
        if is_repeat := key in self._costs:
            has_time = self._spent[True] + self._costs[key] <= _FOR_REPEATS
        else:
            has_time = self._spent[False] < _FOR_FIRSTS
        if not (self._whole or has_time):
            self._counts["repeat" if is_repeat else "late"] += 1
        return self._whole or has_time

    def check(self, key: Hashable, call: Call) -> None:
        views = {name: a for name, a in call.arrays.items() if isinstance(a, View)}
        arrays = (
            view.contents if name in call.read else view.shape for name, view in views.items()
        )
        inputs, steps = (key, call.kernel, *call.launch.scalars.values(), *arrays), 0
        if inputs not in self._extents:
            self._extents[inputs], steps = self._run(call, views)
        self._counts[extent := self._extents[inputs]] += 1
        self._spent[key in self._costs] += _SETTING_UP + steps
        self._costs.setdefault(key, _SETTING_UP + (steps if extent == "whole" else _FOR_REPEATS))

    def _run(self, call: Call, views: Mapping[str, View]) -> tuple[str, int]:
        """How much of the launch it covered, and in how many steps."""
        try:
            host_memory.require(sum(views[n].nbytes for n in call.written & {*views}), "check it")
            originals = {name: np.asarray(array) for name, array in call.arrays.items()}
            result, _ = run_check(call, originals, quick=True)
            if self._whole and result.gave_up:
                for _ in (rest := CheckRun(result, "patient", in_order=True)):
                    pass
                result = rest.result
            # A block that was left out may write what a checked one reads.
            read = call.read if result.complete else call.read - call.written
            unwritten = _unwritten_reads(result, {n: views[n].block for n in read & {*views}})
        except (KernelError, MemoryError):
            return "failed", 0  # if the launch itself is at fault, it says so next
        for finding, is_error in (
            *((f, f.severity == "error") for f in result.findings),
            *unwritten,
        ):
            self._show(finding, is_error or (self._whole and finding.severity == "error"))
        return "whole" if result.complete else "part", result.steps

    def _show(self, finding: Finding, is_error: bool) -> None:
        times = f" ({finding.count:,} times)" * (finding.count > 1)
        message = f"{finding.kind}: {finding.message}{times}"
        hint = f"{finding.hint}\nThe launch is on {line_of(self._process.span)}."
        spans = tuple(sorted(set(finding.spans), key=lambda span: (span.line, span.column)))
        problem = Problem("error" if is_error else "warning", message, spans, hint)
        self._process.note((finding.kind, finding.array, spans), problem)

    def summary(self) -> str:
        """Nothing if there was no launch."""
        counts, total = self._counts, self._counts.total()
        if not total:
            return ""
        parts = {
            "whole": "checked for races in full",
            "part": "checked for races only in part",
            "repeat": "not checked, being like an earlier one",
            "late": "not checked, for lack of time",
            "failed": "not checked, being beyond the simulator",
        }
        listed = "; ".join(f"{counts[n]:,} {words}" for n, words in parts.items() if counts[n])
        more = " Add --check to check every launch in full." * (
            not self._whole and counts["whole"] < total
        )
        return f"{total:,} launch{'es' * (total > 1)}: {listed}.{more}"


def _unwritten_reads(result: CheckResult, read: Mapping[str, Block]) -> list[tuple[Finding, bool]]:
    """Each with whether it is surely a mistake. Benchmarks often run on memory with no values."""
    blocks = {name: block for name, block in read.items() if block.written is not None}
    if not blocks:
        return []
    findings = Findings(result.simulation.threads, result.aliases)
    result.replay([_UnwrittenReads(blocks, findings)])
    return [(each, bool(blocks[each.array or ""].written)) for each in findings.all()]


class _UnwrittenReads(Observer):
    """Finds reads of the bytes from `cudaMalloc` that no copy and no thread has written."""

    def __init__(self, blocks: Mapping[str, Block], findings: Findings) -> None:
        self._blocks, self._findings = blocks, findings
        self._written: dict[str, np.ndarray[tuple[int], np.dtype[np.bool_]]] = {}

    def access(self, access: Access) -> None:
        array = access.array
        if array.space is not ir.Space.GLOBAL or not (block := self._blocks.get(array.name)):
            return
        if array.name not in self._written:
            size = array.type.size
            self._written[array.name] = np.zeros(block.allocation.size // size, bool)
            for part in block.written or ():
                self._written[array.name][-(-part.start // size) : part.stop // size] = True
        written = self._written[array.name]
        only_writes = access.mode is Mode.WRITE or getattr(access.node, "op", "") == "exch"
        if not only_writes and len(fresh := np.flatnonzero(~written[access.offsets])):
            example = partial(self._example, block, access, int(fresh[0]))
            self._findings.add("uninitialized_read", array, [access.node.span], len(fresh), example)
        if access.mode is not Mode.READ:
            written[access.offsets] = True

    def _example(self, block: Block, access: Access, lane: int) -> Example:
        thread, index = int(access.threads[lane]), (int(access.offsets[lane]),)
        name = self._findings.thread_name(thread)
        hint = f"{name} gets 0 here, but on a GPU it would get whatever the memory last held.\n"
        if block.written and block.last_copy:
            size = counted(sum(map(len, block.written)), "byte")
            hint += (
                f"Of {block.allocation}, {line_of(block.last_copy)} left only {size} with values. "
                "Is its size in bytes?"
            )
        else:
            hint += f"It is in {block.allocation}. Fill that with cudaMemcpy or cudaMemset."
        element = self._findings.element(access.array, index, access.node.span)
        return f"{element} is read before anything writes it", hint, [thread], index
