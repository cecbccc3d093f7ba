"""What a tensor is underneath: a view of a storage, which a write gives a new value."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Sequence
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from playground.devices.protocol import Device
from playground.runtime.device_array import DeviceArray, OnDevice
from playground.tensors import backlog, places
from playground.tensors.elementwise import build, view
from playground.tensors.evaluation import LOCK, array_of, compute, contiguous_source, scatter
from playground.tensors.graph import COPY, Node, Operation, View
from playground.tensors.layout import Layout, c_order, overlap

# Fetching this much that is not wanted costs less than compiling a kernel to leave it behind.
_SPARE_BYTES = 1 << 20


@lru_cache(maxsize=1024)
def _token(*facts: Hashable) -> object:
    """Stands for these facts in a key, and is much quicker to hash and compare."""
    return object()


class Storage:
    """No other storage has its node, and that is never a view or a number."""

    __slots__ = ("__weakref__", "node")

    def __init__(self, node: Node) -> None:
        self.hold(node)

    def hold(self, node: Node) -> None:
        self.node = node
        if node.array is None:
            backlog.storages.add(self)

    def for_writing(self) -> Node:
        """Its node, computed. Pending work that reads the old one is left a copy of its own."""
        with LOCK:
            compute([self.node])
            if self.node.is_read:
                copy = build(COPY, [self.node], self.node.dtype)
                compute([copy])
                self.node = copy
            self.node.past = None
            return self.node


class Stored(OnDevice):
    storage: Storage
    layout: Layout
    read_only = False
    is_scalar = False  # it stands for one of NumPy's numbers, which `+=` replaces

    @classmethod
    def holding(cls, node: Node) -> Self:
        made = object.__new__(cls)
        made.storage, made.layout, made.is_whole = Storage(node), c_order(node.shape), True
        return made

    def viewed_as(self, layout: Layout) -> Self:
        made = object.__new__(type(self))
        made.storage, made.layout, made.read_only = self.storage, layout, self.read_only
        return made

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis.

        >>> pg.tensor(np.zeros((2, 3))).shape
        (2, 3)
        """
        return self.layout.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The NumPy dtype of its elements.

        >>> pg.tensor([1.5]).dtype
        dtype('float64')
        """
        return self.storage.node.dtype

    @property
    def node(self) -> Node:
        """Its present value."""
        node = self.storage.node
        return node if self.layout == c_order(node.shape) else view(node, View(self.layout))

    @property
    def place(self) -> places.Place:
        return self.storage.node.place

    @property
    def leaves(self) -> list[Stored]:
        """The tensors of real numbers that hold its elements: itself, unless it has fields."""
        return [self]

    @cached_property
    def is_whole(self) -> bool:
        return self.layout.is_all_of(self.storage.node.size)

    def numpy(self) -> NDArray[Any]:
        """A copy on the host. It waits for earlier launches, and raises their errors.

        >>> (pg.tensor([1.0, 2.0]) + 1).numpy()
        array([2., 3.])
        """
        with LOCK:
            node = self.node
            if type(node.recipe) is Operation:
                compute([node])
            if node.array:
                return node.array.numpy()
            part = node.operands[0] if node.recipe is COPY and not node.shape else node
            if not isinstance(part.recipe, View) or (self.is_whole and part is node):
                return array_of(node).numpy()
            (whole,), layout = part.operands, part.recipe.layout
            spare = _SPARE_BYTES + part.nbytes if whole.array else 0
            if part.size and whole.nbytes <= part.nbytes + spare:
                return layout.view_of(array_of(whole).numpy()).copy()
            return array_of(node).numpy()

    def _assign(self, value: Node) -> None:
        """The value has this shape and dtype, and could be a storage's node."""
        if self.read_only:
            raise ValueError("assignment destination is read-only: it is a broadcast view")
        with LOCK:
            storage = self.storage
            if value.place.backend is not self.backend:
                places.common_place([storage.node.place, value.place])
            if self.is_whole:
                value.place = storage.node.place
                storage.hold(value)
            elif self.size:
                if storage.node.is_read:  # the value may be the only one, and then spares a copy
                    compute([value])
                scatter(value, storage.for_writing(), self.layout)

    @property
    def backend(self) -> Device:
        node = self.storage.node
        return places.home(node.place, node.nbytes)

    @property
    def writable(self) -> bool:
        return not self.read_only

    @cached_property
    def memory(self) -> object:
        return self.storage

    @cached_property
    def signature(self) -> Hashable:
        facts = self.backend, self.movable, self.read_only, self.holds_states
        return None if self.is_scalar else _token(self.dtype, self.shape, *facts)

    def ready_buffer(self, written: bool) -> Any:
        node = self.storage.node
        if node.array is None or not self.is_whole:
            return None
        if written:
            if node.readers and node.is_read:
                return None
            node.past = None
        return node.array.buffer

    def is_same(self, other: Any) -> bool:
        shared = isinstance(other, Stored) and other.memory is self.memory
        return shared and other.layout == self.layout

    def overlaps(self, other: Any) -> bool:
        pairs = itertools.product(self.leaves, other.leaves if isinstance(other, Stored) else ())
        return any(a.storage is b.storage and overlap(a.layout, b.layout) for a, b in pairs)

    @staticmethod
    def compute_together(arrays: Sequence[Any]) -> None:
        whole = (array for array in arrays if array.storage.node.array is None and array.is_whole)
        if nodes := [contiguous_source(array.node) for array in whole]:
            compute(nodes)

    @property
    def movable(self) -> bool:
        return self.place.movable

    def for_reading(self, backend: Device) -> DeviceArray:
        return array_of(self.node).moved_to(backend)

    def for_writing(self, backend: Device) -> DeviceArray:
        if self.is_whole:
            self.storage.for_writing()
        return self.for_reading(backend)

    def written(self, array: DeviceArray) -> None:
        if not self.is_whole or array.backend is not self.backend:
            self._assign(Node.holding(array.moved_to(self.backend), self.storage.node.place))
