"""Decides which assignments are one variable, and what type it has.

Assignments that can reach the same read form a *web*, which becomes one IR variable for each
number that it holds. A read that only one assignment reaches sees that assignment's constants
directly. Inside a loop, a read can be reached by assignments that stand after it, so the kernel is
lowered again until a pass learns nothing new. `Webs` holds what the passes have learnt.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import reduce

from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.frontend import values
from playground.compiler.frontend.values import Complex, Lazy, Matrix, Struct, Value, Vector
from playground.compiler.ir import Type
from playground.compiler.lowering.dialects import Dialect
from playground.compiler.lowering.limits import MAX_VECTOR
from playground.compiler.lowering.scalars import ScalarKind, kind_of


@dataclass(eq=False)
class Web:
    members: list[Binding]
    stored: bool = False  # a read needs it at run time, so its constants must be assigned too
    maybe_unassigned: bool = False


@dataclass(eq=False)
class Binding:
    """One assignment to a name, in one inlined helper and one unrolled trip."""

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


class Webs:
    def __init__(self, dialect: Dialect, default_float: Type) -> None:
        self.dialect, self.default_float = dialect, default_float
        self.changed = False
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
            binding = self._bindings[key] = Binding(name, span, value, kinds)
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
                if values.outline(other.value) != values.outline(first.value):
                    raise _mismatch(first, other)
            kinds: list[ScalarKind] = []
            for count in _runs_of_one_type(first.value):
                run = slice(len(kinds), len(kinds) + count)
                given = (kind for member in members for kind in member.kinds[run])
                kind = self.dialect.common_kind(given, self.default_float, members[-1].span)
                kinds += [kind] * count
            self._kinds[web] = tuple(kinds)
        return self._kinds[web]

    def _conform(self, members: list[Binding]) -> None:
        """It notes each member's model. Only the next pass loads an array that becomes a vector."""

        def conformed(value: Value, model: Value) -> Value:
            united = values.united(value, model, members[0].span)
            return values.filled(united, model, lambda _, vector: vector)

        model = reduce(conformed, (member.value for member in members))
        for member in members:
            if values.outline(value := conformed(member.value, model)) != values.outline(
                member.value
            ):
                member.value = member.model = value
                member.kinds = tuple(
                    kind_of(leaf, self.default_float) for leaf in values.leaves(value)
                )
                self.changed = True


def _form(value: Value) -> object:
    structs = (part for part in values.within(value) if isinstance(part, Struct))
    return values.outline(value), [(struct.kind, struct.origins) for struct in structs]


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
        hint = (
            f"Only a row of up to {MAX_VECTOR} real numbers fits in variables. Keep a longer one "
            f"in an array,\nsuch as {first.name} = local(n, f32), and update that in place: "
            f"{first.name} += ... or {first.name}[:] = ..."
        )
    return CompileError(
        f"{subject} is {now} here, but {before} on line {first.span.line}",
        second.span,
        hint,
    )
