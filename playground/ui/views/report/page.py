"""The static version of a report, for saved and exported notebooks."""

from __future__ import annotations

import html

from playground.tools.comparison.report import Report
from playground.ui.views.heatmaps.sheets import Sheet, first_sheet
from playground.ui.views.markup import BAD, FAINT, GOOD, WARN, code, output
from playground.ui.views.report.checks import CheckRow, FindingRow, check_rows
from playground.ui.views.report.wording import VerdictRow, heading, verdict_rows
from playground.ui.views.wording import shortened

_TONES = {"good": GOOD, "bad": BAD, "warn": WARN, "plain": "inherit"}
_WRAPPING = '<span style="white-space:pre-wrap;word-break:normal">{}</span>'
_PLACE = '{} | {}<b style="text-decoration:underline">{}</b>{}'
_LONGEST_TEXT = 2000
_MOST_ROWS = 40


def static_html(report: Report, picture: str) -> str:
    """`picture` comes from `picture_html`, which is too slow to repeat when a check ends."""
    rows = verdict_rows(report)
    parts = [f"<div><b>{_text(report.name)}</b> {_text(heading(report))}</div>"]
    parts += map(_run, rows[:_MOST_ROWS])
    if len(rows) > _MOST_ROWS:
        parts.append(f"<div>and {len(rows) - _MOST_ROWS:,} more runs</div>")
    parts += [f"<div>{_text(label)}: no result yet</div>" for label in report.awaited]
    parts += map(_check, check_rows(report))
    parts += [f"<div>{_text(note)}</div>" for note in report.notes]
    return output("".join(parts) + picture)


def picture_html(sheets: list[Sheet]) -> str:
    if not sheets or not (sheet := sheets[first_sheet(sheets)]).size:
        return ""
    from playground.ui.views.heatmaps.pictures import thumbnail  # early results do without Pillow

    return thumbnail(sheet)


def _check(row: CheckRow) -> str:
    name = f"Check of {_text(row.label)}" if row.label else "Check"
    verdict = f'<b style="color:{_TONES[row.tone]}">{row.mark} {row.verdict}</b>'
    state = f"<div>{name}: {verdict} ({_text(row.reason)})</div>"
    more = f"<div>{_text(row.more)}</div>" if row.more else ""
    return state + "".join(map(_finding, row.findings)) + more


def _finding(row: FindingRow) -> str:
    colour = _TONES[row.tone]
    lines = "\n".join(
        _PLACE.format(*map(_text, (place.label, *place.parts))) for place in row.places
    )
    hint = "".join(f"<div>{_text(line)}</div>" for line in row.hint.split("\n"))
    return (
        f'<div style="margin:6px 0;padding-left:10px;border-left:3px solid {colour}">'
        f'<b style="color:{colour}">{row.mark} {row.severity}: {row.kind}</b> '
        f"{_text(row.message)} ({row.times}){code(lines)}{hint}</div>"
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
        (f"<b>{_text(row.label)}</b>", 3),
        *((f"{_faint(name)} {_text(fact)}", width) for name, fact, width in facts if fact),
        (_faint(row.device), 0),
    ]
    line = " ".join(
        f'<span style="display:inline-block;min-width:{width}em;margin-right:8px">{box}</span>'
        for box, width in boxes
    )
    details = [f"<div>Warning: {_text(warning)}</div>" for warning in row.warnings]
    if row.error:
        details.insert(0, _error(row.error))
    if row.reason and row.tone in ("bad", "warn"):
        details.insert(0, f"<div>{_text(row.reason)}</div>")
    below = f'<div style="margin-left:16px">{"".join(details)}</div>' if details else ""
    return f'<div style="margin:4px 0">{line}{below}</div>'


def _error(text: str) -> str:
    """Its sentences wrap. A line of code does not, so that the carets stay under their place."""
    lines = (
        line if " | " in line or line.lstrip().startswith("^") else _WRAPPING.format(line)
        for line in _text(text).split("\n")
    )
    return code("\n".join(lines))


def _faint(text: str) -> str:
    return f'<span style="{FAINT}">{_text(text)}</span>'


def _text(text: str) -> str:
    return html.escape(shortened(text, _LONGEST_TEXT))
