"""Cells with `--lang cuda`: which kernel runs, and help with writing one."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from math import isfinite
from pathlib import Path
from typing import cast

from playground.compiler.cuda_c import constants
from playground.compiler.cuda_c.definition import CDefinition
from playground.compiler.cuda_c.parsing.cursor import KEYWORDS, Cursor, File
from playground.compiler.cuda_c.parsing.expressions import expression
from playground.compiler.cuda_c.preprocessor import preprocess
from playground.compiler.cuda_c.scopes import Overloads, Scope as Namespace, declaration_of
from playground.compiler.cuda_c.semantics import operands
from playground.compiler.cuda_c.unit import compiling, parse
from playground.compiler.diagnostics import (
    CompileError,
    KernelError,
    LaunchError,
    Source,
    suggestion,
)
from playground.runtime.base_kernel import BaseKernel
from playground.runtime.cuda_c import CKernel, Module
from playground.runtime.kernel import Kernel
from playground.ui.notebook.binding import ArgumentBinding
from playground.ui.notebook.cell import Cell
from playground.ui.notebook.request import CellRequest
from playground.ui.notebook.scope import Scope

_COORDINATES = ("threadIdx", "blockIdx", "blockDim", "gridDim")
_SPECIFIERS = ("__global__", "__device__", "__host__", "__shared__", "__constant__", "__restrict__")


def define_kernel(cell: Cell, scope: Scope) -> tuple[CellRequest, CKernel, tuple[str, ...]]:
    try:
        cell.check_size()
        request = CellRequest.parse(cell.flags)
        kernel, others = read_kernel(cell, request, Path())
        request = _with_constants(request, cell, kernel)
        kernel = request.configure(kernel, scope)
        if "--shared" in request.flags:
            kernel = kernel.with_shared_bytes(request.at_launch("--shared", scope))
    except KernelError as error:
        # The kernel of an earlier run must not go on answering to this name.
        if (name := cell.kernel_name) is not None:
            scope.variables[name] = Kernel.failed(name, error)
        raise
    if not others or "--entry" in request.flags:
        return request, kernel, ()
    note = (
        f"{', '.join(others)} {'does' if len(others) == 1 else 'do'} not run: a cell runs its last "
        f"kernel, {kernel.__name__}. For another, add --entry {others[0]}."
    )
    return request, kernel, (note,)


def read_kernel(cell: Cell, request: CellRequest, folder: Path) -> tuple[CKernel, list[str]]:
    """The kernel that the cell runs, and the names of its other kernels."""
    source = replace(cell.source, language="cuda")
    kernels = Module(parse(source, cell.flag_line + 1, folder=folder)).kernels
    entry = request.flags.get("--entry")
    if entry and entry.text not in kernels:
        hint = suggestion(entry.text, kernels) or f"It has {', '.join(kernels)}."
        raise LaunchError(f"the cell has no kernel {entry.text}", entry, hint)
    name = entry.text if entry else [*kernels][-1]
    if not isinstance(kernel := kernels[name], CKernel):
        raise cast(KernelError, kernel.compiler_or_error)
    return kernel, [other for other in kernels if other != name]


def _with_constants(request: CellRequest, cell: Cell, kernel: CKernel) -> CellRequest:
    """Lets the flags use the numbers that the cell names, as in `--block TILE, TILE`."""
    unit = cast(CDefinition, kernel.definition).unit
    names = {name for each in request.expressions.values() for name in each.names}
    names -= {*kernel.parameter_names}
    source, first = unit.sources[0], cell.flag_line + 1
    macros = preprocess(source, first, folder=Path()).macros if names else {}
    texts = {}
    for name in (name for name in names if name in macros or name in unit.scope.names):
        tokens = preprocess(Source("<flags>", name, "cuda"), macros=macros).tokens
        with suppress(CompileError, constants.NotConstant), compiling(cell.flags):
            cursor = Cursor(tokens, cell.flags, unit.scope, File())
            value = constants.evaluate(operands.value(expression(cursor))).value
            if cursor.token.kind == "end" and isinstance(value, int | float) and isfinite(value):
                texts[name] = repr(value)
    expressions = {flag: each.substituted(texts) for flag, each in request.expressions.items()}
    return replace(request, expressions=expressions)


def advice_on_missing(cell: Cell, kernel: BaseKernel, binding: ArgumentBinding) -> Iterator[str]:
    """An integer parameter that has no value is usually a length."""
    lengths = [p.name for p in kernel.parameters if p.name in binding.missing and p.kind is int]
    arrays = [name for name, value in binding.values.items() if hasattr(value, "shape")]
    if lengths and arrays:
        example = f"{arrays[0]}.size" if len(lengths) == 1 else f"len({arrays[0]})"
        yield f"A pointer does not know its length. To pass one: --args {lengths[0]}={example}"
    if re.search(r"\bint\s+main\s*\(", cell.source.text):
        yield "To run the cell's main, start it with %%cuda in place of this line."


@cache
def _library() -> Namespace:
    return parse(Source("<empty>", "", "cuda")).scope


def completions(owner: str | None) -> dict[str, str]:
    """The names that C has of itself, or those after `owner.`, each with its kind for an editor."""
    if owner:
        return dict.fromkeys("xyz" if owner in _COORDINATES else "", "property")
    names = _library().visible_names()
    kinds = {name: "function" if declarations(name) else "instance" for name in names}
    return kinds | dict.fromkeys((*KEYWORDS, *_SPECIFIERS), "keyword")


def declarations(name: str) -> list[str]:
    """Each overload of the library's function of this name."""
    found = _library().look_up(name)
    functions = map(declaration_of, found.functions) if isinstance(found, Overloads) else ()
    return [
        f"{f.signature.result} {name}({', '.join(f'{p.type} {p.name}' for p in f.parameters)})"
        for f in functions
    ]
