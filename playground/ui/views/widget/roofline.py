"""Places a report's runs on their devices' rooflines, and says what limits each run.

extension/src/timing/protocol.ts describes the reply.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from playground.compiler.ir import OPS
from playground.devices import registry
from playground.devices.protocol import Kind
from playground.tools.checking.workload import Workload, workload
from playground.tools.comparison.report import CheckReport, Report, RunReport
from playground.tools.roofline import Roof, is_measured, roof_of
from playground.ui.views.report.wording import rate_row
from playground.ui.views.wording import byte_count, duration, three_figures

_WRONG = {
    "fail": "It fails, so its speed counts for nothing yet.",
    "differ": "Its results differ from the first run's, so its speed counts for nothing yet.",
}
_MOSTLY_OVERHEAD = 3  # times an empty launch
_NEAR, _ABOVE = 0.5, 1.1  # shares of the roof, which is itself a measurement
_LARGEST_CACHE = 64 << 20
_REPEATED = 1.2  # bytes requested, for each compulsory one
_MOST_OPS_NAMED = 3


def has_roof(run: RunReport) -> bool:
    """A function has none: its time includes Python's, and its work may not be on the device.

    Nor has a page's GPU, since measuring a roof would send it hundreds of megabytes.
    """
    timed = run.kernel is not None and run.kernel.median > 0 and run.backend != registry.PAGE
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


@dataclass(frozen=True)
class Limit:
    heading: str
    sentences: tuple[str, ...]


def limit(work: Workload, seconds: float, roof: Roof) -> Limit:
    moving, computing = work.compulsory / roof.bandwidth, work.flops / roof.arithmetic
    least = max(moving, computing)
    if not least:
        return Limit("Nothing to count", ("It touches no global array and computes on no float.",))
    if seconds < _MOSTLY_OVERHEAD * roof.overhead:
        return _too_small(seconds, roof)
    share, by_memory = least / seconds, moving >= computing
    reach = percent(share, work.estimated)
    if not work.flops:
        place = (
            "It does no floating-point arithmetic, so it has no point on the chart. "
            f"It moves {giga(work.compulsory / seconds)} GB/s, {reach} of the bandwidth."
        )
    elif by_memory:
        place = f"It lies left of the ridge, and reaches {reach} of the slope that bandwidth sets."
    else:
        place = f"It lies right of the ridge, and reaches {reach} of the peak rate of arithmetic."

    if share > _ABOVE:
        why = _beyond_bandwidth(work.footprint) if by_memory else _BEYOND_ARITHMETIC
        return Limit("Above the roof", (place, why))
    costly = _costly_seconds(work, roof) > max(moving, 2 * computing)
    if share < _NEAR:
        return Limit("Below the roof", (place, *_suspects(work, seconds, roof, least, costly)))
    if not by_memory:
        return Limit("Compute-bound", (place, "To go faster, save arithmetic."))
    if costly:
        return Limit("Near both limits", (place, _costly_ops(work)))
    advice = "To go faster, move fewer bytes."
    if work.footprint <= _LARGEST_CACHE:
        advice += " Its data may fit in a cache, whose own slope is higher."
    return Limit("Memory-bound", (place, advice))


def uncounted_limit(moved: int, seconds: float, roof: Roof, why: str) -> Limit:
    """For a run of which only the sizes of the arrays are known."""
    if seconds < _MOSTLY_OVERHEAD * roof.overhead:
        return _too_small(seconds, roof)
    share = moved / seconds / roof.bandwidth
    sentences = (
        f"It has no point on the chart, since {why}.",
        f"If it touches all of its arrays, it moves {giga(moved / seconds)} GB/s, "
        f"{percent(share)} of the bandwidth.",
    )
    return Limit("Not counted", (*sentences, *[_beyond_bandwidth(moved)] * (share > _ABOVE)))


def caveats(work: Workload) -> Iterator[str]:
    if work.estimated:
        yield (
            f"The counts are an estimate from {work.threads_counted:,} of {work.threads:,} threads"
            + (", and a rough one, since blocks differ in their work." if work.uneven else ".")
        )
    if work.doubles:
        yield (
            "It computes in float64, but the flat roof is float32's. "
            "That of float64 is half as high on a CPU, and far lower on most GPUs."
        )


def repeats_accesses(work: Workload) -> bool:
    return work.requested > _REPEATED * work.compulsory


def giga(rate: float) -> str:
    return three_figures(rate / 1e9)


def percent(share: float, estimated: bool = False) -> str:
    return f"{'about ' * estimated}{share:,.0%}" if share >= 0.01 else "under 1%"


_BEYOND_ARITHMETIC = (
    "The counts are of the code as written, and a compiler may drop or share operations. "
    "Or the machine was busy while the roof was measured."
)


def _beyond_bandwidth(footprint: float) -> str:
    if footprint > _LARGEST_CACHE:
        return (
            "The slope is that of a copy, and other patterns, such as reading alone, can be "
            "faster. Or the machine was busy while the roof was measured."
        )
    return (
        f"Its {byte_count(round(footprint))} of data probably stay in a cache from one timed run "
        "to the next, while the slope is that of main memory. Larger arrays will be slower."
    )


def _too_small(seconds: float, roof: Roof) -> Limit:
    said = (
        f"It takes {duration(seconds)}, and a launch that does next to nothing takes "
        f"{duration(roof.overhead)}. So the time shows the overhead of a launch, and says little "
        "about the kernel. Use larger arrays."
    )
    return Limit("Too small to measure", (said,))


def _suspects(
    work: Workload, seconds: float, roof: Roof, least: float, costly: bool
) -> Iterator[str]:
    """What the roofline leaves out. The counts can point at these, but prove none."""
    if least < roof.overhead:
        yield (
            f"The launch is too small to reach the roof: there its work would take "
            f"{duration(least)}, and any launch takes {duration(roof.overhead)}."
        )
    if costly:
        yield _costly_ops(work)
    if repeats_accesses(work) and work.requested / roof.bandwidth > 2 * least:
        yield (
            "On average its threads ask for each byte "
            f"{three_figures(work.requested / work.compulsory)} times, at "
            f"{giga(work.requested / seconds)} GB/s, and caches must serve the repeats. "
            "Keeping values in variables or shared memory would ask for fewer."
        )
    yield (
        "The roofline does not see integer arithmetic, scattered accesses, barriers, atomics or "
        "waiting for a result. The Threads tab shows what each line costs."
    )


def _costly_seconds(work: Workload, roof: Roof) -> float:
    """At the peak, each addition takes the place of an fma, which counts as two."""
    slots = (n * (1 if op == "fma" else 2 * OPS[op].cost) for op, n in work.operations.items())
    return sum(slots) / roof.arithmetic if _expensive_ops(work) else 0.0


def _expensive_ops(work: Workload) -> list[str]:
    expensive = (op for op in work.operations if OPS[op].cost > 1)
    return sorted(expensive, key=lambda op: -work.operations[op] * OPS[op].cost)[:_MOST_OPS_NAMED]


def _costly_ops(work: Workload) -> str:
    costs = ", ".join(f"{op} about {OPS[op].cost}" for op in _expensive_ops(work))
    return (
        f"Some operations count as one but cost several additions ({costs}), "
        "so arithmetic may limit it more than the chart shows."
    )
