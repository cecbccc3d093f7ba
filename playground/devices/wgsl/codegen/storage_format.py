"""Decides how each array's elements lie in WGSL's memory, which has few types to offer."""

from __future__ import annotations

import enum
import math
from collections.abc import Callable, Set
from dataclasses import dataclass
from functools import partial

from playground.compiler.analysis.access import arrays_written, atomics
from playground.compiler.ir import nodes as ir
from playground.compiler.ir import walk
from playground.compiler.ir.types import Type
from playground.devices.emission import Text
from playground.devices.wgsl.codegen.features import Features
from playground.devices.wgsl.codegen.spelling import call, from_words, to_words

FLOAT_ATOMICS = ("add", "sub", "exch")


class Form(enum.Enum):
    WHOLE = "one word for each element"
    PACKED = "two or four elements in a u32"
    QUAD = "four elements in a vec4, so that a vector moves in one access"
    HALVES = "a 64-bit element in two atomic words"


def _same(value: Text) -> Text:
    return value


@dataclass(frozen=True)
class Cell:
    word: str
    decode: Callable[[Text], Text] = _same
    encode: Callable[[Text], Text] = _same
    form: Form = Form.WHOLE
    atomic: bool = False

    @property
    def declared(self) -> str:
        word = f"atomic<{self.word}>" if self.atomic else self.word
        return {Form.QUAD: f"vec4<{word}>", Form.HALVES: f"array<{word}, 2>"}.get(self.form, word)


def unpack(type: Type, word: str, first_bit: str) -> str:
    """The packed element that starts at this bit of the word."""
    if type.is_signed:
        return f"wrap_{type}(bitcast<i32>({word} >> ({first_bit})))"
    field = f"extractBits({word}, {first_bit}, {type.bits}u)"
    if type is Type.BOOL:
        return f"{field} != 0u"
    return f"f16_from_bits({field})" if type is Type.F16 else f"i32({field})"


def choose_cells(
    kernel: ir.Kernel, features: Features, no_quads: Set[ir.Array]
) -> dict[ir.Array, Cell]:
    written, updates, accesses = (
        arrays_written(kernel),
        atomics(kernel),
        list(walk.accesses(kernel)),
    )
    parts = [(n.array, n.part) for n in accesses if not isinstance(n, ir.Atomic) and n.part]
    wide = {array for array, part in parts if _gains_from_quads(array, part)}
    # A store to one component may write all four, and undo another thread's.
    piecemeal = {n.array for n in accesses if isinstance(n, ir.Store) and not _fills_a_quad(n.part)}
    if features.exact_components:
        piecemeal = {array for array in piecemeal if array.space is not ir.Space.GLOBAL}
    quads = wide - no_quads - piecemeal
    made = (node.array for node in walk.statements(kernel.body) if isinstance(node, ir.Allocate))
    cells = {}
    for array in dict.fromkeys([*(node.array for node in accesses), *made]):
        type, is_global = array.type, array.space is ir.Space.GLOBAL
        own = [node for node in updates if node.array is array]
        if is_global and type is Type.F16 and features.float16 and not own:
            cells[array] = Cell("f16", partial(call, "f32"), partial(call, "f16"))
        elif is_global and type.bits < 32:
            encode = partial(call, "bits_of_f16" if type is Type.F16 else "u32")
            cells[array] = Cell("u32", encode=encode, form=Form.PACKED, atomic=array in written)
        elif own:
            cells[array] = _atomic_cell(array, own, features)
        elif type is Type.BOOL:  # NVIDIA's driver loses stores to an array of bool
            cells[array] = Cell(
                "u32", lambda word: Text(f"({word.text} != 0u)"), partial(call, "u32")
            )
        else:
            quad = type.bits == 32 and array in quads
            cells[array] = Cell(features.spell(type), form=Form.QUAD if quad else Form.WHOLE)
    return cells


def _fills_a_quad(part: ir.Part | None) -> bool:
    """With the three stores beside it. The first of the four answers for their alignment."""
    return part is not None and part.width >= 4 and (part.aligned or not part.begins_quad)


def _gains_from_quads(array: ir.Array, part: ir.Part) -> bool:
    if array.space is ir.Space.SHARED:
        return part.aligned and math.prod(array.shape) % 4 == 0
    return part.begins_quad and array.space is ir.Space.GLOBAL


def _atomic_cell(array: ir.Array, updates: list[ir.Atomic], features: Features) -> Cell:
    type, is_global = features.working_type(array.type), array.space is ir.Space.GLOBAL
    if type.bits == 64 and not features.atomics64:
        decode, encode = (partial(f, type=type, features=features) for f in (from_words, to_words))
        return Cell("u32", decode, encode, Form.HALVES, atomic=True)
    if features.in_words(type):
        word = "i64" if type is Type.I64 else "u64"
        return Cell(
            word, partial(call, f"split_{word}"), partial(call, f"join_{word}"), atomic=True
        )
    native = is_global and features.float_atomics and all(n.op in FLOAT_ATOMICS for n in updates)
    if type.is_integer or (type is Type.F32 and native):
        return Cell(str(type), atomic=True)
    word = f"u{type.bits}"
    return Cell(
        word, partial(call, f"bitcast<{type}>"), partial(call, f"bitcast<{word}>"), atomic=True
    )
