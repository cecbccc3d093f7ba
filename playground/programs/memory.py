"""A program's memory, in which every access is checked against one allocation.

A pointer is a 64-bit number: a generation, a slot, and an offset that starts in the middle of its
range, so that a pointer which strays to either side still names its allocation. The slot is a row
of `table`, which compiled code reads too: the first pointer, the bytes that the host may touch, and
their real address. Whatever fails that test comes to `Memory.view`, which explains it.

Local variables take the first slots, in stack order. Their offsets carry the number of their
declaration, which tells a dangling pointer from one to the slot's present owner.
"""

from __future__ import annotations

import enum
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import KernelError, Span, counted
from playground.compiler.ir import Number, Type
from playground.devices import host_memory

OFFSET_BITS, SLOTS, ROW = 37, 1 << 20, 3
STACK_SLOTS, STACK_BYTES = 1 << 16, 8 << 20  # the second is as on Linux
MAX_DEPTH = 10_000  # of calls
NEAR_NULL = 1 << 24  # above this lie the numbers that stand for functions, streams and events
_MOST_BYTES = 1 << OFFSET_BITS - 2
_GENERATIONS = 64
_DECLARATION_SHIFT, _DECLARATIONS = 24, 1 << 13
_REMEMBERED = 1 << 14  # freed allocations, before a slot is used again
_OVERHEAD = 320  # bytes that Python needs for an allocation
_CACHE_LINE, _ALIGNED_FROM = 64, 1 << 16

Bytes = NDArray[np.uint8]


class ProgramError(KernelError):
    """The host code of a CUDA C program did something that ends it."""


class Kind(enum.Enum):
    """The value names where such memory comes from."""

    STACK = "the local variable"
    STATIC = "the global variable"
    LITERAL = "the string literal"
    SYMBOL = "the device variable"
    MALLOC = "malloc"
    NEW = "new"
    NEW_ARRAY = "new[]"
    CONTAINER = "a std:: container"
    PINNED = "cudaMallocHost"
    MANAGED = "cudaMallocManaged"
    DEVICE = "cudaMalloc"

    @property
    def on_device(self) -> bool:
        """Whether only the device can reach it."""
        return self in (Kind.DEVICE, Kind.SYMBOL)

    @property
    def for_kernels(self) -> bool:
        return self.on_device or self in (Kind.MANAGED, Kind.PINNED)

    @property
    def releaser(self) -> str:
        return _RELEASERS.get(self, "")


_RELEASERS = {
    Kind.MALLOC: "free",
    Kind.NEW: "delete",
    Kind.NEW_ARRAY: "delete[]",
    Kind.CONTAINER: "the container's destructor",
    Kind.PINNED: "cudaFreeHost",
    Kind.MANAGED: "cudaFree",
    Kind.DEVICE: "cudaFree",
}


class Declaration(NamedTuple):
    """A variable that lies in memory."""

    name: str
    size: int
    span: Span


@dataclass(eq=False, slots=True)
class Allocation:
    kind: Kind
    start: int
    size: int
    data: Bytes
    origin: Span
    name: str = ""  # of a variable
    freed: Span | None = None
    # If set, it gets the offset and the size of the host's next access, before that happens.
    trap: Callable[[int, int], None] | None = None

    def __str__(self) -> str:
        size, place = counted(self.size, "byte"), line_of(self.origin)
        if self.name:
            noun = "the variable" if self.kind is Kind.MANAGED else self.kind.value
            return f"{noun} {self.name} ({size}, {place})"
        return f"the {size} from {self.kind.value} on {place}"


def line_of(span: Span) -> str:
    is_header = span.source.name.endswith((".h", ".cuh", ".hpp"))
    return f"line {span.line}" + f" of {span.source.name}" * is_header


def slot_of(pointer: int) -> int:
    return pointer >> OFFSET_BITS & SLOTS - 1


def heap_pointer(number: int) -> int:
    """The start of a program's allocation of this number. Its static variables come first."""
    return STACK_SLOTS + number << OFFSET_BITS | 1 << OFFSET_BITS - 1


def stack_offset(declaration: int) -> int:
    """The low bits of a pointer to the local variable of this number."""
    return declaration % _DECLARATIONS << _DECLARATION_SHIFT | STACK_BYTES


def stack_overflow(span: Span, too_deep: bool) -> ProgramError:
    if too_deep:
        hint = f"The limit is {MAX_DEPTH:,} at most. Does the recursion have a case that ends it?"
        return ProgramError("stack overflow: calls are nested too deeply", span, hint)
    message = f"stack overflow: local variables need more than {STACK_BYTES >> 20} MiB"
    return ProgramError(message, span, "Get large arrays from malloc, new or std::vector.")


