"""The functions by which threads combine their values: those of `atomic` and of `subgroup`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import cast

from playground.compiler.frontend import subscripts
from playground.compiler.frontend.broadcasting import as_operand, loaded
from playground.compiler.frontend.complexes import as_complex
from playground.compiler.frontend.conversions import Site, as_integer, as_scalar, truth
from playground.compiler.frontend.values import (
    Alternatives,
    Complex,
    Records,
    Value,
    View,
    is_array,
    is_complex,
    map_leaves,
    within,
)
from playground.compiler.ir import Type, build, nodes as ir, walk
from playground.compiler.ir.ops import ATOMICS
from playground.compiler.lowering.dialects import python_int_of
from playground.compiler.lowering.scalars import Scalar

_BITWISE = ("and", "or", "xor")


def _check_atomic(call: Site, op: str, view: View, operands: tuple[Value, ...]) -> None:
    name, type = view.array.name, view.array.type
    subscripts.check_writable(call.context, view, call.span)
    if view.array.space is ir.Space.LOCAL:
        raise call.error(
            f"{name} is a local array, which no other thread can reach",
            f"It needs no atomics: write {name}[index] += v.",
        )
    if type is Type.BOOL or (type.is_float and op in _BITWISE):
        raise call.error(
            f"{call.title}() cannot update {name}, which holds {type}",
            "Use an array of integers, such as int32.",
        )
    if any(isinstance(operand, tuple) for operand in operands):
        hint = "For a vector, update one element for each item, in a loop."
        raise call.error(f"{call.title}() updates one element with one number", hint)
    if type.is_integer and any(call.type_of(operand).is_float for operand in operands):
        raise call.error(
            f"{name} holds {type}, and {call.title}() would drop this float's fraction",
            "Use an array of floats, or convert the value with int(...).",
        )


def _update(op: str, call: Site, a: Value, index: Value, *operands: Value) -> Value:
    context, span = call.context, call.span
    if isinstance(a, Records) and a.dtype.kind == "c":
        if op not in ("add", "sub"):
            raise call.error("only atomic.add and atomic.sub take an array of complex numbers")
        parts = map_leaves(as_complex(call, operands[0]), context.reusable)
        pairs = zip(a, cast(Complex, parts), strict=True)
        index = map_leaves(index, context.reusable)
        return Complex([_update(op, call, array, index, part) for array, part in pairs])
    array = a if isinstance(a, Alternatives) else call.array(a)
    for view in within(array):
        if isinstance(view, View):
            _check_atomic(call, op, view, operands)
    element = subscripts.narrow_array(context, array, subscripts.index_argument(call, index), span)
    as_scalar(element, span)  # refuses a whole row
    values, old = call.scalars(operands), call.result(array.type, "old")

    def update(view: View) -> None:
        context.atomic(op, view.array, view.indices, values, span, old)

    if isinstance(element, Alternatives):
        context.assign(old, 0, span)
    subscripts.for_chosen(context, cast(View | Alternatives, element), update, span)
    return build.read(old, span)


def _with_one(op: str, call: Site, a: Value, index: Value, v: Value) -> Value:
    return _update(op, call, a, index, v)


def _exchange(call: Site, op: str, type: Type, *operands: ir.Expression) -> ir.Expression:
    context, span = call.context, call.span
    held = tuple(map(context.loaded, operands))
    result = call.result(type, "shuffled" if op == "shuffle" else f"lanes_{op}")
    context.emit(ir.Collective(result, op, held, build.const(True, Type.BOOL, span), span=span))
    return build.read(result, span)


def _each_number(
    call: Site, value: Value, exchange: Callable[[ir.Expression], ir.Expression]
) -> Value:
    """Vectors, tuples and structs are exchanged number by number. Python ints stay so."""
    value = loaded(call, as_operand(call, value)) if is_array(value) else value
    if not isinstance(value, tuple):
        value = as_scalar(value, call.span)
    for part in within(value):
        if isinstance(part, View):
            raise call.error(f"{call.title}() exchanges numbers, not arrays")

    def exchanged(leaf: Scalar) -> Scalar:
        kind = call.context.kind(leaf)
        result = exchange(call.context.natural(leaf, call.span))
        widened = result.type is not kind.type and call.context.dialect.weak_numbers
        if kind.type.is_float or not (kind.weak or widened):
            return result
        return call.context.python_int(result, python_int_of([kind]).traits)

    return map_leaves(value, exchanged)


def _fold(op: str, call: Site, v: Value) -> Value:
    if op in ("min", "max") and is_complex(v):
        raise call.error("complex numbers have no order", "Use .real, .imag or abs(...).")

    def exchange(value: ir.Expression) -> ir.Expression:
        type = value.type.widened
        result = _exchange(call, op, type, build.cast(value, type))
        return build.cast(result, value.type) if value.type.is_float else result

    return _each_number(call, v, exchange)


def _prefix_sum(call: Site, v: Value, exclusive: Value = 0) -> Value:
    flag = truth(exclusive, call.span)
    if not isinstance(flag, ir.Const):
        raise call.error("exclusive= must be known at compile time")
    return _fold("exclusive_sum" if flag.value else "prefix_sum", call, v)


def _lane(call: Site, value: Value) -> ir.Expression:
    return call.context.saturate(
        as_integer(call.context, value, "a lane", call.span), Type.I32, call.span
    )


def _shuffle(call: Site, v: Value, lane: Value) -> Value:
    source = _lane(call, lane)
    if walk.loads_memory(source) or (isinstance(v, tuple) and walk.operands(source)):
        source = call.context.temporary(source, "lane")

    def exchange(value: ir.Expression) -> ir.Expression:
        type = value.type.widened
        shuffled = _exchange(call, "shuffle", type, build.cast(value, type), source)
        return build.cast(shuffled, value.type)

    return _each_number(call, v, exchange)


def _relative(op: str, call: Site, v: Value, distance: Value) -> Value:
    own = ir.Builtin(ir.Quantity.LANE, 0, Type.I64, span=call.span)
    source = build.apply(op, build.cast(own, Type.I32), _lane(call, distance), span=call.span)
    return _shuffle(call, v, source)


def _ballot(call: Site, condition: Value) -> ir.Expression:
    return _exchange(call, "ballot", Type.U32, truth(condition, call.span))


def _all(call: Site, condition: Value) -> Value:
    return call.operate("equal", _ballot(call, build.negate(truth(condition, call.span))), 0)


FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{f"atomic.{op}{'_' * (op in ('and', 'or'))}": partial(_with_one, op) for op in ATOMICS},
    "atomic.cas": lambda call, a, index, old, new: _update("cas", call, a, index, old, new),
    **{f"subgroup.{op}": partial(_fold, op) for op in ("sum", "min", "max")},
    "subgroup.prefix_sum": _prefix_sum,
    "subgroup.broadcast": lambda call, v, lane=0: _shuffle(call, v, lane),
    "subgroup.shuffle": _shuffle,
    "subgroup.shuffle_xor": lambda call, v, mask: _relative("xor", call, v, mask),
    "subgroup.shuffle_up": lambda call, v, delta: _relative("subtract", call, v, delta),
    "subgroup.shuffle_down": lambda call, v, delta: _relative("add", call, v, delta),
    "subgroup.any": lambda call, condition: truth(_ballot(call, condition), call.span),
    "subgroup.all": _all,
    "subgroup.ballot": _ballot,
}
