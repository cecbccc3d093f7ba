"""The bytes that recorded launches move, and the time that they take."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from time import perf_counter

import numpy as np

from playground.devices import registry
from playground.tensors.chain import Chain
from playground.tensors.chain import Path as ViewPath
from playground.tensors.graph import GraphSnapshot, Node, Number, Operation, View
from playground.tensors.layout import Layout
from playground.tensors.replay import identity
from playground.tensors.work import Launched

_FEWEST_PASSES, _MOST_PASSES = 3, 50
_SLOW_PASS = 0.5  # seconds; one such pass is enough
_CHAIN_ARRAY = re.compile(r"x\d+")  # what the writer calls the arrays that a chain reads


def is_generated(launched: Launched) -> bool:
    return launched.call.sources[0].name.startswith("<fused kernel")


def bytes_moved(launched: Launched, sketch_of: Mapping[Node, GraphSnapshot]) -> int:
    """Each distinct element once if it is read, and once more if it is written."""
    call, read, total = launched.call, set(launched.call.read), 0
    if is_generated(launched):
        read -= {name for name in read if _CHAIN_ARRAY.fullmatch(name)}
        chain = _chain(launched, sketch_of)
        for node in chain.inputs:
            paths = [path for each, path in chain.reads if each is node]
            total += _distinct(node.size, paths) * node.dtype.itemsize
    return total + sum(array_bytes(launched, name) for name in (*read, *call.written))


def array_bytes(launched: Launched, name: str) -> int:
    array = launched.call.arrays[name]
    return array.size * array.dtype.itemsize


def _chain(launched: Launched, sketch_of: Mapping[Node, GraphSnapshot]) -> Chain:
    """The launch's chain, built again because computing a node clears its recipe."""
    sketches, place = [sketch_of[node] for node in launched.nodes], launched.nodes[0].place
    inside = set(map(identity, sketches))
    made: dict[object, Node] = {}

    def copy(sketch: GraphSnapshot) -> Node:
        if (key := identity(sketch)) not in made:
            pending = key in inside or isinstance(sketch.recipe, View | Number)
            operands = tuple(map(copy, sketch.operands)) if pending else ()
            recipe = sketch.recipe if pending else None
            made[key] = Node(recipe, operands, sketch.shape, sketch.dtype, place)
        return made[key]

    is_fed = isinstance(sketches[-1].recipe, Operation)
    roots = sketches[-1].operands[:1] if is_fed else sketches[-len(launched.call.written) :]
    return Chain([copy(root) for root in roots])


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


def median_seconds(launches: Sequence[Launched], budget: float) -> list[float]:
    """For each launch. They have run once already, which was their warm-up."""
    for name in {launched.backend.name for launched in launches}:
        registry.wake(name)
    started, passes = perf_counter(), []
    for count in range(1, _MOST_PASSES + 1):
        passes.append([run_again(launched) for launched in launches])
        spent = perf_counter() - started
        if spent > budget and (count >= _FEWEST_PASSES or spent / count > _SLOW_PASS):
            break
    return [float(seconds) for seconds in np.median(passes, axis=0)]
