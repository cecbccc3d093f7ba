"""How ops and casts are written in WGSL: as an operator, a built-in or a library function.

The library is in `library/`. `linker.py` adds to a shader those of its functions that it calls.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cache
from importlib import resources
from itertools import product
from string import Template

from playground.compiler.ir import Type
from playground.compiler.ir.ops import THREEFRY_PARITY, THREEFRY_ROTATIONS
from playground.devices.emission import Text
from playground.devices.polynomials import FLOAT64_FITS
from playground.devices.wgsl.codegen.features import Features, is_pair

_DEFINITION = re.compile(r"^fn (\w+)", re.MULTILINE)
_ORDERINGS = {"less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">="}

_THREEFRY: dict[str, object] = {
    "PARITY": f"{THREEFRY_PARITY:#x}u",
    "ODD": f"vec4<u32>{THREEFRY_ROTATIONS[0]}",
    "EVEN": f"vec4<u32>{THREEFRY_ROTATIONS[1]}",
}


@cache
def library(features: Features) -> dict[str, str]:
    """Each function's text by name. A function named `op_type` is that op's spelling."""
    functions = {}
    for file, fields in _instances(features):
        text = (resources.files(__package__) / "library" / f"{file}.wgsl").read_text("utf-8")
        for piece in Template(text).substitute(fields).strip().split("\n\n"):
            if found := _DEFINITION.search(piece):
                functions[found[1]] = piece
    return functions


def _instances(features: Features) -> Iterator[tuple[str, dict[str, object]]]:
    """A later file's function replaces an earlier one of the same name."""
    floats = [Type.F32, Type.F64] if features.float64 else [Type.F32]
    held: dict[str, object] = {"F": features.spell(Type.F64)}
    held["EXP"] = "exp" if features.exp_keeps_nan else "exp_f32"
    for file in ("floats", "maths", "packing", "halves", "doubles", "doubles_maths"):
        yield file, held
    yield from (("doubles_polynomial", {**held, "NAME": name}) for name in FLOAT64_FITS)
    yield "doubles_native" if features.float64 else "doubles_software", {}
    yield f"division_{features.division.value}", {"T": Type.F32}
    if features.float64_division:
        yield "division_built_in", {"T": Type.F64}
    if features.flips_comparisons:
        for type, (name, symbol) in product(floats, _ORDERINGS.items()):
            yield "comparisons", {"T": type, "NAME": name, "SYMBOL": symbol}
    if not features.exp_keeps_nan:
        for name in ("exp", "exp2"):
            yield "exponentials", {"NAME": name}
    yield "random", _THREEFRY
    bits = "64 + params.zero" if features.simulates_loops else "64"
    yield "words" if features.int64 else "long_division", {"BITS": bits}
    for type in (Type.I32, Type.U32, Type.I64, Type.U64):
        fields: dict[str, object] = {
            "T": type,
            "SIGNED": str(type.is_signed).lower(),
            "ABOVE": float(type.highest + 1),
            "BOTTOM": float(type.lowest),
            "HIGHEST": features.literal(type.highest, type),
            "LOWEST": features.literal(type.lowest, type),
            "SIZE": "abs(a)" if type.is_signed else "a",
        }
        yield "pairs" if is_pair(type) else "integers", fields
        if not is_pair(type):
            yield from (("saturate", {**fields, "F": source}) for source in floats)


LOGIC, BITS, COMPARISON, SUM, PRODUCT, UNARY = range(1, 7)

INFIX = {
    "add": ("+", SUM),
    "subtract": ("-", SUM),
    "multiply": ("*", PRODUCT),
    "divide": ("/", PRODUCT),
    "quotient": ("/", PRODUCT),
    "remainder": ("%", PRODUCT),
    "and": ("&", BITS),
    "or": ("|", BITS),
    "xor": ("^", BITS),
    "equal": ("==", COMPARISON),
    "not_equal": ("!=", COMPARISON),
    "less": ("<", COMPARISON),
    "less_equal": ("<=", COMPARISON),
    "greater": (">", COMPARISON),
    "greater_equal": (">=", COMPARISON),
}
_BUILT_IN = {
    **{name: name for name in ("abs", "floor", "ceil", "trunc", "fma", "exp", "exp2")},
    "minimum": "min",
    "maximum": "max",
    "rint": "round",
    "rsqrt": "inverseSqrt",
}


