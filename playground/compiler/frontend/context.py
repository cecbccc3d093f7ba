"""The state of one lowering pass: the statements so far, and the function being read."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from playground.compiler.diagnostics import CompileError, Source, Span
from playground.compiler.frontend.definition import Definition
from playground.compiler.frontend.limits import MAX_EXPRESSIONS, MAX_NESTING, MAX_STATEMENTS
from playground.compiler.frontend.signature import Dependency, ScalarKind
from playground.compiler.frontend.values import (
    Formula,
    Scalar,
    Traits,
    Value,
    Weak,
    map_leaves,
    run_time_part,
)
from playground.compiler.frontend.variables import Binding, Environment, Web, Webs
from playground.compiler.ir import build, walk
from playground.compiler.ir import nodes as ir
from playground.compiler.ir.types import Type


class TooLarge(CompileError):
    """No other choice of types would mend it."""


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
    # Parameters that are a dataclass of the caller's, with its name there. It gets their changes.
    borrowed: dict[str, str] = field(default_factory=dict)
    reads: list[tuple[str, Value]] = field(default_factory=list)  # of names, by that statement
    ends: list[Environment] = field(default_factory=list)  # at every way out
    changed: dict[str, Value] = field(default_factory=dict)  # those dataclasses, at the end
    undeclared: dict[ir.Variable, None] = field(default_factory=dict)


@dataclass
class Memory:
    """What one pass hands to the next."""

    webs: Webs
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

    items: tuple[Value, ...]  # which keeps its id in use
    shape: tuple[int, ...]
    kind: ScalarKind
    array: ir.Array
    leading: tuple[ir.Expression, ...]  # the indices of the items, if they are a row of the array
    row: Value  # has the form of any one item


Inliner = Callable[["Context", Definition, dict[str, Value], ast.expr | ast.stmt], Value]


class Context:
    def __init__(self, memory: Memory, index_rank: int, inline: Inliner) -> None:
        self.memory = memory
        self.webs = memory.webs
        self.inline = inline  # calls lead back to statements, which import everything else
        self.index_rank = index_rank
        self.uses_index = False
        self.frames: list[Frame] = []
        self.statements: list[ir.Statement] = []
        self.variables: dict[Web, tuple[ir.Variable, ...]] = {}
        self.unchanging: set[ir.Variable] = set()  # counters and coordinates, which += leaves be
        self.wider_forms: dict[tuple[Binding, int, Type], ir.Variable] = {}
        self.transparent: set[Binding] = set()  # parameters that need no variable of their own
        self.owners: dict[ir.Variable, str] = {}  # the Python name that each one is part of
        self.formulas: dict[str, Formula] = {}
        self.sources: dict[Source, None] = {}
        self.target_name = ""  # what the statement assigns, to name an array that it makes
        self.target_source: ast.expr | None = None  # the right side of that statement
        self.item_names: dict[ast.AST, str] = {}  # the same for each item of `a, b = ..., ...`
        self.results: set[ir.Variable] = set()  # made for that name, which may take them over
        self.unpacking: list[Value] = []  # values whose items have yet to be given names
        self.has_jumped = False  # some threads may have left the code that follows
        # A long tuple of numbers may be read in each of thousands of unrolled trips.
        self.global_tuples: dict[Hashable, Value] = {}  # by dependency
        self.tables: dict[int, Table] = {}  # by the id of such a tuple
        self.calls_made: Counter[Hashable] = Counter()
        self.depth = 0
        self.loop_depth = 0
        self.steps = 0
        self.expressions = 0

    @property
    def frame(self) -> Frame:
        return self.frames[-1]

    @property
    def default_float(self) -> Type:
        return self.webs.default_float

    @property
    def numba(self) -> bool:
        """Whether Numba's rules hold where they differ from ours."""
        return self.webs.numba

    @property
    def is_conditional(self) -> bool:
        """Whether a thread may never come to the code that is being lowered."""
        return self.has_jumped or self.depth >= len(self.frames)

    def index(self, number: int, span: Span) -> ir.Const:
        return build.const(number, Type.I64, span)

    def python_int(self, value: ir.Expression, traits: Traits = Traits.NONE) -> Scalar:
        """An integer whose type the user did not choose. Under Numba's rules it is an int64."""
        value = value if value.type is Type.U64 else build.cast(value, Type.I64)
        if self.numba:
            return value
        return int(value.value) if isinstance(value, ir.Const) else Weak(value, traits)

    def coordinate(self, quantity: ir.Quantity, axis: int, span: Span) -> Scalar:
        value = ir.Builtin(quantity, axis, Type.I64, span=span)
        if self.numba and quantity not in (ir.Quantity.GLOBAL_IDX, ir.Quantity.INDEX):
            return build.cast(value, Type.I32)  # as CUDA's registers are
        return self.python_int(value)

    def span(self, node: ast.expr | ast.stmt) -> Span:
        return self.frame.definition.source.span(node)

    def error(self, node: ast.expr | ast.stmt, message: str, hint: str = "") -> CompileError:
        return CompileError(message, self.span(node), hint)

    def emit(self, *statements: ir.Statement) -> None:
        self.statements += statements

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

    @contextmanager
    def capture(self) -> Iterator[list[ir.Statement]]:
        """Collects what is emitted meanwhile, in place of emitting it."""
        outer, self.statements = self.statements, []
        try:
            yield self.statements
        finally:
            self.statements = outer

    @contextmanager
    def nested(self, node: ast.expr | ast.stmt) -> Iterator[list[ir.Statement]]:
        """`capture`, for a block one level deeper."""
        if self.depth >= MAX_NESTING:
            raise self.error(
                node,
                f"branches, loops and helper calls are nested more than {MAX_NESTING} deep here",
                "Each elif counts as a level. For a long chain, look the value up in an array.",
            )
        self.depth += 1
        with self.capture() as statements:
            yield statements
        self.depth -= 1

    def temporary(self, value: ir.Expression, name: str = "value") -> ir.Read:
        variable = ir.Variable(name, value.type)
        self.emit(ir.Assign(variable, value, span=value.span))
        return build.read(variable, value.span)

    def hold(self, scalar: Scalar, name: str = "value") -> Scalar:
        """The scalar as it is now, safe from what later statements change."""
        if isinstance(scalar, int | float | ir.Const):
            return scalar
        if isinstance(scalar, Weak):
            return Weak(self.temporary(scalar.natural, name), scalar.traits)
        return self.temporary(scalar, name)

    def hold_loads(self, value: Value, name: str = "value") -> Value:
        return map_leaves(
            value, lambda s: self.hold(s, name) if walk.loads_memory(*run_time_part(s)) else s
        )

    def reusable(self, scalar: Scalar) -> Scalar:
        """The scalar in a form that may be written twice: short, and free of loads."""
        parts = () if isinstance(scalar, Weak) and scalar.formula else run_time_part(scalar)
        if walk.loads_memory(*parts) or sum(1 for _ in walk.parts(*parts)) > 12:
            return self.hold(scalar)
        return scalar

    def fault_if(self, condition: ir.Expression, message: str, hint: str, span: Span) -> None:
        if build.is_constant(condition, True):
            raise CompileError(message, span, hint)
        if not isinstance(condition, ir.Const):
            self.emit(ir.If(condition, (ir.Fault(message, hint, span=span),), span=span))
