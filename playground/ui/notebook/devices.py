"""The devices in words, for the status bar."""

from __future__ import annotations

from playground.compiler.diagnostics import counted
from playground.devices import registry
from playground.devices.cpu.machine import processor_name


def device_status() -> dict[str, object]:
    """It uses only what is known already, so that a cell's end never waits for a device."""
    device = registry.webgpu().status()
    if device is None:
        label, adapter = "GPU: not opened yet", "it was still opening when the last cell ended"
    elif isinstance(device, str):
        label, adapter = "No GPU: CPU only", device
    elif device.software:
        label, adapter = "No GPU: software adapter", f"{device.name}, which imitates a GPU"
    else:
        label, adapter = f"GPU: {device.name}", device.name
    threads = counted(registry.host().threads, "thread")
    return {"label": label, "details": [f"wgsl: {adapter}", f"cpu: {processor_name()}, {threads}"]}
