"""IR statements as WGSL."""

from __future__ import annotations

from itertools import dropwhile

from playground.compiler.analysis.access import arrays_written
from playground.compiler.analysis.uniformity import Path, find_scopes
from playground.compiler.ir import build, walk
from playground.compiler.ir import nodes as ir
from playground.compiler.ir.text import Writer
from playground.devices.wgsl.codegen.atomics import Atomics
from playground.devices.wgsl.codegen.expressions import Expressions
from playground.devices.wgsl.codegen.quads import Quads
from playground.devices.wgsl.codegen.spelling import call
from playground.devices.wgsl.codegen.subgroups import Subgroups

_COMPOUND = {"add": "+=", "subtract": "-=", "multiply": "*="}


class Statements:
    def __init__(self, kernel: ir.Kernel, expressions: Expressions, subgroups: Subgroups) -> None:
        self.expressions, self.subgroups = expressions, subgroups
        self.atomics = Atomics(kernel, expressions.arrays)
        self.quads = Quads(expressions)
        self.symbols, self.arrays = expressions.symbols, expressions.arrays
        self.scopes = find_scopes(kernel.body)
        self.storage_barriers = _storage_barriers(kernel)
        self.out = Writer()

    def text(self, node: ir.Expression) -> str:
        return self.expressions.text(node).text

    def block(self, block: ir.Block, path: Path) -> None:
        with self.out.indented():
            for position, node in enumerate(block):
                self.quads.expect(walk.vector_run(block, position))
                self.statement(node, (*path, position))

    def statement(self, node: ir.Statement, path: Path) -> None:
        line, span, name = self.out.line, node.span, self.symbols.name
        new = self.scopes.first_uses.get(path, [])
        own = walk.target(node)
        for variable in new:
            if variable is not own:  # always initialised: a bare `var` in a loop keeps its value
                line(
                    f"var {name(variable)} = {self.text(build.const(0, variable.type, span))};",
                    span,
                )
        keyword = ""
        if own and own in new:
            keyword = "let " if self.scopes.assignments[own] == 1 else "var "
        match node:
            case ir.Assign(variable, ir.Load() as item) if item in self.quads:
                component = self.quads.load(item, self.out)
                line(f"{keyword}{name(variable)} = {component};", span)
            case ir.Store() if node in self.quads:
                self.quads.store(node, self.out)
            case ir.Atomic():
                update = self.atomics.update(
                    node, list(map(self.expressions.text, walk.inputs(node)))
                )
                line(f"{keyword}{name(own)} = {update.text};" if own else f"{update.text};", span)
            case ir.Collective(variable, _, operands, present):
                given = operands if self.subgroups.is_plain_shuffle(node) else (*operands, present)
                arguments = map(self.expressions.text, given)
                exchange = call(self.subgroups.function(node), *arguments)
                line(f"{keyword}{name(variable)} = {exchange.text};", span)
            case ir.Assign(variable, value):
                line(f"{keyword}{self.assignment(variable, value)};", span)
                self.expressions.algebra.assign(variable, value)
            case ir.Vote(variable, condition):
                vote = call("any_in_block", self.expressions.text(condition))
                line(f"{keyword}{name(variable)} = {vote.text};", span)
            case ir.Store(_, indices, value):
                stored = self.expressions.text(value)
                line(
                    self.arrays.store(node, list(map(self.expressions.text, indices)), stored), span
                )
            case ir.Allocate(array):
                zeros = f"{self.arrays.fixed_type(array)}()"
                line(f"{name(array)} = {zeros};", span)
            case ir.If():
                self.branch(node, path, "if")
            case ir.For(counter, start, stop, step, body):
                current = build.read(counter, span)
                test = build.apply(
                    "greater" if node.descending else "less", current, stop, span=span
                )
                advance = self.assignment(counter, build.apply("add", current, step, span=span))
                first = f"var {name(counter)} = {self.text(start)}"
                line(f"for ({first}; {self.text(test)}; {advance}) {{", span)
                self.block(body, (*path, 0))
                line("}", span)
            case ir.While(condition, body):
                endless = build.is_constant(condition, True)
                line("loop {" if endless else f"while ({self.text(condition)}) {{", span)
                self.block(body, (*path, 0))
                line("}", span)
            case ir.Break() | ir.Continue() | ir.Return():
                line(f"{type(node).__name__.lower()};", span)
            case ir.Barrier():
                if id(node) in self.storage_barriers:
                    line("storageBarrier();", span)
                line("workgroupBarrier();", span)
            case ir.Fault():
                words = list(map(self.expressions.text, node.values))
                line(self.arrays.report(self.symbols.site(node), words), span)
            case ir.Comment(text):
                self.out.comment(f"// {text}", span)
            case _:
                raise ValueError(f"{type(node).__name__} does not reach the WGSL emitter")

    def assignment(self, variable: ir.Variable, value: ir.Expression) -> str:
        name = self.symbols.name(variable)
        match value:
            case ir.Apply(op, (ir.Read(same), _)) if same is variable and op in _COMPOUND:
                if not self.symbols.features.in_words(variable.type):
                    old, change = (operand.text for operand in self.expressions.operands(value))
                    if old == name:
                        return f"{name} {_COMPOUND[op]} {change}"
                    return f"{name} = {old} {_COMPOUND[op][0]} ({change})"
        return f"{name} = {self.text(value)}"

    def branch(self, node: ir.If, path: Path, opening: str) -> None:
        self.out.line(f"{opening} ({self.text(node.condition)}) {{", node.span)
        self.block(node.then, (*path, 0))
        match node.otherwise:
            case (ir.If() as chained,) if (*path, 1, 0) not in self.scopes.first_uses:
                self.branch(chained, (*path, 1, 0), "} else if")
                return
            case (_, *_):
                self.out.line("} else {", node.span)
                self.block(node.otherwise, (*path, 1))
        self.out.line("}", node.span)


def _storage_barriers(kernel: ir.Kernel) -> set[int]:
    """The ids of the barriers that may follow an access to a global array that the kernel writes.

    Only they need order storage, which is a fence across the whole device.
    """
    written = {array for array in arrays_written(kernel) if array.space is ir.Space.GLOBAL}

    def leaves_alone(node: ir.Statement) -> bool:
        # All of a loop comes before its next trip.
        nodes = walk.nodes([node]) if isinstance(node, ir.For | ir.While) else walk.own_nodes(node)
        return not any(isinstance(n, ir.Access) and n.array in written for n in nodes)

    if not walk.has_barrier(*kernel.body):
        return set()
    later = dropwhile(leaves_alone, walk.statements(kernel.body))
    return {id(node) for node in later if isinstance(node, ir.Barrier)}
