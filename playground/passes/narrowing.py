"""Does the 64-bit arithmetic of Numba's kernels in 32 bits, wherever the result is the same."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from playground.analysis.ranges import Magnitudes
from playground.ir import build, walk
from playground.ir import nodes as ir
from playground.ir.ops import OPS, Rule
from playground.ir.types import Type

_LONG = (Type.I64, Type.U64)
# The low bits of their results depend only on the low bits of their operands.
_WRAPPING = ("add", "subtract", "multiply", "negative", "and", "or", "xor", "invert")
# Rounding their float64 result to float32 gives just what float32 arithmetic does.
_ROUNDED_ONCE = ("add", "subtract", "multiply", "divide", "sqrt", "negative", "abs")
_NEVER_REACHED = {"minimum": Type.I32.highest, "maximum": Type.I32.lowest}


def narrow(kernel: ir.Kernel, magnitudes: Magnitudes) -> ir.Kernel:
    """Every expression keeps its type, so narrow work stands inside a cast until that is undone."""
    large, signed = magnitudes
    kept = {
        variable
        for node in walk.statements(kernel.body)
        if (variable := node.counter if isinstance(node, ir.For) else walk.target(node))
        and not isinstance(node, ir.Declare)
        and (not isinstance(node, ir.Assign | ir.For) or large & set(map(id, walk.inputs(node))))
    }
    small: dict[ir.Variable, ir.Variable] = {}

    def smaller(variable: ir.Variable) -> ir.Variable | None:
        if variable.type not in _LONG or variable in kept:
            return None
        return small.setdefault(variable, ir.Variable(variable.name, Type.I32))

    def fits(original: ir.Expression, node: ir.Expression) -> bool:
        if isinstance(original, ir.Read) and smaller(original.variable):
            return True
        exact = isinstance(node, ir.Cast) and _is_short(node.value.type)
        return id(original) not in large or (exact and node.type is Type.I64)

    def expression(original: ir.Expression, node: ir.Expression) -> ir.Expression:
        if len(walk.operands(node)) != len(walk.operands(original)):  # it has folded
            return node
        pairs = list(zip(walk.operands(original), walk.operands(node), strict=True))
        match node:
            case ir.Read(variable) if short := smaller(variable):
                return build.cast(build.read(short, node.span), node.type)
            case ir.Apply("from_end", (index, _)) if id(pairs[0][0]) not in signed:
                return index
            case ir.Apply(op, (value, ir.Const(end))) if (
                value.type in _LONG and _NEVER_REACHED.get(op) == end and fits(*pairs[0])
            ):
                return value
            case ir.Apply(op, operands) if operands[0].type in _LONG and op != "random_bits":
                if id(original) not in large and all(fits(*pair) for pair in pairs):
                    result = build.apply(op, *map(_low_word, operands), span=node.span)
                    return build.cast(result, node.type)
            case ir.Apply(op, operands) if OPS[op].rule is Rule.COMPARISON:
                return _in_single(op, operands, node) or node
            case ir.Choice(condition, then, otherwise) if node.type in _LONG:
                if fits(*pairs[1]) and fits(*pairs[2]):
                    arms = _low_word(then), _low_word(otherwise)
                    return build.cast(build.choice(condition, *arms, node.span), node.type)
            case ir.Cast(value, type) if value.type in _LONG:
                if fits(*pairs[0]) or (type.is_integer and type.bits <= 32):
                    return build.cast(_low_word(value), type)
            case ir.Cast(ir.Apply(op, operands), Type.F32) if op in _ROUNDED_ONCE:
                return _in_single(op, operands, node) or node
            case ir.Cast(value, Type.F32):
                return _single(value) or node
        return node

    def statement(_: ir.Statement, node: ir.Statement) -> Iterable[ir.Statement]:
        match node:
            case ir.Assign(variable, value) if short := smaller(variable):
                return [replace(node, variable=short, value=_low_word(value))]
            case ir.Declare(variable) if short := smaller(variable):
                return [replace(node, variable=short)]
            case ir.For(counter, start, stop, step) if short := smaller(counter):
                start, stop, step = map(_low_word, (start, stop, step))
                return [replace(node, counter=short, start=start, stop=stop, step=step)]
        return [node]

    return replace(kernel, body=walk.rewrite(kernel.body, expression, statement))


def _is_short(type: Type) -> bool:
    return not type.is_float and Type.I32.includes(type)


def _low_word(node: ir.Expression) -> ir.Expression:
    match node:
        case ir.Cast(value) if not value.type.is_float:
            return _low_word(value) if value.type in _LONG else build.cast(value, Type.I32)
        case ir.Parameter():
            return replace(node, type=Type.I32)
        case ir.Apply(op, operands) if op in _WRAPPING:
            return build.apply(op, *map(_low_word, operands), span=node.span)
    return build.cast(node, Type.I32)


def _single(node: ir.Expression) -> ir.Expression | None:
    """A float64 as a float32, if it is known to be one exactly."""
    match node:
        case ir.Cast(value, Type.F64) if value.type.bits <= 16 or value.type is Type.F32:
            return build.cast(value, Type.F32)
        case ir.Const(number, Type.F64) if Type.F32.convert(number) == number:
            return build.cast(node, Type.F32)
    return None


def _in_single(
    op: str, operands: Iterable[ir.Expression], node: ir.Expression
) -> ir.Expression | None:
    singles = list(map(_single, operands))
    exact = [single for single in singles if single is not None]
    return build.apply(op, *exact, span=node.span) if len(exact) == len(singles) else None
