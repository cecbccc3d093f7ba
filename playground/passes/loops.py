"""Makes every loop end: safe counting for odd ranges, and a budget where no bound is known."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from playground.ir import build, walk
from playground.ir import nodes as ir
from playground.ir.types import Type

Loop = ir.For | ir.While

# A trip that waits at a barrier takes about this much longer on a software adapter.
BARRIER_TRIP_COST = 100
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
    """Each unbounded loop counts its trips, with those of the loops inside it, against the budget.

    A loop with a barrier shares its count only with others that have one. A count that depended on
    the thread would make the barrier divergent.
    """
    counts: list[ir.Variable] = []

    def visit(block: ir.Block, outer: ir.Variable | None, outer_waits: bool) -> ir.Block:
        new: list[ir.Statement] = []
        for node in block:
            if not isinstance(node, Loop):
                new.append(walk.map_blocks(node, lambda inner: visit(inner, outer, outer_waits)))
                continue
            waits = walk.has_barrier(node)
            count = outer if waits == outer_waits else None
            starts_count = count is None and is_unbounded(node)
            if starts_count:
                count = ir.Variable("trips", Type.I32)
                counts.append(count)
            inner = visit(node.body, count, waits)
            if count and not is_short(node):
                inner = (*_spend(count, BARRIER_TRIP_COST if waits else 1, node), *inner)
            new.append(replace(node, body=inner))
            if count and starts_count:
                new.append(ir.If(_is_spent(count, node), (_overrun(node),), span=node.span))
        return tuple(new)

    body = visit(body, None, False)
    starts = (ir.Assign(c, build.const(0, c.type, body[0].span), span=body[0].span) for c in counts)
    return (*starts, *body)


def _is_spent(count: ir.Variable, loop: Loop) -> ir.Expression:
    budget = ir.Builtin(ir.Quantity.LOOP_BUDGET, 0, span=loop.span)
    return build.apply("greater", build.read(count, loop.span), budget, span=loop.span)


def _spend(count: ir.Variable, cost: int, loop: Loop) -> ir.Block:
    span = loop.span
    more = build.apply("add", build.read(count, span), build.const(cost, Type.I32, span), span=span)
    return (
        ir.If(_is_spent(count, loop), (ir.Break(span=span),), span=span),
        ir.Assign(count, more, span=span),
    )


def _overrun(loop: Loop) -> ir.Fault:
    return ir.Fault(
        "this loop did not end within its budget of {loop_budget:,} trips",
        "Check that its condition becomes false for every thread. No thread may wait for another "
        "in a loop.\nIf it really needs more trips, raise the budget with pg.set_loop_budget(n).",
        span=loop.span,
    )
