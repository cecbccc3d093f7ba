"""The devices in words, for the status bar."""

from __future__ import annotations

from typing import Any

from playground.compiler.diagnostics import counted
from playground.devices.cpu.machine import processor_name
from playground.runtime import backends


def device_status() -> dict[str, object]:
    """Only what is known already. Opening an adapter takes time and memory, and after it a forked
    process cannot use the GPU; asking an open one waits for any thread that is launching."""
    wgsl: Any = backends._opened.get("wgsl")
    if wgsl is None or not (wgsl._gpu or wgsl._problem):
        label, adapter = "GPU: not opened yet", "opens when a kernel first needs it"
    elif wgsl._gpu is None:
        label, adapter = "No GPU: CPU only", wgsl._problem
    elif (device := wgsl._gpu.identity).software:
        label, adapter = "No GPU: software adapter", f"{device.name}, which imitates a GPU"
    else:
        label, adapter = f"GPU: {device.name}", device.name
    threads = counted(backends._cpu().threads, "thread")
    return {"label": label, "details": [f"wgsl: {adapter}", f"cpu: {processor_name()}, {threads}"]}
