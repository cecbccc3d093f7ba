"""What a sweep measured, as plain data that holds no array."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from playground.devices import registry
from playground.devices.protocol import Kind
from playground.runtime.timing import Samples

Status = Literal["pass", "agree", "fail", "differ", "unchecked", "reference"]


@dataclass(frozen=True)
class Point:
    size: int
    status: Status
    reason: str
    kernel: Samples | None  # with the arrays on the device; None where that cannot be timed apart
    total: Samples  # a whole call on NumPy arrays

    @property
    def wrong(self) -> bool:
        return self.status in ("fail", "differ")

    @property
    def trusted(self) -> bool:
        return self.status in ("pass", "agree", "reference")

    def time(self, transfers: bool) -> Samples | None:
        return self.total if transfers else self.kernel


@dataclass(frozen=True)
class Stop:
    """Why there is no point at `size` or beyond. A limit is no fault."""

    size: int
    reason: str
    fault: bool = False


@dataclass(eq=False)
class Series:
    """One kernel or function on one back end. Its points are in order of size."""

    label: str
    backend: str | None  # None for the reference, and for a function that launches nothing
    name: str  # such as "wgsl", or "tiled on wgsl" among several
    device: str = ""
    software: bool = False
    clock: str = "host clock"  # that of its kernel times
    points: list[Point] = field(default_factory=list)
    stop: Stop | None = None

    @property
    def is_reference(self) -> bool:
        return any(point.status == "reference" for point in self.points)

    @property
    def title(self) -> str:
        if registry.kind(self.backend) is not Kind.GPU:
            return self.name
        return f"{self.name} ({'software adapter' if self.software else 'GPU'})"


@dataclass
class Survey:
    name: str
    has_reference: bool
    series: list[Series] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    stop: Stop | None = None  # of all the series that were still growing

    @property
    def ok(self) -> bool:
        stops = [self.stop, *(each.stop for each in self.series)]
        return (
            bool(self.series)
            and all(each.points for each in self.series)
            and not any(point.wrong for each in self.series for point in each.points)
            and not any(stop and stop.fault for stop in stops)
        )

    def note(self, *texts: str) -> None:
        self.notes = list(dict.fromkeys([*self.notes, *texts]))
