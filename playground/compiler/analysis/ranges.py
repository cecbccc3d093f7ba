"""Finds what holds for every thread of one launch, by running the kernel on intervals.

Shapes, integer arguments and the grid are known numbers here, so `if i < n` proves `x[i]` as soon
as `n` is no more than the length of `x`. Nothing is ever assumed about loaded values: another
thread may change them between a test and a use.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from playground.compiler.analysis import intervals
from playground.compiler.analysis.intervals import Interval, Invariants, Trips
from playground.compiler.ir import OPS, SUBGROUP_SIZE, Launch, Type, build, nodes as ir, walk
from playground.compiler.ir.ops import TRUNCATING

# A loop whose bounds come from data but allow no more trips than this needs no budget.
_FEW_TRIPS = 65_536
# What the work estimate assumes for a loop with no known bound.
GUESSED_TRIPS = 256
_DIVISIONS = frozenset((*TRUNCATING, *TRUNCATING.values()))

_P = TypeVar("_P", bound="_Prover")


@dataclass(frozen=True)
class Proofs:
    """Sets of `id(node)`. Each lists what is *not* proven, so a node that occurs twice is safe."""

    unsafe_accesses: frozenset[int]
    signed_divisions: frozenset[int]
    reachable_faults: frozenset[int]
    unbounded_loops: frozenset[int]
    not_ascending: frozenset[int]  # loops whose step may not be positive, or whose counter may wrap
    not_descending: frozenset[int]
    overflowing: frozenset[int]  # ops and casts that may wrap
    work: float = field(compare=False)  # roughly the additions that one thread performs, at most


def prove(kernel: ir.Kernel, launch: Launch) -> Proofs:
    prover = _analyse(kernel, launch, _Prover)
    return Proofs(
        frozenset(prover.unsafe_accesses),
        frozenset(prover.signed_divisions),
        frozenset(prover.reachable_faults),
        frozenset(prover.unbounded_loops),
        frozenset(prover.not_ascending),
        frozenset(prover.not_descending),
        frozenset(prover.overflowing),
        prover.work,
    )


class Magnitudes(NamedTuple):
    """Sets of `id(node)`. Each lists the nodes whose value may have that property."""

    large: frozenset[int] = frozenset()  # outside an i32; for a collective, its result
    extreme: frozenset[int] = frozenset()  # outside an i32, or at one of its ends
    signed: frozenset[int] = frozenset()  # negative
    overflowing: frozenset[int] = frozenset()  # an op or a cast that wraps


def measure(kernel: ir.Kernel, launch: Launch) -> Magnitudes:
    found = _analyse(kernel, launch, _Measurer)
    sets = found.large, found.extreme, found.signed, found.overflowing
    return Magnitudes(*map(frozenset, sets))


def _analyse(kernel: ir.Kernel, launch: Launch, kind: Callable[[Launch, Invariants], _P]) -> _P:
    invariants = Invariants()
    while True:
        prover = kind(launch, invariants)
        prover.block(kernel.body, _State({}, {}))
        if invariants.settle():
            return prover


@dataclass
class _State:
    variables: dict[ir.Variable, Interval]  # one that is absent has not been assigned
    facts: dict[ir.Expression, Interval]  # what enclosing conditions say of other expressions
    # Code that this launch cannot reach is still analysed, as if its condition said nothing, so
    # that small and large launches tend to share their proofs and with them their compiled code.
    reachable: bool = True

    def copy(self) -> _State:
        return _State(dict(self.variables), dict(self.facts), self.reachable)

    def forget(self, variables: set[ir.Variable]) -> None:
        for variable in variables & self.variables.keys():
            self.variables[variable] = intervals.anything(variable.type)
        self.facts = {e: i for e, i in self.facts.items() if not walk.variables_read(e) & variables}


def _merge(a: _State | None, b: _State | None) -> _State | None:
    if a is None or b is None:
        return a or b
    return _State(
        intervals.joined(a.variables, b.variables),
        {e: i.union(b.facts[e]) for e, i in a.facts.items() if e in b.facts},
        a.reachable or b.reachable,
    )


class _Prover:
    def __init__(self, launch: Launch, invariants: Invariants) -> None:
        self.launch, self.invariants = launch, invariants
        self.loops: list[Trips] = []  # those around the statement, outermost first
        self.overflowing: set[int] = set()
        self.stops: dict[ir.Expression, ir.Expression] = {}  # each ascending counter's stop
        self.unsafe_accesses: set[int] = set()
        self.signed_divisions: set[int] = set()
        self.reachable_faults: set[int] = set()
        self.unbounded_loops: set[int] = set()
        self.not_ascending: set[int] = set()
        self.not_descending: set[int] = set()
        self.work = 1.0
        self.repeats = 1.0

    def block(self, block: ir.Block, state: _State) -> _State | None:
        """Runs the block, changing `state`. Returns the state at its end, or None after a jump."""
        for node in block:
            match node:
                case ir.Assign(variable, value):
                    interval = self.value(value, state)
                    self.count_change(variable, value, state)
                    state.forget({variable})
                    state.variables[variable] = interval
                case ir.Store():
                    self.value(node.value, state)
                    self.access(node, state)
                case ir.Atomic() | ir.Collective() | ir.Print() | ir.Fault():
                    self.effect(node, state)
                case ir.If(condition, then, otherwise):
                    self.value(condition, state)
                    merged = _merge(
                        self.block(then, self.assume(condition, True, state)),
                        self.block(otherwise, self.assume(condition, False, state)),
                    )
                    if merged is None:
                        return None
                    state = merged
                case ir.For():
                    self.range_loop(node, state)
                case ir.While(condition, body):
                    # The budget can end the loop early, so its end proves nothing of its condition.
                    self.unbounded_loops.add(id(node))
                    self.enter_loop(node, state, self.launch.loop_budget + 2)
                    self.value(condition, state)
                    self.repeat(body, self.assume(condition, True, state), GUESSED_TRIPS, state)
                case ir.Barrier():
                    self.work += 20 * self.repeats
                case ir.Break() | ir.Continue():
                    self.loops[-1].end(state.variables)
                    return None
                case ir.Return():
                    return None
        return state

    def effect(self, node: ir.Statement, state: _State) -> None:
        values = [self.value(value, state) for value in walk.inputs(node)]
        if isinstance(node, ir.Atomic):
            self.access(node, state)
        if not isinstance(node, ir.Fault):
            self.work += 20 * self.repeats
        elif state.reachable:
            self.reachable_faults.add(id(node))
        if variable := walk.target(node):
            self.count_change(variable, None, state)
            state.forget({variable})
            state.variables[variable] = intervals.anything(variable.type)
            if isinstance(node, ir.Collective) and node.op != "ballot" and variable.type.is_integer:
                state.variables[variable] = self.exchanged(node, values[1])

    def exchanged(self, node: ir.Collective, operand: Interval) -> Interval:
        """Every lane that takes part is at this statement, so one interval holds for them all."""
        if node.op.endswith("sum"):
            lanes = Interval(0, SUBGROUP_SIZE)
            operand = intervals.unwrapped("multiply", Type.I64, [operand, lanes])
        return self.fitted(node, operand._replace(known=False), node.variable.type)

    def fitted(self, node: ir.Node, exact: Interval, type: Type) -> Interval:
        if exact.fits(type):
            return exact
        self.overflowing.add(id(node))
        return intervals.anything(type)

    def count_change(
        self, variable: ir.Variable, value: ir.Expression | None, state: _State
    ) -> None:
        if any(variable in loop.entry for loop in self.loops):
            change, times = self.increment(variable, value, state) if value else None, 1
            for loop in reversed(self.loops):
                times *= loop.most
                loop.count(variable, change, times)

    def increment(
        self, variable: ir.Variable, node: ir.Expression, state: _State
    ) -> Interval | None:
        """The interval of n, if the expression is `variable + n`."""
        match node:
            case ir.Read(same) if same is variable:
                return Interval(0, 0)
            case ir.Apply("add" | "subtract" as op, (left, right)):
                for own, other in [(left, right), (right, left)][: 1 + (op == "add")]:
                    if so_far := self.increment(variable, own, state):
                        return intervals.unwrapped(op, node.type, [so_far, self.peek(other, state)])
            case ir.Choice(_, then, otherwise):
                first, second = (self.increment(variable, arm, state) for arm in (then, otherwise))
                return first and second and first.union(second)
        return None

    def enter_loop(self, node: ir.For | ir.While, state: _State, most_trips: int) -> None:
        """Widens the state to what holds before every trip, and so after the loop too."""
        assigned = walk.variables_assigned(node.body)
        carried = (v for v in assigned & state.variables.keys() if v.type.is_integer)
        self.loops.append(Trips(node, {v: state.variables[v] for v in carried}, most_trips))
        state.forget(assigned)
        state.variables |= self.invariants.assume(self.loops[-1])

    def range_loop(self, node: ir.For, state: _State) -> None:
        start, stop, step = (self.value(bound, state) for bound in walk.inputs(node))
        type = node.counter.type
        known = start.known and stop.known
        if step.low > 0:
            low, high, least_step = start.low, stop.high - 1, step.low
        elif step.high < 0:
            low, high, least_step = stop.low + 1, start.high, -step.high
        else:
            low, high, least_step = min(start.low, stop.low), max(start.high, stop.high), 1
        if step.low == step.high > 0 and start.low == start.high and low <= high:
            high -= (high - low) % step.low
        if step.low <= 0 or high + step.high > type.highest:
            self.not_ascending.add(id(node))
        if step.high >= 0 or low + step.low < type.lowest:
            self.not_descending.add(id(node))
        trips = max(1, (high - low) // least_step + 1)
        self.enter_loop(node, state, trips + 1)
        if not known and trips > _FEW_TRIPS:
            self.unbounded_loops.add(id(node))
            trips = GUESSED_TRIPS
        self.stops.pop(counter := build.read(node.counter, node.span), None)
        if step.low > 0:
            self.stops[counter] = node.stop
        inside = state.copy()
        first = start.low if step.low > 0 else start.high
        inside.variables[node.counter] = (
            Interval(low, high, known) if low <= high else Interval(first, first, known)
        )
        self.repeat(node.body, inside, trips, state)

    def repeat(self, body: ir.Block, state: _State, trips: int, after: _State) -> None:
        outer = self.repeats
        self.repeats *= trips
        self.work += self.repeats
        if end := self.block(body, state):
            self.loops[-1].end(end.variables)
        self.invariants.check(loop := self.loops.pop())
        after.variables = loop.ends | after.variables
        self.repeats = outer

    def access(self, node: ir.Access, state: _State) -> None:
        self.work += 2 * self.repeats
        for index, length in zip(node.indices, self.launch.shape(node.array), strict=True):
            interval = self.value(index, state)
            if interval.low < 0 or interval.high >= length:
                self.unsafe_accesses.add(id(node))

    def value(self, node: ir.Expression, state: _State) -> Interval:
        """The interval of an integer or bool expression; meaningless for a float."""
        interval = self.unaided_value(node, state)
        if state.facts and node.type.is_integer and (fact := state.facts.get(node)):
            narrowed = interval.within(fact.low, fact.high)
            return narrowed if narrowed.low <= narrowed.high else interval
        return interval

    def unaided_value(self, node: ir.Expression, state: _State) -> Interval:
        match node:
            case ir.Read(variable):
                return state.variables.get(variable) or intervals.anything(node.type)
            case ir.Const(value) if not node.type.is_float:
                return Interval(int(value), int(value))
            case ir.Builtin() if (count := self.launch.count(node)) is not None:
                return Interval(0, max(0, count - 1))
            case ir.Parameter(name) if name in self.launch.ranges:
                wide = Interval(*self.launch.ranges[name])
                if node.type.is_integer and wide.fits(node.type):
                    return wide
            case ir.Parameter() | ir.Extent() | ir.Builtin() if node.type.is_integer:
                number = int(self.launch.value(node))
                return Interval(number, number)
            case ir.Apply(op, operands):
                self.work += OPS[op].cost * self.repeats
                values = [self.value(operand, state) for operand in operands]
                if op in _DIVISIONS and (
                    node.type.is_float or values[0].low < 0 or values[1].low <= 0
                ):
                    self.signed_divisions.add(id(node))
                if node.type.is_integer:
                    return self.fitted(node, intervals.unwrapped(op, node.type, values), node.type)
            case ir.Cast(operand):
                interval = self.value(operand, state)
                if operand.type.is_float:
                    self.overflowing.add(id(node))
                elif node.type.is_integer:
                    return self.fitted(node, interval, node.type)
            case ir.Bitcast(operand):
                self.value(operand, state)
            case ir.Choice(condition, then, otherwise):
                self.value(condition, state)
                yes, no = (self.assume(condition, holds, state) for holds in (True, False))
                taken, other = self.value(then, yes), self.value(otherwise, no)
                if yes.reachable != no.reachable:
                    return taken if yes.reachable else other
                return taken.union(other)
            case ir.Load():
                self.access(node, state)
                if ends := node.array.value_range:  # an index outside gives 0
                    return Interval(*ends, known=False).union(Interval(0, 0))
        return intervals.anything(node.type)

    def assume(self, condition: ir.Expression, holds: bool, state: _State) -> _State:
        """A copy of the state, narrowed to where the condition has this truth."""
        if logic := build.as_logic(condition):
            word, left, right = logic
            if (word == "and") == holds:
                return self.assume(right, holds, self.assume(left, holds, state))
            decided = self.assume(left, holds, state)
            undecided = self.assume(right, holds, self.assume(left, not holds, state))
            return _merge(decided, undecided) or decided
        match condition:
            case ir.Apply("invert", (inner,)):
                return self.assume(inner, not holds, state)
            case ir.Apply("and" | "or" as op, (left, right)) if (op == "and") == holds:
                return self.assume(right, holds, self.assume(left, holds, state))
            case ir.Apply() if _has_choices_in_conditions(condition):
                pass  # each level would be evaluated several times for each time of the one above
            case ir.Apply(_, (left, _)) if left.type.is_integer and not holds:
                return self.assume(build.negate(condition), True, state)
            case ir.Apply(op, (left, right)) if left.type.is_integer:
                return self.assume_order(op, left, right, state)
        return state.copy()

    def assume_order(
        self, op: str, left: ir.Expression, right: ir.Expression, state: _State
    ) -> _State:
        if op.startswith("greater"):
            op, left, right = op.replace("greater", "less"), right, left
        a, b = self.peek(left, state), self.peek(right, state)
        if op == "not_equal":
            a, b = _without(a, b), _without(b, a)
        elif op == "equal":
            a = b = a.within(b.low, b.high)
        else:
            gap = int(op == "less")
            a, b = a.within(a.low, b.high - gap), b.within(a.low + gap, b.high)
        state = state.copy()
        stop = self.stops.get(right) if isinstance(right, ir.Read) else None
        if a.low > a.high or b.low > b.high or (op == "less_equal" and stop == left):
            state.reachable = False
        else:
            self.narrow(left, a, state)
            self.narrow(right, b, state)
        return state

    def peek(self, node: ir.Expression, state: _State) -> Interval:
        """`value`, for an expression whose work is already counted."""
        work = self.work
        interval = self.value(node, state)
        self.work = work
        return interval

    def narrow(self, node: ir.Expression, interval: Interval, state: _State) -> None:
        if isinstance(node, ir.Read):
            state.variables[node.variable] = interval
        elif not isinstance(node, ir.Const) and not walk.loads_memory(node):
            state.facts[node] = interval
        match node:
            case ir.Apply("add" | "subtract" as op, (inner, ir.Const(value=int(offset)))):
                shift = offset if op == "add" else -offset
                before = self.peek(inner, state)
                after = before.within(interval.low - shift, interval.high - shift)
                wraps = not Interval(before.low + shift, before.high + shift).fits(node.type)
                if not wraps and after.low <= after.high:
                    self.narrow(inner, after, state)
            case ir.Cast(inner, type) if inner.type.is_integer and type.includes(inner.type):
                self.narrow(inner, interval, state)


class _Measurer(_Prover):
    def __init__(self, launch: Launch, invariants: Invariants) -> None:
        super().__init__(launch, invariants)
        self.large: set[int] = set()
        self.extreme: set[int] = set()
        self.signed: set[int] = set()

    def value(self, node: ir.Expression, state: _State) -> Interval:
        interval = super().value(node, state)
        return self.noted(node, interval) if node.type.is_integer else interval

    def exchanged(self, node: ir.Collective, operand: Interval) -> Interval:
        return self.noted(node, super().exchanged(node, operand))

    def noted(self, node: ir.Node, interval: Interval) -> Interval:
        if interval.low < 0:
            self.signed.add(id(node))
        if interval.low <= Type.I32.lowest or interval.high >= Type.I32.highest:
            self.extreme.add(id(node))
            if not interval.fits(Type.I32):
                self.large.add(id(node))
        return interval


def _has_choices_in_conditions(node: ir.Expression) -> bool:
    conditions = (part.condition for part in walk.parts(node) if isinstance(part, ir.Choice))
    return any(isinstance(part, ir.Choice) for part in walk.parts(*conditions))


def _without(interval: Interval, point: Interval) -> Interval:
    """The interval less a single value, where that lies at one of its ends."""
    if point.low != point.high:
        return interval
    low, high = interval.low + (interval.low == point.low), interval.high
    return interval.within(low, high - (high == point.low))
