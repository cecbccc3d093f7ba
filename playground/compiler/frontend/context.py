"""The state of one pass over a Python kernel: an IR builder, and the functions being read."""

from __future__ import annotations

import ast
import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, cast

from playground.compiler.diagnostics import CompileError, Source, Span
from playground.compiler.frontend import variables
from playground.compiler.frontend.definition import Definition
from playground.compiler.frontend.outlines import filled, united
from playground.compiler.frontend.values import Lazy, Value, map_leaves, views_in
from playground.compiler.frontend.variables import Binding, Environment, Reaching, Web, Webs
from playground.compiler.ir import Type, nodes as ir, walk
from playground.compiler.lowering.builder import Builder
from playground.compiler.lowering.limits import MAX_EXPRESSIONS, MAX_STATEMENTS, MAX_VECTOR
from playground.compiler.lowering.scalars import Scalar, ScalarKind, in_sizes, run_time_part
from playground.compiler.lowering.signature import Assumption, Dependency, Resident, Sizes


class TooLarge(CompileError):
    """The kernel exceeds a limit, whatever types its variables turn out to have."""


@dataclass
class Loop:
    """Where `break` and `continue` go. An unrolled loop has labels in place of real jumps."""

    node: ast.stmt
    break_label: ir.Label | None = None
    continue_label: ir.Label | None = None
    breaks: list[Environment] = field(default_factory=list)
    continues: list[Environment] = field(default_factory=list)
    lazies_before: int = 0  # how many lazy expressions, and reads of them, precede it
    reads_before: int = 0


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
    # For a loop with an `else`, where a `break` goes, and the environment at each.
    past_else: dict[ast.stmt, tuple[ir.Label, list[Environment]]] = field(default_factory=dict)
    returns: list[Environment] = field(default_factory=list)
    result: Value | None = None  # of a helper with one `return`, at its end
    statement: ast.stmt | None = None  # the one being lowered
    # The caller's name for each dataclass parameter whose changes are copied back on return.
    borrowed: dict[str, str] = field(default_factory=dict)
    reads: list[tuple[str, Value]] = field(default_factory=list)  # the names that it has read
    ends: list[Environment] = field(default_factory=list)  # at each `return`
    changed: dict[str, Value] = field(default_factory=dict)  # the borrowed values, at the end
    enclosing: Frame | None = None  # where a nested function was defined
    undeclared: dict[ir.Variable, None] = field(default_factory=dict)  # may be read unassigned

    def reaching(self, name: str) -> frozenset[Reaching]:
        return (self.environment or {}).get(name, variables.UNASSIGNED)


@dataclass(eq=False)
class Closure:
    """A function that is defined inside a kernel or a helper."""

    definition: Definition
    frame: Frame
    defaults: dict[str, Value] = field(default_factory=dict)


