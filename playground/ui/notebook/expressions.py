"""Flag values as Python expressions that keep their place on the flag line."""

from __future__ import annotations

import ast
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from types import CodeType

from playground.compiler.diagnostics import KernelError, LaunchError, Source, Span
from playground.ui.notebook.cell import compiled
from playground.ui.notebook.failures import explain, locate
from playground.ui.notebook.flags import FLAGS
from playground.ui.notebook.scope import Scope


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
