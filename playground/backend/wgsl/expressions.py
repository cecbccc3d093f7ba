"""IR expressions as WGSL."""

from __future__ import annotations

import math
from typing import assert_never

from playground.backend.emission import ATOM, Text, value_name
from playground.backend.wgsl.arrays import Arrays
from playground.backend.wgsl.functions import library
from playground.backend.wgsl.spelling import (
    BITS,
    COMPARISON,
    LOGIC,
    PRODUCT,
    UNARY,
    call,
    infix,
    spell_bitcast,
    spell_cast,
    spell_op,
)
from playground.backend.wgsl.symbols import Symbols
from playground.backend.wgsl.target import is_pair
from playground.ir import build, walk
from playground.ir import nodes as ir
from playground.ir.types import Type

COORDINATES = (ir.Quantity.THREAD_IDX, ir.Quantity.BLOCK_IDX, ir.Quantity.GLOBAL_IDX)
_SHIFTS = {"shift_left": "<<", "shift_right": ">>"}
# A division of pairs of words is slow, and a driver cannot see these short cuts through it.
_BY_POWERS_OF_TWO = {
    **dict.fromkeys(("floor_divide", "quotient"), "shift_right"),
    **dict.fromkeys(("modulo", "remainder"), "and"),
}
# Drivers take `v - v` for 0, and so on, even if v is NaN.
_FOLDED_WITH_ITSELF = ("subtract", "less_equal", "greater_equal")


class Expressions:
    def __init__(self, kernel: ir.Kernel, symbols: Symbols, arrays: Arrays) -> None:
        self.symbols, self.arrays, self.target = symbols, arrays, symbols.target
        self.masks = _mask_variables(kernel)

    def text(self, node: ir.Expression) -> Text:
        target = self.target
        match node:
            case ir.Const(value, type):
                literal = target.literal(value, type)
                return Text(literal, UNARY if literal[0] == "-" else ATOM)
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
                return spell_cast(self.text(operand), operand.type, type, target)
            case ir.Bitcast(operand, type):
                return spell_bitcast(self.text(operand), operand.type, type, target)
            case ir.Choice(condition, then, otherwise):
                if logic := build.as_logic(node):
                    return self.logic(*logic)
                return call("select", *map(self.text, (otherwise, then, condition)))
            case ir.Load(_, indices):
                return self.arrays.load(node, [self.text(index) for index in indices])
        assert_never(node)

    def logic(self, word: str, left: ir.Expression, right: ir.Expression) -> Text:
        def side(node: ir.Expression) -> str:
            same = (inner := build.as_logic(node)) and inner[0] == word
            return self.text(node).at_least(LOGIC if same else COMPARISON)

        return Text(f"{side(left)} {'&&' if word == 'and' else '||'} {side(right)}", LOGIC)

    def apply(self, node: ir.Apply) -> Text:
        op, last, target = node.op, node.operands[-1], self.target
        type, operands = target.working_type(last.type), [self.text(o) for o in node.operands]
        constant = type.convert(last.value) if isinstance(last, ir.Const) else None
        if op in _SHIFTS and not is_pair(type) and constant in range(type.bits):
            return infix(_SHIFTS[op], BITS, operands[0], Text(f"{constant}u"))
        if op in _BY_POWERS_OF_TWO and is_pair(type) and (bits := _exponent(constant)) is not None:
            simple = _BY_POWERS_OF_TWO[op]
            literal = target.literal(bits if simple == "shift_right" else (1 << bits) - 1, type)
            return spell_op(simple, type, [operands[0], Text(literal)], target)
        if op == "random_bits" and target.loop_cap:
            # Mesa 22 follows every path through the rounds to see whether all threads agree, and
            # never ends if they do.
            self.symbols.needs_own_zero = True
            zero = spell_cast(Text("own_zero"), Type.U32, type, target)
            operands[1] = spell_op("xor", type, [zero, operands[1]], target)
        if type.is_float and not target.in_words(type):
            self.hide_from_driver(node, operands)
            if op == "divide" and _has_exact_reciprocal(constant):
                return infix("/", PRODUCT, *operands)
            inverts = op == "divide" and build.is_constant(node.operands[0], 1)
            if inverts and f"reciprocal_{type}" in library(target):
                return call(f"reciprocal_{type}", operands[1])
        return spell_op(op, type, operands, target)

    def hide_from_driver(self, node: ir.Apply, operands: list[Text]) -> None:
        """Wraps the operands that a driver would simplify by the algebra of real numbers."""
        hidden = set()
        if node.op in _FOLDED_WITH_ITSELF and node.operands[0] == node.operands[1]:
            hidden.add(1)
        if node.op in ("multiply", "divide", "fma"):
            for position, operand in enumerate(node.operands[: 1 if node.op == "divide" else 2]):
                if build.is_constant(operand, 0) or _is_mask(operand, self.masks):
                    hidden.add(position)
        for position in hidden:
            type = self.target.working_type(node.operands[position].type)
            operands[position] = call(f"unforeseen_{type}", operands[position])


def _has_exact_reciprocal(number: object) -> bool:
    return (
        isinstance(number, float)
        and abs(math.frexp(number)[0]) == 0.5
        and 1e-30 < abs(number) < 1e30
    )


def _exponent(number: object) -> int | None:
    is_power = isinstance(number, int) and number > 0 and number.bit_count() == 1
    return number.bit_length() - 1 if is_power and isinstance(number, int) else None


def _is_mask(node: ir.Expression, masks: set[ir.Variable]) -> bool:
    """Whether a condition makes it zero. Drivers turn a product with it into a choice."""
    match node:
        case ir.Cast(value):
            return value.type is Type.BOOL or _is_mask(value, masks)
        case ir.Choice(_, then, otherwise):
            return any(build.is_constant(n, 0) or _is_mask(n, masks) for n in (then, otherwise))
        case ir.Apply("add" | "subtract" | "negative", operands):  # such as 1 - mask
            others = [n for n in operands if not isinstance(n, ir.Const)]
            return all(_is_mask(n, masks) for n in others)
    return isinstance(node, ir.Read) and node.variable in masks


def _mask_variables(kernel: ir.Kernel) -> set[ir.Variable]:
    found: set[ir.Variable] = set()
    for node in walk.statements(kernel.body):
        if isinstance(node, ir.Assign) and _is_mask(node.value, found):
            found.add(node.variable)
    return found
