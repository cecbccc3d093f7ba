"""Declares arrays, and spells loads and stores, checked or not, for each way of storing one."""

from __future__ import annotations

from collections.abc import Sequence, Set

from playground.backend.emission import Text
from playground.backend.wgsl.spelling import PRODUCT, SUM, UNARY, call
from playground.backend.wgsl.symbols import Symbols
from playground.backend.wgsl.target import PAIR
from playground.ir import nodes as ir
from playground.ir.types import Type


class Arrays:
    """`vectorised` arrays move four elements at a time in `main`; the kernel gets one of them."""

    def __init__(
        self, symbols: Symbols, written: Set[ir.Array], vectorised: Set[ir.Array], fault_rank: int
    ) -> None:
        self.symbols, self.target = symbols, symbols.target
        self.written, self.vectorised, self.fault_rank = written, vectorised, fault_rank
        self.accessors: dict[str, str] = {}

    def is_packed(self, array: ir.Array) -> bool:
        return array.space is ir.Space.GLOBAL and array.type.bits < 32

    def is_narrowed(self, array: ir.Array) -> bool:
        return array.space is ir.Space.GLOBAL and array.type is Type.F64 and not self.target.float64

    def fixed_type(self, array: ir.Array) -> str:
        # NVIDIA's driver loses stores to an array of bool.
        text = "u32" if array.type is Type.BOOL else self.target.spell(array.type)
        for length in reversed(array.shape):
            text = f"array<{text}, {length}>"
        return text

    def declaration(self, array: ir.Array, binding: int = 0) -> str:
        name = self.symbols.name(array)
        if array.space is not ir.Space.GLOBAL:
            space = "workgroup" if array.space is ir.Space.SHARED else "private"
            return f"var<{space}> {name}: {self.fixed_type(array)};"
        element = self.target.spell(array.type)
        if array in self.vectorised:
            element = {8: "u32", 16: PAIR}.get(array.type.bits, f"vec4<{element}>")
        elif self.is_packed(array):
            element = "atomic<u32>" if array in self.written else "u32"
        elif self.is_narrowed(array):
            element = PAIR
        access = "read_write" if array in self.written else "read"
        note = f"  // {array.type}, packed" if self.is_packed(array) else ""
        return (
            f"@group(0) @binding({binding}) var<storage, {access}> {name}: array<{element}>;{note}"
        )

    def own_element(self, array: ir.Array) -> str:
        return self.symbols.names.of((array, "here"), f"{array.name}_here")

    def own_type(self, array: ir.Array) -> str:
        return str(array.type.widened)

    def load(self, node: ir.Load, indices: Sequence[Text]) -> Text:
        array = node.array
        if array in self.vectorised:
            own = (
                f"(*{self.own_element(array)})"
                if array in self.written
                else self.own_element(array)
            )
            return Text(f"({own} != 0)" if array.type is Type.BOOL else own)
        if node.checked:
            return call(self._checked_reader(array), *indices, Text(self.symbols.site(node)))
        return self._load(array, indices)

    def store(self, node: ir.Store, indices: Sequence[Text], value: Text) -> str:
        array = node.array
        if array in self.vectorised:
            stored = call("i32", value) if array.type is Type.BOOL else value
            return f"*{self.own_element(array)} = {stored.text};"
        if node.checked:
            site = Text(self.symbols.site(node))
            return call(self._checked_writer(array), *indices, value, site).text + ";"
        return self._store(array, indices, value)

    def _length(self, array: ir.Array, axis: int) -> str:
        if array.space is not ir.Space.GLOBAL:
            return str(array.shape[axis])
        return self.symbols.uniform(ir.Extent(array, axis, span=self.symbols.span))

    def _offset(self, array: ir.Array, indices: Sequence[Text]) -> Text:
        total = indices[0] if indices else Text("0")
        for axis, index in enumerate(indices[1:], 1):
            row = f"{total.at_least(PRODUCT)} * {self._length(array, axis)}"
            total = Text(f"{row} + {index.at_least(PRODUCT)}", SUM)
        return total

    def _place(self, array: ir.Array, indices: Sequence[Text]) -> str:
        parts = [self._offset(array, indices)] if array.space is ir.Space.GLOBAL else indices
        return self.symbols.name(array) + "".join(f"[{part.text}]" for part in parts)

    def _load(self, array: ir.Array, indices: Sequence[Text]) -> Text:
        if self.is_packed(array):
            return call(self._unpacker(array), self._offset(array, indices))
        place = Text(self._place(array, indices))
        if array.type is Type.BOOL:
            return Text(f"({place.text} != 0u)")
        return call("unpack_f64", place) if self.is_narrowed(array) else place

    def _store(self, array: ir.Array, indices: Sequence[Text], value: Text) -> str:
        if self.is_packed(array):
            return call(self._packer(array), self._offset(array, indices), value).text + ";"
        stored = call("pack_f64", value) if self.is_narrowed(array) else value
        stored = call("u32", value) if array.type is Type.BOOL else stored
        return f"{self._place(array, indices)} = {stored.text};"

    def _local(self, name: str) -> str:
        """A name for an accessor's own variable, which must hide no array."""
        return self.symbols.names.of(("accessor", name), name)

    def _define(self, array: ir.Array, verb: str, signature: str, *lines: str) -> str:
        name = self.symbols.names.of((array, verb), f"{verb}_{array.name}")
        body = "".join(f"    {line}\n" for line in lines)
        self.accessors[name] = f"fn {name}{signature} {{\n{body}}}"
        return name

    def _field(self, array: ir.Array) -> tuple[str, str, str]:
        """The name of a packed element's position, its word, and its first bit in that word."""
        at, per_word = self._local("position"), 32 // array.type.bits
        word = f"{self.symbols.name(array)}[u32({at}) / {per_word}u]"
        return at, word, f"u32({at}) % {per_word}u * {array.type.bits}u"

    def _unpacker(self, array: ir.Array) -> str:
        at, word, bit = self._field(array)
        word = f"atomicLoad(&{word})" if array in self.written else word
        if array.type.is_signed:
            value = f"extractBits(bitcast<i32>({word}), {bit}, {array.type.bits}u)"
        else:
            field = f"extractBits({word}, {bit}, {array.type.bits}u)"
            value = f"{field} != 0u" if array.type is Type.BOOL else f"i32({field})"
        signature = f"({at}: i32) -> {self.target.spell(array.type)}"
        return self._define(array, "get", signature, f"return {value};")

    def _packer(self, array: ir.Array) -> str:
        at, word, bit = self._field(array)
        value, shift = self._local("stored"), self._local("first_bit")
        mask = f"{(1 << array.type.bits) - 1:#x}u"
        return self._define(
            array,
            "set",
            f"({at}: i32, {value}: {self.target.spell(array.type)})",
            "// Atomics leave the rest of the word to the threads that write it.",
            f"let {shift} = {bit};",
            f"atomicAnd(&{word}, ~({mask} << {shift}));",
            f"atomicOr(&{word}, (u32({value}) & {mask}) << {shift});",
        )

    def _guard(self, array: ir.Array) -> tuple[list[Text], str, str, str]:
        """The indices, their parameters, the test that they are inside, and the report if not."""
        names = [self._local(f"axis_{axis}") for axis in range(array.rank)]
        tests = (f"u32({name}) < u32({self._length(array, n)})" for n, name in enumerate(names))
        report = self.report(self._local("site"), names)
        parameters = "".join(f"{name}: i32, " for name in names)
        return [Text(name, UNARY) for name in names], parameters, " && ".join(tests), report

    def report(self, site: str, indices: Sequence[str] = ()) -> str:
        padded = [*indices, *["0"] * (self.fault_rank - len(indices))]
        return f"report({site}, array<i32, {self.fault_rank}>({', '.join(padded)}));"

    def _checked_reader(self, array: ir.Array) -> str:
        indices, parameters, inside, report = self._guard(array)
        return self._define(
            array,
            "read",
            f"({parameters}{self._local('site')}: u32) -> {self.target.spell(array.type)}",
            f"if ({inside}) {{ return {self._load(array, indices).text}; }}",
            report,
            f"return {self.target.literal(0, array.type)};",
        )

    def _checked_writer(self, array: ir.Array) -> str:
        indices, parameters, inside, report = self._guard(array)
        value, type = self._local("stored"), self.target.spell(array.type)
        return self._define(
            array,
            "write",
            f"({parameters}{value}: {type}, {self._local('site')}: u32)",
            f"if ({inside}) {{ {self._store(array, indices, Text(value))} return; }}",
            report,
        )
