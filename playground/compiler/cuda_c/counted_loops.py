"""Recognises the `for` loops that count, since the IR's `For` needs no budget and proves bounds."""

from __future__ import annotations

from collections.abc import Sequence, Set

from playground.compiler.diagnostics import Span
from playground.compiler.ir import Type, build, nodes as ir, walk

_MIRRORED = {
    **{"less": "greater", "less_equal": "greater_equal"},
    **{"greater": "less", "greater_equal": "less_equal"},
}


def as_range(
    own: Set[ir.Variable],
    start: Sequence[ir.Statement],
    condition: ir.Expression,
    step: Sequence[ir.Statement],
    body: Sequence[ir.Statement],
    span: Span,
) -> list[ir.Statement] | None:
    """The loop as a `For` and what comes before that, if the two mean the same.

    `own` are the variables that `start` declares, which nothing reads afterwards.
    """
    match step:
        case [ir.Assign(variable, following)] if variable in own:
            test, stride = _test(condition, variable), _stride(following, variable)
        case _:
            return None
    if test is None or stride is None or not variable.type.is_integer or variable.type.bits < 32:
        return None
    (op, bound), (direction, amount) = test, stride
    changing = walk.variables_assigned(body)
    if variable in changing or walk.variables_read(bound, amount) & {variable, *changing}:
        return None
    if walk.loads_memory(bound, amount) or op.startswith("less") != (direction == "add"):
        return None
    stops_at_zero = op == "greater" and build.is_constant(amount, 1)
    may_wrap = variable.type.is_unsigned or bound.type.is_unsigned
    if direction == "subtract" and may_wrap and not stops_at_zero:
        return None
    match start[-1:]:
        case [ir.Assign(same, first)] if same is variable:
            before = [*start[:-1]]
        case _:  # the counter takes the variable's place, so its start needs a new one
            before = [*start]
            first, variable, body = build.read(variable, span), *_renamed(variable, body)
    is_plain = variable.type is bound.type is Type.I32 and op in ("less", "greater")
    if variable.type is bound.type is Type.I32 and isinstance(bound, ir.Const):
        is_plain = abs(bound.value) < Type.I32.highest
    counter = variable if is_plain else ir.Variable(f"{variable.name}_count", Type.I64)
    first, stop = (_counted(build.cast(n, bound.type), counter.type) for n in (first, bound))
    if op.endswith("equal"):
        stop = build.apply(direction, stop, 1)
    amount = _counted(amount, counter.type)
    if not isinstance(amount, ir.Const):
        jumps = ir.Break | ir.Exit | ir.Return
        if any(isinstance(each, jumps) for each in walk.statements(body)):
            return None
        before += [held := ir.Assign(ir.Variable("start", first.type), first, span=span)]
        first = build.read(held.variable, span)
        enters = build.apply(op.removesuffix("_equal"), first, stop, span=span)
        endless = build.both(build.apply("less", amount, 1), enters, span)
        words = (
            "this loop never ends, since its step is zero or goes the wrong way",
            "Check the step.",
        )
        before += [ir.If(endless, (ir.Fault(*words, span=span),), span=span)]
        amount = build.apply("maximum", amount, 1)  # a loop that is not entered makes no trip
    if not is_plain:
        body = [
            ir.Assign(variable, build.cast(build.read(counter, span), variable.type), span=span),
            *body,
        ]
    amount = amount if direction == "add" else build.apply("negative", amount)
    return [*before, ir.For(counter, first, stop, amount, tuple(body), span=span)]


def _renamed(old: ir.Variable, body: Sequence[ir.Statement]) -> tuple[ir.Variable, ir.Block]:
    new = ir.Variable(old.name, old.type)

    def visit(_: ir.Expression, node: ir.Expression) -> ir.Expression:
        is_old = isinstance(node, ir.Read) and node.variable is old
        return build.read(new, node.span) if is_old else node

    return new, walk.rewrite(tuple(body), visit)


def _is(value: ir.Expression, variable: ir.Variable) -> bool:
    inner = value.value if isinstance(value, ir.Cast) and value.type.is_integer else value
    is_whole = value.type.bits >= variable.type.bits
    return isinstance(inner, ir.Read) and inner.variable is variable and is_whole


def _test(condition: ir.Expression, variable: ir.Variable) -> tuple[str, ir.Expression] | None:
    """The comparison and the bound, with the variable on the left."""
    match condition:
        case ir.Apply(op, (left, right)) if op in _MIRRORED and _is(left, variable):
            return op, right
        case ir.Apply(op, (left, right)) if op in _MIRRORED and _is(right, variable):
            return _MIRRORED[op], left
    return None


def _stride(following: ir.Expression, variable: ir.Variable) -> tuple[str, ir.Expression] | None:
    """Whether the step adds or subtracts, and how much."""
    match following.value if isinstance(following, ir.Cast) else following:
        case ir.Apply("add" | "subtract" as op, (left, amount)) if _is(left, variable):
            # A huge unsigned step is one backwards.
            amount = build.cast(amount, Type.I64 if variable.type.bits == 64 else Type.I32)
            return None if isinstance(amount, ir.Const) and amount.value <= 0 else (op, amount)
    return None


def _counted(value: ir.Expression, type: Type) -> ir.Expression:
    """No loop gets to 2**62, so a larger number may as well be that."""
    if value.type is Type.U64:
        value = build.apply("minimum", value, 2**62)
    return build.cast(value, type)
