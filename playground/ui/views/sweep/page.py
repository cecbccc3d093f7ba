"""A sweep in words: as static HTML, as text, and as the notes of its figure."""

from __future__ import annotations

from dataclasses import dataclass
from html import escape

from playground.tools.sweeping.result import (
    Point,
    Series,
    Stop,
    SweepReport,
    crossovers,
    sizes_text,
)
from playground.ui.views.markup import (
    BAD,
    FAINT,
    image,
    output,
    scrolling,
    table,
)
from playground.ui.views.sweep import wording as words
from playground.ui.views.wording import duration, printable, shortened

WRONG, UNCHECKED = "\N{MULTIPLICATION SIGN}", "?"  # both are in cp1252, for output on Windows
_LONGEST_REASON = 400


def headline(report: SweepReport) -> str:
    statuses = {point.status for series in report.series for point in series.points}
    if not (statuses := statuses - {"reference"}):
        verdict = "nothing was measured"
    elif "fail" in statuses:
        verdict = "some results are wrong"
    elif "differ" in statuses:
        verdict = "the series disagree"
    elif not report.ok:
        verdict = "some of it did not run"
    elif statuses == {"pass"}:
        verdict = "every point matches the reference"
    elif statuses == {"unchecked"}:
        verdict = "nothing checked the results"
    elif "unchecked" in statuses:
        verdict = "some points are unchecked"
    elif "pass" in statuses:
        verdict = "every point matches the reference or the other series"
    else:
        verdict = "the series agree at every size, with no reference"
    return f"Sweep of {report.name}: {verdict}"


def problems(report: SweepReport) -> list[str]:
    lines = []
    for series in report.series:
        for status, verb in (("fail", "is wrong"), ("differ", "may be wrong")):
            if points := [point for point in series.points if point.status == status]:
                sizes, first = sizes_text([point.size for point in points]), points[0]
                example = f". At {first.size:,}," if len(points) > 1 else ":"
                lines.append(f"{series.title} {verb} at {sizes}{example} {first.reason}.")
    return lines + _stops(report, faults=True)


def remarks(report: SweepReport) -> list[str]:
    lines = _stops(report, faults=False)
    for series in report.series:
        if sizes := [point.size for point in series.points if point.status == "unchecked"]:
            advice = " Pass ref= to check it." * (not report.has_reference)
            lines.append(
                f"{series.title} is unchecked at {sizes_text(sizes)}, "
                f"where there was nothing to compare it with.{advice}"
            )
    return lines + report.notes


def devices(report: SweepReport) -> list[str]:
    found = {series.backend: series for series in report.series if series.backend}
    return [
        f"{name} ran on a software adapter, {series.device}. It uses the processor, so its times "
        "say nothing about graphics hardware."
        if series.software
        else f"{name} ran on {series.device}."
        for name, series in found.items()
    ]


def clock(series: Series) -> str:
    """The clock by which its kernel times were taken."""
    return "device clock" if series.clock == "device timestamps" else "host clock"


def method(report: SweepReport) -> list[str]:
    lines = [
        "Kernel times leave out transfers: the arrays are on the device already. Totals are whole "
        "calls on NumPy arrays, transfers included. Neither includes compiling.",
        "Times are medians, and the spread is the middle half of the runs.",
    ]
    return lines + [
        f"{series.title} is a function that makes its own transfers, so it has only totals."
        for series in report.series
        if series.points and not any(point.kernel for point in series.points)
    ]


def _stops(report: SweepReport, faults: bool) -> list[str]:
    def sentence(subject: str, stop: Stop, is_fault: bool) -> list[str]:
        reason = shortened(stop.reason, _LONGEST_REASON).rstrip(".")
        return [f"{subject} stopped at size {stop.size:,}: {reason}."] * (is_fault == faults)

    lines = []
    for series in report.series:
        if stop := series.stop:
            lines += sentence(series.title, stop, stop.fault or not series.points)
    if stop := report.stop:
        lines += sentence("The sweep", stop, stop.fault)
    return lines


_RED = f"color:{BAD}"
_LEGIBLE = 700  # pixels, the least to which the plot shrinks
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
        from playground.ui.views.sweep.figure import PAGE_PIXELS, png

        description = "Time against size, without and with transfers. The table has the times."
        style = f"width:{PAGE_PIXELS}px;max-width:100%;margin:6px 0"
        parts.append(scrolling(image(png(report), "png", description, style), _LEGIBLE))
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
