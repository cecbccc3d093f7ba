"""Applies ops to scalars by the dialect's typing rules, and folds constants."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.ir import build, nodes as ir, walk
from playground.compiler.ir.build import NO_INTEGER
from playground.compiler.ir.ops import OPS, OVERFLOWING, PYTHON_SYMBOLS, Rule
from playground.compiler.ir.types import Type, smallest_holding
from playground.compiler.lowering import scalars
from playground.compiler.lowering.builder import Builder
from playground.compiler.lowering.dialects import python_int_of
from playground.compiler.lowering.scalars import Formula, Scalar, ScalarKind, Traits, Weak

# Deeper expressions are cut with a temporary, since shader compilers and Python both recurse.
_MAX_DEPTH = 24
_ROUNDINGS = ("floor", "ceil", "trunc", "rint")


def operate(builder: Builder, op: str, operands: Sequence[Scalar], span: Span) -> Scalar:
    """Applies an op of the table, after converting the operands to one type."""
    operands = [builder.hold(o) if is_deep(o) else o for o in operands]
    if builder.dialect.weak_numbers or all(isinstance(o, int | float) for o in operands):
        return _operate(builder, op, operands, span)
    return _with_fixed_types(builder, op, operands, span)


def _with_fixed_types(builder: Builder, op: str, operands: Sequence[Scalar], span: Span) -> Scalar:
    kinds = [builder.kind(operand) for operand in operands]
    type = builder.dialect.operand_type(op, kinds, span)
    has_u64 = any(kind.type is Type.U64 for kind in kinds)
    if type is Type.I64 and OPS[op].rule is Rule.COMPARISON and has_u64:
        type = Type.U64 if any(kind.weak and kind.type is Type.U64 for kind in kinds) else type
        if type is Type.I64 and not all(isinstance(o, ir.Node) for o in operands):
            return _operate(builder, op, operands, span)  # a Python int, compared exactly
        type = Type.F64 if type is Type.I64 else type
    if op in ("minimum", "maximum") and type.is_integer and has_u64:
        # Of a uint64 and a signed integer, a uint64 holds the larger and an int64 the smaller.
        pairs = zip(kinds, map(scalars.constant_of, operands), strict=True)
        signed = any(kind.type.is_signed and (known is None or known < 0) for kind, known in pairs)
        type = Type.I64 if signed and op == "minimum" else Type.U64
        operands = [builder.saturate(operand, type, span) for operand in operands]
    typed = [scalars.convert(operand, type, span) for operand in operands]
    if op in ("minimum", "maximum") and type.is_float:  # CUDA's min and max ignore a NaN
        a, b = (builder.reusable(operand) for operand in typed)
        typed = [_unless_nan(a, b, span), _unless_nan(b, a, span)]
    result = _operate(builder, op, typed, span)
    same = OPS[op].rule.result(type) is type and not op.startswith("bit_")
    return scalars.convert(result, type, span) if same else result


def _unless_nan(value: ir.Expression, other: ir.Expression, span: Span) -> ir.Expression:
    is_nan = build.apply("isnan", build.cast(value, value.type.widened), span=span)
    return build.choice(is_nan, other, value, span)


def _operate(builder: Builder, op: str, operands: Sequence[Scalar], span: Span) -> Scalar:
    if OPS[op].rule is Rule.COMPARISON and (exact := _compare_exactly(builder, op, operands, span)):
        return exact
    is_int = isinstance(first := operands[0], Weak) and first.natural.type.is_integer
    if op == "modulo" and is_int and isinstance(operands[1], int) and operands[1] == 2**64:
        op, operands = "and", [first, 2**64 - 1]  # no type holds the divisor
    if op in _ROUNDINGS and builder.kind(first).type.is_integer and not isinstance(first, int):
        return round_to_integer(builder, op, first, span)  # a float might not hold it
    kind = _operand_kind(builder, op, operands, span)
    type = kind.type
    if type.is_half:  # as NumPy does it: in float32, with the result rounded
        # An integer goes straight to float32, or a count over 65,504 would be infinite.
        steps = (type if builder.kind(o).type.is_float else Type.F32 for o in operands)
        singles = [
            build.cast(scalars.convert(o, step, span), Type.F32)
            for o, step in zip(operands, steps, strict=True)
        ]
        single = builder.natural(operate(builder, op, singles, span), span)
        return build.cast(single, type) if single.type.is_float else single
    if kind.weak:  # so a constant of a chosen type is an integer, and acts as a Python int
        operands = [int(o.value) if isinstance(o, ir.Const) else o for o in operands]
    if formula := OPS[op].formula:
        held = [builder.reusable(promoted(builder, operand, kind, span)) for operand in operands]
        return cast(
            Scalar, formula(lambda name, *given: operate(builder, name, given, span), *held)
        )
    numbers = [operand for operand in operands if isinstance(operand, int | float)]
    if len(numbers) == len(operands):
        result = scalars.compute(op, type, numbers, span)
        return build.const(result, Type.BOOL, span) if isinstance(result, bool) else result
    if op == "pow":
        return _power(builder, operands[0], operands[1], kind, span)
    value = _apply(builder, op, operands, kind, span)
    is_count = op.startswith("bit_") and not kind.weak
    if is_count and builder.dialect.weak_numbers:
        return builder.python_int(scalars.convert(value, Type.I64, span))
    return scalars.convert(value, Type.I32, span) if is_count else value


def promoted(builder: Builder, scalar: Scalar, kind: ScalarKind, span: Span) -> Scalar:
    """The scalar in the common kind of itself and others, which may be weak."""
    if not kind.weak:
        return builder.adopt(scalar, kind.type, span)
    if kind.type.is_integer:
        return builder.python_int(scalar, kind.traits) if isinstance(scalar, ir.Node) else scalar
    is_float = builder.kind(scalar).type.is_float
    return scalar if is_float else operate(builder, "multiply", [scalar, 1.0], span)


def _compare_exactly(
    builder: Builder, op: str, operands: Sequence[Scalar], span: Span
) -> ir.Expression | None:
    """Compares a Python int with an integer whose type may not hold it, exactly, as NumPy does."""
    kinds = [builder.kind(operand) for operand in operands]
    if any(kind.type.is_float for kind in kinds):
        return None
    if any(isinstance(o, int) and smallest_holding(o) is None for o in operands):
        stand_ins = (operand if isinstance(operand, int) else 0 for operand in operands)
        return build.const(scalars.EXACT[op](*stand_ins), Type.BOOL, span)
    signed = [kind.type.widened.is_signed for kind in kinds]
    runs = any(isinstance(operand, Weak) for operand in operands)
    if signed[0] == signed[1] or (runs and all(kind.type is not Type.U64 for kind in kinds)):
        return None
    side = signed.index(True)
    known = scalars.constant_of(operands[side])
    if not any(kind.weak for kind in kinds) or (known is not None and known >= 0):
        return None
    operands = [builder.reusable(operand) for operand in operands]
    negative = _is_negative(builder, operands[side], span)
    below = build.const(
        scalars.EXACT[op](*(-int(is_signed) for is_signed in signed)), Type.BOOL, span
    )
    unsigned = build.apply(op, *(scalars.convert(o, Type.U64, span) for o in operands), span=span)
    return build.choice(negative, below, unsigned, span)


def _is_negative(builder: Builder, scalar: Scalar, span: Span) -> ir.Expression:
    return scalars.convert(operate(builder, "less", [scalar, 0], span), Type.BOOL, span)


def is_deep(scalar: Scalar) -> bool:
    level = scalars.run_time_part(scalar)
    for _ in range(_MAX_DEPTH):
        if not (level := tuple(part for node in level for part in walk.operands(node))):
            return False
    return True


def _operand_kind(builder: Builder, op: str, operands: Sequence[Scalar], span: Span) -> ScalarKind:
    rule = OPS[op].rule
    kinds = [builder.kind(operand) for operand in operands]
    floats = [kind.type for kind in kinds if kind.type.is_float]
    weak = all(kind.weak for kind in kinds)
    if floats and rule in (Rule.INTEGER, Rule.BITWISE):
        symbol = PYTHON_SYMBOLS.get(op, "~" if op == "invert" else op)
        raise CompileError(
            f"{symbol} needs integers or bools, not a float",
            span,
            {
                "xor": "For a power, write **.",
                "and": "Put comparisons in parentheses, as in (a < b) & (c < d), or write and.",
                "or": "Put comparisons in parentheses, as in (a < b) | (c < d), or write or.",
            }.get(op, "Convert with int(...), or reach the bits with bitcast(v, u32)."),
        )
    negative_power = op == "pow" and (scalars.constant_of(operands[1]) or 0) < 0
    if not floats and (negative_power or rule in (Rule.FLOAT, Rule.FLOAT_TEST)):
        kind = ScalarKind(builder.default_float, weak)
    elif op.startswith("shift") and not kinds[0].weak:
        # The count takes no part in the result's value, so it may have either signedness.
        kind, count = kinds
        if count.type.bits == 64 and not count.weak and count.type.includes(kind.type.widened):
            kind = count
    else:
        kind = builder.common_kind(operands, span)
    # These are the Python ints that differ from thread to thread, or from trip to trip.
    counted = any(
        isinstance(o, Weak) and not o.formula and o.natural.type.is_integer for o in operands
    )
    if kind.type.is_float:
        if kind.type is Type.F32 and _is_made_of_data(kinds):
            return ScalarKind(kind.type, True, Traits.WIDE | Traits.DOUBLE)
        # Float16 cannot hold what is made of an index, so that keeps the default float.
        return replace(kind, traits=Traits.WIDE) if kind.weak and counted else kind
    huge = any(isinstance(o, int) and o > Type.I64.highest for o in operands)
    if kind.weak and op in ("subtract", "negative") and not huge:  # the result may be negative
        return replace(kind, type=Type.I64)
    if kind.type is Type.BOOL and rule is Rule.BITWISE:
        return kind
    if not builder.dialect.weak_numbers:
        return replace(kind, type=kind.type.widened)
    if rule is Rule.COMPARISON and kind.type.bits <= 32:
        runs = any(isinstance(operand, Weak) for operand in operands)
        return ScalarKind.of_int(0) if runs else replace(kind, type=kind.type.widened)
    return python_int_of([kind]) if kind.type.bits < 32 else kind


def _is_made_of_data(kinds: Sequence[ScalarKind]) -> bool:
    """Whether a float comes from integers of a chosen type that float32 may not hold."""
    if any(kind.type.is_float and not kind.weak for kind in kinds):
        return False
    long = (k.wide or (not k.weak and k.type.bits >= 32) for k in kinds if k.type.is_integer)
    return any(long) or any(Traits.DOUBLE in kind.traits for kind in kinds)


def _apply(
    builder: Builder, op: str, operands: Sequence[Scalar], kind: ScalarKind, span: Span
) -> Scalar:
    type = kind.type
    typed = [
        (builder.adopt if kind.weak else builder.adopt_chosen)(operand, type, span)
        for operand in operands
    ]
    overflow = ir.Overflow.WRAP
    if type.is_integer and (op in OVERFLOWING or (op == "invert" and type.is_unsigned)):
        if kind.weak:
            overflow = ir.Overflow.FAULT
        elif type.is_signed:
            overflow = ir.Overflow.WARN
    if op.startswith("shift") and isinstance(count := operands[1], Weak):
        typed[1] = _shift_count(count.natural, type)
    result = build.apply(op, *typed, span=span, overflow=overflow)
    if not kind.weak or result.type is Type.BOOL:
        return result
    if formula := scalars.formula_of(op, type, operands, span):
        return from_host(builder, formula, kind, span, None if type.is_float else result)
    if type is Type.U64 and _clears_top_bit(op, typed):  # so that it can go on to be negative
        return Weak(build.cast(result, Type.I64), kind.traits)
    rounded = type.is_integer and _stays_rounded(op, operands)
    if type.is_integer and not rounded:
        return Weak(result, kind.traits, of_sizes=_in_sizes(op, operands, span))

    def recompute(wanted: Type) -> ir.Expression:
        if not wanted.is_float or wanted.widened is type:
            return build.cast(result, wanted)
        again = (scalars.convert(operand, wanted.widened, span) for operand in operands)
        return build.cast(build.apply(op, *again, span=span), wanted)

    return Weak(result, kind.traits, recompute, rounded=rounded)


def _in_sizes(op: str, operands: Sequence[Scalar], span: Span) -> ir.Expression | None:
    parts = tuple(filter(None, (scalars.in_sizes(operand, span) for operand in operands)))
    is_whole = len(parts) == len(operands)
    return scalars.in_sizes(ir.Apply(op, parts, Type.I64, span=span), span) if is_whole else None


def _clears_top_bit(op: str, operands: Sequence[ir.Expression]) -> bool:
    """Whether an op on u64 values is sure to give a result below 2**63."""
    small = [
        operand.value <= Type.I64.highest
        if isinstance(operand, ir.Const)
        else isinstance(operand, ir.Cast) and operand.value.type is Type.I64
        for operand in operands
    ]
    if op in ("shift_right", "floor_divide"):
        return (scalars.constant_of(operands[1]) or 0) > (op == "floor_divide")
    return small[-1] if op == "modulo" else op in ("and", "minimum") and any(small)


def _stays_rounded(op: str, operands: Sequence[Scalar]) -> bool:
    """Whether the op can be done in floats, if a float is wanted, as in `d - n * round(d / n)`.

    It can if no terms can cancel, other than small ones, which floats hold exactly.
    """
    if not any(isinstance(operand, Weak) and operand.rounded for operand in operands):
        return False
    if op in ("add", "subtract"):
        return any(isinstance(operand, int) and abs(operand) <= 2**16 for operand in operands)
    return op in ("multiply", "negative", "abs", "minimum", "maximum")


def _shift_count(count: ir.Expression, type: Type) -> ir.Expression:
    """A negative count shifts everything out, and so does what it wraps to in an unsigned type."""
    return build.cast(
        count if type.bits == 64 else build.cast(count, Type.I32, ir.Overflow.FAULT), type
    )


def _power(
    builder: Builder, base: Scalar, exponent: Scalar, kind: ScalarKind, span: Span
) -> Scalar:
    count = scalars.constant_of(exponent)
    if count in (2, 3, 4) and not isinstance(base, int | float):
        factor = builder.reusable(base)
        square = _apply(builder, "multiply", [factor, factor], kind, span)
        if count == 2:
            return square
        return _apply(builder, "multiply", [square, factor if count == 3 else square], kind, span)
    if count == 0.5 and isinstance(exponent, float):
        return _apply(builder, "sqrt", [base], kind, span)
    if kind.type.is_signed and count is None:
        exponent = builder.reusable(exponent)
        builder.fault_if(
            _is_negative(builder, exponent, span),
            "an integer is raised to a negative power",
            "The result is no integer. Make the base a float, as in 2.0 ** k.",
            span,
        )
    return _apply(builder, "pow", [base, exponent], kind, span)


def round_to_integer(builder: Builder, op: str, scalar: Scalar, span: Span) -> Scalar:
    """`int`, `round` and `math.floor` give a Python int, which as a float keeps its value."""
    type = builder.kind(scalar).type
    if not type.is_float:
        if isinstance(scalar, Weak):
            return replace(scalar, traits=scalar.traits & ~Traits.WRAPS)
        if not (builder.dialect.weak_numbers and isinstance(scalar, ir.Node)):
            return scalar
        return builder.python_int(scalar, Traits.NONE if Type.I32.includes(type) else Traits.WIDE)
    if isinstance(scalar, Weak) and scalar.needs_double:
        scalar = scalar.retype(Type.F64)
    whole = operate(builder, op, [scalar], span)
    if not (builder.dialect.weak_numbers or isinstance(whole, float)):  # only `round` gives an int
        return scalars.convert(whole, Type.I64, span) if op == "rint" else whole
    if isinstance(number := scalars.constant_of(whole), float):
        exact = abs(number) < 2.0**64 and smallest_holding(int(number))
        return int(number) if exact else number
    if isinstance(whole, Weak) and whole.formula:
        return _integer_from_host(builder, whole.formula, span)
    value = builder.natural(whole, span)
    # A cast to an integer truncates by itself.
    source = builder.natural(scalar, span) if op == "trunc" else value
    integer = build.cast(source, Type.I64, ir.Overflow.FAULT)

    def recompute(wanted: Type) -> ir.Expression:
        return build.cast(value if wanted.is_float else integer, wanted)

    return Weak(integer, recompute=recompute, rounded=True)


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


def _integer_from_host(builder: Builder, whole: Formula, span: Span) -> Weak:
    """The Python int for a float that has been rounded."""
    builder.require_fit(whole, Type.I64, NO_INTEGER, span)
    number = Formula(f"i64({whole.text})", lambda given: Type.I64.convert(whole.compute(given)))
    return from_host(builder, number, ScalarKind.of_int(0), span)
