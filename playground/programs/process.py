"""The state of one run that all its libraries share: memory, the clock, and what it reports."""

from __future__ import annotations

import codecs
import sys
import time
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TextIO

from playground.compiler.diagnostics import KernelError, Span, excerpt
from playground.compiler.ir import Number, nodes as ir
from playground.programs.executable import Executable, External
from playground.programs.memory import Allocation, Bytes, Kind, Memory, ProgramError

Severity = Literal["error", "warning"]
_MOST_PROBLEMS = 50  # that are shown


class Exit(Exception):
    """The program has ended by its own wish."""

    def __init__(self, status: int) -> None:
        self.status = status


class Problem(NamedTuple):
    """A mistake that does not end the program."""

    severity: Severity
    message: str
    spans: tuple[Span, ...] = ()
    hint: str = ""

    def __str__(self) -> str:
        lines = [f"{self.severity}: {self.message}"]
        lines += [line for span in self.spans for line in excerpt(span)]
        return "\n".join([*lines, *(f"  {line}" for line in self.hint.splitlines())])


class Console:
    """Writes a program's bytes to one of Python's streams."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self._binary = stream, getattr(stream, "buffer", None)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._by_line = getattr(stream, "line_buffering", False)
        stream.flush()

    def write(self, data: bytes) -> None:
        if self._binary is None:
            self._stream.write(self._decoder.decode(data))
            return
        self._binary.write(data)
        if self._by_line and b"\n" in data:
            self._binary.flush()

    def flush(self) -> None:
        if self._binary is not None:  # a notebook's stream sends its text by itself, and in batches
            self._stream.flush()


class Process:
    def __init__(self, executable: Executable) -> None:
        self.memory = Memory(executable.declarations)
        self.stdout, self.stderr = Console(sys.stdout), Console(sys.stderr)
        self.problems: dict[object, Problem] = {}
        self.libraries: list[object] = []  # their methods have the names of the externals
        # The user's line that is running, and the external that it has called.
        self.span, self.function = executable.functions[0].span, ""
        self._externals: dict[str, Callable[..., Any]] = {}
        self._texts: dict[bytes, int] = {}
        self._zero = time.perf_counter_ns()
        self._epoch = time.time_ns()
        self.statics: list[Allocation] = []
        for kind, (name, size, span), contents in executable.statics:
            self.span = span
            self.statics.append(made := self.allocate(kind, size, name))
            made.data[: len(contents)].data[:] = contents

    def call(self, external: External, span: Span, *arguments: Number) -> Number | None:
        self.span, self.function = span, external.name
        if not (method := self._externals.get(external.name)):
            method = self._externals[external.name] = find_external(external.name, self.libraries)
        given = arguments if external.detail is None else (external.detail, *arguments)
        try:
            result: Number | None = method(*given)
        except ProgramError as error:
            raise self.placed(error) from None
        return result

    def access(self, pointer: int, size: int, write: bool, span: Span) -> Bytes:
        self.span = span
        try:
            return self.memory.view(pointer, size, write=write)
        except ProgramError as error:
            raise self.placed(error) from None

    def fault(self, node: ir.Fault, span: Span, *values: Number) -> None:
        """What C leaves undefined is an error, but the program goes on, as it may elsewhere."""
        message = node.message + (node.assertion.render(values) if node.assertion else "")
        if not node.undefined:
            raise ProgramError(message, span, node.hint)
        self.report("error", KernelError(message, span, node.hint))

    def placed(self, error: KernelError) -> KernelError:
        return error if error.span else type(error)(error.message, self.span, error.hint)

    def report(self, severity: Severity, error: KernelError) -> None:
        """Each line's mistake is shown once."""
        error = self.placed(error)
        assert error.span is not None
        key = severity, error.span, "".join(c for c in error.message if c.isalpha())
        self.note(key, Problem(severity, error.message, (error.span,), error.hint))

    def note(self, key: object, problem: Problem) -> None:
        if key not in self.problems:
            self.problems[key] = problem
            if len(self.problems) <= _MOST_PROBLEMS:
                self.say(str(problem))

    def say(self, text: str) -> None:
        sys.stdout.flush()
        print(text, file=sys.stderr, flush=True)

    def allocate(self, kind: Kind, size: int, name: str = "") -> Allocation:
        if made := self.memory.allocate(kind, size, self.span, name):
            return made
        hint = "Use smaller arrays, and free those that are done with. Is the size negative?"
        raise ProgramError(self.memory.why_full(size), self.span, hint)

    def text(self, value: bytes) -> int:
        """A pointer to a string that lasts."""
        if value not in self._texts:
            made = self.allocate(Kind.LITERAL, len(value) + 1)
            made.data[:-1].data[:] = value
            self._texts[value] = made.start
        return self._texts[value]

    def nanoseconds(self, since_1970: bool = False) -> int:
        return time.perf_counter_ns() - self._zero + self._epoch * since_1970

    def set_clock(self, nanoseconds: int) -> None:
        """Takes back the time of work that a real run would not do: compiling and checking."""
        self._zero = time.perf_counter_ns() - nanoseconds

    def end(self) -> None:
        """Frees the memory now. The libraries and the traps would keep it in a cycle."""
        self.libraries.clear()
        self._externals.clear()
        self.memory.clear()


def find_external(name: str, libraries: Any) -> Callable[..., Any]:
    """Python would mangle a name that starts with two underscores, so a method has none."""
    method = name.lstrip("_")
    found: Callable[..., Any] = next(getattr(n, method) for n in libraries if hasattr(n, method))
    return found
