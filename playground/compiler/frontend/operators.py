"""Python's operators and comparisons: on numbers, arrays, tuples, and structs with methods."""

from __future__ import annotations

import ast
import operator as operators
from collections.abc import Sequence
from functools import partial, reduce
from itertools import compress
from typing import TypeGuard, cast

from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.frontend import complexes, conversions, lists, values
from playground.compiler.frontend.algebra import matmul
from playground.compiler.frontend.broadcasting import as_operand, item_by_item
from playground.compiler.frontend.calls import call
from playground.compiler.frontend.context import Context
from playground.compiler.frontend.conversions import Site
from playground.compiler.frontend.iterators import known_items
from playground.compiler.frontend.reductions import FUNCTIONS as REDUCTIONS, combine
from playground.compiler.frontend.structs import special_method
from playground.compiler.frontend.subscripts import element_of
from playground.compiler.frontend.syntax import BINARY, COMPARISONS, UNARY
from playground.compiler.frontend.values import Complex, Listed, Static, Struct, Value
from playground.compiler.ir import Type, build, nodes as ir
from playground.compiler.lowering.arithmetic import operate
from playground.compiler.lowering.limits import MAX_UNROLL
from playground.compiler.lowering.scalars import constant_of

_LONGEST_TEXT = 10_000

_LONGEST_ORDERED = 16


def limited(site: Site, items: tuple[Value, ...]) -> tuple[Value, ...]:
    if len(items) > MAX_UNROLL:
        raise site.error(f"a tuple can have up to {MAX_UNROLL:,} items", "Use an array.")
    return items


def unary(site: Site, operator: ast.unaryop, value: Value) -> Value:
    op, name = UNARY[type(operator)]
    if method := special_method(site, value, name):
        return call(site, method, [], {})
    apply_op = partial(complexes.operate, site, op) if op else partial(_number, site)
    return item_by_item(site, apply_op, [value])


def _number(site: Site, value: Value) -> Value:
    return value if isinstance(value, Complex) else conversions.as_scalar(value, site.span)


def _by_method(site: Site, names: tuple[str, str], left: Value, right: Value) -> Value | None:
    for name, owner, other in zip(names, (left, right), (right, left), strict=True):
        if method := special_method(site, owner, name):
            return call(site, method, [other], {})
    return None


def _as_lists(site: Site, left: Value, right: Value) -> tuple[Value, Value]:
    """A list that is in a local array acts as an array only beside a real one."""
    stored = [lists.is_stored(site, side) for side in (left, right)]
    if not any(stored) or any(map(values.rank_of, compress((right, left), stored))) > all(stored):
        return left, right
    first, second = (
        Listed(known_items(site, side)) if is_stored else side
        for side, is_stored in zip((left, right), stored, strict=True)
    )
    return first, second


def binary(site: Site, operator: ast.operator, left: Value, right: Value) -> Value:
    op, name = BINARY[type(operator)]
    if (result := _by_method(site, (name, f"r{name}"), left, right)) is not None:
        return result
    left, right = _as_lists(site, left, right)
    if op == "add" and _is_sequence(left) and _is_sequence(right):
        joined = limited(site, (*left, *right))  # type: ignore[misc]
        return Listed(joined) if isinstance(left, Listed) else joined
    for side, method in ((left, name), (right, f"r{name}")):
        if isinstance(side, Struct):
            raise site.error(
                f"this operator is not defined for {values.describe(side)}",
                f"Give the class a method __{method}__(self, other), or work on its fields.",
            )
    if not op:
        return matmul(site, left, right)
    if (text := _text(op, left, right)) is not None:
        return Static(text)
    for items, count in ((left, right), (right, left)) if op == "multiply" else ():
        if isinstance(items, Listed) and values.is_scalar(count):
            return lists.repeated(site, items, count)
    if op == "modulo" and isinstance(left, Static) and isinstance(left.thing, str):
        hint = 'Write an f-string: print(f"{x:.3f}").'
        raise site.error("a kernel cannot format with %", hint)
    node = site.node
    sides = (node.left, node.right) if isinstance(node, ast.BinOp) else (node, node)
    has_axes = values.rank_of(left) or values.rank_of(right)
    operands = [
        as_operand(Site(site.context, side), value)
        if has_axes and (values.rank_of(value) or values.is_tuple_or_list(value))
        else _number(Site(site.context, side), element_of(value, site.span))
        for value, side in zip((left, right), sides, strict=True)
    ]
    return item_by_item(site, partial(complexes.operate, site, op), operands)


def update(site: Site, operator: ast.operator, old: Value, change: Value) -> Value:
    conversions.refuse_methods(old, site.span, f"i{BINARY[type(operator)][1]}")
    return binary(site, operator, old, change)


def _text(op: str, left: Value, right: Value) -> str | None:
    """Strings can be joined and repeated at compile time."""
    a, b = (side.thing if isinstance(side, Static) else constant_of(side) for side in (left, right))
    if op == "add" and isinstance(a, str) and isinstance(b, str) and len(a + b) <= _LONGEST_TEXT:
        return a + b
    a, b = (b, a) if isinstance(b, str) else (a, b)
    if op == "multiply" and isinstance(a, str) and isinstance(b, int):
        return a * max(0, b) if max(1, len(a)) * b <= _LONGEST_TEXT else None
    return None


def _is_sequence(value: Value) -> bool:
    return values.is_tuple_or_list(value) or (
        isinstance(value, Struct) and issubclass(value.kind, tuple)
    )


