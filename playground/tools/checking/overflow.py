"""Finds integers that wrap in a type that the user chose."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from playground.compiler.ir import nodes as ir
from playground.compiler.ir.ops import PYTHON_SYMBOLS
from playground.compiler.ir.types import Type, type_of_dtype
from playground.devices.sim import numbers
from playground.devices.sim.threads import Lanes
from playground.tools.checking.misuse import Checker, Example

_SYMBOLS = PYTHON_SYMBOLS | {"pow": "**"}


class Overflows(Checker):
    def may_wrap(
        self, node: ir.Node, op: str, lanes: Lanes, operands: Sequence[Any], result: Any
    ) -> None:
        if isinstance(node, ir.Collective):
            sums = numbers.collective(op, Type.F64, lanes, [operands[0].astype(np.float64)])
            wrapped = numbers.far_from(sums, result)
        else:
            wrapped = numbers.wrapped(op, operands, result)
        if not wrapped.any():
            return
        places = np.flatnonzero(numbers.each(wrapped, lanes))

        def example() -> Example:
            *given, got = (numbers.each(v, lanes)[places[0]].item() for v in (*operands, result))
            threads, type = self.examples(lanes[places]), type_of_dtype(result.dtype)
            if op == "cast":
                what = str(given[0])
                remedy = f"Use an array of a wider type, or write {type}(...) if that is meant."
            else:
                what = _spelt(op, given) if isinstance(node, ir.Apply | ir.Atomic) else "this sum"
                wider = "f64" if type is Type.I64 else "i64"
                remedy = (
                    f"NumPy wraps in the same way. Work in {wider}, as in {wider}(a) * b; or, if "
                    "it is meant to wrap, in an unsigned type."
                )
            hint = f"{self.findings.who(threads[0])} gets {got}.\n{remedy}"
            return f"{what} does not fit in {type}", hint, threads, None

        self.findings.add("overflow", None, [node.span], len(places), example)


def _spelt(op: str, operands: Sequence[int]) -> str:
    if op in _SYMBOLS:
        return f"{operands[0]} {_SYMBOLS[op]} {operands[1]}"
    return f"{'-' if op == 'negative' else op}({operands[0]})"
