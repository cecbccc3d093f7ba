"""Moves the items of a vector four at a time, in the arrays that are declared as `vec4`s."""

from __future__ import annotations

from collections.abc import Sequence

from playground.compiler.ir import nodes as ir
from playground.compiler.ir.text import Writer
from playground.devices.emission import Text
from playground.devices.wgsl.codegen.expressions import Expressions
from playground.devices.wgsl.codegen.spelling import call
from playground.devices.wgsl.codegen.storage_format import Form

Move = ir.Load | ir.Store
_COMPONENTS = "xyzw"


class Quads:
    def __init__(self, expressions: Expressions) -> None:
        self.expressions, self.arrays = expressions, expressions.arrays
        self.symbols = expressions.symbols
        self.places: dict[int, tuple[Sequence[Move], int]] = {}  # by id: its four, and which it is
        self.loaded = ""

    def expect(self, run: Sequence[Move]) -> None:
        if len(run) >= 4 and self.arrays.cells[run[0].array].form is Form.QUAD:
            for position, move in enumerate(run):
                self.places[id(move)] = run[position - position % 4 :][:4], position % 4

    def __contains__(self, move: Move) -> bool:
        return id(move) in self.places

    def load(self, move: ir.Load, out: Writer) -> str:
        """The item. The first of four writes the load of all."""
        four, position = self.places.pop(id(move))
        if position == 0:
            self.loaded = self.symbols.names.fresh(f"{move.array.name}_quad")
            out.line(f"let {self.loaded} = {self._move(four, []).text};", move.span)
        return f"{self.loaded}.{_COMPONENTS[position]}"

    def store(self, move: ir.Store, out: Writer) -> None:
        """The last of four writes the store of all."""
        four, position = self.places.pop(id(move))
        if position == 3:
            items = (self.expressions.text(n.value) for n in four if isinstance(n, ir.Store))
            value = call(f"vec4<{move.array.type}>", *items)
            out.line(f"{self._move(four, [value]).text};", move.span)

    def _move(self, four: Sequence[Move], value: list[Text]) -> Text:
        first, indices = four[0], list(map(self.expressions.text, four[0].indices))
        kind = first.array, bool(value), bool(first.part and first.part.aligned)
        if not any(move.checked for move in four):
            return call(self._mover(*kind), self.arrays.offset(first.array, indices), *value)
        return call(self._checked_mover(*kind), *indices, *value, Text(self.symbols.site(first)))

    def _mover(self, array: ir.Array, stores: bool, aligned: bool) -> str:
        """Without a proof it must test, and a GPU then waits for one load before the next."""
        arrays, type = self.arrays, f"vec4<{array.type}>"
        at, value = arrays.local("position"), arrays.local("stored")
        whole = f"{self.symbols.name(array)}[u32({at}) / 4u]"
        test = f"if (u32({at}) % 4u == 0u)"
        if stores:
            lines, signature = [f"{whole} = {value};"], f"({at}: i32, {value}: {type})"
            if not aligned:
                parts = (f"{arrays.setter(array)}({at} + {n}, {value}[{n}]);" for n in range(4))
                lines = [f"{test} {{ {lines[0]} return; }}", *parts]
        else:
            lines, signature = [f"return {whole};"], f"({at}: i32) -> {type}"
            if not aligned:
                items = ", ".join(f"{arrays.getter(array)}({at} + {n})" for n in range(4))
                lines = [f"{test} {{ {lines[0]} }}", f"return vec4({items});"]
        return arrays.define(array, _verb("set" if stores else "get", aligned), signature, *lines)

    def _checked_mover(self, array: ir.Array, stores: bool, aligned: bool) -> str:
        arrays, type = self.arrays, f"vec4<{array.type}>"
        indices, site, value = arrays.axes(array), arrays.local("site"), arrays.local("stored")
        *leading, last = (index.text for index in indices)
        inside = f"{arrays.inside(array)} && {last} + 3 < {arrays.length(array, array.rank - 1)}"
        at_once = f"{self._mover(array, stores, aligned)}({arrays.offset(array, indices).text}"
        places = [", ".join([*leading, f"{last} + {n}"]) for n in range(4)]
        if stores:
            writer = arrays.checked_writer(array)
            return arrays.define(
                array,
                _verb("write", aligned),
                f"({arrays.parameters(array)}{value}: {type}, {site}: u32)",
                f"if ({inside}) {{ {at_once}, {value}); return; }}",
                *(f"{writer}({place}, {value}[{n}], {site});" for n, place in enumerate(places)),
            )
        items = ", ".join(f"{arrays.checked_reader(array)}({place}, {site})" for place in places)
        return arrays.define(
            array,
            _verb("read", aligned),
            f"({arrays.parameters(array)}{site}: u32) -> {type}",
            f"if ({inside}) {{ return {at_once}); }}",
            f"return vec4({items});",
        )


def _verb(stem: str, aligned: bool) -> str:
    return f"{stem}4" if aligned else f"{stem}4_unaligned"
