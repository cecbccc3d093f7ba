"""Writes a library kernel out as a `%%kernel` cell that stands alone."""

from __future__ import annotations

import ast
import inspect
import math
import textwrap
from collections.abc import Iterator, Mapping
from types import FunctionType, ModuleType
from typing import Any

from playground.compiler.language import NAMES

_WIDTH = 100
_Node = ast.FunctionDef | ast.ClassDef


def cell_text(function: FunctionType, launch: Mapping[str, str], scope: Mapping[str, Any]) -> str:
    """`launch` has the text of each of block, grid and over that is set, and `scope` its names."""
    needs = _Needs()
    parameters = inspect.signature(function).parameters
    for text in launch.values():
        names = [name for name in _names_read(ast.parse(text)) if name not in parameters]
        needs.add_names(names, scope)
    needs.add_definition(function.__name__, function)

    flags = "".join(f' --{flag} "{text}"' for flag, text in launch.items())
    sections = ["\n".join(sorted(needs.imports)), "\n".join(needs.constants), *needs.definitions]
    return f"%%kernel{flags}\n" + "\n\n".join(filter(None, sections)) + "\n"


class _Needs:
    """The text of all that a kernel reads from its module, each part before its first user."""

    def __init__(self) -> None:
        self.imports: set[str] = set()
        self.constants: list[str] = []
        self.definitions: list[str] = []
        self._seen: dict[str, object] = {}

    def add_names(self, names: list[str], namespace: Mapping[str, Any]) -> None:
        for name in names:
            if name not in namespace or namespace[name] is NAMES.get(name):
                continue
            value = namespace[name]
            if name in self._seen:
                if self._seen[name] != value:
                    raise ValueError(f"{name} has two meanings, and a cell can hold only one")
                continue
            self._seen[name] = value
            if isinstance(value, ModuleType):
                alias = "" if value.__name__ == name else f" as {name}"
                self.imports.add(f"import {value.__name__}{alias}")
            elif isinstance(value, FunctionType | type):
                self.add_definition(name, value)
            elif isinstance(value, float) and not math.isfinite(value):
                self.constants.append(f'{name} = float("{value}")')
            elif isinstance(value, int | float | str | tuple):
                self.constants.append(f"{name} = {value!r}")

    def add_definition(self, name: str, thing: FunctionType | type) -> None:
        if not thing.__module__.startswith("playground."):
            self.imports.add(f"from {thing.__module__} import {name}")
            return
        text = _without_annotations(textwrap.dedent(inspect.getsource(thing)))
        tree = ast.parse(text)
        own = {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
        own |= {n.id for n in _names(tree) if isinstance(n.ctx, ast.Store)} | {name}
        names = [name for name in _names_read(tree) if name not in own]
        self.add_names(names, vars(inspect.getmodule(thing)))
        self.definitions.append(text)


def _names(tree: ast.AST) -> Iterator[ast.Name]:
    return (node for node in ast.walk(tree) if isinstance(node, ast.Name))


def _names_read(tree: ast.AST) -> list[str]:
    """In the order of the text."""
    read = (node for node in _names(tree) if isinstance(node.ctx, ast.Load))
    return [node.id for node in sorted(read, key=lambda node: (node.lineno, node.col_offset))]


def _without_annotations(text: str) -> str:
    """Edits lines rather than printing the tree, which would lose the comments."""
    lines = text.rstrip().splitlines()
    top = ast.parse(text).body[0]
    assert isinstance(top, _Node)
    for node in reversed(top.body if isinstance(top, ast.ClassDef) else [top]):
        if isinstance(node, ast.FunctionDef):
            end = node.body[0].lineno - 1
            while lines[end - 1].lstrip().startswith("#"):
                end -= 1
            lines[node.lineno - 1 : end] = _header(node)
        elif isinstance(node, ast.AnnAssign):
            # A field must have an annotation, and `float` casts nothing.
            line, place = lines[node.lineno - 1], node.annotation
            if ast.unparse(place) in ("Array", "Number", "Vector", "Any"):
                edited = f"{line[: place.col_offset]}float{line[place.end_col_offset :]}"
                lines[node.lineno - 1] = edited
    return "\n".join(lines[top.lineno - 1 if isinstance(top, ast.FunctionDef) else 0 :])


def _header(node: ast.FunctionDef) -> list[str]:
    arguments, parts = node.args, []
    defaults = [None] * (len(arguments.args) - len(arguments.defaults)) + arguments.defaults
    for argument, default in zip(arguments.args, defaults, strict=True):
        annotation = ast.unparse(argument.annotation) if argument.annotation else ""
        kept = annotation.startswith("Comptime")
        if kept and annotation[len("Comptime[") : -1] not in ("bool", "int", "float", "str"):
            annotation = "Comptime"
        part = f"{argument.arg}: {annotation}" if kept else argument.arg
        if default:
            part += f"{' = ' if kept else '='}{ast.unparse(default)}"
        parts.append(part)
    indent = " " * node.col_offset
    whole = f"{indent}def {node.name}({', '.join(parts)}):"
    if len(whole) <= _WIDTH:
        return [whole]
    return [f"{indent}def {node.name}(", *(f"{indent}    {p}," for p in parts), f"{indent}):"]
