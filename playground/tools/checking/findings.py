"""What a check found. Repeats of one mistake collapse into one finding with a count."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from playground.compiler.diagnostics import Span, excerpt
from playground.compiler.ir import Launch, nodes as ir
from playground.devices.sim.threads import Threads
from playground.runtime.faults import thread_name
from playground.runtime.phrases import phrases_for

FindingKind = Literal[
    "race",
    "out_of_bounds",
    "uninitialized_read",
    "divergent_barrier",
    "redundant_write",
    "negative_index",
    "overflow",
    "undefined",
]
Index = tuple[int, ...]
Example = tuple[str, str, Sequence[int], Index | None]  # a message, a hint, threads and an index
_Key = tuple[FindingKind, object, object]  # with the array or the name, and the lines
_MOST_OF_A_KIND = 100
_WARNINGS = ("divergent_barrier", "redundant_write", "negative_index", "overflow")


@dataclass(frozen=True)
class Finding:
    """One mistake, with its first example.

    `threads` holds one or two thread numbers, which index `Trace.counts`. `array` and `index` name
    the element, if there is one. `count` is how many accesses, or arrivals of a block, it covers.
    """

    kind: FindingKind
    message: str
    hint: str
    threads: tuple[int, ...]
    array: str | None
    index: tuple[int, ...] | None
    count: int
    spans: tuple[Span, ...] = field(repr=False)
    ir_array: ir.Array | None = field(repr=False, compare=False)
    benign: bool = field(default=False, repr=False)  # a race that the user has said is meant
    launch: int | None = field(
        default=None, repr=False
    )  # of a function's, the first with it, from 1

    @property
    def severity(self) -> Literal["error", "warning"]:
        return "warning" if self.benign or self.kind in _WARNINGS else "error"

    @property
    def lines(self) -> tuple[int, ...]:
        """In the cell or file, in rising order and each once."""
        return tuple(sorted({span.line for span in self.spans}))

    def __str__(self) -> str:
        times = f" ({self.count:,} times)" if self.count > 1 else ""
        times += f", first in launch {self.launch}" * bool(self.launch)
        places = sorted(set(self.spans), key=lambda span: (span.line, span.column))
        lines = [f"{self.severity}: {self.kind}: {self.message}{times}"]
        lines += [line for span in places for line in excerpt(span)]
        return "\n".join([*lines, *(f"  {line}" for line in self.hint.splitlines())])


def as_redundant_write(race: Finding, launch: Launch) -> Finding:
    """The warning for a race in which no store changes anything."""
    assert race.ir_array is not None and race.index is not None
    element = phrases_for(race.spans[0]).element(launch, race.ir_array, race.index)
    message = f"{element} is stored again with the value that it holds"
    hint = (
        f"{race.hint.splitlines()[0]}\nEvery order gives one result, on this input and on others "
        "that were tried. Skip that store, under an if."
    )
    return replace(race, kind="redundant_write", message=message, hint=hint)


def by_importance(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Errors first, then by line."""
    return tuple(sorted(findings, key=lambda finding: (finding.severity, finding.lines)))


class Findings:
    """Collects the findings of one check, and names threads and elements for their messages."""

    def __init__(
        self, threads: Threads, aliases: Mapping[str, str], benign: Set[str] = frozenset()
    ) -> None:
        self.threads, self._aliases, self._benign = threads, aliases, benign
        self._first: dict[_Key, Finding] = {}
        self._counts: Counter[_Key] = Counter()
        self._of_kind: Counter[tuple[FindingKind, bool]] = Counter()

    def add(
        self,
        kind: FindingKind,
        subject: object,
        spans: Sequence[Span],
        count: int,
        example: Callable[[], Example],
    ) -> None:
        """`example` is called only for the first finding of this kind, subject and lines."""
        key = kind, subject, frozenset((span.source, span.line) for span in spans)
        self._counts[key] += int(count)
        array = subject if isinstance(subject, ir.Array) else None
        name = array.name if array else None
        benign = kind in ("race", "redundant_write") and name in self._benign
        if key not in self._first and self._of_kind[kind, benign] < _MOST_OF_A_KIND:
            self._of_kind[kind, benign] += 1
            message, hint, threads, index = example()
            if benign:
                hint = f"{hint.splitlines()[0]}\n{name} is marked as benign, so this is no error."
            distinct = tuple(dict.fromkeys(map(int, threads)))
            self._first[key] = Finding(
                kind, message, hint, distinct, name, index, 0, (*spans,), array, benign
            )

    def all(self) -> tuple[Finding, ...]:
        """A redundant write is left out where a race is reported on the same lines."""
        raced = {key[1:] for key, finding in self._first.items() if finding.kind == "race"}
        kept = (
            replace(finding, count=self._counts[key])
            for key, finding in self._first.items()
            if finding.kind != "redundant_write" or key[1:] not in raced
        )
        return by_importance(kept)

    def other_names(self, array: ir.Array) -> list[str]:
        is_global = array.space is ir.Space.GLOBAL
        return [name for name, first in self._aliases.items() if is_global and first == array.name]

    def thread_name(self, thread: int) -> str:
        return thread_name(self.threads.launch, self.threads.global_idx(int(thread)))

    def index(self, array: ir.Array, offset: int) -> tuple[int, ...]:
        return tuple(map(int, np.unravel_index(offset, self.threads.launch.shape(array))))

    def element(self, array: ir.Array, index: Sequence[int], span: Span) -> str:
        return phrases_for(span).element(self.threads.launch, array, index)
