"""IR expressions as WGSL."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import assert_never

import numpy as np

from playground.compiler.ir import Type, build, nodes as ir, walk
from playground.devices.emission import ATOM, COORDINATES, Text, value_name
from playground.devices.wgsl.codegen import spelling
from playground.devices.wgsl.codegen.arrays import Arrays
from playground.devices.wgsl.codegen.features import is_pair
from playground.devices.wgsl.codegen.spelling import call, infix, library, spell_cast, spell_op
from playground.devices.wgsl.codegen.symbols import Symbols

_SHIFTS = {"shift_left": "<<", "shift_right": ">>"}
# Emulated 64-bit division is slow, and a driver cannot reduce it to a shift or a mask by itself.
_BY_POWERS_OF_TWO = {
    **dict.fromkeys(("floor_divide", "quotient"), "shift_right"),
    **dict.fromkeys(("modulo", "remainder"), "and"),
}


class Expressions:
    def __init__(self, kernel: ir.Kernel, symbols: Symbols, arrays: Arrays) -> None:
        self.symbols, self.arrays, self.features = symbols, arrays, symbols.features
        self.algebra = Algebra(kernel)

    def text(self, node: ir.Expression) -> Text:
        features = self.features
        match node:
            case ir.Const(value, type):
                literal = features.literal(value, type)
                return Text(literal, spelling.UNARY if literal[0] == "-" else ATOM)
            case ir.Read(variable):
                return Text(self.symbols.name(variable))
            case ir.Builtin(quantity, axis) if quantity in COORDINATES:
                return Text(f"{quantity.value}.{'xyz'[axis]}")
            case ir.Builtin(ir.Quantity.INDEX):
                return Text(self.symbols.names.of(node, value_name(node)))
            case ir.Parameter() | ir.Extent() | ir.Builtin():
                return Text(self.symbols.uniform(node))
            case ir.Apply():
                return self.apply(node)
            case ir.Cast(operand, type):
                return spell_cast(self.text(operand), operand.type, type, features)
            case ir.Bitcast(operand, type):
                return spelling.spell_bitcast(self.text(operand), operand.type, type, features)
            case ir.Choice(condition, then, otherwise):
                if logic := build.as_logic(node):
                    return self.logic(*logic)
                return call("select", *map(self.text, (otherwise, then, condition)))
            case ir.Load(_, indices):
                return self.arrays.load(node, self.texts(indices))
        assert_never(node)

    def texts(self, nodes: Iterable[ir.Expression]) -> list[Text]:
        return [self.text(node) for node in nodes]

    def logic(self, word: str, left: ir.Expression, right: ir.Expression) -> Text:
        def side(node: ir.Expression) -> str:
            same = (inner := build.as_logic(node)) and inner[0] == word
            return self.text(node).at_least(spelling.LOGIC if same else spelling.COMPARISON)

        symbol = "&&" if word == "and" else "||"
        return Text(f"{side(left)} {symbol} {side(right)}", spelling.LOGIC)

    def operands(self, node: ir.Apply) -> list[Text]:
        texts = self.texts(node.operands)
        type = self.features.working_type(node.operands[0].type)
        if type.is_float and not self.features.in_words(type):
            for position in self.algebra.to_hide(node):
                texts[position] = call(f"unforeseen_{type}", texts[position])
        return texts

    def apply(self, node: ir.Apply) -> Text:
        op, last, features = node.op, node.operands[-1], self.features
        type, operands = features.working_type(last.type), self.operands(node)
        constant = type.convert(last.value) if isinstance(last, ir.Const) else None
        if op in _SHIFTS and not is_pair(type) and constant in range(type.bits):
            return infix(_SHIFTS[op], spelling.BITS, operands[0], Text(f"{constant}u"))
        if op in _BY_POWERS_OF_TWO and is_pair(type) and (bits := _exponent(constant)) is not None:
            simple = _BY_POWERS_OF_TWO[op]
            literal = features.literal(bits if simple == "shift_right" else (1 << bits) - 1, type)
            return spell_op(simple, type, [operands[0], Text(literal)], features)
        if op == "random_bits" and features.loop_cap:
            # Mesa 22 follows every path through the rounds to see whether all threads agree, and
            # never ends if they do.
            self.symbols.needs_own_zero = True
            zero = spell_cast(Text("own_zero"), Type.U32, type, features)
            operands[1] = spell_op("xor", type, [zero, operands[1]], features)
        if type.is_float and not features.in_words(type):
            if op == "divide" and _has_exact_reciprocal(constant):
                return infix("/", spelling.PRODUCT, *operands)
            inverts = op == "divide" and build.is_constant(node.operands[0], 1)
            if inverts and f"reciprocal_{type}" in library(features):
                return call(f"reciprocal_{type}", operands[1])
        return spell_op(op, type, operands, features)


def _has_exact_reciprocal(number: object) -> bool:
    size = abs(number) if isinstance(number, float) else 0.0
    return 1e-30 < size < 1e30 and math.frexp(size)[0] == 0.5


def _exponent(number: object) -> int | None:
    is_power = isinstance(number, int) and number > 0 and number.bit_count() == 1
    return number.bit_length() - 1 if is_power and isinstance(number, int) else None


# An expression as a sum: each term, and whether it is subtracted.
Terms = list[tuple[object, bool]]

_MOST_TERMS = 16  # the latest of a long sum; drivers look no further than a few
_FOLDED_WITH_ITSELF = ("subtract", "less_equal", "greater_equal")
_DIFFERENCES = (*_FOLDED_WITH_ITSELF, "less", "greater", "equal", "not_equal")


class Algebra:
    """Finds the float operands that a driver would simplify by the algebra of real numbers.

    Drivers take `v - v` for 0, `(v + w) - v` for `w`, `1 + e > 1` for `e > 0`, and a product with a
    mask for a choice. That loses a NaN, or the rounding that a compensated sum is there to measure.
    They also multiply the constants of `v * 1e-30 * 1e-30` first, which gives 0. The emitter wraps
    such operands in `unforeseen_f32`, an identity function that the driver cannot fold.

    The emitter reports each assignment to `assign`, in the order of the text.
    """

    def __init__(self, kernel: ir.Kernel) -> None:
        self._masks: set[ir.Variable] = set()
        self._sums: dict[ir.Variable, Terms] = {}
        for node in walk.statements(kernel.body):
            if isinstance(node, ir.Assign) and self._is_mask(node.value):
                self._masks.add(node.variable)

    def assign(self, variable: ir.Variable, value: ir.Expression) -> None:
        if variable.type.is_float:
            # A variable that starts at zero counts as one term, since a loop may add to it.
            self._sums[variable] = self._terms(value)[-_MOST_TERMS:] or [(variable, False)]

    def to_hide(self, node: ir.Apply) -> list[int]:
        """The positions of the operands that the driver must not see through."""
        op, operands = node.op, node.operands
        if op in ("multiply", "divide", "fma"):
            factors = enumerate(operands[: 1 if op == "divide" else 2])
            return [
                at
                for at, n in factors
                if build.is_constant(n, 0) or self._is_mask(n) or self._overflows(n, node)
            ]
        if op in _FOLDED_WITH_ITSELF and operands[0] == operands[1]:
            return [1]
        if op == "add" or op in _DIFFERENCES:
            left, right = map(self._terms, operands)
            if any((term, minus ^ (op == "add")) in left for term, minus in right):
                return [at for at, operand in enumerate(operands) if self._is_sum(operand)]
        return []

    def _terms(self, node: ir.Expression) -> Terms:
        match node:
            case ir.Apply("add", (left, right)):
                return self._terms(left) + self._terms(right)
            case ir.Apply("subtract", (left, right)):
                return self._terms(left) + _negated(self._terms(right))
            case ir.Apply("negative", (operand,)):
                return _negated(self._terms(operand))
            case ir.Const(value):
                return [(abs(value), value < 0)] if value else []
            case ir.Read(variable):
                return self._sums.get(variable, [(variable, False)])
        return [(node, False)]

    def _is_sum(self, node: ir.Expression) -> bool:
        return len(self._terms(node)) > 1

    def _overflows(self, factor: ir.Expression, product: ir.Apply) -> bool:
        """Whether the constants of two products in a row would overflow if folded into one."""
        if (outer := _scale(product)) is None or (inner := _scale(self._terms(factor))) is None:
            return False
        info = np.finfo(product.type.dtype)
        return not float(info.tiny) <= abs(outer * inner) <= float(info.max)

    def _is_mask(self, node: ir.Expression) -> bool:
        """Whether a condition makes it zero."""
        match node:
            case ir.Cast(value):
                return value.type is Type.BOOL or self._is_mask(value)
            case ir.Choice(_, then, otherwise):
                return any(build.is_constant(n, 0) or self._is_mask(n) for n in (then, otherwise))
            case ir.Apply("add" | "subtract" | "negative", operands):  # such as 1 - mask
                return all(self._is_mask(n) for n in operands if not isinstance(n, ir.Const))
        return isinstance(node, ir.Read) and node.variable in self._masks


def _scale(product: object) -> float | None:
    """The constant by which an expression, or a lone term, multiplies something."""
    match product:
        case [(term, _)]:
            return _scale(term)
        case ir.Apply("multiply", (ir.Const(value), _) | (_, ir.Const(value))):
            return float(value)
        case ir.Apply("divide", (_, ir.Const(value))) if value:
            return 1 / value
    return None


def _negated(terms: Terms) -> Terms:
    return [(term, not minus) for term, minus in terms]
