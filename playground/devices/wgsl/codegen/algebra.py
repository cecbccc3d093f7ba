"""Finds the float operands that a driver would simplify by the algebra of real numbers.

Drivers take `v - v` for 0, `(v + w) - v` for `w`, `1 + e > 1` for `e > 0`, and a product with a
mask for a choice. That loses a NaN, or the rounding that a compensated sum is there to measure.
They also multiply the constants of `v * 1e-30 * 1e-30` first, which gives 0.
"""

from __future__ import annotations

import numpy as np

from playground.compiler.ir import build, walk
from playground.compiler.ir import nodes as ir
from playground.compiler.ir.types import Type

# An expression as a sum: each term, and whether it is subtracted.
Terms = list[tuple[object, bool]]

_MOST_TERMS = 16  # the latest of a long sum; drivers look no further than a few
_FOLDED_WITH_ITSELF = ("subtract", "less_equal", "greater_equal")
_DIFFERENCES = (*_FOLDED_WITH_ITSELF, "less", "greater", "equal", "not_equal")


class Algebra:
    """It follows the assignments in the order of the text, as the emitter meets them."""

    def __init__(self, kernel: ir.Kernel) -> None:
        self._masks: set[ir.Variable] = set()
        self._sums: dict[ir.Variable, Terms] = {}
        for node in walk.statements(kernel.body):
            if isinstance(node, ir.Assign) and self._is_mask(node.value):
                self._masks.add(node.variable)

    def assign(self, variable: ir.Variable, value: ir.Expression) -> None:
        if variable.type.is_float:
            # A variable that starts at zero is a term of its own, for what a loop makes of it.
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
        """Whether the constants of two products in a row would leave the range if they met."""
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
