"""Lets a Python int overflow in a variable on which nothing depends.

After `k = math.floor(x)`, the expression `x - k` reads the whole float and not the int, and that
float may be huge or infinite.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from playground.ir import nodes as ir
from playground.ir import walk
from playground.ir.overflow import may_fault


def forgive_unused(body: ir.Block) -> ir.Block:
    used: set[ir.Variable] = set()
    sources: defaultdict[ir.Variable, set[ir.Variable]] = defaultdict(set)
    for node in walk.statements(body):
        read = walk.variables_read(*walk.inputs(node))
        if isinstance(node, ir.Assign):
            sources[node.variable] |= read
        if not isinstance(node, ir.Assign) or walk.loads_memory(node.value):
            used |= read
    pending = list(used)
    while pending:
        pending += (found := sources[pending.pop()] - used)
        used |= found

    if all(variable in used or not variable.type.is_integer for variable in sources):
        return body

    def wrapping(_: ir.Expression, node: ir.Expression) -> ir.Expression:
        return replace(node, overflow=ir.Overflow.WRAP) if may_fault(node) else node

    def statement(_: ir.Statement, node: ir.Statement) -> ir.Block:
        if isinstance(node, ir.Assign) and node.variable not in used:
            return walk.rewrite((node,), wrapping) if node.variable.type.is_integer else (node,)
        return (node,)

    return walk.rewrite(body, statement=statement)
