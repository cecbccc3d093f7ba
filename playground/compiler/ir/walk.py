"""Traversal and rewriting of IR trees."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any
from weakref import WeakKeyDictionary

from playground.compiler.ir import build, nodes as ir
from playground.compiler.ir.nodes import Block, Expression, Statement

_nodes_of: WeakKeyDictionary[ir.Kernel, tuple[Statement | Expression, ...]] = WeakKeyDictionary()

# Every pass asks this of every node, and a table is quicker than a `match` on classes.
_OPERANDS: dict[type, Callable[[Any], tuple[Expression, ...]]] = {
    ir.Apply: operator.attrgetter("operands"),
    ir.Load: operator.attrgetter("indices"),
    ir.Choice: operator.attrgetter("condition", "then", "otherwise"),
    **dict.fromkeys((ir.Cast, ir.Bitcast), lambda node: (node.value,)),
}
# The fields that hold a statement's expressions, one or a tuple each, in order of evaluation.
_INPUTS: dict[type, tuple[str, ...]] = {
    ir.Assign: ("value",),
    ir.Store: ("value", "indices"),
    ir.Atomic: ("indices", "operands"),
    ir.Collective: ("present", "operands"),
    ir.Call: ("arguments",),
    ir.For: ("start", "stop", "step"),
    **dict.fromkeys((ir.Print, ir.Fault), ("values",)),
    **dict.fromkeys((ir.If, ir.While, ir.Vote), ("condition",)),
}


def operands(expression: Expression) -> tuple[Expression, ...]:
    return get(expression) if (get := _OPERANDS.get(type(expression))) else ()


def with_operands(expression: Expression, new: tuple[Expression, ...]) -> Expression:
    if all(map(operator.is_, operands(expression), new)):
        return expression
    match expression:
        case ir.Apply():
            span, overflow = expression.span, expression.overflow
            return build.apply(expression.op, *new, span=span, overflow=overflow)
        case ir.Load():
            return replace(expression, indices=new)
        case ir.Cast():
            return build.cast(new[0], expression.type, expression.overflow)
        case ir.Bitcast():
            return build.bitcast(new[0], expression.type, expression.span)
    return build.choice(new[0], new[1], new[2], expression.span)


def inputs(statement: Statement) -> tuple[Expression, ...]:
    """The statement's own expressions, without those of its nested blocks."""
    found: tuple[Expression, ...] = ()
    for name in _INPUTS.get(type(statement), ()):
        held = getattr(statement, name)
        found += held if type(held) is tuple else (held,)
    return found


def with_inputs(statement: Statement, new: tuple[Expression, ...]) -> Statement:
    if all(map(operator.is_, inputs(statement), new)):
        return statement
    rest = iter(new)
    changes: dict[str, Any] = {}
    for name in _INPUTS[type(statement)]:
        held = getattr(statement, name)
        changes[name] = tuple(islice(rest, len(held))) if type(held) is tuple else next(rest)
    return replace(statement, **changes)


def target(node: ir.Node) -> ir.Variable | None:
    """The variable that a statement gives a value."""
    assigns = isinstance(node, ir.Assign | ir.Vote | ir.Atomic | ir.Collective | ir.Call)
    return getattr(node, "variable", None) if assigns else None


def blocks(statement: Statement) -> tuple[Block, ...]:
    match statement:
        case ir.If():
            return statement.then, statement.otherwise
        case ir.For() | ir.While() | ir.Scope():
            return (statement.body,)
    return ()


def map_blocks(statement: Statement, change: Callable[[Block], Block]) -> Statement:
    match statement:
        case ir.If():
            then, otherwise = change(statement.then), change(statement.otherwise)
            return replace(statement, then=then, otherwise=otherwise)
        case ir.For() | ir.While() | ir.Scope():
            return replace(statement, body=change(statement.body))
    return statement


def statements(block: Iterable[Statement]) -> Iterator[Statement]:
    """Every statement at any depth, in source order."""
    pending = list(block)[::-1]
    while pending:
        statement = pending.pop()
        yield statement
        for inner in reversed(blocks(statement)):
            pending.extend(reversed(inner))


