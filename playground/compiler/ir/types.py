"""The scalar types of values and of array elements."""

from __future__ import annotations

import enum
from ctypes import c_float
from typing import Any

import numpy as np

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
    F32 = "f32"
    F64 = "f64"

    def __init__(self, text: str) -> None:
        self.is_float = text[0] == "f"
        self.is_integer = text[0] in "iu"
        self.is_signed = text[0] == "i"
        self.is_unsigned = text[0] == "u"
        self.bits = 8 if text == "bool" else int(text[1:])
        self.size = self.bits // 8
        self.dtype: np.dtype[Any] = np.dtype(bool if text == "bool" else f"{text[0]}{self.size}")
        # The range is meaningful for integers and bool only.
        self.lowest: int = -(1 << self.bits - 1) if self.is_signed else 0
        self.highest: int = 1 if text == "bool" else self.lowest + (1 << self.bits) - 1

    __hash__ = object.__hash__  # `Enum` hashes in Python, and types are in every cache key

    def __str__(self) -> str:
        return str(self.value)

    @property
    def widened(self) -> Type:
        """The type that arithmetic on this one happens in."""
        if self.bits >= 32:
            return self
        return Type.F32 if self.is_float else Type.I32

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
            if abs(value) <= _ALWAYS_FINITE and (abs(value) >= _ALWAYS_NORMAL or not value):
                return float(self.dtype.type(value))  # `errstate` takes longer than this
            with np.errstate(all="ignore"):
                return float(self.dtype.type(value))
        if isinstance(value, float):
            return 0 if value != value else int(max(self.lowest, min(self.highest, value)))
        return (value - self.lowest) % (1 << self.bits) + self.lowest


_BY_KIND_AND_SIZE = {(type.dtype.kind, type.size): type for type in Type}


def type_of_dtype(dtype: np.dtype[Any]) -> Type | None:
    """The type with these values, in either byte order, or None if the language has none."""
    return _BY_KIND_AND_SIZE.get((dtype.kind, dtype.itemsize))


def smallest_holding(value: int) -> Type | None:
    """The narrowest type of 32 or 64 bits that holds it, signed if one does."""
    return next((type for type in (Type.I32, Type.I64, Type.U64) if type.holds(value)), None)
