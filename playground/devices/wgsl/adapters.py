"""Finds the adapter to use, and describes all that there are."""

from __future__ import annotations

import os
from functools import partial
from typing import Any

from playground.devices.protocol import Hardware, Limits
from playground.devices.wgsl import native
from playground.devices.wgsl.c_types import parse_names_quickly
from playground.devices.wgsl.codegen.features import Features

_FEATURES = ("shader-f16", "shader-f64", "shader-int64", "subgroup", "shader-float32-atomic")
# Its subgroups have 32 lanes, as have Apple's. Other makers' drivers choose for each shader, and
# wgpu reports a range of 4 to 128 for all.
_NVIDIA = 0x10DE
_WEBGPU = Limits(256, (256, 256, 64), 16 << 10, array_bytes=128 << 20, bindings=8)
_LIMITS = {
    "threads in a block": "max-compute-invocations-per-workgroup",
    "shared bytes in a block": "max-compute-workgroup-storage-size",
    "bytes in one array": "max-storage-buffer-binding-size",
    "storage buffers": "max-storage-buffers-per-shader-stage",
}


def _gpu() -> Any:
    if "XDG_RUNTIME_DIR" not in os.environ:
        # With no desktop, Mesa's device-selection layer only prints errors.
        os.environ.setdefault("NODEVICE_SELECT", "1")
    import wgpu

    parse_names_quickly(native._api().ffi)
    return wgpu.gpu


def choose_adapter() -> Any:
    """The fastest adapter. `WGPU_BACKEND_TYPE` confines the choice to one graphics API."""
    request = partial(_gpu().request_adapter_sync, power_preference="high-performance")
    adapter = request()
    if not _uses_fxc(adapter):
        return adapter
    # FXC's optimiser can take `(2 * i + 1) % 4` for 1. The driver optimises the shader anyway.
    native.disable_fxc_optimiser()
    return request()


def _uses_fxc(adapter: Any) -> bool:
    """FXC is the HLSL compiler that comes with Windows. Only its successor, DXC, has subgroups."""
    return adapter.info["backend_type"] == "D3D12" and "subgroup" not in adapter.features


def choose_features(adapter: Any) -> tuple[Features, list[str]]:
    """What shaders for this adapter may use, and the features to ask it for."""
    names: list[str] = []

    def use(feature: str, wanted: bool = True) -> bool:
        names.extend([feature] if wanted and feature in adapter.features else [])
        return feature in names

    info, int64 = adapter.info, use("shader-int64")
    features = Features(
        int64=int64,
        float64=use("shader-f64", int64),
        float16=use("shader-f16"),
        float_atomics=use("shader-float32-atomic"),
        atomics64=use("shader-int64-atomic-all-ops", int64),
        subgroups=use("subgroup")  # hand-written shaders may use them whatever their size
        and (info["vendor_id"] == _NVIDIA or info["device"].startswith("Apple")),
        exact_components=info["backend_type"] == "Vulkan",
        # Microsoft's FXC does, and Metal is always asked for fast maths.
        flips_comparisons=info["backend_type"] not in ("Vulkan", "OpenGL"),
        indexes_vectors=not _uses_fxc(adapter),
        simulates_loops=_uses_fxc(adapter),
        glsl_layouts=info["backend_type"] == "OpenGL",
    )
    return features, names


def identify(adapter: Any) -> Hardware:
    info = adapter.info
    return Hardware(f"{info['device']}, {info['backend_type']}", info["adapter_type"] == "CPU")


def limits_of(device: Any) -> Limits:
    limits = device.limits
    x, y, z = (limits[f"max-compute-workgroup-size-{axis}"] for axis in "xyz")
    threads = limits["max-compute-invocations-per-workgroup"]
    shared = limits["max-compute-workgroup-storage-size"]
    largest = min(limits["max-storage-buffer-binding-size"], limits["max-buffer-size"])
    bindings = limits["max-storage-buffers-per-shader-stage"]
    return Limits(threads, (x, y, z), shared, largest // 16 * 16, _WEBGPU, bindings)


def describe_adapters(chosen: Hardware | None) -> list[tuple[str, dict[str, str]]]:
    try:
        adapters = _gpu().enumerate_adapters_sync()
    except Exception:  # whatever keeps wgpu from loading is reported as the back end's reason
        return []
    sections = []
    for adapter in adapters:
        device = identify(adapter)
        features = [name for name in (*_FEATURES, "timestamp-query") if name in adapter.features]
        facts = {
            "kind": "software adapter" if device.software else adapter.info["adapter_type"],
            "driver": adapter.info["description"] or "unknown",
            "features": ", ".join(features) or "none",
            **{label: f"{adapter.limits[key]:,}" for label, key in _LIMITS.items()},
        }
        sections.append((f"Adapter: {device.name}{' (in use)' * (device == chosen)}", facts))
    return sections
