"""Writes, as plain data, a function's text and all that a kernel compiled from it could read.

This runs in the learner's process, so `restore` trusts none of it. A snapshot is a list of nodes,
each a tag and its details, in which a value is the number of another node. The first is the root.

An object, a class or a module keeps only the attributes whose names occur in some function's text.
A property is worked out here, so that no Python of the learner's need run afterwards.
"""

from __future__ import annotations

import ast
import base64
import builtins
import cmath
import contextlib
import dataclasses
import enum
import functools
import inspect
import math
import numbers
import operator
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from types import FunctionType, MethodType, ModuleType
from typing import Any, get_args

import numpy as np
from numpy.lib.recfunctions import repack_fields

from playground.compiler.diagnostics import CompileError
from playground.compiler.frontend import captures, numba_names
from playground.compiler.frontend.calls import SPELLINGS
from playground.compiler.frontend.conversions import defines
from playground.compiler.frontend.definition import Definition, is_helper, read_definition
from playground.compiler.frontend.structs import annotated_types
from playground.compiler.ir.types import dtype_kind
from playground.compiler.language import NAMES, Comptime, Namespace, cuda, cuda_random
from playground.compiler.lowering.signature import MISSING, Resident, field_names, settled

Node = list[Any]

# An attribute such as `.T` can give new objects without end. Those nearest the root come first.
_MOST_OBJECTS = 10_000


@functools.cache
def library() -> Mapping[str, object]:
    """What the compiler knows by identity, by name. Calling any of these has no effect outside."""
    types = (tuple, list, str, dict, object, np.ndarray, np.generic, np.number, np.integer)
    others = (zip, enumerate, np.floating, numbers.Number, numbers.Real, numbers.Integral)
    known = {*SPELLINGS, *map(id, (*types, *others, *np.sctypeDict.values()))}
    found = {
        f"{module.__name__}.{name}": thing
        for module in (builtins, cmath, dataclasses, math, np, np.linalg, numbers, operator)
        for name, thing in vars(module).items()
        if id(thing) in known or (module in (math, cmath) and inspect.isbuiltin(thing))
    }
    ours = {f"{m.__name__}.{n}": getattr(m, n) for m in (cuda, cuda_random) for n in m.__all__}
    for label, thing in {**NAMES, **ours}.items():
        found[label] = thing
        if isinstance(thing, Namespace) or (inspect.isclass(thing) and label in ours):
            found |= {f"{label}.{n}": getattr(thing, n) for n in vars(thing) if n[0] != "_"}
    return found


def is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def snapshot(root: object) -> list[Node]:
    mentioned = {"__name__", "_name_", "_value_"}  # for printing
    while True:
        writer = _Writer(frozenset(mentioned))
        nodes = writer.nodes(root)
        if writer.found <= mentioned:
            return nodes
        mentioned |= writer.found


