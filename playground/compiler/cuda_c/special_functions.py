"""The maths functions that are written in the Python kernel language, spliced into C's kernels."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from types import FunctionType
from typing import Any, cast

from playground.compiler.diagnostics import Span
from playground.compiler.frontend.lower import read_kernel
from playground.compiler.ir import build, nodes as ir, walk
from playground.compiler.language import formulas, special
from playground.compiler.lowering.builder import Builder
from playground.compiler.lowering.scalars import ScalarKind
from playground.compiler.lowering.signature import ArrayKind, ConstantKind, Kind, Sizes

SPECIAL = {function.__name__: function for function in (*special.FUNCTIONS, formulas.cbrt)}


def _apply(function: Any, x: Any, result: Any) -> None:
    result[0] = function(x)


def special_function(out: Builder, name: str, x: ir.Expression, span: Span) -> ir.Expression:
    kinds: dict[str, Kind] = {
        "function": ConstantKind(SPECIAL[name], name),
        "x": ScalarKind(x.type, weak=False),
        "result": ArrayKind(x.type, 1),
    }
    body = (
        read_kernel(cast(FunctionType, _apply)).lower(kinds, None, Sizes({}, (1, 1, 1))).kernel.body
    )
    operand, result = out.temporary(x), ir.Variable(name, x.type)

    def expression(_: ir.Expression, node: ir.Expression) -> ir.Expression:
        return operand if isinstance(node, ir.Parameter) else replace(node, span=span)

    def statement(_: ir.Statement, node: ir.Statement) -> Iterable[ir.Statement]:
        if isinstance(node, ir.Store) and node.array.space is ir.Space.GLOBAL:
            return [ir.Assign(result, node.value, span=span)]
        return [replace(node, span=span)]

    out.emit(*walk.rewrite(body, expression, statement))
    return build.read(result, span)
