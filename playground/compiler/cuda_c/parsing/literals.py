"""Numbers, characters and strings."""

from __future__ import annotations

import re
from contextlib import suppress
from fractions import Fraction

import numpy as np

from playground.compiler.cuda_c import tree, types
from playground.compiler.cuda_c.parsing.cursor import Cursor
from playground.compiler.cuda_c.tokens import Token, literal_bytes
from playground.compiler.cuda_c.types import INT, LONG, SIZE, UNSIGNED
from playground.compiler.diagnostics import CompileError
from playground.compiler.ir import Type

_INTEGER = re.compile(r"(0x[\da-f]+|0b[01]+|0[0-7]*|[1-9]\d{0,30})(u?l{0,2}|l{1,2}u)")
_DECIMAL = re.compile(r"((?:\d+\.\d*|\.\d+)(?:e[-+]?\d+)?|\d+e[-+]?\d+)([fl]?)")
_HEXADECIMAL = re.compile(r"(0x(?:[\da-f]+\.?[\da-f]*|\.[\da-f]+)p[-+]?\d{1,5})([fl]?)")


def literal(p: Cursor) -> tree.Expression:
    start, token = p.position, p.advance()
    if token.kind == "number":
        return _number(token)
    value = literal_bytes(token)
    if token.kind == "char":
        if len(value) != 1:
            hint = "Single quotes hold one byte. For text, use double quotes."
            raise CompileError(f"{token.text} is not one character", token.span, hint)
        return tree.Constant(token.span, types.CHAR, Type.I8.convert(value[0]))
    while p.token.kind == "string":
        value += literal_bytes(p.advance())
    return text(value, p, start)


def text(value: bytes, p: Cursor, start: int) -> tree.Text:
    return tree.Text(
        p.since(start), types.Array(types.with_const(types.CHAR), len(value) + 1), value
    )


def _number(token: Token) -> tree.Constant:
    written = token.text.lower().replace("'", "")
    if found := _INTEGER.fullmatch(written):
        digits, suffix = found.groups()
        value = int(digits, 8 if re.fullmatch(r"0\d+", digits) else 0)
        allowed = [INT, UNSIGNED, LONG, SIZE][2 * ("l" in suffix) :]
        for type in allowed:
            is_skipped = (
                type.ir.is_signed if "u" in suffix else type is UNSIGNED and digits[0] != "0"
            )
            if type.ir.holds(value) and not is_skipped:
                return tree.Constant(token.span, type, value)
        raise CompileError(f"{token.text} does not fit in 64 bits", token.span)
    if found := _DECIMAL.fullmatch(written) or _HEXADECIMAL.fullmatch(written):
        digits, suffix = found.groups()
        if digits.startswith("0x"):
            with suppress(OverflowError):
                type = types.FLOAT if suffix == "f" else types.DOUBLE
                return tree.Constant(token.span, type, float.fromhex(digits))
            raise CompileError(f"{token.text[:40]} is too large for a double", token.span)
        if suffix == "f":
            return tree.Constant(token.span, types.FLOAT, _single(digits))
        return tree.Constant(token.span, types.DOUBLE, float(digits))
    hint = f"A float needs a point: {written[:-1]}.0f." if re.fullmatch(r"\d+f", written) else ""
    raise CompileError(f"{token.text[:40]} is not a number", token.span, hint)


def _single(digits: str) -> float:
    """The nearest float32. Going through a double would round twice."""
    double = float(digits)
    near = float(Type.F32.convert(double))
    if near == double or not 0 < near < np.inf or len(digits) > 200:
        return near
    other = float(np.nextafter(np.float32(near), np.float32(np.inf if double > near else 0)))
    if (near + other) / 2 != double:
        return near
    return min(near, other, key=lambda each: abs(Fraction(each) - Fraction(digits)))
