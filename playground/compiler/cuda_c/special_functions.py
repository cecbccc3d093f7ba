"""The maths functions that are written in the Python kernel language, spliced into C's kernels."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from types import FunctionType
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import Span
from playground.compiler.frontend.lower import read_kernel
from playground.compiler.ir import Type, build, nodes as ir, walk
from playground.compiler.language import formulas, special
from playground.compiler.lowering.builder import Builder
from playground.compiler.lowering.scalars import ScalarKind
from playground.compiler.lowering.signature import ArrayKind, ConstantKind, Kind, Sizes

Tables = dict[ir.Array, NDArray[Any]]
SPECIAL = {function.__name__: function for function in (*special.FUNCTIONS, formulas.cbrt)}


def _apply(function: Any, x: Any, result: Any) -> None:
    result[0] = function(x)


@cache
def _lowered(name: str, type: Type) -> tuple[ir.Block, Tables]:
    kinds: dict[str, Kind] = {
        "function": ConstantKind(SPECIAL[name], name),
        "x": ScalarKind(type, weak=False),
        "result": ArrayKind(type, 1),
    }
    lowered = read_kernel(cast(FunctionType, _apply)).lower(kinds, None, Sizes({}, (1, 1, 1)))
    _, *tables = lowered.kernel.arrays
    own = {table: replace(table, name=f"{name}.{type}.{table.name}") for table in tables}
    kernel = walk.map_accesses(
        lowered.kernel, lambda _, n: replace(n, array=own.get(n.array, n.array))
    )
    return kernel.body, {own[t]: np.asarray(lowered.global_arrays[t.name]()) for t in tables}


def special_function(
    out: Builder, tables: Tables, name: str, x: ir.Expression, span: Span
) -> ir.Expression:
    """It adds the arrays of constants that the function reads to `tables`."""
    body, needed = _lowered(name, x.type)
    tables |= needed
    operand, result = out.temporary(x), ir.Variable(name, x.type)

    def expression(_: ir.Expression, node: ir.Expression) -> ir.Expression:
        return operand if isinstance(node, ir.Parameter) else replace(node, span=span)

    def statement(_: ir.Statement, node: ir.Statement) -> Iterable[ir.Statement]:
        if isinstance(node, ir.Store) and node.array.space is ir.Space.GLOBAL:
            return [ir.Assign(result, node.value, span=span)]
        return [replace(node, span=span)]

    out.emit(*walk.rewrite(body, expression, statement))
    return build.read(result, span)
