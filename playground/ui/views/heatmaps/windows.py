"""A rectangle of one slice of an array, and how many elements share a cell when it is drawn."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.ui.views.heatmaps.sheets import Sheet


@dataclass(frozen=True)
class Plane:
    """The axes that run down and across; `index` fixes the others. Ranks 0 and 1 lack some."""

    row_axis: int | None
    column_axis: int | None
    index: tuple[int, ...]
    picture: bool  # the last axis holds colour channels

    def of(self, array: NDArray[Any]) -> NDArray[Any]:
        """A view whose axes are rows, columns and channels."""
        if self.row_axis is None or self.column_axis is None:
            return array.reshape(1, -1, 1)
        kept = [self.row_axis, self.column_axis] + [array.ndim - 1] * self.picture
        fixed = [axis for axis in range(array.ndim) if axis not in kept]
        view = array.transpose(fixed + kept)[tuple(self.index[axis] for axis in fixed)]
        return np.asarray(view if self.picture else view[:, :, None])

    def name(self, sheet: Sheet) -> str:
        """The slice as a user would write it, such as `y[3, :, :]`."""
        whole = {self.row_axis, self.column_axis, len(self.index) - 1 if self.picture else None}
        parts = [":" if axis in whole else str(at) for axis, at in enumerate(self.index)]
        return f"{sheet.name}[{', '.join(parts)}]" if set(parts) - {":"} else sheet.name


@dataclass(frozen=True)
class Window:
    plane: Plane
    rows: tuple[int, int]  # start and stop
    columns: tuple[int, int]
    steps: tuple[int, int]  # rows and columns in one cell

    def of(self, array: NDArray[Any]) -> NDArray[Any]:
        return self.plane.of(array)[slice(*self.rows), slice(*self.columns)]


def first_plane(sheet: Sheet) -> Plane:
    """The slice to look at first: the one with the worst element, if any is wrong."""
    rank = len(sheet.shape)
    index = sheet.worst if sheet.faulty and sheet.worst else (0,) * rank
    if rank < 2:
        return Plane(None, 0 if rank else None, index, False)
    if sheet.picture:
        return Plane(rank - 3, rank - 2, index, True)
    long_axes = [axis for axis, size in enumerate(sheet.shape) if size > 1]
    row_axis, column_axis = long_axes[-2:] if len(long_axes) > 1 else (rank - 2, rank - 1)
    return Plane(row_axis, column_axis, index, False)


def fit_window(
    sheet: Sheet,
    plane: Plane,
    cells: tuple[int, int],
    rows: tuple[int, int] | None = None,
    columns: tuple[int, int] | None = None,
) -> Window:
    """Covers `rows` and `columns`, by default all of them, in about `cells` rows and columns."""
    height, width, _ = plane.of(sheet.panels[0].values).shape
    rows, row_step = _fit(rows or (0, height), height, cells[0])
    columns, column_step = _fit(columns or (0, width), width, cells[1])
    return Window(plane, rows, columns, (row_step, column_step))


def _fit(wanted: tuple[int, int], size: int, cells: int) -> tuple[tuple[int, int], int]:
    start = int(np.clip(wanted[0], 0, size - 1))
    stop = int(np.clip(wanted[1], start + 1, size))
    step = -((start - stop) // max(cells, 1))
    # Blocks start at multiples of the step, so that panning does not make them shimmer.
    return (start // step * step, min(size, -(-stop // step) * step)), step
