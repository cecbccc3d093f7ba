"""The driver on wgpu-native. No other module of the device touches wgpu.

Commands are recorded with the plain calls of webgpu.h, through wgpu's private API, which is why
its version is pinned. Its wrapper objects would take longer than a fast kernel runs, and an
interrupt that came during one of their finalisers would be lost.

wgpu aborts the process if a submission or a blocking wait meets a lost device. Its plain poll only
marks the device as lost, after which making anything on it raises. So a wait here is a loop of
polls, and commands are finished, which raises, straight after a poll and before they are submitted.
"""

from __future__ import annotations

import importlib
import math
import os
import time
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import DeviceError
from playground.devices.cache import Cache
from playground.devices.wgsl.adapters import choose_features
from playground.devices.wgsl.c_types import parse_names_quickly
from playground.devices.wgsl.driver import (
    DYNAMIC_UNIFORM,
    Adapter,
    Failure,
    NoAdapter,
    Pipeline,
    ShaderSource,
)

_NATIVE = "wgpu.backends.wgpu_native"
_KEEP_BOUNDS_CHECKS = 1
_NVIDIA = 0x10DE
_CHUNK = 32 << 20  # the most that one staging buffer holds
_SMALL = 256 << 10  # up to here, the queue's own upload is the quicker
_TO_DEVICE, _TO_HOST = "MAP_WRITE|COPY_SRC", "MAP_READ|COPY_DST"
# A wait polls without a pause for this many seconds, since some systems cannot sleep for less than
# a millisecond. It then sleeps for a small share of the time so far, which bounds the error of a
# time that is taken by the host's clock. A software adapter needs the core that polling takes.
_SPIN, _SOFTWARE_SPIN, _SLEEP_SHARE, _LONGEST_SLEEP = 2e-2, 3e-4, 1 / 32, 5e-3


def _entry_point() -> Any:
    if "XDG_RUNTIME_DIR" not in os.environ:
        # With no desktop, Mesa's device-selection layer only prints errors.
        os.environ.setdefault("NODEVICE_SELECT", "1")
    import wgpu

    parse_names_quickly(importlib.import_module(f"{_NATIVE}._api").ffi)
    return wgpu.gpu


def _described(adapter: Any) -> Adapter:
    keys = "device", "backend_type", "adapter_type", "vendor_id", "description"
    name, api, kind, vendor, description = (adapter.info[key] for key in keys)
    # Other makers' drivers choose for each shader, and wgpu reports a range of 4 to 128 for all.
    lanes = 32 if vendor == _NVIDIA or name.startswith("Apple") else 0
    return Adapter(name, api, kind, description, adapter.features, adapter.limits, lanes)


def all_adapters() -> list[Adapter]:
    return [_described(adapter) for adapter in _entry_point().enumerate_adapters_sync()]


def _fastest_adapter() -> Any:
    """`WGPU_BACKEND_TYPE` confines the choice to one graphics API."""
    request = partial(_entry_point().request_adapter_sync, power_preference="high-performance")
    try:
        adapter = request()
    except Exception as error:
        if "Request adapter failed" in str(error):
            raise NoAdapter("no GPU adapter was found") from None
        raise
    if not _described(adapter).uses_fxc:
        return adapter
    # FXC's optimiser can take `(2 * i + 1) % 4` for 1. The driver optimises the shader anyway.
    _disable_fxc_optimiser()
    return request()


@cache
def _disable_fxc_optimiser() -> None:
    """For adapters that are requested later. wgpu's only switch is an instance's debug flag.

    The flags of an instance are fixed, so this replaces it. Devices of the old one go on working.
    """
    helpers: Any = importlib.import_module(f"{_NATIVE}._helpers")
    helpers._the_instance = None
    extras = importlib.import_module(f"{_NATIVE}.extras")
    extras.set_instance_extras(flags=["Debug"], dx12_compiler="fxc")


class _Callback:
    """Collects the status of a wait. It runs no Python, in which an interrupt would be lost."""

    def __init__(self, api: Any) -> None:
        self.status: list[int] = []
        self._function = api.ffi.callback("void(int)", self.status.append)
        mode = api.lib.WGPUCallbackMode_AllowProcessEvents
        self.when_idle, self.when_mapped = (
            {"mode": mode, "callback": api.ffi.cast(c_type, self._function)}
            for c_type in ("WGPUQueueWorkDoneCallback", "WGPUBufferMapCallback")
        )


