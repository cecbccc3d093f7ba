"""Makes from a `snapshot`, which may be forged, objects that the compiler reads as the originals.

None of the learner's code can run through them:

- A function has its text in `linecache`, for the compiler. Its bytecode only raises.
- Classes and modules are new ones, and nothing is imported. Python calls special methods by itself,
  so each must be such a function.
- The only real objects are those of `snapshot.library`.
"""

from __future__ import annotations

import ast
import base64
import collections
import copy
import dataclasses
import enum
import functools
import hashlib
import linecache
import types
from collections.abc import Callable, Mapping, Sequence
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, cast

import numpy as np

from playground.compiler.diagnostics import CompileError
from playground.compiler.ir import Type
from playground.ui.grader.snapshot import Node, is_special, library

_LAST_LINE = 1_000_000
# The compiler's own Python would call these. A kernel that would is refused by `listener.confirm`.
_LEFT_OUT = (
    *("__getattr__", "__getattribute__", "__del__", "__dir__", "__hash__", "__len__", "__iter__"),
    *("__init_subclass__", "__array__", "__dlpack__"),
)


def restore(nodes: Sequence[Node]) -> tuple[Any, Mapping[FunctionType, str]]:
    """The root, and the text of every function that it leads to. A malformed snapshot raises."""
    reader = _Reader(nodes)
    root = reader.value(0)
    while reader.unfilled:
        reader.unfilled.pop()()
    return root, reader.texts


class _Recorded(property):
    """The compiler inlines its `fget`. Python gets the value that the snapshot holds."""

    name: str

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is not None and self.name not in vars(instance):
            raise AttributeError(self.name)
        return self if instance is None else vars(instance)[self.name]


class _Table(dict[object, object]):
    """A dict that can have attributes, as those that hold settings often do."""


def _uncallable(*_: object) -> None:
    """Marks an object as callable. The compiler takes no `__call__` of ours for a helper."""
    raise TypeError("a learner's code is never called here")


