"""Splits WGSL into tokens that know their place in the cell."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from playground.compiler.diagnostics import CompileError, Source, Span
from playground.compiler.diagnostics.lookalikes import named

# `<` and `>` always stand alone, since only a parser can tell `>>` from the ends of two templates.
_TOKEN = re.compile(
    r"""(?P<space>[\s\u200e\u200f]+)|(?P<comment>//[^\n\r\v\f\x85\u2028\u2029]*)|(?P<opening>/\*)
    |0[xX][0-9a-fA-F.]+(?:[pP][+-]?\d+)?\w*|(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?\w*
    |[\w\u0300-\u1fff]+|&&|\|\||\+\+|--|->|[-+*/%&|^=!]=|.""",
    re.VERBOSE,
)
_COMMENT_EDGE = re.compile(r"/\*|\*/")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
MARKER = "//%"


@dataclass(frozen=True, slots=True)
class Token:
    text: str
    start: int  # in the source's text
    span: Span

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def is_name(self) -> bool:
        return self.text.isidentifier()


Tokens = Sequence[Token]


def scan(source: Source, first_line: int) -> Iterator[Token]:
    """The code from that line on, and those of its comments that are annotations."""
    text, line = source.text, first_line
    position = line_start = sum(len(each) + 1 for each in source.lines[: first_line - 1])
    while found := _TOKEN.match(text, position):
        end, column = found.end(), position - line_start
        if found.lastgroup == "opening":
            end = _comment_end(text, position, Span(source, line, column, line, column + 2))
        elif found.lastgroup is None and not found.group().isprintable():
            span = Span(source, line, column, line, column + 1)
            raise CompileError(f"the cell contains {named(found.group())}", span, "Delete it.")
        elif found.lastgroup is None or found.group().startswith(f"{MARKER} "):
            span = Span(source, line, column, line, column + end - position)
            yield Token(found.group(), position, span)
        if breaks := text.count("\n", position, end):
            line, line_start = line + breaks, text.rindex("\n", position, end) + 1
        position = end


def _comment_end(text: str, start: int, opening: Span) -> int:
    depth = 0
    for edge in _COMMENT_EDGE.finditer(text, start):
        depth += 1 if edge.group() == "/*" else -1
        if not depth:
            return edge.end()
    hint = "Add */. Comments nest in WGSL, so each /* inside one needs a */ of its own."
    raise CompileError("this comment is never closed", opening, hint)


def only(tokens: Tokens, source: Source) -> str:
    """The source with spaces for all but these tokens, so that lines and columns stay."""
    characters = list(re.sub(r"[^\n]", " ", source.text))
    for token in tokens:
        characters[token.start : token.end] = token.text
    return "".join(characters)


def closing(tokens: Tokens, opening: int) -> int:
    """The position of the bracket that closes this one."""
    opener, depth = tokens[opening].text, 0
    for position in range(opening, len(tokens)):
        text = tokens[position].text
        depth += (text == opener) - (text == _CLOSERS.get(opener, ">"))
        if not depth:
            return position
        if opener == "<" and text in (";", "{"):
            break
    raise CompileError("this bracket is never closed", tokens[opening].span)


def find(tokens: Tokens, start: int, *texts: str) -> int:
    """The position of the first such token outside brackets, or else the end."""
    position = start
    while position < len(tokens) and tokens[position].text not in texts:
        opens = tokens[position].text in _CLOSERS or is_template(tokens, position)
        position = (closing(tokens, position) if opens else position) + 1
    return position


def is_template(tokens: Tokens, position: int) -> bool:
    generic = r"array|binding_array|atomic|ptr|bitcast|var|vec\d|mat\dx\d|texture_\w+"
    is_angle = 0 < position < len(tokens) and tokens[position].text == "<"
    return is_angle and re.fullmatch(generic, tokens[position - 1].text) is not None


def split(tokens: Tokens) -> list[Tokens]:
    """The items of a list with commas, which may end in one."""
    items, start = [], 0
    while start < len(tokens):
        end = find(tokens, start, ",")
        items.append(tokens[start:end])
        start = end + 1
    return items


def spelling(tokens: Tokens) -> str:
    return " ".join(tokens[0].span.source.text[tokens[0].start : tokens[-1].end].split())
