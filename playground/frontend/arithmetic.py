"""Applies ops to scalars by the language's typing rules, folding what is constant."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

from playground.diagnostics import CompileError, Span
from playground.frontend.context import Context
from playground.frontend.conversions import adopt, convert, meeting_kind, natural
from playground.frontend.limits import MAX_CONSTANT_BITS
from playground.frontend.promotion import kind_of
from playground.frontend.values import Formula, Scalar, Weak, constant_of, run_time_part
from playground.ir import build, walk
from playground.ir import nodes as ir
from playground.ir.ops import OPS, PYTHON_SYMBOLS, Rule
from playground.ir.types import Number, Type, smallest_holding

# Deeper expressions are cut with a temporary, since shader compilers and Python both recurse.
_MAX_DEPTH = 24

_EXACT: dict[str, Callable[..., Number]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "floor_divide": lambda a, b: a // b if b else 0,
    "modulo": lambda a, b: a % b if b else 0,
    "pow": operator.pow,
    "negative": operator.neg,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "invert": operator.invert,
    "shift_left": lambda a, b: a << b if b >= 0 else 0,
    "shift_right": lambda a, b: a >> b if b >= 0 else -(a < 0),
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


def operate(context: Context, op: str, operands: Sequence[Scalar], span: Span) -> Scalar:
    operands = [context.hold(o) if _is_deep(o) else o for o in operands]
    type, weak = _operand_type(context, op, operands, span)
    if weak and all(isinstance(operand, int | float) for operand in operands):
        return _fold(op, type, operands, span)
    if op == "pow":
        return _power(context, operands[0], operands[1], type, weak, span)
    return _apply(context, op, operands, type, weak, span)


def weak_parameter(name: str, type: Type, formula: Formula, span: Span) -> Weak:
    """The host converts the value itself wherever that keeps more of it than a cast would."""

    def retype(wanted: Type) -> ir.Expression:
        direct = wanted.is_float or (wanted.bits == 64 and type.is_integer)
        return build.cast(ir.Parameter(name, wanted if direct else type, span=span), wanted)

    return Weak(retype(type), retype, formula)


def _is_deep(scalar: Scalar) -> bool:
    level = run_time_part(scalar)
    for _ in range(_MAX_DEPTH):
        if not (level := tuple(part for node in level for part in walk.operands(node))):
            return False
    return True


def _operand_type(
    context: Context, op: str, operands: Sequence[Scalar], span: Span
) -> tuple[Type, bool]:
    rule = OPS[op].rule
    kinds = [kind_of(operand, context.default_float) for operand in operands]
    floats = [kind.type for kind in kinds if kind.type.is_float]
    weak = all(kind.weak for kind in kinds)
    if floats and rule in (Rule.INTEGER, Rule.BITWISE):
        raise CompileError(
            f"{PYTHON_SYMBOLS.get(op, '~')} needs integers or bools, not a float",
            span,
            {
                "xor": "For a power, write **.",
                "and": "Put comparisons in parentheses, as in (a < b) & (c < d), or write and.",
                "or": "Put comparisons in parentheses, as in (a < b) | (c < d), or write or.",
            }.get(op, "Convert with int(...), or reach the bits with bitcast(v, u32)."),
        )
    negative_power = op == "pow" and (constant_of(operands[1]) or 0) < 0
    if not floats and (negative_power or rule in (Rule.FLOAT, Rule.FLOAT_TEST)):
        return context.default_float, weak
    if rule is Rule.INTEGER and not kinds[0].weak:
        # A shift's count only counts, so it may have either signedness.
        shifted = kinds[0].type.widened
        return (kinds[1].type if kinds[1].type.includes(shifted) else shifted), False
    type = meeting_kind(context, operands, span).type
    if rule is Rule.COMPARISON and type.is_unsigned and type.bits < 64:
        # Comparing with a negative int is exact in NumPy, and so it is here.
        misfit = any(isinstance(o, int) and not type.holds(o) for o in operands)
        type = Type.I64 if misfit else type
    return (type if type is Type.BOOL and rule is Rule.BITWISE else type.widened), weak


def _compute(op: str, type: Type, numbers: Sequence[Number]) -> Number:
    """The op on Python's own numbers: exact integers and 64-bit floats."""
    return OPS[op].evaluate(Type.F64, *numbers) if type.is_float else _EXACT[op](*numbers)


