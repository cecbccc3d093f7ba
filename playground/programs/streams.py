"""The externals for input and output: `printf` and its kin, files, and what `iostream.h` needs."""

from __future__ import annotations

import io
import os
import re
from dataclasses import dataclass, field, fields
from errno import EINVAL
from functools import lru_cache
from typing import Any

from playground.compiler.cuda_c.formats import Conversion, parse_format
from playground.compiler.diagnostics import KernelError, counted
from playground.compiler.ir import Number, Type
from playground.compiler.ir.messages import printf_text
from playground.programs.libc import FLOAT, read_integer
from playground.programs.memory import Kind, ProgramError
from playground.programs.process import Process

_STDIN, _STDOUT, _STDERR, _EOF = 1, 2, 3, -1
_WIDEST = 9_999
_SCAN = re.compile(rb"%(\*?)(\d{0,9})(hh|h|ll|l|z|j|t|L)?(\[\^?\]?[^\]]*\]|.?)|\s+|.", re.DOTALL)
_SPACE, _WORD = re.compile(rb"\s*"), re.compile(rb"\S+")
_BASES = {b"d": 10, b"u": 10, b"i": 0, b"x": 16, b"X": 16, b"o": 8}
_parsed = lru_cache(256)(parse_format)


@dataclass
class Style:
    """How a C++ stream writes numbers. `iostream.h` names a field by its position."""

    width: int = 0
    precision: int = 6
    fill: int = ord(" ")
    float_letter: int = ord("g")
    integer_letter: int = ord("d")
    left: int = 0
    bool_words: int = 0
    plus: int = 0
    point: int = 0
    upper: int = 0


@dataclass
class File:
    """Input is read a line at a time. A stream in memory has no `raw`, and all its text `ahead`."""

    raw: Any = None
    ahead: bytearray = field(default_factory=bytearray)
    position: int = 0  # in `ahead`
    at_end: bool = False
    is_buffered: bool = True
    style: Style = field(default_factory=Style)

    def write(self, data: bytes) -> None:
        if self.raw is None:
            self.ahead += data
        else:
            self.raw.write(data)
            if not self.is_buffered:
                self.raw.flush()

    def has_more(self) -> bool:
        if self.position == len(self.ahead) and self.raw is not None:
            self.ahead, self.position = bytearray(self.raw.readline()), 0
        self.at_end = self.position == len(self.ahead)
        return not self.at_end

    def take(self, end: int) -> bytes:
        taken = bytes(self.ahead[self.position : end])
        self.position += len(taken)
        return taken

    def read(self, size: int) -> bytes:
        data = self.take(self.position + size)
        if len(data) < size and self.raw is not None:
            data += self.raw.read(size - len(data))
        self.at_end = len(data) < size
        return data

    def match(self, pattern: re.Pattern[bytes], most: int | None = None) -> bytes:
        """What the pattern takes of the present line."""
        end = self.position + (most or len(self.ahead)) if self.has_more() else 0
        found = pattern.match(self.ahead, self.position, end)
        return self.take(found.end()) if found else b""

    def skip_space(self) -> None:
        while self.match(_SPACE):
            pass

    def until(self, last: int, most: int | None = None) -> bytes:
        """The text up to this byte and with it."""
        text = b""
        while len(text) != most and not text.endswith(bytes([last])) and self.has_more():
            end = self.ahead.find(last, self.position) + 1 or len(self.ahead)
            text += self.take(end if most is None else min(end, self.position + most - len(text)))
        return text


