"""Rounds to f16 and moves its bits, in integer instructions that every processor has."""

from __future__ import annotations

from playground.compiler.ir.types import Type
from playground.devices.cpu.intrinsics.vectors import Vector

# The bits of f32 values.
_SIGN = 0x80000000
_INFINITY = 0x7F800000
_SMALLEST_NORMAL = 0x38800000  # of f16
_TOO_LARGE = 0x47800000  # 65536
_REBIAS = 0x38000000  # between the two types' exponents
_STEP = 2.0**-24  # between subnormal f16 values


def _sticky_f32(value: Vector) -> Vector:
    """Its last bit stands for all the dropped ones, so that rounding again rounds only once."""
    bits, dropped = value.bitcast(Type.U64), (1 << 29) - 1
    sticky = (bits & dropped).differs(0).to(Type.U64) << 29
    return ((bits | dropped) ^ dropped | sticky).bitcast(Type.F64).to(Type.F32)


def rounded(value: Vector) -> Vector:
    single = _sticky_f32(value) if value.type is Type.F64 else value.to(Type.F32)
    bits = single.bitcast(Type.U32)
    size = bits & _SIGN - 1
    normal = (size + 0xFFF + (size >> 13 & 1)) >> 13 << 13
    subnormal = ((abs(single) * (1 / _STEP)).intrinsic("rint") * _STEP).bitcast(Type.U32)
    finite = (size < _SMALLEST_NORMAL).select(subnormal, normal)
    result = (size > _INFINITY).select(0x7FC00000, (finite >= _TOO_LARGE).select(_INFINITY, finite))
    return (result | bits & _SIGN).bitcast(Type.F16)


def to_bits(value: Vector) -> Vector:
    bits = value.bitcast(Type.U32)
    size = bits & _SIGN - 1
    is_small = size < _SMALLEST_NORMAL
    subnormal = (is_small.select(size, 0).bitcast(Type.F32) * (1 / _STEP)).to(Type.I32).to(Type.U32)
    normal = (size >= _INFINITY).select(size >> 13 & 0x7FFF, (size - _REBIAS) >> 13)
    return (is_small.select(subnormal, normal) | bits >> 16 & 0x8000).to(Type.U16)


def from_bits(stored: Vector) -> Vector:
    bits = stored.to(Type.U32)
    size = bits & 0x7FFF
    subnormal = (size.to(Type.I32).to(Type.F32) * _STEP).bitcast(Type.U32)
    normal = (size >= 0x7C00).select(size << 13 | _INFINITY, (size << 13) + _REBIAS)
    return ((size < 0x400).select(subnormal, normal) | (bits & 0x8000) << 16).bitcast(Type.F16)
