"""Numbers and verdicts in words, the same in every view."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from playground.compiler.diagnostics import KernelError
from playground.tools.comparison.report import Report, RunReport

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


def duration(seconds: float) -> str:
    if seconds <= 0:
        return "0 s"
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= 0.9995 * size:
            return f"{three_figures(seconds / size)} {unit}"
    return f"{three_figures(seconds / 1e-9)} ns"


def speedup(seconds: float, baseline: float) -> str | None:
    """None if they are within a twentieth of each other, or one of them is no time at all."""
    short, long = sorted((seconds, baseline))
    if short <= 0 or (ratio := long / short) < 1.05:
        return None
    times = f"{ratio:.1f}" if ratio < 10 else f"{ratio:,.0f}"
    return f"{times}\N{MULTIPLICATION SIGN} {'faster' if seconds < baseline else 'slower'}"


def byte_count(count: int) -> str:
    for unit, size in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= 0.9995 * size:
            return f"{three_figures(count / size)} {unit}"
    return f"{count} B"


def three_figures(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def number(value: float, figures: int = 3) -> str:
    """A short form for scales and errors; whole numbers of modest size stay whole."""
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else str(value)
    if value == int(value) and abs(value) < 1e9:
        return str(int(value))
    return f"{value:.{figures}g}".replace("e-0", "e-").replace("e+0", "e").replace("e+", "e")


def interval(low: float, high: float) -> tuple[str, str]:
    """Both ends, with enough figures to tell them apart."""
    for figures in range(3, 18):
        ends = number(low, figures), number(high, figures)
        if low == high or ends[0] != ends[1]:
            break
    return ends


def exact(value: Any) -> str:
    """A NumPy scalar in the fewest digits that identify it within its own dtype."""
    return "NaN" if value.dtype.kind == "f" and np.isnan(value) else str(value)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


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
