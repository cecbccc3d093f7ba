"""The library of WGSL functions in `library/`. A shader gets only those that it calls."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from importlib import resources
from string import Template

from playground.backend.emission import float_digits
from playground.backend.polynomials import coefficients
from playground.backend.wgsl.target import Target
from playground.ir.ops import THREEFRY_PARITY, THREEFRY_ROTATIONS
from playground.ir.types import Type

_CALL = re.compile(r"\b(\w+)\(")
_DEFINITION = re.compile(r"^fn (\w+)", re.MULTILINE)
_POLYNOMIAL = re.compile(r"POLYNOMIAL\((\w+), (\w+)\)")

_THREEFRY: dict[str, object] = {
    "PARITY": f"{THREEFRY_PARITY:#x}u",
    "ODD": f"vec4<u32>{THREEFRY_ROTATIONS[0]}",
    "EVEN": f"vec4<u32>{THREEFRY_ROTATIONS[1]}",
}


@cache
def library(target: Target) -> dict[str, str]:
    """Each function's text by name. A function named `op_type` is that op's spelling."""
    functions = {}
    for file, fields in _instances(target):
        text = (resources.files(__package__) / "library" / f"{file}.wgsl").read_text("utf-8")
        for piece in Template(text).substitute(fields).strip().split("\n\n"):
            if found := _DEFINITION.search(piece):
                functions[found[1]] = piece
    return functions


def functions_called(text: str, target: Target) -> list[str]:
    """The text of the library functions that this text needs, callers first."""
    available = library(target)
    needed: dict[str, None] = {}
    pending = [text]
    while pending:
        for name in _CALL.findall(re.sub("//.*", "", pending.pop(0))):
            if name in available and name not in needed:
                needed[name] = None
                pending.append(available[name])
    return [_POLYNOMIAL.sub(_horner, available[name]) for name in needed]


def _horner(call: re.Match[str]) -> str:
    *lower, highest = (float_digits(Type.F32.convert(c), Type.F32) for c in coefficients(call[1]))
    text = f"{lower.pop()} + {call[2]} * {highest}"
    for coefficient in reversed(lower):
        text = f"{coefficient} + {call[2]} * ({text})"
    return text


def _instances(target: Target) -> Iterator[tuple[str, dict[str, object]]]:
    floats = [Type.F32, Type.F64] if target.float64 else [Type.F32]
    yield "maths", {}
    yield "packing", {}
    yield "halves", {}
    yield "random", _word_fields(Type.U64, target) | _THREEFRY
    if target.int64:
        yield "words", {}
    if target.float64:
        yield "doubles", {}
    for type in floats:
        yield "floats", _float_fields(type)
        if target.int64:
            yield "wholes", {"T": type}
    for type in (Type.I32, Type.U32, Type.I64, Type.U64):
        fields: dict[str, object] = {
            "T": type,
            "BITS": type.bits,
            "SIGNED": str(type.is_signed).lower(),
            "ABOVE": float(type.highest + 1),
            "BOTTOM": float(type.lowest),
            "HIGHEST": target.literal(type.highest, type),
            "LOWEST": target.literal(type.lowest, type),
        }
        yield f"bits{type.bits}", fields | _word_fields(type, target)
        if target.is_pair(type):
            yield "pairs", fields
            continue
        yield "integers", fields
        if type is Type.I64:
            yield "signed64", {}
        for source in floats:
            yield "saturate", {**fields, "F": source, "INSIDE": _truncation(source, type)}


def _truncation(source: Type, type: Type) -> str:
    return f"{type}(x)" if type.bits == 32 else f"{type}(whole_part_{source}(x))"


def _word_fields(type: Type, target: Target) -> dict[str, object]:
    """How to get from an integer to its magnitude, and between 64 bits and two words."""
    pair = target.is_pair(type)
    return {
        "HELD": target.spell(type),
        "SIZE": "a" if type.is_unsigned else f"abs_{type}(a)" if pair else "abs(a)",
        "SPLIT": "" if pair else f"split_{type}",
        "JOIN": "" if pair else f"join_{type}",
    }


def _float_fields(type: Type) -> dict[str, object]:
    fraction, bias, suffix = (23, 127, "u") if type is Type.F32 else (52, 1023, "lu")
    infinity = (2 * bias + 1) << fraction
    return {
        "T": type,
        "U": f"u{type.bits}",
        "FRACTION": fraction,
        "BIAS": bias,
        "SIGN": f"{1 << type.bits - 1:#x}{suffix}",
        "INFINITY": f"{infinity:#x}{suffix}",
        "NAN": f"{infinity | 1 << fraction - 1:#x}{suffix}",
    }
