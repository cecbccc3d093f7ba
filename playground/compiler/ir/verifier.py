"""Checks the invariants stated in `nodes`. A failure is a fault of the compiler, not the user."""

from __future__ import annotations

from playground.compiler.ir import nodes as ir, walk
from playground.compiler.ir.ops import OPS
from playground.compiler.ir.types import Type


class InvalidIRError(Exception):
    pass


def verify(kernel: ir.Kernel) -> ir.Kernel:
    _verify_block(kernel.body, set(), frozenset(), in_loop=False)
    for node in walk.accesses(kernel):
        _require(len(node.indices) == node.array.rank, node, "one index for each axis")
        types = {index.type for index in node.indices}
        _require(types <= {kernel.index_type}, node, "indices have the kernel's index type")
    return kernel


def _require(holds: bool, node: ir.Node, invariant: str) -> None:
    if not holds:
        raise InvalidIRError(f"{type(node).__name__} on line {node.span.line}: {invariant}")


def _verify_block(
    block: ir.Block, known: set[ir.Variable], labels: frozenset[ir.Label], in_loop: bool
) -> None:
    for node in block:
        for part in walk.parts(*walk.inputs(node)):
            _verify_expression(part, known)
        match node:
            case ir.Assign(variable, value):
                _require(variable.type is value.type, node, "the value has the variable's type")
                known.add(variable)
            case ir.Declare(variable) | ir.Vote(variable):
                known.add(variable)
            case ir.Store(array, _, value):
                _require(array.type is value.type, node, "the value has the array's type")
            case ir.Atomic(op, array, _, operands, result):
                types = {part.type for part in (*operands, result or array)}
                _require(types == {array.type}, node, "the values have the array's type")
                _require(len(operands) == 1 + (op == "cas"), node, "the op has its operands")
                _require(array.space is not ir.Space.LOCAL, node, "threads share the array")
                known.update([result] if result else [])
            case ir.Collective(variable, op, operands):
                result_type = Type.U32 if op == "ballot" else operands[0].type
                _require(variable.type is result_type, node, "the op gives the variable's type")
                _require(not walk.loads_memory(*operands), node, "the operands load nothing")
                known.add(variable)
            case ir.If(condition) | ir.While(condition):
                _require(condition.type is Type.BOOL, node, "the condition is a bool")
            case ir.For():
                _verify_range(node)
                known.add(node.counter)
            case ir.Break() | ir.Continue():
                _require(in_loop, node, "it stands in a loop")
            case ir.Exit(label):
                _require(label in labels, node, "it stands in its scope")
        inner_labels = labels | {node.label} if isinstance(node, ir.Scope) else labels
        for inner in walk.blocks(node):
            _verify_block(
                inner, known, inner_labels, in_loop or isinstance(node, ir.For | ir.While)
            )
        if isinstance(node, ir.For):
            known.discard(node.counter)


def _verify_range(node: ir.For) -> None:
    types = {bound.type for bound in walk.inputs(node)}
    _require(types == {node.counter.type}, node, "the bounds have the counter's type")
    fixed = walk.variables_read(node.stop, node.step) | {node.counter}
    _require(not fixed & walk.variables_assigned(node.body), node, "the bounds stay fixed")
    _require(not walk.loads_memory(node.stop, node.step), node, "the bounds load nothing")


def _verify_expression(node: ir.Expression, known: set[ir.Variable]) -> None:
    if isinstance(node, ir.Apply | ir.Cast | ir.Bitcast):
        folded = all(isinstance(operand, ir.Const) for operand in walk.operands(node))
        _require(not folded, node, "constants are folded")
    match node:
        case ir.Read(variable):
            _require(variable in known, node, f"{variable.name} is assigned or declared first")
        case ir.Apply(name, operands, type):
            op, operand_type = OPS[name], operands[0].type
            _require(op.formula is None, node, f"{name} is expanded")
            _require(len(operands) == op.arity, node, f"{name} has {op.arity} operands")
            _require(all(o.type is operand_type for o in operands), node, "one operand type")
            _require(op.rule.accepts(operand_type), node, f"{name} takes {op.rule.value}")
            _require(type is op.rule.result(operand_type), node, "the rule gives the type")
        case ir.Bitcast(value, type):
            _require(value.type.bits == type.bits, node, "the sizes agree")
        case ir.Choice(condition, then, otherwise, type):
            _require(condition.type is Type.BOOL, node, "the condition is a bool")
            _require(then.type is otherwise.type is type, node, "the arms have its type")
