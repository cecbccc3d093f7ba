"""Lays arrays out for drawing.

A `Sheet` is one output, with a `Panel` for each heatmap and the colour scales that they share. A
`Plane` is the 2-D slice that is drawn, and a `Window` the rectangle of it that is in view.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from playground.compiler.ir.types import dtype_kind
from playground.tools import leaves
from playground.tools.comparison.report import (
    RETURNED,
    ArrayHolder,
    OutputReport,
    Report,
    RunReport,
)
from playground.ui.views.heatmaps.palette import INFINITE, NAN, UNWRITTEN, Special
from playground.ui.views.wording import interval, number

# Wild results may widen the reference's range this many times before the scale ignores them.
_WIDEST_SCALE = 4
_SMALLEST_PICTURE = 5  # pixels a side; a smaller array that ends in 3 or 4 is rarely an image
BAND = 1 << 17  # elements; a band and its temporaries fit a core's cache
_Part = Callable[[NDArray[Any]], Any] | None  # what is drawn of complex numbers


@dataclass(frozen=True)
class Panel(ArrayHolder):
    """One heatmap. An error panel has `expected`, and shows the distance of `values` from it."""

    kind: Literal["reference", "value", "error"]
    title: str
    run: int | None  # its place in the report
    caption: str
    values: NDArray[Any]
    extent: tuple[float, float] | None = None  # of the finite values
    specials: tuple[Special, ...] = ()
    unwritten: NDArray[np.bool_] | None = None
    expected: NDArray[Any] | None = None
    mismatched: NDArray[np.bool_] | None = None
    largest_close: float = 0.0  # among finite errors within the tolerance
    largest_wrong: float = 0.0  # and beyond it
    faults: int = 0
    worst: tuple[int, ...] | None = None
    numbers: NDArray[Any] | None = None  # the complex ones, whose magnitude or phase it shows


@dataclass(frozen=True)
class Sheet(ArrayHolder):
    name: str
    shape: tuple[int, ...]
    dtype: str
    panels: tuple[Panel, ...]
    low: float
    high: float
    clipped: bool  # some values lie outside `low` to `high`
    largest_close: float
    largest_wrong: float
    picture: tuple[float, float] | None  # black and white, if the last axis can be RGB or RGBA
    worst: tuple[int, ...] | None
    faulty: bool

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def specials(self) -> list[Special]:
        found = {special for panel in self.panels for special in panel.specials}
        return sorted(found, key=lambda special: special.code)

    @property
    def ends(self) -> tuple[str, str]:
        """Labels for the ends of the colour bar."""
        if self.dtype == "bool" and (self.low, self.high) == (0, 1):
            return "False", "True"
        low, high = interval(self.low, self.high)
        return (f"≤ {low}", f"≥ {high}") if self.clipped else (low, high)


def make_sheets(report: Report) -> list[Sheet]:
    # Compared kernels may give one name to outputs of different shapes.
    groups: dict[tuple[str, tuple[int, ...]], list[Panel]] = {}
    shown, references = [_outputs(run) for run in report.runs], _as_complex(report.references)
    named = {(n, out.values.shape) for outputs in shown for n, out in outputs.items()}
    written = [(name, shape) for name, shape in named if name != RETURNED]
    for place, (run, outputs) in enumerate(zip(report.runs, shown, strict=True)):
        for own, output in outputs.items():
            name, shape = own, output.values.shape
            # What a function returns belongs beside the one array that the others write.
            if [*outputs] == [RETURNED] and len(written) == 1 and written[0][1] == shape:
                name = written[0][0]
            for title, part in _aspects(name, output.values).items():
                if (title, shape) not in groups:
                    groups[title, shape] = _reference_panels(references.get(own), shape, part)
                panels = groups[title, shape]
                panels += _run_panels(place, run, output, not panels, part)
    for parameter, whole in report.inputs.items():
        for name, values in _as_complex(leaves.fields(parameter, whole)).items():
            for title, part in _aspects(name, values).items():
                groups[f"{title} (input)", values.shape] = [_panel("input", 0, values, None, part)]
    return [_sheet(name, shape, panels) for (name, shape), panels in groups.items()]


def value_sheet(values: NDArray[Any]) -> Sheet:
    """An array on its own, with nothing to compare it with. Of complex numbers, the magnitude."""
    part = next(iter(_aspects("", values).values()))
    return _sheet("", values.shape, [_panel("", 0, values, None, part)])


def _aspects(name: str, values: NDArray[Any]) -> dict[str, _Part]:
    if values.dtype.kind != "c":
        return {name: None}
    return {f"{name} (magnitude)": np.abs, f"{name} (phase)": np.angle}


def _as_complex(arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """The same, with one array for each pair of a real and an imaginary part."""
    joined = {}
    for name, array in arrays.items():
        if (other := leaves.other_part(name, arrays)) is None:
            joined[name] = array
        elif name.endswith(".real"):
            whole = joined[name.removesuffix(".real")] = array.astype(np.result_type(array, "c8"))
            whole.imag = arrays[other]
    return joined


def _outputs(run: RunReport) -> dict[str, OutputReport]:
    """With one for each complex array, whose element is faulty if either of its parts is."""
    expected = _as_complex(
        {n: o.expected for n, o in run.outputs.items() if o.expected is not None}
    )
    outputs = {}
    for name, values in _as_complex({n: o.values for n, o in run.outputs.items()}).items():
        if name in run.outputs:
            outputs[name] = run.outputs[name]
            continue
        real, imag = parts = run.outputs[f"{name}.real"], run.outputs[f"{name}.imag"]
        if (real.expected is None) != (imag.expected is None):  # only one is checked
            outputs |= {f"{name}.real": real, f"{name}.imag": imag}
            continue
        worse = max(
            parts, key=lambda p: (_count(p.mismatched) + _count(p.unwritten), p.max_abs_error or 0)
        )
        outputs[name] = replace(
            worse,
            values=values,
            expected=expected.get(name),
            mismatched=_either(real.mismatched, imag.mismatched),
            unwritten=_either(real.unwritten, imag.unwritten),
            max_abs_error=None,
        )
    return outputs


def _either(a: NDArray[np.bool_] | None, b: NDArray[np.bool_] | None) -> NDArray[np.bool_] | None:
    return b if a is None else a if b is None else np.asarray(a | b)


def is_image(shape: tuple[int, ...]) -> bool:
    return len(shape) >= 3 and shape[-1] in (3, 4) and min(shape[-3:-1]) >= _SMALLEST_PICTURE


def first_sheet(sheets: list[Sheet]) -> int:
    """The place of the sheet to look at first."""
    return next((place for place, sheet in enumerate(sheets) if sheet.faulty), 0)


def _reference_panels(
    reference: NDArray[Any] | None, shape: tuple[int, ...], part: _Part
) -> list[Panel]:
    if reference is None:
        return []
    try:
        values = np.broadcast_to(reference, shape)
    except ValueError:
        return []
    return [_panel("reference", None, values, None, part)]


def _run_panels(
    place: int, run: RunReport, output: OutputReport, first: bool, part: _Part
) -> list[Panel]:
    shown = _panel(run.label, place, output.values, output.unwritten, part)
    # A partial kernel is meant to leave elements, and then its verdict does not blame them.
    missing = output.unwritten if UNWRITTEN.label in run.reason else None
    worst = None if output.worst is None else tuple(map(int, output.worst))
    if output.expected is None or (first and output.expected is output.values):
        return [replace(shown, faults=_count(missing), worst=worst)]
    return [shown, replace(_error_panel(shown, output, output.expected, missing), worst=worst)]


def _panel(
    title: str,
    run: int | None,
    values: NDArray[Any],
    unwritten: NDArray[np.bool_] | None,
    part: _Part,
) -> Panel:
    if part is None:
        return _value_panel(title, run, values, unwritten)
    return replace(_value_panel(title, run, np.asarray(part(values)), unwritten), numbers=values)


def _value_panel(
    title: str, run: int | None, values: NDArray[Any], unwritten: NDArray[np.bool_] | None
) -> Panel:
    counts = {UNWRITTEN: _count(unwritten), NAN: 0, INFINITE: 0}
    if dtype_kind(values.dtype) == "f" and not np.isfinite(values).all():
        written = True if unwritten is None else ~unwritten
        counts[NAN] = _count(np.isnan(values) & written)
        counts[INFINITE] = _count(np.isinf(values) & written)
    extent = finite_range(values)
    parts = [f"{count:,} {special.label}" for special, count in counts.items() if count]
    if values.dtype.kind == "b":
        parts.append(f"{_count(values):,} True")
    elif extent and not parts:
        low, high = interval(*extent)
        if values.dtype.kind in "iu" and low == high:  # float64 merges large neighbours
            low, high = str(values.min()), str(values.max())
        parts.append(f"all {low}" if low == high else f"{low} to {high}")
    return Panel(
        kind="reference" if run is None else "value",
        title=title,
        run=run,
        caption=", ".join(parts),
        values=values,
        extent=extent,
        specials=tuple(special for special, count in counts.items() if count),
        unwritten=unwritten,
    )


def _error_panel(
    shown: Panel, output: OutputReport, expected: NDArray[Any], unwritten: NDArray[np.bool_] | None
) -> Panel:
    expected = np.broadcast_to(expected, output.values.shape)
    wrong, missing = _count(output.mismatched), _count(unwritten)
    close, beyond = _largest_errors(output, expected, unwritten)
    if wrong and missing and output.mismatched is not None and unwritten is not None:
        wrong = _count(output.mismatched & ~unwritten)
    parts = [f"{wrong:,} wrong"] * bool(wrong) + [f"{missing:,} never written"] * bool(missing)
    return Panel(
        kind="error",
        title=f"{shown.title} error",
        run=shown.run,
        caption=", ".join(parts) or (f"at most {number(close)}" if close else "identical"),
        values=output.values,
        specials=shown.specials,
        unwritten=unwritten,
        expected=expected,
        mismatched=output.mismatched,
        largest_close=close,
        largest_wrong=beyond,
        faults=wrong + missing,
    )


def _largest_errors(
    output: OutputReport, expected: NDArray[Any], missing: NDArray[np.bool_] | None
) -> tuple[float, float]:
    known = output.max_abs_error
    if output.mismatched is None and known is not None and math.isfinite(known):
        return float(known), 0.0
    nothing = np.broadcast_to(False, expected.shape)
    masks = [nothing if mask is None else mask for mask in (output.mismatched, missing)]
    close = beyond = 0.0
    unbounded = False  # a finite value stands where NaN or an infinity is expected
    for values, wanted, mismatched, unwritten in bands(output.values, expected, *masks):
        error = difference(values, wanted)
        special = ~np.isfinite(error)
        if special.any():
            unbounded |= bool((special & mismatched & np.isfinite(values)).any())
        error[unwritten | special] = 0
        if mismatched.any():
            beyond = max(beyond, float((error * mismatched).max()))
            error *= ~mismatched
        close = max(close, float(error.max()))
    return close, beyond or (math.inf if unbounded else 0.0)


def _sheet(name: str, shape: tuple[int, ...], panels: list[Panel]) -> Sheet:
    first = next(panel for panel in panels if panel.kind == "value")
    values = first.values
    low, high, clipped = _scale(panels)
    faulty = any(panel.faults for panel in panels)
    ranked = sorted(
        (panel for panel in panels if panel.worst is not None and (faulty or panel.largest_close)),
        key=lambda panel: (panel.faults > 0, panel.largest_wrong, panel.largest_close),
        reverse=True,
    )
    return Sheet(
        name=name,
        shape=shape,
        dtype=(values if first.numbers is None else first.numbers).dtype.name,
        panels=tuple(panels),
        low=low,
        high=high,
        clipped=clipped,
        largest_close=max(panel.largest_close for panel in panels),
        largest_wrong=max(panel.largest_wrong for panel in panels),
        picture=_picture_range(values, low, high),
        worst=ranked[0].worst if ranked else None,
        faulty=faulty,
    )


def _scale(panels: list[Panel]) -> tuple[float, float, bool]:
    extents = [panel.extent for panel in panels if panel.extent]
    if not extents or all(panel.values.dtype.kind == "b" for panel in panels):
        return 0.0, 1.0, False
    low, high = min(extent[0] for extent in extents), max(extent[1] for extent in extents)
    if panels[0].values.size == 1:
        # From zero, or totals that differ in their last digit would get opposite colours.
        return min(low, 0.0), max(high, 0.0), False
    if panels[0].kind == "reference" and panels[0].extent:
        least, greatest = panels[0].extent
        if 0 < _WIDEST_SCALE * (greatest - least) < high - low:
            return least, greatest, True
    return low, high, False


def _picture_range(values: NDArray[Any], low: float, high: float) -> tuple[float, float] | None:
    if not is_image(values.shape):
        return None
    if values.dtype == np.uint8:
        return 0.0, 255.0
    # Filters overshoot a little, which should not change an image's exposure.
    for white in (1.0, 255.0):
        if low >= -0.1 * white and 0.1 * white <= high <= 1.1 * white:
            return 0.0, white
    return low, high


def _count(mask: NDArray[Any] | None) -> int:
    return 0 if mask is None else int(np.count_nonzero(mask))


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


def bands(*arrays: NDArray[Any]) -> Iterator[tuple[NDArray[Any], ...]]:
    """Matching flat pieces of arrays that have one shape and any layouts."""
    flags: Any = ["external_loop", "buffered", "zerosize_ok"]
    for pieces in np.nditer(arrays, flags, buffersize=BAND):
        yield pieces if isinstance(pieces, tuple) else (pieces,)


def difference(values: NDArray[Any], expected: NDArray[Any]) -> NDArray[Any]:
    """The absolute error. It is exact for integers, and NaN or infinite where either side is."""
    common = np.result_type(values, expected)
    if common.kind in "biu":
        # Unsigned subtraction wraps to the true distance, which may not fit the signed type.
        larger, smaller = np.maximum(values, expected), np.minimum(values, expected)
        return np.asarray(larger.astype(np.uint64) - smaller.astype(np.uint64))
    with np.errstate(all="ignore"):
        error = np.subtract(values, expected, dtype=np.promote_types(common, np.float32))
    return np.asarray(np.abs(error, out=None if common.kind == "c" else error))


def finite_range(values: NDArray[Any]) -> tuple[float, float] | None:
    """The least and greatest finite elements, if there are any."""
    if values.size == 0:
        return None
    low, high = float(values.min()), float(values.max())
    if math.isfinite(low) and math.isfinite(high):
        return low, high
    low, high = math.inf, -math.inf
    for (band,) in bands(values):
        finite = band[np.isfinite(band)]
        if finite.size:
            low, high = min(low, float(finite.min())), max(high, float(finite.max()))
    return (low, high) if low <= high else None
