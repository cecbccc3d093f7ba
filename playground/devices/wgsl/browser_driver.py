"""The driver on a browser's WebGPU. `extension/src/gpu` carries out its commands.

Commands are gathered, and go to the browser in one request when an answer is needed. The browser
may be on another machine, so nothing in a reply is trusted to have the right form.
"""

from __future__ import annotations

import itertools
import json
import math
import re
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from playground.devices.protocol import BROWSER_CLOCK_STEP
from playground.devices.wgsl.driver import (
    BROWSER_API,
    Adapter,
    Failure,
    NoAdapter,
    Pipeline,
    Place,
    ShaderSource,
)

_T = TypeVar("_T")
# Sends a request with its buffers, and gives the reply with its own.
Exchange = Callable[[str, list[memoryview]], tuple[str, Sequence[Any]]]

_CHUNK = 4 << 20  # bytes in a message. Jupyter drops the connection of a page that sends 10 MiB
_MOST_COMMANDS = 2_000
_SMALL = 1 << 20  # making a larger buffer is waited for, since memory may run out
_LONGEST_NAME, _LONGEST_MESSAGE = 80, 4_000
_FEATURES = {
    "shader-f16": "shader-f16",
    "subgroups": "subgroup",
    "timestamp-query": "timestamp-query",
}
_LIMITS = (
    "maxBufferSize",
    "maxComputeInvocationsPerWorkgroup",
    "maxComputeWorkgroupSizeX",
    "maxComputeWorkgroupSizeY",
    "maxComputeWorkgroupSizeZ",
    "maxComputeWorkgroupStorageSize",
    "maxStorageBufferBindingSize",
    "maxStorageBuffersPerShaderStage",
)
_MALFORMED = TypeError, ValueError, LookupError, AttributeError, ArithmeticError, RecursionError
_FAILURES = {"lost": Failure.LOST, "memory": Failure.OUT_OF_MEMORY, "refused": Failure.REFUSED}


class BrowserError(Exception):
    def __init__(self, failure: Failure, words: str, place: Place | None = None) -> None:
        super().__init__(words)
        self.failure, self.place = failure, place


class Disconnected(BrowserError):
    """An exchange raises this when its page has gone."""

    def __init__(self, words: str = "the page has gone") -> None:
        super().__init__(Failure.LOST, words)


class _Handle:
    """An object of the browser's, which is dropped there when this is."""

    __slots__ = ("_driver", "_needs", "id")

    def __init__(self, driver: BrowserDriver, id: int, needs: object = None) -> None:
        self._driver, self.id, self._needs = driver, id, needs

    def __del__(self) -> None:
        self._driver.drop(self.id)


