"""The `%%cuda` magic: runs a whole CUDA C program, and offers its launches to the widget."""

from __future__ import annotations

import hashlib
import io
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from IPython.core.error import StdinNotImplementedError
from IPython.core.magic import no_var_expand

from playground.compiler.diagnostics import KernelError, LaunchError, Source, Span, suggestion
from playground.devices import background
from playground.ui.notebook.cell import NAME_PREFIX
from playground.ui.notebook.evaluation import present

if TYPE_CHECKING:
    from playground.programs.process import Problem

VARIABLE = "cuda_launches"
_HELP = f"""Run a CUDA C program from its main, and check its launches for races.

Usage::

    %%cuda [--check] [--on BACK_END] [--expect-error] [-- ARGUMENT ...]

--check checks every launch in full, however long that takes. The words after -- go to the program.
Afterwards {VARIABLE} lists the launches, and {VARIABLE}[0] opens the first in the widget.
"""
_SWITCHES = ("--check", "--expect-error")


class ProgramMagic:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self.on_problem: Callable[[Problem], None] = lambda problem: None

    def run(self, line: str, body: str) -> None:
        text = f"%%cuda {line}".rstrip() + "\n" + body.replace("\r\n", "\n")
        digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]
        source = Source(f"{NAME_PREFIX}{digest}>", text, "cuda")
        flags, arguments = _parse(Span(source, 1, 0, 1, len(source.line(1))), line)
        try:
            with background.warm_up_paused():
                self._run(source, flags, arguments)
        except KeyboardInterrupt as interrupt:
            present(interrupt, "the program was stopped", None, "")
            raise
        except KernelError as error:
            if "--expect-error" not in flags:
                raise error.with_traceback(None) from None
            print("\n".join(error._render_traceback_()))
        else:
            if "--expect-error" in flags:
                print(
                    "Warning: --expect-error is given, but the cell raised no error.",
                    file=sys.stderr,
                )

    def _run(self, source: Source, flags: dict[str, str], arguments: list[str]) -> None:
        # The C front end is loaded only by a notebook that uses it.
        from playground.programs.history import History
        from playground.programs.memory import ProgramError
        from playground.programs.program import Outcome, Program

        history = self._shell.user_ns[VARIABLE] = History()
        program, outcome = Program(source, 2, folder=Path(), backend=flags.get("--on")), Outcome()
        try:
            program.run(
                ["program", *arguments],
                check="--check" in flags,
                stdin=io.BufferedReader(_Prompt()),
                history=history,
                outcome=outcome,
            )
        finally:
            for problem in outcome.problems:
                self.on_problem(problem)
        if history and getattr(self._shell, "kernel", None) is not None:
            from playground.ui.views.launches import show

            show(history)
        if outcome.status:
            is_ours = any(each.severity == "error" for each in outcome.problems)
            hint = "The errors that it met are shown above." * is_ours
            raise ProgramError(f"the program ended with status {outcome.status}", hint=hint)


class _Prompt(io.RawIOBase):
    """Standard input, from the notebook's prompt."""

    _typed = b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            self._typed = self._typed or f"{input()}\n".encode()
        except (EOFError, StdinNotImplementedError):
            return 0
        count = min(len(buffer), len(self._typed))
        buffer[:count], self._typed = self._typed[:count], self._typed[count:]
        return count


def _parse(span: Span, line: str) -> tuple[dict[str, str], list[str]]:
    try:
        words = iter(shlex.split(line))
    except ValueError:
        raise LaunchError("a quote here is never closed", span) from None
    flags = {}
    for word in words:
        name, _, value = word.partition("=")
        if word == "--":
            break
        if name == "--on":
            flags[name] = value or next(words, "")
            if not flags[name]:
                raise LaunchError("--on needs a value", span, "For example: --on cpu")
        elif word in _SWITCHES:
            flags[word] = ""
        else:
            known = ("--on", *_SWITCHES)
            hint = f"Its flags are {', '.join(known)}. The program's own arguments go after --."
            raise LaunchError(f"%%cuda has no flag {word}", span, suggestion(word, known) or hint)
    return flags, list(words)


def register(shell: Any) -> ProgramMagic:
    magic = ProgramMagic(shell)

    def cuda(line: str, cell: str) -> None:
        magic.run(line, cell)

    cuda.__doc__ = _HELP
    shell.register_magic_function(no_var_expand(cuda), "cell", "cuda")
    return magic
