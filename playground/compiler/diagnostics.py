"""Source text and spans, and the errors that show a user's line, what is wrong, and what to do."""

from __future__ import annotations

import ast
import difflib
import os
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

_EXCERPT_WIDTH = 160
_MACROS_SHOWN = 4
# Characters that a word processor or a web page puts in place of those that code needs.
_PLAIN = {
    **dict.fromkeys("\u201c\u201d\u201e\u201f\u2033\u00ab\u00bb", '"'),
    **dict.fromkeys("\u2018\u2019\u201a\u201b\u2032\u00b4", "'"),
    "\N{MINUS SIGN}": "-",
    "\N{MULTIPLICATION SIGN}": "*",
    "\N{DIVISION SIGN}": "/",
    "\N{LESS-THAN OR EQUAL TO}": "<=",
    "\N{GREATER-THAN OR EQUAL TO}": ">=",
    "\N{NOT EQUAL TO}": "!=",
}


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

    @property
    def is_file(self) -> bool:
        # A cell's name is not looked up, which in a browser would wait for the page.
        return not self.name.startswith("<") and os.path.isfile(self.name)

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
    """Lines count from 1 and columns from 0; `end_column` is exclusive.

    Code that comes from a C macro has the span of the outermost invocation. `expansions` then has
    each macro's name, outermost first, and the place in its body.
    """

    source: Source
    line: int
    column: int
    end_line: int
    end_column: int
    expansions: tuple[tuple[str, Span], ...] = field(default=(), compare=False)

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


class KernelError(Exception):
    """Something is wrong with a kernel or its launch. `line` is the line in the cell or file.

    It is the base of `CompileError`, `LaunchError` and `BoundsError`.

    >>> @pg.kernel
    ... def positive(x):
    ...     assert x[pg.index()] > 0
    >>> try:
    ...     positive(np.zeros(1))
    ... except pg.KernelError as error:
    ...     print(error.line)
    3
    """

    def __init__(self, message: str, span: Span | None = None, hint: str = "") -> None:
        super().__init__(message, span, hint)
        self.message = message
        self.span = span
        self.hint = hint

    @property
    def line(self) -> int | None:
        return self.span.line if self.span else None

    def __str__(self) -> str:
        lines = [self.message]
        if self.span:
            lines += excerpt(self.span)
        lines += [f"  {line}" for line in self.hint.splitlines()]
        return "\n".join(lines)

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback through the compiler."""
        return as_traceback(type(self), self)


class CompileError(KernelError):
    """The kernel's text is not in the language, or its types do not fit.

    >>> @pg.kernel
    ... def collect(y):
    ...     y[0] = len({1, 2, 3})
    Traceback (most recent call last):
    CompileError: a kernel cannot use a dict or set...
    """


class LaunchError(KernelError):
    """The arguments, the launch shape or the device cannot run this kernel.

    >>> @pg.kernel
    ... def double(x, y):
    ...     y[pg.index()] = 2 * x[pg.index()]
    >>> x, y = np.float32([1, 2, 3]), np.zeros(3, np.float32)
    >>> double.block(5000)(x, y)
    Traceback (most recent call last):
    LaunchError: ...
    """


class DeviceMemoryError(LaunchError, MemoryError):
    """The device has no room for a buffer."""


class BindingLimitError(LaunchError):
    """An array is larger than the device can bind."""


class DeviceError(LaunchError):
    """The GPU is busy or was reset. The kernel that gets this error need not be at fault."""


class BoundsError(KernelError):
    """A thread used an index outside an array.

    >>> @pg.kernel
    ... def shift(x, y):
    ...     y[pg.index()] = x[pg.index() + 1]
    >>> shift(np.ones(3), np.zeros(3))
    Traceback (most recent call last):
    BoundsError: x[3] is outside x, which has shape (3,)...
    """


class KernelAssertionError(KernelError, AssertionError):
    """A thread found the condition of an `assert` false."""


class PrecisionWarning(UserWarning):
    """A kernel computes something less precisely than its author is likely to expect.

    To make it an error:

    >>> import warnings
    >>> warnings.simplefilter("error", pg.PrecisionWarning)
    """


class FallbackWarning(UserWarning):
    """Work runs on another back end than the default one.

    Naming a back end with `pg.use` prevents the fallback. To allow it without the warning:

    >>> import warnings
    >>> warnings.simplefilter("ignore", pg.FallbackWarning)
    """


def as_traceback(kind: type, error: KernelError) -> list[str]:
    """One string, because `%xmode Plain` and `Minimal` put no line break between several."""
    return [f"\x1b[31m{kind.__name__}\x1b[0m: {error}"]


def suggestion(name: str, known: Iterable[str]) -> str:
    """A hint that names the closest known spelling, or an empty string."""
    close = difflib.get_close_matches(name, sorted(known), n=1, cutoff=0.7)
    return f"Did you mean {close[0]}?" if close else ""


def excerpt(span: Span) -> list[str]:
    """The span's line with a mark under it, and the same for each macro that it came through."""
    lines = _marked(span)
    if (skipped := len(span.expansions) - _MACROS_SHOWN) > 0:
        lines.append(f"  through {counted(skipped, 'macro')}, and then")
    for name, place in span.expansions[-_MACROS_SHOWN:]:
        lines += [f"  in the macro {name}:", *_marked(place)]
    return lines


def _marked(span: Span) -> list[str]:
    text, column = span.source.line(span.line).rstrip(), span.column
    if column > _EXCERPT_WIDTH:
        dropped = column - _EXCERPT_WIDTH // 2
        text, column = "..." + text[dropped:], column - dropped + 3
    marked = text[column : column + min(len(span.text), _EXCERPT_WIDTH)]
    if len(text) > column + _EXCERPT_WIDTH:
        text = text[: column + _EXCERPT_WIDTH] + "..."
    margin = f"  line {span.line} | "
    lines = [
        margin + text.replace("\t", "    "),
        " " * (len(margin) + width(text[:column])) + "^" * max(1, width(marked)),
    ]
    if span.source.is_file:
        lines.append(f"  (in {span.source.name})")
    return lines


def width(text: str) -> int:
    """Columns that the text fills in a monospaced font."""
    return sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1
        for c in text.replace("\t", "    ")
    )


def counted(count: int, noun: str) -> str:
    """A count and its noun, such as "1 thread" or "1,024 threads"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def plain_form(character: str) -> str | None:
    """The ASCII that the character imitates: "" for an invisible one, or None if there is none."""
    if character.isascii() or character.isalnum():
        return None
    by_category = {"Zs": " ", "Zl": " ", "Zp": " ", "Pd": "-", "Cf": ""}
    plain = _PLAIN.get(character, by_category.get(unicodedata.category(character)))
    folded = unicodedata.normalize("NFKC", character)  # full-width brackets, for instance
    return plain if plain is not None else folded if folded.isascii() else None


def named(character: str) -> str:
    """Describes a character for a message, with its Unicode name."""
    name = f"{unicodedata.name(character, 'no name').lower()}, U+{ord(character):04X}"
    return f"{character if character.isprintable() else 'an invisible character'} ({name})"


def remedy(plain: str) -> str:
    action = {"": "Delete it", " ": "Type a plain space in its place"}
    said = action.get(plain, f"Type a plain {plain} in its place")
    return f"{said}. Such characters come with text that is pasted, so there may be more."
