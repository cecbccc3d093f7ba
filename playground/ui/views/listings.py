"""The user's code and the generated code as highlighted lines that point at each other."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterator
from typing import Any

from pygments.lexers import get_lexer_by_name
from pygments.token import Token
from pygments.util import ClassNotFound

from playground.compiler.diagnostics import Listing, Source, Span
from playground.tools.checking.runner import CheckResult
from playground.tools.comparison.report import Report
from playground.ui.views.report.wording import checked_sources, checked_spans, title

LANGUAGES = {"wgsl": "WGSL", "python": "Numba", "numba": "Numba", "ir": "IR", "cuda": "CUDA C"}
_WHOLE_SOURCE = 60  # lines; of a longer source only the functions in use are shown
_CONTEXT = 3  # lines around one that lies in no function
_LONGEST_HIGHLIGHTED = 300_000  # characters; Pygments needs about a second for this many
_LEXERS = {"numba": "python", "ir": "python", "asm": "gas", "assembly": "gas"}
_STYLES: tuple[tuple[Any, str], ...] = (
    (Token.Comment.Preproc, "meta"),
    (Token.Comment.PreprocFile, "string"),
    (Token.Comment, "comment"),
    (Token.Keyword.Type, "type"),
    (Token.Keyword, "keyword"),
    (Token.Operator.Word, "keyword"),
    (Token.Literal.String, "string"),
    (Token.Literal.Number, "number"),
    (Token.Name.Builtin, "type"),
    (Token.Name.Decorator, "meta"),
    (Token.Name.Function, "function"),
    (Token.Name.Class, "function"),
    (Token.Name.Label, "meta"),
)


def source_lines(report: Report) -> list[dict[str, Any]]:
    """The parts of the user's sources that matter. Each line's `origin` names the line itself."""
    faults = [run.error.span for run in report.runs if run.error and run.error.span]
    return _user_lines(report.name, _sources(report), list(_origins(report)), faults)


def checked_lines(result: CheckResult) -> list[dict[str, Any]]:
    """Like `source_lines`, for the kernel that the simulator ran."""
    name = result.simulation.kernel.name
    return _user_lines(name, checked_sources(result), checked_spans(result), [])


def _user_lines(
    kernel: str, sources: list[Source], spans: list[Span], faults: list[Span]
) -> list[dict[str, Any]]:
    lines: list[dict[str, Any]] = []
    for place, source in enumerate(sources):
        used = {span.line for span in spans + faults if span.source == source}
        faulty = {span.line for span in faults if span.source == source}
        runs = _excerpts(source, used, kernel if place == 0 else None)
        if source.language != "python":
            runs = [(1, source.text.rstrip().count("\n") + 1)]
        for first, last in runs:
            if lines or first > 1:
                heading = f"{title(source, place)}, line {first}"
                lines.append({"number": None, "origin": None, "tokens": [["comment", heading]]})
            tokens = _highlight_source(source, first, last)
            lines += [
                {"number": at, "origin": f"{place}:{at}", "tokens": line, "faulty": at in faulty}
                for at, line in enumerate(tokens, first)
            ]
    return lines


def _highlight_source(source: Source, first: int, last: int) -> list[list[list[str]]]:
    """A magic's line, and the comments above it, are Python in a cell of any language."""
    lines = source.lines[first - 1 : last]
    magics = (n for n, line in enumerate(lines, 1) if line.lstrip().startswith("%%"))
    head = next(magics, 0) if source.language != "python" else 0
    parts = (lines[:head], "python"), (lines[head:], source.language)
    return [line for part, name in parts if part for line in highlight("\n".join(part), name)]


def listing_lines(report: Report, listing: Listing) -> list[dict[str, Any]]:
    places = {source: place for place, source in enumerate(_sources(report))}
    origins = {
        at: f"{places[span.source]}:{span.line}"
        for at, span in enumerate(listing.origins, 1)
        if span and span.source in places
    }
    tokens = highlight(listing.text.rstrip("\n"), listing.language)
    return [
        {"number": at, "origin": origins.get(at), "tokens": line}
        for at, line in enumerate(tokens, 1)
    ]


def source_title(report: Report) -> str:
    return title(report.sources[0], 0) if report.sources else "Python"


def _origins(report: Report) -> Iterator[Span]:
    for run in report.runs:
        if run.listing:
            yield from filter(None, run.listing.origins)


def _sources(report: Report) -> list[Source]:
    return list(dict.fromkeys([*report.sources, *(span.source for span in _origins(report))]))


def _excerpts(source: Source, used: set[int], kernel: str | None) -> list[tuple[int, int]]:
    """The first and last line of each run of lines to show."""
    count = len(source.text.replace("\r\n", "\n").rstrip().split("\n"))
    if count <= _WHOLE_SOURCE and (kernel or not used):
        return [(1, count)]
    functions = _functions(source)
    wanted = []
    for line in used:
        around = [(first, last) for _, first, last in functions if first <= line <= last]
        wanted.append(max(around, default=(line - _CONTEXT, line + _CONTEXT)))
    if not wanted:
        named = [(first, last) for name, first, last in functions if name == kernel]
        wanted = named[-1:] or [(1, _WHOLE_SOURCE)]
    runs: list[tuple[int, int]] = []
    for first, last in sorted(wanted):
        if runs and first <= runs[-1][1] + _CONTEXT:
            first, previous_last = runs.pop()
            last = max(last, previous_last)
        runs.append((max(first, 1), min(last, count)))
    return runs


def _functions(source: Source) -> list[tuple[str, int, int]]:
    """Each function's name, first line and last line."""
    text = "\n".join("" if line.startswith(("%", "!")) else line for line in source.lines)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return []
    return [
        (
            node.name,
            min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)]),
            node.end_lineno or node.lineno,
        )
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef)
    ]


def highlight(text: str, language: str) -> list[list[list[str]]]:
    """For each line, pairs of a style and some text."""
    name = _LEXERS.get(language.lower(), language) if len(text) <= _LONGEST_HIGHLIGHTED else "text"
    try:
        lexer = get_lexer_by_name(name)
    except ClassNotFound:
        lexer = get_lexer_by_name("text")
    lines: list[list[list[str]]] = [[]]
    # The unprocessed stream keeps the text exactly, blank first lines included.
    for _, token, piece in lexer.get_tokens_unprocessed(text + "\n"):
        style = next((style for family, style in _STYLES if token in family), "")
        for place, part in enumerate(piece.split("\n")):
            if place:
                lines.append([])
            if lines[-1] and lines[-1][-1][0] == style:
                lines[-1][-1][1] += part
            elif part:
                lines[-1].append([style, part])
    return lines[:-1]
