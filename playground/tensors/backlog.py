"""Decides when pending work must run although nobody has asked for its value."""

from __future__ import annotations

from collections import deque
from typing import Any

from playground.devices import host_memory
from playground.tensors import graph
from playground.tensors.evaluation import LOCK, compute
from playground.tensors.graph import Apply, Node, Operation, WeakList, viewed

# These bound the time to compile a kernel, and the memory that pending work holds on to.
_MAX_WEIGHT = 100
_MAX_HELD_BYTES = 32 << 20

storages: WeakList[Any] = WeakList()  # all that may hold a pending node
_recent_cuts: deque[object] = deque(maxlen=8)


def pending_nodes() -> list[Node]:
    """The uncomputed nodes that tensors hold, less any that has failed and so would again."""
    with LOCK:
        nodes = [storage.node for storage in storages.alive()]
        return [node for node in nodes if node.array is None and not node.failed]


def limit_pending(node: Node) -> Node:
    """Computes the node's operands, if it would otherwise keep too much pending work alive."""
    if node.weight <= _MAX_WEIGHT // 2:
        return node
    with LOCK:
        node.weight = graph.exact_weight(node)
        # Cutting a loop at the same op each time lets it reuse one compiled kernel.
        pattern = _op_pattern(node, 3)
        if node.weight > (_MAX_WEIGHT // 2 if pattern in _recent_cuts else _MAX_WEIGHT):
            if pattern not in _recent_cuts:
                _recent_cuts.append(pattern)
            _cut_below(node)
    return node


def _op_pattern(node: Node, depth: int) -> object:
    node = viewed(node)
    name = getattr(node.recipe, "name", None)
    return name, *(_op_pattern(operand, depth - 1) for operand in node.operands if depth > 1)


def _cut_below(node: Node) -> None:
    operands = [n for n in map(viewed, node.operands) if isinstance(n.recipe, Apply | Operation)]
    # Also compute the loop's other variables, so that its next iteration reads only arrays.
    compute([*operands, *graph.reachable(operands).intersection(pending_nodes())])
    node.weight = graph.exact_weight(node)


class _SmallResults:
    """Computes pending small results of large arrays, before they keep too many arrays alive.

    An example is a list with the loss of each step of a loop.
    """

    def __init__(self) -> None:
        self._nodes: WeakList[Node] = WeakList()
        self._held = 0

    def add(self, node: Node) -> Node:
        held = max([viewed(operand).nbytes for operand in node.operands])
        if held >= 4 * node.nbytes:
            with LOCK:
                if self._held > host_memory.budget(1 / 64, _MAX_HELD_BYTES):
                    earlier, self._nodes, self._held = self._nodes.alive(), WeakList(), 0
                    compute([each for each in earlier if not each.failed])
                self._nodes.add(node)
                self._held += held
        return node


track_small_result = _SmallResults().add
