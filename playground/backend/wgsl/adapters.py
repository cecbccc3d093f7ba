"""Finds the adapter to use, and describes all that there are."""

from __future__ import annotations

import os
from typing import Any

from playground.backend.protocol import Device

_FEATURES = ("shader-f16", "shader-f64", "shader-int64", "subgroup", "shader-float32-atomic")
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

    return wgpu.gpu


def choose_adapter() -> Any:
    """The fastest adapter. `WGPU_BACKEND_TYPE` confines the choice to one graphics API."""
    return _gpu().request_adapter_sync(power_preference="high-performance")


def identify(adapter: Any) -> Device:
    info = adapter.info
    return Device(f"{info['device']}, {info['backend_type']}", info["adapter_type"] == "CPU")


def describe_adapters(chosen: Device | None) -> list[tuple[str, dict[str, str]]]:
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
