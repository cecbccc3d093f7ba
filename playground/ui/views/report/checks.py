"""A check's state, findings and rates in words, the same in every view."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from playground.compiler.diagnostics import Source, Span, counted
from playground.tools.checking.findings import Finding
from playground.tools.checking.inspector import drawn_arrays
from playground.tools.checking.runner import CheckResult
from playground.tools.comparison.checks import has_rest
from playground.tools.comparison.report import CheckReport, Report, RunReport
from playground.ui.views.report.wording import checked_sources, line_label
from playground.ui.views.wording import shortened, three_figures

_MOST_FINDINGS = 20  # the widget's state and the static page hold them
_LONGEST_LINE = 200
_LONGEST_TEXT = 2000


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
        places=tuple(_place(sources, spans[key]) for key in sorted(spans)),
        hint=shortened(finding.hint, _LONGEST_TEXT),
        threads=finding.threads,
        element=_element(result, finding),
    )


def _place(sources: list[Source], span: Span) -> Place:
    line, end = span.source.line(span.line), span.column + len(span.text)
    before, marked, after = (
        shortened(part, _LONGEST_LINE)
        for part in (line[: span.column].lstrip(), span.text, line[end:].rstrip())
    )
    origin = f"{sources.index(span.source)}:{span.line}"
    return Place(origin, line_label(sources, span.source, span.line), (before, marked, after))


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
        "rate": f"{about}{_figure(flops / seconds / 1e9)} GFLOP/s" if seconds > 0 else "",
        "intensity": f"{about}{_figure(flops / moved)} FLOP/byte" if moved else "",
        "estimated": part is not None,
        "counted": f"{part}: an estimate" if part else "the whole launch",
    }


def _figure(value: float) -> str:
    return three_figures(value) if value else "0"
