"""The two things that wgpu's native library offers and its Python API does not."""

from __future__ import annotations

from typing import Any

_KEEP_BOUNDS_CHECKS = 1


def create_module(device: Any, text: str, *, keep_bounds_checks: bool) -> Any:
    """A shader module without wgpu's loop counters, which slow loops threefold.

    That is safe for generated code alone: it bounds its own loops, and checks its own accesses
    unless the user asked for no checks.
    """
    try:
        from wgpu.backends.wgpu_native import _api as api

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


def timestamp_period(device: Any) -> float | None:
    """Seconds for each tick of a timestamp query, or None if that cannot be found out."""
    try:
        from wgpu.backends.wgpu_native import _api as api

        return float(api.libf.wgpuQueueGetTimestampPeriod(device.queue._internal)) * 1e-9
    except (ImportError, AttributeError):
        return None
