"""What an adapter can do, as data, and how the IR's types are spelt for it."""

from __future__ import annotations

import enum
import math
from dataclasses import dataclass

import numpy as np

from playground.compiler.ir import Number, Type
from playground.devices.emission import float_digits

PAIR = "vec2<u32>"


def is_pair(type: Type) -> bool:
    """Whether values of the type are held as a low and a high word.

    They are even where the adapter has 64-bit integers: NVIDIA's driver miscompiles arithmetic on
    them when only the low bits of a result are used, and Mesa 22 some comparisons.
    """
    return type in (Type.I64, Type.U64)


class Division(enum.Enum):
    """How float32 quotients and square roots come to be correctly rounded."""

    BUILT_IN = "built_in"  # they are already
    FUSED = "fused"  # by a correction that needs a fused multiply-add
    INTEGER = "integer"  # by a slower one that needs nothing


@dataclass(frozen=True)
class Features:
    """The defaults describe what every WebGPU adapter has."""

    int64: bool = False  # for division, atomics and the bits of floats; see `is_pair`
    float64: bool = False  # only with `int64`, which reaches its bits
    loop_cap: int | None = None  # the driver silently ends a thread's loops after so many trips
    float16: bool = False
    float_atomics: bool = False  # add, subtract and exchange, on f32 in a buffer
    atomics64: bool = False
    subgroups: bool = False  # and they are known to have 32 lanes
    # In a buffer, a store to one component of a vec4 spares the rest.
    exact_components: bool = False
    division: Division = Division.INTEGER
    float64_division: bool = False  # its own float64 `/` and `sqrt` are correctly rounded
    flips_comparisons: bool = True  # its compiler may take `!(a >= b)` for `a < b`, despite NaN
    # `v[k]` is right for a variable `k`. FXC makes it a dot product, which spreads a NaN.
    indexes_vectors: bool = False
    # FXC runs a loop of known length while it compiles, which inside other loops takes minutes.
    simulates_loops: bool = False
    # GLSL's rules place a struct's fields in a buffer, and they differ from WGSL's.
    glsl_layouts: bool = False
    # Its compiler keeps to the standard: it checks uniformity, and subgroups need their directive.
    standard: bool = False
    exp_keeps_nan: bool = False

    def in_words(self, type: Type) -> bool:
        """Whether values of the type are held as a low and a high word."""
        return is_pair(type) or (type is Type.F64 and not self.float64)

    def working_type(self, type: Type) -> Type:
        """The type that values of this one are held and computed in."""
        return type if type is Type.BOOL else type.widened

    def spell(self, type: Type) -> str:
        return PAIR if self.in_words(type) else str(self.working_type(type))

    def literal(self, value: Number, type: Type) -> str:
        type = self.working_type(type)
        value = type.convert(value)
        if type is Type.BOOL:
            return "true" if value else "false"
        if isinstance(value, float):
            bits = int(type.dtype.type(value).view(np.dtype(f"u{type.size}")))
            if self.in_words(type):
                return f"{PAIR}({bits & 0xFFFFFFFF:#x}u, {bits >> 32:#x}u /* {value} */)"
            if math.isfinite(value):
                return float_digits(value, type) + "lf" * (type is Type.F64)
            return f"{type}_from_bits({bits:#x}{'lu' if type is Type.F64 else 'u'})"
        if is_pair(type):
            return f"{PAIR}({value & 0xFFFFFFFF}u, {(value >> 32) & 0xFFFFFFFF}u)"
        if type is Type.I32 and value == type.lowest:  # its digits alone would overflow
            return f"i32({value})"
        return f"{value}{'u' * type.is_unsigned}"


# What generated code is shown for where there is no adapter to run it: a plain GPU on Vulkan.
TYPICAL = Features(
    division=Division.FUSED, flips_comparisons=False, indexes_vectors=True, exp_keeps_nan=True
)
