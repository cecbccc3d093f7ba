"""Names for the user's sources and lines."""

from __future__ import annotations

import os

from playground.compiler.diagnostics import Source, Span
from playground.compiler.ir import walk
from playground.tools.checking.checkup import Checkup


def title(source: Source, place: int) -> str:
    # A debugger writes cells to files, in a folder named after the IPython kernel.
    if os.path.isfile(source.name) and "ipykernel_" not in source.name:
        return os.path.basename(source.name)
    if source.name.startswith("<--args"):
        return "--args"
    return "Another cell" if place else "Cell"


def line_label(sources: list[Source], source: Source, line: int) -> str:
    place = sources.index(source)
    return f"{title(source, place)}, line {line}" if place else f"line {line}"


def checked_spans(checkup: Checkup) -> list[Span]:
    return [node.span for node in walk.every_node(checkup.simulation.kernel)]


def checked_sources(checkup: Checkup) -> list[Source]:
    """The kernel's own comes first."""
    return list(dict.fromkeys([*checkup.sources, *(s.source for s in checked_spans(checkup))]))
