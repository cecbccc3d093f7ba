"""What `pg.sweep` returns: its measurements, which hold no array, and their crossovers.

Every public name of `Sweep` and `Crossover` is part of the stable interface.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from playground.devices import registry
from playground.devices.protocol import Kind
from playground.runtime.display import render
from playground.runtime.timing import Samples

Status = Literal["pass", "agree", "fail", "differ", "unchecked", "reference"]
if TYPE_CHECKING:
    from matplotlib.figure import Figure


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
    """Why there is no point at `size` or beyond. Reaching a limit is not a `fault`."""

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
class SweepReport:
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


class Sweep:
    """Times against sizes. It displays as a plot with its crossovers, and prints as a table.

    >>> @pg.kernel
    ... def double(x, y):
    ...     y[pg.index()] = 2 * x[pg.index()]
    >>> inputs = lambda n: (np.ones(n), np.zeros(n))
    >>> result = pg.sweep(double, inputs, sizes=[4, 16], ref=lambda x: 2 * x, on="sim")
    >>> bool(result)
    True
    """

    def __init__(self, report: SweepReport) -> None:
        self._report = report

    @property
    def ok(self) -> bool:
        """Every series has a point, no point is wrong, and no fault stopped anything.

        >>> @pg.kernel
        ... def double(x, y):
        ...     y[pg.index()] = 2 * x[pg.index()]
        >>> inputs = lambda n: (np.ones(n), np.zeros(n))
        >>> result = pg.sweep(double, inputs, sizes=[4, 16], ref=lambda x: 2 * x, on="sim")
        >>> result.ok
        True
        """
        return self._report.ok

    @property
    def rows(self) -> list[dict[str, Any]]:
        """A dict for each point, with times in seconds. `pandas.DataFrame` takes the list.

        >>> @pg.kernel
        ... def double(x, y):
        ...     y[pg.index()] = 2 * x[pg.index()]
        >>> inputs = lambda n: (np.ones(n), np.zeros(n))
        >>> result = pg.sweep(double, inputs, sizes=[4, 16], ref=lambda x: 2 * x, on="sim")
        >>> [(row["size"], row["status"]) for row in result.rows if row["backend"]]
        [(4, 'pass'), (16, 'pass')]
        """
        return [
            {
                "series": series.name,
                "label": series.label,
                "backend": series.backend,
                "size": point.size,
                "status": point.status,
                "reason": point.reason,
                **_columns("kernel", point.kernel),
                **_columns("total", point.total),
            }
            for series in self._report.series
            for point in series.points
        ]

    @property
    def crossovers(self) -> list[Crossover]:
        """Where wgsl overtakes cpu, and where each overtakes the reference.

        >>> @pg.kernel
        ... def double(x, y):
        ...     y[pg.index()] = 2 * x[pg.index()]
        >>> inputs = lambda n: (np.ones(n), np.zeros(n))
        >>> result = pg.sweep(double, inputs, sizes=[4, 16], ref=lambda x: 2 * x, on="cpu")
        >>> [crossover.rival for crossover in result.crossovers]
        ['reference']
        """
        return crossovers(self._report.series)

    def figure(self) -> Figure:
        """The plot, as a Matplotlib figure.

        >>> @pg.kernel
        ... def double(x, y):
        ...     y[pg.index()] = 2 * x[pg.index()]
        >>> inputs = lambda n: (np.ones(n), np.zeros(n))
        >>> result = pg.sweep(double, inputs, sizes=[4, 16], ref=lambda x: 2 * x, on="sim")
        >>> result.figure()
        <...Figure ...>
        """
        return render("sweep", "figure", self._report)

    def __bool__(self) -> bool:
        # An object is true by default, which would let `assert pg.sweep(...)` pass on a failure.
        return self.ok

    def __repr__(self) -> str:
        return render("sweep", "text", self._report)

    def _repr_html_(self) -> str:
        return render("sweep", "html", self._report)


def _columns(name: str, times: Samples | None) -> dict[str, float | None]:
    values = (times.median, times.low, times.high) if times else (None, None, None)
    return dict(zip((name, f"{name}_low", f"{name}_high"), values, strict=True))


@dataclass(frozen=True)
class Crossover:
    """`series` overtakes `rival` between the sizes `behind` and `ahead`. It prints as a sentence.

    `ahead` is None if it never does. `behind` is None then, and if it is never clearly slower
    before that. `up_to` is the largest size at which the two were compared.
    """

    series: str
    rival: str
    transfers: bool
    behind: int | None
    ahead: int | None
    up_to: int
    _sentence: str = field(repr=False, compare=False)

    def __str__(self) -> str:
        return self._sentence


def crossovers(series: Sequence[Series]) -> list[Crossover]:
    found = (crossover(*pair) for pair in _pairs(series))
    return [each for each in found if each is not None]


def _pairs(series: Sequence[Series]) -> Iterator[tuple[Series, Series, bool]]:
    """The series to compare, and whether with transfers.

    A GPU's series is compared with its own kernel on the CPU, or else with all on the CPU. Then
    each is compared with plain Python.
    """
    kinds = Kind.GPU, Kind.CPU, None
    on_gpu, on_cpu, plain = ([s for s in series if registry.kind(s.backend) is k] for k in kinds)
    for each in on_gpu:
        for rival in [other for other in on_cpu if other.label == each.label] or on_cpu:
            yield each, rival, False
            yield each, rival, True
    for rival in plain:
        for each in (*on_gpu, *on_cpu):
            if not on_cpu:  # plain Python is then the only time on the CPU
                yield each, rival, False
            yield each, rival, True


def crossover(series: Series, rival: Series, transfers: bool) -> Crossover | None:
    """None if there is no size at which both have a time that can be trusted."""
    theirs = {point.size: point for point in rival.points}
    leads: dict[int, int] = {}  # 1 for ahead, -1 for behind, and 0 where the spreads overlap
    wrong = []
    for point in series.points:
        if (other := theirs.get(point.size)) is None:
            continue
        own, against = point.time(transfers), other.time(transfers)
        if point.wrong or other.wrong:
            wrong.append(point.size)
        elif own and against and point.trusted and other.trusted:
            leads[point.size] = int(own.high < against.low) - int(own.low > against.high)
    if not leads:
        return None

    last_miss = max((size for size, lead in leads.items() if lead < 1), default=0)
    ahead = min((size for size in leads if size > last_miss), default=None)
    behind = max((size for size, lead in leads.items() if ahead and lead < 0), default=None)
    claim = _claim("the reference" if rival.is_reference else rival.title, leads, behind, ahead)
    sentence = f"{'With' if transfers else 'Without'} transfers, {series.title} {claim}."
    if wrong:
        sentence += f" That leaves out {sizes_text(wrong)}, where a result failed its check."
    return Crossover(series.name, rival.name, transfers, behind, ahead, max(leads), sentence)


def _claim(rival: str, leads: dict[int, int], behind: int | None, ahead: int | None) -> str:
    first, last = min(leads), max(leads)
    if ahead is None:
        end = f"up to size {last:,}" + ", where the two are within their spread" * (not leads[last])
        if passing := [size for size, lead in leads.items() if lead > 0]:
            return f"leads at {sizes_text(passing)} but never overtakes {rival} for good, {end}"
        return f"never overtakes {rival}, {end}"
    extent = "the largest compared" if ahead == last else f"and stays ahead up to {last:,}"
    if behind is not None:
        return f"overtakes {rival} between sizes {behind:,} and {ahead:,}, {extent}"
    if ahead != first:
        return f"is never clearly behind {rival}; it leads from size {ahead:,}, {extent}"
    if first == last:
        return f"is ahead of {rival} at size {last:,}, the only one compared"
    return f"is ahead of {rival} at every size compared, from {first:,} to {last:,}"


def sizes_text(sizes: Sequence[int]) -> str:
    *most, last = (f"{size:,}" for size in sizes)
    if len(sizes) > 3:
        return f"{len(sizes)} sizes from {most[0]} to {last}"
    return f"sizes {', '.join(most)} and {last}" if most else f"size {last}"