def parts(*roots: Expression) -> Iterator[Expression]:
    """These expressions and all within them."""
    pending = list(reversed(roots))
    while pending:
        expression = pending.pop()
        yield expression
        pending.extend(reversed(operands(expression)))


def own_nodes(statement: Statement) -> tuple[Statement | Expression, ...]:
    """The statement and all its expressions, without its nested blocks."""
    return (*parts(*inputs(statement)), statement)


def nodes(block: Iterable[Statement]) -> Iterator[Statement | Expression]:
    return (node for statement in statements(block) for node in own_nodes(statement))


def every_node(kernel: ir.Kernel) -> tuple[Statement | Expression, ...]:
    """The `nodes` of the kernel's body. They are cached, since a dozen analyses read them."""
    if kernel not in _nodes_of:
        _nodes_of[kernel] = tuple(nodes(kernel.body))
    return _nodes_of[kernel]


def accesses(kernel: ir.Kernel) -> Iterator[ir.Access]:
    return (node for node in every_node(kernel) if isinstance(node, ir.Access))


def loads_memory(*roots: Expression) -> bool:
    return any(isinstance(part, ir.Load) for part in parts(*roots))


def variables_read(*roots: Expression) -> set[ir.Variable]:
    return {part.variable for part in parts(*roots) if isinstance(part, ir.Read)}


def variables_assigned(block: Iterable[Statement]) -> set[ir.Variable]:
    return set(filter(None, map(target, statements(block))))


def has_barrier(*block: Statement) -> bool:
    return any(isinstance(statement, ir.Barrier | ir.Vote) for statement in statements(block))


def has_collective(*block: Statement) -> bool:
    return any(isinstance(statement, ir.Collective) for statement in statements(block))


def has_sync(*block: Statement) -> bool:
    """Whether threads wait for each other in it, at a barrier or a collective."""
    return has_barrier(*block) or has_collective(*block)


def vector_run(block: Block, position: int) -> list[ir.Load | ir.Store]:
    """The accesses of the vector load or store whose statements start here, if one does."""
    run: list[ir.Load | ir.Store] = []
    for offset in range(position, len(block)):
        node = block[offset]
        access = node.value if isinstance(node, ir.Assign) else node
        if not isinstance(access, ir.Load | ir.Store) or not access.part:
            break
        if access.part.position != len(run):
            break
        run.append(access)
        if len(run) == access.part.width:
            return run
    return []


def rewrite(
    block: Block,
    expression: Callable[[Expression, Expression], Expression] | None = None,
    statement: Callable[[Statement, Statement], Iterable[Statement]] | None = None,
) -> Block:
    """Rebuild a block from the leaves up.

    Each callback gets the original node, by which analyses know it, and the node with its children
    already rewritten. It returns what takes its place.
    """

    def visit(node: Expression) -> Expression:
        old = operands(node)
        rebuilt = with_operands(node, tuple(map(visit, old))) if old else node
        return expression(node, rebuilt) if expression else rebuilt

    def visit_block(old: Block) -> Block:
        new: list[Statement] = []
        for node in old:
            rebuilt = map_blocks(node, visit_block)
            if expression:
                rebuilt = with_inputs(rebuilt, tuple(visit(value) for value in inputs(node)))
            new.extend(statement(node, rebuilt) if statement else (rebuilt,))
        return tuple(new)

    return visit_block(block)


def map_accesses(kernel: ir.Kernel, change: Callable[[Any, Any], Any]) -> ir.Kernel:
    """Rewrites each load, store and atomic. `change` gets two nodes, as in `rewrite`."""

    def visit(original: ir.Node, node: ir.Node) -> Any:
        return change(original, node) if isinstance(node, ir.Access) else node

    return replace(kernel, body=rewrite(kernel.body, visit, lambda *pair: [visit(*pair)]))


def map_builtins(kernel: ir.Kernel, change: Callable[[ir.Builtin], Expression]) -> ir.Kernel:
    def visit(_: Expression, node: Expression) -> Expression:
        return change(node) if isinstance(node, ir.Builtin) else node

    return replace(kernel, body=rewrite(kernel.body, visit))
