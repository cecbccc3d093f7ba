"""The rules in which the languages that lower to our IR differ.

A kernel's dialect is chosen before it is lowered, and holds for all its helpers too.
"""

from __future__ import annotations

import abc
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.ir.ops import OPS, Rule
from playground.compiler.ir.types import Type, type_of_dtype
from playground.compiler.lowering.scalars import ScalarKind, Traits


@dataclass(frozen=True, kw_only=True)
class Dialect(abc.ABC):
    """With the defaults, every number has a fixed type."""

    name: str
    default_float: Type = Type.F64  # of a float literal, and of a float function of integers
    coordinate_type: Type = Type.I32  # of a thread's and a block's index, and of their counts
    # Literals, shapes and coordinates are weak, and their integer arithmetic faults if it
    # overflows. Otherwise `operand_type` gives each op its type, in which it wraps.
    weak_numbers: bool = False
    negative_indices: bool = False  # any index may count from the end, and not only a literal
    array_expressions: bool = False  # operators and functions take rows and slices
    dynamic_shared: bool = False  # a shared array of length 0 takes its size from the launch

    # The rest concern only kernels that are written in Python.
    casting_annotations: bool = False  # `total: f64 = 0` casts the value
    language_names_first: bool = False  # `max(a, b)` is the function, even if `max` holds data
    refuses_unused_values: bool = False  # a line that has no effect is an error
    exceptions: bool = False  # `raise` ends the launch with an error
    numba_library: bool = False  # `cuda`, and the attributes and functions that Numba adds

    @abc.abstractmethod
    def common_kind(
        self, kinds: Iterable[ScalarKind], default_float: Type, span: Span
    ) -> ScalarKind:
        """The kind of a variable that is given values of all these kinds."""

    def operand_type(self, op: str, kinds: Sequence[ScalarKind], span: Span) -> Type:
        """The type that an op's operands are converted to, if numbers are not weak."""
        type = self.common_kind(kinds, self.default_float, span).type
        needs_float = OPS[op].rule in (Rule.FLOAT, Rule.FLOAT_TEST) and not type.is_float
        return self.default_float if needs_float else type.widened


class _Playground(Dialect):
    """NumPy's promotion, except that mixed signed and unsigned integers need a cast."""

    def common_kind(
        self, kinds: Iterable[ScalarKind], default_float: Type, span: Span
    ) -> ScalarKind:
        """The result is bool, or under 32 bits, only if all the kinds agree on that."""
        distinct = sorted(
            set(kinds), key=lambda k: (not k.type.is_float, -k.type.bits, k.type.value)
        )
        typed = [kind.type for kind in distinct if not kind.weak]
        wide = [kind.type for kind in distinct if kind.wide]
        if typed and typed[0].is_float:
            floats = (type for type in (*typed, *wide) if type.is_float)
            type = max(floats, key=lambda type: type.bits)
            too_long = any(other.is_integer and other.bits > 8 for other in typed)  # for float16
            mixed = Type.F16 in typed and Type.BF16 in typed
            return ScalarKind(type.widened if too_long or mixed else type, weak=False)
        if distinct[0].type.is_float:
            if typed:
                return ScalarKind(default_float, weak=False)
            traits = (kind.traits for kind in distinct if kind.type.is_float)
            return ScalarKind(distinct[0].type, True, reduce(operator.or_, traits))
        if (len(distinct) > 1 or not typed) and all(type.bits < 32 for type in typed):
            return python_int_of(distinct)
        type = reduce(lambda a, b: _wider_of(a, b, span), typed)
        return ScalarKind(Type.I64 if wide and type is Type.I32 else type, weak=False)


class _Numba(Dialect):
    """Python's numbers are 64 bits wide, and so is all arithmetic on integers.

    `passes.narrowing` goes back to 32 bits wherever that gives the same result.
    """

    def common_kind(
        self, kinds: Iterable[ScalarKind], default_float: Type, span: Span
    ) -> ScalarKind:
        kinds = list(kinds)
        type = _promoted(kind.type for kind in kinds)
        if type.is_float and not any(kind.type.is_float for kind in kinds):
            # Numba makes a float64 of a uint64 and a signed type. No working program needs that.
            signed = any(kind.type.is_signed and not kind.weak for kind in kinds)
            type = Type.I64 if signed else Type.U64
        return ScalarKind(type, weak=False)

    def operand_type(self, op: str, kinds: Sequence[ScalarKind], span: Span) -> Type:
        rule, types = OPS[op].rule, [kind.type for kind in kinds]
        if op == "pow" and types[0].is_float and not types[1].is_float:
            return types[0]
        if any(type.is_float for type in types):
            return _promoted(types)
        if rule in (Rule.FLOAT, Rule.FLOAT_TEST):
            return Type.F64
        keeps_type = op in ("minimum", "maximum", "abs", "sign", "bit_count", "bit_length")
        if keeps_type or (rule is Rule.BITWISE and set(types) == {Type.BOOL}):
            return self.common_kind(kinds, Type.F64, span).type
        if len(types) == 1 and types[0].is_unsigned:  # negated or inverted before it is widened
            return types[0]
        deciding = types[:1] if op.startswith("shift") else types
        return Type.U64 if all(type.is_unsigned for type in deciding) else Type.I64


PLAYGROUND = _Playground(
    name="playground",
    default_float=Type.F32,
    coordinate_type=Type.I64,
    weak_numbers=True,
    array_expressions=True,
    casting_annotations=True,
    language_names_first=True,
    refuses_unused_values=True,
)
NUMBA = _Numba(
    name="numba",
    negative_indices=True,
    dynamic_shared=True,
    exceptions=True,
    numba_library=True,
)
# Its front end spells out every conversion, so it needs only that numbers have fixed types.
CUDA_C = _Numba(name="cuda", coordinate_type=Type.U32)


def python_int_of(kinds: Sequence[ScalarKind]) -> ScalarKind:
    """The kind of arithmetic on Python's ints, bools, and 8- and 16-bit integers."""
    traits = reduce(operator.or_, (kind.traits for kind in kinds))
    if any(kind.type.is_integer and not kind.weak for kind in kinds):
        traits |= Traits.WRAPS
    huge = any(kind.type is Type.U64 for kind in kinds)
    return ScalarKind(Type.U64 if huge else Type.I64, True, traits)


def _wider_of(wider: Type, other: Type, span: Span) -> Type:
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


def _promoted(types: Iterable[Type]) -> Type:
    given = set(types)
    plain = (Type.F32 if type is Type.BF16 and len(given) > 1 else type for type in given)
    return type_of_dtype(np.result_type(*(type.dtype for type in plain))) or Type.F64
