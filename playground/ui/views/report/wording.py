"""A report's verdicts, checks and findings in words, the same in every view."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from playground.compiler.diagnostics import KernelError, Source, Span, counted
from playground.compiler.ir import walk
from playground.tools.checking.findings import Finding
from playground.tools.checking.inspector import drawn_arrays
from playground.tools.checking.runner import CheckResult
from playground.tools.comparison.checks import has_rest
from playground.tools.comparison.report import CheckReport, Report, RunReport
from playground.ui.views.wording import duration, number, shortened, three_figures

_MARKS = {"pass": "✓", "agree": "=", "ran": "•", "fail": "✕", "differ": "≠", "error": "!"}
_TONES = {"pass": "good", "fail": "bad", "error": "bad", "differ": "warn"}
# Until the float64 run has told rounding from a mistake.
_PROVISIONAL = {
    **dict.fromkeys(("pass", "agree"), "close, confirming"),
    **dict.fromkeys(("fail", "differ"), "not close, measuring"),
}
_MOST_FINDINGS = 20  # the widget's state and the static page hold them
_LONGEST_LINE = 200
_LONGEST_TEXT = 2000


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
    """The parameters that a control can change, with their values in this report's runs."""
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
    if source.is_file and "ipykernel_" not in source.name:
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


@dataclass(frozen=True)
class Place:
    origin: str  # as in `listings.source_lines`
    label: str  # such as "line 4"
    parts: tuple[str, str, str]  # the line before the span, the span, and the rest


@dataclass(frozen=True)
class FindingRow:
    severity: str
    mark: str
    tone: str
    kind: str
    message: str
    times: str
    places: tuple[Place, ...]
    hint: str
    threads: tuple[int, ...]
    element: tuple[int, int] | None  # a place among `drawn_arrays`, and a row-major position


@dataclass(frozen=True)
class CheckRow:
    label: str  # of the kernel, when several are compared
    state: str
    verdict: str
    mark: str
    tone: str
    reason: str
    findings: tuple[FindingRow, ...]
    more: str  # about findings that are left out
    traced: bool  # there is a trace to explore
    unfinished: bool  # a longer check would cover more
    listed: bool  # else only the Threads tab offers it


def check_rows(report: Report) -> list[CheckRow]:
    return [_row(check) for check in report.checks]


def _row(check: CheckReport) -> CheckRow:
    result = check.result
    findings = result.findings if result else ()
    rows = [_finding(result, each) for each in findings[:_MOST_FINDINGS]] if result else []
    left_out = len(findings) - len(rows)
    more = f"and {counted(left_out, 'more finding')}; pg.check(...).findings has them all"
    return CheckRow(
        "" if check.label is None else check.label,
        check.state,
        *_badge(check),
        check.reason,
        tuple(rows),
        more if left_out else "",
        result is not None,
        has_rest(check),
        check.listed,
    )


def _badge(check: CheckReport) -> tuple[str, str, str]:
    """Only a check of the whole launch can be called clean."""
    errors = bool(check.result and check.result.errors)
    match check.state:
        case "off":
            return "unchecked", "\N{EN DASH}", "plain"
        case "pending":
            return "checking", "…", "plain"
        case "partial":
            return "partial", "◐", "bad" if errors else "warn"
        case "complete" if errors:
            return "unsafe", "✕", "bad"
        case "complete":
            warned = check.result and check.result.findings
            return ("warning", "▲", "warn") if warned else ("clean", "✓", "good")


def _finding(result: CheckResult, finding: Finding) -> FindingRow:
    sources, is_error = checked_sources(result), finding.severity == "error"
    spans = {(sources.index(span.source), span.line): span for span in finding.spans}
    return FindingRow(
        severity=finding.severity,
        mark="✕" if is_error else "▲",
        tone="bad" if is_error else "warn",
        kind=finding.kind,
        message=shortened(finding.message, _LONGEST_TEXT),
        times=f"{finding.count:,} times" if finding.count > 1 else "once",
        places=tuple(place for key in sorted(spans) for place in _places(sources, spans[key])),
        hint=shortened(finding.hint, _LONGEST_TEXT),
        threads=finding.threads,
        element=_element(result, finding),
    )


def _places(sources: list[Source], span: Span) -> list[Place]:
    """The span's line, and then that of the innermost macro that it came through."""
    origin = f"{sources.index(span.source)}:{span.line}"
    own = Place(origin, line_label(sources, span.source, span.line), _parts(span))
    macros = span.expansions[-1:]
    return [own, *(Place(origin, f"in {name}", _parts(inner)) for name, inner in macros)]


def _parts(span: Span) -> tuple[str, str, str]:
    line, end = span.source.line(span.line), span.column + len(span.text)
    before, marked, after = (
        shortened(part, _LONGEST_LINE)
        for part in (line[: span.column].lstrip(), span.text, line[end:].rstrip())
    )
    return before, marked, after


def _element(result: CheckResult, finding: Finding) -> tuple[int, int] | None:
    arrays, array = drawn_arrays(result), finding.ir_array
    if array is None or array not in arrays or finding.index is None:
        return None
    if finding.kind == "out_of_bounds":
        return None
    shape = result.simulation.threads.launch.shape(array)
    return arrays.index(array), int(np.ravel_multi_index(finding.index, shape)) if shape else 0


def rates(report: Report, run: RunReport) -> dict[str, object] | None:
    """None unless the check counted the whole launch, or whole blocks that can stand for it."""
    result = next((c.result for c in report.checks if c.label == run.kernel_label), None)
    if result is None or result.stopped or not (result.batches and run.kernel):
        return None
    scale = result.simulation.threads.count / result.threads_checked
    part = None if result.complete else "the checked blocks only"
    return rate_row(result.flops * scale, result.global_bytes * scale, run.kernel.median, part)


def rate_row(flops: float, moved: float, seconds: float, part: str | None) -> dict[str, object]:
    """`part` names what the counts were scaled up from, if they were."""
    about = "≈ " if part else ""
    return {
        "operations": f"{about}{flops:,.0f}",
        "bytes": f"{about}{moved:,.0f}",
        "rate": f"{about}{three_figures(flops / seconds / 1e9)} GFLOP/s" if seconds > 0 else "",
        "intensity": f"{about}{three_figures(flops / moved)} FLOP/byte" if moved else "",
        "estimated": part is not None,
        "counted": f"{part}: an estimate" if part else "the whole launch",
    }
