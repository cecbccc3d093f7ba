"""Moves every barrier into control flow that the whole block follows together.

A branch or loop that holds a barrier and may part the threads is run by all of them instead. Each
thread keeps a flag that says whether it is really there, and the code between barriers runs only
under that flag. Such a loop goes on until a vote finds no thread left in it. The block thus behaves
as if it ran in lockstep.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import groupby

from playground.analysis.uniformity import Uniformity, exit_test
from playground.ir import build, walk
from playground.ir import nodes as ir
from playground.ir.types import Type
from playground.passes.jumps import break_unless
from playground.passes.loops import range_to_while


def make_barriers_uniform(kernel: ir.Kernel) -> ir.Kernel:
    """The kernel's jumps must be structured."""
    if not walk.has_barrier(*kernel.body):
        return kernel
    uniformity = Uniformity(kernel, across_lanes=False)
    everyone = build.const(True, Type.BOOL, kernel.span)

    def visit(block: ir.Block) -> ir.Block:
        new: list[ir.Statement] = []
        for node in block:
            if not walk.has_barrier(node):
                new.append(node)
            elif uniformity.diverges(node):
                new += _predicate_statement(node, everyone)
            else:
                new.append(walk.map_blocks(node, visit))
        return tuple(new)

    return replace(kernel, body=visit(kernel.body))


def _predicate(block: ir.Block, active: ir.Read) -> list[ir.Statement]:
    new: list[ir.Statement] = []
    for special, run in groupby(block, lambda s: walk.has_barrier(s) or bool(exit_test(s))):
        nodes = tuple(run)
        if not special:
            new.append(ir.If(active, nodes, span=nodes[0].span))
            continue
        for node in nodes:
            if leaving := exit_test(node):
                staying = build.both(active, build.negate(leaving), node.span)
                new.append(ir.Assign(active.variable, staying, span=node.span))
            else:
                new += _predicate_statement(node, active)
    return new


def _predicate_statement(node: ir.Statement, active: ir.Expression) -> list[ir.Statement]:
    span = node.span

    def flag(name: str, value: ir.Expression) -> tuple[ir.Assign, ir.Read]:
        variable = ir.Variable(name, Type.BOOL)
        return ir.Assign(variable, value, span=span), build.read(variable, span)

    match node:
        case ir.If(condition, then, otherwise):
            decide, in_if = flag("in_if", build.both(active, condition, span))
            new = [decide, *_predicate(then, in_if)]
            if otherwise:
                decide, in_else = flag("in_else", build.both(active, build.negate(in_if), span))
                new += [decide, *_predicate(otherwise, in_else)]
            return new
        case ir.For():
            start, loop = range_to_while(node)
            first = start if isinstance(active, ir.Const) else ir.If(active, (start,), span=span)
            return [first, *_predicate_statement(loop, active)]
        case ir.While(condition, body):
            enter, in_loop = flag("in_loop", active)
            anyone = ir.Variable("anyone", Type.BOOL)
            trip = (
                ir.Assign(in_loop.variable, build.both(in_loop, condition, span), span=span),
                ir.Vote(anyone, in_loop, span=span),
                break_unless(build.read(anyone, span)),
                *_predicate(body, in_loop),
            )
            return [enter, ir.While(build.const(True, Type.BOOL, span), trip, span=span)]
    return [node]
