"""The value of an `#if`: C's integer arithmetic, in 64 bits, on the line's expanded tokens."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Container
from typing import NamedTuple

from playground.compiler.cuda_c.tokens import OPERATOR_WORDS, Token, literal_bytes, refuse_damage
from playground.compiler.diagnostics import CompileError

MAX_CONDITION_DEPTH = 100
_INTEGER = re.compile(
    r"(0x[0-9a-f]{1,99}|0b[01]{1,99}|0[0-7]{0,99}|[1-9][0-9]{0,99})(u?l{0,2}|ll?u)"
)
_LEVELS = ("?", "||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {text: i + 1 for i, level in enumerate(_LEVELS) for text in level.split()}
_COMPARISONS: dict[str, Callable[[int, int], bool]] = {
    **{"==": operator.eq, "!=": operator.ne, "<": operator.lt, ">": operator.gt},
    **{"<=": operator.le, ">=": operator.ge},
}
_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul},
    **{"&": operator.and_, "|": operator.or_, "^": operator.xor},
}


class _Integer(NamedTuple):
    value: int
    unsigned: bool = False


def holds(directive: Token, tokens: list[Token], macros: Container[str]) -> bool:
    reader = _Reader(directive, tokens, macros)
    value = reader.expression(1, True).value
    if reader.pending:
        raise _unexpected(reader.pending[-1])
    return value != 0


class _Reader:
    def __init__(self, directive: Token, tokens: list[Token], macros: Container[str]) -> None:
        self.pending = [
            token._replace(kind="punct", text=OPERATOR_WORDS[token.text])
            if token.text in OPERATOR_WORDS
            else token
            for token in reversed(tokens)
        ]
        self._last, self._macros, self._depth = directive, macros, 0

    def _take(self, expected: str = "") -> Token:
        if not self.pending:
            wanted = expected or "a value"
            raise CompileError(f"the condition needs {wanted} after this", self._last.span)
        self._last = self.pending.pop()
        if expected and self._last.text != expected:
            raise _unexpected(self._last)
        return self._last

    def _next_text(self) -> str:
        return self.pending[-1].text if self.pending else ""

    def expression(self, least: int, live: bool) -> _Integer:
        """Operators of at least that precedence. An operand that is not `live` may divide by 0."""
        self._depth += 1
        if self._depth > MAX_CONDITION_DEPTH:
            message = f"the condition is nested more than {MAX_CONDITION_DEPTH} deep"
            raise CompileError(message, self._last.span)
        left = self._operand(live)
        while (level := _PRECEDENCE.get(self._next_text(), 0)) >= least:
            sign, true = self._take(), left.value != 0
            if sign.text == "?":
                first = self.expression(1, live and true)
                self._take(":")
                second = self.expression(1, live and not true)
                left = _wrapped(
                    (first if true else second).value, first.unsigned or second.unsigned
                )
            elif sign.text in ("&&", "||"):
                decided = true == (sign.text == "||")
                right = self.expression(level + 1, live and not decided)
                left = _Integer(int(true if decided else right.value != 0))
            else:
                left = _apply(sign, left, self.expression(level + 1, live), live)
        self._depth -= 1
        return left

    def _operand(self, live: bool) -> _Integer:
        token = self._take()
        if token.text == "(":
            inner = self.expression(1, live)
            self._take(")")
            return inner
        if token.text in ("+", "-", "~", "!"):
            value, unsigned = self.expression(len(_LEVELS) + 1, live)
            if token.text == "!":
                return _Integer(int(not value))
            return _wrapped({"+": value, "-": -value, "~": ~value}[token.text], unsigned)
        if token.text == "defined":
            bracketed = self._next_text() == "(" and self._take()
            if (name := self._take()).kind != "name":
                raise CompileError("defined needs a macro's name", name.span)
            if bracketed:
                self._take(")")
            return _Integer(int(name.text in self._macros))
        if token.kind == "name":
            if self._next_text() == "(":
                hint = "#if knows only macros and whole numbers. Use a plain if, or static_assert."
                raise CompileError(f"#if cannot call {token.text}", token.span, hint)
            return _Integer(int(token.text == "true"))
        if token.kind == "char" and len(character := literal_bytes(token)) == 1:
            return _Integer(int.from_bytes(character, signed=True))
        if token.kind == "number":
            return _number(token)
        raise _unexpected(token)


def _number(token: Token) -> _Integer:
    if not (match := _INTEGER.fullmatch(token.text.lower().replace("'", ""))):
        raise CompileError(f"#if needs whole numbers, and {token.text} is not one", token.span)
    digits, suffix = match.groups()
    value = int(digits, 8 if digits[0] == "0" and digits.isdigit() else 0)
    if value >> 64:
        raise CompileError(f"{token.text} does not fit in 64 bits", token.span)
    return _Integer(value, "u" in suffix or value >= 2**63)


def _wrapped(value: int, unsigned: bool) -> _Integer:
    return _Integer(value % 2**64 if unsigned else (value + 2**63) % 2**64 - 2**63, unsigned)


def _apply(sign: Token, left: _Integer, right: _Integer, live: bool) -> _Integer:
    if sign.text in ("<<", ">>"):
        count, leftward = min(abs(right.value), 64), (sign.text == "<<") == (right.value >= 0)
        return _wrapped(left.value << count if leftward else left.value >> count, left.unsigned)
    unsigned = left.unsigned or right.unsigned
    a, b = _wrapped(left.value, unsigned).value, _wrapped(right.value, unsigned).value
    if sign.text in _COMPARISONS:
        return _Integer(int(_COMPARISONS[sign.text](a, b)))
    if sign.text in _ARITHMETIC:
        return _wrapped(_ARITHMETIC[sign.text](a, b), unsigned)
    if live and not b:
        raise CompileError("the condition divides by zero", sign.span)
    quotient = abs(a) // abs(b or 1) * (-1 if (a < 0) != (b < 0) else 1)
    return _wrapped(quotient if sign.text == "/" else a - quotient * b, unsigned)


def _unexpected(token: Token) -> CompileError:
    refuse_damage(token)
    hint = "To compare, write ==." if token.text == "=" else ""
    return CompileError(f"the condition cannot have {token.text} here", token.span, hint)