@dataclass
class PassMemory:
    """What one lowering pass keeps for the next."""

    webs: Webs
    shared_bytes: int  # of dynamic shared memory
    shared_unit: int  # the size of its smallest element, if the kernel gives it several types
    sizes: Sizes
    # Whether rows may be operands. If not, the first that is one is kept, with its place.
    allows_rows: bool
    refused_row: tuple[Value, Span] | None = None
    acts_as_numpy: bool = False  # it has vectors that NumPy would hold by reference
    assumptions: set[Assumption] = field(default_factory=set)
    arrays: dict[Hashable, ir.Array] = field(default_factory=dict)
    random_states: set[ir.Array] = field(default_factory=set)  # see `ArrayKind`
    made_in_loops: dict[ir.Array, Hashable] = field(default_factory=dict)  # each with its key
    # For a local array with slots, the slot that each name last had. See `memory.py`.
    holders: dict[ir.Array, dict[Hashable, ir.Variable]] = field(default_factory=dict)
    copied_views: set[ir.Array] = field(default_factory=set)  # read into vectors ahead of use
    global_arrays: dict[ir.Array, Callable[[], object]] = field(default_factory=dict)
    dependencies: dict[Hashable, Dependency] = field(default_factory=dict)
    globals_read: dict[str, Callable[[], object]] = field(default_factory=dict)
    helpers: dict[object, Definition] = field(default_factory=dict)
    closures: dict[Hashable, Closure] = field(default_factory=dict)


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
    def __init__(self, memory: PassMemory, index_rank: int, inline: Inliner, load: Any) -> None:
        super().__init__(memory.webs.dialect, memory.webs.default_float, memory.arrays)
        self.memory = memory
        self.webs = memory.webs
        # These are passed in, since their modules import those that call them.
        self.inline, self._load_like = inline, load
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
        self.writes: list[ir.Array] = []  # the storage of each store and atomic so far
        self.lazies = 0  # how many have been made
        self.lazy_reads: list[tuple[Lazy, Span]] = []
        self.lists: list[tuple[list[Value], int]] = []  # open comprehensions' items, and depths
        self.magnitudes: set[ir.Expression] = set()  # of complex numbers
        self.definitions: dict[ir.Variable, ir.Expression] = {}  # of integers that are set once
        self.ceilings: dict[ir.Expression, ir.Expression] = {}  # what a length cannot exceed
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

    @contextmanager
    def inside(self, frame: Frame) -> Iterator[None]:
        """Goes back to a frame for a moment, to read its names or to use its nodes."""
        self.frames.append(frame)
        try:
            yield
        finally:
            self.frames.pop()

    @contextmanager
    def loops(self, shape: Iterable[Scalar], span: Span) -> Iterator[tuple[ir.Expression, ...]]:
        with ExitStack() as stack:
            loops = (self.range_loop(ir.Variable("k", Type.I64), (0, n, 1), span) for n in shape)
            yield tuple(map(stack.enter_context, loops))

    def store(self, array: ir.Array, *rest: Any, **named: Any) -> None:
        self.writes.append(array.storage)
        super().store(array, *rest, **named)

    def atomic(self, op: str, array: ir.Array, *rest: Any, **named: Any) -> None:
        self.writes.append(array.storage)
        super().atomic(op, array, *rest, **named)

    def temporary(self, value: ir.Expression, name: str = "value") -> ir.Read:
        read = super().temporary(value, name)
        self.definitions[read.variable] = value
        return read

    def note_holder(self, holder: Hashable, value: Value, span: Span) -> None:
        """Reserves the slots of local arrays that the value refers to, until its holder changes."""
        for position, view in enumerate(views_in(value) if self.memory.holders else ()):
            if (holders := self.memory.holders.get(view.array)) is not None:
                if (key := (self.frame.calls, holder, position)) not in holders:
                    holders[key], self.webs.changed = ir.Variable("held_slot", Type.I64), True
                self.assign(holders[key], view.indices[0], span)

    def size(self, scalar: Scalar, span: Span, most: float = math.inf) -> int | None:
        """Its value, if the launch's sizes decide it and it is from 1 to `most`.

        The kernel is lowered again for a launch in which the answer is another.
        """
        if not (size := in_sizes(scalar, span)):
            return None
        given, fetches = self.memory.sizes, self.memory.global_arrays.items()
        shapes = {array.name: cast(Resident, fetch()).shape for array, fetch in fetches}
        assumption = Assumption.about(size, most, Sizes({**shapes, **given.shapes}, given.block))
        if not isinstance(size, ir.Const):
            self.memory.assumptions.add(assumption)
        return assumption.value

    def short(self, length: ir.Expression) -> int | None:
        """The length, if it is known to fit a vector."""
        if not (self.dialect.array_expressions or isinstance(length, ir.Const)):
            return None
        return self.size(length, length.span, MAX_VECTOR)

    def require_unchanged(self, lazy: Lazy, span: Span) -> None:
        """NumPy would have computed its elements when it was made."""
        changed = set(self.writes[lazy.born :])
        for view in () if lazy.in_memory else views_in(lazy):
            if view.array.storage in changed:
                self.webs.spills.keep(lazy)
                message = f"this expression reads {view.array.name}, which may have changed since"
                raise CompileError(f"{message} it was written", span, variables.TOO_LONG)

    def require_copied_vectors(self) -> None:
        """`vec`, `load` and `mat` make vectors that are never shared, in any kernel."""
        if self.webs.spills.vectors:
            raise self.webs.spills.vectors

    def conformed(self, value: Value, model: Value, span: Span) -> Value:
        """The value in a form that can share variables with the model, if it has one."""
        return filled(united(value, model, span), model, partial(self._load_like, self, span))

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
