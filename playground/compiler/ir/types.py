"""The scalar types of values and of array elements."""

from __future__ import annotations

import enum
import re
from ctypes import c_float
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import KernelError

Number = bool | int | float

_ALWAYS_NORMAL, _ALWAYS_FINITE = 2.0**-14, 65504.0  # even in float16


class Type(enum.Enum):
    BOOL = "bool"
    I8 = "i8"
    I16 = "i16"
    I32 = "i32"
    I64 = "i64"
    U8 = "u8"
    U16 = "u16"
    U32 = "u32"
    U64 = "u64"
    F16 = "f16"
    BF16 = "bf16"
    F32 = "f32"
    F64 = "f64"

    def __init__(self, text: str) -> None:
        self.is_float = "f" in text
        self.is_half = text.endswith("f16")  # a float of 16 bits, in either format
        self.is_integer = text[0] in "iu"
        self.is_signed = text[0] == "i"
        self.is_unsigned = text[0] == "u"
        self.bits = 8 if text == "bool" else int(text.lstrip("bfiu"))
        self.size = self.bits // 8
        self.kind = "f" if self.is_float else text[0]  # as of NumPy's own dtypes
        self.eps = 2.0 ** -{"f16": 10, "bf16": 7, "f32": 23}.get(text, 52)  # of floats
        words = {"f": "float", "i": "int", "u": "uint"}
        self.dtype_name = re.sub(r"[fiu](?=\d)", lambda letter: words[letter[0]], text)
        # The range is meaningful for integers and bool only.
        self.lowest: int = -(1 << self.bits - 1) if self.is_signed else 0
        self.highest: int = 1 if text == "bool" else self.lowest + (1 << self.bits) - 1

    __hash__ = object.__hash__  # `Enum` hashes in Python, and types are in every cache key

    def __str__(self) -> str:
        return str(self.value)

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """NumPy has no bfloat16 of its own, and the package that has is slow to import."""
        if self is Type.BF16:
            if not find_spec("ml_dtypes"):
                hint = "The static site lacks it. Use f16 there, or an installed copy of this."
                raise KernelError("bfloat16 needs the package ml_dtypes", hint=hint)
            import_module("ml_dtypes")
        return np.dtype(self.dtype_name)

    @property
    def widened(self) -> Type:
        """The type that arithmetic on this one happens in."""
        if self.bits >= 32:
            return self
        return Type.F32 if self.is_float else Type.I32

    @property
    def unsigned(self) -> Type:
        """The unsigned integer of its size."""
        return Type(f"u{self.bits}")

    def holds(self, value: int) -> bool:
        return self.lowest <= value <= self.highest

    def includes(self, other: Type) -> bool:
        """Whether every value of the integer or bool type `other` is a value of this type."""
        return self.holds(other.lowest) and self.holds(other.highest)

    def convert(self, value: Number) -> Number:
        """What a cast to this type gives: integers wrap, floats truncate and saturate."""
        if self is Type.BOOL:
            return bool(value)
        if self.is_float:
            if self.bits == 32 and type(value) is float:
                return c_float(value).value  # the quickest way, and each launch needs it
            if self is Type.BF16:  # by way of float32, as ml_dtypes does
                return float(self.dtype.type(Type.F32.convert(value)))
            if abs(value) <= _ALWAYS_FINITE and (abs(value) >= _ALWAYS_NORMAL or not value):
                return float(self.dtype.type(value))  # `errstate` takes longer than this
            with np.errstate(all="ignore"):
                return float(self.dtype.type(value))
        if isinstance(value, float):
            return 0 if value != value else int(max(self.lowest, min(self.highest, value)))
        return (value - self.lowest) % (1 << self.bits) + self.lowest


_BY_KIND_AND_SIZE = {(type.kind, type.size): type for type in Type if type is not Type.BF16}


def type_of_dtype(dtype: np.dtype[Any]) -> Type | None:
    """The type with these values, in either byte order, or None if the language has none."""
    found = _BY_KIND_AND_SIZE.get((dtype.kind, dtype.itemsize))
    return found or (Type.BF16 if dtype.name == "bfloat16" else None)


def type_of_class(thing: object) -> Type | None:
    """For one such as `np.float32`."""
    is_concrete = isinstance(thing, type) and thing in np.sctypeDict.values()
    return type_of_dtype(np.dtype(cast(type, thing))) if is_concrete else None


def dtype_kind(dtype: np.dtype[Any]) -> str:
    """`dtype.kind`, but "f" for bfloat16 too, which NumPy takes for raw bytes."""
    return "f" if dtype.kind == "V" and dtype.name == "bfloat16" else dtype.kind


def smallest_holding(value: int) -> Type | None:
    """The narrowest type of 32 or 64 bits that holds it, signed if one does."""
    return next((type for type in (Type.I32, Type.I64, Type.U64) if type.holds(value)), None)


def standard(array: NDArray[Any]) -> NDArray[Any]:
    """The array, or for bfloat16, which much of NumPy cannot take, the same values in float32."""
    return array.astype(np.float32) if dtype_kind(array.dtype) != array.dtype.kind else array
