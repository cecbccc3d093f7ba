"""What Python's syntax means in a kernel: its operators, what it assigns, and what is refused."""

from __future__ import annotations

import ast
from collections.abc import Sequence, Set
from weakref import WeakKeyDictionary

from playground.compiler.diagnostics import CompileError, Source
from playground.compiler.lowering.limits import MAX_EXPRESSION_NESTING

# Each operator's op, and the name of the method that a struct defines it with.
BINARY: dict[type[ast.operator], tuple[str, str]] = {
    ast.Add: ("add", "add"),
    ast.Sub: ("subtract", "sub"),
    ast.Mult: ("multiply", "mul"),
    ast.Div: ("divide", "truediv"),
    ast.FloorDiv: ("floor_divide", "floordiv"),
    ast.Mod: ("modulo", "mod"),
    ast.Pow: ("pow", "pow"),
    ast.LShift: ("shift_left", "lshift"),
    ast.RShift: ("shift_right", "rshift"),
    ast.BitAnd: ("and", "and"),
    ast.BitOr: ("or", "or"),
    ast.BitXor: ("xor", "xor"),
    ast.MatMult: ("", "matmul"),
}
UNARY: dict[type[ast.unaryop], tuple[str, str]] = {
    ast.USub: ("negative", "neg"),
    ast.Invert: ("invert", "invert"),
    ast.UAdd: ("", "pos"),
}
# Each comparison's op, the method of its left side, and that of its right.
COMPARISONS: dict[type[ast.cmpop], tuple[str, str, str]] = {
    ast.Eq: ("equal", "eq", "eq"),
    ast.NotEq: ("not_equal", "ne", "ne"),
    ast.Lt: ("less", "lt", "gt"),
    ast.LtE: ("less_equal", "le", "ge"),
    ast.Gt: ("greater", "gt", "lt"),
    ast.GtE: ("greater_equal", "ge", "le"),
}

NO_EXCEPTIONS = 'To stop with an error, write assert condition, "message".'
_NO_CONTAINERS = "Use a tuple, or local(shape, dtype)."

_REFUSED: dict[type[ast.AST] | tuple[type[ast.AST], ...], tuple[str, str]] = {
    (ast.Dict, ast.Set, ast.SetComp, ast.DictComp): ("a dict or set", _NO_CONTAINERS),
    ast.ClassDef: ("a class", "Define it above the kernel, as a NamedTuple or a dataclass."),
    (ast.Try, ast.TryStar): ("exceptions", NO_EXCEPTIONS),
    (ast.With, ast.AsyncWith): ("a with statement", "Write its body without it."),
    (ast.Import, ast.ImportFrom): ("an import", "Import above the kernel."),
    (ast.Global, ast.Nonlocal): (
        "global or nonlocal",
        "Outer names can be read without it. Return a result, or store it in an array.",
    ),
    ast.Delete: ("del", "Leave it out: variables cost nothing."),
    ast.Match: ("match", "Use if and elif."),
    ast.JoinedStr: (
        "an f-string as a value",
        "Kernels compute with numbers. Write the f-string directly in a print or an assert.",
    ),
    (ast.Yield, ast.YieldFrom, ast.Await, ast.AsyncFor, ast.AsyncFunctionDef): (
        "yield, await or async",
        "Store results in an array.",
    ),
}
_REFUSAL_OF = {
    kind: words
    for kinds, words in _REFUSED.items()
    for kind in (kinds if isinstance(kinds, tuple) else [kinds])
}


def check_syntax(function: ast.FunctionDef | ast.Lambda, source: Source) -> None:
    _check_parameters(function, source)
    body = function.body if isinstance(function.body, list) else [function.body]
    pending: list[tuple[ast.AST, int]] = [(node, 0) for node in reversed(body)]
    shown: set[ast.AST | None] = set()
    while pending:
        node, depth = pending.pop()
        if isinstance(node, ast.Raise):  # Numba's kernels may, so lowering decides
            continue
        shown.update(_shown_parts(node))
        if isinstance(node, ast.expr | ast.stmt) and not (
            isinstance(node, ast.JoinedStr) and node in shown
        ):
            _check_node(node, depth, source)
        for child in reversed(list(ast.iter_child_nodes(node))):
            # A long sum leans left, and is lowered by a loop.
            chained = isinstance(node, ast.BinOp) and child is node.left
            if child._fields or isinstance(child, ast.stmt):  # not an operator, or Load or Store
                pending.append((child, depth + (isinstance(child, ast.expr) and not chained)))


