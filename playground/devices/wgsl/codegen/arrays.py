"""Declares arrays, and spells loads and stores, checked or not, for each way of storing one."""

from __future__ import annotations

import math
from collections.abc import Sequence, Set

from playground.compiler.analysis.access import arrays_written
from playground.compiler.diagnostics import Span
from playground.compiler.ir import Type, nodes as ir, walk
from playground.compiler.ir.launch import layout_values
from playground.devices.emission import Text
from playground.devices.protocol import FALLBACK
from playground.devices.wgsl.codegen.features import PAIR
from playground.devices.wgsl.codegen.spelling import PRODUCT, SUM, call
from playground.devices.wgsl.codegen.storage_format import Form, choose_formats, unpack
from playground.devices.wgsl.codegen.symbols import Symbols, function_text

_LOCK = "0xfff4c0deu"  # the high word of a signalling NaN, which no arithmetic gives
_MOST_TRIES = 1 << 22


class Arrays:
    """`vectorised` arrays move four elements at a time in `main`; the kernel gets one of them."""

    def __init__(
        self, kernel: ir.Kernel, symbols: Symbols, vectorised: Set[ir.Array], strided: Set[ir.Array]
    ) -> None:
        self.symbols, self.features = symbols, symbols.features
        self.written, self.vectorised, self.strided = arrays_written(kernel), vectorised, strided
        self.formats = choose_formats(kernel, symbols.features, vectorised | strided)
        self.accessors: dict[str, str] = {}
        self._lock_sites: dict[ir.Array, str] = {}
        faults = (node for node in walk.statements(kernel.body) if isinstance(node, ir.Fault))
        ranks = (node.array.rank for node in walk.accesses(kernel) if node.checked)
        self.fault_rank = max([1, *ranks, *(len(fault.values) for fault in faults)])

    def fixed_type(self, array: ir.Array) -> str:
        text = self.formats[array].declared
        if self.formats[array].form is Form.VEC4:
            return f"array<{text}, {math.prod(array.shape) // 4}>"
        for length in reversed(array.shape):
            text = f"array<{text}, {length}>"
        return text

    def declaration(self, array: ir.Array, binding: int = 0) -> str:
        name, format = self.symbols.name(array), self.formats[array]
        if array.space is not ir.Space.GLOBAL:
            space = "workgroup" if array.space is ir.Space.SHARED else "private"
            return f"var<{space}> {name}: {self.fixed_type(array)};"
        element = format.declared
        if array in self.vectorised:
            packed = "u32" if array.type.bits == 8 else PAIR
            element = packed if format.form is Form.PACKED else f"vec4<{format.word}>"
        access = "read_write" if array in self.written else "read"
        note = f"  // {array.type}, packed" if format.form is Form.PACKED else ""
        storage = f"@group(0) @binding({binding}) var<storage, {access}>"
        return f"{storage} {name}: array<{element}>;{note}"

    def own_element(self, array: ir.Array) -> str:
        return self.symbols.names.of((array, "here"), f"{array.name}_here")

    def load(self, node: ir.Load, indices: Sequence[Text]) -> Text:
        array = node.array
        if array in self.vectorised:
            own = self.own_element(array)
            own = f"(*{own})" if array in self.written else own
            return Text(f"({own} != 0)" if array.type is Type.BOOL else own)
        if node.checked:
            return call(self.checked_reader(array), *indices, Text(self.symbols.site(node)))
        return self.plain_load(array, indices)

    def store(self, node: ir.Store, indices: Sequence[Text], value: Text) -> str:
        array = node.array
        if array in self.vectorised:
            stored = call("i32", value) if array.type is Type.BOOL else value
            return f"*{self.own_element(array)} = {stored.text};"
        if node.checked:
            site = Text(self.symbols.site(node))
            return call(self.checked_writer(array), *indices, value, site).text + ";"
        return self.plain_store(array, indices, value)

    def length(self, array: ir.Array, axis: int) -> str:
        if array.space is not ir.Space.GLOBAL:
            return str(array.shape[axis])
        return self.symbols.uniform(ir.Extent(array, axis, Type.I32, span=self.symbols.span))

    def offset(self, array: ir.Array, indices: Sequence[Text]) -> Text:
        if array in self.strided:
            return call(self._locator(array), *indices)
        total = indices[0] if indices else Text("0")
        for axis, index in enumerate(indices[1:], 1):
            row = f"{total.at_least(PRODUCT)} * {self.length(array, axis)}"
            total = Text(f"{row} + {index.at_least(PRODUCT)}", SUM)
        return total

    def _locator(self, array: ir.Array) -> str:
        indices, whole = [index.text for index in self.axes(array)], array.storage
        if array.whole:
            lengths = [self.length(whole, axis) for axis in range(whole.rank - 1, 0, -1)]
            indices = unravel(indices[0], lengths)[::-1]
        layout = layout_values(array, Type.I32, self.symbols.span)
        first, *strides = map(self.symbols.uniform, layout)
        terms = (f"{index} * {stride}" for index, stride in zip(indices, strides, strict=True))
        signature = f"({self.parameters(array).rstrip(', ')}) -> i32"
        return self.define(array, "locate", signature, f"return {' + '.join([first, *terms])};")

    def place(self, array: ir.Array, indices: Sequence[Text]) -> str:
        """The WGSL reference to an element that shares its word with no other."""
        parts = [self.offset(array, indices)] if array.space is ir.Space.GLOBAL else indices
        return self.symbols.name(array) + "".join(f"[{part.text}]" for part in parts)

    def plain_load(self, array: ir.Array, indices: Sequence[Text]) -> Text:
        format = self.formats[array]
        if format.form in (Form.PACKED, Form.VEC4):
            return call(self.getter(array), self.offset(array, indices))
        if format.form is Form.HALVES:
            return call(self._halves_getter(array), *indices)
        place = self.place(array, indices)
        return format.decode(Text(f"atomicLoad(&{place})" if format.atomic else place))

    def plain_store(self, array: ir.Array, indices: Sequence[Text], value: Text) -> str:
        format = self.formats[array]
        if format.form in (Form.PACKED, Form.VEC4):
            return call(self.setter(array), self.offset(array, indices), value).text + ";"
        if format.form is Form.HALVES:
            return call(self._halves_setter(array), *indices, value).text + ";"
        place, stored = self.place(array, indices), format.encode(value)
        if format.atomic:
            return call("atomicStore", Text(f"&{place}"), stored).text + ";"
        return f"{place} = {stored.text};"

    def local(self, name: str) -> str:
        """A name for an accessor's own variable, which must hide no array."""
        return self.symbols.names.of(("accessor", name), name)

    def define(self, array: ir.Array, verb: str, signature: str, *lines: str) -> str:
        name = self.symbols.names.of((array, verb), f"{verb}_{array.name}")
        self.accessors[name] = function_text(name, signature, lines)
        return name

    def field(self, array: ir.Array) -> tuple[str, str, str]:
        """The name of a packed element's position, its word, and its first bit in that word."""
        at, per_word = self.local("position"), 32 // array.type.bits
        word = f"{self.symbols.name(array)}[u32({at}) / {per_word}u]"
        return at, word, f"u32({at}) % {per_word}u * {array.type.bits}u"

    def _component(self, array: ir.Array) -> str:
        at = self.local("position")
        return f"{self.symbols.name(array)}[u32({at}) / 4u][u32({at}) % 4u]"

    def getter(self, array: ir.Array) -> str:
        format, value = self.formats[array], self._component(array)
        if format.form is Form.PACKED:
            _, word, bit = self.field(array)
            value = unpack(array.type, f"atomicLoad(&{word})" if format.atomic else word, bit)
        signature = f"({self.local('position')}: i32) -> {self.features.spell(array.type)}"
        return self.define(array, "get", signature, f"return {value};")

    def setter(self, array: ir.Array) -> str:
        format, value, shift = self.formats[array], self.local("stored"), self.local("first_bit")
        signature = f"({self.local('position')}: i32, {value}: {self.features.spell(array.type)})"
        if format.form is Form.VEC4:
            return self.define(array, "set", signature, f"{self._component(array)} = {value};")
        _, word, bit = self.field(array)
        mask = f"{(1 << array.type.bits) - 1:#x}u"
        return self.define(
            array,
            "set",
            signature,
            "// Atomics leave the rest of the word to the threads that write it.",
            f"let {shift} = {bit};",
            f"atomicAnd(&{word}, ~({mask} << {shift}));",
            f"atomicOr(&{word}, ({format.encode(Text(value)).text} & {mask}) << {shift});",
        )

    def _halves_getter(self, array: ir.Array) -> str:
        place = self.place(array, self.axes(array))
        words = Text(f"vec2(atomicLoad(&{place}[0]), atomicLoad(&{place}[1]))")
        signature = f"({self.parameters(array).rstrip(', ')}) -> {self.features.spell(array.type)}"
        if self.has_locks(array):
            lines = self.under_lock(array, Text(self.local("old")))
        else:
            lines = [f"return {self.formats[array].decode(words).text};"]
        return self.define(array, "get", signature, *lines)

    def has_locks(self, array: ir.Array) -> bool:
        return array.type is Type.F64 and self.formats[array].form is Form.HALVES

    def under_lock(self, array: ir.Array, new: Text) -> list[str]:
        """The body of a function that replaces a float64, known as `old`, and returns it.

        Atomics are not ordered, so each one's operand depends on the result of the one before.
        Threads may run in lockstep, so a thread unlocks in the iteration in which it locked. The
        opaque zero keeps the driver from moving that work out of the loop.
        """
        place, format = self.place(array, self.axes(array)), self.formats[array]
        old, zero, tries = map(self.local, ("old", "nothing", "tries"))
        high, low, words = map(self.local, ("high", "low", "words"))
        if array not in self._lock_sites:
            self._lock_sites[array] = self.symbols.site(_lock_timeout(array, self.symbols.span))
        report = self.report(self._lock_sites[array])
        return [
            "// A thread locks the element by leaving a NaN of its own kind in the high word.",
            f"let {zero} = u32(params.zero);",
            f"var {old} = {self.features.literal(0, array.type)};",
            f"for (var {tries} = 1; ; {tries}++) {{",
            f"    let {high} = atomicExchange(&{place}[1], {_LOCK});",
            f"    if ({high} != {_LOCK}) {{",
            f"        let {low} = atomicOr(&{place}[0], {high} & {zero});",
            f"        {old} = {format.decode(Text(f'vec2({low}, {high})')).text};",
            f"        var {words} = {format.encode(new).text};",
            f"        {words}.y += u32({words}.y == {_LOCK});",
            f"        {words}.y |= atomicExchange(&{place}[0], {words}.x) & {zero};",
            f"        atomicStore(&{place}[1], {words}.y);",
            "    }",
            f"    if (({high} ^ {zero}) != {_LOCK}) {{ break; }}",
            f"    if ({tries} == {_MOST_TRIES}) {{ {report} break; }}",
            "}",
            f"return {old};",
        ]

    def _halves_setter(self, array: ir.Array) -> str:
        place, value = self.place(array, self.axes(array)), self.local("stored")
        words = self.formats[array].encode(Text(value)).text
        signature = f"({self.parameters(array)}{value}: {self.features.spell(array.type)})"
        stores = (f"atomicStore(&{place}[{n}], {words}[{n}]);" for n in range(2))
        return self.define(array, "set", signature, *stores)

    def axes(self, array: ir.Array) -> list[Text]:
        """The names of an accessor function's index parameters."""
        return [Text(self.local(f"axis_{axis}")) for axis in range(array.rank)]

    def parameters(self, array: ir.Array) -> str:
        return "".join(f"{index.text}: i32, " for index in self.axes(array))

    def inside(self, array: ir.Array) -> str:
        axes = enumerate(self.axes(array))
        return " && ".join(f"u32({index.text}) < u32({self.length(array, n)})" for n, index in axes)

    def report(self, site: str, indices: Sequence[Text] = ()) -> str:
        padded = [*indices, *[Text("0")] * (self.fault_rank - len(indices))]
        return f"report({site}, {call(f'array<i32, {self.fault_rank}>', *padded).text});"

    def checked_reader(self, array: ir.Array) -> str:
        indices, site = self.axes(array), self.local("site")
        return self.define(
            array,
            "read",
            f"({self.parameters(array)}{site}: u32) -> {self.features.spell(array.type)}",
            f"if ({self.inside(array)}) {{ return {self.plain_load(array, indices).text}; }}",
            self.report(site, indices),
            f"return {self.features.literal(0, array.type)};",
        )

    def checked_writer(self, array: ir.Array) -> str:
        indices, site, value = self.axes(array), self.local("site"), self.local("stored")
        store = self.plain_store(array, indices, Text(value))
        return self.define(
            array,
            "write",
            f"({self.parameters(array)}{value}: {self.features.spell(array.type)}, {site}: u32)",
            f"if ({self.inside(array)}) {{ {store} return; }}",
            self.report(site, indices),
        )


def _lock_timeout(array: ir.Array, span: Span) -> ir.Fault:
    return ir.Fault(
        f"a thread waited too long to update an element of {array.name}",
        "This adapter has no 64-bit atomics, so threads take turns at each float64. Combine the "
        f"values of a block first, use float32, or run on {FALLBACK}.",
        span=span,
    )


def unravel(position: str, lengths: list[str]) -> list[str]:
    """Coordinates, fastest first, given the lengths of all axes but the slowest."""
    parts = []
    for length in lengths:
        parts.append(f"{position} % {length}")
        position = f"{position} / {length}"
    return [*parts, position]
