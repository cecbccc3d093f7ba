"""IR expressions as WGSL."""

from __future__ import annotations

import math
from typing import assert_never

from playground.compiler.ir import build
from playground.compiler.ir import nodes as ir
from playground.compiler.ir.types import Type
from playground.devices.emission import ATOM, Text, value_name
from playground.devices.wgsl.codegen.algebra import Algebra
from playground.devices.wgsl.codegen.arrays import Arrays
from playground.devices.wgsl.codegen.features import is_pair
from playground.devices.wgsl.codegen.functions import library
from playground.devices.wgsl.codegen.spelling import (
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
from playground.devices.wgsl.codegen.symbols import Symbols

COORDINATES = (ir.Quantity.THREAD_IDX, ir.Quantity.BLOCK_IDX, ir.Quantity.GLOBAL_IDX)
_SHIFTS = {"shift_left": "<<", "shift_right": ">>"}
# A division of pairs of words is slow, and a driver cannot see these short cuts through it.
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
                return spell_cast(self.text(operand), operand.type, type, features)
            case ir.Bitcast(operand, type):
                return spell_bitcast(self.text(operand), operand.type, type, features)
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

    def operands(self, node: ir.Apply) -> list[Text]:
        texts = [self.text(operand) for operand in node.operands]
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
            return infix(_SHIFTS[op], BITS, operands[0], Text(f"{constant}u"))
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
                return infix("/", PRODUCT, *operands)
            inverts = op == "divide" and build.is_constant(node.operands[0], 1)
            if inverts and f"reciprocal_{type}" in library(features):
                return call(f"reciprocal_{type}", operands[1])
        return spell_op(op, type, operands, features)


def _has_exact_reciprocal(number: object) -> bool:
    return (
        isinstance(number, float)
        and abs(math.frexp(number)[0]) == 0.5
        and 1e-30 < abs(number) < 1e30
    )


def _exponent(number: object) -> int | None:
    is_power = isinstance(number, int) and number > 0 and number.bit_count() == 1
    return number.bit_length() - 1 if is_power and isinstance(number, int) else None
