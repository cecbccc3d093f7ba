"""Conditional values and comparisons."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import TypeGuard

from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.frontend.classes import (
    compared_items,
    dataclass_option,
    items_in,
    refuse_methods,
)
from playground.compiler.frontend.context import Context
from playground.compiler.frontend.conversions import as_scalar, truth
from playground.compiler.frontend.syntax import COMPARISONS
from playground.compiler.frontend.values import (
    NONE,
    Static,
    Struct,
    Value,
    View,
    blend,
    describe,
    leaves,
    map_leaves,
    outline,
)
from playground.compiler.ir import build
from playground.compiler.ir import nodes as ir
from playground.compiler.ir.types import Type
from playground.compiler.lowering.arithmetic import operate
from playground.compiler.lowering.scalars import Scalar, Traits, Weak, convert

_LONGEST_ORDERED = 16


def choose(
    context: Context,
    condition: ir.Expression,
    then: Callable[[], Value],
    otherwise: Callable[[], Value],
    node: ast.expr | ast.stmt,
) -> Value:
    """Lowers each arm so that it runs only when it is taken."""
    if isinstance(condition, ir.Const):
        return then() if condition.value else otherwise()
    span = context.span(node)
    with context.nested(span), context.capture() as first_statements:
        first = _element_if_whole(then(), span)
    with context.nested(span), context.capture() as second_statements:
        second = _element_if_whole(otherwise(), span)
    first = context.webs.conformed(first, second, span)
    second = context.webs.conformed(second, first, span)
    if outline(first) != outline(second):
        raise CompileError(
            f"this chooses between {describe(first)} and {describe(second)}",
            span,
            "Only numbers, and like tuples or structs of them, can be chosen at run time.\n"
            "Index first: a[i] if c else b[i]. Or write an if, with the use in each arm.",
        )
    first = blend(first, second)
    pairs = list(zip(leaves(first), leaves(second), strict=True))
    kinds = [context.common_kind(pair, span) for pair in pairs]
    arms = []
    for side, statements in enumerate((first_statements, second_statements)):
        with context.capture() as checks:
            typed = zip(pairs, kinds, strict=True)
            arms.append([context.adopt(pair[side], kind.type, span) for pair, kind in typed])
        statements += checks
    if len(pairs) == 1 and not first_statements and not second_statements:
        chosen = build.choice(condition, arms[0][0], arms[1][0], span)
        result = (
            _weak_choice(condition, pairs[0], chosen, kinds[0].traits) if kinds[0].weak else chosen
        )
        return map_leaves(first, lambda _: result)
    variables = [ir.Variable("chosen", kind.type) for kind in kinds]
    for statements, arm in zip((first_statements, second_statements), arms, strict=True):
        statements += (ir.Assign(v, e, span=span) for v, e in zip(variables, arm, strict=True))
    context.emit(ir.If(condition, tuple(first_statements), tuple(second_statements), span=span))
    reads = (build.read(variable, span) for variable in variables)
    results = (Weak(r, k.traits) if k.weak else r for r, k in zip(reads, kinds, strict=True))
    return map_leaves(first, lambda _: next(results))


def _element_if_whole(value: Value, span: Span) -> Value:
    return as_scalar(value, span) if isinstance(value, View) and value.rank == 0 else value


def _weak_choice(
    condition: ir.Expression, arms: tuple[Scalar, Scalar], natural: ir.Expression, traits: Traits
) -> Weak:
    def recompute(type: Type) -> ir.Expression:
        span = natural.span
        then, otherwise = (convert(arm, type, span) for arm in arms)
        return build.choice(condition, then, otherwise, span)

    return Weak(natural, traits, recompute)


def compare(
    context: Context, op: ast.cmpop, left: Value, right: Value, span: Span
) -> ir.Expression:
    if isinstance(op, ast.In | ast.NotIn):
        if not isinstance(right, tuple):
            raise CompileError(
                f"`in` needs a tuple on its right, not {describe(right)}",
                span,
                "For a range, write low <= x < high.",
            )
        refuse_methods(items_in(right, span), span, "contains")
        left = map_leaves(left, context.reusable)
        result = combine("or", [_equal(context, left, item, span) for item in right], span)
    elif isinstance(op, ast.Is | ast.IsNot):
        left, right = (getattr(side, "host", None) or side for side in (left, right))
        if NONE not in (left, right) and not (_is_static(left) and _is_static(right)):
            raise CompileError("`is` cannot compare numbers or arrays", span, "Write ==.")
        result = build.const(left == right, Type.BOOL, span)
    elif isinstance(op, ast.Eq | ast.NotEq) and any(
        isinstance(side, tuple) or _is_static(side) for side in (left, right)
    ):
        result = _equal(context, left, right, span)
    else:
        return _ordered(context, COMPARISONS[type(op)][0], left, right, span)
    return build.negate(result) if isinstance(op, ast.NotIn | ast.IsNot | ast.NotEq) else result


def _ordered(context: Context, op: str, left: Value, right: Value, span: Span) -> ir.Expression:
    """Tuples are ordered by their first items that differ."""
    if not (_is_record(left) and _is_record(right)) or _unlike(left, right):
        operands = [as_scalar(left, span), as_scalar(right, span)]
        return truth(operate(context, op, operands, span), span)
    method = op[0] + ("e" if op.endswith("equal") else "t")
    ours, theirs = (compared_items(side, span, method) for side in (left, right))
    result = truth(operate(context, op, [len(ours), len(theirs)], span), span)
    if len(ours) > _LONGEST_ORDERED:
        raise CompileError(f"tuples of up to {_LONGEST_ORDERED} items can be ordered", span)
    for pair in reversed(list(zip(ours, theirs, strict=False))):
        a, b = (map_leaves(item, context.reusable) for item in pair)
        result = build.choice(
            _equal(context, a, b, span), result, _ordered(context, op, a, b, span), span
        )
    return result


def _is_record(value: Value) -> TypeGuard[tuple[Value, ...]]:
    return type(value) in (tuple, Struct)


def _unlike(left: Value, right: Value) -> bool:
    """Whether one is a dataclass, and the other not of its class."""
    kinds = {side.kind if isinstance(side, Struct) else tuple for side in (left, right)}
    return len(kinds) > 1 and not all(issubclass(kind, tuple) for kind in kinds)


def _is_static(value: Value) -> bool:
    if isinstance(value, Static):
        return not type(value.thing).__name__.endswith(("Coordinates", "Intrinsic"))
    return isinstance(value, Type)


def _equal(context: Context, left: Value, right: Value, span: Span) -> ir.Expression:
    if isinstance(left, tuple) and isinstance(right, tuple):
        hosts = [getattr(side, "host", None) for side in (left, right)]
        if all(hosts) and dataclass_option(left, "eq") is False:
            return build.const(hosts[0] == hosts[1], Type.BOOL, span)
        unlike = _unlike(left, right)
        left, right = (compared_items(side, span, "eq") for side in (left, right))
        if unlike or len(left) != len(right):
            return build.const(False, Type.BOOL, span)
        pairs = zip(left, right, strict=True)
        return combine("and", [_equal(context, a, b, span) for a, b in pairs], span)
    if _is_static(left) and _is_static(right):
        return build.const(_python_object(left) == _python_object(right), Type.BOOL, span)
    if NONE in (left, right):
        return build.const(False, Type.BOOL, span)
    operands = [as_scalar(left, span), as_scalar(right, span)]
    return truth(operate(context, "equal", operands, span), span)


def _python_object(value: Value) -> object:
    return value.dtype if isinstance(value, Type) else getattr(value, "thing", None)


def combine(op: str, tests: list[ir.Expression], span: Span) -> ir.Expression:
    """Joined as a balanced tree, which stays shallow however many there are."""
    if len(tests) <= 1:
        return tests[0] if tests else build.const(op == "and", Type.BOOL, span)
    half = len(tests) // 2
    join = build.both if op == "and" else build.either
    return join(combine(op, tests[:half], span), combine(op, tests[half:], span), span)
