"""Every call into wgpu's native library that goes round its Python API."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from functools import cache
from typing import Any

_KEEP_BOUNDS_CHECKS = 1


@cache
def _api() -> Any:
    return importlib.import_module("wgpu.backends.wgpu_native._api")


class Batch:
    """Records dispatches into one submission, with the plain calls of webgpu.h.

    wgpu's wrapper objects would take longer than a fast kernel runs. Recording reports its errors
    when it is finished.
    """

    def __init__(self, device: Any) -> None:
        self._device = device
        self._open: tuple[Any, Any] | None = None
        self.count = 0

    def add(self, pipeline: Any, group: Any, groups: Sequence[int]) -> None:
        lib, null = _api().lib, _api().ffi.NULL
        if self._open is None:
            encoder = lib.wgpuDeviceCreateCommandEncoder(self._device._internal, null)
            self._open = encoder, lib.wgpuCommandEncoderBeginComputePass(encoder, null)
        compute = self._open[1]
        lib.wgpuComputePassEncoderSetPipeline(compute, pipeline._internal)
        lib.wgpuComputePassEncoderSetBindGroup(compute, 0, group._internal, 0, null)
        lib.wgpuComputePassEncoderDispatchWorkgroups(compute, *groups)
        self.count += 1

    def submit(self) -> None:
        if self._open is None:
            return
        api = _api()
        # Forgotten first, since submitting the same commands twice aborts the process.
        (encoder, compute), self._open, self.count = self._open, None, 0
        try:
            api.lib.wgpuComputePassEncoderEnd(compute)
            api.lib.wgpuComputePassEncoderRelease(compute)
            commands = api.libf.wgpuCommandEncoderFinish(encoder, api.ffi.NULL)
            api.libf.wgpuQueueSubmit(self._device.queue._internal, 1, [commands])
            api.lib.wgpuCommandBufferRelease(commands)
        finally:
            api.lib.wgpuCommandEncoderRelease(encoder)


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
