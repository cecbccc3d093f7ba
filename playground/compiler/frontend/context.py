"""The state of one pass over a Python kernel: an IR builder, and the functions being read."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from playground.compiler.diagnostics import CompileError, Source, Span
from playground.compiler.frontend import variables
from playground.compiler.frontend.definition import Definition
from playground.compiler.frontend.values import Value, map_leaves
from playground.compiler.frontend.variables import Binding, Environment, Reaching, Web, Webs
from playground.compiler.ir import Type, nodes as ir, walk
from playground.compiler.lowering.builder import Builder
from playground.compiler.lowering.limits import MAX_EXPRESSIONS, MAX_STATEMENTS
from playground.compiler.lowering.scalars import ScalarKind, run_time_part
from playground.compiler.lowering.signature import Dependency


class TooLarge(CompileError):
    """The kernel exceeds a limit, whatever types its variables turn out to have."""


@dataclass
class Loop:
    """Where `break` and `continue` go. An unrolled loop has labels in place of real jumps."""

    break_label: ir.Label | None = None
    continue_label: ir.Label | None = None
    breaks: list[Environment] = field(default_factory=list)
    continues: list[Environment] = field(default_factory=list)


@dataclass
class Frame:
    """The kernel, or one inlined call of a helper."""

    definition: Definition
    label: ir.Label | None  # None for the kernel
    calls: tuple[Hashable, ...]  # the call sites that lead here
    path: tuple[Hashable, ...]  # the same, with the trips of unrolled loops
    depth: int
    environment: Environment | None = field(default_factory=dict)  # None after a jump
    loops: list[Loop] = field(default_factory=list)
    returns: list[Environment] = field(default_factory=list)
    result: Value | None = None  # of a helper with one `return`, at its end
    statement: ast.stmt | None = None  # the one being lowered
    # The caller's name for each dataclass parameter whose changes are copied back on return.
    borrowed: dict[str, str] = field(default_factory=dict)
    reads: list[tuple[str, Value]] = field(default_factory=list)  # the names that it has read
    ends: list[Environment] = field(default_factory=list)  # at each `return`
    changed: dict[str, Value] = field(default_factory=dict)  # the borrowed values, at the end
    undeclared: dict[ir.Variable, None] = field(default_factory=dict)  # may be read unassigned

    def reaching(self, name: str) -> frozenset[Reaching]:
        return (self.environment or {}).get(name, variables.UNASSIGNED)


@dataclass
class PassMemory:
    """What one lowering pass keeps for the next."""

    webs: Webs
    shared_bytes: int  # of dynamic shared memory
    shared_unit: int  # the size of its smallest element, if the kernel gives it several types
    arrays: dict[Hashable, ir.Array] = field(default_factory=dict)
    random_states: set[ir.Array] = field(default_factory=set)  # see `ArrayKind`
    made_in_loops: set[ir.Array] = field(default_factory=set)
    global_arrays: dict[ir.Array, Callable[[], object]] = field(default_factory=dict)
    dependencies: dict[Hashable, Dependency] = field(default_factory=dict)
    globals_read: dict[str, Callable[[], object]] = field(default_factory=dict)
    helpers: dict[object, Definition] = field(default_factory=dict)


@dataclass
class Table:
    """A tuple that is in memory, so that it can take a run-time index."""

    items: tuple[Value, ...]  # kept alive, since `Context.tables` is keyed by its id
    shape: tuple[int, ...]
    kind: ScalarKind
    array: ir.Array
    leading: tuple[ir.Expression, ...]  # the indices of the items, if they are a row of the array
    row: Value  # one item, as a model for the structure of a result


Inliner = Callable[..., Value]  # `statements.inline`, or a function that stands in for it


class Context(Builder):
    def __init__(self, memory: PassMemory, index_rank: int, inline: Inliner) -> None:
        super().__init__(memory.webs.dialect, memory.webs.default_float, memory.arrays)
        self.memory = memory
        self.webs = memory.webs
        self.inline = inline  # passed in, since `statements` imports the modules that call it
        self.index_rank = index_rank
        self.uses_index = False
        self.frames: list[Frame] = []
        self.variables: dict[Web, tuple[ir.Variable, ...]] = {}
        self.unchanging: set[ir.Variable] = set()  # counters and coordinates; += makes new ones
        self.wider_forms: dict[tuple[Binding, int, Type], ir.Variable] = {}
        self.transparent: set[Binding] = set()  # parameters that need no variable of their own
        self.owners: dict[ir.Variable, str] = {}  # the Python name that each one is part of
        self.sources: dict[Source, None] = {}
        self.target_name = ""  # what the statement assigns, to name an array that it makes
        self.target_source: ast.expr | None = None  # the right side of that statement
        self.item_names: dict[ast.AST, str] = {}  # the same for each item of `a, b = ..., ...`
        self.results: set[ir.Variable] = set()  # made for the assigned name, which may reuse them
        self.unpacking: list[Value] = []  # values whose items have yet to be given names
        self.has_jumped = False  # some threads may have left the code that follows
        # A long tuple of numbers may be read in each of thousands of unrolled trips.
        self.global_tuples: dict[Hashable, Value] = {}  # by dependency
        self.tables: dict[int, Table] = {}  # by the id of such a tuple
        self.calls_made: Counter[Hashable] = Counter()
        self.loop_depth = 0
        self.steps = 0
        self.expressions = 0

    @property
    def frame(self) -> Frame:
        return self.frames[-1]

    @property
    def is_conditional(self) -> bool:
        """Whether a thread may never come to the code that is being lowered."""
        return self.has_jumped or self.depth >= len(self.frames)

    def span(self, node: ast.expr | ast.stmt) -> Span:
        return self.frame.definition.source.span(node)

    def error(self, node: ast.expr | ast.stmt, message: str, hint: str = "") -> CompileError:
        return CompileError(message, self.span(node), hint)

    def use_float64(self) -> None:
        """Makes it the default float, which takes another pass if it was not."""
        self.webs.changed |= self.default_float is not Type.F64
        self.default_float = self.webs.default_float = Type.F64

    def count_step(self, node: ast.stmt) -> None:
        self.steps += 1
        if self.steps > MAX_STATEMENTS:
            raise self.too_large(self.span(node))

    def count_expressions(self, span: Span, count: int = 1) -> None:
        self.expressions += count
        if self.expressions > MAX_EXPRESSIONS:
            raise self.too_large(span, f"{MAX_EXPRESSIONS:,} names, numbers and operations")

    def too_large(self, span: Span, limit: str = f"{MAX_STATEMENTS:,} statements") -> TooLarge:
        return TooLarge(
            f"unrolled and inlined, the kernel has more than {limit}",
            span,
            "Each call of a helper and each trip of an unrolled loop is a copy of its code.\n"
            "Use a plain range for the outer loops, and a loop in place of repeated calls.",
        )

    def hold_loads(self, value: Value, name: str = "value") -> Value:
        return map_leaves(
            value, lambda s: self.hold(s, name) if walk.loads_memory(*run_time_part(s)) else s
        )
