"""The externals of `libc.h` and `containers.h`, but for input and output."""

from __future__ import annotations

import math
import os
import re
import struct
import time
from collections.abc import Sequence

import numpy as np

from playground.compiler.diagnostics import KernelError, counted
from playground.compiler.ir import Type
from playground.programs.executable import POINTER
from playground.programs.memory import Kind, ProgramError
from playground.programs.process import Exit, Process

FLOAT = re.compile(rb"\s*[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf(?:inity)?|nan)", re.I)
_DIGITS = "0123456789abcdefghijklmnopqrstuvwxyz"


def read_integer(text: bytes | bytearray, position: int, base: int) -> tuple[int, int] | None:
    """The number that `strtol` finds there, and the position after it."""
    if base == 0:
        prefix = re.compile(rb"\s*[-+]?(0x(?=[\da-f])|0|)", re.I).match(text, position)
        base = (10, 8, 16)[len(prefix[1]) if prefix else 0]
    pattern = rf"\s*([-+]?){'(?:0x)?' * (base == 16)}0*([{_DIGITS[:base]}]{{1,100}})"
    found = re.compile(pattern.encode(), re.I).match(text, position) if 2 <= base <= 36 else None
    return (int(found[1] + found[2], base), found.end()) if found else None


class Libc:
    def __init__(self, process: Process, arguments: Sequence[str]) -> None:
        self._process, self._memory, self._arguments = process, process.memory, arguments

    def argc(self) -> int:
        return len(self._arguments)

    def argv(self) -> int:
        pointers = [self._process.text(os.fsencode(each)) for each in self._arguments]
        return self._process.text(struct.pack(f"={len(pointers) + 1}q", *pointers, 0))

    def getenv(self, name: int) -> int:
        value = os.environ.get(os.fsdecode(self._string(name)))
        return 0 if value is None else self._process.text(os.fsencode(value))

    def exit(self, status: int) -> None:
        raise Exit(status & 0xFF)

    def abort(self) -> None:
        raise ProgramError("the program has called abort")

    def uncaught(self, what: int) -> None:
        words = self._string(what).decode(errors="replace")
        raise ProgramError(f"an exception ends the program: {words}")

    def bad_index(self, container: int, index: int, size: int, room: int) -> None:
        """Within the container's room the program goes on, as it does elsewhere."""
        name = self._string(container).decode()
        message = f"index {index:,} is outside this {name} of {counted(size, 'element')}"
        if not 0 <= index < room:
            raise ProgramError(message)
        hint = "It has room for that one, but only resize or push_back makes it an element."
        self._process.report("error", KernelError(message, None, hint))

    def special(self, name: str, x: float) -> float:
        """The maths functions that are no op of the IR. Python raises where C gives a value."""
        try:
            return float(getattr(math, name)(x))
        except (ValueError, OverflowError):
            is_infinite = {"atanh": abs(x) == 1, "gamma": x >= 0, "lgamma": True}.get(name, False)
            sign = 1 if name == "lgamma" else x
            return math.copysign(math.inf, sign) if is_infinite else math.nan

    def entropy(self) -> int:
        return int.from_bytes(os.urandom(4))

    def nanoseconds(self, since_1970: bool) -> int:
        return self._process.nanoseconds(since_1970)

    def sleep(self, seconds: float) -> None:
        self._process.stdout.flush()
        time.sleep(max(0.0, seconds))

    def malloc(self, size: int) -> int:
        if made := self._memory.allocate(Kind.MALLOC, size, self._process.span):
            return made.start
        message = f"{self._process.function} gives a null pointer: {self._memory.why_full(size)}"
        self._process.report("warning", KernelError(message))
        return 0

    def calloc(self, count: int, size: int) -> int:
        return self.malloc(count * size)

    def realloc(self, old: int, size: int) -> int:
        if (new := self.malloc(size)) and old:
            kept = min(size, self._memory.find(old, "realloc gets").size)
            self.memmove(new, old, kept)
            self.free(old)
        return new

    def free(self, pointer: int) -> None:
        self._release(pointer, "free")

    def new(self, size: int, is_array: bool) -> int:
        return self._process.allocate(Kind.NEW_ARRAY if is_array else Kind.NEW, size).start

    def delete(self, pointer: int, is_array: bool) -> None:
        self._release(pointer, "delete[]" if is_array else "delete")

    def container_allocate(self, size: int) -> int:
        return self._process.allocate(Kind.CONTAINER, size).start

    def container_free(self, pointer: int) -> None:
        self._release(pointer, Kind.CONTAINER.releaser)

    def variable_array(self, name: str, size: int) -> int:
        """A local array whose length is known only at run time."""
        return self._process.allocate(Kind.STACK, size, name).start

    def end_variable_array(self, pointer: int) -> None:
        if pointer:
            self._memory.discard(self._memory.find(pointer, ""), self._process.span)

    def _release(self, pointer: int, releaser: str) -> None:
        if pointer:
            self._memory.release(pointer, releaser, self._process.span)

    def _string(self, pointer: int, most: int | None = None) -> bytes:
        return self._memory.string(pointer, self._process.function, most)

    def memmove(self, to: int, source: int, size: int) -> int:
        by = self._process.function
        data = self._memory.view(source, size, by=by)
        self._memory.view(to, size, write=True, by=by)[:] = data
        return to

    memcpy = memmove

    def memset(self, to: int, byte: int, size: int) -> int:
        self._memory.view(to, size, write=True, by="memset")[:] = byte & 0xFF
        return to

    def memcmp(self, a: int, b: int, size: int) -> int:
        left, right = (self._memory.view(each, size, by="memcmp") for each in (a, b))
        first = int(np.argmax(left != right)) if size else 0
        return int(left[first]) - int(right[first]) if size else 0

    def strlen(self, text: int) -> int:
        return len(self._string(text))

    def strncmp(self, a: int, b: int, most: int | None = None) -> int:
        pairs = zip(self._string(a, most) + b"\0", self._string(b, most) + b"\0", strict=False)
        return next((left - right for left, right in pairs if left != right), 0)

    strcmp = strncmp

    def strcpy(self, to: int, source: int) -> int:
        self._memory.write(to, self._string(source) + b"\0", "strcpy")
        return to

    def strncpy(self, to: int, source: int, size: int) -> int:
        text = self._string(source, size)
        target = self._memory.view(to, size, write=True, by="strncpy")
        target[: len(text)], target[len(text) :] = np.frombuffer(text, np.uint8), 0
        return to

    def strstr(self, text: int, part: int) -> int:
        return _pointer(text, self._string(text).find(self._string(part)))

    def strchr(self, text: int, character: int) -> int:
        return _pointer(text, (self._string(text) + b"\0").find(character & 0xFF))

    def strrchr(self, text: int, character: int) -> int:
        return _pointer(text, (self._string(text) + b"\0").rfind(character & 0xFF))

    def strtol(self, text: int, end: int, base: int) -> int:
        return max(Type.I64.lowest, min(Type.I64.highest, self._integer(text, end, base)))

    def strtoul(self, text: int, end: int, base: int) -> int:
        value = self._integer(text, end, base)
        return value if abs(value) <= Type.U64.highest else Type.U64.highest

    def _integer(self, text: int, end: int, base: int) -> int:
        value, length = read_integer(self._string(text), 0, base) or (0, 0)
        self._set_end(end, text + length)
        return value

    def strtod(self, text: int, end: int) -> float:
        found = FLOAT.match(self._string(text))
        self._set_end(end, text + (found.end() if found else 0))
        return float(found[0]) if found else 0.0

    def _set_end(self, end: int, value: int) -> None:
        if end:
            self._memory.put(end, POINTER, value, self._process.function)


def _pointer(start: int, position: int) -> int:
    return start + position if position >= 0 else 0
