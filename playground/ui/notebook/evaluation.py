"""Runs a cell's plain Python: its statements and the values of its flags.

An exception from either is shown at the user's own line, without our frames.
"""

from __future__ import annotations
import __future__

import ast
import builtins
import contextlib
import copy
import hashlib
import linecache
import traceback
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from types import CodeType
from typing import Any

from IPython.display import display

from playground.compiler import diagnostics
from playground.compiler.diagnostics import CompileError, KernelError, LaunchError, Source, Span
from playground.compiler.language import NAMES
from playground.ui.notebook.cell import Cell, compiled, syntax_error
from playground.ui.notebook.flags import FLAGS
from playground.ui.notebook.scope import Scope

_USUAL_IMPORTS = {
    "np": "import numpy as np",
    "pg": "import playground as pg",
    "plt": "import matplotlib.pyplot as plt",
    "math": "import math",
    "operator": "import operator",
    "NamedTuple": "from typing import NamedTuple",
    "dataclass": "from dataclasses import dataclass",
}


def kernel_definition(cell: Cell, module: ast.Module) -> ast.FunctionDef:
    kinds = ast.FunctionDef | ast.AsyncFunctionDef
    last = next((node for node in reversed(module.body) if isinstance(node, kinds)), None)
    if isinstance(last, ast.FunctionDef):
        return last
    if last is not None:
        raise CompileError("a kernel cannot be async", cell.source.span(last), "Remove `async`.")
    raise CompileError(
        "the cell has no def, so there is no kernel to run",
        cell.source.span(module.body[0]) if module.body else None,
        "Write the kernel as a function of its arrays:\n"
        "    def double(x, y):\n        i = index()\n        y[i] = 2 * x[i]",
    )


def execute(module: ast.Module, kernel: ast.FunctionDef, source: Source, scope: Scope) -> Any:
    """Returns the kernel's function without binding it: a plain one would hide a language name."""
    try:
        for statement in module.body:
            if statement is kernel:
                continue
            if isinstance(statement, ast.FunctionDef):
                scope.variables[statement.name] = _define(statement, source, scope)
            elif isinstance(statement, ast.Expr) and statement is module.body[-1]:
                code = compiled(ast.Expression(statement.value), source)
                if (value := eval(code, scope.variables)) is not None:
                    display(value)  # type: ignore[no-untyped-call]
            else:
                if isinstance(statement, ast.ClassDef):
                    statement = with_language_names(statement, scope)
                exec(compiled(ast.Module([statement], []), source), scope.variables)
        return _define(kernel, source, scope)
    except KernelError as error:
        if error.line is None:
            present(error, error.message, locate(error, source), error.hint)
        raise
    except Exception as error:
        if isinstance(error, SyntaxError) and error.filename == source.name:
            raise syntax_error(error, source) from None
        place = locate(error, source)
        if isinstance(error, RecursionError) and place is None:
            raise CompileError(
                "the cell nests too deeply for Python to compile",
                hint="Split the longest expression into several assignments.",
            ) from None
        hint = explain(error, source, scope.variables)
        if isinstance(error, NameError) and error.name == kernel.name:
            hint = f"This line runs before {kernel.name} is defined. Move it to the next cell."
        present(
            error, str(error), place, hint or "This line runs as plain Python, before the kernel."
        )
        raise


def uncalled_helpers(
    module: ast.Module, kernel: ast.FunctionDef, flag_names: Iterable[str]
) -> Iterator[str]:
    """A warning for each earlier def that nothing in the cell uses."""
    helpers = {
        node.name: node
        for node in module.body
        if isinstance(node, ast.FunctionDef) and node is not kernel
    }
    pending = [node for node in module.body if node not in helpers.values()]
    pending += [helpers.pop(name) for name in flag_names if name in helpers]
    while pending:
        names = {node.id for node in ast.walk(pending.pop()) if isinstance(node, ast.Name)}
        pending += [helpers.pop(name) for name in names & helpers.keys()]
    for name, node in helpers.items():
        yield (
            f"{name} (line {node.lineno}) is never called. "
            f"Only the cell's last def, {kernel.name}, runs as the kernel."
        )


