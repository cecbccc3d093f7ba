"""The C preprocessor: directives and includes. Each of its tokens knows where it came from."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import MappingProxyType

from playground.compiler.cuda_c.conditions import holds
from playground.compiler.cuda_c.macros import BUILT_IN_MACROS, Expander, Macro, parse_definition
from playground.compiler.cuda_c.tokens import (
    OPERATOR_WORDS,
    Token,
    read_source,
    refuse_damage,
    spelling,
    tokenize,
)
from playground.compiler.diagnostics import CompileError, Source, Span, suggestion

__all__ = ["Macro", "Preprocessed", "preprocess"]

MAX_INCLUDE_DEPTH = 50
_PREDEFINED = "__CUDACC__ 1\n__NVCC__ 1\n__cplusplus 201703L"
_OPENERS = ("if", "ifdef", "ifndef")
_BRANCHES = ("elif", "elifdef", "elifndef", "else")
_OTHERS = ("endif", "define", "undef", "include", "error", "pragma", "warning", "line")


@dataclass(frozen=True)
class Preprocessed:
    tokens: list[Token]
    macros: Mapping[str, Macro]  # as they are at the end
    sources: tuple[Source, ...]  # the file, then those that it includes
    missing: list[tuple[str, Span]]  # each `#include "..."` that was not found


@dataclass
class _Conditional:
    opener: Token
    active: bool = False
    settled: bool = False  # no later branch can be taken
    has_else: bool = False


def preprocess(
    source: Source,
    first_line: int = 1,
    *,
    macros: Mapping[str, Macro] = MappingProxyType({}),
    folder: Path | None = None,
) -> Preprocessed:
    """Reads `source` from `first_line` on. Its includes are in `folder`, or else beside it.

    Spans are traced through the macros that the text defines, and not through the given `macros`,
    whose definitions the user does not see.
    """
    if folder is None and source.is_file:
        folder = Path(source.name).parent
    reader = _Reader(Expander({**_predefined(), **macros}), folder)
    passages = reader.passages(source, tokenize(source, first_line), folder, 0)
    tokens: list[Token] = []
    for passage in passages:
        tokens += reader.expander.expand(passage, lambda: next(passages, []))
    included = (each for each, _ in reader.files.values())
    return Preprocessed(
        _finished(tokens), reader.expander.macros, (source, *included), reader.missing
    )


@cache
def _predefined() -> dict[str, Macro]:
    lines = tokenize(Source("<predefined>", _PREDEFINED, "cuda"))
    return BUILT_IN_MACROS | {name.text: parse_definition(name, rest) for name, *rest in lines}


def _finished(tokens: list[Token]) -> list[Token]:
    """Without `_Pragma("...")`, and with operators in place of the words for them."""
    done: list[Token] = []
    remaining = iter(tokens)
    for token in remaining:
        if token.text in OPERATOR_WORDS:
            token = token._replace(kind="punct", text=OPERATOR_WORDS[token.text])
        elif token.text == "_Pragma":
            left, text, right = (next(remaining, token) for _ in range(3))
            if (left.text, text.kind, right.text) != ("(", "string", ")"):
                hint = 'For example: _Pragma("unroll")'
                raise CompileError("_Pragma needs a string in brackets", token.span, hint)
            continue
        elif token.kind == "other" or not token.text.isascii():
            refuse_damage(token)
        done.append(token)
    return done


class _Reader:
    def __init__(self, expander: Expander, folder: Path | None) -> None:
        self.expander = expander
        self.files: dict[str, tuple[Source, list[list[Token]]]] = {}
        self.missing: list[tuple[str, Span]] = []
        self._folder = folder
        self._once: set[str] = set()

    def passages(
        self, source: Source, lines: list[list[Token]], folder: Path | None, depth: int
    ) -> Iterator[list[Token]]:
        """The text between directives. Each directive acts once the text before it is expanded."""
        conditionals: list[_Conditional] = []
        passage: list[Token] = []
        for line in lines:
            active = not conditionals or conditionals[-1].active
            if line[0].text != "#":
                if active:
                    passage += line
                continue
            if passage:
                yield passage
                passage = []
            if len(line) == 1:
                continue
            _, word, *rest = line
            if word.text in _OPENERS:
                conditionals.append(_Conditional(word, settled=not active))
            if word.text in (*_OPENERS, *_BRANCHES, "endif"):
                self._branch(word, rest, conditionals)
            elif active and word.text == "include":
                yield from self._include(word, rest, folder, depth)
            elif active:
                self._obey(word, rest, source)
        if conditionals:
            opener = conditionals[-1].opener
            raise CompileError(f"this #{opener.text} has no #endif", opener.span)
        if passage:
            yield passage

    def _branch(self, word: Token, rest: list[Token], conditionals: list[_Conditional]) -> None:
        if not conditionals:
            raise CompileError(f"this #{word.text} has no #if", word.span)
        current = conditionals[-1]
        if word.text == "endif":
            conditionals.pop()
            return
        if current.has_else:
            raise CompileError(f"#{word.text} cannot come after #else", word.span)
        current.has_else = word.text == "else"
        current.active = not current.settled and (current.has_else or self._holds(word, rest))
        current.settled |= current.active

    def _holds(self, word: Token, rest: list[Token]) -> bool:
        if word.text.endswith("def"):
            return (_name(word, rest).text in self.expander.macros) != word.text.endswith("ndef")
        return holds(word, self.expander.expand(rest, in_condition=True), self.expander.macros)

    def _obey(self, word: Token, rest: list[Token], source: Source) -> None:
        if word.text == "define":
            name = _name(word, rest)
            self.expander.macros[name.text] = parse_definition(name, rest[1:])
        elif word.text == "undef":
            self.expander.macros.pop(_name(word, rest).text, None)
        elif word.text == "error":
            raise CompileError(f"#error {spelling(rest)}".rstrip(), word.span)
        elif word.text == "pragma" and spelling(rest) == "once" and source.is_file:
            self._once.add(os.path.realpath(source.name))
        elif word.text not in _OTHERS and word.kind != "number":
            refuse_damage(word)
            hint = suggestion(word.text, _OPENERS + _BRANCHES + _OTHERS)
            message = f"there is no directive #{word.text}"
            raise CompileError(message, word.span, hint or "In C, a comment starts with //.")

    def _include(
        self, word: Token, rest: list[Token], folder: Path | None, depth: int
    ) -> Iterator[list[Token]]:
        if rest and rest[0].kind == "name":
            rest = self.expander.expand(rest)
        written, span = spelling(rest), rest[0].span if rest else word.span
        quoted = written.startswith('"') and rest[0].kind == "string"
        if not quoted and not (written.startswith("<") and ">" in written):
            for token in rest:
                refuse_damage(token)
            raise CompileError('#include needs a name, as "file.h" or <file.h>', span)
        name = written[1:].partition('"' if quoted else ">")[0]
        # <vector> is never a file of the user's, though a program built beside it may be so named.
        folders = (folder, self._folder) if quoted or "." in name else ()
        paths = (each / name.replace("\\", "/") for each in folders if each is not None)
        if (path := next(filter(os.path.isfile, paths), None)) is None:
            self.missing += [(name, span)] * quoted
            return
        if (key := os.path.realpath(path)) in self._once:
            return
        if depth >= MAX_INCLUDE_DEPTH:
            hint = "If a header includes itself, start it with #pragma once."
            raise CompileError(
                f"includes are nested more than {MAX_INCLUDE_DEPTH} deep", span, hint
            )
        if key not in self.files:
            try:
                source = read_source(path)
            except OSError as error:
                raise CompileError(f"{name} cannot be read: {error.strerror}", span) from None
            self.files[key] = source, tokenize(source)
        source, lines = self.files[key]
        self.expander.spend(sum(map(len, lines)), span)
        yield from self.passages(source, lines, path.parent, depth + 1)


def _name(word: Token, rest: list[Token]) -> Token:
    if rest and rest[0].kind == "name" and rest[0].text != "defined":
        return rest[0]
    if rest:
        refuse_damage(rest[0])
    raise CompileError(f"#{word.text} needs a macro's name", (rest[0] if rest else word).span)
