"""Rewrites jumps and loops.

Jumps become branches and flags, for targets that cannot jump that way. Every loop is made to end:
a range that could wrap is counted safely, and a loop with no known bound gets a budget.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from playground.compiler.analysis.uniformity import exit_test
from playground.compiler.diagnostics import Span
from playground.compiler.ir import Type, build, nodes as ir, walk
from playground.compiler.ir.nodes import Block, Statement

# Past this depth, code after a jump is guarded piece by piece, so that nesting stays bounded.
_MAX_NESTING = 4

Loop = ir.For | ir.While
# A trip that waits at a barrier takes about this much longer on a software adapter.
_BARRIER_TRIP_COST = 100
_LEAST_TRIPS = 100
_SHORT_TRIPS = 64
_HINT = "Check that its condition becomes false for every thread, without waiting for another."
_BARRIER_HINT = f"\nA trip with a barrier or a subgroup function counts as {_BARRIER_TRIP_COST}."


def flatten_scopes(kernel: ir.Kernel) -> ir.Kernel:
    """Leaves no `Scope`, `Exit` or `Declare`."""

    def flatten(_: Statement, node: Statement) -> Iterable[Statement]:
        match node:
            case ir.Declare(variable):
                return [build.assign(variable, 0, node.span)]
            case ir.Scope(label, body):
                remover = _Remover(lambda s: isinstance(s, ir.Exit) and s.label is label, node.span)
                flat = remover.remove(body)
                comment = [ir.Comment(label.title, span=node.span)] if flat and label.title else []
                return *comment, *flat
        return [node]

    return replace(kernel, body=walk.rewrite(kernel.body, statement=flatten))


def structure_jumps(kernel: ir.Kernel) -> ir.Kernel:
    """Leaves one kind of jump: `if condition: break`, directly in the body of its loop."""

    def structure(_: Statement, node: Statement) -> Iterable[Statement]:
        if isinstance(node, ir.For | ir.While):
            return [replace(node, body=_structure_loop(node.body, node.span))]
        return [node]

    body = _Remover(lambda s: isinstance(s, ir.Return), kernel.span).remove(kernel.body)
    return replace(kernel, body=walk.rewrite(body, statement=structure))


def _structure_loop(body: Block, span: Span) -> Block:
    kept = 0
    while kept < len(body) and (exit_test(body[kept]) or not _leaves_trip(body[kept])):
        kept += 1
    looping = ir.Variable("looping", Type.BOOL)

    def breaks_to_continues(block: Block) -> Block:
        new: list[Statement] = []
        for node in block:
            if isinstance(node, ir.Break):
                new += [build.assign(looping, False, node.span), ir.Continue(span=node.span)]
            else:
                nested = isinstance(node, ir.If)
                new.append(walk.map_blocks(node, breaks_to_continues) if nested else node)
        return tuple(new)

    # Inner loops are already structured, so every `continue` left belongs to this one.
    remover = _Remover(lambda s: isinstance(s, ir.Continue), span)
    rest = remover.remove(breaks_to_continues(body[kept:]))
    if looping in walk.variables_assigned(rest):
        rest = (build.assign(looping, True, span), *rest, break_unless(build.read(looping, span)))
    return body[:kept] + rest


def _leaves_trip(node: Statement) -> bool:
    if isinstance(node, ir.If):
        return any(map(_leaves_trip, node.then + node.otherwise))
    return isinstance(node, ir.Break | ir.Continue)


def break_unless(condition: ir.Expression) -> ir.If:
    span = condition.span
    return ir.If(build.negate(condition), (ir.Break(span=span),), span=span)


class _Remover:
    """Removes the jumps that go to the end of one block."""

    def __init__(self, is_jump: Callable[[Statement], bool], span: Span) -> None:
        self.is_jump = is_jump
        self.span = span
        self.flag = ir.Variable("running", Type.BOOL)
        self.running = build.read(self.flag, span)

    def remove(self, block: Block) -> Block:
        block = self.at_tail(block, 0)
        if self.flag in walk.variables_assigned(block):
            return (build.assign(self.flag, True, self.span), *block)
        return block

    def may_jump(self, node: Statement) -> bool:
        return any(map(self.is_jump, walk.statements([node])))

    def always_jumps(self, block: Block) -> bool:
        last = block[-1] if block else None
        if isinstance(last, ir.If):
            return self.always_jumps(last.then) and self.always_jumps(last.otherwise)
        return last is not None and self.is_jump(last)

    def at_tail(self, block: Block, depth: int) -> Block:
        """Removes the jumps of a block that nothing follows, whose end is thus their target."""
        position = next((n for n, node in enumerate(block) if self.may_jump(node)), None)
        if position is None:
            return block
        before, node, rest = block[:position], block[position], block[position + 1 :]
        if self.is_jump(node):
            return before
        if rest and depth >= _MAX_NESTING:
            return before + self.flagged(block[position:], in_loop=False)
        if isinstance(node, ir.If):
            then, otherwise = node.then, node.otherwise
            if self.always_jumps(then):
                otherwise, rest = otherwise + rest, ()
            elif self.always_jumps(otherwise):
                then, rest = then + rest, ()
            if not rest:
                then, otherwise = self.at_tail(then, depth + 1), self.at_tail(otherwise, depth + 1)
                if otherwise and not then:
                    return (*before, ir.If(build.negate(node.condition), otherwise, span=node.span))
                return (*before, ir.If(node.condition, then, otherwise, span=node.span))
        return before + self.flagged((node,), False) + self.guard(self.at_tail(rest, depth + 1))

    def guard(self, block: Block) -> Block:
        return (ir.If(self.running, block, span=self.span),) if block else ()

    def flagged(self, block: Block, in_loop: bool) -> Block:
        """A jump clears the flag, and breaks out of each loop around it in turn."""
        pieces: list[list[Statement]] = [[]]
        for node in block:
            if self.is_jump(node):
                pieces[-1].append(build.assign(self.flag, False, node.span))
                pieces[-1] += [ir.Break(span=node.span)] if in_loop else []
                break
            if not self.may_jump(node):
                pieces[-1].append(node)
                continue
            pieces[-1].append(self.flagged_within(node, in_loop))
            if not in_loop:
                pieces.append([])
            elif isinstance(node, ir.For | ir.While):
                pieces[-1].append(break_unless(self.running))
        guarded = (node for piece in pieces[1:] for node in self.guard(tuple(piece)))
        return (*pieces[0], *guarded)

    def flagged_within(self, node: Statement, in_loop: bool) -> Statement:
        in_loop = in_loop or isinstance(node, ir.For | ir.While)
        return walk.map_blocks(node, lambda inner: self.flagged(inner, in_loop))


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
    test = partial(build.apply, span=span)

    def precedes(left: ir.Expression, right: ir.Expression) -> ir.Expression:
        downwards = build.both(test("less", loop.step, 0), test("greater", left, right), span)
        upwards = test("less", left, right)
        return build.choice(test("greater", loop.step, 0), upwards, downwards, span)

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
            steps = tuple(_increase(tally, 1, node.span) for tally in counted)
            if not is_unbounded(node):
                new.append(replace(node, body=steps + visit(node.body, tallies)))
                continue
            budget = _Budget(node, is_nested=id(node) not in outermost)
            starts.extend(budget.resets)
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
        self.waits = walk.has_sync(loop)
        self.trips = ir.Variable("loop_trips", Type.I32)
        # Around a barrier, a count that depended on the thread would make the loop divergent.
        long = any(isinstance(n, Loop) and not is_short(n) for n in walk.statements(loop.body))
        self.tallies = [ir.Variable("inner_trips", Type.U32)] if long and not self.waits else []
        self.resets = [build.assign(v, 0, self.span) for v in (self.trips, *self.tallies)]
        self.limit = ir.Builtin(ir.Quantity.LOOP_BUDGET, 0, span=self.span)
        self.spent = build.apply("greater", build.read(self.trips, self.span), self.limit)

    def spend(self) -> list[ir.Statement]:
        span = self.span
        steps: list[ir.Statement] = [ir.If(self.spent, (ir.Break(span=span),), span=span)]
        cost: ir.Expression = build.const(_BARRIER_TRIP_COST if self.waits else 1, Type.I32, span)
        for tally in self.tallies:
            cap = build.apply("quotient", self.limit, _LEAST_TRIPS)
            extra = build.apply("minimum", build.read(tally, span), build.cast(cap, tally.type))
            cost = build.apply("add", cost, build.cast(extra, Type.I32))
        return [*steps, _increase(self.trips, cost, span), *self.resets[1:]]

    def around(self, loop: Loop) -> list[ir.Statement]:
        hint = _HINT
        if self.waits:
            hint += _BARRIER_HINT
        if self.tallies:
            hint += "\nThe trips of the loops inside it count too."
        hint += "\nIf it really needs more, raise the budget with pg.set_loop_budget(n)."
        message = "this loop did not end within its budget of {loop_budget:,} trips"
        report = ir.If(self.spent, (ir.Fault(message, hint, span=self.span),), span=self.span)
        # A spent budget stays spent, or every trip of an outer loop would spend it again.
        renew = ir.If(build.negate(self.spent), (self.resets[0],), span=self.span)
        return [renew, loop, report] if self.is_nested else [loop, report]


def _increase(variable: ir.Variable, amount: ir.Expression | int, span: Span) -> ir.Assign:
    return ir.Assign(variable, build.apply("add", build.read(variable, span), amount), span=span)
