"""Writes the functions behind collectives: on the adapter's subgroups, or through shared memory.

All the threads call them together, and pass whether they are really `present`.
"""

from __future__ import annotations

from playground.compiler.ir import Type, build, nodes as ir
from playground.compiler.ir.ops import FOLDS, SUBGROUP_SIZE, identity
from playground.devices.emission import Text
from playground.devices.wgsl.codegen.spelling import call, from_words, spell_op, to_words
from playground.devices.wgsl.codegen.symbols import Symbols, function_text

# For f32. The built-in minimum and maximum may pass over NaN, 64 bits need not be supported, and
# NVIDIA's driver can get a sum of integers wrong in a loop.
_BUILT_IN = {
    "sum": "subgroupAdd",
    "prefix_sum": "subgroupInclusiveAdd",
    "exclusive_sum": "subgroupExclusiveAdd",
}
_LANE = f"let lane = thread_number % {SUBGROUP_SIZE};"


class Subgroups:
    def __init__(self, symbols: Symbols, threads: int) -> None:
        self.symbols, self.features, self.threads = symbols, symbols.features, threads
        self.functions: dict[str, str] = {}
        self.declarations: dict[str, str] = {}
        self.shared_bytes = 0

    def is_plain_shuffle(self, node: ir.Collective) -> bool:
        """Whether it is a shuffle in which every lane takes part, so it needs no `present`."""
        whole = self.features.subgroups and self.threads % SUBGROUP_SIZE == 0
        return node.op == "shuffle" and whole and build.is_constant(node.present, True)

    def function(self, node: ir.Collective) -> str:
        """Defines the function that carries out this collective, and gives its name."""
        op, type = node.op, self.features.working_type(node.operands[0].type)
        native, parameters = self.features.subgroups, [f"value: {self.features.spell(type)}"]
        stem = "subgroup_ballot" if op == "ballot" else f"subgroup_{op}_{type}"
        if plain := self.is_plain_shuffle(node):
            stem, lines = f"full_shuffle_{type}", self._plain_shuffle(type)
        elif op == "ballot":
            lines = ["return subgroupBallot(value && present).x;"] if native else self._ballot()
        elif op == "shuffle":
            lines = self._native_shuffle(type) if native else self._shuffle(type)
        else:
            lines = self._native_fold(op, type) if native else self._fold(op, type)
        parameters += ["source: i32"] * (op == "shuffle") + ["present: bool"] * (not plain)
        signature = f"({', '.join(parameters)}) -> {self.features.spell(node.variable.type)}"
        name = self.symbols.names.of(("subgroup", stem), stem)
        self.functions[name] = function_text(name, signature, lines)
        return name

    def _plain_shuffle(self, type: Type) -> list[str]:
        return [
            f"let other = {self._from_lane('value', 'source', type)};",
            f"return select(value, other, u32(source) < {SUBGROUP_SIZE}u);",
        ]

    def _lanes(self, type: Type, role: str = "") -> str:
        """A workgroup array with an element for each thread."""
        stem = f"lanes_{role or type}"
        name = self.symbols.names.of(("subgroup", stem), stem)
        if name not in self.declarations:
            held = self.features.spell(type)
            self.declarations[name] = f"var<workgroup> {name}: array<{held}, {self.threads}>;"
            self.shared_bytes += type.size * self.threads
        return name

    def _identity(self, op: str, type: Type) -> str:
        return self.features.literal(identity(FOLDS[op], type), type)

    def _end(self) -> str:
        """One past the number of the subgroup's last thread."""
        return f"min(thread_number - lane + {SUBGROUP_SIZE}, {self.threads})"

    def _through_memory(self, type: Type, own: str, first: str, op: str, end: str) -> list[str]:
        lanes = self._lanes(type)
        step = spell_op(op, type, [Text("total"), Text(f"{lanes}[other]")], self.features)
        return [
            _LANE,
            f"{lanes}[thread_number] = {own};",
            "workgroupBarrier();",
            f"var total = {first};",
            # With a fixed count, drivers unroll the loop, and it spends none of Mesa's loop cap.
            f"for (var step = 0; step < {SUBGROUP_SIZE}; step++) {{",
            f"    let other = min(thread_number - lane + step, {self.threads - 1});",
            f"    total = select(total, {step.text}, thread_number - lane + step < {end});",
            "}",
            "workgroupBarrier();",
            "return total;",
        ]

    def _fold(self, op: str, type: Type) -> list[str]:
        neutral = self._identity(op, type)
        ends = {"prefix_sum": "thread_number + 1", "exclusive_sum": "thread_number"}
        own = f"select({neutral}, value, present)"
        return self._through_memory(type, own, neutral, FOLDS[op], ends.get(op, str(self.threads)))

    def _ballot(self) -> list[str]:
        own = "u32(value && present) << u32(lane)"
        return self._through_memory(Type.U32, own, "0u", "or", str(self.threads))

    def _shuffle(self, type: Type) -> list[str]:
        lanes, flags = self._lanes(type), self._lanes(Type.U32, "present")
        return [
            _LANE,
            f"{lanes}[thread_number] = value;",
            f"{flags}[thread_number] = u32(present);",
            "workgroupBarrier();",
            "var result = value;",
            "let other = thread_number - lane + source;",
            f"let exists = u32(source) < {SUBGROUP_SIZE}u && other < {self.threads};",
            f"if (exists && {flags}[other] != 0u) {{",
            f"    result = {lanes}[other];",
            "}",
            "workgroupBarrier();",
            "return result;",
        ]

    def _from_lane(self, value: str, lane: str, type: Type) -> str:
        source = Text(f"u32({lane}) % {SUBGROUP_SIZE}u")
        if type.bits == 32:
            return call("subgroupShuffle", Text(value), source).text
        words = call("subgroupShuffle", to_words(Text(value), type, self.features), source)
        return from_words(words, type, self.features).text

    def _native_shuffle(self, type: Type) -> list[str]:
        return [
            f"let other = {self._from_lane('value', 'source', type)};",
            f"let bit = subgroupBallot(present).x >> (u32(source) % {SUBGROUP_SIZE}u);",
            f"return select(value, other, u32(source) < {SUBGROUP_SIZE}u && (bit & 1u) != 0u);",
        ]

    def _native_fold(self, op: str, type: Type) -> list[str]:
        neutral = self._identity(op, type)
        own = f"select({neutral}, value, present)"
        if type is Type.F32 and op in _BUILT_IN:
            return [f"return {_BUILT_IN[op]}({own});"]
        step = spell_op(FOLDS[op], type, [Text("other"), Text("total")], self.features)
        result = self._from_lane("total", f"{self._end()} - 1", type)
        if op == "prefix_sum":
            result = "total"
        elif op == "exclusive_sum":
            result = f"select({self._from_lane('total', 'lane - 1', type)}, {neutral}, lane == 0)"
        return [
            _LANE,
            f"var total = {own};",
            f"for (var reach = 1; reach < {SUBGROUP_SIZE}; reach *= 2) {{",
            f"    let other = {self._from_lane('total', 'lane - reach', type)};",
            f"    total = select(total, {step.text}, lane >= reach);",
            "}",
            f"return {result};",
        ]
