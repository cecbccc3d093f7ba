"""The type that mixed operands meet in."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from functools import reduce

from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.frontend.signature import ScalarKind
from playground.compiler.frontend.values import Scalar, Traits, Weak
from playground.compiler.ir.types import Type


def kind_of(scalar: Scalar, default_float: Type) -> ScalarKind:
    if isinstance(scalar, float):
        return ScalarKind(default_float, weak=True)
    if isinstance(scalar, int):
        return ScalarKind.of_int(scalar)
    if isinstance(scalar, Weak):
        return ScalarKind(scalar.natural.type, True, scalar.traits)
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
        traits = (kind.traits for kind in distinct if kind.type.is_float)
        return ScalarKind(distinct[0].type, True, reduce(operator.or_, traits))
    if (len(distinct) > 1 or not firm) and all(type.bits < 32 for type in firm):
        return python_int_of(distinct)
    type = reduce(lambda a, b: _meet(a, b, span), firm)
    return ScalarKind(Type.I64 if wide and type is Type.I32 else type, weak=False)


def python_int_of(kinds: Sequence[ScalarKind]) -> ScalarKind:
    """What Python's ints, bools, and 8- and 16-bit integers make together."""
    traits = reduce(operator.or_, (kind.traits for kind in kinds))
    if any(kind.type.is_integer and not kind.weak for kind in kinds):
        traits |= Traits.WRAPS
    huge = any(kind.type is Type.U64 for kind in kinds)
    return ScalarKind(Type.U64 if huge else Type.I64, True, traits)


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
