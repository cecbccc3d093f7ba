"""Python's operators on whatever they meet: numbers, vectors, tuples, and structs' own methods."""

from __future__ import annotations

import ast
from functools import partial

from playground.diagnostics import CompileError
from playground.frontend.call_site import Call
from playground.frontend.calls import call
from playground.frontend.conversions import as_scalar, truth
from playground.frontend.limits import MAX_UNROLL
from playground.frontend.selection import COMPARISONS, compare
from playground.frontend.structs import special_method
from playground.frontend.values import NONE, Static, Struct, Value, Vector, describe
from playground.frontend.vectors import dot, item_by_item
from playground.ir import build

# Each operator's op, and the name of the method that a struct defines it with.
_BINARY = {
    ast.Add: ("add", "add"),
    ast.Sub: ("subtract", "sub"),
    ast.Mult: ("multiply", "mul"),
    ast.Div: ("divide", "truediv"),
    ast.FloorDiv: ("floor_divide", "floordiv"),
    ast.Mod: ("modulo", "mod"),
    ast.Pow: ("pow", "pow"),
    ast.LShift: ("shift_left", "lshift"),
    ast.RShift: ("shift_right", "rshift"),
    ast.BitAnd: ("and", "and"),
    ast.BitOr: ("or", "or"),
    ast.BitXor: ("xor", "xor"),
    ast.MatMult: ("", "matmul"),
}
_UNARY = {ast.USub: ("negative", "neg"), ast.Invert: ("invert", "invert"), ast.UAdd: ("", "pos")}
# A comparison's method on its left side, and on its right.
_COMPARISON_METHODS = {
    ast.Eq: ("eq", "eq"),
    ast.NotEq: ("ne", "ne"),
    ast.Lt: ("lt", "gt"),
    ast.LtE: ("le", "ge"),
    ast.Gt: ("gt", "lt"),
    ast.GtE: ("ge", "le"),
}


def limited(site: Call, items: tuple[Value, ...]) -> Value:
    if len(items) > MAX_UNROLL:
        raise CompileError(
            f"a tuple can have up to {MAX_UNROLL:,} items", site.span, "Use an array."
        )
    return items


def unary(site: Call, operator: ast.unaryop, value: Value) -> Value:
    op, name = _UNARY[type(operator)]
    if method := special_method(site, value, name):
        return call(site, method, [], {})
    return item_by_item(
        site, partial(site.operate, op) if op else lambda v: site.scalars([v])[0], [value]
    )


def _by_method(site: Call, names: tuple[str, str], left: Value, right: Value) -> Value | None:
    for name, owner, other in zip(names, (left, right), (right, left), strict=True):
        if method := special_method(site, owner, name):
            return call(site, method, [other], {})
    return None


def binary(site: Call, operator: ast.operator, left: Value, right: Value) -> Value:
    op, name = _BINARY[type(operator)]
    if (result := _by_method(site, (name, f"r{name}"), left, right)) is not None:
        return result
    if op == "add" and _is_sequence(left) and _is_sequence(right):
        return limited(site, (*left, *right))  # type: ignore[misc]
    for side, method in ((left, name), (right, f"r{name}")):
        if isinstance(side, Struct):
            raise CompileError(
                f"this operator is not defined for {describe(side)}",
                site.span,
                f"Give the class a method __{method}__(self, other), or work on its fields.",
            )
    if not op:
        if isinstance(left, Vector) or isinstance(right, Vector):
            return dot(site, left, right)
        hint = "A thread computes one element: sum a[i, k] * b[k, j]."
        raise CompileError("a kernel cannot use @, except on two vectors", site.span, hint)
    if op == "multiply" and isinstance(getattr(site.node, "left", None), ast.List):
        raise CompileError("a kernel cannot build a list", site.span, "Use local(shape, dtype).")
    if op == "modulo" and isinstance(left, Static) and isinstance(left.thing, str):
        hint = 'Write an f-string: print(f"{x:.3f}").'
        raise CompileError("a kernel cannot format with %", site.span, hint)
    node = site.node
    sides = (node.left, node.right) if isinstance(node, ast.BinOp) else (node, node)
    operands = [
        value if isinstance(value, Vector) else as_scalar(value, site.context.span(side))
        for value, side in zip((left, right), sides, strict=True)
    ]
    return item_by_item(site, partial(site.operate, op), operands)


def _is_sequence(value: Value) -> bool:
    return type(value) is tuple or (isinstance(value, Struct) and issubclass(value.kind, tuple))


def comparison(site: Call, operator: ast.cmpop, left: Value, right: Value) -> Value:
    if type(operator) in COMPARISONS:
        result = _by_method(site, _COMPARISON_METHODS[type(operator)], left, right)
        if result is not None:
            return result
        is_not = isinstance(operator, ast.NotEq)
        if is_not and (equal := _by_method(site, ("eq", "eq"), left, right)) is not None:
            return build.negate(truth(equal, site.span))
        if any(isinstance(side, Vector) for side in (left, right)) and NONE not in (left, right):
            op = COMPARISONS[type(operator)]
            return item_by_item(site, partial(site.operate, op), [left, right])
    return compare(site.context, operator, left, right, site.span)
