"""The reply that puts a report's runs on their roofs. See extension/src/timing/protocol.ts."""

from __future__ import annotations

from typing import Any

from playground.devices import registry
from playground.devices.protocol import Kind
from playground.tools.checking.workload import Workload, workload
from playground.tools.comparison.report import CheckReport, Report, RunReport
from playground.tools.roofline import Roof, is_measured, roof_of
from playground.ui.views.report.checks import rate_row
from playground.ui.views.widget.limits import (
    Limit,
    caveats,
    giga,
    limit,
    repeats_accesses,
    uncounted_limit,
)
from playground.ui.views.wording import three_figures

_WRONG = {
    "fail": "It fails, so its speed counts for nothing yet.",
    "differ": "Its results differ from the first run's, so its speed counts for nothing yet.",
}


def has_roof(run: RunReport) -> bool:
    """A function's time holds Python's, and its work need not be on the device at all."""
    timed = run.kernel is not None and run.kernel.median > 0
    return timed and registry.kind(run.backend) is not Kind.SIMULATOR and run.listing is not None


def roofline(report: Report, measure: bool) -> dict[str, Any]:
    """Unless it may `measure`, it has charts only if all the roofs are known already."""
    runs = {place: run for place, run in enumerate(report.runs) if has_roof(run)}
    if not (measure or all(is_measured(run.backend, run.device) for run in runs.values())):
        return {"charts": None}
    checks = {check.label: check for check in report.checks}
    works = {label: workload(c.result) for label, c in checks.items() if c.result}
    charts: dict[str, dict[str, Any]] = {}
    for place, run in runs.items():
        roof, label = roof_of(run.backend, run.device), run.kernel_label
        chart = charts.setdefault(run.backend, _chart(run, roof))
        if roof:
            chart["runs"].append(_placed(place, run, roof, works.get(label), checks.get(label)))
    return {"charts": list(charts.values())}


def _chart(run: RunReport, roof: Roof | None) -> dict[str, Any]:
    chart = {"backend": run.backend, "software": run.software, "runs": []}
    if roof is None:
        text = "the number of threads has changed since this run. Run the cell again."
        return {**chart, "roof": None, "text": text}
    text = (
        f"a roof of {giga(roof.bandwidth)} GB/s and {giga(roof.arithmetic)} GFLOP/s, "
        f"ridge at {three_figures(roof.ridge)} FLOP/byte"
    )
    ceilings = {"bandwidth": roof.bandwidth / 1e9, "arithmetic": roof.arithmetic / 1e9}
    return {**chart, "roof": ceilings, "text": text}


def _placed(
    place: int, run: RunReport, roof: Roof, work: Workload | None, check: CheckReport | None
) -> dict[str, Any]:
    assert run.kernel is not None
    seconds, point, rates = run.kernel.median, None, None
    if work is None:
        found = uncounted_limit(run.bytes_moved, seconds, roof, _why_uncounted(run, check))
    else:
        found = limit(work, seconds, roof)
        found = Limit(found.heading, (*found.sentences, *caveats(work)))
        sampled = "a sample of blocks" if work.estimated else None
        rates = rate_row(work.flops, work.requested, seconds, sampled)
        point = _point(work, seconds)
    return {
        "run": place,
        "label": run.kernel_label or "",
        "wrong": _WRONG.get(run.verdict, ""),
        "heading": found.heading,
        "sentences": found.sentences,
        "point": point,
        "rates": rates,
    }


def _point(work: Workload, seconds: float) -> dict[str, Any] | None:
    if not (work.flops and work.compulsory):
        return None
    about, repeats = "≈ " * work.estimated, repeats_accesses(work)
    intensity, requested = work.flops / work.compulsory, work.flops / work.requested
    text = f"{about}{giga(work.flops / seconds)} GFLOP/s at {three_figures(intensity)} FLOP/byte"
    if repeats:
        text += f" with a perfect cache, or {three_figures(requested)} with none"
    return {
        "rate": work.flops / seconds / 1e9,
        "intensity": intensity,
        "requested": requested if repeats else None,
        "text": text,
    }


def _why_uncounted(run: RunReport, check: CheckReport | None) -> str:
    if check and check.result:
        return "even one block is too long for the simulator to count its operations"
    if "IR" not in run.extra_listings:  # every Python kernel has one
        return "the simulator, which counts operations, cannot run hand-written WGSL"
    return "operations are counted by the check, which did not run to its end"
