"""Gives a kernel's floats another width, so that a comparison can measure their rounding.

It works on the IR, where every choice that depends on a type has been made: the result takes the
same compile-time branches as the kernel that the user runs.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Set
from dataclasses import replace
from functools import cache

from playground.compiler.diagnostics import CompileError
from playground.compiler.ir import OPS, Type, build, nodes as ir, walk

FACTOR = "rounding factor"  # the parameter that `scale_fractions` and `scale_functions` add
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

    def is_fraction(node: ir.Expression) -> bool | None:
        match node:
            case _ if not node.type.is_float:
                return False
            case ir.Parameter():
                return True
            case ir.Apply(op) if op in _TO_WHOLE:
                return False
            case ir.Apply("divide", (_, by)):
                if not isinstance(by, ir.Const) or abs(math.frexp(by.value)[0]) != 0.5:
                    return True
        return None

    return _scaled(kernel, is_fraction, lambda op, marked: marked and op in _ARITHMETIC)


def scale_functions(kernel: ir.Kernel, arrays: Set[str]) -> ir.Kernel | None:
    """The kernel with `FACTOR` on each maths function whose operands use only these arrays."""

    def is_other_data(node: ir.Expression) -> bool | None:
        return node.array.name not in arrays if isinstance(node, ir.Load) else None

    def is_wanted(op: str, marked: bool) -> bool:
        return not marked and OPS[op].rule is OPS["cos"].rule and op not in _ARITHMETIC | _TO_WHOLE

    return _scaled(kernel, is_other_data, is_wanted)


def _scaled(
    kernel: ir.Kernel,
    mark: Callable[[ir.Expression], bool | None],
    is_wanted: Callable[[str, bool], bool],
) -> ir.Kernel | None:
    """Where `mark` gives None, a value is marked if anything that it is made from is."""
    variables: set[ir.Variable] = set()

    def is_marked(node: ir.Expression) -> bool:
        if (marked := mark(node)) is not None:
            return marked
        if isinstance(node, ir.Read):
            return node.variable in variables
        return any(map(is_marked, walk.operands(node)))

    def expression(old: ir.Expression, new: ir.Expression) -> ir.Expression:
        if isinstance(old, ir.Apply) and old.type.is_float and is_wanted(old.op, is_marked(old)):
            factor = ir.Parameter(FACTOR, old.type, span=old.span)
            return build.apply("multiply", new, factor, span=old.span)
        return new

    for statement in walk.statements(kernel.body):
        if (variable := walk.target(statement)) and any(map(is_marked, walk.inputs(statement))):
            variables.add(variable)
    body = walk.rewrite(kernel.body, expression)
    scaled = any(isinstance(n, ir.Parameter) and n.name == FACTOR for n in walk.nodes(body))
    return replace(kernel, body=body) if scaled else None


def _is_message(node: ir.Statement) -> bool:
    return isinstance(node, ir.Print) or (isinstance(node, ir.Fault) and bool(node.assertion))
