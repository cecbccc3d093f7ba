"""Turns jumps into branches and flags, for targets that cannot jump that way."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace

from playground.compiler.analysis.uniformity import exit_test
from playground.compiler.diagnostics import Span
from playground.compiler.ir import build, walk
from playground.compiler.ir import nodes as ir
from playground.compiler.ir.nodes import Block, Statement
from playground.compiler.ir.types import Type

# Past this depth, code after a jump is guarded piece by piece, so that nesting stays bounded.
_MAX_NESTING = 4


def flatten_scopes(kernel: ir.Kernel) -> ir.Kernel:
    """Leaves no `Scope`, `Exit` or `Declare`."""

    def flatten(_: Statement, node: Statement) -> Iterable[Statement]:
        match node:
            case ir.Declare(variable):
                return [_assign(variable, 0, node.span)]
            case ir.Scope(label, body):
                remover = _Remover(lambda s: isinstance(s, ir.Exit) and s.label is label, node.span)
                flat = remover.remove(body)
                return (
                    (ir.Comment(label.title, span=node.span), *flat)
                    if flat and label.title
                    else flat
                )
        return [node]

    return replace(kernel, body=walk.rewrite(kernel.body, statement=flatten))


def structure_jumps(kernel: ir.Kernel) -> ir.Kernel:
    """Leaves one kind of jump: `if condition: break`, directly in the body of its loop."""

    def structure(_: Statement, node: Statement) -> Iterable[Statement]:
        if isinstance(node, ir.For | ir.While):
            return [replace(node, body=_structure_loop(node.body, node.span))]
        return [node]

    body = _Remover(lambda s: isinstance(s, ir.Return), kernel.span).remove(kernel.body)
    return replace(kernel, body=walk.rewrite(body, statement=structure))


def _structure_loop(body: Block, span: Span) -> Block:
    kept = 0
    while kept < len(body) and (exit_test(body[kept]) or not _leaves_trip(body[kept])):
        kept += 1
    looping = ir.Variable("looping", Type.BOOL)

    def breaks_to_continues(block: Block) -> Block:
        new: list[Statement] = []
        for node in block:
            if isinstance(node, ir.Break):
                new += [_assign(looping, False, node.span), ir.Continue(span=node.span)]
            else:
                nested = isinstance(node, ir.If)
                new.append(walk.map_blocks(node, breaks_to_continues) if nested else node)
        return tuple(new)

    # Inner loops are already structured, so every `continue` left belongs to this one.
    remover = _Remover(lambda s: isinstance(s, ir.Continue), span)
    rest = remover.remove(breaks_to_continues(body[kept:]))
    if looping in walk.variables_assigned(rest):
        rest = (_assign(looping, True, span), *rest, break_unless(build.read(looping, span)))
    return body[:kept] + rest


def _leaves_trip(node: Statement) -> bool:
    if isinstance(node, ir.If):
        return any(map(_leaves_trip, node.then + node.otherwise))
    return isinstance(node, ir.Break | ir.Continue)


def break_unless(condition: ir.Expression) -> ir.If:
    span = condition.span
    return ir.If(build.negate(condition), (ir.Break(span=span),), span=span)


def _assign(variable: ir.Variable, value: int, span: Span) -> ir.Assign:
    return ir.Assign(variable, build.const(value, variable.type, span), span=span)


class _Remover:
    """Removes the jumps that go to the end of one block."""

    def __init__(self, is_jump: Callable[[Statement], bool], span: Span) -> None:
        self.is_jump = is_jump
        self.span = span
        self.flag = ir.Variable("running", Type.BOOL)
        self.running = build.read(self.flag, span)

    def remove(self, block: Block) -> Block:
        block = self.at_tail(block, 0)
        if self.flag in walk.variables_assigned(block):
            return (_assign(self.flag, True, self.span), *block)
        return block

    def may_jump(self, node: Statement) -> bool:
        return any(map(self.is_jump, walk.statements([node])))

    def always_jumps(self, block: Block) -> bool:
        last = block[-1] if block else None
        if isinstance(last, ir.If):
            return self.always_jumps(last.then) and self.always_jumps(last.otherwise)
        return last is not None and self.is_jump(last)

    def at_tail(self, block: Block, depth: int) -> Block:
        """Nothing follows this block, so falling off its end is as good as jumping."""
        position = next((n for n, node in enumerate(block) if self.may_jump(node)), None)
        if position is None:
            return block
        before, node, rest = block[:position], block[position], block[position + 1 :]
        if self.is_jump(node):
            return before
        if rest and depth >= _MAX_NESTING:
            return before + self.flagged(block[position:], in_loop=False)
        if isinstance(node, ir.If):
            then, otherwise = node.then, node.otherwise
            if self.always_jumps(then):
                otherwise, rest = otherwise + rest, ()
            elif self.always_jumps(otherwise):
                then, rest = then + rest, ()
            if not rest:
                then, otherwise = self.at_tail(then, depth + 1), self.at_tail(otherwise, depth + 1)
                if otherwise and not then:
                    return (*before, ir.If(build.negate(node.condition), otherwise, span=node.span))
                return (*before, ir.If(node.condition, then, otherwise, span=node.span))
        return before + self.flagged((node,), False) + self.guard(self.at_tail(rest, depth + 1))

    def guard(self, block: Block) -> Block:
        return (ir.If(self.running, block, span=self.span),) if block else ()

    def flagged(self, block: Block, in_loop: bool) -> Block:
        """A jump clears the flag, and breaks out of each loop around it in turn."""
        pieces: list[list[Statement]] = [[]]
        for node in block:
            if self.is_jump(node):
                pieces[-1].append(_assign(self.flag, False, node.span))
                pieces[-1] += [ir.Break(span=node.span)] if in_loop else []
                break
            if not self.may_jump(node):
                pieces[-1].append(node)
                continue
            pieces[-1].append(self.flagged_within(node, in_loop))
            if not in_loop:
                pieces.append([])
            elif isinstance(node, ir.For | ir.While):
                pieces[-1].append(break_unless(self.running))
        guarded = (node for piece in pieces[1:] for node in self.guard(tuple(piece)))
        return (*pieces[0], *guarded)

    def flagged_within(self, node: Statement, in_loop: bool) -> Statement:
        in_loop = in_loop or isinstance(node, ir.For | ir.While)
        return walk.map_blocks(node, lambda inner: self.flagged(inner, in_loop))
