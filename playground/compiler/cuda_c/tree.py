"""The typed tree that the parser makes.

Names are resolved, templates instantiated, and every conversion, constructor and destructor is
spelt out. A reference is a pointer. An `Lvalue` names an object, and only `Load` reads one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from playground.compiler.cuda_c.types import CType, Field, Reference, Signature, Struct, stored
from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.ir import Number

Space = Literal["automatic", "static", "shared", "dynamic_shared", "device", "constant", "managed"]


@dataclass(eq=False)
class Variable:
    name: str
    declared: CType
    span: Span
    space: Space = "automatic"
    owner: Function | None = None  # of an automatic one
    constant: Constant | None = None  # its value, if that is known at compile time
    initialiser: Expression | None = None  # of one that is not automatic, with it as the target
    intrinsic: str = ""  # what the compiler supplies as its value

    @property
    def type(self) -> CType:
        return stored(self.declared)

    @property
    def is_reference(self) -> bool:
        return isinstance(self.declared, Reference)


@dataclass(eq=False)
class Function:
    """Its body is parsed when it is first asked for."""

    name: str
    signature: Signature  # as declared, without `this`
    span: Span
    parameters: list[Variable]  # with `this` first, if it has that
    defaults: list[Any] = field(default_factory=list)  # for each parameter, what parses it, or None
    this: Struct | None = None
    specifiers: frozenset[str] = frozenset()  # such as "__global__" or "explicit"
    intrinsic: str = ""
    is_library: bool = False
    parse_body: Callable[[], Block] | None = None

    def __str__(self) -> str:
        return self.name

    @property
    def title(self) -> str:
        """Its name for a message. A constructor's is that of its class."""
        return str(self.this.record.name) if self.this and self.name[0] == "<" else self.name

    @property
    def is_kernel(self) -> bool:
        return "__global__" in self.specifiers

    @property
    def is_on_device(self) -> bool:
        is_implicit = "default" in self.specifiers or (self.is_library and self.parse_body)
        return bool(self.specifiers & {"__device__", "__global__", "constexpr"} or is_implicit)

    @property
    def result(self) -> CType:
        return stored(self.signature.result)

    @cached_property
    def body(self) -> Block:
        if self.parse_body is None:
            raise CompileError(f"{self.name} is declared, but has no body", self.span)
        return self.parse_body()

    @cached_property
    def usage(self) -> Usage:
        return usage_of(self.body)


@dataclass(eq=False)
class Node:
    span: Span


@dataclass(eq=False)
class Expression(Node):
    type: CType


@dataclass(eq=False)
class Lvalue(Expression):
    pass


@dataclass(eq=False)
class Name(Lvalue):
    variable: Variable


@dataclass(eq=False)
class Text(Lvalue):
    """A string literal, without its closing zero."""

    value: bytes


@dataclass(eq=False)
class Dereference(Lvalue):
    pointer: Expression


@dataclass(eq=False)
class Member(Lvalue):
    base: Lvalue
    field: Field


@dataclass(eq=False)
class Element(Lvalue):
    """A subscript of an array, which must stay inside that. One of a pointer is an `Advance`."""

    base: Lvalue
    index: Expression


@dataclass(eq=False)
class Temporary(Lvalue):
    """An object without a name, which `initialiser` gives its value."""

    variable: Variable
    initialiser: Expression


@dataclass(eq=False)
class Constant(Expression):
    """A number, or with the value 0 a null pointer."""

    value: Number


@dataclass(eq=False)
class Load(Expression):
    source: Lvalue


@dataclass(eq=False)
class AddressOf(Expression):
    target: Lvalue


@dataclass(eq=False)
class FunctionAddress(Expression):
    function: Function


@dataclass(eq=False)
class Convert(Expression):
    """Between numbers and pointers, in any direction, or to void."""

    value: Expression


@dataclass(eq=False)
class Operation(Expression):
    """An op of the table. Its operands have one type, but for the count of a shift."""

    op: str
    operands: tuple[Expression, ...]


@dataclass(eq=False)
class Advance(Expression):
    pointer: Expression
    count: Expression  # of elements, as a long long


@dataclass(eq=False)
class Relation(Expression):
    """A comparison of two pointers, or with "subtract" the elements between them."""

    op: str
    left: Expression
    right: Expression


@dataclass(eq=False)
class Conditional(Expression):
    """Also `&&` and `||`."""

    condition: Expression
    then: Expression
    otherwise: Expression


