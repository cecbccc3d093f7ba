"""The bytes that recorded launches move, and the time that they take."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from playground.devices.protocol import Kind
from playground.runtime.timing import Budget, interleave
from playground.tensors.chain import Path as ViewPath
from playground.tensors.layout import Layout
from playground.tensors.work import Launched


def bytes_moved(launched: Launched) -> int:
    """Each distinct element once if it is read, and once more if it is written."""
    call, read, total = launched.call, set(launched.call.read), 0
    if launched.fused:
        chain, written = launched.fused
        read -= written.inputs.keys()
        for node in chain.inputs:
            paths = [path for each, path in chain.reads if each is node]
            total += _distinct(node.size, paths) * node.dtype.itemsize
    return total + sum(array_bytes(launched, name) for name in (*read, *call.written))


def array_bytes(launched: Launched, name: str) -> int:
    array = launched.call.arrays[name]
    return array.size * array.dtype.itemsize


def _distinct(size: int, paths: Sequence[ViewPath]) -> int:
    """Exact, but for a view that strides cannot express, where it is an upper bound."""
    counts = [min(_without_repeats(layout).size for layout in path) for path in paths]
    if len(paths) == 1 or size in counts or any(len(path) > 1 for path in paths):
        return min(size, sum(counts))
    seen = np.zeros(size, bool)
    for (layout,) in paths:
        _without_repeats(layout).view_of(seen)[...] = True
    return int(np.count_nonzero(seen))


def _without_repeats(layout: Layout) -> Layout:
    pairs = zip(layout.shape, layout.strides, strict=True)
    return layout._replace(shape=tuple(length if stride else 1 for length, stride in pairs))


def run_again(launched: Launched) -> float:
    """The kernel's seconds. An op's launches must all be run again, in their order."""
    call, backend = launched.call, launched.backend
    return backend.measure(*call.bound(backend)) if call.job(backend).work else 0.0


def median_seconds(launches: Sequence[Launched], seconds: float) -> list[float]:
    """For each launch, within about so many seconds. They have run once, as their warm-up."""
    timers = {number: partial(run_again, launched) for number, launched in enumerate(launches)}
    budget = Budget(rounds=50, limits={3: seconds, 1: 1.0})
    # Where some work fell back to cpu, the GPU is still the one that may need waking.
    device = max((each.backend for each in launches), key=lambda each: each.kind is Kind.GPU)
    return [samples.median for samples in interleave(timers, budget, device).values()]
