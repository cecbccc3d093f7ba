"""Decides how each array's elements lie in WGSL's memory, which has few types to offer."""

from __future__ import annotations

import enum
import math
from collections.abc import Callable, Set
from dataclasses import dataclass
from functools import partial

from playground.compiler.analysis.access import arrays_written, atomics
from playground.compiler.ir import Type, nodes as ir, walk
from playground.devices.emission import Text
from playground.devices.wgsl.codegen.features import Features
from playground.devices.wgsl.codegen.spelling import call, from_words, to_words

FLOAT_ATOMICS = ("add", "sub", "exch")


class Form(enum.Enum):
    WHOLE = "one word for each element"
    PACKED = "two or four elements in a u32"
    VEC4 = "four elements in a vec4, so that a vector moves in one access"
    HALVES = "a 64-bit element in two atomic words"


def _same(value: Text) -> Text:
    return value


@dataclass(frozen=True)
class Format:
    """The WGSL type that stores an array's elements, and the conversions from and to it."""

    word: str
    decode: Callable[[Text], Text] = _same
    encode: Callable[[Text], Text] = _same
    form: Form = Form.WHOLE
    atomic: bool = False

    @property
    def declared(self) -> str:
        word = f"atomic<{self.word}>" if self.atomic else self.word
        return {Form.VEC4: f"vec4<{word}>", Form.HALVES: f"array<{word}, 2>"}.get(self.form, word)


def _converting(word: str, decoder: str, encoder: str, atomic: bool = False) -> Format:
    return Format(word, partial(call, decoder), partial(call, encoder), atomic=atomic)


def unpack(type: Type, word: str, first_bit: str) -> str:
    """The packed element that starts at this bit of the word."""
    if type.is_signed:
        return f"wrap_{type}(bitcast<i32>({word} >> ({first_bit})))"
    field = f"extractBits({word}, {first_bit}, {type.bits}u)"
    if type is Type.BOOL:
        return f"{field} != 0u"
    return f"{type}_from_bits({field})" if type.is_half else f"i32({field})"


def choose_formats(
    kernel: ir.Kernel, features: Features, no_vec4: Set[ir.Array]
) -> dict[ir.Array, Format]:
    written, updates = arrays_written(kernel), atomics(kernel)
    accesses = list(walk.accesses(kernel))
    parts = [(n.array, n.part) for n in accesses if not isinstance(n, ir.Atomic) and n.part]
    wide = {array for array, part in parts if _gains_from_vec4(array, part)}
    # A store to one component may write all four, and undo another thread's.
    piecemeal = {n.array for n in accesses if isinstance(n, ir.Store) and not _fills_a_vec4(n.part)}
    if features.exact_components:
        piecemeal = {array for array in piecemeal if array.space is not ir.Space.GLOBAL}
    as_vec4 = wide - no_vec4 - piecemeal
    made = (node.array for node in walk.statements(kernel.body) if isinstance(node, ir.Allocate))
    formats = {}
    for array in dict.fromkeys([*(node.array for node in accesses), *made]):
        type, is_global = array.type, array.space is ir.Space.GLOBAL
        own = [node for node in updates if node.array is array]
        if is_global and type is Type.F16 and features.float16 and not own:
            formats[array] = _converting("f16", "f32", "f16")
        elif is_global and type.bits < 32:
            encode = partial(call, f"bits_of_{type}" if type.is_half else "u32")
            formats[array] = Format("u32", encode=encode, form=Form.PACKED, atomic=array in written)
        elif own:
            formats[array] = _atomic_format(array, own, features)
        elif type is Type.BOOL:  # NVIDIA's driver loses stores to an array of bool
            formats[array] = Format(
                "u32", lambda w: Text(f"({w.text} != 0u)"), partial(call, "u32")
            )
        else:
            is_vec4 = type.bits == 32 and array in as_vec4
            formats[array] = Format(features.spell(type), form=Form.VEC4 if is_vec4 else Form.WHOLE)
    return formats


def _fills_a_vec4(part: ir.Part | None) -> bool:
    """Whether it is one of four stores that fill a `vec4`. The first holds their alignment."""
    return part is not None and part.width >= 4 and (part.aligned or not part.begins_quad)


def _gains_from_vec4(array: ir.Array, part: ir.Part) -> bool:
    if array.space is ir.Space.SHARED:
        return part.aligned and math.prod(array.shape) % 4 == 0
    return part.begins_quad and array.space is ir.Space.GLOBAL


def _atomic_format(array: ir.Array, updates: list[ir.Atomic], features: Features) -> Format:
    type, is_global = features.working_type(array.type), array.space is ir.Space.GLOBAL
    if type.bits == 64 and not features.atomics64:
        decode, encode = (partial(f, type=type, features=features) for f in (from_words, to_words))
        return Format("u32", decode, encode, Form.HALVES, atomic=True)
    if features.in_words(type):
        word = "i64" if type is Type.I64 else "u64"
        return _converting(word, f"split_{word}", f"join_{word}", atomic=True)
    native = is_global and features.float_atomics and all(n.op in FLOAT_ATOMICS for n in updates)
    if type.is_integer or (type is Type.F32 and native):
        return Format(str(type), atomic=True)
    word = f"u{type.bits}"
    return _converting(word, f"bitcast<{type}>", f"bitcast<{word}>", atomic=True)
