"""Decides which assignments are one variable, and what type it has.

Assignments that can reach the same read form a *web*, which becomes one IR variable for each
number that it holds. A read that only one assignment reaches sees that assignment's constants
directly. Inside a loop, a read can be reached by assignments that stand after it, so the kernel is
lowered again until a pass learns nothing new. `Webs` holds what the passes have learnt.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import reduce

from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.frontend import outlines, values
from playground.compiler.frontend.values import (
    Complex,
    Lazy,
    Matrix,
    Place,
    Records,
    Static,
    Struct,
    Value,
    Vector,
)
from playground.compiler.ir import Type, nodes as ir
from playground.compiler.lowering.dialects import Dialect
from playground.compiler.lowering.limits import MAX_LOCAL_BYTES
from playground.compiler.lowering.scalars import ScalarKind, kind_of


@dataclass(eq=False)
class Web:
    members: list[Binding]
    stored: bool = False  # a read needs it at run time, so its constants must be assigned too
    maybe_unassigned: bool = False


@dataclass(eq=False)
class Binding:
    """One assignment to a name, in one inlined helper and one unrolled trip."""

    key: Hashable
    name: str
    span: Span
    value: Value
    kinds: tuple[ScalarKind, ...]
    web: Web = field(init=False)
    time: int = 0  # in statements lowered, as in `Origin`
    model: Value = ()  # the structure that its web needs, such as a vector in place of a number
    # The lines on which, as a NumPy array, its vector would get another name. 0 is for the call.
    aliases: set[int] = field(default_factory=set)
    # Its numbers, by position, that some read needs in a type wider than their variable's.
    wider_forms: dict[tuple[int, Type], None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.web = Web([self])


@dataclass(eq=False)
class Carried:
    """At the top of a loop, it stands for the assignments that reach there by the back edge."""

    sources: frozenset[Reaching] = frozenset()
    time: int = 0  # of the loop's start


# None stands for no assignment at all.
Reaching = Binding | Carried | None
Environment = dict[str, frozenset[Reaching]]
UNASSIGNED: frozenset[Reaching] = frozenset([None])


def merge(environments: Iterable[Environment | None]) -> Environment | None:
    """The environment where several paths join. None stands for an unreachable path."""
    live = [environment for environment in environments if environment is not None]
    if not live:
        return None
    names = {name for environment in live for name in environment}
    return {name: frozenset().union(*(e.get(name, UNASSIGNED) for e in live)) for name in names}


@dataclass
class Spills:
    """What is known to need local arrays. See `spills.py`. Any news discards the webs."""

    expressions: set[Hashable] = field(default_factory=set)  # by their `origin`
    numbers: dict[Hashable, tuple[tuple[int, ...], Value]] = field(default_factory=dict)
    list_types: dict[Hashable, Type] = field(default_factory=dict)  # by origin, once widened
    shapes: dict[Hashable, tuple[tuple[int, ...], bool]] = field(
        default_factory=dict
    )  # `local_for`
    revisions: Counter[Hashable] = field(default_factory=Counter)  # of those two
    slots: dict[Hashable, int] = field(default_factory=dict)  # see `memory.py`
    vectors: CompileError | None = None  # if all that have names do, the refusal that this avoids
    views: bool = False  # not even a short view of an array is read into a vector

    @property
    def progress(self) -> int:
        counted = len(self.expressions) + len(self.numbers) + sum(self.slots.values())
        return counted + self.revisions.total() + bool(self.vectors) + self.views

    def keep(self, value: Value) -> None:
        """Its lists and `Lazy` values, but not their operands."""
        if origin := getattr(value, "origin", None):
            self.expressions.add(origin)
        elif isinstance(value, tuple) and not isinstance(value, Lazy):
            for item in value:
                self.keep(item)

    def share_vectors(self, refusal: CompileError) -> CompileError:
        self.vectors, self.views = self.vectors or refusal, True
        return refusal


TOO_LONG = (
    f"A thread keeps such a result only if shapes limit its size, to {MAX_LOCAL_BYTES // 1024} KiB."
    "\nKeep it in a row of an array argument, and update that in place: row[:] = ..."
)


class Webs:
    def __init__(self, dialect: Dialect, default_float: Type, spills: Spills) -> None:
        self.dialect, self.default_float, self.spills = dialect, default_float, spills
        self.changed = False
        self.list_origins: dict[ir.Array, Hashable] = {}
        self._bindings: dict[Hashable, Binding] = {}
        self._carried: dict[Hashable, Carried] = {}
        self._kinds: dict[Web, tuple[ScalarKind, ...]] = {}

    def model(self, key: Hashable) -> Value:
        """The structure that this assignment's value must be given, if any."""
        return self._bindings[key].model if key in self._bindings else ()

    def bind(self, key: Hashable, name: str, value: Value, span: Span) -> Binding:
        binding = self._bindings.get(key)
        kinds = tuple(kind_of(leaf, self.default_float) for leaf in values.leaves(value))
        if binding is None:
            binding = self._bindings[key] = Binding(key, name, span, value, kinds)
        elif binding.kinds != kinds or _form(binding.value) != _form(value):
            self._kinds.pop(binding.web, None)
            self.changed = True
        binding.value, binding.kinds = value, kinds
        return binding

    def carried(self, key: Hashable) -> Carried:
        return self._carried.setdefault(key, Carried())

    def carry(self, carried: Carried, sources: frozenset[Reaching]) -> None:
        if not sources <= carried.sources:
            carried.sources |= sources
            self.changed = True

    def expand(self, reaching: frozenset[Reaching]) -> tuple[list[Binding], bool]:
        """The reaching assignments in source order, and whether the name may be unassigned."""
        seen, pending = set(reaching), list(reaching)
        while pending:
            if isinstance(item := pending.pop(), Carried):
                pending += item.sources - seen
                seen |= item.sources
        bindings = [item for item in seen if isinstance(item, Binding)]
        return sorted(bindings, key=lambda b: (b.span.line, b.span.column, b.time)), None in seen

    def join(self, bindings: list[Binding], maybe_unassigned: bool) -> Web:
        """Records that one read is reached by all of these."""
        web = max((binding.web for binding in bindings), key=lambda w: len(w.members))
        for binding in bindings:
            if (other := binding.web) is not web:
                web.members += other.members
                web.maybe_unassigned |= other.maybe_unassigned
                for member in other.members:
                    member.web = web
                self._kinds.pop(web, None)
                self.changed = True
        if not web.stored or (maybe_unassigned and not web.maybe_unassigned):
            web.stored = self.changed = True
            web.maybe_unassigned |= maybe_unassigned
        return web

    def kinds(self, web: Web) -> tuple[ScalarKind, ...]:
        """The type of each number in the web."""
        if web not in self._kinds:
            first, *others = members = sorted(web.members, key=lambda b: b.span.line)
            self._conform(members)
            for other in others:
                if outlines.outline(other.value) != outlines.outline(first.value):
                    self._ask_for_arrays(members, refusal := _mismatch(first, other))
                    raise refusal
            kinds: list[ScalarKind] = []
            for count in _runs_of_one_type(first.value):
                run = slice(len(kinds), len(kinds) + count)
                given = (kind for member in members for kind in member.kinds[run])
                kind = self.dialect.common_kind(given, self.default_float, members[-1].span)
                kinds += [kind] * count
            self._kinds[web] = tuple(kinds)
        return self._kinds[web]

    def widen_lists(self, value: Value, type: Type) -> bool:
        """Gives this type to the lists that the value may be. It tells whether any had another."""
        arrays = (view.array for view in values.views_in(value) if view.type is not type)
        origins = [self.list_origins[array] for array in arrays if array in self.list_origins]
        self.spills.list_types.update(dict.fromkeys(origins, type))
        self.spills.revisions.update(origins)
        return bool(origins)

    def _ask_for_arrays(self, members: list[Binding], refusal: CompileError) -> None:
        """Arrays can share a name where expressions cannot, and a number can fill one."""
        held = tuple(member.value for member in members)
        self.spills.keep(held)
        if len({len(value) for value in held if isinstance(value, Vector)}) > 1:
            self.spills.share_vectors(refusal)
        if lists := [view for view in values.views_in(held) if view.array in self.list_origins]:
            kinds = (ScalarKind(view.type, weak=False) for view in lists)
            common = self.dialect.common_kind(kinds, self.default_float, members[0].span)
            self.widen_lists(held, common.type)
        for row in (member.value for member in members if isinstance(member.value, Place)):
            view = values.views_in(row)[0]
            if view.array.space is ir.Space.LOCAL and not view.window:
                shape = view.array.shape[len(view.indices) :][: row.rank]
                dtype = Static(row.dtype) if isinstance(row, Records) else row.type
                for member in members:
                    if values.is_scalar(member.value) or isinstance(member.value, Complex):
                        self.spills.numbers.setdefault(member.key, (shape, dtype))

    def _conform(self, members: list[Binding]) -> None:
        """It notes each member's model. Only the next pass loads an array that becomes a vector."""

        def conformed(value: Value, model: Value) -> Value:
            united = outlines.united(value, model, members[0].span)
            return outlines.filled(united, model, lambda _, vector: vector)

        model = reduce(conformed, (member.value for member in members))
        for member in members:
            if outlines.outline(value := conformed(member.value, model)) != outlines.outline(
                member.value
            ):
                member.value = member.model = value
                member.kinds = tuple(
                    kind_of(leaf, self.default_float) for leaf in values.leaves(value)
                )
                self.changed = True


