"""Makes the first read of a compare-and-swap loop atomic.

    int old = *address, assumed;
    do { assumed = old; old = atomicCAS(address, assumed, f(assumed)); } while (assumed != old);

This is how NVIDIA's guide builds an atomic. The plain read races with other threads' swaps, but it
is only a guess, which the loop corrects. As an atomic read it means the same, and is no race.
"""

from __future__ import annotations

from collections.abc import Iterable

from playground.compiler.ir import build, nodes as ir, walk


def _source(value: ir.Expression) -> ir.Expression:
    return _source(value.value) if isinstance(value, ir.Cast | ir.Bitcast) else value


def with_atomic_guesses(body: ir.Block) -> ir.Block:
    loops = (node for node in walk.statements(body) if isinstance(node, ir.While))
    inside = [node for loop in loops for node in walk.statements(loop.body)]
    swapped = {n.variable: n.array for n in inside if isinstance(n, ir.Atomic) and n.op == "cas"}
    if not swapped:
        return body
    for node in inside:
        source = _source(node.value) if isinstance(node, ir.Assign) else None
        if isinstance(source, ir.Read) and source.variable in swapped:
            swapped[walk.target(node)] = swapped[source.variable]

    def statement(_: ir.Statement, node: ir.Statement) -> Iterable[ir.Statement]:
        load = _source(node.value) if isinstance(node, ir.Assign) else None
        if not (isinstance(load, ir.Load) and swapped.get(walk.target(node)) is load.array):
            return [node]
        guess, zero = ir.Variable("guess", load.type), build.const(0, load.type, load.span)
        read = ir.Atomic("cas", load.array, load.indices, (zero, zero), guess, span=load.span)
        found = build.read(guess, load.span)
        return [read, *walk.rewrite((node,), lambda old, new: found if old is load else new)]

    return walk.rewrite(body, statement=statement)