def comparison(site: Site, operator: ast.cmpop, left: Value, right: Value) -> Value:
    if type(operator) in COMPARISONS:
        left, right = _as_lists(site, left, right)
        op, own, reflected = COMPARISONS[type(operator)]
        # Between tuples, the left one's inherited comparison answers before the right is asked.
        inherited = _is_sequence(left) and _is_sequence(right)
        result = _by_method(site, (own, "" if inherited else reflected), left, right)
        if result is not None:
            return result
        # A tuple has a != of its own, which an __eq__ does not change.
        is_not = isinstance(operator, ast.NotEq) and not _is_sequence(left)
        if is_not and (equal := _by_method(site, ("eq", "eq"), left, right)) is not None:
            return build.negate(conversions.truth(equal, site.span))
        is_numeric = any(values.rank_of(s) or isinstance(s, Complex) for s in (left, right))
        if is_numeric and values.NONE not in (left, right):
            return item_by_item(site, partial(complexes.operate, site, op), [left, right])
        if (result := complexes.compared_magnitude(site, op, left, right)) is not None:
            return result
    if isinstance(operator, ast.In | ast.NotIn) and values.is_array(right):
        equal = combine(site, "equal", conversions.as_scalar(left, site.span), right)
        found = conversions.truth(REDUCTIONS["numpy_any"](site, equal), site.span)
        return found if isinstance(operator, ast.In) else build.negate(found)
    return _compare(site.context, operator, left, right, site.span)


def apply(site: Site, callee: Value, args: list[Value], keywords: dict[str, Value]) -> Value:
    """A call. `max`, `sum` and `operator.add` take tuples and structs through their operators."""
    function = callee.thing if isinstance(callee, Static) else None
    items: Sequence[Value] = args
    if (
        any(function is fold for fold in (sum, min, max))
        and args
        and values.is_tuple_or_list(args[0])
    ):
        items = (*args[1:], *args[0]) if function is sum or len(args) == 1 else args
    if keywords or not any(type(item) in (tuple, Struct) for item in items):
        return call(site, callee, args, keywords)
    if function is sum and items is not args:
        return reduce(partial(binary, site, ast.Add()), items)
    if (function is min or function is max) and (items is not args or len(args) > 1):
        return reduce(partial(_better, site, ast.Lt() if function is min else ast.Gt()), items)
    for operator, (_, name) in BINARY.items():
        if len(args) == 2 and function is getattr(operators, f"__{name}__"):
            return binary(site, operator(), *args)
    return call(site, callee, args, keywords)


def _better(site: Site, beats: ast.cmpop, best: Value, other: Value) -> Value:
    context = site.context
    best, other = (values.map_leaves(value, context.hold) for value in (best, other))
    wins = conversions.truth(comparison(site, beats, other, best), site.span)
    return conversions.choose(context, wins, lambda: other, lambda: best, site.node)


def _compare(
    context: Context, op: ast.cmpop, left: Value, right: Value, span: Span
) -> ir.Expression:
    if isinstance(op, ast.In | ast.NotIn):
        if not values.has_items(right):
            raise CompileError(
                f"`in` needs a tuple or a row on its right, not {values.describe(right)}",
                span,
                "For a range, write low <= x < high.",
            )
        conversions.refuse_methods(conversions.items_in(right, span), span, "contains")
        left = values.map_leaves(left, context.reusable)
        result = build.combine("or", [_equal(context, left, item, span) for item in right], span)
    elif isinstance(op, ast.Is | ast.IsNot):
        left, right = (getattr(side, "host", None) or side for side in (left, right))
        if values.NONE not in (left, right) and not (_is_static(left) and _is_static(right)):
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
        operands = [conversions.as_scalar(left, span), conversions.as_scalar(right, span)]
        return conversions.truth(operate(context, op, operands, span), span)
    method = op[0] + ("e" if op.endswith("equal") else "t")
    ours, theirs = (conversions.compared_items(side, span, method) for side in (left, right))
    result = conversions.truth(operate(context, op, [len(ours), len(theirs)], span), span)
    if len(ours) > _LONGEST_ORDERED:
        raise CompileError(f"tuples of up to {_LONGEST_ORDERED} items can be ordered", span)
    for pair in reversed(list(zip(ours, theirs, strict=False))):
        a, b = (values.map_leaves(item, context.reusable) for item in pair)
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
    if type(left) is type(right) is Complex or (values.has_items(left) and values.has_items(right)):
        left, right = cast(tuple[Value], left), cast(tuple[Value], right)
        hosts = [getattr(side, "host", None) for side in (left, right)]
        if all(hosts) and conversions.dataclass_option(left, "eq") is False:
            return build.const(hosts[0] == hosts[1], Type.BOOL, span)
        unlike = _unlike(left, right)
        left, right = (conversions.compared_items(side, span, "eq") for side in (left, right))
        if unlike or len(left) != len(right):
            return build.const(False, Type.BOOL, span)
        pairs = zip(left, right, strict=True)
        return build.combine("and", [_equal(context, a, b, span) for a, b in pairs], span)
    if _is_static(left) and _is_static(right):
        return build.const(_python_object(left) == _python_object(right), Type.BOOL, span)
    if values.NONE in (left, right):
        return build.const(False, Type.BOOL, span)
    operands = [conversions.as_scalar(left, span), conversions.as_scalar(right, span)]
    return conversions.truth(operate(context, "equal", operands, span), span)


def _python_object(value: Value) -> object:
    return value.dtype if isinstance(value, Type) else getattr(value, "thing", None)