def call(function: str, *arguments: Text) -> Text:
    # In `f(a < b, c > d)`, WGSL would take the middle for a template list.
    texts = (
        a.at_least(SUM) if len(arguments) > 1 and " < " in a.text else a.text for a in arguments
    )
    return Text(f"{function}({', '.join(texts)})")


def infix(symbol: str, binding: int, left: Text, right: Text) -> Text:
    # WGSL gives bit operators no precedence, and comparisons do not chain.
    least_left, least_right = {BITS: (UNARY, UNARY), COMPARISON: (SUM, SUM)}.get(
        binding, (binding, binding + 1)
    )
    return Text(f"{left.at_least(least_left)} {symbol} {right.at_least(least_right)}", binding)


def spell_op(op: str, type: Type, operands: Sequence[Text], features: Features) -> Text:
    """`type` is the operands' working type."""
    if f"{op}_{type}" in library(features):
        return call(f"{op}_{type}", *operands)
    first = operands[0]
    if op == "invert":
        return Text(("!" if type is Type.BOOL else "~") + first.at_least(UNARY + 1), UNARY)
    if op == "negative" and type.is_unsigned:
        return infix("-", SUM, Text(features.literal(0, type)), first)
    if op == "negative":
        return Text("-" + first.at_least(UNARY + 1), UNARY)
    if op == "abs" and type.is_unsigned:
        return first
    if op in INFIX:
        symbol, binding = INFIX["not_equal" if op == "xor" and type is Type.BOOL else op]
        return infix(symbol, binding, first, operands[1])
    return call(_BUILT_IN[op], *operands)


def spell_cast(value: Text, source: Type, type: Type, features: Features) -> Text:
    if type is Type.BOOL:
        source = features.working_type(source)
        return spell_op("not_equal", source, [value, Text(features.literal(0, source))], features)
    if type.is_half:
        if source is Type.F64 and type is Type.F16:
            return call("round_f16", call("sticky_f32", value))
        return call(f"round_{type}", spell_cast(value, source, Type.F32, features))
    if type.bits < 32:
        return _narrow(spell_cast(value, source, Type.I32, features), source, type)
    source, type = features.working_type(source), features.working_type(type)
    if source is type or (is_pair(source) and is_pair(type)):
        return value
    if f"{type}_from_{source}" in library(features):
        return call(f"{type}_from_{source}", value)
    if source is Type.BOOL and type.bits == 64:
        return spell_cast(call("u32", value), Type.U32, type, features)
    return call(str(type), value)


def spell_bitcast(value: Text, source: Type, type: Type, features: Features) -> Text:
    if type.is_half:
        return call(
            f"{type}_from_bits", call(f"bits_of_{source}" if source.is_half else "u32", value)
        )
    if source.is_half:
        return _narrow(call("i32", call(f"bits_of_{source}", value)), Type.U16, type)
    if source is Type.F64:
        return to_words(value, source, features)
    if type is Type.F64:
        return from_words(value, type, features)
    return call(f"bitcast<{type}>", value)


def to_words(value: Text, type: Type, features: Features) -> Text:
    """A value that is held in 64 bits, as a low and a high u32."""
    return value if features.in_words(type) else call("words_of_f64", value)


def from_words(words: Text, type: Type, features: Features) -> Text:
    return words if features.in_words(type) else call("f64_from_words", words)


def _narrow(value: Text, source: Type, type: Type) -> Text:
    """An i32 brought into the range of an 8- or 16-bit type."""
    if source.is_float:
        return call("clamp", value, Text(str(type.lowest)), Text(str(type.highest)))
    if type.includes(source):
        return value
    if type.is_unsigned:
        return infix("&", BITS, value, Text(f"{type.highest:#x}"))
    return call(f"wrap_{type}", value)
