"""Indexes a tuple with a run-time value, by putting its items in memory."""

from __future__ import annotations

import math
from collections.abc import Hashable
from functools import reduce

import numpy as np

from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.frontend import captures, outlines, values
from playground.compiler.frontend.context import Context, Table
from playground.compiler.frontend.values import (
    Value,
)
from playground.compiler.ir import Type, build, nodes as ir, walk
from playground.compiler.lowering.scalars import Weak


def look_up(context: Context, items: tuple[Value, ...], index: ir.Expression, span: Span) -> Value:
    """A row comes out as a tuple."""
    table = context.tables.get(id(items)) or _table(context, items, span)
    kind, shape = table.kind, table.shape
    index = context.reusable(index) if len(shape) > 1 else index
    places = iter(np.ndindex(shape[1:]))

    def cell(_: object) -> Weak | ir.Expression:
        load = context.load(table.array, (*table.leading, index, *next(places)), span)
        value = build.cast(load, kind.type)
        return Weak(value, kind.traits) if kind.weak else value

    return values.map_leaves(table.row, cell)


def _table(context: Context, items: tuple[Value, ...], span: Span) -> Table:
    shape = _table_shape(items)
    if shape is None:
        raise CompileError(
            "this tuple can be indexed only with a constant",
            span,
            "Its items are not all numbers, or rows of one length. Loop with unroll(range(n)).",
        )
    scalars = list(values.leaves(items))
    kind = context.common_kind(scalars, span)
    small = kind.weak and not kind.wide and all(isinstance(scalar, int) for scalar in scalars)
    cells = [context.adopt(scalar, Type.I32 if small else kind.type, span) for scalar in scalars]
    found = _row_of_table(context, cells, shape)
    array, leading = found or (_make_table(context, cells, shape, span), ())
    table = Table(items, shape, kind, array, leading, reduce(outlines.blend, items))
    if captures.is_plain(items):
        context.tables[id(items)] = table
    return table


def _table_shape(items: tuple[Value, ...]) -> tuple[int, ...] | None:
    shape: list[int] = []
    level: Value = items
    while isinstance(level, tuple) and level and len(set(map(outlines.outline, level))) == 1:
        shape.append(len(level))
        level = level[0]
    regular = values.is_scalar(level) and math.prod(shape) == len(list(values.leaves(items)))
    return tuple(shape) if regular and len(shape) <= ir.MAX_RANK else None


def _row_of_table(
    context: Context, cells: list[ir.Expression], shape: tuple[int, ...]
) -> tuple[ir.Array, tuple[ir.Expression, ...]] | None:
    """The table and leading indices, if these cells are a row just looked up, as in `t[i][j]`."""
    cells = [cell.value if isinstance(cell, ir.Cast) else cell for cell in cells]
    first = cells[0]
    if not isinstance(first, ir.Load) or first.array.shape[-len(shape) :] != shape:
        return None
    array, leading = first.array, first.indices[: -len(shape)]
    row = [context.load(array, (*leading, *place), first.span) for place in np.ndindex(shape)]
    return (array, leading) if cells == row and not walk.loads_memory(*leading) else None


def _make_table(
    context: Context, cells: list[ir.Expression], shape: tuple[int, ...], span: Span
) -> ir.Array:
    type, written = cells[0].type, span.text.partition("[")[0]
    name = written if written.isidentifier() else "table"
    numbers = [cell.value for cell in cells if isinstance(cell, ir.Const)]
    if len(numbers) == len(cells):  # one copy serves all threads
        data = np.array(numbers, type.dtype).reshape(shape)
        key: Hashable = type, shape, data.tobytes()
        ends = (int(min(numbers)), int(max(numbers))) if type.is_integer else None
        rank = len(shape)
        return captures.implicit_array(context, key, name, lambda: data, type, rank, shape, ends)
    place = context.frame.path, span, shape, type
    context.calls_made[place] += 1  # the operands of one operation share its span
    key = (place, context.calls_made[place])
    table = context.array(name, type, ir.Space.LOCAL, shape, span, key=key)
    for indices, cell in zip(np.ndindex(shape), cells, strict=True):
        context.store(table, indices, cell, span)
    return table
