"""Applies what a launch proves: drops needless checks, and guards the loops that need it."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace

from playground.compiler.analysis.ranges import Proofs
from playground.compiler.ir import SUBGROUP_SIZE, Triple, build, nodes as ir, walk
from playground.compiler.ir.ops import TRUNCATING
from playground.compiler.passes.control_flow import add_budgets, range_to_while
from playground.compiler.passes.coordinates import thread_number

_UNSIGNED_DIVISIONS = {"floor_divide": "quotient", "modulo": "remainder"}
_UNSIGNED_DIVISIONS |= {op: _UNSIGNED_DIVISIONS[floored] for op, floored in TRUNCATING.items()}


def without_undefined(kernel: ir.Kernel) -> ir.Kernel:
    """Drops the tests for undefined behaviour, which only the checker makes."""

    def is_test(node: ir.Statement) -> bool:
        inner = node.then[0] if isinstance(node, ir.If) and len(node.then) == 1 else node
        is_alone = not (isinstance(node, ir.If) and node.otherwise)
        return isinstance(inner, ir.Fault) and inner.undefined and is_alone

    if not any(map(is_test, walk.statements(kernel.body))):
        return kernel
    body = walk.rewrite(kernel.body, statement=lambda old, new: [] if is_test(old) else [new])
    return replace(kernel, body=body)


def _by_magnitudes(node: ir.Apply) -> ir.Expression:
    """A truncating division as an unsigned one, whose result then gets its sign."""
    (a, b), unsigned = node.operands, node.type.unsigned
    if node.type is unsigned:
        return replace(node, op=TRUNCATING[node.op])
    sizes = (build.cast(build.apply("abs", operand), unsigned) for operand in (a, b))
    result = build.cast(build.apply(TRUNCATING[node.op], *sizes, span=node.span), node.type)
    for operand in (a, b) if node.op == "truncate_divide" else (a,):
        if not build.is_constant(sign := build.apply("sign", operand), 1):
            result = build.apply("multiply", result, sign)
    return result


def mark_aligned(kernel: ir.Kernel, aligned: frozenset[int]) -> ir.Kernel:
    """`aligned` comes from `analysis.alignment`."""

    def marked(original: ir.Access, node: ir.Access) -> ir.Access:
        if id(original) in aligned and isinstance(node, ir.Load | ir.Store) and node.part:
            return replace(node, part=node.part._replace(aligned=True))
        return node

    return walk.map_accesses(kernel, marked) if aligned else kernel


def specialise(
    kernel: ir.Kernel, proofs: Proofs, block: Triple | None, *, checked: bool
) -> ir.Kernel:
    unbounded: list[ir.Statement] = []  # kept alive, so that their ids stay theirs
    read = {node.variable for node in walk.every_node(kernel) if isinstance(node, ir.Read)}

    def keeps_check(original: ir.Node, node: ir.Access) -> bool:
        if id(original) not in proofs.unsafe_accesses:
            return False
        # A shader with a constant index outside a fixed array does not compile at all.
        axes = zip(node.indices, node.array.shape or [math.inf] * node.array.rank, strict=True)
        return checked or any(isinstance(i, ir.Const) and not 0 <= i.value < n for i, n in axes)

    def expression(original: ir.Expression, node: ir.Expression) -> ir.Expression:
        match node:
            case ir.Load() if isinstance(original, ir.Load):
                return replace(node, checked=keeps_check(original, node))
            case ir.Builtin(ir.Quantity.BLOCK_DIM, axis) if block:
                return build.const(block[axis], node.type, node.span)
            case ir.Builtin(ir.Quantity.LANE) if block:
                number = thread_number(kernel, block)
                return build.apply("remainder", number, SUBGROUP_SIZE, span=node.span)
            case ir.Apply(op) if op in _UNSIGNED_DIVISIONS and isinstance(original, ir.Apply):
                # A constant divisor of 0 stands only in code that the launch never reaches.
                by_zero = build.is_constant(node.operands[1], 0)
                if id(original) not in proofs.signed_divisions and not by_zero:
                    return replace(node, op=_UNSIGNED_DIVISIONS[op])
                if op in TRUNCATING:
                    return _by_magnitudes(node)
            case ir.Apply() if node.type.is_signed and id(original) not in proofs.overflowing:
                return replace(node, overflow=ir.Overflow.NEVER)
        return node

    def statement(original: ir.Statement, node: ir.Statement) -> Iterable[ir.Statement]:
        new: tuple[ir.Statement, ...] = (node,)
        match node:
            case ir.Atomic(variable=result) if result not in read:
                return [replace(node, variable=None, checked=keeps_check(original, node))]
            case ir.Store() | ir.Atomic():
                return [replace(node, checked=keeps_check(original, node))]
            case ir.Fault() if id(original) not in proofs.reachable_faults:
                return []
            case ir.Fault(sliced=ir.Array()) if not checked:
                return []
            case ir.If(condition, (), ()) if not walk.loads_memory(condition):
                return []
            case ir.For() if id(original) in proofs.not_ascending:
                steady = id(original) not in proofs.not_descending
                new = (replace(node, descending=True),) if steady else range_to_while(node)
        if id(original) in proofs.unbounded_loops:
            unbounded.append(new[-1])
        return new

    body = walk.rewrite(kernel.body, expression, statement)
    marked = set(map(id, unbounded))
    return replace(kernel, body=add_budgets(body, lambda loop: id(loop) in marked))
