"""Moves every barrier into control flow that the whole block follows together.

A branch or loop that holds a barrier and may part the threads is run by all of them instead. Each
thread keeps a flag that says whether it is really there, and the code between barriers runs only
under that flag. Such a loop goes on until a vote finds no thread left in it. The block thus behaves
as if it ran in lockstep. On a GPU, subgroup functions are treated in the same way, since drivers do
not promise that threads which parted come together again.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import groupby

from playground.compiler.analysis.uniformity import Uniformity, exit_test
from playground.compiler.ir import Type, build, nodes as ir, walk
from playground.compiler.passes.control_flow import break_unless, range_to_while


def make_barriers_uniform(kernel: ir.Kernel) -> ir.Kernel:
    """The kernel's jumps must be structured."""
    return _Predicator(walk.has_barrier, subgroups_vote=False).run(kernel)


def make_sync_uniform(kernel: ir.Kernel, *, native_subgroups: bool) -> ir.Kernel:
    """Makes collectives uniform too. With native subgroups, a loop votes within its subgroup."""
    return _Predicator(walk.has_sync, native_subgroups).run(kernel)


class _Predicator:
    def __init__(self, syncs: Callable[..., bool], subgroups_vote: bool) -> None:
        self.syncs, self.subgroups_vote = syncs, subgroups_vote

    def run(self, kernel: ir.Kernel) -> ir.Kernel:
        if not self.syncs(*kernel.body):
            return kernel
        uniformity = Uniformity(kernel, across_lanes=False)
        everyone = build.const(True, Type.BOOL, kernel.span)

        def visit(block: ir.Block) -> ir.Block:
            new: list[ir.Statement] = []
            for node in block:
                if not self.syncs(node):
                    new.append(node)
                elif uniformity.diverges(node):
                    new += self.statement(node, everyone)
                else:
                    new.append(walk.map_blocks(node, visit))
            return tuple(new)

        return replace(kernel, body=visit(kernel.body))

    def block(self, block: ir.Block, active: ir.Read) -> list[ir.Statement]:
        new: list[ir.Statement] = []
        for special, run in groupby(block, lambda s: self.syncs(s) or bool(exit_test(s))):
            nodes = tuple(run)
            if not special:
                new.append(ir.If(active, nodes, span=nodes[0].span))
                continue
            for node in nodes:
                if leaving := exit_test(node):
                    staying = build.both(active, build.negate(leaving), node.span)
                    new.append(ir.Assign(active.variable, staying, span=node.span))
                else:
                    new += self.statement(node, active)
        return new

    def statement(self, node: ir.Statement, active: ir.Expression) -> list[ir.Statement]:
        span = node.span

        def flag(name: str, value: ir.Expression) -> tuple[ir.Assign, ir.Read]:
            variable = ir.Variable(name, Type.BOOL)
            return ir.Assign(variable, value, span=span), build.read(variable, span)

        match node:
            case ir.Collective(variable, op):
                result = ir.Variable(op, variable.type)
                keep = ir.Assign(variable, build.read(result, span), span=span)
                exchange = replace(node, variable=result, present=active)
                return [exchange, ir.If(active, (keep,), span=span)]
            case ir.If(condition, then, otherwise):
                decide, in_if = flag("in_if", build.both(active, condition, span))
                new = [decide, *self.block(then, in_if)]
                if otherwise:
                    decide, in_else = flag("in_else", build.both(active, build.negate(in_if), span))
                    new += [decide, *self.block(otherwise, in_else)]
                return new
            case ir.For():
                start, loop = range_to_while(node)
                always = isinstance(active, ir.Const)
                first = start if always else ir.If(active, (start,), span=span)
                return [first, *self.statement(loop, active)]
            case ir.While(condition, body):
                enter, in_loop = flag("in_loop", active)
                trip = (
                    ir.Assign(in_loop.variable, build.both(in_loop, condition, span), span=span),
                    *self.leave_together(node, in_loop),
                    *self.block(body, in_loop),
                )
                return [enter, ir.While(build.const(True, Type.BOOL, span), trip, span=span)]
        return [node]

    def leave_together(self, loop: ir.While, in_loop: ir.Read) -> tuple[ir.Statement, ir.If]:
        span = loop.span
        if self.subgroups_vote and not walk.has_barrier(loop):
            lanes, everyone = ir.Variable("lanes_left", Type.U32), build.const(1, Type.BOOL, span)
            ballot = ir.Collective(lanes, "ballot", (in_loop,), everyone, span=span)
            return ballot, break_unless(build.cast(build.read(lanes, span), Type.BOOL))
        anyone = ir.Variable("anyone", Type.BOOL)
        return ir.Vote(anyone, in_loop, span=span), break_unless(build.read(anyone, span))
