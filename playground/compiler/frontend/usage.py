"""What a kernel's text says about its parameters before any argument is known."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Iterator, Sequence
from types import FunctionType, ModuleType

from playground.compiler.diagnostics import CompileError
from playground.compiler.frontend.definition import MISSING, Definition, read_definition
from playground.compiler.frontend.numba_names import python_function
from playground.compiler.frontend.shadowing import CALLED, binding
from playground.compiler.frontend.values import field_names
from playground.compiler.language import NAMES, Intrinsic, Namespace

# A name and the fields that lead from it to an array: ("y",), or ("self", "data").
_Path = tuple[str, ...]
_Known = dict[FunctionType, tuple[list[str], set[_Path]]]  # each helper's parameters and stores


def stored_parameters(definition: Definition) -> frozenset[str]:
    """The parameters that the text stores into: directly, through a row, or in a helper."""
    stored = _stored(definition, (), {})
    return frozenset(p.name for p in definition.parameters if (p.name,) in stored)


def unused_parameters(definition: Definition) -> frozenset[str]:
    """The parameters of which the text takes at most the size. A dead branch counts as a use."""
    nodes, measured = _nodes(definition), set[ast.AST]()
    for node in nodes:
        match node:
            case ast.Attribute(array, "size" | "shape" | "ndim" | "dtype"):
                measured.add(array)
            case ast.Call(ast.Name("len"), [array]):
                measured.add(array)
    names = (node for node in nodes if isinstance(node, ast.Name) and node not in measured)
    return frozenset(definition.names) - {n.id for n in names if isinstance(n.ctx, ast.Load)}


def _stored(definition: Definition, callers: tuple[Definition, ...], known: _Known) -> set[_Path]:
    nodes = _nodes(definition)
    stored: set[_Path] = set()
    for node in nodes:
        if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
            stored.add(_path(node, (), definition))
        elif isinstance(node, ast.Call):
            stored.update(_stored_by_call(node, definition, callers, known))
    copies = [pair for node in nodes for pair in _copies(node)]
    for name, value in sorted(copies, key=lambda pair: -pair[0].lineno):
        stored |= {_path(value, path[1:], definition) for path in stored if path[:1] == (name.id,)}
    return stored


def _nodes(definition: Definition) -> list[ast.AST]:
    return [node for statement in definition.body for node in ast.walk(statement)]


def _copies(node: ast.AST) -> Iterator[tuple[ast.Name, ast.expr]]:
    """Each name that the statement binds, and the expression of which it may be a part."""
    match node:
        case ast.Assign([ast.Name() as name, *_], value) | ast.For(ast.Name() as name, value):
            yield name, value
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
            pairs = zip(targets, values, strict=False)
            yield from ((name, value) for name, value in pairs if isinstance(name, ast.Name))


def _stored_by_call(
    call: ast.Call, definition: Definition, callers: tuple[Definition, ...], known: _Known
) -> Iterator[_Path]:
    callee, active = _meaning(call.func, definition), (*callers, definition)
    writes = isinstance(callee, Intrinsic) and callee.name.partition(".")[0] in ("store", "atomic")
    if writes and (array := _arguments(["a"], call.args, call).get("a")):
        yield _path(array, (), definition)
    for function, arguments in _functions(call, callee, active):
        if any(function is each.function for each in active):
            continue
        if function not in known:
            try:
                helper = read_definition(function)
            except CompileError:
                continue  # lowering reports it, if the call is ever reached
            known[function] = [p.name for p in helper.parameters], _stored(helper, active, known)
        parameters, stored = known[function]
        given = _arguments(parameters, arguments, call)
        for path in stored:
            if path and path[0] in given:
                yield _path(given[path[0]], path[1:], definition)


def _functions(
    call: ast.Call, callee: object, active: Sequence[Definition]
) -> Iterator[tuple[FunctionType, list[ast.expr]]]:
    """The functions that the call may reach, each with the arguments that it gets by position."""
    if isinstance(callee, FunctionType):
        yield callee, call.args
    elif text := python_function(callee):
        yield text, call.args
    elif not isinstance(callee, Intrinsic) and isinstance(call.func, ast.Attribute):
        for method in _methods(call.func.attr, active):
            function = getattr(method, "__func__", method)
            if isinstance(function, FunctionType):
                receiver = [] if isinstance(method, staticmethod) else [call.func.value]
                yield function, [*receiver, *call.args]


def _methods(name: str, active: Sequence[Definition]) -> list[object]:
    """The receiver has no type yet: try the structs that the text names, else all in sight."""
    named = [
        _meaning(node, definition)
        for definition in active
        for node in _nodes(definition)
        if isinstance(node, ast.Name | ast.Attribute)
    ]
    for things in (named, list(active[0].function.__globals__.values())):
        kinds = {thing if issubclass(type(thing), type) else type(thing) for thing in things}
        structs = (kind for kind in kinds if field_names(kind) is not None)
        found = [inspect.getattr_static(kind, name) for kind in structs if hasattr(kind, name)]
        if found:
            return found
    return []


def _arguments(
    names: Sequence[str], positional: Sequence[ast.expr], call: ast.Call
) -> dict[str, ast.expr]:
    keywords = {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
    return dict(zip(names, positional, strict=False)) | keywords


def _meaning(node: ast.expr, definition: Definition, use: str = CALLED) -> object:
    """What a name or a dotted name stands for when it is called, or MISSING."""
    match node:
        case ast.Name(name) if name in definition.locals:
            defaults = (p.default for p in definition.parameters if p.name == name and p.comptime)
            return next(defaults, MISSING)
        case ast.Name(name):
            found = binding(definition, name, use)
            return NAMES.get(name, found) if found is MISSING else found
        case ast.Attribute(value, name):
            owner = _meaning(value, definition, name)
            if isinstance(owner, ModuleType | Namespace | type):
                return getattr(owner, name, MISSING)
    return MISSING


def _path(node: ast.expr, fields: _Path, definition: Definition) -> _Path:
    """The array of which these fields of the node are a part. It is empty if there is none."""
    match node:
        case ast.Name(name):
            return (name, *fields)
        case ast.Subscript(value) | ast.Attribute(value, "flat"):
            return _path(value, fields, definition)
        case ast.Attribute(value, field):
            return _path(value, (field, *fields), definition)
        case ast.Call(callee, positional) if fields:
            names = field_names(_meaning(callee, definition)) or ()
            if fields[0] in names and (given := _arguments(names, positional, node).get(fields[0])):
                return _path(given, fields[1:], definition)
    return ()
