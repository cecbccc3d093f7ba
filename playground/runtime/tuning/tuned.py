"""The kernel that `Kernel.tune` returns, and what its tuning found, as plain data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from playground.runtime.display import render
from playground.runtime.kernel import Kernel
from playground.runtime.tuning.space import label

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Status = Literal["best", "timed", "dropped", "rejected"]


@dataclass(frozen=True)
class Result:
    """How one candidate fared. A rejected one has a reason, and no times."""

    config: dict[str, object]
    label: str
    status: Status
    seconds: float | None = None
    low: float | None = None
    high: float | None = None
    runs: int = 0
    reason: str | None = None


@dataclass(frozen=True)
class TuningReport:
    """All that the views show."""

    name: str
    backend: str
    device: str
    arguments: str
    standard: str  # what the outputs were checked against
    has_reference: bool
    cached: bool
    results: tuple[Result, ...]  # the winner, the others by speed, then the rejected
    clock_note: str | None = None


class TunedKernel(Kernel):
    """A kernel with the winning configuration preset. It displays as a plot of the candidates.

    >>> @pg.kernel
    ... def double(x, y):
    ...     y[pg.index()] = 2 * x[pg.index()]
    >>> x, y = np.float32([1, 2, 3]), np.zeros(3, np.float32)
    >>> tuned = double.tune(x, y, block=[32, 5000])
    >>> tuned(x, y)
    >>> print(y)
    [2. 4. 6.]
    """

    def __init__(self, winner: Kernel, values: Mapping[str, object], summary: TuningReport) -> None:
        super().__init__(winner.__name__, winner.compiler)
        self.__doc__ = winner.__doc__
        self.settings = winner.settings
        # The fixed ones too, since the winner was checked and timed with no others.
        self.presets = {p.name: values[p.name] for p in self.definition.parameters if p.comptime}
        self._summary = summary

    @property
    def best(self) -> dict[str, object]:
        """The winning value of everything that was tuned.

        >>> @pg.kernel
        ... def double(x, y):
        ...     y[pg.index()] = 2 * x[pg.index()]
        >>> x, y = np.float32([1, 2, 3]), np.zeros(3, np.float32)
        >>> tuned = double.tune(x, y, block=[32, 5000])
        >>> tuned.best  # no device has blocks of 5,000 threads
        {'block': 32}
        """
        return dict(self._summary.results[0].config)

    @property
    def results(self) -> tuple[Result, ...]:
        """Every candidate: the winner, the others by speed, then the rejected.

        >>> @pg.kernel
        ... def double(x, y):
        ...     y[pg.index()] = 2 * x[pg.index()]
        >>> x, y = np.float32([1, 2, 3]), np.zeros(3, np.float32)
        >>> tuned = double.tune(x, y, block=[32, 5000])
        >>> [result.status for result in tuned.results]
        ['best', 'rejected']
        """
        return self._summary.results

    @property
    def standard(self) -> str:
        """What the outputs were checked against, in words.

        >>> @pg.kernel
        ... def double(x, y):
        ...     y[pg.index()] = 2 * x[pg.index()]
        >>> x, y = np.float32([1, 2, 3]), np.zeros(3, np.float32)
        >>> tuned = double.tune(x, y, block=[32, 5000])
        >>> print(tuned.standard)
        the untuned kernel
        """
        return self._summary.standard

    @property
    def cached(self) -> bool:
        """Whether the winner and the times were remembered from an earlier tuning.

        >>> @pg.kernel
        ... def double(x, y):
        ...     y[pg.index()] = 2 * x[pg.index()]
        >>> x, y = np.float32([1, 2, 3]), np.zeros(3, np.float32)
        >>> tuned = double.tune(x, y, block=[32, 5000])
        >>> double.tune(x, y, block=[32, 5000]).cached
        True
        """
        return self._summary.cached

    def figure(self) -> Figure:
        """The plot, as a Matplotlib figure.

        >>> @pg.kernel
        ... def double(x, y):
        ...     y[pg.index()] = 2 * x[pg.index()]
        >>> x, y = np.float32([1, 2, 3]), np.zeros(3, np.float32)
        >>> tuned = double.tune(x, y, block=[32, 5000])
        >>> tuned.figure()
        <...Figure ...>
        """
        return render("tuning", "figure", self._summary)

    def __repr__(self) -> str:
        return f"<kernel {self.__name__}, tuned: {label(self.best)}>"

    def __str__(self) -> str:
        return render("tuning", "text", self._summary)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        return render("tuning", "html", self._summary)
