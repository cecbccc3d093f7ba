"""Finds and parses the text that Python compiled a function from."""

from __future__ import annotations

import ast
import dis
import inspect
import linecache
import sys
import time
import warnings
import weakref
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from importlib.machinery import SourceFileLoader
from types import CodeType, FunctionType
from typing import TypeGuard, get_args

from playground.compiler.diagnostics import CompileError, Source, Span
from playground.compiler.frontend.syntax import check_syntax, names_assigned
from playground.compiler.language import Comptime
from playground.compiler.lowering.limits import MAX_SOURCE_CHARACTERS
from playground.compiler.lowering.signature import MISSING, Declaration, Parameter

_TIMED = ("<timed exec>", "<magic-timeit>")
_IMPORTED_AT = time.time()
# These depend on the layout of the text, and on whether its imports were compiled along with it.
_INCIDENTAL = ("NOP", "EXTENDED_ARG", "PUSH_NULL")
FunctionNode = ast.FunctionDef | ast.Lambda


@dataclass(frozen=True, eq=False)
class Definition(Declaration):
    """A kernel or a helper, with its syntax tree."""

    function: FunctionType
    source: Source
    node: FunctionNode
    body: list[ast.stmt]

    @property
    def name(self) -> str:
        return self.node.name if isinstance(self.node, ast.FunctionDef) else "lambda"

    @cached_property
    def span(self) -> Span:
        """The first line of the definition."""
        whole = self.source.span(self.node)
        return replace(whole, end_line=whole.line, end_column=whole.column + len(whole.text))

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function, follow_wrapped=False)

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        arguments = self.node.args
        return tuple(
            self._parameter(argument)
            for argument in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs)
        )

    @cached_property
    def assigned(self) -> frozenset[str]:
        return names_assigned(self.body)

    @cached_property
    def locals(self) -> frozenset[str]:
        return self.assigned | {parameter.name for parameter in self.parameters}

    def outer(self, name: str) -> object:
        """The present value of a name of an enclosing function or the module, or MISSING."""
        free = self.function.__code__.co_freevars
        if name not in free:
            return self.function.__globals__.get(name, MISSING)
        try:
            return (self.function.__closure__ or ())[free.index(name)].cell_contents
        except ValueError:
            return MISSING

    def _parameter(self, argument: ast.arg) -> Parameter:
        annotation = argument.annotation
        if isinstance(annotation, ast.Constant) and isinstance(annotation.value, str):
            module = _parse(annotation.value)
            first = module.body[0] if module and module.body else None
            annotation = first.value if isinstance(first, ast.Expr) else None
        kind = None
        if isinstance(annotation, ast.Subscript):
            kinds = {"bool": bool, "int": int, "float": float, "str": str}
            kind, annotation = kinds.get(getattr(annotation.slice, "id", "")), annotation.value
        spelling = getattr(annotation, "id", None) or getattr(annotation, "attr", "")
        alias = self.outer(spelling)
        comptime = spelling == "Comptime" or any(m is Comptime for m in (alias, *get_args(alias)))
        default = self.signature.parameters[argument.arg].default
        span = self.source.span(argument)
        return Parameter(argument.arg, default, comptime, span, kind if comptime else None)


# Text is read once for each code object, so that editing its file later changes nothing. Equal code
# objects may come from different cells, hence the identity.
_parsed: dict[int, tuple[Source, FunctionNode, list[ast.stmt]]] = {}


def read_definition(function: FunctionType, caller: Span | None = None) -> Definition:
    code = function.__code__
    if id(code) not in _parsed:
        source, node = _find(function, caller)
        check_syntax(node, source)
        _remember(code, source, node, body_of(node))
    return Definition(function, *_parsed[id(code)])


def body_of(node: FunctionNode) -> list[ast.stmt]:
    if isinstance(node, ast.Lambda):
        return [ast.copy_location(ast.Return(node.body), node.body)]
    return node.body


def is_helper(function: object) -> TypeGuard[FunctionType]:
    """Whether a kernel may inline it: a Python function that belongs to no known library."""
    package = (getattr(function, "__module__", None) or "").partition(".")[0]
    library = package in ("numpy", "scipy", "torch") or package in sys.stdlib_module_names
    return isinstance(function, FunctionType) and not library


def register_tree(node: ast.FunctionDef, source: Source, names: dict[str, object]) -> FunctionType:
    """A function with these globals, which the front end reads as this tree."""
    parameters = tuple(argument.arg for argument in node.args.args)
    count = len(parameters)
    code = _kernel_only.__code__.replace(
        co_name=node.name, co_varnames=parameters, co_argcount=count, co_nlocals=count
    )
    _remember(code, source, node, node.body)
    return FunctionType(code, names)


def _kernel_only() -> None:
    raise TypeError("this function runs only inside a kernel")


