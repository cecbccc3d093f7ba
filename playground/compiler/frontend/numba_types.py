"""Numba's typing: Python's numbers are 64 bits wide, and so is all arithmetic on integers.

`passes/narrowing.py` goes back to 32 bits wherever that gives the same result.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from playground.compiler.frontend.signature import ScalarKind
from playground.compiler.ir.ops import OPS, Rule
from playground.compiler.ir.types import Type, type_of_dtype

_KEEP_THEIR_TYPE = ("minimum", "maximum", "abs", "sign", "bit_count", "bit_length")


def firm(kind: ScalarKind) -> Type:
    return Type.F64 if kind.weak and kind.type.is_float else kind.type


def _promoted(types: Iterable[Type]) -> Type:
    return type_of_dtype(np.result_type(*(type.dtype for type in types))) or Type.F64


def unified(kinds: Iterable[ScalarKind]) -> Type:
    """The type of a variable that is given all of these."""
    kinds = list(kinds)
    types = [firm(kind) for kind in kinds]
    if not any(type.is_float for type in types) and _promoted(types).is_float:
        # Numba makes a float64 of a uint64 and a signed type. No working program counts on that.
        signed = any(kind.type.is_signed and not kind.weak for kind in kinds)
        return Type.I64 if signed else Type.U64
    return _promoted(types)


def operand_type(op: str, kinds: Sequence[ScalarKind]) -> Type:
    rule, types = OPS[op].rule, [firm(kind) for kind in kinds]
    if op == "pow" and types[0].is_float and not types[1].is_float:
        return types[0]
    if any(type.is_float for type in types):
        return _promoted(types)
    if rule in (Rule.FLOAT, Rule.FLOAT_TEST):
        return Type.F64
    if op in _KEEP_THEIR_TYPE or (rule is Rule.BITWISE and set(types) == {Type.BOOL}):
        return unified(kinds)
    if len(types) == 1 and types[0].is_unsigned:  # negated or inverted before it is widened
        return types[0]
    deciding = types[:1] if op.startswith("shift") else types
    return Type.U64 if all(type.is_unsigned for type in deciding) else Type.I64