class BrowserDriver:
    in_process = False
    # Chromium clears the low 16 bits of each timestamp, so that a page cannot time too finely.
    clock_step = 2**16 * 1e-9

    def __init__(self, exchange: Exchange) -> None:
        """Opens the browser's fastest adapter."""
        self._exchange = exchange
        self._commands: list[Sequence[object]] = []
        self._data: list[memoryview] = []  # for each of those that is a write
        self._data_bytes = 0
        self._ids = itertools.count()
        self._loss: str | None = None
        self._in_transit = 0.0  # seconds
        self._ticks = 0, 0
        self.adapter = self._ask(["open"], lambda found, _: _adapter(found), alone=True)
        self.tick = 1e-9 if "timestamp-query" in self.adapter.features else None

    def now(self) -> float:
        return time.perf_counter() - self._in_transit

    def create_buffer(self, size: int, *, uniform: bool = False) -> _Handle:
        buffer = _Handle(self, next(self._ids))
        command = ["buffer", buffer.id, size, uniform]
        if size <= _SMALL:
            self._record(command)
        else:
            self._ask_alone(command)
        return buffer

    def create_pipeline(self, source: ShaderSource) -> Pipeline:
        pipeline = _Handle(self, next(self._ids))
        shader = {
            "text": source.text,
            "entryPoint": source.entry_point,
            "kinds": source.kinds,
            "constants": dict(source.constants),
        }
        self._ask_alone(["pipeline", pipeline.id, shader])
        return Pipeline(pipeline, source.kinds)

    def create_bind_group(
        self, pipeline: Pipeline, buffers: Sequence[tuple[_Handle, int]]
    ) -> _Handle:
        group = _Handle(self, next(self._ids), needs=tuple(buffers))
        ranges = [(buffer.id, size) for buffer, size in buffers]
        self._record(["group", group.id, pipeline.handle.id, ranges])
        return group

    def drop(self, id: int) -> None:
        """A finaliser calls this, so it must not start an exchange."""
        self._commands.append(["drop", id])

    def write(self, buffer: _Handle, offset: int, data: bytes | NDArray[np.uint8]) -> None:
        """Small data is copied, to go with later commands. The rest has gone when this returns."""
        is_kept = isinstance(data, bytes) or len(data) <= _SMALL
        whole = memoryview(bytes(data)) if is_kept else np.asarray(data).data
        for start in range(0, len(whole), _CHUNK):
            chunk = whole[start : start + _CHUNK]
            if self._data_bytes + len(chunk) > _CHUNK:
                self._flush()
            self._data.append(chunk)
            self._data_bytes += len(chunk)
            self._record(["write", buffer.id, offset + start])
        if len(whole) > _SMALL:
            self._flush()

    def read(self, *copies: tuple[_Handle, NDArray[np.uint8]]) -> None:
        requests: list[list[tuple[_Handle, int, NDArray[np.uint8]]]] = []
        room = 0
        for buffer, into in copies:
            for start in range(0, len(into), _CHUNK):
                if _in_words(len(piece := into[start : start + _CHUNK])) > room:
                    requests.append([])
                    room = _CHUNK
                requests[-1].append((buffer, start, piece))
                room -= _in_words(len(piece))
        for pieces in requests:
            self._read(pieces)

    def _read(self, pieces: Sequence[tuple[_Handle, int, NDArray[np.uint8]]]) -> None:
        sizes = [_in_words(len(piece)) for _, _, piece in pieces]
        ranges = [(b.id, size, start) for (b, start, _), size in zip(pieces, sizes, strict=True)]

        def received(_: object, buffers: Sequence[Any]) -> NDArray[np.uint8]:
            (data,) = buffers
            return np.frombuffer(data, np.uint8).reshape(sum(sizes))

        data = self._ask(["read", ranges], received)
        for (_, _, piece), start in zip(pieces, itertools.accumulate([0, *sizes]), strict=False):
            piece[:] = data[start : start + len(piece)]

    def dispatch(
        self, pipeline: Pipeline, group: _Handle, offset: int | None, workgroups: Sequence[int]
    ) -> None:
        offsets = [] if offset is None else [offset]
        self._record(["dispatch", pipeline.handle.id, group.id, offsets, workgroups])

    def submit(self, *, writes_too: bool = False) -> None:
        self._record(["submit"])

    def wait(self, deadline: float = math.inf) -> bool:
        def received(words: Any, _: object) -> bool:
            if words:
                a, b, c, d = (_whole(word, 0, 2**32 - 1) for word in words)
                self._ticks = a | b << 32, c | d << 32
            return words is not False

        seconds = None if deadline == math.inf else max(0.0, deadline - time.perf_counter())
        return self._ask(["wait", seconds], received)

    def start_clock(self) -> None:
        self._record(["clock"])

    def read_clock(self) -> tuple[int, int]:
        return self._ticks

    def failure(self, error: Exception) -> Failure | None:
        return error.failure if isinstance(error, BrowserError) else None

    def place(self, error: Exception) -> Place | None:
        return error.place if isinstance(error, BrowserError) else None

    def _record(self, command: Sequence[object]) -> None:
        self._commands.append(command)
        if len(self._commands) >= _MOST_COMMANDS:
            self._flush()

    def _flush(self) -> None:
        if self._commands:
            self._ask(None, lambda *_: None)

    def _ask_alone(self, command: Sequence[object]) -> None:
        """For a command that may well fail, which then harms no other."""
        self._flush()
        self._ask(command, lambda *_: None, alone=True)

    def _ask(
        self,
        command: Sequence[object] | None,
        receive: Callable[[Any, Sequence[Any]], _T],
        *,
        alone: bool = False,
    ) -> _T:
        """Sends the gathered commands and this one. `receive` reads its result and its buffers."""
        commands, data = self._commands, self._data
        self._commands, self._data, self._data_bytes = [], [], 0
        if self._loss is not None:
            raise BrowserError(Failure.LOST, self._loss)
        # Unless the reply is whole, nothing says which commands took effect, nor which tensors hold
        # their values. Giving up the device turns each of those into an error.
        self._loss = "a request was left unfinished"
        request = json.dumps([*commands, command] if command else commands)
        start = time.perf_counter()
        text, buffers = self._exchange(request, data)
        try:
            reply = json.loads(text)
            waited, spent = time.perf_counter() - start, float(reply["seconds"])
            self._in_transit += waited - max(BROWSER_CLOCK_STEP, min(waited, spent))
            if (problem := reply.get("problem")) is None:
                result = receive(reply.get("result"), buffers)
                self._loss = None
                return result
            error = _error(problem)
        except _MALFORMED:
            error = BrowserError(Failure.LOST, "the browser's reply cannot be understood")
        if alone and self.failure(error) is not Failure.LOST:
            self._loss = None
            raise error
        self._loss = str(error)
        raise BrowserError(Failure.LOST, self._loss)


def _in_words(size: int) -> int:
    return -(-size // 4) * 4


def _whole(value: object, lowest: int, highest: int) -> int:
    if type(value) is not int or not lowest <= value <= highest:
        raise ValueError(value)
    return value


def _printable(text: str, longest: int) -> str:
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text[:longest].strip())


def _error(problem: Any) -> Exception:
    words = _printable(problem["message"], _LONGEST_MESSAGE)
    if problem["kind"] == "absent":
        return NoAdapter(words)
    place = Place(*(_whole(n, 0, 2**31) for n in problem["place"])) if "place" in problem else None
    return BrowserError(_FAILURES[problem["kind"]], words, place)


def _adapter(found: Any) -> Adapter:
    def hyphenated(name: str) -> str:
        return re.sub("[A-Z]", lambda capital: f"-{capital[0].lower()}", name)

    return Adapter(
        name=" ".join(_printable(found["name"], _LONGEST_NAME).split()) or "an unnamed GPU",
        api=BROWSER_API,
        type="CPU" if found["software"] else "GPU",
        description="the browser's",
        features={ours for name, ours in _FEATURES.items() if name in found["features"]},
        limits={hyphenated(name): _whole(found["limits"][name], 1, 2**53) for name in _LIMITS},
        subgroup_size=_whole(found["subgroupSize"], 0, 128),
    )
