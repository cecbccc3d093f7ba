"""`enumerate` and `zip`, which a loop in one of Numba's kernels may run over."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce

from playground.compiler.diagnostics import CompileError
from playground.compiler.frontend.call_site import Call
from playground.compiler.frontend.subscripts import Subscript, shape_of, subscript
from playground.compiler.frontend.values import Alternatives, Range, Value, View, Zipped, describe
from playground.compiler.ir.types import Type
from playground.compiler.lowering.scalars import Scalar


def length_of(call: Call, values: Value) -> Scalar:
    match values:
        case Zipped():
            lengths = [length_of(call, part) for part in values if not _is_count(part)]
            return reduce(partial(call.operate, "minimum"), lengths)
        case Range((start, stop, step)):
            return call.operate(
                "negative",
                call.operate("floor_divide", call.operate("subtract", start, stop), step),
            )
        case View() | Alternatives() if values.rank:
            return shape_of(values, call.span)[0]
        case tuple():
            return len(values)
    raise CompileError(f"a loop cannot run over {describe(values)}", call.span)


def item_of(call: Call, values: Value, position: Scalar) -> Value:
    if isinstance(values, Zipped):
        return tuple(item_of(call, part, position) for part in values)
    if isinstance(values, Range):
        start, _, step = values.bounds
        return call.operate("add", start, call.operate("multiply", position, step))
    return subscript(call.context, values, [Subscript(position, call.span, inside=True)], call.span)


def _is_count(values: Value) -> bool:
    return isinstance(values, Range) and values.bounds[1] == Type.I64.highest


def _zip(call: Call, first: Value, /, *others: Value) -> Value:
    length_of(call, zipped := Zipped((first, *others)))
    return zipped


def _enumerate(call: Call, values: Value, /, start: Value = 0) -> Value:
    (first,) = call.scalars([start])
    return _zip(call, Range((first, Type.I64.highest, 1)), values)


FUNCTIONS: dict[object, Callable[..., Value]] = {zip: _zip, enumerate: _enumerate}