def _define(node: ast.FunctionDef, source: Source, scope: Scope) -> Any:
    """Defaults see the language's names as locals, which leave no trace in the notebook."""
    postponed = __future__.annotations.compiler_flag
    code = compiled(ast.Module([node], []), source, postponed)
    names = scope.language_names(code.co_names)
    exec(code, scope.variables, names)
    return names[node.name]


def with_language_names(node: ast.ClassDef, scope: Scope) -> ast.ClassDef:
    """Lets a class use the language's names, as in `re: f32 = f32(0)`.

    A class body sees only its own names and the notebook's, so `f32` becomes `playground.f32`.
    The annotations of fields are evaluated, since an alias such as `real = np.float32` must cast.
    """
    rewritten = copy.deepcopy(node)
    used = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
    _Qualifier(scope.language_names(used - _own_names(node))).visit(rewritten)
    return ast.fix_missing_locations(rewritten)


def _own_names(node: ast.AST) -> set[str]:
    """The names that the class binds outside the bodies of its methods."""
    match node:
        case ast.FunctionDef(name) | ast.Name(name, ast.Store()) | ast.arg(name):
            return {name}
    return {name for child in ast.iter_child_nodes(node) for name in _own_names(child)}


class _Qualifier(ast.NodeTransformer):
    def __init__(self, names: Collection[str]) -> None:
        self._names = names

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id not in self._names:
            return node
        package = ast.Call(ast.Name("__import__", ast.Load()), [ast.Constant("playground")], [])
        return ast.copy_location(ast.Attribute(package, node.id, ast.Load()), node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.FunctionDef:
        """The body is the compiler's to read. Annotations stay text, as a helper's do."""
        for argument in ast.walk(node.args):
            if isinstance(argument, ast.arg):
                argument.annotation = _as_text(argument.annotation)
        node.returns = _as_text(node.returns)
        self.visit(node.args)
        return node


def _as_text(annotation: ast.expr | None) -> ast.expr | None:
    if annotation is None or isinstance(annotation, ast.Constant):
        return annotation
    return ast.copy_location(ast.Constant(ast.unparse(annotation)), annotation)


@dataclass(frozen=True)
class Expression:
    flag: str
    node: ast.expr
    span: Span

    @classmethod
    def parse(cls, flag: str, value: Span) -> Expression:
        return cls(flag, _parse(flag, value, "(", ")"), value)

    @cached_property
    def names(self) -> frozenset[str]:
        used = [node for node in ast.walk(self.node) if isinstance(node, ast.Name)]
        return frozenset(node.id for node in used if isinstance(node.ctx, ast.Load))

    @cached_property
    def code(self) -> CodeType:
        if self.flag == "--args" and any(isinstance(n, ast.Lambda) for n in ast.walk(self.node)):
            # A kernel compiles a lambda from its text, and the flag line as a whole is not Python.
            text = "\n" * (self.span.line - 1) + f"{ast.unparse(self.node)}\n"
            name = f"<--args {hashlib.sha256(text.encode(errors='replace')).hexdigest()[:12]}>"
            return compiled(text, Source(name, text))
        return compiled(ast.Expression(self.node), self.span.source)

    def substituted(self, texts: Mapping[str, str]) -> Expression:
        """With this Python text in place of each of these names."""
        return replace(self, node=_Substitution(texts).visit(copy.deepcopy(self.node)))

    def evaluate(self, scope: Scope, values: Mapping[str, object]) -> object:
        """`values` come before the notebook's variables."""
        try:
            # One dict of globals, because comprehensions and lambdas do not see locals.
            return eval(self.code, {**scope.look_up(self.names), **values})
        except KernelError as error:
            place = error.span or locate(error, self.span.source)
            raise LaunchError(f"in {self.flag}: {error.message}", place, error.hint) from error
        except Exception as error:
            source = self.span.source
            place = locate(error, source) or self.span
            hint = explain(error, source, [*scope.variables, *values])
            unknown = error.name if isinstance(error, NameError) else None
            if f"--{unknown}" in FLAGS and f"-{unknown}" in self.span.text:
                hint = f"For the flag, write --{unknown}, with a space before it."
            raise LaunchError(
                f"{self.flag} raised {type(error).__name__}: {error}",
                place,
                hint
                or f"The value of {self.flag} is ordinary Python: try it in a cell of its own.",
            ) from error


class _Substitution(ast.NodeTransformer):
    def __init__(self, texts: Mapping[str, str]) -> None:
        self._texts = texts

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id not in self._texts or not isinstance(node.ctx, ast.Load):
            return node
        value = ast.parse(self._texts[node.id], mode="eval").body
        for part in ast.walk(value):
            ast.copy_location(part, node)
        return value


def parse_call(value: Span) -> ast.Call:
    node = _parse("--args", value, "f(", ")")
    if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Name):
        raise _invalid("--args", "unmatched ')'", value)
    return node