def _remember(code: CodeType, source: Source, node: FunctionNode, body: list[ast.stmt]) -> None:
    _parsed[id(code)] = source, node, body
    weakref.finalize(code, _parsed.pop, id(code), None)


def _find(function: FunctionType, caller: Span | None) -> tuple[Source, FunctionNode]:
    lines, code = _loaded_text(function, caller)
    lines = lines or _timed_cell(code)
    source = Source(function.__code__.co_filename, "".join(lines))
    first = code.co_firstlineno
    module = None
    if code.co_name == "<lambda>":
        # A lambda may sit anywhere in a statement, so it takes the whole text, less any magics.
        module = _parse("".join("\n" if n.lstrip()[:1] == "%" else n for n in lines))
    if module is None and first <= len(lines):
        module = _parse_block(lines, first, source)
    found: Iterable[ast.AST] = (n for n in ast.walk(module) if _defines(n, code)) if module else ()
    if code.co_name == "<lambda>":  # the innermost comes first
        found = sorted(found, key=lambda n: -getattr(n, "col_offset", 0))
    for node in found:
        if isinstance(node, ast.AsyncFunctionDef):
            raise CompileError("a kernel cannot be async", source.span(node), "Write a plain def.")
        if isinstance(node, FunctionNode):
            return source, node
    raise CompileError(
        f"the text of {code.co_name} cannot be found",
        caller,
        "Kernels and their helpers are compiled from their text. Define it in a notebook cell or "
        "a file,\nnot at the plain python prompt or with exec.",
    )


def _timed_cell(code: CodeType) -> list[str]:
    """`%%time` and `%%timeit` keep their text nowhere but in a variable of their own."""
    frame = inspect.currentframe() if code.co_filename in _TIMED else None
    while frame and not frame.f_globals.get("__name__", "").endswith("magics.execution"):
        frame = frame.f_back
    while frame and not isinstance(frame.f_locals.get("cell"), str):
        frame = frame.f_back
    return frame.f_locals["cell"].lstrip("\n").splitlines(keepends=True) if frame else []


def _parse_block(lines: list[str], first: int, source: Source) -> ast.Module | None:
    """The statement that starts on line `first`, with the positions that it has in the file."""
    end = first
    try:
        end = first - 1 + len(inspect.getblock(lines[first - 1 :]))
    except Exception:  # the tokenizer has many ways to refuse a text
        return None
    text = "".join(lines[first - 1 : end])
    if len(text) > MAX_SOURCE_CHARACTERS:
        raise CompileError(
            f"this function has {len(text):,} characters; the limit is {MAX_SOURCE_CHARACTERS:,}",
            Span(source, first, 0, first + 1, 0),
            "Use loops for repeated code, and pass tables of numbers as arrays.",
        )
    if text[:1] in " \t":
        return _parse("\n" * (first - 2) + "if True:\n" + text)
    return _parse("\n" * (first - 1) + text)


@lru_cache(maxsize=8)
def _parse(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):  # Python has given them once already
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _defines(node: ast.AST, code: CodeType) -> bool:
    if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
        return False
    names = [a.arg for a in (*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs)]
    if names != list(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]):
        return False
    if not isinstance(node, ast.Lambda):
        first = min(part.lineno for part in (node, *node.decorator_list))
        return node.name == code.co_name and first == code.co_firstlineno
    # Several lambdas may share a line; the instructions' positions tell them apart.
    start = node.body.lineno, node.body.col_offset
    end = node.body.end_lineno or 0, node.body.end_col_offset or 0
    places = [(line or 0, column or 0) for line, _, column, last in code.co_positions() if last]
    if node.lineno != code.co_firstlineno:
        return False
    if not places:  # Python 3.12 gives none to a body that is a constant
        parts = compile(ast.Expression(node), "", "eval").co_consts
        own = next(part for part in parts if isinstance(part, CodeType))
        return (own.co_code, repr(own.co_consts)) == (code.co_code, repr(code.co_consts))
    return any(start <= place < end for place in places)


def _loaded_text(function: FunctionType, caller: Span | None) -> tuple[list[str], CodeType]:
    """The lines of the function's cell or file, if any, and its code with its positions there.

    The file may have been edited since. Python keeps no text, so the file is compiled again and its
    bytecode compared with the function's.
    """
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
    """The code in the text with the same bytecode. An edit elsewhere may have moved it."""
    named = (other for other in _compiled(text) if other.co_qualname == code.co_qualname)
    wanted = _behaviour(code)
    twins = [other for other in named if _behaviour(other) == wanted]
    return min(twins, key=lambda twin: abs(twin.co_firstlineno - code.co_firstlineno), default=None)


@lru_cache(maxsize=8)
def _compiled(text: str) -> tuple[CodeType, ...]:
    try:
        with warnings.catch_warnings(action="ignore"):  # Python has given them once already
            return tuple(nested_code(compile(text, "<file>", "exec", dont_inherit=True)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ()


def nested_code(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of the functions and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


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
