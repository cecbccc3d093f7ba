"""Turns the errors of wgpu's and of a browser's compiler into errors that point at the cell."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import takewhile

from playground.compiler.diagnostics import (
    CompileError,
    Source,
    Span,
    named,
    plain_form,
    remedy,
    width,
)
from playground.devices.protocol import DOCTOR
from playground.devices.wgsl.driver import Place
from playground.devices.wgsl.handwritten import Refusal

_HEADLINE = re.compile(r"Shader (?:'' )?(parsing|validation) error: (.*)")
_NUMBERED = re.compile(r"\s*(\d+) │")
_SCALAR = r"Scalar \{ kind: (\w)\w+, width: (\d) \}"
_SIZES = {"Bi": 2, "Tri": 3, "Quad": 4}
_HINTS = {
    r"can't work with|automatic conversions|inconsistent type|no matching overload for 'operator"
    r"|cannot (assign|initialize) .*'[fiu]32'": (
        "WGSL never converts between f32, i32 and u32 by itself. Write a cast, such as f32(i)."
    ),
    r"uniform control flow": (
        "All the threads of a workgroup must reach this together. Move it out of the condition, "
        "and put no early return before it."
    ),
    r"without extension 'subgroups'": "Begin the shader with the line: enable subgroups;",
    r"[Cc]apabilit(y|ies)|not (supported|allowed) in the current|not yet supported": (
        f"This adapter lacks a feature for this. To see those that it has, use {DOCTOR}."
    ),
    r"address space Uniform|'uniform' storage requires": (
        "In a uniform, arrays and inner structs go in steps of 16 bytes. Use storage or vec4s."
    ),
}


def refusal_error(refusal: Refusal, span: Span | None) -> CompileError:
    """For a refusal that names no place in the cell."""
    if refusal.fatal:
        return CompileError(
            "this shader crashes the shader compiler, so it was not run",
            span,
            "That is a fault of wgpu or the driver, often over a very long or deep expression.\n"
            f"Write the last change in another way.\n{refusal}".strip(),
        )
    words = str(refusal)
    lines = (line.strip() for line in words.split("\n"))
    reasons = [s for s in lines if not re.match(r"$|Validation Error|Caused by|In wgpu|.*[│┌]", s)]
    reason = _readable(" ".join(reasons))[:600]
    return CompileError(f"the shader cannot be compiled: {reason}", span, _advice(words))


def compile_error(
    refusal: Refusal, source: Source, text: str, fallback: Span | None
) -> CompileError:
    """`text` is what was compiled, and has the source's lines and columns."""
    words = str(refusal)
    if refusal.place and (mark := _span(refusal.place, source, text.split("\n"))):
        message, *notes = words.split("\n")
        # A list of a function's overloads follows a blank line, and runs to pages.
        hint = "\n".join([*takewhile(bool, notes), _advice(words)]).strip()
        return _pasted(mark) or CompileError(message, mark, hint)
    if refusal.fatal or (headline := _HEADLINE.search(words)) is None:
        return refusal_error(refusal, fallback)
    notes = re.findall(r"^\s*= (?:note: )?(.*)", words, re.MULTILINE)
    marks = list(_marks(words, source, text.split("\n")))
    if headline[1] == "parsing" and marks and (pasted := _pasted(marks[0])):
        return pasted
    if headline[1] == "parsing":
        labels = re.findall(r"^\s+│[ │^╰─]* ([^ │^╭╰─].*)", words, re.MULTILINE)
        message, details = headline[2], [s for s in (*labels, *notes) if s not in headline[2]]
    else:
        # Its notes go from the function inwards, so the last is the most exact.
        message, details = notes[-1] if notes else headline[2], []
        marks.reverse()
    details = [line for line in details if "Naga maintainers" not in line]
    hint = "\n".join([*map(_readable, details), _advice(words)]).strip()
    return CompileError(_readable(message), marks[0] if marks else fallback, hint)


def _span(place: Place, source: Source, lines: list[str]) -> Span | None:
    if not 1 <= place.line <= len(lines):
        return None
    units = lines[place.line - 1].encode("utf-16-le")
    edges = place.column - 1, place.column - 1 + place.length
    start, end = (len(units[: 2 * edge].decode("utf-16-le", "ignore")) for edge in edges)
    return Span(source, place.line, start, place.line, max(end, start + 1))


def _pasted(mark: Span) -> CompileError | None:
    """The error for the first character that imitates another, on the marked line."""
    code = mark.source.line(mark.line).partition("//")[0]
    for column, character in enumerate(code):
        if (plain := plain_form(character)) is not None:
            place = Span(mark.source, mark.line, column, mark.line, column + 1)
            return CompileError(f"the cell contains {named(character)}", place, remedy(plain))
    return None


def _advice(words: str) -> str:
    prose = re.sub(r"(?m)^\s*\d+ │.*", "", words)
    return next((hint for pattern, hint in _HINTS.items() if re.search(pattern, prose)), "")


def _marks(words: str, source: Source, lines: list[str]) -> Iterator[Span]:
    """The places that the message underlines."""
    number = margin = 0
    for row in words.split("\n"):
        if numbered := _NUMBERED.match(row):
            number = min(int(numbered[1]), len(lines))
            margin = len(row.rstrip()) - len(lines[number - 1].rstrip())
            if "╭" in row[:margin]:
                line = lines[number - 1]
                indent = len(line) - len(line.lstrip())
                yield Span(source, number, indent, number, len(line.rstrip()))
        elif number and "╰" not in row and (carets := re.match(r"[ │╭─-]*(\^+)", row)):
            line = lines[number - 1]
            start, end = (_column(line, edge - margin) for edge in carets.span(1))
            end = len(line.rstrip()) if "╭" in row else max(end, start + 1)
            yield Span(source, number, start, number, end)


def _column(line: str, shown: int) -> int:
    """The character at that distance from the margin, where some take two columns."""
    return next((n for n in range(len(line)) if width(line[:n]) >= shown), len(line))


def _readable(text: str) -> str:
    """Without the numbers and the notation of the compiler's own tables."""
    text = re.sub(
        _SCALAR,
        lambda m: "bool" if m[1] == "B" else f"{m[1].lower().replace('s', 'i')}{8 * int(m[2])}",
        text,
    )
    text = re.sub(r"Scalar\((\w+)\)", r"\1", text)
    text = re.sub(
        r"Vector \{ size: (Bi|Tri|Quad), scalar: (\w+) \}",
        lambda m: f"vec{_SIZES[m[1]]}<{m[2]}>",
        text,
    )
    text = re.sub(r"\[\d+\] \(of type ([^()]*)\)", r"\1", text)
    return re.sub(r" (Some\(\[\d+\]\)|\[\d+\])", "", text)
