"""Compiles a cell's Python, and keeps its text in `linecache` for as long as that code exists.

The kernel compiler and tracebacks look the text up there, by the source's name.
"""

from __future__ import annotations

import ast
import linecache
import weakref
from collections import Counter
from types import CodeType

from playground.compiler.diagnostics import Source

_users: Counter[str] = Counter()  # the code objects that are alive, by the name of their source


def compiled(node: ast.Module | ast.Expression | str, source: Source, flags: int = 0) -> CodeType:
    """Anything but a module is an expression."""
    mode = "exec" if isinstance(node, ast.Module) else "eval"
    code: CodeType = compile(node, source.name, mode, flags, dont_inherit=True)
    pending = [code]
    while pending:
        _users[source.name] += 1
        weakref.finalize(part := pending.pop(), _forget, source.name).atexit = False
        pending += (value for value in part.co_consts if isinstance(value, CodeType))
    if source.name not in linecache.cache:
        lines = [f"{line}\n" for line in source.lines]
        linecache.cache[source.name] = (len(source.text), None, lines, source.name)
    return code


def _forget(name: str) -> None:
    _users[name] -= 1
    if not _users[name]:
        del _users[name]
        linecache.cache.pop(name, None)
