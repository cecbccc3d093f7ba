"""Goes through a tensor's work again on a copy of its graph, to show or to time it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from playground.compiler.diagnostics import LaunchError
from playground.runtime.device_array import DeviceArray
from playground.tensors.evaluation import LOCK, compute
from playground.tensors.graph import COPY, GraphSnapshot, Node, Number, View
from playground.tensors.host import uploaded
from playground.tensors.storage import Stored
from playground.tensors.work import Journal, Launched


class Replay:
    """A copy of the tensors' graph, to run once. `snapshot_of` lists operands before readers."""

    def __init__(self, tensors: Sequence[Stored], *, dry: bool) -> None:
        self.snapshot_of: dict[Node, GraphSnapshot] = {}
        self._copies: dict[tuple[int, bool], Node] = {}
        self.journal = Journal(dry)
        self.has_stand_ins = False  # an input has been freed, and an array of ones replaces it
        with LOCK:
            made: dict[Node, GraphSnapshot] = {}
            self.roots = [self._copy(_snapshot(t, made), t.storage.node) for t in tensors]

    def _copy(self, snapshot: GraphSnapshot, beside: Node) -> Node:
        if (key := identity(snapshot)) not in self._copies:
            shape, dtype, place = snapshot.shape, snapshot.dtype, beside.place
            if snapshot.array is None:
                operands = tuple(self._copy(operand, beside) for operand in snapshot.operands)
                node = Node(snapshot.recipe, operands, shape, dtype, place)
                node.fusings = snapshot.fusings
            elif self.journal.dry:
                node = Node.holding(DeviceArray(place.backend, None, shape, dtype), place)
            elif array := snapshot.array():
                node = Node.holding(array, place)
            else:
                node, self.has_stand_ins = uploaded(np.ones(shape, dtype), place), True
            self._copies[key], self.snapshot_of[node] = node, snapshot
        return self._copies[key]

    def run(self) -> list[Launched]:
        compute(self.roots, self.journal)
        return self.journal.launches

    def run_unfused(self) -> Iterator[list[Launched]]:
        """The launches of each op in turn, as an eager library would run them. Views are free."""
        for node in self.snapshot_of:
            is_free = isinstance(node.recipe, View | Number | None) or is_plain_copy(node)
            if node in self.roots or not is_free:
                compute([node], self.journal)
                yield self.journal.launches
                self.journal.launches.clear()
                self._free()

    def _free(self) -> None:
        for node in reversed(self.snapshot_of):
            if not node.is_read and node not in self.roots:
                node.operands = ()
                node.array = None

    @property
    def held_bytes(self) -> int:
        """The bytes of the computed results that are still held."""
        return sum(n.nbytes for n, s in self.snapshot_of.items() if n.array and s.array is None)


def is_plain_copy(node: Node | GraphSnapshot) -> bool:
    """Whether it is a copy of a tensor. Ops make those freely, as lazy copies cost nothing."""
    return node.recipe is COPY and not isinstance(node.operands[0].recipe, Number)


def identity(snapshot: GraphSnapshot) -> tuple[int, bool]:
    """A key for the node, since tensors that were computed apart each have a snapshot of it."""
    return snapshot.serial, snapshot.array is None


def _snapshot(tensor: Stored, made: dict[Node, GraphSnapshot]) -> GraphSnapshot:
    stored = tensor.storage.node
    node = stored if tensor.is_whole else tensor.node
    if node.array is None:
        return made.get(node) or GraphSnapshot(node, made)
    if node.past is None:
        raise LaunchError(
            "this tensor holds data that was copied or written to it, so it has no fused kernel",
            hint="Ask about an expression, such as np.exp(t) + 1.",
        )
    return node.past


def source_of(tensor: Stored) -> str:
    launches = Replay(tensor.leaves, dry=True).run()
    listings = (launch.call.plan.code(launch.backend).listing for launch in launches)
    return "\n\n".join(dict.fromkeys(listing.text for listing in listings))
