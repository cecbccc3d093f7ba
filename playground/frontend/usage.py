"""What a kernel's text says about its parameters before any argument is known."""

from __future__ import annotations

import ast
from types import FunctionType

from playground.diagnostics import CompileError
from playground.frontend.definition import Definition, read_definition


def stored_parameters(
    definition: Definition, _callers: frozenset[FunctionType] = frozenset()
) -> frozenset[str]:
    """The parameters that the text stores into: directly, through a row, or in a helper."""
    nodes = [node for statement in definition.body for node in ast.walk(statement)]
    targets = [n for n in nodes if isinstance(n, ast.Subscript) and isinstance(n.ctx, ast.Store)]
    stored = {_root(target) for target in targets}
    for call in nodes:
        if (
            isinstance(call, ast.Call)
            and call.args
            and _writes_first_argument(call.func, definition)
        ):
            stored.add(_root(call.args[0]))
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name):
            helper = definition.outer(call.func.id)
            if isinstance(helper, FunctionType) and helper not in _callers:
                stored |= _stored_by_call(call, helper, _callers | {definition.function})
    copies = [n for n in nodes if isinstance(n, ast.Assign) and isinstance(n.targets[0], ast.Name)]
    for copy in sorted(copies, key=lambda node: -node.lineno):
        if _root(copy.targets[0]) in stored:
            stored.add(_root(copy.value))
    return frozenset(p.name for p in definition.parameters if p.name in stored)


def _stored_by_call(
    call: ast.Call, helper: FunctionType, callers: frozenset[FunctionType]
) -> set[str]:
    try:
        definition = read_definition(helper)
    except CompileError:
        return set()  # lowering reports it, if the call is ever reached
    given = dict(zip((p.name for p in definition.parameters), call.args, strict=False))
    given |= {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
    return {_root(given[name]) for name in stored_parameters(definition, callers) if name in given}


def _writes_first_argument(callee: ast.expr, definition: Definition) -> bool:
    match callee:
        case ast.Attribute(ast.Name("atomic") | ast.Attribute(_, "atomic")):
            return True
        case ast.Name("store"):
            return not isinstance(definition.outer("store"), FunctionType)
    return isinstance(callee, ast.Attribute) and callee.attr == "store"


def _root(node: ast.expr) -> str:
    """The array that the node is a part of. Its `.shape` and `.size` are none."""
    while (
        isinstance(node, ast.Subscript | ast.Attribute) and getattr(node, "attr", "flat") == "flat"
    ):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""