_callbacks: list[_Callback] = []  # one must outlive a wait that is given up, and its device too


class WgpuDriver:
    clock_step, in_process = 0.0, True
    now = staticmethod(time.perf_counter)

    def __init__(self) -> None:
        """Opens the fastest adapter."""
        adapter = _fastest_adapter()
        self.adapter = _described(adapter)
        timed = "timestamp-query" in adapter.features
        features = choose_features(self.adapter)[1] + ["timestamp-query"] * timed
        self.device = device = adapter.request_device_sync(required_features=features)
        self._api = api = importlib.import_module(f"{_NATIVE}._api")
        # The second raises wgpu's errors. Recording needs none: it reports when it is finished.
        self._lib, self._checked, self._ffi = api.lib, api.libf, api.ffi
        self._checked_extend = api.libf._make_proxy_func("wgpuCommandEncoderFinish", list.extend)
        self._instance, self._queue = api.get_wgpu_instance(), device.queue._internal
        # Releasing a device waits for it, which hangs if it is busy and aborts if it is lost.
        api.lib.wgpuDeviceAddRef(device._internal)
        api.lib.wgpuQueueAddRef(self._queue)
        self._layouts: Cache[tuple[str, ...], tuple[Any, Any]] = Cache(64)
        self._staging: dict[str, Any] = {}
        self._encoder: Any = None
        self._pass: Any = None
        self._pipeline: Pipeline | None = None  # the one that the pass has set
        self._has_writes = False
        self._spin = _SOFTWARE_SPIN if self.adapter.type == "CPU" else _SPIN
        self._offset = api.ffi.new("uint32_t[1]")
        self._empty_layout = api.ffi.new("WGPUPipelineLayoutDescriptor *")
        self.tick = None
        if timed:
            self.tick = float(api.libf.wgpuQueueGetTimestampPeriod(self._queue)) * 1e-9
            self._queries = device.create_query_set(type="timestamp", count=2)
            self._ticks = device.create_buffer(size=16, usage="QUERY_RESOLVE|COPY_SRC")

    def create_buffer(self, size: int, *, uniform: bool = False) -> Any:
        usage = "UNIFORM|COPY_DST" if uniform else "STORAGE|COPY_SRC|COPY_DST"
        return self.device.create_buffer(size=size, usage=usage)

    def create_pipeline(self, source: ShaderSource) -> Pipeline:
        module = self._create_module(source)
        if source.entry_point is None:
            return Pipeline(None, None)
        layout, whole = self._layouts.get(source.kinds, lambda: self._create_layouts(source.kinds))
        stage = {"entry_point": source.entry_point, "constants": dict(source.constants)}
        made = self.device.create_compute_pipeline(
            layout=whole, compute={"module": module, **stage}
        )
        return Pipeline(made, layout)

    def _create_module(self, source: ShaderSource) -> Any:
        if source.checks == "all":
            return self.device.create_shader_module(code=source.text)
        api = self._api
        text = api.new_struct_p("WGPUShaderSourceWGSL *", code=api.to_c_string_view(source.text))
        text.chain.sType = api.lib.WGPUSType_ShaderSourceWGSL
        descriptor = api.new_struct_p(
            "WGPUShaderModuleDescriptor *",
            nextInChain=api.ffi.cast("WGPUChainedStruct *", text),
            label=api.to_c_string_view(""),
        )
        flags = _KEEP_BOUNDS_CHECKS if source.checks == "bounds" else 0
        create = self._checked.wgpuDeviceCreateShaderModuleTrusted
        return api.GPUShaderModule(
            "", create(self.device._internal, descriptor, flags), self.device
        )

    def _create_layouts(self, kinds: Sequence[str]) -> tuple[Any, Any]:
        """That of the bind group, and that of a pipeline which has it."""
        dynamic = {"type": "uniform", "has_dynamic_offset": True}
        buffers = (dynamic if kind == DYNAMIC_UNIFORM else {"type": kind} for kind in kinds)
        entries = [
            {"binding": number, "visibility": "COMPUTE", "buffer": buffer}
            for number, buffer in enumerate(buffers)
        ]
        layout = self.device.create_bind_group_layout(entries=entries)
        return layout, self.device.create_pipeline_layout(bind_group_layouts=[layout])

    def create_bind_group(self, pipeline: Pipeline, buffers: Sequence[tuple[Any, int]]) -> Any:
        entries = [
            {"binding": number, "resource": {"buffer": buffer, "offset": 0, "size": size}}
            for number, (buffer, size) in enumerate(buffers)
        ]
        return self.device.create_bind_group(layout=pipeline.layout, entries=entries)

    def write(self, buffer: Any, offset: int, data: bytes | NDArray[np.uint8]) -> None:
        self._has_writes = True
        if len(data) <= _SMALL:
            write, pointer = self._checked.wgpuQueueWriteBuffer, self._ffi.from_buffer(data)
            write(self._queue, buffer._internal, offset, pointer, len(data))
            return
        for start in range(0, len(data), _CHUNK):
            chunk = data[start : start + _CHUNK]
            staging = self._take_staging(_TO_DEVICE, len(chunk))
            memory = self._map(staging, len(chunk), self._lib.WGPUMapMode_Write)
            self._ffi.memmove(memory, chunk, len(chunk))
            self._unmap(staging, _TO_DEVICE)
            self._copy(staging, 0, buffer, offset + start, len(chunk))
            self.submit()

    def read(self, *copies: tuple[Any, NDArray[np.uint8]]) -> None:
        """A chunk of each array shares one submission and one wait with the others."""
        start, pending = 0, [copy for copy in copies if len(copy[1])]
        while pending:
            lengths = [min(_CHUNK, -(-len(into) // 4) * 4 - start) for _, into in pending]
            staging, offset = self._take_staging(_TO_HOST, sum(lengths)), 0
            for (buffer, _), length in zip(pending, lengths, strict=True):
                self._copy(buffer, start, staging, offset, length)
                offset += length
            self.submit()
            memory, offset = self._map(staging, offset, self._lib.WGPUMapMode_Read), 0
            for (_, into), length in zip(pending, lengths, strict=True):
                chunk = into[start : start + length]
                self._ffi.memmove(chunk, memory + offset, len(chunk))
                offset += length
            self._unmap(staging, _TO_HOST)
            start += _CHUNK
            pending = [copy for copy in pending if len(copy[1]) > start]

    def _take_staging(self, usage: str, size: int) -> Any:
        """It is put back only once unmapped, as submitting a mapped buffer aborts the process."""
        staging = self._staging.pop(usage, None)
        if staging is None or staging.size < size:
            staging = self.device.create_buffer(size=1 << (size - 1).bit_length(), usage=usage)
        return staging

    def _unmap(self, staging: Any, usage: str) -> None:
        self._lib.wgpuBufferUnmap(staging._internal)
        self._staging[usage] = staging

    def _copy(self, source: Any, start: int, target: Any, offset: int, size: int) -> None:
        copy = self._lib.wgpuCommandEncoderCopyBufferToBuffer
        copy(self._outside_a_pass(), source._internal, start, target._internal, offset, size)

    def _map(self, buffer: Any, size: int, mode: int) -> Any:
        """The address of the buffer's first bytes, once the work that uses them has ended."""
        start = partial(self._checked.wgpuBufferMapAsync, buffer._internal, mode, 0, size)
        status = self._await(lambda callback: start(callback.when_mapped))
        if status != self._lib.WGPUMapAsyncStatus_Success:
            self._raise_if_lost()
            raise DeviceError("the GPU's driver failed to copy an array", hint="Run it again.")
        address = self._lib.wgpuBufferGetMappedRange(buffer._internal, 0, size)
        return self._ffi.cast("char *", address)

    def dispatch(
        self, pipeline: Pipeline, group: Any, offset: int | None, workgroups: Sequence[int]
    ) -> None:
        lib, compute = self._lib, self._pass or self._begin_pass(self._ffi.NULL)
        if pipeline is not self._pipeline:
            self._pipeline = None
            lib.wgpuComputePassEncoderSetPipeline(compute, pipeline.handle._internal)
            self._pipeline = pipeline
        self._offset[0], dynamic = offset or 0, offset is not None
        lib.wgpuComputePassEncoderSetBindGroup(compute, 0, group._internal, dynamic, self._offset)
        lib.wgpuComputePassEncoderDispatchWorkgroups(compute, *workgroups)

    def _begin_pass(self, options: Any) -> Any:
        encoder, self._pipeline = self._outside_a_pass(), None
        # Python takes an interrupt after a call but not after unpacking, so no open pass is lost.
        (self._pass,) = map(self._lib.wgpuCommandEncoderBeginComputePass, [encoder], [options])
        return self._pass

    def _outside_a_pass(self) -> Any:
        if (compute := self._pass) is not None:
            self._pass = None
            self._lib.wgpuComputePassEncoderEnd(compute)
            self._lib.wgpuComputePassEncoderRelease(compute)
        if self._encoder is None:
            create = self._lib.wgpuDeviceCreateCommandEncoder
            self._encoder = create(self.device._internal, self._ffi.NULL)
        return self._encoder

    def submit(self, *, writes_too: bool = False) -> None:
        if self._encoder is None and not (writes_too and self._has_writes):
            return
        lib, encoder, commands = self._lib, self._outside_a_pass(), list[Any]()
        # Tensors count on these commands, so an interrupt must not drop them, and submitting them
        # twice aborts the process. An iterator makes its call once, however often it is asked.
        finish = map(lib.wgpuCommandEncoderFinish, [encoder], [self._ffi.NULL])
        send = map(lib.wgpuQueueSubmit, [self._queue], [1], [commands])
        try:
            self._encoder, self._has_writes = None, False
            lib.wgpuInstanceProcessEvents(self._instance)
            self._checked_extend(commands, finish)
            next(send)
        except KeyboardInterrupt:
            lib.wgpuInstanceProcessEvents(self._instance)
            self._checked_extend(commands, finish)
            self._raise_if_lost()
            next(send, None)
            raise
        finally:
            for finished in commands:
                lib.wgpuCommandBufferRelease(finished)
            lib.wgpuCommandEncoderRelease(encoder)

    def wait(self, deadline: float = math.inf) -> bool:
        def start(callback: _Callback) -> None:
            self._lib.wgpuQueueOnSubmittedWorkDone(self._queue, callback.when_idle)
            self._lib.wgpuInstanceProcessEvents(self._instance)
            self._raise_if_lost()  # asked while the device works, since that takes 15 microseconds

        return self._await(start, deadline) is not None

    def _await(self, start: Callable[[_Callback], None], deadline: float = math.inf) -> int | None:
        """The status that the callback gets, or None if the deadline comes first."""
        for callback in _callbacks:
            if callback.status:  # it has been called, so it is free
                break
        else:
            _callbacks.append(callback := _Callback(self._api))
        status, poll = callback.status, self._lib.wgpuInstanceProcessEvents
        began = time.perf_counter()
        status.clear()
        start(callback)
        poll(self._instance)
        while not status and (now := time.perf_counter()) < deadline:
            if now - began > self._spin:
                self._raise_if_lost()
                time.sleep(min((now - began) * _SLEEP_SHARE, _LONGEST_SLEEP))
            poll(self._instance)
        if self.adapter.api == "D3D12":  # which reports the work of a lost device as done
            self._raise_if_lost()
        return status[0] if status else None

    def _raise_if_lost(self) -> None:
        """wgpu has no question for this, so it is asked to make the cheapest thing that it can."""
        create = self._checked.wgpuDeviceCreatePipelineLayout
        self._lib.wgpuPipelineLayoutRelease(create(self.device._internal, self._empty_layout))

    def start_clock(self) -> None:
        indices = {"beginningOfPassWriteIndex": 0, "endOfPassWriteIndex": 1}
        new, queries = self._ffi.new, self._queries._internal
        writes = new("WGPUPassTimestampWrites *", {"querySet": queries, **indices})
        self._begin_pass(new("WGPUComputePassDescriptor *", {"timestampWrites": writes}))

    def read_clock(self) -> tuple[int, int]:
        # Only after the wait: resolved in the submission that takes them, Metal's are mostly wrong.
        resolve = self._lib.wgpuCommandEncoderResolveQuerySet
        resolve(self._outside_a_pass(), self._queries._internal, 0, 2, self._ticks._internal, 0)
        self.submit()
        ticks = np.zeros(2, np.uint64)
        self.read((self._ticks, ticks.view(np.uint8)))
        return int(ticks[0]), int(ticks[1])

    def failure(self, error: Exception) -> Failure | None:
        if not type(error).__module__.startswith("wgpu"):
            return None
        try:
            self._raise_if_lost()
        except Exception:
            return Failure.LOST
        full = "OutOfMemory" in type(error).__name__ or "not enough memory" in str(error).lower()
        return Failure.OUT_OF_MEMORY if full else Failure.REFUSED

    def place(self, error: Exception) -> None:
        """wgpu has only its words, in which it underlines the place."""
