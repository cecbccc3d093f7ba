"""A sweep as static HTML, and as text for terminals."""

from __future__ import annotations

from dataclasses import dataclass
from html import escape

from playground.tools.sweeping.result import Point, Series, SweepReport, crossovers
from playground.ui.views.markup import BAD, FAINT, output, table
from playground.ui.views.plots import plot_html
from playground.ui.views.sweep import wording as words
from playground.ui.views.sweep.plot import plot
from playground.ui.views.wording import duration, printable

_RED = f"color:{BAD}"
_PANEL_WIDTH = 420  # pixels
_CELL = "padding:1px 8px;text-align:right;white-space:nowrap;max-width:none"
_TITLE = "white-space:normal;min-width:6em;max-width:12em;vertical-align:bottom"


@dataclass(frozen=True)
class _Column:
    heading: str
    clock: str
    cells: list[str]


def _sizes(report: SweepReport) -> list[int]:
    return sorted({point.size for series in report.series for point in series.points})


def _columns(series: Series, sizes: list[int]) -> list[_Column]:
    points = {point.size: point for point in series.points}
    kernel, total = ([_cell(points.get(size), both) for size in sizes] for both in (False, True))
    apart = series.backend is not None and any(point.kernel for point in series.points)
    columns = [_Column("kernel", words.clock(series), kernel)] * apart
    return [*columns, _Column("total", "host clock", total)]


def _cell(point: Point | None, transfers: bool) -> str:
    if point is None or (times := point.time(transfers)) is None:
        return "-"
    mark = words.WRONG if point.wrong else "" if point.trusted else words.UNCHECKED
    return f"{mark} {duration(times.median)}".lstrip()


def _key(report: SweepReport) -> list[str]:
    points = [point for series in report.series for point in series.points]
    wrong = any(point.wrong for point in points)
    unchecked = any(point.status == "unchecked" for point in points)
    marks = [f"{words.WRONG} marks a result that failed its check."] * wrong
    marks += [f"{words.UNCHECKED} marks an unchecked result."] * unchecked
    return [*marks, *words.method(report), *words.devices(report)] if points else []


def text(report: SweepReport) -> str:
    lines = [words.headline(report), *(f"{words.WRONG} {line}" for line in words.problems(report))]
    lines += [*map(str, crossovers(report.series)), *words.remarks(report)]
    if sizes := _sizes(report):
        blocks = [_padded(["", "", "size", *(f"{size:,}" for size in sizes)])]
        for series in report.series:
            columns = (_padded([c.heading, c.clock, *c.cells]) for c in _columns(series, sizes))
            rows = map("  ".join, zip(*columns, strict=True))
            blocks.append(_padded([printable(series.title), *rows]))
        lines += ["", *map(" | ".join, zip(*blocks, strict=True)), ""]
    return "\n".join(map(printable, [*lines, *_key(report)]))


def _padded(cells: list[str]) -> list[str]:
    width = max(map(len, cells))
    return [cell.rjust(width) for cell in cells]


def page(report: SweepReport) -> str:
    parts = [f"<div><b>{escape(words.headline(report))}</b></div>"]
    parts += [
        f'<div><b style="{_RED}">{words.WRONG}</b> {escape(line)}</div>'
        for line in words.problems(report)
    ]
    if sizes := _sizes(report):
        description = "Time against size. The table has the times."
        parts.append(plot_html(plot(report), description, _PANEL_WIDTH))
    if found := crossovers(report.series):
        items = "".join(f"<li>{escape(str(each))}</li>" for each in found)
        parts.append(f'<ul style="margin:6px 0">{items}</ul>')
    parts += [f"<div>{escape(line)}</div>" for line in words.remarks(report)]
    parts += [_table(report, sizes)] if sizes else []
    parts += [f'<div style="{FAINT}">{escape(line)}</div>' for line in _key(report)]
    return output("".join(parts))


def _table(report: SweepReport, sizes: list[int]) -> str:
    columns = [(series, each) for series in report.series for each in _columns(series, sizes)]
    titles = "".join(
        f'<td style="{_CELL};{_TITLE}"><b>{escape(series.title)}</b>'
        f"<div><b>{column.heading}</b></div>{column.clock}</td>"
        for series, column in columns
    )
    rows = (
        _td(f"<b>{size:,}</b>") + "".join(_td(column.cells[row]) for _, column in columns)
        for row, size in enumerate(sizes)
    )
    return table([f'<td style="{_CELL};vertical-align:bottom"><b>size</b></td>{titles}', *rows])


def _td(cell: str) -> str:
    return f'<td style="{_CELL}{f";{_RED}" * cell.startswith(words.WRONG)}">{cell}</td>'
