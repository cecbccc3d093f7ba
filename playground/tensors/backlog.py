"""Decides when pending work must run although nobody has asked for its value."""

from __future__ import annotations

from collections import deque
from typing import Any

from playground.devices import host_memory
from playground.tensors.evaluation import LOCK, compute
from playground.tensors.graph import (
    Apply,
    Node,
    Operation,
    WeakList,
    exact_weight,
    reachable,
    viewed,
)

# These bound the time to compile a kernel, and the memory that pending work holds on to.
_MAX_WEIGHT = 100
_MAX_HELD_BYTES = 32 << 20

storages: WeakList[Any] = WeakList()  # all that may hold a pending node
_recent_cuts: deque[object] = deque(maxlen=8)


def pending_nodes() -> list[Node]:
    """Those that tensors hold, less any that has failed before and so would again."""
    with LOCK:
        nodes = [storage.node for storage in storages.alive()]
        return [node for node in nodes if node.array is None and not node.failed]


def lighten(node: Node) -> Node:
    """Computes what the node reads, if it would keep too much pending work alive."""
    if node.weight <= _MAX_WEIGHT // 2:
        return node
    with LOCK:
        node.weight = exact_weight(node)
        # A loop that is cut at the same op each time needs the same kernel each time.
        form = _form(node, 3)
        if node.weight > (_MAX_WEIGHT // 2 if form in _recent_cuts else _MAX_WEIGHT):
            if form not in _recent_cuts:
                _recent_cuts.append(form)
            _cut_below(node)
    return node


def _form(node: Node, depth: int) -> object:
    node = viewed(node)
    name = getattr(node.recipe, "name", None)
    return name, *(_form(operand, depth - 1) for operand in node.operands if depth > 1)


def _cut_below(node: Node) -> None:
    operands = [n for n in map(viewed, node.operands) if isinstance(n.recipe, Apply | Operation)]
    # The loop's other variables come along, so that its next trip starts from arrays alone.
    compute([*operands, *reachable(operands).intersection(pending_nodes())])
    node.weight = exact_weight(node)


class _Summaries:
    """Small results of large arrays, such as each step's loss, which would keep them all alive."""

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


watch_summary = _Summaries().add
