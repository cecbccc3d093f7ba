"""The element-wise work that one kernel does, with each view moved down to the arrays it reads."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from playground.runtime.layout import MAX_ELEMENTS
from playground.tensors.graph import Apply, Node, Number, View
from playground.tensors.layout import Layout, c_order, collapsed, merged

# An intermediate that has been fused into this many kernels is stored, and not computed again.
ENOUGH_FUSINGS = 3
# Work that is read through several views is done once for each, up to this many extra ops.
_MAX_REPEATS = 16

# Maps a thread's index to an element. Each layout gives a position in the next one's shape.
Path = tuple[Layout, ...]


class Read(NamedTuple):
    node: Node
    path: Path


class Step(NamedTuple):
    node: Node
    recipe: Apply
    operands: tuple[int, ...]  # positions in `Chain.values`


class Chain:
    """`values` are in order of use: reads, steps, and nodes that are numbers."""

    def __init__(self, roots: Sequence[Node]) -> None:
        self.roots, self.shape = roots, roots[0].shape
        self.values: list[Read | Step | Node] = []
        self.reads: list[Read] = []
        self.steps: list[Step] = []
        self._repeats = 0
        self._known: dict[tuple[Node, Path], int] = {}
        self._stepped: set[Node] = set()
        start = (c_order(self.shape),)
        self.results = [self._visit(root, start, None) for root in roots]
        self.inputs = list(dict.fromkeys([read.node for read in self.reads]))

    def _visit(self, node: Node, path: Path, reader: Node | None) -> int:
        recipe = node.recipe
        if type(recipe) is View:
            return self._visit(node.operands[0], _through(path, recipe.layout), reader or node)
        key = node, () if type(recipe) is Number else path
        if (position := self._known.get(key)) is not None:
            return position
        value: Read | Step | Node = node
        if type(recipe) is Apply and (reader is None or is_fusable(node, reader)):
            self._repeats += node in self._stepped
            self._stepped.add(node)
            # Past the limit the chain is of no use, and might grow without end.
            operands = node.operands if self._repeats <= _MAX_REPEATS else ()
            value = Step(node, recipe, tuple([self._visit(n, path, node) for n in operands]))
            self.steps.append(value)
        elif type(recipe) is not Number:
            value = Read(node, path)
            self.reads.append(value)
        self._known[key] = len(self.values)
        self.values.append(value)
        return len(self.values) - 1

    def fits(self, arrays: int, steps: int) -> bool:
        # An array takes one binding for direct reads, and one more for all reads through views.
        bound = min(len(self.reads), 2 * len(self.inputs))
        return self._repeats <= _MAX_REPEATS and bound <= arrays and len(self.steps) <= steps

    @property
    def form(self) -> tuple[object, ...]:
        """A key shared by chains that differ only in their numbers and their inputs' values."""
        reads = [(self.inputs.index(node), node.size, path) for node, path in self.reads]
        steps = [step[1:] for step in self.steps]
        return self.shape, *map(type, self.values), *reads, *steps, *self.results


def is_fusable(node: Node, reader: Node | None = None) -> bool:
    """Whether the node's work can go into its reader's kernel."""
    # When an intermediate is stored, the operands that were always fused with it stay fused.
    together = reader is not None and node.fusings <= reader.fusings
    # A launch has 64-bit indices only if one of its arrays needs them.
    small = node.size <= MAX_ELEMENTS
    return isinstance(node.recipe, Apply) and small and (node.fusings < ENOUGH_FUSINGS or together)


def _through(path: Path, view: Layout) -> Path:
    joined = merged(path[-1], view)
    return (*path[:-1], joined) if joined else (*path, *collapsed(view))
