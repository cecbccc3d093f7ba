"""Turns small local arrays into variables, where every index is a constant.

GPU drivers do this themselves. LLVM cannot, as our local arrays lie in a worker's scratch memory.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from playground.compiler.analysis.access import arrays_in
from playground.compiler.ir import build, walk
from playground.compiler.ir import nodes as ir

_MOST_ELEMENTS = 16  # more would not fit in the registers, and would only take longer to compile


def locals_to_variables(kernel: ir.Kernel) -> ir.Kernel:
    small = [a for a in arrays_in(kernel, ir.Space.LOCAL) if math.prod(a.shape) <= _MOST_ELEMENTS]
    if not small:
        return kernel
    moving = {access.array for access in walk.accesses(kernel) if _place(access) is None}
    variables = {
        array: {
            place: ir.Variable("_".join(map(str, (array.name, *place))), array.type)
            for place in np.ndindex(array.shape)
        }
        for array in small
        if array not in moving
    }

    def variable(access: ir.Access) -> ir.Variable:
        return variables[access.array][_place(access) or ()]

    def expression(original: ir.Expression, node: ir.Expression) -> ir.Expression:
        if isinstance(node, ir.Load) and node.array in variables:
            return build.read(variable(node), node.span)
        return node

    def statement(original: ir.Statement, node: ir.Statement) -> Iterable[ir.Statement]:
        match node:
            case ir.Store(array, _, value) if array in variables:
                return [ir.Assign(variable(node), value, span=node.span)]
            case ir.Allocate(array) if array in variables:
                zero = build.const(0, array.type, node.span)
                return [ir.Assign(each, zero, span=node.span) for each in variables[array].values()]
        return [node]

    return replace(kernel, body=walk.rewrite(kernel.body, expression, statement))


def _place(access: ir.Access) -> tuple[int, ...] | None:
    """The index of a plain access to one fixed element."""
    if isinstance(access, ir.Atomic) or access.checked:
        return None
    place = tuple(int(index.value) for index in access.indices if isinstance(index, ir.Const))
    return place if len(place) == len(access.indices) else None