def _check_parameters(function: ast.FunctionDef | ast.Lambda, source: Source) -> None:
    if starred := function.args.vararg or function.args.kwarg:
        raise CompileError(
            "a kernel or helper cannot take *args or **kwargs",
            source.span(starred),
            "Name each parameter.",
        )


def _shown_parts(node: ast.AST) -> Sequence[ast.AST | None]:
    """The children that may be f-strings."""
    match node:
        case ast.Call(ast.Name("print"), args):
            return args
        case ast.Assert(_, message) | ast.FormattedValue(_, _, message):
            return [message]
    return []


def _check_node(node: ast.expr | ast.stmt, depth: int, source: Source) -> None:
    if refusal := _REFUSAL_OF.get(type(node)):
        raise CompileError(f"a kernel cannot use {refusal[0]}", source.span(node), refusal[1])
    if isinstance(node, ast.FunctionDef | ast.Lambda):
        _check_parameters(node, source)
    if isinstance(node, ast.FunctionDef) and node.decorator_list:
        message = "a nested function cannot have a decorator"
        raise CompileError(message, source.span(node.decorator_list[0]), "Leave it out.")
    for inner in ast.walk(node) if isinstance(node, ast.GeneratorExp | ast.ListComp) else ():
        if isinstance(inner, ast.NamedExpr):
            hint = "Write a loop, or name the value in a clause: for d in (a - b,)."
            raise CompileError("a comprehension cannot use :=", source.span(inner), hint)
    if depth > MAX_EXPRESSION_NESTING:
        raise CompileError(
            f"this expression is nested more than {MAX_EXPRESSION_NESTING} deep",
            source.span(node),
            "Give its parts names on lines of their own.",
        )


def names_assigned(nodes: Sequence[ast.AST]) -> frozenset[str]:
    return names_changed(nodes, frozenset())


def root_name(node: ast.expr) -> str:
    """The `a` of `a[i].x`, or an empty string."""
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def names_changed(
    nodes: Sequence[ast.AST], composites: Set[str], arrays: Set[str] = frozenset()
) -> frozenset[str]:
    """Those that are assigned, and those of `composites` that have an item or a field assigned.

    For one of `arrays`, `+=` changes the elements and not the name.
    """
    return frozenset(
        name
        for node in nodes
        for name, how in _targets(node)
        if name and {"whole": True, "part": name in composites, "update": name not in arrays}[how]
    )


# Each call of a helper asks about each of its parameters.
_known_targets: WeakKeyDictionary[ast.AST, frozenset[tuple[str, str]]] = WeakKeyDictionary()


def _targets(node: ast.AST) -> frozenset[tuple[str, str]]:
    if node in _known_targets:
        return _known_targets[node]
    found, pending = set(), [node]
    while pending:
        match part := pending.pop():
            case ast.FunctionDef(name) | ast.Name(name, ast.Store()):
                found.add((name, "whole"))
            case ast.AugAssign(ast.Name(name), _, value):
                found.add((name, "update"))
                pending.append(value)
            case ast.Lambda() | ast.GeneratorExp() | ast.ListComp():
                pass  # its names are its own
            case _:
                if isinstance(part, ast.Subscript | ast.Attribute) and type(part.ctx) is ast.Store:
                    found.add((root_name(part), "part"))
                pending += ast.iter_child_nodes(part)
    return _known_targets.setdefault(node, frozenset(found))


def lent_by(statement: ast.AST) -> list[str]:
    """The names that a call gets as they are, if it is all that the statement evaluates."""
    match statement:
        case ast.Expr(ast.Call() as call) | ast.Assign([ast.Name()], ast.Call() as call):
            given = [
                getattr(call.func, "value", None),
                *call.args,
                *(k.value for k in call.keywords),
            ]
            return [node.id for node in given if isinstance(node, ast.Name)]
    return []


def names_lent(nodes: Sequence[ast.AST]) -> frozenset[str]:
    return frozenset(name for node in nodes for part in ast.walk(node) for name in lent_by(part))


def may_return_to(body: Sequence[ast.AST], start: int, line: int, name: str) -> bool:
    """Whether a loop may lead from line `start` back to `line`, and not assign the name anew."""
    loops = [
        node
        for statement in body
        for node in ast.walk(statement)
        if isinstance(node, ast.For | ast.While)
        and node.lineno <= line
        and start <= (node.end_lineno or 0)
    ]
    if not loops:
        return False
    return not any(
        isinstance(target, ast.Name) and target.id == name
        for statement in max(loops, key=lambda loop: loop.lineno).body
        if isinstance(statement, ast.Assign) and (statement.end_lineno or line) < line
        for target in statement.targets
    )
