"""The graph of pending work.

A node is a value, and never changes while another node reads it. It has operands until it is
computed, and an array from then on. The operands of an `Apply` have its shape, or are `Number`s.
"""

from __future__ import annotations

import itertools
import math
import threading
import weakref
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from types import NoneType
from typing import Any, NamedTuple, TypeVar

import numpy as np

from playground.compiler.frontend.trees import Term
from playground.runtime.device_array import DeviceArray
from playground.tensors.layout import Layout, Shape
from playground.tensors.places import Place

_serials = itertools.count()
_pruning = threading.RLock()
_Item = TypeVar("_Item")


@dataclass(frozen=True, eq=False, slots=True)
class Apply:
    """An element-wise op. `spellings` makes each one once, so they compare by identity."""

    name: str
    write: Callable[..., Term]  # its syntax tree in the kernel language, from its operands' names


class View(NamedTuple):
    layout: Layout


class Number(NamedTuple):
    value: np.generic


class Operation(NamedTuple):
    """A library op, which launches kernels of its own. With `fuses`, a chain may feed the first."""

    name: str
    steps: Callable[..., DeviceArray]
    fuses: bool
    key: Hashable  # equal for those whose steps launch the same on operands of the same form


Recipe = Apply | View | Number | Operation | None
COPY = Apply("copy", lambda value: value)
# Arrays weigh more than ops, because pending work keeps them alive.
_WEIGHTS: dict[type, int] = {Number: 0, Apply: 1, View: 1, Operation: 4, NoneType: 4}


class WeakList(list[weakref.ref[_Item]]):
    """Unlike `WeakSet`, it runs no Python when an item dies, which could swallow a Ctrl-C."""

    _limit = 16

    def add(self, item: _Item) -> None:
        self.append(weakref.ref(item))
        if len(self) > self._limit:
            self.keep(lambda _: True)

    def keep(self, wanted: Callable[[_Item], object]) -> None:
        """Drops the items that are dead or not wanted."""
        with _pruning:
            seen = self[:]  # other threads may be adding more
            kept = dict.fromkeys(r for r in seen if (item := r()) is not None and wanted(item))
            self[: len(seen)] = kept
            self._limit = 16 + 2 * len(kept)

    def alive(self) -> list[_Item]:
        return [item for reference in self if (item := reference()) is not None]


class Node:
    __slots__ = (
        *("__weakref__", "failed"),
        *("array", "dtype", "fusings", "operands", "past", "place", "readers", "recipe", "serial"),
        *("nbytes", "shape", "size", "weight"),
    )

    def __init__(
        self,
        recipe: Recipe,
        operands: tuple[Node, ...],
        shape: Shape,
        dtype: np.dtype[Any],
        place: Place,
    ) -> None:
        self.recipe, self.operands = recipe, operands
        self.shape, self.dtype, self.place = shape, dtype, place
        self.size, self.serial = math.prod(shape), next(_serials)
        self.nbytes = self.size * dtype.itemsize
        self.array: DeviceArray | None = None
        self.past: GraphSnapshot | None = None  # how it was computed
        self.readers: WeakList[Node] = WeakList()  # the nodes that were made from it
        self.failed = False  # computing it has raised an error
        self.fusings = 0  # kernels that have computed it on the way to something else
        self.weight = _WEIGHTS[type(recipe)]  # at least that of all the nodes that it keeps alive
        for operand in operands:
            operand.readers.add(self)
            self.weight += operand.weight

    @staticmethod
    def holding(array: DeviceArray, place: Place) -> Node:
        node = Node(None, (), array.shape, array.dtype, place)
        node.array = array
        return node

    @property
    def is_read(self) -> bool:
        """Whether pending work needs this value."""
        self.readers.keep(lambda reader: reader.operands)  # one that is computed never reads again
        return bool(self.readers)

    def settle(self, array: DeviceArray) -> None:
        self.array, self.recipe, self.operands, self.weight = array, None, (), _WEIGHTS[NoneType]


def exact_weight(node: Node) -> int:
    return sum(_WEIGHTS[type(part.recipe)] for part in reachable([node]))


def viewed(node: Node) -> Node:
    """What holds the elements of a node that may be a view."""
    while isinstance(node.recipe, View):
        node = node.operands[0]
    return node


def reachable(roots: Iterable[Node]) -> set[Node]:
    found, pending = set(), list(roots)
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            pending += node.operands
    return found


class GraphSnapshot:
    """A node's graph as it stood, which keeps no array alive."""

    __slots__ = ("array", "dtype", "fusings", "operands", "recipe", "serial", "shape")

    def __init__(self, node: Node, made: dict[Node, GraphSnapshot]) -> None:
        made[node] = self
        self.recipe, self.shape, self.dtype = node.recipe, node.shape, node.dtype
        self.serial, self.fusings = node.serial, node.fusings
        self.array = weakref.ref(node.array) if node.array else None
        self.operands: list[GraphSnapshot] = [
            made.get(n) or GraphSnapshot(n, made) for n in node.operands
        ]
