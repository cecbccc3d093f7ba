"""Numbers the threads of a block, x fastest. Each run of 32 is a subgroup."""

from __future__ import annotations

from dataclasses import replace

from playground.compiler.ir import build, walk
from playground.compiler.ir import nodes as ir
from playground.compiler.ir.launch import Triple


def thread_number(kernel: ir.Kernel, block: Triple) -> ir.Expression:
    axes = [axis for axis in (2, 1, 0) if block[axis] > 1] or [0]
    lengths = (build.const(block[axis], kernel.index_type, kernel.span) for axis in axes)
    indices = (kernel.builtin(ir.Quantity.THREAD_IDX, axis) for axis in axes)
    return build.ravel(list(zip(indices, lengths, strict=True)))


def flatten_block(kernel: ir.Kernel, block: Triple) -> ir.Kernel:
    """The kernel for a block with all its threads along x, from which it works out the rest."""

    def apply(op: str, left: ir.Expression, right: int) -> ir.Expression:
        return build.apply(op, left, build.const(right, left.type, left.span), span=left.span)

    number = kernel.builtin(ir.Quantity.THREAD_IDX)
    row = apply("quotient", number, block[0])
    thread = (
        apply("remainder", number, block[0]),
        apply("remainder", row, block[1]) if block[2] > 1 else row,
        apply("quotient", row, block[1]),
    )

    def expression(_: ir.Expression, node: ir.Expression) -> ir.Expression:
        match node:
            case ir.Builtin(ir.Quantity.THREAD_IDX, axis):
                return thread[axis]
            case ir.Builtin(ir.Quantity.GLOBAL_IDX, axis):
                first = apply("multiply", kernel.builtin(ir.Quantity.BLOCK_IDX, axis), block[axis])
                return build.apply("add", first, thread[axis], span=node.span)
        return node

    return replace(kernel, body=walk.rewrite(kernel.body, expression))
