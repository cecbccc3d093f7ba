"""Gives a kernel's floats another width, so that a comparison can measure their rounding.

It works on the IR, where every choice that depends on a type has been made: the result takes the
same compile-time branches as the kernel that the user runs.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from playground.diagnostics import CompileError
from playground.ir import build, walk
from playground.ir import nodes as ir
from playground.ir.types import Type

FACTOR = "rounding factor"  # the parameter that `scale_fractions` adds
_ARITHMETIC = {"add", "subtract", "multiply", "divide", "fma"}
_TO_WHOLE = {"floor", "ceil", "trunc", "rint", "sign", "floor_divide"}


def convert_floats(
    kernel: ir.Kernel, types: Mapping[Type, Type]
) -> tuple[ir.Kernel, dict[str, float]]:
    """The kernel with these types replaced, and the values of the parameters that it has gained.

    Each constant that is not exact in its type, or in float32, becomes a parameter, so a launch can
    try other values for it without compiling again. Prints and asserts are dropped.
    """
    constants: dict[str, float] = {}

    def new(type: Type) -> Type:
        return types.get(type, type)

    @cache
    def variable(old: ir.Variable) -> ir.Variable:
        return replace(old, type=new(old.type)) if old.type in types else old

    @cache
    def array(old: ir.Array) -> ir.Array:
        if new(old.type) is old.type:
            return old
        if old.base:
            raise CompileError(f"{old.name} shares its bytes with an array of another type")
        return replace(old, type=new(old.type), whole=old.whole and array(old.whole))

    def expression(node: ir.Expression) -> ir.Expression:
        operands = tuple(map(expression, walk.operands(node)))
        match node:
            case ir.Const(value, type) if type in types:
                if not math.isfinite(value) or node.intended == value == Type.F32.convert(value):
                    return build.const(value, new(type), node.span)
                name = f"constant({node.intended!r})"
                constants[name] = node.intended
                return ir.Parameter(name, new(type), span=node.span)
            case ir.Read():
                return replace(node, variable=variable(node.variable))
            case ir.Parameter():
                return replace(node, type=new(node.type))
            case ir.Extent():
                return replace(node, array=array(node.array))
            case ir.Load():
                return replace(node, array=array(node.array), indices=operands)
            case ir.Cast():
                return build.cast(operands[0], new(node.type), node.overflow)
            case ir.Bitcast(value, type):  # the bits mean something only at the original width
                bits = build.bitcast(build.cast(operands[0], value.type), type, node.span)
                return build.cast(bits, new(type))
        return walk.with_operands(node, operands)

    def statement(node: ir.Statement) -> ir.Statement:
        node = walk.with_inputs(node, tuple(map(expression, walk.inputs(node))))
        if isinstance(node, ir.Store | ir.Atomic | ir.Allocate):
            node = replace(node, array=array(node.array))
        if isinstance(node, ir.Assign | ir.Declare | ir.Atomic | ir.Collective) and node.variable:
            node = replace(node, variable=variable(node.variable))
        return walk.map_blocks(node, block)

    def block(nodes: ir.Block) -> ir.Block:
        return tuple(statement(node) for node in nodes if not _is_message(node))

    converted = replace(kernel, arrays=tuple(map(array, kernel.arrays)), body=block(kernel.body))
    return converted, constants


def scale_fractions(kernel: ir.Kernel) -> ir.Kernel | None:
    """The kernel with `FACTOR` on each sum or product that another formula may round otherwise.

    Those are the ones made from a float parameter, as which `convert_floats` gives a constant such
    as 0.3, or from a quotient such as x / 3. The result is None if there are none.
    """
    fractions: set[ir.Variable] = set()

    def is_fraction(node: ir.Expression) -> bool:
        match node:
            case _ if not node.type.is_float:
                return False
            case ir.Parameter():
                return True
            case ir.Read():
                return node.variable in fractions
            case ir.Apply(op) if op in _TO_WHOLE:
                return False
            case ir.Apply("divide", (_, by)):
                if not isinstance(by, ir.Const) or abs(math.frexp(by.value)[0]) != 0.5:
                    return True
        return any(map(is_fraction, walk.operands(node)))

    def expression(node: ir.Expression) -> ir.Expression:
        node = walk.with_operands(node, tuple(map(expression, walk.operands(node))))
        if isinstance(node, ir.Apply) and node.op in _ARITHMETIC and is_fraction(node):
            factor = ir.Parameter(FACTOR, node.type, span=node.span)
            return build.apply("multiply", node, factor, span=node.span)
        return node

    def statement(node: ir.Statement) -> ir.Statement:
        node = walk.with_inputs(node, tuple(map(expression, walk.inputs(node))))
        if (variable := walk.target(node)) and any(map(is_fraction, walk.inputs(node))):
            fractions.add(variable)
        return walk.map_blocks(node, block)

    def block(nodes: ir.Block) -> ir.Block:
        return tuple(map(statement, nodes))

    body = block(kernel.body)
    scaled = any(isinstance(n, ir.Parameter) and n.name == FACTOR for n in walk.nodes(body))
    return replace(kernel, body=body) if scaled else None


def _is_message(node: ir.Statement) -> bool:
    return isinstance(node, ir.Print) or (isinstance(node, ir.Fault) and bool(node.assertion))
