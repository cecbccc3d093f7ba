"""Works out constant expressions, by lowering them with every object's value known."""

from __future__ import annotations

from collections.abc import Callable
from typing import cast

from playground.compiler.cuda_c import tree, types
from playground.compiler.cuda_c.control_flow import Lowering
from playground.compiler.cuda_c.lowering import NOTHING
from playground.compiler.cuda_c.storage import KnownCell, Pointer, Registers, Scalar, Value
from playground.compiler.cuda_c.types import CType
from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.ir import nodes as ir

_MOST_STEPS = 20_000
_MOST_BYTES = 1 << 16  # of one object, as of all constant memory


class NotConstant(Exception):
    """Its argument is the part whose value is known only at run time."""


class _Jump(Exception):
    def __init__(self, node: tree.Statement, value: Value) -> None:
        self.node, self.value = node, value


def evaluate(node: tree.Expression) -> tree.Constant:
    """Raises `NotConstant`."""
    if isinstance(node, tree.Constant):
        return node
    evaluator = _Evaluator()
    value = evaluator.value(node)
    evaluator.require_no_fault(node)
    if not isinstance(value, ir.Const):
        raise NotConstant(node)
    return tree.Constant(node.span, types.plain(node.type), value.value)


def initial_leaves(variable: tree.Variable) -> list[Scalar]:
    """The numbers that a variable which is not automatic starts with. Raises `NotConstant`."""
    evaluator, span = _Evaluator(), variable.span
    place = evaluator.initialised(variable, variable.initialiser, span)
    evaluator.require_no_fault(variable.initialiser)
    return [cell.get(span) for cell in cast(Registers, place.choices[0].storage).cells.values()]


class _Evaluator(Lowering):
    def __init__(self) -> None:
        super().__init__()
        self._objects: dict[tree.Variable, Pointer] = {}
        self._steps = 0

    def require_no_fault(self, node: tree.Expression | None) -> None:
        if any(isinstance(each, ir.If | ir.Fault) for each in self.out.statements):
            raise NotConstant(node)

    def address_of(self, variable: tree.Variable, span: Span) -> Pointer:
        if variable in self._objects:
            return self._objects[variable]
        if not (types.is_const(variable.type) and variable.initialiser):
            raise NotConstant(tree.Name(span, variable.type, variable))
        return self.initialised(variable, variable.initialiser, span)

    def declare(self, variable: tree.Variable, span: Span, value: Value | None = None) -> Pointer:
        place = self._objects[variable] = self.scratch(
            tree.Node(span), variable.name, variable.type
        )
        if value is not None:
            self.store(place, variable.type, value, span)
        return place

    def scratch(self, node: tree.Node, name: str, type: CType) -> Pointer:
        if type.size > _MOST_BYTES:
            raise NotConstant(node)
        storage = Registers(name, type)
        storage.cells = {n: KnownCell(self.zero(t, node.span)) for n, t in storage.leaves.items()}
        return Pointer.to(storage)

    def repeat(
        self, start: int, stop: ir.Expression, step: Callable[[ir.Expression], None]
    ) -> None:
        for n in range(start, int(cast(ir.Const, stop).value)):
            step(self.out.index(n, stop.span))

    def other(self, node: tree.Expression) -> Value:
        raise NotConstant(node)

    def call(self, node: tree.Call) -> Value:
        function = node.callee
        if not isinstance(function, tree.Function):
            raise NotConstant(node)
        if function.intrinsic:
            if (value := self.pure_intrinsic(function.intrinsic, node)) is None:
                raise NotConstant(node)
            return value
        is_constexpr = "constexpr" in function.specifiers or function.this
        if not function.parse_body or not (is_constexpr or function.is_library):
            raise NotConstant(node)
        arguments, outer = self.values(node.arguments), dict(self._objects)
        for parameter, argument in zip(function.parameters, arguments, strict=True):
            self.declare(parameter, node.span, argument)
        try:
            self.statement(function.body)
        except _Jump as jump:
            return jump.value
        finally:
            self._objects = outer
        return NOTHING

    def _holds(self, condition: tree.Expression) -> bool:
        if not isinstance(value := self.value(condition), ir.Const):
            raise NotConstant(condition)
        return bool(value.value)

    def statement(self, node: tree.Statement) -> bool:
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise CompileError(
                f"this constant takes over {_MOST_STEPS:,} steps to work out", node.span
            )
        match node:
            case tree.Return(value=value):
                raise _Jump(node, self.value(value) if value else NOTHING)
            case tree.Break() | tree.Continue():
                raise _Jump(node, NOTHING)
            case tree.If(condition=condition, then=then, otherwise=otherwise):
                arm = then if self._holds(condition) else otherwise
                return arm is None or self.statement(arm)
            case tree.Loop():
                self._run(node)
                return True
            case tree.Switch() | tree.Cleanup():
                raise NotConstant(node)
        return super().statement(node)

    def _run(self, loop: tree.Loop) -> None:
        if loop.start:
            self.statement(loop.start)
        enters = not loop.tests_first
        while enters or self._holds(loop.condition):
            enters = False
            try:
                self.statement(loop.body)
            except _Jump as jump:
                if isinstance(jump.node, tree.Break):
                    return
                if isinstance(jump.node, tree.Return):
                    raise
            if loop.step:
                self.effect(loop.step)
