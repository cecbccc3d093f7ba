"""Every call into wgpu's native library that goes round its Python API."""

from __future__ import annotations

import importlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from playground.compiler.diagnostics.errors import DeviceError

_KEEP_BOUNDS_CHECKS = 1
_awaited: list[tuple[list[int], Any]] = []  # callbacks must outlive a wait that is given up


@cache
def _api() -> Any:
    return importlib.import_module("wgpu.backends.wgpu_native._api")


class Batch:
    """Records commands into one submission, with the plain calls of webgpu.h.

    wgpu's wrapper objects would take longer than a fast kernel runs, and an interrupt that came
    during one of their finalisers would be lost. Recording reports its errors when it is finished.
    """

    def __init__(self, device: Any) -> None:
        self._device = device
        self._encoder: Any = None
        self._pass: Any = None
        self.count = 0  # of dispatches
        self.has_uploads = False  # the queue has its own to send with the next submission

    def add(self, pipeline: Any, group: Any, groups: Sequence[int]) -> None:
        lib, null = _api().lib, _api().ffi.NULL
        if self._pass is None:
            self._pass = lib.wgpuCommandEncoderBeginComputePass(self._outside_a_pass(), null)
        compute = self._pass
        lib.wgpuComputePassEncoderSetPipeline(compute, pipeline._internal)
        lib.wgpuComputePassEncoderSetBindGroup(compute, 0, group._internal, 0, null)
        lib.wgpuComputePassEncoderDispatchWorkgroups(compute, *groups)
        self.count += 1

    def start_clock(self, queries: Any) -> None:
        """The dispatches that follow are a pass, whose start and end go into the two queries."""
        api = _api()
        indices = {"beginningOfPassWriteIndex": 0, "endOfPassWriteIndex": 1}
        writes = api.ffi.new(
            "WGPUPassTimestampWrites *", {"querySet": queries._internal, **indices}
        )
        options = api.ffi.new("WGPUComputePassDescriptor *", {"timestampWrites": writes})
        self._pass = api.lib.wgpuCommandEncoderBeginComputePass(self._outside_a_pass(), options)

    def resolve(self, queries: Any, target: Any) -> None:
        resolve = _api().lib.wgpuCommandEncoderResolveQuerySet
        resolve(self._outside_a_pass(), queries._internal, 0, 2, target._internal, 0)

    def copy(self, source: Any, start: int, target: Any, offset: int, size: int) -> None:
        copy = _api().lib.wgpuCommandEncoderCopyBufferToBuffer
        copy(self._outside_a_pass(), source._internal, start, target._internal, offset, size)

    def _outside_a_pass(self) -> Any:
        api = _api()
        if (compute := self._pass) is not None:
            self._pass = None
            api.lib.wgpuComputePassEncoderEnd(compute)
            api.lib.wgpuComputePassEncoderRelease(compute)
        if self._encoder is None:
            create = api.lib.wgpuDeviceCreateCommandEncoder
            self._encoder = create(self._device._internal, api.ffi.NULL)
        return self._encoder

    def submit(self, *, uploads_too: bool = False) -> None:
        if self._encoder is None and not (uploads_too and self.has_uploads):
            return
        api = _api()
        # Forgotten first, since submitting the same commands twice aborts the process.
        encoder, self._encoder, self.count = self._outside_a_pass(), None, 0
        self.has_uploads = False
        try:
            poll()
            commands = api.libf.wgpuCommandEncoderFinish(encoder, api.ffi.NULL)
            api.libf.wgpuQueueSubmit(self._device.queue._internal, 1, [commands])
            api.lib.wgpuCommandBufferRelease(commands)
        finally:
            api.lib.wgpuCommandEncoderRelease(encoder)


def never_release(device: Any) -> None:
    """Releasing a device waits for it, which hangs if it is busy and aborts if it is lost."""
    _api().lib.wgpuDeviceAddRef(device._internal)
    _api().lib.wgpuQueueAddRef(device.queue._internal)


def poll() -> None:
    """Calls back for the work that has ended, and marks a device that its driver has lost."""
    api = _api()
    api.lib.wgpuInstanceProcessEvents(api.get_wgpu_instance())


