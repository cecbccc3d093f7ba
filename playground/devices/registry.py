"""The devices of this process, and the settings that choose and tune them."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import cast

from playground.compiler.diagnostics import DeviceError, LaunchError, suggestion
from playground.devices import background
from playground.devices.cpu.device import CpuDevice
from playground.devices.cpu.workers import MAX_WORKERS
from playground.devices.cuda.device import CudaDevice
from playground.devices.protocol import DOCTOR, IN_BROWSER, Device, Hardware, Kind, Limits
from playground.devices.sim.device import SimDevice
from playground.devices.wgsl.device import WgslDevice

# Making a device is cheap: each opens its driver, and imports its libraries, on first use.
_ALL: list[Device] = [
    WgslDevice(),
    CudaDevice(),
    CpuDevice(),
    SimDevice(),
]
DEVICES = {device.name: device for device in _ALL}
NAMES = tuple(DEVICES)
# Those that a comparison runs unless it is told otherwise.
COMPILED = tuple(name for name in NAMES if DEVICES[name].kind is not Kind.SIMULATOR)
# The GPU of the page that shows a cell's output. A page answers only between cells, so this is a
# device only within a run that can wait until then, and it is not among the `NAMES`.
PAGE = "browser"
page_device: ContextVar[Device | None] = ContextVar("page_device", default=None)
_PAGE_HINT = (
    "Python runs in the browser here, so wgsl is the browser's GPU. Use that name."
    if IN_BROWSER
    else "A page answers only between cells, so no call can wait for it. Write %%kernel --on "
    "browser,\nand its run joins the output when the cell has ended."
)
_BUSY_HINT = (
    "A GPU cannot be stopped in the middle of a block. pg.sync() waits for it, and cpu is free.\n"
    "If it never ends, restart Python or the notebook's kernel."
)
_MAX_LOOP_BUDGET = 2_000_000_000  # the count of trips is an i32


@dataclass
class _Settings:
    backend: str | None = None
    loop_budget: int = 10_000_000


settings = _Settings()


def check_name(name: object) -> str:
    if isinstance(name, str) and name == PAGE:
        raise LaunchError(f"{PAGE} is a back end only for %%kernel --on", hint=_PAGE_HINT)
    if not isinstance(name, str) or name not in NAMES:
        hint = suggestion(str(name).lower(), NAMES) or f"The back ends are {', '.join(NAMES)}."
        raise LaunchError(f"there is no back end named {name!r}", hint=hint)
    return name


def resolved(name: str) -> str:
    """Where Python itself runs in the page, `wgsl` is the page's GPU."""
    return webgpu().name if IN_BROWSER and name == PAGE else name


def wants_page() -> bool:
    """Whether a cell that names no back end runs on the page's GPU too."""
    return not IN_BROWSER and bool(why_no_gpu() and unavailable("cuda"))


def find(name: str) -> Device:
    """The device, whether or not it can run here."""
    if (page := page_device.get()) and name == PAGE:
        return page
    return DEVICES[check_name(name)]


def usable(name: str) -> Device:
    if reason := unavailable(name):
        hint = f"To see what this machine has and how to get more, use {DOCTOR}."
        raise LaunchError(f"the {name} back end is not available: {reason}", hint=hint)
    return find(name)


def unavailable(name: str) -> str | None:
    return find(name).unavailable()


def kind(name: str | None) -> Kind | None:
    """None for what names no device, such as a plain function's place in a report."""
    if name == PAGE:
        return Kind.GPU
    return DEVICES[name].kind if name in DEVICES else None


def hardware(name: str) -> Hardware:
    return usable(name).hardware()


def limits(name: str) -> Limits:
    return find(name).limits()


def webgpu() -> WgslDevice:
    """The device that runs hand-written WGSL, and the default where it is a real GPU."""
    return cast(WgslDevice, DEVICES["wgsl"])


def cuda() -> CudaDevice:
    return cast(CudaDevice, DEVICES["cuda"])


def host() -> CpuDevice:
    return cast(CpuDevice, DEVICES["cpu"])


def fallback() -> Device:
    """The device that takes the work which the default one cannot do."""
    return simulator() if host().unavailable() else host()


def simulator() -> SimDevice:
    return cast(SimDevice, DEVICES["sim"])


def refuse_if_busy(name: str) -> None:
    if reason := find(name).why_busy():
        raise DeviceError(reason, hint=_BUSY_HINT)


def chosen_name() -> str | None:
    """The default back end, if the user has named one."""
    chosen = settings.backend or os.environ.get("PLAYGROUND_BACKEND")
    return check_name(chosen) if chosen else None


def why_no_gpu() -> str | None:
    if not (reason := unavailable("wgsl")) and (found := hardware("wgsl")).software:
        return f"the only adapter, {found.name}, is software that imitates a GPU"
    return reason


def automatic() -> Device:
    """The default where the user has named none."""
    if not why_no_gpu() or (host().unavailable() and not webgpu().unavailable()):
        return webgpu()
    return fallback() if unavailable("cuda") else find("cuda")


def default_name() -> str:
    return chosen_name() or automatic().name


def warm_up(*steps: Callable[[], object]) -> None:
    """Warms up the first device, runs the steps and warms up the others, all in the background."""
    first, *others = (device.warm_up for device in DEVICES.values())
    background.warm_up([first, *steps, *others])


def backends() -> list[str]:
    """The names of the back ends that can run on this machine.

    >>> "sim" in pg.backends()
    True
    """
    return [name for name in NAMES if not unavailable(name)]


def use(name: str | None) -> None:
    """Makes this the default back end. None goes back to the automatic choice.

    >>> pg.use("sim")
    >>> pg.tensor([1, 2]).device
    'sim'
    >>> pg.use(None)
    """
    if name is not None:
        usable(name)
    settings.backend = name


def sync() -> None:
    """Waits for every launch on device tensors, and raises the first error among them."""
    for device in DEVICES.values():
        device.sync()


def raise_earlier_faults() -> None:
    """Comes before a measurement, whose faults they are not. It may not need the GPU at all."""
    for device in DEVICES.values():
        if not device.why_busy():
            device.sync()


def set_threads(n: int) -> None:
    """Sets how many worker threads the cpu back end uses. The default is all usable cores.

    >>> pg.set_threads(1)  # for example, to time against a library that has one thread
    """
    host().threads = _count(n, "the number of threads", MAX_WORKERS)


def set_loop_budget(n: int) -> None:
    """Sets how many trips a thread may make in a loop whose bound is not known at launch.

    >>> @pg.kernel
    ... def endless(y):
    ...     while y[pg.index()] == 0:
    ...         pass
    >>> pg.set_loop_budget(100)
    >>> endless(np.zeros(1))
    Traceback (most recent call last):
    KernelError: ...
    >>> pg.set_loop_budget(10_000_000)  # the default
    """
    settings.loop_budget = _count(n, "the loop budget", _MAX_LOOP_BUDGET)


def set_sim_budget(*, steps: int | None = None, memory: int | None = None) -> None:
    """Sets how many steps one run of the simulator may take, and how many bytes it may hold.

    A budget that is not given stays as it is.

    >>> pg.set_sim_budget(steps=50_000_000)  # ten times the default
    """
    sim = simulator()
    sim.steps, sim.memory = (
        sim.steps if steps is None else _count(steps, "the number of steps", 2**62),
        sim.memory if memory is None else _count(memory, "the number of bytes", 2**62),
    )


def _count(n: int, what: str, most: int) -> int:
    count = operator.index(n)
    if not 1 <= count <= most:
        raise ValueError(f"{what} must be from 1 to {most:,}, not {count:,}")
    return count
