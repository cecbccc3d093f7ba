"""The type that mixed operands meet in."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce

from playground.diagnostics import CompileError, Span
from playground.frontend.signature import ScalarKind
from playground.frontend.values import Scalar, Weak
from playground.ir.types import Type, smallest_holding


def kind_of(scalar: Scalar, default_float: Type) -> ScalarKind:
    if isinstance(scalar, float):
        return ScalarKind(default_float, weak=True)
    if isinstance(scalar, int):
        # An int beyond 64 bits can still meet a float. Meeting an integer type, it is refused.
        return ScalarKind(smallest_holding(scalar) or Type.U64, weak=True)
    if isinstance(scalar, Weak):
        return ScalarKind(scalar.natural.type, weak=True)
    return ScalarKind(scalar.type, weak=False)


def common_kind(
    kinds: Iterable[ScalarKind], default_float: Type, default_integer: Type, span: Span
) -> ScalarKind:
    """Stays narrow, or bool, only where all agree; arithmetic widens the result in any case."""
    distinct = sorted(set(kinds), key=lambda k: (not k.type.is_float, -k.type.bits, k.type.value))
    weak = [kind.type for kind in distinct if kind.weak]
    firm = [kind.type for kind in distinct if not kind.weak]
    if not firm:
        weak = [default_integer if type is Type.I32 else type for type in weak]
        return ScalarKind(Type.U64 if Type.U64 in weak and not weak[0].is_float else weak[0], True)
    type = reduce(lambda a, b: _meet(a, b, span), firm)
    if weak and not type.is_float:
        if weak[0].is_float:
            type = default_float
        elif type.widened is Type.I32:
            type = Type.I32 if weak[0] is Type.I32 else Type.I64
    return ScalarKind(type, weak=False)


def _meet(wider: Type, other: Type, span: Span) -> Type:
    if wider.is_float:
        return wider
    if wider.widened.includes(other):
        return wider.widened
    signed, unsigned = (wider, other) if wider.is_signed else (other, wider)
    raise CompileError(
        f"{signed} and {unsigned} meet here, and neither can hold all values of the other",
        span,
        f"Say which you mean with a cast: {signed.widened}(...) or {unsigned}(...).",
    )
