"""The text of a `%%kernel` cell, numbered as the user sees it, its syntax tree and its code."""

from __future__ import annotations

import ast
import hashlib
import linecache
import re
import textwrap
import weakref
from collections import Counter
from dataclasses import dataclass
from types import CodeType

from IPython.core.inputtransformer2 import TransformerManager

from playground.compiler.diagnostics import CompileError, Source, Span, named, plain_form, remedy
from playground.compiler.lowering.limits import MAX_SOURCE_CHARACTERS
from playground.ui.notebook.flags import entry_name, language_of

NAME_PREFIX = "<kernel cell "  # of a cell's source
_MAGIC = re.compile(r"\s*%%kernel(?=\s|$)")
# Comments and long strings match too, without a name, so that a def inside one is passed over.
_DEFINITION = re.compile(r"#[^\n]*|(\"{3}|'{3}).*?\1|^def\s+(\w+)", re.MULTILINE | re.DOTALL)
_C_KERNEL = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:\\.|[^"\\\n])*"|\b__global__\b"""
    r"(?:__launch_bounds__\s*\((?:[^()]|\([^()]*\))*\)|[\w\s]){0,200}?"
    r"\b(?!__launch_bounds__)(\w+)\s*\(",
    re.DOTALL,
)
_users: Counter[str] = Counter()  # the code objects that are alive, by the name of their source


def keep_preamble(lines: list[str]) -> list[str]:
    """An input transformer that lets comments and blank lines precede the magic.

    IPython refuses the first and drops the second, which would shift line numbers. They reach the
    magic at the start of its `line`, where a line break cannot otherwise occur.

    It also keeps C from IPython's other transformers, which take a line's `>>>` for a prompt.
    """
    for number, text in enumerate(lines):
        if program := re.fullmatch(r"%%cuda(?:[ \t](.*))?", text.rstrip()):
            if any(line.strip() for line in lines[:number]):
                break
            line, body = program[1] or "", "".join(lines[number + 1 :])
            return [f"get_ipython().run_cell_magic('cuda', {line!r}, {body!r})\n"]
        is_plain = number == 0 and text.startswith("%%kernel ") and "cuda" not in text
        if _MAGIC.match(text) and not is_plain:
            head = "".join(lines[:number]) + text.rstrip() + "\n"
            body = "".join(lines[number + 1 :]) or "\n"
            return [f"get_ipython().run_cell_magic('kernel', {head!r}, {body!r})\n"]
        if text.strip() and not text.lstrip().startswith("#"):
            break
    return lines


# A terminal skips such transformers while it decides whether the cell is still being typed.
keep_preamble.__dict__["has_side_effects"] = True


@dataclass(frozen=True)
class Cell:
    source: Source
    flag_line: int

    @classmethod
    def from_magic(cls, line: str, body: str) -> Cell:
        head = _unix(line).rstrip("\n") if line.endswith("\n") else f"%%kernel {line}".rstrip()
        body = _unix(body)
        if re.match(r"\n*[ \t]+\S", body):
            body = textwrap.dedent(body)
        text = f"{head}\n{body}"
        # Named by content, so that running a cell again adds nothing to `linecache`.
        name = f"{NAME_PREFIX}{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:12]}>"
        return cls(Source(name, text), head.count("\n") + 1)

    @property
    def flags(self) -> Span:
        """The flag line, after the magic's name."""
        text = self.source.line(self.flag_line)
        start = text.index("%%kernel") + len("%%kernel")
        return Span(self.source, self.flag_line, start, self.flag_line, len(text))

    @property
    def language(self) -> str:
        return language_of(self.flags)

    @property
    def kernel_name(self) -> str | None:
        """The def or C kernel that runs, found in a way that survives a syntax error."""
        if self.language == "cuda":
            entry = entry_name(self.flags)
            names = [name for name in self.c_kernel_names if entry in (name, None)]
        else:
            names = [name for _, name in _DEFINITION.findall(self.source.text) if name]
        return names[-1] if names else None

    @property
    def c_kernel_names(self) -> list[str]:
        body = "\n".join(self.source.lines[self.flag_line :])
        return [name for name in _C_KERNEL.findall(body) if name]

    def check_size(self) -> None:
        if len(self.source.text) > MAX_SOURCE_CHARACTERS:
            raise CompileError(
                f"the cell has {len(self.source.text):,} characters; "
                f"the limit is {MAX_SOURCE_CHARACTERS:,}",
                hint="Put data in an array in another cell, and repeated code in a loop or helper.",
            )

    def parse(self) -> ast.Module:
        lines = [f"{line}\n" for line in self.source.lines]
        body = ["\n"] * self.flag_line + lines[self.flag_line :]
        try:
            return parse("".join(body), self.source)
        except CompileError as error:
            if self.c_kernel_names:
                hint = "For CUDA C, start the cell with %%kernel --lang cuda."
                raise CompileError(error.message, error.span, hint) from None
            if not any(line.lstrip().startswith(("%", "!")) or "= %" in line for line in body):
                raise
        # Line magics and shell escapes are not Python until IPython has rewritten them.
        body = TransformerManager().do_token_transforms(body)  # type: ignore[no-untyped-call]
        return parse("".join(body), self.source)


def parse(text: str, source: Source) -> ast.Module:
    try:
        return ast.parse(text, "<cell>")  # under its own name, Python would quote `linecache`
    except SyntaxError as error:
        raise syntax_error(error, source) from None
    except ValueError as error:
        raise CompileError(f"the cell is not valid Python: {error}") from None
    except (RecursionError, MemoryError):
        raise CompileError(
            "the cell nests too deeply for Python to read",
            hint="Split the longest expression into several assignments.",
        ) from None


def syntax_error(error: SyntaxError, source: Source) -> CompileError:
    line = min(error.lineno or 1, len(source.lines))
    while line > 1 and not source.line(line).strip():
        line -= 1
    column = max((error.offset or 1) - 1, 0)
    end = (error.end_offset or 0) - 1 if error.end_lineno == error.lineno else 0
    found = re.search(r"U\+([0-9A-F]{4,6})", error.msg) if "invalid" in error.msg else None
    if found and (plain := plain_form(character := chr(int(found[1], 16)))) is not None:
        place = Span(source, line, column, line, column + 1)
        return CompileError(f"the cell contains {named(character)}", place, remedy(plain))
    if isinstance(error, TabError):
        hint = "Some lines are indented with tabs and others with spaces. Use only spaces."
    elif isinstance(error, IndentationError):
        hint = "Indent the lines of a block alike, and further than the line that opens it."
    else:
        hint = "The cell must be valid Python: look at the marked place, and just before it."
    span = Span(source, line, column, line, max(end, column + 1)) if error.lineno else None
    return CompileError(f"syntax error: {error.msg}", span, hint)


def _unix(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def compiled(node: ast.Module | ast.Expression | str, source: Source, flags: int = 0) -> CodeType:
    """Compiles a module or an expression, and keeps its text in `linecache` while the code lives.

    The kernel compiler and tracebacks look the text up there, by the source's name.
    """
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
