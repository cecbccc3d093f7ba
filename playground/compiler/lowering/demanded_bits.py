"""Lets an integer overflow where the bits that it loses could change no result.

The low bits of a sum or a product depend only on the low bits of its operands. So nothing need
fault in `(h * K + 1) & 0xFFFFFFFF`, nor in a hash that is only ever cast or stored to 32 bits.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from playground.compiler.ir import nodes as ir, walk
from playground.compiler.ir.build import may_fault
from playground.compiler.ir.ops import MODULAR


def relax_overflow(body: ir.Block) -> ir.Block:
    if not any(map(_is_watched, walk.nodes(body))):
        return body
    used, exact = _needed(body, exactly=False), _needed(body, exactly=True)

    def unwatched(_: ir.Expression, node: ir.Expression) -> ir.Expression:
        return replace(node, overflow=ir.Overflow.WRAP) if may_fault(node) else node

    def statement(_: ir.Statement, node: ir.Statement) -> ir.Block:
        if not isinstance(node, ir.Assign) or not node.variable.type.is_integer:
            return (walk.with_inputs(node, tuple(map(relaxed, walk.inputs(node)))),)
        if node.variable not in used:
            # After `k = math.floor(x)`, `x - k` reads the whole float, which may be infinite.
            return walk.rewrite((node,), unwatched)
        return (replace(node, value=relaxed(node.value, exact=node.variable in exact)),)

    return walk.rewrite(body, statement=statement)


def relaxed(node: ir.Expression, *, exact: bool = True) -> ir.Expression:
    """Drops needless overflow marks. Unless it is `exact`, the value may wrap in its type."""
    operands = tuple(relaxed(operand, exact=flag) for operand, flag in _demands(node, exact))
    if isinstance(node, ir.Apply | ir.Cast) and not exact and _is_modular(node):
        node = replace(node, overflow=ir.Overflow.WRAP)
    return walk.with_operands(node, operands)


def _is_watched(node: ir.Node) -> bool:
    return isinstance(node, ir.Apply | ir.Cast) and node.overflow is not ir.Overflow.WRAP


def _is_modular(node: ir.Apply | ir.Cast) -> bool:
    if isinstance(node, ir.Cast):
        integers = node.type.is_integer and node.value.type.is_integer
        return integers and node.type.bits <= node.value.type.bits
    return node.type.is_integer and (node.op in MODULAR or node.op in ("shift_left", "pow"))


def _demands(node: ir.Expression, exact: bool) -> Iterator[tuple[ir.Expression, bool]]:
    """Each operand, and whether it must be exact."""
    operands = walk.operands(node)
    flags = [True] * len(operands)
    match node:
        case ir.Choice():
            flags = [True, exact, exact]
        case ir.Cast(_, type) if _is_modular(node):
            # A store that narrows wraps anyway, and the checker reports that.
            narrows = node.overflow is ir.Overflow.WARN and type.bits < 64
            flags = [exact and not narrows and node.overflow is not ir.Overflow.WRAP]
        case ir.Apply("and") if any(isinstance(n, ir.Const) and n.value >= 0 for n in operands):
            flags = [False, False]
        case ir.Apply("modulo", (_, ir.Const(int(by)))) if by > 0 and by.bit_count() == 1:
            flags = [False, True]
        case ir.Apply(op) if _is_modular(node):
            flags = [exact, exact or op not in MODULAR][: len(operands)]
    return zip(operands, flags, strict=True)


def _reads(node: ir.Expression, exact: bool, exactly: bool) -> Iterator[ir.Variable]:
    if isinstance(node, ir.Read) and (exact or not exactly):
        yield node.variable
    for operand, flag in _demands(node, exact):
        yield from _reads(operand, flag, exactly)


def _needed(body: ir.Block, *, exactly: bool) -> set[ir.Variable]:
    """The variables on which some result depends: `exactly`, or in any way."""
    needed: set[ir.Variable] = set()
    sources: defaultdict[ir.Variable, set[ir.Variable]] = defaultdict(set)
    for node in walk.statements(body):
        for value in walk.inputs(node):
            if not isinstance(node, ir.Assign):
                needed.update(_reads(value, True, exactly))
                continue
            sources[node.variable].update(_reads(value, True, exactly))
            if exactly or walk.loads_memory(value):  # whatever becomes of the variable
                needed.update(_reads(value, False, exactly))
    pending = list(needed)
    while pending:
        pending += (found := sources[pending.pop()] - needed)
        needed |= found
    return needed