def _fold(op: str, type: Type, numbers: Sequence[Scalar], span: Span) -> Scalar:
    values = [number for number in numbers if isinstance(number, int | float)]
    grows = type.is_integer and op in ("pow", "shift_left") and abs(values[0]) > (op == "pow")
    result = None if grows and values[1] > MAX_CONSTANT_BITS else _compute(op, type, values)
    if result is None or (isinstance(result, int) and result.bit_length() > MAX_CONSTANT_BITS):
        raise CompileError(
            f"this integer has more than {MAX_CONSTANT_BITS:,} bits", span, "Use a float."
        )
    return build.const(result, Type.BOOL, span) if isinstance(result, bool) else result


def _apply(
    context: Context, op: str, operands: Sequence[Scalar], type: Type, weak: bool, span: Span
) -> Scalar:
    result = build.apply(op, *(adopt(context, o, type, span) for o in operands), span=span)
    if not weak or result.type is Type.BOOL:
        return result
    formula = _formula(op, type, operands)
    if formula and formula.cancels:
        context.formulas[formula.text] = formula
        return weak_parameter(formula.text, type, formula, span)

    def retype(wanted: Type) -> ir.Expression:
        if type.is_float and wanted.is_float:
            inner = wanted
        else:
            inner = Type.I64 if type is Type.I32 and wanted in (Type.I64, Type.U64) else type
        if inner is type:
            return build.cast(result, wanted)
        again = build.apply(op, *(convert(operand, inner, span) for operand in operands), span=span)
        return build.cast(again, wanted)

    return Weak(result, retype, formula)


def _formula(op: str, type: Type, operands: Sequence[Scalar]) -> Formula | None:
    """How the host computes a float op on scalar arguments, as in `1 - beta`."""
    parts: list[Formula] = []
    for operand in operands:
        if isinstance(operand, int | float):
            parts.append(_constant_formula(operand))
        elif isinstance(operand, Weak) and operand.formula and len(operand.formula.text) < 200:
            parts.append(operand.formula)
    if len(parts) < len(operands) or not type.is_float:
        return None
    if op in PYTHON_SYMBOLS:
        text = f"({parts[0].text} {PYTHON_SYMBOLS[op]} {parts[1].text})"
    else:
        text = f"{op}({', '.join(part.text for part in parts)})"
    return Formula(
        text,
        lambda scalars: _compute(op, type, [part.compute(scalars) for part in parts]),
        cancels=op in ("add", "subtract"),
    )


def _constant_formula(number: Number) -> Formula:
    return Formula(repr(number), lambda _: number)


def _power(
    context: Context, base: Scalar, exponent: Scalar, type: Type, weak: bool, span: Span
) -> Scalar:
    count = constant_of(exponent)
    if count in (2, 3, 4) and not isinstance(base, int | float):
        factor = context.reusable(base)
        square = _apply(context, "multiply", [factor, factor], type, weak, span)
        if count == 2:
            return square
        other = factor if count == 3 else square
        return _apply(context, "multiply", [square, other], type, weak, span)
    if count == 0.5 and isinstance(exponent, float):
        return _apply(context, "sqrt", [base], type, weak, span)
    if type.is_signed and count is None:
        exponent = context.reusable(exponent)
        zero = build.const(0, type, span)
        context.fault_if(
            build.apply("less", convert(exponent, type, span), zero, span=span),
            "an integer is raised to a negative power",
            "The result is no integer. Make the base a float, as in 2.0 ** k.",
            span,
        )
    return _apply(context, "pow", [base, exponent], type, weak, span)


def round_to_integer(context: Context, op: str, scalar: Scalar, span: Span) -> Scalar:
    """`round` and `math.floor` give a Python int: an index, or a float again with no overflow."""
    if not kind_of(scalar, context.default_float).type.is_float:
        return scalar
    whole = operate(context, op, [scalar], span)
    if isinstance(whole, float):
        exact = abs(whole) < 2.0**64 and smallest_holding(int(whole))
        return int(whole) if exact else whole
    rounded = natural(context, whole, span)
    return Weak(build.cast(rounded, Type.I32), lambda type: build.cast(rounded, type))
