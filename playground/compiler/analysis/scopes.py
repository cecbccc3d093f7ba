"""Where each variable lives: the innermost block that holds all its uses."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from playground.compiler.ir import nodes as ir
from playground.compiler.ir import walk

# A place in the tree. Entries alternate: a statement's position in its block, then which of that
# statement's blocks. A statement's path has odd length and a block's path even length.
Path = tuple[int, ...]


@dataclass(frozen=True)
class Scopes:
    homes: dict[ir.Variable, Path]
    first_uses: dict[Path, list[ir.Variable]]  # by the first statement of the home that uses them
    assignments: Counter[ir.Variable]


def placed(block: ir.Block, path: Path = ()) -> Iterator[tuple[Path, ir.Statement]]:
    """Every statement with its path, in source order."""
    for position, statement in enumerate(block):
        yield (*path, position), statement
        for arm, inner in enumerate(walk.blocks(statement)):
            yield from placed(inner, (*path, position, arm))


def find_scopes(body: ir.Block) -> Scopes:
    """Loop counters live in their loop's body and have no first use."""
    homes: dict[ir.Variable, Path] = {}
    first: dict[ir.Variable, Path] = {}
    counters: dict[ir.Variable, Path] = {}
    assignments: Counter[ir.Variable] = Counter()
    for path, statement in placed(body):
        used = [p.variable for p in walk.parts(*walk.inputs(statement)) if isinstance(p, ir.Read)]
        if target := walk.target(statement):
            used.append(target)
            assignments[target] += 1
        elif isinstance(statement, ir.For):
            counters[statement.counter] = (*path, 0)
        for variable in used:
            first.setdefault(variable, path)
            homes[variable] = _common_block(homes.get(variable, path[:-1]), path[:-1])
    first_uses: dict[Path, list[ir.Variable]] = defaultdict(list)
    for variable, home in homes.items():
        if variable not in counters:
            first_uses[first[variable][: len(home) + 1]].append(variable)
    return Scopes(homes | counters, dict(first_uses), assignments)


def _common_block(a: Path, b: Path) -> Path:
    length = 0
    while length < min(len(a), len(b)) and a[length : length + 2] == b[length : length + 2]:
        length += 2
    return a[:length]
