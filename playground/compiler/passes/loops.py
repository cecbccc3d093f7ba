"""Makes every loop end: safe counting for odd ranges, and a budget where no bound is known."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from playground.compiler.ir import build, walk
from playground.compiler.ir import nodes as ir
from playground.compiler.ir.types import Type

Loop = ir.For | ir.While

# A trip that waits at a barrier takes about this much longer on a software adapter.
_BARRIER_TRIP_COST = 100
_LEAST_TRIPS = 100
_SHORT_TRIPS = 64


def is_short(loop: Loop) -> bool:
    """Whether the loop has a few trips, fixed in the text, and no loop inside it."""
    match loop:
        case ir.For(_, ir.Const(start), ir.Const(stop), ir.Const(step), body) if step:
            nested = any(isinstance(node, Loop) for node in walk.statements(body))
            return (stop - start) / step <= _SHORT_TRIPS and not nested
    return False


def range_to_while(loop: ir.For) -> tuple[ir.Assign, ir.While]:
    """The same loop for a step of either sign, with a counter that stops rather than wraps."""
    span, type = loop.span, loop.counter.type
    cursor = ir.Variable(f"next_{loop.counter.name}", type)
    upcoming, current = build.read(cursor, span), build.read(loop.counter, span)
    zero = build.const(0, type, span)

    def test(op: str, left: ir.Expression, right: ir.Expression) -> ir.Expression:
        return build.apply(op, left, right, span=span)

    def precedes(left: ir.Expression, right: ir.Expression) -> ir.Expression:
        downwards = build.both(test("less", loop.step, zero), test("greater", left, right), span)
        upwards = test("less", left, right)
        return build.choice(test("greater", loop.step, zero), upwards, downwards, span)

    stepped = build.apply("add", current, loop.step, span=span)
    following = build.choice(precedes(current, stepped), stepped, loop.stop, span)
    body = (
        ir.Assign(loop.counter, upcoming, span=span),
        ir.Assign(cursor, following, span=span),
        *loop.body,
    )
    first = ir.Assign(cursor, loop.start, span=span)
    return first, ir.While(precedes(upcoming, loop.stop), body, span=span)


def add_budgets(body: ir.Block, is_unbounded: Callable[[Loop], bool]) -> ir.Block:
    """Each unbounded loop counts its trips against the budget, afresh each time it is entered.

    A trip costs more for the trips of the loops inside it, so that an endless loop with a long body
    ends as soon. That surcharge is capped, so that any loop gets about `_LEAST_TRIPS`.
    """
    starts: list[ir.Statement] = []

    def visit(block: ir.Block, tallies: tuple[ir.Variable, ...]) -> ir.Block:
        new: list[ir.Statement] = []
        for node in block:
            if not isinstance(node, Loop):
                new.append(walk.map_blocks(node, lambda inner: visit(inner, tallies)))
                continue
            counted = () if is_short(node) else tallies
            steps = tuple(
                _increase(tally, build.const(1, tally.type, node.span)) for tally in counted
            )
            if not is_unbounded(node):
                new.append(replace(node, body=steps + visit(node.body, tallies)))
                continue
            budget = _Budget(node, is_nested=id(node) not in outermost)
            starts.extend(budget.variables)
            inner = visit(node.body, (*tallies, *budget.tallies))
            new += budget.around(replace(node, body=(*budget.spend(), *steps, *inner)))
        return tuple(new)

    loops = [node for node in walk.statements(body) if isinstance(node, Loop)]
    outermost = set(map(id, loops)) - {id(n) for loop in loops for n in walk.statements(loop.body)}
    body = visit(body, ())
    return (*starts, *body)


class _Budget:
    def __init__(self, loop: Loop, is_nested: bool) -> None:
        self.span, self.is_nested = loop.span, is_nested
        self.waits = walk.threads_meet(loop)
        self.trips = ir.Variable("loop_trips", Type.I32)
        # Around a barrier, a count that depended on the thread would make the loop divergent.
        long = any(isinstance(n, Loop) and not is_short(n) for n in walk.statements(loop.body))
        self.tallies = [ir.Variable("inner_trips", Type.U32)] if long and not self.waits else []
        self.variables = [self.reset(variable) for variable in (self.trips, *self.tallies)]
        self.limit = ir.Builtin(ir.Quantity.LOOP_BUDGET, 0, span=self.span)
        self.spent = self.apply("greater", build.read(self.trips, self.span), self.limit)

    def apply(self, op: str, *operands: ir.Expression) -> ir.Expression:
        return build.apply(op, *operands, span=self.span)

    def reset(self, variable: ir.Variable) -> ir.Assign:
        return ir.Assign(variable, build.const(0, variable.type, self.span), span=self.span)

    def spend(self) -> list[ir.Statement]:
        span = self.span
        steps: list[ir.Statement] = [ir.If(self.spent, (ir.Break(span=span),), span=span)]
        cost: ir.Expression = build.const(_BARRIER_TRIP_COST if self.waits else 1, Type.I32, span)
        for tally in self.tallies:
            cap = self.apply("quotient", self.limit, build.const(_LEAST_TRIPS, Type.I32, span))
            extra = self.apply("minimum", build.read(tally, span), build.cast(cap, tally.type))
            cost = self.apply("add", cost, build.cast(extra, Type.I32))
        return [*steps, _increase(self.trips, cost), *map(self.reset, self.tallies)]

    def around(self, loop: Loop) -> list[ir.Statement]:
        hint = (
            "Check that its condition becomes false for every thread, without waiting for another."
        )
        if self.waits:
            hint += (
                f"\nA trip with a barrier or a subgroup function counts as {_BARRIER_TRIP_COST}."
            )
        if self.tallies:
            hint += "\nThe trips of the loops inside it count too."
        hint += "\nIf it really needs more, raise the budget with pg.set_loop_budget(n)."
        message = "this loop did not end within its budget of {loop_budget:,} trips"
        report = ir.If(self.spent, (ir.Fault(message, hint, span=self.span),), span=self.span)
        # A spent budget stays spent, or every trip of an outer loop would spend it again.
        renew = ir.If(build.negate(self.spent), (self.reset(self.trips),), span=self.span)
        return [renew, loop, report] if self.is_nested else [loop, report]


def _increase(variable: ir.Variable, amount: ir.Expression) -> ir.Assign:
    span = amount.span
    return ir.Assign(
        variable, build.apply("add", build.read(variable, span), amount, span=span), span=span
    )
