"""What a kernel's text shows before lowering: whether it uses `cuda`, and what it writes."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import suppress
from itertools import islice
from types import (
    BuiltinFunctionType,
    FunctionType,
    MemberDescriptorType,
    ModuleType,
    WrapperDescriptorType,
)

import numpy as np

from playground.compiler.diagnostics import CompileError
from playground.compiler.frontend.captures import CALLED, binding
from playground.compiler.frontend.definition import Definition, is_helper, read_definition
from playground.compiler.frontend.numba_names import from_cuda, python_function
from playground.compiler.frontend.syntax import BINARY, COMPARISONS, UNARY
from playground.compiler.language import NAMES, Intrinsic, Namespace
from playground.compiler.lowering import signature
from playground.compiler.lowering.limits import MAX_UNROLL
from playground.compiler.lowering.signature import ConstantKind, Kind, TupleKind

# A name and the fields that lead from it to an array: ("y",), or ("self", "data").
_Path = tuple[str, ...]
_Known = dict[FunctionType, tuple[list[str], set[_Path]]]  # each helper's parameters and stores

# The attributes that lead from a callable to the function that it calls.
_WRAPPED = ("func", "args", "keywords", "pyfunc", "py_func", "__func__", "__self__", "fget")
# The special methods that a kernel may call without naming them.
_IMPLICIT = (
    *("call", "getitem", "abs"),
    *(prefix + method for _, method in BINARY.values() for prefix in ("", "r")),
    *(method for _, method, *_ in (*UNARY.values(), *COMPARISONS.values())),
)
_FOLLOWED = frozenset((*_WRAPPED, *(f"__{method}__" for method in _IMPLICIT)))
# These lead to no function of the user's.
_OPAQUE = int, float, str, np.ndarray, np.ufunc, BuiltinFunctionType, WrapperDescriptorType


def uses_cuda(kernel: Definition, kinds: Iterable[Kind]) -> bool:
    """Whether the kernel, or a helper or method that it may call, names anything of `cuda`."""
    attributes = set(_FOLLOWED)
    seen: dict[int, object] = {}
    pending = [*_objects_in(kinds), *_things_named(kernel, attributes)]
    while pending:
        thing = pending.pop()
        if from_cuda(thing):
            return True
        if id(thing) not in seen and not isinstance(thing, _OPAQUE):
            seen[id(thing)] = thing
            pending += _contents(thing, attributes)
        if not pending:  # later texts may name more attributes of earlier objects
            members = (m for owner in seen.values() for m in _members(owner, attributes))
            pending = [m for m in members if id(m) not in seen and not isinstance(m, _OPAQUE)]
    return False


def _objects_in(kinds: Iterable[Kind]) -> Iterator[object]:
    for kind in kinds:
        if isinstance(kind, ConstantKind):
            yield kind.value
        elif isinstance(kind, TupleKind):
            yield from (kind.struct, *_objects_in(kind.items))


def _contents(thing: object, attributes: set[str]) -> list[object]:
    """The items of a container, or what a helper of the user's refers to."""
    if isinstance(thing, tuple | list | dict):
        items = islice(thing.values() if isinstance(thing, dict) else thing, MAX_UNROLL)
        return [item for item in items if not isinstance(item, _OPAQUE)]
    if is_helper(thing) and not str(thing.__module__).startswith(("playground.", "numba.")):
        with suppress(CompileError):  # lowering reports it, if the call is ever reached
            helper = read_definition(thing)
            return [*_things_named(helper, attributes), *helper.defaults.values()]
    return []


def _things_named(definition: Definition, attributes: set[str]) -> list[object]:
    """The outside objects that the text uses whole. Adds the attributes that it names."""
    nodes = _nodes(definition)
    dots = {node.value: node.attr for node in nodes if isinstance(node, ast.Attribute)}
    uses = dots | {node.func: CALLED for node in nodes if isinstance(node, ast.Call)}
    attributes.update(dots.values())

    def meaning(node: ast.AST) -> object:
        if isinstance(node, ast.Name) and node.id not in definition.locals:
            return binding(definition, node.id, uses.get(node, ""))
        if (
            not isinstance(node, ast.Attribute)
            or (owner := meaning(node.value)) is signature.MISSING
        ):
            return signature.MISSING
        if isinstance(owner, ModuleType):
            return owner if from_cuda(owner) else getattr(owner, node.attr, signature.MISSING)
        member = next(_members(owner, {node.attr}), signature.MISSING)
        is_method = isinstance(member, FunctionType | classmethod)
        return owner if is_method or from_cuda(owner) else member

    names = (n for n in nodes if isinstance(n, ast.Name | ast.Attribute) and n not in dots)
    return [thing for thing in map(meaning, names) if thing is not signature.MISSING]


def _members(owner: object, names: Set[str]) -> Iterator[object]:
    """The attributes with these names that the owner has, found without running its code."""
    kind = owner if isinstance(owner, type) else type(owner)
    tables = [getattr(holder, "__dict__", {}) for holder in (*reversed(kind.__mro__), owner)]
    members = {name: table[name] for table in tables for name in table.keys() & names}
    for name, member in members.items():
        if kind is owner or not isinstance(member, MemberDescriptorType | property):
            yield member
        elif isinstance(member, MemberDescriptorType):  # the host evaluates an object's property
            yield getattr(owner, name, None)


