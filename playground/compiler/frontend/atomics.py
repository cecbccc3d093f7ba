"""`atomic.add` and its relatives."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from playground.compiler.diagnostics import CompileError
from playground.compiler.frontend.alternatives import for_chosen
from playground.compiler.frontend.call_site import Call
from playground.compiler.frontend.conversions import as_scalar
from playground.compiler.frontend.subscripts import check_writable, narrow_array
from playground.compiler.frontend.values import Alternatives, Value, View, within
from playground.compiler.ir import build
from playground.compiler.ir import nodes as ir
from playground.compiler.ir.ops import ATOMICS
from playground.compiler.ir.types import Type

_BITWISE = ("and", "or", "xor")


def _check(call: Call, op: str, view: View, operands: tuple[Value, ...]) -> None:
    name, type = view.array.name, view.array.type
    check_writable(call.context, view, call.span)
    if view.array.space is ir.Space.LOCAL:
        raise CompileError(
            f"{name} is a local array, which no other thread can reach",
            call.span,
            f"It needs no atomics: write {name}[index] += v.",
        )
    if type is Type.BOOL or (type.is_float and op in _BITWISE):
        raise CompileError(
            f"{call.title}() cannot update {name}, which holds {type}",
            call.span,
            "Use an array of integers, such as int32.",
        )
    if any(isinstance(operand, tuple) for operand in operands):
        hint = "For a vector, update one element for each item, in a loop."
        raise CompileError(f"{call.title}() updates one element with one number", call.span, hint)
    if type.is_integer and any(call.type_of(operand).is_float for operand in operands):
        raise CompileError(
            f"{name} holds {type}, and {call.title}() would drop this float's fraction",
            call.span,
            "Use an array of floats, or convert the value with int(...).",
        )


def _update(op: str, call: Call, a: Value, index: Value, *operands: Value) -> Value:
    context, span = call.context, call.span
    array = a if isinstance(a, Alternatives) else call.array(a)
    for view in within(array):
        if isinstance(view, View):
            _check(call, op, view, operands)
    element = narrow_array(context, array, call.index(index), span)
    as_scalar(element, span)  # refuses a whole row
    values, old = call.scalars(operands), call.result(array.type, "old")

    def update(view: View) -> None:
        context.atomic(op, view.array, view.indices, values, span, old)

    if isinstance(element, Alternatives):
        context.assign(old, 0, span)
    for_chosen(context, element, update, span)
    return build.read(old, span)


def _with_one(op: str, call: Call, a: Value, index: Value, v: Value) -> Value:
    return _update(op, call, a, index, v)


FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{f"atomic.{op}{'_' * (op in ('and', 'or'))}": partial(_with_one, op) for op in ATOMICS},
    "atomic.cas": lambda call, a, index, old, new: _update("cas", call, a, index, old, new),
}
