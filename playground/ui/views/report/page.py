"""A report as static HTML for saved and exported notebooks, and as text for terminals."""

from __future__ import annotations

import html
import textwrap
from collections.abc import Sequence

from playground.tools.comparison.report import Report
from playground.ui.views.markup import BAD, FAINT, GOOD, WARN, code, output
from playground.ui.views.report.wording import (
    CheckRow,
    FindingRow,
    VerdictRow,
    check_rows,
    heading,
    verdict_rows,
)
from playground.ui.views.wording import printable, shortened

_TONES = {"good": GOOD, "bad": BAD, "warn": WARN, "plain": "inherit"}
_WRAPPING = '<span style="white-space:pre-wrap;word-break:normal">{}</span>'
_PLACE = '{} | {}<b style="text-decoration:underline">{}</b>{}'
_LONGEST_TEXT = 2000
_MOST_ROWS = 40
_HEADINGS = ("back end", "verdict", "kernel time", "largest error", "tolerance", "device")


def static_html(report: Report, picture: str) -> str:
    """`picture` is the HTML of a thumbnail, which is too slow to draw again when a check ends."""
    rows = verdict_rows(report)
    parts = [f"<div><b>{_escaped(report.name)}</b> {_escaped(heading(report))}</div>"]
    parts += map(_run, rows[:_MOST_ROWS])
    if len(rows) > _MOST_ROWS:
        parts.append(f"<div>and {len(rows) - _MOST_ROWS:,} more runs</div>")
    parts += [f"<div>{_escaped(label)}: no result yet</div>" for label in report.awaited]
    parts += (_check_html(check) for check in check_rows(report) if check.listed)
    parts += [f"<div>{_escaped(note)}</div>" for note in report.notes]
    return output("".join(parts) + picture)


def _check_html(row: CheckRow) -> str:
    name = f"Check of {_escaped(row.label)}" if row.label else "Check"
    verdict = f'<b style="color:{_TONES[row.tone]}">{row.mark} {row.verdict}</b>'
    state = f"<div>{name}: {verdict} ({_escaped(row.reason)})</div>"
    more = f"<div>{_escaped(row.more)}</div>" if row.more else ""
    return state + "".join(map(_finding, row.findings)) + more


def _finding(row: FindingRow) -> str:
    colour = _TONES[row.tone]
    lines = "\n".join(
        _PLACE.format(*map(_escaped, (place.label, *place.parts))) for place in row.places
    )
    hint = "".join(f"<div>{_escaped(line)}</div>" for line in row.hint.split("\n"))
    return (
        f'<div style="margin:6px 0;padding-left:10px;border-left:3px solid {colour}">'
        f'<b style="color:{colour}">{row.mark} {row.severity}: {row.kind}</b> '
        f"{_escaped(row.message)} ({row.times}){code(lines)}{hint}</div>"
    )


def _run(row: VerdictRow) -> str:
    """Boxes that line up as columns where there is room, and wrap where there is none."""
    facts = [
        ("kernel time", row.time, 10),
        ("largest error", row.largest_error, 11),
        ("tolerance", row.tolerance, 0),
    ]
    boxes = [
        (f'<b style="color:{_TONES[row.tone]}">{row.mark} {row.verdict}</b>', 4),
        (f"<b>{_escaped(row.label)}</b>", 3),
        *((f"{_faint(name)} {_escaped(fact)}", width) for name, fact, width in facts if fact),
        (_faint(row.device), 0),
    ]
    line = " ".join(
        f'<span style="display:inline-block;min-width:{width}em;margin-right:8px">{box}</span>'
        for box, width in boxes
    )
    details = [f"<div>Warning: {_escaped(warning)}</div>" for warning in row.warnings]
    if row.error:
        details.insert(0, _error(row.error))
    if row.reason and row.tone in ("bad", "warn"):
        details.insert(0, f"<div>{_escaped(row.reason)}</div>")
    below = f'<div style="margin-left:16px">{"".join(details)}</div>' if details else ""
    return f'<div style="margin:4px 0">{line}{below}</div>'


def _error(text: str) -> str:
    """Its sentences wrap. A line of code does not, so that the carets stay under their place."""
    lines = (
        line if " | " in line or line.lstrip().startswith("^") else _WRAPPING.format(line)
        for line in _escaped(text).split("\n")
    )
    return code("\n".join(lines))


def _faint(text: str) -> str:
    return f'<span style="{FAINT}">{_escaped(text)}</span>'


def _escaped(text: str) -> str:
    return html.escape(shortened(text, _LONGEST_TEXT))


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
    lines += [line for check in check_rows(report) for line in _check_lines(check)]
    lines += [f"note: {note}" for note in report.notes]
    return "\n".join(map(printable, lines))


def _check_lines(row: CheckRow) -> list[str]:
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
