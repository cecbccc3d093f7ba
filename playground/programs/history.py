"""The launches of a program's run, each with the arguments that it started from."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.cuda_c.arguments import Offset
from playground.compiler.diagnostics import LaunchError, Span
from playground.devices import host_memory
from playground.programs.device_memory import View
from playground.runtime.cuda_c import CKernel
from playground.runtime.display import MimeBundle
from playground.tools.checking.interface import Trace, check
from playground.tools.comparison.interface import compare
from playground.tools.comparison.result import Comparison

_SHARE, _MOST_BYTES = 1 / 32, 256 << 20
_MOST_LAUNCHES = 200


@dataclass(frozen=True, repr=False)
class Launch:
    """In a notebook it displays as the widget. `arguments` is None if they did not fit."""

    number: int
    span: Span
    kernel: CKernel  # with the launch's grid, block and shared memory
    arguments: Mapping[str, object] | None

    def compare(self, **options: Any) -> Comparison:
        """Runs it again on each back end. The options are those of `pg.compare`."""
        own, variables = self._split()
        return compare(self.kernel, *own, **variables, **options)

    def check(self) -> Trace:
        own, variables = self._split()
        return check(self.kernel, *own, **variables)

    def _split(self) -> tuple[list[object], dict[str, Any]]:
        if self.arguments is None:
            message = f"there was no room to keep the arrays of launch {self.number}"
            raise LaunchError(message, self.span, "Open an earlier one, or use smaller arrays.")
        count, items = len(self.kernel.definition.own), [*self.arguments.items()]  # type: ignore[attr-defined]
        return [value for _, value in items[:count]], dict(items[count:])

    def __repr__(self) -> str:
        grid, block = (
            _sizes(each) for each in (self.kernel.settings.grid, self.kernel.settings.block)
        )
        text = (
            f"{self.number}: {self.kernel.__name__}<<<{grid}, {block}>>> on line {self.span.line}"
        )
        return text + " (not kept)" * (self.arguments is None)

    def _repr_mimebundle_(self, **options: object) -> MimeBundle:
        if self.arguments is None:
            return {"text/plain": repr(self)}, {}
        return self.compare()._repr_mimebundle_()


def _sizes(given: Any) -> str:
    x, y, z = given
    return str(x) if y == z == 1 else f"({x}, {y})" if z == 1 else str(given)


class History:
    """It keeps each array once for as long as that does not change.

    Half of its room is reserved for the first launch of each kernel in each shape.
    """

    def __init__(self) -> None:
        self._launches: dict[int, Launch] = {}
        self._count = self._bytes = 0
        self._room = host_memory.budget(_SHARE, _MOST_BYTES)
        self._keys: set[Hashable] = set()
        self._copies: dict[Hashable, NDArray[Any]] = {}

    def add(self, kernel: CKernel, values: Mapping[str, object], key: Hashable, span: Span) -> None:
        number, share = self._count, 0.5 if key in self._keys else 1
        self._count += 1
        if len(self._launches) >= share * _MOST_LAUNCHES:
            return
        self._keys.add(key)
        new = {view.contents: view for view in _views([*values.values()])}
        new = {contents: view for contents, view in new.items() if contents not in self._copies}
        size, kept = sum(view.nbytes for view in new.values()), None
        if not size or self._bytes + size <= share * self._room:
            self._bytes += size
            self._copies |= {contents: np.array(view) for contents, view in new.items()}
            kept = {name: self._kept(value) for name, value in values.items()}
        self._launches[number] = Launch(number, span, kernel, kept)

    def _kept(self, value: Any) -> Any:
        if isinstance(value, Offset):
            return Offset(self._kept(value.array), value.bytes)
        if isinstance(value, tuple):
            return tuple(map(self._kept, value))
        return self._copies[value.contents] if isinstance(value, View) else value

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Launch]:
        """Those that are listed."""
        return iter(self._launches.values())

    def __getitem__(self, number: int) -> Launch:
        if (number := range(self._count)[number]) not in self._launches:
            raise LaunchError(f"launch {number} was not kept, since there were so many before it")
        return self._launches[number]

    def __repr__(self) -> str:
        more = self._count - len(self._launches)
        return (
            "\n".join([*map(repr, self), *[f"... and {more:,} more"] * bool(more)]) or "no launches"
        )


def _views(values: Sequence[object]) -> Iterator[View]:
    for value in values:
        if isinstance(value, View):
            yield value
        elif isinstance(value, tuple):
            yield from _views(value)
