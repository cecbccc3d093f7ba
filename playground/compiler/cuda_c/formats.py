"""The format strings of `printf`."""

from __future__ import annotations

import re
from typing import NamedTuple

from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.ir import Type
from playground.compiler.ir.messages import printf_text

_CONVERSION = re.compile(r"%([-+ #0']*)(\*|\d*)(\.(?:\*|\d*))?(hh|h|ll|l|z|j|t|L)?(.?)", re.DOTALL)
_BITS = {"hh": 8, "h": 16, "": 32}
_WIDEST = 9_999


class Conversion(NamedTuple):
    """One `%...` of a format. Each `*` in it takes an int, before the value."""

    text: str  # as written
    spec: str  # without its length modifier
    type: Type | None  # of the number that it prints; None for %s and %p

    @property
    def letter(self) -> str:
        return self.spec[-1]

    @property
    def stars(self) -> int:
        return self.spec.count("*")

    def with_sizes(self, *sizes: int) -> Conversion:
        """With a number in place of each `*`."""
        spec = self.spec
        for size in sizes:
            spec = spec.replace("*", str(max(-_WIDEST, min(_WIDEST, size))), 1)
        return self._replace(spec=re.sub(r"\.-\d+", "", spec))

    def render(self, value: int | float | str) -> str:
        number = value if self.type is None or isinstance(value, str) else self.type.convert(value)
        return printf_text(self.spec, number)


def parse_format(text: str, span: Span) -> list[str | Conversion]:
    pieces: list[str | Conversion] = []
    position = 0
    for found in _CONVERSION.finditer(text):
        flags, width, precision, length, letter = found.groups("")
        pieces.append(text[position : found.start()] + "%" * (letter == "%"))
        position = found.end()
        if letter == "%":
            continue
        if not letter or letter not in "diuoxXcfFeEgGaAsp" or re.search(r"\d{5}", found[0]):
            hint = "Use %d, %u, %x, %c, %f, %e, %g or %s. For a percent sign, write %%."
            raise CompileError(f"printf has no conversion {found[0]!r}", span, hint)
        type = None
        if letter in "diuoxXc":
            type = Type(f"{'i' if letter in 'dic' else 'u'}{_BITS.get(length, 64)}")
        elif letter not in "sp":
            type = Type.F64
        spec = f"%{flags.replace(chr(39), '')}{width}{precision}{letter}"
        pieces.append(Conversion(found[0], spec, type))
    return [piece for piece in (*pieces, text[position:]) if piece]