class _Writer:
    def __init__(self, mentioned: frozenset[str]) -> None:
        self._mentioned = sorted(mentioned)
        self.found: set[str] = set()  # the attributes that the texts mention
        self._things: list[object] = []
        self._numbers: dict[int, int] = {}
        self._modules: dict[int, int] = {}  # a number for each dict of globals
        self._objects = 0
        self._library = {id(thing): name for name, thing in library().items()}

    def nodes(self, root: object) -> list[Node]:
        self._ref(root)
        nodes = []
        for thing in self._things:  # which grows meanwhile
            try:
                nodes.append(self._node(thing))
            except Exception:  # a proxy, say, which the kernel may never ask for
                nodes.append(["object", self._ref(object), None, {}])
        return nodes

    def _ref(self, thing: object) -> int:
        if id(thing) not in self._numbers:
            self._numbers[id(thing)] = len(self._things)
            self._things.append(thing)
        return self._numbers[id(thing)]

    def _refs(self, things: Iterable[object]) -> list[int]:
        return [self._ref(thing) for thing in things]

    def _by_name(self, things: Mapping[str, object]) -> dict[str, int]:
        return {name: self._ref(thing) for name, thing in things.items()}

    def _node(self, thing: Any) -> Node:
        if not isinstance(thing, ModuleType):
            thing = numba_names.from_cuda(thing) or settled(thing)
        if (dtype := numba_names.dtype_of(thing)) is not None:
            thing = dtype.type
        elif any(part is Comptime for part in get_args(thing)):
            thing = Comptime
        return self._data(thing) or self._behaviour(thing)

    def _data(self, thing: Any) -> Node | None:
        match thing:
            case np.ndarray() | Resident() | np.generic() if dtype_kind(thing.dtype) in "biufc":
                array = np.asarray(thing)
                content = base64.b64encode(array.tobytes()).decode()
                tag = "scalar" if isinstance(thing, np.generic) else "array"
                return [tag, array.dtype.str, array.shape, content]
            case np.ndarray() | np.void() if thing.dtype.names and not thing.dtype.hasobject:
                array = repack_fields(np.asarray(thing), recurse=True)
                content = base64.b64encode(array.tobytes()).decode()
                tag = "scalar" if isinstance(thing, np.void) else "array"
                return [tag, _layout(array.dtype), array.shape, content]
            case complex():
                return ["complex", thing.real, thing.imag]
            case None | bool() | float() | str():
                return ["plain", thing]
            case int():
                return ["int", hex(thing)]
            case range():
                return ["range", thing.start, thing.stop, thing.step]
            case np.dtype():
                return ["dtype", _layout(thing)]
            case list() | tuple() if field_names(type(thing)) is None:
                return ["list" if isinstance(thing, list) else "tuple", self._refs(thing)]
            case dict():
                keys = [key for key in thing if isinstance(key, str | int | np.integer)]
                attributes = {} if type(thing) is dict else self._attributes(thing)
                return ["dict", self._refs(keys), self._refs(thing[k] for k in keys), attributes]
        return None

    def _behaviour(self, thing: Any) -> Node:
        if id(thing) in self._library:
            return ["library", self._library[id(thing)]]
        if is_helper(thing) and (node := self._function(thing)):
            return node
        match thing:
            case ModuleType():
                return ["module", thing.__name__, self._attributes(thing)]
            case type():
                return self._class(thing)
            case MethodType():
                return ["method", *self._refs((thing.__func__, thing.__self__))]
            case np.vectorize(otypes=None, signature=None):
                return ["partial", self._ref(thing.pyfunc), [], {}]
            case functools.partial(func=function, args=first, keywords=named):
                return ["partial", self._ref(function), self._refs(first), self._by_name(named)]
        is_tuple = isinstance(thing, tuple)
        attributes = self._attributes(thing, () if is_tuple else field_names(type(thing)) or ())
        if callable(thing) and (text := numba_names.python_function(thing)):
            declared = [numba_names.declared_types(thing)]
            attributes |= self._by_name({"py_func": text, "declared_signatures": declared})
        items = self._refs(thing) if is_tuple else None
        return ["object", self._ref(type(thing)), items, attributes]

    def _attributes(self, thing: object, fields: Iterable[str] = ()) -> dict[str, int]:
        self._objects += 1
        found = {}
        for name in (*fields, *(self._mentioned if self._objects <= _MOST_OBJECTS else ())):
            if name == "__name__" or not is_special(name):
                with contextlib.suppress(Exception):  # the kernel may never ask for it
                    found[name] = getattr(thing, name)
        return self._by_name(found)

    def _function(self, function: FunctionType) -> Node | None:
        try:
            definition = read_definition(function)
        except CompileError:  # its text alone then gives that error, if a kernel calls it
            with contextlib.suppress(OSError):
                lines, line = inspect.getsourcelines(function.__code__)
                if function.__code__.co_name != "<lambda>":
                    return ["function", "".join(lines), line, 0, {}, {}, {}, {}]
            return None
        outer, enclosed = {}, function.__code__.co_freevars
        for name, use in _names_in(definition):
            self.found.add(use)
            is_outer = name not in definition.locals or name in captures.LANGUAGE
            if is_outer and captures.binding(definition, name, use) is not MISSING:
                outer[name] = definition.outer(name)
        return [
            "function",
            text_of(definition.node, definition.source.lines),
            definition.node.lineno,
            self._modules.setdefault(id(function.__globals__), len(self._modules)),
            self._by_name({name: value for name, value in outer.items() if name not in enclosed}),
            self._by_name({name: value for name, value in outer.items() if name in enclosed}),
            self._by_name(definition.defaults),
            self._attributes(function),
        ]

    def _class(self, kind: Any) -> Node:
        own = vars(kind)
        bases = [base for base in kind.__bases__ if base.__module__ not in sys.stdlib_module_names]
        form: Node = ["enum" if issubclass(kind, enum.Enum) else "plain"]
        if "_fields" in own and issubclass(kind, tuple):
            form = ["namedtuple", kind._fields, self._refs(kind._field_defaults.values())]
        elif "__dataclass_fields__" in own:
            options = kind.__dataclass_params__
            fields = [self._field(field) for field in dataclasses.fields(kind)]
            form = ["dataclass", fields, options.eq, options.order, options.frozen]
        names = [name for name in own if name in self._mentioned and not is_special(name)]
        if is_struct := field_names(kind) is not None:  # its bases need not be structs
            names += [name for name in dir(kind) if is_special(name) and defines(kind, name[2:-2])]
        elif inspect.getattr_static(kind, "__call__", None) is not None:
            names.append("__call__")
        members = {name: self._member(kind, name) for name in names}
        types = {name: type.value for name, type in annotated_types(kind)} if is_struct else {}
        return ["class", kind.__name__, self._refs(bases), form, types, members]

    def _field(self, field: dataclasses.Field[Any]) -> Node:
        how, value = "none", None
        if field.default is not dataclasses.MISSING:
            how, value = "default", field.default
        elif field.default_factory is not dataclasses.MISSING:
            with contextlib.suppress(Exception):
                how, value = "factory", field.default_factory()
        return [field.name, how, self._ref(value), field.init, field.compare, field.kw_only]

    def _member(self, kind: type, name: str) -> Node:
        match member := inspect.getattr_static(kind, name):
            case staticmethod() | classmethod():
                how = "static" if isinstance(member, staticmethod) else "class"
                return [how, self._ref(member.__func__)]
            case property():
                return ["property", self._ref(member.fget)]
        return ["value", self._ref(getattr(kind, name, None))]


