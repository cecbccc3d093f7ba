"""What `pg.sweep` returns. Every public name here is part of the stable interface."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from playground.runtime.display import render
from playground.runtime.timing import Samples
from playground.tools.sweeping.crossovers import Crossover, crossovers
from playground.tools.sweeping.records import Survey

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Sweep:
    """Times against sizes. It displays as a plot with its crossovers, and prints as a table."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey

    @property
    def ok(self) -> bool:
        """Every series has a point, no point is wrong, and no fault stopped anything."""
        return self._survey.ok

    @property
    def rows(self) -> list[dict[str, Any]]:
        """A dict for each point, with times in seconds. `pandas.DataFrame` takes the list."""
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
            for series in self._survey.series
            for point in series.points
        ]

    @property
    def crossovers(self) -> list[Crossover]:
        """Where wgsl overtakes cpu, and where each overtakes the reference."""
        return crossovers(self._survey.series)

    def figure(self) -> Figure:
        """The plot, as a Matplotlib figure."""
        return render("sweep", "figure", self._survey)

    def __bool__(self) -> bool:
        # An object is true by default, which would let `assert pg.sweep(...)` pass on a failure.
        return self.ok

    def __repr__(self) -> str:
        return render("sweep", "text", self._survey)

    def _repr_html_(self) -> str:
        return render("sweep", "html", self._survey)


def _columns(name: str, times: Samples | None) -> dict[str, float | None]:
    values = (times.median, times.low, times.high) if times else (None, None, None)
    return dict(zip((name, f"{name}_low", f"{name}_high"), values, strict=True))
