"""What an adapter can do, as data, and how the IR's types are spelt for it."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from playground.backend.emission import float_digits
from playground.ir.types import Number, Type

PAIR = "vec2<u32>"


@dataclass(frozen=True)
class Target:
    """The defaults describe what every WebGPU adapter has."""

    int64: bool = False
    float64: bool = False  # only with `int64`, which reaches its bits
    loop_cap: int | None = None  # the driver silently ends a thread's loops after so many trips
    float16: bool = False
    float_atomics: bool = False  # add, subtract and exchange, on f32 in a buffer
    atomics64: bool = False
    subgroups: bool = False  # and they are known to have 32 lanes
    exact_components: bool = False  # a store to one component of a vec4 leaves the others alone

    def working_type(self, type: Type) -> Type:
        """The type that values of this one are held and computed in."""
        if type is Type.F64 and not self.float64:
            return Type.F32
        return type if type is Type.BOOL else type.widened

    def is_pair(self, type: Type) -> bool:
        return type in (Type.I64, Type.U64) and not self.int64

    def spell(self, type: Type) -> str:
        return PAIR if self.is_pair(type) else str(self.working_type(type))

    def literal(self, value: Number, type: Type) -> str:
        type = self.working_type(type)
        value = type.convert(value)
        if type is Type.BOOL:
            return "true" if value else "false"
        if isinstance(value, float):
            if math.isfinite(value):
                return float_digits(value, type) + "lf" * (type is Type.F64)
            bits = int(type.dtype.type(value).view(np.dtype(f"u{type.size}")))
            return f"{type}_from_bits({bits:#x}{'lu' if type is Type.F64 else 'u'})"
        if self.is_pair(type):
            return f"{PAIR}({value & 0xFFFFFFFF}u, {(value >> 32) & 0xFFFFFFFF}u)"
        if type.is_signed and value == type.lowest:  # its digits alone would overflow
            return f"({self.literal(value + 1, type)} - 1)" if type is Type.I64 else f"i32({value})"
        return f"{value}{ {Type.U32: 'u', Type.I64: 'li', Type.U64: 'lu'}.get(type, '') }"