class Streams:
    def __init__(self, process: Process, stdin: Any) -> None:
        self._process, self._memory = process, process.memory
        self._files = {_STDIN: File(stdin), _STDOUT: File(process.stdout)}
        self._files[_STDERR] = File(process.stderr, is_buffered=False)
        self._last_number, self._last_error, self._taken = _STDERR, 0, 0

    def close_all(self) -> None:
        for number in [*self._files]:
            self.fclose(number)

    def _file(self, number: int) -> File:
        if number in self._files:
            return self._files[number]
        state = "is not open" if number else "is null"
        raise ProgramError(f"this file {state}", hint="Test what fopen returns before using it.")

    def _string(self, pointer: int, most: int | None = None) -> bytes:
        return self._memory.string(pointer, self._process.function, most)

    def _write(self, number: int, data: bytes) -> int:
        if number == _STDERR:
            self._process.stdout.flush()
        try:
            self._file(number).write(data)
        except io.UnsupportedOperation:
            raise ProgramError("this file is not open for writing") from None
        except OSError as error:
            if number <= _STDERR:
                raise
            raise ProgramError(f"this file cannot be written: {error.strerror}") from None
        return len(data)

    def _reader(self, number: int) -> File:
        file = self._file(number)
        if number in (_STDOUT, _STDERR) or not (file.raw is None or file.raw.readable()):
            raise ProgramError("this file is not open for reading")
        if number == _STDIN:
            self._process.stdout.flush()
        return file

    # Formatted output

    def _format(self, format: int, values: tuple[Number, ...]) -> bytes:
        left, pieces = list(reversed(values)), []
        for piece in _parsed(self._string(format).decode("latin-1"), self._process.span):
            if isinstance(piece, Conversion):
                if len(left) <= piece.stars:
                    given = counted(len(values), "value")
                    raise ProgramError(
                        f"the format has no value for its {piece.text}, with {given}"
                    )
                sized = piece.with_sizes(*(int(left.pop()) for _ in range(piece.stars)))
                piece = self._render(sized, left.pop())
            pieces.append(piece)
        return "".join(pieces).encode("latin-1")

    def _render(self, conversion: Conversion, value: Number) -> str:
        if isinstance(value, float) != (conversion.type is Type.F64):
            given, right = ("a float", "%f") if isinstance(value, float) else ("an integer", "%d")
            hint = f"C prints an unrelated number then. Use {right}, or cast the value."
            self._process.report(
                "error", KernelError(f"{conversion.text} is given {given}", None, hint)
            )
            return "?"
        if conversion.letter != "s":
            return conversion.render(value)
        _, limited, most = conversion.spec[:-1].partition(".")
        text = self._string(int(value), int(most or 0) if limited else None) if value else b"(null)"
        return conversion.render(text.decode("latin-1"))

    def printf(self, format: int, *values: Number) -> int:
        return self._write(_STDOUT, self._format(format, values))

    def fprintf(self, file: int, format: int, *values: Number) -> int:
        return self._write(file, self._format(format, values))

    def sprintf(self, text: int, format: int, *values: Number) -> int:
        return self.snprintf(text, Type.U64.highest, format, *values)

    def snprintf(self, text: int, room: int, format: int, *values: Number) -> int:
        data = self._format(format, values)
        if room:
            self._memory.write(text, data[: room - 1] + b"\0", self._process.function)
        return len(data)

    # Formatted input

    def scanf(self, format: int, *targets: int) -> int:
        return self.fscanf(_STDIN, format, *targets)

    def fscanf(self, file: int, format: int, *targets: int) -> int:
        return self._scan(self._reader(file), format, targets)

    def sscanf(self, text: int, format: int, *targets: int) -> int:
        return self._scan(File(ahead=bytearray(self._string(text))), format, targets)

    def _scan(self, file: File, format: int, targets: tuple[int, ...]) -> int:
        count = 0
        for part in _SCAN.finditer(self._string(format)):
            skipped, width, length, letter = part.groups(b"")
            if part[0].isspace():
                file.skip_space()
            elif letter in (b"", b"%"):
                if not file.match(re.compile(re.escape(part[0][-1:]))):
                    break
            elif not (data := _scanned(file, letter, length, int(width or 0))):
                break
            elif not skipped:
                if count == len(targets) or isinstance(targets[count], float):
                    raise ProgramError(f"{part[0].decode()} needs a pointer, such as &x")
                self._memory.write(targets[count], data, self._process.function)
                count += 1
        return _EOF if file.at_end and not count else count

    # Files

    def puts(self, text: int) -> int:
        return self._write(_STDOUT, self._string(text) + b"\n")

    def fputs(self, text: int, file: int) -> int:
        return self._write(file, self._string(text))

    def fputc(self, character: int, file: int) -> int:
        self._write(file, bytes([character & 0xFF]))
        return character & 0xFF

    def fwrite(self, data: int, size: int, count: int, file: int) -> int:
        self._write(file, self._memory.view(data, size * count, by="fwrite").tobytes())
        return count

    def perror(self, text: int) -> None:
        self._write(_STDERR, self._string(text) + f": {os.strerror(self._last_error)}\n".encode())

    def errno(self) -> int:
        return self._last_error

    def strerror(self, code: int) -> int:
        return self._process.text(os.strerror(code).encode())

    def setvbuf(self, file: int, buffer: int, mode: int, size: int) -> int:
        self._file(file).is_buffered = mode == 0
        return 0

    def fgetc(self, file: int) -> int:
        return next(iter(self._reader(file).read(1)), _EOF)

    def fgets(self, text: int, room: int, file: int) -> int:
        if not (line := self._reader(file).until(ord("\n"), max(0, room - 1))):
            return 0
        self._memory.write(text, line + b"\0", "fgets")
        return text

    def fread(self, data: int, size: int, count: int, file: int) -> int:
        self._memory.view(data, size * count, write=True, by="fread")
        self._memory.write(data, found := self._reader(file).read(size * count), "fread")
        return len(found) // size if size else 0

    def fopen(self, path: int, mode: int) -> int:
        letters = re.sub(rb"[^rwa+]", b"", self._string(mode)).decode()
        try:
            return self._opened(File(open(self._string(path), f"{letters}b")))
        except (OSError, ValueError) as error:
            self._last_error = getattr(error, "errno", None) or EINVAL
            return 0

    def _opened(self, file: File) -> int:
        self._last_number += 1
        self._files[self._last_number] = file
        return self._last_number

    def fclose(self, file: int) -> int:
        raw = self._file(file).raw
        if file > _STDERR:
            del self._files[file]
        if raw is not None and file != _STDIN:
            (raw.close if file > _STDERR else raw.flush)()
        return 0

    def fflush(self, file: int) -> int:
        if file != _STDIN and (raw := self._file(file or _STDOUT).raw) is not None:
            raw.flush()
        return 0

    def feof(self, file: int) -> int:
        return self._file(file).at_end

    def ftell(self, file: int) -> int:
        own = self._file(file)
        return own.raw.tell() - len(own.ahead) + own.position if file > _STDERR else -1

    def fseek(self, file: int, offset: int, whence: int) -> int:
        own = self._file(file)
        try:
            own.raw.seek(offset - (len(own.ahead) - own.position) * (whence == io.SEEK_CUR), whence)
        except (AttributeError, OSError, ValueError):
            return -1
        own.ahead, own.position, own.at_end = bytearray(), 0, False
        return 0

    # C++ streams. One that failed to open has no file, and drops what it is given.

    def _style(self, file: int) -> Style:
        return self._file(file).style if file else Style()

    def _insert(self, file: int, text: bytes) -> None:
        style = self._style(file)
        padded = (text.ljust if style.left else text.rjust)(style.width, bytes([style.fill & 0xFF]))
        style.width = 0
        if file:
            self._write(file, padded)

    def _insert_number(self, file: int, spec: str, value: Number) -> None:
        style = self._style(file)
        text = printf_text(f"%{'+' * style.plus}{spec}", value)
        self._insert(file, (text.upper() if style.upper else text).encode())

    def stream_text(self, file: int, text: int, size: int) -> None:
        memory, ends_with_zero = self._memory, size == Type.U64.highest
        data = memory.string(text, "<<") if ends_with_zero else memory.view(text, size).tobytes()
        self._insert(file, data)

    def stream_signed(self, file: int, value: int, bits: int) -> None:
        letter = chr(self._style(file).integer_letter)
        self._insert_number(file, letter, value if letter == "d" else value % (1 << bits))

    def stream_unsigned(self, file: int, value: int) -> None:
        self._insert_number(file, chr(self._style(file).integer_letter).replace("d", "u"), value)

    def stream_float(self, file: int, value: float) -> None:
        style = self._style(file)
        spec = f"{'#' * style.point}.{style.precision}{chr(style.float_letter)}"
        self._insert_number(file, spec, value)

    def stream_bool(self, file: int, value: bool) -> None:
        words = (b"false", b"true") if self._style(file).bool_words else (b"0", b"1")
        self._insert(file, words[value])

    def stream_pointer(self, file: int, value: int) -> None:
        self._insert(file, hex(value).encode() if value else b"0")

    def stream_style(self, file: int, setting: int, value: int) -> int:
        style, name = self._style(file), fields(Style)[setting].name
        old: int = getattr(style, name)
        setattr(style, name, max(0, min(_WIDEST, value)))
        return old

    def stream_in_memory(self, text: int, size: int) -> int:
        return self._opened(File(ahead=bytearray(self._memory.view(text, size).data)))

    def stream_take(self, file: int, until: int) -> int:
        """A string that lasts until the next call, or null at the end."""
        own = self._reader(file)
        if until == -2:
            text = bytes(own.ahead)
        elif until == -1:
            own.skip_space()
            if not (text := own.match(_WORD)):
                return 0
        elif own.has_more():
            text = own.until(until).removesuffix(bytes([until]))
        else:
            return 0
        if self._taken:
            self._memory.discard(self._memory.find(self._taken, ""), self._process.span)
        self._taken = self._process.allocate(Kind.CONTAINER, len(text) + 1).start
        self._memory.write(self._taken, text, "this")
        return self._taken


def _scanned(file: File, letter: bytes, length: bytes, width: int) -> bytes:
    """The bytes to store for one conversion of `scanf`, or none if the input does not fit it."""
    if letter == b"c":
        return file.read(width or 1)
    if letter.startswith(b"["):
        members = re.sub(rb"[\\\[\]]", rb"\\\g<0>", letter[1:-1])
        return (text := file.match(re.compile(b"[%s]+" % members), width)) and text + b"\0"
    file.skip_space()
    if letter == b"s":
        return (text := file.match(_WORD, width)) and text + b"\0"
    if letter in b"fFeEgG":
        type, text = Type.F64 if length else Type.F32, file.match(FLOAT, width)
        return text and type.dtype.type(type.convert(float(text))).tobytes()
    if letter not in _BASES:
        raise ProgramError(f"scanf has no conversion %{letter.decode('latin-1')}")
    line = file.ahead[: file.position + width] if width else file.ahead
    if not (found := read_integer(line, file.position, _BASES[letter])):
        return b""
    file.take(found[1])
    type = {b"hh": Type.I8, b"h": Type.I16, b"": Type.I32}.get(length, Type.I64)
    return bytes(type.dtype.type(type.convert(found[0])).tobytes())
