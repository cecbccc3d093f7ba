"""`pg.explain`: replays some tensors' work, fused and unfused, and reports on both."""

from __future__ import annotations

import inspect
import itertools
import sys
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np

from playground.compiler.diagnostics import KernelError, LaunchError
from playground.compiler.frontend.lower import PythonKernel
from playground.devices import registry
from playground.devices.host_memory import memory_limit
from playground.devices.protocol import Device, Kind
from playground.tensors.chain import ENOUGH_FUSINGS
from playground.tensors.graph import GraphSnapshot, Operation
from playground.tensors.replay import Replay, identity
from playground.tensors.tensor import Tensor
from playground.tensors.work import Launched
from playground.tools.explaining import costs
from playground.tools.explaining.graph import Graph, variable_names
from playground.tools.explaining.result import (
    Cost,
    Explanation,
    ExplanationReport,
    KernelText,
    Stage,
)

_SECONDS = 0.2  # to spend on timing each of the two versions


@dataclass
class _Version:
    """The work, fused or not. `outputs` are those of each stage."""

    stages: list[Stage] = field(default_factory=list)
    outputs: list[list[GraphSnapshot]] = field(default_factory=list)
    results: list[GraphSnapshot] = field(default_factory=list)
    peak_bytes: int = 0
    largest_array: int = 0
    timed: bool = False
    has_stand_ins: bool = False

    @property
    def cost(self) -> Cost:
        parts = [stage.cost for stage in self.stages]
        seconds = sum(part.seconds or 0.0 for part in parts) if self.timed else None
        return Cost(sum(p.launches for p in parts), sum(p.bytes for p in parts), seconds)


def explain(*tensors: Tensor) -> Explanation:
    """Shows which ops share a kernel, its text, and the time and bytes that fusion saves.

    The tensors may be pending or computed, and stay as they are. Several are taken together, as
    by `pg.sync(a, b)`.

    >>> result = pg.explain(2 * pg.tensor([1.0, 2.0]) + 1)
    >>> result.fused.launches, result.unfused.launches
    (1, 2)
    """
    caller = sys._getframe(1)
    try:
        _check(tensors)
        leaves: list[Any] = [leaf for each in tensors for leaf in each.leaves]
        return Explanation(_report(leaves, variable_names([caller.f_locals, caller.f_globals])))
    except KernelError as error:
        raise error.with_traceback(None) from None


def _check(tensors: Sequence[object]) -> None:
    example = "pg.explain(np.exp(t) + 1), after t = pg.tensor(x)"
    if not tensors:
        raise LaunchError("pg.explain needs an expression on tensors", hint=f"Write {example}.")
    for given in tensors:
        if isinstance(given, np.ndarray | np.generic):
            raise LaunchError(
                "pg.explain was given a result that NumPy has computed, so there is no graph",
                hint=f"Start from a tensor, and use functions that stay on its device: {example}.",
            )
        if not isinstance(given, Tensor):
            raise LaunchError(
                f"pg.explain takes tensors, not {type(given).__name__}",
                hint="Pass each one by itself, as in pg.explain(a, b)."
                if isinstance(given, list | tuple)
                else f"Pass the expression itself: {example}.",
            )


def _report(tensors: Sequence[Tensor], names: Mapping[int, str]) -> ExplanationReport:
    backend = tensors[0].storage.node.place.backend
    for other in {tensor.storage.node.place.backend for tensor in tensors} - {backend}:
        raise LaunchError(
            f"pg.explain was given a tensor on {backend.name} and one on {other.name}",
            hint="They share no kernel, so explain each by itself.",
        )
    notes = []
    fused, unfused = (_replay(tensors, fuse, None) for fuse in (True, False))
    if not fused.stages:
        notes.append("There are no elements to compute, so no kernel runs.")
    elif backend.kind is Kind.SIMULATOR:
        notes.append("Nothing was timed, since the simulator's speed says nothing of a device's.")
    else:
        # An unfused array that is too large for the adapter would move that version alone to cpu,
        # and the two times could not be compared.
        limit = registry.limits(backend.name).array_bytes or sys.maxsize
        fits = unfused.largest_array <= limit or fused.largest_array > limit
        is_same, clock = fused.cost == unfused.cost, backend.clock()
        fused = _timed(tensors, True, fused, backend)
        if is_same:
            unfused = fused
        elif fits and fused.timed:
            unfused = _timed(tensors, False, unfused, backend)
        if backend.clock() != clock:  # it gave up its own, and the versions must share one
            return _report(tensors, names)
        notes += _timing_notes(fused, unfused, backend)

    graph, results = Graph(names, fused.results), set(map(identity, fused.results))
    for outputs in fused.outputs:
        graph.add_stage(outputs)
    stored = (
        each for outputs in fused.outputs for each in outputs if identity(each) not in results
    )
    if any(snapshot.fusings >= ENOUGH_FUSINGS for snapshot in stored):
        notes.append(
            "What an earlier kernel has worked out is stored this time, and not fused again."
        )
    if graph.nameless:
        notes.append(
            f"No variable holds {', '.join(graph.nameless)}. Such an input is a copy of an array, "
            "or the result of earlier work that has been computed."
        )
    values, stages = tuple(graph.values), tuple(fused.stages)
    return ExplanationReport(values, stages, fused.cost, unfused.cost, backend.name, tuple(notes))


