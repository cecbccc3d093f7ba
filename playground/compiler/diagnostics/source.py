"""Text that a user wrote, places in it, and generated text that points back at them."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True)
class Source:
    """A whole cell or file. `name` is the file name that Python compiled it under."""

    name: str
    text: str
    language: str = "python"

    @cached_property
    def lines(self) -> list[str]:
        # Not `splitlines`, which also breaks at form feeds and so disagrees with `ast`.
        return self.text.replace("\r\n", "\n").split("\n")

    def line(self, number: int) -> str:
        return self.lines[number - 1] if 1 <= number <= len(self.lines) else ""

    def span(self, node: ast.expr | ast.stmt | ast.arg | ast.keyword) -> Span:
        line, end_line = node.lineno, node.end_lineno or node.lineno
        key = line, node.col_offset, end_line, node.end_col_offset
        if key not in self._spans:
            start, end = self._column(*key[:2]), self._column(*key[2:])
            self._spans[key] = Span(self, line, start, end_line, end)
        return self._spans[key]

    @cached_property
    def _spans(self) -> dict[object, Span]:
        """A cache, since an unrolled loop asks for the same spans thousands of times."""
        return {}

    def _column(self, line: int, byte_offset: int | None) -> int:
        """`ast` counts UTF-8 bytes; spans count characters."""
        return len(self.line(line).encode()[:byte_offset].decode(errors="ignore"))


@dataclass(frozen=True, slots=True)
class Span:
    """Lines count from 1 and columns from 0; `end_column` is exclusive."""

    source: Source
    line: int
    column: int
    end_line: int
    end_column: int

    @property
    def text(self) -> str:
        """The part of the span that lies on its first line."""
        end = self.end_column if self.end_line == self.line else None
        return self.source.line(self.line)[self.column : end].rstrip()

    def __repr__(self) -> str:
        return f"Span({self.line}:{self.column})"


@dataclass(frozen=True)
class Listing:
    """Generated text, and for each of its lines the user's code that it came from, if any."""

    language: str
    text: str
    origins: tuple[Span | None, ...]
