"""IR expressions as Python over the names of `lanes`."""

from __future__ import annotations

import keyword
import math
import unicodedata
from typing import assert_never

from playground.compiler.ir import LaunchValue, Type, build, nodes as ir
from playground.compiler.ir.ops import ATOMICS, FOLDS, OPS, PYTHON_SYMBOLS
from playground.compiler.ir.text import Names
from playground.devices.emission import COORDINATES, Text, float_digits, identifier, value_name
from playground.devices.protocol import Site

_COMPARISON, _UNARY = 1, 8
_BINDINGS = {"|": 2, "^": 3, "&": 4, "<<": 5, ">>": 5, "+": 6, "-": 6}
_BINDINGS |= dict.fromkeys(("*", "/", "//", "%"), 7)
# What `lanes` offers besides the ops, the casts, the atomics and the subgroup functions.
_LIBRARY = """
worker where bitcast spread consecutive first_lane any_lane lanes_below steps steps_until_stopped
argument global_array shared_array local_array checked strided streamed clear clear_lanes inf nan
load_vector store_vector claim_tile claim_tile_i64 stopped note_thread note_word fault boolean
"""
_RESERVED = (
    *(*keyword.kwlist, "__debug__", "frame", "LANES"),
    *(*_LIBRARY.split(), *OPS, *(type.value for type in Type)),
    *(f"atomic_{op}" for op in ATOMICS),
    *(f"subgroup_{op}" for op in (*FOLDS, "ballot", "shuffle")),
)


def _legalise(name: str) -> str:
    return unicodedata.normalize("NFKC", identifier(name))


class Expressions:
    """Also collects what the text refers to: imports, launch values, coordinates and sites."""

    def __init__(self) -> None:
        self.names = Names(_RESERVED, _legalise)
        self.imports = {"worker"}
        self.values: dict[LaunchValue, str] = {}
        self.coordinates: set[tuple[ir.Quantity, int]] = set()
        self.sites: list[Site] = []

    def name(self, thing: ir.Variable | ir.Array) -> str:
        return self.names.of(thing, thing.name)

    def call(self, function: str, *arguments: object) -> str:
        self.imports.add(function)
        return f"{function}({', '.join(map(str, arguments))})"

    def type_name(self, type: Type) -> str:
        name: str = "boolean" if type is Type.BOOL else type.value
        self.imports.add(name)
        return name

    def site(self, node: Site) -> int:
        self.sites.append(node)
        return len(self.sites)

    def launch_value(self, node: LaunchValue) -> str:
        return self.values.setdefault(node, self.names.of(node, value_name(node)))

    def coordinate(self, node: ir.Builtin) -> str:
        self.coordinates.add((node.quantity, node.axis))
        return self.names.of(node, value_name(node))

    def index(self, node: ir.Expression, mask: str) -> str:
        """An index or a count. Here a bare literal means an i32."""
        return (self.operand if node.type is Type.I32 else self.typed)(node, mask).text

    def array_and_key(self, node: ir.Access, mask: str) -> tuple[str, str]:
        key = ", ".join([mask, *(self.index(index, mask) for index in node.indices)])
        array = self.name(node.array)
        return self.call("checked", array, self.site(node)) if node.checked else array, key

    def element(self, node: ir.Access, mask: str) -> str:
        return "{}[{}]".format(*self.array_and_key(node, mask))

    def operand(self, node: ir.Expression, mask: str) -> Text:
        """As `typed`, but a literal needs no cast, since the other operand gives it its type."""
        if not isinstance(node, ir.Const) or node.type is Type.BOOL:
            return self.typed(node, mask)
        value = node.value
        if isinstance(value, float) and not math.isfinite(value):
            self.imports.add(text := "nan" if math.isnan(value) else "inf")
            text = "-" * (value < 0) + text
        else:
            text = float_digits(value, node.type) if node.type.is_float else str(value)
        return Text(text, _UNARY)

    def typed(self, node: ir.Expression, mask: str) -> Text:
        match node:
            case ir.Const(value, type):
                digits = str(value) if type is Type.BOOL else self.operand(node, mask).text
                return Text(self.call(self.type_name(type), digits))
            case ir.Read(variable):
                return Text(self.name(variable))
            case ir.Builtin(quantity) if quantity in (*COORDINATES, ir.Quantity.INDEX):
                return Text(self.coordinate(node))
            case ir.Parameter() | ir.Extent() | ir.Builtin():
                return Text(self.launch_value(node))
            case ir.Apply(op, operands):
                return self.apply(op, [self.operand(operand, mask) for operand in operands])
            case ir.Cast(operand, type):
                return Text(self.call(self.type_name(type), self.typed(operand, mask).text))
            case ir.Bitcast(operand, type):
                text = self.typed(operand, mask).text
                return Text(self.call("bitcast", text, self.type_name(type)))
            case ir.Choice(condition, then, otherwise):
                if logic := build.as_logic(node):
                    return self.apply(logic[0], [self.typed(side, mask) for side in logic[1:]])
                first = self.typed if isinstance(otherwise, ir.Const) else self.operand
                test = self.typed(condition, mask)
                parts = test, first(then, mask), self.operand(otherwise, mask)
                return Text(self.call("where", *(part.text for part in parts)))
            case ir.Load():
                return Text(self.element(node, mask))
        assert_never(node)

    def apply(self, op: str, operands: list[Text]) -> Text:
        if op in ("negative", "invert"):
            return Text("-~"[op == "invert"] + operands[0].at_least(_UNARY + 1), _UNARY)
        if op not in PYTHON_SYMBOLS:
            return Text(self.call(op, *(operand.text for operand in operands)))
        symbol = PYTHON_SYMBOLS[op]
        binding = _BINDINGS.get(symbol, _COMPARISON)
        left = operands[0].at_least(binding + (binding == _COMPARISON))
        return Text(f"{left} {symbol} {operands[1].at_least(binding + 1)}", binding)
