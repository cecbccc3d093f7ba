"""Loads, stores and atomics in CUDA C, and the checks of their indices."""

from __future__ import annotations

import math
from collections.abc import Sequence, Set
from functools import reduce

from playground.compiler.ir import Type, nodes as ir
from playground.compiler.ir.launch import layout_values
from playground.compiler.ir.ops import ATOMICS
from playground.devices.cuda.codegen import spelling
from playground.devices.cuda.codegen.spelling import PRODUCT, SUM, TYPES, call, infix
from playground.devices.cuda.codegen.symbols import Symbols
from playground.devices.emission import ATOM, Text

_NATIVE = {op: f"atomic{op.upper() if op == 'cas' else op.title()}" for op in ATOMICS}
_VECTORS = {Type.F32: "float4", Type.I32: "int4", Type.U32: "uint4"}


def element_type(array: ir.Array) -> Type:
    """NumPy takes any byte but zero for true, and C does not."""
    return Type.U8 if array.type is Type.BOOL and array.space is ir.Space.GLOBAL else array.type


class Memory:
    def __init__(self, symbols: Symbols, index_type: Type, strided: Set[ir.Array]) -> None:
        self.symbols, self.index_type, self.strided = symbols, index_type, strided
        # The arrays of which a thread touches only its own element, and where it holds that.
        self.own: dict[ir.Array, str | None] = {}

    def fixed_declaration(self, array: ir.Array) -> str:
        """It is aligned for vectors, and for the atomics that work on a whole word."""
        prefix = "__shared__ __align__(16) " * (array.space is ir.Space.SHARED)
        lengths = "".join(f"[{length}]" for length in array.shape or (1,))
        return f"{prefix}{TYPES[array.type]} {self.symbols.name(array)}{lengths};"

    def start(self, array: ir.Array) -> Text:
        """A pointer to its first element."""
        name = self.symbols.name(array)
        return (
            Text(f"&{name}{'[0]' * len(array.shape)}", spelling.UNARY)
            if self._has_axes(array)
            else Text(name)
        )

    def _has_axes(self, array: ir.Array) -> bool:
        return array.space is not ir.Space.GLOBAL and array.rank > 1

    def lengths(self, array: ir.Array, first: int = 0) -> list[Text]:
        if array.space is not ir.Space.GLOBAL:
            return [spelling.literal(length, self.index_type) for length in array.shape[first:]]
        extents = (
            ir.Extent(array, n, self.index_type, span=self.symbols.span) for n in range(array.rank)
        )
        return [self.symbols.value(extent) for extent in [*extents][first:]]

    def position(self, array: ir.Array, indices: Sequence[Text]) -> Text:
        if array in self.strided:
            return self._strided_position(array, indices)
        position = indices[0] if indices else Text("0")
        for length, index in zip(self.lengths(array, 1), indices[1:], strict=True):
            position = infix("+", SUM, infix("*", PRODUCT, position, length), index)
        return position

    def _strided_position(self, array: ir.Array, indices: Sequence[Text]) -> Text:
        first, *strides = map(
            self.symbols.value, layout_values(array, self.index_type, self.symbols.span)
        )
        if array.whole:  # its `.flat`, whose one index is split into the axes
            rest, indices = indices[0], []
            for length in reversed(self.lengths(array.whole, 1)):
                indices, rest = (
                    [infix("%", PRODUCT, rest, length), *indices],
                    infix("/", PRODUCT, rest, length),
                )
            indices = [rest, *indices]
        steps = (infix("*", PRODUCT, *pair) for pair in zip(indices, strides, strict=False))
        return reduce(lambda total, step: infix("+", SUM, total, step), steps, first)

    def element(self, array: ir.Array, indices: Sequence[Text]) -> str:
        if array in self.own:
            return f"{self.symbols.name(array)}[{self.symbols.local('element')}]"
        subscripts = indices if self._has_axes(array) else [self.position(array, indices)]
        return self.symbols.name(array) + "".join(f"[{index.text}]" for index in subscripts)

    def inside(self, node: ir.Access, indices: Sequence[Text]) -> Text:
        """Whether the indices are inside the array. If not, it reports the fault."""
        signed, unsigned = TYPES[self.index_type], TYPES[self.index_type.unsigned]
        axes = range(len(indices))
        tests = " && ".join(f"({unsigned})i{n} < ({unsigned})length{n}" for n in axes)
        name = self.symbols.define(
            "inside" + f"_{len(axes)}d" * (len(axes) > 1),
            "bool",
            [*(f"{signed} i{n}, {signed} length{n}" for n in axes), "Fault* fault", "int site"],
            f"if ({tests}) return true;",
            f"if (report(fault, site)) {', '.join(f'fault->index[{n}] = i{n}' for n in axes)};",
            "return false;",
        )
        pairs = (
            each for pair in zip(indices, self.lengths(node.array), strict=True) for each in pair
        )
        return call(name, *pairs, Text("fault"), self.symbols.site(node))

    def quad(self, run: Sequence[ir.Load | ir.Store]) -> str | None:
        """The vector type as which these four accesses can move, if they can."""
        array, part = run[0].array, run[0].part
        is_plain = array.space is not ir.Space.LOCAL and array not in self.strided
        is_safe = part and part.aligned and not any(move.checked for move in run)
        return _VECTORS.get(array.type) if is_plain and is_safe and len(run) == 4 else None

    def atomic(self, node: ir.Atomic, indices: Sequence[Text], operands: Sequence[Text]) -> Text:
        op, array, type = node.op, node.array, node.array.type
        is_native = type.bits == 32 and (type.is_integer or op in ("add", "exch"))
        is_native |= (type is Type.U64 and op != "sub") or (type is Type.F64 and op == "add")
        is_native |= type is Type.I64 and op in ("min", "max")
        address = Text(f"&{self.element(array, indices)}")
        if is_native:
            return call(_NATIVE[op], address, *operands)
        if type.is_integer and type.bits == 64:
            words = [spelling.cast(operand, type, Type.U64) for operand in operands]
            if op == "sub":
                op, words = "add", [Text(f"-{words[0].at_least(ATOM)}")]
            result = call(_NATIVE[op], Text(f"({TYPES[Type.U64]}*){address.text}"), *words)
            return spelling.cast(result, Type.U64, type)
        return call(
            self._swap_loop(op, type), self.start(array), self.position(array, indices), *operands
        )

    def _swap_loop(self, op: str, type: Type) -> str:
        """An atomic that CUDA lacks, as a compare-and-swap of the word that holds the element."""
        word, own = Type.U64 if type.bits == 64 else Type.U32, type.unsigned
        count, held, old = word.size // type.size, TYPES[word], Text("old")

        def bits(value: Text) -> str:
            return spelling.cast(spelling.bitcast(value, type, own), own, word).at_least(
                spelling.UNARY
            )

        if combine := ATOMICS[op]:
            wide = [spelling.cast(each, type, type.widened) for each in (old, Text("value"))]
            new = spelling.cast(
                spelling.operation(combine, type.widened, wide, may_wrap=True), type.widened, type
            ).text
        else:
            new = (
                "value"
                if op == "exch"
                else f"{bits(old)} == {bits(Text('expected'))} ? value : old"
            )
        name, shift = TYPES[type], f" >> position % {count} * {type.bits}" * (count > 1)
        found = spelling.bitcast(
            spelling.plain_cast(Text(f"seen{shift}", spelling.BITS), own), own, type
        )
        changes = f"({bits(old)} ^ {bits(Text('updated'))}){shift.replace('>>', '<<')}"
        return self.symbols.define(
            f"atomic_{op}_{type}",
            name,
            [
                f"{name}* array",
                f"{TYPES[self.index_type]} position",
                *[f"{name} expected"] * (op == "cas"),
                f"{name} value",
            ],
            f"{held}* word = ({held}*)array + position{f' / {count}' * (count > 1)};",
            f"for ({held} seen = *word, now;; seen = now) {{",
            f"    {name} old = {found.text}, updated = {new};",
            f"    if ((now = atomicCAS(word, seen, seen ^ {changes})) == seen) return old;",
            "}",
        )

    def clearing(self, array: ir.Array, first: str = "0", step: int = 1) -> str:
        at, zero = self.symbols.local("cell"), spelling.literal(0, array.type).text
        store, size = (
            f"{self.start(array).at_least(ATOM)}[{at}] = {zero};",
            math.prod(array.shape),
        )
        return f"for (int {at} = {first}; {at} < {size}; {at} += {step}) {store}"
