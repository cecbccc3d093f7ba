"""Which device a tensor lives on, and the warning when work leaves the default one."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import NamedTuple

from playground.compiler.diagnostics import FallbackWarning, LaunchError
from playground.devices.protocol import Backend
from playground.runtime import backends
from playground.runtime.call import caller_level

_warned: set[str] = set()


class Place(NamedTuple):
    backend: Backend
    movable: bool = False  # nobody asked for this back end by name, so cpu may stand in


def place_named(name: str | None, *, quiet: bool = False) -> Place:
    if name := backends.chosen_name() if name is None else backends.check_name(name):
        return Place(backends.usable(name))
    if (reason := backends.why_no_gpu()) is None:
        return Place(backends.usable("wgsl"), movable=True)
    if quiet:
        return Place(backends.usable("cpu"))
    warn_once(
        "no GPU",
        f"Tensors run on cpu, because {reason}. `playground doctor` says how to get a driver; "
        'pg.use("cpu") chooses cpu and ends this warning.',
    )
    return Place(backends.usable("cpu"))


def meeting(places: Sequence[Place]) -> Place:
    first = places[0]
    for other in places:
        if other.backend is not first.backend:
            one, two = first.backend.name, other.backend.name
            raise LaunchError(
                f"a tensor on {one} meets a tensor on {two}",
                hint=f"Copy one over with pg.tensor(t, on={one!r}) or pg.tensor(t, on={two!r}).",
            )
        if not other.movable:
            first = other
    return first


def home(place: Place, size: int) -> Backend:
    """Where a buffer of this many bytes is kept."""
    limit = backends.limits(place.backend.name).array_bytes if place.movable else None
    if limit is None or size <= limit:
        return place.backend
    warn_once(
        "size",
        f"A tensor of {size:,} bytes stays on cpu, with the work that uses it, because the "
        f"adapter's binding limit is {limit:,}.",
    )
    return backends.usable("cpu")


def warn_once(cause: str, message: str) -> None:
    if cause not in _warned:
        warnings.warn(message, FallbackWarning, stacklevel=caller_level())
        _warned.add(cause)
