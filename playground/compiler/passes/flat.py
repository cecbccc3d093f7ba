"""Leaves each global array with one way of being indexed: by its axes, or as its `.flat`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

from playground.compiler.analysis.access import arrays_in
from playground.compiler.ir import build, walk
from playground.compiler.ir import nodes as ir

_Access = TypeVar("_Access", ir.Load, ir.Store, ir.Atomic)


def resolve_flat(kernel: ir.Kernel) -> ir.Kernel:
    used = arrays_in(kernel, ir.Space.GLOBAL)
    flats = {array.whole: array for array in used if array.whole}
    if not flats:
        return kernel
    # An array with no axes has none on which to check a flat index.
    kept = {whole: flat for whole, flat in flats.items() if whole not in used or not whole.rank}

    def access(node: _Access) -> _Access:
        array, span = node.array, node.span
        if array in kept:
            first = build.const(0, kernel.index_type, span)
            return replace(node, array=kept[array], indices=(first,))
        if array.whole and array.whole not in kept:
            lengths = [build.extent(array.whole, n, span) for n in range(array.whole.rank)]
            indices = build.unravel(node.indices[0], lengths)
            node = replace(node, array=array.whole, indices=indices)
            # A vector may run on into the next row.
            return node if isinstance(node, ir.Atomic) else replace(node, part=None)
        return node

    def expression(_: ir.Expression, node: ir.Expression) -> ir.Expression:
        return access(node) if isinstance(node, ir.Load) else node

    def statement(_: ir.Statement, node: ir.Statement) -> Iterable[ir.Statement]:
        if isinstance(node, ir.Store):
            return [access(node)]
        return [access(node) if isinstance(node, ir.Atomic) else node]

    arrays = tuple(kept.get(array, array) for array in kernel.arrays)
    return replace(kernel, arrays=arrays, body=walk.rewrite(kernel.body, expression, statement))
