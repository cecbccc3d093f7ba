"""`playground run`: a whole CUDA C program."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from playground.compiler.diagnostics import CompileError, KernelError


def add_command(commands: Any) -> None:
    parser = commands.add_parser(
        "run",
        help="run a CUDA C program, with no NVIDIA card or compiler",
        usage="playground run FILE.cu [--check] [--on BACK_END] [-- ARGUMENT ...]",
        description="Run a CUDA C program from its main, and check its launches for races.",
        epilog="The words after -- go to the program. The exit status is the program's own, or 1 "
        "if that is 0 and an error was found, or 2 if the program cannot be compiled.",
    )
    parser.add_argument("file", metavar="FILE.cu", type=Path)
    parser.add_argument(
        "--check", action="store_true", help="check every launch in full, however long that takes"
    )
    parser.add_argument(
        "--on", metavar="BACK_END", help="where kernels run; default: the GPU, if any"
    )
    parser.set_defaults(run=_run)


def split(words: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """Our words and the program's."""
    if not words or words[0] != "run" or "--" not in words:
        return words, []
    return words[: words.index("--")], words[words.index("--") + 1 :]


def _run(options: argparse.Namespace) -> int:
    from playground.compiler.cuda_c.tokens import read_source
    from playground.programs.program import Program

    try:
        program = Program(read_source(options.file), backend=options.on)
    except KernelError as error:
        return _fail(error, 2)
    except OSError as error:
        return _fail(f"{options.file} cannot be read: {error.strerror}", 2)
    arguments, stdin = [str(options.file), *options.for_program], getattr(sys.stdin, "buffer", None)
    try:
        return program.run(arguments, check=options.check, stdin=stdin).status
    except KernelError as error:
        return _fail(error, 2 if isinstance(error, CompileError) else 1)  # a kernel compiles late
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as in `| head`; Python would complain again when it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141


def _fail(error: object, status: int) -> int:
    print(f"error: {error}", file=sys.stderr)
    return status
