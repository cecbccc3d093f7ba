"""Lowers the typed tree's statements to the IR's structured ones."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import cast

from playground.compiler.cuda_c import tree, types
from playground.compiler.cuda_c.counted_loops import as_range
from playground.compiler.cuda_c.lowering import NOTHING, ExpressionLowering
from playground.compiler.cuda_c.storage import Pointer, Value
from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.ir import Type, build, nodes as ir, walk
from playground.compiler.lowering.limits import MAX_LOOP_NESTING, MAX_STATEMENTS


@dataclass(eq=False)
class _Target:
    """Where a `break`, a `continue` or a `return` goes."""

    kind: type[tree.Statement]
    label: ir.Label | None  # None for the IR's own jump
    result: tuple[Pointer, types.CType] | None = None
    name: str = ""  # of a `goto`'s label
    is_used: bool = field(default=False, init=False)


class Lowering(ExpressionLowering):
    most_statements = MAX_STATEMENTS
    as_range = staticmethod(as_range)

    def __init__(self) -> None:
        super().__init__()
        # Innermost last: the targets of jumps, and the destructors' calls that lie between them.
        self._enclosing: list[_Target | tree.Cleanup] = []
        self._loops = self._statements = 0

    def function_body(self, function: tree.Function, call: tree.Node, title: str = "") -> Value:
        """Lowers it in place and gives its result. Its parameters must be declared already."""
        statements, span = function.body.statements, self.span(call)
        returns = [node for node in tree.walk(function.body) if isinstance(node, tree.Return)]
        label = None if function.is_kernel else ir.Label(title)
        if returns and returns == statements[-1:] and (last := returns[0].value):
            with self._target(_Target(tree.Return, label), span):
                self.statement(tree.Block(span, statements[:-1]))
            return self.value(last)
        type = function.result
        result = None if type == types.VOID else (self.scratch(call, function.name, type), type)
        with self._target(_Target(tree.Return, label, result), span):
            if self.statement(function.body) and result and function.name != "main":
                words = f"{function.name} ends without returning a value", "Add a return."
                self.undefined_if(build.const(True, Type.BOOL, self.site or function.span), words)
        return self.load(*result, span) if result else NOTHING

    @contextmanager
    def _target(self, target: _Target, span: Span) -> Iterator[None]:
        self._enclosing.append(target)
        with self.out.capture() as body:
            yield
        self._enclosing.pop()
        if target.label and (target.is_used or target.label.title):
            self.out.emit(ir.Scope(target.label, tuple(body), span=span))
        else:
            self.out.emit(*body)

    def statement(self, node: tree.Statement) -> bool:
        """Whether control can reach its end."""
        span = self.span(node)
        self._statements += 1
        if self._statements > self.most_statements:
            message = f"with its calls inlined, this has over {self.most_statements:,} statements"
            raise CompileError(message, span, "Use loops for repeated code.")
        match node:
            case tree.Block(statements=statements):
                return all(map(self.statement, statements))
            case tree.Declare():
                self.declaration(node)
            case tree.Evaluate(expression=expression):
                self.effect(expression)
            case tree.If():
                return self._if(node)
            case tree.Loop():
                with self.out.nested(span):
                    self._loop(node)
            case tree.Switch():
                with self.out.nested(span):
                    self._switch(node)
            case tree.Labelled(body=body, label=name):
                target = _Target(tree.Goto, ir.Label(""), name=name)
                with self.out.nested(span), self._target(target, span):
                    goes_on = self.statement(body)
                return goes_on or target.is_used
            case tree.Goto(is_resolved=False):
                hint = "The label must come later, in these braces or outer ones. Or use a loop."
                raise CompileError("this goto is not supported", span, hint)
            case tree.Cleanup(body=body, action=action):
                self._enclosing.append(node)
                goes_on = self.statement(body)
                self._enclosing.pop()
                if goes_on:
                    self.effect(action)
                return goes_on
            case _:
                self._jump(node)
                return False
        return True

    def declaration(self, node: tree.Declare) -> None:
        if node.variable.space != "automatic":  # only the host initialises one as it runs
            return
        if node.length:
            message = f"the length of {node.variable.name} must be known at compile time"
            hint = "Use a #define, a constexpr or a template's parameter."
            raise CompileError(message, self.span(node.length), hint)
        self.initialised(node.variable, node.initialiser, self.span(node))

    def _jump(self, node: tree.Statement) -> None:
        span, inner_first = self.span(node), self._enclosing[::-1]
        targets = (t for t in inner_first if isinstance(t, _Target) and isinstance(node, t.kind))
        target = next(t for t in targets if t.name == getattr(node, "label", ""))
        if isinstance(node, tree.Return) and node.value:
            value = self.value(node.value)
            if target.result:
                self.store(*target.result, value, span)
        for left in inner_first[: inner_first.index(target)]:
            if isinstance(left, tree.Cleanup) and left.variable is not getattr(node, "moved", None):
                self.effect(left.action)
        target.is_used = True
        if target.label:
            self.out.emit(ir.Exit(target.label, span=span))
        else:
            self.out.emit((ir.Return if isinstance(node, tree.Return) else ir.Break)(span=span))

    def _if(self, node: tree.If) -> bool:
        span, condition = self.span(node), self.number(node.condition)
        arms = node.then, node.otherwise or tree.Block(span, [])
        if isinstance(condition, ir.Const):
            return self.statement(arms[not condition.value])
        with self.out.nested(span):
            with self.out.branch(condition, span):
                goes_on = self.statement(arms[0])
            with self.out.otherwise():
                return self.statement(arms[1]) or goes_on

    def _loop(self, node: tree.Loop) -> None:
        span, out = self.span(node), self.out
        if self._loops == MAX_LOOP_NESTING:
            raise CompileError(f"loops are nested more than {MAX_LOOP_NESTING} deep here", span)
        with out.capture() as start:
            self.statement(node.start or tree.Block(span, []))
        own = self._declared_by(node.start) if node.start else set()
        with out.capture() as testing:
            condition = self.number(node.condition)
        if build.is_constant(condition, False) and node.tests_first:
            return out.emit(*start, *testing)
        # Macros are wrapped in `do { ... } while (0)`, which is no loop.
        is_once = build.is_constant(condition, False) and not testing
        self._loops += not is_once
        with (
            out.capture() as body,
            self._target(_Target(tree.Break, ir.Label("") if is_once else None), span),
            self._target(_Target(tree.Continue, ir.Label("")), span),
        ):
            self.statement(node.body)
        self._loops -= not is_once
        with out.capture() as step:
            self.effect(node.step or tree.Sequence(span, types.VOID, ()))
        if is_once:
            out.emit(*body)
        elif not testing and (counted := self.as_range(own, start, condition, step, body, span)):
            out.emit(*counted)
        elif node.tests_first and not testing:
            out.emit(*start, ir.While(condition, (*body, *step), span=span))
        else:
            leave = ir.If(build.negate(condition), (ir.Break(span=span),), span=span)
            test = (*testing, leave)
            trip = (*test, *body, *step) if node.tests_first else (*body, *test)
            out.emit(*start, ir.While(build.const(True, Type.BOOL, span), trip, span=span))

    def _declared_by(self, start: tree.Statement) -> set[ir.Variable]:
        declared = (each.variable for each in tree.walk(start) if isinstance(each, tree.Declare))
        integers = (each for each in declared if types.is_integer(each.type))
        with self.out.capture():
            reads = [
                self.load(self.address_of(n, n.span), types.plain(n.type), n.span) for n in integers
            ]
        return {read.variable for read in reads if isinstance(read, ir.Read)}

    def _switch(self, node: tree.Switch) -> None:
        """A section is entered by its own labels, and by those of any that fall into it."""
        span = self.span(node)
        value = cast(ir.Expression, self.held(self.number(node.value)))
        labels = [label for section in node.sections for label in section.labels]

        def matches(label: object) -> ir.Expression:
            if label is not None:
                return build.apply("equal", value, cast(int, label), span=span)
            others = [matches(other) for other in labels if other is not None]
            return build.negate(build.combine("or", others, span))

        entries: list[ir.Expression] = []
        with self.out.capture() as body, self._target(_Target(tree.Break, ir.Label("")), span):
            for section in node.sections:
                entries += map(matches, section.labels)
                with self.out.branch(build.combine("or", entries, span), self.span(section)):
                    entries = entries if self.statement(section.body) else []
        # A variable that one section declares is in scope in the later ones.
        arms = (each for each in walk.statements(body) if isinstance(each, ir.If))
        self.out.emit(*(n for arm in arms for n in arm.then if isinstance(n, ir.Declare)), *body)
