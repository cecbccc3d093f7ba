"""The kernel that `Kernel.tune` returns."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

from playground.runtime.display import render
from playground.runtime.kernel import Kernel
from playground.tools.tuning.results import Result, Summary
from playground.tools.tuning.space import label

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class TunedKernel(Kernel):
    """A kernel with the winning configuration preset. It displays as a plot of the candidates."""

    def __init__(self, winner: Kernel, values: Mapping[str, object], summary: Summary) -> None:
        super().__init__(winner.__name__, winner.compiler)
        self.__doc__ = winner.__doc__
        self.settings = winner.settings
        # The fixed ones too, since the winner was checked and timed with no others.
        self.presets = {p.name: values[p.name] for p in self.definition.parameters if p.comptime}
        self._summary = summary

    @property
    def best(self) -> dict[str, object]:
        """The winning value of everything that was tuned."""
        return dict(self._summary.results[0].config)

    @property
    def results(self) -> tuple[Result, ...]:
        """Every candidate: the winner, the others by speed, then the rejected."""
        return self._summary.results

    @property
    def standard(self) -> str:
        """What the outputs were checked against, in words."""
        return self._summary.standard

    @property
    def cached(self) -> bool:
        """Whether the winner and the times were remembered from an earlier tuning."""
        return self._summary.cached

    def figure(self) -> Figure:
        """The plot, as a Matplotlib figure."""
        return render("tuning", "figure", self._summary)

    def __repr__(self) -> str:
        return f"<kernel {self.__name__}, tuned: {label(self.best)}>"

    def __str__(self) -> str:
        return render("tuning", "text", self._summary)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        return render("tuning", "html", self._summary)

    def _checking_like(self, other: Kernel) -> Self:
        return self.with_settings(checked=other.settings.checked)
