"""The back ends of this process, and the settings that choose and tune them."""

from __future__ import annotations

import operator
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar, cast

from playground.compiler.diagnostics import LaunchError, suggestion
from playground.compiler.diagnostics.errors import DeviceError
from playground.devices.cpu.workers import MAX_WORKERS
from playground.devices.protocol import Backend, Device, Limits

if TYPE_CHECKING:
    from playground.devices.cpu.device import CpuBackend
    from playground.devices.sim.device import SimBackend
    from playground.devices.wgsl.device import WgslBackend

_T = TypeVar("_T")
NAMES = ("wgsl", "cpu", "sim")
COMPILED = NAMES[:2]  # those that a comparison runs unless it is told otherwise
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
_opened: dict[str, Backend] = {}
_opening = threading.Lock()


def check_name(name: object) -> str:
    if not isinstance(name, str) or name not in NAMES:
        hint = suggestion(str(name).lower(), NAMES) or f"The back ends are {', '.join(NAMES)}."
        raise LaunchError(f"there is no back end named {name!r}", hint=hint)
    return name


def find(name: str) -> Backend:
    """The back end, whether or not it can run here."""
    if check_name(name) not in _opened:
        with _opening:
            if name == "wgsl":
                from playground.devices.wgsl.device import WgslBackend

                _opened.setdefault(name, WgslBackend())
            elif name == "sim":
                from playground.devices.sim.device import SimBackend

                _opened.setdefault(name, SimBackend())
            else:
                from playground.devices.cpu.device import CpuBackend

                _opened.setdefault(name, CpuBackend())
    return _opened[name]


def usable(name: str) -> Backend:
    if reason := unavailable(name):
        hint = "Run `playground doctor` to see what this machine has and how to get a driver."
        raise LaunchError(f"the {name} back end is not available: {reason}", hint=hint)
    return _opened[name]


def unavailable(name: str) -> str | None:
    return find(name).unavailable()


def device(name: str) -> Device:
    return usable(name).device()


def is_downclocked(name: str) -> bool:
    """Whether the back end is on a GPU that has lowered its clock for want of work."""
    gpu = _usable_gpu(name)
    return gpu is not None and gpu.is_downclocked()


def wake(name: str) -> None:
    """Comes before timing. For a drowsy GPU it takes about half a second, and else next to none."""
    if gpu := _usable_gpu(name):
        gpu.wake()


def why_busy(name: str) -> str | None:
    """A launch would wait for such a back end, but a comparison does without it."""
    return cast("WgslBackend", find(name)).why_busy() if name == "wgsl" else None


def refuse_if_busy(name: str) -> None:
    if reason := why_busy(name):
        raise DeviceError(reason, hint=_BUSY_HINT)


def clock_note(name: str) -> str | None:
    """What a reader of its times must know, if it has had to give up its own clock."""
    return cast("WgslBackend", find(name)).clock_note() if name == "wgsl" else None


def by_one_clock(name: str, measure: Callable[[], _T]) -> _T:
    """Measures again if the back end gave up its own clock on the way."""
    note, result = clock_note(name), measure()
    return result if clock_note(name) == note else measure()


def _usable_gpu(name: str) -> WgslBackend | None:
    return cast("WgslBackend", find(name)) if name == "wgsl" and not unavailable(name) else None


def describe(name: str) -> list[tuple[str, dict[str, str]]]:
    return find(name).describe()


def chosen_name() -> str | None:
    """The default back end, if the user has named one."""
    chosen = settings.backend or os.environ.get("PLAYGROUND_BACKEND")
    return check_name(chosen) if chosen else None


def why_no_gpu() -> str | None:
    if not (reason := unavailable("wgsl")) and (found := device("wgsl")).software:
        return f"the only adapter, {found.name}, is software that imitates a GPU"
    return reason


def default_name() -> str:
    return chosen_name() or ("cpu" if why_no_gpu() else "wgsl")


def limits(name: str) -> Limits:
    return find(name).limits()


def warm_up() -> None:
    """Starts importing and exercising Numba in the background."""
    if not unavailable("cpu"):
        _cpu().warm_up()


def _cpu() -> CpuBackend:
    return cast("CpuBackend", find("cpu"))


def simulator() -> SimBackend:
    return cast("SimBackend", find("sim"))


def backends() -> list[str]:
    """The names of the back ends that can run on this machine."""
    return [name for name in NAMES if not unavailable(name)]


def use(name: str | None) -> None:
    """Makes this the default back end. None goes back to the automatic choice."""
    if name is not None:
        usable(name)
    settings.backend = name


def sync() -> None:
    """Waits for every launch on device tensors, and raises the first error among them."""
    for backend in list(_opened.values()):
        backend.sync()


def raise_earlier_faults() -> None:
    """Comes before a measurement, whose faults they are not. It may not need the GPU at all."""
    for name, backend in list(_opened.items()):
        if not why_busy(name):
            backend.sync()


def set_threads(n: int) -> None:
    """Sets how many worker threads the cpu back end uses. The default is all usable cores."""
    _cpu().threads = _count(n, "the number of threads", MAX_WORKERS)


def set_loop_budget(n: int) -> None:
    """Sets how many trips a thread may make in a loop whose bound is not known at launch."""
    settings.loop_budget = _count(n, "the loop budget", _MAX_LOOP_BUDGET)


def set_sim_budget(*, steps: int | None = None, memory: int | None = None) -> None:
    """Sets how many steps one run of the simulator may take, and how many bytes it may hold."""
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
