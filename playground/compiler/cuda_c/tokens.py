"""C++'s preprocessing tokens, each with its place in the user's text."""

from __future__ import annotations

import re
from bisect import bisect_right
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from playground.compiler.diagnostics import CompileError, Source, Span, named, plain_form, remedy

MAX_FILE_CHARACTERS = 1_000_000
# A line that is one long string costs little to read. An exported program carries its arrays so.
_MAX_WITH_DATA, _DATA_LINE = 50_000_000, re.compile(r'^"[^"\\\n]{1000,}+",?$', re.MULTILINE)

# A literal that is never closed matches as a stray quote, which is an error only if it is used.
_TOKEN = re.compile(
    r"""
    (?:[ \t\f\v\r]+|//[^\n]*|/\*.*?\*/)*+
    (?:(?P<newline>\n|\Z)
      |(?P<raw>(?:u8|[uUL])?R"(?P<fence>[^\s()\\]{0,16})\((?:.*?\)(?P=fence)"|(?P<endless>.*)))
      |(?P<string>(?:u8|[uUL])?"(?:[^"\\\n]|\\[^\n])*+")
      |(?P<char>(?:u8|[uUL])?'(?:[^'\\\n]|\\[^\n])*+')
      |(?P<number>\.?[0-9](?:[eEpP][+-]|'?\w|\.)*+)
      |(?P<name>[\w$]+)
      |(?P<comment>/\*)
      |(?P<punct>[(),;\[\]{}?~]|<<<|>>>|<<=?|>>=?|\.\.\.|->\*?|\.\*?|\+\+|--|&&|\|\||::?|\#\#?
                |[-+*/%&|^<>=!]=?)
      |(?P<other>["'][^\n]*|.))
    """,
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(?:([0-7]{1,3})|x([0-9a-fA-F]+)|(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})|(.))")
_CONTROLS = dict(zip("abefnrtv", "\a\b\x1b\f\n\r\t\v", strict=True))
# C++ has these words as other spellings of operators.
OPERATOR_WORDS = {
    **{"and": "&&", "or": "||", "not": "!", "not_eq": "!=", "compl": "~", "xor": "^"},
    **{"bitand": "&", "bitor": "|", "and_eq": "&=", "or_eq": "|=", "xor_eq": "^="},
}


class Token(NamedTuple):
    """`kind` is "name" (keywords too), "number", "char", "string", "punct" or "other"."""

    kind: str
    text: str  # as written, with quotes and escapes
    span: Span
    spaced: bool = False  # whether white space comes before it, which `#` keeps
    painted: bool = False  # a macro's name inside its own expansion, which is never expanded


def read_source(path: Path) -> Source:
    """A file's text. Bytes that are not UTF-8 are harmless in a comment and refused elsewhere."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return Source(str(path), file.read(_MAX_WITH_DATA + 1), "cuda")


def tokenize(source: Source, first_line: int = 1) -> list[list[Token]]:
    """The tokens of each logical line that has any, from `first_line` on."""
    size = len(source.text)
    if size > _MAX_WITH_DATA or len(_DATA_LINE.sub("", source.text)) > MAX_FILE_CHARACTERS:
        raise CompileError(f"{source.name} is longer than {MAX_FILE_CHARACTERS:,} characters")
    physical = [
        line.rstrip()[:-1] if line.rstrip(" \t").endswith("\\") else line + "\n"
        for line in source.lines[first_line - 1 :]
    ]
    text = "".join(physical)
    starts = [0, *accumulate(map(len, physical))]
    starts[-1] += 1
    lines: list[list[Token]] = []
    tokens: list[Token] = []
    row = 0
    for match in _TOKEN.finditer(text, text.startswith("\ufeff")):
        kind = match.lastgroup or ""
        if kind == "newline":
            if tokens:
                lines.append(tokens)
                tokens = []
            continue
        start, end = match.span(kind)
        while start >= starts[row + 1]:
            row += 1
        last = row if end <= starts[row + 1] else bisect_right(starts, end - 1) - 1
        span = Span(
            source, row + first_line, start - starts[row], last + first_line, end - starts[last]
        )
        written = text[start:end]
        if kind == "comment":
            raise CompileError("this comment is never closed", span, "End it with */.")
        if kind == "raw":
            if match["endless"] is not None:
                hint = f'End it with ){match["fence"]}".'
                raise CompileError("this raw string is never closed", span, hint)
            kind, written = "string", _unspliced(span)
        tokens.append(Token(kind, written, span, start > match.start() or not tokens))
    return lines


def _unspliced(span: Span) -> str:
    """A raw string keeps a backslash at the end of a line."""
    lines = span.source.lines[span.line - 1 : span.end_line]
    lines[-1] = lines[-1][: span.end_column]
    return "\n".join(lines)[span.column :]


def kind_of(text: str) -> str | None:
    """The kind of the one token that `text` spells, or None if it does not spell exactly one."""
    match = _TOKEN.match(text)
    kind = match and match.lastgroup
    if not match or not kind or match[kind] != text or kind in ("comment", "other"):
        return None
    return kind if kind != "raw" else "string" if match["endless"] is None else None


def spelling(tokens: list[Token]) -> str:
    return "".join(" " * token.spaced + token.text for token in tokens).lstrip(" ")


def refuse_damage(token: Token) -> None:
    """Raises if the token comes of an open quote, a pasted look-alike or another encoding."""
    if "\ufffd" in token.text or token.text == "\0":
        hint = "Save the file again with the encoding UTF-8."
        raise CompileError("this text is not UTF-8", token.span, hint)
    if token.kind != "other":
        return
    first = token.text[0]
    if first in "\"'":
        for character in token.text:  # the closing quote may be the pasted one
            if plain_form(character) == first:
                message = f"this quote is closed by {named(character)}"
                raise CompileError(message, token.span, remedy(first))
        raise CompileError("this quote is never closed", token.span, f"End it with {first}.")
    if (plain := plain_form(first)) is not None:
        raise CompileError(f"the code contains {named(first)}", token.span, remedy(plain))


def literal_bytes(token: Token) -> bytes:
    """The value of a "char" or "string" token in UTF-8, without a closing zero."""
    prefix, _, body = token.text[:-1].partition(token.text[-1])
    if prefix.endswith("R"):
        fence, _, body = body.partition("(")
        return body[: -len(fence) - 1].encode(errors="replace")
    value, done = bytearray(), 0
    for match in _ESCAPE.finditer(body):
        value += body[done : match.start()].encode(errors="replace")
        done = match.end()
        octal, hexadecimal, universal, single = match.groups()
        try:
            if single in ("x", "u", "U"):
                raise ValueError
            if single:
                value += _CONTROLS.get(single, single).encode()
            elif universal:
                value += chr(int(universal[1:], 16)).encode()
            else:
                value.append(int(octal, 8) if octal else int(hexadecimal, 16))
        except (ValueError, OverflowError):
            hint = "For a backslash itself, write two."
            raise CompileError(f"{match[0]} is not a character", token.span, hint) from None
    return bytes(value + body[done:].encode(errors="replace"))
