"""The Python front end's entry point."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from types import FunctionType
from typing import Any

from playground.compiler.analysis.access import needs_blocks
from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.frontend import captures, usage
from playground.compiler.frontend.broadcasting import load_like
from playground.compiler.frontend.context import Context, Frame, Inliner, PassMemory, TooLarge
from playground.compiler.frontend.conversions import Site
from playground.compiler.frontend.definition import Definition, read_definition
from playground.compiler.frontend.memory import prologue
from playground.compiler.frontend.numba_names import NeedsOverlays
from playground.compiler.frontend.outlines import outline
from playground.compiler.frontend.statements import inline, lower_function
from playground.compiler.frontend.values import (
    AxesError,
    Complex,
    Records,
    Struct,
    Value,
    View,
    is_array,
    leaves,
    views_in,
)
from playground.compiler.frontend.variables import Spills, Webs
from playground.compiler.ir import Type, nodes as ir
from playground.compiler.lowering.arithmetic import from_host
from playground.compiler.lowering.dialects import NUMBA, PLAYGROUND, Dialect
from playground.compiler.lowering.limits import MAX_STATEMENTS
from playground.compiler.lowering.scalars import Formula, ScalarKind, constant_of, run_time_part
from playground.compiler.lowering.signature import (
    AliasKind,
    ArrayKind,
    ConstantKind,
    FieldsKind,
    KernelDefinition,
    Kind,
    Lowered,
    Sizes,
    arrays_among,
    items_of_kind,
)

_MAX_PASSES = 200
_MANY_CALLS, _DEEP = 1_000, 4  # calls multiply only where helpers call helpers
_MARGIN = 4  # the count is an estimate, so it refuses only what is this many times too large


@dataclass(frozen=True, eq=False)
class PythonKernel(Definition, KernelDefinition):
    """The `KernelDefinition` of a Python function."""

    dialect: Dialect | None = None  # None: Numba's if the kernel uses `cuda`, and else our own
    shared_bytes: int = 0  # of dynamic shared memory
    shared_unit: int = 0  # the size of its smallest element, if the kernel gives it several types

    @property
    def module(self) -> str:
        return self.function.__module__

    @property
    def stored_parameters(self) -> frozenset[str]:
        return usage.stored_parameters(self)

    @property
    def unused_parameters(self) -> frozenset[str]:
        return usage.unused_parameters(self)

    def lower(self, kinds: Mapping[str, Kind], over_rank: int | None, sizes: Sizes) -> Lowered:
        """If the launch does not say how many axes `index()` has, the kernel's use of it does.

        The rank is the first with which every operand is a single element. Failing that, it is the
        highest that fits once rows may be operands. If there is none, the error is that of the
        attempt that got furthest.
        """
        dialect = self.dialect or (NUMBA if usage.uses_cuda(self, kinds.values()) else PLAYGROUND)
        ranks = [kind.rank for _, kind in arrays_among(kinds)]
        start = partial(_Attempt, self, dialect, kinds, sizes, over_rank is not None)
        given = None if over_rank is None else [over_rank]
        try:
            found = _first_that_fits(partial(start, False), given or [1, *ranks, 2, 3, 4])
            if isinstance(found, Lowered):
                return found
            refused = [each.memory.refused_row for each in found if each.memory.refused_row]
            if refused and dialect.array_expressions:
                highest_first = [*range(max([1, *ranks]), 0, -1)]
                again = _first_that_fits(partial(start, True), given or highest_first)
                if isinstance(again, Lowered):
                    return again
                found = found if _lacks_an_index(*refused[0], _furthest(again)) else again
        except NeedsOverlays as need:
            return replace(self, shared_unit=need.args[0]).lower(kinds, over_rank, sizes)
        except RecursionError:
            raise CompileError(
                "this kernel's expressions and helper calls are nested too deeply",
                self.span,
                "Give the inner parts names on lines of their own.",
            ) from None
        raise CompileError(*_furthest(found).args)


def _first_that_fits(
    start: Callable[[int, Inliner], _Attempt], ranks: Iterable[int]
) -> Lowered | list[_Attempt]:
    failures = []
    for rank in dict.fromkeys(ranks):
        try:
            with suppress(_ManyCalls):
                return (attempt := start(rank, _inline_a_few)).run()
            (attempt := start(rank, _CallCounter().inline)).refuse_if_too_large()
            return (attempt := start(rank, inline)).run()
        except CompileError as error:
            attempt.error = error.with_traceback(None)
            failures.append(attempt)
            goes_on = isinstance(error, AxesError) or attempt.allows_rows
            if not goes_on or not attempt.context.uses_index or isinstance(error, TooLarge):
                break
    return failures


def _furthest(failures: list[_Attempt]) -> CompileError:
    """With rows, too many axes are the lesser mistake, since the highest rank is only a guess."""

    def progress(attempt: _Attempt) -> tuple[int, int]:
        return max(attempt.steps, attempt.context.steps), -attempt.rank * attempt.allows_rows

    return max(failures, key=progress).error


def _lacks_an_index(row: Value, place: Span, error: CompileError) -> bool:
    """Whether the mistake is a whole array where an element was meant, as in `y[i] = 2 * x`."""
    is_whole = is_array(row) and not any(view.indices or view.window for view in views_in(row))
    return is_whole and error.span is not None and error.span.line == place.line


def read_kernel(function: FunctionType, dialect: Dialect | None = None) -> PythonKernel:
    read = read_definition(function)
    return PythonKernel(function, read.source, read.node, read.body, dialect)


@dataclass
class _Attempt:
    """Lowers a kernel for one rank of `index()`, in as many passes as its variables need."""

    definition: PythonKernel
    dialect: Dialect
    kinds: Mapping[str, Kind]
    sizes: Sizes
    has_shape: bool
    allows_rows: bool
    rank: int
    inliner: Inliner
    error: CompileError = field(init=False)

    def __post_init__(self) -> None:
        self.arrays = {
            name: ir.Array(name, kind.type, ir.Space.GLOBAL, kind.rank)
            for name, kind in arrays_among(self.kinds)
        }
        doubles = any(array.type is Type.F64 for array in self.arrays.values())
        self.start(Type.F64 if doubles else self.dialect.default_float, Spills(), {})
        self.steps = 0  # how far the earlier passes came

    def start(self, default_float: Type, spills: Spills, helpers: dict[object, Definition]) -> None:
        """`spills` refers to the nodes of `helpers`."""
        webs = Webs(self.dialect, default_float, spills)
        shared = self.definition.shared_bytes, self.definition.shared_unit
        self.memory = PassMemory(webs, *shared, self.sizes, self.allows_rows, helpers=helpers)
        self.context = Context(self.memory, self.rank, self.inliner, load_like)

    def refuse_if_too_large(self) -> None:
        try:
            self.one_pass()
        except TooLarge:
            raise
        except CompileError:
            return  # the real lowering says what is wrong, if anything is

    def run(self) -> Lowered:
        for _ in range(_MAX_PASSES):
            webs = self.memory.webs
            known = webs.spills.progress
            self.steps = max(self.steps, self.context.steps)
            self.context = context = Context(self.memory, self.rank, self.inliner, load_like)
            webs.changed = False
            try:
                body = self.one_pass()
                context.emit(*prologue(context), *body)
                webs.spills.views |= not self.memory.copied_views.isdisjoint(context.writes)
            except CompileError as error:
                # It may stem from a type or a value that the next pass treats otherwise.
                if isinstance(error, TooLarge) or not (
                    webs.changed or webs.spills.progress > known
                ):
                    raise
            if webs.spills.progress > known:
                self.start(webs.default_float, webs.spills, self.memory.helpers)
            elif not webs.changed:
                break
        else:
            raise CompileError(
                "the types of this kernel's variables do not settle",
                self.definition.span,
                "Give the variables that its loops carry a typed first value, such as f32(0).",
            )
        memory, definition = self.memory, self.definition
        arrays = (*self.arrays.values(), *memory.global_arrays)
        rank = context.index_rank if context.uses_index else None
        kernel = context.finish(definition.name, arrays, definition.span, rank)
        # A kernel with no coordinates cannot guard itself, so it covers the launch's shape exactly.
        if rank is None and self.has_shape and not needs_blocks(kernel):
            kernel = replace(kernel, index_rank=context.index_rank)
        return Lowered(
            kernel,
            context.dialect,
            tuple(context.sources),
            tuple(memory.dependencies.values()),
            {array.name: fetch for array, fetch in memory.global_arrays.items()},
            memory.globals_read,
            context.formulas,
            frozenset(context.owners),
            frozenset(memory.assumptions),
        )

    def one_pass(self) -> ir.Block:
        frame = Frame(self.definition, None, (), (), 0)
        self.context.frames.append(frame)
        arguments = {
            p.name: self.argument(p.name, self.kinds[p.name], p.span)
            for p in self.definition.parameters
        }
        self.context.frames.pop()
        return lower_function(self.context, frame, arguments)

    def argument(self, name: str, kind: Kind, span: Span) -> Value:
        match kind:
            case ArrayKind(of_states=of_states):
                self.memory.random_states |= {self.arrays[name]} if of_states else set()
                return View(self.arrays[name])
            case AliasKind(first):
                return View(self.arrays[first])
            case ConstantKind(value):
                return captures.from_python(self.context, value, name, lambda: value, span)
            case ScalarKind():
                return self.number(name, kind, span)
        items = [self.argument(label, item, span) for label, item in items_of_kind(name, kind)]
        if isinstance(kind, FieldsKind):
            return Complex(items) if kind.rank is None else Records.of(kind.dtype, kind.rank, items)
        return Struct(kind.struct, items) if kind.struct else tuple(items)

    def number(self, name: str, kind: ScalarKind, span: Span) -> Value:
        type = self.context.default_float if kind.weak and kind.type.is_float else kind.type
        if not (kind.weak and self.context.dialect.weak_numbers):
            return ir.Parameter(name, type, span=span)
        formula = Formula(name, lambda scalars: scalars[name])
        return from_host(self.context, formula, replace(kind, type=type), span)


class _ManyCalls(Exception):
    """The kernel inlines so many calls that its size should be estimated before going on."""


def _inline_a_few(site: Site, *call: Any) -> Value:
    if len(site.context.calls_made) > _MANY_CALLS and len(site.context.frames) >= _DEEP:
        raise _ManyCalls
    return inline(site, *call)


class _CallCounter:
    """Estimates a kernel's size by inlining only the first of equal calls. Its IR is of no use.

    Thirty helpers that each call the one before twice stand for a billion calls, and merely
    reaching the limit on statements would take many seconds.
    """

    def __init__(self) -> None:
        self._known: dict[Hashable, tuple[int, Value]] = {}  # the statements and the result
        self._spared = 0

    def inline(
        self, site: Site, definition: Definition, arguments: dict[str, Value], *enclosing: Frame
    ) -> Value:
        context, values = site.context, tuple(arguments.values())
        numbers = [(constant_of(n), *(p.type for p in run_time_part(n))) for n in leaves(values)]
        key = definition.function, definition.node, repr((outline(values), numbers))
        if key not in self._known:
            before = context.steps + self._spared
            result = inline(site, definition, arguments, *enclosing)
            self._known[key] = context.steps + self._spared - before, result
            return result
        statements, result = self._known[key]
        self._spared += statements
        if statements > _MARGIN * MAX_STATEMENTS:
            raise context.too_large(site.span)
        return result
