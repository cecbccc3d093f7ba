"""What there is to say about a sweep besides its crossovers, the same in every view."""

from __future__ import annotations

from playground.tools.sweeping.result import Series, Stop, SweepReport, sizes_text
from playground.ui.views.wording import shortened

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