def _timed(tensors: Sequence[Tensor], fuse: bool, planned: _Version, backend: Device) -> _Version:
    """The version with its times, or as it was planned if there is no room to run it."""
    on_host = backend.kind is Kind.CPU or backend.hardware().software
    if on_host and planned.peak_bytes > memory_limit() // 2:
        return planned
    registry.raise_earlier_faults()
    try:
        return _replay(tensors, fuse, _SECONDS if fuse else _SECONDS / len(planned.stages))
    except MemoryError:
        return planned


def _timing_notes(fused: _Version, unfused: _Version, backend: Device) -> Iterator[str]:
    for name, version in (("fused", fused), ("unfused", unfused)):
        if not version.timed:
            yield (
                f"The {name} version was not timed: there is no room for the "
                f"{version.peak_bytes:,} bytes that it needs at once."
            )
            break
    if not fused.timed:
        return
    used = {stage.backend for stage in (*fused.stages, *unfused.stages)}
    fallback = registry.fallback()
    if used != {backend.name}:
        yield f"Some kernels fell back to {fallback.name}. Copies to it and back are not counted."
    backend = backend if backend.name in used else fallback
    device = backend.hardware()
    yield (
        f"Times are medians of the kernels alone, after a warm-up, by {backend.clock()} on "
        f"{device.name}."
        + " That is a software adapter, whose times say nothing of a GPU's."
        * device.software
    )
    if note := backend.clock_note():
        yield note
    if fused.has_stand_ins:
        yield "Some inputs no longer exist, so arrays of ones were timed in their place."


def _replay(tensors: Sequence[Tensor], fuse: bool, budget: float | None) -> _Version:
    """`budget` is the seconds for timing each batch of launches. Without one, nothing runs."""
    replay = Replay(tensors, dry=budget is None)
    results = [replay.snapshot_of[root] for root in replay.roots]
    version = _Version(results=results, timed=budget is not None)
    version.has_stand_ins = replay.has_stand_ins
    batches: Iterable[list[Launched]] = [replay.run()] if fuse else replay.run_unfused()
    for batch in filter(None, batches):
        _add(version, batch, replay, budget)
    return version


def _add(version: _Version, batch: list[Launched], replay: Replay, budget: float | None) -> None:
    seconds = iter(costs.median_seconds(batch, budget) if budget else ())
    for nodes, group in itertools.groupby(batch, lambda launched: launched.nodes):
        launches, snapshots = list(group), [replay.snapshot_of[node] for node in nodes]
        moved = sum(map(costs.bytes_moved, launches))
        cost = Cost(len(launches), moved, None)
        if budget:
            cost = replace(cost, seconds=sum(itertools.islice(seconds, len(launches))))
        first, last = version.cost.launches + 1, launches[-1]
        version.stages.append(Stage(first, tuple(map(_text, launches)), cost, last.backend.name))
        count = 1 if isinstance(snapshots[-1].recipe, Operation) else len(last.call.written)
        version.outputs.append(snapshots[-count:])
    sizes = [costs.array_bytes(each, name) for each in batch for name in each.call.written]
    version.peak_bytes = max(version.peak_bytes, replay.held_bytes, sum(sizes))
    version.largest_array = max(version.largest_array, *sizes)


def _text(launched: Launched) -> KernelText:
    call = launched.call
    definition = call.definition
    if launched.fused:
        python = call.sources[0].text
    else:
        python = textwrap.dedent(inspect.getsource(cast(PythonKernel, definition).function))
    return KernelText(definition.name, python, call.plan.code(launched.backend).listing)
