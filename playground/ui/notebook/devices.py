"""The devices in words, for the status bar."""

from __future__ import annotations

from playground.compiler.diagnostics import counted
from playground.devices import registry
from playground.devices.cpu.machine import processor_name


def device_status() -> dict[str, object]:
    """Only what is known already. Opening an adapter takes time and memory, and after it a forked
    process cannot use the GPU; asking an open one waits for any thread that is launching."""
    device = registry.webgpu().status()
    if device is None:
        label, adapter = "GPU: not opened yet", "opens when a kernel first needs it"
    elif isinstance(device, str):
        label, adapter = "No GPU: CPU only", device
    elif device.software:
        label, adapter = "No GPU: software adapter", f"{device.name}, which imitates a GPU"
    else:
        label, adapter = f"GPU: {device.name}", device.name
    threads = counted(registry.host().threads, "thread")
    return {"label": label, "details": [f"wgsl: {adapter}", f"cpu: {processor_name()}, {threads}"]}