def stored_parameters(definition: Definition) -> frozenset[str]:
    """The parameters that the text stores into: directly, through a row, or in a helper."""
    stored = _stored(definition, (), {})
    roots = {path[0] for path in stored if path}
    return frozenset(p.name for p in definition.parameters if p.name in roots)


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
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            stored.add(_path(node.value, (), definition))
        elif isinstance(node, ast.Call):
            stored.update(_stored_by_call(node, definition, callers, known))
            match node:
                case ast.Call(ast.Attribute(owner, "fill"), [_]) | ast.Call(
                    ast.Attribute(owner, "sort"), []
                ):
                    stored.add(_path(owner, (), definition))
    copies = [pair for node in nodes for pair in _copies(node, nodes)]
    stored.update((name,) for name in _updated_rows(nodes, copies))
    for name, value in sorted(copies, key=lambda pair: -pair[0].lineno):
        stored |= {_path(value, path[1:], definition) for path in stored if path[:1] == (name.id,)}
    return stored


def _nodes(definition: Definition) -> list[ast.AST]:
    return [node for statement in definition.body for node in ast.walk(statement)]


def _updated_rows(nodes: list[ast.AST], copies: list[tuple[ast.Name, ast.expr]]) -> set[str]:
    """The names in `row += ...` that are rows, and not numbers as in `total = x[i]; total += 1`.

    Only types can always tell. A slice is a row, and so is what nothing but its own updates reads.
    """
    updates = [
        (n.target.id, n)
        for n in nodes
        if isinstance(n, ast.AugAssign) and isinstance(n.target, ast.Name)
    ]
    own = {n for name, update in updates for n in ast.walk(update) if getattr(n, "id", "") == name}
    read = {
        n.id
        for n in nodes
        if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load) and n not in own
    }
    sliced = {name.id for name, value in copies if _is_slice(value)}
    bound = {name.id for name, _ in copies}
    return {name for name, _ in updates if name in sliced or name in bound - read}


def _is_slice(node: ast.expr) -> bool:
    match node:
        case ast.Subscript(_, ast.Slice()):
            return True
        case ast.Subscript(_, ast.Tuple(axes)):
            return any(isinstance(axis, ast.Slice) for axis in axes)
    return False


def _copies(node: ast.AST, nodes: list[ast.AST]) -> Iterator[tuple[ast.Name, ast.expr]]:
    """Each name that the node binds, and the expression of which it may be a part."""
    match node:
        case (
            ast.Assign([target, *_], value) | ast.For(target, value) | ast.NamedExpr(target, value)
        ):
            yield from _pairs(target, value)
        case ast.Call(ast.Name(called), positional):
            for nested in (n for n in nodes if isinstance(n, ast.FunctionDef) and n.name == called):
                given = _arguments([each.arg for each in nested.args.args], positional, node)
                yield from ((ast.copy_location(ast.Name(n), node), v) for n, v in given.items())


def _pairs(target: ast.expr, value: ast.expr) -> Iterator[tuple[ast.Name, ast.expr]]:
    match target, value:
        case _, ast.IfExp(_, first, second):
            yield from (*_pairs(target, first), *_pairs(target, second))
        case (ast.Tuple([_, item]), ast.Call(ast.Name("enumerate"), [items, *_])) | (
            item,
            ast.Call(ast.Name("reversed"), [items]),
        ):
            yield from _pairs(item, items)
        case ast.Tuple(targets), ast.Tuple(values) | ast.Call(ast.Name("zip"), values):
            for pair in zip(targets, values, strict=False):
                yield from _pairs(*pair)
        case ast.Tuple(targets), _:
            for item in targets:
                yield from _pairs(item, value)
        case ast.Name() as name, _:
            yield name, value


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
    """Candidates for a method: those of the structs that the text names, else of all globals."""
    named = [
        _meaning(node, definition)
        for definition in active
        for node in _nodes(definition)
        if isinstance(node, ast.Name | ast.Attribute)
    ]
    for things in (named, list(active[0].function.__globals__.values())):
        kinds = {thing if issubclass(type(thing), type) else type(thing) for thing in things}
        structs = (kind for kind in kinds if signature.field_names(kind) is not None)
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
            return next(defaults, signature.MISSING)
        case ast.Name(name):
            found = binding(definition, name, use)
            return NAMES.get(name, found) if found is signature.MISSING else found
        case ast.Attribute(value, name):
            owner = _meaning(value, definition, name)
            if isinstance(owner, ModuleType | Namespace | type):
                return getattr(owner, name, signature.MISSING)
    return signature.MISSING


def _path(node: ast.expr, fields: _Path, definition: Definition) -> _Path:
    """The array of which these fields of the node are a part. It is empty if there is none."""
    match node:
        case ast.Name(name):
            return (name, *fields)
        case ast.Subscript(value) | ast.Attribute(value, "flat"):
            return _path(value, fields, definition)
        case ast.Attribute(value, field):
            return _path(value, (field, *fields), definition)
        case ast.Call(ast.Attribute(value, "reshape" | "ravel")):
            return _path(value, fields, definition)
        case ast.Call(callee, positional) if fields:
            names = signature.field_names(_meaning(callee, definition)) or ()
            if fields[0] in names and (given := _arguments(names, positional, node).get(fields[0])):
                return _path(given, fields[1:], definition)
    return ()
