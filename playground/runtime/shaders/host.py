"""What annotations can ask of the host, and how it reads a shader's faults and prints."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from playground.compiler.diagnostics import (
    BoundsError,
    KernelAssertionError,
    KernelError,
    LaunchError,
)
from playground.compiler.ir import OPS, Launch, Number, Triple, Type, nodes as ir
from playground.compiler.ir.messages import Field, Message
from playground.compiler.lowering.scalars import EXACT
from playground.compiler.passes.printing import Log, log_size
from playground.devices import registry
from playground.runtime.faults import thread_name
from playground.runtime.shaders.interface import Interface

_TYPES = {str(type): type for type in Type}
# The fault record's words: a flag, the site, one that a cell does not use, the thread, the index.
_SITE, _THREAD, _INDEX = 1, slice(3, 6), slice(6, None)


class Host:
    """The launch, and the kernel language's casts and functions for Python's numbers."""

    def __init__(self, over: tuple[int, ...] | None, grid: Triple) -> None:
        self.over, self.grid = over, grid
        self.workgroups = grid[0] * grid[1] * grid[2]
        self.loop_budget = registry.settings.loop_budget

    @staticmethod
    def words(value: float) -> tuple[int, int]:
        """The low and the high word of a 64-bit integer, or of a float64's bits."""
        if isinstance(value, float):
            value = np.array(value).view(np.int64).item()
        return int(value) & 0xFFFFFFFF, int(value) >> 32 & 0xFFFFFFFF

    def __getattr__(self, name: str) -> Callable[..., Number]:
        if name not in _TYPES and name not in OPS:
            raise AttributeError(f"host has no {name}")

        def function(*given: Any) -> Number:
            numbers = [each.item() if isinstance(each, np.generic) else each for each in given]
            if name in _TYPES:
                return _TYPES[name].convert(*numbers)
            if name in EXACT and not any(isinstance(each, float) for each in numbers):
                return EXACT[name](*numbers)
            return OPS[name].evaluate(Type.F64, *numbers)

        return function


def pieces_of(message: Message) -> list[object]:
    """A message as a literal, with a tuple for each number."""
    return [p if isinstance(p, str) else (str(p.type), p.spec, p.as_text) for p in message.pieces]


def _message(pieces: Sequence[Any]) -> Message:
    return Message(tuple(p if isinstance(p, str) else Field(Type(p[0]), *p[1:]) for p in pieces))


def print_log(interface: Interface) -> Log | None:
    if (annotation := interface.annotations.last("prints")) is None:
        return None
    lists = annotation.evaluate(interface.look_up, {})
    messages = annotation.attempt(lambda: tuple(map(_message, lists)))
    size = annotation.attempt(lambda: log_size(messages))
    return Log(ir.Array("print_log", Type.U32, ir.Space.GLOBAL, 1, (size,)), messages)


def explain_fault(
    interface: Interface, record: Sequence[int], values: Mapping[str, object], launch: Launch
) -> KernelError:
    if len(record) <= _INDEX.start:
        hint = "It needs its fields raised, site, launch_number, thread and index."
        return LaunchError("the fault record is too short", interface.span, hint)
    x, y, z = record[_THREAD]
    try:
        thread = thread_name(launch, (x, y, z))
    except ValueError:  # an edited shader may number its threads in another way
        thread = f"Thread {x}"
    index = record[_INDEX]
    for annotation in interface.annotations.all("fault"):
        if annotation.value.text.partition(",")[0] != str(record[_SITE]):
            continue
        span = annotation.subject
        match annotation.evaluate(interface.look_up, values):
            case (_, "bounds", str(name), tuple(shape)):
                element = f"{name}[{', '.join(map(str, index[: len(shape)]))}]"
                message = f"{element} is outside {name}, which has shape {shape}"
                return BoundsError(message, span, f"{thread} used this index. Guard the access.")
            case (_, "assert" | "slice" as kind, list(pieces)):
                message = annotation.attempt(lambda: _message(pieces).decode(index))
                if kind == "slice":
                    return BoundsError(message, span, f"{thread} used this index. Guard it.")
                return KernelAssertionError(message, span, f"{thread} found the condition false.")
            case (_, "error", str(message), str(hint)):
                return KernelError(message, span, f"{thread} met this. {hint}")
    hint = f"{thread} reported it. No //% fault annotation describes it."
    return KernelError(f"the shader reported fault {record[_SITE]}", interface.span, hint)
