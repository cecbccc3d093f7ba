"""Finds the vectors that start at a multiple of four elements, for every thread of one launch.

An integer's *factor* is the largest of 1, 2 and 4 that is known to divide it. Wrapping keeps the
low bits, so a factor survives overflow. A variable has the least factor of all that it is given.
"""

from __future__ import annotations

import math

from playground.compiler.ir import Launch, nodes as ir, walk

QUAD = 4
# What divides all the operands of these divides their result too.
_COMMON = {
    *("add", "subtract", "negative", "abs", "minimum", "maximum"),
    *("modulo", "remainder", "truncate_modulo", "or", "xor", "from_end"),
}


def aligned_vectors(kernel: ir.Kernel, launch: Launch) -> frozenset[int]:
    """The `id` of each access that begins a quad of a vector, at a multiple of four."""
    moves = (node for node in walk.accesses(kernel) if not isinstance(node, ir.Atomic))
    if not (firsts := [move for move in moves if move.part and move.part.begins_quad]):
        return frozenset()
    factors = _Factors(kernel, launch)
    return frozenset(id(move) for move in firsts if factors.of_position(move) == QUAD)


class _Factors:
    def __init__(self, kernel: ir.Kernel, launch: Launch) -> None:
        self._launch = launch
        self._variables: dict[ir.Variable, int] = {}  # one that is absent holds zero so far
        sources: list[tuple[ir.Variable, ir.Expression]] = []
        for node in walk.statements(kernel.body):
            if isinstance(node, ir.Assign):
                sources.append((node.variable, node.value))
            elif isinstance(node, ir.For):
                sources += [(node.counter, node.start), (node.counter, node.step)]
            elif variable := walk.target(node):
                self._variables[variable] = 1
        sources = [(variable, value) for variable, value in sources if variable.type.is_integer]
        changed = True
        while changed:
            changed = False
            for variable, value in sources:
                if (factor := self.of(value)) < self._variables.get(variable, QUAD):
                    self._variables[variable], changed = factor, True

    def of_position(self, move: ir.Load | ir.Store) -> int:
        """In row-major order, if the access is inside its array."""
        factor = QUAD
        for index, length in zip(move.indices, self._launch.shape(move.array), strict=True):
            if length != 1:
                factor = math.gcd(factor * length, self.of(index))
        return factor

    def of(self, node: ir.Expression) -> int:
        if not node.type.is_integer:
            return 1
        match node:
            case ir.Const(value):
                return math.gcd(int(value), QUAD)
            case ir.Read(variable):
                return self._variables.get(variable, QUAD)
            case ir.Builtin() if self._launch.count(node) is not None:
                return 1
            case ir.Parameter(name) if name in self._launch.ranges:
                return 1
            case ir.Parameter() | ir.Extent() | ir.Builtin():
                return math.gcd(int(self._launch.value(node)), QUAD)
            case ir.Cast(value):
                return self.of(value)
            case ir.Choice(_, then, otherwise):
                return min(self.of(then), self.of(otherwise))
            case ir.Apply(op, operands) if op in _COMMON:
                return min(map(self.of, operands))
            case ir.Apply("and", operands):
                return max(map(self.of, operands))
            case ir.Apply("multiply", (left, right)):
                return min(self.of(left) * self.of(right), QUAD)
            case ir.Apply("shift_left", (left, ir.Const(value=int(count)))) if count > 0:
                return min(self.of(left) << min(count, 2), QUAD)
        return 1
