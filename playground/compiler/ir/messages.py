"""Text with gaps for a thread's numbers. The device sends them, and the host fills them in."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from playground.compiler.ir.types import Number, Type

MAX_PRINTS = 1_000  # shown for one launch
_CONVERSION = re.compile(r"%([-+ #0]*)(\d*)(\.\d*)?(\w)")


def printf_text(spec: str, value: Number | str) -> str:
    """One conversion, with no length modifier. Python's `%` is C's but for the cases here."""
    flags, width, precision, letter = cast(re.Match[str], _CONVERSION.fullmatch(spec)).groups("")
    padded = f"%{'-' * ('-' in flags)}{width}s"
    if letter == "p":
        return padded % (hex(int(value)) if value else "(nil)")
    if letter == "c":
        return padded % chr(int(value) & 0xFF)
    if letter in "aA":
        text = re.sub(r"\.?0*p", "p", float(value).hex())
        return padded % (text.upper() if letter == "A" else text)
    if isinstance(value, float) and not math.isfinite(value):
        return f"%{flags.replace('0', '')}{width}{letter}" % value
    if letter in "diuoxX":
        if letter in "uoxX":
            flags = re.sub("[+ ]" if value else "[+ #]", "", flags)
        if precision in (".", ".0") and not value:
            return padded % ""
        if letter == "o" and "#" in flags:
            return padded % f"0{int(value):o}"
        flags = flags.replace("0", "") if precision else flags
    return f"%{flags}{width}{precision}{letter}" % value


@dataclass(frozen=True)
class Field:
    """A number travels in its widened type: one 32-bit word, or a low and a high one."""

    type: Type
    spec: str = ""  # as in an f-string
    as_text: bool = False  # the spec applies to the number's text, as after !s or !r
    printf: bool = False  # the spec is a conversion of C's instead, such as "%5.2f"

    @property
    def words(self) -> int:
        return self.type.widened.size // 4

    def format(self, value: Number) -> str:
        if self.printf:
            return printf_text(self.spec, value)
        if re.search(r"\.\d|[a-zA-Z%]$", self.spec) and not self.as_text:
            return format(value, self.spec)
        # The fewest digits that tell the value from the others of its type, as NumPy prints it.
        short = float(str(self.type.dtype.type(value))) if self.type.is_float else value
        return format(str(short) if self.as_text else short, self.spec)


@dataclass(frozen=True)
class Message:
    pieces: tuple[str | Field, ...]

    @property
    def fields(self) -> list[Field]:
        return [piece for piece in self.pieces if isinstance(piece, Field)]

    @property
    def words(self) -> int:
        return sum(field.words for field in self.fields)

    def __str__(self) -> str:
        return "".join(piece if isinstance(piece, str) else "{}" for piece in self.pieces)

    def render(self, values: Iterable[Number]) -> str:
        numbers = iter(values)
        return "".join(p if isinstance(p, str) else p.format(next(numbers)) for p in self.pieces)

    def encode(self, values: Iterable[Number]) -> list[int]:
        carriers = (field.type.widened.dtype.newbyteorder("<") for field in self.fields)
        data = b"".join(np.array(*pair).tobytes() for pair in zip(values, carriers, strict=True))
        words: list[int] = np.frombuffer(data, "<u4").tolist()
        return words

    def decode(self, words: Sequence[int]) -> str:
        """The text for these words, which may be signed and may have others after them."""
        data = np.array(words, np.int64).astype("<u4").tobytes()
        values, offset = [], 0
        for field in self.fields:
            carrier = field.type.widened.dtype.newbyteorder("<")
            values.append(field.type.convert(np.frombuffer(data, carrier, 1, offset).item()))
            offset += carrier.itemsize
        return self.render(values)


def printout(shown: Sequence[str], total: int) -> str:
    """The text of a launch that made `total` prints, of which these were kept."""
    text, dropped = "".join(shown), total - len(shown)
    if not dropped:
        return text
    count = f"{dropped:,} more {'print was' if dropped == 1 else 'prints were'}"
    ending = "" if text.endswith("\n") else "\n"
    return f"{text}{ending}... {count} dropped. To see others, print under an if.\n"
