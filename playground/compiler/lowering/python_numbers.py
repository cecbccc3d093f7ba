"""Arithmetic on Python's own numbers, as Python does it: exact integers and 64-bit floats.

Literals and global constants fold while the kernel is lowered. Scalar arguments are not known
then, so what is computed from them alone becomes a formula that the host works out at each launch.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.ir import build
from playground.compiler.ir import nodes as ir
from playground.compiler.ir.ops import OPS, PYTHON_SYMBOLS
from playground.compiler.ir.overflow import NO_INTEGER
from playground.compiler.ir.types import Number, Type
from playground.compiler.lowering.builder import Builder
from playground.compiler.lowering.limits import MAX_CONSTANT_BITS
from playground.compiler.lowering.scalars import Formula, Scalar, ScalarKind, Weak

_LONGEST_FORMULA = 200  # characters

EXACT: dict[str, Callable[..., Number]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "floor_divide": lambda a, b: a // b if b else 0,
    "modulo": lambda a, b: a % b if b else 0,
    "from_end": lambda a, b: a + b if -b <= a < 0 else a,
    "pow": lambda a, b: a ** max(b, 0),
    "negative": operator.neg,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "invert": operator.invert,
    "shift_left": lambda a, b: a << b if b >= 0 else 0,
    "shift_right": lambda a, b: a >> b if b >= 0 else -(a < 0),
    "bit_count": int.bit_count,
    "bit_length": int.bit_length,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "abs": abs,
    "sign": lambda a: (a > 0) - (a < 0),
    "minimum": min,
    "maximum": max,
}


def compute(op: str, type: Type, numbers: Sequence[Number], span: Span) -> Number:
    if type.is_float:
        return OPS[op].evaluate(Type.F64, *numbers)
    grows = op in ("pow", "shift_left") and abs(numbers[0]) > (op == "pow")
    result = None if grows and numbers[1] > MAX_CONSTANT_BITS else EXACT[op](*numbers)
    if result is None or int(result).bit_length() > MAX_CONSTANT_BITS:
        message = f"this integer has more than {MAX_CONSTANT_BITS:,} bits"
        raise CompileError(message, span, "Use a float.")
    return result


def formula_of(op: str, type: Type, operands: Sequence[Scalar], span: Span) -> Formula | None:
    """None unless every operand is a constant or has a formula."""
    parts = [part for operand in operands if (part := _formula_of_operand(operand))]
    if len(parts) < len(operands) or any(len(part.text) > _LONGEST_FORMULA for part in parts):
        return None
    if op in PYTHON_SYMBOLS:
        text = f"({parts[0].text} {PYTHON_SYMBOLS[op]} {parts[1].text})"
    else:
        text = f"{op}({', '.join(part.text for part in parts)})"
    return Formula(text, lambda given: compute(op, type, [p.compute(given) for p in parts], span))


def _formula_of_operand(operand: Scalar) -> Formula | None:
    if isinstance(operand, int | float):
        return Formula(repr(operand), lambda _: operand)
    return operand.formula if isinstance(operand, Weak) else None


def from_host(
    builder: Builder,
    formula: Formula,
    kind: ScalarKind,
    span: Span,
    inline: ir.Expression | None = None,
) -> Weak:
    """The host converts the value straight to the type that is wanted, and so loses nothing.

    `inline` is the same integer as code, which a reader knows at a glance.
    """

    def recompute(wanted: Type) -> ir.Expression:
        direct = wanted if wanted.bits >= 32 or wanted.is_float else kind.type
        if inline and wanted is Type.I32:
            return build.cast(inline, wanted)
        return build.cast(builder.host_value(formula, direct, span), wanted)

    natural = inline or builder.host_value(formula, kind.type, span)
    return Weak(natural, kind.traits, recompute, formula)


def integer_from_host(builder: Builder, whole: Formula, span: Span) -> Weak:
    """The Python int for a float that has been rounded."""
    builder.require_fit(whole, Type.I64, NO_INTEGER, span)
    number = Formula(f"i64({whole.text})", lambda given: Type.I64.convert(whole.compute(given)))
    return from_host(builder, number, ScalarKind.of_int(0), span)
