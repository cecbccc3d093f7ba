"""Numba's signatures, as strings or as its types, and the casts and checks that they ask for."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from playground.compiler.diagnostics import CompileError
from playground.compiler.ir.types import type_of_dtype
from playground.compiler.lowering.scalars import ScalarKind
from playground.compiler.lowering.signature import ArrayKind, Kind

_ALIASES = {"boolean": "bool", "float_": "float32", "int_": "int64", "uint": "uint64"}
_ARRAY = re.compile(r"(?:\w+ )*array\((\w+), (\d)d, \w\)")  # how Numba prints such a type


class Declared(NamedTuple):
    dtype: np.dtype[Any] | None  # None for `void`
    rank: int | None = None  # None for a number

    def __str__(self) -> str:
        axes = "" if self.rank is None else f"[{', '.join(':' * self.rank)}]"
        return f"{'void' if self.dtype is None else self.dtype}{axes}"

    @property
    def kind(self) -> Kind:
        type = type_of_dtype(np.dtype(self.dtype))
        assert type
        return ScalarKind(type, weak=False) if self.rank is None else ArrayKind(type, self.rank)

    def takes(self, value: Any) -> bool:
        if self.rank is None:
            return np.ndim(value) == 0
        return getattr(value, "ndim", None) == self.rank and value.dtype == self.dtype

    def cast(self, value: Any) -> Any:
        return np.asarray(value).astype(self.dtype)[()] if self.rank is None else value


# The result comes first.
Signature = tuple[Declared, ...]


def parse(given: object) -> list[Signature]:
    """One signature, or a list of them."""
    return [_signature(each) for each in (given if isinstance(given, list) else [given])]


def _signature(given: Any) -> Signature:
    if isinstance(given, str):
        return _from_text(given)
    parameters = given if isinstance(given, tuple) else getattr(given, "args", None)
    if parameters is None:
        raise _unreadable(given)
    return tuple(map(_from_type, (getattr(given, "return_type", None), *parameters)))


def _from_type(type: object) -> Declared:
    found = _ARRAY.fullmatch(str(type))
    return Declared(_dtype(found[1]), int(found[2])) if found else Declared(_dtype(str(type)))


def _from_text(text: str) -> Signature:
    try:
        node = ast.parse(text.strip(), mode="eval").body
    except SyntaxError:
        raise _unreadable(text) from None
    if isinstance(node, ast.Call):
        return tuple(map(_from_node, (node.func, *node.args)))
    return Declared(None), *map(_from_node, node.elts if isinstance(node, ast.Tuple) else [node])


def _from_node(node: ast.expr) -> Declared:
    match node:
        case ast.Subscript(ast.Name(name), axes):
            return Declared(_dtype(name), len(axes.elts) if isinstance(axes, ast.Tuple) else 1)
        case ast.Name(name):
            return Declared(_dtype(name))
    raise _unreadable(ast.unparse(node))


def _dtype(name: str) -> np.dtype[Any] | None:
    if name in ("void", "none", "None"):
        return None
    try:
        dtype = np.dtype(_ALIASES.get(name, name))
    except (TypeError, ValueError, SyntaxError):
        raise _unreadable(name) from None
    if dtype.kind == "c":
        hint = "Pass the real and imaginary parts as two numbers or two arrays."
        raise CompileError("complex numbers are not supported", hint=hint)
    if type_of_dtype(dtype) is None:
        raise _unreadable(name)
    return dtype


def _unreadable(part: object) -> CompileError:
    return CompileError(
        f"{str(part)[:80]!r} cannot be part of a signature here",
        hint="A signature names numbers and arrays, as in 'void(float32[:, :], int32)'. It may "
        "also be left out.",
    )


def matching(signatures: Sequence[Signature], values: Sequence[object]) -> Signature | None:
    """The first that takes these arguments."""
    fitting = (s for s in signatures if len(s) == 1 + len(values))
    return next((s for s in fitting if all(map(Declared.takes, s[1:], values))), None)
