"""`playground doctor`: what this machine has, and whether kernels work on it."""

from __future__ import annotations

import argparse
import platform
import textwrap
from collections.abc import Mapping
from importlib import metadata
from typing import Any

_WIDTH = 100
_PACKAGES = ("kernel-playground", "numpy", "numba", "wgpu", "jupyterlab", "ipywidgets", "anywidget")
_DRIVERS = {
    "Linux": (
        "NVIDIA: install the proprietary driver with its Vulkan library, and libvulkan1.",
        "  In a container, also set NVIDIA_DRIVER_CAPABILITIES=all.",
        "AMD, Intel or no GPU: install Mesa's Vulkan drivers, which include a software adapter.",
        "  Debian, Ubuntu: sudo apt install mesa-vulkan-drivers libvulkan1",
        "  Fedora:         sudo dnf install mesa-vulkan-drivers vulkan-loader",
        "  Without root:   conda install -c conda-forge mesa-lavapipe",
    ),
    "Darwin": ("Metal is part of macOS: update the system. A virtual machine may have no GPU.",),
    "Windows": ("Install the current graphics driver from NVIDIA, AMD or Intel.",),
}


def add_command(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = commands.add_parser(
        "doctor", help="list this machine's devices and try a kernel on each"
    )
    parser.set_defaults(run=lambda options: doctor())


def doctor() -> int:
    """Exits with 1 if a back end that claims to be usable gets a small kernel wrong."""
    from playground.compiler.diagnostics import KernelError
    from playground.devices import registry

    versions = {name: _version(name) for name in _PACKAGES}
    _section(
        "Software", {"Python": platform.python_version(), "system": platform.platform(), **versions}
    )
    for name in registry.NAMES:
        for title, facts in registry.find(name).describe():
            _section(title, facts)

    status, faults = {}, 0
    for name in registry.NAMES:
        if (why := registry.unavailable(name)) is not None:
            status[name] = f"unavailable: {why}"
            continue
        device = registry.hardware(name)
        where = device.name + (" (a software adapter)" if device.software else "")
        fault = _try_kernel(name)
        faults += fault is not None
        status[name] = f"works on {where}" if fault is None else f"FAILS on {where}: {fault}"
    try:
        status["default"] = registry.default_name()
    except KernelError as error:
        status["default"] = f"FAILS: {error}"
        faults += 1
    _section("Back ends", status)

    if registry.why_no_gpu() and registry.cuda().unavailable():
        print("No GPU is in use. Kernels still run on the CPU. To get a driver:")
        for line in _DRIVERS.get(platform.system(), ("Install a Vulkan driver for your GPU.",)):
            print(f"  {line}")
    return 1 if faults else 0


def _try_kernel(backend: str) -> str | None:
    """What goes wrong with a small kernel on the back end, if anything does."""
    import numpy as np

    from playground.compiler.language import NAMES
    from playground.runtime.kernel import kernel
    from playground.tools.comparison.interface import compare

    index: Any = NAMES["index"]

    def square(x: Any, y: Any) -> None:
        i = index()
        y[i] = x[i] * x[i]

    x = np.arange(1001, dtype=np.float32)
    run = compare(kernel(square), x, np.empty_like(x), ref=x * x, on=backend).runs[backend]
    return None if run.ok else run.reason


def _version(distribution: str) -> str:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return "not installed"


def _section(title: str, facts: Mapping[str, str]) -> None:
    print(title)
    width = max(map(len, facts), default=0) + 2
    for name, value in facts.items():
        label = f"  {name:<{width}}"
        lines = textwrap.wrap(value, max(_WIDTH - len(label), 30), break_on_hyphens=False)
        print(label + f"\n{' ' * len(label)}".join(lines))
    print()
