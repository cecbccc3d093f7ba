"""What every emitter shares: indented text with a line map, and one allocator of names."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager

from playground.compiler.diagnostics import Listing, Span


class Writer:
    def __init__(self) -> None:
        self._lines: list[tuple[str, Span | None]] = []
        self._depth = 0
        self.last_code_line = 0

    def line(self, text: str = "", origin: Span | None = None) -> None:
        for part in text.split("\n"):
            self._lines.append(("    " * self._depth + part if part else "", origin))
        self.last_code_line = len(self._lines)

    def comment(self, text: str, origin: Span | None = None) -> None:
        """The text may quote the user, so nothing that could end the line gets through."""
        printable = "".join(c if c.isprintable() else " " for c in text)
        self._lines.append(("    " * self._depth + printable, origin))

    def extend(self, other: Writer) -> None:
        indent = "    " * self._depth
        self._lines += [(indent + text if text else "", origin) for text, origin in other._lines]
        self.last_code_line = len(self._lines)

    @contextmanager
    def indented(self) -> Iterator[None]:
        self._depth += 1
        yield
        self._depth -= 1

    @property
    def text(self) -> str:
        return "".join(text + "\n" for text, _ in self._lines)

    def listing(self, language: str) -> Listing:
        return Listing(language, self.text, tuple(origin for _, origin in self._lines))


class Names:
    """Gives each thing one name: the wanted one if it is free, else that with a number."""

    def __init__(self, reserved: Iterable[str] = (), legalise: Callable[[str], str] = str) -> None:
        self._taken = set(reserved)
        self._legalise = legalise
        self._given: dict[Hashable, str] = {}
        self._last_number: dict[str, int] = {}

    def of(self, thing: Hashable, wanted: str) -> str:
        if thing not in self._given:
            self._given[thing] = self.fresh(wanted)
        return self._given[thing]

    def fresh(self, wanted: str) -> str:
        name = stem = self._legalise(wanted)
        while name in self._taken:
            number = self._last_number[stem] = self._last_number.get(stem, 0) + 1
            name = f"{stem}_{number}"
        self._taken.add(name)
        return name
