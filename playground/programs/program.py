"""A CUDA C program: it is compiled once, and can then be run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from playground.compiler.cuda_c import tree
from playground.compiler.cuda_c.unit import Unit, compiling, parse
from playground.compiler.diagnostics import CompileError, KernelError, Source, Span
from playground.devices import host_memory, registry
from playground.programs import python_emitter
from playground.programs.checks import Checks
from playground.programs.cuda_runtime import Runtime
from playground.programs.history import History
from playground.programs.kernels import Kernels
from playground.programs.launches import Launches
from playground.programs.libc import Libc
from playground.programs.lowering import lower
from playground.programs.process import Exit, Problem, Process
from playground.programs.streams import Streams

HEADERS = ("device.h", "libc.h", "runtime.h", "algorithm.h", "containers.h", "iostream.h", "std.h")


@dataclass
class Outcome:
    """`status` is the program's own, or 1 if that is 0 and one of the problems is an error."""

    status: int = 0
    problems: list[Problem] = field(default_factory=list)


class Program:
    def __init__(
        self,
        source: Source,
        first_line: int = 1,
        *,
        folder: Path | None = None,
        backend: str | None = None,
        compiled: bool | None = None,
    ) -> None:
        """Host code is `compiled` by default wherever the cpu back end works."""
        self._backend = backend and registry.usable(backend).name

        def read(for_device: bool) -> Unit:
            return parse(source, first_line, folder=folder, headers=HEADERS, for_device=for_device)

        self._unit = unit = read(for_device=False)
        with compiling(Span(source, first_line, 0, first_line, 0)):
            self._code = lower(main_of(unit), unit.files[-1].variables)
            has_two_sides = any("__CUDA_ARCH__" in each.text for each in unit.sources)
            other = read(for_device=True) if has_two_sides else unit
            self._kernels = Kernels(self._code, unit, other, main_of(other))
            if registry.host().unavailable() if compiled is None else not compiled:
                self._start = python_emitter.prepare(self._code.executable)
            else:
                from playground.programs import native

                self._start = native.prepare(self._code.executable)

    def run(
        self,
        arguments: Sequence[str] = ("program",),
        *,
        check: bool = False,
        stdin: Any = None,
        history: History | None = None,
        outcome: Outcome | None = None,
    ) -> Outcome:
        """Writes to `sys.stdout` and `sys.stderr`, and raises the error that ends it, if one does.

        `stdin` is a binary file. A given `outcome` gets the problems even then.
        """
        outcome = outcome or Outcome()
        host_memory.freeing_on_failure(lambda: self._run(arguments, check, stdin, history, outcome))
        return outcome

    def _run(
        self,
        arguments: Sequence[str],
        check: bool,
        stdin: Any,
        history: History | None,
        outcome: Outcome,
    ) -> None:
        process = Process(self._code.executable)
        chosen = self._backend or registry.chosen_name()
        runtime = Runtime(process, registry.usable(chosen or registry.default_name()))
        streams, checks = Streams(process, stdin), Checks(process, check)
        launches = Launches(
            process, runtime, self._kernels, checks, history, may_fall_back=not chosen
        )
        process.libraries += Libc(process, arguments), streams, runtime, launches
        for error in self._unit.errors:
            message = f"this declaration is left out: {error.message}"
            process.report("warning", KernelError(message, error.span, error.hint))
        try:
            self._start(process)
        except Exit as ending:
            runtime.finish()
            has_errors = any(each.severity == "error" for each in process.problems.values())
            outcome.status = ending.status or int(has_errors)
        finally:
            outcome.problems = [*process.problems.values()]
            runtime.wait()
            streams.close_all()
            process.end()
        if summary := checks.summary():
            process.say(summary)


def main_of(unit: Unit) -> tree.Function:
    for found in unit.scope.functions_here("main"):
        if isinstance(found, tree.Function):
            return found
    if error := unit.scope.failures.get("main") or next(iter(unit.errors), None):
        raise error
    hint = "To run one kernel on arrays from Python, use %%kernel --lang cuda or pg.cuda_c."
    raise CompileError("the program has no main function", hint=hint)
