"""The front end's entry point."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

from playground.compiler.analysis.access import needs_blocks
from playground.compiler.diagnostics import CompileError, KernelError, Source
from playground.compiler.frontend import captures
from playground.compiler.frontend.context import Context, Frame, Inliner, Memory, TooLarge
from playground.compiler.frontend.definition import Definition, Parameter
from playground.compiler.frontend.demand import relax_overflow
from playground.compiler.frontend.explosion import CallCounter, ManyCalls, inline_a_few
from playground.compiler.frontend.numba_names import NeedsNumba, NeedsOverlays
from playground.compiler.frontend.numba_types import firm
from playground.compiler.frontend.python_numbers import from_host
from playground.compiler.frontend.signature import (
    AliasKind,
    ArrayKind,
    ConstantKind,
    Dependency,
    Kind,
    ScalarKind,
    TupleKind,
    fingerprint,
    item_names,
)
from playground.compiler.frontend.statements import inline, lower_function
from playground.compiler.frontend.values import AxesError, Formula, Struct, Value, View
from playground.compiler.frontend.variables import Webs
from playground.compiler.ir import nodes as ir
from playground.compiler.ir.types import Type
from playground.compiler.ir.verifier import verify

_MAX_PASSES = 200


@dataclass(frozen=True)
class Lowered:
    kernel: ir.Kernel
    dependencies: tuple[Dependency, ...]  # the kernel stands while all of these are current
    global_arrays: Mapping[str, Callable[[], object]]
    globals_read: Mapping[str, Callable[[], object]]
    formulas: Mapping[str, Formula]  # parameters of the IR that the host derives from the others
    sources: tuple[Source, ...]
    named: frozenset[ir.Variable]  # those that are, or are part of, a variable of the user's
    numba: bool

    def is_current(self) -> bool:
        return [fingerprint(item.fetch()) for item in self.dependencies] == self._keys

    @cached_property
    def _keys(self) -> list[object]:
        return [item.key for item in self.dependencies]


def lower(definition: Definition, kinds: Mapping[str, Kind], over_rank: int | None) -> Lowered:
    """Compiles a kernel for arguments of these kinds.

    Where the launch does not say how many axes `index()` has, the kernel's own use of it does:
    the rank is the first that fits every use. If there is none, the error is that of the attempt
    that got furthest.
    """
    array_ranks = [kind.rank for kind in kinds.values() if isinstance(kind, ArrayKind)]
    ranks = [1, *array_ranks, 2, 3, 4] if over_rank is None else [over_rank]
    failures: list[tuple[int, KernelError]] = []
    for rank in dict.fromkeys(ranks):
        start = partial(_Attempt, definition, kinds, rank, over_rank is not None)
        try:
            with suppress(ManyCalls):
                return (attempt := start(inline_a_few)).run()
            (attempt := start(CallCounter().inline)).refuse_if_too_large()
            return (attempt := start(inline)).run()
        except NeedsNumba:
            return lower(replace(definition, numba=True), kinds, over_rank)
        except NeedsOverlays as need:
            return lower(replace(definition, shared_unit=need.args[0]), kinds, over_rank)
        except CompileError as error:
            failures.append((attempt.context.steps, error))
            if not isinstance(error, AxesError) or not attempt.context.uses_index:
                break
        except RecursionError:
            raise CompileError(
                "this kernel's expressions and helper calls are nested too deeply",
                definition.span,
                "Give the inner parts names on lines of their own.",
            ) from None
    raise CompileError(*max(failures, key=lambda failure: failure[0])[1].args)


class _Attempt:
    def __init__(
        self,
        definition: Definition,
        kinds: Mapping[str, Kind],
        rank: int,
        has_shape: bool,
        inliner: Inliner,
    ) -> None:
        self.has_shape = has_shape
        self.definition = definition
        self.kinds = kinds
        self.arrays = {
            name: ir.Array(name, kind.type, ir.Space.GLOBAL, kind.rank)
            for name, kind in kinds.items()
            if isinstance(kind, ArrayKind)
        }
        doubles = any(array.type is Type.F64 for array in self.arrays.values())
        default_float = Type.F64 if doubles or definition.numba else Type.F32
        self.memory = Memory(Webs(default_float, numba=definition.numba))
        self.context = Context(self.memory, rank, inliner)

    def refuse_if_too_large(self) -> None:
        try:
            self.one_pass()
        except TooLarge:
            raise
        except CompileError:
            return  # the real lowering says what is wrong, if anything is

    def run(self) -> Lowered:
        webs = self.memory.webs
        for _ in range(_MAX_PASSES):
            self.context = context = Context(
                self.memory, self.context.index_rank, self.context.inline
            )
            webs.changed = False
            try:
                body = self.one_pass()
            except CompileError as error:
                # It may stem from a type that the next pass corrects.
                if webs.changed and not isinstance(error, TooLarge):
                    continue
                raise
            if not webs.changed:
                break
        else:
            raise CompileError(
                "the types of this kernel's variables do not settle",
                self.definition.span,
                "Give the variables that its loops carry a typed first value, such as f32(0).",
            )
        memory, definition = self.memory, self.definition
        arrays = (*self.arrays.values(), *memory.global_arrays)
        kernel = ir.Kernel(definition.name, arrays, relax_overflow(body), None, definition.span)
        # A kernel with no coordinates has nothing to guard with, so it covers its shape exactly.
        if context.uses_index or (self.has_shape and not needs_blocks(kernel)):
            kernel = replace(kernel, index_rank=context.index_rank)
        return Lowered(
            verify(kernel),
            tuple(memory.dependencies.values()),
            {array.name: fetch for array, fetch in memory.global_arrays.items()},
            memory.globals_read,
            context.formulas,
            tuple(context.sources),
            frozenset(context.owners),
            definition.numba,
        )

    def one_pass(self) -> ir.Block:
        frame = Frame(self.definition, None, (), (), 0)
        self.context.frames.append(frame)
        arguments = {p.name: self.argument(p) for p in self.definition.parameters}
        self.context.frames.pop()
        return lower_function(self.context, frame, arguments)

    def argument(self, parameter: Parameter) -> Value:
        name = parameter.name
        match self.kinds[name]:
            case ArrayKind(of_states=of_states):
                self.memory.random_states |= {self.arrays[name]} if of_states else set()
                return View(self.arrays[name])
            case AliasKind(first):
                return View(self.arrays[first])
            case ConstantKind(value):
                return captures.from_python(
                    self.context, value, name, lambda: value, parameter.span
                )
            case ScalarKind() | TupleKind() as kind:
                return self.numbers(name, kind, parameter)

    def numbers(self, name: str, kind: ScalarKind | TupleKind, parameter: Parameter) -> Value:
        if isinstance(kind, TupleKind):
            named = zip(item_names(name, len(kind.items), kind.struct), kind.items, strict=True)
            items = [self.numbers(label, item, parameter) for label, item in named]
            return Struct(kind.struct, items) if kind.struct else tuple(items)
        if not kind.weak or self.definition.numba:
            return ir.Parameter(name, firm(kind), span=parameter.span)
        type = self.context.default_float if kind.type.is_float else kind.type
        formula = Formula(name, lambda scalars: scalars[name])
        return from_host(self.context, formula, replace(kind, type=type), parameter.span)
