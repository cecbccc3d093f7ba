"""A report as a plain table, for terminals and `repr`."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence

from playground.tools.comparison.report import Report
from playground.ui.views.report.checks import CheckRow, check_rows
from playground.ui.views.report.wording import heading, verdict_rows
from playground.ui.views.wording import printable

_HEADINGS = ("back end", "verdict", "kernel time", "largest error", "tolerance", "device")


def text_table(report: Report) -> str:
    rows = verdict_rows(report)
    cells = [
        (row.label, row.verdict, row.time, row.largest_error, row.tolerance, row.device)
        for row in rows
    ]
    lines = [f"{report.name}: {heading(report)}", *_aligned(cells)]
    lines += [f"{label}: no result yet" for label in report.awaited]
    for row in rows:
        if row.reason and row.tone in ("bad", "warn"):
            lines.append(f"{row.label}: {row.reason}")
        if row.error:
            lines += [f"{row.label}:", *textwrap.indent(row.error, "  ").split("\n")]
        lines += [f"{row.label}: warning: {warning}" for warning in row.warnings]
    lines += [line for check in check_rows(report) for line in _check(check)]
    lines += [f"note: {note}" for note in report.notes]
    return "\n".join(map(printable, lines))


def _check(row: CheckRow) -> list[str]:
    lines = [f"check{f' of {row.label}' * bool(row.label)}: {row.verdict} ({row.reason})"]
    for finding in row.findings:
        lines.append(f"  {finding.severity}: {finding.kind}: {finding.message} ({finding.times})")
        lines += [f"    {place.label} | {''.join(place.parts)}" for place in finding.places]
        lines += [f"    {line}" for line in finding.hint.split("\n")]
    return [*lines, f"  {row.more}"] if row.more else lines


def _aligned(cells: Sequence[tuple[str, ...]]) -> list[str]:
    """Rows under their headings, less any column that is empty throughout."""
    columns = [
        [title, *(printable(row[place]) or "-" for row in cells)]
        for place, title in enumerate(_HEADINGS)
        if any(row[place] for row in cells)
    ]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    return [("  " + "  ".join(row)).rstrip() for row in zip(*padded, strict=True)]