@dataclass(eq=False)
class Sequence(Expression):
    """Its value is that of the last step, unless its type is void."""

    steps: tuple[Expression, ...]


@dataclass(eq=False)
class Assign(Expression):
    target: Lvalue
    value: Expression
    initialises: bool = False


@dataclass(eq=False)
class Update(Expression):
    """`+=`, `++` and their like. `value` is worked out from a `Previous` and the `operand`."""

    target: Lvalue
    operand: Expression
    value: Expression
    gives_old: bool = False


@dataclass(eq=False)
class Previous(Expression):
    """Within `Update.value`: 0 is the target's value, and 1 the operand's."""

    position: int


@dataclass(eq=False)
class Zero(Expression):
    """Clears an object."""

    target: Lvalue


@dataclass(eq=False)
class Repeat(Expression):
    """Evaluates `step` with `counter` from `start` to before `stop`, as for an array's elements."""

    counter: Variable
    start: int
    stop: Expression
    step: Expression


@dataclass(eq=False)
class Call(Expression):
    """`callee` is a function, or a pointer to one. `this` is the first argument."""

    callee: Function | Expression
    arguments: tuple[Expression, ...]


@dataclass(eq=False)
class Launch(Expression):
    """`kernel<<<grid, block, shared_bytes, stream>>>(arguments)`. The kernel is a pointer."""

    kernel: Expression
    grid: Expression
    block: Expression
    shared_bytes: Expression
    stream: Expression
    arguments: tuple[Expression, ...]


@dataclass(eq=False)
class Statement(Node):
    pass


@dataclass(eq=False)
class Block(Statement):
    statements: list[Statement]


@dataclass(eq=False)
class Declare(Statement):
    variable: Variable
    initialiser: Expression | None = None
    length: Expression | None = None  # of an array, if that is known only at run time


@dataclass(eq=False)
class Evaluate(Statement):
    expression: Expression


@dataclass(eq=False)
class If(Statement):
    condition: Expression
    then: Statement
    otherwise: Statement | None = None


@dataclass(eq=False)
class Loop(Statement):
    start: Statement | None
    condition: Expression
    step: Expression | None
    body: Statement
    tests_first: bool = True


@dataclass(eq=False)
class Section(Node):
    """What follows some `case` labels. None stands for `default`."""

    labels: list[Number | None]
    body: Block


@dataclass(eq=False)
class Switch(Statement):
    value: Expression
    sections: list[Section]


@dataclass(eq=False)
class Break(Statement):
    pass


@dataclass(eq=False)
class Continue(Statement):
    pass


@dataclass(eq=False)
class Goto(Statement):
    label: str
    is_resolved: bool = False


@dataclass(eq=False)
class Labelled(Statement):
    """The statements before a label, which a `Goto` in them leaves."""

    body: Block
    label: str


@dataclass(eq=False)
class Return(Statement):
    value: Expression | None
    moved: Variable | None = None  # the variable that becomes the result, and so is not destroyed


@dataclass(eq=False)
class Cleanup(Statement):
    """The action, which is a destructor's call, runs however the body is left."""

    body: Statement
    variable: Variable
    action: Expression


def walk(root: Node) -> Iterator[Node]:
    """The node and all within it, without the bodies of the functions that it calls."""
    pending: list[object] = [root]
    while pending:
        if isinstance(item := pending.pop(), Node):
            yield item
            pending += vars(item).values()
        elif isinstance(item, list | tuple):
            pending += item


def root_variable(target: Lvalue) -> Variable | None:
    """The variable of which this is the whole or a part."""
    while isinstance(target, Member | Element):
        target = target.base
    return target.variable if isinstance(target, Name | Temporary) else None


@dataclass
class Usage:
    """What some code does with variables."""

    mentioned: set[Variable | None] = field(default_factory=set)
    modified: set[Variable | None] = field(default_factory=set)  # other than by initialising
    escaping: set[Variable | None] = field(default_factory=set)  # their address is taken
    copied: set[Variable | None] = field(default_factory=set)  # structs that are read whole


def usage_of(root: Node) -> Usage:
    usage = Usage()
    for node in walk(root):
        match node:
            case Name(variable=variable):
                usage.mentioned.add(variable)
            case Update(target=target) | Assign(target=target, initialises=False):
                usage.modified.add(root_variable(target))
            case AddressOf(target=target):
                usage.escaping.add(root_variable(target))
            case Load(type=Struct(), source=source):
                usage.copied.add(root_variable(source))
    return usage
