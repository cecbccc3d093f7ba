"""Lets a class in a `%%kernel` cell use the language's names, as in `re: f32 = f32(0)`."""

from __future__ import annotations

import ast
import copy
from collections.abc import Collection

from playground.ui.notebook.scope import Scope


def with_language_names(node: ast.ClassDef, scope: Scope) -> ast.ClassDef:
    """A class body sees only its own names and the notebook's, so each use is spelt out in full.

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
