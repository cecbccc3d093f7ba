"""A report's verdicts and source lines in words, the same in every view."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass

from playground.compiler.diagnostics import KernelError, Source, Span
from playground.compiler.ir import walk
from playground.tools.checking.runner import CheckResult
from playground.tools.comparison.report import Report, RunReport
from playground.ui.views.wording import duration, number, shortened

_MARKS = {"pass": "✓", "agree": "=", "ran": "•", "fail": "✕", "differ": "≠", "error": "!"}
_TONES = {"pass": "good", "fail": "bad", "error": "bad", "differ": "warn"}
# Until the float64 run has told rounding from a mistake.
_PROVISIONAL = {
    **dict.fromkeys(("pass", "agree"), "close, confirming"),
    **dict.fromkeys(("fail", "differ"), "not close, measuring"),
}


@dataclass(frozen=True)
class VerdictRow:
    label: str
    verdict: str
    mark: str
    tone: str  # "good", "bad", "warn" or "plain"
    device: str
    time: str
    largest_error: str
    tolerance: str
    reason: str
    error: str
    warnings: tuple[str, ...]


def verdict_rows(report: Report) -> list[VerdictRow]:
    return [
        VerdictRow(
            label=run.label,
            verdict=_PROVISIONAL[run.verdict] if run.provisional else run.verdict,
            mark="…" if run.provisional else badge(run.verdict)[0],
            tone="plain" if run.provisional else badge(run.verdict)[1],
            device=f"software adapter: {run.device}" if run.software else run.device,
            time=duration(run.kernel.median) if run.kernel else "",
            largest_error=_largest_error(run),
            tolerance=_tolerance(run),
            reason=_reason(run),
            error=error_text(run.error) if run.error else "",
            warnings=run.warnings,
        )
        for run in report.runs
    ]


def badge(verdict: str) -> tuple[str, str]:
    """Its mark and its tone."""
    return _MARKS[verdict], _TONES.get(verdict, "plain")


def against(report: Report) -> str:
    """What the verdicts were judged against."""
    if not report.runs:
        return "in the simulator"
    if report.references:
        return f"against {report.reference_text or 'the reference'}"
    finished = [run for run in report.runs if run.verdict != "error"]
    if len(finished) > 1:
        return f"no reference, so compared with {finished[0].label}"
    return "no reference"


def assignments(values: Mapping[str, object]) -> str:
    return ", ".join(f"{name} = {shortened(repr(value), 60)}" for name, value in values.items())


def parameter_values(report: Report) -> str:
    """Those that a control can change, as they were in this report's runs."""
    return assignments({control.name: control.value for control in report.controls})


def heading(report: Report) -> str:
    """What follows the name in a view that has no controls to say the values."""
    values = parameter_values(report)
    return against(report) + f"; with {values}" * bool(values)


def error_text(error: KernelError) -> str:
    return f"{type(error).__name__}: {error}"


def _reason(run: RunReport) -> str:
    """The reason, unless the error that follows it says the same."""
    return "" if run.error and run.reason.rstrip(".") in error_text(run.error) else run.reason


def _largest_error(run: RunReport) -> str:
    errors = [out.max_abs_error for out in run.outputs.values() if out.max_abs_error is not None]
    if not errors:
        return ""
    return "NaN" if any(map(math.isnan, errors)) else number(max(errors))


def _tolerance(run: RunReport) -> str:
    described = {
        name: "measured"
        if output.cause
        else f"rtol {number(limit.rtol, 2)}, atol {number(limit.atol, 2)}"
        if limit.rtol or limit.atol
        else "exact"
        for name, output in run.outputs.items()
        if (limit := output.tolerance)
    }
    if len(set(described.values())) == 1:
        return next(iter(described.values()))
    return "; ".join(f"{name}: {text}" for name, text in described.items())


def title(source: Source, place: int) -> str:
    # A debugger writes cells to files, in a folder named after the IPython kernel.
    if os.path.isfile(source.name) and "ipykernel_" not in source.name:
        return os.path.basename(source.name)
    if source.name.startswith("<--args"):
        return "--args"
    return "Another cell" if place else "Cell"


def line_label(sources: list[Source], source: Source, line: int) -> str:
    place = sources.index(source)
    return f"{title(source, place)}, line {line}" if place else f"line {line}"


def checked_spans(result: CheckResult) -> list[Span]:
    return [node.span for node in walk.every_node(result.simulation.kernel)]


def checked_sources(result: CheckResult) -> list[Source]:
    """The kernel's own comes first."""
    return list(dict.fromkeys([*result.sources, *(s.source for s in checked_spans(result))]))