class _Reader:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self._nodes = nodes
        self._made: dict[int, Any] = {}
        self._classes: set[type] = set()
        self._globals: dict[int, dict[str, object]] = collections.defaultdict(dict)
        self.texts: dict[FunctionType, str] = {}
        # What can be part of a cycle is made empty, and filled in afterwards.
        self.unfilled: list[Callable[[], object]] = []

    def value(self, number: int) -> Any:
        if number not in self._made:
            self._made[number] = self._make(self._nodes[number])
        return self._made[number]

    def _values(self, numbers: Sequence[int]) -> list[Any]:
        return [self.value(number) for number in numbers]

    def _by_name(self, numbers: Mapping[str, int]) -> dict[str, Any]:
        return {name: self.value(n) for name, n in numbers.items() if not is_special(name)}

    def _make(self, node: Node) -> object:
        match node:
            case ["plain", None | bool() | float() | str() as value]:
                return value
            case ["int", digits]:
                return int(digits, 16)
            case ["range", start, stop, step]:
                return range(start, stop, step)
            case ["complex", float(real), float(imag)]:
                return complex(real, imag)
            case ["dtype", layout]:
                return _dtype(layout)
            case ["array" | "scalar" as tag, layout, shape, content]:
                array = (
                    np.frombuffer(base64.b64decode(content), _dtype(layout)).reshape(shape).copy()
                )
                return array if tag == "array" else array[()]
            case ["tuple", items]:
                return tuple(self._values(items))
            case ["list", items]:
                made: list[object] = []
                self.unfilled.append(lambda: made.extend(self._values(items)))
                return made
            case ["dict", keys, items, attributes]:
                table = _Table()
                pairs = zip(map(self.value, keys), map(self.value, items), strict=True)
                self.unfilled.append(lambda: dict.update(table, pairs))
                return self._with(table, attributes)
            case ["library", name]:
                return library()[name]
            case ["method", function, owner]:
                return MethodType(self.value(function), self.value(owner))
            case ["partial", function, first, named]:
                inner = self.value(function)
                return functools.partial(inner, *self._values(first), **self._by_name(named))
            case ["module", str(name), attributes]:
                return self._with(ModuleType(name), attributes)
            case ["object", number, items, attributes] if self.value(number) in self._classes:
                kind = self.value(number)
                if items is None:
                    return self._with(object.__new__(kind), attributes)
                return self._with(tuple.__new__(kind, self._values(items)), attributes)
            case ["object", _, _, attributes]:  # of one of the library's classes
                return self._with(types.SimpleNamespace(), attributes)
            case ["function", *details, attributes]:
                return self._with(self._function(*details), attributes)
            case ["class", *details]:
                return self._class(*details)
        raise ValueError(f"a snapshot has no node such as {node!r:.60}")

    def _with(self, thing: object, attributes: Mapping[str, int]) -> object:
        def fill() -> None:
            vars(thing).update(self._by_name(attributes))
            if "__name__" in attributes:
                object.__setattr__(thing, "__name__", str(self.value(attributes["__name__"])))

        self.unfilled.append(fill)
        return thing

    def _function(
        self,
        text: str,
        line: int,
        module: int,
        outer: Mapping[str, int],
        enclosed: Mapping[str, int],
        defaults: Mapping[str, int],
    ) -> FunctionType:
        node, variables = _parsed(text), self._globals[module]
        code = _inert_code(node, list(enclosed))
        cells = {name: CellType() for name in code.co_freevars}
        # An indented def cannot be on a file's first line.
        lines = ["\n"] * (min(max(line, 1 + text[0].isspace()), _LAST_LINE) - 1)
        first = len(lines) + 1
        lines += [f"{each}\n" for each in text.split("\n")]
        name = f"<answer {hashlib.sha256(repr((text, line)).encode()).hexdigest()}>"
        linecache.cache[name] = (len(text), None, lines, name)
        code = code.replace(co_filename=name, co_firstlineno=first)
        function = FunctionType(code, variables, None, None, tuple(cells.values()))
        function.__module__ = "__main__"
        self.texts[function] = text

        def fill() -> None:
            variables.update({name: self.value(number) for name, number in outer.items()})
            for name, cell in cells.items():
                cell.cell_contents = self.value(enclosed[name])
            given, arguments = self._by_name(defaults), node.args
            positional = [*arguments.posonlyargs, *arguments.args]
            last = positional[len(positional) - len(arguments.defaults) :]
            function.__defaults__ = tuple(given[a.arg] for a in last if a.arg in given)
            function.__kwdefaults__ = {
                argument.arg: given[argument.arg]
                for argument, default in zip(
                    arguments.kwonlyargs, arguments.kw_defaults, strict=True
                )
                if default and argument.arg in given
            }

        self.unfilled.append(fill)
        return function

    def _class(
        self,
        name: str,
        parents: Sequence[int],
        form: Node,
        annotations: Mapping[str, str],
        members: Mapping[str, Node],
    ) -> type:
        bases = tuple(base for base in self._values(parents) if base in self._classes)
        kind: Any
        match form:
            case ["namedtuple", fields, defaults]:
                given = self._values(defaults)
                plain: Any = collections.namedtuple("Fields", fields, rename=True, defaults=given)  # type: ignore[misc]
                kind = type(name, (*bases, plain), {})
            case ["dataclass", fields, bool(eq), bool(order), bool(frozen)]:
                specified = [(n, object, self._field(*f)) for n, *f in fields if not is_special(n)]
                kind = dataclasses.make_dataclass(
                    name, specified, bases=bases, eq=eq, order=order, frozen=frozen
                )
                kind.__hash__ = object.__hash__  # or it could not be another's default
            case ["enum"]:
                kind = types.new_class(name, bases or (enum.Enum,))
            case _:
                kind = type(name, bases, {})
        kind.__module__ = "__main__"
        if "__call__" in members:
            kind.__call__ = _uncallable  # until its text is added, if it has one
        kind.__annotations__ = {n: Type(type).dtype.type for n, type in annotations.items()}
        self._classes.add(kind)
        self.unfilled.append(lambda: self._add_members(kind, members))
        return cast(type, kind)

    def _field(self, how: str, number: int, init: bool, compare: bool, kw_only: bool) -> Any:
        options: Any = {"init": bool(init), "compare": bool(compare), "kw_only": bool(kw_only)}
        if how == "default":
            options["default"] = self.value(number)
        elif how == "factory":
            self.unfilled.append(lambda: self.value(number))
            options["default_factory"] = lambda: self.value(number)
        return dataclasses.field(**options)

    def _add_members(self, kind: type, members: Mapping[str, Node]) -> None:
        fields = getattr(kind, "_fields", ())
        for name, (how, number) in members.items():
            member = self.value(number)
            is_text = isinstance(member, FunctionType) and member in self.texts
            if name in (*_LEFT_OUT, *fields) or (is_special(name) and not is_text):
                continue
            if how == "property":
                member = _Recorded(member)
                member.name = name
            elif how != "value":
                member = staticmethod(member) if how == "static" else classmethod(member)
            setattr(kind, name, member)


def _dtype(layout: str | Sequence[Node]) -> np.dtype[Any]:
    if isinstance(layout, str):
        return np.dtype(layout)
    return np.dtype([(str(name), _dtype(part), tuple(shape)) for name, part, shape in layout])


def _parsed(text: str) -> ast.FunctionDef:
    module = ast.parse(f"if True:\n{text}" if text[0].isspace() else text)
    nodes = list(ast.walk(module))
    if any(isinstance(node, ast.Attribute) and node.attr == "f_locals" for node in nodes):
        # A kernel can read attributes, and this one would lead to the expected outputs.
        raise CompileError("an answer cannot use f_locals")
    return next(node for node in nodes if isinstance(node, ast.FunctionDef))


def _inert_code(node: ast.FunctionDef, enclosed: Sequence[str]) -> CodeType:
    """It has the def's name, parameters and free variables, and no expression from its text."""
    arguments = copy.copy(node.args)
    for group in ("posonlyargs", "args", "kwonlyargs"):
        setattr(arguments, group, [ast.arg(each.arg) for each in getattr(arguments, group)])
    arguments.vararg = arguments.kwarg = None  # the compiler refuses these, from the text
    arguments.defaults, arguments.kw_defaults = [], [None] * len(arguments.kwonlyargs)
    free = "".join(f"{name}, " for name in enclosed if name.isidentifier())
    text = f"def outer({free}):\n def {node.name}({ast.unparse(arguments)}):\n  raise\n  ({free})"
    code = compile(text, "<answer>", "exec", dont_inherit=True)
    for _ in range(2):
        code = next(inner for inner in code.co_consts if isinstance(inner, CodeType))
    return code
