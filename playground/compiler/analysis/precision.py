"""Finds two ways in which float32 gives a wrong result where Python's floats would not.

In a sum such as `c + i * step`, the step may be too small to change the result. In `int(i / 3)`,
the integer may be too long for a float32.

Only expressions of coordinates, counters, scalar arguments and constants are looked at, since their
values are known at launch. Each is worked out for the first thread, the second and the last.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from playground.compiler.diagnostics import Span
from playground.compiler.ir import OPS, Launch, Type, nodes as ir, walk

_OPS = {
    *("add", "subtract", "multiply", "divide", "negative", "floor_divide", "modulo", "sqrt"),
    *("floor", "ceil", "trunc", "rint", "pow"),
}
_LAST_EXACT = 2**24  # float32 holds every integer up to this
# If the sum moves by more than this share of itself, a few equal neighbours do it no harm.
_WIDE_SPAN = 2.0**-8


class _Sum(NamedTuple):
    node: ir.Apply
    repeated: bool  # a loop adds its second operand to its first again and again


class Precision:
    def __init__(self, kernel: ir.Kernel) -> None:
        self._sources: dict[ir.Variable, ir.Expression | ir.For] = {}
        self._sums: list[_Sum] = []
        self._round_trips: list[tuple[Span, ir.Expression]] = []  # ints that pass through a float
        if not any(_is_sum(node) or _is_truncation(node) for node in walk.every_node(kernel)):
            return
        statements = list(walk.statements(kernel.body))
        assignments = Counter(map(walk.target, statements))
        loops = [node for node in statements if isinstance(node, ir.For | ir.While)]
        in_loops = {id(node) for loop in loops for node in walk.statements(loop.body)}
        firsts: dict[ir.Variable, ir.Expression] = {}
        for node in statements:
            for part in walk.parts(*walk.inputs(node)):
                if isinstance(part, ir.Apply) and _is_sum(part) and self._is_known(part):
                    self._sums.append(_Sum(part, repeated=False))
                elif _is_truncation(part) and self._is_known(source := walk.operands(part)[0]):
                    self._round_trips += [(part.span, n) for n in self._integers_in(source, set())]
            match node:
                case ir.For(counter) if all(map(self._is_known, walk.inputs(node))):
                    self._sources[counter] = node
                case ir.Assign(variable, value) if self._is_known(value):
                    (self._sources if assignments[variable] == 1 else firsts)[variable] = value
                case ir.Assign(variable, ir.Apply(op, (ir.Read(same), step)) as value):
                    steps = same is variable and assignments[variable] == 2 and variable in firsts
                    if steps and id(node) in in_loops and _is_sum(value) and self._is_known(step):
                        total = ir.Apply(op, (firsts[variable], step), Type.F32, span=node.span)
                        self._sums.append(_Sum(total, repeated=True))

    def _is_known(self, node: ir.Expression) -> bool:
        match node:
            case ir.Read(variable):
                return variable in self._sources
            case ir.Apply(op, operands):
                return op in _OPS and all(map(self._is_known, operands))
            case ir.Cast(value, type):
                return (type.is_float or not value.type.is_float) and self._is_known(value)
        return isinstance(node, ir.Const | ir.Parameter | ir.Extent | ir.Builtin)

    def _integers_in(self, node: ir.Expression, seen: set[ir.Variable]) -> Iterator[ir.Expression]:
        """The integers and powers that a known float is made of."""
        if node.type.is_integer or (isinstance(node, ir.Apply) and node.op == "pow"):
            yield node
        elif not isinstance(node, ir.Read):
            for operand in walk.operands(node):
                yield from self._integers_in(operand, seen)
        elif node.variable not in seen:
            seen.add(node.variable)
            if not isinstance(value := self._sources[node.variable], ir.For):
                yield from self._integers_in(value, seen)

    @property
    def may_warn(self) -> bool:
        return bool(self._sums or self._round_trips)

    def warnings(self, launch: Launch) -> tuple[str, ...]:
        if not self.may_warn:
            return ()
        found: dict[Span, str] = {}
        values: dict[ir.Variable, Any] = {}
        with np.errstate(all="ignore"):
            for node, repeated in self._sums:
                a, b = (self._samples(operand, launch, values) for operand in node.operands)
                b = -b if node.op == "subtract" else b
                moves = b if repeated else (a - a[0]) + (b - b[0])
                first, step, span = float(a[0] + b[0]), abs(moves[1]), abs(moves[2])
                gap = abs(float(np.spacing(np.float32(first))))
                if 0 < step < gap and span < _WIDE_SPAN * abs(first):
                    found.setdefault(node.span, _lost_step(node.span, first, gap, step))
            for place, integer in self._round_trips:
                if (largest := abs(self._samples(integer, launch, values)).max()) > _LAST_EXACT:
                    found.setdefault(place, _lost_digits(place, largest))
        return tuple(found.values())

    def _samples(self, node: ir.Expression, launch: Launch, values: dict[ir.Variable, Any]) -> Any:
        match node:
            case ir.Const(value):
                return np.full(3, float(value))
            case ir.Builtin(quantity) if count := launch.count(node):
                second = quantity is not ir.Quantity.BLOCK_IDX and count > 1
                return np.array([0.0, second, count - 1])
            case ir.Builtin() if launch.count(node) == 0:
                return np.zeros(3)
            case ir.Parameter() | ir.Extent() | ir.Builtin():
                return np.full(3, float(launch.value(node)))
            case ir.Read(variable):
                if variable not in values:
                    values[variable] = self._of_variable(variable, launch, values)
                return values[variable]
        operands = [self._samples(operand, launch, values) for operand in walk.operands(node)]
        return OPS[node.op].apply(*operands) if isinstance(node, ir.Apply) else operands[0]

    def _of_variable(
        self, variable: ir.Variable, launch: Launch, values: dict[ir.Variable, Any]
    ) -> Any:
        if not isinstance(source := self._sources[variable], ir.For):
            return self._samples(source, launch, values)
        start, stop, step = (self._samples(bound, launch, values) for bound in walk.inputs(source))
        return np.array([start[0], start[0] + step[0], stop[2]])


def _is_sum(node: ir.Node) -> bool:
    return isinstance(node, ir.Apply) and node.type is Type.F32 and node.op in ("add", "subtract")


def _is_truncation(node: ir.Node) -> bool:
    return isinstance(node, ir.Cast) and node.value.type is Type.F32 and node.type.is_integer


def _lost_digits(span: Span, largest: float) -> str:
    return (
        f"float32 loses the last digits in {span.text} on line {span.line}: it holds whole numbers "
        f"up to {_LAST_EXACT:,}, and one here reaches {largest:,.0f}. Divide integers with //, or "
        "cast them with f64(...)."
    )


def _lost_step(span: Span, first: float, gap: float, step: float) -> str:
    return (
        f"float32 loses the step in {span.text} on line {span.line}: near {first:.3g} its numbers "
        f"are {gap:.1g} apart, and the step is {step:.2g}. For float64, pass the scalars as "
        "np.float64(...), or cast them with f64(...)."
    )