def _form(value: Value) -> object:
    structs = (part for part in values.within(value) if isinstance(part, Struct))
    return outlines.outline(value), [(struct.kind, struct.origins) for struct in structs]


def _runs_of_one_type(value: Value) -> list[int]:
    if isinstance(value, Vector | Matrix | Complex):
        return [sum(1 for _ in values.leaves(value))]
    if isinstance(value, tuple):
        return [count for item in value for count in _runs_of_one_type(item)]
    return [1 for _ in values.leaves(value)]


def _mismatch(first: Binding, second: Binding) -> CompileError:
    subject = "the result" if first.name == "return" else first.name
    now, before = values.describe(second.value), values.describe(first.value)
    before = "one that holds other kinds of things" if now == before else before
    hint = (
        "Only numbers, arrays of one type and rank, and like tuples, vectors or structs of them, "
        "can depend on a branch or a loop.\nUse a name for each, or move the code that uses them "
        "into the branches."
    )
    if values.NONE in (first.value, second.value):
        hint = "Start from a number, such as math.inf or -1, or keep a flag beside the value."
    if isinstance(first.value, Lazy) or isinstance(second.value, Lazy):
        hint = TOO_LONG
    elif isinstance(first.value, Place) and isinstance(second.value, Place):
        kinds = [f"{values.views_in(b.value)[0].type}" for b in (second, first)]
        if kinds[0] != kinds[1]:
            now, before = (f"an array of {kind}" for kind in kinds)
            hint = "Give both one dtype, with dtype= or .astype(...)."
    return CompileError(
        f"{subject} is {now} here, but {before} on line {first.span.line}",
        second.span,
        hint,
    )
