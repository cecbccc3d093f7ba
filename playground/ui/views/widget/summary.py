"""What the widget shows before it asks for anything, as JSON. See extension/src/protocol.ts."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from playground.runtime.timing import Samples
from playground.tools.comparison.report import Report, RunReport
from playground.ui.views.heatmaps.sheets import Sheet, first_sheet
from playground.ui.views.heatmaps.windows import first_plane
from playground.ui.views.listings import LANGUAGES, source_title
from playground.ui.views.report.checks import check_rows, rates
from playground.ui.views.report.wording import against, parameter_values, verdict_rows
from playground.ui.views.widget.roofline import has_roof
from playground.ui.views.widget.versions import version_table
from playground.ui.views.wording import duration, number, speedup, three_figures


def summarise(report: Report, sheets: list[Sheet]) -> dict[str, Any]:
    return {
        "name": report.name,
        "against": against(report),
        "values": parameter_values(report),
        "notes": report.notes,
        "runs": [
            {
                **asdict(row),
                "launch": run.launch,
                "listings": list(listing_names(run)),
                "timing": _timing(run, report.reference_time),
                "rates": rates(report, run),
                "roofed": has_roof(run),
            }
            for run, row in zip(report.runs, verdict_rows(report), strict=True)
        ],
        "awaited": report.awaited,
        "checks": [asdict(row) for row in check_rows(report)],
        "baseline": _samples(report.reference_time),
        "versions": version_table(report.versions),
        "sourceTitle": source_title(report),
        "editable": report.wgsl_cell is not None,
        "arguments": [asdict(argument) for argument in report.arguments],
        "globals": [asdict(argument) for argument in report.globals],
        "sheets": [_sheet(sheet) for sheet in sheets],
        "firstSheet": first_sheet(sheets),
    }


def listing_names(run: RunReport) -> list[str]:
    """The text that ran, if any, then the ones that are made on request."""
    ran = [LANGUAGES.get(run.listing.language, run.listing.language)] if run.listing else []
    return list(dict.fromkeys([*ran, *run.extra_listings]))  # the simulator runs the IR itself


def _sheet(sheet: Sheet) -> dict[str, Any]:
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
