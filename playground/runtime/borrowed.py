"""Arrays that another library keeps on an NVIDIA GPU, which kernels use where they lie."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import LaunchError, Span
from playground.compiler.ir import Type
from playground.devices import registry
from playground.devices.cuda.device import ALIGNMENT, Buffer
from playground.devices.protocol import Device
from playground.runtime.device_array import DeviceArray, OnDevice

_DEFAULT_STREAMS = (0, 1)


def is_on_cuda(value: object) -> bool:
    """PyTorch's interface refuses a tensor that needs gradients, so it is asked another way."""
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        return bool(value.is_cuda)
    return hasattr(value, "__cuda_array_interface__")


@dataclass(frozen=True, eq=False)
class _Bytes:
    """Equal to any that it overlaps."""

    start: int
    stop: int

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Bytes) and self.start < other.stop and other.start < self.stop


class Borrowed(DeviceArray):
    """It keeps its owner alive. A launch gets a copy on the GPU only if it is not aligned."""

    __slots__ = ("_bytes", "_owner", "_writable", "stream")

    def __init__(self, owner: Any, name: str, span: Span | None) -> None:
        if reason := registry.cuda().unavailable():
            message = (
                f"{name} is on an NVIDIA GPU, but the cuda back end is not available: {reason}"
            )
            raise LaunchError(message, span, f"Pass {name}.cpu(), or {name}.get() for CuPy.")
        if any(getattr(owner, sign, bool)() for sign in ("is_conj", "is_neg")):
            hint = f"Pass {name}.resolve_conj().resolve_neg()."
            raise LaunchError(f"PyTorch has yet to compute the signs of {name}", span, hint)
        facts, dtype, is_tracked = _described(owner)
        shape, (address, is_read_only) = tuple(facts["shape"]), facts["data"]
        super().__init__(registry.cuda(), Buffer(address), shape, dtype)
        packed = [dtype.itemsize * int(np.prod(shape[n + 1 :])) for n in range(len(shape))]
        axes = zip(shape, facts.get("strides") or packed, packed, strict=True)
        if self.size and any(length > 1 and own != wanted for length, own, wanted in axes):
            hint = f"Pass {name}.contiguous(), or cupy.ascontiguousarray({name})."
            raise LaunchError(f"{name} is on the GPU, but not in C order", span, hint)
        if facts.get("mask") is not None or (self.size and not registry.cuda().holds(address)):
            raise LaunchError(f"{name} has a mask, or is not on the first GPU", span)
        self._owner, self.stream = owner, int(facts.get("stream") or 0)
        self._bytes = _Bytes(address, address + self.size * dtype.itemsize)
        self._writable = not (is_read_only or is_tracked)

    @property
    def writable(self) -> bool:
        return self._writable

    @property
    def signature(self) -> Hashable:
        return super().signature, self._writable

    @property
    def memory(self) -> object:
        return self._bytes

    def is_same(self, other: Any) -> bool:
        form = self.buffer.address, self.shape, self.dtype
        return isinstance(other, Borrowed) and form == (
            other.buffer.address,
            other.shape,
            other.dtype,
        )

    def overlaps(self, other: Any) -> bool:
        return isinstance(other, OnDevice) and self._bytes == other.memory

    def ready_buffer(self, written: bool) -> Any:
        if written:
            self._note_write()
        return None if self._bytes.start % ALIGNMENT else self.buffer

    def for_reading(self, backend: Device) -> DeviceArray:
        if not self._bytes.start % ALIGNMENT:
            return self
        aligned = DeviceArray.empty(backend, self.shape, self.dtype)
        registry.cuda().copy(aligned.buffer, self.buffer, self.size * self.dtype.itemsize)
        return aligned

    def written(self, array: DeviceArray) -> None:
        self._note_write()
        if array is not self:
            registry.cuda().copy(self.buffer, array.buffer, self.size * self.dtype.itemsize)

    def _note_write(self) -> None:
        """So that autograd refuses a value that it saved before."""
        if (torch := sys.modules.get("torch")) and isinstance(self._owner, torch.Tensor):
            torch.autograd.graph.increment_version(self._owner)

    def numpy(self) -> NDArray[Any]:
        with in_stream_order([self]):
            return super().numpy()


def _described(owner: Any) -> tuple[dict[str, Any], np.dtype[Any], bool]:
    """Its interface, its dtype, and whether autograd is watching it."""
    if not ((torch := sys.modules.get("torch")) and isinstance(owner, torch.Tensor)):
        facts = owner.__cuda_array_interface__
        is_record = facts["typestr"][1] == "V" and "descr" in facts
        return facts, np.dtype(facts["descr" if is_record else "typestr"]), False
    is_brain = owner.dtype is torch.bfloat16
    plain = owner.detach()
    facts = dict((plain.view(torch.int16) if is_brain else plain).__cuda_array_interface__)
    facts["stream"] = torch.cuda.current_stream(owner.device).cuda_stream
    dtype = Type.BF16.dtype if is_brain else np.dtype(facts["typestr"])
    return facts, dtype, owner.requires_grad and torch.is_grad_enabled()


@contextmanager
def in_stream_order(values: Iterable[object]) -> Iterator[None]:
    """What runs inside follows the work that their owners have queued, and precedes the rest."""
    streams = {each.stream for each in values if isinstance(each, Borrowed)}
    streams = streams.difference(_DEFAULT_STREAMS)
    for stream in streams:
        registry.cuda().order(stream, 0)
    try:
        yield
    finally:
        for stream in streams:
            registry.cuda().order(0, stream)
