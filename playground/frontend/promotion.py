"""The type that mixed operands meet in."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce

from playground.diagnostics import CompileError, Span
from playground.frontend.signature import ScalarKind
from playground.frontend.values import Scalar, Weak
from playground.ir.types import Type


def kind_of(scalar: Scalar, default_float: Type) -> ScalarKind:
    if isinstance(scalar, float):
        return ScalarKind(default_float, weak=True)
    if isinstance(scalar, int):
        return ScalarKind.of_int(scalar)
    if isinstance(scalar, Weak):
        return ScalarKind(scalar.natural.type, weak=True, wide=scalar.wide)
    return ScalarKind(scalar.type, weak=False)


def common_kind(kinds: Iterable[ScalarKind], default_float: Type, span: Span) -> ScalarKind:
    """Stays narrow, or bool, only where all agree; arithmetic widens the result in any case."""
    distinct = sorted(set(kinds), key=lambda k: (not k.type.is_float, -k.type.bits, k.type.value))
    firm = [kind.type for kind in distinct if not kind.weak]
    wide = [kind.type for kind in distinct if kind.wide]
    if firm and firm[0].is_float:
        floats = (type for type in (*firm, *wide) if type.is_float)
        type = max(floats, key=lambda type: type.bits)
        too_long = any(other.is_integer and other.bits > 8 for other in firm)  # for float16
        return ScalarKind(type.widened if too_long else type, weak=False)
    if distinct[0].type.is_float:
        if firm:
            return ScalarKind(default_float, weak=False)
        return ScalarKind(distinct[0].type, weak=True, wide=any(type.is_float for type in wide))
    # No arithmetic happens in 8 or 16 bits, so such a type gives a Python int none to take.
    if len(firm) < len(distinct) and all(type.bits < 32 for type in firm):
        return ScalarKind(Type.U64 if Type.U64 in wide else Type.I64, weak=True, wide=bool(wide))
    type = reduce(lambda a, b: _meet(a, b, span), firm)
    return ScalarKind(Type.I64 if wide and type is Type.I32 else type, weak=False)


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
