"""Keeps the launches that computed a graph, and repeats them for the next graph of that structure.

Choosing what to fuse and how to launch an op takes many times as long as the launches. A loop
builds the same structure on each trip, with other arrays and numbers in it.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Hashable, Mapping, Sequence
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from playground.compiler.lowering.signature import Resident, fingerprint
from playground.devices import registry
from playground.devices.cache import Cache
from playground.devices.host_memory import cache_entries
from playground.devices.protocol import Device
from playground.runtime.device_array import DeviceArray
from playground.runtime.launcher import CachedLaunch
from playground.runtime.tuning import store
from playground.tensors.graph import Node, Number, Operation

recordings: Cache[Hashable, Recording] = Cache(cache_entries(512 << 10, 256))
templates: Cache[Hashable, tuple[Any, ...]] = Cache(256)  # of ops' graphs, for `call_op`


def structural_key(nodes: Sequence[Node], roots: Sequence[Node]) -> Hashable:
    """Equal for graphs that differ only in their arrays' contents and their numbers' values."""
    position = {node: n for n, node in enumerate(nodes)}.__getitem__
    device = roots[0].place.backend
    key: list[object] = [device.key, registry.settings.loop_budget, *map(position, roots)]
    for node in nodes:
        recipe: object = node.recipe
        if recipe is None:
            recipe = node.array and node.array.backend
        elif type(recipe) is Number:
            recipe = Number
        elif type(recipe) is Operation:
            recipe = recipe.key, recipe.fuses, store.generation(device)
        operands = map(position, node.operands)
        key.append((recipe, node.shape, node.dtype, node.place, node.fusings, *operands))
    return tuple(key)


def closure_key(steps: Callable[..., object]) -> Hashable:
    """An op's steps depend on their operands' shapes and dtypes, and on what they close over."""
    if type(steps) is not FunctionType:
        return fingerprint(steps)
    held = [cell.cell_contents for cell in steps.__closure__ or ()]
    if any(isinstance(value, np.ndarray | Resident) for value in held):
        return object()  # a fingerprint has neither the shape nor the elements
    return steps.__code__, *map(fingerprint, held)


class _Step(NamedTuple):
    """A *slot* holds a buffer. The first ones are those of the nodes, by position."""

    launch: CachedLaunch
    slots: list[int]  # of the buffers that it takes
    scalars: list[Any]
    numbers: list[tuple[int, int]]  # a position among the scalars, and that of the node to give it
    waits: bool  # for its fault
    last_used: list[int]  # slots


class Recording:
    def __init__(self, device: Device) -> None:
        self.device = device
        self.steps: list[_Step] = []
        self.sizes: dict[int, tuple[int, np.dtype[Any]]] = {}  # of the slots that are allocated
        self.results: list[tuple[int, int]] = []  # each computed node's position and its slot
        self.fusings: list[tuple[int, int]] = []  # each fused node's position and its new count

    def replay(self, nodes: Sequence[Any]) -> bool:
        """False if an integer is beyond what a launch has proven. No node has changed then."""
        device = self.device
        buffers = {slot: node.array.buffer for slot, node in enumerate(nodes) if node.array}
        for launch, slots, scalars, numbers, waits, last_used in self.steps:
            scalars = scalars.copy()
            for position, node in numbers:
                scalars[position] = nodes[node].recipe.value.item()
            if (values := launch.values_for(scalars)) is None:
                return False
            for slot in slots:
                if slot not in buffers:
                    buffers[slot] = device.allocate(*self.sizes[slot])
            device.launch(launch.job, [buffers[slot] for slot in slots], values)
            if waits:
                device.sync()
            for slot in last_used:
                del buffers[slot]
        for position, slot in self.results:
            each = nodes[position]
            each.settle(DeviceArray(device, buffers[slot], each.shape, each.dtype))
        for position, count in self.fusings:
            nodes[position].fusings = count
        return True


class Recorder:
    """Follows one evaluation. It gives up on one that does more than allocate and launch."""

    def __init__(self, nodes: Sequence[Node], device: Device) -> None:
        self._nodes, self._recording = nodes, Recording(device)
        self._position = {node: n for n, node in enumerate(nodes)}
        self._before = [(node.array is None, node.fusings) for node in nodes]
        self._slots: dict[int, tuple[weakref.ref[Any], int]] = {}  # by the id of a buffer
        self._is_whole = True
        for slot, node in enumerate(nodes):
            if node.array:
                self._is_whole &= self._find(node.array) is None
                self._slots[id(node.array.buffer)] = weakref.ref(node.array.buffer), slot

    def _find(self, array: DeviceArray) -> int | None:
        reference, slot = self._slots.get(id(array.buffer), (None, None))
        is_same = reference is not None and reference() is array.buffer
        return slot if is_same and array.backend is self._recording.device else None

    def _slot(self, array: DeviceArray) -> int:
        slot = self._find(array)
        self._is_whole &= slot is not None
        return slot or 0

    def allocated(self, array: DeviceArray) -> None:
        slot = len(self._nodes) + len(self._recording.sizes)
        self._recording.sizes[slot] = array.size, array.dtype
        self._slots[id(array.buffer)] = weakref.ref(array.buffer), slot

    def launched(
        self,
        launch: CachedLaunch,
        arguments: Sequence[Any],
        scalars: Mapping[str, object],
        numbers: Mapping[str, Node],
        waits: bool,
    ) -> None:
        """`numbers` are the nodes that gave some of the scalars."""
        arrays = [arguments[position] for position in launch.direct_positions or ()]
        if not arrays or not all(isinstance(array, DeviceArray) for array in arrays):
            self._is_whole = False
            return
        given = [(n, self._position[numbers[s]]) for n, s in enumerate(scalars) if s in numbers]
        slots = [self._slot(array) for array in arrays]
        self._recording.steps.append(_Step(launch, slots, [*scalars.values()], given, waits, []))

    def finish(self) -> Recording | None:
        recording = self._recording
        for position, node in enumerate(self._nodes):
            was_pending, fusings = self._before[position]
            if was_pending and node.array:
                recording.results.append((position, self._slot(node.array)))
            if node.fusings != fusings:
                recording.fusings.append((position, node.fusings))
        last = {slot: step for step in recording.steps for slot in step.slots}
        results = {slot for _, slot in recording.results}
        for slot in last.keys() - results:
            last[slot].last_used.append(slot)
        return recording if self._is_whole and results <= last.keys() else None
