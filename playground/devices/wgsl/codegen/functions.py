"""The library of WGSL functions in `library/`. `linker.py` adds them to a shader."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from importlib import resources
from itertools import product
from string import Template

from playground.compiler.ir.ops import THREEFRY_PARITY, THREEFRY_ROTATIONS
from playground.compiler.ir.types import Type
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
