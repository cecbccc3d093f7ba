"""Lays arrays out in a binding's buffer, with WGSL's gaps, and takes them out again."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import LaunchError
from playground.runtime.layout import packed
from playground.runtime.shaders.interface import Binding, Slot
from playground.runtime.shaders.layouts import Layout, round_up


class Packing:
    """One binding, for arguments of these sizes."""

    def __init__(self, binding: Binding, sizes: Mapping[str, int]) -> None:
        self.binding = binding
        self.slots = [slot for slot in binding.slots if slot.used]
        lengths = {s: _length(s, sizes[s.name]) for s in self.slots if s.field.open_ended}
        self.length = next(iter(lengths.values()), 0)
        for slot, length in lengths.items():
            if length != self.length:
                raise LaunchError(
                    f"{slot.name} has {length:,} elements, but {next(iter(lengths)).name} "
                    f"has {self.length:,}",
                    slot.span,
                    "They are fields of one array of structs, and so need one length.",
                )
        start, stride = _open_end(binding.layout)
        # A binding is never empty, and holds whole words and at least its type's own size.
        self.size = round_up(max(binding.layout.size, start + self.length * stride), 4)
        # So this many elements, which the argument lacks, would count towards arrayLength.
        self.surplus = (self.size - start) // stride - self.length if lengths else 0

    @property
    def plain(self) -> Slot | None:
        """The slot whose array, byte for byte, is the whole binding."""
        slot, *others = self.binding.slots
        field = slot.field
        inner = math.prod(length or 1 for length in field.shape[1:]) * field.type.size
        dense = slot.holds or (field.open_ended and field.strides[0] == inner)
        return slot if dense and not others else None

    def pack(self, arrays: Mapping[str, NDArray[Any]]) -> NDArray[np.uint8]:
        if (plain := self.plain) and arrays[plain.name].nbytes == self.size:
            return packed(arrays[plain.name]).reshape(-1).view(np.uint8)
        data = np.zeros(self.size, np.uint8)
        for slot in self.slots:
            view = self._view(slot, data, arrays[slot.name].size)
            view[...] = arrays[slot.name].reshape(view.shape)
        return data

    def unpack(self, slot: Slot, data: NDArray[np.uint8], shape: tuple[int, ...]) -> NDArray[Any]:
        return packed(self._view(slot, data, math.prod(shape))).reshape(shape)

    def _view(self, slot: Slot, data: NDArray[np.uint8], size: int) -> NDArray[Any]:
        if slot.holds:
            return np.ndarray(size, slot.holds.dtype, data)
        shape = [self.length if length is None else length for length in slot.field.shape]
        return np.ndarray(shape, slot.type.dtype, data, slot.field.offset, slot.field.strides)


def _length(slot: Slot, size: int) -> int:
    if slot.holds:
        return -(-size * slot.holds.size // slot.field.strides[0])
    return size // math.prod(length or 1 for length in slot.field.shape)


def _open_end(layout: Layout) -> tuple[int, int]:
    """The offset and stride of the array of run-time size, or zeros if there is none."""
    _, offset, last = layout.members[-1] if layout.members else (None, 0, layout)
    return (offset, last.element.stride) if last.element and last.count is None else (0, 0)