def _parse(flag: str, value: Span, before: str, after: str) -> ast.expr:
    # Quotes inside enclosing quotes may be escaped, and a pasted space may be a non-breaking one.
    line = value.source.line(value.line)
    quote = line[value.column - 1]
    text = value.text.replace("\u00a0", " ")
    if quote in "\"'":
        text = text.replace(f"\\{quote}", quote)
    try:
        node = ast.parse(before + text + after, mode="eval").body
    except SyntaxError as error:
        offset = min(max((error.offset or 1) - 1 - len(before), 0), len(value.text) - 1)
        column = value.column + offset
        raise _invalid(
            flag, error.msg, replace(value, column=column, end_column=column + 1)
        ) from None
    except (RecursionError, MemoryError, ValueError):
        raise _invalid(flag, "it cannot be read", value) from None

    shift = len(line[: value.column].encode()) - len(before)
    for child in ast.walk(node):
        if isinstance(child, ast.expr | ast.keyword | ast.arg):
            child.lineno = child.end_lineno = value.line
            child.col_offset += shift
            child.end_col_offset = (child.end_col_offset or 0) + shift
    return node


def _invalid(flag: str, why: str, place: Span) -> LaunchError:
    return LaunchError(
        f"the value of {flag} is not valid Python: {why}",
        place,
        f"For example: {flag} {FLAGS[flag].example}",
    )


def locate(error: BaseException, source: Source) -> Span | None:
    """The innermost place in the cell that the exception passed through."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == source.name]
    if not frames or frames[-1].lineno is None:
        return None
    frame = frames[-1]
    line = frame.lineno or 1
    text = source.line(line).encode()
    start = len(text[: frame.colno or 0].decode(errors="ignore"))
    end = len(text[: frame.end_colno].decode(errors="ignore"))
    return Span(source, line, start, frame.end_lineno or line, end)


def explain(error: BaseException, source: Source, known: Iterable[str]) -> str:
    """Hints: a spelling for an unknown name, and the line of a notebook function that raised."""
    hints = []
    if isinstance(error, NameError) and error.name:
        if error.name in _USUAL_IMPORTS:
            hints.append(f"Run this first: {_USUAL_IMPORTS[error.name]}")
        elif error.name in NAMES:
            hints.append(f"{error.name} has a meaning only inside the kernel and its helpers.")
        else:
            names = [name for name in (*known, *dir(builtins)) if not name.startswith("_")]
            hints.append(
                diagnostics.suggestion(error.name, names) or "Run the cell that defines it first."
            )
    frames = traceback.walk_tb(error.__traceback__)
    own = [(f.f_code, line) for f, line in frames if f.f_globals.get("__name__") == "__main__"]
    for code, line in own[-1:]:
        if code.co_filename != source.name:
            text = linecache.getline(code.co_filename, line).strip()
            hints.append(f"It was raised in {code.co_name}, line {line}: {text}")
    return "\n".join(hints)


def present(error: BaseException, message: str, span: Span | None, hint: str) -> None:
    """Has IPython show the exception as it shows a `KernelError`. Its type stays as it is."""
    lines = diagnostics.as_traceback(type(error), KernelError(message, span, hint))
    with contextlib.suppress(AttributeError):
        error.__dict__["_render_traceback_"] = lambda: lines
