"""Compiles a call of a shader and runs it, with each stage timed apart."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import LaunchError, Listing
from playground.devices import registry
from playground.devices.wgsl.device import WgslDevice
from playground.devices.wgsl.handwritten import Launch, Refusal, Request
from playground.devices.wgsl.slices import Load
from playground.runtime.device_array import DeviceArray, OnDevice
from playground.runtime.foreign import note_write
from playground.runtime.shaders import limits
from playground.runtime.shaders.call import ShaderCall
from playground.runtime.shaders.guards import RECORD_WORDS, Guarded
from playground.runtime.shaders.host import explain_fault
from playground.runtime.shaders.layouts import round_up
from playground.runtime.shaders.messages import refusal_error
from playground.runtime.shaders.packing import Packing


def wgsl() -> WgslDevice:
    return cast(WgslDevice, registry.usable(registry.webgpu().name))


class ShaderTrial:
    """Compiles when it is made."""

    def __init__(self, call: ShaderCall) -> None:
        self._call, self._backend = call, wgsl()
        interface, device = call.interface, self._backend.handwritten
        limits.check_calls(interface)
        limits.check_thread_memory(interface, call.constants)
        if self._backend.hardware().name.endswith("OpenGL"):
            limits.check_opengl_layouts(interface)
        self.beyond_portable = self._check_limits()
        surplus = {packing.binding.name: packing.surplus for packing in call.packings}
        budget = registry.settings.loop_budget if call.checked else None
        most = self._backend.limits().bindings or math.inf
        has_room = len(interface.usage.variables("storage")) < most  # for the record of faults
        self._guarded = guarded = Guarded(
            interface,
            call.constants,
            call.size,
            surplus,
            budget,
            device.loop_cap,
            check_stores=call.checked and has_room,
        )
        self._bindings = [binding for binding in interface.bindings if binding.used]
        kinds = (*(binding.kind for binding in self._bindings), *["storage"] * guarded.has_record)
        kinds += ("uniform",) * guarded.sliced
        groups = call.dispatch.groups
        work = math.prod(groups) * math.prod(call.size) * guarded.thread_work
        load = Load(math.prod(groups), max(1, work), object(), guessed=guarded.sliced)
        self._launch = Launch(groups, load, guarded.sliced)
        start = time.perf_counter()
        try:
            request = Request(guarded.text, guarded.entry_point, kinds, self._constants())
            self._pipeline, self.cached = device.compile(request)
        except Refusal as refusal:
            raise refusal_error(refusal, interface.span) from None
        self.compile_seconds = time.perf_counter() - start

        self.warnings = call.warnings
        self.listing = guarded.listing()
        self.extra_listings: dict[str, Callable[[], Listing]] = {}
        self.printed: str | None = None  # by the first run, even if that faults
        self._contents = dict(call.contents)
        self._buffers: dict[str, tuple[Any, int]] = {}  # with the bytes that are bound

    @property
    def clock(self) -> str:
        return self._backend.clock()

    def _check_limits(self) -> list[str]:
        call, here = self._call, self._backend.limits()
        facts = call.interface, call.constants, call.size, call.packings
        for fact, limit, span, hint in limits.excesses(*facts, here):
            raise LaunchError(f"{fact}; the limit on this adapter is {limit:,}", span, hint)
        return [
            f"This runs here, but not on every GPU: {fact}; WebGPU's portable limit is {limit:,}."
            for fact, limit, _, _ in limits.excesses(*facts, here.portable or here)
        ]

    def _constants(self) -> tuple[tuple[str, float], ...]:
        """wgpu knows an override by its @id, if it has one."""
        call, found = self._call, []
        for name, value in call.overrides.items():
            number = call.interface.overrides[name].arguments("id")
            found.append((str(call.constants.integer(number[0])) if number else name, float(value)))
        return tuple(found)

    def upload(self, arrays: Mapping[str, NDArray[Any]]) -> float:
        """The first call gives every array; later ones give those to reset."""
        start = time.perf_counter()
        self._contents |= arrays
        for packing in self._call.packings:
            name = packing.binding.name
            if name not in self._buffers or any(slot.name in arrays for slot in packing.slots):
                self._upload(packing)
        self._backend.sync()
        return time.perf_counter() - start

    def _upload(self, packing: Packing) -> None:
        name = packing.binding.name
        self._buffers.pop(name, None)  # frees its memory for the new one
        data = packing.pack({s.name: np.asarray(self._contents[s.name]) for s in packing.slots})
        if packing.binding.kind == "uniform":
            self._buffers[name] = self._backend.handwritten.uniform(data), round_up(len(data), 16)
        else:
            self._buffers[name] = self._backend.upload(data, name), len(data)

    def run(self, timed: bool = True) -> float:
        call, backend = self._call, self._backend
        if not math.prod(call.dispatch.groups):
            return 0.0
        buffers, records = [], {}

        def record(role: str, words: int, dtype: type) -> tuple[Any, int]:
            data: NDArray[Any] = np.zeros(words, dtype)
            records[role] = backend.upload(data, f"the record of {role}"), data
            return records[role][0], data.nbytes

        for binding in self._bindings:
            if binding.slots:
                buffers.append(self._buffers[binding.name])
            elif call.log and call.interface.annotations.on(binding.variable, "prints"):
                buffers.append(record("prints", call.log.array.shape[0], np.uint32))
            else:
                buffers.append(record("faults", -(-binding.layout.size // 4), np.int32))
        if self._guarded.has_record:
            buffers.append(record("guards", RECORD_WORDS, np.uint32))
        with backend.turn:
            seconds = backend.handwritten.run(self._pipeline, buffers, self._launch, timed)
            for buffer, data in records.values():
                backend.download(buffer, data)
        self._read_records({role: data for role, (_, data) in records.items()})
        return seconds

    def _read_records(self, records: Mapping[str, NDArray[Any]]) -> None:
        call, annotation = self._call, self._call.interface.annotations.last("prints")
        if annotation and call.log and "prints" in records and self.printed is None:
            self.printed = annotation.attempt(partial(call.log.text, records["prints"]))
        if "faults" in records and records["faults"][0]:
            raise explain_fault(call.interface, records["faults"].tolist(), call.names, call.launch)
        if "guards" in records and (error := self._guarded.fault(records["guards"].tolist())):
            raise error

    def download(self) -> tuple[dict[str, NDArray[Any]], float]:
        start = time.perf_counter()
        outputs: dict[str, NDArray[Any]] = {}
        for packing in self._call.packings:
            outputs |= self._download(packing)
        return outputs, time.perf_counter() - start

    def _download(self, packing: Packing) -> dict[str, NDArray[Any]]:
        if not (written := [slot for slot in packing.slots if slot.written]):
            return {}
        data = np.empty(packing.size, np.uint8)
        self._backend.download(self._buffers[packing.binding.name][0], data)
        return {s.name: packing.unpack(s, data, self._contents[s.name].shape) for s in written}

    def run_in_place(self) -> None:
        """Updates the caller's arrays. A tensor that needs no gaps stays on the device."""
        resident = self._resident()
        others = [packing for packing in self._call.packings if packing not in resident]
        for packing in others:
            self._upload(packing)
        written: list[tuple[OnDevice, DeviceArray]] = []
        for packing, tensor in resident.items():
            writes = packing.slots[0].written
            array = (tensor.for_writing if writes else tensor.for_reading)(self._backend)
            self._buffers[packing.binding.name] = array.buffer, packing.size
            written += [(tensor, array)] * writes
        try:
            self.run(timed=False)
        finally:
            print(self.printed or "", end="")
        for tensor, array in written:
            tensor.written(array)
        for packing in others:
            for name, values in self._download(packing).items():
                cast(Any, self._contents[name])[...] = values
                note_write(self._contents[name])

    def _resident(self) -> dict[Packing, OnDevice]:
        found: dict[Packing, OnDevice] = {}
        for packing in self._call.packings:
            slot = packing.plain
            tensor = self._contents[slot.name] if slot else None
            if not isinstance(tensor, OnDevice) or tensor.backend is not self._backend:
                continue
            # Any bytes that fill up the last word must be zeros, which a buffer's padding is not.
            fits = packing.size <= tensor.size * tensor.dtype.itemsize
            # wgpu refuses a buffer that is bound twice, if either binding may write.
            if fits and all(other.memory is not tensor.memory for other in found.values()):
                found[packing] = tensor
        return found
