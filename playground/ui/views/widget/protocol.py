"""The widget's summary of a report, and the replies to its requests for bulk data.

extension/src/protocol.ts describes both.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from playground.runtime.timing import Samples
from playground.tools.comparison.report import Report, RunReport
from playground.ui.views.heatmaps.palette import fractions
from playground.ui.views.heatmaps.sheets import (
    Panel,
    Plane,
    Sheet,
    Window,
    difference,
    finite_range,
    first_plane,
    first_sheet,
    fit_window,
)
from playground.ui.views.heatmaps.tiles import envelope, locate, make_tile
from playground.ui.views.listings import LANGUAGES, listing_lines, source_lines, source_title
from playground.ui.views.report import wording
from playground.ui.views.widget.roofline import has_roof, roofline
from playground.ui.views.widget.versions import version_diff, version_table
from playground.ui.views.wording import duration, exact, interval, number, speedup, three_figures

Reply = tuple[dict[str, Any], list[bytes]]

_MOST_CELLS = 2048  # on a side
_MOST_LABELS = 400  # elements; with more in view there is no room to print them
_PREVIEW_BYTES = 32_000  # the preview is widget state, which a notebook may save


def answer(report: Report, sheets: list[Sheet], request: Mapping[str, Any]) -> Reply:
    match request["kind"]:
        case "tiles":
            sheet = sheets[request["sheet"]]
            return _tiles(sheet, _window(sheet, request))
        case "element":
            sheet, index = sheets[request["sheet"]], tuple(request["index"])
            return {"index": index, "readings": [_read(panel, index) for panel in sheet.panels]}, []
        case "source":
            lines = source_lines(report)
            shown = ("".join(text for _, text in row["tokens"]) for row in lines if row["number"])
            return {"lines": lines, "text": "\n".join(shown) + "\n"}, []
        case "listing":
            run = report.runs[request["run"]]
            name = listing_names(run)[request["listing"]]
            is_main = run.listing is not None and request["listing"] == 0
            listing = run.listing if run.listing and is_main else run.extra_listings[name]()
            return {"lines": listing_lines(report, listing), "text": listing.text}, []
        case "wgslCell" if report.wgsl_cell:
            return {"text": report.wgsl_cell()}, []
        case "export" if report.export:
            text = report.export(request["suffix"])
            return {"name": report.name + request["suffix"]}, [text.encode(errors="replace")]
        case "roofline":
            return roofline(report, request["measure"]), []
        case "diff":
            return version_diff(report.versions, request["version"]), []
        case unknown:
            raise ValueError(f"unknown request {unknown!r}")


def preview(sheets: list[Sheet]) -> dict[str, Any] | None:
    """Coarse tiles to draw at once, and for as long as Python is busy with later cells."""
    if not sheets or not (sheet := sheets[first_sheet(sheets)]).size:
        return None
    plane = first_plane(sheet)
    cells = _PREVIEW_BYTES // len(sheet.panels)
    if len(sheet.shape) < 2:
        shape = 1, min(cells // 9, 600)  # a byte for the strip, and two floats for the line
    else:
        side = int((cells / (4 if plane.picture else 1)) ** 0.5)
        shape = side, side
    result, buffers = _tiles(sheet, fit_window(sheet, plane, shape))
    return {"result": result, "buffers": buffers}


def _window(sheet: Sheet, request: Mapping[str, Any]) -> Window:
    wanted = request["plane"]
    plane = Plane(
        wanted["rowAxis"], wanted["columnAxis"], tuple(wanted["index"]), wanted["picture"]
    )
    height, width = (min(int(count), _MOST_CELLS) for count in request["cells"])
    return fit_window(sheet, plane, (height, width), request["rows"], request["columns"])


def _tiles(sheet: Sheet, window: Window) -> Reply:
    buffers: list[bytes] = []

    def attach(array: np.ndarray[Any, Any] | None) -> int | None:
        if array is None:
            return None
        buffers.append(array.tobytes())
        return len(buffers) - 1

    panels = []
    for panel in sheet.panels:
        tile = make_tile(sheet, panel, window)
        panels.append(
            {
                "codes": attach(tile.codes),
                "picture": attach(tile.picture),
                "rings": [locate(sheet, panel, window, cell) for cell in tile.lone_faults()],
                "labels": _labels(panel, window),
                "line": None,
            }
        )
    result = {"rows": window.rows, "columns": window.columns, "steps": window.steps}
    if len(sheet.shape) != 1:
        return {**result, "panels": panels, "ticks": []}, buffers
    lines = {
        place: envelope(panel, window)
        for place, panel in enumerate(sheet.panels)
        if panel.kind != "error"
    }
    low, high = finite_range(np.stack(list(lines.values()))) or (0.0, 1.0)
    for place, line in lines.items():
        heights = np.where(np.isnan(line), np.nan, fractions(line, low, high))
        panels[place]["line"] = attach(heights.astype("<f4"))
    ticks = [(0.5, number(low))] if low == high else list(enumerate(interval(low, high)))
    return {**result, "panels": panels, "ticks": ticks}, buffers


def _labels(panel: Panel, window: Window) -> list[str] | None:
    """Each element in view as short text, when there are few."""
    values = window.of(panel.values)
    if values.size > _MOST_LABELS or window.steps != (1, 1) or window.plane.picture:
        return None
    if panel.expected is not None:
        expected = window.of(panel.expected)
        same = (values == expected) | (np.isnan(values) & np.isnan(expected))
        values = np.where(same, 0, difference(values, expected))
    figures = 3 if panel.expected is None else 2
    items = values.ravel().tolist()
    labels = [number(item, figures) if isinstance(item, float) else str(item) for item in items]
    if panel.expected is not None:
        labels = ["" if label == "0" else label for label in labels]
    if panel.unwritten is not None:
        for place in np.flatnonzero(window.of(panel.unwritten)):
            labels[place] = ""
    return labels


def _read(panel: Panel, index: tuple[int | None, ...]) -> dict[str, Any]:
    """One element as text, since JSON numbers lose 64-bit integers. None takes every channel."""
    where = tuple(slice(None) if at is None else at for at in index)
    values = np.atleast_1d(panel.values[where])
    unwritten = panel.unwritten is not None and bool(panel.unwritten[where].any())
    if panel.expected is None:
        text = ", ".join(map(exact, values))
        if panel.numbers is not None:
            text += f" of {', '.join(map(exact, np.atleast_1d(panel.numbers[where])))}"
        return {"text": f"never written, holds {text}" if unwritten else text, "faulty": False}
    if unwritten:
        return {"text": "never written", "faulty": True}
    expected = np.atleast_1d(panel.expected[where])
    wrong = panel.mismatched is not None and bool(panel.mismatched[where].any())
    differing = (values != expected) & ~(np.isnan(values) & np.isnan(expected))
    if not differing.any():
        return {"text": "identical", "faulty": wrong}
    error = difference(values[differing], expected[differing]).max().item()
    amount = number(error, 6) if isinstance(error, float) else str(error)
    if wrong:
        text = f"wrong by {amount}" if np.isfinite(error) else "wrong"
    else:
        text = f"{amount}, within tolerance"
    return {"text": text, "faulty": wrong}


def summarise(report: Report, sheets: list[Sheet]) -> dict[str, Any]:
    return {
        "name": report.name,
        "against": wording.against(report),
        "values": wording.parameter_values(report),
        "notes": report.notes,
        "runs": [
            {
                **asdict(row),
                "launch": run.launch,
                "listings": list(listing_names(run)),
                "timing": _timing(run, report.reference_time),
                "rates": wording.rates(report, run),
                "roofed": has_roof(run),
            }
            for run, row in zip(report.runs, wording.verdict_rows(report), strict=True)
        ],
        "awaited": report.awaited,
        "checks": [asdict(row) for row in wording.check_rows(report)],
        "baseline": _samples(report.reference_time),
        "versions": version_table(report.versions),
        "sourceTitle": source_title(report),
        "editable": report.wgsl_cell is not None,
        "exportable": report.export is not None,
        "arguments": [asdict(argument) for argument in report.arguments],
        "globals": [asdict(argument) for argument in report.globals],
        "sheets": [_sheet_summary(sheet) for sheet in sheets],
        "firstSheet": first_sheet(sheets),
    }


def listing_names(run: RunReport) -> list[str]:
    """The text that ran, if any, then the ones that are made on request."""
    ran = [LANGUAGES.get(run.listing.language, run.listing.language)] if run.listing else []
    return list(dict.fromkeys([*ran, *run.extra_listings]))  # the simulator runs the IR itself


def _sheet_summary(sheet: Sheet) -> dict[str, Any]:
    plane = first_plane(sheet)
    return {
        "name": sheet.name,
        "shape": sheet.shape,
        "dtype": sheet.dtype,
        "panels": [
            {
                "kind": panel.kind,
                "title": panel.title,
                "run": panel.run,
                "caption": panel.caption,
                "faulty": panel.faults > 0,
                "blank": panel.kind == "error" and not (panel.faults or panel.largest_close),
            }
            for panel in sheet.panels
        ],
        "ends": sheet.ends if any(panel.extent for panel in sheet.panels) else None,
        "largestClose": number(sheet.largest_close),
        "largestWrong": number(sheet.largest_wrong) if sheet.largest_wrong else None,
        "specials": [special.code for special in sheet.specials],
        "worst": sheet.worst,
        "faulty": sheet.faulty,
        "plane": {
            "rowAxis": plane.row_axis,
            "columnAxis": plane.column_axis,
            "index": plane.index,
            "picture": plane.picture,
        },
    }


def _timing(run: RunReport, baseline: Samples | None) -> dict[str, Any] | None:
    if run.kernel is None:
        return None
    seconds = run.kernel.median
    return {
        "kernel": _samples(run.kernel),
        "compile": "cached" if run.cached else duration(run.compile),
        "upload": _moment(run.upload),
        "download": _moment(run.download),
        "total": duration(run.upload + seconds + run.download),
        "bandwidth": (
            f"{three_figures(run.bytes_moved / seconds / 1e9)} GB/s"
            if seconds > 0 and run.bytes_moved
            else ""
        ),
        "speedup": _speedup(seconds, baseline.median) if baseline else "",
        "clock": run.clock,
        "software": run.software,
        "prints": run.printed is not None,
    }


def _moment(seconds: float) -> dict[str, Any]:
    return {"seconds": float(seconds), "text": duration(seconds) if seconds > 0 else "none"}


def _samples(samples: Samples | None) -> dict[str, Any] | None:
    if samples is None:
        return None
    return {
        "median": float(samples.median),
        "low": float(samples.low),
        "high": float(samples.high),
        "count": samples.count,
        "text": duration(samples.median),
        "spread": (
            f"{duration(samples.low)} to {duration(samples.high)}, {samples.count:,} runs"
            if samples.count > 1
            else "1 run"
        ),
    }


def _speedup(seconds: float, baseline: float) -> str:
    if min(seconds, baseline) <= 0:
        return ""
    return speedup(seconds, baseline) or "about the same"
