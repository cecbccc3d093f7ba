"""A file of CUDA C, parsed as far as its declarations."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

from playground.compiler.cuda_c import tree
from playground.compiler.cuda_c.parsing.cursor import Cursor, File
from playground.compiler.cuda_c.parsing.declarations import namespace_body
from playground.compiler.cuda_c.preprocessor import Macro, preprocess
from playground.compiler.cuda_c.scopes import LIBRARY_PREFIX, Scope, Template, file_scope
from playground.compiler.diagnostics import CompileError, Source, Span

ARCHITECTURE = 900  # the value of `__CUDA_ARCH__`
_turn = threading.RLock()


@dataclass(frozen=True, eq=False)
class Unit:
    sources: tuple[Source, ...]  # the file, then those that it includes
    scope: Scope
    # In the file's order. A kernel whose declaration cannot be read has its error.
    kernels: Mapping[str, tree.Function | Template | CompileError]
    # Those that are not automatic, the library's first. A function's join as its body is parsed.
    files: tuple[File, ...]
    errors: tuple[CompileError, ...]  # of the declarations that were passed over

    @property
    def variables(self) -> list[tree.Variable]:
        return [variable for file in self.files for variable in file.variables]


@contextmanager
def compiling(span: Span) -> Iterator[None]:
    """Around all parsing and lowering, since every file shares the library's lazy trees."""
    with _turn:
        try:
            yield
        except RecursionError:
            hint = "Give the inner parts of long expressions names, and keep calls shallow."
            raise CompileError("this code is nested too deeply", span, hint) from None


def parse(
    source: Source,
    first_line: int = 1,
    *,
    folder: Path | None = None,
    headers: tuple[str, ...] = ("device.h",),
    for_device: bool = True,
) -> Unit:
    """`for_device` defines `__CUDA_ARCH__`. It raises only if the file cannot be split into
    declarations; other errors wait until something needs the declaration that has them."""
    with compiling(Span(source, first_line, 0, first_line, 0)):
        library, macros, own = _library(headers)
        macros = {**macros, **_device_macros()} if for_device else macros
        scope, file = file_scope(library), File()
        sources = _read(source, first_line, folder, macros, scope, file)[0]
    return Unit(sources, scope, file.kernels, (own, file), tuple(file.errors))


def _read(
    source: Source,
    first_line: int,
    folder: Path | None,
    macros: Mapping[str, Macro],
    scope: Scope,
    file: File,
) -> tuple[tuple[Source, ...], Mapping[str, Macro]]:
    text = preprocess(source, first_line, macros=macros, folder=folder)
    end = text.tokens[-1].span if text.tokens else Span(source, first_line, 0, first_line, 0)
    file.missing = text.missing
    namespace_body(Cursor(text.tokens, end, scope, file))
    return text.sources, text.macros


@cache
def _library(headers: tuple[str, ...]) -> tuple[Scope, Mapping[str, Macro], File]:
    scope, file, macros = file_scope(None), File(), dict[str, Macro]()
    for name in headers:
        text = (files(__package__) / "include" / name).read_text("utf-8")
        macros |= _read(
            Source(f"{LIBRARY_PREFIX}{name}>", text, "cuda"), 1, None, macros, scope, file
        )[1]
    return scope, macros, file


@cache
def _device_macros() -> Mapping[str, Macro]:
    return preprocess(
        Source("<predefined>", f"#define __CUDA_ARCH__ {ARCHITECTURE}", "cuda")
    ).macros
