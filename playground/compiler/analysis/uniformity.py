"""Where each variable lives, and which values and branches differ between threads.

Two questions share one analysis. Across a *block*, the answer decides where barriers may stand, so
it is at least as cautious as WGSL's own rules. Across the *lanes* of one SIMD group, it decides
what stays scalar: there only the threads that reach a variable's scope count, and a load at one
index gives one value.

The kernel's jumps must be structured: see `passes.control_flow.structure_jumps`.
"""

from __future__ import annotations

import enum
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from playground.compiler.ir import nodes as ir, walk

# A place in the tree. Entries alternate: a statement's position in its block, then which of that
# statement's blocks. A statement's path has odd length and a block's path even length.
Path = tuple[int, ...]

_PER_THREAD = (ir.Quantity.THREAD_IDX, ir.Quantity.GLOBAL_IDX, ir.Quantity.INDEX)


@dataclass(frozen=True)
class Scopes:
    homes: dict[ir.Variable, Path]
    first_uses: dict[Path, list[ir.Variable]]  # by the first statement of the home that uses them
    assignments: Counter[ir.Variable]


def _placed(block: ir.Block, path: Path = ()) -> Iterator[tuple[Path, ir.Statement]]:
    """Every statement with its path, in source order."""
    for position, statement in enumerate(block):
        yield (*path, position), statement
        for arm, inner in enumerate(walk.blocks(statement)):
            yield from _placed(inner, (*path, position, arm))


def find_scopes(body: ir.Block) -> Scopes:
    """A variable's home is the innermost block that holds all its uses.

    A loop's counter lives in the loop's body, and has no first use.
    """
    homes: dict[ir.Variable, Path] = {}
    first: dict[ir.Variable, Path] = {}
    counters: dict[ir.Variable, Path] = {}
    assignments: Counter[ir.Variable] = Counter()
    for path, statement in _placed(body):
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


class Spread(enum.Enum):
    UNIFORM = "uniform"  # one value for all
    LINEAR = "linear"  # lane k holds the first lane's value plus k
    VARYING = "varying"


def exit_test(statement: ir.Statement) -> ir.Expression | None:
    """The condition of `if condition: break`."""
    match statement:
        case ir.If(condition, (ir.Break(),), ()):
            return condition
    return None


class Uniformity:
    def __init__(self, kernel: ir.Kernel, *, across_lanes: bool) -> None:
        self._across_lanes = across_lanes
        self._last_axis = (kernel.index_rank or 0) - 1
        self._spreads: dict[ir.Variable, Spread] = {}
        self._divergent_blocks: set[Path] = set()
        self.scopes = find_scopes(kernel.body)
        statements = list(_placed(kernel.body))
        before = None
        while before != (after := (dict(self._spreads), len(self._divergent_blocks))):
            before = after
            for path, statement in statements:
                self._visit(path, statement)

    def of_variable(self, variable: ir.Variable) -> Spread:
        return self._spreads.get(variable, Spread.UNIFORM)

    def of(self, node: ir.Expression) -> Spread:
        match node:
            case ir.Read(variable):
                return self.of_variable(variable)
            case ir.Builtin(quantity, axis) if quantity in _PER_THREAD:
                if not self._across_lanes:
                    return Spread.VARYING
                along = self._last_axis if quantity is ir.Quantity.INDEX else 0
                return Spread.LINEAR if axis == along else Spread.UNIFORM
            case ir.Load(array) if array.space is ir.Space.LOCAL or not self._across_lanes:
                return Spread.VARYING
        spreads = [self.of(operand) for operand in walk.operands(node)]
        return spread_of_op(node.op if isinstance(node, ir.Apply) else "", spreads)

    def diverges(self, statement: ir.Statement) -> bool:
        """Whether threads that reach this branch or loop together may part in it."""
        if not isinstance(statement, ir.If | ir.For | ir.While):
            return False
        tests = list(walk.inputs(statement))
        if not isinstance(statement, ir.If):
            tests += filter(None, map(exit_test, statement.body))
        return any(self.of(test) is not Spread.UNIFORM for test in tests)

    def is_masked(self, variable: ir.Variable, path: Path) -> bool:
        """Whether the assignment at `path` runs for only some of the threads that can read it."""
        start = len(self.scopes.homes[variable]) if self._across_lanes else 0
        return any(path[:end] in self._divergent_blocks for end in range(start + 2, len(path), 2))

    def _visit(self, path: Path, statement: ir.Statement) -> None:
        if self.diverges(statement):
            self._divergent_blocks.update([(*path, 0), (*path, 1)])
        match statement:
            case ir.Assign(variable, value):
                masked = self.is_masked(variable, path)
                self._join(variable, Spread.VARYING if masked else self.of(value))
            case ir.Atomic() | ir.Collective() if statement.variable:
                self._join(statement.variable, Spread.VARYING)
            case ir.For(counter, start, _, step):
                steady = self.of(step) is Spread.UNIFORM
                self._join(counter, self.of(start) if steady else Spread.VARYING)

    def _join(self, variable: ir.Variable, spread: Spread) -> None:
        if self._spreads.setdefault(variable, spread) is not spread:
            self._spreads[variable] = Spread.VARYING


def spread_of_op(op: str, operands: list[Spread]) -> Spread:
    if all(operand is Spread.UNIFORM for operand in operands):
        return Spread.UNIFORM
    if op in ("add", "subtract") and operands == [Spread.LINEAR, Spread.UNIFORM]:
        return Spread.LINEAR
    if op == "add" and operands == [Spread.UNIFORM, Spread.LINEAR]:
        return Spread.LINEAR
    return Spread.VARYING
