"""Text helpers that the CPU and WGSL code generators share."""

from __future__ import annotations

import math
from typing import NamedTuple

from playground.compiler.ir import LaunchValue, Type, nodes as ir

ATOM = 100  # how tightly a name, a literal or a call binds
COORDINATES = (ir.Quantity.THREAD_IDX, ir.Quantity.BLOCK_IDX, ir.Quantity.GLOBAL_IDX)


class Text(NamedTuple):
    """An expression's text, and how tightly it binds."""

    text: str
    binding: int = ATOM

    def at_least(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


def value_name(node: LaunchValue) -> str:
    match node:
        case ir.Parameter(name):
            for symbol, word in (("+", "plus"), ("-", "minus"), ("*", "times"), ("/", "over")):
                name = name.replace(f" {symbol} ", f" {word} ")
            words = "".join(c if f"a{c}".isidentifier() else " " for c in name).split()
            return name if name.isidentifier() else "_".join(words)[:40]
        case ir.Extent(array, axis):
            return f"{array.name}_shape_{axis}"
        case ir.Builtin(ir.Quantity.LOOP_BUDGET):
            return node.quantity.value
        case ir.Builtin(ir.Quantity.OVER | ir.Quantity.INDEX, axis):
            return f"{node.quantity.value}_{axis}"
    return f"{node.quantity.value}_{'xyz'[node.axis]}"


def value_note(node: LaunchValue, marker: str) -> str:
    """A comment for a value that the host computes from the arguments."""
    computed = isinstance(node, ir.Parameter) and "(" in node.name
    return f"  {marker} {getattr(node, 'name', '')}, from the host" if computed else ""


def identifier(name: str) -> str:
    """The name with whatever cannot be in one replaced, as in the global `config.weights`."""
    if name.isidentifier():
        return name
    name = "".join(c if f"a{c}".isidentifier() else "_" for c in name)
    return name if name.isidentifier() else f"v_{name}"


def float_digits(value: float, type: Type) -> str:
    """The fewest digits that give this finite value back in its type."""
    short = float(str(type.dtype.type(value)))
    # A shader compiler refuses digits above the largest float32, even if they round to it.
    exact = type.convert(short) == value and math.fabs(short) < 3.4e38
    return repr(short if exact else value)