class Memory:
    def __init__(self, declarations: Sequence[Declaration]) -> None:
        """`declarations` are the program's local variables that lie in memory, by number."""
        self._declarations = declarations
        self.rows = np.zeros(SLOTS * ROW, np.int64)
        self.table: Any = self.rows.data.cast("B").cast("q")
        self.stack: Bytes = np.zeros(STACK_BYTES, np.uint8)
        self.stack_address: int = self.stack.ctypes.data
        self.buffers: dict[int, Any] = {}  # the bytes of each slot, for code that is not compiled
        self._allocations: dict[int, Allocation] = {}  # by slot, freed ones too
        self._freed: deque[int] = deque()
        self.used = 0
        self.limit = min(host_memory.budget(1 / 2, _MOST_BYTES), host_memory.spare_bytes())

    def allocate(self, kind: Kind, size: int, origin: Span, name: str = "") -> Allocation | None:
        """None if there is no room. The bytes are zeros."""
        is_full = len(self._allocations) == SLOTS - STACK_SLOTS
        if self.used + size + _OVERHEAD > self.limit or (is_full and not self._freed):
            return None
        try:
            data = _zeros(size)
        except (MemoryError, ValueError):
            return None
        start = heap_pointer(len(self._allocations))
        if is_full or len(self._freed) > _REMEMBERED:
            step = SLOTS << OFFSET_BITS
            start = (self._allocations[self._freed.popleft()].start + step) % (step * _GENERATIONS)
        slot = slot_of(start)
        made = self._allocations[slot] = Allocation(kind, start, size, data, origin, name)
        self.table[slot * ROW], self.table[slot * ROW + 2] = start, data.ctypes.data
        self.buffers[slot] = data.data
        self.used += size + _OVERHEAD
        self.set_trap(made, None)
        return made

    def clear(self) -> None:
        for allocation in self._allocations.values():
            allocation.data, allocation.trap = _NOTHING, None
        self.buffers.clear()

    def why_full(self, size: int) -> str:
        if self.used + size + _OVERHEAD <= self.limit and len(self._allocations) > SLOTS // 2:
            return f"a program may hold {SLOTS - STACK_SLOTS:,} allocations at once"
        return (
            f"there is no room for {counted(size, 'byte')}: the program holds {self.used:,} of "
            f"the {self.limit:,} that it may have here"
        )

    def set_trap(self, allocation: Allocation, trap: Callable[[int, int], None] | None) -> None:
        allocation.trap = trap
        is_open = not (trap or allocation.freed or allocation.kind.on_device)
        self.table[slot_of(allocation.start) * ROW + 1] = allocation.size * is_open

    def release(self, pointer: int, releaser: str, span: Span) -> Allocation:
        """`releaser` is the function or the operator, as the user wrote it."""
        found = self.find(pointer, f"{releaser} gets")
        if found.freed:
            hint = f"It points to {found}, which {line_of(found.freed)} has freed."
            raise ProgramError(f"{releaser} gets memory that is freed already", hint=hint)
        if (proper := "" if found.name else found.kind.releaser) != releaser:
            hint = f"Only {proper} frees that." if proper else "That needs no freeing."
            raise ProgramError(f"{releaser} gets a pointer to {found}", hint=hint)
        if pointer != found.start:
            message = f"{releaser} gets a pointer that is {pointer - found.start:+,} bytes from"
            hint = "Keep the pointer that you were given, and free that."
            raise ProgramError(f"{message} the start of {found}", hint=hint)
        self.discard(found, span)
        return found

    def discard(self, allocation: Allocation, span: Span) -> None:
        allocation.freed, allocation.data = span, _NOTHING
        self.set_trap(allocation, None)
        del self.buffers[slot := slot_of(allocation.start)]
        self._freed.append(slot)
        self.used -= allocation.size + _OVERHEAD

    def find(self, pointer: int, action: str) -> Allocation:
        """The allocation that the pointer lies in or near. `action` starts a message."""
        slot = slot_of(pointer)
        if abs(pointer) < NEAR_NULL:
            hint = "Did an allocation fail, or was the pointer never given a value?"
            raise ProgramError(f"{action} a null pointer", hint=hint)
        if 0 < pointer >> OFFSET_BITS < STACK_SLOTS:
            if local := self._local(pointer, action):
                return local
        elif (found := self._allocations.get(slot)) and not (found.start ^ pointer) >> OFFSET_BITS:
            return found
        hint = "It was never given a value, or has strayed very far, or was freed long ago."
        raise ProgramError(f"{action} a pointer, {pointer:#x}, that points to nothing", hint=hint)

    def _local(self, pointer: int, action: str) -> Allocation | None:
        number, row = (pointer >> _DECLARATION_SHIFT) % _DECLARATIONS, slot_of(pointer) * ROW
        if number >= len(self._declarations):
            return None
        start, size, address = self.table[row : row + ROW]
        name, _, span = self._declarations[number]
        if not size or start >> _DECLARATION_SHIFT != pointer >> _DECLARATION_SHIFT:
            raise ProgramError(
                f"{action} a pointer to {name} ({line_of(span)}), whose function has returned",
                hint="A local variable ends with its function. Use malloc, new or std::vector.",
            )
        offset = address - self.stack_address
        return Allocation(Kind.STACK, start, size, self.stack[offset : offset + size], span, name)

    def locate(self, pointer: int, size: int, subject: str, verb: str) -> tuple[Allocation, int]:
        """The live allocation that holds these bytes, wherever it is, and their offset in it."""
        found = self.find(pointer, f"{subject} {verb} through")
        offset = pointer - found.start
        if found.freed:
            hint = f"It is {found}, which {line_of(found.freed)} has freed."
            if found.kind is Kind.CONTAINER:
                hint += "\nA container moves its elements when it grows, and frees them at its end."
            raise ProgramError(f"{subject} {verb} memory that has been freed", hint=hint)
        if offset < 0 or offset + size > found.size:
            side = "before the start" if offset < 0 else "past the end"
            hint = f"It {verb} {counted(size, 'byte')} at offset {offset:,}."
            if subject == "this" and not offset % size and not found.size % size:
                hint += (
                    f" That is element {offset // size:,}, and there are {found.size // size:,}."
                )
            raise ProgramError(f"{subject} {verb} {side} of {found}", hint=hint)
        return found, offset

    def view(self, pointer: int, size: int, *, write: bool = False, by: str = "this") -> Bytes:
        """Bytes that the host is about to read or to write."""
        if not size:
            return _NOTHING
        verb = "writes" if write else "reads"
        if (near := self._allocations.get(slot_of(pointer))) and near.kind.on_device:
            self._refuse_device(self.find(pointer, f"{by} {verb} through"), f"{by} {verb}")
        found, offset = self.locate(pointer, size, by, verb)
        if trap := found.trap:
            self.set_trap(found, None)
            trap(offset, size)
        return found.data[offset : offset + size]

    def _refuse_device(self, found: Allocation, action: str) -> None:
        hint = "Copy it with cudaMemcpy, or use cudaMallocManaged, whose memory both sides can use."
        if found.kind is Kind.SYMBOL:
            hint = "Use cudaMemcpyToSymbol and cudaMemcpyFromSymbol, or mark it __managed__."
        message = f"{action} device memory from host code"
        raise ProgramError(message, hint=f"It is {found}, which only a kernel can use.\n{hint}")

    def string(self, pointer: int, by: str, most: int | None = None) -> bytes:
        """The bytes up to a zero, or `most` of them if that comes first."""
        if most == 0:
            return b""
        self.view(pointer, 1, by=by)
        found, offset = self.locate(pointer, 1, by, "reads")
        rest, length = found.data[offset:][:most], 256
        while (end := (text := rest[:length].tobytes()).find(0)) < 0 and length < len(rest):
            length *= 16
        if end < 0 and len(rest) != most:
            hint = "A string must end with '\\0', and needs room for that."
            raise ProgramError(f"{by} reads past the end of {found}", hint=hint)
        return text if end < 0 else text[:end]

    def write(self, pointer: int, data: bytes, by: str) -> None:
        self.view(pointer, len(data), write=True, by=by).data[:] = data

    def put(self, pointer: int, type: Type, value: Number, by: str) -> None:
        self.write(pointer, type.dtype.type(value).tobytes(), by)


_NOTHING: Bytes = np.zeros(0, np.uint8)


def _zeros(size: int) -> Bytes:
    """A large block starts on a cache line, as the arrays of the cpu back end do."""
    if size < _ALIGNED_FROM:
        return np.zeros(size, np.uint8)
    block = np.zeros(size + _CACHE_LINE, np.uint8)
    return block[-block.ctypes.data % _CACHE_LINE :][:size]
