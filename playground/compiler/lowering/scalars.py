"""The numbers that a front end computes with: IR expressions, and Python's own ints and floats.

An IR expression has a type. A Python number is *weak*: as in NumPy, it takes the type of the value
that it is combined with.

Arithmetic on Python's numbers alone is done as Python does it, with exact integers and 64-bit
floats. Constants fold during lowering. Scalar arguments are not known then, so what is computed
from them becomes a `Formula` that the host evaluates at each launch.
"""

from __future__ import annotations

import enum
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.ir import Number, Type, build, nodes as ir, walk
from playground.compiler.ir.ops import OPS, PYTHON_SYMBOLS
from playground.compiler.lowering.demanded_bits import relaxed
from playground.compiler.lowering.limits import MAX_CONSTANT_BITS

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


_SIZE_OPS = EXACT.keys() - {"pow", "shift_left"}  # whose exact results stay short


@dataclass(frozen=True)
class Formula:
    """A value that the host can work out from the scalar arguments, in Python's own precision."""

    text: str
    compute: Callable[[Mapping[str, Number]], Number]


class Traits(enum.Flag):
    """What a weak number inherits from its operands."""

    NONE = 0
    WIDE = enum.auto()  # it needs its own width, so it widens a narrower operand
    WRAPS = enum.auto()  # it is made of 8- or 16-bit integers, so a store is expected to wrap it
    DOUBLE = enum.auto()  # a float made of long integers, which gives an integer by way of float64


@dataclass(frozen=True)
class Weak:
    """A Python int or float that is known only at run time."""

    natural: ir.Expression  # in its default type, for when no other operand gives it one
    traits: Traits = Traits.NONE
    # Works it out in another type, where that is more exact than a cast of `natural`.
    recompute: Callable[[Type], ir.Expression] | None = None
    formula: Formula | None = None
    rounded: bool = False  # an int made of whole floats, from which `recompute` makes a float
    of_sizes: ir.Expression | None = None  # the same int, in shapes and `block_dim` alone

    @property
    def needs_double(self) -> bool:
        return Traits.DOUBLE in self.traits and self.recompute is not None and not self.formula

    def retype(self, type: Type) -> ir.Expression:
        if type.is_integer and self.needs_double:
            return build.cast(self.retype(Type.F64), type)
        if self.recompute and type is not self.natural.type:
            return self.recompute(type)
        return build.cast(self.natural, type)


# A plain int or float is a weak constant. A bool is never weak: it is an `ir.Const`.
Scalar: TypeAlias = "int | float | Weak | ir.Expression"


@dataclass(frozen=True)
class ScalarKind:
    """A scalar's type. That of a weak one is its default, which for an int has 64 bits."""

    type: Type
    weak: bool
    traits: Traits = Traits.NONE

    @property
    def wide(self) -> bool:
        return Traits.WIDE in self.traits

    @staticmethod
    def of_int(value: int) -> ScalarKind:
        # An int beyond 64 bits can be combined with a float, but with no integer type.
        type = Type.I64 if Type.I64.holds(value) else Type.U64
        return ScalarKind(type, True, Traits.NONE if Type.I32.holds(value) else Traits.WIDE)


_TYPED = {type: ScalarKind(type, weak=False) for type in Type}


def kind_of(scalar: Scalar, default_float: Type) -> ScalarKind:
    if isinstance(scalar, float):
        return ScalarKind(default_float, weak=True)
    if isinstance(scalar, int):
        return ScalarKind.of_int(scalar)
    if isinstance(scalar, Weak):
        return ScalarKind(scalar.natural.type, True, scalar.traits)
    return _TYPED[scalar.type]


def constant_of(value: object) -> Number | None:
    if isinstance(value, ir.Const):
        return value.value
    return value if isinstance(value, int | float) else None


def run_time_part(scalar: Scalar) -> tuple[ir.Expression, ...]:
    if isinstance(scalar, int | float):
        return ()
    return (scalar.natural if isinstance(scalar, Weak) else scalar,)


def in_sizes(scalar: Scalar, span: Span) -> ir.Expression | None:
    """The integer as an expression of shapes, `block_dim` and constants, if it is one."""
    if isinstance(scalar, Weak):
        return scalar.of_sizes
    if isinstance(scalar, int | float):
        return build.const(scalar, Type.I64, span) if abs(scalar) < 2**63 else None
    parts = walk.parts(scalar)
    return scalar if all(part.type is Type.I64 and _is_size(part) for part in parts) else None


def _is_size(node: ir.Expression) -> bool:
    if isinstance(node, ir.Builtin):
        return node.quantity is ir.Quantity.BLOCK_DIM
    return isinstance(node, ir.Const | ir.Extent) or getattr(node, "op", "") in _SIZE_OPS


def convert(scalar: Scalar, type: Type, span: Span) -> ir.Expression:
    """An explicit cast. It wraps, so the operand may overflow in the bits that it drops."""
    if isinstance(scalar, int | float):
        return build.const(scalar, type, span)
    if not isinstance(scalar, Weak):
        return build.cast(scalar, type)
    value = scalar.retype(type)
    return relaxed(value, exact=False) if type is Type.I64 else value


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
