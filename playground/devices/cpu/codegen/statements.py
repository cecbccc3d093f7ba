"""IR statements as Python for one group of lanes.

A divergent branch becomes a narrower mask. Code is never entered with an empty mask, so that
whatever an enclosing condition proves of a uniform scalar really holds.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from playground.compiler.analysis.uniformity import Path, Spread, Uniformity, exit_test
from playground.compiler.diagnostics import Span
from playground.compiler.ir import Type, build, nodes as ir, walk
from playground.compiler.ir.text import Writer
from playground.compiler.passes.control_flow import is_short
from playground.devices.cpu.codegen.expressions import Expressions
from playground.devices.emission import Text


class Statements:
    def __init__(self, kernel: ir.Kernel, lanes: int) -> None:
        self.lanes, self.index_type = lanes, kernel.index_type
        self.uniformity = Uniformity(kernel, across_lanes=True)
        self.expressions = Expressions()
        self.call = self.expressions.call
        self.out = Writer()

    def block(self, block: ir.Block, path: Path, mask: str) -> None:
        self.sequence([((*path, n), node) for n, node in enumerate(block)], mask)

    def sequence(self, placed: Sequence[tuple[Path, ir.Statement]], mask: str) -> None:
        block, position = tuple(node for _, node in placed), 0
        while position < len(block):
            run = walk.vector_run(block, position)
            if run and self.moves_as_one(run, placed[position:][: len(run)]):
                self.vector_move(run, placed[position:][: len(run)], mask)
                position += len(run)
            else:
                self.statement(block[position], placed[position][0], mask)
                position += 1

    def moves_as_one(
        self, run: Sequence[ir.Access], placed: Sequence[tuple[Path, ir.Statement]]
    ) -> bool:
        varies = any(self.uniformity.of(i) is not Spread.UNIFORM for i in run[0].indices)
        results = ((walk.target(node), path) for path, node in placed)
        masked = any(result and self.uniformity.is_masked(result, path) for result, path in results)
        return varies and not masked and run[0].array.space is not ir.Space.LOCAL

    def vector_move(
        self, run: Sequence[ir.Access], placed: Sequence[tuple[Path, ir.Statement]], mask: str
    ) -> None:
        expressions, span = self.expressions, run[0].span
        for path, node in placed:
            for variable in self.variables_to_declare(node, path):
                self.zero(variable, span)
        first = replace(run[0], checked=any(access.checked for access in run))
        array, key = expressions.array_and_key(first, mask)
        if isinstance(first, ir.Load):
            results = filter(None, (walk.target(node) for _, node in placed))
            loaded = self.call("load_vector", array, f"({key})", len(run))
            self.out.line(f"{', '.join(map(expressions.name, results))} = {loaded}", span)
            return
        values = (walk.inputs(node)[0] for _, node in placed)
        items = ", ".join(expressions.typed(value, mask).text for value in values)
        self.out.line(self.call("store_vector", array, f"({key})", f"({items})"), span)

    def assigned(self, variable: ir.Variable | None, text: str, path: Path, mask: str) -> str:
        """The line that makes a call, and assigns each active lane's result to the variable."""
        if variable is None:
            return text
        name = self.expressions.name(variable)
        masked = self.uniformity.is_masked(variable, path)
        return f"{name} = {self.call('where', mask, text, name) if masked else text}"

    def count(self, number: int) -> str:
        """A literal of the index type."""
        if self.index_type is Type.I32:
            return str(number)
        return self.call(self.expressions.type_name(self.index_type), number)

    def suite(self, header: str, span: Span | None, emit: Callable[[], None]) -> None:
        self.out.line(header, span)
        with self.out.indented():
            before = self.out.last_code_line
            emit()
            if self.out.last_code_line == before:
                self.out.line("pass", span)

    def statement(self, node: ir.Statement, path: Path, mask: str) -> None:
        for variable in self.variables_to_declare(node, path):
            self.zero(variable, node.span)
        line, span, expressions = self.out.line, node.span, self.expressions
        match node:
            case ir.Assign(variable, value):
                name = expressions.name(variable)
                if self.uniformity.is_masked(variable, path):
                    text = self.call("where", mask, expressions.operand(value, mask).text, name)
                else:
                    text = self.value_for(variable, value, mask)
                line(f"{name} = {text}", span)
            case ir.Store():
                text = expressions.operand(node.value, mask).text
                line(f"{expressions.element(node, mask)} = {text}", span)
            case ir.Atomic(op, _, indices, operands, result):
                element, key = expressions.array_and_key(node, mask)
                values = ", ".join(expressions.typed(value, mask).text for value in operands)
                text = self.call(f"atomic_{op}", element, f"({key})" if indices else key, values)
                line(self.assigned(result, text, path, mask), span)
            case ir.Collective(variable, op, operands):
                values = ", ".join(expressions.typed(value, mask).text for value in operands)
                text = self.call(f"subgroup_{op}", mask, values)
                line(self.assigned(variable, text, path, mask), span)
            case ir.Allocate(array):
                count = math.prod(array.shape)
                line(self.call("clear_lanes", expressions.name(array), mask, count), span)
            case ir.If() if leaving := exit_test(node):
                self.leave_unless(build.negate(leaving), mask)
            case ir.If() if self.uniformity.diverges(node):
                self.masked_branch(node, path, mask)
            case ir.If():
                self.branch(node, path, mask, lambda body, place: self.block(body, place, mask))
            case ir.For() | ir.While() if self.uniformity.diverges(node):
                self.masked_loop(node, path, mask)
            case ir.For() | ir.While():
                self.loop(node, mask, lambda: self.block(node.body, (*path, 0), mask))
            case ir.Vote(variable, condition):
                name, votes = expressions.name(variable), self.narrowed(mask, condition)
                line(f"{name} = {name} | {self.call('any_lane', votes)}", span)
            case ir.Fault():
                for number, word in enumerate(node.values):
                    text = expressions.typed(word, mask).text
                    line(self.call("note_word", "frame", mask, number, text), span)
                line(self.call("fault", "frame", mask, expressions.site(node)), span)
            case ir.Comment(text):
                self.out.comment(f"# {text}", span)
            case _:
                raise ValueError(f"{type(node).__name__} does not reach the CPU emitter")

    def variables_to_declare(self, node: ir.Statement, path: Path) -> list[ir.Variable]:
        """Those that this statement is the first to use, unless it simply assigns them."""
        own = walk.target(node)
        return [v for v in self.uniformity.scopes.first_uses.get(path, ()) if v is not own]

    def size(self, array: ir.Array) -> int:
        copies = self.lanes if array.space is ir.Space.LOCAL else 1
        return math.prod(array.shape) * array.type.size * copies

    def zero(self, variable: ir.Variable, span: Span) -> None:
        if self.uniformity.of_variable(variable) is Spread.LINEAR:
            text = self.call("consecutive", self.count(0), "LANES")
        else:
            text = self.value_for(variable, build.const(0, variable.type, span), "")
        self.out.line(f"{self.expressions.name(variable)} = {text}", span)

    def value_for(self, variable: ir.Variable, value: ir.Expression, mask: str) -> str:
        text = self.expressions.typed(value, mask).text
        if self.uniformity.of(value) is self.uniformity.of_variable(variable):
            return text
        return self.call("spread", text, "LANES")

    def narrowed(self, mask: str, condition: ir.Expression) -> str:
        test = self.expressions.typed(condition, mask)
        return self.expressions.apply("and", [Text(mask), test]).text

    def branch(
        self, node: ir.If, path: Path, mask: str, emit: Callable[[ir.Block, Path], None]
    ) -> None:
        header = f"if {self.expressions.typed(node.condition, mask).text}:"
        self.suite(header, node.span, lambda: emit(node.then, (*path, 0)))
        if node.otherwise:
            self.suite("else:", node.span, lambda: emit(node.otherwise, (*path, 1)))

    def masked_branch(self, node: ir.If, path: Path, mask: str) -> None:
        taken = self.expressions.names.fresh("taken")
        self.out.line(f"{taken} = {self.narrowed(mask, node.condition)}", node.span)
        header = f"if {self.call('any_lane', taken)}:"
        self.suite(header, node.span, lambda: self.block(node.then, (*path, 0), taken))
        if node.otherwise:
            others = self.expressions.names.fresh("others")
            self.out.line(f"{others} = {mask} & ~{taken}", node.span)
            header = f"if {self.call('any_lane', others)}:"
            self.suite(header, node.span, lambda: self.block(node.otherwise, (*path, 1), others))

    def leave_unless(self, condition: ir.Expression, mask: str) -> None:
        """Breaks out of a loop. If it is divergent, `mask` is the loop's own, and is narrowed."""
        span = condition.span
        if self.uniformity.of(condition) is Spread.UNIFORM:
            test = self.expressions.typed(build.negate(condition), mask).text
        else:
            self.out.line(f"{mask} = {self.narrowed(mask, condition)}", span)
            test = f"not {self.call('any_lane', mask)}"
        self.out.line(f"if {test}:\n    break", span)

    def poll(self, node: ir.For | ir.While) -> None:
        if not is_short(node):
            self.out.line(f"if {self.call('stopped', 'frame')}:\n    return")

    def loop(self, node: ir.For | ir.While, mask: str, emit_body: Callable[[], None]) -> None:
        """A loop that all lanes leave together."""
        header, inner = "while True:", walk.statements(node.body)
        # Polling in each iteration would cost most in the innermost loop, so it polls rarely.
        polls_rarely = isinstance(node, ir.For) and not (
            is_short(node) or any(isinstance(each, ir.For | ir.While) for each in inner)
        )
        if isinstance(node, ir.For):
            bounds = [self.expressions.index(bound, mask) for bound in walk.inputs(node)]
            counter = ("steps_until_stopped", "frame") if polls_rarely else ("steps",)
            header = f"for {self.expressions.name(node.counter)} in {self.call(*counter, *bounds)}:"

        def trip() -> None:
            if not polls_rarely:
                self.poll(node)
            if isinstance(node, ir.While) and not build.is_constant(node.condition, True):
                self.leave_unless(node.condition, mask)
            emit_body()

        self.suite(header, node.span, trip)

    def masked_loop(self, node: ir.For | ir.While, path: Path, mask: str) -> None:
        line, span = self.out.line, node.span
        if isinstance(node, ir.For):
            name, counter = self.expressions.name(node.counter), build.read(node.counter, span)
            line(f"{name} = {self.value_for(node.counter, node.start, mask)}", span)
            order = "greater" if node.descending else "less"
            condition = build.apply(order, counter, node.stop, span=span)
        else:
            condition = node.condition
        in_loop = self.expressions.names.fresh("in_loop")
        line(f"{in_loop} = {mask}\nwhile True:", span)
        with self.out.indented():
            self.poll(node)
            if not build.is_constant(condition, True):
                self.leave_unless(condition, in_loop)
            self.block(node.body, (*path, 0), in_loop)
            if isinstance(node, ir.For):
                stepped = build.apply("add", counter, node.step, span=span)
                line(f"{name} = {self.expressions.typed(stepped, in_loop).text}", span)