def is_wgpu_error(error: Exception) -> bool:
    return type(error).__module__.startswith("wgpu")


def raise_if_lost(device: Any) -> None:
    """wgpu has no question for this, so it is asked to make the cheapest thing that it can."""
    api = _api()
    empty = api.ffi.new("WGPUPipelineLayoutDescriptor *")
    layout = api.libf.wgpuDeviceCreatePipelineLayout(device._internal, empty)
    api.lib.wgpuPipelineLayoutRelease(layout)


def _callback(c_type: str) -> tuple[list[int], dict[str, Any]]:
    """A list that will get the status, and the callback that puts it there.

    It runs no Python code, in which an interrupt would be raised and then lost with the status.
    """
    api, status = _api(), list[int]()
    append = api.ffi.callback("void(int)", status.append)
    _awaited[:] = [*(each for each in _awaited if not each[0]), (status, append)]
    mode = api.lib.WGPUCallbackMode_AllowProcessEvents
    return status, {"mode": mode, "callback": api.ffi.cast(c_type, append)}


def when_idle(device: Any) -> list[int]:
    """A list that a `poll` fills once all that has been submitted has ended."""
    status, callback = _callback("WGPUQueueWorkDoneCallback")
    _api().lib.wgpuQueueOnSubmittedWorkDone(device.queue._internal, callback)
    return status


def start_mapping(buffer: Any, size: int, writable: bool) -> list[int]:
    """A list that a `poll` fills once the buffer is mapped."""
    api, (status, callback) = _api(), _callback("WGPUBufferMapCallback")
    mode = api.lib.WGPUMapMode_Write if writable else api.lib.WGPUMapMode_Read
    api.libf.wgpuBufferMapAsync(buffer._internal, mode, 0, size, callback)
    return status


@contextmanager
def mapped_bytes(buffer: Any, size: int, status: list[int]) -> Iterator[Any]:
    api = _api()
    if status != [api.lib.WGPUMapAsyncStatus_Success]:
        raise DeviceError("the GPU's driver failed to copy an array", hint="Run it again.")
    yield api.ffi.buffer(api.lib.wgpuBufferGetMappedRange(buffer._internal, 0, size), size)
    api.libf.wgpuBufferUnmap(buffer._internal)


def create_module(device: Any, text: str, *, keep_bounds_checks: bool) -> Any:
    """A shader module without wgpu's loop counters, which slow loops threefold.

    That is safe for generated code alone: it bounds its own loops, and checks its own accesses
    unless the user asked for no checks.
    """
    try:
        api = _api()
        create = api.libf.wgpuDeviceCreateShaderModuleTrusted
        source = api.new_struct_p("WGPUShaderSourceWGSL *", code=api.to_c_string_view(text))
        source.chain.sType = api.lib.WGPUSType_ShaderSourceWGSL
        descriptor = api.new_struct_p(
            "WGPUShaderModuleDescriptor *",
            nextInChain=api.ffi.cast("WGPUChainedStruct *", source),
            label=api.to_c_string_view(""),
        )
    except (ImportError, AttributeError):
        return device.create_shader_module(code=text)
    handle = create(device._internal, descriptor, _KEEP_BOUNDS_CHECKS if keep_bounds_checks else 0)
    return api.GPUShaderModule("", handle, device)


@cache
def disable_fxc_optimiser() -> None:
    """For adapters that are requested later. wgpu's only switch is an instance's debug flag.

    The flags of an instance are fixed, so this replaces it. Devices of the old one go on working.
    """
    helpers: Any = importlib.import_module("wgpu.backends.wgpu_native._helpers")
    extras = importlib.import_module("wgpu.backends.wgpu_native.extras")
    helpers._the_instance = None
    extras.set_instance_extras(flags=["Debug"], dx12_compiler="fxc")


def timestamp_period(device: Any) -> float | None:
    """Seconds for each tick of a timestamp query, or None if that cannot be found out."""
    try:
        return float(_api().libf.wgpuQueueGetTimestampPeriod(device.queue._internal)) * 1e-9
    except (ImportError, AttributeError):
        return None
