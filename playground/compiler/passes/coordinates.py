"""Rewrites how threads are numbered: within a block, and by `index()`."""

from __future__ import annotations

from collections.abc import Iterable, Set
from dataclasses import replace
from functools import partial, reduce

from playground.compiler.analysis.access import arrays_in, builtin_copies
from playground.compiler.ir import Triple, build, nodes as ir, walk


def thread_number(kernel: ir.Kernel, block: Triple) -> ir.Expression:
    """Counts a block's threads with x fastest. Each run of 32 is a subgroup."""
    axes = [axis for axis in (2, 1, 0) if block[axis] > 1] or [0]
    lengths = (build.const(block[axis], kernel.index_type, kernel.span) for axis in axes)
    indices = (kernel.builtin(ir.Quantity.THREAD_IDX, axis) for axis in axes)
    return build.ravel(list(zip(indices, lengths, strict=True)))


def flatten_block(kernel: ir.Kernel, block: Triple) -> ir.Kernel:
    """The kernel for a block with all its threads along x, from which it works out the rest."""
    number = kernel.builtin(ir.Quantity.THREAD_IDX)
    row = build.apply("quotient", number, block[0])
    thread = (
        build.apply("remainder", number, block[0]),
        build.apply("remainder", row, block[1]) if block[2] > 1 else row,
        build.apply("quotient", row, block[1]),
    )

    def builtin(node: ir.Builtin) -> ir.Expression:
        match node:
            case ir.Builtin(ir.Quantity.THREAD_IDX, axis):
                return thread[axis]
            case ir.Builtin(ir.Quantity.GLOBAL_IDX, axis):
                first = build.apply(
                    "multiply", kernel.builtin(ir.Quantity.BLOCK_IDX, axis), block[axis]
                )
                return build.apply("add", first, thread[axis], span=node.span)
        return node

    return walk.map_builtins(kernel, builtin)


def elements_to_blocks(kernel: ir.Kernel) -> ir.Kernel:
    """For a launch by block: `index()` is `global_idx` reversed, and threads outside return."""
    rank, span = kernel.index_rank, kernel.span
    if rank is None:
        return kernel

    def coordinate(axis: int) -> ir.Builtin:
        return kernel.builtin(ir.Quantity.GLOBAL_IDX, rank - 1 - axis)

    def builtin(node: ir.Builtin) -> ir.Builtin:
        is_index = node.quantity is ir.Quantity.INDEX
        return replace(coordinate(node.axis), span=node.span) if is_index else node

    def beyond(axis: int) -> ir.Expression:
        # Axes of the launch that `index()` lacks are one element long.
        length = kernel.builtin(ir.Quantity.OVER, axis) if axis >= 0 else 1
        return build.apply("greater_equal", coordinate(axis), length)

    outside = reduce(partial(build.either, span=span), map(beyond, range(rank - 1, rank - 4, -1)))
    guard = ir.If(outside, (ir.Return(span=span),), span=span)
    return replace(kernel, body=(guard, *walk.map_builtins(kernel, builtin).body), index_rank=None)


def merge_last_axes(kernel: ir.Kernel) -> ir.Kernel:
    """The last two axes of `index()` as one, from which the kernel works both out."""
    last = (kernel.index_rank or 0) - 1
    position = kernel.builtin(ir.Quantity.INDEX, last - 1)
    length = kernel.builtin(ir.Quantity.OVER, last)
    ops = {last - 1: "quotient", last: "remainder"}

    def builtin(node: ir.Builtin) -> ir.Expression:
        if node.quantity is ir.Quantity.INDEX and node.axis in ops:
            return build.apply(ops[node.axis], position, length, span=node.span)
        return node

    return replace(walk.map_builtins(kernel, builtin), index_rank=last)


def merge_all_axes(kernel: ir.Kernel, aligned: Set[ir.Array]) -> ir.Kernel | None:
    """The kernel with all axes of `index()` as one, or None if it could tell the difference.

    `aligned` holds the arrays that have the launch's shape and are touched only at `index()`.
    """
    flat = {array: replace(array, rank=1) for array in aligned}
    copies = {v for v, b in builtin_copies(kernel).items() if b.quantity is ir.Quantity.INDEX}
    element = ir.Variable("element", kernel.index_type)

    def expression(_: ir.Expression, node: ir.Expression) -> ir.Expression:
        if isinstance(node, ir.Load) and node.array in flat:
            return replace(node, array=flat[node.array], indices=(build.read(element, node.span),))
        return node

    def statement(_: ir.Statement, node: ir.Statement) -> Iterable[ir.Statement]:
        if isinstance(node, ir.Store) and node.array in flat:
            own = (build.read(element, node.span),)
            return [replace(node, array=flat[node.array], indices=own)]
        return [] if isinstance(node, ir.Assign) and node.variable in copies else [node]

    merged = replace(kernel, body=walk.rewrite(kernel.body, expression, statement))
    for node in walk.every_node(merged):
        uses_index = isinstance(node, ir.Builtin) and node.quantity is ir.Quantity.INDEX
        if uses_index or (isinstance(node, ir.Read) and node.variable in copies):
            return None
    index = kernel.builtin(ir.Quantity.INDEX)
    return replace(
        merged,
        arrays=tuple(arrays_in(merged, ir.Space.GLOBAL)),
        body=(ir.Assign(element, index, span=kernel.span), *merged.body),
        index_rank=1,
    )
