"""Runs a cell's helpers and other statements, and makes the function of its kernel."""

from __future__ import annotations
import __future__

import ast
import copy
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from IPython.display import display

from playground.compiler.diagnostics import CompileError, KernelError, Source
from playground.ui.notebook.cell import Cell, compiled, syntax_error
from playground.ui.notebook.failures import explain, locate, present
from playground.ui.notebook.scope import Scope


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
