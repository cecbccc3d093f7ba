"""Which device a tensor lives on, and the warning when work leaves the default one."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from playground.compiler.diagnostics import FallbackWarning, LaunchError
from playground.devices import registry
from playground.devices.protocol import IN_BROWSER, Device, Kind
from playground.runtime.call import caller_level

_warned: set[str] = set()


class Place(NamedTuple):
    backend: Device
    movable: bool = False  # nobody asked for this back end by name, so cpu may be used instead


def place_named(name: str | None, *, quiet: bool = False) -> Place:
    if name := registry.chosen_name() if name is None else registry.check_name(name):
        return Place(registry.usable(name))
    if (device := registry.automatic()).kind is Kind.GPU:
        return Place(device, movable=True)
    if not (quiet or IN_BROWSER):  # where loading the magic has said so
        warn_once(
            "no GPU",
            f"Tensors run on {device.name}, because {registry.why_no_gpu()}. `playground doctor` "
            f'says how to get a driver; pg.use("{device.name}") chooses {device.name} and ends '
            "this warning.",
        )
    return Place(device)


def common_place(places: Sequence[Place]) -> Place:
    """The place for a result of tensors in these places, which must share a back end."""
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


def home(place: Place, size: int) -> Device:
    """Where a buffer of this many bytes is kept."""
    limit = place.backend.limits().array_bytes if place.movable else None
    if limit is None or size <= limit:
        return place.backend
    fallback = registry.fallback()
    warn_once(
        "size",
        f"A tensor of {size:,} bytes stays on {fallback.name}, with the work that uses it, because "
        f"the adapter's binding limit is {limit:,}.",
    )
    return fallback


def warn_once(cause: str, message: str) -> None:
    if cause not in _warned:
        warnings.warn(message, FallbackWarning, stacklevel=caller_level())
        _warned.add(cause)


@contextmanager
def without_fallback_warnings() -> Iterator[None]:
    """Each warning is given once in a process, so one that is hidden here stays to be given."""
    given = set(_warned)
    try:
        with warnings.catch_warnings(action="ignore", category=FallbackWarning):
            yield
    finally:
        _warned.intersection_update(given)
