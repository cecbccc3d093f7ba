"""Spells atomic updates: WGSL's own where it has one, else a compare-and-swap loop or a lock."""

from __future__ import annotations

from collections.abc import Sequence

from playground.compiler.analysis.access import atomics
from playground.compiler.ir import Type, nodes as ir
from playground.compiler.ir.ops import ATOMICS
from playground.devices.emission import Text
from playground.devices.protocol import FALLBACK
from playground.devices.wgsl.codegen.arrays import Arrays
from playground.devices.wgsl.codegen.spelling import call, spell_bitcast, spell_cast, spell_op
from playground.devices.wgsl.codegen.storage_format import Form, unpack

_BUILT_IN = {op: f"atomic{op.title()}" for op in ("add", "sub", "min", "max", "and", "or", "xor")}
_BUILT_IN["exch"] = "atomicExchange"
# Done to each half of a 64-bit integer in turn, these end with the right value in any order.
_SEPARABLE = ({"add", "sub"}, {"and"}, {"or"}, {"xor"})


class Atomics:
    def __init__(self, kernel: ir.Kernel, arrays: Arrays) -> None:
        self.arrays, self.symbols, self.features = arrays, arrays.symbols, arrays.features
        self.updates = atomics(kernel)
        updated = {node.array for node in self.updates}
        self.global_locks = any(a.space is ir.Space.GLOBAL and arrays.has_locks(a) for a in updated)
        limited = self.global_locks or any(map(self._may_overflow, updated))
        self.shortfall = "this adapter has no 64-bit atomics" if limited else None

    def update(self, node: ir.Atomic, inputs: Sequence[Text]) -> Text:
        """`inputs` are the indices, then the operands."""
        array = node.array
        if not node.checked and self._is_built_in(node):
            return self._built_in(node, inputs[: array.rank], inputs[-1])
        sites = [self.symbols.site(node)] if node.checked else []
        if self._may_overflow(array):
            sites.append(self.symbols.site(_overflow(node)))
        return call(self._function(node), *inputs, *map(Text, sites))

    def _is_built_in(self, node: ir.Atomic) -> bool:
        array, format = node.array, self.arrays.formats[node.array]
        # After its own 64-bit update of shared memory, NVIDIA's driver lets threads pass barriers.
        if array.space is ir.Space.SHARED and array.type.bits == 64:
            return False
        return node.op in _BUILT_IN and format.form is Form.WHOLE and format.word == str(array.type)

    def _built_in(self, node: ir.Atomic, indices: Sequence[Text], operand: Text) -> Text:
        format, place = self.arrays.formats[node.array], self.arrays.place(node.array, indices)
        return format.decode(call(_BUILT_IN[node.op], Text(f"&{place}"), format.encode(operand)))

    def _may_overflow(self, array: ir.Array) -> bool:
        """Whether only the low half can change atomically, so that the high one must stay."""
        if self.arrays.formats[array].form is not Form.HALVES or self.arrays.has_locks(array):
            return False
        own = [node for node in self.updates if node.array is array]
        separable = any({node.op for node in own} <= ops for ops in _SEPARABLE)
        return not separable or any(node.variable for node in own)

    def _function(self, node: ir.Atomic) -> str:
        arrays, array, local = self.arrays, node.array, self.arrays.local
        type, indices = self.features.spell(array.type), arrays.axes(array)
        operands = [Text(local(name)) for name in ("expected", "operand")[-len(node.operands) :]]
        parameters = [f"{operand.text}: {type}" for operand in operands]
        lines = []
        if node.checked:
            parameters.append(f"{local('site')}: u32")
            report = arrays.report(local("site"), indices)
            zero = self.features.literal(0, array.type)
            lines.append(f"if (!({arrays.inside(array)})) {{ {report} return {zero}; }}")
        if self._may_overflow(array):
            parameters.append(f"{local('overflow_site')}: u32")
        if self._is_built_in(node):
            lines.append(f"return {self._built_in(node, indices, operands[0]).text};")
        elif arrays.has_locks(array):
            lines += arrays.under_lock(array, self._new_value(node, Text(local("old")), operands))
        elif arrays.formats[array].form is Form.HALVES:
            lines += self._on_halves(node, operands)
        else:
            lines += self._on_word(node, operands)
        verb = "checked_" * node.checked + f"atomic_{node.op}"
        signature = f"({arrays.parameters(array)}{', '.join(parameters)}) -> {type}"
        return arrays.define(array, verb, signature, *lines)

    def _new_value(self, node: ir.Atomic, old: Text, operands: list[Text]) -> Text:
        features, type = self.features, node.array.type
        working = features.working_type(type)
        if combine := ATOMICS[node.op]:
            result = spell_op(combine, working, [old, operands[0]], features)
            return spell_cast(result, working, type, features) if type.bits < 32 else result
        if node.op == "exch":
            return operands[0]
        sides = [old, operands[0]]
        if type.is_float:
            bits = Type(f"u{working.bits}")
            working, sides = bits, [spell_bitcast(side, working, bits, features) for side in sides]
        return call("select", old, operands[1], spell_op("equal", working, sides, features))

    def _swap_loop(self, word: str, old: Text, steps: list[str]) -> list[str]:
        """`steps` work out `wanted` from `old`, which comes from the word's value in `seen`."""
        seen, wanted, attempt = map(self.arrays.local, ("seen", "wanted", "attempt"))
        body = [
            f"let {self.arrays.local('old')} = {old.text};",
            *steps,
            f"if ({wanted} == {seen}) {{ break; }}",
            f"let {attempt} = atomicCompareExchangeWeak(&{word}, {seen}, {wanted});",
            f"if ({attempt}.exchanged) {{ break; }}",
            f"{seen} = {attempt}.old_value;",
        ]
        return [
            "// Tries again whenever another thread has come between the read and the write.",
            f"var {seen} = atomicLoad(&{word});",
            "loop {",
            *(f"    {line}" for line in body),
            "}",
            f"return {old.text};",
        ]

    def _on_word(self, node: ir.Atomic, operands: list[Text]) -> list[str]:
        arrays, array, format = self.arrays, node.array, self.arrays.formats[node.array]
        seen, wanted, old = map(arrays.local, ("seen", "wanted", "old"))
        new = format.encode(self._new_value(node, Text(old), operands)).text
        if format.form is not Form.PACKED:
            word = arrays.place(array, arrays.axes(array))
            return self._swap_loop(word, format.decode(Text(seen)), [f"let {wanted} = {new};"])
        position, word, bit = arrays.field(array)
        step = f"let {wanted} = insertBits({seen}, {new}, {bit}, {array.type.bits}u);"
        return [
            f"let {position} = {arrays.offset(array, arrays.axes(array)).text};",
            *self._swap_loop(word, Text(unpack(array.type, seen, bit)), [step]),
        ]

    def _on_halves(self, node: ir.Atomic, operands: list[Text]) -> list[str]:
        arrays, array = self.arrays, node.array
        seen, wanted, old = map(arrays.local, ("seen", "wanted", "old"))
        words, high = map(arrays.local, ("words", "high"))
        place, low_only = arrays.place(array, arrays.axes(array)), self._may_overflow(array)
        report = arrays.report(arrays.local("overflow_site"))
        value = Text(f"vec2({seen}, {high})")
        lines = [f"let {high} = atomicLoad(&{place}[1]);"]
        if node.op in ("add", "sub"):
            amount = operands[0]
            if node.op == "sub":
                amount = spell_op("negative", array.type, [amount], self.features)
            carry = f"{words}.y + u32({seen} + {words}.x < {seen})"
            overflow = report if low_only else f"atomicAdd(&{place}[1], {wanted});"
            return [
                *lines,
                f"let {words} = {amount.text};",
                f"let {seen} = atomicAdd(&{place}[0], {words}.x);",
                f"let {wanted} = {carry};",
                f"if ({wanted} != 0u) {{ {overflow} }}",
                f"return {value.text};",
            ]
        if not low_only:
            halves = (f"{_BUILT_IN[node.op]}(&{place}[{n}], {words}[{n}]);" for n in range(2))
            first = f"let {words} = {operands[0].text};"
            return [first, *halves, f"return {operands[0].text};  // which the kernel ignores"]
        steps = [
            f"let {words} = {self._new_value(node, Text(old), operands).text};",
            f"if ({words}.y != {high}) {{ {report} break; }}",
            f"let {wanted} = {words}.x;",
        ]
        return [*lines, *self._swap_loop(f"{place}[0]", value, steps)]


def _overflow(node: ir.Atomic) -> ir.Fault:
    return ir.Fault(
        f"this changes the upper 32 bits of an element of {node.array.name}, and this adapter has "
        "no 64-bit atomics",
        f"Use an array of int32 or uint32, or run on {FALLBACK}.",
        span=node.span,
    )
