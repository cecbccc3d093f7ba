"""The IR: immutable trees of typed expressions and structured statements.

Invariants, which `verify` checks:

- Nothing converts implicitly. An op's operands share one type; an assignment or store has the
  type of its target; conditions are bools, and indices have the kernel's `index_type`.
- The front end's `index_type` is i64. `passes.narrowing` makes it i32 for the compiled back ends.
- An expression changes nothing, though a `Load` or an overflow may fault. Effects are statements,
  in order.
- `Choice` evaluates only the arm that it takes. Every other expression evaluates all operands.
- 8- and 16-bit types are loaded, stored, held and cast, but no op takes them.
- No op or cast has only constants for operands: the builders fold those. Shader compilers refuse
  constant expressions that overflow or divide by zero.
- A `For` body assigns neither the counter nor anything that `stop` or `step` reads, and those two
  load nothing. The counter does not exist outside the body.
- Every read of a variable follows an `Assign` or a `Declare` of it.

Variables and arrays are equal by identity, expressions by structure (spans aside).
"""

from __future__ import annotations

import enum
from dataclasses import dataclass, field
from typing import NamedTuple

from playground.compiler.diagnostics import Span
from playground.compiler.ir.messages import MAX_PRINTS, Message
from playground.compiler.ir.types import Number, Type

MAX_RANK = 8
MAX_FAULT_NUMBERS = 16  # an index, or those in the message of an assert
MAX_FAULT_WORDS = 2 * MAX_FAULT_NUMBERS  # of 32 bits


class Space(enum.Enum):
    GLOBAL = "global"
    SHARED = "shared"
    LOCAL = "local"


class Overflow(enum.Enum):
    """What happens, besides wrapping, if an integer op or a cast cannot give the exact result."""

    WRAP = "wrap"  # nothing
    NEVER = "never"  # the launch proves that it is exact; only `passes.specialise` says this
    WARN = "warn"  # the checker reports it
    FAULT = "fault"  # the launch raises; `passes.hoisting` spells the test out for the back ends


class Quantity(enum.Enum):
    """What a launch tells a thread. `INDEX` and `OVER` have NumPy's axes; the rest x, y and z."""

    THREAD_IDX = "thread_idx"
    BLOCK_IDX = "block_idx"
    BLOCK_DIM = "block_dim"
    GRID_DIM = "grid_dim"
    GLOBAL_IDX = "global_idx"
    LANE = "lane"  # within the subgroup
    INDEX = "index"
    OVER = "over"
    LOOP_BUDGET = "loop_budget"


@dataclass(frozen=True, eq=False)
class Variable:
    name: str
    type: Type


@dataclass(frozen=True, eq=False)
class Array:
    """Row-major storage. Back ends take a global array's shape from the launch, even if known."""

    name: str
    type: Type
    space: Space
    rank: int
    shape: tuple[int, ...] = ()
    origin: Span | None = None  # where a shared or local array is made
    whole: Array | None = None  # the global array of which this is the `.flat`; they share a name
    # The shared memory that this and arrays of other types lie over, from its start. Its elements
    # have the size of the smallest of theirs. `passes.arrays` leaves only that memory.
    base: Array | None = None
    value_range: tuple[int, int] | None = None  # of a constant table of integers; ends included

    @property
    def storage(self) -> Array:
        return self.whole or self.base or self


class Part(NamedTuple):
    """Marks an access as one element of a vector's. The elements' statements follow each other."""

    position: int
    width: int
    aligned: bool = False  # it begins a quad, and is proven to lie at a multiple of four

    @property
    def begins_quad(self) -> bool:
        return self.width >= 4 and self.position % 4 == 0


@dataclass(frozen=True)
class Node:
    span: Span = field(compare=False, kw_only=True)


@dataclass(frozen=True)
class Const(Node):
    value: Number
    type: Type
    # A float's value before `type` rounded it, if that changed it. It is for `passes.precision`.
    unrounded: float | None = field(default=None, compare=False, repr=False)

    @property
    def intended(self) -> Number:
        return self.value if self.unrounded is None else self.unrounded


@dataclass(frozen=True)
class Read(Node):
    variable: Variable

    @property
    def type(self) -> Type:
        return self.variable.type


@dataclass(frozen=True)
class Parameter(Node):
    """A scalar argument, which the host converts to `type`."""

    name: str
    type: Type


@dataclass(frozen=True)
class Extent(Node):
    """One entry of a global array's shape."""

    array: Array
    axis: int
    type: Type


@dataclass(frozen=True)
class Builtin(Node):
    quantity: Quantity
    axis: int
    type: Type = Type.I32


@dataclass(frozen=True)
class Apply(Node):
    op: str
    operands: tuple[Expression, ...]
    type: Type
    overflow: Overflow = field(default=Overflow.WRAP, compare=False, kw_only=True)


@dataclass(frozen=True)
class Cast(Node):
    """Means `Type.convert`. A float that must `FAULT` does so unless its size is under 2**63."""

    value: Expression
    type: Type
    overflow: Overflow = field(default=Overflow.WRAP, compare=False, kw_only=True)


@dataclass(frozen=True)
class Bitcast(Node):
    value: Expression
    type: Type


