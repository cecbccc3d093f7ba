"""How a kernel uses its arrays: which it reads and writes, and at which indices."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import permutations

from playground.compiler.ir import build, nodes as ir, walk

_BLOCK = ir.Quantity.BLOCK_IDX, ir.Quantity.BLOCK_DIM


def arrays_read(kernel: ir.Kernel) -> set[ir.Array]:
    return {node.array for node in walk.accesses(kernel) if not isinstance(node, ir.Store)}


def arrays_written(kernel: ir.Kernel) -> set[ir.Array]:
    return {node.array for node in walk.accesses(kernel) if not isinstance(node, ir.Load)}


def atomics(kernel: ir.Kernel) -> list[ir.Atomic]:
    return [node for node in walk.statements(kernel.body) if isinstance(node, ir.Atomic)]


def arrays_in(kernel: ir.Kernel, space: ir.Space) -> list[ir.Array]:
    """The arrays of a space that the kernel touches, in order of first use."""
    users = (n for n in walk.every_node(kernel) if isinstance(n, ir.Access | ir.Allocate))
    arrays = (node.array.base or node.array for node in users if node.array.space is space)
    return list(dict.fromkeys(arrays))


def builtins_used(kernel: ir.Kernel) -> set[ir.Builtin]:
    return {node for node in walk.every_node(kernel) if isinstance(node, ir.Builtin)}


def needs_blocks(kernel: ir.Kernel) -> bool:
    """Whether the kernel can tell how its threads are grouped."""
    return (
        any(node.quantity is not ir.Quantity.INDEX for node in builtins_used(kernel))
        or walk.has_sync(*kernel.body)
        or bool(arrays_in(kernel, ir.Space.SHARED))
    )


def builtin_copies(kernel: ir.Kernel) -> dict[ir.Variable, ir.Builtin]:
    """The variables that only ever hold one built-in, such as `i` after `i = index()`."""
    assignments = list(walk.statements(kernel.body))
    counts = Counter(
        s.variable if isinstance(s, ir.Declare) else walk.target(s) for s in assignments
    )
    copies: dict[ir.Variable, ir.Builtin] = {}
    for assignment in assignments:
        if isinstance(assignment, ir.Assign) and counts[assignment.variable] == 1:
            builtin = as_builtin(assignment.value, copies)
            if builtin:
                copies[assignment.variable] = builtin
    return copies


def as_builtin(
    expression: ir.Expression, copies: Mapping[ir.Variable, ir.Builtin]
) -> ir.Builtin | None:
    while (
        isinstance(expression, ir.Cast)
        and expression.type.is_integer
        and expression.type.bits >= 32
    ):
        expression = expression.value  # every coordinate fits
    if isinstance(expression, ir.Read):
        return copies.get(expression.variable)
    return expression if isinstance(expression, ir.Builtin) else None


def with_global_indices(kernel: ir.Kernel) -> ir.Kernel:
    """With `global_idx.x` for `block_idx.x * block_dim.x + thread_idx.x`, in any order."""
    copies = builtin_copies(kernel)
    if not any(node.quantity is ir.Quantity.BLOCK_DIM for node in builtins_used(kernel)):
        return kernel

    def folded(_: ir.Expression, node: ir.Expression) -> ir.Expression:
        is_sum = isinstance(node, ir.Apply) and node.op == "add"
        for thread, start in permutations(walk.operands(node)) if is_sum else ():
            if isinstance(start, ir.Apply) and start.op == "multiply":
                found = {as_builtin(part, copies) for part in (thread, *start.operands)}
                own = as_builtin(thread, copies)
                if own and own.quantity is ir.Quantity.THREAD_IDX:
                    block = {replace(own, quantity=q) for q in _BLOCK}
                    if found == {own, *block}:
                        return build.cast(replace(own, quantity=ir.Quantity.GLOBAL_IDX), node.type)
        return node

    return replace(kernel, body=walk.rewrite(kernel.body, folded))


def covered_axes(kernel: ir.Kernel, quantity: ir.Quantity) -> dict[int, tuple[ir.Array, int]]:
    """For each axis of `index()` or `global_idx`, the array and axis that give it its length.

    That is the first array written at the coordinate itself, else the first one read there.
    """
    copies = builtin_copies(kernel)
    place = {array: position for position, array in enumerate(kernel.arrays)}
    found: dict[int, tuple[ir.Array, int]] = {}
    candidates = [node for node in walk.accesses(kernel) if node.array.storage in place]
    for node in sorted(candidates, key=lambda n: (isinstance(n, ir.Load), place[n.array.storage])):
        for axis, index in enumerate(node.indices):
            builtin = as_builtin(index, copies)
            if builtin and builtin.quantity is quantity:
                found.setdefault(builtin.axis, (node.array, axis))
    return found


def own_element_arrays(kernel: ir.Kernel) -> set[ir.Array]:
    """The global arrays of which each thread touches only the element at its own `index()`."""
    if kernel.index_rank is None:
        return set()
    copies = builtin_copies(kernel)
    own = [kernel.builtin(ir.Quantity.INDEX, n) for n in range(kernel.index_rank)]
    return set(arrays_in(kernel, ir.Space.GLOBAL)) - {
        node.array
        for node in walk.accesses(kernel)
        if isinstance(node, ir.Atomic) or [as_builtin(i, copies) for i in node.indices] != own
    }