def _layout(dtype: np.dtype[Any]) -> object:
    """A dtype's text, or for each of its fields the name, the layout and the shape."""
    if dtype.names is None:
        return dtype.str
    return [[name, _layout(dtype[name].base), dtype[name].shape] for name in dtype.names]


def text_of(node: ast.FunctionDef | ast.Lambda, lines: list[str]) -> str:
    """A def, without its decorators."""
    if isinstance(node, ast.Lambda):
        return f"def function({ast.unparse(node.args)}): return {ast.unparse(node.body)}\n"
    return "".join(f"{line}\n" for line in lines[node.lineno - 1 : node.end_lineno])


def _names_in(definition: Definition) -> Iterator[tuple[str, str]]:
    """Each name with its use, as `captures.binding` takes it. A dot after no name has ""."""
    for statement in definition.body:
        for parent in ast.walk(statement):
            for child in ast.iter_child_nodes(parent):
                name = child.id if isinstance(child, ast.Name) else ""
                if isinstance(parent, ast.Attribute):
                    yield name, parent.attr
                elif name:
                    is_called = isinstance(parent, ast.Call) and child is parent.func
                    yield name, captures.CALLED * is_called
    for argument in ast.walk(definition.node.args):
        if isinstance(argument, ast.arg) and argument.annotation:  # an alias of Comptime, perhaps
            yield from ((name, "") for name in re.findall(r"\w+", ast.unparse(argument.annotation)))