@dataclass(frozen=True)
class Choice(Node):
    """A conditional expression. `a and b` and `a or b` are choices with a constant arm."""

    condition: Expression
    then: Expression
    otherwise: Expression
    type: Type


@dataclass(frozen=True)
class Load(Node):
    """Out of bounds, a checked load faults and gives zero."""

    array: Array
    indices: tuple[Expression, ...]
    checked: bool = True
    part: Part | None = None

    @property
    def type(self) -> Type:
        return self.array.type


Expression = Const | Read | Parameter | Extent | Builtin | Apply | Cast | Bitcast | Choice | Load


@dataclass(frozen=True)
class Assign(Node):
    variable: Variable
    value: Expression


@dataclass(frozen=True)
class Declare(Node):
    """From here the variable is unassigned, and reads zero."""

    variable: Variable


@dataclass(frozen=True)
class Store(Node):
    """Out of bounds, a checked store faults and changes nothing."""

    array: Array
    indices: tuple[Expression, ...]
    value: Expression
    checked: bool = True
    part: Part | None = None


@dataclass(frozen=True)
class Atomic(Node):
    """One of `ops.ATOMICS`. The variable gets the old element, or zero if the check faults."""

    op: str
    array: Array
    indices: tuple[Expression, ...]
    operands: tuple[Expression, ...]
    variable: Variable | None
    checked: bool = True


@dataclass(frozen=True)
class Allocate(Node):
    """From here the thread's local array is fresh, and reads zeros."""

    array: Array


@dataclass(frozen=True)
class If(Node):
    condition: Expression
    then: Block
    otherwise: Block = ()


@dataclass(frozen=True)
class For(Node):
    """Python's `range` loop.

    Back ends see only loops whose step is proven to have the sign that `descending` gives and
    whose counter cannot wrap; the others have become `While` loops by then.
    """

    counter: Variable
    start: Expression
    stop: Expression
    step: Expression
    body: Block
    descending: bool = False


@dataclass(frozen=True)
class While(Node):
    condition: Expression
    body: Block


@dataclass(frozen=True)
class Break(Node):
    pass


@dataclass(frozen=True)
class Continue(Node):
    pass


@dataclass(frozen=True)
class Return(Node):
    pass


@dataclass(frozen=True, eq=False)
class Label:
    title: str


@dataclass(frozen=True)
class Scope(Node):
    """An inlined helper or unrolled code, which an `Exit` with its label leaves."""

    label: Label
    body: Block


@dataclass(frozen=True)
class Exit(Node):
    label: Label


@dataclass(frozen=True)
class Barrier(Node):
    for_subgroup: bool = False  # it orders the whole block, but only a subgroup need come to it


@dataclass(frozen=True)
class Vote(Node):
    """A barrier that also tells every thread whether the condition holds for any in the block."""

    variable: Variable
    condition: Expression


@dataclass(frozen=True)
class Collective(Node):
    """An exchange among the lanes of a subgroup that come here together and are `present`.

    It is one of `ops.FOLDS`; or `ballot`, a u32 with a bit for each lane whose operand is true; or
    `shuffle`, the first operand of the lane that the second, an i32, names. Where that lane takes
    no part, a thread gets its own. The operands load nothing.
    """

    variable: Variable
    op: str
    operands: tuple[Expression, ...]
    present: Expression


@dataclass(frozen=True)
class Print(Node):
    message: Message
    values: tuple[Expression, ...]  # one for each field


@dataclass(frozen=True)
class Fault(Node):
    """Makes the launch raise `KernelError`. The thread goes on."""

    message: str
    hint: str
    assertion: Message | None = None  # the user's own words, if this is a failed assert
    values: tuple[Expression, ...] = ()  # one for each field, until `passes.printing` makes words
    # If an index is outside a slice of this array, the error is a `BoundsError`, and `assertion` is
    # its message. The fault is all that its `If` holds, and the access has the same span.
    sliced: Array | None = None
    undefined: bool = False  # C leaves this undefined. Only the checker tests for it


@dataclass(frozen=True)
class Call(Node):
    """Only the host code of a C program has these. A kernel's calls are inlined."""

    callee: object
    arguments: tuple[Expression, ...]
    variable: Variable | None


@dataclass(frozen=True)
class Comment(Node):
    text: str


Statement = (
    Assign
    | Declare
    | Store
    | Atomic
    | Allocate
    | If
    | For
    | While
    | Break
    | Continue
    | Return
    | Scope
    | Exit
    | Barrier
    | Vote
    | Collective
    | Print
    | Fault
    | Call
    | Comment
)
Block = tuple[Statement, ...]
Access = Load | Store | Atomic


@dataclass(frozen=True, eq=False)
class Kernel:
    name: str
    arrays: tuple[Array, ...]  # the global ones, parameters first and in their order
    body: Block
    index_rank: int | None  # the number of axes of `index()`, if the kernel calls it
    span: Span
    index_type: Type = Type.I64  # also that of shapes and coordinates
    most_prints: int = MAX_PRINTS  # that one launch shows

    def builtin(self, quantity: Quantity, axis: int = 0) -> Builtin:
        return Builtin(quantity, axis, self.index_type, span=self.span)
