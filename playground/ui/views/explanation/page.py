"""What `pg.explain` found, as static HTML and as text."""

from __future__ import annotations

import html
from collections.abc import Iterator

from playground.compiler.diagnostics import counted
from playground.tools.explaining.result import Cost, ExplanationReport, KernelText, Stage
from playground.ui.views import markup
from playground.ui.views.explanation.graph import picture
from playground.ui.views.listings import LANGUAGES, highlight
from playground.ui.views.wording import byte_count, duration, printable

# Mid tones, which can be read on a light page and on a dark one.
_TOKENS = {"keyword": "#a05ad6", "number": "#2e9150", "comment": "#7d8590", "function": "#3a86d4"}
_CELL = "padding:2px 10px 2px 0;white-space:nowrap;max-width:none;text-align:"
_BAR_PIXELS = 110
_LONGEST_LISTING = 40_000  # characters
_LISTINGS = 120_000  # characters in all; later kernels are only named
_LEGEND = (
    "Dashed values never reach memory. Bytes count each element read or written once a launch."
)


def text(report: ExplanationReport) -> str:
    lines = [_headline(report)]
    lines += [f"  {value.name}: {value.type}" for value in report.values if value.kind == "input"]
    for number, stage in enumerate(report.stages):
        lines.append(f"  {_title(stage, report)}: {_figures(stage.cost)}")
        lines += [
            f"    {value.name} = {value.formula}" + f"  -> {value.type}" * value.in_memory
            for value in report.values
            if value.stage == number and value.kind != "input"
        ]
    rows = [("", "launches", "bytes moved", "time")]
    rows += [(name, *_cells(cost)) for name, cost in _versions(report)]
    lines += [f"  {name:<8}{count:>9}{moved:>13}{time:>11}" for name, count, moved, time in rows]
    return "\n".join(map(printable, [*lines, *(f"note: {note}" for note in report.notes)]))


def page(report: ExplanationReport) -> str:
    parts = [f"<div><b>{html.escape(_headline(report))}</b></div>"]
    if report.stages:
        captions = [(_title(stage, report), _figures(stage.cost)) for stage in report.stages]
        described = "; ".join(f"{v.name} = {v.formula}" for v in report.values if v.formula)
        drawing = markup.image(
            picture(report.values, captions), "svg+xml", described, "max-width:none"
        )
        parts += [
            _table(report),
            f'<div style="max-height:720px;overflow:auto;margin:6px 0">{drawing}</div>',
            *_listings(report),
        ]
    notes = [_LEGEND] * bool(report.stages) + [*report.notes]
    parts += [f'<div style="{markup.FAINT}">{html.escape(note)}</div>' for note in notes]
    return markup.output("".join(parts))


def _headline(report: ExplanationReport) -> str:
    ops = len({value.name for value in report.values if value.kind not in ("input", "view")})
    fused, unfused = report.fused, report.unfused
    line = f"{counted(ops, 'op')} in {counted(fused.launches, 'kernel')} on {report.backend}"
    if (fused.launches, fused.bytes) == (unfused.launches, unfused.bytes):
        return f"{line}: nothing to fuse"
    if fused.seconds and unfused.seconds:
        ratio = unfused.seconds / fused.seconds
        return f"{line}: {ratio:,.1f}\N{MULTIPLICATION SIGN} the speed of one op at a time"
    return line


def _versions(report: ExplanationReport) -> list[tuple[str, Cost]]:
    return [("fused", report.fused), ("unfused", report.unfused)]


def _cells(cost: Cost) -> tuple[str, str, str]:
    time = "not timed" if cost.seconds is None else duration(cost.seconds)
    return f"{cost.launches:,}", byte_count(cost.bytes), time


def _figures(cost: Cost) -> str:
    return ", ".join(_cells(cost)[1 : 2 if cost.seconds is None else 3])


def _title(stage: Stage, report: ExplanationReport) -> str:
    last = stage.first + len(stage.kernels) - 1
    numbers = f"kernel {last}" if last == stage.first else f"kernels {stage.first} to {last}"
    return numbers + f" on {stage.backend}" * (stage.backend != report.backend)


def _table(report: ExplanationReport) -> str:
    """A box for each cost, with a bar for each version. The boxes wrap where there is no room."""
    versions, boxes = _versions(report), []
    amounts = [(cost.launches, cost.bytes, cost.seconds or 0) for _, cost in versions]
    for place, title in enumerate(("Launches", "Bytes moved", "Time")):
        most, rows = max(own[place] for own in amounts), []
        for (name, cost), own, colour in zip(
            versions, amounts, (markup.GOOD, markup.NEUTRAL), strict=True
        ):
            width = max(round(_BAR_PIXELS * own[place] / most), 1) if own[place] else 0
            bar = f'<div style="width:{width}px;height:12px;background-color:{colour}"></div>'
            cells = ("left", name), ("right", _cells(cost)[place]), ("left", bar)
            rows.append("".join(f'<td style="{_CELL}{side}">{cell}</td>' for side, cell in cells))
        style = "display:inline-block;max-width:100%;margin:6px 8px 0 0"
        boxes.append(f'<div style="{style}"><b>{title}</b>{markup.table(rows, "0")}</div>')
    return f"<div>{''.join(boxes)}</div>"


def _listings(report: ExplanationReport) -> Iterator[str]:
    numbers: dict[KernelText, list[str]] = {}
    for stage in report.stages:
        for number, kernel in enumerate(stage.kernels, stage.first):
            numbers.setdefault(kernel, []).append(str(number))
    room = _LISTINGS
    for kernel, launches in numbers.items():
        title = f"Kernel{'s' * (len(launches) > 1)} {', '.join(launches)}: <b>{kernel.name}</b>"
        if room <= 0:
            yield f"<div>{title} (its text is in <code>.source</code>)</div>"
            continue
        language = kernel.generated.language
        python = _code(kernel.python, "python")
        generated = _code(kernel.generated.text, language)
        room -= len(python) + len(generated)
        # One short kernel is the answer to most questions, and worth its space.
        opened = len(numbers) == 1 and kernel.python.count("\n") <= 24
        inner = markup.details(f"Generated {LANGUAGES.get(language, language)}", generated)
        yield markup.optional(
            markup.details(title, f'<div style="margin-left:16px">{python}{inner}</div>', opened)
        )


def _code(source: str, language: str) -> str:
    if len(source) > _LONGEST_LISTING:
        source = source[:_LONGEST_LISTING].rpartition("\n")[0] + "\n... (the rest is in .source)"
    lines = (
        "".join(
            f'<span style="color:{_TOKENS[style]}">{html.escape(piece, quote=False)}</span>'
            if style in _TOKENS
            else html.escape(piece, quote=False)
            for style, piece in line
        )
        for line in highlight(source.rstrip("\n"), language)
    )
    style = "padding-left:10px;border-left:3px solid #7f8fa6;max-height:440px"
    return markup.code("\n".join(lines), style)
