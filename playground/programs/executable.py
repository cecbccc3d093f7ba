"""A program's host code as IR, which is what the two emitters take.

It has the nodes of a kernel, less those about threads, and `ir.Call`. A `Load` or a `Store` has one
index, a pointer, and its array only gives the type. A `For` only counts up.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from playground.compiler.diagnostics import Span
from playground.compiler.ir import Number, Type, nodes as ir
from playground.programs.memory import Bytes, Declaration, Kind, Memory

POINTER = Type.I64
MAX_ARGUMENTS = 1_024  # of an external


class Local(NamedTuple):
    """A variable in a function's frame."""

    pointer: ir.Variable  # it holds the variable's address from the start of the function
    number: int  # in `Executable.declarations`
    offset: int  # in the frame


@dataclass(eq=False)
class Function:
    name: str
    span: Span
    parameters: tuple[ir.Variable, ...]
    result: ir.Variable | None  # its value at the end is returned
    is_library: bool = False  # it reports its errors at the user's line that called it
    body: ir.Block = ()
    locals: list[Local] = field(default_factory=list)
    frame_bytes: int = 0


@dataclass(frozen=True)
class External:
    """A function that Python implements. `detail`, if there is one, is its first argument."""

    name: str
    detail: object = None


class Static(NamedTuple):
    """It lies at the `heap_pointer` of its number."""

    kind: Kind
    declaration: Declaration
    contents: bytes = b""


@dataclass
class Executable:
    functions: list[Function] = field(default_factory=list)  # the first one starts the program
    declarations: list[Declaration] = field(default_factory=list)
    statics: list[Static] = field(default_factory=list)


class Environment(Protocol):
    """What running code needs of its process. Any exception ends the run."""

    memory: Memory

    def access(self, pointer: int, size: int, write: bool, span: Span) -> Bytes:
        """For bytes that the memory's table does not allow. If it returns, the table now does."""

    def call(self, external: External, span: Span, *arguments: Number) -> Number | None: ...

    def fault(self, node: ir.Fault, span: Span, *values: Number) -> None: ...
