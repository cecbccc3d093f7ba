"""Finds the text that Python compiled a function from, which its file may since have lost.

Python keeps no text, so the file is compiled again and its bytecode compared with the function's.
"""

from __future__ import annotations

import dis
import linecache
import time
import warnings
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache
from importlib.machinery import SourceFileLoader
from types import CodeType, FunctionType

from playground.compiler.diagnostics import CompileError, Span

_IMPORTED_AT = time.time()
# These depend on the layout of the text, and on whether its imports were compiled along with it.
_INCIDENTAL = ("NOP", "EXTENDED_ARG", "PUSH_NULL")


def loaded_text(function: FunctionType, caller: Span | None) -> tuple[list[str], CodeType]:
    """The lines of its cell or file, if any, and its code with the positions that it has there."""
    code = function.__code__
    remembered = linecache.getlines(code.co_filename, function.__globals__)
    linecache.checkcache(code.co_filename)
    lines = linecache.getlines(code.co_filename, function.__globals__)
    if not remembered or (lines and _is_trusted(function)):
        return lines, code
    for candidate in (lines, remembered):
        if twin := _twin(code, "".join(candidate)):
            return candidate, twin
    module = function.__globals__.get("__name__")
    remedy = f"Run importlib.reload({module}) and import {code.co_qualname.split('.')[0]} again"
    raise CompileError(
        f"{code.co_filename} has been edited since Python loaded {code.co_name} from it",
        caller,
        "A kernel is compiled from text, and the text that Python would run is gone.\n"
        f"{'Run the file again to reload it' if module == '__main__' else remedy}, "
        "or restart Python.",
    )


def _is_trusted(function: FunctionType) -> bool:
    entry: tuple[object, ...] = linecache.cache.get(function.__code__.co_filename, ())
    if len(entry) < 2 or not isinstance(modified := entry[1], int | float):
        return True  # a cell, whose text is registered once under a name of its own
    # Import hooks such as pytest's rewrite the code, so that only the file's age can tell.
    loader = function.__globals__.get("__loader__")
    rewritten = loader is not None and type(loader) is not SourceFileLoader
    ours = str(function.__module__).startswith("playground.")
    return (rewritten or ours) and modified < _IMPORTED_AT


def _twin(code: CodeType, text: str) -> CodeType | None:
    """The text's code that does the same. An edit elsewhere in the file may have moved it."""
    named = (other for other in _compiled(text) if other.co_qualname == code.co_qualname)
    wanted = _behaviour(code)
    twins = [other for other in named if _behaviour(other) == wanted]
    return min(twins, key=lambda twin: abs(twin.co_firstlineno - code.co_firstlineno), default=None)


@lru_cache(maxsize=8)
def _compiled(text: str) -> tuple[CodeType, ...]:
    def within(code: CodeType) -> Iterator[CodeType]:
        yield code
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                yield from within(constant)

    try:
        with warnings.catch_warnings(action="ignore"):  # Python has given them once already
            return tuple(within(compile(text, "<file>", "exec", dont_inherit=True)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ()


def _behaviour(code: CodeType) -> object:
    steps = [step for step in dis.get_instructions(code) if step.opname not in _INCIDENTAL]
    offsets = [step.offset for step in steps]

    def operand(step: dis.Instruction) -> object:
        if step.opcode in dis.hasjrel:
            return bisect_left(offsets, step.argval)
        if isinstance(step.argval, CodeType):
            return _behaviour(step.argval)
        # As text, 1 differs from 1.0 and 0.0 from -0.0. `dis` leaves some constants unread.
        value = code.co_consts[step.arg or 0] if step.opcode in dis.hasconst else step.argval
        return sorted(map(repr, value)) if isinstance(value, frozenset) else repr(value)

    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return parameters, [(s.opname.replace("LOAD_METHOD", "LOAD_ATTR"), operand(s)) for s in steps]
