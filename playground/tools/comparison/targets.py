"""Finds the output that a reference is meant for, when the kernel writes to its input instead."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from playground.runtime.kernel import Kernel
from playground.runtime.shaders.shader import Shader
from playground.tools.comparison.functions import FunctionCall
from playground.tools.comparison.job import Job
from playground.tools.comparison.report import RETURNED

_MEASURES = ("size", "shape", "ndim", "dtype")


def retargeted(job: Job, others: Sequence[Job] = ()) -> Job:
    """A reference without names goes with whatever is written, so `x[i] = 2 * x[i]` would pass
    for `y[i] = 2 * x[i]`. An array of that shape which is plainly an output takes its place."""
    if job.by_name or RETURNED in job.call.written:
        return job
    moves: dict[str, str] = {}
    for name in job.expected or job.outputs:
        key = job.storage[name]
        if key not in job.call.read:
            continue
        for target in (*_written_by_others(job, name, others), *_unused(job)):
            alike = job.originals[job.storage[target]].shape == job.originals[key].shape
            if alike and target not in (*job.outputs, *moves.values()):
                moves.setdefault(name, target)
    if not moves:
        return job

    def moved(arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        return {moves.get(name, name): array for name, array in arrays.items()}

    def widened() -> tuple[Mapping[str, NDArray[Any]], bool]:
        arrays, exact = job.widened()
        return moved(arrays), exact

    call, outputs = job.call, (*job.outputs, *moves.values())
    if isinstance(call, FunctionCall):
        call = replace(call, written=call.written | {job.storage[n] for n in moves.values()})
    return replace(job, call=call, outputs=outputs, expected=moved(job.expected), widened=widened)


def _written_by_others(job: Job, name: str, others: Sequence[Job]) -> Iterator[str]:
    """The outputs of the entrants for which this array is only an input."""
    order = list(job.storage)
    for other in others:
        written = {id(other.values.get(output)) for output in other.outputs}
        if id(job.values.get(name)) in written:
            continue
        for target in order:
            if target not in job.values or id(job.values[target]) not in written:
                continue
            if isinstance(job.call, FunctionCall):  # its reads are unknown, but outputs come last
                if order.index(target) > order.index(name):
                    yield target
            elif job.storage[target] not in job.call.read:
                yield target


def _unused(job: Job) -> list[str]:
    """The arrays of which the text takes at most the size. A dead branch counts as a use."""
    subject = job.entrant.subject
    if not job.expected or not isinstance(subject, Kernel | Shader):
        return []
    touched = job.call.read | job.call.written
    idle = [name for name, key in job.storage.items() if key not in touched]
    if not idle or isinstance(subject, Shader):
        return [
            name for name in idle if name not in job.read_by_reference and name in _bound(subject)
        ]
    nodes = [node for statement in subject.definition.body for node in ast.walk(statement)]
    measured: set[ast.AST] = set()
    for node in nodes:
        match node:
            case ast.Attribute(array, attribute) if attribute in _MEASURES:
                measured.add(array)
            case ast.Call(ast.Name("len"), [array]):
                measured.add(array)
    names = (node for node in nodes if isinstance(node, ast.Name) and node not in measured)
    used = {node.id for node in names if isinstance(node.ctx, ast.Load)}
    return [name for name in idle if name not in used and name not in job.read_by_reference]


def _bound(subject: Kernel | Shader) -> set[str]:
    """A shader's own arrays, without those that only its annotations use."""
    return (
        {slot.name for slot in subject.definition.slots} if isinstance(subject, Shader) else set()
    )
