"""What all the matplotlib figures share. None of them uses pyplot."""

from __future__ import annotations

import io
from typing import Any

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}  # a user's `$` stays a `$`


class DisplayedFigure(Figure):
    """A notebook draws a plain figure only once pyplot has been used."""

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        self.savefig(file, format="png")
        return file.getvalue()


def blank_figure(width: float, height: float) -> Figure:
    """The size is in inches."""
    result = DisplayedFigure((width, height), layout="constrained")
    FigureCanvasAgg(result)
    return result
