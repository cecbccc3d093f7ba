"""A place in a file's tokens, with the scope and the function that it lies in."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from playground.compiler.cuda_c import tree
from playground.compiler.cuda_c.scopes import Scope, Template
from playground.compiler.cuda_c.tokens import Token, refuse_damage
from playground.compiler.diagnostics import CompileError, Span

if TYPE_CHECKING:
    from playground.compiler.cuda_c.parsing.lambdas import Closure

MAX_NESTING = 60  # of brackets
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_LOOKAHEAD = 4
KEYWORDS = frozenset(
    """alignas alignof asm auto bool break case catch char class const const_cast constexpr continue
    decltype default delete do double dynamic_cast else enum explicit extern false float for friend
    goto if inline int long mutable namespace new noexcept nullptr operator private protected public
    register reinterpret_cast return short signed sizeof static static_assert static_cast struct
    switch template this throw true try typedef typename union unsigned using virtual void volatile
    while""".split()  # noqa: SIM905
)


class SyntaxSlip(CompileError):
    """A mistake in any C++, so that it cannot come of a library that we lack."""


@dataclass
class File:
    """What the parser finds in a file, besides the names in its scope."""

    variables: list[tree.Variable] = field(default_factory=list)  # those that are not automatic
    missing: Sequence[tuple[str, Span]] = ()  # includes that were not found
    errors: list[CompileError] = field(default_factory=list)
    kernels: dict[str, tree.Function | Template | CompileError] = field(default_factory=dict)

    def add_kernel(self, name: str, kernel: tree.Function | Template) -> None:
        """Of several with one name, Python can call only the last."""
        self.kernels.pop(name, None)
        self.kernels[name] = kernel


class Cursor:
    def __init__(self, tokens: Sequence[Token], end: Span, scope: Scope, file: File) -> None:
        self.tokens = [*_with_single_angles(tokens), *[Token("end", "", end)] * _LOOKAHEAD]
        self.partners = _partners(self.tokens)
        self.position, self.scope, self.file = 0, scope, file
        self.function: tree.Function | None = None
        self.closure: Closure | None = None
        self.jumps: tuple[str, ...] = ()  # which of break and continue have somewhere to go
        self.in_angles = False  # a `>` ends the expression
        self.is_pattern = False  # a template's parameters are placeholders

    def fork(self, scope: Scope | None = None) -> Cursor:
        """A cursor that stays here, or goes on from here by itself."""
        other = copy.copy(self)
        other.scope = scope or self.scope
        return other

    @contextmanager
    def inside(self, scope: Scope | None = None) -> Iterator[Scope]:
        """In this scope, or a new one."""
        outer, self.scope = self.scope, scope or Scope(self.scope)
        try:
            yield self.scope
        finally:
            self.scope = outer

    @property
    def token(self) -> Token:
        return self.tokens[self.position]

    @property
    def text(self) -> str:
        return self.tokens[self.position].text

    def peek(self, ahead: int = 1) -> str:
        return self.tokens[self.position + ahead].text

    @property
    def at_name(self) -> bool:
        return self.token.kind == "name" and self.text not in KEYWORDS

    def advance(self) -> Token:
        token = self.token
        if token.kind == "end":
            raise self.unexpected("more")
        self.position += 1
        return token

    def accept(self, *texts: str) -> bool:
        if found := self.text in texts:
            self.position += 1
        return found

    def expect(self, text: str) -> None:
        if self.accept(text):
            return
        if text == ";" and self.token.kind != "other":
            last = self.tokens[self.position - 1].span
            if last.end_line != self.token.span.line or self.text in ("}", ""):
                place = replace(last, line=last.end_line, column=max(last.end_column - 1, 0))
                raise CompileError(
                    "a ; is missing after this", place, "Each statement ends with one."
                )
        raise self.unexpected(text)

    def name(self, role: str = "a name") -> Token:
        if not self.at_name:
            raise self.unexpected(role)
        return self.advance()

    def unexpected(self, wanted: str) -> CompileError:
        refuse_damage(self.token)
        found = self.text[:40] or "the end of the text"
        return CompileError(f"expected {wanted} here, but found {found}", self.token.span)

    def skip_group(self) -> None:
        """Passes this token, or these brackets with all that is in them."""
        self.position = self.partners.get(self.position, self.position)
        self.advance()

    def skip_until(self, *texts: str) -> None:
        """Stops at one of them, or at a bracket that closes."""
        while self.text not in (*texts, *_CLOSERS.values(), ""):
            self.skip_group()

    @contextmanager
    def brackets(self, opener: str) -> Iterator[None]:
        self.expect(opener)
        outer, self.in_angles = self.in_angles, opener == "<"
        try:
            yield
        finally:
            self.in_angles = outer
        self.expect(_CLOSERS.get(opener, ">"))

    def since(self, start: int) -> Span:
        """From that token to the one before this."""
        first, last = self.tokens[start].span, self.tokens[max(start, self.position - 1)].span
        ends = last.end_line, last.end_column
        if first.source is not last.source or ends <= (first.end_line, first.end_column):
            return first
        return Span(first.source, first.line, first.column, *ends)


def _with_single_angles(tokens: Sequence[Token]) -> Iterator[Token]:
    """`>>` may close two templates. A `>` that has another glued to it is of the kind "glued"."""
    for token in _with_launches_joined(tokens):
        if token.text in (">>", ">>>"):
            yield from [token._replace(kind="glued", text=">")] * (len(token.text) - 1)
            token = token._replace(text=">")
        yield token


def _with_launches_joined(tokens: Sequence[Token]) -> list[Token]:
    """Visual Studio writes a launch as `kernel << <grid, block >> > ()`, and nvcc takes that."""
    joined: list[Token] = []
    for token in tokens:
        if (
            token.text == "<"
            and len(joined) > 1
            and joined[-1].text == "<<"
            and joined[-2].text != "operator"
        ):
            token = joined.pop()._replace(text="<<<")
        joined.append(token)
    return joined


def _partners(tokens: Sequence[Token]) -> dict[int, int]:
    """For each bracket that opens, the position of the one that closes it."""
    partners: dict[int, int] = {}
    opened: list[int] = []
    for position, token in enumerate(tokens):
        if token.text in _CLOSERS:
            opened.append(position)
            if len(opened) > MAX_NESTING:
                raise CompileError(f"brackets are nested over {MAX_NESTING} deep here", token.span)
        elif token.text in (")", "]", "}"):
            if not opened:
                raise CompileError(
                    f"this {token.text} closes nothing",
                    token.span,
                    "Look for a bracket too many before it.",
                )
            if _CLOSERS[tokens[opened[-1]].text] != token.text:
                if token.text != "}" and tokens[opened[-1]].text == "{":
                    raise CompileError(f"this {token.text} closes nothing", token.span)
                break
            partners[opened.pop()] = position
    if opened:
        first = tokens[opened[-1]]
        for token in tokens[opened[-1] :]:
            refuse_damage(token)  # a quote that is not closed may hide the bracket
        raise CompileError(
            f"this {first.text} is never closed", first.span, f"Add a {_CLOSERS[first.text]}."
        )
    return partners
