"""Lowers expressions, in Python's order of evaluation."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from playground.frontend import bindings, outside
from playground.frontend.arithmetic import operate
from playground.frontend.calls import call
from playground.frontend.context import Context
from playground.frontend.conversions import as_scalar, compile_time_integer, truth
from playground.frontend.limits import MAX_UNROLL
from playground.frontend.selection import choose, compare
from playground.frontend.subscripts import Subscript, attribute, subscript
from playground.frontend.values import NONE, AxesError, Value, describe, is_scalar, map_leaves
from playground.ir import build, walk
from playground.ir import nodes as ir
from playground.ir.types import Type

_T = TypeVar("_T")

_OPERATORS = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "modulo",
    ast.Pow: "pow",
    ast.LShift: "shift_left",
    ast.RShift: "shift_right",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
}


def evaluate(context: Context, node: ast.expr, *, called_or_dotted: bool = False) -> Value:
    span = context.span(node)
    match node:
        case ast.Constant(value):
            return outside.from_python(context, value, span.text, lambda: value, span)
        case ast.Name(name):
            return _name(context, name, node, called_or_dotted)
        case ast.Tuple(items) | ast.List(items):
            return tuple(evaluate_all(context, items))
        case ast.BinOp():
            return _binary_chain(context, node)
        case ast.UnaryOp(ast.Not(), operand):
            return build.negate(condition(context, operand))
        case ast.UnaryOp(op, operand):
            scalar = as_scalar(evaluate(context, operand), span)
            if isinstance(op, ast.UAdd):
                return scalar
            return operate(
                context, "negative" if isinstance(op, ast.USub) else "invert", [scalar], span
            )
        case ast.BoolOp():
            return _logic(context, node, node.values, partial(evaluate, context))
        case ast.Compare():
            return _comparisons(context, node, evaluate(context, node.left), 0)
        case ast.IfExp(test, then, otherwise):
            arms = partial(evaluate, context, then), partial(evaluate, context, otherwise)
            return choose(context, condition(context, test), *arms, node)
        case ast.Attribute(base, name):
            return attribute(context, evaluate(context, base, called_or_dotted=True), name, span)
        case ast.Subscript(base, ast.Slice() as cut):
            return _slice(context, evaluate(context, base), cut)
        case ast.Subscript(base, inside):
            owner, entries = after(
                context, evaluate(context, base), partial(subscripts, context, inside)
            )
            return subscript(context, owner, entries, span)
        case ast.Call():
            return _call(context, node)
        case ast.Slice():
            raise _no_slices(context, node)
    raise context.error(node, "a kernel cannot use this kind of expression here")


def condition(context: Context, node: ast.expr) -> ir.Expression:
    if isinstance(node, ast.BoolOp):
        value = _logic(context, node, node.values, partial(condition, context))
    else:
        value = evaluate(context, node)
    return truth(value, context.span(node))


def after(context: Context, earlier: Value, later: Callable[[], _T]) -> tuple[Value, _T]:
    """Runs `later`. If that writes memory, the loads in `earlier` are done first."""
    with context.capture() as statements:
        result = later()
    if any(isinstance(node, ir.Store | ir.Barrier) for node in walk.statements(statements)):
        earlier = context.hold_loads(earlier)
    context.emit(*statements)
    return earlier, result


def evaluate_all(context: Context, nodes: Sequence[ast.expr]) -> list[Value]:
    values: list[Value] = []
    for node in nodes:
        inner = node.value if isinstance(node, ast.Starred) else node
        earlier = tuple(values)
        held, value = after(context, earlier, partial(evaluate, context, inner))
        if held is not earlier and isinstance(held, tuple):
            values = list(held)
        if not isinstance(node, ast.Starred):
            values.append(value)
        elif isinstance(value, tuple):
            values += value
        else:
            raise AxesError(f"* unpacks a tuple, not {describe(value)}", context.span(node))
        _limited(context, tuple(values), node)
    return values


def _limited(context: Context, items: tuple[Value, ...], node: ast.expr | ast.stmt) -> Value:
    if len(items) > MAX_UNROLL:
        raise context.error(node, f"a tuple can have up to {MAX_UNROLL:,} items", "Use an array.")
    return items


def subscripts(context: Context, inside: ast.expr) -> list[Subscript]:
    """The entries between brackets. A tuple among them, such as `index()`, gives several."""
    nodes = inside.elts if isinstance(inside, ast.Tuple) else [inside]
    nodes = [node.value if isinstance(node, ast.Starred) else node for node in nodes]
    if len(nodes) == 1 and isinstance(nodes[0], ast.Constant) and nodes[0].value is ...:
        return []
    entries: list[Subscript] = []
    for node, value in zip(nodes, evaluate_all(context, nodes), strict=True):
        literal = isinstance(node, ast.UnaryOp) and isinstance(node.operand, ast.Constant)
        negative = literal and isinstance(value, int) and value < 0
        items = value if isinstance(value, tuple) else (value,)
        entries += [Subscript(item, context.span(node), negative) for item in items]
    return entries


def binary(
    context: Context, op: ast.operator, left: Value, right: Value, node: ast.expr | ast.stmt
) -> Value:
    span = context.span(node)
    if isinstance(op, ast.MatMult):
        raise context.error(
            node, "a kernel cannot use @", "A thread computes one element: sum a[i, k] * b[k, j]."
        )
    if isinstance(op, ast.Add) and isinstance(left, tuple) and isinstance(right, tuple):
        return _limited(context, left + right, node)
    if isinstance(op, ast.Mult) and isinstance(getattr(node, "left", None), ast.List):
        raise context.error(node, "a kernel cannot build a list", "Use local(shape, dtype).")
    sides = (node.left, node.right) if isinstance(node, ast.BinOp) else (node, node)
    operands = [as_scalar(v, context.span(n)) for v, n in zip((left, right), sides, strict=True)]
    return operate(context, _OPERATORS[type(op)], operands, span)


def _binary_chain(context: Context, node: ast.BinOp) -> Value:
    chain = [node]
    while isinstance(chain[-1].left, ast.BinOp):
        chain.append(chain[-1].left)
    value = evaluate(context, chain[-1].left)
    for link in reversed(chain):
        value, right = after(context, value, partial(evaluate, context, link.right))
        value = binary(context, link.op, value, right, link)
    return value


def _name(context: Context, name: str, node: ast.expr, called_or_dotted: bool) -> Value:
    span = context.span(node)
    if name in context.frame.definition.locals:
        value = bindings.read(context, name, span)
        # A number cannot be called, so `max = max(a, b)` can only mean the function.
        hidden = called_or_dotted and outside.is_language_name(name)
        if value is not None and not (hidden and is_scalar(value)):
            return value
        if not hidden:
            raise context.error(
                node,
                f"{name} is read before anything is assigned to it",
                f"Give it a first value above, such as {name} = 0. A name that the function "
                "assigns anywhere is its own, never a global.",
            )
    return outside.lookup(context, name, span, called_or_dotted=called_or_dotted)


def _logic(
    context: Context, node: ast.BoolOp, operands: list[ast.expr], lower: Callable[[ast.expr], Value]
) -> Value:
    if len(operands) == 1:
        return lower(operands[0])
    # Both operators are associative, and halves keep a long chain shallow.
    half = (len(operands) + 1) // 2 if len(operands) > 8 else len(operands) - 1
    left = _logic(context, node, operands[:half], lower)
    right = partial(_logic, context, node, operands[half:], lower)
    is_and, span = isinstance(node.op, ast.And), context.span(node)
    if isinstance(left, ir.Node) and left.type is Type.BOOL:
        decided: Value = build.const(not is_and, Type.BOOL, span)
    else:
        left = decided = map_leaves(left, context.reusable)
    if is_and:
        return choose(context, truth(left, span), right, lambda: decided, node)
    return choose(context, truth(left, span), lambda: decided, right, node)


def _comparisons(context: Context, node: ast.Compare, left: Value, position: int) -> ir.Expression:
    span = context.span(node)
    left, right = after(context, left, partial(evaluate, context, node.comparators[position]))
    if position == len(node.ops) - 1:
        return compare(context, node.ops[position], left, right, span)
    right = map_leaves(right, context.reusable)
    holds = compare(context, node.ops[position], left, right, span)
    rest = partial(_comparisons, context, node, right, position + 1)
    return truth(choose(context, holds, rest, lambda: truth(0, span), node), span)


def _slice(context: Context, base: Value, cut: ast.Slice) -> Value:
    if not isinstance(base, tuple):
        raise _no_slices(context, cut)
    bounds = (evaluate(context, n) if n else NONE for n in (cut.lower, cut.upper, cut.step))
    start, stop, step = (
        None if bound == NONE else compile_time_integer(bound, "a slice", context.span(cut))
        for bound in bounds
    )
    if step == 0:
        raise context.error(cut, "the step of this slice is 0")
    return base[start:stop:step]


def _no_slices(context: Context, node: ast.expr) -> Exception:
    return context.error(
        node,
        "a kernel cannot slice an array",
        "Loop over the elements, or slice the argument before the launch. a[i] gives a row.",
    )


def _call(context: Context, node: ast.Call) -> Value:
    callee = evaluate(context, node.func, called_or_dotted=True)
    names = [keyword.arg for keyword in node.keywords if keyword.arg]
    if len(names) < len(node.keywords):
        raise context.error(node, "a kernel cannot use **", "Name each argument.")
    values = evaluate_all(context, [*node.args, *(keyword.value for keyword in node.keywords)])
    count = len(values) - len(names)
    return call(
        context, callee, values[:count], dict(zip(names, values[count:], strict=True)), node
    )
