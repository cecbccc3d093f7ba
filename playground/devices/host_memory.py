"""The memory that this process may really use. Every budget is a share of it."""

from __future__ import annotations

import copy
import ctypes
import gc
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar
from weakref import WeakSet

from playground.compiler.diagnostics import KernelError, LaunchError

_T = TypeVar("_T")
_ROOT = Path("/")
_ASSUMED_BYTES = 4 << 30  # where the system does not tell, as in a browser
_UNLIMITED = 1 << 62  # version 1 of control groups gives more than this for no limit
_RESERVE = 64 << 20  # for all that the estimates of work leave out
_COMPILER_BYTES = 16 << 20
_NEGLIGIBLE = 1 << 20
_HINT = (
    "Your variables are kept. Use smaller arrays, or delete variables that you do not need.\n"
    "A comparison holds up to 12 copies of its arrays. A plain call of the kernel needs far less."
)


class HostMemoryError(LaunchError, MemoryError):
    """The process has no room for some work."""


class Limit(NamedTuple):
    size: int
    source: str
    used: Callable[[], int]  # as this limit counts it
    fatal: bool  # beyond it the process is killed or swapped out, where others fail an allocation

    def __str__(self) -> str:
        return f"{self.size / 1e6:,.0f} MB ({self.source})"


class Holder(Protocol):
    def reclaim(self, size: int) -> None:
        """Frees about `size` bytes, if it can."""


holders: WeakSet[Holder] = WeakSet()  # of memory that is only kept for convenience


@cache
def limits() -> tuple[Limit, ...]:
    """The limits on this process's memory, smallest first."""
    found = [*_physical(), *_resource_limits(), *_cgroups()]
    with suppress(KeyError, ValueError):
        found.append(Limit(int(os.environ["MEM_LIMIT"]), "JupyterHub's limit", _resident, True))
    real = (limit for limit in found if 0 < limit.size < _UNLIMITED)
    return tuple(sorted(real, key=lambda limit: limit.size))


def memory_limit() -> int:
    return limits()[0].size if limits() else _ASSUMED_BYTES


def budget(share: float, most: int) -> int:
    return min(most, int(share * memory_limit()))


def cache_entries(entry_bytes: int, most: int) -> int:
    """How many entries of about this size one cache of compiled code may keep."""
    return max(8, budget(1 / 32, most * entry_bytes) // entry_bytes)


def spare_bytes() -> int:
    return max(0, min(map(_spare, limits()), default=_ASSUMED_BYTES) - _RESERVE)


def make_room(size: int) -> None:
    """Frees garbage and cached memory, if work that takes `size` bytes would not fit."""
    limits.cache_clear()  # a limit can be changed while the process runs
    if size > _NEGLIGIBLE and spare_bytes() < size:
        _collect()
        for holder in list(holders):
            holder.reclaim(max(0, size - spare_bytes()))
        _collect()


def require(size: int, work: str) -> None:
    """Refuses work that takes `size` bytes, if a limit would end the process for it."""
    for limit in limits() if size > _NEGLIGIBLE else ():
        if limit.fatal:
            _require(limit, size + _RESERVE, work)


def require_to_compile() -> None:
    """Refuses to compile near a limit, as LLVM and the drivers abort if an allocation fails."""
    for limit in limits():
        if not limit.fatal:
            _require(limit, _COMPILER_BYTES, "compile the kernel")


def _require(limit: Limit, size: int, work: str) -> None:
    if _spare(limit) < size:
        make_room(size)
        if (spare := _spare(limit)) < size:
            raise HostMemoryError(
                f"there is not enough memory to {work}: that takes about {size / 1e6:,.0f} MB, "
                f"and {max(0, spare) / 1e6:,.0f} MB are left of {limit}",
                hint=_HINT,
            )


def freeing_on_failure(work: Callable[[], _T]) -> _T:
    """Frees failed work's arrays, which a notebook's last traceback would keep.

    It also gives a failed allocation a message of ours.
    """
    try:
        return work()
    except (KernelError, MemoryError) as error:
        clear_frames(error)
        cause = error if isinstance(error, MemoryError) else error.__cause__
        if not isinstance(cause, MemoryError):
            raise
        limit = f" within this process's limit of {limits()[0]}" if limits() else ""
        message = f"there is not enough memory{limit}. {cause}".strip()
        ours = isinstance(cause, KernelError)
        refusal = copy.copy(cause) if ours else HostMemoryError(message, hint=_HINT)
        del cause
    raise refusal  # with no context, since even cleared frames hold their functions' closures


def clear_frames(error: BaseException | None) -> None:
    """Frees the local variables in the tracebacks of the error and of its whole context chain."""
    while error is not None:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__


def _spare(limit: Limit) -> int:
    with suppress(ImportError, OSError):
        return limit.size - limit.used()
    return limit.size


def _collect() -> None:
    gc.collect()
    if sys.platform == "linux":
        with suppress(AttributeError):  # only glibc has it, and keeps freed pages until then
            ctypes.CDLL(None).malloc_trim(0)


def _usage(measure: str) -> int:
    import psutil

    return int(getattr(psutil.Process().memory_info(), measure))


_resident = partial(_usage, "rss")


def _physical() -> Iterator[Limit]:
    with suppress(ImportError, OSError, ValueError):
        if hasattr(os, "sysconf"):
            size = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        else:
            import psutil

            size = psutil.virtual_memory().total
        yield Limit(size, "the machine's memory", _resident, True)


def _resource_limits() -> Iterator[Limit]:
    if sys.platform == "linux":  # macOS does not enforce them
        import resource

        kinds = (
            (resource.RLIMIT_DATA, "ulimit -d", "data"),
            (resource.RLIMIT_AS, "ulimit -v", "vms"),
        )
        for kind, source, measure in kinds:
            yield Limit(resource.getrlimit(kind)[0], source, partial(_usage, measure), False)


def _cgroups() -> Iterator[Limit]:
    """The limits of its control group and each ancestor. A container sees its own as the root."""
    try:
        lines = (_ROOT / "proc/self/cgroup").read_bytes().splitlines()
    except OSError:
        return
    for _, controllers, path in (os.fsdecode(line).split(":", 2) for line in lines):
        if not controllers:
            files, counters = ["memory.max", "memory.high"], ["anon", "shmem"]
        elif "memory" in controllers.split(","):  # version 1
            files, counters = ["memory.limit_in_bytes"], ["total_rss", "total_shmem"]
        else:
            continue
        own = Path(path.lstrip("/"))
        for group in (_ROOT / "sys/fs/cgroup" / controllers / each for each in (own, *own.parents)):
            used = partial(_group_usage, group, counters)
            for file in files:
                with suppress(OSError, ValueError):  # there is no such file, or it says "max"
                    yield Limit(int((group / file).read_bytes()), "its control group", used, True)


def _group_usage(group: Path, counters: list[str]) -> int:
    """The bytes that the group's processes use, less the file cache, which can be dropped."""
    rows = (line.split() for line in (group / "memory.stat").read_text("ascii").splitlines())
    return sum(int(count) for name, count in rows if name in counters)
